//! The code for terms.

use super::Assembly;
use super::encoding::{ABOVE, HALF, LANE, NOT_ZERO, Place, R8, R9, R10, RAX, RCX, SCALARS, VECTORS, W, row_of};
use super::lanes::Loop;
use super::pool::Pool;
use crate::translate::terms::Width::{self, Narrow, Wide};
use crate::translate::terms::{Check, Operator, Term, TermId, Terms};
use crate::translate::trace::Trace;

/// The numbers of the host's basic operations.
pub(super) const ADD: u8 = 0;
pub(super) const OR: u8 = 1;
pub(super) const AND: u8 = 4;
const SUB: u8 = 5;
const XOR: u8 = 6;
pub(super) const COMPARE: u8 = 7;

/// The host's condition codes, by the outcomes for which a comparison is true, less one.
const UNSIGNED: [u8; 6] = [2, 4, 6, 7, 5, 3];
const SIGNED: [u8; 6] = [12, 4, 14, 15, 5, 13];

#[derive(Clone, Copy)]
enum Action {
    Compute(TermId),
    Check(Check),
    /// Gives it a home, from which the lanes can read all of it.
    Export(TermId),
    Write(u8, Width, TermId),
    Give(TermId),
}

pub(super) struct Scalars<'a> {
    terms: &'a Terms,
    before: Vec<Action>,
    after: Vec<Action>,
    pool: Pool,
}

/// For each term, whether one of the roots depends on it.
pub(super) fn reachable(terms: &Terms, roots: impl IntoIterator<Item = TermId>) -> Vec<bool> {
    let mut is_reached = vec![false; terms.len()];
    roots.into_iter().for_each(|root| is_reached[root.0] = true);
    for id in (0..terms.len()).rev() {
        for input in terms[TermId(id)].inputs() {
            is_reached[input.0] |= is_reached[id];
        }
    }
    is_reached
}

/// The writes of scalar registers, with pairs as one wherever they were split from one term.
pub(super) fn writes(trace: &Trace) -> Vec<(u8, Width, TermId)> {
    let (terms, mut writes) = (&trace.registers.graph.shapes.terms, Vec::new());
    let mut dwords = trace.registers.scalars.iter().map(|(&number, &value)| (number, value)).peekable();
    while let Some((number, low)) = dwords.next() {
        let high = dwords.peek().filter(|&&(next, _)| next == number + 1);
        writes.push(match high.and_then(|&(_, high)| terms.whole([low, high])) {
            Some(whole) => dwords.next().map(|_| (number, Wide, whole)).expect("it was there"),
            None => (number, Narrow, low),
        });
    }
    writes.retain(|&(number, width, value)| terms[value] != Term::Register(number, width));
    writes
}

impl<'a> Scalars<'a> {
    /// The function's arguments must still be in place.
    pub fn plan(out: &mut Assembly, trace: &'a Trace, lanes: &Loop) -> Self {
        let (terms, writes) = (&trace.registers.graph.shapes.terms, writes(trace));
        let ids = || (0..terms.len()).map(TermId);
        let is_result = reachable(terms, writes.iter().map(|&(.., value)| value).chain([trace.condition]));
        // Loads must come before the stores, and lanes be read before they are written.
        let is_volatile = |id: &TermId| is_result[id.0] && matches!(terms[*id], Term::Load(..) | Term::Lane(..));
        let exports: Vec<_> = lanes.terms.iter().copied().chain(ids().filter(is_volatile)).collect();
        let mut checks = [&terms.premises[..], &terms.checks].concat();
        let is_early = reachable(terms, checks.iter().map(|check| check.term).chain(exports.iter().copied()));

        checks.sort_by_key(|check| (check.term, !check.is_exact, check.limit));
        // The sample passes them all, so the first implies the others.
        checks.dedup_by_key(|check| check.term);
        let compute = |id: TermId| terms[id].inputs().next().map(|_| Action::Compute(id));
        let mut timed: Vec<_> = ids().filter(|id| is_early[id.0]).filter_map(|id| Some((id, compute(id)?))).collect();
        timed.extend(checks.into_iter().map(|check| (check.term, Action::Check(check))));
        timed.extend(exports.into_iter().map(|id| (id, Action::Export(id))));
        let is_late = |id: &TermId| is_result[id.0] && !is_early[id.0];
        let mut later: Vec<_> = ids().filter(is_late).filter_map(|id| Some((id, compute(id)?))).collect();
        later.extend(writes.into_iter().map(|(number, width, value)| (value, Action::Write(number, width, value))));
        let [before, mut after] = [timed, later].map(|mut timed| {
            timed.sort_by_key(|&(time, _)| time);
            timed.into_iter().map(|(_, action)| action).collect::<Vec<_>>()
        });
        after.push(Action::Give(trace.condition));

        let inputs = |action: &Action| match *action {
            Action::Compute(id) => terms[id].inputs().map(|input| input.0).collect(),
            Action::Check(Check { term: id, .. }) | Action::Export(id) | Action::Write(.., id) | Action::Give(id) => {
                vec![id.0]
            }
        };
        let mut pool = Pool::new([RCX, R8, R9, R10, LANE], terms.len(), before.iter().chain(&after).map(inputs));
        for id in ids().filter(|id| is_early[id.0] || is_result[id.0]) {
            pool.homes[id.0] = match terms[id] {
                Term::Register(number, _) => Some(Place::at(SCALARS, 0, number.into())),
                Term::Lane(register, lane) => Some(Place::at(VECTORS, row_of(register), lane.into())),
                Term::Ballot(_) => Some(out.new_slot(0)),
                Term::LdsStart | Term::LdsSize => Some(out.new_slot(0))
                    .inspect(|&slot| out.store(Wide, slot, if terms[id] == Term::LdsStart { RCX } else { R8 })),
                _ => None,
            };
        }
        Self { terms, before, after, pool }
    }

