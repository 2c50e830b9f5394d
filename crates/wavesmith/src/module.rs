use std::path::Path;
use std::sync::Arc;

use wavesmith_asm::{self as asm, Files, LineTable, SearchPath};
use wavesmith_diagnostics::{self as diagnostics, Severity, Source};
use wavesmith_isa::Feature;
use wavesmith_object::{self as object, Object, container};

use crate::file::{File, Kind};
use crate::image::Images;
use crate::{Diagnostic, Disassembler, Error, ErrorKind, Hsail, Kernel, Options, Target};

/// A code object in memory.
///
/// ```
/// use wavesmith::{Module, Options};
///
/// let module = Module::assemble("s_endpgm", &Options::new().target("gfx1100".parse()?))?;
/// assert_eq!(module.text(), 0xbfb0_0000u32.to_le_bytes());
///
/// // The file is ready for a runtime to load, and names its own target.
/// let file = module.to_bytes()?;
/// assert_eq!(Module::from_bytes(&file, &Options::new())?.target().to_string(), "gfx1100");
/// # Ok::<(), wavesmith::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module {
    name: String,
    index: usize,
    pub(crate) object: Object,
    kernels: Vec<object::Kernel>,
    pub(crate) lines: LineTable,
    warnings: Vec<Diagnostic>,
    pub(crate) images: Images,
}

fn listing(items: impl ExactSizeIterator<Item = String>) -> String {
    const MOST: usize = 12;
    let rest = (items.len() > MOST).then(|| format!("and {} more", items.len() - MOST));
    items.take(MOST).chain(rest).collect::<Vec<_>>().join(", ")
}

impl Module {
    /// Assembles a source.
    pub fn assemble(source: &str, options: &Options) -> Result<Self, Error> {
        Self::from_source(&Source::new("<source>", source), options, !options.include_dirs.is_empty())
    }

    /// Reads a code object, or the only one that `options` allow in a host binary, an archive or an offload bundle.
    pub fn from_bytes(bytes: &[u8], options: &Options) -> Result<Self, Error> {
        Self::only(Self::from_binary("<code object>", bytes, options)?)
    }

