//! Spares most waves the [`Tracker`].
//!
//! What it finds depends only on a wave's path, and the waves with one number in each workgroup tend to take the same. So
//! the first records its path for as long as nothing is found, and a later one has only to keep to that. If it strays,
//! its own tracker catches up.

use foldhash::HashMap;
use wavesmith_analysis::{Breach, OperationId, Step, Tracker};
use wavesmith_isa::Target;
use wavesmith_isa::waits::{Queue, Reach};

use super::plan::{Course, Plan};

const MAX_LENGTH: usize = 1 << 17;
/// On a cached path, a wave learns that its operations on LDS are done only at a barrier, and keeps them until then.
const MAX_LDS_OPERATIONS: usize = 512;

#[derive(Clone, Copy)]
struct Mark {
    address: u32,
    reach: Reach,
    latest_in_lds: OperationId,
}

/// One thread's.
#[derive(Default)]
pub(super) struct PathCache {
    by_wave: Vec<Vec<Mark>>,
    steps: HashMap<u32, Step>,
}

#[derive(Clone, Copy)]
enum Role {
    /// With how many operations on LDS it has issued since a barrier.
    Recording(usize),
    /// With how many marks it has passed.
    Replaying(usize),
    Tracking,
}

/// One wave's.
pub(super) struct Cursor {
    /// It is behind while the wave replays a cached path.
    pub tracker: Tracker,
    target: Target,
    role: Role,
    wave: usize,
}

impl Cursor {
    pub fn new(target: Target, wave: usize) -> Self {
        Self { tracker: Tracker::new(target), target, role: Role::Tracking, wave }
    }

    /// On a cached path there is no load into LDS, and nothing on LDS is in flight at a barrier.
    pub fn is_replaying(&self) -> bool {
        matches!(self.role, Role::Replaying(_))
    }
}

impl PathCache {
    pub fn start(&mut self, cursor: &mut Cursor) {
        cursor.role = Role::Replaying(0);
        if cursor.wave >= self.by_wave.len() {
            self.by_wave.resize_with(cursor.wave + 1, Vec::new);
            (cursor.tracker, cursor.role) = (Tracker::new(cursor.target), Role::Recording(0));
        }
    }

    /// As [`Tracker::step`].
    #[inline(always)]
    pub fn step(&mut self, cursor: &mut Cursor, plan: &Plan, reach: Reach, report: &mut dyn FnMut(Breach)) {
        let is_next = |mark: &Mark| mark.address == plan.address && mark.reach == reach;
        match &mut cursor.role {
            Role::Replaying(passed) if self.by_wave[cursor.wave].get(*passed).is_some_and(is_next) => *passed += 1,
            _ => self.track(cursor, plan, reach, report),
        }
    }

    #[inline(never)]
    fn track(&mut self, cursor: &mut Cursor, plan: &Plan, reach: Reach, report: &mut dyn FnMut(Breach)) {
        let Cursor { tracker, target, role, wave } = cursor;
        if let Role::Replaying(passed) = *role {
            // A new one numbers its operations as the recording wave's did.
            *tracker = Tracker::new(*target);
            for mark in &self.by_wave[*wave][..passed] {
                tracker.step(&self.steps[&mark.address], mark.reach, drop);
            }
            *role = Role::Tracking;
        }
        tracker.step(&plan.tracked, reach, |breach| {
            *role = Role::Tracking;
            report(breach);
        });
        let Role::Recording(operations) = role else { return };
        let (path, latest_in_lds) = (&mut self.by_wave[*wave], tracker.latest(Queue::Lds));
        let signals = matches!(plan.course, Course::Control { signals: true, .. });
        *operations = if signals { 0 } else { *operations + usize::from(reach != Reach::Memory) };
        let leaves_lds_in_doubt = match reach {
            Reach::Memory => signals && !tracker.is_done(latest_in_lds),
            _ => plan.lds_queue != Queue::Lds || *operations > MAX_LDS_OPERATIONS,
        };
        if leaves_lds_in_doubt || path.len() == MAX_LENGTH {
            *role = Role::Tracking;
        } else {
            self.steps.entry(plan.address).or_insert_with(|| plan.tracked.clone());
            path.push(Mark { address: plan.address, reach, latest_in_lds });
        }
    }

    /// As [`Tracker::latest`], just after an access to LDS.
    pub fn latest(&self, cursor: &Cursor, queue: Queue) -> OperationId {
        match cursor.role {
            Role::Replaying(passed) => self.by_wave[cursor.wave][passed - 1].latest_in_lds,
            _ => cursor.tracker.latest(queue),
        }
    }
}
