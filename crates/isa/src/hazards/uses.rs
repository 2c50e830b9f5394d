//! The registers of an instruction, each with the part that it plays.

use arrayvec::ArrayVec;

use crate::controls::HardwareBits;
use crate::lanes::Select;
use crate::{Feature, File, Inst, Op, OperandField, Reg, Slot, Special, Trait, Type};

/// A range of storage, counted in halves of registers. All register files share one numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    start: u16,
    length: u8,
}

const VCC: u16 = 106;
const TTMPS: u16 = 108;
const M0: u16 = 124;
const EXEC: u16 = 126;
const SPECIALS: u16 = 128;
const HARDWARE: u16 = 160;
const VGPRS: u16 = 256;
/// A tuple may run a little past the last VGPR.
const AGPRS: u16 = VGPRS + 1024 + 64;

impl Span {
    /// The span that all instructions share, for rules that need no register in common.
    pub const WAVE: Self = Self::whole(125, 1);

    const fn whole(first: u16, count: u8) -> Self {
        Self { start: 2 * first, length: 2 * count }
    }

    fn of(reg: Reg) -> Self {
        let first = match (reg.file, reg.as_special()) {
            (File::Sgpr, _) => reg.index,
            (File::Vgpr, _) => VGPRS + reg.index,
            (File::Agpr, _) => AGPRS + reg.index,
            (File::Ttmp, _) => TTMPS + reg.index,
            (_, Some(Special::VccLo | Special::Vccz)) => VCC,
            (_, Some(Special::VccHi)) => VCC + 1,
            (_, Some(Special::ExecLo | Special::Execz)) => EXEC,
            (_, Some(Special::ExecHi)) => EXEC + 1,
            (_, Some(Special::M0 | Special::LdsDirect)) => M0,
            _ => SPECIALS + reg.index,
        };
        Self::whole(first, reg.count)
    }

    fn half(self, high: bool) -> Self {
        Self { start: self.start + u16::from(high), length: 1 }
    }

    #[inline]
    fn end(self) -> u16 {
        self.start + u16::from(self.length)
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        (self.start < other.end()) & (other.start < self.end())
    }

    /// The parts that lie before and after a span that this one overlaps.
    pub fn without(self, other: Self) -> impl Iterator<Item = Self> {
        let parts = [self.start..other.start, other.end()..self.end()];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .map(|part| Self { start: part.start, length: part.len() as u8 })
    }

    /// The span rounded out to whole registers.
    #[inline]
    #[must_use]
    pub fn widened(self) -> Self {
        let start = self.start & !1;
        Self { start, length: (self.end().next_multiple_of(2) - start) as u8 }
    }

    /// The intersection of two spans that overlap.
    #[must_use]
    pub fn within(self, other: Self) -> Self {
        let start = self.start.max(other.start);
        Self { start, length: self.end().min(other.end()).saturating_sub(start) as u8 }
    }

    /// A bit for each of its SGPRs, `vcc` and the trap handler's included.
    pub fn scalar_bits(self) -> u128 {
        if self.end() <= 2 * M0 { ((1 << (self.length / 2)) - 1) << (self.start / 2) } else { 0 }
    }

    /// The registers that the span touches. `None` for a hardware register or [`Span::WAVE`].
    pub fn reg(self) -> Option<Reg> {
        let first = self.start / 2;
        let (file, index) = match first {
            ..VCC => (File::Sgpr, first),
            VCC..TTMPS => (File::Special, Special::VccLo as u16 + first - VCC),
            TTMPS..M0 => (File::Ttmp, first - TTMPS),
            M0 => (File::Special, Special::M0 as u16),
            EXEC..SPECIALS => (File::Special, Special::ExecLo as u16 + first - EXEC),
            SPECIALS..HARDWARE => (File::Special, first - SPECIALS),
            VGPRS..AGPRS => (File::Vgpr, first - VGPRS),
            AGPRS.. => (File::Agpr, first - AGPRS),
            _ => return None,
        };
        Some(Reg::new(file, index, (self.end().div_ceil(2) - first) as u8))
    }
}

