use wavesmith_asm as asm;

use crate::{Error, ErrorKind, Kernel, Module, Options, Target};

/// How to write a disassembly. Whatever it says, the result assembles again.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Disassembler(asm::Style<'static>);

impl Disassembler {
    /// The plain source, with no comments on its instructions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts each instruction's address in a comment.
    pub fn addresses(self, addresses: bool) -> Self {
        Self(asm::Style { addresses, ..self.0 })
    }

    /// Puts each instruction's words in a comment.
    pub fn encodings(self, encodings: bool) -> Self {
        Self(asm::Style { encodings, ..self.0 })
    }

    /// Writes only the code, in the style of AMD's listings, which always have addresses and encodings.
    pub fn listing(self, listing: bool) -> Self {
        Self(asm::Style { listing, ..self.0 })
    }

    /// Source that assembles to an equivalent code object.
    pub fn module(self, module: &Module) -> Result<String, Error> {
        asm::disassemble(&module.object, self.0).map_err(|error| module.bad_input(error))
    }

    /// Source for one kernel, with the functions and the data that it refers to.
    pub fn kernel(self, kernel: Kernel) -> Result<String, Error> {
        let style = asm::Style { only: kernel.described.map(|kernel| &*kernel.symbol), ..self.0 };
        asm::disassemble(&kernel.module.object, style).map_err(|error| kernel.module.bad_input(error))
    }

    /// Source for bare instructions, which are for the target in `options`.
    pub fn raw(self, code: &[u8], options: &Options) -> Result<String, Error> {
        let needed = || Error::plain(ErrorKind::Request, "bare instructions do not say what target they are for");
        let Target(mut target) = options.target.ok_or_else(needed)?;
        target.wave_size = options.wave_size().unwrap_or(target.wave_size);
        asm::disassemble_raw(code, target, self.0).map_err(|error| Error::plain(ErrorKind::Input, error))
    }
}

/// Disassembles bare instructions for the target in `options`.
pub fn disassemble_raw(code: &[u8], options: &Options) -> Result<String, Error> {
    Disassembler::new().raw(code, options)
}
