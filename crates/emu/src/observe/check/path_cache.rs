//! Spares most waves the [`Tracker`].
//!
//! What the tracker finds depends only on a wave's path, and waves with the same number in each workgroup tend to take
//! the same one. So the first records its path for as long as nothing is found, and later ones only compare theirs with
//! it. If one strays, its own tracker catches up.

use foldhash::HashMap;
use wavesmith_analysis::{OperationId, Step, Tracker, Violation};
use wavesmith_isa::Target;
use wavesmith_isa::waits::{FlatSpace, Queue};

use super::plan::{Plan, PlanKind};

const MAX_LENGTH: usize = 1 << 17;
/// On a cached path, a wave learns that its operations on LDS are done only at a barrier, and keeps them until then.
const MAX_LDS_OPERATIONS: usize = 512;

#[derive(Clone, Copy)]
struct Mark {
    address: u32,
    flat_space: FlatSpace,
    latest_in_lds: OperationId,
}

/// One thread's recorded paths, one for each wave number.
#[derive(Default)]
pub(super) struct PathCache {
    by_wave: Vec<Vec<Mark>>,
    steps: HashMap<u32, Step>,
}

#[derive(Clone, Copy)]
enum Role {
    /// The wave records its path, and has issued this many operations on LDS since a barrier.
    Recording(usize),
    /// The wave follows a recorded path, and has passed this many marks.
    Replaying(usize),
    Tracking,
}

/// One wave's tracker, and its position on a cached path.
pub(super) struct Cursor {
    /// The wave's tracker, which lags while the wave replays a cached path.
    pub tracker: Tracker,
    target: Target,
    role: Role,
    wave: usize,
}

impl Cursor {
    pub fn new(target: Target, wave: usize) -> Self {
        Self { tracker: Tracker::new(target), target, role: Role::Tracking, wave }
    }

    /// Whether the wave is on a cached path, where nothing loads into LDS and no LDS access is in flight at a barrier.
    pub fn is_replaying(&self) -> bool {
        matches!(self.role, Role::Replaying(_))
    }
}

impl PathCache {
    pub fn start(&mut self, cursor: &mut Cursor) {
        cursor.role = Role::Replaying(0);
        if cursor.wave >= self.by_wave.len() {
            self.by_wave.resize_with(cursor.wave + 1, Vec::new);
            cursor.tracker = Tracker::new(cursor.target);
            cursor.role = Role::Recording(0);
        }
    }

    /// Like [`Tracker::step`], but it skips the tracker while the wave is on its cached path.
    #[inline(always)]
    pub fn step(&mut self, cursor: &mut Cursor, plan: &Plan, flat_space: FlatSpace, report: &mut dyn FnMut(Violation)) {
        let is_next = |mark: &Mark| mark.address == plan.address && mark.flat_space == flat_space;
        match &mut cursor.role {
            Role::Replaying(passed) if self.by_wave[cursor.wave].get(*passed).is_some_and(is_next) => *passed += 1,
            _ => self.track(cursor, plan, flat_space, report),
        }
    }

    /// Takes a wave off its cached path, if it is on one, and brings its tracker up to date.
    pub fn catch_up(&self, cursor: &mut Cursor) {
        let Cursor { tracker, target, role, wave } = cursor;
        if let Role::Replaying(passed) = *role {
            // A new tracker numbers its operations as the recording wave's did.
            *tracker = Tracker::new(*target);
            for mark in &self.by_wave[*wave][..passed] {
                tracker.step(&self.steps[&mark.address], mark.flat_space, drop);
            }
            *role = Role::Tracking;
        }
    }

    #[inline(never)]
    fn track(&mut self, cursor: &mut Cursor, plan: &Plan, flat_space: FlatSpace, report: &mut dyn FnMut(Violation)) {
        self.catch_up(cursor);
        let Cursor { tracker, role, wave, .. } = cursor;
        tracker.step(&plan.tracked, flat_space, |violation| {
            *role = Role::Tracking;
            report(violation);
        });
        let Role::Recording(operations) = role else { return };
        let path = &mut self.by_wave[*wave];
        let latest_in_lds = tracker.latest(Queue::Lds);
        let signals = matches!(plan.kind, PlanKind::Control { signals: true, .. });
        *operations = if signals { 0 } else { *operations + usize::from(flat_space != FlatSpace::Memory) };
        let leaves_lds_in_doubt = match flat_space {
            FlatSpace::Memory => signals && !tracker.is_done(latest_in_lds),
            _ => plan.lds_queue != Queue::Lds || *operations > MAX_LDS_OPERATIONS,
        };
        if leaves_lds_in_doubt || path.len() == MAX_LENGTH {
            *role = Role::Tracking;
        } else {
            self.steps.entry(plan.address).or_insert_with(|| plan.tracked.clone());
            path.push(Mark { address: plan.address, flat_space, latest_in_lds });
        }
    }

    /// Like [`Tracker::latest`], for use just after an access to LDS.
    pub fn latest(&self, cursor: &Cursor, queue: Queue) -> OperationId {
        match cursor.role {
            Role::Replaying(passed) => self.by_wave[cursor.wave][passed - 1].latest_in_lds,
            _ => cursor.tracker.latest(queue),
        }
    }
}
