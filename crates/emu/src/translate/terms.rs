//! What a run computes once for the whole wave, as a graph of the host's integer operations.
//!
//! Each term also has a sample: its value for the wave that set off the translation. Samples say which bets are worth
//! making. Nothing else may depend on them.

use foldhash::HashMap;

use super::bets::Bet;
use super::graph::Id;
use super::interval::Interval;

/// The position of a term, which comes after all that it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TermId(pub usize);

/// A narrow operation sees only the low dwords, and clears the high one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Width {
    Narrow,
    Wide,
}

impl Width {
    pub fn ones(self) -> u64 {
        if self == Self::Wide { u64::MAX } else { u32::MAX.into() }
    }

    fn signed(self, value: u64) -> i64 {
        if self == Self::Wide { value as i64 } else { (value as i32).into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operator {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    /// Counts wrap at the width.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// Gives 1 for these outcomes, as in [`Form::condition`](wavesmith_isa::Form::condition), and else 0.
    Compare(u8),
    CompareSigned(u8),
}

pub(super) const LESS: u8 = 1;
pub(super) const EQUAL: u8 = 2;
pub(super) const GREATER: u8 = 4;

impl Operator {
    pub fn apply(self, width: Width, a: u64, b: u64) -> u64 {
        let (a, b, count) = (a & width.ones(), b & width.ones(), b as u32 % width.ones().count_ones());
        let outcome = |outcomes: u8, order: std::cmp::Ordering| u64::from(outcomes >> (order as i8 + 1) & 1);
        let result = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a << count,
            Self::ShiftRight => a >> count,
            Self::ShiftRightSigned => (width.signed(a) >> count) as u64,
            Self::Compare(outcomes) => outcome(outcomes, a.cmp(&b)),
            Self::CompareSigned(outcomes) => outcome(outcomes, width.signed(a).cmp(&width.signed(b))),
        };
        result & width.ones()
    }

    fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Constant(u64),
    /// One scalar register or two, as they were before the run.
    Register(u8, Width),
    /// One lane of a vector register, as it was before the run.
    Lane(u16, u8),
    LdsStart,
    LdsSize,
    Binary(Operator, Width, TermId, TermId),
    /// The first if the third is zero, and else the second.
    Select(TermId, TermId, TermId),
    /// The dword at an offset from a host pointer.
    Load(TermId, u32),
    /// A bit for each lane, from a node of the lanes' graph. Those of lanes that are off mean nothing.
    Ballot(Id),
}

impl Term {
    pub fn inputs(self) -> impl Iterator<Item = TermId> {
        let inputs = match self {
            Self::Load(a, _) => [Some(a), None, None],
            Self::Binary(_, _, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) => [a, b, c].map(Some),
            _ => [None; 3],
        };
        inputs.into_iter().flatten()
    }
}

#[derive(Clone, Copy)]
struct Facts {
    term: Term,
    sample: u64,
    values: Interval,
    /// It is not known until the lanes have done their work.
    is_late: bool,
}

/// Generated code gives up, before it has changed anything, unless a term is at most a limit, or exactly that.
#[derive(Clone, Copy)]
pub(super) struct Check {
    pub term: TermId,
    pub limit: u64,
    pub is_exact: bool,
    pub bet: Bet,
}

#[derive(Default)]
pub(super) struct Terms {
    facts: Vec<Facts>,
    known: HashMap<Term, TermId>,
    /// By its dwords, a term that has been split.
    wholes: HashMap<[TermId; 2], TermId>,
    pub checks: Vec<Check>,
    /// The checks that intervals rest on. Unlike the others, they stay when an instruction is given up.
    pub premises: Vec<Check>,
    /// What new checks are made for. Without it none can be made.
    pub bet: Option<Bet>,
}

impl std::ops::Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.facts[id.0].term
    }
}

impl Terms {
    pub fn len(&self) -> usize {
        self.facts.len()
    }

    pub fn find(&self, term: Term) -> Option<TermId> {
        self.known.get(&term).copied()
    }

    pub fn sample(&self, id: TermId) -> u64 {
        self.facts[id.0].sample
    }

    /// It is never greater.
    pub fn bound(&self, id: TermId) -> u64 {
        self.facts[id.0].values.most
    }

    pub fn is_late(&self, id: TermId) -> bool {
        self.facts[id.0].is_late
    }

    pub fn as_constant(&self, id: TermId) -> Option<u64> {
        if let Term::Constant(value) = self[id] { Some(value) } else { None }
    }

    pub fn add(&mut self, term: Term, sample: u64) -> TermId {
        self.find(term).unwrap_or_else(|| self.push(term, sample, self.values_of(term)))
    }

    /// A register from before the run, with the bet that it is never above a ceiling.
    pub fn input(&mut self, term: Term, sample: u32, ceiling: Option<u32>) -> TermId {
        let Some(limit) = ceiling.filter(|&ceiling| sample <= ceiling && self.find(term).is_none()) else {
            return self.add(term, sample.into());
        };
        let term = self.push(term, sample.into(), Interval::up_to(limit.into()));
        self.premises.push(Check { term, limit: limit.into(), is_exact: false, bet: Bet::Ceilings });
        term
    }

    fn push(&mut self, term: Term, sample: u64, values: Interval) -> TermId {
        let is_late = matches!(term, Term::Ballot(_)) || term.inputs().any(|input| self.is_late(input));
        self.known.insert(term, TermId(self.len()));
        self.facts.push(Facts { term, sample, values, is_late });
        TermId(self.len() - 1)
    }

