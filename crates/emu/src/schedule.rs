//! Workgroups across threads, and waves in turn.
//!
//! A workgroup stays on one thread, so its LDS and barriers need no locks. Each wave runs until it ends, meets a
//! barrier, sleeps or has had a long turn. A thread whose workgroup outlasts a round takes on another beside it, so
//! that workgroups which wait for each other all make progress.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::clearing::Sgprs;
use crate::code::{Code, Pause};
use crate::dispatch::{Dispatch, Entry, Event, Packet, Progress, Stop};
use crate::fault::{Cause, Fault};
use crate::memory::Memory;
use crate::observe::{Listing, Observer, Outlook};
use crate::start::{Launch, Seat, item_id};
use crate::step::{Barrier, Context};
use crate::wave::Wave;

/// How many instructions a wave runs before the next has a turn.
const WAVE_TURN: u64 = 1 << 12;
/// How many rounds of turns a workgroup has before the next.
const GROUP_TURN: usize = 128;

const REPORT_INTERVAL: Duration = Duration::from_millis(100);
/// A queued dispatch gets more threads once it has run for this long, which is several times what starting one costs.
const SOLO_TIME: Duration = Duration::from_micros(250);

/// What the threads share.
struct Board {
    threads: u64,
    next_group: AtomicU64,
    finished_groups: AtomicU64,
    stopping: AtomicBool,
}

/// Gives the number of instructions and of waves, and why the run stopped early if it did. Each thread asks for an
/// `observer`.
pub(crate) fn run<O: Observer>(
    dispatch: &Dispatch,
    launch: &Launch,
    memory: &Memory,
    started: Instant,
    report: &mut dyn FnMut(Event),
    observer: &(dyn Fn() -> O + Sync),
) -> (u64, u64, Option<Stop>) {
    if let Entry::Queued { packet, .. } = dispatch.entry {
        return run_queued(dispatch, launch, memory, packet, started, observer);
    }
    let threads = launch.threads;
    let board = Board { threads, next_group: threads.into(), finished_groups: 0.into(), stopping: false.into() };
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        for first in 0..threads {
            let (sender, board) = (sender.clone(), &board);
            scope.spawn(move || {
                sender.send(Worker::new(dispatch, launch, memory, board, first..first + 1, observer()).work(|| true))
            });
        }
        drop(sender);

        let (mut instructions, mut waves, mut stops) = (0, 0, Vec::new());
        let mut deadline = dispatch.limits.time;
        loop {
            let left = deadline.map_or(REPORT_INTERVAL, |deadline| deadline.saturating_sub(started.elapsed()));
            match receiver.recv_timeout(left.min(REPORT_INTERVAL)) {
                Ok(tally) => {
                    (instructions, waves) = (instructions + tally.instructions, waves + tally.waves);
                    stops.extend(tally.stop);
                }
                Err(RecvTimeoutError::Timeout) if left.is_zero() => {
                    board.stopping.store(true, Relaxed);
                    stops.push((u64::MAX, Stop::TimeLimit));
                    deadline = None;
                }
                Err(RecvTimeoutError::Timeout) => {
                    launch.printer.take_messages().into_iter().for_each(&mut *report);
                    report(Event::Progress(Progress {
                        finished_groups: board.finished_groups.load(Relaxed),
                        groups: launch.groups,
                    }));
                    if dispatch.cancelled.is_some_and(|cancelled| cancelled.load(Relaxed)) {
                        board.stopping.store(true, Relaxed);
                        stops.push((u64::MAX, Stop::Cancelled));
                    }
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        launch.printer.finish(memory).into_iter().for_each(&mut *report);
        (instructions, waves, stops.into_iter().min_by_key(|&(group, _)| group).map(|(_, stop)| stop))
    })
}

/// The same on the calling thread, since most of what a queue holds is over before another thread could start.
fn run_queued<O: Observer>(
    dispatch: &Dispatch,
    launch: &Launch,
    memory: &Memory,
    packet: &Packet,
    started: Instant,
    observer: &(dyn Fn() -> O + Sync),
) -> (u64, u64, Option<Stop>) {
    let threads = launch.threads.max(1);
    let board = Board { threads, next_group: 0.into(), finished_groups: 0.into(), stopping: false.into() };
    let worker = || Worker::new(dispatch, launch, memory, &board, 0..0, observer());
    let tallies: Vec<_> = std::thread::scope(|scope| {
        let mut helpers = Vec::new();
        let own = worker().work(|| {
            if threads > 1 && helpers.is_empty() && started.elapsed() > SOLO_TIME {
                helpers.extend((1..threads).map(|_| scope.spawn(|| worker().work(packet.between_turns))));
            }
            (packet.between_turns)()
        });
        let joined = helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        joined.chain([own]).collect()
    });
    let instructions = tallies.iter().map(|tally| tally.instructions).sum();
    let waves = tallies.iter().map(|tally| tally.waves).sum();
    let stops = tallies.into_iter().filter_map(|tally| tally.stop);
    (instructions, waves, stops.min_by_key(|&(group, _)| group).map(|(_, stop)| stop))
}

#[derive(Default)]
struct Tally {
    instructions: u64,
    waves: u64,
    /// With the number of the workgroup that caused it.
    stop: Option<(u64, Stop)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unborn,
    Ready,
    AtBarrier,
    Ended,
}

/// A resident workgroup. Its storage is used again for later ones.
#[derive(Default)]
struct Group<T> {
    number: u64,
    id: [u32; 3],
    shape: [u32; 3],
    seats: Vec<Seat>,
    /// Only those that are running have storage.
    waves: Vec<(State, Option<Box<Wave>>)>,
    lds: Vec<u8>,
    barrier: Barrier,
    observed: T,
}

struct Worker<'a, O: Observer> {
    dispatch: &'a Dispatch<'a>,
    launch: &'a Launch,
    board: &'a Board,
    code: Code<'a>,
    /// It takes the place of `code` if the observer is present.
    listing: Listing<'a, O>,
    context: Context<'a>,
    /// The storage of waves that have ended. The last is the likeliest to be cached.
    #[expect(clippy::vec_box, reason = "they move between here and workgroups")]
    idle: Vec<Box<Wave>>,
    /// The workgroups that this thread has claimed and not begun.
    claimed: Range<u64>,
    /// Those that it has finished since it last told the board.
    finished: u64,
    tally: Tally,
}

