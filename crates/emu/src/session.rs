//! A run that its caller takes one instruction at a time, for a debugger.
//!
//! Left alone, waves take turns much as they do in `schedule` on one thread. But all those of a workgroup start together,
//! so that each can be looked at, and the caller may give any of them the turn or start any workgroup early.

use std::cell::{Cell, Ref};
use std::collections::BTreeSet;
use std::time::Duration;

use wavesmith_analysis::Finding;
use wavesmith_isa::Reg;

use crate::check::{self, Checks};
use crate::clearing::Sgprs;
use crate::code::Pause;
use crate::dispatch::{Dispatch, Event, LaunchError, Statistics, Stop};
use crate::fault::{Cause, Fault, Intent};
use crate::inspect::{Contact, Place, Setting, WaveId, WaveView};
use crate::lower::registers;
use crate::memory::Window;
use crate::observe::{Listing, Observer, Outlook};
use crate::spectate::{Audience, Spectated};
use crate::start::{Launch, item_id};
use crate::step::{Barrier, Context, Flow};
use crate::wave::Wave;
use crate::{Grid, Memory};

/// How many instructions a wave runs before the next has a turn.
const WAVE_TURN: u32 = 1 << 12;
/// How many rounds of turns a workgroup has before the next.
const GROUP_TURN: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveState {
    Ready,
    /// Its address is that of the instruction after the barrier.
    AtBarrier,
    Ended,
}

struct Group {
    number: u64,
    waves: Vec<(WaveState, Wave)>,
    lds: Vec<u8>,
    barrier: Barrier,
    observed: check::Group,
}

/// Whose turn it is.
#[derive(Clone, Copy, Default)]
struct Turn {
    /// A position among the resident workgroups.
    group: usize,
    wave: usize,
    steps: u32,
    rounds: u32,
}

pub struct Session<'a> {
    dispatch: &'a Dispatch<'a>,
    launch: &'a Launch,
    listing: Listing<'a, Spectated<'a>>,
    context: Context<'a>,
    resident: Vec<Group>,
    turn: Turn,
    /// Since the first resident workgroup last had its turn.
    has_any_finished: bool,
    /// Every workgroup below this has started, as have the `early` ones.
    next_group: u64,
    early: BTreeSet<u64>,
    instructions: u64,
    waves: u64,
    stop: Option<Stop>,
}

impl Dispatch<'_> {
    /// Runs as far as `drive` takes it, which gives the time that counts as the run's. There must be one thread.
    pub fn debug(
        &self,
        audience: &Audience,
        memory: &Memory,
        report: &mut dyn FnMut(Event),
        drive: &mut dyn FnMut(&mut Session) -> Duration,
    ) -> Result<Statistics, LaunchError> {
        let launch = Launch::prepare(self, memory)?;
        let checks = self.checks.then(|| Checks::new(self, &launch, memory));
        let setting = Setting { memory, target: launch.target, base: self.program.base };
        let observer = Spectated::new(setting, checks.as_ref(), audience());
        let mut session = Session {
            dispatch: self,
            launch: &launch,
            listing: Listing::new(self.program, launch.target, self.vector_unit, observer),
            context: Context::new(memory.view()),
            resident: Vec::new(),
            turn: Turn::default(),
            has_any_finished: false,
            next_group: 0,
            early: BTreeSet::new(),
            instructions: 0,
            waves: 0,
            stop: None,
        };
        let elapsed = drive(&mut session);
        let stop = if session.due().is_some() { Some(Stop::Cancelled) } else { session.stop.take() };
        let (wave_instructions, waves) = session.totals();
        launch.printer.finish(memory).into_iter().for_each(&mut *report);
        drop(session);
        let findings = checks.map(|checks| checks.finish(stop.as_ref())).unwrap_or_default();
        Ok(Statistics { wave_instructions, waves, elapsed, stop, findings })
    }
}

impl<'a> Session<'a> {
    pub fn dispatch(&self) -> &'a Dispatch<'a> {
        self.dispatch
    }

    pub fn memory(&self) -> &'a Memory<'a> {
        self.listing.observer.setting.memory
    }

    /// Why the run cannot go on, unless it can or has finished.
    pub fn stop(&self) -> Option<&Stop> {
        self.stop.as_ref()
    }

    pub fn end(&mut self, stop: Stop) {
        self.stop.get_or_insert(stop);
    }

    /// How many workgroups have started.
    pub fn started(&self) -> u64 {
        self.next_group + self.early.len() as u64
    }

    pub fn has_started(&self, group: u64) -> bool {
        group < self.next_group || self.early.contains(&group)
    }

    /// How many instructions have run, and how many waves have started.
    pub fn totals(&self) -> (u64, u64) {
        (self.instructions, self.waves)
    }

