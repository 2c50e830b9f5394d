//! What happens to a vector instruction's sources on the way in, and to its result on the way out.

use wavesmith_isa::lanes::{Select, Unused};
use wavesmith_isa::{Data, Half, Modifier, Number, Slot, SourceModifiers, Trait};
use wavesmith_semantics::float::{Float, clamp, flush_bits};
use wavesmith_semantics::{Mode, Visitor};

use super::Lowering;
use super::vector::PackedOperands;
use crate::lanewise::Pick;
use crate::wave::{Source, Vgpr};

impl Lowering {
    /// The part of its register that an operand is, by SDWA, `op_sel` or its name.
    fn part(&self, slot: Slot) -> Select {
        match self.inst.form().operand(slot).map(|field| self.inst.half(field)) {
            Some(Half::High) => Select::Word(1),
            _ if slot == Slot::Dst(0) && self.inst.is(Trait::KeepsHalf) && !self.inst.is(Trait::Sdwa) => {
                Select::Word(0)
            }
            _ => self.inst.selected(slot),
        }
    }

    pub(super) fn writes_part(&self) -> bool {
        self.part(Slot::Dst(0)) != Select::Dword
    }

    pub(super) fn modify_source(&mut self, slot: Slot, mut source: Source) -> Source {
        let Some((field, ty)) = self.inst.form().operand(slot).zip(self.data_type(slot)) else { return source };
        let SourceModifiers { abs, neg, sext } = self.inst.source_modifiers(field);

        // An accumulator is the same half of its register as the destination.
        let part = if field.is_tied() && ty.total_bits() == 16 && !self.inst.is(Trait::Sdwa) {
            self.part(Slot::Dst(0))
        } else {
            self.part(slot)
        };
        let (low, width) = part.extent();
        if width < 32 && (low > 0 || width < ty.total_bits()) {
            let (above, spare) = (32 - low - width, 32 - width);
            source = match sext {
                true => self.map(source, move |word: i32| word << above >> spare),
                false => self.map(source, move |word: u32| word << above >> spare),
            };
        }

        if abs || neg {
            let sign = 1u32 << (ty.bits.min(32) - 1);
            let (kept, flipped) = (if abs { !sign } else { !0 }, if neg { sign } else { 0 });
            source = match ty.bits {
                64 => self.map(source, move |[low, high]: [u32; 2]| [low, high & kept ^ flipped]),
                _ => self.map(source, move |word: u32| word & kept ^ flipped),
            };
        }

        if ty.number == Number::Float
            && self.mode.denormals(ty.bits.into()).flush_sources
            && !self.inst.is(Trait::SeesDenormals)
        {
            let flushed = self.temporary_vectors();
            self.flush(source, flushed, ty);
            source = Source::vector(flushed);
        }
        source
    }

    /// Finishes the result that is in `value`, which is `destination` itself unless only a part of that is written.
    pub(super) fn modify_result(&mut self, value: Vgpr, destination: Vgpr) {
        if let Some(ty) = self.data_type(Slot::Dst(0)).filter(|ty| ty.number == Number::Float) {
            match (ty.bits, ty.count) {
                (16, 1) => self.scale_and_clamp::<wavesmith_semantics::Half>(value),
                (16, _) => self.clamp_both_halves(value),
                (32, _) => self.scale_and_clamp::<f32>(value),
                _ => self.scale_and_clamp::<f64>(value),
            }
            if self.mode.denormals(ty.bits.into()).flush_results {
                self.flush(Source::vector(value), value, ty);
            }
        }
        if self.writes_part() {
            let unused = if self.inst.is(Trait::Sdwa) { self.inst.unused() } else { Unused::Preserve };
            self.insert(value, destination, self.part(Slot::Dst(0)), unused);
        }
    }

    /// Puts the low bits of `value` in a part of `destination`.
    pub(super) fn insert(&mut self, value: Vgpr, destination: Vgpr, part: Select, unused: Unused) {
        let (low, width) = part.extent();
        let (spare, field) = (32 - width, u32::MAX >> (32 - width) << low);
        let taken = if unused == Unused::SignExtend { u32::MAX } else { field };
        let kept = if unused == Unused::Preserve { !field } else { 0 };
        let sources = [Source::vector(value), Source::vector(destination)];
        self.map_into(destination, &sources, move |new: i32, old: u32| {
            (new << spare >> spare << low) as u32 & taken | old & kept
        });
    }

    fn flush(&mut self, source: Source, value: Vgpr, ty: Data) {
        match ty.bits {
            16 => self.map_into(value, &[source], |word: u32| {
                flush_bits(word & 0xffff, 0x8000, 0x7c00) | flush_bits(word >> 16, 0x8000, 0x7c00) << 16
            }),
            32 => self.map_into(value, &[source], |word: u32| flush_bits(word, 1 << 31, 0xff << 23)),
            _ => {
                self.map_into(
                    value,
                    &[source],
                    |[low, high]: [u32; 2]| {
                        if high & 0x7ff << 20 == 0 { [0, high & 1 << 31] } else { [low, high] }
                    },
                )
            }
        }
    }

    fn scale_and_clamp<F: Float>(&mut self, value: Vgpr) {
        let factor = [1.0, 2.0, 4.0, 0.5][self.inst.modifier(Modifier::Omod) as usize];
        // Hardware ignores `omod` in IEEE mode, and while it keeps denormal results.
        if factor != 1.0 && !self.mode.has(Mode::IEEE) && self.mode.denormals(F::BITS).flush_results {
            self.map_into(value, &[Source::vector(value)], move |result: F| result.mul(F::from_f64(factor)));
        }
        if self.inst.flag(Modifier::Clamp) {
            let nan_to_zero = self.mode.has(Mode::DX10_CLAMP);
            self.map_into(value, &[Source::vector(value)], move |result: F| clamp(result, nan_to_zero));
        }
    }

    fn clamp_both_halves(&mut self, value: Vgpr) {
        if self.inst.flag(Modifier::Clamp) {
            let (picks, nan_to_zero) =
                ([0, 16].map(|shift| [Pick { shift, flip: 0 }; 3]), self.mode.has(Mode::DX10_CLAMP));
            let operands = PackedOperands { unit: self.unit, sources: [Source::vector(value); 3], picks, value };
            self.steps.push(operands.visit(move |half: wavesmith_semantics::Half| clamp(half, nan_to_zero)));
        }
    }
}
