//! The handlers that run a lane function over a whole wave.

use std::marker::PhantomData;

use bytemuck::cast;
use wavesmith_semantics::{LaneFn, Results, Value, Width};

use crate::step::{Context, Flow};
use crate::vectors::{CHUNK, Chunk, Vectors, Work, for_active_chunks};
use crate::wave::{Sgpr, Source, Vgpr, Wave};

/// Some lanes of one operand: their low dwords, and their high ones if it has any.
type Lanes = (Chunk, Chunk);

const NOTHING: Chunk = Chunk::ZERO;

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
    let (mut low, mut high, mut flags) = ([0; CHUNK], [0; CHUNK], [0; CHUNK]);
    for lane in 0..CHUNK {
        let (first, second, _) = function
            .call(
                Value::from_words(a.0.lanes()[lane], a.1.lanes()[lane]),
                Value::from_words(b.0.lanes()[lane], b.1.lanes()[lane]),
                Value::from_words(c.0.lanes()[lane], c.1.lanes()[lane]),
                Value::from_words(d.0.lanes()[lane], d.1.lanes()[lane]),
            )
            .split();
        ((low[lane], high[lane]), flags[lane]) = (first.to_words(), second.to_words().0);
    }
    let (low, high, flags) = (cast(low), cast(high), cast(flags));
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

/// A source, made ready for a loop over chunks.
#[derive(Clone, Copy)]
struct Staged<T> {
    low: Vgpr,
    high: Vgpr,
    mask: u64,
    value: PhantomData<T>,
}

impl<T: Value> Staged<T> {
    #[inline(always)]
    fn new(unit: impl Vectors, wave: &mut Wave, source: &Source, stage: u16, exec: u64) -> Self {
        let is_in_lanes = !matches!(T::WIDTH, Width::None | Width::Bit);
        Self {
            low: if is_in_lanes { wave.stage(unit, source, 0, stage, exec) } else { Vgpr(0) },
            high: if T::WIDTH == Width::Double { wave.stage(unit, source, 1, stage, exec) } else { Vgpr(0) },
            mask: if T::WIDTH == Width::Bit { wave.mask(source.scalar.register) } else { 0 },
            value: PhantomData,
        }
    }

    #[inline(always)]
    fn get(self, unit: impl Vectors, wave: &Wave, chunk: usize) -> Lanes {
        match T::WIDTH {
            Width::None => (NOTHING, NOTHING),
            Width::Bit => (unit.spread((self.mask >> (CHUNK * chunk)) as u16), NOTHING),
            Width::Half | Width::Word => (wave[self.low].0[chunk], NOTHING),
            Width::Double => (wave[self.low].0[chunk], wave[self.high].0[chunk]),
        }
    }
}

impl<S: 'static, F: LaneFn<S>> Work for Lanewise<F, S> {
    #[inline(always)]
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, _: &mut Context) -> Flow {
        let (gives, also_gives) = (First::<F, S>::WIDTH, Second::<F, S>::WIDTH);
        let (exec, mut mask) = (wave.exec(), 0);
        let a = Staged::<F::A>::new(unit, wave, &self.sources[0], 0, exec);
        let b = Staged::<F::B>::new(unit, wave, &self.sources[1], 1, exec);
        let c = Staged::<F::C>::new(unit, wave, &self.sources[2], 2, exec);
        let d = Staged::<F::D>::new(unit, wave, &self.sources[3], 3, exec);
        for_active_chunks!(exec, |chunk, active| {
            let (a, b) = (a.get(unit, wave, chunk), b.get(unit, wave, chunk));
            let (c, d) = (c.get(unit, wave, chunk), d.get(unit, wave, chunk));
            let ((low, high), flags) = apply(unit, self.function, a, b, c, d);
            if gives != Width::Bit {
                unit.merge(&mut wave[self.value].0[chunk], low, active);
            }
            if gives == Width::Double {
                unit.merge(&mut wave[self.value.plus(1)].0[chunk], high, active);
            }
            if gives == Width::Bit || also_gives == Width::Bit {
                mask |= u64::from(unit.signs(if gives == Width::Bit { low } else { flags })) << (CHUNK * chunk);
            }
        });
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
        fn pick(unit: impl Vectors, lanes: &Chunk, Pick { shift, flip }: Pick) -> Lanes {
            (unit.xor(unit.shift_right(*lanes, unit.splat(shift)), unit.splat(flip)), NOTHING)
        }
        apply(
            unit,
            self.function,
            pick(unit, a, picks[0]),
            pick(unit, b, picks[1]),
            pick(unit, c, picks[2]),
            (NOTHING, NOTHING),
        )
        .0
        .0
    }
}

impl<S: 'static, F: LaneFn<S>> Work for Packed<F, S> {
    #[inline(always)]
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, _: &mut Context) -> Flow {
        let exec = wave.exec();
        let a = Staged::<F::A>::new(unit, wave, &self.sources[0], 0, exec);
        let b = Staged::<F::B>::new(unit, wave, &self.sources[1], 1, exec);
        let c = Staged::<F::C>::new(unit, wave, &self.sources[2], 2, exec);
        for_active_chunks!(exec, |chunk, active| {
            let sources = [a.get(unit, wave, chunk).0, b.get(unit, wave, chunk).0, c.get(unit, wave, chunk).0];
            let (low, high) = (self.half(unit, &sources, &self.picks[0]), self.half(unit, &sources, &self.picks[1]));
            unit.merge(&mut wave[self.value].0[chunk], unit.join_halves(low, high), active);
        });
        Flow::Next
    }
}
