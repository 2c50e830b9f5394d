//! Conversions and packed arithmetic on f16, when it rounds to nearest and keeps denormals.

use wavesmith_isa::Op;
use wavesmith_semantics::{Mode, Rounding};

use super::{Meaning, Outcome, Sources};
use crate::translate::graph::Binary::*;
use crate::translate::graph::{Id, OCTET, Unary};
use crate::translate::shape::SIGN;
use wavesmith_semantics::ops::Pick;

const NOT_EQUAL: u8 = 5;

impl Meaning<'_> {
    fn has_plain_halves(&self) -> bool {
        let denormals = self.mode.denormals(16);
        self.mode.rounding(16) == Rounding::NearestEven
            && !(denormals.flush_sources || denormals.flush_results || self.mode.has(Mode::F16_OVERFLOW))
    }

    pub(super) fn half(&mut self, a: Id) -> Option<Id> {
        match self.inst.op() {
            _ if !self.has_plain_halves() => None,
            Op::VCvtF32F16 => Some(self.widened(a, 0)),
            Op::VCvtF16F32 => Some(self.narrowed(a)),
            _ => None,
        }
    }

    pub(super) fn packed_halves(&mut self, sources: Sources, picks: [[Pick; 3]; 2]) -> Option<Outcome> {
        let op = self.inst.op();
        if !self.has_plain_halves() || !matches!(op, Op::VPkAddF16 | Op::VPkMulF16 | Op::VPkFmaF16) {
            return None;
        }
        let results = picks.map(|picks| {
            let [a, b, c] = [0, 1, 2].map(|index| {
                let (word, half) = (sources[index][0], usize::from(picks[index].shift > 0));
                let value = match self.graph.halves.get(&word) {
                    Some(halves) => self.graph.unary(Unary::Widen, halves[half]),
                    None => self.widened(word, half),
                };
                self.graph.with(Xor, value, picks[index].flip << 16)
            });
            let value = self.graph.binary(if op == Op::VPkAddF16 { FloatAdd } else { FloatMul }, a, b);
            if op == Op::VPkFmaF16 { self.sum_to_odd(value, c) } else { value }
        });
        let [low, high] = results.map(|value| self.narrowed(value));
        let high = self.graph.with(ShiftLeft, high, 16);
        let (word, halves) = (self.graph.binary(Or, low, high), results.map(|it| self.graph.unary(Unary::Narrow, it)));
        self.graph.halves.insert(word, halves);
        Some(([Some(word), None], None))
    }

    fn widened(&mut self, word: Id, half: usize) -> Id {
        let gathered =
            self.graph.pick_bytes(word, |lane, byte| Some(lane % 2 * 8 + byte / 2 * 4 + 2 * half + byte % 2));
        let filled = self.graph.row(std::array::from_fn(|lane| (lane % OCTET / 2 * 4 + lane % 2) as u32));
        let compact = self.graph.binary(Permute, filled, gathered);
        self.graph.unary(Unary::Widen, compact)
    }

    fn narrowed(&mut self, value: Id) -> Id {
        let canonical = self.graph.canonical(value);
        let compact = self.graph.unary(Unary::Narrow, canonical);
        self.graph.unary(Unary::ZeroExtend, compact)
    }

    /// Step for step as its lane function does it.
    fn sum_to_odd(&mut self, a: Id, b: Id) -> Id {
        let graph = &mut *self.graph;
        let sum = graph.binary(FloatAdd, a, b);
        let from_b = graph.binary(FloatSub, sum, a);
        let from_a = graph.binary(FloatSub, sum, from_b);
        let (lost_of_a, lost_of_b) = (graph.binary(FloatSub, a, from_a), graph.binary(FloatSub, b, from_b));
        let error = graph.binary(FloatAdd, lost_of_a, lost_of_b);
        let (is_inexact, signs) = (graph.with(FloatCompare(NOT_EQUAL), error, 0), graph.binary(Xor, error, sum));
        let (odd, overshot) = (graph.with(And, is_inexact, 1), graph.binary(And, is_inexact, signs));
        let overshot = graph.with(ShiftRight, overshot, SIGN.ilog2());
        let truncated = graph.binary(Sub, sum, overshot);
        graph.binary(Or, truncated, odd)
    }
}
