//! Scalar arithmetic.

use wavesmith_isa::{Data, Op, Slot};

use super::{Lowered, Lowering};
use crate::micro::MicroOp;

impl Lowering {
    pub(super) fn scalar_arithmetic(&mut self) -> Lowered {
        let is_float = |slot| self.data_type(slot).is_some_and(Data::is_float);
        if is_float(Slot::Src(0)) || is_float(Slot::Dst(0)) || self.inst.op() == Op::SCmpF16 {
            return self.as_one_lane();
        }
        let sources = [self.scalar(Slot::Src(0))?, self.scalar(Slot::Src(1))?, self.scalar(Slot::Src(2))?];
        let results = [0, 1, 2].map(|index| self.scalar_result(Slot::Dst(index)));
        self.ops.push(MicroOp::Scalar { inst: self.inst, sources, results });
        Ok(())
    }
}
