//! `debug`: a run that goes as far as it is told, with the habits of gdb.
//!
//! `prompt` supplies lines, and `commands` finds what each asks for. `motion` runs the kernel until one of the `points`
//! is reached, and keeps each wave's `trail`. `examine`, `listing` and `info` show what is there.

mod commands;
mod examine;
mod expression;
mod format;
mod info;
mod listing;
mod motion;
mod names;
mod points;
mod prompt;
mod screen;
mod trail;
mod watch;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use foldhash::HashMap;
use wavesmith::inspect::Code;
use wavesmith::{Checker, ErrorKind, Finding};
use wavesmith_emu::{Grid, Session, WaveId, WaveView};

use self::examine::Display;
use self::format::Type;
use self::listing::Bookmarks;
use self::names::Argument;
use self::points::Points;
use self::prompt::Prompt;
use self::trail::Trails;
use crate::failure::{Failure, Outcome, tell};
use crate::run::{Ending, Run};
use crate::waves::Waves;

const AFTER_HELP: &str = "\
`run --help` describes --arg. At the prompt, `help` lists the commands.

Examples:
  wavesmith debug examples/sum.s --grid 4 --block 256 --arg range:u32:1024 --arg zeros:u32:1
  wavesmith debug kernel.s --grid 1 --block 64 --arg in:x.npy --check --batch -e continue -e backtrace";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Debug {
    #[command(flatten)]
    run: Run,
    /// Start with the commands in this file
    #[arg(short = 'x', long, value_name = "FILE", help_heading = "Commands")]
    script: Vec<PathBuf>,
    /// Then give this command
    #[arg(short = 'e', long = "ex", value_name = "COMMAND", help_heading = "Commands")]
    commands: Vec<String>,
    /// Then quit, with status 1 if a command was wrong
    #[arg(long, help_heading = "Commands")]
    batch: bool,
}

/// The error is for the user, who may then try again.
type Reply<T = ()> = Result<T, String>;

/// What lasts when the kernel is started again.
struct Desk {
    prompt: Prompt,
    checker: Checker,
    points: Points,
    displays: Vec<Display>,
    /// The keys of the findings that this run has stopped at.
    findings: HashSet<String>,
    /// Why the commands have ended, once they have.
    parting: Option<Parting>,
}

enum Parting {
    Quit,
    Restart,
    WrongCommand,
}

struct Debugger<'d, 's, 'm> {
    session: &'d mut Session<'s>,
    code: &'d Code<'m>,
    desk: &'d mut Desk,
    arguments: Vec<Argument>,
    /// The wave that commands speak of. There is none once all have ended.
    focus: Option<WaveId>,
    /// How many calls of macros it is shown to have entered. Before the first instruction of one, that is a choice.
    depth: usize,
    /// How many instructions each wave had run when it last stopped, so that it can leave a breakpoint.
    stopped_at: HashMap<WaveId, u64>,
    trails: Trails,
    bookmarks: Bookmarks,
    /// While running.
    elapsed: Duration,
}

impl Debug {
    pub fn execute(self) -> Outcome {
        let (module, mut captured) = self.run.load()?;
        let kernel = self.run.kernel(&module, captured.as_ref())?;
        let code = Code::new(kernel, &self.run.input.path);
        let prompt = Prompt::new(&self.script, &self.commands, self.batch, &code)?;
        let (checker, (points, displays, findings)) = (self.run.report.checker()?, Default::default());
        let mut desk = Desk { prompt, checker, points, displays, findings, parting: None };
        loop {
            let mut plan = self.run.prepare(kernel, captured.as_mut())?;
            let types: Vec<_> = plan.elements().map(|element| element.map(Type::of_buffer)).collect();
            let mut drive = |session: &mut Session, bytes: &[&[u8]]| {
                Debugger::new(session, &code, &mut desk, Argument::all(kernel, bytes, &types)).converse()
            };
            let ending = self.run.perform(kernel, captured.as_ref(), &mut plan, Some(&mut drive))?;
            match desk.parting {
                Some(Parting::Restart) => desk.findings.clear(),
                Some(Parting::WrongCommand) => return Err(Failure::SILENT),
                // The launch was refused.
                None => return Ok(ending.0.map(drop)?),
                Some(Parting::Quit) if self.conclude(ending, &desk.findings)? => return self.run.deliver(kernel, plan),
                Some(Parting::Quit) => {
                    if plan.has_results() {
                        tell("The kernel had not finished, so no buffer was printed, compared or saved.");
                    }
                    // A script that asks for a comparison must not pass without it.
                    return if self.batch && plan.has_comparisons() { Err(Failure::SILENT) } else { Ok(()) };
                }
            }
        }
    }

    /// Fails as `run` would, without repeating what has been shown. Says whether the kernel finished.
    fn conclude(&self, (outcome, mut findings): Ending, shown: &HashSet<String>) -> Outcome<bool> {
        let report = &self.run.report;
        if !report.json && report.sarif.is_none() {
            findings.retain(|finding| !shown.contains(&finding_key(finding)));
        }
        let verdict = report.deliver(&self.run.input.path, &findings);
        match outcome {
            Err(error) if error.kind() != ErrorKind::Cancelled => verdict.and(Err(Failure::from(error).silenced())),
            _ if !shown.is_empty() => verdict.and(Err(Failure::SILENT)),
            _ => verdict.map(|()| outcome.is_ok()),
        }
    }
}

/// It is the same in each expansion of a macro.
fn finding_key(Finding { rule, site, .. }: &Finding) -> String {
    let place = site.location().map(|it| format!("{}:{}:{}", it.file, it.line, it.column));
    format!("{rule} {}", place.unwrap_or_else(|| site.address.to_string()))
}

impl<'d, 's, 'm> Debugger<'d, 's, 'm> {
    fn new(session: &'d mut Session<'s>, code: &'d Code<'m>, desk: &'d mut Desk, arguments: Vec<Argument>) -> Self {
        let focus = session.due().map(WaveView::id);
        let (depth, stopped_at, trails, bookmarks, elapsed) = Default::default();
        Self { session, code, desk, arguments, focus, depth, stopped_at, trails, bookmarks, elapsed }
    }

    /// Takes commands until there is a parting, and gives the time spent running.
    fn converse(mut self) -> Duration {
        if self.desk.parting.take().is_some() {
            self.resume(None);
        } else {
            self.greet();
        }
        while self.desk.parting.is_none() {
            let Some(line) = self.desk.prompt.read() else {
                self.desk.parting = Some(Parting::Quit);
                break;
            };
            let reply = self.obey(&line);
            if reply.is_err_and(|why| !self.desk.prompt.complain(why)) {
                self.desk.parting = Some(Parting::WrongCommand);
            }
        }
        self.elapsed
    }

    fn grid(&self) -> Grid {
        self.session.dispatch().grid
    }

    fn lanes(&self) -> usize {
        self.code.target.wave_size.lanes() as usize
    }

    /// Where the code object is in the device's memory.
    fn base(&self) -> u64 {
        self.session.dispatch().program.base
    }

    fn name_of(&self, wave: WaveId) -> Waves {
        Waves::only(wave, self.grid())
    }

    /// The one in focus.
    fn wave(&self) -> Reply<WaveView<'_>> {
        let wave = self.focus.and_then(|id| self.session.wave(id));
        wave.map(|(_, view)| view).ok_or_else(|| "every wave has ended; `run` starts the kernel again".into())
    }
}
