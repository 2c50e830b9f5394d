//! The run-time checks, as an [`Observer`].
//!
//! `undefined` follows values that were never written. `accesses` checks bounds, and compares each access with the
//! history in `races`, for which `order` says what must come first and `fences` whether that is then visible. `spin`
//! finds waves that loop without effect, and `deadlock` decides whether they always will. The `Tracker` checks waits
//! and hazards, except for waits on LDS locations, which are in `in_flight`.

mod accesses;
mod addresses;
mod deadlock;
mod fences;
mod footprint;
mod in_flight;
mod log;
mod order;
mod other_barriers;
mod path_cache;
mod plan;
mod polls;
mod races;
mod spare_waves;
mod spin;
mod stores;
mod undefined;

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use wavesmith_analysis::{Budget, Finding, rules};
use wavesmith_isa::waits::FlatSpace;
use wavesmith_object::{Argument, ArgumentKind, Kernel};

use self::accesses::{Buffers, RecentLoads};
use self::fences::{GroupFences, Model, WaveFences};
pub use self::footprint::{Extents, Overlap};
use self::in_flight::{InFlight, UnwaitedOperations};
use self::log::{FindingText, Log, WavePc};
use self::order::{BarrierClock, Clock, Pool};
use self::other_barriers::BarrierClocks;
use self::path_cache::{Cursor, PathCache};
pub(crate) use self::plan::Plan;
use self::plan::PlanKind;
use self::races::{GlobalHistory, LdsHistory};
use self::spare_waves::SpareWaves;
use self::spin::{Changes, Spin};
use self::undefined::{Bytes, DeviceMemory, Sink, TrialRunner, Undefined};
pub use self::undefined::{Shadow, UnwrittenReader};
use crate::fault::{Cause, Fault, Intent};
use crate::launch::{Dispatch, Entry, Launch, Stop};
use crate::memory::Memory;
use crate::observe::{GroupStatus, Instruction, Observer, Quiescence};
use crate::state::{Context, Flow, take};
use crate::state::{Register, Sgpr, Wave};

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a checked dispatch shares with the others of its process.
pub struct ProcessState<'a> {
    pub shadow: &'a Shadow,
    /// The bytes of the dispatch's code object.
    pub code: &'a Arc<[u8]>,
    /// Receives the ranges of memory that the dispatch has touched.
    pub extents: OnceLock<Extents>,
}

/// What the threads of a checked dispatch share.
pub(crate) struct Checks<'a> {
    dispatch: &'a Dispatch<'a>,
    launch: &'a Launch,
    memory: &'a Memory<'a>,
    process_state: Option<&'a ProcessState<'a>>,
    model: Model,
    is_from_triton: bool,
    /// The memory through which the kernel calls the host. The device library's lock-free stack there races by design.
    hostcall_buffer: Range<u64>,
    history: GlobalHistory,
    pool: Pool,
    quiescence: Quiescence,
    log: Mutex<Log>,
}

/// The allocation that a kernel's hidden argument for hostcalls points into.
fn hostcall_buffer(kernel: &Kernel, launch: &Launch, memory: &Memory) -> Option<Range<u64>> {
    let is_buffer = |it: &&Argument| matches!(&it.kind, ArgumentKind::Hidden(name) if name == "hostcall_buffer");
    let argument = kernel.arguments.as_ref()?.iter().find(is_buffer)?;
    let pointer = memory.read(launch.kernarg.wrapping_add(argument.offset.into()), 8)?;
    let region = memory.view().region(u64::from_le_bytes(pointer.try_into().ok()?), &Cell::new(0))?;
    Some(region.address..region.address + region.size as u64)
}

impl<'a> Checks<'a> {
    pub fn new(dispatch: &'a Dispatch, launch: &'a Launch, memory: &'a Memory) -> Self {
        let (history, pool, quiescence) = Default::default();
        let (kernel, process_state) = match dispatch.entry {
            Entry::Kernel { kernel, .. } => (Some(kernel), None),
            Entry::Queued { kernel, packet } => (Some(kernel), packet.process_state),
            Entry::Bare { .. } => (None, None),
        };
        let model = Model::new(launch, kernel);
        let is_from_triton = kernel.is_some_and(|kernel| kernel.is_from_triton);
        let hostcall_buffer = kernel.and_then(|kernel| hostcall_buffer(kernel, launch, memory)).unwrap_or_default();
        let log = Mutex::new(Log::new(launch.grid));
        Self {
            dispatch,
            launch,
            memory,
            process_state,
            model,
            is_from_triton,
            hostcall_buffer,
            history,
            pool,
            quiescence,
            log,
        }
    }

