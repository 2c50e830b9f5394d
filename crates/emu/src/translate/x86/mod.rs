//! From a trace to a function. In order, it:
//!
//! 1. checks the patterns of vector registers;
//! 2. works out the terms that bets, loads and lanes need, and checks each bet as soon as it can;
//! 3. loops over the lanes;
//! 4. copies what they store to memory;
//! 5. works out the other terms, and writes the scalar registers.
//!
//! It gives 1 if its branch is taken, 0 if not, or says which bet it has lost.

mod body;
mod encoding;
mod lanes;
mod pool;
mod scalars;

use foldhash::HashMap;

pub(crate) use self::encoding::Line;
use self::encoding::{BROADCAST, DATA, HALF, Jump, LOAD, NOT_ZERO, Opcode, Place, RAX, RCX, STORE, VECTORS, row_of};
use self::lanes::Loop;
use self::scalars::Scalars;
use super::Ending;
use super::bets::Bet;
use super::registers::Expectation;
use super::shape::{Row, RowId, Shapes};
use super::stores::Piece;
use super::terms::Width;
use super::trace::Trace;
use crate::memory::PREFETCH_DISTANCE;
use crate::wave::MAX_LANES;

/// What a function gives when it loses the first of its bets.
pub(super) const FIRST_LOSS: u32 = 2;

const RETURN: [u8; 4] = [0xc5, 0xf8, 0x77, 0xc3]; // vzeroupper; ret

#[derive(Default)]
pub(super) struct Assembly {
    pub code: Vec<u8>,
    /// Constants, and room for values.
    pub data: Vec<Line>,
    pub bets: Vec<Bet>,
    /// How many lanes the loop takes at a time.
    step: usize,
    rows: HashMap<Row, i32>,
    free_slot: usize,
    losses: Vec<(Bet, Jump)>,
}

impl Assembly {
    pub fn of(mut trace: Trace, has_avx512: bool) -> Self {
        let lanes = Loop::plan(&mut trace, has_avx512);
        let mut out = Self { step: lanes.step, ..Self::default() };
        let mut scalars = Scalars::plan(&mut out, &trace, &lanes);
        trace.registers.expectations.iter().for_each(|it| out.expect(it, &trace.registers.graph.shapes));
        scalars.before_lanes(&mut out);
        // The host's own prefetcher keeps up with waves that are over in one run.
        for &(pointer, extent) in trace.streams.iter().filter(|_| trace.ending != Ending::End) {
            scalars.homes()[pointer.0].into_iter().for_each(|pointer| out.prefetch_ahead(pointer, extent));
        }
        let mut rows = lanes.emit(&mut out, &trace, scalars.homes()).into_iter();
        for store in &trace.stores {
            let rows: Vec<_> = rows.by_ref().take(store.rows.len()).collect();
            out.load(Width::Wide, RCX, scalars.homes()[store.pointer.0].expect("the lanes needed it"));
            store.pieces.iter().for_each(|piece| out.copy(piece, rows[piece.row]));
        }
        scalars.after_lanes(&mut out);
        out.code.extend(RETURN);

        let mut exits = Vec::new();
        for (bet, jump) in std::mem::take(&mut out.losses) {
            let number = out.bets.iter().position(|&other| other == bet).unwrap_or_else(|| {
                exits.push(out.code.len());
                out.load_number(RAX, u64::from(FIRST_LOSS) + out.bets.len() as u64);
                out.code.extend(RETURN);
                out.bets.push(bet);
                out.bets.len() - 1
            });
            out.aim(jump, exits[number]);
        }
        out
    }

    fn expect(&mut self, &Expectation { register, least, pattern }: &Expectation, shapes: &Shapes) {
        const BASE: u8 = 0;
        const FLAWS: u8 = 1;
        let (row, mut result, all) = (row_of(register.0), FLAWS, (1 << self.step) - 1);
        self.expand(BROADCAST, BASE, Place::at(VECTORS, row, least));
        let steps = (0..MAX_LANES).step_by(self.step).map(|first| (first, shapes.lanes >> first & all));
        for (first, lanes) in steps.filter(|&(_, lanes)| lanes != 0) {
            if pattern != RowId::ZEROS {
                let parts = self.constants(&shapes[pattern], Some(first));
                self.vector(body::ADD, result, BASE, parts);
            }
            let expected = if pattern == RowId::ZEROS { BASE } else { result };
            self.vector(body::XOR, result, expected, Place::at(VECTORS, row, first));
            if lanes != all {
                let flags = std::array::from_fn(|lane| (shapes.lanes >> lane & 1).wrapping_neg() as u32);
                let flags = self.constants(&flags, Some(first));
                self.vector(body::AND, result, result, flags);
            }
            if std::mem::replace(&mut result, FLAWS + 1) != FLAWS {
                self.vector(body::OR, FLAWS, FLAWS, Place::Register(result));
            }
        }
        if self.takes_pairs() {
            self.vector((1, 2, 0x27), 0, FLAWS, Place::Register(FLAWS)); // vptestmd
            self.vex((HALF, 1, 0x98), 0, 0, Place::Register(0)); // kortestw
        } else {
            self.vex((1, 2, 0x17), FLAWS, 0, Place::Register(FLAWS)); // vptest
        }
        self.give_up_if(NOT_ZERO, Bet::Pattern(register));
    }

    fn prefetch_ahead(&mut self, pointer: Place, extent: u32) {
        const LINE: usize = size_of::<Line>();
        for line in 0..extent as usize / LINE {
            if line == 0 {
                self.load(Width::Wide, RCX, pointer);
            }
            let ahead = Place::Memory(RCX, 0, (PREFETCH_DISTANCE + line * LINE) as i32);
            self.general(Width::Narrow, &[0x0f, 0x18], 1, ahead); // prefetcht0
        }
    }

    /// From a staging row to where `rcx` points.
    fn copy(&mut self, piece: &Piece, row: i32) {
        let mut done = 0;
        while let Some(size) = (piece.size - done).checked_ilog2().map(|log| (1 << log).min(4 * self.step as u32)) {
            let from = Place::Memory(DATA, 0, row + (piece.from + done) as i32);
            let to = Place::Memory(RCX, 0, (piece.to + done) as i32);
            let half = |(prefix, map, opcode): Opcode| (prefix | if size == 16 { HALF } else { 0 }, map, opcode);
            match size {
                64 => {
                    self.vector(LOAD, 0, 0, from);
                    self.vector(STORE, 0, 0, to);
                }
                16.. => {
                    self.vex(half(LOAD), 0, 0, from);
                    self.vex(half(STORE), 0, 0, to);
                }
                4.. => {
                    let width = if size == 8 { Width::Wide } else { Width::Narrow };
                    self.load(width, RAX, from);
                    self.store(width, to, RAX);
                }
                _ => {
                    self.general(Width::Narrow, &[0x0f, 0xb5 + size as u8], RAX, from); // movzx
                    self.code.extend((size == 2).then_some(0x66));
                    self.general(Width::Narrow, &[0x87 + size as u8], RAX, to); // mov
                }
            }
            done += size;
        }
    }
}
