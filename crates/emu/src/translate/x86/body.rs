//! The code for one step of the loop over the lanes.

use std::ops::Range;

use super::Assembly;
use super::encoding::{
    BROADCAST, DATA, Evex, HALF, LANE, LOAD, Opcode, Place, R8, R9, RAX, RCX, SHIFT_LEFT_WIDE, STORE, VECTORS, W,
    row_of,
};
use super::pool::Pool;
use super::scalars;
use crate::translate::fusion::{OPERANDS, compose};
use crate::translate::graph::{Binary, Fetch, Graph, Id, Load, Node, Unary};
use crate::translate::shape::{RowId, Shape};
use crate::translate::terms::TermId;
use crate::translate::terms::Width::Wide;

pub(super) const ADD: Opcode = (1, 1, 0xfe);
pub(super) const AND: Opcode = (1, 1, 0xdb);
pub(super) const OR: Opcode = (1, 1, 0xeb);
pub(super) const XOR: Opcode = (1, 1, 0xef);
const BLEND_BY_MASK: Opcode = (1, 2, 0x64);

/// The vector register that is never given to a node, and likewise the mask register. Both are AVX-512's.
const SPARE: u8 = 31;
const SPARE_MASK: u8 = 7;

/// By the outcomes for which a comparison is true, the predicate of `vcmpps`.
const PREDICATES: [u8; 16] =
    [0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f];

