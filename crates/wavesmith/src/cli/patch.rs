//! `patch`.

use std::path::PathBuf;

use wavesmith::{Options, Patch};
use wavesmith_diagnostics::printable;

use crate::failure::{Outcome, tell};
use crate::{input, output};

const EXAMPLES: &str = "\
Examples:
  wavesmith dis app --kernel NAME -o kernel.s
  wavesmith patch app kernel.s -o app.patched";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Command {
    /// A program, a library, an archive, an offload bundle or a code object
    #[arg(value_name = "IN")]
    path: PathBuf,
    /// The changed kernels, as a source or a code object
    #[arg(value_name = "PATCH")]
    patch: PathBuf,
    /// Where to write the copy
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    /// Of the code objects in IN, the one with this number in `info`, if the patch fits several
    #[arg(long, value_name = "N")]
    index: Option<usize>,
    /// The target, unless the patch names it
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<String>,
    /// Search this folder for included files
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
}

impl Command {
    pub fn execute(self) -> Outcome {
        output::protect(&self.path);
        output::protect(&self.patch);
        let mut options = self.include.iter().fold(Options::new(), Options::include_dir);
        if let Some(target) = &self.mcpu {
            options = options.target(target.parse()?);
        }
        let patch = Patch::load(&self.patch, &options)?;
        input::admit(patch.module());
        output::check(&self.output)?;
        let patched = patch.apply(&self.path, self.index)?;
        output::write_like(&self.output, &patched.bytes, &self.path)?;
        let kernels = match &Vec::from_iter(patch.module().kernels())[..] {
            [only] => format!("`{}`", printable(only.name())),
            all => format!("{} kernels", all.len()),
        };
        tell(format!("replaced {kernels} in code object {} ({})", patched.index, patch.module().target()));
        Ok(())
    }
}