impl<'a, O: Observer> Worker<'a, O> {
    fn new(
        dispatch: &'a Dispatch,
        launch: &'a Launch,
        memory: &'a Memory,
        board: &'a Board,
        claimed: Range<u64>,
        observer: O,
    ) -> Self {
        let Dispatch { program, vector_unit, translation, .. } = *dispatch;
        let mut code =
            Code::new(program, &launch.library, launch.target, vector_unit, translation, launch.waves_per_thread());
        code.expect((launch.entry, launch.mode()), launch.ceilings());
        let listing = Listing::new(program, launch.target, vector_unit, observer);
        let context = Context::new(memory.view());
        Self {
            dispatch,
            launch,
            board,
            code,
            listing,
            context,
            idle: Vec::new(),
            claimed,
            finished: 0,
            tally: Tally::default(),
        }
    }

    /// `between_turns` says whether to go on.
    fn work(mut self, mut between_turns: impl FnMut() -> bool) -> Tally {
        let (mut resident, mut spare): (Vec<Box<Group<O::Group>>>, Vec<_>) = Default::default();
        let mut is_stuck = true;
        while !self.board.stopping.load(Relaxed) {
            if (resident.is_empty() || is_stuck && resident.len() < self.launch.resident_groups)
                && let Some(number) = self.claim()
            {
                resident.push(self.begin(number, spare.pop().unwrap_or_default()));
            } else if O::IS_PRESENT && is_stuck && !resident.is_empty() {
                let groups: Vec<_> = resident.iter().map(|group| &group.observed).collect();
                if let Some((group, wave)) = self.listing.observer.is_hopeless(&groups) {
                    self.context.fail(Cause::Spinning, None);
                    self.stop(&resident[group], wave);
                    break;
                }
            }
            if resident.is_empty() {
                break;
            }
            let before = spare.len();
            if resident.len() > 1 {
                spare.extend(resident.extract_if(.., |group| self.take_turn(group)));
            } else if let Some(group) = resident.pop_if(|group| self.take_turn(group)) {
                spare.push(group);
            }
            self.finished += (spare.len() - before) as u64;
            is_stuck = spare.len() == before;
            if self.context.memory.renew() {
                self.code.forget();
            }
            if !between_turns() {
                self.board.stopping.store(true, Relaxed);
            }
        }
        self.tally
    }

    /// Takes workgroups in batches, which shrink towards the end so that the threads finish together.
    fn claim(&mut self) -> Option<u64> {
        if self.claimed.is_empty() {
            self.board.finished_groups.fetch_add(std::mem::take(&mut self.finished), Relaxed);
            let left = self.launch.groups.checked_sub(self.board.next_group.load(Relaxed))?;
            let batch = (left / (64 * self.board.threads)).clamp(1, 256);
            let first = self.board.next_group.fetch_add(batch, Relaxed);
            self.claimed = first..self.launch.groups.min(first + batch);
        }
        self.claimed.next()
    }

    fn begin(&mut self, number: u64, mut group: Box<Group<O::Group>>) -> Box<Group<O::Group>> {
        // Most often it is the neighbour of the last, and its id then takes no division.
        let (grid, [x, y, z]) = (&self.launch.grid, group.id);
        let is_next =
            number == group.number + 1 && (u64::from(x) + 1) * u64::from(grid.group[0]) < grid.items[0].into();
        (group.number, group.id) = (number, if is_next { [x + 1, y, z] } else { grid.group_id(number) });
        let shape = self.launch.group_shape(group.id);
        if std::mem::replace(&mut group.shape, shape) != shape {
            group.seats = self.launch.seats(shape);
            group.waves.resize_with(group.seats.len(), || (State::Unborn, None));
        }
        self.launch.assign(&mut group.seats, group.id);
        group.waves.iter_mut().for_each(|(state, _)| *state = State::Unborn);
        group.barrier = Barrier { members: group.waves.len() as u32, ..Barrier::default() };
        if self.launch.lds_size > 0 {
            group.lds.clear();
            group.lds.resize(self.launch.allocated_lds, 0);
        }
        self.tally.waves += group.waves.len() as u64;
        group
    }

