//! The loop over the lanes, eight at a time.

use super::Assembly;
use super::encoding::{
    BROADCAST, DATA, HALF, LANE, LOAD, NOT_ZERO, Opcode, Place, R8, R9, R10, RAX, RCX, STORE, VECTORS, W, ZERO, row_of,
};
use super::pool::Pool;
use super::scalars::{self, reachable, writes};
use crate::translate::graph::{Binary, Fetch, Graph, Id, Load, Node, OCTET, Unary};
use crate::translate::shape::{RowId, Shape};
use crate::translate::terms::Width::{Narrow, Wide};
use crate::translate::terms::{Term, TermId};
use crate::translate::trace::Trace;

pub(super) const ADD: Opcode = (1, 1, 0xfe);
pub(super) const AND: Opcode = (1, 1, 0xdb);
pub(super) const OR: Opcode = (1, 1, 0xeb);
pub(super) const XOR: Opcode = (1, 1, 0xef);
const SHIFT_LEFT_WIDE: Opcode = (1 | HALF | W, 2, 0xf7);

/// By the outcomes for which a comparison is true, the predicate of `vcmpps`.
const PREDICATES: [u8; 16] =
    [0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f];

/// The instruction, and the byte that follows its operands.
fn encoding(operation: Binary) -> (Opcode, Option<u8>) {
    let opcode = match operation {
        Binary::Add => ADD,
        Binary::Sub => (1, 1, 0xfa),
        Binary::Mul => (1, 2, 0x40),
        Binary::MulEven => (1, 1, 0xf4),
        Binary::And => AND,
        Binary::AndNot => (1, 1, 0xdf),
        Binary::Or => OR,
        Binary::Xor => XOR,
        Binary::MinU => (1, 2, 0x3b),
        Binary::MaxU => (1, 2, 0x3f),
        Binary::MinI => (1, 2, 0x39),
        Binary::MaxI => (1, 2, 0x3d),
        Binary::Equal => (1, 1, 0x76),
        Binary::GreaterI => (1, 1, 0x66),
        Binary::ShiftLeft => (1, 2, 0x47),
        Binary::ShiftRight => (1, 2, 0x45),
        Binary::ShiftRightSigned => (1, 2, 0x46),
        Binary::FloatAdd => (0, 1, 0x58),
        Binary::FloatSub => (0, 1, 0x5c),
        Binary::FloatMul => (0, 1, 0x59),
        Binary::FloatDiv => (0, 1, 0x5e),
        Binary::Permute => (1, 2, 0x36),
        Binary::PickBytes => (1, 2, 0x00),
        Binary::Interleave { upper } => (0, 1, 0x14 + u8::from(upper)),
        Binary::FloatCompare(outcomes) => return ((0, 1, 0xc2), Some(PREDICATES[usize::from(outcomes & 15)])),
        Binary::Blend(lanes) => return ((1, 3, 0x02), Some(lanes)),
        Binary::PickPairs(picks) => return ((0, 1, 0xc6), Some(picks)),
    };
    (opcode, None)
}

#[derive(Clone, Copy)]
enum Action {
    Compute(Id),
    Write(u16, Id),
    /// Into the staging row with this number.
    Stage(usize, Id),
    Vote(TermId, Id),
}

/// What the lanes have to do.
pub(super) struct Loop {
    /// For octets whose lanes are all active, and for any, as far as they can occur.
    full: Option<Vec<Action>>,
    partial: Option<Vec<Action>>,
    /// The terms that they read, and those that the stores after them do.
    pub terms: Vec<TermId>,
    ballots: Vec<TermId>,
}

