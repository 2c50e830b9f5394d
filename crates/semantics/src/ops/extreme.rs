//! The many ways to choose the least or the greatest of some floats.

use wavesmith_isa::{Inst, Op, Slot};

use crate::extremes::{Chooser, Encoded, Winners};
use crate::{Mode, Visitor};

const LEAST: bool = false;
const GREATEST: bool = true;

#[derive(Clone, Copy)]
enum Choice {
    OfTwo(bool),
    /// Between the first two sources, and then between that and the third.
    OfThree(bool, bool),
    Median,
}

#[rustfmt::skip]
fn choice_of(op: Op, mode: Mode) -> Option<(Choice, Winners)> {
    use {Choice::*, Op::*, Winners::{All, Signalling}};
    let (by_mode, none) = (if mode.has(Mode::IEEE) { Signalling } else { Winners::None }, Winners::None);
    Some(match op {
        VMinF16 | VMinF32 | VMinF64 | VPkMinF16 | SMinF16 | SMinF32 => (OfTwo(LEAST), by_mode),
        VMaxF16 | VMaxF32 | VMaxF64 | VPkMaxF16 | SMaxF16 | SMaxF32 => (OfTwo(GREATEST), by_mode),
        VMin3F16 | VMin3F32 => (OfThree(LEAST, LEAST), by_mode),
        VMax3F16 | VMax3F32 => (OfThree(GREATEST, GREATEST), by_mode),
        VMinmaxF16 | VMinmaxF32 => (OfThree(LEAST, GREATEST), by_mode),
        VMaxminF16 | VMaxminF32 => (OfThree(GREATEST, LEAST), by_mode),
        VMed3F16 | VMed3F32 => (Median, by_mode),

        VMinNumF16 | VMinNumF32 | VMinNumF64 | VPkMinNumF16 | SMinNumF16 | SMinNumF32 => (OfTwo(LEAST), none),
        VMaxNumF16 | VMaxNumF32 | VMaxNumF64 | VPkMaxNumF16 | SMaxNumF16 | SMaxNumF32 => (OfTwo(GREATEST), none),
        VMin3NumF16 | VMin3NumF32 => (OfThree(LEAST, LEAST), none),
        VMax3NumF16 | VMax3NumF32 => (OfThree(GREATEST, GREATEST), none),
        VMinmaxNumF16 | VMinmaxNumF32 => (OfThree(LEAST, GREATEST), none),
        VMaxminNumF16 | VMaxminNumF32 => (OfThree(GREATEST, LEAST), none),
        VMed3NumF16 | VMed3NumF32 => (Median, none),

        VMinimumF16 | VMinimumF32 | VMinimumF64 | VPkMinimumF16 | SMinimumF16 | SMinimumF32 => (OfTwo(LEAST), All),
        VMaximumF16 | VMaximumF32 | VMaximumF64 | VPkMaximumF16 | SMaximumF16 | SMaximumF32 => (OfTwo(GREATEST), All),
        VMinimum3F16 | VMinimum3F32 | VPkMinimum3F16 => (OfThree(LEAST, LEAST), All),
        VMaximum3F16 | VMaximum3F32 | VPkMaximum3F16 => (OfThree(GREATEST, GREATEST), All),
        VMinimummaximumF16 | VMinimummaximumF32 => (OfThree(LEAST, GREATEST), All),
        VMaximumminimumF16 | VMaximumminimumF32 => (OfThree(GREATEST, LEAST), All),
        _ => return None,
    })
}

pub(super) fn extreme<V: Visitor>(inst: &Inst, mode: Mode, v: V) -> Option<V::Output> {
    let (choice, winners) = choice_of(inst.op(), mode)?;
    Some(match inst.form().operand(Slot::Src(0))?.ty.data()?.bits {
        16 => choose::<u16, V>(choice, winners, v),
        32 => choose::<u32, V>(choice, winners, v),
        _ => choose::<u64, V>(choice, winners, v),
    })
}

/// The same for an instruction that is known to work on halves.
pub(super) fn of_halves<V: Visitor>(op: Op, mode: Mode, v: V) -> Option<V::Output> {
    choice_of(op, mode).map(|(choice, winners)| choose::<u16, V>(choice, winners, v))
}

fn choose<T: Encoded, V: Visitor>(choice: Choice, winners: Winners, v: V) -> V::Output {
    let chooser = Chooser::<T>::new(winners);
    match choice {
        Choice::OfTwo(end) => v.visit(move |a: T, b: T| chooser.extreme(a, b, end)),
        Choice::OfThree(first, then) => {
            v.visit(move |a: T, b: T, c: T| chooser.extreme(chooser.extreme(a, b, first), c, then))
        }
        Choice::Median => v.visit(move |a: T, b: T, c: T| chooser.median(a, b, c)),
    }
}
