//! The least and greatest of floats, worked out on their bits so that a signalling NaN stays recognisable.

use crate::{Results, Value};

/// The bits of a float.
pub(crate) trait Encoded: Value + Results + Ord + Send + Sync + 'static {
    const INFINITY: Self;
    const QUIET_NAN: Self;
    const SIGN: Self;

    fn magnitude(self) -> Self;
    fn quieted(self) -> Self;

    /// In the order of the floats, with -0 below +0.
    fn is_below(self, other: Self) -> bool;
}

macro_rules! encoded {
    ($($type:ident $signed:ident $infinity:literal $quiet_nan:literal;)*) => {$(
        impl Encoded for $type {
            const INFINITY: Self = $infinity;
            const QUIET_NAN: Self = $quiet_nan;
            const SIGN: Self = 1 << (Self::BITS - 1);

            #[inline(always)]
            fn magnitude(self) -> Self {
                self & !Self::SIGN
            }

            #[inline(always)]
            fn quieted(self) -> Self {
                self | Self::QUIET_NAN
            }

            #[inline(always)]
            fn is_below(self, other: Self) -> bool {
                let key = |bits: Self| bits as $signed ^ (bits as $signed >> (Self::BITS - 1) & $signed::MAX);
                key(self) < key(other)
            }
        }
    )*};
}

encoded! {
    u16 i16 0x7c00 0x7e00;
    u32 i32 0x7f80_0000 0x7fc0_0000;
    u64 i64 0x7ff0_0000_0000_0000 0x7ff8_0000_0000_0000;
}

/// Which NaNs are chosen over a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Winners {
    None,
    Signalling,
    All,
}

#[derive(Clone, Copy)]
pub(crate) struct Chooser<T> {
    /// NaNs whose magnitude is below this win.
    limit: T,
}

#[inline(always)]
fn is_nan<T: Encoded>(bits: T) -> bool {
    bits.magnitude() > T::INFINITY
}

impl<T: Encoded> Chooser<T> {
    pub fn new(winners: Winners) -> Self {
        Self { limit: [T::INFINITY, T::QUIET_NAN, T::SIGN][winners as usize] }
    }

    #[inline(always)]
    pub fn extreme(self, a: T, b: T, greatest: bool) -> T {
        let wins = |bits: T| is_nan(bits) & (bits.magnitude() < self.limit);
        let takes_a = wins(a) | !wins(b) & (is_nan(b) | !is_nan(a) & (a.is_below(b) != greatest));
        let chosen = if takes_a { a } else { b };
        if is_nan(chosen) { chosen.quieted() } else { chosen }
    }

    /// With a NaN among them, the least.
    #[inline(always)]
    pub fn median(self, a: T, b: T, c: T) -> T {
        let (low, high) = (self.extreme(a, b, false), self.extreme(a, b, true));
        let has_nan = is_nan(a) | is_nan(b) | is_nan(c);
        self.extreme(low, if has_nan { c } else { self.extreme(high, c, false) }, !has_nan)
    }
}
