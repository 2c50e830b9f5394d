//! What a wave's registers hold at some point of a run.

use std::collections::BTreeMap;

use foldhash::HashMap;
use wavesmith_isa::WaveSize;

use super::bets::{Bet, Record};
use super::graph::{Graph, Id, Node};
use super::shape::{RowId, Shape};
use super::terms::{Operator, Term, TermId, Terms, Width};
use crate::wave::{Register, Scalar, Sgpr, Source, Vgpr, Wave};

/// The lanes of a vector register must differ by a pattern, in which this lane has the least part.
#[derive(Clone, Copy)]
pub(super) struct Expectation {
    pub register: Vgpr,
    pub least: usize,
    pub pattern: RowId,
}

/// All the vector instructions of a run have the same.
#[derive(Clone, Copy)]
pub(super) struct Exec {
    /// The register, as the first of them found it.
    found: TermId,
    /// The same, or a constant if there is a bet on it.
    pub bits: TermId,
}

pub(super) struct Registers<'a> {
    pub graph: Graph,
    pub sample: &'a Wave,
    record: &'a Record,
    /// The last value of each register that is written, by its number.
    pub scalars: BTreeMap<u8, TermId>,
    pub vectors: BTreeMap<u16, Id>,
    pub exec: Option<Exec>,
    pub expectations: Vec<Expectation>,
    /// The [identities](crate::memory::Region::identity) of the allocations that it points into.
    pub regions: Vec<[u64; 4]>,
    /// The flags that masks were made of.
    flags: HashMap<TermId, Id>,
    /// The current instruction has a part in an address, so shapes are worth their checks.
    pub wants_shapes: bool,
}

impl<'a> Registers<'a> {
    pub fn new(sample: &'a Wave, record: &'a Record) -> Self {
        let (graph, scalars, vectors, exec, expectations, regions, flags, wants_shapes) = Default::default();
        Self { graph, sample, record, scalars, vectors, exec, expectations, regions, flags, wants_shapes }
    }

    pub fn terms(&mut self) -> &mut Terms {
        &mut self.graph.shapes.terms
    }

    /// Lets checks be made for a bet, unless it is in doubt.
    pub fn bet_on(&mut self, bet: Option<Bet>) {
        self.terms().bet = bet.filter(|&bet| self.record.allows(bet));
    }

    pub fn mask_width(&self) -> Width {
        if self.sample.size == WaveSize::Wave64 { Width::Wide } else { Width::Narrow }
    }

    pub fn word(&mut self, source: Scalar) -> TermId {
        let (Sgpr(number), sample) = (source.register, self.sample.word(source));
        match self.scalars.get(&number) {
            _ if source.is_constant() => self.terms().constant(sample),
            Some(&value) => value,
            None => {
                let ceiling = self.record.ceiling(Register::Scalar(source.register));
                self.terms().input(Term::Register(number, Width::Narrow), sample, ceiling)
            }
        }
    }

    /// A pair that is likely to have been written as two dwords, and would stall the host if it were read as one.
    pub fn pointer(&mut self, source: Scalar) -> TermId {
        let halves = [source, Source::uniform(source).high().scalar].map(|half| self.word(half));
        self.terms().join(halves)
    }

    pub fn scalar(&mut self, source: Scalar, width: Width) -> TermId {
        let (Sgpr(number), sample) = (source.register, self.sample.double(source));
        match width {
            Width::Narrow => self.word(source),
            _ if source.is_constant() || self.scalars.range(number..=number + 1).next().is_some() => {
                self.pointer(source)
            }
            Width::Wide => self.terms().add(Term::Register(number, width), sample),
        }
    }

    pub fn mask(&mut self, register: Sgpr) -> TermId {
        self.scalar(Scalar::register(register), self.mask_width())
    }

    pub fn set_scalar(&mut self, register: Sgpr, width: Width, value: TermId) {
        match width {
            _ if register.0 >= Sgpr::SINK.0 => {}
            Width::Narrow => _ = self.scalars.insert(register.0, value),
            Width::Wide => {
                let halves = self.terms().split(value);
                self.scalars.extend((register.0..).zip(halves));
            }
        }
    }

