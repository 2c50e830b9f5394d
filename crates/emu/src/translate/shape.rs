//! Values whose lanes differ in a way that is known in advance.
//!
//! An index or an address is nearly always a number that is the same for the whole wave, plus a pattern that is the same
//! for every wave. Arithmetic on such shapes takes one scalar operation, since the patterns are worked out here. Sums
//! are exact. The other rules need a bet, most often that no lane wraps where the first does not.

use foldhash::HashMap;

use super::graph::Binary;
use super::terms::Operator::{self, *};
use super::terms::Width::{Narrow, Wide};
use super::terms::{EQUAL, GREATER, TermId, Terms};
use crate::vectors::lanes_of;
use crate::wave::MAX_LANES;

pub(super) const SIGN: u32 = 1 << 31;

/// A constant for each lane.
pub(super) type Row = [u32; MAX_LANES];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RowId(usize);

impl RowId {
    pub const ZEROS: Self = Self(0);
}

/// Each lane is the base plus its part of the pattern, wrapping. The least part is 0, as are those of lanes that do not
/// matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub base: TermId,
    pub pattern: RowId,
}

impl Shape {
    pub fn uniform(base: TermId) -> Self {
        Self { base, pattern: RowId::ZEROS }
    }

    pub fn is_uniform(self) -> bool {
        self.pattern == RowId::ZEROS
    }
}

pub(super) struct Shapes {
    pub terms: Terms,
    /// The lanes that matter, which include all that are active.
    pub lanes: u64,
    rows: Vec<Row>,
    known: HashMap<Row, RowId>,
}

impl Default for Shapes {
    fn default() -> Self {
        let known = [([0; _], RowId::ZEROS)].into_iter().collect();
        Self { terms: Terms::default(), lanes: 1, rows: vec![[0; _]], known }
    }
}

impl std::ops::Index<RowId> for Shapes {
    type Output = Row;

    fn index(&self, id: RowId) -> &Row {
        &self.rows[id.0]
    }
}

impl Shapes {
    pub fn row(&mut self, row: Row) -> RowId {
        *self.known.entry(row).or_insert_with(|| {
            self.rows.push(row);
            RowId(self.rows.len() - 1)
        })
    }

    /// The greatest part of a pattern.
    pub fn span(&self, shape: Shape) -> u32 {
        self[shape.pattern].into_iter().fold(0, u32::max)
    }

    /// The lane whose value is least, if values are taken to lie near each other, and how far the others are from it.
    pub fn pattern_of(&mut self, values: &Row) -> (usize, RowId) {
        let first = self.lanes.trailing_zeros() as usize;
        let least = lanes_of(self.lanes).min_by_key(|&lane| values[lane].wrapping_sub(values[first]) as i32);
        let (least, mut pattern) = (least.unwrap_or(first), [0; _]);
        lanes_of(self.lanes).for_each(|lane| pattern[lane] = values[lane].wrapping_sub(values[least]));
        (least, self.row(pattern))
    }

    /// A base, plus a function of the parts of two patterns.
    fn shape(&mut self, base: TermId, [a, b]: [Shape; 2], part: impl Fn(u32, u32) -> u32) -> Shape {
        let parts = std::array::from_fn(|lane| part(self[a.pattern][lane], self[b.pattern][lane]));
        let (least, pattern) = self.pattern_of(&parts);
        Shape { base: self.terms.with(Add, Narrow, base, parts[least]), pattern }
    }

    pub fn constant(&mut self, value: u32) -> Shape {
        Shape::uniform(self.terms.constant(value))
    }

    fn as_constant(&self, shape: Shape) -> Option<u32> {
        self.terms.as_constant(shape.base).filter(|_| shape.is_uniform()).map(|value| value as u32)
    }

