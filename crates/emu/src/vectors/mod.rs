//! The host's vector unit.
//!
//! Lane functions are plain loops over a [`Chunk`], which the compiler vectorises. Each handler is compiled once for
//! every unit, and the unit is picked when the program runs. What surrounds the loops is written in terms of
//! [`Vectors`], so that it does not rest on the compiler's mood.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod chunk;

use wavesmith_semantics::half;

pub(crate) use self::chunk::{CHUNK, Chunk, for_active_chunks, lanes_of};
use crate::step::{Context, Flow, Step};
use crate::wave::Wave;

/// Operations on two chunks, lane by lane.
macro_rules! lane_by_lane {
    ($($(#[$doc:meta])* $name:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self, a: Chunk, b: Chunk) -> Chunk {
            Chunk::of(|lane| (|$a: u32, $b: u32| $body)(a.lanes()[lane], b.lanes()[lane]))
        }
    )*};
}

/// The defaults are the definitions, and what the baseline uses.
pub(crate) trait Vectors: Copy + 'static {
    /// Its registers hold a dozen chunks or more.
    const IS_ROOMY: bool = false;

    lane_by_lane! {
        add |a, b| a.wrapping_add(b);
        sub |a, b| a.wrapping_sub(b);
        and |a, b| a & b;
        or |a, b| a | b;
        xor |a, b| a ^ b;
        max |a, b| a.max(b);
        shift_right |a, b| a.unbounded_shr(b);
        /// All ones where they are equal.
        equal |a, b| u32::from(a == b).wrapping_neg();
        /// All ones where either is a NaN, as an f32.
        unordered |a, b| u32::from(f32::from_bits(a).is_nan() | f32::from_bits(b).is_nan()).wrapping_neg();
    }

    #[inline(always)]
    fn splat(self, word: u32) -> Chunk {
        Chunk::of(|_| word)
    }

    /// `a * b + c` on f32s, rounded once. A NaN is whichever the host makes.
    #[inline(always)]
    fn fma(self, a: Chunk, b: Chunk, c: Chunk) -> Chunk {
        let value = |chunk: Chunk, lane: usize| f32::from_bits(chunk.lanes()[lane]);
        Chunk::of(|lane| value(a, lane).mul_add(value(b, lane), value(c, lane)).to_bits())
    }

    /// All ones in each lane whose bit is set.
    #[inline(always)]
    fn spread(self, bits: u16) -> Chunk {
        Chunk::spread(bits)
    }

    #[inline(always)]
    fn is_zero(self, chunk: Chunk) -> bool {
        chunk.lanes().iter().fold(0, |any, lane| any | lane) == 0
    }

    /// Asks for a line of memory to be cached. The address need not be valid.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}

    /// The top bit of each lane.
    #[inline(always)]
    fn signs(self, chunk: Chunk) -> u16 {
        (0..CHUNK).fold(0, |bits, lane| bits | ((chunk.lanes()[lane] >> 31) as u16) << lane)
    }

    /// From an f16 in the low half of each lane to an f32.
    #[inline(always)]
    fn widen(self, chunk: Chunk) -> Chunk {
        Chunk::of(|lane| half::widen(chunk.lanes()[lane]))
    }

    #[inline(always)]
    fn narrow(self, chunk: Chunk) -> Chunk {
        Chunk::of(|lane| half::narrow(chunk.lanes()[lane]))
    }

    /// The low halves of two chunks, as the halves of one.
    #[inline(always)]
    fn join_halves(self, low: Chunk, high: Chunk) -> Chunk {
        Chunk::of(|lane| low.lanes()[lane] | high.lanes()[lane] << 16)
    }

    /// `new` in the lanes where `mask` is all ones, and `old` where it is zero.
    #[inline(always)]
    fn blend(self, old: Chunk, new: Chunk, mask: Chunk) -> Chunk {
        self.xor(old, self.and(self.xor(old, new), mask))
    }

    /// Writes the active lanes.
    #[inline(always)]
    fn merge(self, old: &mut Chunk, new: Chunk, active: u16) {
        *old = if active == u16::MAX { new } else { self.blend(*old, new, Chunk::spread(active)) };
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
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
}

impl VectorUnit {
    pub const BASELINE: Self = Self(Kind::Baseline);

    /// From the plainest to the best.
    pub fn available() -> Vec<Self> {
        let kinds = [
            Some(Kind::Baseline),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Kind::Avx2),
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Kind::Avx512),
        ];
        kinds.into_iter().flatten().map(Self).collect()
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(_) => "avx512",
        }
    }

    pub(crate) fn can_translate(self) -> bool {
        !matches!(self.0, Kind::Baseline)
    }

    pub(crate) fn has_avx512(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let Kind::Avx512(_) = self.0 {
            return true;
        }
        false
    }

    /// For work that is bound by arithmetic. Other handlers gain too little from AVX-512 to be built a third time.
    pub(crate) fn compile_widest(self, work: impl Work) -> Step {
        #[cfg(target_arch = "x86_64")]
        if let Kind::Avx512(unit) = self.0 {
            return unit.compile(work);
        }
        self.compile(work)
    }

    pub(crate) fn compile(self, work: impl Work) -> Step {
        match self.0 {
            Kind::Baseline => Baseline.compile(work),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(unit) => unit.compile(work),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(unit) => unit.avx2().compile(work),
        }
    }
}

impl Default for VectorUnit {
    fn default() -> Self {
        Self::available().pop().expect("the baseline is always there")
    }
}
