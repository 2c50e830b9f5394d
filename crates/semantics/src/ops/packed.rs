//! Packed 16-bit arithmetic.

use wavesmith_isa::{Inst, Op};

use super::float::{Arithmetic, arithmetic};
use super::{extreme, rounder, saturates, saturating};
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
        VPkAddU16 | VPkAddI16 => v.visit(u16::wrapping_add),
        VPkSubU16 | VPkSubI16 => v.visit(u16::wrapping_sub),
        VPkMulLoU16 => v.visit(u16::wrapping_mul),
        VPkMadU16 | VPkMadI16 => v.visit(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)),
        VPkMinU16 => v.visit(u16::min),
        VPkMinI16 => v.visit(i16::min),
        VPkMaxU16 => v.visit(u16::max),
        VPkMaxI16 => v.visit(i16::max),
        VPkLshlrevB16 => v.visit(|count: u32, a: u16| a.wrapping_shl(count)),
        VPkLshrrevB16 => v.visit(|count: u32, a: u16| a.wrapping_shr(count)),
        VPkAshrrevI16 => v.visit(|count: u32, a: i16| a.wrapping_shr(count)),
        op => return extreme::of_halves(op, mode, v),
    })
}
