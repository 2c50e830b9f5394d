//! Objects as ELF files.

mod read;
mod write;

use wavesmith_isa::{Feature, Processor, Setting, Target};

use crate::{Error, Section, SectionFlags};

pub(crate) const PAGE_SIZE: u64 = 0x1000;
/// Room at address 0 for the file header and the program headers.
pub(crate) const HEADERS_SIZE: u64 = 64 + 56 * PROGRAM_HEADERS as u64;

/// The most that an object needs: a segment for each set of permissions, the tables of the loader, and the notes.
const PROGRAM_HEADERS: usize = 7;
const OS_ABI_HSA: u8 = 64;
/// The loader's base address plus the addend.
const R_RELATIVE64: u32 = 13;

/// Loaded sections with one rank share permissions, and so a segment.
pub(crate) fn segment_rank(section: &Section) -> u8 {
    u8::from(section.flags.has(SectionFlags::CODE)) + 2 * u8::from(section.flags.has(SectionFlags::WRITABLE))
}

/// By their two bits in the flags.
const SETTINGS: [Setting; 4] = [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On];

fn flags_of(target: Target, version: u8) -> u32 {
    let features = match version {
        ..=3 => {
            let bit = |setting| u32::from(matches!(setting, Setting::Any | Setting::On));
            bit(target.xnack) | bit(target.sramecc) << 1
        }
        _ => target.xnack as u32 | (target.sramecc as u32) << 2,
    };
    u32::from(target.processor.machine()) | features << 8 | u32::from(target.has(Feature::GenericTarget)) << 24
}

fn target_of(flags: u32, version: u8) -> Result<Target, Error> {
    let processor = Processor::all().find(|processor| processor.machine() == flags as u8);
    let unknown = || Error::Unsupported(format!("the code object is for an unknown processor ({:#x})", flags as u8));
    let mut target = Target::new(processor.ok_or_else(unknown)?);
    for (index, setting) in [&mut target.xnack, &mut target.sramecc].into_iter().enumerate() {
        let stated = match version {
            ..=3 => SETTINGS[2 + (flags as usize >> (8 + index) & 1)],
            _ => SETTINGS[flags as usize >> (8 + 2 * index) & 3],
        };
        if *setting != Setting::Unsupported && stated != Setting::Unsupported {
            *setting = stated;
        }
    }
    Ok(target)
}
