//! The target, the directives that name it, and the `.amdgcn.*` symbols that describe it.

use wavesmith_isa::{Feature, Processor, Setting, Target, TargetError, WaveSize};
use wavesmith_object::Object;

use super::Assembler;
use super::statement::Statement;
use crate::Dialect;
use crate::error::{Error, Result};
use crate::source::{Cursor, Expr, SymbolId, SymbolState};

const VERSION_SYMBOLS: [&str; 3] =
    [".amdgcn.gfx_generation_number", ".amdgcn.gfx_generation_minor", ".amdgcn.gfx_generation_stepping"];
const COUNTED: [&str; 2] = [".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"];

/// The symbols that rise past each register that an instruction names.
#[derive(Default)]
pub(super) struct RegisterCounts(Option<[SymbolId; 2]>);

/// A descriptor comes after its code, yet decides how that code is read.
pub(super) fn wave_size_in(text: &str) -> Option<WaveSize> {
    const DIRECTIVE: &str = ".amdhsa_wavefront_size32";
    let mut mentions = memchr::memmem::find_iter(text.as_bytes(), DIRECTIVE);
    let is_zero = |at: usize| {
        let mut cursor = Cursor::new(text, at + DIRECTIVE.len());
        let before = text[..at].trim_end_matches([' ', '\t']);
        (before.is_empty() || before.ends_with('\n')) && cursor.eat(b'0') && cursor.at_end()
    };
    mentions.any(is_zero).then_some(WaveSize::Wave64)
}

/// Reads `amdgcn-amd-amdhsa--gfx90a:xnack-`. Older tools wrote an environment such as `hcc` and features such as
/// `+xnack`, and newer ones an architecture such as `amdgpu9.42`.
fn parse_triple(written: &str, dialect: Dialect) -> std::result::Result<Target, String> {
    let [architecture, _, _, environment, id] = written.splitn(5, '-').collect::<Vec<_>>()[..] else {
        return Err("expected a target such as \"amdgcn-amd-amdhsa--gfx900\"".into());
    };
    let is_usual = architecture == "amdgcn" && environment.is_empty();
    if !is_usual && (dialect == Dialect::Llvm || !architecture.starts_with("amdg")) {
        return Err("expected a target that starts with `amdgcn-amd-amdhsa--`".into());
    }
    let id =
        if id.contains(':') { id.into() } else { id.replace("+xnack", ":xnack+").replace("+sram-ecc", ":sramecc+") };
    id.parse().map_err(|error: TargetError| error.to_string())
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn target(&self, statement: &Statement) -> Result<Target> {
        self.target.ok_or_else(|| {
            let help = "name one with `--mcpu gfx900`, or first in the source with `.amdgcn_target`";
            statement.error("the target is not known").help(help.to_owned()).fatal()
        })
    }

    pub(super) fn set_target(&mut self, mut target: Target) {
        if target.has(Feature::Wave32) {
            target.wave_size = self.wave_size.unwrap_or(target.wave_size);
        }
        if self.target.replace(target).is_none() {
            for (name, part) in VERSION_SYMBOLS.into_iter().zip(target.processor.version()) {
                self.set_constant(name, part.into(), true);
            }
            self.register_counts.0 = Some(COUNTED.map(|name| {
                self.set_constant(name, 0, true);
                self.symbols.intern(name)
            }));
        }
    }

    pub(super) fn target_directive(&mut self, statement: &mut Statement) -> Result<()> {
        let start = statement.cursor.start();
        let written = statement.cursor.raw_string()?;
        let failure = |message| Error::new(statement.cursor.since(start), message).fatal();
        let named = parse_triple(written, self.options.dialect).map_err(|message| {
            let name = written.rsplit('-').next().unwrap_or_default();
            failure(message).suggest(
                wavesmith_diagnostics::nearest(name, Processor::all().map(Processor::name)).filter(|&n| n != name),
            )
        })?;
        let target = match self.target {
            None => named,
            Some(asked) if asked.agrees_with(named) => {
                let stricter = |asked, named| if asked == Setting::Any { named } else { asked };
                Target {
                    xnack: stricter(asked.xnack, named.xnack),
                    sramecc: stricter(asked.sramecc, named.sramecc),
                    ..asked
                }
            }
            Some(asked) => return Err(failure(format!("the source is for {named}, but the target is {asked}"))),
        };
        self.set_target(target);
        Ok(())
    }

    pub(super) fn version_directive(&mut self, statement: &mut Statement) -> Result<()> {
        let oldest = if self.options.dialect == Dialect::Llvm { 4 } else { 3 };
        self.version = self.symbols.bounded(&mut statement.cursor, oldest, Object::LATEST_VERSION.into())? as u8;
        Ok(())
    }

    #[inline]
    pub(super) fn count_registers(&mut self, next_free: [u16; 2]) {
        for (id, next_free) in self.register_counts.0.into_iter().flatten().zip(next_free) {
            if let SymbolState::Variable(Expr::Constant(count)) = &mut self.symbols[id].state {
                *count = i64::max(*count, next_free.into());
            }
        }
    }
}
