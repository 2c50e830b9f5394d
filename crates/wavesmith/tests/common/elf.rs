//! Assembles with the binary, and reads the result with an ELF reader that is not the product's own.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object as _, ObjectSection as _, ObjectSymbol as _, RelocationFlags, RelocationTarget};

use super::wavesmith;

pub struct Elf(pub Vec<u8>);

/// `command` is `as` or `mc`, with its flags.
pub fn assembled(command: &str, source: &str) -> Elf {
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::write(folder.path().join("in.s"), source).unwrap();
    wavesmith(&format!("{command} in.s -o out")).in_folder(folder.path()).succeeds();
    Elf(std::fs::read(folder.path().join("out")).unwrap())
}

impl Elf {
    pub fn file(&self) -> ElfFile64<'_, LittleEndian> {
        ElfFile64::parse(&*self.0).unwrap()
    }

    pub fn bytes(&self, section: &str) -> &[u8] {
        self.file().section_by_name(section).unwrap_or_else(|| panic!("no {section}")).data().unwrap()
    }

    pub fn hex(&self, section: &str) -> String {
        hex::encode(self.bytes(section))
    }

    /// The bytes for the OS and its version, and the flags.
    pub fn identity(&self) -> (u8, u8, u32) {
        (self.0[7], self.0[8], u32::from_le_bytes(*self.0[48..].first_chunk().unwrap()))
    }

    /// Each as `offset: type symbol+addend`.
    pub fn relocations(&self, section: &str) -> Vec<String> {
        let file = self.file();
        let describe = |(offset, relocation): (u64, object::Relocation)| {
            let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index)) =
                (relocation.flags(), relocation.target())
            else {
                panic!("{relocation:?}")
            };
            let symbol = file.symbol_by_index(index).unwrap();
            let home = || file.section_by_index(symbol.section_index().unwrap()).unwrap().name().unwrap();
            let name = Some(symbol.name().unwrap()).filter(|name| !name.is_empty()).unwrap_or_else(home);
            format!("{offset}: {} {name}{:+}", r_type.0, relocation.addend())
        };
        file.section_by_name(section).unwrap().relocations().map(describe).collect()
    }
}