    /// Makes the checker of one thread.
    pub fn checker(&self) -> Checker<'_> {
        let (paths, trial_runner, buffers, registers, has_changed_memory, counted_as_waiting) = Default::default();
        let mut log = Log::new(self.launch.grid);
        if let Entry::Queued { packet, .. } = self.dispatch.entry {
            log.listener = packet.on_finding.clone();
        }
        let device = self.process_state.map(|around| DeviceMemory::new(around.shadow, around.code, self.memory));
        let barrier_clocks = BarrierClocks::default();
        Checker {
            checks: self,
            log,
            device,
            barrier_clocks,
            paths,
            trial_runner,
            buffers,
            registers,
            has_changed_memory,
            counted_as_waiting,
        }
    }

    /// All that was found, with the fault that ended the run if that is a finding too.
    pub fn finish(self, stop: Option<&Stop>) -> Vec<Finding> {
        if let Some(Stop::Fault(fault)) = stop {
            self.report_fault(fault);
        }
        if let Some(process_state) = self.process_state {
            process_state.extents.get_or_init(|| self.history.into_extents());
        }
        self.log.into_inner().unwrap_or_else(PoisonError::into_inner).finish()
    }

    fn report_fault(&self, fault: &Fault) {
        let (rule, message) = match fault.cause {
            Cause::OutOfBounds { address, size, intent } => {
                let verb = if intent == Intent::Read { "reads" } else { "writes" };
                (rules::GLOBAL_BOUNDS, format!("this {verb} {size} bytes {}", self.memory.miss(address)))
            }
            Cause::ScratchOverflow { offset, available } => (
                rules::SCRATCH_BOUNDS,
                format!("this reaches offset {offset} of scratch memory, of which a work-item has {available} bytes"),
            ),
            Cause::Deadlock => (
                rules::BARRIER_DEADLOCK,
                "every wave of the workgroup waits at the barrier, but not all have signalled it".into(),
            ),
            Cause::Halted => (rules::HALTED, "this wave halts itself, and nothing can wake it".into()),
            _ => return,
        };
        let wave = self.launch.grid.group_number(fault.workgroup) << Wave::ID_BITS | fault.wave as u64;
        let text = FindingText { message, lane: fault.lane.map(|(lane, _)| lane), ..FindingText::default() };
        locked(&self.log).report(rule, WavePc { address: fault.address as u32, wave }, None, || text);
    }
}

/// The checker's state for a workgroup.
#[derive(Default)]
pub(crate) struct Group {
    shared: Shared,
    /// The state of each wave, perhaps followed by spare entries.
    members: Vec<Member>,
    size: usize,
}

/// The checker's state that the waves of a workgroup share.
#[derive(Default)]
struct Shared {
    undefined_lds: Bytes,
    history: LdsHistory,
    barrier_clock: BarrierClock,
    fences: GroupFences,
    unwaited: UnwaitedOperations,
    spare_waves: SpareWaves,
    /// A count of the changes that the workgroup's waves have made: see [`Changes::in_group`].
    changes: u64,
    has_spinner: bool,
    /// The count of changes to global memory when the workgroup was last seen waiting for one.
    waiting_since: Option<u64>,
}

#[derive(Clone, Copy)]
enum Status {
    Running,
    /// The wave goes on when the barrier has completed more than `passed` times.
    AtBarrier {
        address: u32,
        passed: u64,
    },
    Ended,
}

/// The checker's state for a wave.
struct Member {
    status: Status,
    cursor: Cursor,
    in_flight: InFlight,
    undefined: Undefined,
    clock: Clock,
    fences: WaveFences,
    recent_loads: RecentLoads,
    spin: Spin,
    /// The address of the last jump at which the wave finished a lap.
    lap_end: u32,
}

/// The run-time checks of one thread.
pub(crate) struct Checker<'a> {
    checks: &'a Checks<'a>,
    log: Log,
    device: Option<DeviceMemory<'a>>,
    barrier_clocks: BarrierClocks,
    paths: PathCache,
    trial_runner: TrialRunner,
    buffers: Buffers,
    /// How many VGPRs and AGPRs the code has used so far.
    registers: [u16; 2],
    /// Whether this thread has changed global memory since it last told the others.
    has_changed_memory: bool,
    counted_as_waiting: Option<u64>,
}

