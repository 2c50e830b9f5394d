//! The dependencies between instructions that hardware does not check, as named rules.
//!
//! A [`Rule`] names a first instruction and a second, the storage that they share, and what must come between them.
//! A [`Rulebook`] holds the rules of one target, and boils an instruction down to a [`Summary`] that says which of them
//! it takes part in. Following a wave from one instruction to the next is left to the caller.

/// Declares a set of bits, and a constant for each.
macro_rules! flags {
    ($set:ident: $bits:ty; $($(#[$doc:meta])* $name:ident,)*) => {
        pub(super) type $set = $bits;
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name),* }
        $($(#[$doc])* pub(super) const $name: $set = 1 << Position::$name as u32;)*
    };
}

mod classes;
mod matrix;
mod rules;
mod uses;

use std::sync::OnceLock;

use arrayvec::ArrayVec;

use self::classes::Classes;
use self::rules::{CONDITIONS, RULES, Scope};
use self::uses::{ROLE_COUNT, Roles};
pub use self::uses::{Span, Use};
use crate::controls::dependency_counters;
use crate::waits::{self, Issue, Queue, Wait};
use crate::{File, Form, Inline, Inst, Op, Operand, Reg, Slot, Special, Target, Trait};

/// A hazard: two kinds of instruction, the storage that they share, and what must come between them.
pub struct Rule {
    pub name: &'static str,
    /// The manual or other evidence that the rule comes from.
    pub source: &'static str,
    pub gap: Gap,
    pub remedy: Remedy,
    scope: Scope,
    first: Side,
    second: Side,
    /// An instruction of any of these classes between the two ends the hazard.
    ended_by: Classes,
    /// These classes end the hazard too, as AMD's own kernels show, though LLVM does not count on it.
    excused_by: Classes,
    /// These classes end the hazard for the part of the shared storage that they overwrite. Generated code does not count on that.
    superseded_by: Classes,
    /// If this is not empty, there is a hazard only when an instruction of these classes comes between the two.
    across: Classes,
    /// Whether the rule applies only to tracked SGPRs: those that the VALU has read earlier, as `SgprTracking` defines.
    is_tracked_only: bool,
    /// Whether the hazard can be ended only after an instruction of `across` has come.
    ends_late: bool,
    /// For a rule that applies only in some mode, the instructions that turn the mode on and those that turn it off.
    mode: [Classes; 2],
}

/// One of a rule's two instructions: the classes that it may and may not be in, and the roles of the shared operand.
#[derive(Clone, Copy)]
struct Side {
    classes: Classes,
    except: Classes,
    roles: Roles,
}

/// Which earlier VALU reads make an SGPR tracked, and so subject to the rules that have `is_tracked_only`.
#[derive(Clone, Copy)]
enum SgprTracking {
    /// Reading any part of an SGPR pair makes the pair tracked, and later writes do not undo that.
    Pairs,
    /// Reading an SGPR as a lane mask makes it tracked until it is next written.
    Masks { ended_by: Classes },
}

/// How far apart a rule's two instructions must be.
#[derive(Clone, Copy)]
pub enum Gap {
    /// This many wait states. Any instruction is one, and `s_nop` can be several.
    States(u8),
    /// A number of wait states that depends on the two instructions.
    Varying(fn(&InstPair) -> u8),
    /// Either this many VALU instructions, or this many transcendental ones.
    Valus { any: u8, transcendental: u8 },
    /// The first instruction is at most two VALU instructions before one that comes after the middle one, and the
    /// second reads what both wrote, at most four VALU instructions later.
    Straddle,
    /// No distance is enough: only an instruction that ends the rule helps.
    Endless,
}

/// The most wait states that any rule needs.
pub const LONGEST_GAP: u8 = 20;

/// The instruction that fixes a hazard, when put before the second instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    DrainStores,
    DrainScalarLoads,
    /// `s_wait_xcnt 0`.
    AwaitTranslation,
    /// `s_mov_b64 vcc, vcc`.
    RewriteVcc,
    ScalarMove,
    VectorMove,
    /// A VALU compare that names no VGPR. Under some `s_set_vgpr_msb`, a move would not copy a VGPR to itself.
    VectorCompare,
    VectorNop,
    /// `s_waitcnt_depctr` with these fields at zero.
    Dependencies(u128),
    /// `s_nop`. It sorts last, since each of the other remedies is a wait state too.
    Nops,
}

impl Remedy {
    /// One instruction that does the work of both, if there is one.
    pub fn merged(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Dependencies(these), Self::Dependencies(those)) => Some(Self::Dependencies(these | those)),
            _ => (self == other).then_some(self),
        }
    }

    /// Builds the remedy. `Nops` gives `states` wait states, or as many as one `s_nop` can. A move copies `spare` to
    /// itself.
    pub fn instruction(self, target: Target, states: u8, spare: Option<Reg>) -> Inst {
        let spelled = |stem, operands: &[Operand]| Inst::spelled(stem, target, operands);
        let null = || Operand::Reg(Reg::special(Special::Null, 1));
        let zero = || Inline::integer(0).map(Operand::Inline).expect("0 is an inline constant");
        match self {
            Self::DrainStores => waits::drain(target, &[Queue::Store])[0],
            Self::DrainScalarLoads => waits::drain(target, &[Queue::Scalar])[0],
            Self::RewriteVcc => spelled("s_mov_b64", &[Operand::Reg(Reg::special(Special::VccLo, 2)); 2]),
            Self::AwaitTranslation => spelled("s_wait_xcnt", &[Operand::Immediate(0)]),
            Self::ScalarMove => spelled("s_mov_b32", &[null(), zero()]),
            Self::VectorCompare => spelled("v_cmp_eq_u32", &[null(), zero(), zero()]),
            Self::VectorMove => {
                spelled("v_mov_b32", &[Operand::Reg(Reg::new(File::Vgpr, spare.map_or(0, |reg| reg.index), 1)); 2])
            }
            Self::VectorNop => spelled("v_nop", &[]),
            Self::Dependencies(fields) => {
                let is_wanted = |name| classes::DEPENDENCY_FIELDS.iter().any(|it| it.0 & fields != 0 && it.1 == name);
                let zeros = dependency_counters(target).iter().filter(|counter| is_wanted(counter.name));
                let bits = zeros.fold(u16::MAX, |bits, counter| counter.set(bits, 0));
                spelled("s_waitcnt_depctr", &[Operand::Immediate(bits.into())])
            }
            Self::Nops => spelled("s_nop", &[Operand::Immediate((states.clamp(1, longest_nop(target)) - 1).into())]),
        }
    }
}

