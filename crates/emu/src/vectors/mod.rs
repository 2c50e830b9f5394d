//! The host's vector unit.
//!
//! Handlers are plain loops over a [`Chunk`] of lanes, which the compiler vectorises. Each is compiled once for every
//! unit, and the unit is picked when the program runs. Only what a compiler does badly is written per unit.

#[cfg(target_arch = "x86_64")]
mod avx2;

use wavesmith_semantics::half;

use crate::step::{Context, Flow, Step};
use crate::wave::Wave;

/// Waves are processed this many lanes at a time, and a chunk with no active lane is skipped. That is also how a
/// handler serves both wave sizes.
pub(crate) const CHUNK: usize = 16;

pub(crate) type Chunk = [u32; CHUNK];

pub(crate) trait Vectors: Copy + 'static {
    /// The top bit of each lane.
    #[inline(always)]
    fn signs(self, lanes: Chunk) -> u16 {
        (0..CHUNK).fold(0, |bits, lane| bits | ((lanes[lane] >> 31) as u16) << lane)
    }

    /// From an f16 in the low half of each lane to an f32.
    #[inline(always)]
    fn widen(self, lanes: Chunk) -> Chunk {
        lanes.map(half::widen)
    }

    #[inline(always)]
    fn narrow(self, lanes: Chunk) -> Chunk {
        lanes.map(half::narrow)
    }

    /// A step that does `work`, compiled for this unit.
    fn compile(self, work: impl Work) -> Step;
}

/// The body of a step. `run` must be `#[inline(always)]`, so that it is compiled with the unit's instructions.
pub(crate) trait Work: 'static {
    fn run<V: Vectors>(&self, unit: V, wave: &mut Wave, context: &mut Context) -> Flow;
}

/// What every host of this architecture has.
#[derive(Clone, Copy)]
struct Baseline;

impl Vectors for Baseline {
    fn compile(self, work: impl Work) -> Step {
        Box::new(move |wave, context| work.run(self, wave, context))
    }
}

/// A vector unit that this host has. Results are the same on all of them.
#[derive(Clone, Copy, Debug)]
pub struct VectorUnit(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
}

impl VectorUnit {
    /// From the plainest to the best.
    pub fn available() -> Vec<Self> {
        let kinds = [
            Some(Kind::Baseline),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Kind::Avx2),
        ];
        kinds.into_iter().flatten().map(Self).collect()
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(_) => "avx2",
        }
    }

    pub(crate) fn compile(self, work: impl Work) -> Step {
        match self.0 {
            Kind::Baseline => Baseline.compile(work),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(unit) => unit.compile(work),
        }
    }
}

impl Default for VectorUnit {
    fn default() -> Self {
        Self::available().pop().expect("the baseline is always there")
    }
}

/// A chunk whose lanes are a function of their number. Unlike `array::from_fn`, it is always inlined.
#[inline(always)]
pub(crate) fn chunk_of(mut lane: impl FnMut(usize) -> u32) -> Chunk {
    let mut lanes = [0; CHUNK];
    for (number, slot) in lanes.iter_mut().enumerate() {
        *slot = lane(number);
    }
    lanes
}

/// For each byte, a word of ones or zeros for each of its bits.
#[repr(align(32))]
struct Spread([[u32; 8]; 256]);

static SPREAD: Spread = {
    let mut table = [[0; 8]; 256];
    let mut at = 0;
    while at < 256 * 8 {
        table[at / 8][at % 8] = ((at as u32 / 8) >> (at % 8) & 1).wrapping_neg();
        at += 1;
    }
    Spread(table)
};

/// All ones in each lane whose bit is set.
#[inline(always)]
pub(crate) fn spread(bits: u16) -> Chunk {
    bytemuck::cast(bits.to_le_bytes().map(|byte| SPREAD.0[usize::from(byte)]))
}

/// Writes the active lanes. The mask comes from a table so that the compiler cannot see a select here, which it would
/// turn into a masked store: on AMD processors that is several times slower than blending.
#[inline(always)]
pub(crate) fn merge(old: &mut Chunk, new: Chunk, active: u16) {
    if active == u16::MAX {
        *old = new;
    } else {
        let mask = spread(active);
        *old = chunk_of(|lane| old[lane] ^ (old[lane] ^ new[lane]) & mask[lane]);
    }
}

/// Each chunk that has an active lane, with the bits of its lanes.
#[inline(always)]
pub(crate) fn active_chunks(mut exec: u64) -> impl Iterator<Item = (usize, u16)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        while exec != 0 {
            let (chunk, active) = (next, exec as u16);
            (next, exec) = (next + 1, exec >> CHUNK);
            if active != 0 {
                return Some((chunk % 4, active));
            }
        }
        None
    })
}

/// The numbers of the set bits.
#[inline(always)]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
