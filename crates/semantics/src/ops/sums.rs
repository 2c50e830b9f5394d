//! Sums over the elements of a register: of their products, or of their differences.

use wavesmith_isa::{Element, Inst, Modifier, Op, Trait};

use crate::float::Float;
use crate::half::widen;
use crate::minifloat::{nearest_bf16, value_of};
use crate::word::Sign;
use crate::{Half, Visitor, formula};

pub(super) fn dot<V: Visitor>(inst: &Inst, v: V) -> Option<V::Output> {
    use Element::*;
    let [result, first, second] = inst.elements().filter(|_| inst.is(Trait::InnerProduct))?;
    let halves = |word: u32| [widen(word), widen(word >> 16)].map(f32::from_bits);
    let brains = |word: u32| [word << 16, word & !0xffff].map(f32::from_bits);
    let sum = |[a, b]: [f32; 2], [c, d]: [f32; 2], start: f32| b.fma(d, a.fma(c, start));
    Some(match (result, first) {
        (F32, F16) => v.visit(move |a: u32, b: u32, c: f32| sum(halves(a), halves(b), c)),
        (F16, _) => v.visit(move |a: u32, b: u32, c: Half| Half(sum(halves(a), halves(b), c.0))),
        (F32, Bf16) => v.visit(move |a: u32, b: u32, c: f32| sum(brains(a), brains(b), c)),
        (Bf16, _) => v.visit(move |a: u32, b: u32, c: u32| nearest_bf16(sum(brains(a), brains(b), brains(c)[0]))),
        (F32, _) => v.visit(move |a: u32, b: u32, c: f32| {
            (0..4).fold(c, |sum, byte| value_of(first, a >> (8 * byte)).fma(value_of(second, b >> (8 * byte)), sum))
        }),
        (_, Signed(4) | Unsigned(4)) => integers::<4, V>(inst, [result, first, second], v),
        (_, Signed(8) | Unsigned(8)) if !inst.flag(Modifier::Clamp) => {
            let [of_a, of_b] = [first, second].map(|it| if it == Signed(8) { Sign::Signed } else { Sign::Unsigned });
            v.visit(formula!(|a, b, c| a.dot_bytes(b, c, of_a, of_b)))
        }
        (_, Signed(8) | Unsigned(8)) => integers::<8, V>(inst, [result, first, second], v),
        _ => integers::<16, V>(inst, [result, first, second], v),
    })
}

fn integers<const BITS: u32, V: Visitor>(inst: &Inst, elements: [Element; 3], v: V) -> V::Output {
    let sign = |element: Element| if matches!(element, Element::Signed(_)) { 1 << (element.bits() - 1) } else { 0 };
    let [of_result, of_a, of_b]: [i64; 3] = elements.map(sign);
    let field = |word: u32, index: u32, sign: i64| {
        ((word >> (BITS * index)) as i32 & ((1 << BITS) - 1) ^ sign as i32) - sign as i32
    };
    if inst.flag(Modifier::Clamp) {
        return v.visit(move |a: u32, b: u32, c: u32| {
            let products =
                (0..32 / BITS).map(|index| i64::from(field(a, index, of_a)) * i64::from(field(b, index, of_b)));
            // Flipping the sign bit turns the signed range into the unsigned one.
            (products.sum::<i64>() + (i64::from(c) ^ of_result)).clamp(0, u32::MAX.into()) as u32 ^ of_result as u32
        });
    }
    v.visit(move |a: u32, b: u32, c: i32| {
        (0..32 / BITS).fold(c, |sum, index| field(a, index, of_a).wrapping_mul(field(b, index, of_b)).wrapping_add(sum))
    })
}

/// With `masked`, a byte of the reference that is zero is left out.
#[inline(always)]
pub(super) fn byte_differences(bytes: u32, reference: u32, masked: bool) -> u32 {
    let pairs = bytes.to_le_bytes().into_iter().zip(reference.to_le_bytes());
    pairs.map(|(byte, other)| if masked && other == 0 { 0 } else { u32::from(byte.abs_diff(other)) }).sum()
}

pub(super) fn differences<V: Visitor>(inst: &Inst, v: V) -> Option<V::Output> {
    use Op::*;
    let clamps = inst.flag(Modifier::Clamp);
    let add = move |a: u32, b: u32| if clamps { a.saturating_add(b) } else { a.wrapping_add(b) };
    let masked = matches!(inst.op(), VMsadU8 | VMqsadPkU16U8);
    Some(match inst.op() {
        VSadU8 | VMsadU8 => v.visit(move |a: u32, b: u32, c: u32| add(byte_differences(a, b, masked), c)),
        VSadHiU8 => v.visit(move |a: u32, b: u32, c: u32| add(byte_differences(a, b, false) << 16, c)),
        VSadU16 => v.visit(move |a: u32, b: u32, c: u32| {
            add((a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16), c)
        }),
        VSadU32 => v.visit(move |a: u32, b: u32, c: u32| add(a.abs_diff(b), c)),
        VQsadPkU16U8 | VMqsadPkU16U8 => v.visit(move |a: u64, b: u32, c: u64| {
            (0..4).fold(0u64, |sums, at| {
                let sum = byte_differences((a >> (8 * at)) as u32, b, masked) + u32::from((c >> (16 * at)) as u16);
                sums | u64::from(if clamps { sum.min(0xffff) } else { sum & 0xffff }) << (16 * at)
            })
        }),
        _ => return None,
    })
}
