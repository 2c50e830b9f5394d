//! The checks around a step that reaches memory.

use std::ops::Range;

use wavesmith_isa::waits::{Queue, Reach};

use super::in_flight::Operation;
use super::log::{Actor, Rule, Words};
use super::plan::Plan;
use super::races::{Pieces, Record, Use, Visit};
use super::undefined::{Sink, Transfer};
use super::{Checker, Member, Shared};
use crate::fault::Intent;
use crate::launch::Launch;
use crate::micro::{Access, Action, Detail, Spot, Touch};
use crate::observe::Instruction;
use crate::state::Wave;
use crate::state::{Context, Flow, Site};

/// Room that every step uses.
#[derive(Default)]
pub(super) struct Room {
    touches: Vec<Touch>,
    /// In LDS, and in global memory.
    pieces: [Pieces; 2],
    /// What a spinning wave is about to write over.
    overwritten: Vec<(Touch, Vec<u8>)>,
    /// Whether lanes of the last step went to LDS, and whether any went elsewhere.
    went_to: [bool; 2],
}

/// A wave's last few plain loads, each with the addresses that it spanned.
#[derive(Default)]
pub(super) struct RecentLoads {
    loads: [(u32, Range<u64>); 4],
    next: usize,
}

fn dwords(access: &Access, wave: &Wave, context: &Context) -> Vec<Touch> {
    let mut touches = Vec::new();
    (access.locate)(wave, context, Detail::Dwords, &mut touches);
    touches
}

/// LDS is taken to lie at address 0, where nothing else does.
fn span(touch: &Touch) -> Option<Range<u64>> {
    let start = match touch.spot {
        Spot::Global(address) => address,
        Spot::Lds(offset) => offset.into(),
        _ => return None,
    };
    Some(start..start.saturating_add(touch.size.into()))
}

fn contents(touch: &Touch, wave: &mut Wave, context: &mut Context) -> Vec<u8> {
    let window = touch.spot.open(wave, context, touch.size as usize, Intent::Read, Site::at(0));
    window.ok().flatten().map(|window| (0..window.size()).map(|at| window.read(at)).collect()).unwrap_or_default()
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Load => "reads",
        Action::Store => "writes",
        Action::Atomic => "updates",
    }
}

/// One access of one wave.
#[derive(Clone, Copy)]
struct Subject<'a> {
    access: &'a Access,
    usage: Use,
    at: Actor,
    wave: &'a Wave,
}

impl Subject<'_> {
    /// The first lane with a byte in this range.
    fn lane_in(&self, bytes: Range<u64>, context: &Context) -> Option<Touch> {
        let overlaps = |touch: &Touch| span(touch).is_some_and(|own| own.start < bytes.end && bytes.start < own.end);
        dwords(self.access, self.wave, context).into_iter().find(overlaps)
    }

    /// `has` says what sets the `limit`.
    fn past_lds(&self, touch: Touch, offset: u32, (has, limit): (&str, u32), plan: &Plan) -> Words {
        let (verb, size, offset) = (verb(self.access.action), touch.size, offset as i32);
        let message = format!("this {verb} {size} bytes at offset {offset} of LDS, of which {has} {limit}");
        Words { message, lane: self.lane(Some(touch), plan), ..Words::default() }
    }

    /// A scalar instruction has no lane to blame.
    fn lane(&self, touch: Option<Touch>, plan: &Plan) -> Option<usize> {
        touch.filter(|_| !plan.exec.is_empty()).map(|touch| touch.lane.into())
    }
}

