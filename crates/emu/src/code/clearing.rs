//! A wave takes over the storage of an earlier one, and must find no trace of it. Most of that need not be cleared.

use wavesmith_isa::{File, Inst};
use wavesmith_semantics::Mode;

use super::liveness::{Liveness, RegisterSet};
use crate::lower::indexes_vgprs;
use crate::state::{Register, Sgpr, Vgpr};

/// How many instructions are looked at to find out what a wave reads first.
const HORIZON: usize = 4096;

/// How many VGPRs and AGPRs some instructions can have written.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Written([u16; 2]);

impl Written {
    /// Launching a wave writes as many as three VGPRs.
    pub const IDS: Self = Self([3, 0]);

    pub fn from_bits(bits: u32) -> Self {
        Self(bytemuck::cast(bits))
    }

    pub fn to_bits(self) -> u32 {
        bytemuck::cast(self.0)
    }

    pub fn with(mut self, inst: &Inst, mode: Mode) -> Self {
        for reg in inst.writes().map(|written| written.reg).filter(|reg| reg.is_vector()) {
            let count = &mut self.0[usize::from(reg.file == File::Agpr)];
            *count = if indexes_vgprs(inst, mode) { Vgpr::FIRST_AGPR.0 } else { reg.end().max(*count) };
        }
        self
    }

    pub fn up_to(self, Vgpr(number): Vgpr) -> Self {
        let count = number % Vgpr::FIRST_AGPR.0 + 1;
        self.union(Self(if number < Vgpr::FIRST_AGPR.0 { [count, 0] } else { [0, count] }))
    }

    pub fn union(self, other: Self) -> Self {
        Self([0, 1].map(|file| self.0[file].max(other.0[file])))
    }

    pub fn registers(self) -> impl Iterator<Item = Vgpr> {
        let Self([vgprs, agprs]) = self;
        (0..vgprs).chain(Vgpr::FIRST_AGPR.0..Vgpr::FIRST_AGPR.0 + agprs).map(Vgpr)
    }
}

/// Which of the ordinary SGPRs a wave may read before it writes them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sgprs {
    /// Only the first [`Sgprs::FEW`].
    Few,
    All,
}

impl Sgprs {
    pub const FEW: usize = 32;
}

/// The registers that a wave may read before it writes them.
pub(super) struct Exposed {
    registers: RegisterSet,
    pub sgprs: Sgprs,
}

impl Exposed {
    pub fn at(entry: u64, liveness: &mut Liveness) -> Self {
        let vgprs = (0..Vgpr::LANE_NUMBERS.0).map(|number| Register::Vector(Vgpr(number)));
        let sgprs = || (Sgprs::FEW as u8..Sgpr::FIRST_TTMP.0).map(|number| Register::Scalar(Sgpr(number)));
        let registers = liveness.needed(&[entry], vgprs.chain(sgprs()).collect(), false, HORIZON);
        let sgprs = if sgprs().any(|register| registers.has(register)) { Sgprs::All } else { Sgprs::Few };
        Self { registers, sgprs }
    }

    pub fn has(&self, register: Vgpr) -> bool {
        self.registers.has(Register::Vector(register))
    }
}
