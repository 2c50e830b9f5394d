//! The scalar ALU. A `bool` is `scc`.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use wavesmith_isa::Op;

use crate::integer::{
    add_with_carry, comparison, found, mul_hi_i32, mul_hi_u32, quad_mask, scalar_field, sub_with_borrow, whole_quads,
};
use crate::{Results, Value, Visitor};

/// `u32` or `u64`.
trait Word:
    Value
    + Results
    + Default
    + Eq
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + 'static
{
}

impl Word for u32 {}
impl Word for u64 {}

/// Most operations set `scc` if their result is not zero.
#[inline(always)]
fn tested<T: Default + PartialEq>(result: T) -> (T, bool) {
    let is_set = result != T::default();
    (result, is_set)
}

#[derive(Clone, Copy)]
enum Logic {
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    /// With the first source inverted.
    AndNot0,
    OrNot0,
    /// With the second source inverted.
    AndNot1,
    OrNot1,
}

#[derive(Clone, Copy)]
enum Writes {
    Result,
    /// The result goes to `exec`, and the old `exec` to the destination.
    SavedExec,
    /// The result goes to both.
    Exec,
}

fn logic<T: Word, V: Visitor>(logic: Logic, writes: Writes, v: V) -> V::Output {
    match logic {
        Logic::And => deliver(|a: T, b| a & b, writes, v),
        Logic::Or => deliver(|a: T, b| a | b, writes, v),
        Logic::Xor => deliver(|a: T, b| a ^ b, writes, v),
        Logic::Nand => deliver(|a: T, b| !(a & b), writes, v),
        Logic::Nor => deliver(|a: T, b| !(a | b), writes, v),
        Logic::Xnor => deliver(|a: T, b| !(a ^ b), writes, v),
        Logic::AndNot0 => deliver(|a: T, b| !a & b, writes, v),
        Logic::OrNot0 => deliver(|a: T, b| !a | b, writes, v),
        Logic::AndNot1 => deliver(|a: T, b: T| a & !b, writes, v),
        Logic::OrNot1 => deliver(|a: T, b: T| a | !b, writes, v),
    }
}

fn deliver<T: Word, V: Visitor>(f: impl Fn(T, T) -> T + Copy + 'static, writes: Writes, v: V) -> V::Output {
    let saves = matches!(writes, Writes::SavedExec);
    match writes {
        Writes::Result => v.visit(move |a: T, b: T| tested(f(a, b))),
        Writes::SavedExec | Writes::Exec => v.visit(move |a: T, exec: T| {
            let (new, is_set) = tested(f(a, exec));
            (if saves { exec } else { new }, new, is_set)
        }),
    }
}

#[rustfmt::skip]
fn logic_of(op: Op) -> Option<(Logic, Writes)> {
    use {Logic::*, Op::*, Writes::*};
    Some(match op {
        SAndB32 | SAndB64 => (And, Result),
        SOrB32 | SOrB64 => (Or, Result),
        SXorB32 | SXorB64 => (Xor, Result),
        SNandB32 | SNandB64 => (Nand, Result),
        SNorB32 | SNorB64 => (Nor, Result),
        SXnorB32 | SXnorB64 => (Xnor, Result),
        SAndNot1B32 | SAndNot1B64 => (AndNot1, Result),
        SOrNot1B32 | SOrNot1B64 => (OrNot1, Result),
        SAndSaveexecB32 | SAndSaveexecB64 => (And, SavedExec),
        SOrSaveexecB32 | SOrSaveexecB64 => (Or, SavedExec),
        SXorSaveexecB32 | SXorSaveexecB64 => (Xor, SavedExec),
        SNandSaveexecB32 | SNandSaveexecB64 => (Nand, SavedExec),
        SNorSaveexecB32 | SNorSaveexecB64 => (Nor, SavedExec),
        SXnorSaveexecB32 | SXnorSaveexecB64 => (Xnor, SavedExec),
        SAndNot0SaveexecB32 | SAndNot0SaveexecB64 => (AndNot0, SavedExec),
        SOrNot0SaveexecB32 | SOrNot0SaveexecB64 => (OrNot0, SavedExec),
        SAndNot1SaveexecB32 | SAndNot1SaveexecB64 => (AndNot1, SavedExec),
        SOrNot1SaveexecB32 | SOrNot1SaveexecB64 => (OrNot1, SavedExec),
        SAndNot0WrexecB32 | SAndNot0WrexecB64 => (AndNot0, Exec),
        SAndNot1WrexecB32 | SAndNot1WrexecB64 => (AndNot1, Exec),
        _ => return None,
    })
}

