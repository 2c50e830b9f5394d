//! The commonest scalar instructions, as terms. A property test holds each to the interpreter.

use wavesmith_isa::{Inst, Op, Slot};

use super::registers::Registers;
use super::terms::Operator::{self, *};
use super::terms::Width::{self, Narrow, Wide};
use super::terms::{EQUAL, GREATER, LESS, TermId, Terms};
use crate::lower::PlainOperands;
use crate::wave::{Scalar, Sgpr};

/// A result and what `scc` becomes, of which either may be absent.
type Outcome = (Option<TermId>, Option<TermId>);

/// Adds an instruction to the run. With `None` it has no translation, and no register has changed.
pub(super) fn extend(registers: &mut Registers, inst: &Inst) -> Option<()> {
    let operands = PlainOperands::of(inst)?;
    let width_of = |slot| match inst.form().operand(slot).map(|field| field.ty.dwords(inst.target().wave_size)) {
        Some(2) => Wide,
        _ => Narrow,
    };
    let sources = [0, 1, 2].map(|at| registers.scalar(operands.sources[at].scalar, width_of(Slot::Src(at as u8))));
    let width = width_of(Slot::Src(0));
    let (value, scc) = outcome(registers.terms(), inst, width, sources)?;
    if let Some(value) = value {
        // One that saves `exec` has it as its second source.
        let saves = operands.scalars[1] == Sgpr::EXEC;
        registers.set_scalar(operands.scalars[0], width, if saves { sources[1] } else { value });
        if saves {
            registers.set_scalar(Sgpr::EXEC, width, value);
        }
    }
    if let Some(scc) = scc {
        registers.set_scalar(Sgpr::SCC, Narrow, scc);
    }
    Some(())
}

fn outcome(terms: &mut Terms, inst: &Inst, width: Width, [a, b, c]: [TermId; 3]) -> Option<Outcome> {
    use Op::*;
    let condition = inst.form().condition() & 7;
    let tested = |terms: &mut Terms, operator: Operator, a, b| {
        let value = terms.binary(operator, width, a, b);
        (Some(value), Some(terms.is_nonzero(width, value)))
    };
    let mut not = |value| terms.with(Xor, width, value, u64::MAX);
    let [a, b] = match inst.op() {
        SAndNot1B32 | SAndNot1B64 | SAndNot1SaveexecB32 | SAndNot1SaveexecB64 | SOrNot1B32 | SOrNot1B64 => [a, not(b)],
        SNotB32 | SNotB64 => [not(a), b],
        _ => [a, b],
    };
    Some(match inst.op() {
        SMovB32 | SMovB64 | SMovkI32 => (Some(a), None),
        SCselectB32 | SCselectB64 => {
            let scc = terms.with(And, Narrow, c, 1u32);
            (Some(terms.select(b, a, scc)), None)
        }
        SAndB32 | SAndB64 | SAndSaveexecB32 | SAndSaveexecB64 => tested(terms, And, a, b),
        SAndNot1B32 | SAndNot1B64 | SAndNot1SaveexecB32 | SAndNot1SaveexecB64 => tested(terms, And, a, b),
        SOrB32 | SOrB64 | SOrSaveexecB32 | SOrSaveexecB64 | SOrNot1B32 | SOrNot1B64 => tested(terms, Or, a, b),
        SXorB32 | SXorB64 => tested(terms, Xor, a, b),
        SNotB32 | SNotB64 => (Some(a), Some(terms.is_nonzero(width, a))),
        SLshlB32 | SLshlB64 => tested(terms, ShiftLeft, a, b),
        SLshrB32 | SLshrB64 => tested(terms, ShiftRight, a, b),
        SAshrI32 | SAshrI64 => tested(terms, ShiftRightSigned, a, b),
        SMulI32 | SMulkI32 | SMulU64 => (Some(terms.binary(Mul, width, a, b)), None),
        SAddU64 => (Some(terms.binary(Add, width, a, b)), None),
        SSubU64 => (Some(terms.binary(Sub, width, a, b)), None),
        SMulHiU32 => {
            let product = terms.binary(Mul, Wide, a, b);
            (Some(terms.split(product)[1]), None)
        }
        op @ (SAddU32 | SAddcU32 | SSubU32 | SSubbU32) => {
            let operator = if matches!(op, SAddU32 | SAddcU32) { Add } else { Sub };
            let (partial, carry) = (terms.binary(operator, Wide, a, b), terms.with(And, Narrow, c, 1u32));
            let whole = terms.binary(operator, Wide, partial, carry);
            let [low, high] = terms.split(whole);
            (Some(low), Some(terms.with(And, Narrow, high, 1u32)))
        }
        op @ (SAddI32 | SAddkI32 | SSubI32) => {
            // Unless it overflows, adding a negative number gives less, and so does taking away a positive one.
            let (operator, lessens) = if op == SSubI32 { (Sub, GREATER) } else { (Add, LESS) };
            let value = terms.binary(operator, Narrow, a, b);
            let is_less = terms.binary(CompareSigned(LESS), Narrow, value, a);
            let should_be = terms.with(CompareSigned(lessens), Narrow, b, 0u32);
            (Some(value), Some(terms.binary(Xor, Narrow, is_less, should_be)))
        }
        op @ (SMinU32 | SMinI32 | SMaxU32 | SMaxI32) => {
            let outcome = if matches!(op, SMinU32 | SMinI32) { LESS } else { GREATER };
            let operator = if matches!(op, SMinU32 | SMaxU32) { Compare(outcome) } else { CompareSigned(outcome) };
            let is_first = terms.binary(operator, Narrow, a, b);
            (Some(terms.select(b, a, is_first)), Some(is_first))
        }
        SCmpU32 | SCmpkU32 | SCmpU64 => (None, Some(terms.binary(Compare(condition), width, a, b))),
        SCmpI32 | SCmpkI32 => (None, Some(terms.binary(CompareSigned(condition), width, a, b))),
        _ => return None,
    })
}

/// 1 if a branch is taken, and else 0.
pub(super) fn condition(registers: &mut Registers, op: Op) -> Option<TermId> {
    let (value, width, if_zero) = match op {
        Op::SBranch => return Some(registers.terms().constant(1u32)),
        Op::SCbranchScc0 | Op::SCbranchScc1 => (Sgpr::SCC, Narrow, op == Op::SCbranchScc0),
        Op::SCbranchVccz | Op::SCbranchVccnz => (Sgpr::VCC, registers.mask_width(), op == Op::SCbranchVccz),
        Op::SCbranchExecz | Op::SCbranchExecnz => (Sgpr::EXEC, registers.mask_width(), op == Op::SCbranchExecz),
        _ => return None,
    };
    let value = registers.scalar(Scalar::register(value), width);
    Some(registers.terms().with(Compare(if if_zero { EQUAL } else { LESS | GREATER }), width, value, 0u32))
}
