//! The flags that every command has for reading its input.

use std::path::{Path, PathBuf};

use wavesmith::{Module, Options};

use crate::failure::{Failure, Outcome, tell};

#[derive(clap::Args)]
pub struct Input {
    /// A source file or a code object
    #[arg(value_name = "IN")]
    pub path: PathBuf,
    /// The target, such as gfx900 or gfx90a:xnack-, unless the input names it
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<String>,
    /// Use waves of 64 lanes on RDNA
    #[arg(long)]
    wave64: bool,
    /// Search this folder for included files
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Define a symbol before the first line
    #[arg(long, value_name = "NAME=VALUE", value_parser = definition)]
    defsym: Vec<(String, i64)>,
}

/// An integer in decimal, or in hexadecimal or binary after `0x` or `0b`.
pub fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (10, digits),
    };
    u64::from_str_radix(digits, radix).ok().map(|magnitude| sign * i128::from(magnitude))
}

pub fn definition(text: &str) -> Result<(String, i64), &'static str> {
    let parsed = text.split_once('=').and_then(|(name, value)| Some((name.into(), integer(value)? as i64)));
    parsed.ok_or("expected a name, `=` and an integer")
}

pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    std::fs::read(path).map_err(|error| Failure::input(format!("{}: {error}", path.display())))
}

impl Input {
    pub fn options(&self) -> Outcome<Options> {
        let mut options = self.include.iter().fold(Options::new().wave64(self.wave64), Options::include_dir);
        if let Some(target) = &self.mcpu {
            options = options.target(target.parse()?);
        }
        Ok(self.defsym.iter().fold(options, |options, (name, value)| options.define(name, *value)))
    }

    pub fn load(&self, adjust: impl FnOnce(Options) -> Options) -> Outcome<Module> {
        let module = Module::load(&self.path, &adjust(self.options()?))?;
        module.warnings().iter().for_each(|warning| tell(warning.to_coloured_string()));
        Ok(module)
    }
}
