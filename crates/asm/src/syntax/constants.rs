//! A written number, as an inline constant or a literal of an operand's type.

use half::{bf16, f16};
use wavesmith_isa::{Data, Inline, Number, Operand, SourceModifiers, Target};

/// A number as the bits of an operand, sign-extended from the operand's width.
#[derive(Clone, Copy)]
pub(super) struct Constant {
    bits: i64,
    ty: Data,
    /// What the literal would hold, if a literal can give these bits.
    literal: Option<u32>,
}

const INVERSE_2PI: f32 = std::f32::consts::FRAC_1_PI / 2.0;

fn fits(value: i64, bits: u32) -> bool {
    (-1 << (bits - 1)..1 << bits).contains(&value)
}

impl Constant {
    /// An integer is a pattern of bits, whatever the type. For an f64 it is the high half.
    pub fn integer(value: i64, ty: Data) -> Option<Self> {
        let width = ty.total_bits().clamp(16, 32);
        let literal = fits(value, width).then(|| value as u32 & u32::MAX >> (32 - width));
        match ty.constant_bits() {
            64 => Some(Self { bits: value, ty, literal }),
            16 => literal.map(|_| Self { bits: (value as i16).into(), ty, literal }),
            _ if width == 16 && fits(value, 32) && literal.is_none() => Some(Self { bits: value, ty, literal }),
            _ => literal.map(|_| Self { bits: (value as i32).into(), ty, literal }),
        }
    }

    /// A float may lose precision, but must neither overflow nor underflow.
    pub fn float(value: f64, ty: Data) -> Option<Self> {
        let (bits, rounded, is_normal) = match (ty.number, ty.bits) {
            (_, 64) => {
                let literal = ty.is_float().then_some((value.to_bits() >> 32) as u32);
                return Some(Self { bits: value.to_bits() as i64, ty, literal });
            }
            (Number::Float, 16) => {
                let narrow = f16::from_f32(to_odd(value));
                (narrow.to_bits().into(), narrow.to_f64(), narrow.is_normal())
            }
            // The inline constant is this number cut short, not rounded.
            (Number::BrainFloat, _) if value as f32 == INVERSE_2PI => (INVERSE_2PI.to_bits() >> 16, value, true),
            (Number::BrainFloat, _) => {
                let narrow = bf16::from_f32(to_odd(value));
                (narrow.to_bits().into(), narrow.to_f64(), narrow.is_normal())
            }
            _ => ((value as f32).to_bits(), (value as f32).into(), (value as f32).is_normal()),
        };
        let literal = if ty.total_bits() == 16 { bits & 0xffff } else { bits };
        let extended = if ty.constant_bits() == 16 { (bits as i16).into() } else { (bits as i32).into() };
        (is_normal || rounded == value).then_some(Self { bits: extended, ty, literal: Some(literal) })
    }

    /// For an encoding with no room for `abs` and `neg`.
    pub fn with_modifiers(self, modifiers: SourceModifiers) -> Self {
        let change = |bits: i64, sign: i64| {
            (if modifiers.abs { bits & !sign } else { bits }) ^ if modifiers.neg { sign } else { 0 }
        };
        let width = self.ty.constant_bits();
        let literal = self.literal.map(|literal| change(literal.into(), 1 << (width.min(32) - 1)) as u32);
        Self { bits: change(self.bits, -1 << (width - 1)), literal, ..self }
    }

    pub fn inline(self, target: Target) -> Option<Operand> {
        Inline::find(self.bits, self.ty, target).map(Operand::Inline)
    }

    pub fn literal(self) -> Option<Operand> {
        self.literal.map(Operand::Literal)
    }
}

/// Rounds to f32 with a sticky last bit, so that rounding again to a narrower format is the same as rounding once.
fn to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}
