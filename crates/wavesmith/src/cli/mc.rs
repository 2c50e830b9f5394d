//! `mc`: the flags and the output of `llvm-mc`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wavesmith_asm::{Dialect, Options, SearchPath, disassemble_byte_list, refuse_preprocessor_lines};
use wavesmith_diagnostics::{Diagnostic, Severity, Source, Style, read_stream, steers_terminal};
use wavesmith_isa::{Feature, Setting, Target, WaveSize};

use crate::failure::{Failure, Outcome, tell};
use crate::{input, output};

pub const USAGE: &str = "\
Usage: wavesmith mc -mcpu=GPU [-triple=T] [-arch=amdgcn] [-mattr=+A,-B] [-show-encoding] [-disassemble]
                    [-filetype=asm|obj|null] [-I DIR] [-defsym NAME=VALUE] [-o OUT] [IN]
                    [-amdhsa-code-object-version=N] [-dwarf-version=N] [-no-warn] [-fatal-warnings]

Examples:
  wavesmith mc -triple=amdgcn -mcpu=gfx900 -show-encoding kernel.s
  wavesmith mc -mcpu=gfx1100 -filetype=obj -o kernel.o kernel.s
";

#[derive(Default)]
struct Flags {
    triple: Option<String>,
    processor: String,
    attributes: Vec<String>,
    show_encoding: bool,
    disassemble: bool,
    file_type: Option<String>,
    include_dirs: Vec<PathBuf>,
    definitions: Vec<(String, i64)>,
    version: Option<u8>,
    dwarf_version: Option<u16>,
    no_warnings: bool,
    fatal_warnings: bool,
    output: Option<PathBuf>,
    input: Option<PathBuf>,
}

fn number(flag: &str, value: &str, range: RangeInclusive<u8>) -> Outcome<u8> {
    let wrong = || Failure::usage(format!("`{flag}` takes a number from {} to {}", range.start(), range.end()));
    value.parse().ok().filter(|number| range.contains(number)).ok_or_else(wrong)
}

impl Flags {
    /// A flag has one dash or two, and its value follows `=` or is the next word.
    fn parse(words: &[String]) -> Outcome<Self> {
        let (mut flags, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            let (name, attached) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let missing = || Failure::usage(format!("`{word}` needs a value"));
            let mut value = || attached.or_else(|| words.next().map(String::as_str)).ok_or_else(missing);
            match name {
                _ if word == "-" => flags.input = None,
                _ if flag == word => flags.input = Some(word.into()),
                "triple" | "arch" => match value()? {
                    other if !other.starts_with("amdgcn") => {
                        return Err(Failure::usage("the only architecture is amdgcn"));
                    }
                    triple if name == "triple" || flags.triple.is_none() => flags.triple = Some(triple.into()),
                    _ => {}
                },
                "amdhsa-code-object-version" => flags.version = Some(number(word, value()?, 4..=6)?),
                "dwarf-version" => flags.dwarf_version = Some(number(word, value()?, 2..=5)?.into()),
                "no-warn" | "W" => flags.no_warnings = true,
                "fatal-warnings" => flags.fatal_warnings = true,
                "mcpu" => flags.processor = value()?.into(),
                "mattr" => {
                    flags.attributes.extend(value()?.split(',').filter(|name| !name.is_empty()).map(String::from))
                }
                "show-encoding" => flags.show_encoding = true,
                "assemble" | "disassemble" => flags.disassemble = name == "disassemble",
                "filetype" => flags.file_type = Some(value()?.into()),
                "defsym" => flags.definitions.push(input::definition(value()?).map_err(Failure::usage)?),
                "o" => flags.output = Some(value()?.into()),
                "I" => flags.include_dirs.push(value()?.into()),
                _ if name.starts_with('I') => flags.include_dirs.push(flag[1..].into()),
                _ => return Err(Failure::usage(format!("unknown flag `{word}`\n{USAGE}"))),
            }
        }
        Ok(flags)
    }

    fn target(&self) -> Outcome<Target> {
        if self.processor.is_empty() {
            return Err(Failure::usage(format!("`-mcpu` is needed\n{USAGE}")));
        }
        let mut target: Target = self.processor.parse().map_err(Failure::usage)?;
        for attribute in &self.attributes {
            let on = !attribute.starts_with('-');
            let setting = if on { Setting::On } else { Setting::Off };
            match attribute.trim_start_matches(['+', '-']) {
                "wavefrontsize64" if on => target.wave_size = WaveSize::Wave64,
                "wavefrontsize32" if on && target.has(Feature::Wave32) => target.wave_size = WaveSize::Wave32,
                "wavefrontsize64" | "wavefrontsize32" if !on => {}
                "real-true16" => target.true16 = on && target.has(Feature::True16),
                "xnack" if target.has(Feature::Xnack) => target.xnack = setting,
                "cumode" | "tgsplit" => {}
                "sramecc" if target.has(Feature::Sramecc) => target.sramecc = setting,
                name @ ("xnack" | "sramecc") => {
                    tell(
                        Diagnostic::new(Severity::Warning, format!("{} has no `{name}` setting", target.processor))
                            .render(Style::Colour),
                    );
                }
                _ => {
                    return Err(Failure::usage(format!(
                        "`-mattr={attribute}` is not supported for {}",
                        target.processor
                    )));
                }
            }
        }
        Ok(target)
    }