impl Checker<'_> {
    /// Takes the step to which these of the instruction's accesses belong.
    pub(super) fn access(
        &mut self,
        (instruction, plan, which): (&Instruction, &Plan, Range<usize>),
        (shared, own): (&mut Shared, &mut Member),
        wave: &mut Wave,
        context: &mut Context,
    ) -> Flow {
        let (accesses, at) = (&instruction.accesses[which.clone()], Actor { address: plan.address, wave: wave.id });
        let (usage, acquires) = plan.uses[which.start];
        let lanes = if plan.exec.is_empty() { 1 } else { wave.exec() };
        own.undefined.require(&plan.exec, 1, Sink::Exec, at, &mut self.log);
        if lanes != 0 {
            own.undefined.require(&accesses[0].1.address, lanes, Sink::Address, at, &mut self.log);
        }
        self.room.pieces.iter_mut().for_each(|pieces| pieces.all.clear());
        self.room.went_to = [false; 2];
        for ((_, access), &(usage, _)) in accesses.iter().zip(&plan.uses[which]) {
            self.room.touches.clear();
            let lanes = (access.locate)(wave, context, Detail::Runs, &mut self.room.touches);
            let (lds, &Launch { lds_size, scratch_size, .. }) = (&mut shared.undefined_lds, self.checks.launch);
            let mut transfer = Transfer { access, lanes, swaps: plan.swaps, lds, lds_size, scratch_size };
            if lanes != 0 && !transfer.follow_quickly(&self.room.touches, &mut own.undefined) {
                transfer.follow(&dwords(access, wave, context), &mut own.undefined, at, &mut self.log);
            }
            let first = self.room.pieces.each_ref().map(|pieces| pieces.all.len());
            self.sort_touches(Subject { access, usage, at, wave }, plan, context);
            if self.room.pieces.iter().all(|pieces| pieces.all.is_empty()) {
                continue;
            }
            self.look_for_races(Subject { access, usage, at, wave }, (plan, first), (shared, own), context);
            self.follow_guesses(usage, plan, &mut own.recent_loads);
            if own.spin.finished.is_some() && !usage.reads_only() {
                let touches = self.room.touches.iter().filter(|touch| span(touch).is_some());
                self.room.overwritten.extend(touches.map(|touch| (*touch, contents(touch, wave, context))));
            }
        }

        let in_lds = &self.room.pieces[0].all;
        if !in_lds.is_empty() {
            let target = self.checks.launch.target;
            shared.stragglers.check((at, !usage.reads_only()), in_lds, wave.passed_barriers, target, &mut self.log);
            if plan.lds_queue == Queue::Lds {
                own.in_flight.check(at, in_lds, &own.walker.tracker, &mut self.log);
            }
        }

        let flow = instruction.steps[accesses[0].0](wave, context);

        // It comes after the step, so that whatever value the wave read from another thread is on record.
        let ([in_lds, in_memory], pool) = (self.room.pieces.each_ref().map(|pieces| &pieces.all), &self.checks.pool);
        if acquires {
            in_lds.iter().for_each(|&piece| shared.history.line(piece).acquire(piece, usage, &mut own.clock, pool));
            self.checks.history.each_line(in_memory, |line, piece| line.acquire(piece, usage, &mut own.clock, pool));
        }
        if !in_lds.is_empty() || !in_memory.is_empty() {
            let lap = &mut own.spin.current;
            if acquires || usage.reads_only() {
                (lap.poll, lap.reads_global_memory) =
                    (Some(plan.address), lap.reads_global_memory || !in_memory.is_empty());
            }
            // Only for a wave that seems to spin is it worth finding out whether a write changed anything.
            let mut overwritten = self.room.overwritten.drain(..);
            let is_same =
                own.spin.finished.is_some() && overwritten.all(|(touch, old)| contents(&touch, wave, context) == old);
            if !usage.reads_only() && !is_same {
                shared.changes += 1;
                self.has_changed_memory |= !in_memory.is_empty();
            }
        }
        self.room.overwritten.clear();
        flow
    }

    /// Tells the tracker of a memory instruction, now that it is known where the lanes went.
    pub(super) fn issue(&mut self, plan: &Plan, own: &mut Member, at: Actor) {
        let reach = match self.room.went_to {
            [false, _] => Reach::Memory,
            [true, false] => Reach::Lds,
            [true, true] => Reach::Both,
        };
        self.trails.step(&mut own.walker, plan, reach, &mut |breach| self.log.add_breach(&breach, at.wave));
        let (pieces, queue) = (&self.room.pieces[0].all, plan.lds_queue);
        if !pieces.is_empty() {
            let writes = plan.uses.last().is_some_and(|(usage, _)| !usage.reads_only());
            let ticket = self.trails.latest(&own.walker, queue);
            pieces.iter().for_each(|&piece| {
                own.in_flight.add(Operation { by: at, queue, ticket, writes, piece }, &own.walker.tracker)
            });
        }
    }

    /// Checks their bounds, and gathers those that other waves can reach too.
    fn sort_touches(&mut self, subject: Subject, plan: &Plan, context: &mut Context) {
        let (Room { touches, pieces: [in_lds, in_memory], went_to, .. }, at) = (&mut self.room, subject.at);
        let (action, mut is_reported) = (subject.access.action, false);
        let asked = self.checks.launch.lds_size as u32;
        for touch @ &Touch { spot, size, .. } in &*touches {
            went_to[usize::from(!matches!(spot, Spot::Lds(_) | Spot::PastLds { .. }))] = true;
            match spot {
                Spot::Lds(offset) if offset + size <= asked => in_lds.add(offset.into(), size),
                Spot::WaveSync => in_memory.add(0, size),
                // The rest of its last block is there, but a kernel cannot count on that.
                Spot::Lds(offset) => {
                    in_lds.add(offset.into(), size);
                    if !std::mem::replace(&mut is_reported, true) {
                        self.log.report(Rule::LDS_BOUNDS, at, None, || {
                            let first = subject.lane_in(asked.into()..u32::MAX.into(), context).unwrap_or(*touch);
                            let offset = span(&first).map_or(offset, |span| span.start as u32);
                            subject.past_lds(first, offset, ("the workgroup has", asked), plan)
                        });
                    }
                }
                Spot::PastLds { offset, limit } if !std::mem::replace(&mut is_reported, true) => {
                    let bound = if limit < asked { ("`m0` allows", limit) } else { ("the workgroup has", asked) };
                    self.log.report(Rule::LDS_BOUNDS, at, None, || subject.past_lds(*touch, offset, bound, plan));
                }
                Spot::Global(address) => {
                    // Outside every allocation, the step itself faults.
                    let Some(region) = context.memory.region(address, &plan.hint) else { continue };
                    let (end, past) = (address + u64::from(size), region.address + region.used as u64);
                    // Compilers widen scalar loads.
                    let is_widened = plan.exec.is_empty() && action == Action::Load && address < past;
                    let is_in_padding = end > past && region.used < region.size;
                    if is_in_padding && !is_widened && !std::mem::replace(&mut is_reported, true) {
                        self.log.report(Rule::GLOBAL_BOUNDS, at, None, || {
                            let first = subject.lane_in(past..end, context).unwrap_or(*touch);
                            let place = self.checks.memory.position(span(&first).map_or(address, |span| span.start));
                            let message = format!("this {} {} bytes out of bounds, {place}", verb(action), first.size);
                            Words { message, lane: subject.lane(Some(first), plan), ..Words::default() }
                        });
                    }
                    if region.writable {
                        in_memory.add(address, size);
                    }
                }
                Spot::PastLds { .. } | Spot::Scratch { .. } | Spot::Clipped => {}
            }
        }
    }

    /// Holds the pieces from `first` on against the history, and adds them to it.
    fn look_for_races(
        &mut self,
        subject: Subject,
        (plan, first): (&Plan, [usize; 2]),
        (shared, own): (&mut Shared, &mut Member),
        context: &Context,
    ) {
        let (Subject { usage, at, .. }, checks) = (subject, self.checks);
        let [in_lds, in_memory] = [0, 1].map(|kind| &self.room.pieces[kind].all[first[kind]..]);
        own.clock.advance(usage.is_atomic());
        let visit = Visit { address: at.address, usage, clock: &own.clock, pool: &checks.pool };
        let mut last = None;
        let mut race = |rule: Rule, old: &Record, byte: u64, place: &dyn Fn() -> String| {
            if last.replace(old.address) == Some(old.address) {
                return;
            }
            self.log.report(rule, at, Some(Actor { address: old.address, wave: old.wave }), || {
                let (own, theirs) =
                    (verb(subject.access.action), if old.usage.reads_only() { "reads" } else { "writes" });
                let help = match Wave::split_id(old.wave).0 == Wave::split_id(at.wave).0 {
                    true => "the waves are in one workgroup, so a barrier between the two would order them",
                    false => "the waves are in different workgroups, which only atomics can order",
                };
                Words {
                    message: format!(
                        "this {own} {}, which another wave {theirs} with nothing to order the two",
                        place()
                    ),
                    lane: subject.lane(subject.lane_in(byte..byte + 1, context), plan),
                    role: format!("the other wave {theirs} it here"),
                    help: Some(help.into()),
                    guess: match (usage, old.usage) {
                        (Use::Read, other) if other.is_atomic() => Some(at.address),
                        (own, Use::Read) if own.is_atomic() => Some(old.address),
                        _ => None,
                    },
                    ..Words::default()
                }
            });
        };
        for &piece in in_lds {
            shared.history.line(piece).record(piece, &visit, &mut |old, byte| {
                race(Rule::LDS_RACE, old, byte, &|| format!("offset {byte} of LDS"))
            });
        }
        checks.history.record(in_memory, &visit, &mut |old, byte| {
            race(Rule::GLOBAL_RACE, old, byte, &|| format!("the byte {}", checks.memory.position(byte)))
        });
    }

    /// A compare-and-swap loop starts with a plain load, whose value is only a guess.
    fn follow_guesses(&mut self, usage: Use, plan: &Plan, recent: &mut RecentLoads) {
        if usage != Use::Read && !plan.compares_and_swaps {
            return;
        }
        let spans = self.room.touches.iter().filter_map(span);
        let Some(all) = spans.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end)) else { return };
        if usage == Use::Read {
            (recent.loads[recent.next], recent.next) = ((plan.address, all), (recent.next + 1) % recent.loads.len());
        } else {
            let confirmed = recent.loads.iter().filter(|(_, span)| span.contains(&all.start));
            self.log.guesses.extend(confirmed.map(|(load, _)| load));
        }
    }
}
