//! `compare`.

use std::path::{Path, PathBuf};

use wavesmith_diagnostics::Source;
use wavesmith_profile::{Comparison, Saved};

use crate::failure::{Failure, Outcome};
use crate::{input, output};

const EXAMPLES: &str = "\
Examples:
  wavesmith run kernel.s --grid 4 --block 256 --profile before.json
  wavesmith compare before.json after.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Compare {
    /// A profile in JSON
    before: PathBuf,
    /// Another
    after: PathBuf,
    /// Print every difference, as one JSON object
    #[arg(long)]
    json: bool,
}

fn read(path: &Path) -> Outcome<Saved> {
    let source = Source::from_bytes(path.display().to_string(), input::read(path)?);
    Saved::parse(source.text()).map_err(|why| Failure::input(format!("{}: {why}", source.name())))
}

impl Compare {
    pub fn execute(self) -> Outcome {
        let comparison = Comparison::new(&read(&self.before)?, &read(&self.after)?);
        let text = if self.json { output::json(&comparison.to_json()) } else { comparison.to_string() };
        output::print(text.as_bytes())
    }
}
