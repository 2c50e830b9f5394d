//! Floats as graphics once wanted them: with no denormals, few infinities, and zero times anything being zero.

use wavesmith_isa::Op;

use super::rounder;
use crate::float::{Float, flush};
use crate::geometry::cube;
use crate::soft::Rounder;
use crate::{Half, Mode, Visitor};

/// `a * b + c` with the product rounded too, and with no denormals whatever the mode.
fn unfused<F: Float>(rounder: Rounder, a: F, b: F, c: F) -> F {
    let flushed = |x: f64| if x.abs() < F::MIN_NORMAL { 0f64.copysign(x) } else { x };
    let product = flushed(rounder.mul(flushed(a.to_f64()), flushed(b.to_f64())));
    F::from_f64(flushed(rounder.add(product, flushed(c.to_f64()))))
}

/// An approximation whose infinities give way to `limit`.
fn limited<F: Float>(function: fn(f64) -> f64, limit: f64) -> impl Fn(F) -> F + Copy {
    move |a| {
        let result = super::float::approximate(function, a).to_f64();
        F::from_f64(if result.is_infinite() { limit.copysign(result) } else { result })
    }
}

pub(super) fn legacy<V: Visitor>(op: Op, mode: Mode, v: V) -> Option<V::Output> {
    use Op::*;
    let (single, half, largest) = (rounder(mode, 32), rounder(mode, 16), f32::MAX.into());
    let has_zero = |a: f32, b: f32| (a == 0.0) | (b == 0.0);
    let product =
        move |a: f32, b: f32| if has_zero(a, b) { 0.0 } else { f32::from_f64(single.mul(a.into(), b.into())) };
    let reciprocal_root = |x: f64| x.sqrt().recip();
    Some(match op {
        VMadF32 | VMacF32 | VMadakF32 | VMadmkF32 | VMadMixF32 | VMadMixloF16 | VMadMixhiF16 => match single.is_usual()
        {
            true => v.visit(|a: f32, b: f32, c: f32| flush(flush(flush(a) * flush(b)).add(flush(c)))),
            false => v.visit(move |a: f32, b: f32, c: f32| unfused(single, a, b, c)),
        },
        VMadF16 | VMacF16 | VMadakF16 | VMadmkF16 => v.visit(move |a: Half, b: Half, c: Half| unfused(half, a, b, c)),
        VMulLegacyF32 if single.is_usual() => {
            v.visit(move |a: f32, b: f32| if has_zero(a, b) { 0.0 } else { a.mul(b) })
        }
        VMulLegacyF32 => v.visit(product),
        VMadLegacyF32 | VMacLegacyF32 => {
            v.visit(
                move |a: f32, b: f32, c: f32| {
                    if has_zero(flush(a), flush(b)) { unfused(single, 0.0, 0.0, c) } else { unfused(single, a, b, c) }
                },
            )
        }
        VFmaLegacyF32 | VFmacLegacyF32 => {
            v.visit(
                move |a: f32, b: f32, c: f32| {
                    if has_zero(a, b) { c } else { f32::from_f64(single.fma(a.into(), b.into(), c.into())) }
                },
            )
        }
        VMullitF32 => {
            v.visit(move |a: f32, b: f32, c: f32| if b > f32::MIN && c > 0.0 { product(a, b) } else { f32::MIN })
        }
        VMinLegacyF32 => v.visit(|a: f32, b: f32| if a < b { a } else { b }),
        VMaxLegacyF32 => v.visit(|a: f32, b: f32| if a >= b { a } else { b }),

        VRcpClampF32 => v.visit(limited::<f32>(f64::recip, largest)),
        VRcpClampF64 => v.visit(limited::<f64>(f64::recip, f64::MAX)),
        VRcpLegacyF32 => v.visit(limited::<f32>(f64::recip, 0.0)),
        VRsqClampF32 => v.visit(limited::<f32>(reciprocal_root, largest)),
        VRsqClampF64 => v.visit(limited::<f64>(reciprocal_root, f64::MAX)),
        VRsqLegacyF32 => v.visit(limited::<f32>(reciprocal_root, 0.0)),
        VLogClampF32 => v.visit(limited::<f32>(libm::log2, largest)),

        VCubeidF32 => v.visit(|x: f32, y: f32, z: f32| cube(x, y, z)[0]),
        VCubescF32 => v.visit(|x: f32, y: f32, z: f32| cube(x, y, z)[1]),
        VCubetcF32 => v.visit(|x: f32, y: f32, z: f32| cube(x, y, z)[2]),
        VCubemaF32 => v.visit(|x: f32, y: f32, z: f32| cube(x, y, z)[3].mul(2.0)),
        _ => return None,
    })
}
