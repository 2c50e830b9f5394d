//! Integer arithmetic and bit operations on the vector unit. A `bool` is the lane's bit of a mask.

use wavesmith_isa::{Inst, Modifier, Op};

use crate::Visitor;
use crate::integer::{
    add_pairs, add_with_carry, bfe_i32, bfe_u32, by_truth_table, comparison, found, i24, median, mul_hi_i32,
    mul_hi_u32, next_random, permute_bytes, shift_pair_left, sub_with_borrow, u24,
};

pub(super) fn integer<V: Visitor>(inst: &Inst, v: V) -> Option<V::Output> {
    use Op::*;
    let condition = inst.form().condition();
    Some(match inst.op() {
        VMovB32 | VAccvgprMovB32 | VAccvgprReadB32 | VAccvgprWriteB32 => v.visit(|a: u32| a),
        VMovrelsB32 | VMovreldB32 | VMovrelsdB32 | VMovrelsd2B32 => v.visit(|a: u32| a),
        VMovB64 => v.visit(|a: [u32; 2]| a),
        VMovB16 | VCvtU32U16 => v.visit(|a: u16| a),
        VCvtI32I16 => v.visit(|a: i16| i32::from(a)),
        VCndmaskB32 | VCndmaskB16 => v.visit(|a: u32, b: u32, pick_b: bool| if pick_b { b } else { a }),

        VAddU32 | VAddI32 => v.visit(u32::wrapping_add),
        VSubU32 | VSubI32 => v.visit(u32::wrapping_sub),
        VSubrevU32 => v.visit(|a: u32, b: u32| b.wrapping_sub(a)),
        VAddCoU32 => v.visit(|a: u32, b: u32| add_with_carry(a, b, false)),
        VSubCoU32 => v.visit(|a: u32, b: u32| sub_with_borrow(a, b, false)),
        VSubrevCoU32 => v.visit(|a: u32, b: u32| sub_with_borrow(b, a, false)),
        VAddCoCiU32 => v.visit(add_with_carry),
        VSubCoCiU32 => v.visit(sub_with_borrow),
        VSubrevCoCiU32 => v.visit(|a: u32, b: u32, borrow: bool| sub_with_borrow(b, a, borrow)),
        VAdd3U32 => v.visit(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        VXadU32 => v.visit(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        VLshlAddU32 => v.visit(|a: u32, count: u32, c: u32| a.wrapping_shl(count).wrapping_add(c)),
        VAddLshlU32 => v.visit(|a: u32, b: u32, count: u32| a.wrapping_add(b).wrapping_shl(count)),
        VLshlAddU64 => v.visit(|a: [u32; 2], count: u32, c: [u32; 2]| add_pairs(shift_pair_left(a, count & 7), c).0),
        VAddU16 | VAddI16 => v.visit(u16::wrapping_add),
        VSubU16 | VSubI16 => v.visit(u16::wrapping_sub),
        VSubrevU16 => v.visit(|a: u16, b: u16| b.wrapping_sub(a)),

        VMulLoU32 | VMulLoI32 => v.visit(u32::wrapping_mul),
        VMulHiU32 => v.visit(mul_hi_u32),
        VMulHiI32 => v.visit(mul_hi_i32),
        VMulU32U24 => v.visit(|a: u32, b: u32| u24(a).wrapping_mul(u24(b))),
        VMulI32I24 => v.visit(|a: i32, b: i32| i24(a).wrapping_mul(i24(b))),
        VMulHiU32U24 => v.visit(|a: u32, b: u32| mul_hi_u32(u24(a), u24(b))),
        VMulHiI32I24 => v.visit(|a: i32, b: i32| mul_hi_i32(i24(a), i24(b))),
        VMadU32U24 => v.visit(|a: u32, b: u32, c: u32| u24(a).wrapping_mul(u24(b)).wrapping_add(c)),
        VMadI32I24 => v.visit(|a: i32, b: i32, c: i32| i24(a).wrapping_mul(i24(b)).wrapping_add(c)),
        VMadU64U32 => v.visit(|a: u32, b: u32, c: [u32; 2]| add_pairs([a.wrapping_mul(b), mul_hi_u32(a, b)], c)),
        // The flag is bit 64 of the exact sum, which is its sign.
        VMadI64I32 => v.visit(|a: i32, b: i32, c: i64| {
            let (sum, overflowed) = (i64::from(a) * i64::from(b)).overflowing_add(c);
            (sum, (sum < 0) != overflowed)
        }),
        VMulLoU16 => v.visit(u16::wrapping_mul),
        VMadU16 | VMadI16 => v.visit(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c)),
        VMadU32U16 => v.visit(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c)),
        VMadI32I16 => v.visit(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c)),

        VMinU32 => v.visit(u32::min),
        VMinI32 => v.visit(i32::min),
        VMinU16 => v.visit(u16::min),
        VMinI16 => v.visit(i16::min),
        VMaxU32 => v.visit(u32::max),
        VMaxI32 => v.visit(i32::max),
        VMaxU16 => v.visit(u16::max),
        VMaxI16 => v.visit(i16::max),
        VMin3U32 => v.visit(|a: u32, b: u32, c: u32| a.min(b).min(c)),
        VMin3I32 => v.visit(|a: i32, b: i32, c: i32| a.min(b).min(c)),
        VMin3U16 => v.visit(|a: u16, b: u16, c: u16| a.min(b).min(c)),
        VMin3I16 => v.visit(|a: i16, b: i16, c: i16| a.min(b).min(c)),
        VMax3U32 => v.visit(|a: u32, b: u32, c: u32| a.max(b).max(c)),
        VMax3I32 => v.visit(|a: i32, b: i32, c: i32| a.max(b).max(c)),
        VMax3U16 => v.visit(|a: u16, b: u16, c: u16| a.max(b).max(c)),
        VMax3I16 => v.visit(|a: i16, b: i16, c: i16| a.max(b).max(c)),
        VMed3U32 => v.visit(median::<u32>),
        VMed3I32 => v.visit(median::<i32>),
        VMed3U16 => v.visit(median::<u16>),
        VMed3I16 => v.visit(median::<i16>),
        VMinmaxU32 => v.visit(|a: u32, b: u32, c: u32| a.min(b).max(c)),
        VMinmaxI32 => v.visit(|a: i32, b: i32, c: i32| a.min(b).max(c)),
        VMaxminU32 => v.visit(|a: u32, b: u32, c: u32| a.max(b).min(c)),
        VMaxminI32 => v.visit(|a: i32, b: i32, c: i32| a.max(b).min(c)),

        VNotB32 | VNotB16 => v.visit(|a: u32| !a),
        VAndB32 | VAndB16 => v.visit(|a: u32, b: u32| a & b),
        VOrB32 | VOrB16 => v.visit(|a: u32, b: u32| a | b),
        VXorB32 | VXorB16 => v.visit(|a: u32, b: u32| a ^ b),
        VXnorB32 => v.visit(|a: u32, b: u32| !(a ^ b)),
        VOr3B32 => v.visit(|a: u32, b: u32, c: u32| a | b | c),
        VXor3B32 => v.visit(|a: u32, b: u32, c: u32| a ^ b ^ c),
        VAndOrB32 => v.visit(|a: u32, b: u32, c: u32| a & b | c),
        VBitop3B32 => v.visit(by_truth_table(inst.modifier(Modifier::Bitop3) as u8)),
        VBitop3B16 => {
            let function = by_truth_table(inst.modifier(Modifier::Bitop3) as u8);
            v.visit(move |a: u32, b: u32, c: u32| function(a, b, c) as u16)
        }
        VPrngB32 => v.visit(next_random),
        VLshlOrB32 => v.visit(|a: u32, count: u32, c: u32| a.wrapping_shl(count) | c),

        VLshlB32 => v.visit(u32::wrapping_shl),
        VLshrB32 => v.visit(u32::wrapping_shr),
        VAshrI32 => v.visit(i32::wrapping_shr),
        VLshlB64 => v.visit(shift_pair_left),
        VLshrB64 => v.visit(u64::wrapping_shr),
        VAshrI64 => v.visit(i64::wrapping_shr),
        VLshlrevB32 => v.visit(|count: u32, a: u32| a.wrapping_shl(count)),
        VLshrrevB32 => v.visit(|count: u32, a: u32| a.wrapping_shr(count)),
        VAshrrevI32 => v.visit(|count: u32, a: i32| a.wrapping_shr(count)),
        VLshlrevB64 => v.visit(|count: u32, a: [u32; 2]| shift_pair_left(a, count)),
        VLshrrevB64 => v.visit(|count: u32, a: u64| a.wrapping_shr(count)),
        VAshrrevI64 => v.visit(|count: u32, a: i64| a.wrapping_shr(count)),
        VLshlrevB16 => v.visit(|count: u32, a: u16| a.wrapping_shl(count)),
        VLshrrevB16 => v.visit(|count: u32, a: u16| a.wrapping_shr(count)),
        VAshrrevI16 => v.visit(|count: u32, a: i16| a.wrapping_shr(count)),
        VAlignbitB32 => v.visit(funnel),
        VAlignbyteB32 => v.visit(|high: u32, low: u32, bytes: u32| funnel(high, low, bytes << 3)),

        VBfeU32 => v.visit(bfe_u32),
        VBfeI32 => v.visit(bfe_i32),
        VBfiB32 => v.visit(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        VBfmB32 => v.visit(|width: u32, offset: u32| (1u32.wrapping_shl(width) - 1).wrapping_shl(offset)),
        VBfrevB32 => v.visit(u32::reverse_bits),
        VBcntU32B32 => v.visit(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        VClzI32U32 => v.visit(|a: u32| found(a.leading_zeros(), 32)),
        VCtzI32B32 => v.visit(|a: u32| found(a.trailing_zeros(), 32)),
        VClsI32 => v.visit(|a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        VPermB32 => v.visit(permute_bytes),
        // Each byte of the third source says whether that average rounds up.
        VLerpU8 => {
            v.visit(|a: u32, b: u32, up: u32| (a & b) + ((a ^ b) >> 1 & 0x7f7f_7f7f) + ((a ^ b) & up & 0x0101_0101))
        }
        // The third source of these two is the lane's number.
        VMbcntLoU32B32 => v.visit(|mask: u32, b: u32, lane: u32| set_below(mask, lane).wrapping_add(b)),
        VMbcntHiU32B32 => {
            v.visit(|mask: u32, b: u32, lane: u32| set_below(mask, lane.saturating_sub(32)).wrapping_add(b))
        }

        VCmpU16 | VCmpxU16 | VCmpExecU16 => v.visit(comparison::<u16>(condition)),
        VCmpI16 | VCmpxI16 | VCmpExecI16 => v.visit(comparison::<i16>(condition)),
        VCmpU32 | VCmpxU32 | VCmpExecU32 => v.visit(comparison::<u32>(condition)),
        VCmpI32 | VCmpxI32 | VCmpExecI32 => v.visit(comparison::<i32>(condition)),
        VCmpU64 | VCmpxU64 | VCmpExecU64 => v.visit(comparison::<u64>(condition)),
        VCmpI64 | VCmpxI64 | VCmpExecI64 => v.visit(comparison::<i64>(condition)),
        _ => return None,
    })
}

/// The low word of `high:low` shifted right.
#[inline(always)]
fn funnel(high: u32, low: u32, count: u32) -> u32 {
    low.wrapping_shr(count) | (high << 1).wrapping_shl(!count)
}

#[inline(always)]
fn set_below(mask: u32, bit: u32) -> u32 {
    (mask & !u32::MAX.unbounded_shl(bit)).count_ones()
}
