//! The rules that an encodable instruction can still break.

use arrayvec::ArrayVec;

use crate::lanes::{DppControl, DppMove};
use crate::{Dimension, Feature, Inst, Modifier, Op, Operand, OperandField, Reg, Slot, Special, Trait, Type, WaveSize};

/// Why an instruction cannot be as asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("this kind of operand is not allowed here")]
    OperandKind,
    #[error("this operand must be `{0}`")]
    MustBe(Reg),
    #[error("{}", match .0 {
        0 => "this operand must be `off`".into(),
        1 => "this operand must be one register".into(),
        count => format!("this operand must be {count} registers"),
    })]
    Width(u8),
    #[error("this operand must be half a register, such as `v0.l`")]
    NeedsHalf,
    #[error("this half disagrees with `op_sel`")]
    HalfConflict,
    #[error("this target has no `{0}`")]
    NoSuchRegister(Reg),
    #[error("this register's number must be a multiple of {0}")]
    Misaligned(u16),
    #[error("this register's number must be even on this target")]
    OddVgpr,
    #[error("the first of these registers must be even on this target")]
    OddTuple,
    #[error("this target cannot load or store AGPRs")]
    AgprMemory,
    #[error("these operands must be all VGPRs or all AGPRs")]
    MixedFiles,
    #[error("this operand cannot take that modifier")]
    SourceModifier,
    #[error("this value is not allowed here")]
    ModifierValue,
    #[error("this value must be from {0} to {1}")]
    Range(i64, i64),
    #[error("this encoding cannot hold a literal; only inline constants fit")]
    NoLiterals,
    #[error("an instruction can have only one literal")]
    SecondLiteral,
    #[error("too many scalar values are read: this target allows {0}")]
    ConstantBus(u8),
    #[error("`lds_direct` is not allowed here")]
    LdsDirect,
    #[error("only the low half of a scalar pair can be read here, so its `op_sel` and `op_sel_hi` must be 0")]
    HighScalar,
    #[error("the destination must not overlap this source")]
    Overlap,
    #[error("one destination of a dual issue must be even and the other odd")]
    DualDestinations,
    #[error("the halves of a dual issue must write different registers")]
    DualOverlap,
    #[error("the halves of a dual issue must read these operands from different register banks")]
    DualBanks,
    #[error("a dual issue needs waves of 32 lanes")]
    DualWave64,
}

/// The part of an instruction that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    Instruction,
    Operand(Slot),
    /// An operand of the second half of a dual issue.
    Partner(Slot),
    Modifier(Modifier),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    pub culprit: Culprit,
    pub problem: Problem,
}

impl Violation {
    pub(crate) fn new(culprit: Culprit, problem: Problem) -> Self {
        Self { culprit, problem }
    }
}

type Verdict = Result<(), Violation>;

