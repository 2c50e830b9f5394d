//! `extract`.

use std::path::PathBuf;

use wavesmith_object::container::{self, Embedded};

use crate::failure::{Failure, Outcome};
use crate::{input, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wavesmith extract librocrand.so -o objects\n  \
                        wavesmith extract vector_add --mcpu gfx90a -o objects")]
pub struct Extract {
    /// A host program or library, a static archive, or an offload bundle
    #[arg(value_name = "IN")]
    path: PathBuf,
    /// The folder to write to, which is made if need be
    #[arg(short, value_name = "DIR")]
    output: PathBuf,
    /// Write only the code objects for this target
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<String>,
}

impl Extract {
    pub fn execute(self) -> Outcome {
        let target = self.mcpu.as_deref().map(input::target).transpose()?;
        let failure = |why: &dyn std::fmt::Display| Failure::input(format!("{}: {why}", self.path.display()));
        let bytes = input::read(&self.path)?;
        let found = container::extract(&bytes).map_err(|error| failure(&error))?;
        let is_wanted =
            |it: &Embedded| target.is_none_or(|asked| it.target().is_ok_and(|target| asked.agrees_with(target)));
        let wanted = found.iter().enumerate().filter(|(_, it)| is_wanted(it));
        let named: Vec<_> =
            wanted.map(|(index, it)| (self.output.join(format!("{index}.{}.hsaco", it.target_id())), it)).collect();
        if named.is_empty() {
            return Err(failure(&"it has no code object for that target; `wavesmith info` lists those that it has"));
        }

        let is_new = !self.output.exists();
        std::fs::create_dir_all(&self.output).map_err(|error| output::cannot_write(&self.output, error))?;
        let files: Vec<_> = named.iter().map(|(path, it)| (path.as_path(), vec![&*it.bytes])).collect();
        output::write_all(&files).inspect_err(|_| _ = is_new.then(|| std::fs::remove_dir(&self.output)))?;
        output::print(named.iter().map(|(path, _)| format!("{}\n", path.display())).collect::<String>().as_bytes())
    }
}
