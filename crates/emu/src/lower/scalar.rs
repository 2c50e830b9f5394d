//! Scalar arithmetic.

use wavesmith_isa::{Data, Op, Slot};
use wavesmith_semantics::{LaneFn, Results, Value, Visitor, Width, ops};

use super::{Lowered, Lowering, NO_SEMANTICS};
use crate::step::{Flow, Step};
use crate::wave::{Scalar, Sgpr, Wave};

impl Lowering {
    pub(super) fn scalar_arithmetic(&mut self) -> Lowered {
        let is_float = |slot| self.data_type(slot).is_some_and(Data::is_float);
        if is_float(Slot::Src(0)) || is_float(Slot::Dst(0)) || self.inst.op() == Op::SCmpF16 {
            return self.as_one_lane();
        }
        let sources = [self.scalar(Slot::Src(0))?, self.scalar(Slot::Src(1))?, self.scalar(Slot::Src(2))?];
        let results = [0, 1, 2].map(|index| self.scalar_result(Slot::Dst(index)));
        self.steps.push(ops::scalar(&self.inst, Operands { sources, results }).ok_or(NO_SEMANTICS)?);
        Ok(())
    }
}

struct Operands {
    sources: [Scalar; 3],
    results: [Sgpr; 3],
}

#[inline(always)]
fn read<T: Value>(wave: &Wave, source: Scalar) -> T {
    let (low, high) = if T::WIDTH == Width::Double { wave.double(source).to_words() } else { (wave.word(source), 0) };
    T::from_words(low, high)
}

#[inline(always)]
fn write<T: Value>(wave: &mut Wave, register: Sgpr, value: T) {
    let (low, high) = value.to_words();
    match T::WIDTH {
        Width::None => {}
        Width::Bit => wave[Sgpr::SCC] = low & 1,
        Width::Half | Width::Word => wave[register] = low,
        Width::Double => wave.set_pair(register, u64::from_words(low, high)),
    }
}

impl Visitor for Operands {
    type Output = Step;

    fn visit<S: 'static, F: LaneFn<S>>(self, function: F) -> Step {
        let Self { sources: [a, b, c], results } = self;
        Box::new(move |wave, _| {
            let (x, y, z) = function.call(read(wave, a), read(wave, b), read(wave, c), Value::from_words(0, 0)).split();
            write(wave, results[0], x);
            write(wave, results[1], y);
            write(wave, results[2], z);
            Flow::Next
        })
    }
}
