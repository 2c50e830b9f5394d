//! The handlers of the commonest approximations. They read tables, which the compiler vectorises badly.

use wavesmith_semantics::approximate::quick::Quick;

use crate::state::{Context, Flow, Source, Vgpr, Wave, Work};
use crate::vectors::{CHUNK, Chunk, Register, Vectors, for_active_chunks, lanes_of};

pub(super) struct Approximate<F> {
    pub quick: Quick,
    /// For the inputs that `quick` declines.
    pub definition: F,
    pub source: Source,
    pub value: Vgpr,
}

impl<F: Fn(u32) -> u32 + Send + Sync + 'static> Work for Approximate<F> {
    #[inline(always)]
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, _: &mut Context) -> Flow {
        for_active_chunks!(wave.exec(), |chunk, active| {
            let inputs = wave.chunk(unit, &self.source, chunk);
            let mut results = Chunk::ZERO;
            let mut declined = 0;
            for part in 0..V::Register::PARTS {
                let estimate = self.quick.of(V::Register::load(&inputs, part));
                V::Register::store(&mut results, part, estimate.results);
                declined |= V::Register::mask(estimate.is_rare) << (part * CHUNK / V::Register::PARTS);
            }
            let destination = &mut wave[self.value].0[chunk];
            unit.merge(destination, results, active);
            if declined & active != 0 {
                self.by_definition(inputs, declined & active, destination);
            }
        });
        Flow::Next
    }
}

impl<F: Fn(u32) -> u32> Approximate<F> {
    #[cold]
    #[inline(never)]
    fn by_definition(&self, inputs: Chunk, lanes: u16, results: &mut Chunk) {
        for lane in lanes_of(lanes.into()) {
            results.lanes_mut()[lane] = (self.definition)(inputs.lanes()[lane]);
        }
    }
}
