//! The interpreter's unit: the steps of instructions that follow each other.

use wavesmith_isa::{Inst, Op, Trait};
use wavesmith_semantics::Mode;

use crate::fault::Cause;
use crate::lower::{Unimplemented, lower};
use crate::step::{Context, Exit, Flow, Step};
use crate::vectors::VectorUnit;
use crate::wave::Wave;

/// A block runs on past branches that are not taken, so blocks overlap. This bounds how much. Translated runs have the
/// same bound, so that long straight code is cut at the same places for both.
pub(crate) const MAX_LENGTH: usize = 192;

pub(crate) struct Block {
    steps: Vec<Step>,
    /// For each step, the position of its instruction.
    positions: Vec<u8>,
    /// The address of each instruction, and then of the next.
    addresses: Vec<u64>,
}

/// A wave's count of instructions is only right at the start of a block, and its clocks read that.
fn may_read_clock(inst: &Inst) -> bool {
    matches!(inst.op(), Op::SMemtime | Op::SMemrealtime | Op::SGetregB32 | Op::SSendmsgRtnB32 | Op::SSendmsgRtnB64)
}

impl Block {
    /// `fetch` gives the instruction at an address, or `None` to end the block before it. What cannot be run becomes a
    /// step that faults, so that it matters only if a wave gets there.
    pub fn build(
        (mut address, mode): (u64, Mode),
        unit: VectorUnit,
        mut fetch: impl FnMut(u64) -> Option<Result<Inst, Cause>>,
    ) -> Self {
        let mut block = Self { steps: Vec::new(), positions: Vec::new(), addresses: vec![address] };
        for position in 0..MAX_LENGTH as u8 {
            let is_due = |inst: &Result<Inst, Cause>| position == 0 || !inst.as_ref().is_ok_and(may_read_clock);
            let Some(inst) = fetch(address).filter(is_due) else { break };
            let lowered = inst.and_then(|inst| {
                let steps = lower(&inst, address, mode, unit).map_err(|Unimplemented(it)| Cause::Unimplemented(it))?;
                Ok((Some(inst), steps))
            });
            let (inst, steps) = lowered.unwrap_or_else(|cause| {
                let fault: Step = Box::new(move |_, context| context.fail(cause.clone(), None));
                (None, vec![fault])
            });
            address += inst.map_or(0, |inst| inst.size() as u64);
            block.addresses.push(address);
            block.steps.extend(steps);
            block.positions.resize(block.steps.len(), position);
            if inst.is_none_or(|inst| inst.form().is_any([Trait::EndsBlock, Trait::Pauses])) {
                break;
            }
        }
        block
    }

    /// About how much of the host's memory it takes.
    pub fn size(&self) -> usize {
        128 * (self.steps.len() + 1)
    }

    /// Runs at most `allowed` instructions.
    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, context: &mut Context, allowed: u64) -> Exit {
        let (mut steps, mut length) = (&self.steps[..], self.addresses.len() - 1);
        if allowed < length as u64 {
            length = allowed as usize;
            steps = &steps[..self.positions.partition_point(|&position| usize::from(position) < length)];
        }
        let mut remaining = steps.iter();
        let flow = remaining.by_ref().map(|step| step(wave, context)).find(|&flow| flow != Flow::Next);
        let Some(flow) = flow else {
            (wave.pc, wave.executed) = (self.addresses[length], wave.executed + length as u64);
            return Exit { flow: Flow::Next, is_backward: false };
        };
        let position = usize::from(self.positions[steps.len() - remaining.len() - 1]);
        wave.executed += position as u64 + 1;
        if flow == Flow::Fault {
            wave.pc = self.addresses[position];
        }
        Exit { flow, is_backward: wave.pc <= self.addresses[position] }
    }
}
