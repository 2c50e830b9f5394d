//! How the threads of a dispatch agree that none of them can go on.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(crate) struct Standstill {
    changes: AtomicU64,
    roll: Mutex<Roll>,
}

#[derive(Default)]
struct Roll {
    /// How many threads have had nothing but waiting workgroups since memory had changed this often.
    waiting: (u64, u64),
    retired: u64,
}

impl Standstill {
    fn roll(&self) -> MutexGuard<'_, Roll> {
        self.roll.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn changes(&self) -> u64 {
        self.changes.load(SeqCst)
    }

    /// A thread may tell of its changes late, but before it waits or retires.
    pub fn note_change(&self) {
        self.changes.fetch_add(1, SeqCst);
    }

    pub fn retire(&self) {
        self.roll().retired += 1;
    }

    /// How many threads are known to do nothing more, if this one has been waiting since `changes`. `counted` keeps it
    /// from being counted twice.
    pub fn idle_threads(&self, changes: u64, counted: &mut Option<u64>) -> u64 {
        let mut roll = self.roll();
        if changes != self.changes() {
            return 0;
        }
        if roll.waiting.0 != changes {
            roll.waiting = (changes, 0);
        }
        if counted.replace(changes) != Some(changes) {
            roll.waiting.1 += 1;
        }
        roll.waiting.1 + roll.retired
    }
}
