//! A code object, loaded into device memory.

use wavesmith_isa::{Inst, Target};
use wavesmith_object::{Binding, Object, SectionFlags};

use crate::dispatch::LaunchError;
use crate::fault::Cause;
use crate::memory::Memory;

/// Compilers widen scalar loads past the end of their data, which is harmless where memory comes in pages.
const PADDING: usize = 64;

pub struct Program {
    /// The device address of the object's address 0.
    pub(crate) base: u64,
    /// Each code section's address in the object, and its bytes. A kernel cannot change them.
    code: Vec<(u64, Vec<u8>)>,
    pub(crate) formats: Vec<String>,
}

impl Program {
    pub fn load(object: &Object, memory: &Memory) -> Result<Self, LaunchError> {
        let base = memory.free_address();
        let loaded = || object.sections.iter().filter(|section| section.flags.has(SectionFlags::LOADED));
        let end = loaded().map(|section| section.address + section.size()).max().unwrap_or(0) as usize;
        let mut image = vec![0; end.next_multiple_of(PADDING)];
        for section in loaded() {
            let bytes = &mut image[section.address as usize..][..section.data.len()];
            bytes.copy_from_slice(&section.data);
            for relocation in &section.relocations {
                let symbol = &object.symbols[relocation.symbol];
                let address = match (object.value_of(symbol), symbol.binding) {
                    (Some(value), _) if matches!(symbol.definition, wavesmith_object::Definition::Absolute(_)) => value,
                    (Some(value), _) => base.wrapping_add(value),
                    (None, Binding::Weak) => 0,
                    (None, _) => return Err(LaunchError::Undefined(symbol.name.clone())),
                };
                let (field, place) =
                    (&mut bytes[relocation.offset as usize..], base + section.address + relocation.offset);
                relocation.kind.apply(field, place, address.wrapping_add_signed(relocation.addend));
            }
        }

        // Linkers put writable sections last.
        let writable = loaded().filter(|section| section.flags.has(SectionFlags::WRITABLE));
        let split = writable.map(|section| section.address as usize & !7).min().unwrap_or(image.len());
        memory.place("the program's code and constants", base, &image[..split], false);
        if split < image.len() {
            memory.place("the program's variables", base + split as u64, &image[split..], true);
        }
        let code = loaded().filter(|section| section.flags.has(SectionFlags::CODE));
        let code =
            code.map(|section| (section.address, image[section.address as usize..][..section.data.len()].to_vec()));
        Ok(Self { base, code: code.collect(), formats: object.printf_formats() })
    }

    /// The instruction at a device address.
    pub(crate) fn instruction(&self, address: u64, target: Target) -> Result<Inst, Cause> {
        let within = |(start, bytes): &'_ (u64, Vec<u8>)| {
            let offset = usize::try_from(address.checked_sub(self.base + start)?).ok()?;
            let rest = bytes.get(offset..).filter(|_| address.is_multiple_of(4))?;
            let word = u32::from_le_bytes(*rest.first_chunk()?);
            Some(Inst::decode(rest, target).map_err(|error| Cause::Undecodable { error, word }))
        };
        self.code.iter().find_map(within).unwrap_or(Err(Cause::OutsideCode))
    }
}