flags! { Roles: u32;
    VECTOR_WRITE,
    SGPR_WRITE,
    VCC_WRITE,
    /// A write of `exec` as a named operand.
    EXEC_WRITE,
    /// A write of `exec` as a side effect.
    EXEC_SET,
    M0_WRITE,
    HARDWARE_WRITE,
    SCC_WRITE,
    /// A vector read that has none of the next four roles.
    VECTOR_READ,
    /// The source that DPP takes from another lane.
    PERMUTED,
    /// What a matrix product or a dot product adds to.
    ADDEND,
    STORE_DATA,
    /// A destination that keeps part of its old value.
    KEPT,
    /// A read of an SGPR or `vcc`, as a number or an address.
    SCALAR_READ,
    LANE_SELECT,
    CARRY_IN,
    /// The mask by which lanes choose between two values.
    CHOICE,
    /// A read of `exec` as an operand.
    EXEC_READ,
    /// The implicit read of `exec` by every vector instruction.
    EXEC_OBEYED,
    M0_READ,
    /// `vccz` or `execz` as an operand.
    ZERO_FLAG,
    HARDWARE_READ,
    SCC_READ,
    LDS_APERTURE,
    /// The instruction as a whole, whose span is [`Span::WAVE`].
    ITSELF,
}

pub(super) const VECTOR_SOURCE: Roles = VECTOR_READ | PERMUTED | ADDEND | STORE_DATA;
pub(super) const MASK: Roles = CARRY_IN | CHOICE;
pub(super) const SCALAR_SOURCE: Roles = SCALAR_READ | LANE_SELECT | MASK;
pub(super) const SCALAR_WRITE: Roles = SGPR_WRITE | VCC_WRITE;
pub(super) const ROLE_COUNT: usize = ITSELF.trailing_zeros() as usize + 1;

/// Storage that an instruction reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    start: u16,
    length: u8,
    /// The number of its role's bit.
    pub(super) role: u8,
}

impl Use {
    pub const ITSELF: Self = Self::new(Span::WAVE, ITSELF);

    const fn new(Span { start, length }: Span, role: Roles) -> Self {
        Self { start, length, role: role.trailing_zeros() as u8 }
    }

    #[inline]
    pub fn span(self) -> Span {
        Span { start: self.start, length: self.length }
    }

    #[inline]
    pub(super) fn plays(self, roles: Roles) -> bool {
        roles >> self.role & 1 == 1
    }

    #[inline]
    pub fn is_write(self) -> bool {
        self.plays(VECTOR_READ - 1)
    }

    #[inline]
    pub fn is_vector_source(self) -> bool {
        self.plays(VECTOR_SOURCE)
    }

    #[inline]
    pub fn is_vector_result(self) -> bool {
        self.plays(VECTOR_WRITE)
    }
}

/// The uses of one instruction. The capacity is that of an image instruction with the longest address list.
pub(super) type Uses = ArrayVec<Use, 22>;

pub(super) const READS_M0: Use = Use::new(Span::whole(M0, 1), M0_READ);

/// The storage that an instruction uses. With `by_halves`, a 16-bit operand covers only its half of the register.
pub(super) fn uses(whole: &Inst, by_halves: bool) -> Uses {
    let mut uses = Uses::new();
    for inst in std::iter::once(*whole).chain(whole.partner()) {
        for field in inst.form.operands() {
            let Some(reg) = inst.read(field).and_then(|operand| operand.reg()) else { continue };
            let Some(role) = role(&inst, field, reg) else { continue };
            let half = (by_halves && reg.is_vector() && reg.count == 1).then(|| half(&inst, field)).flatten();
            let span = half.map_or(Span::of(reg), |high| Span::of(reg).half(high));
            uses.push(Use::new(span, role));
            if role == VECTOR_WRITE && !inst.is(Trait::Vmem) && inst.writes_partly(field) {
                uses.push(Use::new(span, KEPT));
            }
        }
    }
    let named = || HardwareBits::decode(whole.immediate()).register;
    let mode = 1;
    let trap_status = 3;
    let (register, role) = match whole.op() {
        Op::SGetregB32 => (named(), HARDWARE_READ),
        Op::SSetregB32 | Op::SSetregImm32B32 => (named(), HARDWARE_WRITE),
        Op::SSetvskip => (mode, HARDWARE_WRITE),
        Op::SRfeB64 | Op::SRfeRestoreB64 => (trap_status, HARDWARE_READ),
        _ => return uses,
    };
    uses.push(Use::new(Span::whole(HARDWARE + register, 1), role));
    uses
}

