//! Scalar arithmetic.

use wavesmith_isa::{Data, Op, Slot};
use wavesmith_semantics::{LaneFn, Value, Visitor, Width, ops};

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
fn read(wave: &Wave, width: Width, source: Scalar) -> [u32; 2] {
    match width {
        Width::None => [0, 0],
        Width::Bit => (wave.word(source) != 0).to_words(),
        Width::Word => [wave.word(source), 0],
        Width::Double => wave.double(source).to_words(),
    }
}

#[inline(always)]
fn write(wave: &mut Wave, width: Width, register: Sgpr, [low, high]: [u32; 2]) {
    match width {
        Width::None => {}
        Width::Bit => wave[Sgpr::SCC] = low & 1,
        Width::Word => wave[register] = low,
        Width::Double => wave.set_pair(register, u64::from_words(low, high)),
    }
}

impl Visitor for Operands {
    type Output = Step;

    fn visit<S: 'static, F: LaneFn<S>>(self, function: F) -> Step {
        let Self { sources: [a, b, c], results } = self;
        Box::new(move |wave, _| {
            let [of_a, of_b, of_c, _] = F::SOURCES;
            let values = function.call([read(wave, of_a, a), read(wave, of_b, b), read(wave, of_c, c), [0, 0]]);
            for index in 0..3 {
                write(wave, F::RESULTS[index], results[index], values[index]);
            }
            Flow::Next
        })
    }
}
