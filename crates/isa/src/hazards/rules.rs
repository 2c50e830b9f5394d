//! The table of hazard rules. A name may have several rows, where the counts or the instructions differ.

use super::classes::*;
use super::matrix::*;
use super::uses::*;
use super::{Gap, Remedy, Rule, SgprTracking, Side};
use crate::target::Family;
use crate::{Setting, Target, WaveSize};

flags! { Scope: u32;
    GFX6, GFX7, GFX8, VEGA, CDNA1, CDNA2, CDNA3, CDNA4, RDNA1, RDNA2, RDNA3, RDNA35, RDNA4, CDNA5,
    /// The rule holds only for waves of 64 lanes. This flag and those after it are conditions, not families.
    WAVE64,
    /// Memory accesses are replayed after a page fault.
    XNACK,
    /// The rule holds only for generated code. LLVM pads these cases, but the manuals do not ask for it.
    CAUTIOUS,
}

pub(super) const CONDITIONS: Scope = WAVE64 | XNACK | CAUTIOUS;

const MI300: Scope = CDNA3 | CDNA4;
const UNIFIED: Scope = CDNA2 | MI300;
const GFX9: Scope = VEGA | CDNA1 | UNIFIED;
const GCN: Scope = GFX6 | GFX7 | GFX8 | GFX9;
const GFX11: Scope = RDNA3 | RDNA35;

pub(super) fn scope(target: Target, is_cautious: bool) -> Scope {
    let family = match target.processor.family() {
        Family::Gfx6 => GFX6,
        Family::Gfx7 => GFX7,
        Family::Gfx8 => GFX8,
        Family::Vega => VEGA,
        Family::Cdna1 => CDNA1,
        Family::Cdna2 => CDNA2,
        Family::Cdna3 => CDNA3,
        Family::Cdna4 => CDNA4,
        Family::Cdna5 => CDNA5,
        Family::Rdna1 => RDNA1,
        Family::Rdna2 => RDNA2,
        Family::Rdna3 => RDNA3,
        Family::Rdna35 => RDNA35,
        Family::Rdna4 => RDNA4,
    };
    let replays = target.xnack == Setting::On || is_cautious && target.xnack == Setting::Any;
    let conditions = [(target.wave_size == WaveSize::Wave64, WAVE64), (replays, XNACK), (is_cautious, CAUTIOUS)];
    conditions.iter().filter(|(holds, _)| *holds).fold(family, |scope, (_, condition)| scope | condition)
}

const VEGA_NOPS: &str = "Vega ISA manual, 4.5";
const CDNA3_NOPS: &str = "CDNA3 ISA manual, 4.5";
const CDNA4_NOPS: &str = "CDNA4 ISA manual, 4.5";
const CDNA1_MATRIX: &str = "CDNA1 ISA manual, 7.2";
const MATRIX: &str = "CDNA2 ISA manual, 7.2; CDNA3, 7.5; CDNA4, 7.6";
const REPLAY: &str = "CDNA3 ISA manual, 8.2.1.1";
const RDNA4_SGPRS: &str = "RDNA4 ISA manual, 5.7";
const RDNA4_WMMA: &str = "RDNA4 ISA manual, 7.12.1";
const CDNA5_CASES: &str = "CDNA5 ISA manual, 5.7.2";
const CDNA5_WMMA: &str = "CDNA5 ISA manual, 7.12.1, with LLVM's counts";
const LLVM: &str = "what llc 22 inserts";
const OFFSET_STORES: &str = "a corrupted store on gfx950, in LLVM's pull request 197267";
const EXPERT: &str = "what llc 22 inserts in that mode; wrong results on hardware, in LLVM's pull request 201619";

const EXEC_CHANGE: Roles = EXEC_WRITE | EXEC_SET;

const MEMORY: Classes = VMEM | DS | EXPORT;
/// After one of these, some or all of the accesses before it can no longer be replayed.
const TRANSLATED: Classes = WAITS_FOR_TRANSLATION | IMPLIES_TRANSLATION;