    pub fn homes(&self) -> &[Option<Place>] {
        &self.pool.homes
    }

    pub fn before_lanes(&mut self, out: &mut Assembly) {
        std::mem::take(&mut self.before).into_iter().for_each(|action| self.act(out, action));
        self.pool.vacate().into_iter().for_each(|(register, id)| self.save(out, register, TermId(id)));
    }

    pub fn after_lanes(&mut self, out: &mut Assembly) {
        std::mem::take(&mut self.after).into_iter().for_each(|action| self.act(out, action));
    }

    fn act(&mut self, out: &mut Assembly, action: Action) {
        let used = match action {
            Action::Compute(id) => return self.compute(out, id),
            Action::Check(Check { term, limit, is_exact, bet }) => {
                let width = if self.terms.bound(term) <= u32::MAX.into() { Narrow } else { Wide };
                let value = self.register(out, term);
                Self::with_constant(out, width, COMPARE, value, limit);
                out.give_up_if(if is_exact { NOT_ZERO } else { ABOVE }, bet);
                term
            }
            Action::Export(id) => {
                if !self.has_slot(id) {
                    self.rehouse(out, id);
                }
                id
            }
            Action::Write(number, width, id) => {
                let last = number + u8::from(width == Wide);
                let old = (number.saturating_sub(1)..=last).map(|first| Term::Register(first, Wide));
                for old in old.chain((number..=last).map(|own| Term::Register(own, Narrow))) {
                    let is_at_risk = |&old: &TermId| self.pool.is_needed(old.0) && !self.has_slot(old);
                    self.terms.find(old).filter(is_at_risk).into_iter().for_each(|old| self.rehouse(out, old));
                }
                let value = self.register(out, id);
                out.store(width, Place::at(SCALARS, 0, number.into()), value);
                id
            }
            Action::Give(id) => {
                self.load(out, RAX, id);
                id
            }
        };
        self.pool.release(used.0);
    }

    fn has_slot(&self, id: TermId) -> bool {
        self.pool.homes[id.0].is_some_and(|home| !matches!(home, Place::Memory(SCALARS | VECTORS, ..)))
    }

    fn rehouse(&mut self, out: &mut Assembly, id: TermId) {
        match self.terms.as_constant(id) {
            Some(value) => self.pool.homes[id.0] = Some(out.new_slot(value)),
            None => {
                let register = self.register(out, id);
                self.save(out, register, id);
            }
        }
    }

    fn save(&mut self, out: &mut Assembly, register: u8, id: TermId) {
        if self.terms.as_constant(id).is_none() {
            let slot = out.new_slot(0);
            out.store(Wide, slot, register);
            self.pool.homes[id.0] = Some(slot);
        }
    }

    /// How much can be read at its home.
    fn home_width(&self, id: TermId) -> Width {
        if self.has_slot(id) || matches!(self.terms[id], Term::Register(_, Wide)) { Wide } else { Narrow }
    }

    fn claim(&mut self, out: &mut Assembly, id: TermId, preferred: Option<u8>) -> u8 {
        let (register, homeless) = self.pool.claim(id.0, preferred);
        homeless.into_iter().for_each(|old| self.save(out, register, TermId(old)));
        register
    }

    /// Where a term can be read now, and how much of it. A constant may be nowhere.
    fn source(&self, id: TermId) -> Option<(Width, Place)> {
        let held = self.pool.holder(id.0).map(|register| (Wide, Place::Register(register)));
        held.or(self.pool.homes[id.0].map(|home| (self.home_width(id), home)))
    }

    fn load_from(&self, out: &mut Assembly, register: u8, id: TermId, source: Option<(Width, Place)>) {
        match (self.terms.as_constant(id), source) {
            (Some(value), _) => out.load_number(register, value),
            (None, Some((width, place))) => out.load(width, register, place),
            (None, None) => unreachable!("a term is computed before it is used"),
        }
    }

