//! Words of 32 bits, and the primitives that formulas are made of.
//!
//! A [`Word`] holds either a number, in which case its operators compute, or a [`Node`](crate::Node), in which case they
//! record what is to be computed. So one formula serves the interpreter and the translator.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use crate::Rounding;
use crate::half::{narrow, widen};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// The outcomes for which a comparison is true, with a bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition(pub u8);

impl Condition {
    pub const LESS: Self = Self(1);
    pub const EQUAL: Self = Self(2);
    pub const AT_MOST: Self = Self(3);
    pub const GREATER: Self = Self(4);
    pub const UNEQUAL: Self = Self(5);
    pub const AT_LEAST: Self = Self(6);
    pub const UNORDERED: Self = Self(8);

    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let includes = |outcome: Self| self.0 & outcome.0 != 0;
        let less = a < b;
        let equal = a == b;
        let greater = a > b;
        less & includes(Self::LESS)
            | equal & includes(Self::EQUAL)
            | greater & includes(Self::GREATER)
            | !(less | equal | greater) & includes(Self::UNORDERED)
    }
}

/// An operation that hosts have on vectors, or nearly. It takes up to three words, and a bit is a word of all zeros or
/// all ones.
///
/// Where an f32 result is a NaN, its sign and payload are the host's, so a formula must not return it unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Add,
    Sub,
    Mul,
    MulHigh(Sign),
    And,
    Or,
    Xor,
    /// Shifts take the low five bits of their count.
    ShiftLeft,
    ShiftRight(Sign),
    Min(Sign),
    Max(Sign),
    /// Each byte of the second word picks a byte of the first by its low two bits, or zero if its top bit is set. Its
    /// other bits must be clear.
    PickBytes,
    /// The third word plus the four products of the bytes of the other two.
    DotBytes(Sign, Sign),
    Compare(Sign, Condition),
    /// This and the next two take bits and give a bit.
    BitAnd,
    BitOr,
    BitXor,
    /// Takes a bit and two words, and gives the first word if the bit is set and else the second.
    Select,
    /// This and the next four round to nearest, and keep denormals.
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    FloatFma,
    FloatCompare(Condition),
    /// Rounds an f32 to a whole number, which stays an f32.
    Round(Rounding),
    /// Converts an i32 to the nearest f32.
    ToFloat,
    /// Converts an f32 to an i32, toward zero. A NaN, or a number that does not fit, gives the least i32.
    ToInteger,
    /// Converts the f16 in the low half to an f32. A NaN keeps its payload, and is quieted.
    Widen,
    /// Converts an f32 to the nearest f16, in the low half. A NaN keeps the top of its payload, and is quieted.
    Narrow,
}

impl Primitive {
    /// How many operands it takes.
    pub fn arity(self) -> usize {
        match self {
            Self::Round(_) | Self::ToFloat | Self::ToInteger | Self::Widen | Self::Narrow => 1,
            Self::DotBytes(..) | Self::Select | Self::FloatFma => 3,
            _ => 2,
        }
    }

    /// Computes the primitive on numbers. This defines what translated code must give.
    ///
    /// Each caller names one primitive, so inlining leaves one arm. A debug build would keep every arm in every caller.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn evaluate(self, [a, b, c]: [u32; 3]) -> u32 {
        use Sign::{Signed, Unsigned};
        let float = f32::from_bits;
        let bit = |is_set: bool| u32::from(is_set).wrapping_neg();
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh(Unsigned) => ((u64::from(a) * u64::from(b)) >> 32) as u32,
            Self::MulHigh(Signed) => ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32,
            Self::And | Self::BitAnd => a & b,
            Self::Or | Self::BitOr => a | b,
            Self::Xor | Self::BitXor => a ^ b,
            Self::ShiftLeft => a.wrapping_shl(b),
            Self::ShiftRight(Unsigned) => a.wrapping_shr(b),
            Self::ShiftRight(Signed) => (a as i32).wrapping_shr(b) as u32,
            Self::Min(Unsigned) => a.min(b),
            Self::Min(Signed) => (a as i32).min(b as i32) as u32,
            Self::Max(Unsigned) => a.max(b),
            Self::Max(Signed) => (a as i32).max(b as i32) as u32,
            Self::PickBytes => pick_byte(a, b, 0) | pick_byte(a, b, 8) | pick_byte(a, b, 16) | pick_byte(a, b, 24),
            Self::DotBytes(of_a, of_b) => {
                let product = |shift| byte(a, shift, of_a).wrapping_mul(byte(b, shift, of_b));
                c.wrapping_add(product(0)).wrapping_add(product(8)).wrapping_add(product(16)).wrapping_add(product(24))
            }
            Self::Compare(Unsigned, condition) => bit(condition.holds(a, b)),
            Self::Compare(Signed, condition) => bit(condition.holds(a as i32, b as i32)),
            Self::Select if a != 0 => b,
            Self::Select => c,
            Self::FloatAdd => (float(a) + float(b)).to_bits(),
            Self::FloatSub => (float(a) - float(b)).to_bits(),
            Self::FloatMul => (float(a) * float(b)).to_bits(),
            Self::FloatDiv => (float(a) / float(b)).to_bits(),
            Self::FloatFma => float(a).mul_add(float(b), float(c)).to_bits(),
            Self::FloatCompare(condition) => bit(condition.holds(float(a), float(b))),
            Self::Round(Rounding::NearestEven) => float(a).round_ties_even().to_bits(),
            Self::Round(Rounding::Up) => float(a).ceil().to_bits(),
            Self::Round(Rounding::Down) => float(a).floor().to_bits(),
            Self::Round(Rounding::TowardZero) => float(a).trunc().to_bits(),
            Self::ToFloat => (a as i32 as f32).to_bits(),
            Self::ToInteger => truncate(a),
            Self::Widen => widen(a),
            Self::Narrow => narrow(a),
        }
    }
}

