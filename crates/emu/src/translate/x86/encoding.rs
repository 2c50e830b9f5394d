//! The few forms of x86-64 instruction that are needed, and the data beside them.

use bytemuck::{Pod, Zeroable};

use super::Assembly;
use crate::translate::bets::Bet;
use crate::translate::graph::OCTET;
use crate::translate::shape::Row;
use crate::translate::terms::Width;
use crate::wave::Vector;

/// For instructions that take two steps.
pub(super) const RAX: u8 = 0;
pub(super) const RCX: u8 = 1;
pub(super) const DATA: u8 = 2;
pub(super) const SCALARS: u8 = 6;
pub(super) const VECTORS: u8 = 7;
pub(super) const R8: u8 = 8;
pub(super) const R9: u8 = 9;
pub(super) const R10: u8 = 10;
/// In the loop, the number of the first of the current lanes.
pub(super) const LANE: u8 = 11;

/// The unit of a run's data: a value of a vector register.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line([u32; LINE]);

const LINE: usize = 2 * OCTET;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Register(u8),
    /// A base, how many bytes further it is for each lane before [`LANE`], and a displacement.
    Memory(u8, u8, i32),
}

impl Place {
    /// Lane `lane` of a row in memory.
    pub fn at(base: u8, row: i32, lane: usize) -> Self {
        Self::Memory(base, 0, row + 4 * lane as i32)
    }

    /// The current lanes of a row in memory.
    pub fn current(base: u8, row: i32) -> Self {
        Self::Memory(base, 4, row)
    }
}

/// Where a vector register starts.
pub(super) fn row_of(register: u16) -> i32 {
    size_of::<Vector>() as i32 * i32::from(register)
}

/// The implied prefix, the opcode map and the opcode of a VEX instruction. Added to the prefix are [`HALF`] and [`W`].
pub(super) type Opcode = (u8, u8, u8);

/// It is on 128 bits, or on general registers.
pub(super) const HALF: u8 = 4;
pub(super) const W: u8 = 0x80;

pub(super) const LOAD: Opcode = (0, 1, 0x10);
pub(super) const STORE: Opcode = (0, 1, 0x11);
pub(super) const BROADCAST: Opcode = (1, 2, 0x58);

pub(super) const SHIFT_LEFT_WIDE: Opcode = (1 | HALF | W, 2, 0xf7);

/// What the encoding of AVX-512 has beyond that of AVX2.
#[derive(Clone, Copy)]
pub(super) struct Evex {
    pub is_octet: bool,
    /// Zero is none.
    pub mask: u8,
    /// A short displacement counts in units of what is read, and so is used only where that is a line.
    pub reads_line: bool,
}

impl Evex {
    pub const WHOLE: Self = Self { is_octet: false, mask: 0, reads_line: true };
    pub const OCTET: Self = Self { is_octet: true, mask: 0, reads_line: false };
}

/// The host's condition codes.
pub(super) const ZERO: u8 = 4;
pub(super) const NOT_ZERO: u8 = 5;
pub(super) const ABOVE: u8 = 7;

/// A jump whose destination is still to be filled in, by where it ends.
#[must_use]
pub(super) struct Jump(usize);

impl Assembly {
    /// The extension bits of a register and a place: R, X and B.
    fn extensions(register: u8, place: Place) -> u8 {
        let (base, index) = match place {
            Place::Register(other) => (other, other >> 4 << 3),
            Place::Memory(base, scale, _) => (base, if scale > 0 { LANE } else { 0 }),
        };
        (register >> 3 & 1) << 2 | index >> 3 << 1 | base >> 3 & 1
    }

    /// No base is `rsp` or `r12`, which would need a form of their own. A short displacement counts in `unit`s.
    fn operands(&mut self, register: u8, place: Place, unit: Option<i32>) {
        let register = (register & 7) << 3;
        match place {
            Place::Register(other) => self.code.push(0xc0 | register | other & 7),
            Place::Memory(base, scale, displacement) => {
                let short = unit.filter(|unit| displacement % unit == 0).map(|unit| displacement / unit);
                let short = short.filter(|&short| i8::try_from(short).is_ok());
                let (displacement, length) = short.map_or((displacement, 4), |short| (short, 1));
                self.code.push(if length == 1 { 0x40 } else { 0x80 } | register | if scale > 0 { 4 } else { base & 7 });
                self.code.extend(scale.checked_ilog2().map(|shift| (shift as u8) << 6 | (LANE & 7) << 3 | base & 7));
                self.code.extend(&displacement.to_le_bytes()[..length]);
            }
        }
    }

    pub(super) fn vex(&mut self, (prefix, map, opcode): Opcode, register: u8, first: u8, place: Place) {
        let (extensions, rest) = (Self::extensions(register, place), (!first & 15) << 3 | prefix ^ HALF);
        match map == 1 && extensions & 3 == 0 && prefix & W == 0 {
            true => self.code.extend([0xc5, !extensions >> 2 << 7 | rest, opcode]),
            false => self.code.extend([0xc4, !extensions << 5 | map, rest, opcode]),
        }
        self.operands(register, place, Some(1));
    }

