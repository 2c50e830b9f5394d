//! The blocks that describe kernels: `.amdhsa_kernel` and `.amdgpu_metadata`.

use wavesmith_diagnostics::Diagnostic;
use wavesmith_isa::Target;
use wavesmith_object::descriptor::{DIRECTIVES, Directive};
use wavesmith_object::{
    Descriptor, RelocationKind, Section, SectionFlags, SectionKind, SymbolKind, Visibility, metadata,
};

use super::Assembler;
use super::output::Field;
use super::statement::Statement;
use crate::error::{Error, Result};
use crate::source::{Cursor, Expr, Location, Origin, SymbolId, SymbolState};

/// A descriptor's values may use symbols that come later, so its bytes are made at the end.
pub(super) struct PendingDescriptor {
    location: Location,
    opened_at: Origin,
    code: SymbolId,
    lines: Vec<(&'static Directive, Expr, Origin)>,
}

impl Assembler<'_> {
    pub(super) fn descriptor(&mut self, statement: &mut Statement) -> Result<()> {
        let target = self.target(statement)?;
        let name = statement.cursor.symbol_name()?;
        let (location, code) = (self.output.here(), self.symbols.intern(name));
        let mut pending = PendingDescriptor { location, opened_at: statement.origin(), code, lines: Vec::new() };
        statement.cursor.finish()?;
        loop {
            if statement.cursor.rest().is_empty() {
                return Err(statement.error("this has no `.end_amdhsa_kernel`"));
            }
            match self.descriptor_line(statement, target, &mut pending) {
                Ok(true) => break,
                Ok(false) => {}
                Err(error) => {
                    self.report(statement.text, error);
                    statement.cursor.skip_statement();
                }
            }
            statement.cursor.next_line();
        }

        // The descriptor is seen wherever its kernel is. The code then must not be replaceable from outside, since the
        // descriptor holds a fixed distance to it.
        let id = self
            .symbols
            .define(&format!("{name}.kd"), SymbolState::Label(location))
            .map_err(|why| statement.error(why))?;
        (self.symbols[id].binding, self.symbols[id].visibility) =
            (self.symbols[code].binding, self.symbols[code].visibility);
        self.symbols[id].kind = SymbolKind::Object;
        self.sizes.push((id, Expr::Constant(Descriptor::SIZE as i64), statement.origin()));
        if self.symbols[code].visibility == Visibility::Default {
            self.symbols[code].visibility = Visibility::Protected;
        }
        // Not zeros, so that a section that stores nothing refuses them.
        self.output.append(&[1; Descriptor::SIZE]).map_err(|why| statement.error(why))?;
        let entry = self.symbols.offset_reference(name, RelocationKind::Rel64, Descriptor::ENTRY_AT as i64);
        self.output.leave_hole(
            location.offset + Descriptor::ENTRY_AT as u64,
            Field::Data(8),
            entry,
            statement.origin(),
        );
        self.kernels.push(pending);
        Ok(())
    }

    /// Whether the line ends the block.
    fn descriptor_line(
        &mut self,
        statement: &mut Statement,
        target: Target,
        pending: &mut PendingDescriptor,
    ) -> Result<bool> {
        let cursor = &mut statement.cursor;
        if cursor.at_end() || cursor.peek() == b'#' {
            return Ok(false);
        }
        let start = cursor.start();
        let word = cursor.expect_name("an `.amdhsa_` directive")?;
        let failure = |message: String| Error::new(start..start + word.len(), message);
        if word == ".end_amdhsa_kernel" {
            return Ok(true);
        }
        let name = word.strip_prefix(".amdhsa_").unwrap_or(word);
        let mut same_name = DIRECTIVES.iter().filter(|directive| directive.name == name && name != word).peekable();
        if same_name.peek().is_none() {
            let nearest = wavesmith_diagnostics::nearest(name, DIRECTIVES.iter().map(|directive| directive.name));
            let nearest = nearest.map(|name| format!(".amdhsa_{name}"));
            return Err(failure(format!("`{word}` is not part of a kernel descriptor")).suggest(nearest.as_deref()));
        }
        let directive = same_name.find(|directive| directive.exists_on(target));
        let directive = directive.ok_or_else(|| failure(format!("{} has no `{word}`", target.processor)))?;
        if pending.lines.iter().any(|(earlier, ..)| *earlier == directive) {
            return Err(failure(format!("`{word}` is given twice")));
        }
        let start = cursor.start();
        let value = self.symbols.expression(cursor)?;
        pending.lines.push((directive, value, statement.text.origin(cursor.since(start))));
        if cursor.at_end() { Ok(false) } else { Err(cursor.expected("the end of the line")) }
    }