#[inline(always)]
fn pick_byte(word: u32, selectors: u32, shift: u32) -> u32 {
    let selector = selectors >> shift;
    let picked = word >> (8 * (selector & 3)) & 0xff;
    if selector & 0x80 == 0 { picked << shift } else { 0 }
}

#[inline(always)]
fn byte(word: u32, shift: u32, sign: Sign) -> u32 {
    // Flipping the sign bit and then subtracting it sign-extends the byte.
    let sign_bit = if sign == Sign::Signed { 0x80 } else { 0 };
    (word >> shift & 0xff ^ sign_bit).wrapping_sub(sign_bit)
}

/// Converts an f32 to an i32, toward zero. It works on the bits, since a cast saturates and so does not vectorise.
#[inline(always)]
fn truncate(bits: u32) -> u32 {
    const TWO_TO_THE_31: u32 = 127 + 31;
    let exponent = bits >> 23 & 0xff;
    let magnitude = (bits << 8 | 1 << 31).unbounded_shr(TWO_TO_THE_31.wrapping_sub(exponent));
    let signed = if bits >> 31 == 1 { magnitude.wrapping_neg() } else { magnitude };
    if exponent < TWO_TO_THE_31 { signed } else { 1 << 31 }
}

/// What a word holds: a number, or something that stands for one.
pub trait Bits: Copy {
    fn constant(bits: u32) -> Self;

    /// Applies a primitive. Operands that it does not take can be anything.
    fn apply(primitive: Primitive, operands: [Self; 3]) -> Self;
}

impl Bits for u32 {
    #[inline(always)]
    fn constant(bits: u32) -> Self {
        bits
    }

    #[inline(always)]
    fn apply(primitive: Primitive, operands: [Self; 3]) -> Self {
        primitive.evaluate(operands)
    }
}

/// An integer or an f32. Its operators wrap, and `>>` fills with zeros.
#[derive(Clone, Copy, Debug)]
pub struct Word<T>(pub T);

/// A lane's bit of a mask, or `scc`.
#[derive(Clone, Copy, Debug)]
pub struct Bit<T>(pub T);

/// A 64-bit value as two separate words, as registers hold it, since hosts are slow to join and split lanes.
#[derive(Clone, Copy, Debug)]
pub struct Pair<T> {
    pub low: Word<T>,
    pub high: Word<T>,
}

impl<T: Bits> From<u32> for Word<T> {
    #[inline(always)]
    fn from(bits: u32) -> Self {
        Self(T::constant(bits))
    }
}

impl<T: Bits> From<f32> for Word<T> {
    #[inline(always)]
    fn from(number: f32) -> Self {
        number.to_bits().into()
    }
}

impl<T: Bits> From<i32> for Word<T> {
    #[inline(always)]
    fn from(number: i32) -> Self {
        (number as u32).into()
    }
}

impl<T: Bits> From<bool> for Bit<T> {
    #[inline(always)]
    fn from(is_set: bool) -> Self {
        Self(T::constant(u32::from(is_set).wrapping_neg()))
    }
}

macro_rules! operators {
    ($type:ident: $($trait:ident $method:ident $primitive:expr;)*) => {$(
        impl<T: Bits, Other: Into<Self>> $trait<Other> for $type<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Other) -> Self {
                Self(T::apply($primitive, [self.0, other.into().0, self.0]))
            }
        }
    )*};
}

operators! { Word:
    Add add Primitive::Add;
    Sub sub Primitive::Sub;
    Mul mul Primitive::Mul;
    BitAnd bitand Primitive::And;
    BitOr bitor Primitive::Or;
    BitXor bitxor Primitive::Xor;
    Shl shl Primitive::ShiftLeft;
    Shr shr Primitive::ShiftRight(Sign::Unsigned);
}