    /// Keeps the checks that a rule makes only if it applies.
    pub fn attempt<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let checks = self.terms.checks.len();
        let outcome = rule(self);
        if outcome.is_none() {
            self.terms.checks.truncate(checks);
        }
        outcome
    }

    /// Makes sure that the base is the least lane, and gives how far the greatest is from it.
    pub fn unwrapped(&mut self, shape: Shape) -> Option<u32> {
        let span = self.span(shape);
        self.terms.at_most(shape.base, u32::MAX - span).map(|()| span)
    }

    pub fn binary(&mut self, operation: Binary, a: Shape, b: Shape) -> Option<Shape> {
        if a.is_uniform() && b.is_uniform() {
            return self.of_uniform(operation, a.base, b.base).map(Shape::uniform);
        }
        let count = self.as_constant(b).filter(|&count| count < 32);
        match operation {
            Binary::Add => Some(self.sum(Add, a, b)),
            Binary::Sub => Some(self.sum(Sub, a, b)),
            Binary::Mul => self.factors(a, b).map(|(a, factor)| self.scaled(a, factor)),
            Binary::ShiftLeft => Some(self.scaled(a, 1 << count?)),
            Binary::ShiftRight => self.shifted_right(a, count?),
            Binary::ShiftRightSigned => {
                let biased = self.plus(a, SIGN);
                let shifted = self.shifted_right(biased, count?)?;
                Some(self.plus(shifted, (SIGN >> count?).wrapping_neg()))
            }
            Binary::And => self.bitwise(And, a, b),
            Binary::Or => self.bitwise(Or, a, b),
            Binary::Xor => self.bitwise(Xor, a, b),
            Binary::GreaterI => {
                let [a, b] = [a, b].map(|side| self.plus(side, SIGN));
                self.is_above(a, b).map(|is_above| self.constant(u32::from(is_above).wrapping_neg()))
            }
            Binary::MinU => self.is_above(a, b).map(|is_above| if is_above { b } else { a }),
            Binary::MaxU => self.is_above(a, b).map(|is_above| if is_above { a } else { b }),
            Binary::MinI | Binary::MaxI => {
                let [first, second] = [a, b].map(|side| self.plus(side, SIGN));
                Some(if self.is_above(first, second)? == (operation == Binary::MaxI) { a } else { b })
            }
            _ => None,
        }
    }

    fn of_uniform(&mut self, operation: Binary, a: TermId, b: TermId) -> Option<TermId> {
        let is_small = self.terms.bound(b) < 32;
        let operator = match operation {
            Binary::Add => Add,
            Binary::Sub => Sub,
            Binary::Mul => Mul,
            Binary::And => And,
            Binary::Or => Or,
            Binary::Xor => Xor,
            Binary::ShiftLeft if is_small => ShiftLeft,
            Binary::ShiftRight if is_small => ShiftRight,
            Binary::ShiftRightSigned if is_small => ShiftRightSigned,
            Binary::Equal => Compare(EQUAL),
            Binary::MinU | Binary::MaxU => Compare(GREATER),
            Binary::GreaterI | Binary::MinI | Binary::MaxI => CompareSigned(GREATER),
            _ => return None,
        };
        let result = self.terms.binary(operator, Narrow, a, b);
        Some(match operation {
            Binary::Equal | Binary::GreaterI => self.terms.flag(result),
            Binary::MinU | Binary::MinI => self.terms.select(a, b, result),
            Binary::MaxU | Binary::MaxI => self.terms.select(b, a, result),
            _ => result,
        })
    }

    fn plus(&mut self, a: Shape, constant: u32) -> Shape {
        Shape { base: self.terms.with(Add, Narrow, a.base, constant), ..a }
    }

    fn sum(&mut self, operator: Operator, a: Shape, b: Shape) -> Shape {
        let base = self.terms.binary(operator, Narrow, a.base, b.base);
        match operator {
            _ if b.is_uniform() => Shape { base, ..a },
            Add if a.is_uniform() => Shape { base, ..b },
            Add => self.shape(base, [a, b], u32::wrapping_add),
            _ => self.shape(base, [a, b], u32::wrapping_sub),
        }
    }

    fn scaled(&mut self, a: Shape, factor: u32) -> Shape {
        let base = self.terms.with(Mul, Narrow, a.base, factor);
        self.shape(base, [a; 2], |part, _| part.wrapping_mul(factor))
    }

    /// A pattern can only be multiplied by a constant. The other factor is most often a pitch, which never changes.
    fn factors(&mut self, a: Shape, b: Shape) -> Option<(Shape, u32)> {
        let (a, b) = if b.is_uniform() { (a, b) } else { (b, a) };
        Some((a, self.terms.pin(b.is_uniform().then_some(b.base)?)? as u32))
    }

    /// The low bits of a value, if adding the pattern never carries out of them.
    fn low_bits(&mut self, a: Shape, mask: u32) -> Option<Shape> {
        let base = self.terms.with(And, Narrow, a.base, mask);
        let span = self[a.pattern].into_iter().fold(0, |span, part| span.max(part & mask));
        self.terms.at_most(base, mask - span)?;
        Some(self.shape(base, [a; 2], |part, _| part & mask))
    }

    fn shifted_right(&mut self, a: Shape, count: u32) -> Option<Shape> {
        let (mask, base) = ((1 << count) - 1, self.terms.with(ShiftRight, Narrow, a.base, count));
        let spill = match self.low_bits(a, mask) {
            Some(_) => 0,
            None => self.pin_bits(a, mask)?,
        };
        // If all lanes have the same high bits, none has wrapped.
        if spill > 0 || self.span(a) > mask {
            self.unwrapped(a)?;
        }
        Some(self.shape(base, [a; 2], |part, _| ((u64::from(part) + u64::from(spill)) >> count) as u32))
    }

    fn pin_bits(&mut self, a: Shape, mask: u32) -> Option<u32> {
        let bits = self.terms.with(And, Narrow, a.base, mask);
        self.terms.pin(bits).map(|bits| bits as u32)
    }

    fn bitwise(&mut self, operator: Operator, a: Shape, b: Shape) -> Option<Shape> {
        let (a, b) = if a.is_uniform() { (b, a) } else { (a, b) };
        match (operator, self.as_constant(b)) {
            (Xor, Some(SIGN)) => return Some(self.plus(a, SIGN)),
            (Xor, Some(u32::MAX)) => return Some(self.sum(Sub, b, a)),
            (And, Some(mask)) if mask & mask.wrapping_add(1) == 0 => {
                if let Some(low) = self.low_bits(a, mask) {
                    return Some(low);
                }
            }
            _ => {}
        }
        // The bits that vary among the sample's lanes are taken to be the same in every wave. The rest are uniform.
        let varying = [a, b].into_iter().fold(0, |varying, side| {
            let base = self.terms.sample(side.base) as u32;
            self[side.pattern].into_iter().fold(varying, |varying, part| varying | base.wrapping_add(part) ^ base)
        });
        let [first, second] = [self.pin_bits(a, varying)?, self.pin_bits(b, varying)?];
        let base = self.terms.binary(operator, Narrow, a.base, b.base);
        let base = self.terms.with(And, Narrow, base, !varying);
        Some(self.shape(base, [a, b], |a, b| {
            operator.apply(Narrow, first.wrapping_add(a).into(), second.wrapping_add(b).into()) as u32
        }))
    }

    /// Bets that all lanes agree, and always on the same outcome. So they do when an index is compared with its bound.
    fn is_above(&mut self, a: Shape, b: Shape) -> Option<bool> {
        let [a_span, b_span] = [self.unwrapped(a)?, self.unwrapped(b)?];
        let is_above = self.terms.sample(a.base) > self.terms.sample(b.base);
        let (lesser, span, greater, failure) =
            if is_above { (b, b_span, a, GREATER | EQUAL) } else { (a, a_span, b, GREATER) };
        let top = self.terms.with(Add, Narrow, lesser.base, span);
        let overlaps = self.terms.binary(Compare(failure), Narrow, top, greater.base);
        self.terms.at_most(overlaps, 0u32).map(|()| is_above)
    }

    /// The high dword of a sum or product of bases, if adding up to `span` to it never carries.
    fn high_dword(&mut self, whole: TermId, span: u64) -> Option<TermId> {
        let [low, high] = self.terms.split(whole);
        self.terms.at_most(low, u64::from(u32::MAX).checked_sub(span)?).map(|()| high)
    }

    /// The carry out of a sum, as a flag. So is the carry in.
    pub fn carry(&mut self, a: Shape, b: Shape, carry: Shape) -> Option<Shape> {
        let span = u64::from(self.unwrapped(a)?) + u64::from(self.unwrapped(b)?);
        let bit = self.terms.bit(carry.is_uniform().then_some(carry.base)?);
        let sum = self.terms.binary(Add, Wide, a.base, b.base);
        let sum = self.terms.binary(Add, Wide, sum, bit);
        self.high_dword(sum, span).map(|bit| Shape::uniform(self.terms.flag(bit)))
    }

    pub fn high_product(&mut self, a: Shape, b: Shape) -> Option<Shape> {
        let (product, span) = if a.is_uniform() && b.is_uniform() {
            (self.terms.binary(Mul, Wide, a.base, b.base), 0)
        } else {
            let (a, factor) = self.factors(a, b)?;
            (self.terms.with(Mul, Wide, a.base, factor), u64::from(self.unwrapped(a)?) * u64::from(factor))
        };
        self.high_dword(product, span).map(Shape::uniform)
    }

    pub fn select(&mut self, a: Shape, b: Shape, flag: Shape) -> Option<Shape> {
        let flag = flag.is_uniform().then_some(flag.base)?;
        if a.pattern == b.pattern {
            return Some(Shape { base: self.terms.select(a.base, b.base, flag), ..a });
        }
        self.terms.pin(flag).map(|flag| if flag == 0 { a } else { b })
    }
}
