//! Which directive is which, and those that deal with symbols and sections.

use std::borrow::Cow;

use wavesmith_diagnostics::{Diagnostic, Severity};
use wavesmith_object::{Binding, Section, SectionFlags, SectionKind, SymbolKind, Visibility};

use super::Assembler;
use super::output::conventional_section;
use super::statement::{Flow, Statement};
use crate::error::{Error, Result};
use crate::source::{Cursor, SymbolState};

pub(super) fn lower_case(word: &str) -> Cow<'_, str> {
    if word.bytes().any(|byte| byte.is_ascii_uppercase()) { word.to_ascii_lowercase().into() } else { word.into() }
}

type Action = fn(&mut Assembler, &mut Statement) -> Result<()>;
type Diversion = fn(&mut Assembler, &mut Statement) -> Result<Flow>;

/// Directives that steer reading.
static DIVERSIONS: &[(&str, Diversion)] = &[
    (".macro", |a, s| a.define_macro(s)),
    (".purgem", |a, s| a.purge_macro(s)),
    (".exitm", |a, s| a.exit_macro(s)),
    (".rept", |a, s| a.repeat(s)),
    (".rep", |a, s| a.repeat(s)),
    (".irp", |a, s| a.repeat_over(s, false)),
    (".irpc", |a, s| a.repeat_over(s, true)),
    (".include", |a, s| a.include(s)),
    (".end", |_, _| Ok(Flow::Stop)),
    (".altmacro", |a, _| a.set_alternate(true)),
    (".noaltmacro", |a, _| a.set_alternate(false)),
];

/// The commonest come first.
static ACTIONS: &[(&str, Action)] = &[
    (".set", |a, s| a.set(s, true)),
    (".long", |a, s| a.integers(s, 4)),
    (".byte", |a, s| a.integers(s, 1)),
    (".p2align", |a, s| a.align(s, true, 1)),
    (".equ", |a, s| a.set(s, true)),
    (".equiv", |a, s| a.set(s, false)),
    (".globl", |a, s| a.bind(s, Binding::Global)),
    (".global", |a, s| a.bind(s, Binding::Global)),
    (".local", |a, s| a.bind(s, Binding::Local)),
    (".weak", |a, s| a.bind(s, Binding::Weak)),
    (".hidden", |a, s| a.restrict(s, Visibility::Hidden)),
    (".internal", |a, s| a.restrict(s, Visibility::Internal)),
    (".protected", |a, s| a.restrict(s, Visibility::Protected)),
    (".type", |a, s| a.symbol_type(s)),
    (".size", |a, s| a.symbol_size(s)),
    (".comm", |a, s| a.common(s, false)),
    (".lcomm", |a, s| a.common(s, true)),
    (".text", |a, _| a.switch_to(".text")),
    (".data", |a, _| a.switch_to(".data")),
    (".rodata", |a, _| a.switch_to(".rodata")),
    (".bss", |a, _| a.switch_to(".bss")),
    (".section", |a, s| a.section(s)),
    (".pushsection", |a, s| a.push_section(s)),
    (".popsection", |a, s| a.output.pop().ok_or_else(|| s.error("there is no `.pushsection` for this"))),
    (".previous", |a, s| a.output.go_back().ok_or_else(|| s.error("there is no previous section"))),
    (".short", |a, s| a.integers(s, 2)),
    (".hword", |a, s| a.integers(s, 2)),
    (".2byte", |a, s| a.integers(s, 2)),
    (".int", |a, s| a.integers(s, 4)),
    (".4byte", |a, s| a.integers(s, 4)),
    (".quad", |a, s| a.integers(s, 8)),
    (".8byte", |a, s| a.integers(s, 8)),
    (".octa", |a, s| a.octas(s)),
    (".float", |a, s| a.floats(s, false)),
    (".single", |a, s| a.floats(s, false)),
    (".double", |a, s| a.floats(s, true)),
    (".uleb128", |a, s| a.leb128(s, false)),
    (".sleb128", |a, s| a.leb128(s, true)),
    (".ascii", |a, s| a.strings(s, b"")),
    (".asciz", |a, s| a.strings(s, b"\0")),
    (".string", |a, s| a.strings(s, b"\0")),
    (".incbin", |a, s| a.binary_file(s)),
    (".zero", |a, s| a.space(s)),
    (".space", |a, s| a.space(s)),
    (".skip", |a, s| a.space(s)),
    (".fill", |a, s| a.fill(s)),
    (".org", |a, s| a.origin(s)),
    (".align", |a, s| a.align(s, false, 1)),
    (".balign", |a, s| a.align(s, false, 1)),
    (".balignw", |a, s| a.align(s, false, 2)),
    (".balignl", |a, s| a.align(s, false, 4)),
    (".p2alignw", |a, s| a.align(s, true, 2)),
    (".p2alignl", |a, s| a.align(s, true, 4)),
    (".ident", |a, s| a.ident(s)),
    // These tell a linker which addresses matter, so that it may merge the rest. Saying nothing is always safe.
    (".addrsig", |_, _| Ok(())),
    (".addrsig_sym", |_, s| s.cursor.symbol_name().map(drop)),
    (".err", |_, s| Err(s.error("the source asks for an error here"))),
    (".error", |_, s| Err(message(s).map(|message| s.error(message))?)),
    (".warning", |a, s| a.remark(s, Severity::Warning)),
    (".print", |a, s| a.remark(s, Severity::Note)),
    (".amdgcn_target", |a, s| a.target_directive(s)),
    (".amdhsa_code_object_version", |a, s| a.version_directive(s)),
    (".amdhsa_kernel", |a, s| a.descriptor(s)),
    (".amdgpu_metadata", |a, s| a.metadata(s)),
];

