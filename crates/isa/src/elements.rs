//! The number formats that matrix products, dot products and conversions pack into registers.

use crate::{Feature, Inst, Modifier, Slot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    F64,
    F32,
    /// An f32 of which only ten bits of the fraction count.
    Xf32,
    F16,
    Bf16,
    /// E4M3 and E5M2, as the Open Compute Project defines them.
    Fp8,
    Bf8,
    /// CDNA3's own E4M3 and E5M2: the bias is one more, and the only NaN is where -0 would be.
    Fp8Fnuz,
    Bf8Fnuz,
    /// E2M3, E3M2 and E2M1.
    Fp6,
    Bf6,
    Fp4,
    Signed(u8),
    Unsigned(u8),
}

impl Element {
    pub fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Fp8 | Self::Bf8 | Self::Fp8Fnuz | Self::Bf8Fnuz => 8,
            Self::Fp6 | Self::Bf6 => 6,
            Self::Fp4 => 4,
            Self::Signed(bits) | Self::Unsigned(bits) => bits.into(),
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }
}

impl Inst {
    /// The formats of its result and of its first two sources.
    ///
    /// A signature has only plain bits for the small formats, as that is what assembly takes. The mnemonic names them
    /// all, as in `v_mfma_f32_16x16x32_fp8_bf8`, so they are read from there and not written a second time.
    pub fn elements(&self) -> Option<[Element; 3]> {
        let words = self.form().stem().split('_');
        // Before CDNA3 the format follows the shape with nothing between.
        let words = words.map(|word| match word.starts_with(|first: char| first.is_ascii_digit()) {
            true => word.trim_start_matches(|next: char| next.is_ascii_digit() || next == 'x'),
            false => word,
        });
        let mut named = words.filter(|word| self.element(word, 0).is_some());
        let (result, first) = (named.next()?, named.next()?);
        Some([self.element(result, 0)?, self.element(first, 0)?, self.element(named.next().unwrap_or(first), 1)?])
    }

    fn element(&self, name: &str, source: usize) -> Option<Element> {
        use Element::*;
        let is_fnuz = self.target().has(Feature::FnuzFloats);
        let either =
            |bits| if self.modifier(Modifier::NegLo) >> source & 1 == 1 { Signed(bits) } else { Unsigned(bits) };
        Some(match name {
            "f64" => F64,
            "f32" => F32,
            "xf32" => Xf32,
            "f16" => F16,
            "bf16" => Bf16,
            "fp8" if is_fnuz => Fp8Fnuz,
            "bf8" if is_fnuz => Bf8Fnuz,
            "fp8" => Fp8,
            "bf8" => Bf8,
            "fp6" => Fp6,
            "bf6" => Bf6,
            "fp4" => Fp4,
            "f8f6f4" => {
                *[Fp8, Bf8, Fp6, Bf6, Fp4].get(self.modifier([Modifier::Cbsz, Modifier::Blgp][source]) as usize)?
            }
            "iu8" => either(8),
            "iu4" => either(4),
            _ => match name.split_at_checked(1)? {
                ("i", bits) => Signed(bits.parse().ok()?),
                ("u", bits) => Unsigned(bits.parse().ok()?),
                _ => return None,
            },
        })
    }
}

/// A conversion to or from a small float, or one that rounds stochastically.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub to: Element,
    pub from: Element,
    pub count: usize,
    /// How many sources hold the elements. Of two, each has every other one.
    pub sources: usize,
    /// The source whose exponent is the scale of the small floats.
    pub scale: Option<Slot>,
    /// The source that has the random bits.
    pub seed: Option<Slot>,
}

impl Inst {
    pub fn conversion(&self) -> Option<Conversion> {
        let words = self.form().stem().strip_prefix("v_cvt_")?.split('_');
        let has = |wanted: &str| words.clone().any(|word| word == wanted);
        let [to, from, _] = self.elements()?;
        if !has("sr") && to.bits().min(from.bits()) > 8 || to.is_integer() || from.is_integer() {
            return None;
        }
        let count = if has("pk32") || has("2xpk16") { 32 } else { 1 + usize::from(has("pk")) };
        let in_first = self.form().operand(Slot::Src(0))?.ty.data()?.total_bits() as usize / from.bits();
        let sources = if in_first < count { 2 } else { 1 };
        let seed = has("sr").then_some(Slot::Src(sources));
        let scale = has("scalef32").then_some(Slot::Src(if has("sr") { sources + 1 } else { sources }));
        Some(Conversion { to, from, count, sources: sources.into(), scale, seed })
    }
}
