//! Float arithmetic on the vector unit.

use wavesmith_isa::{Inst, Op};

use super::rounder;
use crate::float::{Float, cosine, flush, fraction, is_of_class, max, median, min, sine, split};
use crate::integer::comparison;
use crate::soft::Rounder;
use crate::{Half, Mode, Visitor, division};

/// What an operation does, whatever its width.
#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    Add,
    Sub,
    SubReversed,
    Mul,
    Fma,
    Min,
    Max,
}

#[derive(Clone, Copy)]
enum Kind {
    Basic(Arithmetic),
    Min3,
    Max3,
    Median,
    MinMax,
    MaxMin,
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
        VAddF16 | VAddF32 | VAddF64 => Basic(Add),
        VSubF16 | VSubF32 => Basic(Sub),
        VSubrevF16 | VSubrevF32 => Basic(SubReversed),
        VMulF16 | VMulF32 | VMulF64 => Basic(Mul),
        VFmaF16 | VFmaF32 | VFmaF64 | VFmacF16 | VFmacF32 | VFmacF64 => Basic(Fma),
        VFmaakF16 | VFmaakF32 | VFmamkF16 | VFmamkF32 => Basic(Fma),
        VMinF16 | VMinF32 | VMinF64 | VMinNumF16 | VMinNumF32 | VMinNumF64 => Basic(Min),
        VMaxF16 | VMaxF32 | VMaxF64 | VMaxNumF16 | VMaxNumF32 | VMaxNumF64 => Basic(Max),
        VMin3F16 | VMin3F32 | VMin3NumF16 | VMin3NumF32 => Min3,
        VMax3F16 | VMax3F32 | VMax3NumF16 | VMax3NumF32 => Max3,
        VMed3F16 | VMed3F32 | VMed3NumF16 | VMed3NumF32 => Median,
        VMinmaxF16 | VMinmaxF32 | VMinmaxNumF16 | VMinmaxNumF32 => MinMax,
        VMaxminF16 | VMaxminF32 | VMaxminNumF16 | VMaxminNumF32 => MaxMin,
        VCmpF16 | VCmpF32 | VCmpF64 | VCmpxF16 | VCmpxF32 | VCmpxF64 | VCmpExecF16 | VCmpExecF32 | VCmpExecF64 => Compare,
        VCmpsF32 | VCmpsF64 | VCmpsxF32 | VCmpsxF64 => Compare,
        VLdexpF16 | VLdexpF32 | VLdexpF64 => Scale,
        VFractF16 | VFractF32 | VFractF64 => Fraction,
        VFrexpMantF16 | VFrexpMantF32 | VFrexpMantF64 => Mantissa,
        VFrexpExpI16F16 | VFrexpExpI32F32 | VFrexpExpI32F64 => Exponent,
        VFloorF16 | VFloorF32 | VFloorF64 => Whole(f64::floor),
        VCeilF16 | VCeilF32 | VCeilF64 => Whole(f64::ceil),
        VTruncF16 | VTruncF32 | VTruncF64 => Whole(f64::trunc),
        VRndneF16 | VRndneF32 | VRndneF64 => Whole(f64::round_ties_even),
        VRcpF16 | VRcpF32 | VRcpIflagF32 | VRcpF64 => Approximate(f64::recip),
        VRsqF16 | VRsqF32 | VRsqF64 => Approximate(|x| x.sqrt().recip()),
        VSqrtF16 | VSqrtF32 | VSqrtF64 => Approximate(f64::sqrt),
        VExpF16 | VExpF32 => Approximate(libm::exp2),
        VLogF16 | VLogF32 => Approximate(libm::log2),
        VSinF16 | VSinF32 => Approximate(sine),
        VCosF16 | VCosF32 => Approximate(cosine),
        VDivFixupF16 | VDivFixupF32 | VDivFixupF64 => FixUpDivision,
        _ => return None,
    })
}

pub(super) fn float<V: Visitor>(inst: &Inst, mode: Mode, v: V) -> Option<V::Output> {
    use Op::*;
    if let Some(kind) = kind_of(inst.op()) {
        return Some(match inst.form().operand(wavesmith_isa::Slot::Src(0))?.ty.data()?.bits {
            16 => of_width::<Half, V>(kind, inst, mode, v),
            32 => of_width::<f32, V>(kind, inst, mode, v),
            _ => of_width::<f64, V>(kind, inst, mode, v),
        });
    }
    let (single, double) = (rounder(mode, 32), rounder(mode, 64));
    Some(match inst.op() {
        // These round the product too, and have no denormals whatever the mode.
        VMadF32 | VMacF32 | VMadakF32 | VMadmkF32 if single.is_usual() => {
            v.visit(|a: f32, b: f32, c: f32| flush(flush(flush(a) * flush(b)).add(flush(c))))
        }
        VMadF32 | VMacF32 | VMadakF32 | VMadmkF32 => v.visit(move |a: f32, b: f32, c: f32| {
            let product = flush(single.mul(flush(a).into(), flush(b).into()) as f32);
            flush(f32::from_f64(single.add(product.into(), flush(c).into())))
        }),
        VMulLegacyF32 if single.is_usual() => {
            v.visit(|a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a.mul(b) })
        }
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
        Kind::Min3 => v.visit(|a: F, b: F, c: F| min(min(a, b), c)),
        Kind::Max3 => v.visit(|a: F, b: F, c: F| max(max(a, b), c)),
        Kind::Median => v.visit(median::<F>),
        Kind::MinMax => v.visit(|a: F, b: F, c: F| max(min(a, b), c)),
        Kind::MaxMin => v.visit(|a: F, b: F, c: F| min(max(a, b), c)),
        Kind::Compare => v.visit(comparison::<F>(inst.form().condition())),
        Kind::Scale => v.visit(move |a: F, power: i32| {
            F::from_f64(rounder.scale(a.to_f64(), if F::BITS == 16 { (power as i16).into() } else { power }))
        }),
        Kind::Fraction => v.visit(fraction::<F>),
        Kind::Mantissa => v.visit(|a: F| split(a).0),
        Kind::Exponent => v.visit(|a: F| split(a).1 as u32 & u32::MAX >> if F::BITS == 16 { 16 } else { 0 }),
        Kind::Whole(function) => v.visit(move |a: F| F::from_f64(function(a.to_f64()))),
        Kind::Approximate(function) => v.visit(move |a: F| {
            // The f32 unit has no denormals.
            let flushed = |x: f64| if F::BITS == 32 && x.abs() < F::MIN_NORMAL { 0f64.copysign(x) } else { x };
            F::from_f64(flushed(function(flushed(a.to_f64()))))
        }),
        Kind::FixUpDivision => v.visit(division::fix_up::<F>),
    }
}

/// The host's own instructions in the usual mode, and integer arithmetic in any other.
pub(super) fn arithmetic<F: Float, V: Visitor>(operation: Arithmetic, rounder: Rounder, v: V) -> V::Output {
    let exactly: fn(Rounder, f64, f64) -> f64 = match (operation, rounder.is_usual()) {
        (Arithmetic::Min, _) => return v.visit(min::<F>),
        (Arithmetic::Max, _) => return v.visit(max::<F>),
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
