//! The handler that runs the function of a scalar instruction.

use std::sync::Arc;

use wavesmith_semantics::{LaneFn, Value, Visitor, Width};

use crate::state::{Flow, Scalar, Sgpr, Step, Wave};

pub(super) struct Operands {
    pub sources: [Scalar; 3],
    pub results: [Sgpr; 3],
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
        Arc::new(move |wave, _| {
            let [of_a, of_b, of_c, _] = F::SOURCES;
            let values = function.call([read(wave, of_a, a), read(wave, of_b, b), read(wave, of_c, c), [0, 0]]);
            for index in 0..3 {
                write(wave, F::RESULTS[index], results[index], values[index]);
            }
            Flow::Next
        })
    }
}
