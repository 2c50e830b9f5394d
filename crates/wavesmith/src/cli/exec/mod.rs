//! `exec`.

#[cfg(preload)]
mod child;
#[cfg(preload)]
mod driver_files;
#[cfg(preload)]
mod session;
#[cfg(preload)]
mod statistics;
#[cfg(preload)]
mod tools;

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::builder::TypedValueParser;
use wavesmith::exec::Machine;
use wavesmith_emu::LaunchError;
use wavesmith_isa::{Feature, Target};

use crate::debug::Commands;
use crate::engine::Engine;
use crate::failure::{Failure, Outcome};
use crate::report::Report;
use crate::run::records::Records;
use crate::{input, output};

const EXAMPLES: &str = "\
It exits with the program's status, or 128 + N if signal N ended that. A finding turns 0 into 1, and so does
a dispatch that could not be checked or captured.

Examples:
  wavesmith exec -- ./vector_add
  wavesmith exec --mcpu gfx1030 --check -- ctest
  wavesmith exec --mcpu gfx942 --gpus 2 -- sh -c 'cmake -B build && make -C build && ctest --test-dir build'
  wavesmith exec --capture saved --kernel reduce -- ./tests && wavesmith run saved/reduce.1/launch.json
  wavesmith exec --profile gemm.html --kernel gemm --dispatch 3 -- ./app
  wavesmith exec --check --debug --on-error -- ./tests
  wavesmith exec --replace reduce=faster.s -- ./app";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group(clap::ArgGroup::new("reporting").args(["json", "sarif", "allow", "deny", "baseline", "write_baseline"]).multiple(true).requires("check")))]
#[command(group(clap::ArgGroup::new("watching").args(["profile", "trace", "debug"]).multiple(true)))]
#[command(group(clap::ArgGroup::new("choosing").args(["capture", "profile", "trace", "debug"]).multiple(true)))]
#[command(group(clap::ArgGroup::new("scripted").args(["script", "lines", "batch"]).multiple(true).requires("debug")))]
pub struct Exec {
    /// The GPU to be [default: one that the program has code for]
    #[arg(long, value_name = "TARGET")]
    mcpu: Option<String>,
    /// How many GPUs there are
    #[arg(long, value_name = "N", default_value = "1")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=Machine::MAX_GPUS.into()))]
    gpus: u32,
    /// How many compute units each has [default: as many as a real chip]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=Machine::MAX_COMPUTE_UNITS.into()).try_map(NonZeroU32::try_from))]
    compute_units: Option<NonZeroU32>,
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
    /// Stop at the start of dispatches, and take the commands of `debug`
    #[arg(long)]
    debug: bool,
    /// Capture, profile, trace or debug the kernels whose names contain this [default: all but HIP's own]
    #[arg(long, value_name = "TEXT", requires = "choosing")]
    kernel: Option<String>,
    /// Which dispatches of each of them, from 1
    #[arg(long, value_name = "N", requires = "choosing", value_delimiter = ',', default_value = "1")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    dispatch: Vec<u64>,
    /// Profile, trace or debug those dispatches instead that fault or have a finding
    #[arg(long, requires = "watching", conflicts_with_all = ["dispatch", "capture"])]
    on_error: bool,
    /// Run the kernel in this source or code object in the place of the program's own
    #[arg(long, value_name = "KERNEL=FILE", value_parser = replacement)]
    replace: Vec<(String, PathBuf)>,
    #[command(flatten)]
    commands: Commands,
    #[command(flatten)]
    records: Records,
    /// The program and its arguments
    #[arg(help_heading = None, value_name = "PROGRAM", required = true, last = true)]
    command: Vec<OsString>,
}

impl Exec {
    pub fn execute(self) -> Outcome {
        let target = self.mcpu.as_deref().map(gpu).transpose()?;
        let is_odd = self.compute_units.is_some_and(|units| units.get() % 2 == 1);
        if is_odd && target.is_some_and(|target| target.has(Feature::WorkgroupProcessors)) {
            return Err(Failure::usage("RDNA's compute units come in pairs, so `--compute-units` must be even"));
        }
        // Any word of the command may name one of its inputs.
        for input in self.command.iter().map(PathBuf::from).chain(self.program()) {
            output::protect(&input);
        }
        _ = self.report.checker()?;
        if self.report.takes_stdout() && self.stats_file() == Some(Path::new("-")) {
            return Err(Failure::usage("the findings and `--stats -` cannot both go to stdout"));
        }
        self.records.check(&self.report)?;
        if self.records.take_stdout() && self.stats_file() == Some(Path::new("-")) {
            return Err(Failure::usage("`--stats -` and a trace or a profile cannot both go to stdout"));
        }
        if self.debug && self.takes_stdout() {
            return Err(Failure::usage("the debugger writes to stdout, so nothing else can"));
        }
        output::check_all(self.stats_file().into_iter().chain(self.report.sarif.as_deref()))?;
        self.run(target)
    }

    /// The file that the command will run.
    fn program(&self) -> Option<PathBuf> {
        let name = Path::new(&self.command[0]);
        if name.components().count() > 1 {
            return Some(name.into());
        }
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    fn takes_stdout(&self) -> bool {
        self.report.takes_stdout() || self.records.take_stdout() || self.stats_file() == Some(Path::new("-"))
    }

    fn stats_file(&self) -> Option<&Path> {
        self.stats.as_ref()?.as_deref()
    }

    #[cfg(not(preload))]
    fn run(&self, _: Option<Target>) -> Outcome {
        Err(Failure::usage("`exec` needs 64-bit Linux with glibc, as ROCm's programs do"))
    }
}

fn replacement(word: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = word.split_once('=').filter(|(kernel, file)| !kernel.is_empty() && !file.is_empty());
    parts.map(|(kernel, file)| (kernel.into(), file.into())).ok_or("it takes a kernel's name, `=` and a file")
}

fn gpu(id: &str) -> Outcome<Target> {
    match input::target(id)? {
        target if !target.has(Feature::Emulated) => Err(Failure::usage(LaunchError::Target(target.processor))),
        target if target.has(Feature::GenericTarget) => {
            Err(Failure::usage(format!("{id} is a family; name one GPU of it")))
        }
        target => Ok(target),
    }
}