impl Loop {
    pub fn plan(trace: &mut Trace) -> Self {
        let terms = &trace.registers.graph.shapes.terms;
        let is_result = reachable(terms, writes(trace).into_iter().map(|(.., value)| value).chain([trace.condition]));
        let vote = |id| if let Term::Ballot(flags) = terms[id] { Some((id, flags)) } else { None };
        let votes: Vec<_> = (0..terms.len()).filter(|&id| is_result[id]).map(TermId).filter_map(vote).collect();
        let staged = trace.stores.iter().flat_map(|store| &store.rows).enumerate();
        let mut others: Vec<_> = staged.map(|(row, &value)| (value, Action::Stage(row, value))).collect();
        others.extend(votes.iter().map(|&(ballot, flags)| (flags, Action::Vote(ballot, flags))));

        let (knows_lanes, registers) = (trace.registers.knows_lanes(), &mut trace.registers);
        let (graph, exec) = (&mut registers.graph, registers.exec.map(|exec| exec.bits));
        let mut vectors = registers.vectors.clone();
        vectors.retain(|&register, &mut value| graph.nodes[value] != Node::Vector(register));
        let Some(exec) = exec.filter(|_| !vectors.is_empty() || !others.is_empty()) else {
            return Self { full: None, partial: None, terms: Vec::new(), ballots: Vec::new() };
        };
        let octets = graph.shapes.lanes.to_le_bytes();
        let is_full = octets[bounds(graph.shapes.lanes)].iter().all(|&octet| octet == u8::MAX);
        let (has_full, has_partial) = (is_full || vectors.is_empty(), !is_full || !knows_lanes);

        let mut schedule_for = |is_partial: bool| {
            let flags = is_partial.then(|| graph.spread(exec));
            let writes = vectors.iter().map(|(&register, &new)| {
                let old = graph.add(Node::Vector(register));
                let value = flags.map_or(new, |flags| graph.add(Node::Select(old, new, flags)));
                (new, Action::Write(register, value))
            });
            let results = writes.chain(others.iter().copied()).collect();
            schedule(graph, results)
        };
        let full = has_full.then(|| schedule_for(false));
        let partial = (has_partial && !(has_full && knows_lanes)).then(|| schedule_for(true));
        let nodes = full.iter().chain(&partial).flatten().flat_map(|&action| inputs(graph, action));
        let is_needed = |&term: &TermId| graph.shapes.terms.as_constant(term).is_none();
        let term = |id: Id| graph.nodes[id].term().filter(|it| graph.shape(id).is_none() || is_needed(it));
        let mut terms: Vec<_> = nodes.filter_map(term).chain(trace.stores.iter().map(|store| store.pointer)).collect();
        terms.extend((!knows_lanes).then_some(exec));
        terms.sort_unstable();
        terms.dedup();
        Self { full, partial, terms, ballots: votes.into_iter().map(|(ballot, _)| ballot).collect() }
    }

    /// `homes` has the places of the terms. It gives those of the staging rows.
    pub fn emit(&self, out: &mut Assembly, trace: &Trace, homes: &[Option<Place>]) -> Vec<i32> {
        let rows: Vec<_> = trace.stores.iter().flat_map(|store| &store.rows).map(|_| out.new_row()).collect();
        let graph = &trace.registers.graph;
        let body = |out: &mut Assembly, actions: &[Action]| Body::new(out, graph, actions, homes).emit(actions, &rows);
        let each_octet = |out: &mut Assembly, actions: &[Action]| {
            let (first, last) = bounds(graph.shapes.lanes).into_inner();
            out.load_number(LANE, (OCTET * first) as u64);
            let top = out.code.len();
            body(out, actions);
            if first < last {
                out.with_number(Narrow, scalars::ADD, Place::Register(LANE), OCTET as i32);
                out.with_number(Narrow, scalars::COMPARE, Place::Register(LANE), (OCTET * (last + 1)) as i32);
                let again = out.jump(Some(NOT_ZERO));
                out.aim(again, top);
            }
        };
        for ballot in &self.ballots {
            out.general(Wide, &[0xc7], 0, homes[ballot.0].expect("it has a slot")); // mov
            out.code.extend([0; 4]);
        }
        match (&self.full, &self.partial, trace.registers.exec) {
            (Some(full), Some(partial), Some(exec)) => {
                out.load(Wide, R10, homes[exec.bits.0].expect("it was exported"));
                out.with_number(trace.registers.mask_width(), scalars::COMPARE, Place::Register(R10), -1);
                let if_partial = out.jump(Some(NOT_ZERO));
                each_octet(out, full);
                let done = out.jump(None);
                out.land(if_partial);
                out.general(Wide, &[0x85], R10, Place::Register(R10)); // test
                let (if_none, top) = (out.jump(Some(ZERO)), out.code.len());
                out.code.push(0xf3);
                out.general(Wide, &[0x0f, 0xbc], LANE, Place::Register(R10)); // tzcnt
                out.with_number(Narrow, scalars::AND, Place::Register(LANE), -(OCTET as i32));
                body(out, partial);
                out.load_number(RAX, u8::MAX.into());
                out.vex(SHIFT_LEFT_WIDE, RAX, LANE, Place::Register(RAX));
                out.vex((HALF | W, 2, 0xf2), R10, RAX, Place::Register(R10)); // andn
                let again = out.jump(Some(NOT_ZERO));
                out.aim(again, top);
                [done, if_none].into_iter().for_each(|jump| out.land(jump));
            }
            (Some(actions), ..) | (_, Some(actions), _) => each_octet(out, actions),
            (None, None, _) => {}
        }
        rows
    }
}

