//! What a run computes for each lane, as a graph of the host's vector operations.
//!
//! A register that is written twice, or a carry that nothing reads, is simply a node that no result depends on. An
//! operation on shapes gives a shape wherever `shape` has a rule for it, and then takes no vector work at all.

use std::ops::Range;

use foldhash::HashMap;

use super::shape::{Row, RowId, SIGN, Shape, Shapes};
use super::terms::TermId;

/// How many lanes a register of AVX2 holds. One of AVX-512 holds two octets.
pub(super) const OCTET: usize = 8;

/// The position of a node, which comes after all that it uses.
pub(super) type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    /// The whole product of the even lanes, in each pair of lanes.
    MulEven,
    And,
    /// With the first inverted.
    AndNot,
    Or,
    Xor,
    MinU,
    MaxU,
    MinI,
    MaxI,
    /// Comparisons give flags: all ones or all zeros.
    Equal,
    GreaterI,
    /// A count past 31 shifts everything out.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    /// With the outcomes for which it is true, as in [`Form::condition`](wavesmith_isa::Form::condition).
    FloatCompare(u8),
    /// The second in the lanes that have a bit here, and the first in the others.
    Blend(u8),
    /// The lanes of the second that the first names, counting round and round the host's register.
    Permute,
    /// These three treat each four lanes apart. The bytes of the first that the second names, or 0 for 0x80.
    PickBytes,
    /// Two lanes of the first and two of the second, named by two bits each.
    PickPairs(u8),
    /// The lanes of the first and the second in turn, from their lower halves or their upper ones.
    Interleave {
        upper: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unary {
    /// The odd lanes, in the place of the even ones too.
    OddDown,
    SquareRoot,
    ToFloat,
    /// To the right. Only `fusion` makes one.
    Rotate(u8),
    /// From f16 that fill the lower half of the host's register, and back.
    Widen,
    Narrow,
    /// From 16-bit numbers that do so.
    ZeroExtend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fetch {
    /// Eight elements of this size, each extended with zeros.
    Elements(u8),
    /// This many bytes, over and over.
    Repeated(u8),
}

impl Fetch {
    /// How far apart two octets must read for one instruction to serve both.
    pub fn advance(self) -> i32 {
        if let Self::Elements(size) = self { OCTET as i32 * i32::from(size) } else { 0 }
    }
}

/// Each octet reads at `pointer + offset`, plus the signed distance that the first of its lanes has in `strides`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Load {
    pub fetch: Fetch,
    pub pointer: TermId,
    pub strides: RowId,
    pub offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// A register as it was before the run.
    Vector(u16),
    Shaped(Shape),
    /// Unlike a shape, it is exact in every lane.
    Row(RowId),
    /// Both dwords of a term, in each pair of lanes.
    Pairs(TermId),
    Load(Load),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// The first where the flag is clear, and the second where it is set.
    Select(Id, Id, Id),
    Fma(Id, Id, Id),
    /// Bit by bit, from a truth table. Only `fusion` makes one.
    Logic(u8, [Id; 3]),
}

impl Node {
    pub fn inputs(self) -> impl Iterator<Item = Id> {
        let inputs = match self {
            Self::Unary(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) | Self::Fma(a, b, c) | Self::Logic(_, [a, b, c]) => [a, b, c].map(Some),
            _ => [None; 3],
        };
        inputs.into_iter().flatten()
    }

    pub fn term(self) -> Option<TermId> {
        match self {
            Self::Shaped(Shape { base: term, .. }) | Self::Pairs(term) | Self::Load(Load { pointer: term, .. }) => {
                Some(term)
            }
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub shapes: Shapes,
    pub nodes: Vec<Node>,
    known: HashMap<Node, Id>,
    /// For the result of float arithmetic, the same before its NaNs were made alike.
    raw: HashMap<Id, Id>,
    /// For the result of f16 arithmetic, each half as [`Unary::Narrow`] gave it.
    pub halves: HashMap<Id, [Id; 2]>,
}

impl Graph {
    pub fn add(&mut self, node: Node) -> Id {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    pub fn find(&self, node: Node) -> Option<Id> {
        self.known.get(&node).copied()
    }

    /// For each node, whether one of the roots depends on it.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Id>) -> Vec<bool> {
        let mut is_reached = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| is_reached[root] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            node.inputs().for_each(|input| is_reached[input] |= is_reached[id]);
        }
        is_reached
    }

    /// How far past the first of a pair of octets the second reads, if that is the same for all pairs among some lanes.
    pub fn second_octet(&self, load: Load, lanes: Range<usize>) -> Option<i32> {
        let strides = &self.shapes[load.strides];
        let mut distances = lanes.step_by(2 * OCTET).map(|lane| strides[lane + OCTET].wrapping_sub(strides[lane]));
        distances.next().filter(|&first| distances.all(|other| other == first)).map(|distance| distance as i32)
    }

    pub fn uniform(&mut self, term: TermId) -> Id {
        self.add(Node::Shaped(Shape::uniform(term)))
    }

    pub fn constant(&mut self, value: u32) -> Id {
        let term = self.shapes.terms.constant(value);
        self.uniform(term)
    }

    pub fn row(&mut self, row: Row) -> Id {
        let row = self.shapes.row(row);
        self.add(Node::Row(row))
    }

    pub fn shape(&self, id: Id) -> Option<Shape> {
        if let Node::Shaped(shape) = self.nodes[id] { Some(shape) } else { None }
    }

    pub fn as_uniform(&self, id: Id) -> Option<TermId> {
        self.shape(id).filter(|shape| shape.is_uniform()).map(|shape| shape.base)
    }

    pub fn as_constant(&self, id: Id) -> Option<u32> {
        self.shapes.terms.as_constant(self.as_uniform(id)?).map(|value| value as u32)
    }

    fn by_rule<const N: usize>(
        &mut self,
        inputs: [Id; N],
        rule: impl FnOnce(&mut Shapes, [Shape; N]) -> Option<Shape>,
    ) -> Option<Id> {
        let shapes: Vec<_> = inputs.into_iter().map(|input| self.shape(input)).collect::<Option<_>>()?;
        let shape = self.shapes.attempt(|rules| rule(rules, shapes.try_into().ok()?))?;
        Some(self.add(Node::Shaped(shape)))
    }

    pub fn unary(&mut self, operation: Unary, a: Id) -> Id {
        self.add(Node::Unary(operation, a))
    }

    pub fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        use Binary::*;
        match (operation, self.as_constant(a), self.as_constant(b)) {
            (Add | Sub | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, _, Some(0))
            | (And, _, Some(u32::MAX)) => a,
            (Add | Or | Xor | AndNot, Some(0), _) | (And | Mul | AndNot, _, Some(0)) => b,
            (And | Mul | ShiftLeft | ShiftRight | ShiftRightSigned, Some(0), _) => a,
            (ShiftLeft | ShiftRight, _, Some(32..)) => self.constant(0),
            _ => self
                .by_rule([a, b], |rules, [a, b]| rules.binary(operation, a, b))
                .unwrap_or_else(|| self.add(Node::Binary(operation, a, b))),
        }
    }

    pub fn with(&mut self, operation: Binary, a: Id, constant: u32) -> Id {
        let constant = self.constant(constant);
        self.binary(operation, a, constant)
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.with(Binary::Xor, a, u32::MAX)
    }

    pub fn select(&mut self, if_clear: Id, if_set: Id, flag: Id) -> Id {
        match self.as_constant(flag) {
            Some(flag) => [if_clear, if_set][usize::from(flag != 0)],
            None => self
                .by_rule([if_clear, if_set, flag], |rules, [a, b, flag]| rules.select(a, b, flag))
                .unwrap_or_else(|| self.add(Node::Select(if_clear, if_set, flag))),
        }
    }

    /// As unsigned numbers.
    pub fn is_above(&mut self, a: Id, b: Id) -> Id {
        let [a, b] = [a, b].map(|side| self.with(Binary::Xor, side, SIGN));
        self.binary(Binary::GreaterI, a, b)
    }

    /// A sum and its carry. The carries in and out are flags, and so count as -1.
    pub fn sum(&mut self, a: Id, b: Id, carry: Id) -> (Id, Id) {
        use Binary::*;
        let partial = self.binary(Add, a, b);
        let sum = self.binary(Sub, partial, carry);
        if let Some(out) = self.by_rule([a, b, carry], |rules, [a, b, carry]| rules.carry(a, b, carry)) {
            return (sum, out);
        }
        if self.as_constant(carry) == Some(0) {
            return (sum, if sum == a || sum == b { carry } else { self.is_above(a, sum) });
        }
        let (either, both) = (self.binary(Or, a, b), self.binary(And, a, b));
        let lost = self.binary(AndNot, sum, either);
        let carries = self.binary(Or, both, lost);
        (sum, self.with(ShiftRightSigned, carries, 31))
    }

    pub fn high_product(&mut self, a: Id, b: Id) -> Id {
        if let Some(zero) = [a, b].into_iter().find(|&factor| self.as_constant(factor) == Some(0)) {
            return zero;
        }
        self.by_rule([a, b], |rules, [a, b]| rules.high_product(a, b)).unwrap_or_else(|| {
            let [odd_a, odd_b] = [a, b].map(|factor| self.unary(Unary::OddDown, factor));
            let (even, odd) = (self.binary(Binary::MulEven, a, b), self.binary(Binary::MulEven, odd_a, odd_b));
            let even = self.unary(Unary::OddDown, even);
            self.binary(Binary::Blend(0xaa), even, odd)
        })
    }

    /// Some bits of a word, at the bottom.
    pub fn field(&mut self, word: Id, low: u32, width: u32, is_signed: bool) -> Id {
        if is_signed {
            let raised = self.with(Binary::ShiftLeft, word, 32 - low - width);
            return self.with(Binary::ShiftRightSigned, raised, 32 - width);
        }
        let lowered = self.with(Binary::ShiftRight, word, low);
        self.with(Binary::And, lowered, if low + width == 32 { u32::MAX } else { (1 << width) - 1 })
    }

    /// For each byte of each lane, the byte of its four lanes that `pick` names, or zero.
    pub fn pick_bytes(&mut self, source: Id, pick: impl Fn(usize, usize) -> Option<usize>) -> Id {
        let control = |lane| [0, 1, 2, 3].map(|byte| pick(lane, byte).map_or(0x80, |from| from as u8));
        let controls = self.row(std::array::from_fn(|lane| u32::from_le_bytes(control(lane))));
        self.binary(Binary::PickBytes, source, controls)
    }

    /// A flag for each bit of a mask.
    pub fn spread(&mut self, mask: TermId) -> Id {
        if let Some(bits) = self.shapes.terms.as_constant(mask) {
            return self.row(std::array::from_fn(|lane| (bits >> lane & 1).wrapping_neg() as u32));
        }
        let (pairs, bits) = (self.add(Node::Pairs(mask)), self.row(std::array::from_fn(|lane| 1 << (lane % OCTET))));
        let bytes = self.pick_bytes(pairs, |lane, _| Some(lane / OCTET));
        let own = self.binary(Binary::And, bytes, bits);
        self.binary(Binary::Equal, own, bits)
    }

    pub fn is_nan(&mut self, value: Id) -> Id {
        self.binary(Binary::FloatCompare(8), value, value)
    }

    /// Makes every NaN the positive quiet one.
    pub fn canonical(&mut self, value: Id) -> Id {
        let (nan, is_nan) = (self.constant(0x7fc0_0000), self.is_nan(value));
        let canonical = self.select(value, nan, is_nan);
        self.raw.insert(canonical, value);
        canonical
    }

    /// The value for more float arithmetic, to which all NaNs are alike.
    pub fn any_nan(&self, value: Id) -> Id {
        self.raw.get(&value).copied().unwrap_or(value)
    }
}
