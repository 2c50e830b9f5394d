use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use wavesmith_isa::{self as isa, Processor, TargetError};

use crate::{Error, ErrorKind};

/// A GPU to assemble for. It is parsed from, and displays as, a target id such as `gfx900` or `gfx90a:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target(pub(crate) isa::Target);

impl FromStr for Target {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        id.to_ascii_lowercase().parse().map(Self).map_err(|error| {
            let mut diagnostic = wavesmith_diagnostics::Diagnostic::error(TargetError::to_string(&error));
            if let TargetError::UnknownProcessor(name) = &error {
                let nearest = wavesmith_diagnostics::nearest(name, Processor::all().map(Processor::name));
                diagnostic.help.extend(nearest.map(|nearest| format!("did you mean `{nearest}`?")));
            }
            Error::new(ErrorKind::Request, [diagnostic])
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How to read a source.
///
/// ```
/// use wavesmith::{Module, Options};
///
/// let options = Options::new().target("gfx90a:xnack-".parse()?).define("UNROLL", 4);
/// let module = Module::assemble(".rept UNROLL\n v_add_f32 v0, v0, v1\n.endr", &options)?;
/// assert_eq!(module.text().len(), 16);
/// # Ok::<(), wavesmith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) target: Option<Target>,
    pub(crate) wave64: bool,
    pub(crate) definitions: Vec<(String, i64)>,
    pub(crate) include_dirs: Vec<PathBuf>,
    pub(crate) version: Option<u8>,
    pub(crate) index: Option<usize>,
    pub(crate) relocatable: bool,
    pub(crate) forget_lines: bool,
    pub(crate) skips_optimiser: bool,
}

impl Options {
    /// The defaults, under which a source must name its own target.
    pub fn new() -> Self {
        Self::default()
    }

    /// The target. If the input names one too, they must agree.
    pub fn target(mut self, target: Target) -> Self {
        self.target = Some(target);
        self
    }

    /// Waves of 64 lanes, on a target that would otherwise have 32.
    pub fn wave64(mut self, wave64: bool) -> Self {
        self.wave64 = wave64;
        self
    }

    /// Defines a symbol before the first line.
    pub fn define(mut self, name: impl Into<String>, value: i64) -> Self {
        self.definitions.push((name.into(), value));
        self
    }

    /// Adds a folder for `.include` and `.incbin` to search. A source given as a string can read files only if there
    /// is one.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(folder.into());
        self
    }

    /// The version of the code object format, from 2 to 6, for a source that does not give one.
    pub fn version(mut self, version: u8) -> Self {
        self.version = Some(version);
        self
    }

    /// Of the code objects in a host binary or a bundle, reads only the one with this [index](crate::Module::index).
    pub fn index(mut self, index: usize) -> Self {
        self.index = Some(index);
        self
    }

    /// Makes an object for a linker, which may leave symbols undefined and cannot be run.
    pub fn relocatable(mut self, relocatable: bool) -> Self {
        self.relocatable = relocatable;
        self
    }

    /// Whether to remember each instruction's line, so that a fault can show it. On by default; off is faster.
    pub fn source_lines(mut self, remember: bool) -> Self {
        self.forget_lines = !remember;
        self
    }

    /// Whether to optimise HSAIL. On by default.
    pub fn optimise(mut self, optimise: bool) -> Self {
        self.skips_optimiser = !optimise;
        self
    }

    pub(crate) fn target_and_wave_size(&self) -> Option<isa::Target> {
        self.target
            .map(|Target(target)| isa::Target { wave_size: self.wave_size().unwrap_or(target.wave_size), ..target })
    }

    pub(crate) fn wave_size(&self) -> Option<isa::WaveSize> {
        self.wave64.then_some(isa::WaveSize::Wave64)
    }
}
