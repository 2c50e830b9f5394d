use std::path::Path;
use std::sync::Arc;

use wavesmith_asm::{self as asm, Files, LineTable, SearchPath};
use wavesmith_diagnostics::{self as diagnostics, Source};
use wavesmith_isa::Feature;
use wavesmith_object::{self as object, Object};

use crate::{Diagnostic, Error, ErrorKind, Kernel, Options, Target};

/// A code object in memory.
#[derive(Clone, Debug)]
pub struct Module {
    name: String,
    pub(crate) object: Object,
    kernels: Vec<object::Kernel>,
    pub(crate) lines: LineTable,
    warnings: Vec<Diagnostic>,
}

fn bad_input(name: &str, problem: impl std::fmt::Display) -> Error {
    Error::plain(ErrorKind::Input, format!("{name}: {problem}"))
}

/// Disassembles bare instructions for the target in `options`.
pub fn disassemble_raw(code: &[u8], options: &Options) -> Result<String, Error> {
    let needed = || Error::plain(ErrorKind::Request, "bare instructions do not say what target they are for");
    let Target(mut target) = options.target.ok_or_else(needed)?;
    target.wave_size = options.wave_size().unwrap_or(target.wave_size);
    asm::disassemble_raw(code, target).map_err(|error| Error::plain(ErrorKind::Input, error))
}

impl Module {
    /// Assembles a source.
    pub fn assemble(source: &str, options: &Options) -> Result<Self, Error> {
        Self::from_source(&Source::new("<source>", source), options, !options.include_dirs.is_empty())
    }

    /// Reads a code object.
    pub fn from_bytes(bytes: &[u8], options: &Options) -> Result<Self, Error> {
        Self::from_elf("<code object>", bytes, options)
    }

    /// Reads a file that is either a code object or a source.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        let bytes = std::fs::read(path).map_err(|error| bad_input(&name, error))?;
        if Object::is_elf(&bytes) {
            return Self::from_elf(&name, &bytes, options);
        }
        Self::from_source(&Source::from_bytes(name, bytes), options, true)
    }

    fn from_source(source: &Arc<Source>, options: &Options, may_read_files: bool) -> Result<Self, Error> {
        let search_path = SearchPath(&options.include_dirs);
        let options = asm::Options {
            target: options.target.map(|target| target.0),
            wave_size: options.wave_size(),
            definitions: &options.definitions,
            files: may_read_files.then_some(&search_path as &dyn Files),
            link: !options.relocatable,
            line_table: !options.forget_lines,
            ..asm::Options::default()
        };
        let outcome = asm::assemble(source, &options);
        let Some(assembled) = outcome.assembled else { return Err(Error::new(ErrorKind::Input, outcome.diagnostics)) };
        let warnings = outcome.diagnostics.into_iter().map(Diagnostic).collect();
        Ok(Self { lines: assembled.lines, warnings, ..Self::from_object(source.name(), assembled.object)? })
    }

    fn from_elf(name: &str, bytes: &[u8], options: &Options) -> Result<Self, Error> {
        let mut object = Object::parse(bytes).map_err(|error| bad_input(name, error))?;
        if let Some(Target(asked)) = options.target.filter(|asked| !asked.0.agrees_with(object.target)) {
            return Err(bad_input(
                name,
                format!("the code object is for {}, but the target is {asked}", object.target),
            ));
        }
        if object.target.has(Feature::Wave32) {
            object.target.wave_size = options.wave_size().unwrap_or(object.target.wave_size);
        }
        if !options.relocatable {
            object = object.link().map_err(|error| bad_input(name, error))?;
        }
        Self::from_object(name, object)
    }

    fn from_object(name: &str, object: Object) -> Result<Self, Error> {
        let kernels = object.kernels().map_err(|error| bad_input(name, error))?;
        Ok(Self { name: name.into(), object, kernels, lines: LineTable::default(), warnings: Vec::new() })
    }

    /// What the assembler had to say about a source that it accepted.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The GPU that it is for.
    pub fn target(&self) -> Target {
        Target(self.object.target)
    }

    /// The version of the code object format.
    pub fn version(&self) -> u32 {
        self.object.version.into()
    }

    /// The bytes of its `.text` section.
    pub fn text(&self) -> &[u8] {
        self.object.section(".text").map_or(&[], |section| &section.data)
    }

    /// It as an ELF file.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        self.object.to_elf().map_err(|error| bad_input(&self.name, error))
    }

    /// Source that assembles to an equivalent code object.
    pub fn disassemble(&self) -> Result<String, Error> {
        asm::disassemble(&self.object).map_err(|error| bad_input(&self.name, error))
    }

    /// The kernels that have descriptors.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = Kernel<'_>> {
        self.kernels.iter().map(|kernel| Kernel { module: self, described: Some(kernel) })
    }

    /// The kernel with this name, or with `None` the only one. A module with no descriptor at all has one kernel,
    /// which starts at the top of `.text`.
    pub fn kernel(&self, name: Option<&str>) -> Result<Kernel<'_>, Error> {
        let names = || self.kernels.iter().map(|kernel| kernel.name.as_str());
        let message = match (name, &self.kernels[..]) {
            (None, []) if self.text().is_empty() => return Err(bad_input(&self.name, "there is no code to run")),
            (None, [] | [_]) => return Ok(Kernel { module: self, described: self.kernels.first() }),
            (None, _) => "there are several kernels, so one must be named".into(),
            (Some(name), _) => match self.kernels().find(|kernel| kernel.name() == name) {
                Some(kernel) => return Ok(kernel),
                None => format!("there is no kernel `{name}`"),
            },
        };
        let help = match (name.and_then(|name| diagnostics::nearest(name, names())), names().len()) {
            (Some(nearest), _) => format!("did you mean `{nearest}`?"),
            (None, 0) => {
                "no kernel here has a descriptor; without a name, the code starts at the top of `.text`".into()
            }
            (None, 1..=20) => format!("the kernels are {}", names().collect::<Vec<_>>().join(", ")),
            (None, count) => format!("`wavesmith info` lists all {count}"),
        };
        Err(Error::new(ErrorKind::Request, [diagnostics::Diagnostic::error(message).with_help(help)]))
    }
}
