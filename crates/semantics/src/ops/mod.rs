//! From an instruction to its lane function. A function's parameters are the operation's sources in the order of its
//! signature, implied ones included, and likewise its results. Each lookup gives `None` for an operation that has no
//! function here.

mod convert;
mod float;
mod integer;
mod packed;
mod scalar;

pub use packed::packed;
pub use scalar::scalar;
use wavesmith_isa::{Inst, Modifier, Slot};

use crate::soft::Rounder;
use crate::{Mode, Visitor};

/// The function of a vector instruction that is not packed.
pub fn vector<V: Visitor + Copy>(inst: &Inst, mode: Mode, visitor: V) -> Option<V::Output> {
    if saturates(inst) {
        return integer::saturating(inst.op(), visitor);
    }
    integer::integer(inst, visitor)
        .or_else(|| float::float(inst, mode, visitor))
        .or_else(|| convert::convert(inst.op(), mode, visitor))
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
