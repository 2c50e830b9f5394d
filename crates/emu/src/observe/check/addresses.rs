//! The rules that only some instructions have for their addresses.

use wavesmith_analysis::rules::{self, Rule};
use wavesmith_isa::{BufferDescriptor, Feature, Modifier, Op, Operand, Slot, Target, Trait};

use super::log::FindingText;
use crate::micro::{ByteRange, Location};
use crate::observe::Instruction;
use crate::state::{Register, Sgpr, Vgpr, Wave};

/// The size that Triton gives every descriptor, having none of its own to give.
const UNBOUNDED: u64 = 0x7fff_fffe;
/// The offset that Triton gives a masked lane. The compiler may move a constant from that into the instruction.
const MASKED: u32 = 0x8000_0000;
const MAX_CONSTANT: u32 = 1 << 23;

#[derive(Clone, Copy)]
pub(super) enum AddressRule {
    /// A descriptor of [`UNBOUNDED`] size should clip only the lanes that are masked.
    Unclipped { descriptor: Sgpr, target: Target, offset: Vgpr },
    /// An address in LDS must be a multiple of this.
    Aligned(u32),
    /// The sum of the two parts must not carry out of its low two bits.
    NoCarry { own: Vgpr, shared: Sgpr, offset: u32 },
}

impl AddressRule {
    /// The rule for an instruction, if it has one. With `is_split`, a workgroup may spread over two compute units.
    pub fn of(instruction: &Instruction, is_split: bool) -> Option<Self> {
        let inst = &instruction.inst;
        let register = |slot, word| instruction.registers(inst.operand(slot).and_then(Operand::reg)?).nth(word);
        let scalar = |slot, word| match register(slot, word)? {
            Register::Scalar(register) => Some(register),
            Register::Vector(_) => None,
        };
        let own = || register(Slot::Addr(0), 0)?.vector();
        if !inst.is(Trait::Vmem) {
            None
        } else if inst.is(Trait::Buffer) && inst.flag(Modifier::Offen) && !inst.flag(Modifier::Idxen) {
            Some(Self::Unclipped { descriptor: scalar(Slot::Base, 0)?, target: inst.target(), offset: own()? })
        } else if inst.is(Trait::Scratch) && inst.target().has(Feature::ScratchSwizzleBug) {
            let offset = inst.modifier(Modifier::Offset) as u32;
            Some(Self::NoCarry { own: own()?, shared: scalar(Slot::Base, 0)?, offset })
        } else if is_split && inst.target().has(Feature::MisalignedLdsBug) {
            match inst.op() {
                Op::LoadB64 | Op::StoreB64 => Some(Self::Aligned(8)),
                Op::LoadB96 | Op::StoreB96 | Op::LoadB128 | Op::StoreB128 => Some(Self::Aligned(16)),
                _ => None,
            }
        } else {
            None
        }
    }

    pub fn rule(self) -> Rule {
        match self {
            Self::Unclipped { .. } => rules::CLIPPED,
            Self::Aligned(_) => rules::MISALIGNED_LDS,
            Self::NoCarry { .. } => rules::SCRATCH_CARRY,
        }
    }

    /// Whether the instruction goes through a descriptor that Triton has made.
    pub fn has_triton_descriptor(self, wave: &Wave) -> bool {
        let Self::Unclipped { descriptor, target, .. } = self else { return false };
        let words = std::array::from_fn(|word| wave.scalars[usize::from(descriptor.0) + word]);
        BufferDescriptor::new(words, target).records() == UNBOUNDED
    }

    /// The first lane that breaks the rule.
    #[inline]
    pub fn culprit(self, ranges: &[ByteRange], wave: &Wave) -> Option<usize> {
        let lane_of = |register: Vgpr, range: &ByteRange| wave[register].lanes()[usize::from(range.lane)];
        let breaks = |range: &&ByteRange| match (self, range.location) {
            (Self::Unclipped { offset, .. }, Location::Clipped) => {
                lane_of(offset, range).abs_diff(MASKED) > MAX_CONSTANT
            }
            (Self::Aligned(size), Location::Lds(offset)) => range.dword == 0 && !offset.is_multiple_of(size),
            (Self::NoCarry { own, shared, offset }, _) => {
                lane_of(own, range) % 4 + wave[shared].wrapping_add(offset) % 4 >= 4
            }
            _ => false,
        };
        match self {
            Self::Unclipped { .. } if !self.has_triton_descriptor(wave) => None,
            _ => ranges.iter().find(breaks).map(|range| range.lane.into()),
        }
    }

    pub fn text(self, lane: usize, wave: &Wave) -> FindingText {
        let (message, help) = match self {
            Self::Unclipped { offset, .. } => {
                let offset = wave[offset].lanes()[lane] as i32;
                let message = format!("this goes to offset {offset} from the start of its array, and is not masked");
                (message, "the compiler's descriptor clips it, so a load gives 0 and a store is lost")
            }
            Self::Aligned(size) => (
                format!(
                    "this address in LDS is no multiple of {size}, which a workgroup processor of RDNA1 gets wrong"
                ),
                "align the data, or access it dword by dword",
            ),
            Self::NoCarry { .. } => (
                "the vector and scalar parts of this address carry into bit 2, which RDNA3 gets wrong".into(),
                "add the two in a VGPR first",
            ),
        };
        FindingText { message, lane: Some(lane), help: Some(help.into()), ..FindingText::default() }
    }
}
