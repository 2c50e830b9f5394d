//! Half precision, computed in f32.

/// An f16 operand widened to f32, or an f32 that gives the right f16 result when it is rounded to nearest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Half(pub f32);

/// The f32 bits of the f16 in the low half of a word. A NaN is quieted. It has no branches, so that it vectorises.
#[inline(always)]
pub fn widen(word: u32) -> u32 {
    let magnitude = word & 0x7fff;
    let rebiased = (magnitude << 13) + (if magnitude >= 0x7c00 { 255 - 31 } else { 127 - 15 } << 23);
    let denormal = (magnitude as i32 as f32 / 16_777_216.0).to_bits();
    (word & 0x8000) << 16 | if magnitude < 0x400 { denormal } else { rebiased | u32::from(magnitude > 0x7c00) << 22 }
}

/// The f16 nearest to an f32, in the low half of a word. A NaN is quieted. It has no branches either.
#[inline(always)]
pub fn narrow(word: u32) -> u32 {
    let magnitude = word & 0x7fff_ffff;
    let normal = (magnitude + 0xfff + (magnitude >> 13 & 1)).wrapping_sub((127 - 15) << 23) >> 13;
    // Next to a half, an f32's last bit is worth as much as a denormal f16's.
    let denormal = (f32::from_bits(magnitude) + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let number = if magnitude < (127 - 14) << 23 { denormal } else { normal.min(0x7c00) };
    word >> 16 & 0x8000 | if magnitude > 0xff << 23 { 0x7e00 | magnitude >> 13 & 0x3ff } else { number }
}

/// `a + b` rounded to odd: if the sum is inexact its last bit is set. Rounding that again to f16 is then the same as
/// rounding the exact sum once.
#[inline(always)]
pub(crate) fn sum_to_odd(a: f32, b: f32) -> f32 {
    let sum = a + b;
    let from_b = sum - a;
    let error = (a - (sum - from_b)) + (b - from_b);
    // With an infinity the error is NaN, which compares as exact.
    let inexact = u32::from(error.abs() > 0.0);
    let overshot = (error.to_bits() ^ sum.to_bits()) >> 31;
    f32::from_bits(sum.to_bits().wrapping_sub(inexact & overshot) | inexact)
}
