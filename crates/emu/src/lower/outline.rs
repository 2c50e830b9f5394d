//! An instruction as the translator gets it, if it is of a kind that takes no more than one step.

use wavesmith_isa::{Inst, Slot};
use wavesmith_semantics::Mode;

use super::Lowering;
use super::memory::is_coherent;
use crate::access::Linear;
use crate::fault::Intent;
use crate::vectors::VectorUnit;
use crate::wave::{Scalar, Sgpr, Source, Vgpr};
use wavesmith_semantics::ops::Pick;

/// The registers of an arithmetic instruction.
#[derive(Clone, Copy)]
pub(crate) struct PlainOperands {
    pub sources: [Source; 3],
    /// For the low half of a packed result, and for the high half.
    pub picks: [[Pick; 3]; 2],
    pub value: Option<Vgpr>,
    pub masks: [Option<Sgpr>; 2],
    pub scalars: [Sgpr; 2],
}

impl PlainOperands {
    /// `None` if a source takes a step to read.
    pub fn of(inst: &Inst) -> Option<Self> {
        let mut lowering = Lowering::new(inst, 0, Mode::default(), VectorUnit::BASELINE);
        let [a, b, c] = [0, 1, 2].map(|index| lowering.source(Slot::Src(index)).ok());
        let (value, masks) = (lowering.vector_register(Slot::Dst(0)), lowering.mask_results());
        let scalars = [0, 1].map(|index| lowering.scalar_result(Slot::Dst(index)));
        let picks = [false, true].map(|for_high| lowering.picks(for_high));
        lowering.steps.is_empty().then_some(Self { sources: [a?, b?, c?], picks, value, masks, scalars })
    }
}

/// A load or store of whole registers.
pub(crate) struct PlainTransfer {
    pub space: Linear,
    /// The first register of each run, and how far past a lane's address the run starts.
    pub runs: Vec<(Vgpr, u32)>,
    /// How many registers a run has.
    pub dwords: u16,
    /// Of the element that each register stands for.
    pub size: u32,
    pub is_signed: bool,
    pub intent: Intent,
}

/// Whole dwords, from the sum of a pointer, a register and a number.
pub(crate) struct PlainScalarLoad {
    pub base: Scalar,
    pub register: Scalar,
    pub offset: i64,
    pub first: Sgpr,
    pub dwords: u8,
}

pub(crate) enum Outline {
    /// It has no effect here, as a wait has none.
    Nothing,
    Transfer(PlainTransfer),
    ScalarLoad(PlainScalarLoad),
    Other,
}

impl Outline {
    pub fn of(inst: &Inst, mode: Mode) -> Self {
        let mut lowering = Lowering::new(inst, 0, mode, VectorUnit::BASELINE);
        match lowering.whole().map(|()| lowering.steps.len()) {
            Ok(0) => Self::Nothing,
            // A coherent access must stay whole, and keep its place among the rest.
            Ok(1) if !is_coherent(inst) => lowering.outline,
            _ => Self::Other,
        }
    }
}
