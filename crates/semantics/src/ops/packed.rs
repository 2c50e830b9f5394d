//! Packed 16-bit arithmetic.

use wavesmith_isa::{Inst, Op};

use super::float::{Arithmetic, arithmetic};
use super::{extreme, integer, rounder, saturates, saturating};
use crate::{Half, Mode, Visitor};

/// The function that a packed instruction applies to each 16-bit half of its operands.
pub fn packed<V: Visitor + Copy>(inst: &Inst, mode: Mode, v: V) -> Option<V::Output> {
    use Op::*;
    if let Some(output) = saturates(inst).then(|| saturating::of_halves(inst.op(), v)).flatten() {
        return Some(output);
    }
    let float = |operation| arithmetic::<Half, V>(operation, rounder(mode, 16), v);
    Some(match inst.op() {
        VPkAddF16 => float(Arithmetic::Add),
        VPkMulF16 => float(Arithmetic::Mul),
        VPkFmaF16 | VPkFmacF16 => float(Arithmetic::Fma),
        op => return integer::of_halves(op, v).or_else(|| extreme::of_halves(op, mode, v)),
    })
}
