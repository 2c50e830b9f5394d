//! Floats of 16 bits and fewer, to and from their bits.

use wavesmith_isa::Element;

/// What the largest codes of a format mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// The top exponent is for infinities and NaNs.
    Ieee,
    /// Only the very last code is a NaN.
    LastIsNan,
    /// The only NaN is where -0 would be.
    MinusZeroIsNan,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Minifloat {
    exponent_bits: u32,
    fraction_bits: u32,
    bias: i32,
    specials: Specials,
}

impl Minifloat {
    pub const F16: Self = Self::ieee(5, 10);
    pub const BF16: Self = Self::ieee(8, 7);

    pub const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self { exponent_bits, fraction_bits, bias: (1 << (exponent_bits - 1)) - 1, specials: Specials::Ieee }
    }

    pub fn of(element: Element) -> Option<Self> {
        let (exponent_bits, fraction_bits, bias, specials) = match element {
            Element::F16 => return Some(Self::F16),
            Element::Bf16 => return Some(Self::BF16),
            Element::Fp8 => (4, 3, 7, Specials::LastIsNan),
            Element::Bf8 => (5, 2, 15, Specials::Ieee),
            Element::Fp8Fnuz => (4, 3, 8, Specials::MinusZeroIsNan),
            Element::Bf8Fnuz => (5, 2, 16, Specials::MinusZeroIsNan),
            Element::Fp6 => (2, 3, 1, Specials::None),
            Element::Bf6 => (3, 2, 3, Specials::None),
            Element::Fp4 => (2, 1, 1, Specials::None),
            _ => return None,
        };
        Some(Self { exponent_bits, fraction_bits, bias, specials })
    }

    fn sign(self) -> u32 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn largest(self) -> u32 {
        match self.specials {
            Specials::Ieee => self.sign() - (1 << self.fraction_bits) - 1,
            Specials::LastIsNan => self.sign() - 2,
            Specials::MinusZeroIsNan | Specials::None => self.sign() - 1,
        }
    }

    /// Bits above the sign are ignored.
    pub fn decode(self, bits: u32) -> f32 {
        let (magnitude, is_negative) = (bits & (self.sign() - 1), bits & self.sign() != 0);
        let value = match self.specials {
            Specials::MinusZeroIsNan if is_negative && magnitude == 0 => return f32::NAN,
            Specials::Ieee if magnitude == self.largest() + 1 => f32::INFINITY,
            _ if magnitude > self.largest() => return f32::NAN,
            _ => {
                // Denormals carry on from the smallest exponent.
                let steps = (magnitude >> self.fraction_bits).saturating_sub(1);
                let unit = steps as i32 + 1 - self.bias - self.fraction_bits as i32;
                (f64::from(magnitude - (steps << self.fraction_bits)) * power_of_two(unit)) as f32
            }
        };
        if is_negative { -value } else { value }
    }

    /// Rounds to nearest even. What is too large becomes infinite, or failing that a NaN, or failing that the largest.
    pub fn nearest(self, value: f64) -> u32 {
        self.encode(value, None, false)
    }

    /// With `random` it rounds stochastically: that fraction of a unit is added, and the sum is truncated.
    pub fn encode(self, value: f64, random: Option<u32>, saturates: bool) -> u32 {
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - self.bias, 2 * self.bias + 4);
        let units = value.abs() * power_of_two(self.fraction_bits as i32 - exponent);
        let rounded = random.map_or(units.round_ties_even(), |random| units + f64::from(random) * power_of_two(-32));
        let magnitude = (rounded as u32).saturating_add(((exponent - 1 + self.bias) as u32) << self.fraction_bits);
        match self.specials {
            Specials::Ieee if value.is_nan() => self.largest() + 1 + (1 << (self.fraction_bits - 1)),
            Specials::LastIsNan if value.is_nan() => self.largest() + 1,
            Specials::None if value.is_nan() => sign | self.largest(),
            Specials::MinusZeroIsNan if value.is_nan() || magnitude > self.largest() && !saturates => self.sign(),
            Specials::MinusZeroIsNan if magnitude == 0 => 0,
            Specials::Ieee | Specials::LastIsNan if !saturates => sign | magnitude.min(self.largest() + 1),
            _ => sign | magnitude.min(self.largest()),
        }
    }
}

/// For exponents within the range of normal f64.
#[inline(always)]
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The factor that an 8-bit exponent stands for, where a block of small floats shares one.
pub fn block_scale(exponent: u8) -> f64 {
    if exponent == u8::MAX { f64::NAN } else { power_of_two(i32::from(exponent) - 127) }
}

/// The bf16 nearest to an f32, in a way that vectorises.
#[inline(always)]
pub fn nearest_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() { 0x7fc0 } else { (bits + 0x7fff + (bits >> 16 & 1)) >> 16 }
}

/// The value of the element that is in the low bits of a word. A 32-bit integer may not be exact.
pub fn value_of(element: Element, word: u32) -> f32 {
    let spare = 32 - element.bits().min(32);
    match element {
        Element::Signed(_) => ((word << spare) as i32 >> spare) as f32,
        Element::Unsigned(_) => (word << spare >> spare) as f32,
        Element::Xf32 => f32::from_bits(word & !0x1fff),
        _ => Minifloat::of(element).map_or(f32::from_bits(word), |format| format.decode(word)),
    }
}