impl Drop for Checker<'_> {
    fn drop(&mut self) {
        locked(&self.checks.log).take_from(&mut self.log);
        self.publish_changes();
        self.checks.quiescence.retire();
    }
}

impl Observer for Checker<'_> {
    type Plan = Plan;
    type Group = Group;

    fn plan(&mut self, instruction: &Instruction, wave: &Wave) -> Plan {
        let plan = Plan::new(instruction, self.checks.dispatch.program, self.checks.model);
        if let Some(finding) = wavesmith_analysis::erratum(&instruction.inst, plan.address.into()) {
            self.log.add_erratum(finding, wave.id);
        }
        if let Entry::Kernel { kernel, .. } | Entry::Queued { kernel, .. } = self.checks.dispatch.entry
            && let Some(finding) = Budget::new(kernel).overrun(&instruction.inst, plan.address.into())
        {
            self.log.add_overrun(finding, wave.id);
        }
        let extent = plan.footprint.extent();
        self.registers = [0, 1].map(|file| self.registers[file].max(extent[file]));
        plan
    }

    fn begin(&mut self, group: &mut Group, wave: &Wave) {
        let index = wave.number_in_group() as usize;
        let shared = &mut group.shared;
        if index == 0 {
            shared.undefined_lds.reset();
            shared.history.reset();
            shared.barrier_clock.reset();
            shared.fences.reset();
            shared.unwaited.reset();
            shared.spare_waves.reset();
            shared.has_spinner = false;
            shared.waiting_since = None;
        }
        if index == group.members.len() {
            group.members.push(Member {
                status: Status::Ended,
                cursor: Cursor::new(self.checks.launch.target, index),
                in_flight: InFlight::default(),
                undefined: Undefined::new(self.checks.launch),
                clock: Clock::new(0),
                fences: WaveFences::default(),
                recent_loads: RecentLoads::default(),
                spin: Spin::default(),
                lap_end: 0,
            });
        }
        let own = &mut group.members[index];
        own.status = Status::Running;
        own.clock = Clock::new(wave.id);
        own.recent_loads = RecentLoads::default();
        self.paths.start(&mut own.cursor);
        own.undefined.reset(self.checks.launch, self.registers);
        own.in_flight.reset();
        own.fences = WaveFences::default();
        own.spin.reset();
        group.size = index + 1;
    }

    fn resume(&mut self, group: &mut Group, wave: &Wave, context: &Context) {
        let Group { shared, members, size } = group;
        let index = wave.number_in_group() as usize;
        let Status::AtBarrier { .. } = members[index].status else { return };
        let is_first = shared.barrier_clock.catch_up(context.barrier.completions);
        // Whatever any wave does from now on comes after what this barrier has settled.
        if is_first && members[..*size].iter().all(|member| !matches!(member.status, Status::Running)) {
            shared.history.forget(|epoch| shared.barrier_clock.has_settled(epoch));
        }
        members[index].status = Status::Running;
        shared.barrier_clock.depart(&mut members[index].clock, &self.checks.pool);
    }

    #[inline(always)]
    fn execute(
        &mut self,
        group: &mut Group,
        (instruction, plan): (&Instruction, &Plan),
        wave: &mut Wave,
        context: &mut Context,
    ) -> Flow {
        let shared = &mut group.shared;
        let own = &mut group.members[wave.number_in_group() as usize];
        let at = WavePc { address: plan.address, wave: wave.id };
        if !matches!(plan.kind, PlanKind::Memory) {
            self.paths.step(&mut own.cursor, plan, FlatSpace::Memory, &mut |violation| {
                self.log.add_violation(&violation, at.wave)
            });
        }
        let flow = match &plan.kind {
            PlanKind::Nothing => Flow::Next,
            PlanKind::Arithmetic if plan.footprint.is_relative => {
                own.undefined.require(&[Register::Scalar(Sgpr::M0)], 1, Sink::Index, at, &mut self.log);
                let footprint = plan.footprint.shifted(wave[Sgpr::M0]);
                self.trial_runner.take((&instruction.steps, &footprint, at.address), &mut own.undefined, wave, context)
            }
            PlanKind::Arithmetic => self.trial_runner.take(
                (&instruction.steps, &plan.footprint, at.address),
                &mut own.undefined,
                wave,
                context,
            ),
            PlanKind::Memory => {
                let flow = self.memory((instruction, plan), (shared, own), wave, context);
                self.issue(plan, own, at);
                flow
            }
            &PlanKind::Barrier(barrier_op) => {
                plan.footprint.written().for_each(|register| own.undefined.define(register, wave.exec()));
                // A wave that must wait does not spin: the scheduler holds it.
                return self.run_barrier_op(barrier_op, &mut own.clock, (wave, context), |wave, context| {
                    take(&instruction.steps, wave, context)
                });
            }
            PlanKind::Control { condition, is_mask, signals } => {
                if !(*is_mask && own.undefined.has_defined_one(condition, wave)) {
                    own.undefined.require(condition, 1, Sink::Branch, at, &mut self.log);
                }
                if *signals {
                    if own.cursor.is_replaying() {
                        own.in_flight.reset();
                    }
                    shared.unwaited.signal(&mut own.in_flight, &own.cursor.tracker, context.barrier.completions);
                    let are_stores_seen = !self.checks.model.is_split;
                    shared.barrier_clock.arrive(
                        &mut own.clock,
                        are_stores_seen,
                        context.barrier.completions,
                        &self.checks.pool,
                    );
                }
                plan.footprint.written().for_each(|register| own.undefined.define(register, wave.exec()));
                take(&instruction.steps, wave, context)
            }
        };
        if plan.moves_fences {
            if plan.coherence.invalidates_any() {
                self.finish_plain_poll(plan, own);
            }
            let Checks { model, pool, .. } = self.checks;
            model.pass(&plan.coherence, &mut own.clock, &mut own.fences, &mut shared.fences, pool);
        }
        match flow {
            Flow::Next if plan.makes_progress => {
                shared.changes += 1;
                self.has_changed_memory = true;
            }
            Flow::Jump | Flow::Yield if own.spin.is_due(wave) => {
                let changes = || Changes { in_group: shared.changes, in_memory: self.checks.quiescence.changes() };
                if own.spin.look(wave, self.registers, changes) {
                    shared.has_spinner = true;
                    own.lap_end = plan.address;
                    return Flow::Yield;
                }
            }
            Flow::Barrier => {
                own.status = Status::AtBarrier { address: plan.address, passed: wave.passed_barriers };
                own.spin.current.passes_barrier = true;
            }
            Flow::End => {
                // A barrier does not complete until each wave has arrived or ended.
                shared.barrier_clock.arrive(&mut own.clock, true, context.barrier.completions, &self.checks.pool);
                own.status = Status::Ended;
                shared.changes += 1;
            }
            _ => {}
        }
        flow
    }

    fn group_status(&mut self, group: &mut Group, context: &Context) -> GroupStatus {
        self.publish_changes();
        if group.shared.has_spinner { self.judge_group(group, context) } else { GroupStatus::Running }
    }

    fn find_deadlock(&mut self, groups: &[&Group]) -> Option<(usize, usize)> {
        self.judge_thread(groups)
    }
}

