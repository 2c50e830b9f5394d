//! Float arithmetic on the vector unit.

use wavesmith_isa::{Inst, Op};

use super::rounder;
use crate::float::{Float, cosine, fraction, is_of_class, reciprocal_root, sine, split};
use crate::geometry::piece_of_two_over_pi;
use crate::soft::Rounder;
use crate::word::Condition;
use crate::{Half, Mode, Visitor, division, formula};

/// What an operation does, whatever its width.
#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    Add,
    Sub,
    SubReversed,
    Mul,
    Fma,
}

#[derive(Clone, Copy)]
enum Kind {
    Basic(Arithmetic),
    Compare,
    Scale,
    Fraction,
    Mantissa,
    Exponent,
    /// To a whole number, which is exact in any format.
    Whole(fn(f64) -> f64),
    /// Worked out in f64 and rounded to nearest, which is at least as accurate as hardware.
    Approximate(fn(f64) -> f64),
    FixUpDivision,
}

#[rustfmt::skip]
fn kind_of(op: Op) -> Option<Kind> {
    use {Arithmetic::*, Kind::*, Op::*};
    Some(match op {
        VAddF16 | VAddF32 | VAddF64 | VPkAddF32 | SAddF16 | SAddF32 => Basic(Add),
        VSubF16 | VSubF32 | SSubF16 | SSubF32 => Basic(Sub),
        VSubrevF16 | VSubrevF32 => Basic(SubReversed),
        VMulF16 | VMulF32 | VMulF64 | VPkMulF32 | SMulF16 | SMulF32 => Basic(Mul),
        VFmaF16 | VFmaF32 | VFmaF64 | VFmacF16 | VFmacF32 | VFmacF64 | VPkFmaF32 => Basic(Fma),
        VFmaakF16 | VFmaakF32 | VFmamkF16 | VFmamkF32 | SFmacF16 | SFmacF32 | SFmaakF32 | SFmamkF32 => Basic(Fma),
        VCmpF16 | VCmpF32 | VCmpF64 | VCmpxF16 | VCmpxF32 | VCmpxF64 | VCmpExecF16 | VCmpExecF32 | VCmpExecF64 => Compare,
        VCmpsF32 | VCmpsF64 | VCmpsxF32 | VCmpsxF64 | SCmpF16 | SCmpF32 => Compare,
        VLdexpF16 | VLdexpF32 | VLdexpF64 => Scale,
        VFractF16 | VFractF32 | VFractF64 => Fraction,
        VFrexpMantF16 | VFrexpMantF32 | VFrexpMantF64 => Mantissa,
        VFrexpExpI16F16 | VFrexpExpI32F32 | VFrexpExpI32F64 => Exponent,
        VFloorF16 | VFloorF32 | VFloorF64 | SFloorF16 | SFloorF32 => Whole(f64::floor),
        VCeilF16 | VCeilF32 | VCeilF64 | SCeilF16 | SCeilF32 => Whole(f64::ceil),
        VTruncF16 | VTruncF32 | VTruncF64 | STruncF16 | STruncF32 => Whole(f64::trunc),
        VRndneF16 | VRndneF32 | VRndneF64 | SRndneF16 | SRndneF32 => Whole(f64::round_ties_even),
        VRcpF16 | VRcpF32 | VRcpIflagF32 | VRcpF64 | VSRcpF16 | VSRcpF32 => Approximate(f64::recip),
        VRsqF16 | VRsqF64 | VSRsqF16 => Approximate(|x| x.sqrt().recip()),
        VSqrtF16 | VSqrtF32 | VSqrtF64 | VSSqrtF16 | VSSqrtF32 => Approximate(f64::sqrt),
        VExpF16 | VExpF32 | VExpLegacyF32 | VSExpF16 | VSExpF32 => Approximate(libm::exp2),
        VLogF16 | VLogF32 | VLogLegacyF32 | VSLogF16 | VSLogF32 => Approximate(libm::log2),
        VSinF16 | VSinF32 => Approximate(sine),
        VCosF16 | VCosF32 => Approximate(cosine),
        VDivFixupF16 | VDivFixupF32 | VDivFixupF64 => FixUpDivision,
        _ => return None,
    })
}