    pub(super) fn evex(&mut self, (prefix, map, opcode): Opcode, form: Evex, register: u8, first: u8, place: Place) {
        let (extensions, length) =
            (Self::extensions(register, place) << 1 | register >> 4, 2 - u8::from(form.is_octet));
        let last = length << 5 | (!first >> 4 & 1) << 3 | form.mask;
        self.code.extend([0x62, !extensions << 4 | map, (!first & 15) << 3 | 4 | prefix, last, opcode]);
        self.operands(register, place, form.reads_line.then_some(size_of::<Line>() as i32));
    }

    /// Whether the loop takes two octets at a time.
    pub(super) fn takes_pairs(&self) -> bool {
        self.step > OCTET
    }

    /// An instruction on as many lanes as the loop takes at a time.
    pub(super) fn vector(&mut self, opcode: Opcode, register: u8, first: u8, place: Place) {
        match self.takes_pairs() {
            true => self.evex(opcode, Evex::WHOLE, register, first, place),
            false => self.vex(opcode, register, first, place),
        }
    }

    /// The same with one source, which may be smaller than the result.
    pub(super) fn expand(&mut self, opcode: Opcode, register: u8, place: Place) {
        match self.takes_pairs() {
            true => self.evex(opcode, Evex { reads_line: opcode == LOAD, ..Evex::WHOLE }, register, 0, place),
            false => self.vex(opcode, register, 0, place),
        }
    }

    /// An instruction on general registers. For some, `register` is a part of the opcode.
    pub(super) fn general(&mut self, width: Width, opcode: &[u8], register: u8, place: Place) {
        let prefix = u8::from(width == Width::Wide) << 3 | Self::extensions(register, place);
        self.code.extend((prefix != 0).then_some(0x40 | prefix));
        self.code.extend(opcode);
        self.operands(register, place, Some(1));
    }

    pub(super) fn load(&mut self, width: Width, register: u8, place: Place) {
        if place != Place::Register(register) || width == Width::Narrow {
            self.general(width, &[0x8b], register, place);
        }
    }

    pub(super) fn store(&mut self, width: Width, place: Place, register: u8) {
        self.general(width, &[0x89], register, place);
    }

    /// It leaves the flags alone.
    pub(super) fn load_number(&mut self, register: u8, value: u64) {
        let is_wide = value > u32::MAX.into();
        self.code.extend([0x40 | u8::from(is_wide) << 3 | register >> 3, 0xb8 | register & 7]);
        self.code.extend(&value.to_le_bytes()[..if is_wide { 8 } else { 4 }]);
    }

    /// One of the eight basic operations, by its number, on a place and a number.
    pub(super) fn with_number(&mut self, width: Width, operation: u8, place: Place, value: i32) {
        let length = if i8::try_from(value).is_ok() { 1 } else { 4 };
        self.general(width, &[if length == 1 { 0x83 } else { 0x81 }], operation, place);
        self.code.extend(&value.to_le_bytes()[..length]);
    }

    pub(super) fn jump(&mut self, condition: Option<u8>) -> Jump {
        match condition {
            Some(condition) => self.code.extend([0x0f, 0x80 | condition]),
            None => self.code.push(0xe9),
        }
        self.code.extend([0; 4]);
        Jump(self.code.len())
    }

    pub(super) fn aim(&mut self, Jump(end): Jump, destination: usize) {
        self.code[end - 4..end].copy_from_slice(&(destination as i32 - end as i32).to_le_bytes());
    }

    pub(super) fn land(&mut self, jump: Jump) {
        self.aim(jump, self.code.len());
    }

    pub(super) fn give_up_if(&mut self, condition: u8, bet: Bet) {
        let jump = self.jump(Some(condition));
        self.losses.push((bet, jump));
    }

    /// Room in the data for so many words, which start as given.
    fn allocate(&mut self, words: &[u32]) -> i32 {
        self.data.extend_from_slice(&words.as_chunks().0.iter().copied().map(Line).collect::<Vec<_>>());
        (size_of_val(&self.data[..]) - size_of_val(words)) as i32
    }

    /// Data that is never written. One line serves for a row if all its octets are the same.
    pub(super) fn constants(&mut self, row: &Row, first: Option<usize>) -> Place {
        let is_repeated = row[OCTET..] == row[..row.len() - OCTET];
        let offset = self.rows.get(row).copied();
        let offset = offset.unwrap_or_else(|| self.allocate(if is_repeated { &row[..LINE] } else { row }));
        self.rows.insert(*row, offset);
        match first {
            _ if is_repeated => Place::at(DATA, offset, 0),
            Some(lane) => Place::at(DATA, offset, lane),
            None => Place::current(DATA, offset),
        }
    }

    pub(super) fn new_row(&mut self) -> i32 {
        self.allocate(&Row::zeroed())
    }

    pub(super) fn new_line(&mut self) -> Place {
        Place::at(DATA, self.allocate(&[0; LINE]), 0)
    }

    /// Room for a term, which starts as given.
    pub(super) fn new_slot(&mut self, value: u64) -> Place {
        if self.free_slot.is_multiple_of(size_of::<Line>()) {
            self.free_slot = self.allocate(&[0; LINE]) as usize;
        }
        bytemuck::cast_slice_mut(&mut self.data)[self.free_slot / 8] = value;
        self.free_slot += 8;
        Place::at(DATA, self.free_slot as i32 - 8, 0)
    }
}
