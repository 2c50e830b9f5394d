//! A workgroup that has started.

use super::stall::Cycle;
use crate::code::Pace;
use crate::launch::InitialWave;
use crate::state::{Barrier, Wave};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveState {
    Ready,
    /// Its address is that of the instruction after the barrier.
    AtBarrier,
    Ended,
}

pub(super) struct Member {
    /// `None` until it is set up, which is when its first turn comes. Its registers are then still in the host's cache.
    pub state: Option<WaveState>,
    pub wave: Box<Wave>,
}

/// Its storage is used again for later ones. `T` is what an observer keeps about it.
#[derive(Default)]
pub(super) struct Group<T> {
    pub number: u64,
    pub id: [u32; 3],
    /// In work-items.
    pub shape: [u32; 3],
    pub initial: Vec<InitialWave>,
    /// There may be spare ones after its own.
    pub members: Vec<Member>,
    /// The numbers of its waves, in the order of their turns.
    pub order: Vec<u8>,
    pub lds: Vec<u8>,
    pub barrier: Barrier,
    pub cycle: Cycle,
    pub observed: T,
}

impl<T> Group<T> {
    pub fn own_members(&self) -> &[Member] {
        &self.members[..self.order.len()]
    }

    /// A wave is ready as soon as its barrier has completed.
    #[inline(always)]
    pub fn state(&self, index: usize) -> WaveState {
        let Member { state, wave } = &self.members[index];
        match state {
            Some(WaveState::AtBarrier) if wave.passed_barriers < self.barrier.completions => WaveState::Ready,
            state => state.unwrap_or(WaveState::Ready),
        }
    }

    /// The first wave that is in a state.
    #[inline]
    pub fn first(&self, state: WaveState) -> Option<usize> {
        (0..self.order.len()).find(|&index| self.state(index) == state)
    }

    /// Takes a wave that is ready past the barrier, if it was at one.
    #[inline(always)]
    pub fn release(&mut self, index: usize) {
        let member = &mut self.members[index];
        if member.state == Some(WaveState::AtBarrier) {
            member.state = Some(WaveState::Ready);
            member.wave.passed_barriers = self.barrier.completions;
            Pace::line_up(&mut member.wave);
        }
    }
}
