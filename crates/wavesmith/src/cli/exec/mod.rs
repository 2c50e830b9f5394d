//! `exec`.

#[cfg(preload)]
mod child;
mod statistics;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wavesmith::exec::{Capture, Settings, Summary};
use wavesmith_emu::LaunchError;
use wavesmith_isa::Feature;

use crate::engine::Engine;
use crate::failure::{Failure, Outcome, tell};
use crate::report::Report;
use crate::{input, output};

const EXAMPLES: &str = "\
It exits with the program's status, or 128 + N if signal N ended that. A finding turns 0 into 1.

Examples:
  wavesmith exec -- ./vector_add
  wavesmith exec --mcpu gfx1030 --check -- ctest
  wavesmith exec --capture saved --kernel reduce -- ./tests && wavesmith run saved/reduce.1/launch.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group(clap::ArgGroup::new("reporting").args(["json", "sarif", "allow", "deny", "baseline", "write_baseline"]).multiple(true).requires("check")))]
pub struct Exec {
    /// The GPU to be [default: one that the program has code for]
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<String>,
    #[command(flatten)]
    engine: Engine,
    /// Check every kernel as it runs, and report the findings at the end
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    report: Report,
    /// Summarise each kernel at the end, on stderr or in FILE as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<Option<PathBuf>>,
    /// Save dispatches in this folder, for `run` to replay
    #[arg(long, value_name = "DIR")]
    capture: Option<PathBuf>,
    /// Capture the kernels whose names contain this [default: all but HIP's own]
    #[arg(long, value_name = "TEXT", requires = "capture")]
    kernel: Option<String>,
    /// Which dispatches of each kernel to capture, from 1
    #[arg(long, value_name = "N", requires = "capture", value_delimiter = ',', default_value = "1")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    dispatch: Vec<u64>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, last = true)]
    command: Vec<OsString>,
}

impl Exec {
    pub fn execute(self) -> Outcome {
        let target = self.mcpu.as_deref().map(gpu).transpose()?;
        _ = self.report.checker()?;
        self.stats.iter().flatten().try_for_each(|path| output::check(path))?;
        let (capture, _staging) =
            self.capture.as_deref().map(|folder| self.prepare_capture(folder)).transpose()?.unzip();
        let scratch = tempfile::Builder::new().prefix("wavesmith-").tempdir();
        let scratch = scratch.map_err(|error| output::cannot_write(&std::env::temp_dir(), error))?;
        let (checks, counts) = (self.check, self.stats.is_some());
        let journal = (checks || counts).then(|| scratch.path().into());
        let Engine { jobs, translate: translation } = self.engine;
        let settings = Settings { target, jobs, translation, checks, counts, journal, capture };

        let status = child::run(&self.command, &settings, scratch.path())?;
        let reported = self.report(scratch.path());
        if status == 0 { reported } else { Err(Failure::passed_on(status, reported.err())) }
    }

    /// The staging folder is ours to remove, since the program may be killed while it writes there.
    fn prepare_capture(&self, folder: &Path) -> Outcome<(Capture, TempDir)> {
        let failed = |error| output::cannot_write(folder, error);
        // The program may change its working folder.
        let folder = std::fs::create_dir_all(folder).and_then(|()| std::path::absolute(folder)).map_err(failed)?;
        let staging = tempfile::tempdir_in(&folder).map_err(failed)?;
        let (kernel, dispatches) = (self.kernel.clone(), self.dispatch.clone());
        Ok((Capture { folder, staging: staging.path().into(), kernel, dispatches }, staging))
    }

    fn report(&self, journal: &Path) -> Outcome {
        let summary = Summary::read(journal);
        let summary = summary.map_err(|error| Failure::input(format!("cannot read the program's reports: {error}")))?;
        match &self.stats {
            Some(Some(path)) => output::write(path, statistics::json(&summary.kernels).as_bytes())?,
            Some(None) => tell(statistics::table(&summary.kernels)),
            None => {}
        }
        if self.check { self.report.deliver(Path::new(&self.command[0]), &summary.findings) } else { Ok(()) }
    }
}

fn gpu(id: &str) -> Outcome<String> {
    match input::target(id)? {
        target if !target.has(Feature::Emulated) => Err(Failure::usage(LaunchError::Target(target.processor))),
        target if target.has(Feature::GenericTarget) => {
            Err(Failure::usage(format!("{id} is a family; name one GPU of it")))
        }
        target => Ok(target.to_string()),
    }
}

#[cfg(not(preload))]
mod child {
    use super::*;

    pub fn run(_: &[OsString], _: &Settings, _: &Path) -> Outcome<u8> {
        Err(Failure::usage("`exec` needs 64-bit Linux with glibc, as ROCm's programs do"))
    }
}
