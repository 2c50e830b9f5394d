//! Watchpoints, on memory and on registers.

use std::collections::BTreeMap;

use wavesmith_emu::{Action, Contact, Place, WaveId, WaveView};
use wavesmith_isa::Reg;

use super::expression::{Expr, register_bytes};
use super::format::{Format, Type};
use super::names::place;
use super::points::Trigger;
use super::{Debugger, Reply};
use crate::waves::commas;

/// How many of the values that one instruction reaches are shown.
const MAX_SHOWN: usize = 8;

pub struct Watch {
    subject: Subject,
    ty: Type,
    /// Whose registers, LDS and scratch are meant.
    owner: WaveId,
    /// What it held when it was last looked at: for each lane, if lanes have their own.
    known: Vec<Vec<u8>>,
}

enum Subject {
    Register(Reg),
    Memory { address: u64, size: usize, actions: &'static [Action] },
}

/// One value that an instruction has reached.
struct Sighting {
    /// `None` in a register.
    address: Option<u64>,
    lane: usize,
    old: String,
    new: String,
}

impl Watch {
    /// `wave` is the owner, unless that has yet to start.
    fn refresh(&mut self, wave: Option<WaveView>, global: impl Fn(u64, usize) -> Option<Vec<u8>>, lanes: usize) {
        let read = |lane| match self.subject {
            Subject::Register(reg) => {
                wave.map_or(vec![0; 4 * usize::from(reg.count)], |it| register_bytes(it, reg, lane))
            }
            Subject::Memory { address, size, .. } => match place(address, lane) {
                Place::Global(_) => global(address, size),
                place => wave.map(|wave| wave.read(place, size)),
            }
            .unwrap_or_else(|| vec![0; size]),
        };
        let has_lanes = match self.subject {
            Subject::Register(reg) => reg.is_vector(),
            Subject::Memory { address, .. } => matches!(place(address, 0), Place::Scratch { .. }),
        };
        self.known = (0..if has_lanes { lanes } else { 1 }).map(read).collect();
    }

    /// What the instruction that a wave has just run did to it.
    fn inspect(&mut self, wave: WaveView, contacts: &[Contact]) -> Vec<Sighting> {
        let (ty, mut sightings) = (self.ty, Vec::new());
        match self.subject {
            Subject::Register(_) if wave.id() != self.owner => {}
            Subject::Register(reg) => {
                for (lane, known) in self.known.iter_mut().enumerate() {
                    let old = std::mem::replace(known, register_bytes(wave, reg, lane));
                    if old != *known {
                        sightings.push(Sighting { address: None, lane, old: ty.show(&old), new: ty.show(known) });
                    }
                }
            }
            Subject::Memory { address, size, actions } => {
                let contacts = contacts.iter().filter(|contact| actions.contains(&contact.action));
                for ((own, offset), lane) in self.reached(address, size, wave.id(), contacts) {
                    let new = wave.read(place(address, own).plus(offset as u64), ty.size);
                    let old: Vec<_> = self.known[own].splice(offset..offset + ty.size, new.iter().copied()).collect();
                    if old != new || actions.contains(&Action::Load) {
                        let address = Some(address + offset as u64);
                        sightings.push(Sighting { address, lane, old: ty.show(&old), new: ty.show(&new) });
                    }
                }
            }
        }
        sightings
    }

    /// The values that contacts overlap, each as its place in `known`, with the first lane that reached it.
    fn reached<'c>(
        &self,
        address: u64,
        size: usize,
        by: WaveId,
        contacts: impl Iterator<Item = &'c Contact>,
    ) -> BTreeMap<(usize, usize), usize> {
        let (mut reached, watched) = (BTreeMap::new(), place(address, 0));
        for contact in contacts {
            let own = match (watched, contact.place) {
                (Place::Global(_), Place::Global(_)) => 0,
                (Place::Lds(_), Place::Lds(_)) if by.group == self.owner.group => 0,
                (Place::Scratch { .. }, Place::Scratch { lane, .. }) if by == self.owner => lane.into(),
                _ => continue,
            };
            let offset = |address: u64| address.saturating_sub(watched.address()).min(size as u64) as usize;
            let start = contact.place.address();
            let (start, end) = (offset(start), offset(start.saturating_add(contact.size.into())));
            for offset in (start - start % self.ty.size..end).step_by(self.ty.size) {
                reached.entry((own, offset)).or_insert(contact.lane.into());
            }
        }
        reached
    }
}