    /// The attributes that only change what a descriptor says by default.
    fn descriptor_defaults(&self) -> Vec<(&'static str, i64)> {
        let is_on = |name| {
            self.attributes
                .iter()
                .rfind(|it| it.trim_start_matches(['+', '-']) == name)
                .is_some_and(|it| !it.starts_with('-'))
        };
        let effects = [("cumode", ("workgroup_processor_mode", 0)), ("tgsplit", ("tg_split", 1))];
        effects.into_iter().filter(|(name, _)| is_on(*name)).map(|(_, effect)| effect).collect()
    }

    /// Hands the input and its name to `read`.
    fn read<T>(&self, read: impl FnOnce(&str, &mut dyn BufRead) -> io::Result<T>) -> Outcome<T> {
        let name = self.input.as_ref().map_or("<stdin>".into(), |path| path.display().to_string());
        let outcome = match &self.input {
            Some(path) => File::open(path).and_then(|file| read(&name, &mut BufReader::new(file))),
            None => read(&name, &mut io::stdin().lock()),
        };
        outcome.map_err(|error| Failure::input(format!("{name}: {error}")))
    }

    /// Prints the diagnostics, and fails if any is an error.
    fn report(&self, mut diagnostics: Vec<Diagnostic>) -> Outcome {
        diagnostics.retain(|diagnostic| !(self.no_warnings && diagnostic.severity == Severity::Warning));
        for warning in diagnostics.iter_mut().filter(|it| self.fatal_warnings && it.severity == Severity::Warning) {
            warning.severity = Severity::Error;
        }
        for batch in diagnostics.chunks(256) {
            tell(batch.iter().map(|diagnostic| diagnostic.render(Style::Colour)).collect::<Vec<_>>().join("\n"));
        }
        if diagnostics.iter().any(Diagnostic::is_error) { Err(Failure::SILENT) } else { Ok(()) }
    }
}

pub fn execute(words: &[String]) -> Outcome {
    let has_flag = |name: &str| words.iter().any(|word| word.starts_with('-') && word.trim_start_matches('-') == name);
    if has_flag("h") || has_flag("help") {
        return output::print(USAGE.as_bytes());
    }
    if has_flag("version") {
        return output::print(
            format!("wavesmith {}, standing in for LLVM version 22\n", env!("CARGO_PKG_VERSION")).as_bytes(),
        );
    }
    let flags = Flags::parse(words)?;
    let target = flags.target()?;
    output::protect(flags.input.as_deref().unwrap_or(Path::new("/dev/stdin")));
    if flags.disassemble {
        return disassemble(&flags, target);
    }
    let source = flags.read(|name, input| Ok(Source::from_bytes(name, read_stream(input)?)))?;
    if source.name().ends_with(".S") {
        flags.report(refuse_preprocessor_lines(&source).err().into_iter().collect())?;
    }
    let (bytes, diagnostics) = match flags.file_type.as_deref() {
        None | Some("asm") => assemble(&flags, target, &source, Some(flags.show_encoding))?,
        Some("obj") => assemble(&flags, target, &source, None)?,
        Some("null") => (Vec::new(), assemble(&flags, target, &source, Some(false))?.1),
        Some(other) => return Err(Failure::usage(format!("unknown file type `{other}`"))),
    };
    // The good lines of a source with errors are still printed, but no file is touched.
    let verdict = flags.report(diagnostics);
    match &flags.output {
        Some(path) => verdict.and_then(|()| output::write(path, &bytes)),
        None => output::print(&bytes).and(verdict),
    }
}

fn disassemble(flags: &Flags, target: Target) -> Outcome {
    let mut stream = output::Stream::open(flags.output.as_deref().unwrap_or(Path::new("-")))?;
    let write = |text: &str| stream.write(text.as_bytes());
    flags.report(flags.read(|name, input| disassemble_byte_list(name, input, target, flags.show_encoding, write))?)?;
    stream.keep()
}

fn assemble(
    flags: &Flags,
    target: Target,
    source: &Arc<Source>,
    echo: Option<bool>,
) -> Outcome<(Vec<u8>, Vec<Diagnostic>)> {
    let files = SearchPath::new(&flags.include_dirs);
    let options = Options {
        target: Some(target),
        wave_size: Some(target.wave_size),
        triple: flags.triple.as_deref(),
        version: flags.version,
        dwarf_version: flags.dwarf_version,
        descriptor_defaults: &flags.descriptor_defaults(),
        dialect: Dialect::Llvm,
        definitions: &flags.definitions,
        files: Some(&files),
        echo,
        ..Options::default()
    };
    let outcome = wavesmith_asm::assemble(source, &options);
    files.into_opened().iter().for_each(|path| output::protect(path));
    let bytes = match outcome.assembled {
        Some(assembled) if echo.is_none() => assembled.object.to_elf().map_err(Failure::input)?,
        _ => outcome.echo.replace(|it| steers_terminal(it) && !matches!(it, '\t' | '\n' | '\r'), "\u{fffd}").into(),
    };
    Ok((bytes, outcome.diagnostics))
}
