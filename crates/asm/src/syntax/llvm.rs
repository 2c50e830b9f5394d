//! Where `llvm-mc` 22 is stricter or laxer than the hardware, or prints what would not assemble to the same bytes.
//! Only `mc` follows it there.

use wavesmith_isa::{
    Culprit, Feature, File, Form, Half, Inst, Modifier, Op, Operand, OperandField, Problem, Reg, Slot, Suffix, Target,
    Trait, Type, Violation,
};

/// Whether `llvm-mc` accepts this illegal instruction.
pub(crate) fn overlooks(inst: &Inst, violation: Violation) -> bool {
    let has = |modifier| inst.form().modifier(modifier).is_some();
    match (violation.problem, violation.culprit) {
        (Problem::LdsDirect, _) => inst.is(Trait::Dual),
        (Problem::Overlap, _) => has(Modifier::Cbsz) && !has(Modifier::Abid),
        (Problem::HighScalar, Culprit::Operand(slot)) => {
            inst.operand(slot).and_then(Operand::reg).is_some_and(|reg| reg.file == File::Ttmp)
        }
        _ => false,
    }
}

/// Whether `llvm-mc` accepts an expression for this operand whose value is not known yet.
pub(super) fn can_wait(inst: &Inst, field: &OperandField, is_bare_symbol: bool) -> bool {
    match field.ty {
        Type::Data(ty) if ty.bits == 64 => !ty.is_float() && inst.takes_wide_literal(),
        Type::Data(ty) => ty.total_bits() == 32 && ty.count == 1 && !field.is_always_literal(),
        _ => is_bare_symbol,
    }
}

/// Whether the `vcc` that receives a carry may go unwritten, though waves always have 64 lanes.
pub(super) fn may_omit_carry(form: &Form) -> bool {
    matches!(form.stem(), "v_add_co_u32" | "v_sub_co_u32" | "v_subrev_co_u32") && form.suffix() == Suffix::E32
}

/// The bits of a modifier that `llvm-mc` keeps. It drops the third entry of a scaled matrix product's `op_sel` and
/// `op_sel_hi`.
#[inline]
pub(super) fn kept_bits(form: &Form, modifier: Modifier) -> i64 {
    let is_selector = matches!(modifier, Modifier::OpSel | Modifier::OpSelHi);
    if is_selector && form.modifier(Modifier::Cbsz).is_some() { 0b11 } else { -1 }
}

/// Whether `llvm-mc` would drop bits of this instruction that `as` keeps.
pub(crate) fn drops_bits(inst: &Inst) -> bool {
    let is_cut = |modifier| inst.modifier(modifier) & !kept_bits(inst.form(), modifier) != 0;
    inst.is(Trait::Matrix) && [Modifier::OpSel, Modifier::OpSelHi].into_iter().any(is_cut)
}

/// Whether LLVM's disassembler finds an instruction in these bits.
#[inline]
pub(crate) fn decodes(inst: &Inst) -> bool {
    let target = inst.target();
    let fields = inst.form().shown_operands().iter();
    // Without names for halves there is no way to write a high one in a short encoding.
    let is_high = |field: &OperandField| field.has_half_in_index() && inst.half(field) == Half::High;
    let has_unnamed_half = target.has(Feature::True16) && !target.true16 && fields.clone().any(is_high);
    let has_wrong_key = inst.is(Trait::Matrix) && inst.modifier(Modifier::IndexKey) >= inst.index_keys();
    // CDNA1 cannot load or store AGPRs, though most such encodings decode.
    let is_agpr =
        |field: &&OperandField| inst.read(field).and_then(Operand::reg).is_some_and(|reg| reg.file == File::Agpr);
    let is_early_memory = target.has(Feature::Agprs) && !target.has(Feature::UnifiedVgprs) && inst.is(Trait::Vmem);
    let has_two_agprs = is_early_memory && !inst.is(Trait::Flat) && fields.filter(is_agpr).count() > 1;
    !inst.has_stray_bits() && !has_unnamed_half && !has_wrong_key && !has_two_agprs
}

/// A register as LLVM's disassembler shows it, with a scalar tuple rounded down to its alignment.
#[inline(always)]
pub(super) fn aligned_as_decoded(reg: Reg, target: Target) -> Reg {
    if reg.count == 1 || reg.is_vector() { reg } else { Reg { index: reg.index & !(reg.alignment(target) - 1), ..reg } }
}

/// An operand's register as LLVM's disassembler shows it. Scalar tuples are aligned, and an image's data is at its
/// shortest if the whole tuple would be illegal.
#[inline(always)]
pub(super) fn register_as_decoded(inst: &Inst, field: &OperandField, reg: Reg) -> Reg {
    let target = inst.target();
    if inst.is(Trait::Image) && matches!(field.slot, Slot::Dst(0) | Slot::Src(0)) && !inst.is(Trait::Ray) {
        let swaps = matches!(inst.op(), Op::ImageAtomicCmpswap | Op::ImageAtomicFcmpswap);
        let least = 1 + u8::from(swaps || inst.is(Trait::Gather));
        let is_too_long = inst.is(Trait::Atomic) && reg.count > 2 * least + u8::from(inst.flag(Modifier::Tfe));
        let is_legal = reg.exists_on(target) && reg.index.is_multiple_of(reg.alignment(target)) && !is_too_long;
        return Reg { count: if is_legal { reg.count.max(least) } else { least }, ..reg };
    }
    aligned_as_decoded(reg, target)
}
