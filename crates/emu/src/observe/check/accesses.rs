//! The checks around a step that reaches memory.

use std::cell::OnceCell;
use std::ops::Range;

use smallvec::SmallVec;
use wavesmith_analysis::rules;
use wavesmith_isa::waits::{FlatSpace, Queue};

use super::fences::{Reader, are_in_one_group};
use super::in_flight::Operation;
use super::log::{FindingText, WavePc};
use super::plan::Plan;
use super::races::{Conflict, LINE, LineMask, LineMasks, Use, Visit};
use super::stores::{Values, address_of, verbatim_size};
use super::undefined::{Sink, Transfer};
use super::{Checker, Checks, Member, Shared};
use crate::fault::Intent;
use crate::launch::Launch;
use crate::memory::Memory;
use crate::micro::{Access, Action, ByteRange, Detail, Location};
use crate::observe::Instruction;
use crate::state::{Context, Flow, Sgpr, Site, Wave};

/// Triton's compiler masks a lane by sending it to this address, where up to 16 bytes are dropped.
const MASKED_IN_LDS: Range<u32> = 0x7fff_ffff..0x7fff_ffff + 16;
/// Tensile's kernels clear registers by reading from this address, since a read past LDS gives zeros.
const ZEROS_IN_LDS: Range<u32> = 0xf0_0000..0xf0_0000 + 16;

/// Buffers that are reused by every memory step.
#[derive(Default)]
pub(super) struct Buffers {
    ranges: Vec<ByteRange>,
    /// The bytes touched in LDS and in global memory, by line.
    masks: [LineMasks; 2],
    /// What a spinning wave is about to write over.
    overwritten: Vec<(ByteRange, Vec<u8>)>,
    /// Whether lanes of the last step went to LDS, and whether any went elsewhere.
    went_to: [bool; 2],
}

/// A wave's last few plain loads, each with the addresses that it spanned.
#[derive(Default)]
pub(super) struct RecentLoads {
    loads: [(u32, Range<u64>); 4],
    next: usize,
}

fn dwords(access: &Access, wave: &Wave, context: &Context) -> Vec<ByteRange> {
    let mut ranges = Vec::new();
    (access.locate)(wave, context, Detail::Dwords, &mut ranges);
    ranges
}

/// The addresses of a byte range, as [`address_of`] gives them.
fn span(range: &ByteRange) -> Option<Range<u64>> {
    let start = address_of(range.location)?;
    Some(start..start.saturating_add(range.size.into()))
}

fn contents(range: &ByteRange, wave: &mut Wave, context: &mut Context) -> Vec<u8> {
    let window = range.location.open(wave, context, range.size as usize, Intent::Read, Site::at(0));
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
    /// For the storing side of a tensor copy, the side that loads.
    source: Option<&'a Access>,
    usage: Use,
    is_plain_flag: bool,
    at: WavePc,
    wave: &'a Wave,
}