    fn values_of(&self, term: Term) -> Interval {
        let values = |id: TermId| self.facts[id.0].values;
        match term {
            Term::Constant(value) => Interval::only(value),
            Term::Register(_, width) => Interval::up_to(width.ones()),
            Term::Lane(..) | Term::Load(..) => Interval::up_to(u32::MAX.into()),
            Term::LdsStart | Term::LdsSize | Term::Ballot(_) => Interval::up_to(u64::MAX),
            Term::Select(a, b, _) => values(a).union(values(b)),
            Term::Binary(operator, width, a, b) => Interval::of(operator, width, values(a), values(b)),
        }
    }

    pub fn constant(&mut self, value: impl Into<u64>) -> TermId {
        let value = value.into();
        self.add(Term::Constant(value), value)
    }

    pub fn binary(&mut self, operator: Operator, width: Width, a: TermId, b: TermId) -> TermId {
        use Operator::*;
        let sample = operator.apply(width, self.sample(a), self.sample(b));
        let (ones, term) = (width.ones(), Term::Binary(operator, width, a, b));
        let fits = self.bound(a) <= ones;
        match (operator, self.as_constant(a), self.as_constant(b).map(|value| value & ones)) {
            (_, Some(_), Some(_)) | (Compare(0 | 7) | CompareSigned(0 | 7), ..) => self.constant(sample),
            _ if let Some(value) = self.values_of(term).as_constant() => self.constant(value),
            (_, Some(_), None) if operator.commutes() => self.binary(operator, width, b, a),
            (Add | Sub | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, _, Some(0)) | (Mul, _, Some(1))
                if fits =>
            {
                a
            }
            (And, _, Some(mask)) if mask & mask.wrapping_add(1) == 0 && self.bound(a) <= mask => a,
            (Compare(outcomes), _, Some(0)) if outcomes == LESS | GREATER && self.bound(a) <= 1 => a,
            (Sub, _, Some(value)) => self.with(Add, width, a, value.wrapping_neg()),
            (Mul, _, Some(value)) if value.is_power_of_two() => self.with(ShiftLeft, width, a, value.ilog2()),
            (Add, _, Some(value))
                if let Term::Binary(Add, inner, x, y) = self[a]
                    && let Some(other) = self.as_constant(y).filter(|_| inner == width) =>
            {
                self.with(Add, width, x, value.wrapping_add(other))
            }
            (Or, _, Some(value)) if self.bound(a) < value & value.wrapping_neg() => self.with(Add, width, a, value),
            _ => self.add(term, sample),
        }
    }

    pub fn with(&mut self, operator: Operator, width: Width, a: TermId, constant: impl Into<u64>) -> TermId {
        let constant = self.constant(constant.into() & width.ones());
        self.binary(operator, width, a, constant)
    }

    pub fn select(&mut self, if_zero: TermId, otherwise: TermId, condition: TermId) -> TermId {
        let sampled = if self.sample(condition) == 0 { if_zero } else { otherwise };
        match self.as_constant(condition).is_some() || if_zero == otherwise {
            true => sampled,
            false => self.add(Term::Select(if_zero, otherwise, condition), self.sample(sampled)),
        }
    }

    pub fn is_nonzero(&mut self, width: Width, a: TermId) -> TermId {
        self.with(Operator::Compare(LESS | GREATER), width, a, 0u32)
    }

    /// From 1 or 0 to a dword of ones or zeros.
    pub fn flag(&mut self, bit: TermId) -> TermId {
        let zero = self.constant(0u32);
        self.binary(Operator::Sub, Width::Narrow, zero, bit)
    }

    /// The other way.
    pub fn bit(&mut self, flag: TermId) -> TermId {
        match self[flag] {
            Term::Binary(Operator::Sub, _, zero, bit) if self.bound(zero) == 0 && self.bound(bit) <= 1 => bit,
            _ => self.with(Operator::And, Width::Narrow, flag, 1u32),
        }
    }

    pub fn split(&mut self, whole: TermId) -> [TermId; 2] {
        let low = self.with(Operator::Or, Width::Narrow, whole, 0u32);
        let halves = [low, self.with(Operator::ShiftRight, Width::Wide, whole, 32u32)];
        self.wholes.insert(halves, whole);
        halves
    }

    /// The term that two dwords were split from.
    pub fn whole(&self, halves: [TermId; 2]) -> Option<TermId> {
        self.wholes.get(&halves).copied()
    }

    pub fn join(&mut self, [low, high]: [TermId; 2]) -> TermId {
        self.whole([low, high]).unwrap_or_else(|| {
            let raised = self.with(Operator::ShiftLeft, Width::Wide, high, 32u32);
            self.binary(Operator::Or, Width::Wide, low, raised)
        })
    }

    fn check(&mut self, term: TermId, limit: u64, is_exact: bool) -> Option<()> {
        let bet = self.bet.filter(|_| !self.is_late(term))?;
        self.checks.push(Check { term, limit, is_exact, bet });
        Some(())
    }

    /// Makes sure that a term is at most a limit, unless the sample says that it need not be.
    pub fn at_most(&mut self, term: TermId, limit: impl Into<u64>) -> Option<()> {
        match limit.into() {
            limit if self.bound(term) <= limit => Some(()),
            limit if self.sample(term) <= limit => self.check(term, limit, false),
            _ => None,
        }
    }

    /// Bets that a term always has the value of its sample, and gives that.
    pub fn pin(&mut self, term: TermId) -> Option<u64> {
        let sample = self.sample(term);
        self.as_constant(term).or_else(|| self.check(term, sample, true).map(|()| sample))
    }
}
