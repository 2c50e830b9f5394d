//! `as` and `dis`.

use std::path::PathBuf;

use wavesmith::{Disassembler, Hsail};

use crate::failure::{Failure, Outcome};
use crate::input::{self, Input};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wavesmith as kernel.s --mcpu gfx90a -o kernel.hsaco\n  \
                        wavesmith as gemm.s -I include --defsym TILE=32 -c -o gemm.o")]
pub struct Assemble {
    #[command(flatten)]
    input: Input,
    /// Where to write it
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    /// Write a relocatable object, for a linker
    #[arg(short = 'c', conflicts_with = "raw")]
    relocatable: bool,
    /// Write only the bytes of .text
    #[arg(long)]
    raw: bool,
}

impl Assemble {
    pub fn execute(self) -> Outcome {
        let module = self.input.load(None, |options| options.relocatable(self.relocatable).source_lines(false))?;
        if self.raw && module.text().is_empty() && module.kernels().len() > 0 {
            Err(Failure::input("`--raw` writes only `.text`, and the kernels are in other sections"))
        } else if self.raw {
            output::write(&self.output, module.text())
        } else {
            output::write(&self.output, &module.to_bytes()?)
        }
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wavesmith dis kernel.hsaco -o kernel.s\n  wavesmith dis librocrand.so --mcpu gfx1030 --kernel NAME"
)]
pub struct Disassemble {
    #[command(flatten)]
    input: Input,
    /// Where to write it
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The input is bare instructions
    #[arg(long, requires = "mcpu", conflicts_with_all = ["kernel", "index"])]
    raw: bool,
    /// Write only this kernel, with the functions and data that it refers to
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Put each instruction's address in a comment
    #[arg(long)]
    addresses: bool,
    /// Put each instruction's words in a comment
    #[arg(long)]
    encodings: bool,
    /// Write only the code, in the style of AMD's listings
    #[arg(long)]
    listing: bool,
}

impl Disassemble {
    pub fn execute(self) -> Outcome {
        output::protect(&self.input.path);
        let disassembler =
            Disassembler::new().addresses(self.addresses).encodings(self.encodings).listing(self.listing);
        let text = if self.raw {
            disassembler.raw(&input::read(&self.input.path)?, &self.input.options()?)?
        } else if input::is_brig(&self.input.path) {
            Hsail::load(&self.input.path)?.to_string()
        } else {
            let name = self.kernel.as_deref();
            let module = self.input.load(name, |options| options.relocatable(true).source_lines(false))?;
            if name.is_some() { disassembler.kernel(module.kernel(name)?) } else { disassembler.module(&module) }?
        };
        output::write(&self.output, text.as_bytes())
    }
}