pub(super) const EXPERT_MODE: [Classes; 2] = [STARTS_EXPERT_MODE, ENDS_EXPERT_MODE];
const REPLAY_MODE: [Classes; 2] = [STARTS_REPLAY_MODE, ENDS_REPLAY_MODE];

const fn any(classes: Classes, roles: Roles) -> Side {
    Side { classes, except: 0, roles }
}

impl Side {
    const fn but(self, except: Classes) -> Self {
        Self { except, ..self }
    }
}

const fn rule(name: &'static str, scope: Scope, source: &'static str, first: Side, second: Side) -> Rule {
    Rule {
        name,
        source,
        scope,
        first,
        second,
        gap: Gap::Endless,
        remedy: Remedy::Nops,
        ended_by: 0,
        excused_by: 0,
        superseded_by: 0,
        across: 0,
        is_tracked_only: false,
        ends_late: false,
        mode: [0; 2],
    }
}

impl Rule {
    const fn states(self, count: u8) -> Self {
        Self { gap: Gap::States(count), ..self }
    }

    const fn varying(self, count: fn(&super::InstPair) -> u8) -> Self {
        Self { gap: Gap::Varying(count), ..self }
    }

    const fn gap(self, gap: Gap) -> Self {
        Self { gap, ..self }
    }

    const fn until(self, ended_by: Classes, remedy: Remedy) -> Self {
        Self { ended_by, remedy, ..self }
    }

    /// Ends the hazard at an `s_waitcnt_depctr` with `field` at zero, or at an instruction in `others`.
    const fn until_zero(self, field: Classes, others: Classes) -> Self {
        self.until(field | others, Remedy::Dependencies(field))
    }

    const fn unless(self, excused_by: Classes) -> Self {
        Self { excused_by, ..self }
    }

    const fn across(self, across: Classes) -> Self {
        Self { across, ..self }
    }

    const fn unless_rewritten_by(self, superseded_by: Classes) -> Self {
        Self { superseded_by, ..self }
    }

    const fn ending_late(self) -> Self {
        Self { ends_late: true, ..self }
    }

    const fn only_in(self, mode: [Classes; 2]) -> Self {
        Self { mode, ..self }
    }

    const fn tracked_only(self) -> Self {
        Self { is_tracked_only: true, ..self }
    }
}

/// A gap of `count` VALU instructions of any kind.
const fn valus(count: u8) -> Gap {
    Gap::Valus { any: count, transcendental: count }
}

/// An instruction that runs in the VALU itself, and so can run beside a transcendental one or a matrix product.
const fn plain_valu(roles: Roles) -> Side {
    any(VALU, roles).but(TRANSCENDENTAL | WMMA)
}

/// The first of the expert scheduling mode's two rules: a memory instruction must wait for a VALU result.
const fn until_computed(name: &'static str, scope: Scope) -> Rule {
    rule(name, scope, EXPERT, any(VALU, VECTOR_WRITE), any(MEMORY, VECTOR_SOURCE | VECTOR_WRITE))
        .only_in(EXPERT_MODE)
        .gap(valus(16))
        .until_zero(VA_VDST, 0)
}

/// The second: a VALU instruction must not overwrite a VGPR that a memory instruction has yet to read.
const fn until_sources_read(name: &'static str, scope: Scope) -> Rule {
    rule(name, scope, EXPERT, any(VMEM | DS, VECTOR_SOURCE), any(VALU, VECTOR_WRITE))
        .only_in(EXPERT_MODE)
        .until_zero(VM_VSRC, WAITS_FOR_SOURCES | WAITS_FOR_TRANSLATION | WAIT)
}

/// The first of three rules for a product that runs beside `count` VALU instructions: the next product must wait for
/// it.
const fn until_multiplied(class: Classes, count: u8) -> Rule {
    rule("wmma-then-multiply", CDNA5, CDNA5_WMMA, any(class, VECTOR_WRITE), any(WMMA, VECTOR_READ))
        .gap(valus(count + 1))
        .unless(ASYNCHRONOUS)
        .unless_rewritten_by(WMMA)
        .until(0, Remedy::VectorNop)
}