fn role(inst: &Inst, field: &OperandField, reg: Reg) -> Option<Roles> {
    use Special::*;
    let special = reg.as_special();
    Some(match (special, field.is_result()) {
        (None, true) if reg.is_vector() => VECTOR_WRITE,
        (None, false) if reg.is_vector() => match field.slot {
            Slot::Src(_) if inst.is(Trait::Vmem) => STORE_DATA,
            Slot::Src(0) if inst.is(Trait::Dpp) => PERMUTED,
            Slot::Src(2) if inst.form.is_any([Trait::Matrix, Trait::InnerProduct]) && !inst.is(Trait::Sparse) => ADDEND,
            Slot::Src(3) if inst.is(Trait::Sparse) => ADDEND,
            Slot::Src(3 | 4) if inst.is(Trait::Scalable) && !inst.target.has(Feature::Agprs) => ADDEND,
            _ => VECTOR_READ,
        },
        (Some(VccLo | VccHi), true) => VCC_WRITE,
        (Some(ExecLo | ExecHi), true) if field.is_fixed() => EXEC_SET,
        (Some(ExecLo | ExecHi), true) => EXEC_WRITE,
        (Some(ExecLo | ExecHi), false) if field.slot == Slot::Implied => EXEC_OBEYED,
        (Some(ExecLo | ExecHi), false) => EXEC_READ,
        (Some(M0), true) => M0_WRITE,
        (Some(M0 | LdsDirect), false) => M0_READ,
        (Some(Scc), true) => SCC_WRITE,
        (Some(Scc), false) => SCC_READ,
        (Some(Vccz | Execz), _) => ZERO_FLAG,
        (Some(SharedBase), _) => LDS_APERTURE,
        (Some(other), _) if other.has_any_width() => return None,
        (_, true) => SGPR_WRITE,
        _ => match (inst.op(), field.slot) {
            (Op::VReadlaneB32 | Op::VWritelaneB32, Slot::Src(1)) => LANE_SELECT,
            (Op::VCndmaskB32 | Op::VCndmaskB16, Slot::Src(2)) => CHOICE,
            _ if field.ty == Type::LaneMask && inst.is(Trait::Vector) => CARRY_IN,
            _ => SCALAR_READ,
        },
    })
}

/// Whether an operand is the high half of its register, if it is only a half.
fn half(inst: &Inst, field: &OperandField) -> Option<bool> {
    if inst.is(Trait::Vmem) {
        let clears = inst.target.half_loads_clear();
        return match (inst.op(), field.slot) {
            (Op::LoadD16B16 | Op::LoadD16I8 | Op::LoadD16U8, Slot::Dst(0)) if !clears => Some(false),
            (Op::LoadD16HiB16 | Op::LoadD16HiI8 | Op::LoadD16HiU8, Slot::Dst(0)) if !clears => Some(true),
            (Op::StoreB16 | Op::StoreB8, Slot::Src(0)) => Some(false),
            (Op::StoreD16HiB16 | Op::StoreD16HiB8, Slot::Src(0)) => Some(true),
            _ => None,
        };
    }
    let is_narrow = field.ty.data()?.total_bits() == 16 && !field.is_tied() && !inst.is(Trait::Sdwa);
    (is_narrow && inst.target.has(Feature::True16)).then(|| inst.part(field.slot) == Select::Word(1))
}
