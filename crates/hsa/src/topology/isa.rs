//! Instruction sets. A program can name any that we know, and not only the GPU's.

use wavesmith_isa::{Feature, Processor, Setting, Target};

use super::{Answer, NO_SUCH_ATTRIBUTE, WAVES_PER_UNIT, answer, dword};
use crate::status::{Result, Status};

const PREFIX: &str = "amdgcn-amd-amdhsa--";
const SETTINGS: [Setting; 4] = [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On];

#[derive(Clone, Copy)]
pub struct Isa(pub Target);

impl Isa {
    pub fn named(name: &str) -> Result<Self> {
        name.strip_prefix(PREFIX).and_then(|id| id.parse().ok()).map(Self).ok_or(Status::INVALID_ISA_NAME)
    }

    /// One instruction set always has the same handle, since programs compare them.
    pub fn handle(self) -> u64 {
        let Target { processor, xnack, sramecc, .. } = self.0;
        0x1000 | u64::from(processor.machine()) << 4 | (xnack as u64) << 2 | sramecc as u64
    }

    pub fn new(handle: u64) -> Result<Self> {
        let [xnack, sramecc] = [handle >> 2, handle].map(|bits| SETTINGS[bits as usize % SETTINGS.len()]);
        let mut all = Processor::all().map(|processor| Self(Target { xnack, sramecc, ..Target::new(processor) }));
        all.find(|isa| isa.handle() == handle).ok_or(Status::INVALID_ISA)
    }

    /// Arithmetic on halves came with the generation that brought this constant.
    pub fn has_fast_f16(self) -> bool {
        self.0.has(Feature::Inverse2pi)
    }

    /// The handle of its kind of wavefront is the number of lanes.
    pub fn wavefront(self) -> u64 {
        self.0.wave_size.lanes().into()
    }

    /// There is one calling convention, and `index` says which is meant.
    pub fn info(self, attribute: u32, index: u32) -> Answer {
        let name = format!("{PREFIX}{}\0", self.0);
        match attribute {
            // The header leaves the final zero out, but ROCm has it in and programs print the name as it comes.
            0 => dword(name.len() as u32), // NAME_LENGTH
            1 => Ok(name.into()),          // NAME
            2 => dword(1),                 // CALL_CONVENTION_COUNT
            3 | 4 if index > 0 => Err(Status::INVALID_INDEX),
            3 => dword(self.0.wave_size.lanes()), // CALL_CONVENTION_INFO_WAVEFRONT_SIZE
            4 => dword(WAVES_PER_UNIT),           // CALL_CONVENTION_INFO_WAVEFRONTS_PER_COMPUTE_UNIT
            5 => answer([false, true]),           // MACHINE_MODELS: small, large
            6 => answer([true, false]),           // PROFILES: base, full
            7 | 8 => answer([false, false, true]), // (BASE_PROFILE_)DEFAULT_FLOAT_ROUNDING_MODES: to nearest
            9 => answer(self.has_fast_f16()),     // FAST_F16_OPERATION
            12 => answer([Target::MAX_GROUP_SIZE as u16; 3]), // WORKGROUP_MAX_DIM
            13 => dword(Target::MAX_GROUP_SIZE),  // WORKGROUP_MAX_SIZE
            14 => answer([u32::MAX; 3]),          // GRID_MAX_DIM
            16 => answer(u64::from(u32::MAX)),    // GRID_MAX_SIZE
            17 => dword(32),                      // FBARRIER_MAX_SIZE
            _ => NO_SUCH_ATTRIBUTE,
        }
    }
}

pub fn wavefront_info(handle: u64, attribute: u32) -> Answer {
    Status::INVALID_WAVEFRONT.unless(matches!(handle, 32 | 64))?;
    if attribute == 0 { dword(handle as u32) } else { NO_SUCH_ATTRIBUTE }
}
