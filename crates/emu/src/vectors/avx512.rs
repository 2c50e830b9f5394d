//! AVX-512, in which a chunk is one register.
#![expect(unsafe_code, reason = "vector intrinsics")]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::avx2::Avx2;
use super::{Chunk, Vectors};

/// Proof that the host has these instructions: only [`Avx512::detect`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Avx512(Avx2);

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        Avx2::detect().filter(|_| present).map(Self)
    }

    pub fn avx2(self) -> Avx2 {
        self.0
    }

    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
    fn with_features<A, B, C, R>(self, a: A, b: B, c: C, body: impl FnOnce(Self, A, B, C) -> R) -> R {
        body(self, a, b, c)
    }
}

/// Operations on chunks alone.
macro_rules! operations {
    ($($name:ident |$($chunk:ident),*| $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($chunk: Chunk),*) -> Chunk {
            $(let $chunk = cast($chunk);)*
            // SAFETY: `self` proves that the host has AVX-512.
            cast(unsafe { $body })
        }
    )*};
}

impl Vectors for Avx512 {
    type Register = super::register::x86::Zmm;

    operations! {
        add |a, b| _mm512_add_epi32(a, b);
        sub |a, b| _mm512_sub_epi32(a, b);
        and |a, b| _mm512_and_si512(a, b);
        or |a, b| _mm512_or_si512(a, b);
        xor |a, b| _mm512_xor_si512(a, b);
        shift_right |a, b| _mm512_srlv_epi32(a, b);
        join_halves |low, high| _mm512_or_si512(low, _mm512_slli_epi32::<16>(high));
    }

    #[inline(always)]
    fn splat(self, word: u32) -> Chunk {
        // SAFETY: `self` proves that the host has AVX-512.
        cast(unsafe { _mm512_set1_epi32(word as i32) })
    }

    #[inline(always)]
    fn store(self, place: &mut Chunk, chunk: Chunk) {
        // SAFETY: `self` proves that the host has AVX-512, and a chunk has 64 bytes.
        unsafe { _mm512_storeu_si512(std::ptr::from_mut(place).cast(), cast(chunk)) }
    }

    #[inline(always)]
    fn is_zero(self, chunk: Chunk) -> bool {
        // SAFETY: `self` proves that the host has AVX-512.
        unsafe { _mm512_test_epi32_mask(cast(chunk), cast(chunk)) == 0 }
    }

    #[inline(always)]
    fn enter<A, B, C, R>(self, a: A, b: B, c: C, body: impl FnOnce(Self, A, B, C) -> R) -> R {
        // SAFETY: `self` proves that the host has every feature that is enabled there.
        unsafe { self.with_features(a, b, c, body) }
    }
}