/// The first and last octets that have any of these lanes.
fn bounds(lanes: u64) -> std::ops::RangeInclusive<usize> {
    lanes.trailing_zeros() as usize / OCTET..=lanes.ilog2() as usize / OCTET
}

fn inputs(graph: &Graph, action: Action) -> Vec<Id> {
    match action {
        Action::Compute(id) => graph.nodes[id].inputs().collect(),
        Action::Write(_, id) | Action::Stage(_, id) | Action::Vote(_, id) => vec![id],
    }
}

/// Puts in order what the results depend on, each with the node that it follows. Nodes keep the order of their
/// instructions, but what only puts a load together waits until it is needed, as a kernel asks for data long before.
fn schedule(graph: &Graph, results: Vec<(Id, Action)>) -> Vec<Action> {
    fn compute(graph: &Graph, id: Id, is_done: &mut [bool], actions: &mut Vec<Action>) {
        if graph.nodes[id].inputs().next().is_some() && !std::mem::replace(&mut is_done[id], true) {
            graph.nodes[id].inputs().for_each(|input| compute(graph, input, is_done, actions));
            actions.push(Action::Compute(id));
        }
    }
    let mut is_needed = vec![false; graph.nodes.len()];
    results.iter().flat_map(|&(_, action)| inputs(graph, action)).for_each(|id| is_needed[id] = true);
    let mut timed = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        let can_wait = matches!(node, Node::Binary(Binary::Blend(_) | Binary::Permute | Binary::PickBytes, ..));
        node.inputs().for_each(|input| is_needed[input] |= is_needed[id]);
        timed.extend((is_needed[id] && !can_wait).then_some((id, Action::Compute(id))));
    }
    timed.extend(results);
    timed.sort_by_key(|&(time, _)| time);
    let (mut is_done, mut actions) = (vec![false; graph.nodes.len()], Vec::new());
    for (_, action) in timed {
        let (Action::Compute(id) | Action::Write(_, id) | Action::Stage(_, id) | Action::Vote(_, id)) = action;
        compute(graph, id, &mut is_done, &mut actions);
        actions.extend((!matches!(action, Action::Compute(_))).then_some(action));
    }
    actions
}

/// The code for eight lanes.
struct Body<'a> {
    out: &'a mut Assembly,
    graph: &'a Graph,
    terms: &'a [Option<Place>],
    pool: Pool,
    /// From the least recently used, general registers and the pointers that they hold.
    pointers: [(u8, Option<(TermId, RowId)>); 3],
}

impl<'a> Body<'a> {
    fn new(out: &'a mut Assembly, graph: &'a Graph, actions: &[Action], terms: &'a [Option<Place>]) -> Self {
        let mut pool = Pool::new(0..16, graph.nodes.len(), actions.iter().map(|&action| inputs(graph, action)));
        for (id, node) in graph.nodes.iter().enumerate() {
            pool.homes[id] =
                match *node {
                    _ if !pool.is_needed(id) => None,
                    Node::Vector(register) => Some(Place::current(VECTORS, row_of(register))),
                    Node::Row(row) => Some(out.constants(&graph.shapes[row], None)),
                    Node::Shaped(Shape { base, pattern }) => graph.shapes.terms.as_constant(base).map(|base| {
                        out.constants(&graph.shapes[pattern].map(|part| part.wrapping_add(base as u32)), None)
                    }),
                    _ => None,
                };
        }
        Self { out, graph, terms, pool, pointers: [RCX, R8, R9].map(|register| (register, None)) }
    }

