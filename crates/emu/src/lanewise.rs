//! The handlers that run a lane function over a whole wave.

use std::marker::PhantomData;

use wavesmith_semantics::{LaneFn, Results, Value, Width};

use crate::step::{Context, Flow};
use crate::vectors::{CHUNK, Chunk, Vectors, Work, active_chunks, chunk_of, merge, spread};
use crate::wave::{Sgpr, Source, Vgpr, Wave};

/// Some lanes of one operand: their low dwords, and their high ones if it has any.
type Lanes = (Chunk, Chunk);

const NOTHING: Chunk = [0; CHUNK];

type First<F, S> = <<F as LaneFn<S>>::Out as Results>::X;
type Second<F, S> = <<F as LaneFn<S>>::Out as Results>::Y;

/// Applies the function to each lane, converting f16 on the way in and out.
#[inline(always)]
fn apply<S, F: LaneFn<S>, V: Vectors>(unit: V, function: F, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> (Lanes, Chunk) {
    #[inline(always)]
    fn widened<T: Value, V: Vectors>(unit: V, (low, high): Lanes) -> Lanes {
        (if T::WIDTH == Width::Half { unit.widen(low) } else { low }, high)
    }
    let (a, b) = (widened::<F::A, V>(unit, a), widened::<F::B, V>(unit, b));
    let (c, d) = (widened::<F::C, V>(unit, c), widened::<F::D, V>(unit, d));
    let (mut low, mut high, mut flags) = (NOTHING, NOTHING, NOTHING);
    for lane in 0..CHUNK {
        let (first, second, _) = function
            .call(
                Value::from_words(a.0[lane], a.1[lane]),
                Value::from_words(b.0[lane], b.1[lane]),
                Value::from_words(c.0[lane], c.1[lane]),
                Value::from_words(d.0[lane], d.1[lane]),
            )
            .split();
        ((low[lane], high[lane]), flags[lane]) = (first.to_words(), second.to_words().0);
    }
    ((if First::<F, S>::WIDTH == Width::Half { unit.narrow(low) } else { low }, high), flags)
}

/// An ordinary vector instruction. It gives a value, a mask, or a value and a mask.
pub(crate) struct Lanewise<F, S> {
    pub function: F,
    pub sources: [Source; 4],
    pub value: Vgpr,
    pub mask: Sgpr,
    pub signature: PhantomData<S>,
}

#[inline(always)]
fn fetch<T: Value>(wave: &Wave, source: &Source, chunk: usize) -> Lanes {
    match T::WIDTH {
        Width::None => (NOTHING, NOTHING),
        Width::Bit => (spread((wave.mask(source.scalar.register) >> (CHUNK * chunk)) as u16), NOTHING),
        Width::Half | Width::Word => (wave.chunk(source, 0, chunk), NOTHING),
        Width::Double => (wave.chunk(source, 0, chunk), wave.chunk(source, 1, chunk)),
    }
}

impl<S: 'static, F: LaneFn<S>> Work for Lanewise<F, S> {
    #[inline(always)]
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, _: &mut Context) -> Flow {
        let (exec, [a, b, c, d]) = (wave.exec(), &self.sources);
        let (gives, also_gives) = (First::<F, S>::WIDTH, Second::<F, S>::WIDTH);
        let mut mask = 0;
        for (chunk, active) in active_chunks(exec) {
            let (a, b) = (fetch::<F::A>(wave, a, chunk), fetch::<F::B>(wave, b, chunk));
            let (c, d) = (fetch::<F::C>(wave, c, chunk), fetch::<F::D>(wave, d, chunk));
            let ((low, high), flags) = apply(unit, self.function, a, b, c, d);
            if gives != Width::Bit {
                merge(&mut wave[self.value].0[chunk], low, active);
            }
            if gives == Width::Double {
                merge(&mut wave[self.value.plus(1)].0[chunk], high, active);
            }
            if gives == Width::Bit || also_gives == Width::Bit {
                mask |= u64::from(unit.signs(if gives == Width::Bit { low } else { flags })) << (CHUNK * chunk);
            }
        }
        if gives == Width::Bit || also_gives == Width::Bit {
            wave.set_mask(self.mask, mask & exec);
        }
        Flow::Next
    }
}

/// How one half of a packed result gets its half of a source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pick {
    /// 0 or 16.
    pub shift: u32,
    /// The sign bit of an f16, or 0.
    pub flip: u32,
}

/// An instruction that does the same to both 16-bit halves.
pub(crate) struct Packed<F, S> {
    pub function: F,
    pub sources: [Source; 3],
    /// For the low result, then the high one.
    pub picks: [[Pick; 3]; 2],
    pub value: Vgpr,
    pub signature: PhantomData<S>,
}

impl<S: 'static, F: LaneFn<S>> Packed<F, S> {
    #[inline(always)]
    fn half<V: Vectors>(&self, unit: V, [a, b, c]: &[Chunk; 3], picks: &[Pick; 3]) -> Chunk {
        #[inline(always)]
        fn pick(lanes: &Chunk, Pick { shift, flip }: Pick) -> Lanes {
            (chunk_of(|lane| lanes[lane].wrapping_shr(shift) ^ flip), NOTHING)
        }
        apply(unit, self.function, pick(a, picks[0]), pick(b, picks[1]), pick(c, picks[2]), (NOTHING, NOTHING)).0.0
    }
}

impl<S: 'static, F: LaneFn<S>> Work for Packed<F, S> {
    #[inline(always)]
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, _: &mut Context) -> Flow {
        let [a, b, c] = &self.sources;
        for (chunk, active) in active_chunks(wave.exec()) {
            let sources =
                [fetch::<F::A>(wave, a, chunk).0, fetch::<F::B>(wave, b, chunk).0, fetch::<F::C>(wave, c, chunk).0];
            let (low, high) = (self.half(unit, &sources, &self.picks[0]), self.half(unit, &sources, &self.picks[1]));
            merge(&mut wave[self.value].0[chunk], chunk_of(|lane| low[lane] | high[lane] << 16), active);
        }
        Flow::Next
    }
}