operators! { Bit:
    BitAnd bitand Primitive::BitAnd;
    BitOr bitor Primitive::BitOr;
    BitXor bitxor Primitive::BitXor;
}

impl<T: Bits> Not for Word<T> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ u32::MAX
    }
}

impl<T: Bits> Not for Bit<T> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ true
    }
}

/// Methods that apply a primitive to the word and to any others.
macro_rules! methods {
    ($($(#[$doc:meta])* fn $name:ident($($other:ident),* $(; $($setting:ident: $type:ty),*)?) -> $result:ident = $primitive:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, $($other: impl Into<Self>,)* $($($setting: $type),*)?) -> $result<T> {
            let [a, b, c, ..] = [self.0, $($other.into().0,)* self.0, self.0];
            $result(T::apply($primitive, [a, b, c]))
        }
    )*};
}

impl<T: Bits> Word<T> {
    methods! {
        fn mul_high(other; sign: Sign) -> Word = Primitive::MulHigh(sign);
        fn shift_right(count; sign: Sign) -> Word = Primitive::ShiftRight(sign);
        fn min(other; sign: Sign) -> Word = Primitive::Min(sign);
        fn max(other; sign: Sign) -> Word = Primitive::Max(sign);
        fn pick_bytes(selectors) -> Word = Primitive::PickBytes;
        fn dot_bytes(other, addend; own: Sign, others: Sign) -> Word = Primitive::DotBytes(own, others);
        fn compare(other; sign: Sign, condition: Condition) -> Bit = Primitive::Compare(sign, condition);
        fn equals(other) -> Bit = Primitive::Compare(Sign::Unsigned, Condition::EQUAL);
        fn differs(other) -> Bit = Primitive::Compare(Sign::Unsigned, Condition::UNEQUAL);
        /// The unsigned `<`.
        fn is_below(other) -> Bit = Primitive::Compare(Sign::Unsigned, Condition::LESS);
        /// The signed `<`.
        fn is_less(other) -> Bit = Primitive::Compare(Sign::Signed, Condition::LESS);
        fn float_add(other) -> Word = Primitive::FloatAdd;
        fn float_sub(other) -> Word = Primitive::FloatSub;
        fn float_mul(other) -> Word = Primitive::FloatMul;
        fn float_div(other) -> Word = Primitive::FloatDiv;
        fn float_fma(factor, addend) -> Word = Primitive::FloatFma;
        fn float_compare(other; condition: Condition) -> Bit = Primitive::FloatCompare(condition);
        fn is_nan() -> Bit = Primitive::FloatCompare(Condition::UNORDERED);
        fn round(; rounding: Rounding) -> Word = Primitive::Round(rounding);
        fn to_float() -> Word = Primitive::ToFloat;
        fn to_integer() -> Word = Primitive::ToInteger;
        fn widen() -> Word = Primitive::Widen;
        fn narrow() -> Word = Primitive::Narrow;
    }

    #[inline(always)]
    pub fn of(constant: impl Into<Self>) -> Self {
        constant.into()
    }

    /// The `width` bits that start at bit `low`, extended. They must be within the word, and be at least one.
    #[inline(always)]
    pub fn field(self, low: u32, width: u32, sign: Sign) -> Self {
        match sign {
            Sign::Unsigned => self >> low & u32::MAX >> (32 - width),
            Sign::Signed => (self << (32 - low - width)).shift_right(32 - width, sign),
        }
    }

    /// The low 16 bits, extended.
    #[inline(always)]
    pub fn half(self, sign: Sign) -> Self {
        self.field(0, 16, sign)
    }
}

impl<T: Bits> Bit<T> {
    #[inline(always)]
    pub fn select(self, if_set: impl Into<Word<T>>, if_clear: impl Into<Word<T>>) -> Word<T> {
        Word(T::apply(Primitive::Select, [self.0, if_set.into().0, if_clear.into().0]))
    }

    #[inline(always)]
    pub fn select_pair(self, if_set: Pair<T>, if_clear: Pair<T>) -> Pair<T> {
        Pair { low: self.select(if_set.low, if_clear.low), high: self.select(if_set.high, if_clear.high) }
    }

    /// The bit as a word that is 1 or 0.
    #[inline(always)]
    pub fn to_word(self) -> Word<T> {
        self.select(1, 0)
    }
}

macro_rules! pair_operators {
    ($($trait:ident $method:ident;)*) => {$(
        impl<T: Bits> $trait for Pair<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self { low: self.low.$method(other.low), high: self.high.$method(other.high) }
            }
        }
    )*};
}

pair_operators! {
    BitAnd bitand;
    BitOr bitor;
    BitXor bitxor;
}

impl<T: Bits> Not for Pair<T> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self { low: !self.low, high: !self.high }
    }
}