    /// A wave starts when its first turn comes, so waves that never wait share the storage of one.
    fn start_wave(&mut self, group: &mut Group<O::Group>, index: usize) -> Box<Wave> {
        let mut wave = self.idle.pop().unwrap_or_else(|| Box::new(Wave::new(self.launch.target.wave_size)));
        let sgprs = if O::IS_PRESENT {
            self.listing.written.clear(&mut wave);
            Sgprs::All
        } else {
            self.code.clear(&mut wave, self.launch.entry, group.seats[index].ids.len() as u16)
        };
        self.launch.start_wave(&mut wave, group.number, &group.seats, index, sgprs);
        self.listing.observer.begin(&mut group.observed, &wave);
        wave
    }

    /// Whether the workgroup is over.
    fn take_turn(&mut self, group: &mut Group<O::Group>) -> bool {
        std::mem::swap(&mut self.context.lds, &mut group.lds);
        self.context.barrier = group.barrier;
        let is_over = (0..GROUP_TURN).find_map(|_| {
            if self.round(group) {
                return Some(true);
            }
            match self.listing.observer.outlook(&mut group.observed, &self.context) {
                Outlook::Moving => None,
                Outlook::Waiting => Some(false),
                Outlook::Hopeless(wave) => {
                    self.context.fail(Cause::Spinning, None);
                    self.stop(group, wave);
                    Some(true)
                }
            }
        });
        group.barrier = self.context.barrier;
        std::mem::swap(&mut self.context.lds, &mut group.lds);
        is_over == Some(true)
    }

    fn round(&mut self, group: &mut Group<O::Group>) -> bool {
        let limit = self.dispatch.limits.steps.unwrap_or(u64::MAX);
        let mut has_run = false;
        for index in 0..group.waves.len() {
            if group.waves[index].0 == State::Unborn {
                group.waves[index] = (State::Ready, Some(self.start_wave(group, index)));
            }
            let ((state, storage), completions) = (&mut group.waves[index], self.context.barrier.completions);
            let Some(wave) = storage else { continue };
            match state {
                State::AtBarrier if wave.passed_barriers < completions => wave.passed_barriers = completions,
                State::AtBarrier => continue,
                _ => {}
            }
            let before = wave.executed;
            let pause = match O::IS_PRESENT {
                true => self.listing.run(&mut group.observed, wave, &mut self.context, WAVE_TURN, limit),
                false => self.code.run(wave, &mut self.context, WAVE_TURN, limit),
            };
            (self.tally.instructions, has_run) = (self.tally.instructions + wave.executed - before, true);
            *state = match pause {
                // A wave that has called the host sleeps until it is answered.
                Pause::Turn if self.launch.printer.serve(&mut self.context) => State::Ready,
                Pause::Barrier => State::AtBarrier,
                Pause::End => {
                    self.context.barrier.leave();
                    if let Some(wave) = storage.take() {
                        self.idle.push(wave);
                    }
                    State::Ended
                }
                Pause::Turn | Pause::Fault | Pause::Limit => {
                    self.stop(group, index);
                    return true;
                }
            };
        }
        if !has_run && let Some(index) = group.waves.iter().position(|(state, _)| *state == State::AtBarrier) {
            // It has gone past the instruction that waits, which is one dword long.
            group.waves[index].1.iter_mut().for_each(|wave| wave.pc -= 4);
            self.context.fail(Cause::Deadlock, None);
            self.stop(group, index);
        }
        self.context.barrier.members == 0 || self.board.stopping.load(Relaxed)
    }

    #[cold]
    fn stop(&mut self, group: &Group<O::Group>, index: usize) {
        let wave = group.waves[index].1.as_ref().expect("only a running wave can stop");
        let (program, target) = (self.dispatch.program, self.launch.target);
        let (workgroup, address) = (group.id, wave.pc.wrapping_sub(program.base));
        let stop = match self.context.fault.take() {
            None => Stop::StepLimit { workgroup, address },
            Some((cause, lane)) => {
                let item = |lane| item_id((index * target.wave_size.lanes() as usize + lane) as u32, group.shape);
                let (lane, inst) = (lane.map(|lane| (lane, item(lane))), program.instruction(wave.pc, target).ok());
                Stop::Fault(Box::new(Fault { cause, workgroup, wave: index, lane, address, inst }))
            }
        };
        self.tally.stop.get_or_insert((group.number, stop));
        self.board.stopping.store(true, Relaxed);
    }
}
