//! The types of numbers on the command line and in arrays.

use std::fmt;
use std::str::FromStr;

use half::f16;
use wavesmith_semantics::Rounding;
use wavesmith_semantics::soft::Rounder;

use crate::input::integer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub kind: Kind,
    /// In bytes.
    pub size: usize,
}

/// A value of any element type, exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl Element {
    pub const BYTE: Self = Self { kind: Kind::Unsigned, size: 1 };

    pub fn new(kind: Kind, size: usize) -> Option<Self> {
        (matches!(size, 2 | 4 | 8) || size == 1 && kind != Kind::Float).then_some(Self { kind, size })
    }

    /// The letter of its kind, which numpy shares.
    pub fn letter(self) -> char {
        ['u', 'i', 'f'][self.kind as usize]
    }

    pub fn bits(self) -> u32 {
        8 * self.size as u32
    }

    /// A number of this type's kind, which may be out of its range.
    pub fn parse_unchecked(self, text: &str) -> Result<Number, String> {
        let text = text.trim();
        let number = if self.kind == Kind::Float {
            text.parse().ok().map(Number::Float)
        } else {
            integer(text).map(Number::Integer)
        };
        number.ok_or_else(|| format!("`{text}` is not a value of type {self}"))
    }

    pub fn parse(self, text: &str) -> Result<Number, String> {
        let number = self.parse_unchecked(text)?;
        let fits = match number {
            Number::Float(value) => self.stored(number).to_f64().is_finite() == value.is_finite(),
            // Hexadecimal is a pattern of bits, whatever the sign.
            Number::Integer(value) if text.starts_with("0x") => value >> self.bits() == 0,
            Number::Integer(_) => self.stored(number) == number,
        };
        if fits { Ok(number) } else { Err(format!("{text} does not fit in {self}")) }
    }

    fn stored(self, number: Number) -> Number {
        self.decode(&self.encode(number)[..self.size])
    }

    /// The first `size` bytes count. An integer wraps, and a float rounds to nearest.
    pub fn encode(self, number: Number) -> [u8; 8] {
        let bits = match (number, self.size) {
            (Number::Integer(value), _) => value as u64,
            (Number::Float(value), 2) => {
                f16::from_f64(Rounder::new(16, Rounding::NearestEven).round(value)).to_bits().into()
            }
            (Number::Float(value), 4) => (value as f32).to_bits().into(),
            (Number::Float(value), _) => value.to_bits(),
        };
        bits.to_le_bytes()
    }

    pub fn decode(self, bytes: &[u8]) -> Number {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let spare = 64 - self.bits();
        match (self.kind, self.size) {
            (Kind::Unsigned, _) => Number::Integer(bits.into()),
            (Kind::Signed, _) => Number::Integer(((bits << spare) as i64 >> spare).into()),
            (Kind::Float, 2) => Number::Float(f16::from_bits(bits as u16).into()),
            (Kind::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => Number::Float(f64::from_bits(bits)),
        }
    }

    /// With no more digits than it takes to tell the value from its neighbours in f32 or f64.
    pub fn show(self, number: Number) -> String {
        match number {
            Number::Integer(value) => value.to_string(),
            Number::Float(value) if self.size < 8 => format!("{:?}", value as f32),
            Number::Float(value) => format!("{value:?}"),
        }
    }
}

impl FromStr for Element {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let kinds = [Kind::Unsigned, Kind::Signed, Kind::Float].into_iter();
        let mut all = kinds.flat_map(|kind| [1, 2, 4, 8].map(|size| Self::new(kind, size))).flatten();
        all.find(|element| element.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| format!("`{name}` is not a type; expected u8 to u64, i8 to i64, f16, f32 or f64"))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.letter(), self.bits())
    }
}