    fn emit(mut self, actions: &[Action], rows: &[i32]) {
        for &action in actions {
            let used = match action {
                Action::Compute(id) => {
                    self.compute(id);
                    continue;
                }
                Action::Write(register, id) => {
                    let value = self.register(id);
                    if let Some(old) = self.graph.find(Node::Vector(register)).filter(|&old| self.pool.is_needed(old)) {
                        self.register(old);
                        self.pool.homes[old] = None;
                    }
                    self.out.vex(STORE, value, 0, Place::current(VECTORS, row_of(register)));
                    id
                }
                Action::Stage(row, id) => {
                    let value = self.register(id);
                    self.out.vex(STORE, value, 0, Place::current(DATA, rows[row]));
                    id
                }
                Action::Vote(ballot, id) => {
                    let flags = self.register(id);
                    self.out.vex((0, 1, 0x50), RAX, 0, Place::Register(flags)); // vmovmskps
                    self.out.vex(SHIFT_LEFT_WIDE, RAX, LANE, Place::Register(RAX));
                    self.out.general(Wide, &[scalars::OR << 3 | 1], RAX, self.term(ballot));
                    id
                }
            };
            self.pool.release(used);
        }
    }

    fn term(&self, id: TermId) -> Place {
        self.terms[id.0].expect("it was exported")
    }

    /// A term is broadcast again when it is next needed. Anything else that gives way is saved.
    fn claim(&mut self, id: Id, preferred: Option<u8>) -> u8 {
        let (register, homeless) = self.pool.claim(id, preferred);
        if let Some(old) = homeless.filter(|&old| !matches!(self.graph.nodes[old], Node::Shaped(_) | Node::Pairs(_))) {
            let line = self.out.new_line();
            self.out.vex(STORE, register, 0, line);
            self.pool.homes[old] = Some(line);
        }
        register
    }

    fn register(&mut self, id: Id) -> u8 {
        if let Some(register) = self.pool.holder(id) {
            return register;
        }
        let register = self.claim(id, None);
        match (self.graph.nodes[id], self.pool.homes[id]) {
            (_, Some(home)) => self.out.vex(LOAD, register, 0, home),
            (Node::Shaped(shape), _) => {
                self.out.vex(BROADCAST, register, 0, self.term(shape.base));
                if !shape.is_uniform() {
                    let parts = self.out.constants(&self.graph.shapes[shape.pattern], None);
                    self.out.vex(ADD, register, register, parts);
                }
            }
            (Node::Pairs(term), _) => self.out.vex((1, 2, 0x59), register, 0, self.term(term)), // vpbroadcastq
            (Node::Load(load), _) => {
                let opcode = match load.fetch {
                    Fetch::Elements(1) => (1, 2, 0x31), // vpmovzxbd
                    Fetch::Elements(2) => (1, 2, 0x33), // vpmovzxwd
                    Fetch::Elements(_) => LOAD,
                    Fetch::Repeated(size) => (1, 2, [0x78, 0x79, 0x58, 0x59, 0x5a][size.ilog2() as usize]),
                };
                let place = self.address(load);
                self.out.vex(opcode, register, 0, place);
            }
            _ => unreachable!("a node is computed before it is used"),
        }
        register
    }

