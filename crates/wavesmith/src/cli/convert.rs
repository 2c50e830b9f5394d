//! `as` and `dis`.

use std::path::PathBuf;

use crate::failure::Outcome;
use crate::input::{self, Input};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith as kernel.s --mcpu gfx90a -o kernel.hsaco")]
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
        let module = self.input.load(|options| options.relocatable(self.relocatable).source_lines(false))?;
        if self.raw {
            output::write(&self.output, module.text())
        } else {
            output::write(&self.output, &module.to_bytes()?)
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith dis kernel.hsaco -o kernel.s")]
pub struct Disassemble {
    #[command(flatten)]
    input: Input,
    /// Where to write it
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The input is bare instructions
    #[arg(long, requires = "mcpu")]
    raw: bool,
}

impl Disassemble {
    pub fn execute(self) -> Outcome {
        let text = match self.raw {
            true => wavesmith::disassemble_raw(&input::read(&self.input.path)?, &self.input.options()?)?,
            false => self.input.load(|options| options.relocatable(true).source_lines(false))?.disassemble()?,
        };
        output::write(&self.output, text.as_bytes())
    }
}