    /// Those of the workgroups that have started and not finished.
    pub fn waves(&self) -> impl Iterator<Item = (WaveState, WaveView<'_>)> {
        self.resident.iter().flat_map(move |group| (0..group.waves.len()).map(move |wave| self.look(group, wave)))
    }

    pub fn wave(&self, id: WaveId) -> Option<(WaveState, WaveView<'_>)> {
        self.position(id).map(|group| self.look(&self.resident[group], id.wave as usize))
    }

    /// The work-item that a lane stands for, within its workgroup.
    pub fn work_item(&self, id: WaveId, lane: u32) -> [u32; 3] {
        let shape = self.launch.group_shape(self.grid().group_id(id.group));
        item_id(id.wave * self.launch.target.wave_size.lanes() + lane, shape)
    }

    /// As [`WaveView::words`].
    pub fn words_mut(&mut self, id: WaveId, reg: Reg) -> Option<&mut [u32]> {
        let (group, register) = (self.position(id)?, registers(reg, self.launch.target).next()?);
        Some(self.resident[group].waves[id.wave as usize].1.words_mut(register))
    }

    /// Writes memory as a wave sees it, if it is all there and writable.
    pub fn write(&mut self, id: WaveId, place: Place, bytes: &[u8]) -> Option<()> {
        let group = self.position(id)?;
        let Group { waves, lds, .. } = &mut self.resident[group];
        let window = match place {
            Place::Global(address) => {
                self.context.memory.exactly(address, bytes.len(), Intent::Write, &Cell::new(0)).ok()?
            }
            Place::Lds(offset) => Window::private(lds.get_mut(offset as usize..)?.get_mut(..bytes.len())?),
            Place::Scratch { lane, offset } => {
                waves[id.wave as usize].1.private(lane.into(), offset, bytes.len()).ok()?
            }
        };
        bytes.iter().enumerate().for_each(|(at, &byte)| window.write(at, byte));
        Some(())
    }

