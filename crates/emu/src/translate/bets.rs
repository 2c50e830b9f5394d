//! What a translation takes for granted, and when to stop doing so.

use crate::wave::{Register, Vgpr};

/// Generated code checks all of its bets before it changes anything, so when it loses one the interpreter can start from
/// the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bet {
    /// The same lanes are active as in the sample.
    Lanes,
    /// The lanes of a register differ from each other as they do in the sample.
    Pattern(Vgpr),
    /// Loads from memory that cannot change, such as the kernel's arguments, are from the same addresses.
    Constants,
    /// The ids of the workgroup and the work-items lie within the grid.
    Ceilings,
    /// Whatever the instruction at this position assumes: that a sum does not wrap, or that an access is in bounds.
    Instruction(u8),
}

/// A lost bet costs about this many wins.
const LOSS: u32 = 16;
const MAX_DEBT: u32 = 4 * LOSS;
/// A translation that has won this often has paid for the next, and its losses mean only that the kernel has moved on.
const PAID_OFF: u32 = 1 << 10;
/// After so many no bet is made at all, which bounds how often a run is translated in vain.
const MAX_DOUBTS: usize = 12;

/// How the translations from one address have fared.
#[derive(Default)]
pub(crate) struct Record {
    pub(super) doubts: Vec<Bet>,
    /// The most that some registers are expected to hold.
    pub ceilings: Vec<(Register, u32)>,
    /// The translation came from another thread, whose waves may be unlike these.
    is_borrowed: bool,
    wins: u64,
    wins_at_last_loss: u64,
    debt: u32,
}

impl Record {
    pub(super) fn allows(&self, bet: Bet) -> bool {
        self.doubts.len() < MAX_DOUBTS && !self.doubts.contains(&bet)
    }

    pub(super) fn ceiling(&self, register: Register) -> Option<u32> {
        self.ceilings.iter().find(|&&(it, _)| it == register && self.allows(Bet::Ceilings)).map(|&(_, most)| most)
    }

    pub(super) fn borrow(&mut self, doubts: &[Bet]) {
        let unknown: Vec<_> = doubts.iter().copied().filter(|&bet| self.allows(bet)).collect();
        self.doubts.extend(unknown);
        self.is_borrowed = true;
    }

    #[inline(always)]
    pub fn win(&mut self) {
        self.wins += 1;
    }

    /// Says whether to translate again.
    #[cold]
    pub fn lose(&mut self, bet: Bet) -> bool {
        let repaid = self.wins - std::mem::replace(&mut self.wins_at_last_loss, self.wins);
        self.debt = u64::from(self.debt).saturating_sub(repaid) as u32 + LOSS;
        if self.debt < MAX_DEBT {
            return false;
        }
        let had_no_chance = std::mem::take(&mut self.is_borrowed) && self.wins == 0;
        self.doubts.extend((self.wins < PAID_OFF.into() && !had_no_chance).then_some(bet));
        (self.wins, self.wins_at_last_loss, self.debt) = (0, 0, 0);
        true
    }
}
