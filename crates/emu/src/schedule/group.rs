//! A workgroup that has started.

use super::stall::Cycle;
use crate::code::Pace;
use crate::launch::GroupStart;
use crate::state::{Barrier, Wave};
use crate::vectors::lanes_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveState {
    Ready,
    /// Its address is that of the instruction after the barrier.
    AtBarrier,
    Ended,
}

/// A bit for each wave of a workgroup.
pub(super) type WaveSet = u64;

/// Its storage is used again for later ones. `T` is what an observer keeps about it.
#[derive(Default)]
pub(super) struct Group<T> {
    pub start: GroupStart,
    /// There may be spare ones after its own.
    #[expect(clippy::vec_box, reason = "they move between here and the thread's storage")]
    pub waves: Vec<Box<Wave>>,
    pub ready: WaveSet,
    pub at_barrier: WaveSet,
    /// A wave is set up when its first turn comes, so that its registers are then in the host's cache.
    pub not_set_up: WaveSet,
    pub lds: Vec<u8>,
    pub barrier: Barrier,
    pub cycle: Cycle,
    pub observed: T,
}

impl<T> Group<T> {
    /// In waves.
    pub fn size(&self) -> usize {
        self.start.waves()
    }

    pub fn state(&self, index: usize) -> WaveState {
        if self.ready >> index & 1 == 1 {
            WaveState::Ready
        } else if self.at_barrier >> index & 1 == 1 {
            WaveState::AtBarrier
        } else {
            WaveState::Ended
        }
    }

    /// Lets those of some waves go on whose barrier is among the `completions` so far.
    #[inline(always)]
    pub fn release(&mut self, candidates: WaveSet, completions: u64) {
        for index in lanes_of(candidates & self.at_barrier) {
            let wave = &mut self.waves[index];
            if wave.passed_barriers < completions {
                wave.passed_barriers = completions;
                Pace::line_up(wave);
                self.at_barrier ^= 1 << index;
                self.ready |= 1 << index;
            }
        }
    }
}
