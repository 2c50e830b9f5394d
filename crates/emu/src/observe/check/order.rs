//! Which accesses are certain to come before which, whatever the schedule.
//!
//! Each wave counts its own time, and knows up to what time the accesses of some other waves are over. It learns that
//! at a barrier, and by reading what an atomic left. These are vector clocks, kept sparse because a grid has millions of
//! waves, of which one hears of few.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::locked;
use crate::state::Wave;

/// How many waves one can know of. Past that, those of other workgroups move to the [`Pool`].
const MAX_KNOWN: usize = 128;
const MAX_POOLED: usize = 1 << 22;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Moment {
    /// Its [`Wave::turn`].
    pub wave: u64,
    pub time: u32,
}

#[derive(Clone, Default)]
pub(super) struct Knowledge {
    /// By wave.
    moments: Vec<Moment>,
    includes_pool: bool,
}

/// It is shared until it changes. `None` is nothing.
pub(super) type Known = Option<Arc<Knowledge>>;

impl Knowledge {
    #[inline]
    fn covers(&self, moment: Moment) -> bool {
        // Most often it knows just the waves of one workgroup.
        let found = match Wave::split_id(moment.wave).1 {
            index if self.moments.get(index).is_some_and(|known| known.wave == moment.wave) => Ok(index),
            _ => self.moments.binary_search_by_key(&moment.wave, |known| known.wave),
        };
        found.is_ok_and(|at| self.moments[at].time >= moment.time)
    }

    fn add(&mut self, moment: Moment) {
        match self.moments.binary_search_by_key(&moment.wave, |known| known.wave) {
            Ok(at) => self.moments[at].time = self.moments[at].time.max(moment.time),
            Err(at) => self.moments.insert(at, moment),
        }
    }

    /// Adds all that `other` has, for a member of the workgroup of `wave`.
    fn join(&mut self, other: &Self, wave: u64, pool: &Pool) {
        other.moments.iter().for_each(|&moment| self.add(moment));
        self.includes_pool |= other.includes_pool;
        self.bound(wave, pool);
    }

    fn bound(&mut self, wave: u64, pool: &Pool) {
        if self.moments.len() > MAX_KNOWN {
            pool.add(self.moments.iter().copied());
            self.moments.retain(|known| Wave::split_id(known.wave).0 == Wave::split_id(wave).0);
            self.includes_pool = true;
        }
    }
}

/// Whatever knowledge has grown too large to keep apart. A wave that should know some of it knows it all, which can hide
/// a race but never invents one.
#[derive(Default)]
pub(super) struct Pool(Mutex<HashMap<u64, u32>>);

impl Pool {
    fn add(&self, moments: impl Iterator<Item = Moment>) {
        let mut times = locked(&self.0);
        for Moment { wave, time } in moments {
            if times.len() < MAX_POOLED {
                times.entry(wave).and_modify(|old| *old = time.max(*old)).or_insert(time);
            }
        }
    }

    /// Takes over what a wave knew at a moment.
    pub fn adopt(&self, moment: Moment, known: &Known) {
        self.add(known.iter().flat_map(|known| &known.moments).copied().chain([moment]));
    }

    #[inline(never)]
    fn covers(&self, moment: Moment) -> bool {
        let times = locked(&self.0);
        times.len() == MAX_POOLED || times.get(&moment.wave).is_some_and(|&time| time >= moment.time)
    }
}

/// One wave's. What it knows changes only as its time does, so to know a moment is to know all that it knew then.
pub(super) struct Clock {
    pub now: Moment,
    pub known: Known,
    /// Its time when it last signalled the barrier, or 0.
    pub phase_start: u32,
    /// Others may have learnt of this moment through an atomic.
    is_published: bool,
}

impl Clock {
    pub fn new(wave: u64) -> Self {
        Self { now: Moment { wave, time: 0 }, known: None, phase_start: 0, is_published: false }
    }

    fn tick(&mut self) {
        (self.now.time, self.is_published) = (self.now.time.saturating_add(1), false);
    }

    /// Comes before each access. Atomics in a row share a moment, so that their records can be merged.
    pub fn advance(&mut self, is_atomic: bool) {
        if self.is_published && !is_atomic {
            self.tick();
        }
        self.is_published = is_atomic;
    }

    #[inline]
    pub fn follows(&self, moment: Moment, pool: &Pool) -> bool {
        let knows = |known: &Arc<Knowledge>| known.covers(moment) || known.includes_pool && pool.covers(moment);
        moment.wave == self.now.wave || self.known.as_ref().is_some_and(knows)
    }

    fn learn(&mut self) -> &mut Knowledge {
        self.tick();
        Arc::make_mut(self.known.get_or_insert_default())
    }

    /// From now on it follows a moment, at which that wave knew `known`.
    pub fn acquire(&mut self, moment: Moment, known: &Known, pool: &Pool) {
        if !self.follows(moment, pool) {
            let (wave, own) = (self.now.wave, self.learn());
            own.add(moment);
            own.join(known.as_deref().unwrap_or(&Knowledge::default()), wave, pool);
        }
    }

    pub fn acquire_pool(&mut self) {
        if !self.known.as_ref().is_some_and(|known| known.includes_pool) {
            self.learn().includes_pool = true;
        }
    }
}

/// What a workgroup's barrier passes on.
#[derive(Default)]
pub(super) struct Meeting {
    /// From all waves that have ever arrived.
    gathered: Knowledge,
    /// The same when the barrier last completed.
    settled: Known,
    completions: u64,
}

impl Meeting {
    /// Says whether it is news that the barrier has completed so often.
    pub fn catch_up(&mut self, completions: u64) -> bool {
        let is_news = std::mem::replace(&mut self.completions, completions) != completions;
        if is_news {
            self.settled = Some(Arc::new(self.gathered.clone()));
        }
        is_news
    }

    pub fn has_settled(&self, moment: Moment) -> bool {
        self.settled.as_ref().is_some_and(|settled| settled.covers(moment))
    }

    pub fn reset(&mut self) {
        self.gathered.moments.clear();
        (self.gathered.includes_pool, self.settled, self.completions) = (false, None, 0);
    }

    /// A wave is about to signal the barrier or to end.
    pub fn arrive(&mut self, clock: &mut Clock, completions: u64, pool: &Pool) {
        let is_news = |known: &&Arc<Knowledge>| self.settled.as_ref().is_none_or(|old| !Arc::ptr_eq(old, known));
        let news = clock.known.as_ref().filter(is_news);
        self.catch_up(completions);
        news.inspect(|news| self.gathered.join(news, clock.now.wave, pool));
        self.gathered.add(clock.now);
        clock.tick();
        clock.phase_start = clock.now.time;
    }

    /// A wave goes past the barrier, with which this has caught up.
    pub fn depart(&self, clock: &mut Clock, pool: &Pool) {
        let Some(settled) = &self.settled else { return };
        // Unless it has done something since it signalled, the barrier has all that it knew.
        if settled.covers(Moment { time: clock.now.time.saturating_sub(1), ..clock.now }) {
            clock.known = Some(settled.clone());
            clock.tick();
        } else {
            let wave = clock.now.wave;
            clock.learn().join(settled, wave, pool);
        }
    }
}
