//! From the registers of A or B to f32, which holds every format but f64 exactly.

use bytemuck::{cast_slice, cast_slice_mut};
use wavesmith_isa::{Element, Product, Spot};
use wavesmith_semantics::float::flush_bits;
use wavesmith_semantics::minifloat::value_of;

use super::CHUNKS;
use crate::state::{Source, Vector, Wave};
use crate::vectors::{CHUNK, Chunk, Vectors};

/// Sixteen elements that are side by side both in a register and once they are unpacked.
struct Strip {
    source: Source,
    chunk: u8,
    shift: u32,
    /// The sign bit, if they are negated.
    flip: u32,
    term: u8,
    unpacked_chunk: u8,
}

/// A chunk that has two strips of 16-bit elements. Chunks are counted through all registers, and all that is unpacked.
struct Halves {
    from: u16,
    to: [u16; 2],
}

/// It is unpacked to a vector for each stored term, with a lane for each row of A or column of B.
pub(super) struct Factor {
    element: Element,
    flushes: bool,
    /// Every value of a format of eight bits or fewer.
    values: Vec<u32>,
    strips: Vec<Strip>,
    /// They take the place of the strips in the commonest case: registers of f16 or bf16, not negated.
    halves: Vec<Halves>,
    /// For each stored term, where it is in the registers for the first row or column.
    pub along: Vec<Spot>,
}

impl Factor {
    pub fn new(product: &Product, which: usize, source: Source, flushes: bool) -> Self {
        let (element, negates) = (product.factors[which], product.negates(which));
        let along: Vec<_> = (0..product.stored(which)).map(|term| product.along(which, term)).collect();
        let chunks = if which == 1 { product.regrouping() } else { [0, 1, 2, 3] };
        let strips_of = |(term, &Spot { item, lane }): (usize, &Spot)| {
            (0..product.size * product.blocks / CHUNK).map(move |chunk| Strip {
                source: source.dword(item * element.bits() / 32),
                chunk: chunks[lane / CHUNK + chunk] as u8,
                shift: (item * element.bits() % 32) as u32,
                flip: u32::from(negates[item % 2]) << 31,
                term: term as u8,
                unpacked_chunk: chunk as u8,
            })
        };
        let codes = if element.bits() <= 8 { 1 << element.bits() } else { 0 };
        let values = (0..codes).map(|code| value_of(element, code).to_bits()).collect();
        let strips: Vec<_> = along.iter().enumerate().flat_map(strips_of).collect();
        match Self::halves(&strips).filter(|_| matches!(element, Element::F16 | Element::Bf16)) {
            Some(halves) => Self { element, flushes, values, strips: Vec::new(), halves, along },
            None => Self { element, flushes, values, strips, halves: Vec::new(), along },
        }
    }

    fn halves(strips: &[Strip]) -> Option<Vec<Halves>> {
        let number = |vector: u16, chunk: u8| vector * CHUNKS as u16 + u16::from(chunk);
        let place = |strip: &Strip| {
            let from = number(strip.source.register().filter(|_| strip.flip == 0)?.0, strip.chunk);
            Some((from, strip.shift, number(strip.term.into(), strip.unpacked_chunk)))
        };
        let mut places: Vec<_> = strips.iter().map(place).collect::<Option<_>>()?;
        places.sort_unstable();
        let pair = |places: &[_]| match *places {
            [(from, 0, low), (same, 16, high)] if from == same => Some(Halves { from, to: [low, high] }),
            _ => None,
        };
        places.chunks(2).map(pair).collect()
    }

    #[inline(always)]
    pub fn unpack(&self, unit: impl Vectors, wave: &Wave, unpacked: &mut [Vector]) {
        let (registers, chunks): (&[Chunk], &mut [Chunk]) = (cast_slice(&wave.vectors[..]), cast_slice_mut(unpacked));
        for &Halves { from, to: [low, high] } in &self.halves {
            let both = registers[usize::from(from)];
            (chunks[usize::from(low)], chunks[usize::from(high)]) = match self.element {
                Element::F16 => (unit.widen(both), unit.widen(unit.shift_right(both, unit.splat(16)))),
                _ => (unit.join_halves(Chunk::ZERO, both), unit.and(both, unit.splat(0xffff << 16))),
            };
        }
        for &Strip { source, chunk, shift, flip, term, unpacked_chunk } in &self.strips {
            let chunk = usize::from(chunk % 4);
            let low = unit.shift_right(wave.chunk(unit, &source, chunk), unit.splat(shift));
            let values = match self.element {
                Element::F16 => unit.widen(low),
                Element::Bf16 => unit.join_halves(Chunk::ZERO, low),
                Element::F32 if self.flushes => Chunk::of(|lane| flush_bits(low.lanes()[lane], 1 << 31, 0xff << 23)),
                Element::F32 => low,
                Element::Xf32 => unit.and(low, unit.splat(!0x1fff)),
                _ => {
                    let straddles = shift as usize + self.element.bits() > 32;
                    let high = if straddles { wave.chunk(unit, &source.dword(1), chunk) } else { Chunk::ZERO };
                    let code = |lane: usize| low.lanes()[lane] | high.lanes()[lane].unbounded_shl(32 - shift);
                    Chunk::of(|lane| self.values[code(lane) as usize & (self.values.len() - 1)])
                }
            };
            unpacked[usize::from(term)].0[usize::from(unpacked_chunk % 4)] = unit.xor(values, unit.splat(flip));
        }
    }
}
