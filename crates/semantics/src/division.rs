//! The three helpers around the Newton-Raphson steps of a division.

use crate::float::Float;
use crate::soft::Rounder;

/// The power of two by which operands are moved out of harm's way.
fn shift<F: Float>() -> i32 {
    2 * F::BITS as i32
}

fn exponent<F: Float>(value: F) -> i32 {
    libm::ilogb(value.to_f64().abs().max(F::MIN_NORMAL / 2.0)).min(1024)
}

/// Scales `value`, which is the denominator or the numerator, so that no step of the division meets a denormal. The
/// flag says that the two were scaled differently, which [`fused_and_rescaled`] must undo.
pub(crate) fn scale<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let (n, d) = (numerator.to_f64(), denominator.to_f64());
    let (huge_quotient, tiny_numerator) = if F::BITS == 32 { (96, 23) } else { (768, 53) };
    let is_tiny = |value: f64| value.abs() < F::MIN_NORMAL;
    let only_if = |operand: F, power| if value == operand { power } else { 0 };
    let (power, is_uneven) = match () {
        () if n == 0.0 || d == 0.0 => return (F::from_f64(f64::NAN), false),
        () if exponent(numerator) - exponent(denominator) >= huge_quotient => {
            (only_if(denominator, shift::<F>()), true)
        }
        () if is_tiny(d) => (shift::<F>(), false),
        () if is_tiny(1.0 / d) && is_tiny(n / d) => (only_if(denominator, -shift::<F>()), true),
        () if is_tiny(1.0 / d) => (-shift::<F>(), false),
        () if is_tiny(n / d) => (only_if(numerator, shift::<F>()), true),
        () if exponent(numerator) < libm::ilogb(F::MIN_NORMAL) + tiny_numerator => (shift::<F>(), false),
        () => (0, false),
    };
    (F::from_f64(libm::scalbn(value.to_f64(), power)), is_uneven)
}

/// The last step. `c` is the quotient so far, so its size says which way it was scaled.
pub(crate) fn fused_and_rescaled<F: Float>(a: F, b: F, c: F, is_uneven: bool, rounder: Rounder) -> F {
    let power = match is_uneven {
        false if rounder.is_usual() => return a.fma(b, c),
        false => 0,
        true if c.to_f64().abs() >= 1.0 => shift::<F>(),
        true => -shift::<F>(),
    };
    F::from_f64(rounder.scaled_fma(a.to_f64(), b.to_f64(), c.to_f64(), power))
}

/// Gives the quotient its sign, and replaces it where the operands were special or the steps overflowed.
pub(crate) fn fix_up<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let (n, d) = (numerator.to_f64(), denominator.to_f64());
    let gap = exponent(numerator) - exponent(denominator);
    let is_special = |value: f64| value == 0.0 || !value.is_finite();
    let magnitude = match () {
        () if is_special(n) || is_special(d) => n / d,
        () if F::BITS > 16 && gap < if F::BITS == 32 { -150 } else { -1075 } => 0.0,
        () if quotient.is_nan() => f64::INFINITY,
        () => quotient.to_f64(),
    };
    F::from_f64(magnitude.copysign(if numerator.is_negative() == denominator.is_negative() { 1.0 } else { -1.0 }))
}
