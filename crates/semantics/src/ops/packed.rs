//! Packed 16-bit arithmetic.

use wavesmith_isa::{Inst, Op};

use super::float::{Arithmetic, arithmetic};
use super::{rounder, saturates};
use crate::{Half, Mode, Visitor};

/// The function that a packed instruction applies to each half of its operands.
pub fn packed<V: Visitor>(inst: &Inst, mode: Mode, v: V) -> Option<V::Output> {
    use Op::*;
    let float = |operation, v| arithmetic::<Half, V>(operation, rounder(mode, 16), v);
    Some(match (inst.op(), saturates(inst)) {
        (VPkAddF16, _) => float(Arithmetic::Add, v),
        (VPkMulF16, _) => float(Arithmetic::Mul, v),
        (VPkFmaF16, _) => float(Arithmetic::Fma, v),
        (VPkMinF16 | VPkMinNumF16, _) => float(Arithmetic::Min, v),
        (VPkMaxF16 | VPkMaxNumF16, _) => float(Arithmetic::Max, v),
        (VPkAddU16 | VPkAddI16, false) => v.visit(u16::wrapping_add),
        (VPkSubU16 | VPkSubI16, false) => v.visit(u16::wrapping_sub),
        (VPkAddU16, true) => v.visit(u16::saturating_add),
        (VPkAddI16, true) => v.visit(i16::saturating_add),
        (VPkSubU16, true) => v.visit(u16::saturating_sub),
        (VPkSubI16, true) => v.visit(i16::saturating_sub),
        (VPkMulLoU16, false) => v.visit(u16::wrapping_mul),
        (VPkMadU16 | VPkMadI16, false) => v.visit(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)),
        (VPkMinU16, _) => v.visit(u16::min),
        (VPkMinI16, _) => v.visit(i16::min),
        (VPkMaxU16, _) => v.visit(u16::max),
        (VPkMaxI16, _) => v.visit(i16::max),
        (VPkLshlrevB16, _) => v.visit(|count: u32, a: u16| a.wrapping_shl(count)),
        (VPkLshrrevB16, _) => v.visit(|count: u32, a: u16| a.wrapping_shr(count)),
        (VPkAshrrevI16, _) => v.visit(|count: u32, a: i16| a.wrapping_shr(count)),
        _ => return None,
    })
}
