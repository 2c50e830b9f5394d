//! A wave takes over the storage of an earlier one, and must find no trace of it. Most of that need not be cleared.

use wavesmith_isa::{File, Inst};
use wavesmith_semantics::Mode;

use crate::liveness::Liveness;
use crate::lower::indexes_vgprs;
use crate::wave::{Register, Vgpr, Wave};

/// After so many waves it pays to find out what they read.
const MANY_WAVES: u32 = 64;

/// How many VGPRs and AGPRs any instruction so far can have written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Written([u16; 2]);

impl Written {
    pub fn clear(self, wave: &mut Wave) {
        for (first, count) in std::iter::zip([Vgpr(0), Vgpr::FIRST_AGPR], self.0).filter(|&(_, count)| count > 0) {
            bytemuck::fill_zeroes(&mut wave.vectors[first.0.into()..][..count.into()]);
        }
    }

    pub fn note(&mut self, inst: &Inst, mode: Mode) {
        if indexes_vgprs(inst, mode) {
            self.0[0] = Vgpr::FIRST_AGPR.0;
        }
        for reg in inst.writes().map(|written| written.reg).filter(|reg| reg.is_vector()) {
            let count = &mut self.0[usize::from(reg.file == File::Agpr)];
            *count = reg.end().max(*count);
        }
    }

    pub fn include(&mut self, Vgpr(number): Vgpr) {
        let count = &mut self.0[usize::from(number / Vgpr::FIRST_AGPR.0)];
        *count = (number % Vgpr::FIRST_AGPR.0 + 1).max(*count);
    }
}

#[derive(Default)]
pub(crate) struct Clearing {
    pub written: Written,
    waves: u32,
    /// The VGPRs and AGPRs that a wave may read before it writes them, once that is known.
    exposed: Option<Vec<Vgpr>>,
}

impl Clearing {
    /// For a wave that is to start at `entry`, with values of its own in the first `given` VGPRs.
    #[inline]
    pub fn clear(&mut self, wave: &mut Wave, entry: u64, given: u16, liveness: &mut Liveness) {
        if self.waves < MANY_WAVES {
            self.count(entry, given, liveness);
        }
        match &self.exposed {
            Some(exposed) => exposed.iter().for_each(|&register| wave[register] = bytemuck::zeroed()),
            None => self.written.clear(wave),
        }
    }

    #[cold]
    fn count(&mut self, entry: u64, given: u16, liveness: &mut Liveness) {
        self.waves += 1;
        if self.waves == MANY_WAVES {
            let all = || (given..Vgpr::LANE_NUMBERS.0).map(Vgpr);
            let needed = liveness.needed(&[entry], all().map(Register::Vector).collect(), false);
            let exposed: Vec<_> = all().filter(|&register| needed.has(Register::Vector(register))).collect();
            // If the code could not be followed to its end, that is nearly all of them.
            self.exposed = Some(exposed).filter(|exposed| exposed.len() < self.written.0[0].into());
        }
    }
}
