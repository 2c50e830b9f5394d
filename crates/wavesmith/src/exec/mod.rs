//! What `wavesmith exec` and the library that it preloads share. None of this is part of the API.

mod journal;
mod launch_file;
mod record;
mod replay;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wavesmith_diagnostics::printable;
use wavesmith_emu::{Limits, Memory, Stop};

pub use self::journal::{Journal, Summary, Totals};
pub use self::launch_file::{Buffer, LaunchFile};
pub use self::replay::Replay;
use crate::check::places::Places;
pub use crate::check::places::demangled;
use crate::explain::explain;
use crate::{Kernel, Module, Options, Site, Translation};

/// What the command line asked for. It goes to every process below `exec` in one variable of the environment.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub target: Option<String>,
    pub jobs: Option<NonZeroUsize>,
    #[serde(with = "TranslationNames")]
    pub translation: Translation,
    pub checks: bool,
    /// Whether each dispatch is to go in the journal.
    pub counts: bool,
    pub journal: Option<PathBuf>,
    pub capture: Option<Capture>,
}

/// It keeps serde out of the API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Translation")]
enum TranslationNames {
    Never,
    Hot,
    Always,
}

#[derive(Serialize, Deserialize)]
pub struct Capture {
    pub folder: PathBuf,
    /// Where a capture lies until it is whole.
    pub staging: PathBuf,
    /// A part of the name.
    pub kernel: Option<String>,
    /// Which of a kernel's dispatches, from 1.
    pub dispatches: Vec<u64>,
}

impl Settings {
    pub const VARIABLE: &str = "WAVESMITH_EXEC";

    /// The defaults, if the library was preloaded by hand.
    pub fn inherited() -> Self {
        std::env::var(Self::VARIABLE).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    pub fn translation(&self) -> wavesmith_emu::Translation {
        self.translation.for_emulator()
    }
}

/// A kernel that a runtime has loaded, for saying what happened in it.
pub struct Narrator<'a> {
    module: Module,
    kernel: &'a wavesmith_object::Kernel,
}

impl<'a> Narrator<'a> {
    pub fn new(file: &[u8], kernel: &'a wavesmith_object::Kernel) -> Self {
        Self { module: Module::from_bytes(file, &Options::new()).expect("the runtime has read it already"), kernel }
    }

    fn kernel(&self) -> Kernel<'_> {
        Kernel { module: &self.module, described: Some(self.kernel) }
    }

    /// With colours, and the line of source if there is debug information.
    pub fn stop(&self, stop: &Stop, memory: &Memory) -> String {
        let site = match stop {
            Stop::Fault(fault) => Some(Site::new(&Places::of(&self.module), 0, fault.address, None)),
            _ => None,
        };
        let place = site.as_ref().and_then(Site::location).map(|it| format!("{}:{}:{}: ", it.file, it.line, it.column));
        let error = explain(stop, self.kernel(), memory, Limits::default());
        printable(&place.unwrap_or_default()) + &error.diagnostics()[0].to_coloured_string()
    }
}
