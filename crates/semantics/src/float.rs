//! Float operations, written once for the three widths.
//!
//! Hosts differ in the sign and payload of the NaNs that they make, so every NaN that arithmetic gives is the one
//! positive quiet NaN.

use crate::half::sum_to_odd;
use crate::{Half, Results, Value};

pub trait Float: Value + Results + PartialOrd + Send + Sync + 'static {
    const BITS: u32;
    const MIN_NORMAL: f64;

    fn to_f64(self) -> f64;

    /// Rounds to nearest, but for a [`Half`], which must be exact or have room for a second rounding.
    fn from_f64(value: f64) -> Self;

    /// These round to nearest.
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;

    fn neg(self) -> Self;
    fn is_nan(self) -> bool;
    fn is_negative(self) -> bool;
}

macro_rules! host_float {
    ($type:ident, $bits:literal, $nan:literal) => {
        impl Float for $type {
            const BITS: u32 = $bits;
            const MIN_NORMAL: f64 = $type::MIN_POSITIVE as f64;

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                (value as $type).canonical()
            }

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                (self + other).canonical()
            }

            #[inline(always)]
            fn mul(self, other: Self) -> Self {
                (self * other).canonical()
            }

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend).canonical()
            }

            #[inline(always)]
            fn neg(self) -> Self {
                -self
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }

            #[inline(always)]
            fn is_negative(self) -> bool {
                self.is_sign_negative()
            }
        }

        impl Canonical for $type {
            #[inline(always)]
            fn canonical(self) -> Self {
                $type::from_bits(if self.is_nan() { $nan } else { self.to_bits() })
            }
        }
    };
}

pub(crate) trait Canonical {
    fn canonical(self) -> Self;
}

host_float!(f32, 32, 0x7fc0_0000);
host_float!(f64, 64, 0x7ff8_0000_0000_0000);

/// A product of two f16 is exact in f32, and a sum has enough spare bits to round twice.
impl Float for Half {
    const BITS: u32 = 16;
    const MIN_NORMAL: f64 = 1.0 / 16384.0;

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.0.into()
    }

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self(f32::from_f64(value))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.add(other.0))
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0.mul(other.0))
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        Self(sum_to_odd(self.0 * factor.0, addend.0).canonical())
    }

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.0.is_nan()
    }

    #[inline(always)]
    fn is_negative(self) -> bool {
        self.0.is_sign_negative()
    }
}

/// The smaller, where -0 is below +0 and a NaN loses to a number.
#[inline(always)]
pub(crate) fn min<F: Float>(a: F, b: F) -> F {
    if b.is_nan() | (a < b) | (a == b) & a.is_negative() { a } else { b }
}

#[inline(always)]
pub(crate) fn max<F: Float>(a: F, b: F) -> F {
    if b.is_nan() | (a > b) | (a == b) & b.is_negative() { a } else { b }
}

/// Into 0 to 1. A NaN becomes 0 or stays, as the mode says.
#[inline(always)]
pub fn clamp<F: Float>(value: F, nan_to_zero: bool) -> F {
    if value.is_nan() & !nan_to_zero { value } else { min(max(value, F::from_f64(0.0)), F::from_f64(1.0)) }
}

/// A denormal becomes a zero of its sign. `sign` and `exponent` are the masks of those fields in `bits`.
#[inline(always)]
pub fn flush_bits(bits: u32, sign: u32, exponent: u32) -> u32 {
    if bits & exponent == 0 { bits & sign } else { bits }
}

#[inline(always)]
pub(crate) fn flush(value: f32) -> f32 {
    f32::from_bits(flush_bits(value.to_bits(), 1 << 31, 0xff << 23))
}

/// Whether `bits`, a float with fields of these widths, is of a class that `classes` has the bit of. From bit 0:
/// signalling NaN, quiet NaN, then minus infinity, normal, denormal and zero, then the same four mirrored.
#[inline(always)]
pub(crate) fn is_of_class(bits: u64, exponent_bits: u32, fraction_bits: u32, classes: u32) -> bool {
    let fraction = bits & ((1 << fraction_bits) - 1);
    let (exponent, all_ones) = (bits >> fraction_bits & ((1 << exponent_bits) - 1), (1 << exponent_bits) - 1);
    let negative = bits >> (fraction_bits + exponent_bits) & 1 == 1;
    let from_zero = if exponent == 0 { u32::from(fraction != 0) } else { 2 + u32::from(exponent == all_ones) };
    let class = match () {
        () if exponent == all_ones && fraction != 0 => (fraction >> (fraction_bits - 1)) as u32,
        () if negative => 5 - from_zero,
        () => 6 + from_zero,
    };
    classes >> class & 1 == 1
}

/// The part above the floor, which never rounds up to 1.
pub(crate) fn fraction<F: Float>(value: F) -> F {
    let below_one = 1.0 - libm::scalbn(1.0, -[11, 24, 53][F::BITS as usize / 32]);
    let part = value.to_f64() - value.to_f64().floor();
    F::from_f64(if part > below_one { below_one } else { part })
}

/// The mantissa from a half up to 1, and the exponent, which is 0 for an infinity or NaN.
pub(crate) fn split<F: Float>(value: F) -> (F, i32) {
    let (mantissa, exponent) = libm::frexp(value.to_f64());
    (F::from_f64(mantissa), if mantissa.is_finite() { exponent } else { 0 })
}

/// One step of Newton's method takes the quotient to within a hair of half a unit, at a third of the cost of f64.
#[inline(always)]
pub(crate) fn reciprocal_root(value: f32) -> f32 {
    let x = flush(value);
    let guess = x.sqrt().recip();
    let high = -x * guess;
    let error = (-x).mul_add(guess, -high).mul_add(guess, high.mul_add(guess, 1.0));
    let better = (guess * 0.5).mul_add(error, guess);
    // Zero and infinity have no error to correct.
    if better.is_nan() { guess } else { better }.canonical()
}

/// The sine of this many whole turns. Reducing first keeps multiples of a half turn exact.
pub(crate) fn sine(turns: f64) -> f64 {
    let within = turns - turns.round();
    let folded = if within.abs() > 0.25 { 0.5f64.copysign(within) - within } else { within };
    if turns == 0.0 { turns } else { libm::sin(folded * std::f64::consts::TAU) }
}

pub(crate) fn cosine(turns: f64) -> f64 {
    sine(0.25 - (turns - turns.round()).abs())
}