pub(super) fn float<V: Visitor>(inst: &Inst, mode: Mode, v: V) -> Option<V::Output> {
    use Op::*;
    if matches!(inst.op(), VRsqF32 | VSRsqF32) {
        return Some(v.visit(reciprocal_root));
    }
    if let Some(kind) = kind_of(inst.op()) {
        return Some(match inst.form().operand(wavesmith_isa::Slot::Src(0))?.ty.data()?.bits {
            16 => of_width::<Half, V>(kind, inst, mode, v),
            32 => of_width::<f32, V>(kind, inst, mode, v),
            _ => of_width::<f64, V>(kind, inst, mode, v),
        });
    }
    let (single, double) = (rounder(mode, 32), rounder(mode, 64));
    Some(match inst.op() {
        VFmaMixF32 | VFmaMixloF16 | VFmaMixhiF16 => arithmetic::<f32, V>(Arithmetic::Fma, single, v),
        VTrigPreopF64 => v.visit(piece_of_two_over_pi),
        VDivScaleF32 => v.visit(division::scale::<f32>),
        VDivScaleF64 => v.visit(division::scale::<f64>),
        VDivFmasF32 => {
            v.visit(move |a: f32, b: f32, c: f32, flag: bool| division::fused_and_rescaled(a, b, c, flag, single))
        }
        VDivFmasF64 => {
            v.visit(move |a: f64, b: f64, c: f64, flag: bool| division::fused_and_rescaled(a, b, c, flag, double))
        }
        VCmpClassF16 | VCmpxClassF16 | VCmpExecClassF16 => {
            v.visit(|a: u16, classes: u32| is_of_class(a.into(), 5, 10, classes))
        }
        VCmpClassF32 | VCmpxClassF32 | VCmpExecClassF32 => {
            v.visit(|a: u32, classes: u32| is_of_class(a.into(), 8, 23, classes))
        }
        VCmpClassF64 | VCmpxClassF64 | VCmpExecClassF64 => {
            v.visit(|a: u64, classes: u32| is_of_class(a, 11, 52, classes))
        }
        _ => return None,
    })
}

fn of_width<F: Float, V: Visitor>(kind: Kind, inst: &Inst, mode: Mode, v: V) -> V::Output {
    let rounder = rounder(mode, F::BITS);
    match kind {
        Kind::Basic(operation) => arithmetic::<F, V>(operation, rounder, v),
        Kind::Compare => {
            let condition = Condition(inst.form().condition());
            match F::BITS {
                16 => v.visit(formula!(|a, b| a.widen().float_compare(b.widen(), condition))),
                32 => v.visit(formula!(|a, b| a.float_compare(b, condition))),
                _ => v.visit(move |a: f64, b: f64| condition.holds(a, b)),
            }
        }
        Kind::Scale => v.visit(move |a: F, power: i32| {
            F::from_f64(rounder.scale(a.to_f64(), if F::BITS == 16 { (power as i16).into() } else { power }))
        }),
        Kind::Fraction => v.visit(fraction::<F>),
        Kind::Mantissa => v.visit(|a: F| split(a).0),
        Kind::Exponent => v.visit(|a: F| split(a).1 as u32 & u32::MAX >> if F::BITS == 16 { 16 } else { 0 }),
        Kind::Whole(function) => v.visit(move |a: F| F::from_f64(function(a.to_f64()))),
        Kind::Approximate(function) => v.visit(move |a: F| approximate(function, a)),
        Kind::FixUpDivision => v.visit(division::fix_up::<F>),
    }
}

pub(super) fn approximate<F: Float>(function: fn(f64) -> f64, a: F) -> F {
    // The f32 unit has no denormals.
    let flushed = |x: f64| if F::BITS == 32 && x.abs() < F::MIN_NORMAL { 0f64.copysign(x) } else { x };
    F::from_f64(flushed(function(flushed(a.to_f64()))))
}

/// The host's own instructions in the usual mode, and integer arithmetic in any other.
pub(super) fn arithmetic<F: Float, V: Visitor>(operation: Arithmetic, rounder: Rounder, v: V) -> V::Output {
    if F::BITS == 32 && rounder.is_usual() {
        let nan = |_: f32| f32::from_f64(f64::NAN);
        return match operation {
            Arithmetic::Add => v.visit(formula!(|a, b| a.float_add(b).unless_nan()).otherwise(nan)),
            Arithmetic::Sub => v.visit(formula!(|a, b| a.float_sub(b).unless_nan()).otherwise(nan)),
            Arithmetic::SubReversed => v.visit(formula!(|a, b| b.float_sub(a).unless_nan()).otherwise(nan)),
            Arithmetic::Mul => v.visit(formula!(|a, b| a.float_mul(b).unless_nan()).otherwise(nan)),
            Arithmetic::Fma => v.visit(formula!(|a, b, c| a.float_fma(b, c).unless_nan()).otherwise(nan)),
        };
    }
    let exactly: fn(Rounder, f64, f64) -> f64 = match (operation, rounder.is_usual()) {
        (Arithmetic::Add, true) => return v.visit(F::add),
        (Arithmetic::Sub, true) => return v.visit(|a: F, b: F| a.add(b.neg())),
        (Arithmetic::SubReversed, true) => return v.visit(|a: F, b: F| b.add(a.neg())),
        (Arithmetic::Mul, true) => return v.visit(F::mul),
        (Arithmetic::Fma, true) => return v.visit(F::fma),
        (Arithmetic::Fma, false) => {
            return v.visit(move |a: F, b: F, c: F| F::from_f64(rounder.fma(a.to_f64(), b.to_f64(), c.to_f64())));
        }
        (Arithmetic::Add, false) => Rounder::add,
        (Arithmetic::Sub, false) => |rounder, a, b| rounder.add(a, -b),
        (Arithmetic::SubReversed, false) => |rounder, a, b| rounder.add(b, -a),
        (Arithmetic::Mul, false) => Rounder::mul,
    };
    v.visit(move |a: F, b: F| F::from_f64(exactly(rounder, a.to_f64(), b.to_f64())))
}
