//! Watching a run one instruction at a time.
//!
//! An observed run takes the same steps as any other, but they are kept by instruction and never translated, and the
//! [`Observer`] takes them. So it can look at the wave before, between and after them, and no handler knows of it.

mod check;
mod inspect;
mod instruction;
mod late;
mod listing;
mod spectate;
mod standstill;

pub(crate) use self::check::Checks;
pub use self::check::{Culprit, Extents, Overlap, Shadow, Surroundings};
pub(crate) use self::inspect::Setting;
pub use self::inspect::{Contact, Place, WaveId, WaveView};
pub(crate) use self::instruction::Instruction;
pub(crate) use self::listing::{Listing, enter_block};
pub(crate) use self::spectate::Observers;
pub use self::spectate::{Audience, Sequel, Spectator};
pub(crate) use self::standstill::Standstill;
use crate::state::{Context, Flow, Wave, take};

/// Each thread has its own.
pub(crate) trait Observer {
    const IS_PRESENT: bool = true;
    /// What it works out about an instruction once.
    type Plan;
    /// What it keeps about a resident workgroup. The storage is used again for later ones.
    type Group: Default;

    /// Its chance to change an instruction that has just been lowered.
    fn adapt(&mut self, _instruction: &mut Instruction) {}

    /// `wave` is the first to reach it.
    fn plan(&mut self, instruction: &Instruction, wave: &Wave) -> Self::Plan;

    /// A wave is about to start. Those of a workgroup come in order.
    fn begin(&mut self, _group: &mut Self::Group, _wave: &Wave) {}

    /// A wave's turn has come.
    fn resume(&mut self, _group: &mut Self::Group, _wave: &Wave, _context: &Context) {}

    /// Must take the instruction's steps.
    fn execute(
        &mut self,
        group: &mut Self::Group,
        instruction: (&Instruction, &Self::Plan),
        wave: &mut Wave,
        context: &mut Context,
    ) -> Flow;

    /// Asked when each wave of a workgroup has had a turn.
    fn outlook(&mut self, _group: &mut Self::Group, _context: &Context) -> Outlook {
        Outlook::Moving
    }

    /// Asked when all of a thread's workgroups are waiting, and it can start no more. If nothing will ever wake them,
    /// it gives the position of one in `groups`, and a wave of that.
    fn is_hopeless(&mut self, _groups: &[&Self::Group]) -> Option<(usize, usize)> {
        None
    }
}

/// Whether a workgroup is getting anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outlook {
    Moving,
    /// Not until someone else changes global memory.
    Waiting,
    /// It never will, and this wave spins.
    Hopeless(usize),
}

pub(crate) struct Unobserved;

impl Observer for Unobserved {
    const IS_PRESENT: bool = false;
    type Plan = ();
    type Group = ();

    fn plan(&mut self, _: &Instruction, _: &Wave) {}

    fn execute(&mut self, (): &mut (), (it, ()): (&Instruction, &()), wave: &mut Wave, context: &mut Context) -> Flow {
        take(&it.steps, wave, context)
    }
}
