//! Which instructions make up a run, and what it leaves behind.

use wavesmith_isa::{Inst, Op, Slot, Trait};
use wavesmith_semantics::Mode;

use super::access::Locator;
use super::bets::{Bet, Record};
use super::loads::Loader;
use super::registers::Registers;
use super::stores::Store;
use super::terms::TermId;
use super::{Ending, meaning, scalar};
use crate::access::Linear;
use crate::block::MAX_LENGTH;
use crate::fault::Intent;
use crate::liveness::{Effects, Liveness, RegisterSet};
use crate::lower::{Outline, PlainTransfer, registers};
use crate::step::Context;
use crate::wave::{Register, Sgpr, Source, Wave};

/// The loop over the lanes should stay in the host's cache of decoded instructions.
const MAX_NODES: usize = 1024;
/// How many instructions are looked at for uses of a run's results.
const HORIZON: usize = 1024;

/// What a run does. All its loads come before all its stores.
pub(super) struct Trace<'a> {
    pub registers: Registers<'a>,
    pub stores: Vec<Store>,
    /// The loads from global memory that leave no gaps: their pointers, and how many bytes they cover.
    pub streams: Vec<(TermId, u32)>,
    /// 1 if it ends with a branch that is taken, and else 0.
    pub condition: TermId,
    pub length: u64,
    pub ending: Ending,
    /// The address after its last instruction.
    pub next: u64,
    mode: Mode,
    stores_to_lds: bool,
    stores_to_memory: bool,
}

impl<'a> Trace<'a> {
    fn new(sample: &'a Wave, record: &'a Record) -> Self {
        let mut registers = Registers::new(sample, record);
        Self {
            condition: registers.terms().constant(0u32),
            registers,
            stores: Vec::new(),
            streams: Vec::new(),
            length: 0,
            ending: Ending::Cut,
            next: sample.pc,
            mode: sample.mode(),
            stores_to_lds: false,
            stores_to_memory: false,
        }
    }

    /// As many instructions as can be taken, from where a wave is.
    pub fn follow(sample: &'a Wave, context: &mut Context, liveness: &mut Liveness, record: &'a Record) -> Self {
        let (mut trace, path) = (Self::new(sample, record), straight_path(liveness, sample.pc));
        for (position, (step, forms_address)) in (0..).zip(path.iter().zip(address_slice(&path))) {
            let (checks, expectations) = (trace.registers.terms().checks.len(), trace.registers.expectations.len());
            let exec = trace.registers.exec;
            trace.registers.wants_shapes = forms_address;
            if trace.take(step, Bet::Instruction(position), context).is_none() {
                trace.registers.terms().checks.truncate(checks);
                trace.registers.expectations.truncate(expectations);
                trace.registers.exec = exec;
                break;
            }
            (trace.length, trace.next) = (trace.length + 1, step.next);
            if trace.ending != Ending::Cut || trace.registers.graph.nodes.len() > MAX_NODES {
                break;
            }
        }
        trace.forget_the_unneeded(liveness);
        trace
    }

    /// Whether a run might start with an instruction.
    pub fn might_take(inst: &Inst, sample: &Wave, context: &mut Context) -> bool {
        let (record, step) = (Record::default(), Step { effects: Effects::of(inst), address: 0, next: 0 });
        match Outline::of(inst, sample.mode()) {
            Outline::Nothing => false,
            Outline::Transfer(_) | Outline::ScalarLoad(_) => true,
            Outline::Other => Trace::new(sample, &record).take(&step, Bet::Instruction(0), context).is_some(),
        }
    }

    /// With `None` no register has changed.
    fn take(&mut self, step: &Step, bet: Bet, context: &mut Context) -> Option<()> {
        let (inst, registers) = (&step.effects.inst, &mut self.registers);
        if inst.is(Trait::Vector) && !inst.is(Trait::Vmem) {
            registers.settle_exec()?;
            registers.bet_on((registers.wants_shapes || inst.op() == Op::VPermB32).then_some(bet));
            return meaning::extend(registers, inst, self.mode);
        }
        match inst.op() {
            Op::SBranch if step.next > step.address + inst.size() as u64 => return Some(()),
            Op::SEndpgm => self.ending = Ending::End,
            Op::SBarrier => self.ending = Ending::Barrier,
            op if let Some(condition) = scalar::condition(registers, op) => {
                let destination = inst.branch_target(step.address)?;
                self.ending = Ending::Branch { destination, is_backward: destination <= step.address };
                self.condition = condition;
            }
            _ if inst.is(Trait::Scalar) && !inst.is(Trait::Smem) && scalar::extend(registers, inst).is_some() => {}
            _ => match Outline::of(inst, self.mode) {
                Outline::Nothing => {}
                Outline::Transfer(transfer) => self.transfer(&transfer, bet, context)?,
                Outline::ScalarLoad(load) if !self.stores_to_memory => {
                    registers.bet_on(Some(bet));
                    Locator { registers, context }.scalar_load(&load)?;
                }
                Outline::ScalarLoad(_) | Outline::Other => return None,
            },
        }
        Some(())
    }

