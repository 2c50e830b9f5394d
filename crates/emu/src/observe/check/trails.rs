//! Spares most waves the [`Tracker`].
//!
//! What it finds depends only on a wave's path, and the waves in one seat of each workgroup tend to take the same. So
//! the first leaves a trail for as long as nothing is found, and a later one has only to keep to that. If it strays,
//! its own tracker catches up.

use foldhash::HashMap;
use wavesmith_analysis::{Breach, Step, Ticket, Tracker};
use wavesmith_isa::Target;
use wavesmith_isa::waits::{Queue, Reach};

use super::plan::{Course, Plan};

const MAX_LENGTH: usize = 1 << 17;
/// On a trail, a wave learns that its operations on LDS are done only at a barrier, and keeps them until then.
const MAX_LDS_OPERATIONS: usize = 512;

#[derive(Clone, Copy)]
struct Mark {
    address: u32,
    reach: Reach,
    latest_in_lds: Ticket,
}

/// One thread's.
#[derive(Default)]
pub(super) struct Trails {
    by_seat: Vec<Vec<Mark>>,
    steps: HashMap<u32, Step>,
}

#[derive(Clone, Copy)]
enum Role {
    /// With how many operations on LDS it has issued since a barrier.
    Pioneer(usize),
    /// With how many marks it has passed.
    Follower(usize),
    Alone,
}

/// One wave's.
pub(super) struct Walker {
    /// It is behind while the wave follows a trail.
    pub tracker: Tracker,
    target: Target,
    role: Role,
    seat: usize,
}

impl Walker {
    pub fn new(target: Target, seat: usize) -> Self {
        Self { tracker: Tracker::new(target), target, role: Role::Alone, seat }
    }

    /// On a trail there is no load into LDS, and nothing on LDS is in flight at a barrier.
    pub fn is_on_trail(&self) -> bool {
        matches!(self.role, Role::Follower(_))
    }
}

impl Trails {
    pub fn start(&mut self, walker: &mut Walker) {
        walker.role = Role::Follower(0);
        if walker.seat >= self.by_seat.len() {
            self.by_seat.resize_with(walker.seat + 1, Vec::new);
            (walker.tracker, walker.role) = (Tracker::new(walker.target), Role::Pioneer(0));
        }
    }

    /// As [`Tracker::step`].
    #[inline(always)]
    pub fn step(&mut self, walker: &mut Walker, plan: &Plan, reach: Reach, report: &mut dyn FnMut(Breach)) {
        let is_next = |mark: &Mark| mark.address == plan.address && mark.reach == reach;
        match &mut walker.role {
            Role::Follower(passed) if self.by_seat[walker.seat].get(*passed).is_some_and(is_next) => *passed += 1,
            _ => self.track(walker, plan, reach, report),
        }
    }

    #[inline(never)]
    fn track(&mut self, walker: &mut Walker, plan: &Plan, reach: Reach, report: &mut dyn FnMut(Breach)) {
        let Walker { tracker, target, role, seat } = walker;
        if let Role::Follower(passed) = *role {
            // A new one numbers its tickets as the pioneer's did.
            *tracker = Tracker::new(*target);
            for mark in &self.by_seat[*seat][..passed] {
                tracker.step(&self.steps[&mark.address], mark.reach, drop);
            }
            *role = Role::Alone;
        }
        tracker.step(&plan.tracked, reach, |breach| {
            *role = Role::Alone;
            report(breach);
        });
        let Role::Pioneer(operations) = role else { return };
        let (trail, latest_in_lds) = (&mut self.by_seat[*seat], tracker.latest(Queue::Lds));
        let signals = matches!(plan.course, Course::Control { signals: true, .. });
        *operations = if signals { 0 } else { *operations + usize::from(reach != Reach::Memory) };
        let leaves_lds_in_doubt = match reach {
            Reach::Memory => signals && !tracker.is_done(latest_in_lds),
            _ => plan.lds_queue != Queue::Lds || *operations > MAX_LDS_OPERATIONS,
        };
        if leaves_lds_in_doubt || trail.len() == MAX_LENGTH {
            *role = Role::Alone;
        } else {
            self.steps.entry(plan.address).or_insert_with(|| plan.tracked.clone());
            trail.push(Mark { address: plan.address, reach, latest_in_lds });
        }
    }

    /// As [`Tracker::latest`], just after an access to LDS.
    pub fn latest(&self, walker: &Walker, queue: Queue) -> Ticket {
        match walker.role {
            Role::Follower(passed) => self.by_seat[walker.seat][passed - 1].latest_in_lds,
            _ => walker.tracker.latest(queue),
        }
    }
}