    fn address(&mut self, Load { pointer, mut strides, mut offset, .. }: Load) -> Place {
        let (row, octets) = (&self.graph.shapes[strides], bounds(self.graph.shapes.lanes));
        let first = OCTET * octets.start();
        let is_even = |&scale: &u8| {
            octets.clone().all(|octet| row[OCTET * octet] as usize == (OCTET * octet - first) * usize::from(scale))
        };
        let scale = [0, 1, 2, 4, 8].into_iter().find(is_even);
        if let Some(scale) = scale {
            (strides, offset) = (RowId::ZEROS, offset - first as i32 * i32::from(scale));
        }
        let position = self.pointers.iter().position(|&(_, held)| held == Some((pointer, strides)));
        self.pointers[position.unwrap_or(0)..].rotate_left(1);
        let [.., (register, held)] = &mut self.pointers;
        let (register, is_held) = (*register, held.replace((pointer, strides)) == Some((pointer, strides)));
        match scale {
            _ if is_held => {}
            Some(_) => self.out.load(Wide, register, self.term(pointer)),
            None => {
                let distance = self.out.constants(row, None);
                self.out.general(Wide, &[0x63], register, distance); // movsxd
                self.out.general(Wide, &[scalars::ADD << 3 | 3], register, self.term(pointer));
            }
        }
        Place::Memory(register, scale.unwrap_or(0), offset)
    }

    /// An operand that the instruction can take from memory.
    fn place(&mut self, id: Id) -> Place {
        let home = self.pool.homes[id].filter(|_| self.pool.holder(id).is_none());
        home.unwrap_or_else(|| Place::Register(self.register(id)))
    }

    /// The register for a result, which may be that of an operand that is not needed again.
    fn result(&mut self, id: Id, preferred: Option<u8>) -> u8 {
        self.graph.nodes[id].inputs().for_each(|input| self.pool.release(input));
        self.claim(id, preferred)
    }

    fn compute(&mut self, id: Id) {
        match self.graph.nodes[id] {
            Node::Unary(Unary::Narrow, a) => {
                let (a, result) = (self.register(a), self.result(id, None));
                self.out.vex((1, 3, 0x1d), a, 0, Place::Register(result));
                self.out.code.push(0);
            }
            Node::Unary(operation, a) => {
                let opcode = match operation {
                    Unary::OddDown => (2, 1, 0x16),
                    Unary::SquareRoot => (0, 1, 0x51),
                    Unary::ToFloat => (0, 1, 0x5b),
                    Unary::Compact => (1 | W, 3, 0x00),
                    Unary::Widen => (1, 2, 0x13),
                    Unary::ZeroExtend | Unary::Narrow => (1, 2, 0x33),
                };
                let (a, result) = (self.place(a), self.result(id, None));
                self.out.vex(opcode, result, 0, a);
                self.out.code.extend((operation == Unary::Compact).then_some(0x08));
            }
            Node::Binary(operation, a, b) => {
                let by_number = [(Binary::ShiftRight, 2), (Binary::ShiftRightSigned, 4), (Binary::ShiftLeft, 6)];
                let by_number = by_number.into_iter().find(|&(shift, _)| shift == operation);
                let a = self.register(a);
                if let Some(((_, kind), count)) = by_number.zip(self.graph.as_constant(b)) {
                    let result = self.result(id, None);
                    self.out.vex((1, 1, 0x72), kind, result, Place::Register(a));
                    return self.out.code.push(count.min(32) as u8);
                }
                let (b, result, (opcode, suffix)) = (self.place(b), self.result(id, None), encoding(operation));
                self.out.vex(opcode, result, a, b);
                self.out.code.extend(suffix);
            }
            Node::Select(a, b, flags) => {
                let (a, flags, b) = (self.register(a), self.register(flags), self.place(b));
                let result = self.result(id, None);
                self.out.vex((1, 3, 0x4a), result, a, b); // vblendvps
                self.out.code.push(flags << 4);
            }
            // The host's instruction overwrites one of its three operands.
            Node::Fma(a, b, c) => {
                let [a, b, c] = [a, b, c].map(|operand| self.register(operand));
                let result = self.result(id, Some(c));
                if ![a, b, c].contains(&result) {
                    self.out.vex(LOAD, result, 0, Place::Register(c));
                }
                match result != c && (result == a || result == b) {
                    true => self.out.vex((1, 2, 0xa8), result, a ^ b ^ result, Place::Register(c)), // vfmadd213ps
                    false => self.out.vex((1, 2, 0xb8), result, a, Place::Register(b)),             // vfmadd231ps
                }
            }
            _ => unreachable!("a value from before the run is fetched, not computed"),
        }
    }
}
