//! Arithmetic on f32, when it rounds to nearest.

use wavesmith_isa::Op;
use wavesmith_semantics::Rounding;

use super::{Meaning, Outcome, Sources};
use crate::translate::graph::Binary::*;
use crate::translate::graph::{Id, Node, Unary};
use crate::translate::shape::SIGN;
use wavesmith_semantics::ops::Pick;

impl Meaning<'_> {
    pub(super) fn float(&mut self, op: Op, a: Id, b: Id, c: Id) -> Option<Id> {
        use Op::*;
        if self.mode.rounding(32) != Rounding::NearestEven {
            return None;
        }
        let value = match op {
            VAddF32 | VPkAddF32 => self.graph.binary(FloatAdd, a, b),
            VSubF32 => self.graph.binary(FloatSub, a, b),
            VSubrevF32 => self.graph.binary(FloatSub, b, a),
            VMulF32 | VPkMulF32 => self.graph.binary(FloatMul, a, b),
            VFmaF32 | VFmacF32 | VFmaakF32 | VFmamkF32 | VPkFmaF32 => self.graph.add(Node::Fma(a, b, c)),
            VMadF32 | VMacF32 | VMadakF32 | VMadmkF32 => {
                let [a, b, c] = [a, b, c].map(|source| self.flushed(source));
                let product = self.graph.binary(FloatMul, a, b);
                let product = self.flushed(product);
                let sum = self.graph.binary(FloatAdd, product, c);
                self.flushed(sum)
            }
            VCvtF32I32 => self.graph.unary(Unary::ToFloat, a),
            // Each half converts exactly, so only their sum rounds.
            VCvtF32U32 => {
                let halves = [0, 16].map(|low| self.graph.field(a, low, 16, false));
                let [low, high] = halves.map(|half| self.graph.unary(Unary::ToFloat, half));
                let scale = self.graph.constant(65536f32.to_bits());
                self.graph.add(Node::Fma(high, scale, low))
            }
            // The lane functions round twice, through f64, which for these two is the same as rounding once.
            VSqrtF32 => {
                let x = self.flushed(a);
                self.graph.unary(Unary::SquareRoot, x)
            }
            VRcpF32 | VRcpIflagF32 => self.reciprocal(a),
            VRsqF32 => self.reciprocal_root(a),
            _ => return None,
        };
        let value = if self.mode.denormals(32).flush_results { self.flushed(value) } else { value };
        Some(self.graph.canonical(value))
    }

    pub(super) fn packed_floats(&mut self, sources: Sources, picks: [[Pick; 3]; 2]) -> Option<Outcome> {
        let [low, high] = picks.map(|picks| {
            let [a, b, c] = [0, 1, 2].map(|index| {
                let Pick { shift, flip } = picks[index];
                let source = self.graph.any_nan(sources[index][usize::from(shift > 0)]);
                let source = self.graph.with(Xor, source, flip << 16);
                self.float_source(source)
            });
            self.float(self.inst.op(), a, b, c)
        });
        Some(([Some(low?), high], None))
    }

    pub(super) fn float_source(&mut self, value: Id) -> Id {
        if self.mode.denormals(32).flush_sources { self.flushed(value) } else { value }
    }

    fn flushed(&mut self, value: Id) -> Id {
        let exponent = self.graph.with(And, value, 0xff << 23);
        let is_small = self.graph.with(Equal, exponent, 0);
        let lost = self.graph.with(And, is_small, !SIGN);
        self.graph.binary(AndNot, lost, value)
    }

    /// A quotient that is just below the least normal number cannot round up to it, since its divisor is an f32.
    fn reciprocal(&mut self, a: Id) -> Id {
        let (one, x) = (self.graph.constant(1f32.to_bits()), self.flushed(a));
        let quotient = self.graph.binary(FloatDiv, one, x);
        self.flushed(quotient)
    }

    /// Step for step as its lane function does it.
    fn reciprocal_root(&mut self, a: Id) -> Id {
        let (x, graph) = (self.flushed(a), &mut *self.graph);
        let (one, root) = (graph.constant(1f32.to_bits()), graph.unary(Unary::SquareRoot, x));
        let (guess, minus_x) = (graph.binary(FloatDiv, one, root), graph.with(Xor, x, SIGN));
        let high = graph.binary(FloatMul, minus_x, guess);
        let minus_high = graph.with(Xor, high, SIGN);
        let (low, rough) = (graph.add(Node::Fma(minus_x, guess, minus_high)), graph.add(Node::Fma(high, guess, one)));
        let (error, half) = (graph.add(Node::Fma(low, guess, rough)), graph.with(FloatMul, guess, 0.5f32.to_bits()));
        let better = graph.add(Node::Fma(half, error, guess));
        let is_nan = graph.is_nan(better);
        graph.select(better, guess, is_nan)
    }
}
