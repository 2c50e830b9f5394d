//! `--trace` and `--profile`, which look on at a run and are written however it ends.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wavesmith::inspect::{Code, Ready};
use wavesmith::{Error, Finding, Kernel, Statistics};
use wavesmith_emu::{self as emu, Grid, LaunchError, Session, Spectator};

use crate::failure::{Failure, Outcome, tell};
use crate::profile::{Profile, Tally};
use crate::report::Report;
use crate::trace::{Format, Trace};
use crate::waves::Waves;
use crate::{interrupt, output};

/// Takes a run step by step, and gives the time that it spent running. It gets the bytes of each argument.
pub type Driver<'a> = &'a mut dyn FnMut(&mut Session, &[&[u8]]) -> Duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Trace and profile")]
pub struct Records {
    /// Write each instruction and what it changed; `-` is stdout
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Which waves to trace: `3,1/0` is wave 0 of workgroup (3, 1, 0), and either part may be `all` [default: 0/0]
    #[arg(long, value_name = "WORKGROUP[/WAVE]", requires = "trace")]
    trace_waves: Vec<Waves>,
    /// [default: json if FILE ends in .json or .jsonl, or else text]
    #[arg(long, value_name = "FORMAT", requires = "trace")]
    trace_format: Option<Format>,
    /// Write a page of counts: executions, active lanes, bank conflicts and coalescing. FILE.json gets them as JSON
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

pub struct Recording<'a> {
    kernel: Kernel<'a>,
    input: &'a Path,
    trace: Option<Trace<'a>>,
    profile: Option<(&'a Path, Tally)>,
    /// A trace of several workgroups is in the same order every time only if there is one thread.
    wants_one_thread: bool,
    grid: Grid,
    dynamic_lds: u32,
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json") || it.eq_ignore_ascii_case("jsonl"))
}

impl Records {
    pub fn check(&self, report: &Report) -> Outcome {
        if self.trace.is_some() && self.trace == self.profile {
            return Err(Failure::usage("`--trace` and `--profile` cannot go to the same place"));
        }
        if self.take_stdout() && report.takes_stdout() {
            return Err(Failure::usage("the findings go to stdout, so a trace or a profile cannot"));
        }
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.trace.iter().chain(&self.profile)
    }

    pub fn take_stdout(&self) -> bool {
        self.paths().any(|path| path == Path::new("-"))
    }

    pub fn start<'a>(&'a self, kernel: Kernel<'a>, input: &'a Path, grid: Grid) -> Outcome<Recording<'a>> {
        let start_trace = |path| {
            let code = Code::new(kernel, input);
            let check = |waves: &Waves| waves.check(grid, code.target.wave_size.lanes()).map_err(Failure::usage);
            let format = self.trace_format.unwrap_or(if is_json(path) { Format::Json } else { Format::Text });
            Trace::start(path, format, self.trace_waves.iter().map(check).collect::<Outcome<_>>()?, &code)
        };
        let is_elsewhere = |it: &Waves| it.workgroup.is_none() || it.workgroup != self.trace_waves[0].workgroup;
        Ok(Recording {
            kernel,
            input,
            trace: self.trace.as_deref().map(start_trace).transpose()?,
            profile: self.profile.as_deref().map(|path| (path, Tally::default())),
            wants_one_thread: self.trace_waves.iter().any(is_elsewhere),
            grid,
            dynamic_lds: 0,
        })
    }
}

impl Recording<'_> {
    pub fn run(&mut self, mut ready: Ready, driver: Option<Driver>) -> Result<emu::Statistics, LaunchError> {
        self.dynamic_lds = ready.dispatch.dynamic_lds;
        let audience = || {
            let tracer = self.trace.as_ref().map(|trace| trace.tracer(Code::new(self.kernel, self.input), self.grid));
            let counter = self.profile.as_ref().map(|(_, tally)| tally.counter());
            let all = [tracer.map(|it| Box::new(it) as Box<dyn Spectator>), counter.map(|it| Box::new(it) as _)];
            all.into_iter().flatten().collect()
        };
        match driver {
            Some(drive) => {
                ready.dispatch.threads = NonZeroUsize::MIN;
                ready
                    .dispatch
                    .debug(&audience, ready.memory, ready.report, &mut |session| drive(session, &ready.arguments))
            }
            None if self.trace.is_none() && self.profile.is_none() => ready.run(),
            None => {
                ready.dispatch.cancelled = Some(&interrupt::REQUESTED);
                if self.wants_one_thread {
                    ready.dispatch.threads = NonZeroUsize::MIN;
                }
                interrupt::catching(|| ready.dispatch.run_before(&audience, ready.memory, ready.report))
            }
        }
    }

    /// There are no `findings` unless the run was checked. If it never started, nothing is written.
    pub fn finish(self, outcome: &Result<Statistics, Error>, findings: Option<Vec<&Finding>>) -> Outcome {
        let Some(statistics) = outcome.as_ref().map_or_else(Error::statistics, Some) else { return Ok(()) };
        let traced = self.trace.map_or(Ok(()), |trace| trace.finish(statistics.waves));
        let Some((path, tally)) = self.profile else { return traced };
        let code = Code::new(self.kernel, self.input);
        let profile = Profile {
            stop: outcome.as_ref().err(),
            findings,
            ..Profile::new(&code, tally, (self.grid, self.dynamic_lds), statistics.waves)
        };
        output::write(path, if is_json(path) { profile.to_json() } else { profile.to_html() }.as_bytes())?;
        tell(profile.summary());
        traced
    }
}
