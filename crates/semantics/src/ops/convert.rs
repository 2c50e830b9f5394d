//! Conversions. From float to integer they truncate and saturate, and a NaN gives 0, as Rust's `as` does.

use wavesmith_isa::Op;

use super::rounder;
use crate::float::Float;
use crate::half::{narrow, widen};
use crate::minifloat::nearest_bf16;
use crate::soft::Rounder;
use crate::{Half, Mode, Rounding, Value, Visitor};

/// To a format that may not hold the value exactly.
pub(super) fn rounded<From: Value + Into<f64> + 'static, To: Float, V: Visitor>(mode: Mode, v: V) -> V::Output {
    match rounder(mode, To::BITS) {
        rounder if rounder.is_usual() => v.visit(|a: From| To::from_f64(a.into())),
        rounder => v.visit(move |a: From| To::from_f64(rounder.round(a.into()))),
    }
}

fn byte_as_f32(index: u32) -> impl Fn(u32) -> f32 + Copy {
    move |a| f32::from((a >> (8 * index)) as u8)
}

/// The range from -1 to 1, in 16 bits.
fn signed_fraction(a: f32) -> u32 {
    ((f64::from(a).clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16).into()
}

fn unsigned_fraction(a: f32) -> u32 {
    ((f64::from(a) * 65535.0).round_ties_even() as u16).into()
}

fn shifted_into_bytes(least: i32, most: i32) -> impl Fn(i32, i32, u32) -> i32 + Copy {
    move |low, high, count| {
        let byte = |a: i32| a.wrapping_shr(count).clamp(least, most) & 0xff;
        byte(low) | byte(high) << 8
    }
}

pub(super) fn convert<V: Visitor>(op: Op, mode: Mode, v: V) -> Option<V::Output> {
    use Op::*;
    Some(match op {
        VCvtF32I32 | SCvtF32I32 => rounded::<i32, f32, V>(mode, v),
        VCvtF32U32 | SCvtF32U32 => rounded::<u32, f32, V>(mode, v),
        VCvtF32F64 => rounded::<f64, f32, V>(mode, v),
        VCvtF16F32 | SCvtF16F32 => rounded::<f32, Half, V>(mode, v),
        VCvtF16I16 => rounded::<i16, Half, V>(mode, v),
        VCvtF16U16 => rounded::<u16, Half, V>(mode, v),
        VCvtF32F16 | SCvtF32F16 => v.visit(|a: Half| a.0),
        SCvtHiF32F16 => v.visit(|a: u32| widen(a >> 16)),
        VCvtF32Bf16 => v.visit(|a: u32| a << 16),
        VCvtOffF32I4 => v.visit(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        VCvtF64F32 => v.visit(|a: f32| f64::from_f64(a.into())),
        VCvtF64I32 => v.visit(|a: i32| f64::from(a)),
        VCvtF64U32 => v.visit(|a: u32| f64::from(a)),
        VCvtF32Ubyte0 => v.visit(byte_as_f32(0)),
        VCvtF32Ubyte1 => v.visit(byte_as_f32(1)),
        VCvtF32Ubyte2 => v.visit(byte_as_f32(2)),
        VCvtF32Ubyte3 => v.visit(byte_as_f32(3)),

        VCvtI32F32 | SCvtI32F32 => v.visit(|a: f32| a as i32),
        VCvtU32F32 | SCvtU32F32 => v.visit(|a: f32| a as u32),
        VCvtI32F64 => v.visit(|a: f64| a as i32),
        VCvtU32F64 => v.visit(|a: f64| a as u32),
        VCvtI16F16 => v.visit(|a: Half| a.0 as i16),
        VCvtU16F16 => v.visit(|a: Half| a.0 as u16),
        VCvtFloorI32F32 => v.visit(|a: f32| a.floor() as i32),
        VCvtNearestI32F32 => v.visit(|a: f32| (f64::from(a) + 0.5).floor() as i32),

        VCvtNormI16F16 => v.visit(|a: Half| signed_fraction(a.0)),
        VCvtNormU16F16 => v.visit(|a: Half| unsigned_fraction(a.0)),
        VCvtPkNormI16F16 => v.visit(|low: Half, high: Half| signed_fraction(low.0) | signed_fraction(high.0) << 16),
        VCvtPkNormU16F16 => v.visit(|low: Half, high: Half| unsigned_fraction(low.0) | unsigned_fraction(high.0) << 16),
        VCvtPkNormI16F32 => v.visit(|low: f32, high: f32| signed_fraction(low) | signed_fraction(high) << 16),
        VCvtPkNormU16F32 => v.visit(|low: f32, high: f32| unsigned_fraction(low) | unsigned_fraction(high) << 16),
        VCvtPkI16F32 => {
            v.visit(|low: f32, high: f32| u32::from(low as i16 as u16) | u32::from(high as i16 as u16) << 16)
        }
        VCvtPkU16F32 => v.visit(|low: f32, high: f32| u32::from(low as u16) | u32::from(high as u16) << 16),
        VCvtPkU8F32 | VCvtPkaccumU8F32 => v.visit(|a: f32, byte: u32, old: u32| {
            old & !(0xff << (8 * (byte & 3))) | u32::from(a.round_ties_even() as u8) << (8 * (byte & 3))
        }),
        VSatPkU8I16 => v.visit(|a: i32| (a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8),
        VAshrPkU8I32 => v.visit(shifted_into_bytes(0, 255)),
        VAshrPkI8I32 => v.visit(shifted_into_bytes(-128, 127)),
        VCvtPkF16F32 => {
            let saturates = mode.has(Mode::F16_OVERFLOW);
            let half =
                move |a: f32| narrow(if saturates && a.is_finite() { a.clamp(-65504.0, 65504.0) } else { a }.to_bits());
            v.visit(move |low: f32, high: f32| half(low) | half(high) << 16)
        }
        VCvtPkBf16F32 => v.visit(|low: f32, high: f32| nearest_bf16(low) | nearest_bf16(high) << 16),
        VPackB32F16 => v.visit(|low: u32, high: u32| low & 0xffff | high << 16),
        VCvtPkU16U32 => v.visit(|low: u32, high: u32| low.min(0xffff) | high.min(0xffff) << 16),
        VCvtPkI16I32 => {
            v.visit(|low: i32, high: i32| low.clamp(-0x8000, 0x7fff) & 0xffff | high.clamp(-0x8000, 0x7fff) << 16)
        }
        VCvtPkRtzF16F32 | SCvtPkRtzF16F32 => v.visit(|low: f32, high: f32| {
            let half = |a: f32| narrow(f32::from_f64(Rounder::new(16, Rounding::TowardZero).round(a.into())).to_bits());
            half(low) | half(high) << 16
        }),
        _ => return None,
    })
}
