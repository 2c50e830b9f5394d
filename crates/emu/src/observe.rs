//! Watching a run one instruction at a time.
//!
//! An observed run takes the same steps as any other, but they are kept by instruction and never translated, and the
//! [`Observer`] takes them. So it can look at the wave before, between and after them, and no handler knows of it.

use foldhash::HashMap;
use wavesmith_isa::Target;
use wavesmith_semantics::Mode;

use crate::clearing::Written;
use crate::code::Pause;
use crate::fault::Cause;
use crate::lower::{Instruction, Unimplemented};
use crate::program::Program;
use crate::step::{Context, Flow};
use crate::vectors::VectorUnit;
use crate::wave::Wave;

/// When a thread holds this many instructions it forgets them all.
const MAX_CACHED: usize = 1 << 18;

/// Each thread has its own.
pub(crate) trait Observer {
    const IS_PRESENT: bool = true;
    /// What it works out about an instruction once.
    type Plan;
    /// What it keeps about a resident workgroup. The storage is used again for later ones.
    type Group: Default;

    /// Its chance to change an instruction that has just been lowered.
    fn adapt(&mut self, _instruction: &mut Instruction) {}

    /// `wave` is the first to reach it.
    fn plan(&mut self, instruction: &Instruction, wave: &Wave) -> Self::Plan;

    /// A wave is about to start. Those of a workgroup come in order.
    fn begin(&mut self, _group: &mut Self::Group, _wave: &Wave) {}

    /// A wave's turn has come.
    fn resume(&mut self, _group: &mut Self::Group, _wave: &Wave, _context: &Context) {}

    /// Must take the instruction's steps.
    fn execute(
        &mut self,
        group: &mut Self::Group,
        instruction: (&Instruction, &Self::Plan),
        wave: &mut Wave,
        context: &mut Context,
    ) -> Flow;

    /// Asked when each wave of a workgroup has had a turn.
    fn outlook(&mut self, _group: &mut Self::Group, _context: &Context) -> Outlook {
        Outlook::Moving
    }

    /// Asked when all of a thread's workgroups are waiting, and it can start no more. If nothing will ever wake them,
    /// it gives the position of one in `groups`, and a wave of that.
    fn is_hopeless(&mut self, _groups: &[&Self::Group]) -> Option<(usize, usize)> {
        None
    }
}

/// Whether a workgroup is getting anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outlook {
    Moving,
    /// Not until someone else changes global memory.
    Waiting,
    /// It never will, and this wave spins.
    Hopeless(usize),
}

pub(crate) struct Unobserved;

impl Observer for Unobserved {
    const IS_PRESENT: bool = false;
    type Plan = ();
    type Group = ();

    fn plan(&mut self, _: &Instruction, _: &Wave) {}

    fn execute(&mut self, (): &mut (), (it, ()): (&Instruction, &()), wave: &mut Wave, context: &mut Context) -> Flow {
        crate::step::take(&it.steps, wave, context)
    }
}

struct Node<P> {
    instruction: Instruction,
    plan: P,
    /// The instruction after it, once a wave has gone there.
    next: Option<u32>,
    /// Where the last wave went that jumped from here.
    destination: u32,
}

/// One thread's instructions, made when a wave first reaches them.
pub(crate) struct Listing<'p, O: Observer> {
    program: &'p Program,
    target: Target,
    unit: VectorUnit,
    nodes: Vec<Node<O::Plan>>,
    by_start: HashMap<(u64, Mode), usize>,
    pub written: Written,
    pub observer: O,
}

impl<'p, O: Observer> Listing<'p, O> {
    pub fn new(program: &'p Program, target: Target, unit: VectorUnit, observer: O) -> Self {
        let (nodes, by_start, written) = Default::default();
        Self { program, target, unit, nodes, by_start, written, observer }
    }

    /// As [`Code::run`](crate::code::Code::run).
    pub fn run(
        &mut self,
        group: &mut O::Group,
        wave: &mut Wave,
        context: &mut Context,
        turn: u64,
        limit: u64,
    ) -> Pause {
        if self.nodes.len() > MAX_CACHED {
            (self.nodes, self.by_start) = Default::default();
        }
        self.observer.resume(group, wave, context);
        let (turn_end, mut last) = (wave.executed.saturating_add(turn).min(limit), None::<(usize, Flow)>);
        let mut known = None;
        while wave.executed < turn_end {
            let index = match known.map_or_else(|| self.find(wave, last), |index: u32| Ok(index as usize)) {
                Ok(index) => index,
                Err(cause) => {
                    wave.executed += 1;
                    context.fail(cause, None);
                    return Pause::Fault;
                }
            };
            let Node { instruction, plan, next, destination } = &self.nodes[index];
            let flow = self.observer.execute(group, (instruction, plan), wave, context);
            wave.executed += 1;
            last = Some((index, flow));
            match flow {
                Flow::Next => (wave.pc, known) = (instruction.address + instruction.inst.size() as u64, *next),
                Flow::Jump => {
                    let Instruction { address, mode, .. } = self.nodes[*destination as usize].instruction;
                    known = ((address, mode) == (wave.pc, wave.mode())).then_some(*destination);
                }
                Flow::Yield => return Pause::Turn,
                Flow::Barrier => return Pause::Barrier,
                Flow::End => return Pause::End,
                Flow::Fault => {
                    wave.pc = instruction.address;
                    return Pause::Fault;
                }
            }
        }
        if wave.executed == limit { Pause::Limit } else { Pause::Turn }
    }

    /// The instruction that a wave is at, which it has reached from the `last`.
    #[inline(never)]
    fn find(&mut self, wave: &Wave, last: Option<(usize, Flow)>) -> Result<usize, Cause> {
        let start @ (address, mode) = (wave.pc, wave.mode());
        let index = self.by_start.get(&start).copied().unwrap_or(self.nodes.len());
        if index == self.nodes.len() {
            let inst = self.program.instruction(address, self.target)?;
            let mut instruction = Instruction::lower(&inst, address, mode, self.unit)
                .map_err(|Unimplemented(what)| Cause::Unimplemented(what))?;
            self.observer.adapt(&mut instruction);
            self.written.note(&inst, mode);
            self.nodes.push(Node {
                plan: self.observer.plan(&instruction, wave),
                instruction,
                next: None,
                destination: 0,
            });
            self.by_start.insert(start, index);
        }
        match last {
            Some((before, Flow::Next)) => self.nodes[before].next = Some(index as u32),
            Some((before, _)) => self.nodes[before].destination = index as u32,
            None => {}
        }
        Ok(index)
    }
}
