//! The types that lane functions take and give, and how they sit in 32-bit registers.

use crate::Half;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// There is no operand in this position.
    None,
    /// A lane's bit of a mask, or `scc`. As a word it is all zeros or all ones.
    Bit,
    /// An f16. As a word it has been widened to f32, and is narrowed to nearest afterwards.
    Half,
    Word,
    Double,
}

pub trait Value: Copy {
    const WIDTH: Width;

    fn from_words(low: u32, high: u32) -> Self;

    fn to_words(self) -> (u32, u32);
}

macro_rules! values {
    ($($type:ty: $width:ident, |$low:pat_param, $high:pat_param| $from:expr, |$value:pat_param| $to:expr;)*) => {$(
        impl Value for $type {
            const WIDTH: Width = Width::$width;

            #[inline(always)]
            fn from_words($low: u32, $high: u32) -> Self {
                $from
            }

            #[inline(always)]
            fn to_words(self) -> (u32, u32) {
                let $value = self;
                $to
            }
        }

        impl Results for $type {
            type X = Self;
            type Y = ();
            type Z = ();

            #[inline(always)]
            fn split(self) -> (Self, (), ()) {
                (self, (), ())
            }
        }
    )*};
}

values! {
    (): None, |_, _| {}, |()| (0, 0);
    bool: Bit, |low, _| low != 0, |bit| (u32::from(bit).wrapping_neg(), 0);
    u16: Word, |low, _| low as u16, |value| (value.into(), 0);
    i16: Word, |low, _| low as i16, |value| ((value as u16).into(), 0);
    u32: Word, |low, _| low, |value| (value, 0);
    i32: Word, |low, _| low as i32, |value| (value as u32, 0);
    f32: Word, |low, _| f32::from_bits(low), |value| (value.to_bits(), 0);
    Half: Half, |low, _| Half(f32::from_bits(low)), |value| (value.0.to_bits(), 0);
    u64: Double, |low, high| u64::from(high) << 32 | u64::from(low), |value| (value as u32, (value >> 32) as u32);
    i64: Double, |low, high| u64::from_words(low, high) as i64, |value| (value as u64).to_words();
    f64: Double, |low, high| f64::from_bits(u64::from_words(low, high)), |value| value.to_bits().to_words();
    [u32; 2]: Double, |low, high| [low, high], |[low, high]| (low, high);
}

/// One, two or three values, in the order of an operation's results.
pub trait Results {
    type X: Value;
    type Y: Value;
    type Z: Value;

    fn split(self) -> (Self::X, Self::Y, Self::Z);
}

impl<X: Value, Y: Value> Results for (X, Y) {
    type X = X;
    type Y = Y;
    type Z = ();

    #[inline(always)]
    fn split(self) -> (X, Y, ()) {
        (self.0, self.1, ())
    }
}

impl<X: Value, Y: Value, Z: Value> Results for (X, Y, Z) {
    type X = X;
    type Y = Y;
    type Z = Z;

    #[inline(always)]
    fn split(self) -> Self {
        self
    }
}

/// A function of one to four values, seen as a function of four. `Sources` only tells the implementations apart.
pub trait LaneFn<Sources>: Copy + 'static {
    type A: Value;
    type B: Value;
    type C: Value;
    type D: Value;
    type Out: Results;

    fn call(self, a: Self::A, b: Self::B, c: Self::C, d: Self::D) -> Self::Out;
}

macro_rules! lane_fn {
    ($($used:ident $name:ident),*; $($unused:ident),*) => {
        impl<F, $($used: Value,)* Out: Results> LaneFn<($($used,)*)> for F
        where
            F: Fn($($used),*) -> Out + Copy + 'static,
        {
            $(type $used = $used;)*
            $(type $unused = ();)*
            type Out = Out;

            #[inline(always)]
            fn call(self, $($name: $used,)* $((): Self::$unused),*) -> Out {
                self($($name),*)
            }
        }
    };
}

lane_fn!(A a; B, C, D);
lane_fn!(A a, B b; C, D);
lane_fn!(A a, B b, C c; D);
lane_fn!(A a, B b, C c, D d;);

/// Does something with an operation's lane function, such as building a handler around it.
pub trait Visitor {
    type Output;

    fn visit<Sources: 'static, F: LaneFn<Sources>>(self, function: F) -> Self::Output;
}
