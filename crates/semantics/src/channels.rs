//! The elements of a typed buffer, to and from the values of their channels.

use wavesmith_isa::buffer_format::{BufferFormat, KINDS, LAYOUTS};

use crate::minifloat::Minifloat;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// The range of the integer stands for 0 to 1, or for -1 to 1.
    Normalised,
    /// An integer in memory, and a float in registers.
    Scaled,
    Integer,
    Float,
}

#[derive(Clone, Copy, Debug)]
pub struct Channels {
    /// The bits of each channel, from the lowest up. One that is absent has none.
    widths: [u32; 4],
    kind: Kind,
    is_signed: bool,
}

impl Channels {
    /// `None` for a format that is invalid or reserved.
    pub fn of(format: BufferFormat) -> Option<Self> {
        let mut widths = [0; 4];
        for (width, name) in widths.iter_mut().zip(LAYOUTS[format.layout].rsplit('_')) {
            *width = name.parse().ok()?;
        }
        let name = KINDS[format.kind];
        let kind = match &name[1..] {
            "NORM" => Kind::Normalised,
            "SCALED" => Kind::Scaled,
            "INT" => Kind::Integer,
            _ if name == "FLOAT" && widths.iter().all(|width| matches!(width, 0 | 10..)) => Kind::Float,
            _ => return None,
        };
        Some(Self { widths, kind, is_signed: name.starts_with('S') })
    }

    pub fn size(self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    /// Whether registers hold the channels as integers, and not as f32.
    pub fn are_integers(self) -> bool {
        self.kind == Kind::Integer
    }

    pub fn are_signed(self) -> bool {
        self.is_signed
    }

    fn range(self, width: u32) -> (i64, i64) {
        if self.is_signed { (-1 << (width - 1), (1 << (width - 1)) - 1) } else { (0, (1 << width) - 1) }
    }

    /// Channels of 10 and 11 bits are halves with no sign and a shorter fraction.
    fn minifloat(width: u32) -> Minifloat {
        Minifloat::ieee(5, (width - 5).min(10))
    }

    pub fn unpack(self, mut element: u128) -> [u32; 4] {
        self.widths.map(|width| {
            if width == 0 {
                return 0;
            }
            let (bits, (least, most)) = ((element & ((1 << width) - 1)) as i64, self.range(width));
            let number = if bits > most { bits + 2 * least } else { bits };
            element >>= width;
            match self.kind {
                Kind::Normalised => ((number as f64 / most as f64).max(-1.0) as f32).to_bits(),
                Kind::Scaled => (number as f32).to_bits(),
                Kind::Float if width < 32 => Self::minifloat(width).decode(bits as u32).to_bits(),
                Kind::Integer | Kind::Float => number as u32,
            }
        })
    }

    /// The value of a 32-bit float channel, cut toward zero to one that an f16 holds. Other channels are left alone.
    pub fn truncated_to_half(self, word: u32) -> u32 {
        const GREATEST: f32 = 65504.0;
        const LEAST_NORMAL: f32 = 1.0 / 16384.0;
        const LEAST: f32 = LEAST_NORMAL / 1024.0;
        match f32::from_bits(word) {
            value if self.kind != Kind::Float || self.widths[0] != 32 || !value.is_finite() => word,
            value if value.abs() < LEAST_NORMAL => ((value / LEAST).trunc() * LEAST).to_bits(),
            value => value.clamp(-GREATEST, GREATEST).to_bits() & !0x1fff,
        }
    }

    /// A value that a channel cannot hold becomes the nearest that it can.
    pub fn pack(self, values: [u32; 4]) -> u128 {
        let present = self.widths.into_iter().zip(values).filter(|&(width, _)| width > 0);
        present.rev().fold(0, |element, (width, word)| {
            let (value, (least, most)) = (f64::from(f32::from_bits(word)), self.range(width));
            let number = match self.kind {
                Kind::Normalised => (value.clamp(-1.0, 1.0) * most as f64).round_ties_even() as i64,
                Kind::Scaled => value as i64,
                Kind::Integer if self.is_signed => (word as i32).into(),
                Kind::Float if width < 16 && value <= 0.0 => 0,
                Kind::Float if width < 32 => Self::minifloat(width).nearest(value).into(),
                Kind::Integer | Kind::Float => word.into(),
            };
            element << width | number.clamp(least, most) as u128 & ((1 << width) - 1)
        })
    }
}
