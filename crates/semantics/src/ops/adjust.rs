//! What modifiers and the mode do to a source on its way in, and to a result on its way out.

use super::convert::rounded;
use crate::float::{Float, clamp};
use crate::word::Sign::Signed;
use crate::word::{Bits, Condition, Pair, Sign, Word};
use crate::{Half, Mode, Visitor, formula};

/// How one half of a packed result gets its half of a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pick {
    /// 0 or 16.
    pub shift: u32,
    /// The sign bit of an f16, or 0.
    pub flip: u32,
}

impl Pick {
    /// The half is in the low 16 bits of the result, and the rest can be anything.
    #[inline(always)]
    pub fn of<T: Bits>(self, word: Word<T>) -> Word<T> {
        word >> self.shift ^ self.flip
    }
}

/// A lane function that is no instruction's own. It takes one source, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Adjustment {
    Copy,
    /// Brings some bits down, and extends them.
    Extract {
        low: u32,
        width: u32,
        sign: Sign,
    },
    /// Puts the low bits of the first source in a field, extended upward. Of that it takes some bits, and it keeps some
    /// of the second source's.
    Insert {
        low: u32,
        width: u32,
        taken: u32,
        kept: u32,
    },
    /// Keeps some bits and then flips some, which is what `abs` and `neg` do.
    Mask {
        kept: u32,
        flipped: u32,
    },
    MaskPair {
        kept: [u32; 2],
        flipped: [u32; 2],
    },
    /// Makes a low and a high half, each of either half of the source.
    Arrange([Pick; 2]),
    /// Turns denormals into zeros of their sign. Both halves of a register of f16 are flushed.
    Flush {
        bits: u16,
    },
    /// The output multiplier.
    Scale {
        bits: u16,
        factor: f32,
    },
    /// To the range from 0 to 1.
    Clamp {
        bits: u16,
    },
    /// From f16 to f32.
    Widen,
    /// From f32 to f16, as the mode says.
    Narrow,
    /// From the lane's number and `m0`, some bits of the second plus a stride for each lane.
    LaneAddress {
        stride: u32,
        base_mask: u32,
    },
}

pub fn adjustment<V: Visitor>(adjustment: Adjustment, mode: Mode, v: V) -> V::Output {
    use Adjustment::*;
    let nan_to_zero = mode.has(Mode::DX10_CLAMP);
    match adjustment {
        Copy => v.visit(formula!(|a| a)),
        Extract { low, width, sign: Signed } => v.visit(formula!(|a| a.field(low, width, Signed))),
        Extract { low, width, .. } => v.visit(formula!(|a| a.field(low, width, Sign::Unsigned))),
        Insert { low, width, taken, kept } if taken >> low >> 1 >> (width - 1) == 0 => {
            v.visit(formula!(|new, old| new << low & taken | old & kept))
        }
        Insert { low, width, taken, kept } => {
            v.visit(formula!(|new, old| new.field(0, width, Signed) << low & taken | old & kept))
        }
        Mask { kept, flipped } => v.visit(formula!(|a| a & kept ^ flipped)),
        MaskPair { kept, flipped } => {
            v.visit(formula!(|a: Pair| Pair { low: a.low & kept[0] ^ flipped[0], high: a.high & kept[1] ^ flipped[1] }))
        }
        Arrange([low, high]) => v.visit(formula!(|a| low.of(a) & 0xffff | high.of(a) << 16)),
        Flush { bits: 16 } => v.visit(formula!(|a| flush(flush(a, 0x7c00, 0x7fff), 0x7c00 << 16, 0x7fff << 16))),
        Flush { bits: 32 } => v.visit(formula!(|a| flush(a, 0xff << 23, u32::MAX >> 1))),
        Flush { .. } => v.visit(formula!(|a: Pair| {
            let zero = Pair { low: Word::of(0), high: a.high & 1u32 << 31 };
            (a.high & 0x7ff << 20).equals(0).select_pair(zero, a)
        })),
        Scale { bits: 16, factor } => scale::<Half, V>(factor, v),
        Scale { bits: 32, factor } => scale::<f32, V>(factor, v),
        Scale { factor, .. } => scale::<f64, V>(factor, v),
        Clamp { bits: 16 } => v.visit(move |a: Half| clamp(a, nan_to_zero)),
        Clamp { bits: 32 } => v.visit(formula!(|a| {
            let is_kept = Condition(Condition::GREATER.0 | if nan_to_zero { 0 } else { Condition::UNORDERED.0 });
            let raised = a.float_compare(0.0, is_kept).select(a, 0.0);
            raised.float_compare(1.0, Condition::GREATER).select(1.0, raised)
        })),
        Clamp { .. } => v.visit(move |a: f64| clamp(a, nan_to_zero)),
        Widen => v.visit(formula!(|a| a.widen())),
        Narrow if super::rounder(mode, 16).is_usual() => {
            v.visit(formula!(|a| a.narrow().unless(a.is_nan())).otherwise(|a: f32| Half::from_f64(a.into())))
        }
        Narrow => rounded::<f32, Half, V>(mode, v),
        LaneAddress { stride, base_mask } => v.visit(formula!(|lane, m0| lane * stride + (m0 & base_mask))),
    }
}

/// Clears a float's magnitude if its exponent is zero. Both are masks.
#[inline(always)]
fn flush<T: Bits>(word: Word<T>, exponent: u32, magnitude: u32) -> Word<T> {
    (word & exponent).equals(0).select(word & !magnitude, word)
}

fn scale<F: Float, V: Visitor>(factor: f32, v: V) -> V::Output {
    // Adding zero turns -0 into +0, as hardware does.
    v.visit(move |a: F| a.mul(F::from_f64(factor.into())).add(F::from_f64(0.0)))
}