/// Directives of LLVM's that have no implementation here, by how their names start.
const UNSUPPORTED: [&str; 7] = [".cfi_", ".loc", ".file", ".hsa_code_object_", ".amdgpu_hsa_", ".amd_", ".amdgpu_"];

fn message(statement: &mut Statement) -> Result<String> {
    if statement.cursor.at_end() {
        return Ok("the source asks for this message".into());
    }
    Ok(String::from_utf8_lossy(&statement.cursor.string()?).into())
}

/// Calls `item` for each item of a list with commas, which may be empty.
pub(super) fn each<'t>(
    statement: &mut Statement<'t>,
    mut item: impl FnMut(&mut Statement<'t>) -> Result<()>,
) -> Result<()> {
    let mut more = !statement.cursor.at_end();
    while more {
        item(statement)?;
        more = statement.cursor.eat(b',');
    }
    Ok(())
}

/// `@function`, `%function`, `#function` or `"function"`.
fn marked_word<'t>(cursor: &mut Cursor<'t>) -> Result<&'t str> {
    _ = cursor.eat(b'@') || cursor.eat(b'%') || cursor.eat(b'#');
    cursor.symbol_name()
}

impl Assembler<'_> {
    pub(super) fn directive(&mut self, statement: &mut Statement, written: &str) -> Result<Flow> {
        let name = &*lower_case(written);
        if self.conditional(statement, name)? {
            return Ok(Flow::Next);
        }
        if let Some((_, action)) = ACTIONS.iter().find(|(known, _)| *known == name) {
            action(self, statement)?;
            self.echo_statement(statement);
            return Ok(Flow::Next);
        }
        if let Some((_, diversion)) = DIVERSIONS.iter().find(|(known, _)| *known == name) {
            return diversion(self, statement);
        }
        Err(match name {
            ".endm" | ".endmacro" | ".endr" | ".end_amdhsa_kernel" | ".end_amdgpu_metadata" => {
                statement.error("there is nothing open for this to close")
            }
            _ if UNSUPPORTED.iter().any(|start| name.starts_with(start)) => {
                statement.error(format!("the directive `{written}` is not supported"))
            }
            _ => {
                let known = ACTIONS.iter().map(|entry| entry.0).chain(DIVERSIONS.iter().map(|entry| entry.0));
                statement
                    .error(format!("unknown directive `{written}`"))
                    .suggest(wavesmith_diagnostics::nearest(name, known))
            }
        })
    }

    fn set_alternate(&mut self, on: bool) -> Result<Flow> {
        self.input.alternate = on;
        Ok(Flow::Next)
    }

    fn remark(&mut self, statement: &mut Statement, severity: Severity) -> Result<()> {
        let diagnostic = Diagnostic::new(severity, message(statement)?);
        self.report_at(&statement.origin(), diagnostic);
        Ok(())
    }

    fn set(&mut self, statement: &mut Statement, may_redefine: bool) -> Result<()> {
        let name = statement.cursor.symbol_name()?;
        if !may_redefine && self.symbols.is_defined(name) {
            return Err(statement.error(format!("`{name}` is already defined")));
        }
        statement.cursor.expect(b',')?;
        self.assign(statement, name)
    }

    fn bind(&mut self, statement: &mut Statement, binding: Binding) -> Result<()> {
        each(statement, |statement| {
            let id = self.symbols.intern(statement.cursor.symbol_name()?);
            self.symbols[id].binding = Some(binding);
            Ok(())
        })
    }

    fn restrict(&mut self, statement: &mut Statement, visibility: Visibility) -> Result<()> {
        each(statement, |statement| {
            let id = self.symbols.intern(statement.cursor.symbol_name()?);
            self.symbols[id].visibility = visibility;
            Ok(())
        })
    }

    fn symbol_type(&mut self, statement: &mut Statement) -> Result<()> {
        let id = self.symbols.intern(statement.cursor.symbol_name()?);
        statement.cursor.eat(b',');
        let start = statement.cursor.start();
        self.symbols[id].kind = match marked_word(&mut statement.cursor)? {
            "function" | "STT_FUNC" => SymbolKind::Function,
            "object" | "STT_OBJECT" => SymbolKind::Object,
            "notype" | "STT_NOTYPE" => SymbolKind::Untyped,
            _ => return Err(Error::new(statement.cursor.since(start), "expected `@function`, `@object` or `@notype`")),
        };
        Ok(())
    }

    fn symbol_size(&mut self, statement: &mut Statement) -> Result<()> {
        let id = self.symbols.intern(statement.cursor.symbol_name()?);
        statement.cursor.expect(b',')?;
        let size = self.symbols.expression(&mut statement.cursor)?;
        self.sizes.push((id, size, statement.origin()));
        Ok(())
    }

    /// `.comm name, size, exponent` and `.lcomm name, size, alignment`. A local one is given room in `.bss` at once.
    fn common(&mut self, statement: &mut Statement, local: bool) -> Result<()> {
        let name = statement.cursor.symbol_name()?;
        statement.cursor.expect(b',')?;
        let size = self.symbols.bounded(&mut statement.cursor, 0, i64::MAX)?;
        let alignment = if statement.cursor.eat(b',') { self.alignment(statement, !local)? } else { 1 };
        let id = self.symbols.intern(name);
        let mut state = SymbolState::Common { alignment };
        if local || self.symbols[id].binding == Some(Binding::Local) {
            let location = self.output.elsewhere(conventional_section(".bss"), |output| {
                output.align(alignment, &[0], u64::MAX)?;
                let location = output.here();
                output.repeat(&[0], size as u64).map(|()| location)
            });
            state = SymbolState::Label(location.map_err(|why| statement.error(why))?);
        } else {
            self.symbols[id].binding.get_or_insert(Binding::Global);
        }
        self.symbols[id].kind = SymbolKind::Object;
        self.sizes.push((id, crate::source::Expr::Constant(size), statement.origin()));
        self.symbols.define(name, state).map(drop).map_err(|why| statement.error(why))
    }

    fn switch_to(&mut self, name: &str) -> Result<()> {
        self.output.switch(conventional_section(name));
        Ok(())
    }

    fn push_section(&mut self, statement: &mut Statement) -> Result<()> {
        self.output.push();
        self.section(statement)
    }

    /// `.section name, "flags", @type, entry size`, or with flags as `#alloc, #write`.
    fn section(&mut self, statement: &mut Statement) -> Result<()> {
        let cursor = &mut statement.cursor;
        let start = cursor.start();
        let name = if cursor.peek() == b'"' {
            cursor.raw_string()?
        } else {
            let length = cursor.take_while(|byte| !byte.is_ascii_whitespace() && !b",;".contains(&byte)).len();
            Some(&cursor.text()[start..start + length])
                .filter(|_| length > 0)
                .ok_or_else(|| cursor.expected("a name"))?
        };
        let mut section = conventional_section(name);
        while cursor.eat(b',') {
            self.section_attribute(cursor, &mut section)?;
        }
        self.output.switch(section);
        Ok(())
    }

    fn section_attribute(&mut self, cursor: &mut Cursor, section: &mut Section) -> Result<()> {
        let (start, first) = (cursor.start(), cursor.peek());
        if !b"\"@%#".contains(&first) {
            if !section.flags.has(SectionFlags::MERGED) {
                return Err(cursor.expected("flags or a type"));
            }
            section.entry_size = self.symbols.bounded(cursor, 1, u32::MAX.into())? as u64;
            return Ok(());
        }
        let word = marked_word(cursor)?;
        let unsupported = || Error::new(cursor.since(start), "this kind of section is not supported");
        match word {
            "alloc" => section.flags = section.flags | SectionFlags::LOADED,
            "write" => section.flags = section.flags | SectionFlags::WRITABLE,
            "execinstr" => section.flags = section.flags | SectionFlags::CODE,
            "progbits" => section.kind = SectionKind::Bytes,
            "nobits" => section.kind = SectionKind::Zeros(0),
            "note" => section.kind = SectionKind::Notes,
            "init_array" => section.kind = SectionKind::Other(14),
            "fini_array" => section.kind = SectionKind::Other(15),
            _ if first != b'"' => return Err(unsupported()),
            letters => {
                for letter in letters.chars() {
                    let (_, flag) = SectionFlags::LETTERS
                        .into_iter()
                        .find(|&(known, _)| known == letter)
                        .ok_or_else(unsupported)?;
                    section.flags = section.flags | flag;
                }
            }
        }
        Ok(())
    }

    fn ident(&mut self, statement: &mut Statement) -> Result<()> {
        let text = statement.cursor.string()?;
        let flags = SectionFlags::MERGED | SectionFlags::STRINGS;
        let comments = Section { entry_size: 1, ..Section::new(".comment", SectionKind::Bytes, flags) };
        let written = self.output.elsewhere(comments, |output| {
            let first = if output.here().offset == 0 { &b"\0"[..] } else { b"" };
            output.append(&[first, &text, b"\0"].concat())
        });
        written.map_err(|why| statement.error(why))
    }
}