/// The most wait states that one `s_nop` gives. Hardware reads only the low bits of its count.
fn longest_nop(target: Target) -> u8 {
    if target.generation() < 9 { 8 } else { 16 }
}

/// What rules need to know of an instruction, apart from its registers.
#[derive(Clone, Copy, Debug)]
pub struct InstInfo {
    pub form: &'static Form,
    classes: Classes,
    passes: u8,
}

impl InstInfo {
    fn op(self) -> Op {
        self.form.op()
    }

    /// Whether every rule treats the two alike, as the first instruction.
    pub fn is_like(self, other: Self) -> bool {
        self.passes == other.passes && (self.op() == other.op() || (self.classes | other.classes) & PARTICULAR == 0)
    }

    #[inline]
    pub fn is_valu(self) -> bool {
        self.classes & classes::VALU != 0
    }

    #[inline]
    pub fn is_transcendental(self) -> bool {
        self.classes & classes::TRANSCENDENTAL != 0
    }
}

/// The classes after which the gap depends on the exact operation.
const PARTICULAR: Classes = classes::MFMA | classes::DOT;

/// The two instructions of a hazard, as the function of a [`Gap::Varying`] sees them.
pub struct InstPair {
    family: Scope,
    first: InstInfo,
    second: InstInfo,
    /// Whether the two operands are exactly the same registers.
    is_exact: bool,
}

