//! Waiting for the other waves of a workgroup.

use wavesmith_isa::{Op, Operand, Slot};

use super::{Lowered, Lowering, NO_SEMANTICS, Unimplemented};
use crate::micro::MicroOp;
use crate::state::{Flow, Sgpr};

/// The number of the workgroup's own barrier. Number -2 is the trap handler's, and 0 is none: a kernel that uses
/// either does nothing.
const WORKGROUP: i16 = -1;

impl Lowering {
    pub(super) fn barrier(&mut self) -> Lowered {
        let (op, next, result) = (self.inst.op(), self.next_address(), self.scalar_result(Slot::Dst(0)));
        let number = match self.inst.operand(Slot::Src(0)) {
            None => WORKGROUP,
            Some(Operand::Reg(_)) => 1,
            Some(_) => self.scalar(Slot::Src(0))?.constant as i16,
        };
        match (op, number) {
            (_, 1..) => return Err(Unimplemented(Some("a named barrier, which this target lacks,"))),
            (Op::SBarrier, _) => self.ops.push(MicroOp::Pause { flow: Flow::Barrier, signals: true, next }),
            (Op::SBarrierSignal | Op::SBarrierSignalIsfirst, WORKGROUP) => self.step(move |wave, context| {
                wave[result] = (context.barrier.signals == 0).into();
                context.barrier.signal();
                Flow::Next
            }),
            (Op::SBarrierWait, WORKGROUP) => self.pause(Flow::Barrier),
            (Op::SGetBarrierState, WORKGROUP) => self.step(move |wave, context| {
                wave[result] = context.barrier.signals << 16 | context.barrier.members << 4 | 1;
                Flow::Next
            }),
            (_, WORKGROUP) => return Err(NO_SEMANTICS),
            _ if result == Sgpr::SINK => {}
            _ => self.effect(move |wave| wave[result] = 0),
        }
        Ok(())
    }
}