    fn load(&self, out: &mut Assembly, register: u8, id: TermId) {
        self.load_from(out, register, id, self.source(id));
    }

    fn register(&mut self, out: &mut Assembly, id: TermId) -> u8 {
        self.pool.holder(id.0).unwrap_or_else(|| {
            let (source, register) = (self.source(id), self.claim(out, id, None));
            self.load_from(out, register, id, source);
            register
        })
    }

    /// An operand that the instruction can take from memory.
    fn place(&mut self, out: &mut Assembly, id: TermId, width: Width) -> Place {
        match self.source(id) {
            Some((present, place)) if present == Wide || width == Narrow => place,
            _ => Place::Register(self.register(out, id)),
        }
    }

    fn with_constant(out: &mut Assembly, width: Width, operation: u8, register: u8, value: u64) {
        if width == Narrow || i32::try_from(value as i64).is_ok() {
            out.with_number(width, operation, Place::Register(register), value as i32);
        } else {
            let slot = out.new_slot(value);
            out.general(width, &[operation << 3 | 3], register, slot);
        }
    }

    /// The register for a result, which may be that of an operand that is not needed again.
    fn result(&mut self, out: &mut Assembly, id: TermId, preferred: Option<u8>) -> u8 {
        self.terms[id].inputs().for_each(|input| self.pool.release(input.0));
        self.claim(out, id, preferred)
    }

    fn compute(&mut self, out: &mut Assembly, id: TermId) {
        match self.terms[id] {
            Term::Binary(operator, width, a, b) => self.binary(out, id, operator, width, [a, b]),
            Term::Select(if_zero, otherwise, condition) => {
                let (condition, otherwise) = (self.register(out, condition), self.place(out, otherwise, Wide));
                self.load(out, RAX, if_zero);
                out.general(Wide, &[0x85], condition, Place::Register(condition)); // test
                out.general(Wide, &[0x0f, 0x40 | NOT_ZERO], RAX, otherwise); // cmov
                let result = self.result(out, id, None);
                out.load(Wide, result, Place::Register(RAX));
            }
            Term::Load(pointer, offset) => {
                let (pointer, result) = (self.register(out, pointer), self.result(out, id, None));
                out.load(Narrow, result, Place::Memory(pointer, 0, offset as i32));
            }
            _ => unreachable!("a term from before the run is fetched, not computed"),
        }
    }

    fn binary(&mut self, out: &mut Assembly, id: TermId, operator: Operator, width: Width, [a, b]: [TermId; 2]) {
        use Operator::*;
        let number = self.terms.as_constant(b).filter(|_| operator != Mul);
        let second = match operator {
            _ if number.is_some() => None,
            ShiftLeft | ShiftRight | ShiftRightSigned => Some(Place::Register(self.register(out, b))),
            _ => Some(self.place(out, b, width)),
        };
        let (first, result) = (self.source(a), self.result(out, id, self.pool.holder(a.0)));
        let work = if second == Some(Place::Register(result)) { RAX } else { result };
        self.load_from(out, work, a, first);
        let mut basic = |operation: u8| match (second, number) {
            (Some(place), _) => out.general(width, &[operation << 3 | 3], work, place),
            (None, value) => Self::with_constant(out, width, operation, work, value.unwrap_or(0)),
        };
        match (operator, second) {
            (Add, _) => basic(ADD),
            (Sub, _) => basic(SUB),
            (And, _) => basic(AND),
            (Or, _) => basic(OR),
            (Xor, _) => basic(XOR),
            (Compare(outcomes) | CompareSigned(outcomes), _) => {
                basic(COMPARE);
                let codes = if let Compare(_) = operator { UNSIGNED } else { SIGNED };
                out.code.extend([0x0f, 0x90 | codes[usize::from(outcomes) - 1], 0xc0]); // set al
                return out.general(Narrow, &[0x0f, 0xb6], result, Place::Register(RAX)); // movzx
            }
            (Mul, factor) => out.general(width, &[0x0f, 0xaf], work, factor.expect("it has a place")),
            (ShiftLeft | ShiftRight | ShiftRightSigned, count) => {
                let (prefix, kind) = match operator {
                    ShiftLeft => (1, 4),
                    ShiftRight => (3, 5),
                    _ => (2, 7),
                };
                if let Some(Place::Register(count)) = count {
                    let prefix = prefix | HALF | if width == Wide { W } else { 0 };
                    out.vex((prefix, 2, 0xf7), work, count, Place::Register(work));
                } else {
                    out.general(width, &[0xc1], kind, Place::Register(work));
                    out.code.push(number.unwrap_or(0) as u8);
                }
            }
        }
        out.load(Wide, result, Place::Register(work));
    }
}