/// Some of a rulebook's rules, a bit for each.
pub type RuleSet = u64;

/// All that an instruction means to waits and hazards.
#[derive(Clone, Debug)]
pub struct Summary {
    pub info: InstInfo,
    pub uses: uses::Uses,
    pub wait: Wait,
    pub issues: ArrayVec<Issue, 2>,
    /// How many wait states it puts between its neighbours.
    pub states: u8,
    /// For an XDL matrix product, the wait states for which it keeps the next one from starting. Otherwise 0.
    pub passes: u8,
    /// If the instruction waits for the VALU, how many VALU instructions may still be unfinished afterwards.
    pub unfinished_valus: Option<u8>,
    /// How much it adds to the counter `va_vdst`. A product with scales is issued as two instructions.
    pub va_vdst_increments: u8,
    /// The rules whose mode it turns on, and those whose mode it turns off.
    pub switches: [RuleSet; 2],
    /// The rules in which it can be the first instruction.
    pub as_first: RuleSet,
    /// The most wait states that any rule in `as_first` can last. `None` if wait states alone do not end them all.
    pub lifetime: Option<u8>,
    /// The rules in which it can be the second instruction.
    pub as_second: RuleSet,
    /// The rules that it ends by coming between their two instructions.
    pub ends: RuleSet,
    /// The rules that it ends only for the storage that it writes.
    pub supersedes: RuleSet,
    /// The dormant rules that it brings into force by coming between their two instructions.
    pub activates: RuleSet,
}

impl Summary {
    /// Whether other waves or the host can observe the instruction's timing, or it can observe what they have done.
    #[inline]
    pub fn orders_memory(&self) -> bool {
        self.info.classes & classes::ORDERS_MEMORY != 0
    }

    /// Whether the instruction reads the LDS aperture.
    pub fn locates_lds(&self) -> bool {
        self.info.classes & classes::LOCATES_LDS != 0
    }
}

/// The rules of one target.
pub struct Rulebook {
    scope: Scope,
    rules: Vec<&'static Rule>,
    /// For each role, the rules that have it on their first side, and on their second.
    by_role: [[RuleSet; 2]; ROLE_COUNT],
    /// For each number of wait states, the rules that can need more.
    lasting: [RuleSet; LONGEST_GAP as usize + 1],
    sgpr_tracking: Option<SgprTracking>,
    /// The rules that are dormant until a certain instruction comes between their two.
    pub dormant: RuleSet,
    /// The rules that apply only to tracked SGPRs, as [`Rulebook::track_sgprs`] finds them.
    pub tracked_only: RuleSet,
    pub straddling: RuleSet,
    /// The rules that nothing ends while they are dormant.
    pub ending_late: RuleSet,
    /// The rules that apply only in a mode which the code has turned on.
    pub modal: RuleSet,
    /// The rules that a wait for VALU instructions ends, even if it lets later ones be unfinished.
    pub counting_valus: RuleSet,
}

