//! Where a run's loads and stores go. Each address must have a shape, so one check covers the whole wave.

use std::cell::Cell;

use wavesmith_isa::BufferDescriptor;

use super::bets::Bet;
use super::registers::Registers;
use super::shape::{RowId, Shape};
use super::terms::Operator::*;
use super::terms::Width::{Narrow, Wide};
use super::terms::{GREATER, Term, TermId};
use crate::access::{Buffer, Global, Lds, Linear};
use crate::fault::Intent;
use crate::lower::PlainScalarLoad;
use crate::step::Context;
use crate::wave::{Scalar, Source};

/// Generated code reaches lanes by signed 32-bit displacements.
const MAX_SPAN: u32 = 1 << 30;

/// Each lane's bytes start at `pointer + offset` in the host's memory, plus its part of the pattern.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub pointer: TermId,
    pub offset: u32,
    pub pattern: RowId,
}

pub(super) struct Locator<'a, 'r, 'm> {
    pub registers: &'a mut Registers<'r>,
    pub context: &'a mut Context<'m>,
}

impl Locator<'_, '_, '_> {
    /// Makes sure that every lane can reach `size` bytes.
    pub fn site(&mut self, space: &Linear, size: u32, intent: Intent) -> Option<Site> {
        match space {
            Linear::Global(global) => self.global(global, size, intent),
            Linear::Buffer(buffer) => self.buffer(buffer, size, intent),
            Linear::Lds(lds) => self.lds(lds, size),
        }
    }

    fn shape(&mut self, source: Source) -> Option<Shape> {
        let value = self.registers.read(source)?;
        self.registers.graph.shape(value)
    }

    /// How many bytes the lanes cover between them.
    fn extent(&mut self, shape: Shape, size: u32) -> Option<u32> {
        let span = self.registers.graph.shapes.span(shape);
        (span < MAX_SPAN).then(|| span + size)
    }

    /// A host pointer to `extent` bytes, with the bet that they always lie in the same allocation.
    fn host_pointer(&mut self, address: TermId, extent: u32, intent: Intent) -> Option<TermId> {
        // Its bound alone may keep it within the allocation, so no check would notice that it comes too late.
        let terms = Some(self.registers.terms()).filter(|terms| !terms.is_late(address))?;
        let region = self.context.memory.region(terms.sample(address), &Cell::new(0));
        let region = region.filter(|region| region.writable || intent == Intent::Read)?;
        self.registers.regions.push(region.identity());
        let terms = self.registers.terms();
        let offset = terms.with(Sub, Wide, address, region.address);
        terms.at_most(offset, (region.size as u64).checked_sub(extent.into())?)?;
        Some(terms.with(Add, Wide, offset, region.host_address()))
    }

    fn global(&mut self, global: &Global, size: u32, intent: Intent) -> Option<Site> {
        let (low, high) = (self.shape(global.low)?, self.shape(global.high).filter(|high| high.is_uniform())?);
        self.registers.graph.shapes.unwrapped(low)?;
        let (extent, base) = (self.extent(low, size)?, self.registers.pointer(global.base));
        let terms = self.registers.terms();
        let own = terms.join([low.base, high.base]);
        let address = terms.binary(Add, Wide, own, base);
        let address = terms.with(Add, Wide, address, global.offset as u64);
        Some(Site { pointer: self.host_pointer(address, extent, intent)?, offset: 0, pattern: low.pattern })
    }

    /// Only its size and the low dword of its base may change, and it may clip no lane.
    fn buffer(&mut self, buffer: &Buffer, size: u32, intent: Intent) -> Option<Site> {
        let words = [0, 1, 2, 3].map(|word| self.registers.word(Scalar::register(buffer.descriptor.plus(word))));
        let (own, scalar_offset) = (self.shape(buffer.lane_offset)?, self.registers.word(buffer.scalar_offset));
        let (extent, terms) = (self.extent(own, size)?, self.registers.terms());
        let fixed =
            BufferDescriptor::new([0, terms.pin(words[1])? as u32, 1, terms.pin(words[3])? as u32], buffer.target);
        fixed.is_raw().then_some(())?;
        let first = terms.with(Add, Narrow, own.base, buffer.offset);
        let end = terms.with(Add, Wide, first, extent);
        let end = terms.binary(Add, Wide, end, scalar_offset);
        let is_clipped = terms.binary(Compare(GREATER), Wide, end, words[2]);
        terms.at_most(is_clipped, 0u32)?;
        let address = [scalar_offset, first].into_iter().fold(words[0], |sum, part| terms.binary(Add, Wide, sum, part));
        let address = terms.with(Add, Wide, address, fixed.base());
        Some(Site { pointer: self.host_pointer(address, extent, intent)?, offset: 0, pattern: own.pattern })
    }

    fn lds(&mut self, lds: &Lds, size: u32) -> Option<Site> {
        let (own, limit) = (self.shape(lds.address)?, self.registers.word(lds.limit));
        let (extent, terms) = (self.extent(own, size)?, self.registers.terms());
        let allocated = terms.add(Term::LdsSize, self.context.lds.len() as u64);
        let last = terms.pin(allocated)?.min(terms.pin(limit)?).checked_sub(extent.into())?;
        // Accesses that differ only in their offsets share a pointer, unless the offset makes up for a negative address.
        let is_apart = last.checked_sub(lds.offset.into()).and_then(|last| terms.at_most(own.base, last)).is_some();
        let (first, offset) = match is_apart {
            true => (own.base, lds.offset),
            false => (terms.with(Add, Narrow, own.base, lds.offset), 0),
        };
        terms.at_most(first, last)?;
        let start = terms.add(Term::LdsStart, 0);
        Some(Site { pointer: terms.binary(Add, Wide, start, first), offset, pattern: own.pattern })
    }

    fn is_constant(&mut self, address: u64) -> bool {
        self.context.memory.region(address, &Cell::new(0)).is_some_and(|region| region.is_constant)
    }

    /// The parts of an address as constants, if it leads to memory that is constant too.
    fn pinned(&mut self, base: TermId, offset: TermId) -> Option<[TermId; 2]> {
        let (sample, bet) = (self.registers.terms().sample(base), self.registers.terms().bet);
        let is_constant = self.is_constant(sample);
        self.registers.bet_on(is_constant.then_some(Bet::Constants));
        let terms = self.registers.terms();
        let pinned = terms.pin(base).zip(terms.pin(offset));
        terms.bet = bet;
        pinned.map(|(base, offset)| [base, offset].map(|part| terms.constant(part)))
    }

    pub fn scalar_load(&mut self, load: &PlainScalarLoad) -> Option<()> {
        let (base, register) = (self.registers.pointer(load.base), self.registers.word(load.register));
        let [base, register] = self.pinned(base, register).unwrap_or([base, register]);
        let terms = self.registers.terms();
        let address = terms.binary(Add, Wide, base, register);
        let address = terms.with(Add, Wide, address, load.offset as u64);
        // The low bits would be ignored.
        for part in [address, base, register] {
            let skew = terms.with(And, Narrow, part, 3u32);
            terms.at_most(skew, 0u32)?;
        }
        let (sampled, size) = (terms.sample(address), 4 * u32::from(load.dwords));
        let pointer = self.host_pointer(address, size, Intent::Read)?;
        let is_constant = self.is_constant(sampled);
        let samples = self.context.memory.exactly(sampled, size as usize, Intent::Read, &Cell::new(0)).ok()?;
        let is_known = is_constant && self.registers.terms().as_constant(pointer).is_some();
        for dword in 0..load.dwords {
            let (offset, terms) = (4 * u32::from(dword), self.registers.terms());
            let sample = samples.read::<u32>(offset as usize).into();
            let value = if is_known { terms.constant(sample) } else { terms.add(Term::Load(pointer, offset), sample) };
            self.registers.set_scalar(load.first.plus(dword), Narrow, value);
        }
        Some(())
    }
}