impl Subject<'_> {
    /// The first lane with a byte in this range.
    fn lane_in(&self, bytes: Range<u64>, context: &Context) -> Option<ByteRange> {
        let overlaps =
            |range: &ByteRange| span(range).is_some_and(|own| own.start < bytes.end && bytes.start < own.end);
        dwords(self.access, self.wave, context).into_iter().find(overlaps)
    }

    /// Describes an access past the end of LDS. `has` says what sets the `limit`.
    fn past_lds(&self, range: ByteRange, offset: u32, (has, limit): (&str, u32), plan: &Plan) -> FindingText {
        let verb = verb(self.access.action);
        let size = range.size;
        let offset = offset as i32;
        let message = format!("this {verb} {size} bytes at offset {offset} of LDS, of which {has} {limit}");
        FindingText { message, lane: self.lane(Some(range), plan), ..FindingText::default() }
    }

    /// The values about to be stored, if this is a tensor copy or a store of unconverted registers.
    fn values(&self, memory: &Memory, context: &Context) -> Option<Values> {
        let dwords = |access| dwords(access, self.wave, context);
        if let Some(source) = self.source {
            return Some(Values::copied(&dwords(source), &dwords(self.access), memory, &context.lds));
        }
        (verbatim_size(self.access) > 0).then(|| Values::new(self.access, &dwords(self.access), self.wave))
    }

    /// The lane that touches a byte.
    fn lane_at(&self, byte: u64, plan: &Plan, context: &Context) -> Option<usize> {
        self.lane(self.lane_in(byte..byte + 1, context), plan)
    }

    /// Describes a race. `place` says where the conflicting byte is.
    fn race(&self, Conflict { other, byte, .. }: Conflict, place: &str, plan: &Plan, context: &Context) -> FindingText {
        let own = verb(self.access.action);
        let theirs = if other.usage.reads_only() { "reads" } else { "writes" };
        let help = if are_in_one_group(other.wave, self.at.wave) {
            "the waves are in one workgroup, so a barrier between the two would order them"
        } else {
            "the waves are in different workgroups, which only atomics can order"
        };
        FindingText {
            message: format!("this {own} {place}, which another wave {theirs} with nothing to order the two"),
            lane: self.lane_at(byte, plan, context),
            role: format!("the other wave {theirs} it here"),
            help: Some(help.into()),
            excusable_load: match (self.usage, other.usage) {
                (Use::Read, theirs) if theirs.is_atomic() || other.is_plain_flag => Some(self.at.address),
                (own, Use::Read) if own.is_atomic() || self.is_plain_flag => Some(other.address),
                _ => None,
            },
            ..FindingText::default()
        }
    }

    /// The lane to blame for a byte range. A scalar instruction has none.
    fn lane(&self, range: Option<ByteRange>, plan: &Plan) -> Option<usize> {
        range.filter(|_| !plan.exec.is_empty()).map(|range| range.lane.into())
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
        let accesses = &instruction.accesses[which.clone()];
        let at = WavePc { address: plan.address, wave: wave.id };
        let (usage, acquires) = plan.uses[which.start];
        if plan.can_announce && which.start > 0 {
            // Most tensor copies arrive at no barrier. Then `issue` needs the line masks of the copy itself.
            self.buffers.ranges.clear();
            if (accesses[0].1.locate)(wave, context, Detail::Runs, &mut self.buffers.ranges) == 0 {
                return Flow::Next;
            }
        }
        let lanes = if plan.exec.is_empty() { 1 } else { wave.exec() };
        own.undefined.require(&plan.exec, 1, Sink::Exec, at, &mut self.log);
        if lanes != 0 {
            own.undefined.require(accesses[0].1.address_in(wave), lanes, Sink::Address, at, &mut self.log);
        }
        // A copy out of LDS stores in a second step, after which `issue` still needs the line masks that it has read.
        let is_later_step = which.start > 0 && plan.lds_queue == Queue::AsyncStore;
        for masks in &mut self.buffers.masks[usize::from(is_later_step)..] {
            masks.all.clear();
        }
        self.buffers.went_to = [false; 2];
        let checks = self.checks;
        let mut store_guards = SmallVec::new();
        for ((_, access), &(usage, _)) in accesses.iter().zip(&plan.uses[which]) {
            self.buffers.ranges.clear();
            let lanes = (access.locate)(wave, context, Detail::Runs, &mut self.buffers.ranges);
            let lds = &mut shared.undefined_lds;
            let &Launch { lds_size, scratch_size, .. } = self.checks.launch;
            let device = self.device.as_mut();
            let mut transfer = Transfer { device, access, lanes, swaps: plan.swaps, lds, lds_size, scratch_size };
            if lanes != 0 && !transfer.follow_quickly(&self.buffers.ranges, &mut own.undefined) {
                transfer.follow(&dwords(access, wave, context), &mut own.undefined, at, &mut self.log);
            }
            if let Some(rule) = plan.address_rule
                && let Some(lane) = rule.culprit(&self.buffers.ranges, wave)
            {
                self.log.report(rule.rule(), at, None, || rule.text(lane, wave));
            }
            for masks in &mut self.buffers.masks {
                masks.first = masks.all.len();
            }
            let source = (plan.lds_queue == Queue::Tensor && access.action == Action::Store).then(|| &accesses[0].1);
            let mut subject = Subject { access, source, usage, is_plain_flag: false, at, wave };
            self.sort_ranges(subject, plan, context);
            if self.buffers.masks.iter().all(|masks| masks.latest().is_empty()) {
                continue;
            }
            if !usage.reads_only() {
                shared.spare_waves.note_write(at.wave, &mut self.log);
            }
            if access.action == Action::Store {
                self.look_for_lane_conflict(subject, lanes, context);
            }
            let in_memory = self.buffers.masks[1].latest();
            if !in_memory.is_empty() {
                let number = own.clock.now.stores.issued.saturating_add(plan.coherence.is_counted.into());
                subject.is_plain_flag = own.fences.note_access(usage, in_memory, at.address, number);
            }
            if usage.overwrites() && checks.launch.threads > 1 && store_guards.is_empty() {
                checks.history.lock_for_store(in_memory, &mut store_guards);
            }
            self.look_for_races(subject, plan, (shared, own), context);
            // A wave that reads this store as a flag must not be ordered after what follows it.
            if usage == Use::MaybeAtomicWrite
                && self.buffers.masks.iter().any(|it| LineMask::word(it.latest()).is_some())
            {
                own.clock.tick();
            }
            self.excuse_cas_loads(usage, plan, &mut own.recent_loads);
            if own.spin.finished.is_some() && !usage.reads_only() {
                let ranges = self.buffers.ranges.iter().filter(|range| span(range).is_some());
                self.buffers.overwritten.extend(ranges.map(|range| (*range, contents(range, wave, context))));
            }
        }

        let in_lds = &self.buffers.masks[0].all;
        if !in_lds.is_empty() && !is_later_step {
            let target = self.checks.launch.target;
            let access = (at, if plan.lds_queue.is_asynchronous() { plan.writes_lds } else { !usage.reads_only() });
            shared.unwaited.check(access, in_lds, wave.passed_barriers, target, &mut self.log);
            if plan.lds_queue.is_asynchronous() {
                self.paths.catch_up(&mut own.cursor);
            }
            own.in_flight.check(access, plan.lds_queue, in_lds, &own.cursor.tracker, &mut self.log);
        }

        let flow = instruction.steps[accesses[0].0](wave, context);
        drop(store_guards);

        // The acquire comes after the step, so that whatever value the wave read from another thread is on record.
        if acquires {
            self.acquire(usage, at, plan, (shared, own));
        }
        let [in_lds, in_memory] = self.buffers.masks.each_ref().map(|masks| &masks.all);
        if !in_lds.is_empty() || !in_memory.is_empty() {
            let lap = &mut own.spin.current;
            if acquires || usage.reads_only() {
                lap.poll = Some(plan.address);
                lap.reads_global_memory |= !in_memory.is_empty();
            }
            // Only for a wave that seems to spin is it worth finding out whether a write changed anything.
            let mut overwritten = self.buffers.overwritten.drain(..);
            let is_same =
                own.spin.finished.is_some() && overwritten.all(|(range, old)| contents(&range, wave, context) == old);
            if !usage.reads_only() && !is_same {
                shared.changes += 1;
                self.has_changed_memory |= !in_memory.is_empty();
            }
        }
        self.buffers.overwritten.clear();
        flow
    }

    /// Tells the tracker of a memory instruction, now that it is known where the lanes went.
    pub(super) fn issue(&mut self, plan: &Plan, own: &mut Member, at: WavePc) {
        let flat_space = match self.buffers.went_to {
            [false, _] => FlatSpace::Memory,
            [true, false] => FlatSpace::Lds,
            [true, true] => FlatSpace::Both,
        };
        self.paths
            .step(&mut own.cursor, plan, flat_space, &mut |violation| self.log.add_violation(&violation, at.wave));
        let masks = &self.buffers.masks[0].all;
        let queue = plan.lds_queue;
        if plan.can_announce && !self.buffers.ranges.is_empty() {
            own.in_flight.forget_queue(queue);
        } else if !masks.is_empty() {
            let writes = plan.writes_lds;
            let id = self.paths.latest(&own.cursor, queue);
            for &mask in masks {
                own.in_flight.add(Operation { by: at, queue, id, writes, mask }, &own.cursor);
            }
        }
    }

    /// Checks the bounds of the byte ranges, and gathers those that other waves can reach too.
    fn sort_ranges(&mut self, subject: Subject, plan: &Plan, context: &mut Context) {
        let Buffers { ranges, masks: [in_lds, in_memory], went_to, .. } = &mut self.buffers;
        let at = subject.at;
        let action = subject.access.action;
        let mut is_reported = false;
        let asked = self.checks.launch.lds_size as u32;
        // A load from memory to LDS has its address in `m0`, of which only the low bits reach the byte ranges.
        let is_wave_masked = plan.lds_queue != Queue::Lds && subject.wave[Sgpr::M0] == MASKED_IN_LDS.start;
        for range @ &ByteRange { location, size, .. } in &*ranges {
            went_to[usize::from(!matches!(location, Location::Lds(_) | Location::PastLds { .. }))] = true;
            match location {
                Location::Lds(offset) if offset + size <= asked => in_lds.add(offset.into(), size),
                Location::WaveSync => in_memory.add(0, size),
                // The rest of the last LDS granule exists, but a kernel cannot count on that.
                Location::Lds(offset) => {
                    in_lds.add(offset.into(), size);
                    if !std::mem::replace(&mut is_reported, true) {
                        self.log.report(rules::LDS_BOUNDS, at, None, || {
                            let first = subject.lane_in(asked.into()..u32::MAX.into(), context).unwrap_or(*range);
                            let offset = span(&first).map_or(offset, |span| span.start as u32);
                            subject.past_lds(first, offset, ("the workgroup has", asked), plan)
                        });
                    }
                }
                Location::PastLds { offset, .. } if is_wave_masked || MASKED_IN_LDS.contains(&offset) => {}
                Location::PastLds { offset, .. } if action == Action::Load && ZEROS_IN_LDS.contains(&offset) => {}
                Location::PastLds { offset, limit } if !std::mem::replace(&mut is_reported, true) => {
                    let bound = if limit < asked { ("`m0` allows", limit) } else { ("the workgroup has", asked) };
                    self.log.report(rules::LDS_BOUNDS, at, None, || subject.past_lds(*range, offset, bound, plan));
                }
                Location::Global(address) => {
                    // Outside every allocation, the step itself faults.
                    let Some(region) = context.memory.region(address, &plan.hint) else { continue };
                    let end = address + u64::from(size);
                    let past = region.address + region.used as u64;
                    // Compilers widen scalar loads.
                    let is_widened = plan.exec.is_empty() && action == Action::Load && address < past;
                    let is_in_padding = end > past && region.used < region.size;
                    if is_in_padding && !is_widened && !std::mem::replace(&mut is_reported, true) {
                        self.log.report(rules::GLOBAL_BOUNDS, at, None, || {
                            let first = subject.lane_in(past..end, context).unwrap_or(*range);
                            let place = self.checks.memory.position(span(&first).map_or(address, |span| span.start));
                            let message = format!("this {} {} bytes out of bounds, {place}", verb(action), first.size);
                            FindingText { message, lane: subject.lane(Some(first), plan), ..FindingText::default() }
                        });
                    }
                    if region.writable {
                        in_memory.add(address, size);
                    }
                }
                Location::PastLds { .. } | Location::Scratch { .. } | Location::Clipped => {}
            }
        }
    }

    /// Reports lanes that store different values to one address. They overlap only if the store covers fewer bytes than
    /// their sizes add up to.
    #[inline]
    fn look_for_lane_conflict(&mut self, subject: Subject, lanes: u64, context: &Context) {
        let masks = self.buffers.masks.iter().flat_map(LineMasks::latest);
        if masks.map(|mask| mask.bytes.count_ones()).sum::<u32>() >= lanes.count_ones() * verbatim_size(subject.access)
        {
            return;
        }
        let values = subject.values(self.checks.memory, context);
        let Some((address, [first, second])) = values.and_then(|values| values.conflict()) else {
            return;
        };
        self.log.report(rules::LANE_CONFLICT, subject.at, None, || {
            let place = if address < context.lds.len() as u64 {
                format!("offset {address} of LDS")
            } else {
                format!("the bytes {}", self.checks.memory.position(address))
            };
            let help = match first.abs_diff(second) {
                32 => "the lanes are 32 apart, so the code may take a wave to have 32 lanes where it has 64",
                _ => "only one of the values is kept, and hardware does not promise which",
            };
            FindingText {
                message: format!("lanes {first} and {second} write different values to {place}"),
                lane: Some(second.into()),
                help: Some(help.into()),
                ..FindingText::default()
            }
        });
    }

    /// Checks the latest line masks against the access history, and adds them to it.
    fn look_for_races(
        &mut self,
        subject: Subject,
        plan: &Plan,
        (shared, own): (&mut Shared, &mut Member),
        context: &Context,
    ) {
        let Subject { usage, is_plain_flag, at, wave, .. } = subject;
        let Checks { history, memory, model, pool, .. } = self.checks;
        let [in_lds, in_memory] = self.buffers.masks.each_ref().map(LineMasks::latest);
        // Without line information, only its descriptors tell Triton's code from any other.
        let is_from_triton =
            self.checks.is_from_triton || plan.address_rule.is_some_and(|rule| rule.has_triton_descriptor(wave));
        own.clock.advance(usage.is_atomic() || is_plain_flag);
        let values = OnceCell::new();
        let values = || values.get_or_init(|| subject.values(memory, context)).as_ref();
        let unchanged = |mask: LineMask| {
            values().map_or(0, |values| values.unchanged(mask, |offset| context.lds.get(offset as usize).copied()))
        };
        let coherence = &plan.coherence;
        let visit = Visit {
            address: at.address,
            usage,
            is_plain_flag,
            may_be_repeat: usage == Use::Read && is_from_triton,
            coherence,
            clock: &own.clock,
            pool,
            unchanged: &unchanged,
        };

        // A conflict with one instruction is counted once, however many lines it is in.
        let mut last = None;
        let mut is_new = |conflict: Conflict| last.replace(conflict.other.address) != Some(conflict.other.address);
        let other_pc = |conflict: Conflict| Some(WavePc { address: conflict.other.address, wave: conflict.other.wave });
        for &mask in in_lds {
            shared.history.line(mask).record(mask, &visit, &mut |conflict| {
                if !conflict.is_ordered && is_new(conflict) {
                    let text = || subject.race(conflict, &format!("offset {} of LDS", conflict.byte), plan, context);
                    self.log.report(rules::LDS_RACE, at, other_pc(conflict), text);
                }
            });
        }
        if in_memory.is_empty() {
            return;
        }

        let unchanged = |mask: LineMask| {
            let start = mask.line * LINE + u64::from(mask.bytes.trailing_zeros());
            let size = LINE as u32 - mask.bytes.leading_zeros() - mask.bytes.trailing_zeros();
            let old = memory.read(start, size as usize).unwrap_or_default();
            let old = |address: u64| old.get(address.wrapping_sub(start) as usize).copied();
            values().map_or(0, |values| values.unchanged(mask, old))
        };
        let reader = Reader { clock: &own.clock, own: &own.fences, group: &shared.fences };
        history.record(in_memory, &Visit { unchanged: &unchanged, ..visit }, &mut |conflict| {
            if self.checks.hostcall_buffer.contains(&conflict.byte) {
                return;
            }
            let place = || format!("the byte {}", memory.position(conflict.byte));
            let race = || subject.race(conflict, &place(), plan, context);
            if !conflict.is_ordered {
                let other = WavePc { address: conflict.other.address, wave: conflict.other.wave };
                let repeater = if visit.may_be_repeat {
                    Some(at.wave)
                } else {
                    conflict.other.may_be_repeat.then_some(other.wave)
                };
                let spare = repeater
                    .filter(|&wave| are_in_one_group(other.wave, at.wave) && shared.spare_waves.may_be_spare(wave));
                if let Some(reader) = spare {
                    shared.spare_waves.hold(reader, at, other, race);
                } else if is_new(conflict) {
                    self.log.report(rules::GLOBAL_RACE, at, other_pc(conflict), race);
                }
            } else if !conflict.other.usage.reads_only()
                && let Some(missing) = model.missing_fence(conflict, usage, coherence, reader, pool)
                && is_new(conflict)
            {
                self.log.report(missing.rule(), at, other_pc(conflict), || {
                    let access = format!("{} {}", verb(subject.access.action), place());
                    let FindingText { lane, excusable_load, .. } = race();
                    FindingText {
                        lane,
                        excusable_load,
                        ..model.text(missing, &access, !are_in_one_group(conflict.other.wave, at.wave))
                    }
                });
            }
        });
    }

    /// Treats a plain load as a poll of a flag, because the wave is now about to invalidate a cache.
    pub(super) fn finish_plain_poll(&mut self, plan: &Plan, own: &mut Member) {
        let Some((word, address)) = own.fences.plain_poll else { return };
        let Checks { history, pool, .. } = self.checks;
        history.each_line(&[word], |line, mask| line.acquire_plainly(mask, &mut own.clock, pool));
        if plan.coherence.is_full_fence() {
            self.log.excused_loads.insert(address);
        }
    }

    /// Orders a wave after the atomics whose values it may just have read.
    fn acquire(&mut self, usage: Use, at: WavePc, plan: &Plan, (shared, own): (&mut Shared, &mut Member)) {
        let Checks { history, memory, model, pool, .. } = self.checks;
        let [in_lds, in_memory] = self.buffers.masks.each_ref().map(|masks| &masks.all);
        shared.fences.has_awaited_grid |= own.fences.awaits_grid(usage, &plan.coherence, in_memory);
        for &mask in in_lds {
            shared.history.line(mask).acquire((mask, usage), model.is_split, &mut own.clock, pool, &mut |_| {});
        }
        let mut acquired = |Conflict { other, byte, .. }: Conflict| {
            let needed = Some(model.common_scope(other.wave, at.wave));
            let is_writers = other.scope < needed;
            if (is_writers || plan.coherence.scope < needed) && !are_in_one_group(other.wave, at.wave) {
                let text = || model.narrow_scope(&format!("the byte {}", memory.position(byte)), is_writers);
                self.log.report(
                    rules::NARROW_SCOPE,
                    at,
                    Some(WavePc { address: other.address, wave: other.wave }),
                    text,
                );
            }
        };
        history.each_line(in_memory, |line, mask| {
            line.acquire((mask, usage), model.is_split, &mut own.clock, pool, &mut acquired);
        });
    }

    /// Excuses the plain load that starts a compare-and-swap loop, since its value is only a guess.
    fn excuse_cas_loads(&mut self, usage: Use, plan: &Plan, recent: &mut RecentLoads) {
        if usage != Use::Read && !plan.compares_and_swaps {
            return;
        }
        let spans = self.buffers.ranges.iter().filter_map(span);
        let Some(all) = spans.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end)) else { return };
        if usage == Use::Read {
            recent.loads[recent.next] = (plan.address, all);
            recent.next = (recent.next + 1) % recent.loads.len();
        } else {
            let confirmed = recent.loads.iter().filter(|(_, span)| span.contains(&all.start));
            self.log.excused_loads.extend(confirmed.map(|(load, _)| load));
        }
    }
}
