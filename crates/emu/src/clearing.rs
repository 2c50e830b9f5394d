//! A wave takes over the storage of an earlier one, and must find no trace of it. Most of that need not be cleared.

use wavesmith_isa::{File, Inst};
use wavesmith_semantics::Mode;

use crate::liveness::Liveness;
use crate::lower::indexes_vgprs;
use crate::wave::{Register, Sgpr, Vgpr, Wave};

/// After so many waves it pays to find out what they read.
const MANY_WAVES: u32 = 64;
/// How many instructions are looked at for that.
const HORIZON: usize = 4096;

/// How many VGPRs and AGPRs any instruction so far can have written.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Written([u16; 2]);

impl Written {
    pub fn clear(self, wave: &mut Wave) {
        for (first, count) in std::iter::zip([Vgpr(0), Vgpr::FIRST_AGPR], self.0).filter(|&(_, count)| count > 0) {
            bytemuck::fill_zeroes(&mut wave.vectors[first.0.into()..][..count.into()]);
        }
    }

    fn registers(self) -> impl Iterator<Item = Vgpr> {
        let Self([vgprs, agprs]) = self;
        (0..vgprs).chain(Vgpr::FIRST_AGPR.0..Vgpr::FIRST_AGPR.0 + agprs).map(Vgpr)
    }

    pub fn note(&mut self, inst: &Inst, mode: Mode) {
        for reg in inst.writes().map(|written| written.reg).filter(|reg| reg.is_vector()) {
            let count = &mut self.0[usize::from(reg.file == File::Agpr)];
            *count = if indexes_vgprs(inst, mode) { Vgpr::FIRST_AGPR.0 } else { reg.end().max(*count) };
        }
    }

    pub fn include(&mut self, Vgpr(number): Vgpr) {
        let count = &mut self.0[usize::from(number / Vgpr::FIRST_AGPR.0)];
        *count = (number % Vgpr::FIRST_AGPR.0 + 1).max(*count);
    }
}

/// Which of the ordinary SGPRs a wave may read before it writes them.
#[derive(Clone, Copy, Default)]
pub(crate) enum Sgprs {
    /// Only the first [`Sgprs::FEW`].
    Few,
    #[default]
    All,
}

impl Sgprs {
    const FEW: usize = 16;

    /// Sets them, and the registers that follow the ordinary ones.
    #[inline(always)]
    pub fn copy(self, values: &[u32], wave: &mut Wave) {
        let mut copy = |part: std::ops::Range<usize>| wave.scalars[part.clone()].copy_from_slice(&values[part]);
        copy(0..Self::FEW);
        if let Self::All = self {
            copy(Self::FEW..Sgpr::FIRST_TTMP.0.into());
        }
        // In one piece it would take a call.
        copy(Sgpr::FIRST_TTMP.0.into()..Sgpr::VCC.0.into());
        copy(Sgpr::VCC.0.into()..Sgpr::VISIBLE);
    }
}

#[derive(Default)]
pub(crate) struct Clearing {
    pub written: Written,
    waves: u32,
    /// What had been written when the next two were worked out.
    surveyed: Option<Written>,
    /// Those of them that a wave may read before it writes them.
    exposed: Vec<Vgpr>,
    sgprs: Sgprs,
}

impl Clearing {
    /// For a wave that is to start at `entry`, with values of its own in the first `given` VGPRs.
    #[inline]
    pub fn clear(&mut self, wave: &mut Wave, entry: u64, given: u16, liveness: &mut Liveness) -> Sgprs {
        if self.surveyed != Some(self.written) {
            self.clear_all(wave, entry, given, liveness);
            return Sgprs::All;
        }
        let lanes = wave.size.lanes() as usize;
        self.exposed.iter().for_each(|&register| wave[register].lanes_mut()[..lanes].fill(0));
        self.sgprs
    }

    #[cold]
    fn clear_all(&mut self, wave: &mut Wave, entry: u64, given: u16, liveness: &mut Liveness) {
        self.written.clear(wave);
        self.waves += 1;
        if self.waves.is_multiple_of(MANY_WAVES) {
            let vgprs = || self.written.registers().filter(|register| register.0 >= given);
            let sgprs = || (Sgprs::FEW as u8..Sgpr::FIRST_TTMP.0).map(|number| Register::Scalar(Sgpr(number)));
            let needed =
                liveness.needed(&[entry], vgprs().map(Register::Vector).chain(sgprs()).collect(), false, HORIZON);
            self.exposed = vgprs().filter(|&register| needed.has(Register::Vector(register))).collect();
            self.sgprs = if sgprs().any(|register| needed.has(register)) { Sgprs::All } else { Sgprs::Few };
            self.surveyed = Some(self.written);
        }
    }
}
