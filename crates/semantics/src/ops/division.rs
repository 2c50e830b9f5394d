//! The helpers of division, in each width.

use wavesmith_isa::Op;

use super::defined;
use crate::division::{Operand, fix_up, fused_and_rescaled, scale, usual_fix_up, usual_scale};
use crate::float::Format::{F16, F32, F64};
use crate::word::{Bits, Pair};
use crate::{Arithmetic, Partial, Visitor, formula, guarded};

#[inline(always)]
fn double<T: Bits>(Pair { low, high }: Pair<T>) -> Operand<T> {
    Operand { high, low }
}

#[inline(always)]
fn pair<T: Bits>(Operand { low, high }: Operand<T>) -> Pair<T> {
    Pair { low, high }
}

pub(super) fn division<V: Visitor>(op: Op, arithmetic: Arithmetic, v: V) -> Option<V::Output> {
    use Op::*;
    let scaled = |format| {
        let unit = arithmetic.unit(format);
        move |value: u64, denominator: u64, numerator: u64| scale(unit, value, denominator, numerator)
    };
    let fused = |format| {
        let unit = arithmetic.unit(format);
        move |a: u64, b: u64, c: u64, is_uneven: bool| fused_and_rescaled(unit, [a, b, c], is_uneven)
    };
    let fixed = |format| defined(arithmetic.unit(format), |unit, [q, d, n]| fix_up(unit, q, d, n));
    Some(match op {
        VDivScaleF32 => {
            let usual = formula!(|value, d, n| {
                let operands = [Operand::single(value), Operand::single(d), Operand::single(n)];
                let Partial { results: (scaled, is_uneven), is_rare } = usual_scale(F32, operands);
                Partial { results: (scaled.high, is_uneven), is_rare }
            });
            v.visit(usual.otherwise(scaled(F32)))
        }
        VDivScaleF64 => {
            let usual = formula!(|value: Pair, d: Pair, n: Pair| {
                let Partial { results: (scaled, is_uneven), is_rare } =
                    usual_scale(F64, [double(value), double(d), double(n)]);
                Partial { results: (pair(scaled), is_uneven), is_rare }
            });
            v.visit(usual.otherwise(scaled(F64)))
        }
        VDivFmasF32 => {
            let unit = arithmetic.unit(F32);
            let is_directed = !unit.rounds_to_nearest();
            let usual = formula!(|a, b, c, is_uneven: Bit| {
                // The NaN that comes of a zero numerator is passed on here.
                let is_passed = a.is_nan();
                let Partial { results, is_rare } = unit.checked(a.float_fma(b, c));
                let passed = a | F32.quiet_bit() as u32;
                is_passed.select(passed, results).unless((is_rare | is_uneven | is_directed) & !is_passed)
            });
            v.visit(usual.otherwise(fused(F32)))
        }
        VDivFmasF64 => {
            let unit = arithmetic.unit(F64);
            let usual = move |a: f64, b: f64, c: f64, is_uneven: bool| {
                let Partial { results, is_rare } = unit.checked_f64(a.mul_add(b, c));
                Partial { results, is_rare: is_rare | (is_uneven | !unit.rounds_to_nearest()) }
            };
            v.visit(guarded(usual, fused(F64)))
        }
        VDivFixupF16 => {
            let usual = formula!(|q, d, n| {
                let operands = [Operand::single(q.widen()), Operand::single(d.widen()), Operand::single(n.widen())];
                let Partial { results, is_rare } = usual_fix_up(F32, operands);
                results.high.narrow().unless(is_rare)
            });
            v.visit(usual.otherwise(fixed(F16)))
        }
        VDivFixupF32 => {
            let usual = formula!(|q, d, n| {
                let operands = [Operand::single(q), Operand::single(d), Operand::single(n)];
                let Partial { results, is_rare } = usual_fix_up(F32, operands);
                results.high.unless(is_rare)
            });
            v.visit(usual.otherwise(fixed(F32)))
        }
        VDivFixupF64 => {
            let usual = formula!(|q: Pair, d: Pair, n: Pair| {
                let Partial { results, is_rare } = usual_fix_up(F64, [double(q), double(d), double(n)]);
                Partial { results: pair(results), is_rare }
            });
            v.visit(usual.otherwise(fixed(F64)))
        }
        _ => return None,
    })
}
