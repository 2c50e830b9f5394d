//! AVX2, with the FMA, F16C and bit instructions that come with it.
#![expect(unsafe_code, reason = "vector intrinsics")]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Chunk, Vectors, Work};
use crate::step::Step;

/// Proof that the host has these instructions: only [`Avx2::detect`] makes one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        present.then_some(Self(()))
    }

    /// A closure inherits the features of the function that makes it.
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    fn boxed(self, work: impl Work) -> Step {
        Box::new(move |wave, context| work.run(self, wave, context))
    }
}

impl Vectors for Avx2 {
    #[inline(always)]
    fn signs(self, lanes: Chunk) -> u16 {
        let [low, high]: [__m256; 2] = cast(lanes);
        // SAFETY: `self` proves that the host has AVX.
        unsafe { (_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as u16 }
    }

    #[inline(always)]
    fn widen(self, lanes: Chunk) -> Chunk {
        let [low, high]: [__m256i; 2] = cast(lanes);
        // SAFETY: `self` proves that the host has AVX2 and F16C.
        unsafe {
            let halves = _mm256_set1_epi32(0xffff);
            let packed = _mm256_packus_epi32(_mm256_and_si256(low, halves), _mm256_and_si256(high, halves));
            let [low, high]: [__m128i; 2] = cast(_mm256_permute4x64_epi64::<0b11_01_10_00>(packed));
            cast([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
        }
    }

    #[inline(always)]
    fn narrow(self, lanes: Chunk) -> Chunk {
        let [low, high]: [__m256; 2] = cast(lanes);
        // SAFETY: `self` proves that the host has AVX2 and F16C.
        unsafe {
            let low = _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low));
            let high = _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high));
            cast([low, high])
        }
    }

    fn compile(self, work: impl Work) -> Step {
        // SAFETY: `self` proves that the host has every feature that `boxed` enables.
        unsafe { self.boxed(work) }
    }
}