/// The instruction, and the byte that follows its operands.
fn encoding(operation: Binary) -> (Opcode, Option<u8>) {
    let opcode = match operation {
        Binary::Add => ADD,
        Binary::Sub => (1, 1, 0xfa),
        Binary::Mul => (1, 2, 0x40),
        Binary::MulEven => (1 | W, 1, 0xf4),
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
pub(super) enum Action {
    Compute(Id),
    Write(u16, Id),
    /// Into the staging row with this number.
    Stage(usize, Id),
    Vote(TermId, Id),
}

impl Action {
    pub fn inputs(self, graph: &Graph) -> Vec<Id> {
        match self {
            Self::Compute(id) => graph.nodes[id].inputs().collect(),
            Self::Write(_, id) | Self::Stage(_, id) | Self::Vote(_, id) => vec![id],
        }
    }

    /// Those that it cannot take from a mask register.
    fn values(self, graph: &Graph) -> Vec<Id> {
        match self {
            Self::Compute(id) if let Node::Select(a, b, _) = graph.nodes[id] => vec![a, b],
            Self::Vote(..) => Vec::new(),
            _ => self.inputs(graph),
        }
    }
}

pub(super) struct Body<'a> {
    out: &'a mut Assembly,
    graph: &'a Graph,
    terms: &'a [Option<Place>],
    /// The lanes of the whole loop.
    span: Range<usize>,
    pool: Pool,
    /// Which nodes are needed in a vector register, and not only to choose or to vote by.
    is_value: Vec<bool>,
    /// The comparisons that the mask registers from the first on hold.
    masks: [Option<Id>; SPARE_MASK as usize - 1],
    /// From the least recently used, general registers and the pointers that they hold.
    pointers: [(u8, Option<(TermId, RowId)>); 3],
}

impl<'a> Body<'a> {
    pub fn new(
        out: &'a mut Assembly,
        graph: &'a Graph,
        span: Range<usize>,
        actions: &[Action],
        terms: &'a [Option<Place>],
    ) -> Self {
        let registers = if out.takes_pairs() { 0..SPARE } else { 0..16 };
        let mut pool = Pool::new(registers, graph.nodes.len(), actions.iter().map(|action| action.inputs(graph)));
        let mut is_value = vec![false; graph.nodes.len()];
        actions.iter().flat_map(|action| action.values(graph)).for_each(|id| is_value[id] = true);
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
        let pointers = [RCX, R8, R9].map(|register| (register, None));
        Self { out, graph, terms, span, pool, is_value, masks: [None; _], pointers }
    }

    pub fn emit(mut self, actions: &[Action], rows: &[i32]) {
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
                    self.out.vector(STORE, value, 0, Place::current(VECTORS, row_of(register)));
                    id
                }
                Action::Stage(row, id) => {
                    let value = self.register(id);
                    self.out.vector(STORE, value, 0, Place::current(DATA, rows[row]));
                    id
                }
                Action::Vote(ballot, id) => {
                    self.collect_flags(id);
                    self.out.vex(SHIFT_LEFT_WIDE, RAX, LANE, Place::Register(RAX));
                    self.out.general(Wide, &[scalars::OR << 3 | 1], RAX, self.term(ballot));
                    id
                }
            };
            self.pool.release(used);
        }
    }

    /// As bits, in `rax`.
    fn collect_flags(&mut self, id: Id) {
        if !self.out.takes_pairs() {
            let flags = self.register(id);
            return self.out.vex((0, 1, 0x50), RAX, 0, Place::Register(flags)); // vmovmskps
        }
        let mask = self.mask(id).unwrap_or_else(|| {
            let flags = self.register(id);
            self.out.vector((2, 2, 0x39), SPARE_MASK, 0, Place::Register(flags)); // vpmovd2m
            SPARE_MASK
        });
        self.out.vex((HALF, 1, 0x93), RAX, 0, Place::Register(mask)); // kmovw
    }

    fn mask(&self, id: Id) -> Option<u8> {
        (1..).zip(self.masks).find(|&(_, held)| held == Some(id)).map(|(mask, _)| mask)
    }

    fn term(&self, id: TermId) -> Place {
        self.terms[id.0].expect("it was exported")
    }

    /// A term is broadcast again when it is next needed. Anything else that gives way is saved.
    fn claim(&mut self, id: Id, preferred: Option<u8>) -> u8 {
        let (register, homeless) = self.pool.claim(id, preferred);
        if let Some(old) = homeless.filter(|&old| !matches!(self.graph.nodes[old], Node::Shaped(_) | Node::Pairs(_))) {
            let line = self.out.new_line();
            self.out.vector(STORE, register, 0, line);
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
            (_, Some(home)) => self.out.vector(LOAD, register, 0, home),
            (Node::Shaped(shape), _) => {
                self.out.expand(BROADCAST, register, self.term(shape.base));
                if !shape.is_uniform() {
                    let parts = self.out.constants(&self.graph.shapes[shape.pattern], None);
                    self.out.vector(ADD, register, register, parts);
                }
            }
            (Node::Pairs(term), _) => self.out.expand((1, 2, 0x59), register, self.term(term)), // vpbroadcastq
            (Node::Load(load), _) => self.load(register, load),
            _ => unreachable!("a node is computed before it is used"),
        }
        register
    }

    fn load(&mut self, register: u8, load: Load) {
        let opcode = match load.fetch {
            Fetch::Elements(1) => (1, 2, 0x31), // vpmovzxbd
            Fetch::Elements(2) => (1, 2, 0x33), // vpmovzxwd
            Fetch::Elements(_) => LOAD,
            Fetch::Repeated(size) => (1, 2, [0x78, 0x79, 0x58, 0x59, 0x5a][size.ilog2() as usize]),
        };
        let second = self.out.takes_pairs().then(|| self.graph.second_octet(load, self.span.clone())).flatten();
        let Some(distance) = second.filter(|&distance| distance != load.fetch.advance()) else {
            let place = self.address(load);
            return self.out.expand(opcode, register, place);
        };
        for (register, offset) in [(register, load.offset), (SPARE, load.offset + distance)] {
            let place = self.address(Load { offset, ..load });
            self.out.evex(opcode, Evex::OCTET, register, 0, place);
        }
        self.out.vector((1 | W, 3, 0x3a), register, register, Place::Register(SPARE)); // vinserti64x4
        self.out.code.push(1);
    }

    fn address(&mut self, Load { pointer, mut strides, mut offset, .. }: Load) -> Place {
        let (row, first) = (&self.graph.shapes[strides], self.span.start);
        let is_even = |&scale: &u8| {
            let mut starts = self.span.clone().step_by(self.out.step);
            starts.all(|lane| row[lane] as usize == (lane - first) * usize::from(scale))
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
                self.out.vector((1, 3, 0x1d), a, 0, Place::Register(result));
                self.out.code.push(0);
            }
            Node::Unary(Unary::Rotate(count), a) => self.by_number(id, 0, a, count),
            Node::Unary(operation, a) => {
                let opcode = match operation {
                    Unary::OddDown => (2, 1, 0x16),
                    Unary::SquareRoot => (0, 1, 0x51),
                    Unary::ToFloat => (0, 1, 0x5b),
                    Unary::Widen => (1, 2, 0x13),
                    _ => (1, 2, 0x33), // vpmovzxwd
                };
                let (a, result) = (self.place(a), self.result(id, None));
                self.out.expand(opcode, result, a);
            }
            Node::Binary(operation @ (Binary::Equal | Binary::GreaterI | Binary::FloatCompare(_)), a, b)
                if self.out.takes_pairs() =>
            {
                self.compare(id, operation, [a, b])
            }
            Node::Binary(Binary::Blend(lanes), a, b) if self.out.takes_pairs() => {
                let bits = self.out.new_slot(0x101 * u64::from(lanes));
                self.out.vex((HALF, 1, 0x90), SPARE_MASK, 0, bits); // kmovw
                self.blend(id, [a, b], SPARE_MASK);
            }
            Node::Binary(operation, a, b) => {
                let by_number = [(Binary::ShiftRight, 2), (Binary::ShiftRightSigned, 4), (Binary::ShiftLeft, 6)];
                let by_number = by_number.into_iter().find(|&(shift, _)| shift == operation);
                if let Some(((_, kind), count)) = by_number.zip(self.graph.as_constant(b)) {
                    return self.by_number(id, kind, a, count.min(32) as u8);
                }
                let (a, b, (opcode, suffix)) = (self.register(a), self.place(b), encoding(operation));
                let result = self.result(id, None);
                self.out.vector(opcode, result, a, b);
                self.out.code.extend(suffix);
            }
            Node::Logic(table, operands) => self.logic(id, table, operands),
            Node::Select(a, b, flags) if let Some(mask) = self.mask(flags) => self.blend(id, [a, b], mask),
            Node::Select(a, b, flags) if self.out.takes_pairs() => {
                let [if_clear, if_set, flag] = OPERANDS;
                self.logic(id, if_clear & !flag | if_set & flag, [a, b, flags]);
            }
            Node::Select(a, b, flags) => {
                let (a, flags, b) = (self.register(a), self.register(flags), self.place(b));
                let result = self.result(id, None);
                self.out.vector((1, 3, 0x4a), result, a, b); // vblendvps
                self.out.code.push(flags << 4);
            }
            // The host's instruction overwrites one of its three operands.
            Node::Fma(a, b, c) => {
                let [a, b, c] = [a, b, c].map(|operand| self.register(operand));
                let result = self.result(id, Some(c));
                if ![a, b, c].contains(&result) {
                    self.out.vector(LOAD, result, 0, Place::Register(c));
                }
                match result != c && (result == a || result == b) {
                    true => self.out.vector((1, 2, 0xa8), result, a ^ b ^ result, Place::Register(c)), // vfmadd213ps
                    false => self.out.vector((1, 2, 0xb8), result, a, Place::Register(b)),             // vfmadd231ps
                }
            }
            _ => unreachable!("a value from before the run is fetched, not computed"),
        }
    }

    /// A shift or rotation, whose kind is a part of the opcode.
    fn by_number(&mut self, id: Id, kind: u8, value: Id, count: u8) {
        let (value, result) = (self.register(value), self.result(id, None));
        self.out.vector((1, 1, 0x72), kind, result, Place::Register(value));
        self.out.code.push(count);
    }

    /// AVX-512 compares into a mask register, and the outcome stays there if it can.
    fn compare(&mut self, id: Id, operation: Binary, [a, b]: [Id; 2]) {
        let free = self.masks.iter().position(|held| held.is_none_or(|held| !self.pool.is_needed(held)));
        let free = free.filter(|_| !self.is_value[id]);
        let (first, second, (opcode, suffix)) = (self.register(a), self.place(b), encoding(operation));
        self.out.vector(opcode, free.map_or(SPARE_MASK, |free| free as u8 + 1), first, second);
        self.out.code.extend(suffix);
        if let Some(free) = free {
            self.masks[free] = Some(id);
            return [a, b].into_iter().for_each(|input| self.pool.release(input));
        }
        let result = self.result(id, None);
        self.out.vector((2, 2, 0x38), result, 0, Place::Register(SPARE_MASK)); // vpmovm2d
    }

    fn blend(&mut self, id: Id, [a, b]: [Id; 2], mask: u8) {
        let (a, b, result) = (self.register(a), self.place(b), self.result(id, None));
        self.out.evex(BLEND_BY_MASK, Evex { mask, ..Evex::WHOLE }, result, a, b);
    }

    /// The host's instruction overwrites its first operand, so the one that is done with goes there.
    fn logic(&mut self, id: Id, mut table: u8, operands: [Id; 3]) {
        let mut registers = operands.map(|operand| self.register(operand));
        let last_used = operands.iter().position(|&operand| self.pool.is_last_use(operand));
        let result = self.result(id, last_used.map(|position| registers[position]));
        match registers.iter().position(|&register| register == result) {
            Some(position) => {
                let mut order = OPERANDS;
                order.swap(0, position);
                registers.swap(0, position);
                table = compose(table, order);
            }
            None => self.out.vector(LOAD, result, 0, Place::Register(registers[0])),
        }
        self.out.vector((1, 3, 0x25), result, registers[1], Place::Register(registers[2])); // vpternlogd
        self.out.code.push(table);
    }
}