/// The operands of an instruction, each with the way to blame it.
type Operands = ArrayVec<(&'static OperandField, Culprit, Operand), 20>;

fn demand(holds: bool, culprit: Culprit, problem: Problem) -> Verdict {
    if holds { Ok(()) } else { Err(Violation::new(culprit, problem)) }
}

impl Inst {
    /// Whether its target allows it.
    pub fn check(&self) -> Verdict {
        let mut operands = Operands::new();
        self.list_operands(Culprit::Operand, &mut operands);
        if let Some(partner) = self.partner() {
            partner.list_operands(Culprit::Partner, &mut operands);
            self.check_dual_issue(&partner)?;
        }
        self.check_registers(&operands)?;
        self.check_constant_bus(&operands)?;
        self.check_address_list()?;
        self.check_modifiers()?;
        self.check_overlap()?;
        self.check_packed_scalars(&operands)?;
        self.check_lds_direct(&operands)
    }

    fn list_operands(&self, culprit: fn(Slot) -> Culprit, list: &mut Operands) {
        let fields = self.form.operands().iter().filter(|field| field.slot != Slot::Implied);
        let fields = fields.filter(|field| !matches!(field.ty, Type::Immediate(_)));
        list.extend(fields.filter_map(|field| Some((field, culprit(field.slot), self.read(field)?))));
    }

    fn check_registers(&self, operands: &Operands) -> Verdict {
        for &(field @ &OperandField { slot, .. }, culprit, operand) in operands {
            let is_early_matrix =
                self.is(Trait::Matrix) && self.target.has(Feature::Agprs) && !self.target.has(Feature::UnifiedVgprs);
            demand(!is_early_matrix || operand.reg().is_some(), culprit, Problem::OperandKind)?;
            // CDNA1 writes an AGPR only from a VGPR or a constant.
            let fills_agpr = self.op() == Op::VAccvgprWriteB32 && !self.target.has(Feature::UnifiedVgprs);
            demand(!fills_agpr || operand.reg().is_none_or(Reg::is_vector), culprit, Problem::OperandKind)?;
            let Some(reg) = operand.reg() else { continue };
            for (only, special) in [(Trait::NullOnly, Special::Null), (Trait::M0Only, Special::M0)] {
                let wanted = Reg::special(special, 1);
                demand(!self.is(only) || field.is_result() || reg == wanted, culprit, Problem::MustBe(wanted))?;
            }
            // The hardware reads a GWS operand as the low half of a pair.
            let as_read = if self.is(Trait::Gws) && reg.is_vector() { Reg { count: 2, ..reg } } else { reg };
            let alignment = as_read.alignment(self.target);
            let problem = match reg.count {
                _ if !reg.is_vector() => Problem::Misaligned(alignment),
                1 => Problem::OddVgpr,
                _ => Problem::OddTuple,
            };
            let is_exempt = self.is(Trait::Unaligned) && slot == Slot::Dst(0);
            demand(reg.index % alignment == 0 || is_exempt, culprit, problem)?;
        }
        Ok(())
    }

    fn check_lds_direct(&self, operands: &Operands) -> Verdict {
        let is_direct = |operand: Operand| operand.reg().and_then(Reg::as_special) == Some(Special::LdsDirect);
        operands.iter().filter(|(.., operand)| is_direct(*operand)).try_for_each(|&(field, culprit, _)| {
            let is_plain = self.is(Trait::Vector)
                && ![Trait::Vmem, Trait::Reversed, Trait::Sdwa].into_iter().any(|each| self.is(each));
            let has_room = field.class.scalar || matches!(self.op(), Op::VReadlaneB32 | Op::VReadfirstlaneB32);
            demand(
                self.target.has(Feature::LdsDirect) && is_plain && has_room && field.slot == Slot::Src(0),
                culprit,
                Problem::LdsDirect,
            )
        })
    }

    /// The scalar values of a vector ALU instruction share a narrow bus. A value that is read twice travels once.
    fn check_constant_bus(&self, operands: &Operands) -> Verdict {
        if !self.is(Trait::Vector) {
            return Ok(());
        }
        let takes_bus = |operand: Operand| match operand {
            Operand::Literal(_) | Operand::WideLiteral(_) => true,
            Operand::Reg(reg) => match reg.as_special() {
                Some(Special::Null | Special::LdsDirect) => false,
                Some(Special::M0) => !self.is(Trait::FreeM0),
                _ => !reg.is_vector(),
            },
            _ => false,
        };
        let limit = if self.target.has(Feature::WideConstantBus) && !self.is(Trait::NarrowBus) { 2 } else { 1 };
        let mut sources: Operands = operands
            .iter()
            .copied()
            .filter(|&(field, _, operand)| matches!(field.slot, Slot::Src(_)) && takes_bus(operand))
            .collect();
        if sources.len() <= limit {
            return Ok(());
        }
        // What the user had no choice in is counted first, so that the blame falls on something that can change.
        sources.sort_by_key(|(field, ..)| !field.is_fixed());
        let mut carried = ArrayVec::<_, 2>::new();
        for (field, culprit, operand) in sources {
            // A literal that is read at two widths is two values, and a `vcc` that is not named is always the pair.
            let is_unnamed =
                field.is_fixed() && !self.form.shown_operands().iter().any(|shown| shown.slot == field.slot);
            let value = match operand {
                Operand::Reg(reg) if is_unnamed && reg.as_special() == Some(Special::VccLo) => {
                    (Operand::Reg(Reg { count: 2, ..reg }), false)
                }
                _ => (operand, operand.is_literal() && self.width(field) == Some(2)),
            };
            if !carried.contains(&value) {
                demand(carried.len() < limit, culprit, Problem::ConstantBus(limit as u8))?;
                carried.push(value);
            }
        }
        Ok(())
    }

    /// Of a scalar pair, gfx1250's packed f32 arithmetic can read only the low half.
    fn check_packed_scalars(&self, operands: &Operands) -> Verdict {
        if !self.is(Trait::Packed) || self.target.generation() < 12 {
            return Ok(());
        }
        let high_halves = self.modifier(Modifier::OpSel) | self.modifier(Modifier::OpSelHi);
        operands.iter().try_for_each(|&(field, culprit, operand)| {
            let is_scalar_pair = self.width(field) == Some(2) && operand.reg().is_some_and(|reg| !reg.is_vector());
            let reads_high = matches!(field.slot, Slot::Src(source) if high_halves >> source & 1 == 1);
            demand(!(is_scalar_pair && reads_high), culprit, Problem::HighScalar)
        })
    }

    fn check_overlap(&self) -> Verdict {
        if !self.is(Trait::Matrix) || !self.target.has(Feature::Agprs) {
            return Ok(());
        }
        let reg = |slot| self.operand(slot).and_then(Operand::reg);
        let Some(dst) = reg(Slot::Dst(0)) else { return Ok(()) };
        // A long product reads its accumulator while it writes, so the two must be the same or apart.
        let accumulator = reg(Slot::Src(2)).filter(|source| source.count == dst.count);
        let is_harmless = accumulator.is_none_or(|source| !source.overlaps(dst) || source == dst || dst.count <= 4);
        demand(is_harmless, Culprit::Operand(Slot::Src(2)), Problem::Overlap)
    }

    fn check_address_list(&self) -> Verdict {
        if self.target.has(Feature::OpenAddressLists) || !self.is(Trait::Image) {
            return Ok(());
        }
        let mut listed = self.form.operands().iter().filter(|field| matches!(field.slot, Slot::Addr(1..)));
        listed
            .try_for_each(|field| demand(self.width(field) <= Some(1), Culprit::Operand(field.slot), Problem::Width(1)))
    }

    fn check_dual_issue(&self, partner: &Self) -> Verdict {
        demand(self.target.wave_size == WaveSize::Wave32, Culprit::Instruction, Problem::DualWave64)?;
        let vgpr = |half: &Self, slot| half.operand(slot)?.reg().filter(|reg| reg.is_vector());
        let pair = |slot| vgpr(self, slot).zip(vgpr(partner, slot));
        let is_apart = pair(Slot::Dst(0)).is_none_or(|(first, second)| !first.overlaps(second));
        demand(is_apart, Culprit::Partner(Slot::Dst(0)), Problem::DualOverlap)?;
        // Two moves on gfx12 take different paths, so they may share a bank.
        let both_move = self.op() == Op::VMovB32 && partner.op() == Op::VMovB32 && self.target.generation() >= 12;
        if both_move || self.is(Trait::AnyBanks) || partner.is(Trait::AnyBanks) {
            return Ok(());
        }
        let third_banks = if self.is(Trait::LongDual) { 4 } else { 2 };
        for (slot, banks) in [(Slot::Src(0), 4), (Slot::Src(1), 4), (Slot::Src(2), third_banks)] {
            let Some((first, second)) = pair(slot) else { continue };
            let bank_set = |reg: Reg| (reg.index..reg.end()).fold(0, |set, index| set | 1 << (index % banks));
            let is_shared = first == second && self.target.has(Feature::SharedDualReads);
            demand(is_shared || bank_set(first) & bank_set(second) == 0, Culprit::Partner(slot), Problem::DualBanks)?;
        }
        Ok(())
    }

    /// How many sets of a sparse matrix's indices fit in their registers.
    pub fn index_keys(&self) -> i64 {
        let is_nibbles =
            self.form.operand(Slot::Src(1)).and_then(|field| field.ty.data()).is_some_and(|data| data.bits == 32);
        match self.target.wave_size {
            WaveSize::Wave64 if !is_nibbles => 4,
            WaveSize::Wave32 if self.op() == Op::VSwmmacI3216x16x64Iu4 => 1,
            _ => 2,
        }
    }

    fn check_modifiers(&self) -> Verdict {
        for field in self.form.modifiers() {
            let value = self.read_modifier(field);
            let allowed = match field.modifier {
                Modifier::DppCtrl => DppControl::decode(value as u16, self.target)
                    .is_some_and(|control| !self.is(Trait::RowShareOnly) || control.row.movement == DppMove::RowShare),
                Modifier::DstSel
                    if self.form.operand(Slot::Src(2)).is_some_and(OperandField::is_tied)
                        && self.target.generation() == 8 =>
                {
                    value == 6
                }
                Modifier::DstSel | Modifier::Src0Sel | Modifier::Src1Sel => value < 7,
                Modifier::DstUnused => value < 3,
                Modifier::Addr64 => value == 0 || !self.flag(Modifier::Offen) && !self.flag(Modifier::Idxen),
                Modifier::Tfe => {
                    value == 0 || !(self.flag(Modifier::Lds) || self.is(Trait::Buffer) && self.is(Trait::Store))
                }
                Modifier::Dmask if self.is(Trait::Gather) => value.count_ones() == 1,
                Modifier::Dmask if self.is(Trait::Atomic) => matches!(value, 1 | 3 | 15),
                Modifier::Dim if self.is(Trait::Multisampled) => Dimension::ALL[value as usize].name.contains("MSAA"),
                Modifier::IndexKey => value < self.index_keys(),
                Modifier::OpSel if self.is(Trait::FixedOpSel) => {
                    value == 0 || self.form.modifier(Modifier::OpSelHi).is_none()
                }
                Modifier::OpSelHi if self.is(Trait::FixedOpSel) => value == field.default.into(),
                _ => true,
            };
            demand(allowed, Culprit::Modifier(field.modifier), Problem::ModifierValue)?;
        }
        Ok(())
    }
}
