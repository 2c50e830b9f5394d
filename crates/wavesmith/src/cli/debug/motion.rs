//! Running, and saying why it stopped.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use wavesmith::inspect::Frame;
use wavesmith_emu::{Event, Stop, WaveId, WaveState};

use super::commands::{nothing, whole_number};
use super::screen::{EVENT, paint, say};
use super::{Debugger, Parting, Reply, finding_key};
use crate::interrupt;
use crate::waves::{commas, counted, crosses};

/// How many instructions run between looks at the clock, at Ctrl-C and at what the kernel has printed.
const POLL: u32 = 1 << 12;

#[derive(Clone)]
pub enum Pace {
    Instruction {
        enters: bool,
    },
    Line {
        enters: bool,
    },
    /// To any of these addresses.
    To(Vec<u64>),
    /// To a later address than this.
    Past(u64),
    OutOfFunction,
}

/// How far one wave is to go.
pub struct Stride {
    wave: WaveId,
    pace: Pace,
    /// How many functions it was in.
    calls: usize,
    /// The line that it is to leave, after the calls of macros that lead there.
    frames: Vec<Frame>,
}

/// A depth is as in [`Debugger::depth`], and by default the innermost.
pub enum Halt {
    Arrived {
        wave: WaveId,
        depth: Option<usize>,
    },
    Breakpoint {
        wave: WaveId,
        name: String,
        depth: Option<usize>,
    },
    /// Something has come of the wave's last instruction.
    After {
        wave: WaveId,
        report: String,
    },
    Interrupted(WaveId),
    /// The wave that was being stepped has ended.
    Ended(WaveId),
    /// No wave can run. This is the last that did.
    Over(Option<WaveId>),
}

