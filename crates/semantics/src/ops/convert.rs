//! Conversions. From float to integer they truncate and saturate, and a NaN gives 0, as Rust's `as` does.

use wavesmith_isa::Op;

use super::rounder;
use crate::float::Float;
use crate::half::narrow;
use crate::soft::Rounder;
use crate::{Half, Mode, Rounding, Value, Visitor};

/// To a format that may not hold the value exactly.
fn rounded<From: Value + Into<f64> + 'static, To: Float, V: Visitor>(mode: Mode, v: V) -> V::Output {
    match rounder(mode, To::BITS) {
        rounder if rounder.is_usual() => v.visit(|a: From| To::from_f64(a.into())),
        rounder => v.visit(move |a: From| To::from_f64(rounder.round(a.into()))),
    }
}

fn byte_as_f32(index: u32) -> impl Fn(u32) -> f32 + Copy {
    move |a| f32::from((a >> (8 * index)) as u8)
}

pub(super) fn convert<V: Visitor>(op: Op, mode: Mode, v: V) -> Option<V::Output> {
    use Op::*;
    Some(match op {
        VCvtF32I32 => rounded::<i32, f32, V>(mode, v),
        VCvtF32U32 => rounded::<u32, f32, V>(mode, v),
        VCvtF32F64 => rounded::<f64, f32, V>(mode, v),
        VCvtF16F32 => rounded::<f32, Half, V>(mode, v),
        VCvtF16I16 => rounded::<i16, Half, V>(mode, v),
        VCvtF16U16 => rounded::<u16, Half, V>(mode, v),
        VCvtF32F16 => v.visit(|a: Half| a.0),
        VCvtF64F32 => v.visit(|a: f32| f64::from_f64(a.into())),
        VCvtF64I32 => v.visit(|a: i32| f64::from(a)),
        VCvtF64U32 => v.visit(|a: u32| f64::from(a)),
        VCvtF32Ubyte0 => v.visit(byte_as_f32(0)),
        VCvtF32Ubyte1 => v.visit(byte_as_f32(1)),
        VCvtF32Ubyte2 => v.visit(byte_as_f32(2)),
        VCvtF32Ubyte3 => v.visit(byte_as_f32(3)),

        VCvtI32F32 => v.visit(|a: f32| a as i32),
        VCvtU32F32 => v.visit(|a: f32| a as u32),
        VCvtI32F64 => v.visit(|a: f64| a as i32),
        VCvtU32F64 => v.visit(|a: f64| a as u32),
        VCvtI16F16 => v.visit(|a: Half| a.0 as i16),
        VCvtU16F16 => v.visit(|a: Half| a.0 as u16),
        VCvtFloorI32F32 => v.visit(|a: f32| a.floor() as i32),
        VCvtNearestI32F32 => v.visit(|a: f32| (f64::from(a) + 0.5).floor() as i32),

        VPackB32F16 => v.visit(|low: u32, high: u32| low & 0xffff | high << 16),
        VCvtPkU16U32 => v.visit(|low: u32, high: u32| low.min(0xffff) | high.min(0xffff) << 16),
        VCvtPkI16I32 => {
            v.visit(|low: i32, high: i32| low.clamp(-0x8000, 0x7fff) & 0xffff | high.clamp(-0x8000, 0x7fff) << 16)
        }
        VCvtPkRtzF16F32 => v.visit(|low: f32, high: f32| {
            let half = |a: f32| narrow(f32::from_f64(Rounder::new(16, Rounding::TowardZero).round(a.into())).to_bits());
            half(low) | half(high) << 16
        }),
        _ => return None,
    })
}
