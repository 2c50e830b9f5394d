//! Runs each dispatch as `exec` has asked, and reports on it.

use std::fmt::Display;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;

use wavesmith::exec::{Journal, Narrator, Settings, demangled};
use wavesmith_diagnostics::{Diagnostic, Severity, Style};
use wavesmith_emu::{Dispatch, Entry, LaunchError, Memory, Stop};
use wavesmith_isa::Target;
use wavesmith_object::Kernel;

use crate::capture::Capturer;
use crate::target;

pub fn say(severity: Severity, message: impl Display) {
    tell(Diagnostic::new(severity, message.to_string()).render(Style::Colour));
}

fn tell(report: impl Display) {
    _ = anstream::stderr().write_all(format!("{report}\n").as_bytes());
}

fn lost(error: &std::io::Error) {
    say(Severity::Error, format!("cannot report to `wavesmith exec`: {error}"));
}

/// Whether it is one that HIP copies and fills memory with, and that its users can neither mend nor care about.
pub fn is_hips_own(kernel: &Kernel) -> bool {
    kernel.name.starts_with("__amd_rocclr_")
}

pub struct Gpu {
    target: Target,
    threads: NonZeroUsize,
    settings: Settings,
    journal: Option<Journal>,
    capturer: Option<Capturer>,
}

impl Gpu {
    pub fn new() -> Self {
        let mut settings = Settings::inherited();
        let journal = settings.journal.as_deref().and_then(|folder| Journal::open(folder).inspect_err(lost).ok());
        Self {
            target: target::choose(settings.target.as_deref().and_then(|id| id.parse().ok())),
            threads: settings.jobs.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN),
            capturer: settings.capture.take().map(Capturer::new),
            settings,
            journal,
        }
    }
}

impl wavesmith_hsa::Device for Gpu {
    fn target(&self) -> Target {
        self.target
    }

    fn run(&self, file: &Arc<[u8]>, dispatch: Dispatch, memory: &Memory) -> Result<Option<Stop>, LaunchError> {
        let Entry::Queued { kernel, packet } = dispatch.entry else { unreachable!("a runtime has only queues") };
        self.capturer.as_ref().inspect(|capturer| capturer.offer(file, &dispatch, kernel, packet, memory));
        let checks = self.settings.checks && !is_hips_own(kernel);
        let dispatch = Dispatch { threads: self.threads, translation: self.settings.translation(), checks, ..dispatch };
        let statistics = dispatch.run(memory, &mut |_| {}).inspect_err(|error| {
            say(Severity::Error, format!("cannot launch `{}`: {error}", demangled(&kernel.name)));
        })?;
        if let Some(journal) = &self.journal {
            let counted = if self.settings.counts { journal.ran(&kernel.name, &statistics) } else { Ok(()) };
            let found = statistics.findings.iter().try_for_each(|finding| journal.found(file, finding));
            _ = counted.and(found).inspect_err(lost);
        }
        match &statistics.stop {
            // `exec` will report it with the other findings.
            Some(Stop::Fault(fault)) if fault.cause.is_finding() && checks => {}
            Some(stop) => tell(Narrator::new(file, kernel).stop(stop, memory)),
            None => {}
        }
        Ok(statistics.stop)
    }
}