impl Debugger<'_, '_, '_> {
    pub fn greet(&mut self) {
        let (name, grid) = (self.code.name(), self.grid());
        let advice = if self.desk.prompt.is_interactive() { " `help` lists the commands." } else { "" };
        say(format!(
            "{name} on {}: grid {}, block {}.{advice}",
            self.code.target,
            crosses(grid.groups()),
            crosses(grid.group)
        ));
        _ = self.show_place_in_full("");
    }

    pub fn run(&mut self, rest: &str) -> Reply {
        nothing(rest)?;
        if self.elapsed.is_zero() {
            return self.proceed("");
        }
        say("Starting again, with fresh buffers.");
        self.desk.points.forget_hits();
        self.desk.parting = Some(Parting::Restart);
        Ok(())
    }

    pub fn proceed(&mut self, rest: &str) -> Reply {
        nothing(rest).and_then(|()| self.check_alive()).map(|()| self.resume(None))
    }

    pub fn step(&mut self, rest: &str, pace: Pace) -> Reply {
        let count = if rest.is_empty() { 1 } else { whole_number(rest)? };
        self.check_alive()?;
        let before = self.context();
        let halt = interrupt::catching(|| {
            let mut halt = Halt::Arrived { wave: self.wave()?.id(), depth: Some(self.depth) };
            for _ in 0..count {
                let Halt::Arrived { wave, depth } = halt else { break };
                self.focus_on(wave, depth);
                let is_before_macro = self.depth + 1 < self.code.frames(self.wave()?.address()).len();
                halt = match pace {
                    Pace::Line { enters: true } if is_before_macro => {
                        Halt::Arrived { wave, depth: Some(self.depth + 1) }
                    }
                    _ => self.advance(Some(self.stride(pace.clone(), self.depth)?)),
                };
            }
            Reply::Ok(halt)
        })?;
        self.report(halt, &before);
        Ok(())
    }

    pub fn until(&mut self, rest: &str) -> Reply {
        self.check_alive()?;
        let pace = if rest.is_empty() { Pace::Past(self.wave()?.address()) } else { Pace::To(self.locate(rest)?.0) };
        self.stride(pace, self.depth).map(|stride| self.resume(Some(stride)))
    }

    pub fn finish(&mut self, rest: &str) -> Reply {
        nothing(rest).and_then(|()| self.check_alive())?;
        let stride = match self.depth.checked_sub(1) {
            Some(outer) => self.stride(Pace::Line { enters: false }, outer)?,
            None if self.trails.call_depth(self.wave()?.id()) > 0 => self.stride(Pace::OutOfFunction, 0)?,
            None => return Err("this wave is in no macro or function".into()),
        };
        self.resume(Some(stride));
        Ok(())
    }

    pub fn switch_wave(&mut self, rest: &str) -> Reply {
        if !rest.is_empty() {
            let waves = self.parse_wave(rest, None)?.check(self.grid(), self.lanes() as u32)?;
            let workgroup = waves.workgroup.ok_or("name one wave, as in `wave 2` or `wave 3,1/2`")?;
            let id = WaveId { group: self.grid().group_number(workgroup), wave: waves.wave.unwrap_or(0) };
            if self.session.wave(id).is_none() {
                if self.session.has_started(id.group) {
                    return Err(format!("workgroup {} has finished", commas(workgroup)));
                }
                if self.session.stop().is_some() || !self.session.admit(id.group) {
                    return Err(format!("workgroup {} has not started, and cannot now", commas(workgroup)));
                }
                say(format!("Workgroup {} starts ahead of its turn.", commas(workgroup)));
            }
            self.focus_on(id, None);
        }
        self.show_place_in_full("")
    }

    pub fn resume(&mut self, stride: Option<Stride>) {
        let before = self.context();
        let halt = interrupt::catching(|| self.advance(stride));
        self.report(halt, &before);
    }

    fn check_alive(&self) -> Reply {
        match self.session.stop() {
            Some(Stop::Fault(_)) => Err("the kernel has faulted and cannot go on; `run` starts it again".into()),
            Some(_) => Err("the run has reached its limit; `run` starts it again".into()),
            None => self.wave().map(drop),
        }
    }

    fn stride(&self, pace: Pace, depth: usize) -> Reply<Stride> {
        let (wave, address) = self.wave().map(|wave| (wave.id(), wave.address()))?;
        if self.state_of(wave) == WaveState::Ended {
            return Err("this wave has ended; `info waves` lists the others".into());
        }
        let frames = self.code.frames(address).into_iter().take(depth + 1).collect();
        Ok(Stride { wave, pace, calls: self.trails.call_depth(wave), frames })
    }

    fn state_of(&self, wave: WaveId) -> WaveState {
        self.session.wave(wave).map_or(WaveState::Ended, |(state, _)| state)
    }

    fn focus_on(&mut self, wave: WaveId, depth: Option<usize>) {
        (self.focus, self.bookmarks) = (Some(wave), Default::default());
        let innermost = || self.code.frames(self.wave().ok()?.address()).len().checked_sub(1);
        self.depth = depth.or_else(innermost).unwrap_or(0);
    }

    /// Whether a stride ends at an address.
    fn arrival(&self, stride: &Stride, address: u64) -> Option<Halt> {
        let calls = self.trails.call_depth(stride.wave);
        let arrives = |holds: bool, depth| holds.then_some(Halt::Arrived { wave: stride.wave, depth });
        match &stride.pace {
            Pace::Instruction { enters } => arrives(*enters || calls <= stride.calls, None),
            Pace::To(addresses) => arrives(addresses.binary_search(&address).is_ok(), None),
            Pace::Past(start) => arrives(calls < stride.calls || calls == stride.calls && address > *start, None),
            Pace::OutOfFunction => arrives(calls < stride.calls, None),
            Pace::Line { enters: false } if calls > stride.calls => None,
            Pace::Line { .. } => {
                let (frames, Some(left)) = (self.code.frames(address), stride.frames.last()) else {
                    return arrives(true, Some(0));
                };
                let shared = frames.iter().zip(&stride.frames).take_while(|(new, old)| new == old);
                let depth = shared.clone().filter(|(frame, _)| frame.call.is_some()).count();
                // A line of assembly may be reached again at once, in a loop or a repetition, and that is a step.
                let is_on_same_line = shared.count() == stride.frames.len()
                    && calls == stride.calls
                    && (left.call.is_some() || self.code.is_compiled(address));
                arrives(!frames.is_empty() && !is_on_same_line, Some(depth))
            }
        }
    }

    /// Runs until there is a reason to stop. The wave in focus goes first.
    fn advance(&mut self, stride: Option<Stride>) -> Halt {
        let started = Instant::now();
        self.focus.inspect(|&wave| self.session.give_turn(wave));
        if stride.is_some() {
            self.note_stop();
        }
        let is_watching = self.arm_watches();
        let (mut arrival, mut last, mut steps) = (None, self.focus, 0u32);
        let halt = loop {
            let Some((id, address)) = self.session.due().map(|wave| (wave.id(), wave.address())) else {
                break Halt::Over(last);
            };
            if steps % POLL == 0 && self.poll(started) {
                break Halt::Interrupted(id);
            }
            let stepped = stride.as_ref().filter(|stride| stride.wave == id);
            if let Some(halt) = self.check_breakpoints(id, address, stride.is_some() && stepped.is_none()) {
                break halt;
            }
            (last, steps) = (Some(id), steps.wrapping_add(1));
            if let Some(halt) = self.execute(id, address, is_watching) {
                break halt;
            }
            let Some(stride) = &stride else { continue };
            let Some((state, next)) = self.session.wave(stride.wave).map(|(state, it)| (state, it.address())) else {
                break Halt::Ended(stride.wave);
            };
            if stepped.is_some() {
                arrival = self.arrival(stride, next);
            }
            // One that arrives by way of a barrier stops only when that lets it go.
            match (state, arrival.take_if(|_| state == WaveState::Ready)) {
                (WaveState::Ended, _) => break Halt::Ended(stride.wave),
                (_, Some(arrived)) => break self.check_breakpoints(stride.wave, next, false).unwrap_or(arrived),
                (_, None) => {}
            }
        };
        self.poll(started);
        self.elapsed += started.elapsed();
        halt
    }

    /// Says whether the user has asked to stop.
    fn poll(&mut self, started: Instant) -> bool {
        for event in self.session.messages() {
            _ = match event {
                Event::Printed { text, is_error: false } => write!(std::io::stdout(), "{text}"),
                Event::Printed { text, is_error: true } => write!(std::io::stderr(), "{text}"),
                _ => Ok(()),
            };
        }
        let is_late = self.session.dispatch().limits.time.is_some_and(|limit| self.elapsed + started.elapsed() > limit);
        if is_late && self.session.due().is_some() {
            self.session.end(Stop::TimeLimit);
        }
        interrupt::REQUESTED.load(Relaxed)
    }

    /// Runs the instruction that is due.
    fn execute(&mut self, id: WaveId, address: u64, is_watching: bool) -> Option<Halt> {
        let interest = self.trails.interest(self.code, address);
        self.session.step(is_watching || interest.is_some_and(|it| it.needs_contacts));
        if self.session.stop().is_some() {
            return Some(Halt::Over(Some(id)));
        }
        let (state, next) = self.session.wave(id).map(|(state, wave)| (state, wave.address()))?;
        if state == WaveState::Ended {
            self.trails.forget(id);
            self.stopped_at.remove(&id);
        } else if interest.is_some() {
            self.trails.follow(id, address, next, self.session.contacts());
        }

        let mut reports = self.new_findings();
        if interest.is_some_and(|it| it.is_trap) {
            reports.push(self.announce("Trap", id, address));
        }
        if is_watching {
            reports.extend(self.check_watches(id, address));
        }
        (!reports.is_empty()).then(|| Halt::After { wave: id, report: reports.join("\n") })
    }

    fn new_findings(&mut self) -> Vec<String> {
        let findings = self.session.new_findings().into_iter().filter_map(|found| self.code.finding(found));
        let fresh = findings.filter(|it| !self.desk.checker.allows(it) && self.desk.findings.insert(finding_key(it)));
        fresh.map(|finding| finding.to_coloured_string()).collect()
    }

    fn note_stop(&mut self) {
        if let Ok((id, executed)) = self.wave().map(|wave| (wave.id(), wave.executed())) {
            self.stopped_at.insert(id, executed);
        }
    }

    /// `before` is the [context](Self::context) from which the command began.
    fn report(&mut self, halt: Halt, before: &str) {
        let mut cause = String::new();
        let is_plain_step = matches!(halt, Halt::Arrived { .. });
        match halt {
            Halt::Arrived { wave, depth } => {
                self.focus_on(wave, depth);
                self.note_stop();
            }
            Halt::Breakpoint { wave, name, depth } => {
                self.focus_on(wave, depth);
                self.note_stop();
                cause = name;
            }
            Halt::After { wave, report } => {
                say(report);
                self.focus_on(wave, None);
            }
            Halt::Interrupted(wave) => {
                say("");
                self.desk.prompt.abandon_scripts();
                self.focus_on(wave, None);
                cause = "Interrupted".into();
            }
            Halt::Ended(wave) => {
                say(format!("Wave {} has ended.", self.name_of(wave)));
                match self.session.due().map(|next| next.id()) {
                    Some(next) => self.focus_on(next, None),
                    None => return self.report(Halt::Over(None), before),
                }
            }
            Halt::Over(last) => self.report_end(last),
        }
        _ = if is_plain_step && self.context() == before { self.show_place() } else { self.show_place_in_full(&cause) };
        self.show_displays();
    }

    fn report_end(&mut self, last: Option<WaveId>) {
        let findings = self.new_findings();
        findings.iter().for_each(say);
        let (culprit, is_told) = match self.session.stop() {
            Some(Stop::Fault(fault)) => {
                let wave = WaveId { group: self.grid().group_number(fault.workgroup), wave: fault.wave as u32 };
                (Some(wave), fault.cause.is_finding() && !findings.is_empty())
            }
            Some(_) => (last, false),
            None => {
                let (instructions, waves) = self.session.totals();
                let totals = format!("{} in {}", counted(instructions, "instruction"), counted(waves, "wave"));
                say(format!("{} after {totals}.", paint(EVENT, "The kernel has finished")));
                (None, true)
            }
        };
        if let Some(stop) = self.session.stop().filter(|_| !is_told) {
            let error = self.code.explain(stop, self.session.memory(), self.session.dispatch().limits);
            error.diagnostics().iter().for_each(|diagnostic| say(diagnostic.to_coloured_string()));
        }
        (self.focus, self.depth) = (None, 0);
        culprit.inspect(|&wave| self.focus_on(wave, None));
    }
}