const fn until_used(class: Classes, count: u8) -> Rule {
    rule("wmma-then-valu", CDNA5, CDNA5_WMMA, any(class, VECTOR_WRITE), plain_valu(VECTOR_SOURCE | VECTOR_WRITE))
        .gap(valus(count))
        .unless(WMMA | ASYNCHRONOUS)
        .until(0, Remedy::VectorNop)
}

const fn until_factors_read(class: Classes, count: u8) -> Rule {
    rule("wmma-factor-then-overwrite", CDNA5, CDNA5_WMMA, any(class, VECTOR_READ), plain_valu(VECTOR_WRITE))
        .gap(valus(count))
        .unless(WMMA | ASYNCHRONOUS)
        .until(0, Remedy::VectorNop)
}

#[rustfmt::skip]
pub(super) static RULES: &[Rule] = &[
    // GCN, and the CDNA that grew from it, leave these to the program.
    rule("setreg-then-getreg", GCN, VEGA_NOPS, any(SALU, HARDWARE_WRITE), any(GETREG, HARDWARE_READ)).states(2),
    rule("setreg-then-setreg", GFX6 | GFX7, LLVM, any(SETREG, HARDWARE_WRITE), any(SETREG, HARDWARE_WRITE)).states(1),
    rule("setreg-then-setreg", GFX8 | GFX9, VEGA_NOPS, any(SETREG, HARDWARE_WRITE), any(SETREG, HARDWARE_WRITE))
        .states(2),
    rule("setreg-then-rfe", GFX8 | GFX9, VEGA_NOPS, any(SETREG, HARDWARE_WRITE), any(TRAP_RETURN, HARDWARE_READ))
        .states(1),
    rule("vskip-then-vector", GCN, VEGA_NOPS, any(SETS_VSKIP, ITSELF), any(VALU | MEMORY, ITSELF)).states(2),
    rule("valu-then-zero-flag", GCN, VEGA_NOPS, any(VALU, VCC_WRITE | EXEC_CHANGE), any(VALU, ZERO_FLAG)).states(5),
    rule("valu-then-lane-select", GCN, VEGA_NOPS, any(VALU, SCALAR_WRITE), any(VALU, LANE_SELECT)).states(4),
    rule("valu-then-div-fmas", GCN, VEGA_NOPS, any(VALU, VCC_WRITE), any(DIV_FMAS, CARRY_IN)).states(4),
    rule("store-then-overwrite", GFX7 | GFX8 | VEGA | CDNA1 | CDNA2, VEGA_NOPS,
        any(WIDE_STORE, STORE_DATA), any(VALU, VECTOR_WRITE)).states(1),
    rule("store-then-overwrite", MI300, CDNA3_NOPS, any(WIDE_STORE, STORE_DATA), any(VALU, VECTOR_WRITE)).states(2),
    rule("store-then-overwrite", MI300, OFFSET_STORES, any(OFFSET_WIDE_STORE, STORE_DATA), any(VALU, VECTOR_WRITE))
        .states(1),
    rule("valu-sgpr-then-smem", GFX6, LLVM, any(VALU, SCALAR_WRITE), any(SMEM, SCALAR_READ)).states(4),
    rule("valu-sgpr-then-vmem", GFX8 | GFX9, VEGA_NOPS, any(VALU, SCALAR_WRITE), any(VMEM, SCALAR_READ)).states(5),
    rule("valu-sgpr-then-vmem", GFX8 | GFX9 | CAUTIOUS, LLVM, any(VALU, EXEC_CHANGE), any(VMEM, EXEC_OBEYED)).states(5),
    rule("m0-then-message", GFX8 | GFX9, VEGA_NOPS, any(SALU, M0_WRITE), any(SENDS_M0, M0_READ)).states(1),
    rule("m0-then-index", GFX9, VEGA_NOPS, any(SALU, M0_WRITE), any(INDEXES_BY_M0, M0_READ).but(BUFFER_TO_LDS))
        .states(1),
    rule("m0-then-index", VEGA | CDNA1 | CDNA2, LLVM, any(SALU, M0_WRITE), any(BUFFER_TO_LDS, M0_READ)).states(1),
    rule("m0-then-index", MI300 | CAUTIOUS, LLVM, any(SALU, M0_WRITE), any(BUFFER_TO_LDS, M0_READ)).states(1),
    rule("valu-then-dpp", GFX8 | GFX9, VEGA_NOPS, any(VALU, VECTOR_WRITE), any(DPP, PERMUTED)).states(2),
    rule("valu-then-dpp", GFX8 | GFX9 | CAUTIOUS, LLVM, any(VALU, VECTOR_WRITE), any(DPP, VECTOR_SOURCE | KEPT))
        .states(2),
    rule("valu-exec-then-dpp", GFX8 | GFX9, VEGA_NOPS, any(VALU, EXEC_CHANGE), any(DPP, EXEC_OBEYED)).states(5),

    // `vccz` is a separate bit, which only a write to all of `vcc` brings up to date. Up to gfx7 a scalar load corrupts
    // it as it returns.
    rule("stale-vccz", GCN, LLVM, any(WRITES_HALF_OF_VCC, ITSELF), any(TESTS_VCC, ITSELF))
        .until(WRITES_ALL_OF_VCC, Remedy::RewriteVcc),
    rule("stale-vccz", GFX6 | GFX7, LLVM, any(SMEM, ITSELF), any(TESTS_VCC, ITSELF))
        .until(WAITS_FOR_SMEM, Remedy::DrainScalarLoads),
    rule("stale-vccz", GFX6 | GFX7, LLVM, any(SMEM, ITSELF), any(TESTS_VCC, ITSELF))
        .across(WAITS_FOR_SMEM).until(WRITES_ALL_OF_VCC, Remedy::RewriteVcc).ending_late(),

    // After a page fault a whole run of loads is issued again, so none may have overwritten what any of them reads.
    rule("replayed-clause", GFX8 | GFX9 | RDNA1 | XNACK, REPLAY,
        any(LOAD, SCALAR_READ).but(NOT_SMEM), any(SMEM, SCALAR_WRITE)).until(NOT_SMEM, Remedy::Nops),
    rule("replayed-clause", GFX8 | GFX9 | RDNA1 | XNACK, REPLAY,
        any(OVERWRITES_SOURCE, ITSELF).but(NOT_SMEM), any(SMEM, ITSELF)).states(1),
    rule("replayed-clause", GFX8 | GFX9 | RDNA1 | XNACK, REPLAY,
        any(LOAD, ITSELF).but(NOT_SMEM), any(OVERWRITES_SOURCE, ITSELF).but(NOT_SMEM)).states(1),
    rule("replayed-clause", GFX8 | GFX9 | XNACK, LLVM,
        any(LOAD, VECTOR_READ).but(NOT_VMEM), any(VMEM, VECTOR_WRITE)).until(NOT_VMEM, Remedy::Nops),
    rule("replayed-clause", GFX8 | GFX9 | XNACK, LLVM,
        any(OVERWRITES_SOURCE, ITSELF).but(NOT_VMEM), any(VMEM, ITSELF)).states(1),
    rule("replayed-clause", GFX8 | GFX9 | XNACK, LLVM,
        any(LOAD, ITSELF).but(NOT_VMEM), any(OVERWRITES_SOURCE, ITSELF).but(NOT_VMEM)).states(1),
    rule("replayed-clause", GFX8 | GFX9 | XNACK | CAUTIOUS, LLVM,
        any(VMEM, VECTOR_SOURCE).but(LOAD), any(VMEM, VECTOR_WRITE)).until(NOT_VMEM, Remedy::Nops),
    rule("replayed-clause", GFX8 | GFX9 | XNACK | CAUTIOUS, LLVM,
        any(LOAD, ITSELF).but(NOT_VMEM), any(VMEM, ITSELF).but(LOAD)).states(1),

    // CDNA3 dropped some forwarding paths.
    rule("trans-then-valu", MI300, CDNA3_NOPS,
        any(TRANSCENDENTAL, VECTOR_WRITE), any(VALU, VECTOR_SOURCE).but(TRANSCENDENTAL)).states(1),
    rule("shifted-result-then-valu", MI300, CDNA3_NOPS,
        any(SHIFTS_RESULT, VECTOR_WRITE), any(VALU, VECTOR_SOURCE | KEPT)).states(1),
    rule("shifted-result-then-valu", MI300 | CAUTIOUS, LLVM,
        any(SHIFTS_RESULT | SDWA, VECTOR_WRITE), any(VALU, VECTOR_SOURCE | VECTOR_WRITE)).states(1),
    rule("valu-sgpr-then-valu", MI300, CDNA3_NOPS,
        any(VALU, SCALAR_WRITE | EXEC_CHANGE), any(VALU, SCALAR_READ | EXEC_READ)).states(2).unless_rewritten_by(SALU),
    rule("valu-sgpr-then-valu", MI300 | CAUTIOUS, LLVM, any(VALU, SCALAR_WRITE), any(VALU, MASK)).states(2),
    rule("valu-exec-then-lane", MI300, CDNA3_NOPS, any(VALU, EXEC_CHANGE), any(READLANE | WRITELANE, EXEC_OBEYED))
        .states(4).unless(SALU_SETS_EXEC),
    rule("valu-then-readlane", MI300, CDNA3_NOPS, any(VALU, VECTOR_WRITE), any(READLANE, VECTOR_READ)).states(1),
    rule("valu-then-permlane", CDNA4, CDNA4_NOPS, any(VALU, VECTOR_WRITE), any(PERMLANE, VECTOR_READ)).states(2),
    rule("valu-exec-then-permlane", CDNA4, CDNA4_NOPS, any(VALU, EXEC_CHANGE), any(PERMLANE, EXEC_OBEYED)).states(4),

    // CDNA1's products keep their results in AGPRs, which only two other instructions reach.
    rule("valu-then-mfma", CDNA1, CDNA1_MATRIX,
        any(VALU, VECTOR_WRITE).but(MFMA | ACC_WRITE), any(MFMA | ACC_WRITE, VECTOR_SOURCE)).states(2),
    rule("valu-exec-then-mfma", CDNA1, CDNA1_MATRIX, any(VALU, EXEC_CHANGE), any(MFMA | ACC_WRITE, EXEC_OBEYED))
        .states(4).unless(SALU_SETS_EXEC),
    rule("mfma-then-accumulate", CDNA1, CDNA1_MATRIX, any(MFMA, VECTOR_WRITE), any(MFMA, ADDEND))
        .varying(cdna1_until_accumulated).unless_rewritten_by(MFMA),
    rule("mfma-then-multiply", CDNA1, CDNA1_MATRIX, any(MFMA, VECTOR_WRITE), any(MFMA, VECTOR_READ)).states(4),
    rule("mfma-then-valu", CDNA1, CDNA1_MATRIX, any(MFMA, VECTOR_WRITE), any(ACC_READ, VECTOR_READ))
        .varying(cdna1_until_written),
    rule("mfma-then-overwrite", CDNA1, CDNA1_MATRIX, any(MFMA, VECTOR_WRITE), any(ACC_WRITE, VECTOR_WRITE))
        .varying(cdna1_until_overwritten),
    rule("mfma-addend-then-overwrite", CDNA1, CDNA1_MATRIX, any(MFMA, ADDEND), any(ACC_WRITE, VECTOR_WRITE))
        .varying(cdna1_until_addend_read),
    rule("acc-write-then-read", CDNA1, CDNA1_MATRIX, any(ACC_WRITE, VECTOR_WRITE), any(MFMA, ADDEND)).states(1),
    rule("acc-write-then-read", CDNA1, CDNA1_MATRIX, any(ACC_WRITE, VECTOR_WRITE), any(MFMA | ACC_READ, VECTOR_READ))
        .states(3),
    rule("acc-read-then-memory", CDNA1, LLVM, any(ACC_READ, VECTOR_WRITE), any(VMEM | DS, VECTOR_SOURCE)).states(2),
    rule("valu-acc-then-memory", CDNA1, LLVM,
        any(VALU, VECTOR_WRITE).but(MFMA | ACC_READ | ACC_WRITE), any(VMEM | DS, VECTOR_SOURCE))
        .across(ACC_READ | ACC_WRITE).states(2),

    // From CDNA2 on, any instruction can reach a product's registers.
    // A product in between holds the next one up for at least two passes.
    rule("valu-then-mfma", UNIFIED, MATRIX, any(VALU, VECTOR_WRITE).but(MFMA | DOT), any(MFMA, VECTOR_SOURCE))
        .states(2).unless(MFMA),
    rule("valu-exec-then-mfma", UNIFIED, MATRIX, any(VALU, EXEC_CHANGE), any(MFMA, EXEC_OBEYED))
        .states(4).unless(SALU_SETS_EXEC),
    rule("mfma-then-accumulate", UNIFIED, MATRIX, any(MFMA, VECTOR_WRITE), any(MFMA, ADDEND))
        .varying(until_accumulated).unless_rewritten_by(MFMA),
    rule("mfma-then-multiply", UNIFIED, MATRIX, any(MFMA, VECTOR_WRITE), any(MFMA, VECTOR_READ)).varying(until_written),
    rule("mfma-then-valu", UNIFIED, MATRIX, any(MFMA, VECTOR_WRITE), any(VALU, VECTOR_SOURCE).but(MFMA))
        .varying(until_written),
    rule("mfma-then-memory", UNIFIED, MATRIX, any(MFMA, VECTOR_WRITE), any(MEMORY, VECTOR_SOURCE)).varying(until_stored),
    rule("mfma-then-overwrite", UNIFIED, MATRIX, any(MFMA, VECTOR_WRITE), any(VALU, VECTOR_WRITE).but(MFMA))
        .varying(until_overwritten),
    rule("mfma-addend-then-overwrite", CDNA2, MATRIX, any(XDL | SGEMM, ADDEND), any(VALU, VECTOR_WRITE).but(MFMA))
        .varying(until_addend_read),
    rule("mfma-addend-then-overwrite", MI300, MATRIX, any(XDL, ADDEND), any(VALU, VECTOR_WRITE).but(MFMA))
        .varying(until_addend_read),
    rule("dot-then-use", UNIFIED, MATRIX, any(DOT, VECTOR_WRITE), any(VALU | MEMORY, VECTOR_SOURCE & !ADDEND).but(MFMA))
        .states(3),
    rule("dot-then-use", UNIFIED, MATRIX, any(DOT, VECTOR_WRITE), any(VALU, ADDEND | VECTOR_WRITE).but(MFMA))
        .varying(unless_same_op),
    rule("dgemm-then-fma", UNIFIED, LLVM, any(DGEMM, ITSELF), any(FMA_F64, ITSELF)).states(2),
    rule("valu-dgemm-then-memory", CDNA2, LLVM, any(VALU, VECTOR_WRITE), any(VMEM | DS, VECTOR_SOURCE))
        .across(DGEMM).states(2),

    // RDNA checks dependencies itself, apart from these errata.
    rule("valu-exec-then-permlane", RDNA1 | GFX11 | RDNA4, LLVM, any(VALU, EXEC_CHANGE), any(PERMLANE, EXEC_OBEYED))
        .until(BUSY_VALU, Remedy::VectorMove),
    rule("valu-exec-then-permlane", CDNA5, LLVM, any(VALU, EXEC_CHANGE), any(PERMLANE, EXEC_OBEYED))
        .until(BUSY_VALU, Remedy::VectorCompare),
    rule("vmem-then-scalar-write", RDNA1, LLVM,
        any(VMEM | DS, SCALAR_READ | M0_READ | EXEC_OBEYED), any(SALU | SMEM, SCALAR_WRITE | M0_WRITE | EXEC_WRITE))
        .until_zero(VM_VSRC, VALU | WAITS_FOR_ALL),
    rule("smem-then-valu-write", RDNA1, LLVM, any(SMEM, SCALAR_READ), any(VALU, SCALAR_WRITE))
        .until(BUSY_SALU | WAITS_FOR_SMEM, Remedy::ScalarMove),
    rule("exec-read-then-valu-write", RDNA1, LLVM, any(SALU | SMEM, EXEC_READ), any(VALU, EXEC_CHANGE))
        .until_zero(SA_SDST, VALU_WRITES_SCALAR),
    rule("lds-branch-vmem", RDNA1, LLVM, any(DS, ITSELF), any(VMEM, ITSELF).but(FLAT))
        .across(BRANCH).until(DS | VMEM | WAITS_FOR_STORES, Remedy::DrainStores),
    rule("lds-branch-vmem", RDNA1, LLVM, any(VMEM, ITSELF).but(FLAT), any(DS, ITSELF))
        .across(BRANCH).until(DS | VMEM | WAITS_FOR_STORES, Remedy::DrainStores),
    rule("image-then-buffer", RDNA1, LLVM, any(LONG_IMAGE, ITSELF), any(ODD_OFFSET, ITSELF)).states(1),
    rule("float-atomic-then-denorm-mode", RDNA1 | RDNA2, LLVM, any(FLOAT_ATOMIC, ITSELF), any(DENORM_MODE, ITSELF))
        .states(3).until(VALU | WAIT, Remedy::Nops),
    rule("trans-then-valu", RDNA3, LLVM, any(TRANSCENDENTAL, VECTOR_WRITE), any(VALU, VECTOR_SOURCE))
        .gap(Gap::Valus { any: 6, transcendental: 2 }).until_zero(VA_VDST, MEMORY),
    rule("partial-forwarding", GFX11 | WAVE64, LLVM, any(VALU, VECTOR_WRITE), any(VALU, VECTOR_SOURCE))
        .across(SALU_WRITES_EXEC).gap(Gap::Straddle).until_zero(VA_VDST, MEMORY),
    rule("partial-forwarding", GFX11 | WAVE64 | CAUTIOUS, LLVM, any(VALU, VECTOR_WRITE), any(VALU, VECTOR_SOURCE))
        .across(SALU_WRITES_EXEC).gap(Gap::Valus { any: 8, transcendental: 8 }).until_zero(VA_VDST, MEMORY),
    rule("mask-rewritten-then-read", GFX11 | WAVE64, LLVM, any(SALU, SCALAR_WRITE), any(SALU | VALU, SCALAR_SOURCE))
        .tracked_only().until_zero(SA_SDST, 0),
    rule("mask-rewritten-then-read", GFX11 | WAVE64, LLVM, any(VALU, SGPR_WRITE), any(SALU | VALU, SCALAR_SOURCE))
        .tracked_only().until_zero(VA_SDST, 0),
    rule("mask-rewritten-then-read", GFX11 | WAVE64, LLVM, any(VALU, VCC_WRITE), any(SALU | VALU, SCALAR_SOURCE))
        .tracked_only().until_zero(VA_VCC, 0),
    rule("wmma-then-multiply", GFX11 | RDNA4, RDNA4_WMMA, any(WMMA, VECTOR_WRITE), any(WMMA, VECTOR_READ))
        .until(VALU, Remedy::VectorNop),
    rule("salu-sgpr-then-read", RDNA4, RDNA4_SGPRS, any(SALU, SGPR_WRITE), any(SALU | VALU, SCALAR_SOURCE))
        .tracked_only().until_zero(SA_SDST, SMEM | DESCRIBED),
    rule("salu-sgpr-then-read", RDNA4, RDNA4_SGPRS, any(SALU, VCC_WRITE), any(SALU | VALU, SCALAR_SOURCE))
        .tracked_only().until_zero(SA_SDST, SMEM | DESCRIBED | VALU_WRITES_VCC),
    rule("valu-sgpr-then-valu", RDNA4, RDNA4_SGPRS, any(VALU, SGPR_WRITE), any(VALU, SCALAR_SOURCE))
        .tracked_only().until_zero(VA_SDST, SMEM | DESCRIBED | SALU_READS_SGPR),
    rule("valu-sgpr-then-valu", RDNA4, RDNA4_SGPRS, any(VALU, VCC_WRITE), any(VALU, SCALAR_SOURCE))
        .tracked_only().until_zero(VA_VCC, SMEM | DESCRIBED | SALU_TOUCHES_VCC),

    // CDNA5 does not check what runs beside the VALU.
    rule("beside-transcendental", CDNA5, CDNA5_CASES,
        any(TRANSCENDENTAL, VECTOR_WRITE).but(WIDE_TRANSCENDENTAL), any(VALU, VECTOR_SOURCE).but(TRANSCENDENTAL))
        .unless(ASYNCHRONOUS).until(VALU, Remedy::VectorNop),
    rule("beside-transcendental", CDNA5, CDNA5_CASES,
        any(TRANSCENDENTAL, VECTOR_SOURCE).but(WIDE_TRANSCENDENTAL), any(VALU, VECTOR_WRITE).but(TRANSCENDENTAL))
        .unless(ASYNCHRONOUS).until(VALU, Remedy::VectorNop),
    until_multiplied(BESIDE_1, 1), until_used(BESIDE_1, 1), until_factors_read(BESIDE_1, 1),
    until_multiplied(BESIDE_2, 2), until_used(BESIDE_2, 2), until_factors_read(BESIDE_2, 2),
    until_multiplied(BESIDE_4, 4), until_used(BESIDE_4, 4), until_factors_read(BESIDE_4, 4),
    until_multiplied(BESIDE_8, 8), until_used(BESIDE_8, 8), until_factors_read(BESIDE_8, 8),
    rule("setreg-then-vgpr-msb", CDNA5, CDNA5_CASES, any(SETS_MODE, ITSELF), any(SETS_VGPR_MSB, ITSELF)).states(1),

    // After a page fault an access reads its registers again. Hardware waits between scalar accesses and vector ones.
    rule("replayed-source", CDNA5 | XNACK, LLVM,
        any(VMEM, VECTOR_SOURCE | SCALAR_READ | EXEC_OBEYED), any(VALU | SALU | DS, VECTOR_WRITE | SCALAR_WRITE | EXEC_CHANGE))
        .only_in(REPLAY_MODE).until(TRANSLATED | WAITS_FOR_VMEM | SMEM, Remedy::AwaitTranslation),
    rule("replayed-source", CDNA5 | XNACK, LLVM, any(LOAD, SCALAR_READ).but(NOT_SMEM), any(VALU | SALU | SMEM, SCALAR_WRITE))
        .only_in(REPLAY_MODE).until(TRANSLATED | WAITS_FOR_SMEM | VMEM, Remedy::AwaitTranslation),

    // In the expert scheduling mode, hardware no longer keeps the VALU and vector memory in step.
    until_computed("valu-then-memory", RDNA4), until_sources_read("memory-then-overwrite", RDNA4),
    until_computed("expert-dependency", CDNA5), until_sources_read("expert-dependency", CDNA5),
];

/// What makes an SGPR subject to the rules that are `tracked_only`.
pub(super) fn sgpr_tracking(scope: Scope) -> Option<SgprTracking> {
    let ended_by = if scope & CAUTIOUS == 0 { VALU_READS_SCALAR | SA_SDST } else { 0 };
    match () {
        () if scope & RDNA4 != 0 => Some(SgprTracking::Pairs),
        () if scope & GFX11 != 0 && scope & WAVE64 != 0 => Some(SgprTracking::Masks { ended_by }),
        () => None,
    }
}