    /// Those of the last step, if it was asked for them.
    pub fn contacts(&self) -> Ref<'_, [Contact]> {
        Ref::map(self.listing.observer.tap.borrow(), |tap| &tap.contacts[..])
    }

    /// What the checks have found for the first time since this was last called.
    pub fn new_findings(&mut self) -> Vec<Finding> {
        self.listing.observer.checker.as_mut().map(|checker| checker.new_findings()).unwrap_or_default()
    }

    /// What the kernel has printed since this was last called.
    pub fn messages(&self) -> Vec<Event> {
        self.launch.printer.take_messages()
    }

    /// Starts a workgroup, unless it has started before or too many are resident.
    pub fn admit(&mut self, number: u64) -> bool {
        let has_room = self.resident.len() < self.launch.resident_groups;
        if !has_room || !(self.next_group..self.launch.groups).contains(&number) || !self.early.insert(number) {
            return false;
        }
        while self.early.remove(&self.next_group) {
            self.next_group += 1;
        }
        let id = self.grid().group_id(number);
        let (mut seats, mut observed) = (self.launch.seats(self.launch.group_shape(id)), check::Group::default());
        self.launch.assign(&mut seats, id);
        let start = |index| {
            let mut wave = Wave::new(self.launch.target.wave_size);
            self.launch.start_wave(&mut wave, number, &seats, index, Sgprs::All);
            self.listing.observer.begin(&mut observed, &wave);
            (WaveState::Ready, wave)
        };
        let waves = (0..seats.len()).map(start).collect();
        let barrier = Barrier { members: seats.len() as u32, ..Barrier::default() };
        self.resident.push(Group { number, waves, lds: vec![0; self.launch.allocated_lds], barrier, observed });
        self.waves += seats.len() as u64;
        true
    }

    pub fn give_turn(&mut self, id: WaveId) {
        if let Some(group) = self.position(id) {
            self.turn = Turn { group, wave: id.wave as usize, ..Turn::default() };
        }
    }

    /// The wave that the next step is for. There is none if the run is over.
    pub fn due(&mut self) -> Option<WaveView<'_>> {
        while self.stop.is_none() && (!self.resident.is_empty() || self.admit(self.next_group)) {
            let Turn { group, wave, steps, .. } = self.turn;
            match self.resident[group].waves.get(wave) {
                Some((WaveState::Ready, _)) if steps < WAVE_TURN => {
                    return Some(self.look(&self.resident[group], wave).1);
                }
                Some(_) => (self.turn.wave, self.turn.steps) = (wave + 1, 0),
                None => self.end_round(),
            }
        }
        None
    }

    /// Runs one instruction of the wave that is due.
    pub fn step(&mut self, wants_contacts: bool) {
        if self.due().is_none() {
            return;
        }
        let (group, limit) = (&mut self.resident[self.turn.group], self.dispatch.limits.steps.unwrap_or(u64::MAX));
        let (state, wave) = &mut group.waves[self.turn.wave];
        let before = wave.executed;
        std::mem::swap(&mut self.context.lds, &mut group.lds);
        (self.context.barrier, self.listing.observer.wants_contacts) = (group.barrier, wants_contacts);
        let pause = self.listing.run(&mut group.observed, wave, &mut self.context, 1, limit);
        self.instructions += wave.executed - before;
        self.turn.steps = if self.listing.observer.last_flow == Flow::Yield { WAVE_TURN } else { self.turn.steps + 1 };
        let goes_on = match pause {
            Pause::Turn => self.turn.steps < WAVE_TURN || self.launch.printer.serve(&mut self.context),
            Pause::Barrier => {
                *state = WaveState::AtBarrier;
                true
            }
            Pause::End => {
                *state = WaveState::Ended;
                self.context.barrier.leave();
                true
            }
            Pause::Fault | Pause::Limit => false,
        };
        std::mem::swap(&mut self.context.lds, &mut group.lds);
        let has_completed =
            std::mem::replace(&mut group.barrier, self.context.barrier).completions < group.barrier.completions;
        if has_completed || matches!(pause, Pause::Barrier) {
            group.release();
        }
        if !goes_on {
            self.fail(self.turn.group, self.turn.wave);
        }
    }

    fn grid(&self) -> Grid {
        self.launch.grid
    }

    /// That of its workgroup among the resident ones.
    fn position(&self, id: WaveId) -> Option<usize> {
        self.resident.iter().position(|group| group.number == id.group && (id.wave as usize) < group.waves.len())
    }

    fn look<'s>(&'s self, group: &'s Group, wave: usize) -> (WaveState, WaveView<'s>) {
        let (state, wave) = &group.waves[wave];
        (*state, WaveView { setting: &self.listing.observer.setting, wave, lds: &group.lds })
    }

    /// Each wave of a workgroup has had its turn.
    fn end_round(&mut self) {
        let (Turn { group: position, rounds, .. }, next) = (self.turn, |group| Turn { group, ..Turn::default() });
        let group = &mut self.resident[position];
        let first = |wanted| group.waves.iter().position(|(state, _)| *state == wanted);
        self.context.barrier = group.barrier;
        self.turn = match (first(WaveState::Ready), first(WaveState::AtBarrier)) {
            (None, None) => {
                self.resident.remove(position);
                self.has_any_finished = true;
                next(position)
            }
            (None, Some(wave)) => {
                // It has gone past the instruction that waits, which is one dword long.
                group.waves[wave].1.pc -= 4;
                self.context.fail(Cause::Deadlock, None);
                return self.fail(position, wave);
            }
            (Some(_), _) => match self.listing.observer.outlook(&mut group.observed, &self.context) {
                Outlook::Moving if rounds < GROUP_TURN => Turn { rounds: rounds + 1, ..next(position) },
                Outlook::Moving | Outlook::Waiting => next(position + 1),
                Outlook::Hopeless(wave) => {
                    self.context.fail(Cause::Spinning, None);
                    return self.fail(position, wave);
                }
            },
        };
        if self.turn.group < self.resident.len() {
            return;
        }
        self.turn = next(0);
        if !std::mem::take(&mut self.has_any_finished) && !self.admit(self.next_group) {
            let groups: Vec<_> = self.resident.iter().map(|group| &group.observed).collect();
            if let Some((group, wave)) = self.listing.observer.is_hopeless(&groups) {
                self.context.fail(Cause::Spinning, None);
                self.fail(group, wave);
            }
        }
    }

    /// Ends the run with the fault in the context, or else at the limit of steps.
    fn fail(&mut self, group: usize, wave: usize) {
        let (fault, view) = (self.context.fault.take(), self.look(&self.resident[group], wave).1);
        let (id, address) = (view.id(), view.address());
        let workgroup = self.grid().group_id(id.group);
        self.stop = Some(fault.map_or(Stop::StepLimit { workgroup, address }, |(cause, lane)| {
            let lane = lane.map(|lane| (lane, self.work_item(id, lane as u32)));
            let inst = self.dispatch.program.instruction(view.wave.pc, self.launch.target).ok();
            Stop::Fault(Box::new(Fault { cause, workgroup, wave, lane, address, inst }))
        }));
    }
}

impl Group {
    /// Lets the waves go whose barrier has completed.
    fn release(&mut self) {
        for (state, wave) in &mut self.waves {
            if *state == WaveState::AtBarrier && wave.passed_barriers < self.barrier.completions {
                (*state, wave.passed_barriers) = (WaveState::Ready, self.barrier.completions);
            }
        }
    }
}