impl Rulebook {
    /// The rules that code must keep.
    pub fn of(target: Target) -> &'static Self {
        Self::cached(rules::scope(target, false))
    }

    /// The rules for generated code, which add every doubtful case and assume XNACK unless the target turns it off.
    pub fn cautious(target: Target) -> &'static Self {
        Self::cached(rules::scope(target, true))
    }

    /// Every row of the table.
    pub fn all_rules() -> &'static [Rule] {
        RULES
    }

    fn cached(scope: Scope) -> &'static Self {
        const FAMILIES: usize = CONDITIONS.trailing_zeros() as usize;
        static BOOKS: [[OnceLock<Box<Rulebook>>; 8]; FAMILIES] = [const { [const { OnceLock::new() }; _] }; _];
        BOOKS[scope.trailing_zeros() as usize][scope as usize >> FAMILIES].get_or_init(|| Box::new(Self::new(scope)))
    }

    fn new(scope: Scope) -> Self {
        let applies = |rule: &&Rule| rule.scope & scope & !CONDITIONS != 0 && rule.scope & CONDITIONS & !scope == 0;
        let rules: Vec<_> = RULES.iter().filter(applies).collect();
        assert!(rules.len() <= RuleSet::BITS as usize);
        let set = |test: &dyn Fn(&Rule) -> bool| {
            rules.iter().enumerate().fold(0, |set, (index, rule)| set | RuleSet::from(test(rule)) << index)
        };
        let outlasts = |rule: &Rule, states: u8| match rule.gap {
            Gap::States(count) => states < count,
            Gap::Varying(_) => states < LONGEST_GAP,
            Gap::Valus { .. } | Gap::Straddle | Gap::Endless => true,
        };
        Self {
            scope,
            by_role: std::array::from_fn(|role| {
                [set(&|rule| rule.first.roles >> role & 1 == 1), set(&|rule| rule.second.roles >> role & 1 == 1)]
            }),
            lasting: std::array::from_fn(|states| set(&|rule| outlasts(rule, states as u8))),
            sgpr_tracking: rules::sgpr_tracking(scope),
            dormant: set(&|rule| rule.across != 0),
            tracked_only: set(&|rule| rule.is_tracked_only),
            straddling: set(&|rule| matches!(rule.gap, Gap::Straddle)),
            ending_late: set(&|rule| rule.ends_late),
            modal: set(&|rule| rule.mode != [0; 2]),
            counting_valus: set(&|rule| rule.mode == rules::EXPERT_MODE && rule.ended_by & classes::VA_VDST != 0),
            rules,
        }
    }

    pub fn summarize(&self, inst: &Inst) -> Summary {
        let is_cautious = self.scope & rules::CAUTIOUS != 0;
        let mut uses = uses::uses(inst, !is_cautious);
        let wait = inst.wait();
        let mut issues = inst.issues();
        // The manuals do not say whether an operation on a whole cache completes in order with the loads.
        if is_cautious && inst.is(Trait::Vmem) && inst.is(Trait::NoAddress) {
            for issue in &mut issues {
                issue.counts = false;
            }
        }
        let classes = classes::classes(inst, &uses, wait);
        if classes & (classes::SENDS_M0 | classes::INDEXES_BY_M0) != 0 {
            uses.push(uses::READS_M0);
        }
        let roles = uses.iter().fold(uses::ITSELF, |roles, it| roles | 1 << it.role);
        let fits =
            |side: Side| (side.classes & classes != 0) & (side.except & classes == 0) & (side.roles & roles != 0);
        let [mut as_first, mut as_second, mut ends, mut supersedes, mut activates] = [0; 5];
        for (index, rule) in self.rules.iter().enumerate() {
            as_first |= RuleSet::from(fits(rule.first)) << index;
            as_second |= RuleSet::from(fits(rule.second)) << index;
            ends |=
                RuleSet::from((rule.ended_by | if is_cautious { 0 } else { rule.excused_by }) & classes != 0) << index;
            supersedes |= RuleSet::from(!is_cautious && rule.superseded_by & classes != 0) << index;
            activates |= RuleSet::from(rule.across & classes != 0) << index;
        }
        if self.by_role[usize::from(Use::ITSELF.role)]
            .iter()
            .zip([as_first, as_second])
            .any(|(these, own)| these & own != 0)
        {
            uses.push(Use::ITSELF);
        }
        let passes = if classes & classes::MFMA != 0 { matrix::passes(inst) } else { 0 };
        let states = if inst.op() == Op::SNop { inst.immediate() as u8 % longest_nop(inst.target) + 1 } else { 1 };
        let info = InstInfo { form: inst.form, classes, passes };
        let has_scales = classes & classes::WMMA != 0 && inst.operand(Slot::Src(4)).is_some();
        let lifetime = self.lasting.iter().position(|lasting| lasting & as_first == 0).map(|states| states as u8);
        let switched = |way: usize| {
            self.rules(self.modal).filter(|(_, rule)| rule.mode[way] & classes != 0).fold(0, |set, (bit, _)| set | bit)
        };
        Summary {
            info,
            uses,
            wait,
            issues,
            states,
            // LLVM counts every product as one wait state.
            passes: if classes & classes::XDL != 0 && !is_cautious { passes } else { 0 },
            unfinished_valus: classes::dependency_count(inst, "depctr_va_vdst"),
            va_vdst_increments: u8::from(info.is_valu()) + u8::from(has_scales),
            switches: if classes & classes::SETREG == 0 { [0; 2] } else { [0, 1].map(switched) },
            as_first,
            lifetime,
            as_second,
            ends,
            supersedes,
            activates,
        }
    }

    /// Each rule of a set, with its bit.
    #[inline]
    pub fn rules(&self, mut set: RuleSet) -> impl Iterator<Item = (RuleSet, &'static Rule)> {
        std::iter::from_fn(move || {
            let rule = *self.rules.get(set.trailing_zeros() as usize)?;
            let bit = set & set.wrapping_neg();
            set ^= bit;
            Some((bit, rule))
        })
    }

    /// The rules in which this can be the first instruction's operand.
    #[inline]
    pub fn as_first(&self, operand: Use) -> RuleSet {
        self.by_role[usize::from(operand.role)][0]
    }

    /// The rules in which this can be the second instruction's operand.
    #[inline]
    pub fn as_second(&self, operand: Use) -> RuleSet {
        self.by_role[usize::from(operand.role)][1]
    }

    /// The rules that this many wait states may not be enough for.
    #[inline]
    pub fn outlasting(&self, states: u64) -> RuleSet {
        self.lasting[states.min(LONGEST_GAP.into()) as usize]
    }

    /// How many wait states a rule needs between two operands. `None` if its gap is not counted in wait states.
    pub fn states(&self, rule: &Rule, first: (InstInfo, Span), second: (InstInfo, Span)) -> Option<u8> {
        let family = self.scope & !CONDITIONS;
        let is_exact = first.1 == second.1;
        match rule.gap {
            Gap::States(count) => Some(count),
            Gap::Varying(count) => Some(count(&InstPair { family, first: first.0, second: second.0, is_exact })),
            Gap::Valus { .. } | Gap::Straddle | Gap::Endless => None,
        }
    }

    /// Updates the tracked SGPRs: those whose earlier read by the VALU makes a later write hazardous. Given the set
    /// before an instruction, returns the set for the instruction's own results and the set after it.
    #[inline]
    pub fn track_sgprs(&self, before: u128, summary: &Summary) -> [u128; 2] {
        const EVEN: u128 = u128::MAX / 3;
        let is = |classes| summary.info.classes & classes != 0;
        let bits =
            |roles| summary.uses.iter().filter(|it| it.plays(roles)).fold(0, |all, it| all | it.span().scalar_bits());
        match self.sgpr_tracking {
            Some(SgprTracking::Pairs) if is(classes::VALU_READS_SCALAR) => {
                let read = bits(uses::SCALAR_SOURCE);
                [before | (((read | read >> 1) & EVEN) * 3); 2]
            }
            Some(SgprTracking::Pairs) if !is(classes::DS_NOP) => [before; 2],
            Some(SgprTracking::Masks { ended_by }) => {
                let kept = if is(ended_by) { 0 } else { before & !bits(uses::SCALAR_WRITE) };
                [before, kept | bits(uses::MASK)]
            }
            _ => [0; 2],
        }
    }

    /// The SGPRs that code elsewhere may have left tracked.
    pub fn tracked_by_others(&self) -> u128 {
        if matches!(self.sgpr_tracking, Some(SgprTracking::Pairs)) { u128::MAX } else { 0 }
    }
}
