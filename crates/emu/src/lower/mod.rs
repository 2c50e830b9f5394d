//! Turns an instruction into steps.
//!
//! Everything that can be decided before it runs is decided here: which registers, which modifiers, which float mode.
//! A plain instruction becomes one step. Modifiers become further steps before and after it, which pass values
//! through temporary registers, so that no handler pays for a feature that its instruction does not use.

mod barriers;
mod control;
#[cfg(test)]
mod coverage;
mod cross_lane;
mod data_share;
mod divergence;
mod formatted;
mod hardware;
mod matrix;
mod memory;
mod modifiers;
mod observed;
mod operands;
mod outline;
mod packed;
mod relative;
mod scalar;
mod scalar_memory;
#[cfg(test)]
pub(crate) mod tests;
mod tiles;
mod vector;

use wavesmith_isa::{Inst, Slot, Trait};
use wavesmith_semantics::Mode;

pub(crate) use self::cross_lane::crosses_lanes;
pub(crate) use self::observed::Instruction;
pub(crate) use self::operands::registers;
pub(crate) use self::outline::{Outline, PlainOperands, PlainScalarLoad, PlainTransfer};
use crate::access::Access;
use crate::fault::Cause;
use crate::step::{Context, Flow, Step};
use crate::vectors::VectorUnit;
use crate::wave::{Sgpr, Vgpr, Wave};

/// The emulator lacks the instruction, or the named aspect of it.
pub(crate) struct Unimplemented(pub Option<&'static str>);

type Lowered<T = ()> = Result<T, Unimplemented>;

const NO_SEMANTICS: Unimplemented = Unimplemented(None);

/// The steps of an instruction at `address`, for waves in the given mode.
pub(crate) fn lower(inst: &Inst, address: u64, mode: Mode, unit: VectorUnit) -> Lowered<Vec<Step>> {
    let mut lowering = Lowering::new(inst, address, mode, unit);
    lowering.whole().map(|()| lowering.steps)
}

/// Whether the instruction can reach VGPRs that it does not name.
pub(crate) fn indexes_vgprs(inst: &Inst, mode: Mode) -> bool {
    inst.is(Trait::Vector) && (inst.is(Trait::Relative) || mode.has(Mode::INDEXES_VGPRS))
}

struct Lowering {
    inst: Inst,
    address: u64,
    mode: Mode,
    unit: VectorUnit,
    steps: Vec<Step>,
    /// `None` unless the run is observed.
    accesses: Option<Vec<(usize, Access)>>,
    /// What the last step does, if that is simple to say.
    outline: Outline,
    /// Temporaries that take the place of operands.
    stand_ins: Vec<(Slot, Vgpr)>,
    free_vector: Vgpr,
    free_scalar: Sgpr,
}

impl Lowering {
    fn new(inst: &Inst, address: u64, mode: Mode, unit: VectorUnit) -> Self {
        let (free_vector, free_scalar) = (Vgpr::FIRST_TEMPORARY, Sgpr::FIRST_TEMPORARY);
        let (steps, accesses, stand_ins) = Default::default();
        Self {
            inst: *inst,
            address,
            mode,
            unit,
            steps,
            accesses,
            outline: Outline::Other,
            stand_ins,
            free_vector,
            free_scalar,
        }
    }

    fn whole(&mut self) -> Lowered {
        match () {
            () if self.inst.is(Trait::Smem) => self.scalar_memory(),
            () if self.inst.is(Trait::Scalar) => self.control(),
            () if self.mode.has(Mode::SKIPS_VECTORS) => Ok(()),
            () if self.inst.is(Trait::Vmem) => self.vector_memory(),
            () if indexes_vgprs(&self.inst, self.mode) => self.relative_vectors(),
            () => self.vector(),
        }
    }

    /// Adds a step that may leave the block.
    fn step(&mut self, step: impl Fn(&mut Wave, &mut Context) -> Flow + 'static) {
        self.steps.push(Box::new(step));
    }

    /// Adds a step that only changes the wave's registers.
    fn effect(&mut self, effect: impl Fn(&mut Wave) + 'static) {
        self.step(move |wave, _| {
            effect(wave);
            Flow::Next
        });
    }

    /// Adds a step that may fault, with no lane to blame.
    fn attempt(&mut self, attempt: impl Fn(&mut Wave, &mut Context) -> Result<(), Cause> + 'static) {
        self.step(move |wave, context| {
            attempt(wave, context).map_or_else(|cause| context.fail(cause, None), |()| Flow::Next)
        });
    }

    fn fault(&mut self, cause: Cause) -> Lowered {
        self.attempt(move |_, _| Err(cause.clone()));
        Ok(())
    }

    fn next_address(&self) -> u64 {
        self.address + self.inst.size() as u64
    }

    /// Two registers that last until the end of the instruction.
    fn temporary_vectors(&mut self) -> Vgpr {
        self.free_vector = self.free_vector.plus(2);
        Vgpr(self.free_vector.0 - 2)
    }

    fn temporary_quad(&mut self) -> Vgpr {
        [self.temporary_vectors(), self.temporary_vectors()][0]
    }

    fn temporary_scalars(&mut self) -> Sgpr {
        self.free_scalar = self.free_scalar.plus(2);
        Sgpr(self.free_scalar.0 - 2)
    }
}