impl Debugger<'_, '_, '_> {
    pub fn add_watch(&mut self, rest: &str, actions: &'static [Action]) -> Reply {
        let (format, rest) = Format::split(rest)?;
        let (text, filter) = self.split_filter(rest)?;
        let (expr, owner) = (self.parse(text.strip_prefix('*').unwrap_or(&text))?, self.focus);
        let (subject, ty, name) = match expr {
            Expr::Register(_) if !text.starts_with('*') && actions.contains(&Action::Load) => {
                return Err(format!("only `watch` is for registers; the memory that this points at is `*{text}`"));
            }
            Expr::Register(reg) if !text.starts_with('*') => {
                let name = format!("{reg} of wave {}", self.name_of(self.wave()?.id()));
                (Subject::Register(reg), format.or(Type::WORD), name)
            }
            _ => {
                let address = self.scalar(&expr)?;
                let ty = format.or(self.type_at(address));
                let size = ty.size * format.count.unwrap_or(1);
                self.read(address, size, size, self.viewpoint(0))?;
                let whose = match (place(address, 0), owner) {
                    (Place::Lds(_), Some(id)) => format!(" of workgroup {}", commas(self.grid().group_id(id.group))),
                    (Place::Scratch { .. }, Some(id)) => format!(" of wave {}", self.name_of(id)),
                    _ => String::new(),
                };
                let name = format!("{}{whose}, {size} bytes", self.name_address(address));
                (Subject::Memory { address, size, actions }, ty, name)
            }
        };
        let watch = Watch { subject, ty, owner: owner.unwrap_or(WaveId { group: 0, wave: 0 }), known: Vec::new() };
        self.desk.points.add(Trigger::Watch(watch), name, filter);
        Ok(())
    }

    /// Notes what each holds now, and says whether there are any.
    pub fn arm_watches(&mut self) -> bool {
        let (lanes, memory, mut any) = (self.lanes(), self.session.memory(), false);
        for point in self.desk.points.all.values_mut().filter(|point| point.is_enabled) {
            if let Trigger::Watch(watch) = &mut point.trigger {
                let owner = self.session.wave(watch.owner).map(|(_, view)| view);
                watch.refresh(owner, |address, size| memory.read(address, size), lanes);
                any = true;
            }
        }
        any
    }

    /// A wave has run the instruction at an address. If it is to stop, this gives the report.
    pub fn check_watches(&mut self, id: WaveId, address: u64) -> Option<String> {
        let (mut seen, (_, wave), contacts) = (Vec::new(), self.session.wave(id)?, self.session.contacts());
        for (&number, point) in self.desk.points.all.iter_mut().filter(|(_, point)| point.is_enabled) {
            let Trigger::Watch(watch) = &mut point.trigger else { continue };
            let sightings = watch.inspect(wave, contacts);
            if !sightings.is_empty() {
                let has_lanes = !matches!(watch.subject, Subject::Register(reg) if !reg.is_vector());
                seen.push((number, sightings, has_lanes));
            }
        }

        let mut lines = Vec::new();
        for (number, sightings, has_lanes) in seen {
            let Some(name) = self.hit(number, id) else { continue };
            lines.push(self.announce(&name, id, address));
            for Sighting { address, lane, old, new } in sightings.iter().take(MAX_SHOWN) {
                let subject = address.map(|address| self.name_address(address));
                let subject: Vec<_> = subject.into_iter().chain(has_lanes.then(|| format!("lane {lane}"))).collect();
                let subject = if subject.is_empty() { "value".into() } else { subject.join(", ") };
                lines.push(if old == new {
                    format!("  {subject}: {new}")
                } else {
                    format!("  {subject}: {old} -> {new}")
                });
            }
            lines.extend((sightings.len() > MAX_SHOWN).then(|| format!("  and {} more", sightings.len() - MAX_SHOWN)));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