    fn transfer(&mut self, transfer: &PlainTransfer, bet: Bet, context: &mut Context) -> Option<()> {
        let &PlainTransfer { ref space, ref runs, intent, size, is_signed, dwords } = transfer;
        let has_stores = if let Linear::Lds(_) = space { &mut self.stores_to_lds } else { &mut self.stores_to_memory };
        let registers = &mut self.registers;
        registers.settle_exec()?;
        if if intent == Intent::Read { *has_stores } else { !registers.knows_lanes() } {
            return None;
        }
        registers.bet_on(Some(bet));
        let reach = runs.iter().map(|&(_, within)| within + size * u32::from(dwords)).max()?;
        let site = Locator { registers, context }.site(space, reach, intent)?;
        registers.wants_shapes = false;
        if intent == Intent::Write {
            let mut data = Vec::new();
            for &(first, within) in runs {
                let values = (0..dwords).map(|dword| registers.read(Source::vector(first.plus(dword))));
                data.push((values.collect::<Option<_>>()?, within));
            }
            self.stores.push(Store::plan(&mut registers.graph, site, size, &data)?);
            *has_stores = true;
            return Some(());
        }
        let shapes = &registers.graph.shapes;
        let extent = shapes[site.pattern].into_iter().fold(0, u32::max) + reach;
        if !matches!(space, Linear::Lds(_)) && extent <= reach * shapes.lanes.count_ones() {
            self.streams.push((site.pointer, extent));
        }
        for &(first, within) in runs {
            let mut loader = Loader::new(&mut registers.graph, site);
            let values = if dwords == 1 {
                vec![loader.element(within, size, is_signed)]
            } else {
                loader.dwords(within, dwords.into())
            };
            (0..).zip(values).for_each(|(dword, value)| registers.write(first.plus(dword), value));
        }
        Some(())
    }

    fn forget_the_unneeded(&mut self, liveness: &mut Liveness) {
        let ways = match self.ending {
            Ending::End => vec![],
            Ending::Cut | Ending::Barrier => vec![self.next],
            Ending::Branch { destination, .. } => vec![self.next, destination],
        };
        let (has_same_lanes, Registers { scalars, vectors, .. }) =
            (self.registers.has_same_lanes(), &mut self.registers);
        let scalar = |number: u8| Register::Scalar(Sgpr(number));
        let vector = |number: u16| Register::Vector(crate::wave::Vgpr(number));
        let written = scalars.keys().copied().map(scalar).chain(vectors.keys().copied().map(vector)).collect();
        let needed = liveness.needed(&ways, written, has_same_lanes, HORIZON);
        // Instructions do not always say that they read the others.
        let is_ordinary =
            |number| number < Sgpr::FIRST_TTMP.0 || [Sgpr::VCC, Sgpr::VCC.plus(1), Sgpr::SCC].contains(&Sgpr(number));
        scalars.retain(|&number, _| needed.has(scalar(number)) || !is_ordinary(number));
        vectors.retain(|&number, _| needed.has(vector(number)));
    }
}

struct Step {
    effects: Effects,
    address: u64,
    next: u64,
}

/// Up to the first instruction that must end a run. Jumps forward are followed.
fn straight_path(liveness: &mut Liveness, mut address: u64) -> Vec<Step> {
    let mut path = Vec::new();
    while let Some(effects) = liveness.effects(address).filter(|_| path.len() < MAX_LENGTH) {
        let (inst, after) = (effects.inst, address + effects.inst.size() as u64);
        let jump = inst.branch_target(address).filter(|&destination| inst.op() == Op::SBranch && destination > after);
        path.push(Step { effects: *effects, address, next: jump.unwrap_or(after) });
        if jump.is_none() && inst.form().is_any([Trait::Branch, Trait::EndsBlock, Trait::Pauses]) {
            break;
        }
        address = jump.unwrap_or(after);
    }
    path
}

/// For each instruction, whether it is a load or store, or has a part in the address of a later one.
fn address_slice(path: &[Step]) -> Vec<bool> {
    let (mut wanted, mut slice) = (RegisterSet::default(), vec![false; path.len()]);
    for (Step { effects: Effects { inst, reads, writes, .. }, .. }, forms_address) in path.iter().zip(&mut slice).rev()
    {
        let is_wanted = !wanted.and(*writes).is_empty();
        wanted = wanted.without(*writes);
        if inst.is(Trait::Vmem) {
            *forms_address = !inst.is(Trait::Atomic);
            let address = inst.operand(Slot::Addr(0)).and_then(|operand| operand.reg()).filter(|_| *forms_address);
            wanted = wanted.with(address.into_iter().flat_map(|reg| registers(reg, inst.target())).collect());
        } else if is_wanted {
            (*forms_address, wanted) = (true, wanted.with(*reads));
        }
    }
    slice
}