    /// Reads a file that is assembly, BRIG, HSAIL with the extension `.hsail`, or anything that
    /// [`from_bytes`](Self::from_bytes) reads.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::only(Self::load_all(path, options)?)
    }

    /// The same, for every code object in the file that `options` allow. There is at least one.
    ///
    /// ```no_run
    /// use wavesmith::{Module, Options};
    ///
    /// for module in Module::load_all("librocrand.so", &Options::new())? {
    ///     println!("{} has {} kernels", module.target(), module.kernels().len());
    /// }
    /// # Ok::<(), wavesmith::Error>(())
    /// ```
    pub fn load_all(path: impl AsRef<Path>, options: &Options) -> Result<Vec<Self>, Error> {
        let File { name, bytes, kind } = File::read(path.as_ref())?;
        match kind {
            Kind::Binary => Self::from_binary(&name, &bytes, options),
            Kind::Hsail => Ok(vec![Hsail::read(&name, bytes)?.finalize(options)?]),
            Kind::Assembly => Ok(vec![Self::from_source(&Source::from_bytes(name, bytes), options, true)?]),
        }
    }

    /// The only one of some modules from one file, or else an error that lists them.
    #[doc(hidden)]
    pub fn only(mut modules: Vec<Self>) -> Result<Self, Error> {
        if modules.len() == 1 {
            return Ok(modules.remove(0));
        }
        let listed = listing(modules.iter().map(|module| format!("{} ({})", module.index, module.target())));
        let message = format!("one code object is needed, but there are {}: {listed}", modules.len());
        let help = "choose one with `--mcpu` or `--index`; `wavesmith info` shows their kernels";
        Err(Error::new(ErrorKind::Request, [diagnostics::Diagnostic::error(message).with_help(help)]))
    }

    fn from_binary(name: &str, bytes: &[u8], options: &Options) -> Result<Vec<Self>, Error> {
        if !container::is_container(bytes) && options.index.is_none_or(|index| index == 0) {
            return Ok(vec![Self::from_elf(name, bytes, options)?]);
        }
        let found = container::extract(bytes).map_err(|error| Error::in_file(name, error))?;
        let (mut modules, mut unknown) = (Vec::new(), Vec::new());
        for (index, embedded) in
            found.iter().enumerate().filter(|&(index, _)| options.index.is_none_or(|it| it == index))
        {
            let name = format!("{name}, code object {index}");
            match (embedded.target(), options.target) {
                (Ok(target), Some(Target(asked))) if !asked.agrees_with(target) => {}
                (Ok(_), _) => modules.push(Self { index, ..Self::from_elf(&name, &embedded.bytes, options)? }),
                (Err(_), Some(_)) => {}
                (Err(error), None) => {
                    unknown.push(diagnostics::Diagnostic::new(Severity::Warning, format!("{name}: {error}")))
                }
            }
        }
        let Some(first) = modules.first_mut() else {
            let listed = listing(found.iter().enumerate().map(|(index, it)| format!("{index} ({})", it.target_id())));
            return Err(Error::in_file(name, format!("none of its code objects fits; they are {listed}")));
        };
        first.warnings.extend(unknown.into_iter().map(Diagnostic));
        Ok(modules)
    }

    pub(crate) fn from_source(source: &Arc<Source>, options: &Options, may_read_files: bool) -> Result<Self, Error> {
        if options.version.is_some_and(|version| !(2..=Object::LATEST_VERSION).contains(&version)) {
            return Err(Error::plain(
                ErrorKind::Request,
                format!("code objects have versions from 2 to {}", Object::LATEST_VERSION),
            ));
        }
        let search_path = SearchPath(&options.include_dirs);
        let options = asm::Options {
            target: options.target.map(|target| target.0),
            wave_size: options.wave_size(),
            version: options.version,
            definitions: &options.definitions,
            files: may_read_files.then_some(&search_path as &dyn Files),
            link: !options.relocatable,
            line_table: !options.forget_lines,
            ..asm::Options::default()
        };
        let outcome = asm::assemble(source, &options);
        let Some(assembled) = outcome.assembled else { return Err(Error::new(ErrorKind::Input, outcome.diagnostics)) };
        Ok(Self::from_object(source.name(), assembled.object)?.with_source(assembled.lines, outcome.diagnostics))
    }

    fn from_elf(name: &str, bytes: &[u8], options: &Options) -> Result<Self, Error> {
        let mut object = Object::parse(bytes).map_err(|error| Error::in_file(name, error))?;
        if let Some(Target(asked)) = options.target.filter(|asked| !asked.0.agrees_with(object.target)) {
            return Err(Error::in_file(
                name,
                format!("the code object is for {}, but the target is {asked}", object.target),
            ));
        }
        if object.target.has(Feature::Wave32) {
            object.target.wave_size = options.wave_size().unwrap_or(object.target.wave_size);
        }
        if !options.relocatable {
            object = object.link().map_err(|error| Error::in_file(name, error))?;
        }
        Self::from_object(name, object)
    }

    pub(crate) fn from_object(name: &str, object: Object) -> Result<Self, Error> {
        let kernels = object.kernels().map_err(|error| Error::in_file(name, error))?;
        Ok(Self {
            name: name.into(),
            index: 0,
            object,
            kernels,
            lines: LineTable::default(),
            warnings: Vec::new(),
            images: Images::default(),
        })
    }

    pub(crate) fn with_source(self, lines: LineTable, warnings: Vec<diagnostics::Diagnostic>) -> Self {
        Self { lines, warnings: warnings.into_iter().map(Diagnostic).collect(), ..self }
    }

    pub(crate) fn bad_input(&self, problem: impl std::fmt::Display) -> Error {
        Error::in_file(&self.name, problem)
    }

    /// Its place among the code objects of its file, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// What there was to say about an input that was accepted.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The GPU that it is for.
    pub fn target(&self) -> Target {
        Target(self.object.target)
    }

    /// All that is known of that GPU.
    #[doc(hidden)]
    pub fn isa_target(&self) -> wavesmith_isa::Target {
        self.object.target
    }

    /// The version of the code object format.
    pub fn version(&self) -> u8 {
        self.object.version
    }

    /// The bytes of its `.text` section.
    pub fn text(&self) -> &[u8] {
        self.object.section(".text").map_or(&[], |section| &section.data)
    }

    /// It as an ELF file.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        self.object.to_elf().map_err(|error| self.bad_input(error))
    }

    /// Source that assembles to an equivalent code object.
    pub fn disassemble(&self) -> Result<String, Error> {
        Disassembler::new().module(self)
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
            (None, []) if self.text().is_empty() => return Err(self.bad_input("there is no code to run")),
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
