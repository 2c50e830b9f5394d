//! Keeps the waves of a workgroup in step, as far as they could tell from memory.
//!
//! On a GPU they advance together and every access takes time, and shipped kernels count on that. One that loads and
//! then overwrites, with no barrier between, expects the other waves to have done their loads by then. So a wave gives
//! way before it stores, if it has loaded since it last gave way, and before it loads from where it has stored since.
//!
//! A block has loads or stores but not both, so this is decided once, as the block begins.

use wavesmith_isa::{Inst, Trait};

use crate::fault::Intent;
use crate::micro::{MicroOp, Space};
use crate::state::{Sgpr, Wave};

/// The bits of [`Sgpr::PACE`].
const LOADED: u32 = 1;
const STORED_TO_LDS: u32 = 2;
const STORED_TO_MEMORY: u32 = 4;

/// What some instructions mean for pacing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pace {
    /// The wave gives way first if it has done any of this.
    pub(super) waits_after: u32,
    pub(super) does: u32,
}

impl Pace {
    /// An atomic counts as a store, as does a load into LDS.
    pub(super) fn of(inst: &Inst, ops: &[MicroOp]) -> Self {
        let [mut loaded, mut stored] = [0; 2];
        for op in ops {
            match op {
                MicroOp::Transfer(load) if load.intent == Intent::Read => loaded |= store_bits(&load.space),
                MicroOp::Transfer(store) => stored |= store_bits(&store.space),
                MicroOp::Atomic(atomic) => stored |= store_bits(&atomic.space),
                MicroOp::Call { .. } if inst.is(Trait::Formatted) && inst.is(Trait::Store) => {
                    stored |= STORED_TO_MEMORY
                }
                MicroOp::Call { .. } if inst.is(Trait::Formatted) => loaded |= STORED_TO_MEMORY,
                _ => {}
            }
        }
        match (loaded, stored) {
            (0, 0) => Self::default(),
            (_, 0) => Self { waits_after: loaded, does: LOADED },
            _ => Self { waits_after: LOADED, does: stored },
        }
    }

    /// That of both, unless the wave might have to give way between them.
    pub(super) fn then(self, next: Self) -> Option<Self> {
        let are_alike = self.does == 0 || next.does == 0 || (self.does == LOADED) == (next.does == LOADED);
        are_alike.then_some(Self { waits_after: self.waits_after | next.waits_after, does: self.does | next.does })
    }

    /// Says whether a wave may go ahead. If not, it may once the others have had a turn.
    #[inline(always)]
    pub fn admits(self, wave: &mut Wave) -> bool {
        if wave[Sgpr::PACE] & self.waits_after != 0 {
            Self::give_way(wave);
            return false;
        }
        self.note(wave);
        true
    }

    #[inline(always)]
    pub(super) fn note(self, wave: &mut Wave) {
        wave[Sgpr::PACE] |= self.does & wave[Sgpr::PACE_MASK];
    }

    #[inline(always)]
    pub(super) fn give_way(wave: &mut Wave) {
        wave[Sgpr::PACE] = 0;
    }

    /// For a wave that is about to start.
    #[inline(always)]
    pub fn start(wave: &mut Wave, is_paced: bool) {
        wave[Sgpr::PACE_MASK] = if is_paced { u32::MAX } else { 0 };
        Self::line_up(wave);
    }

    /// The waves start level, as they do after a barrier. Whatever the others load first must come before a store.
    #[inline(always)]
    pub fn line_up(wave: &mut Wave) {
        wave[Sgpr::PACE] = LOADED & wave[Sgpr::PACE_MASK];
    }
}

/// The bits that a store to a space sets.
fn store_bits(space: &Space) -> u32 {
    match space {
        Space::Global(global) if global.is_flat => STORED_TO_LDS | STORED_TO_MEMORY,
        Space::Global(_) | Space::Buffer(_) | Space::Gds(_) => STORED_TO_MEMORY,
        Space::Lds(_) => STORED_TO_LDS,
        Space::Scratch(_) => 0,
    }
}
