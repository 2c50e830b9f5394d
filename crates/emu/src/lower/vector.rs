//! Vector arithmetic.

use std::marker::PhantomData;

use wavesmith_isa::{Modifier, Op, Slot, Trait, Type};
use wavesmith_semantics::{LaneFn, Visitor, ops};

use super::{Lowered, Lowering, NO_SEMANTICS};
use crate::lanewise::{Lanewise, Packed, Pick};
use crate::step::Step;
use crate::vectors::VectorUnit;
use crate::wave::{Sgpr, Source, Vgpr};

/// Builds the step that runs a lane function on these operands.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    unit: VectorUnit,
    sources: [Source; 4],
    value: Vgpr,
    mask: Sgpr,
}

impl Visitor for Operands {
    type Output = Step;

    fn visit<S: 'static, F: LaneFn<S>>(self, function: F) -> Step {
        let Self { unit, sources, value, mask } = self;
        unit.compile(Lanewise { function, sources, value, mask, signature: PhantomData })
    }
}

#[derive(Clone, Copy)]
pub(super) struct PackedOperands {
    pub unit: VectorUnit,
    pub sources: [Source; 3],
    pub picks: [[Pick; 3]; 2],
    pub value: Vgpr,
}

impl Visitor for PackedOperands {
    type Output = Step;

    fn visit<S: 'static, F: LaneFn<S>>(self, function: F) -> Step {
        let Self { unit, sources, picks, value } = self;
        unit.compile(Packed { function, sources, picks, value, signature: PhantomData })
    }
}

impl Lowering {
    pub(super) fn vector(&mut self) -> Lowered {
        match self.inst.op() {
            Op::VNop | Op::VPipeflush => Ok(()),
            Op::VReadfirstlaneB32 | Op::VReadlaneB32 | Op::VWritelaneB32 => self.single_lane(),
            _ if self.inst.is(Trait::Dual) => self.dual_issue(),
            _ => self.arithmetic(self.vector_register(Slot::Dst(0))),
        }
    }

    /// Both halves read their sources before either writes.
    fn dual_issue(&mut self) -> Lowered {
        let (first, held) = (self.vector_register(Slot::Dst(0)).ok_or(NO_SEMANTICS)?, self.temporary_vectors());
        self.arithmetic(Some(held))?;
        self.inst = self.inst.partner().ok_or(NO_SEMANTICS)?;
        self.arithmetic(self.vector_register(Slot::Dst(0)))?;
        self.map_into(first, &[Source::vector(held)], |value: u32| value);
        Ok(())
    }

    /// A comparison has no `destination`.
    fn arithmetic(&mut self, destination: Option<Vgpr>) -> Lowered {
        let mut sources = [Source::ZERO; 4];
        let mut saved_exec = None;
        for (index, source) in (0..).zip(&mut sources) {
            let mut plain = self.source(Slot::Src(index))?;
            if index == 0 && (self.inst.is(Trait::Dpp) || self.inst.is(Trait::Dpp8)) {
                let (moved, saved) = self.move_between_lanes(plain)?;
                (plain, saved_exec) = (moved, Some(saved));
            }
            *source = self.modify_source(Slot::Src(index), plain);
        }
        if matches!(self.inst.op(), Op::VMbcntLoU32B32 | Op::VMbcntHiU32B32) {
            sources[2] = Source::vector(Vgpr::LANE_NUMBERS);
        }

        let mut masks =
            self.inst.form().operands().iter().filter(|field| field.is_result() && field.ty == Type::LaneMask);
        let [mask, copy] = [masks.next(), masks.next()].map(|field| field.map(|field| self.scalar_result(field.slot)));
        let value = destination.filter(|_| !self.writes_part()).unwrap_or_else(|| self.temporary_vectors());
        let step = match self.inst.is(Trait::Packed) {
            true => ops::packed(&self.inst, self.mode, self.packed_operands(sources, value)),
            false => ops::vector(
                &self.inst,
                self.mode,
                Operands { unit: self.unit, sources, value, mask: mask.unwrap_or(Sgpr::SINK) },
            ),
        };
        self.steps.push(step.ok_or(NO_SEMANTICS)?);
        if let Some(destination) = destination {
            self.modify_result(value, destination);
        }

        if let (Some(mask), Some(copy)) = (mask, copy) {
            self.effect(move |wave| wave.set_mask(copy, wave.mask(mask)));
        }
        if let Some(saved) = saved_exec.filter(|_| ![mask, copy].contains(&Some(Sgpr::EXEC))) {
            self.effect(move |wave| wave.set_mask(Sgpr::EXEC, wave.mask(saved)));
        }
        Ok(())
    }

    fn packed_operands(&self, [a, b, c, _]: [Source; 4], value: Vgpr) -> PackedOperands {
        let picks =
            [(Modifier::OpSel, Modifier::NegLo), (Modifier::OpSelHi, Modifier::NegHi)].map(|(half, negated)| {
                let bit = |modifier, source: u32| (self.inst.modifier(modifier) >> source & 1) as u32;
                [0, 1, 2].map(|source| Pick { shift: 16 * bit(half, source), flip: bit(negated, source) << 15 })
            });
        PackedOperands { unit: self.unit, sources: [a, b, c], picks, value }
    }

    /// Adds a step that puts a function of some sources in the active lanes of `value`.
    pub(super) fn map_into<S: 'static>(&mut self, value: Vgpr, sources: &[Source], function: impl LaneFn<S>) {
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Source::ZERO));
        self.steps.push(Operands { unit: self.unit, sources, value, mask: Sgpr::SINK }.visit(function));
    }

    /// The same, into a temporary.
    pub(super) fn map<S: 'static>(&mut self, source: Source, function: impl LaneFn<S>) -> Source {
        let value = self.temporary_vectors();
        self.map_into(value, &[source], function);
        Source::vector(value)
    }
}