    pub(super) fn finish_descriptors(&mut self, target: Target) {
        for pending in std::mem::take(&mut self.kernels) {
            match self.build_descriptor(&pending, target) {
                Ok(descriptor) => {
                    let data = &mut self.output.sections[pending.location.section].data;
                    data[pending.location.offset as usize..][..Descriptor::SIZE]
                        .copy_from_slice(&descriptor.to_bytes());
                }
                Err((origin, message)) => self.report_at(origin, Diagnostic::error(message)),
            }
        }
    }

    fn build_descriptor<'p>(
        &mut self,
        pending: &'p PendingDescriptor,
        target: Target,
    ) -> std::result::Result<Descriptor, (&'p Origin, String)> {
        let code = &self.symbols[pending.code];
        if self.options.link && code.state == SymbolState::Undefined {
            return Err((&pending.opened_at, format!("there is no label `{}` for this kernel's code", code.name)));
        }
        let mut lines = Vec::new();
        for (directive, expr, origin) in &pending.lines {
            lines.push((*directive, self.symbols.constant_now(*expr).map_err(|message| (origin, message))?));
        }
        Descriptor::from_directives(&lines, target)
            .map_err(|mistake| (mistake.at.map_or(&pending.opened_at, |at| &pending.lines[at].2), mistake.message))
    }

    pub(super) fn metadata(&mut self, statement: &mut Statement) -> Result<()> {
        statement.cursor.finish()?;
        let start = statement.cursor.at;
        let yaml = without_comments(&mut statement.cursor)
            .ok_or_else(|| statement.error("this has no `.end_amdgpu_metadata`"))?;
        let document = metadata::from_yaml(&yaml).map_err(|error| {
            let mut token =
                Cursor::new(statement.cursor.text(), statement.cursor.text().floor_char_boundary(start + error.offset));
            let at = token.at;
            Error::new(at..at + token.name().map_or(1, str::len), error.message)
        })?;
        let notes = Section { alignment: 4, ..Section::new(".note", SectionKind::Notes, SectionFlags::LOADED) };
        self.output
            .elsewhere(notes, |output| output.append(&metadata::to_note(&document)))
            .map_err(|why| statement.error(why))
    }
}

/// The text up to `.end_amdgpu_metadata`, with the assembler's comments turned to blanks so that offsets still hold.
fn without_comments(cursor: &mut Cursor) -> Option<String> {
    let mut yaml = String::new();
    while !cursor.rest().is_empty() {
        let mut ahead = *cursor;
        if ahead.name() == Some(".end_amdgpu_metadata") {
            *cursor = ahead;
            return Some(yaml);
        }
        let line = cursor.rest().split_inclusive('\n').next()?;
        let (kept, comment) = line.split_at(comment_start(line).unwrap_or(line.len()));
        yaml += kept;
        yaml.extend(comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        cursor.at += line.len();
    }
    None
}

fn comment_start(line: &str) -> Option<usize> {
    let (bytes, mut quote, mut escaped) = (line.as_bytes(), None, false);
    (0..bytes.len()).find(|&at| {
        match (quote, bytes[at]) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(b'"'), b'\\') => escaped = true,
            (Some(open), byte) if byte == open => quote = None,
            (None, byte @ (b'"' | b'\'')) => quote = Some(byte),
            (None, _) => return bytes[at] == b';' || bytes[at..].starts_with(b"//"),
            _ => {}
        }
        false
    })
}