    /// Must come before each vector instruction, which cannot join the run if it gives `None`.
    pub fn settle_exec(&mut self) -> Option<()> {
        let found = self.mask(Sgpr::EXEC);
        if let Some(exec) = self.exec {
            return (exec.found == found).then_some(());
        }
        if self.terms().is_late(found) {
            return None;
        }
        self.bet_on(Some(Bet::Lanes));
        let known = (self.terms().sample(found) != 0).then(|| self.terms().pin(found)).flatten();
        self.graph.shapes.lanes = known.unwrap_or(self.sample.size.mask());
        self.exec = Some(Exec { found, bits: known.map_or(found, |bits| self.terms().constant(bits)) });
        Some(())
    }

    /// Whether the lanes that matter are exactly those that are active.
    pub fn knows_lanes(&self) -> bool {
        self.exec.is_some_and(|exec| self.graph.shapes.terms.as_constant(exec.bits) == Some(self.graph.shapes.lanes))
    }

    /// `None` if it depends on what other lanes compute in this run.
    pub fn read(&mut self, source: Source) -> Option<Id> {
        let Some(register) = source.register() else {
            let term = self.word(source.scalar);
            return (!self.terms().is_late(term)).then(|| self.graph.uniform(term));
        };
        if let Some(&value) = self.vectors.get(&register.0) {
            return Some(value);
        }
        if !self.wants_shapes || !self.record.allows(Bet::Pattern(register)) {
            return Some(self.graph.add(Node::Vector(register.0)));
        }
        let lanes = self.sample[register].lanes();
        let (least, pattern) = self.graph.shapes.pattern_of(lanes);
        if self.expectations.iter().all(|expectation| expectation.register != register) {
            self.expectations.push(Expectation { register, least, pattern });
        }
        let ceiling = self.record.ceiling(Register::Vector(register));
        let ceiling = ceiling.and_then(|most| most.checked_sub(self.graph.shapes[pattern].into_iter().max()?));
        let base = self.terms().input(Term::Lane(register.0, least as u8), lanes[least], ceiling);
        Some(self.graph.add(Node::Shaped(Shape { base, pattern })))
    }

    pub fn write(&mut self, register: Vgpr, value: Id) {
        self.vectors.insert(register.0, value);
    }

    /// Each lane's bit of a mask, as a flag.
    pub fn read_flags(&mut self, register: Sgpr) -> Option<Id> {
        let (mask, lanes) = (self.mask(register), self.graph.shapes.lanes);
        if let Some(&flags) = self.flags.get(&mask) {
            return Some(flags);
        }
        let own = self.terms().with(Operator::And, Width::Wide, mask, lanes);
        let sample = self.terms().sample(own);
        if (sample == 0 || sample == lanes) && self.wants_shapes && self.terms().pin(own).is_some() {
            return Some(self.graph.constant(if sample == 0 { 0 } else { u32::MAX }));
        }
        (!self.terms().is_late(mask)).then(|| self.graph.spread(mask))
    }

    pub fn write_flags(&mut self, register: Sgpr, flags: Id) {
        let (exec, width) = (self.exec.expect("it was settled").bits, self.mask_width());
        let mask = match self.graph.as_uniform(flags) {
            Some(flag) => {
                let none = self.terms().constant(0u32);
                self.terms().select(none, exec, flag)
            }
            None => {
                let ballot = self.terms().add(Term::Ballot(flags), 0);
                self.terms().binary(Operator::And, width, ballot, exec)
            }
        };
        self.flags.insert(mask, flags);
        self.set_scalar(register, width, mask);
    }

    /// Whether the lanes that are active are still those of the run's vector instructions.
    pub fn has_same_lanes(&mut self) -> bool {
        let now = self.mask(Sgpr::EXEC);
        self.exec.is_none_or(|exec| exec.found == now)
    }
}