/// `(a << shift) + b`, with `scc` set if that needs more than 32 bits.
fn shifted_sum(shift: u32) -> impl Fn(u32, u32) -> (u32, bool) + Copy {
    move |a, b| {
        let sum = (u64::from(a) << shift) + u64::from(b);
        (sum as u32, sum >> 32 != 0)
    }
}

pub fn scalar<V: Visitor>(inst: &wavesmith_isa::Inst, v: V) -> Option<V::Output> {
    use Op::*;
    if let Some((kind, writes)) = logic_of(inst.op()) {
        let is_wide = inst.form().operands()[0].ty.dwords(inst.target().wave_size) == 2;
        return Some(if is_wide { logic::<u64, V>(kind, writes, v) } else { logic::<u32, V>(kind, writes, v) });
    }
    let condition = inst.form().condition();
    Some(match inst.op() {
        SMovB32 | SMovkI32 => v.visit(|a: u32| a),
        SMovB64 => v.visit(|a: u64| a),
        SCmovB32 | SCmovkI32 => v.visit(|a: u32, scc: bool, old: u32| if scc { a } else { old }),
        SCmovB64 => v.visit(|a: u64, scc: bool, old: u64| if scc { a } else { old }),
        SCselectB32 => v.visit(|a: u32, b: u32, scc: bool| if scc { a } else { b }),
        SCselectB64 => v.visit(|a: u64, b: u64, scc: bool| if scc { a } else { b }),

        SAddU32 => v.visit(u32::overflowing_add),
        SSubU32 => v.visit(u32::overflowing_sub),
        SAddI32 | SAddkI32 => v.visit(i32::overflowing_add),
        SSubI32 => v.visit(i32::overflowing_sub),
        SAddcU32 => v.visit(add_with_carry),
        SSubbU32 => v.visit(sub_with_borrow),
        SAddU64 => v.visit(u64::wrapping_add),
        SSubU64 => v.visit(u64::wrapping_sub),
        SMulI32 | SMulkI32 => v.visit(i32::wrapping_mul),
        SMulU64 => v.visit(u64::wrapping_mul),
        SMulHiU32 => v.visit(mul_hi_u32),
        SMulHiI32 => v.visit(mul_hi_i32),
        SAbsI32 => v.visit(|a: i32| tested(a.wrapping_abs())),
        SAbsdiffI32 => v.visit(|a: i32, b: i32| tested(a.wrapping_sub(b).wrapping_abs())),
        SMinI32 => v.visit(|a: i32, b: i32| (a.min(b), a < b)),
        SMinU32 => v.visit(|a: u32, b: u32| (a.min(b), a < b)),
        SMaxI32 => v.visit(|a: i32, b: i32| (a.max(b), a > b)),
        SMaxU32 => v.visit(|a: u32, b: u32| (a.max(b), a > b)),
        SLshl1AddU32 => v.visit(shifted_sum(1)),
        SLshl2AddU32 => v.visit(shifted_sum(2)),
        SLshl3AddU32 => v.visit(shifted_sum(3)),
        SLshl4AddU32 => v.visit(shifted_sum(4)),

        SNotB32 => v.visit(|a: u32| tested(!a)),
        SNotB64 => v.visit(|a: u64| tested(!a)),
        SLshlB32 => v.visit(|a: u32, count: u32| tested(a.wrapping_shl(count))),
        SLshlB64 => v.visit(|a: u64, count: u32| tested(a.wrapping_shl(count))),
        SLshrB32 => v.visit(|a: u32, count: u32| tested(a.wrapping_shr(count))),
        SLshrB64 => v.visit(|a: u64, count: u32| tested(a.wrapping_shr(count))),
        SAshrI32 => v.visit(|a: i32, count: u32| tested(a.wrapping_shr(count))),
        SAshrI64 => v.visit(|a: i64, count: u32| tested(a.wrapping_shr(count))),
        SBfmB32 => v.visit(|width: u32, offset: u32| (1u32.wrapping_shl(width) - 1).wrapping_shl(offset)),
        SBfmB64 => v.visit(|width: u32, offset: u32| (1u64.wrapping_shl(width) - 1).wrapping_shl(offset)),
        SBfeU32 => v.visit(|a: u32, field: u32| tested(scalar_field(a.into(), field, 32, false) as u32)),
        SBfeI32 => v.visit(|a: i32, field: u32| tested(scalar_field(a.into(), field, 32, true) as u32)),
        SBfeU64 => v.visit(|a: u64, field: u32| tested(scalar_field(a.into(), field, 64, false))),
        SBfeI64 => v.visit(|a: i64, field: u32| tested(scalar_field(a.into(), field, 64, true))),
        SBitset0B32 => v.visit(|bit: u32, old: u32| old & !1u32.wrapping_shl(bit)),
        SBitset0B64 => v.visit(|bit: u32, old: u64| old & !1u64.wrapping_shl(bit)),
        SBitset1B32 => v.visit(|bit: u32, old: u32| old | 1u32.wrapping_shl(bit)),
        SBitset1B64 => v.visit(|bit: u32, old: u64| old | 1u64.wrapping_shl(bit)),
        SBrevB32 => v.visit(u32::reverse_bits),
        SBrevB64 => v.visit(u64::reverse_bits),
        SBcnt0I32B32 => v.visit(|a: u32| tested(a.count_zeros())),
        SBcnt0I32B64 => v.visit(|a: u64| tested(a.count_zeros())),
        SBcnt1I32B32 => v.visit(|a: u32| tested(a.count_ones())),
        SBcnt1I32B64 => v.visit(|a: u64| tested(a.count_ones())),
        SFf0I32B32 => v.visit(|a: u32| found(a.trailing_ones(), 32)),
        SFf0I32B64 => v.visit(|a: u64| found(a.trailing_ones(), 64)),
        SCtzI32B32 => v.visit(|a: u32| found(a.trailing_zeros(), 32)),
        SCtzI32B64 => v.visit(|a: u64| found(a.trailing_zeros(), 64)),
        SClzI32U32 => v.visit(|a: u32| found(a.leading_zeros(), 32)),
        SClzI32U64 => v.visit(|a: u64| found(a.leading_zeros(), 64)),
        SClsI32 => v.visit(|a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        SClsI32I64 => v.visit(|a: i64| found((a ^ a >> 63).leading_zeros(), 64)),
        SWqmB32 => v.visit(|a: u32| tested(whole_quads(a.into()) as u32)),
        SWqmB64 => v.visit(|a: u64| tested(whole_quads(a))),
        SQuadmaskB32 => v.visit(|a: u32| tested(quad_mask(a.into()) as u32)),
        SQuadmaskB64 => v.visit(|a: u64| tested(quad_mask(a))),
        SBitreplicateB64B32 => {
            v.visit(|a: u32| (0..32).map(|bit| (u64::from(a >> bit & 1) * 3) << (2 * bit)).sum::<u64>())
        }
        SSextI32I8 => v.visit(|a: u32| i32::from(a as i8)),
        SSextI32I16 => v.visit(|a: i16| i32::from(a)),
        SPackLlB32B16 => v.visit(|a: u32, b: u32| a & 0xffff | b << 16),
        SPackLhB32B16 => v.visit(|a: u32, b: u32| a & 0xffff | b & !0xffff),
        SPackHlB32B16 => v.visit(|a: u32, b: u32| a >> 16 | b << 16),
        SPackHhB32B16 => v.visit(|a: u32, b: u32| a >> 16 | b & !0xffff),

        SCmpI32 | SCmpkI32 => v.visit(comparison::<i32>(condition)),
        SCmpU32 | SCmpkU32 => v.visit(comparison::<u32>(condition)),
        SCmpU64 => v.visit(comparison::<u64>(condition)),
        SBitcmp0B32 => v.visit(|a: u32, bit: u32| a.wrapping_shr(bit) & 1 == 0),
        SBitcmp0B64 => v.visit(|a: u64, bit: u32| a.wrapping_shr(bit) & 1 == 0),
        SBitcmp1B32 => v.visit(|a: u32, bit: u32| a.wrapping_shr(bit) & 1 == 1),
        SBitcmp1B64 => v.visit(|a: u64, bit: u32| a.wrapping_shr(bit) & 1 == 1),
        _ => return None,
    })
}
