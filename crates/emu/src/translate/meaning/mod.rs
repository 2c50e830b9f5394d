//! The commonest vector arithmetic, as graphs. A property test holds each instruction to the interpreter.

mod float;
mod half;
mod integer;

use wavesmith_isa::lanes::Select;
use wavesmith_isa::{Data, Inst, Modifier, Number, Slot, SourceModifiers, Trait, Type};
use wavesmith_semantics::Mode;

use super::graph::Binary::*;
use super::graph::{Graph, Id};
use super::registers::Registers;
use super::shape::SIGN;
use crate::lower::PlainOperands;

/// The dwords of a value, and a lane's bit of a mask.
type Outcome = ([Option<Id>; 2], Option<Id>);

/// The two dwords of each source. One that has a single dword has it twice.
type Sources = [[Id; 2]; 3];

/// Adds an instruction to the run. With `None` it has no translation, and no register has changed.
pub(super) fn extend(registers: &mut Registers, inst: &Inst, mode: Mode) -> Option<()> {
    // Both halves of a dual issue read before either writes.
    let mut outcomes = Vec::new();
    for inst in std::iter::once(*inst).chain(inst.partner()) {
        let operands = PlainOperands::of(&inst).filter(|_| is_plain(&inst))?;
        let sources = sources(registers, &inst, &operands, mode)?;
        let outcome @ ([value, _], flags) =
            Meaning { graph: &mut registers.graph, inst: &inst, mode }.outcome(sources, &operands)?;
        if value.is_some() != operands.value.is_some() || flags.is_none() && operands.masks[0].is_some() {
            return None;
        }
        outcomes.push((outcome, operands));
    }
    for ((dwords, flags), operands) in outcomes {
        for (number, (value, first)) in (0..).zip(dwords.into_iter().map_while(|dword| dword.zip(operands.value))) {
            registers.write(first.plus(number), value);
        }
        for (register, flags) in operands.masks.into_iter().filter_map(|register| register.zip(flags)) {
            registers.write_flags(register, flags);
        }
    }
    Some(())
}

fn is_plain(inst: &Inst) -> bool {
    !inst.form().is_any([Trait::Vmem, Trait::Dpp, Trait::Dpp8, Trait::Matrix, Trait::Relative])
        && !inst.flag(Modifier::Clamp)
        && !inst.flag(Modifier::Omod)
        && inst.part(Slot::Dst(0)) == Select::Dword
}

fn sources(registers: &mut Registers, inst: &Inst, operands: &PlainOperands, mode: Mode) -> Option<Sources> {
    let mut sources = [[registers.graph.constant(0); 2]; 3];
    for (index, (dwords, source)) in (0..).zip(sources.iter_mut().zip(operands.sources)) {
        let Some(field) = inst.form().operand(Slot::Src(index)) else { continue };
        *dwords = match field.ty {
            Type::LaneMask if source.scalar.is_constant() => return None,
            Type::LaneMask => [registers.read_flags(source.scalar.register)?; 2],
            ty => {
                let (ty, low) = (ty.data()?, registers.read(source)?);
                let high = if ty.total_bits() == 64 { Some(registers.read(source.high())?) } else { None };
                let mut meaning = Meaning { graph: &mut registers.graph, inst, mode };
                let low = match inst.is(Trait::Packed) {
                    true => low,
                    false => meaning.modified(low, ty, inst.part(field.slot), inst.source_modifiers(field))?,
                };
                [low, high.unwrap_or(low)]
            }
        };
    }
    Some(sources)
}

struct Meaning<'a> {
    graph: &'a mut Graph,
    inst: &'a Inst,
    mode: Mode,
}

impl Meaning<'_> {
    fn outcome(&mut self, sources: Sources, operands: &PlainOperands) -> Option<Outcome> {
        if self.inst.is(Trait::Packed) {
            return self.packed_halves(sources, operands.picks).or_else(|| self.packed_floats(sources, operands.picks));
        }
        let [a, b, c] = sources.map(|[low, _]| low);
        match self.word(a, b, c).or_else(|| self.float(self.inst.op(), a, b, c)).or_else(|| self.half(a)) {
            Some(value) => Some(([Some(value), None], None)),
            None => self
                .comparison(sources[0], sources[1])
                .map(|flag| ([None; 2], Some(flag)))
                .or_else(|| self.with_carries(sources)),
        }
    }

    fn modified(&mut self, word: Id, ty: Data, part: Select, modifiers: SourceModifiers) -> Option<Id> {
        let ((low, width), SourceModifiers { abs, neg, sext }) = (part.extent(), modifiers);
        let is_f32 = ty.number == Number::Float && ty.bits == 32;
        if (abs || neg) && ty.bits != 32 {
            return None;
        }
        let word = if is_f32 && width == 32 { self.graph.any_nan(word) } else { word };
        let word = self.graph.field(word, low, width, sext);
        let word = self.graph.with(And, word, if abs { !SIGN } else { !0 });
        let word = self.graph.with(Xor, word, if neg { SIGN } else { 0 });
        Some(if is_f32 { self.float_source(word) } else { word })
    }
}
