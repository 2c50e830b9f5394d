//! The rules that an encodable instruction can still break.

use arrayvec::ArrayVec;

use crate::lanes::{DppControl, DppMove};
use crate::{Dimension, Feature, Inst, Modifier, Operand, Reg, Slot, Special, Trait, Type};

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
    #[error("the destination must not overlap this source")]
    Overlap,
    #[error("one destination of a dual issue must be even and the other odd")]
    DualDestinations,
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
type Operands = ArrayVec<(Slot, Culprit, Operand), 16>;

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
        self.check_overlap()?;
        self.check_address_list()?;
        self.check_modifiers()
    }

    fn list_operands(&self, culprit: fn(Slot) -> Culprit, list: &mut Operands) {
        let fields = self.form.operands().iter().filter(|field| field.slot != Slot::Implied);
        let fields = fields.filter(|field| !matches!(field.ty, Type::Immediate(_)));
        list.extend(fields.filter_map(|field| Some((field.slot, culprit(field.slot), self.read(field)?))));
    }

    fn check_registers(&self, operands: &Operands) -> Verdict {
        for &(slot, culprit, operand) in operands {
            let is_early_matrix =
                self.is(Trait::Matrix) && self.target.has(Feature::Agprs) && !self.target.has(Feature::UnifiedVgprs);
            demand(!is_early_matrix || operand.reg().is_some(), culprit, Problem::OperandKind)?;
            let Some(reg) = operand.reg() else { continue };
            // The hardware reads a GWS operand as the low half of a pair.
            let as_read = if self.is(Trait::Gws) && reg.is_vector() { Reg { count: 2, ..reg } } else { reg };
            let alignment = as_read.alignment(self.target);
            let problem = match reg.count {
                _ if !reg.is_vector() => Problem::Misaligned(alignment),
                1 => Problem::OddVgpr,
                _ => Problem::OddTuple,
            };
            demand(reg.index % alignment == 0, culprit, problem)?;
            if reg.as_special() == Some(Special::LdsDirect) {
                let plain = self.is(Trait::Vector) && !self.is(Trait::Reversed) && !self.is(Trait::Sdwa);
                demand(
                    self.target.has(Feature::LdsDirect) && plain && slot == Slot::Src(0),
                    culprit,
                    Problem::LdsDirect,
                )?;
            }
        }
        Ok(())
    }

    /// The scalar values of a vector ALU instruction share a narrow bus. A value that is read twice travels once.
    fn check_constant_bus(&self, operands: &Operands) -> Verdict {
        if !self.is(Trait::Vector) {
            return Ok(());
        }
        let takes_bus = |operand: Operand| match operand {
            Operand::Literal(_) => true,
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
            .filter(|&(slot, _, operand)| matches!(slot, Slot::Src(_)) && takes_bus(operand))
            .collect();
        if sources.len() <= limit {
            return Ok(());
        }
        // What the user had no choice in is counted first, so that the blame falls on something that can change.
        sources.sort_by_key(|&(slot, ..)| self.form.operand(slot).is_some_and(|field| !field.is_fixed()));
        let mut carried = ArrayVec::<Operand, 2>::new();
        for (_, culprit, operand) in sources {
            if !carried.contains(&operand) {
                demand(carried.len() < limit, culprit, Problem::ConstantBus(limit as u8))?;
                carried.push(operand);
            }
        }
        Ok(())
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
        demand(self.target.wave_size == crate::WaveSize::Wave32, Culprit::Instruction, Problem::DualWave64)?;
        // Two moves on gfx12 take different paths, so they may share a bank.
        let both_move = self.op() == crate::Op::VMovB32 && partner.op() == crate::Op::VMovB32;
        if both_move && self.target.generation() >= 12 {
            return Ok(());
        }
        for (slot, banks) in [(Slot::Src(0), 4), (Slot::Src(1), 4), (Slot::Src(2), 2)] {
            let bank =
                |half: &Self| half.operand(slot)?.reg().filter(|reg| reg.is_vector()).map(|reg| reg.index % banks);
            demand(bank(self).is_none() || bank(self) != bank(partner), Culprit::Partner(slot), Problem::DualBanks)?;
        }
        Ok(())
    }

    fn check_modifiers(&self) -> Verdict {
        for field in self.form.modifiers() {
            let value = self.read_modifier(field);
            let allowed = match field.modifier {
                Modifier::DppCtrl => DppControl::decode(value as u16, self.target).is_some_and(|control| {
                    let is_wide = self.form.operand(Slot::Src(0)).is_some_and(|field| self.width(field) == Some(2));
                    !is_wide || control.row.movement == DppMove::RowShare
                }),
                Modifier::DstSel | Modifier::Src0Sel | Modifier::Src1Sel => value < 7,
                Modifier::DstUnused => value < 3,
                Modifier::Addr64 => value == 0 || !self.flag(Modifier::Offen) && !self.flag(Modifier::Idxen),
                Modifier::Tfe => {
                    value == 0 || !(self.flag(Modifier::Lds) || self.is(Trait::Buffer) && self.is(Trait::Store))
                }
                Modifier::Dmask if self.is(Trait::Gather) => value.count_ones() == 1,
                Modifier::Dmask if self.is(Trait::Atomic) => matches!(value, 1 | 3 | 15),
                Modifier::Dim if self.is(Trait::Multisampled) => Dimension::ALL[value as usize].name.contains("MSAA"),
                Modifier::IndexKey => value < i64::from(self.target.wave_size.lanes() / 16),
                _ => true,
            };
            demand(allowed, Culprit::Modifier(field.modifier), Problem::ModifierValue)?;
        }
        Ok(())
    }
}
