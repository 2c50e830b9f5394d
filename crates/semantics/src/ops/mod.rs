//! From an instruction to its lane function. A function's parameters are the operation's sources in the order of its
//! signature, implied ones included, and likewise its results. Each lookup gives `None` for an operation that has no
//! function here.

mod adjust;
mod convert;
mod extreme;
mod float;
mod integer;
mod legacy;
mod packed;
mod saturating;
mod scalar;
mod sums;
mod wide;

pub use adjust::{Adjustment, Pick, adjustment};
pub use packed::packed;
pub use scalar::scalar;
use wavesmith_isa::{Inst, Modifier, Slot};
pub use wide::{Dwords, WideFn, wide};

use crate::soft::Rounder;
use crate::{Mode, Visitor};

/// The function of a vector instruction, or of a scalar one on floats. If the instruction packs two dwords, it is
/// the function of each. If it mixes precisions, it is the function of f32s.
pub fn vector<V: Visitor + Copy>(inst: &Inst, mode: Mode, visitor: V) -> Option<V::Output> {
    (saturates(inst).then(|| saturating::saturating(inst.op(), visitor)).flatten())
        .or_else(|| integer::integer(inst, visitor))
        .or_else(|| float::float(inst, mode, visitor))
        .or_else(|| extreme::extreme(inst, mode, visitor))
        .or_else(|| convert::convert(inst.op(), mode, visitor))
        .or_else(|| legacy::legacy(inst.op(), mode, visitor))
        .or_else(|| sums::dot(inst, visitor))
        .or_else(|| sums::differences(inst, visitor))
}

/// On integer arithmetic, `clamp` makes it another function.
fn saturates(inst: &Inst) -> bool {
    let is_integer =
        |slot| inst.form().operand(slot).and_then(|field| field.ty.data()).is_some_and(|ty| !ty.is_float());
    inst.flag(Modifier::Clamp) && is_integer(Slot::Dst(0)) && is_integer(Slot::Src(0))
}

fn rounder(mode: Mode, bits: u32) -> Rounder {
    let mut rounder = Rounder::new(bits, mode.rounding(bits));
    rounder.saturates = bits == 16 && mode.has(Mode::F16_OVERFLOW);
    rounder
}