impl Checker<'_> {
    /// The findings that have first appeared since this was last called.
    pub fn new_findings(&mut self) -> Vec<Finding> {
        self.log.take_unreported()
    }

    fn publish_changes(&mut self) {
        if std::mem::take(&mut self.has_changed_memory) {
            self.checks.quiescence.note_change();
        }
    }

    /// Takes the steps of a memory instruction: its accesses, and any arithmetic between them.
    #[inline(never)]
    fn memory(
        &mut self,
        (instruction, plan): (&Instruction, &Plan),
        (shared, own): (&mut Shared, &mut Member),
        wave: &mut Wave,
        context: &mut Context,
    ) -> Flow {
        for &register in &instruction.temporaries {
            own.undefined.define(register, u64::MAX);
        }
        let mut step = 0;
        let mut done = 0;
        while step < instruction.steps.len() {
            let left = &instruction.accesses[done..];
            let flow = match left.iter().take_while(|(position, _)| *position == step).count() {
                0 => {
                    let end = left.first().map_or(instruction.steps.len(), |(position, _)| *position);
                    let steps = &instruction.steps[std::mem::replace(&mut step, end)..end];
                    self.trial_runner.take((steps, &plan.footprint, plan.address), &mut own.undefined, wave, context)
                }
                count => {
                    step += 1;
                    done += count;
                    self.access((instruction, plan, done - count..done), (shared, own), wave, context)
                }
            };
            if flow != Flow::Next {
                return flow;
            }
        }
        Flow::Next
    }
}
