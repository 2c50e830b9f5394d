//! After the last line: fills the holes, and turns what is left into symbols and relocations.

use std::sync::Arc;

use foldhash::HashMap;
use wavesmith_diagnostics::{Diagnostic, Source, Span};
use wavesmith_object::{Binding, Definition, Object, Relocation, RelocationKind, Symbol};

use super::data::fits;
use super::output::{Field, Fixup};
use super::{Assembled, Assembler};
use crate::source::{Location, SymbolId, SymbolState, Value};

/// The object's symbols, and where each of the assembler's went.
#[derive(Default)]
struct SymbolTable {
    symbols: Vec<Symbol>,
    indexes: HashMap<SymbolId, usize>,
    section_starts: HashMap<usize, usize>,
}

impl Assembler<'_> {
    pub(super) fn finish(&mut self, source: &Arc<Source>) -> Option<Assembled> {
        if let Some(open) = self.conditions.pop() {
            self.report_at(&open.opened_at, Diagnostic::error("this has no `.endif`"));
        }
        if self.errors > 0 {
            return None;
        }
        let Some(target) = self.target else {
            let unknown = Diagnostic::error("the target is not known").with_help("name one with `--mcpu gfx900`");
            self.diagnostics.push(unknown.at(Span::new(source, 0..0)));
            return None;
        };
        // Text output leaves holes and undefined symbols to whoever assembles it next.
        if self.options.echo.is_some() {
            self.output.fixups.clear();
        }
        self.symbols.complete = true;
        self.finish_descriptors(target);
        let mut table = self.symbol_table();
        let fixups = std::mem::take(&mut self.output.fixups);
        for fixup in &fixups {
            if let Err(message) = self.fill_hole(fixup, &mut table) {
                self.report_at(&fixup.origin, Diagnostic::error(message));
            }
        }
        if self.errors > 0 {
            return None;
        }

        let sections = std::mem::take(&mut self.output.sections);
        let object = Object { target, version: self.version, linked: false, sections, symbols: table.symbols };
        match if self.options.link { object.link() } else { Ok(object) } {
            Ok(object) => return Some(Assembled { object, lines: std::mem::take(&mut self.lines) }),
            Err(wavesmith_object::Error::Link { section, offset, message }) => {
                let fixup = fixups.iter().find(|fixup| fixup.location == Location { section, offset });
                self.report_at(&fixup.expect("every relocation comes from a hole").origin, Diagnostic::error(message));
            }
            Err(error) => self.diagnostics.push(Diagnostic::error(error.to_string()).at(Span::new(source, 0..0))),
        }
        None
    }

    fn symbol_table(&mut self) -> SymbolTable {
        let mut table = SymbolTable::default();
        for id in self.symbols.ids() {
            let entry = &self.symbols[id];
            // An undefined symbol is listed if it was declared, or once a relocation needs it.
            let is_wanted = entry.state != SymbolState::Undefined || entry.binding.is_some();
            if is_wanted && !entry.is_temporary() {
                self.list_symbol(id, &mut table);
            }
        }
        for (id, size, origin) in std::mem::take(&mut self.sizes) {
            match (self.symbols.constant_now(size), table.indexes.get(&id)) {
                (Ok(size), Some(&index)) => table.symbols[index].size = size as u64,
                (Ok(_), None) => {}
                (Err(message), _) => self.report_at(&origin, Diagnostic::error(message)),
            }
        }
        self.size_aliases(&mut table);
        table
    }

    /// An alias with no size of its own has that of the label that it names.
    fn size_aliases(&mut self, table: &mut SymbolTable) {
        for (&id, &index) in &table.indexes {
            if let SymbolState::Variable(expr) = self.symbols[id].state
                && table.symbols[index].size == 0
                && let Ok(Value { plus: Some((aliased, None)), minus: None, .. }) = self.symbols.evaluate(expr)
                && let Some(&original) = table.indexes.get(&aliased)
            {
                table.symbols[index].size = table.symbols[original].size;
            }
        }
    }

    /// Its index in the table. A variable whose value no ELF symbol can have is left out.
    fn list_symbol(&mut self, id: SymbolId, table: &mut SymbolTable) -> Option<usize> {
        if let Some(&index) = table.indexes.get(&id) {
            return Some(index);
        }
        let mut kind = self.symbols[id].kind;
        let definition = match self.symbols[id].state {
            SymbolState::Undefined => Definition::Undefined,
            SymbolState::Common { alignment } => Definition::Common { alignment },
            SymbolState::Label(Location { section, offset }) => Definition::At { section, offset },
            SymbolState::Variable(expr) => match self.symbols.evaluate(expr).ok()? {
                Value { plus: None, minus: None, constant } => Definition::Absolute(constant as u64),
                Value { plus: Some((aliased, None)), minus: None, constant } => {
                    let Location { section, offset } = self.label(aliased)?;
                    kind = if kind == Default::default() { self.symbols[aliased].kind } else { kind };
                    Definition::At { section, offset: offset.wrapping_add_signed(constant) }
                }
                _ => return None,
            },
        };
        let entry = &self.symbols[id];
        let binding =
            entry.binding.unwrap_or(if definition == Definition::Undefined { Binding::Global } else { Binding::Local });
        table.symbols.push(Symbol {
            kind,
            binding,
            visibility: entry.visibility,
            ..Symbol::new(&*entry.name, definition)
        });
        table.indexes.insert(id, table.symbols.len() - 1);
        Some(table.symbols.len() - 1)
    }

    fn label(&self, id: SymbolId) -> Option<Location> {
        if let SymbolState::Label(location) = self.symbols[id].state { Some(location) } else { None }
    }

    /// Its place, if it is a label that nothing outside can replace.
    fn local_label(&self, id: SymbolId) -> Option<Location> {
        self.label(id).filter(|_| matches!(self.symbols[id].binding, None | Some(Binding::Local)))
    }

    fn fill_hole(&mut self, fixup: &Fixup, table: &mut SymbolTable) -> Result<(), String> {
        let (here, value) = (fixup.location, self.symbols.evaluate(fixup.expr)?);
        let Some((symbol, specifier)) = value.plus else {
            return self.store(fixup, value.as_constant().ok_or("an address cannot be negated")?);
        };
        let mut addend = value.constant;
        if let Some(base) = value.minus {
            let base = self.label(base).filter(|base| base.section == here.section);
            addend =
                addend.wrapping_add(
                    here.offset.wrapping_sub(base.ok_or("this difference is across sections")?.offset) as i64
                );
        }
        let kind = match (fixup.field, specifier, value.minus.is_some()) {
            (Field::Branch, None, false) => RelocationKind::Rel16,
            (Field::Literal, None, _) | (Field::Data(4), None, true) => RelocationKind::Rel32,
            (Field::Data(8), None, true) => RelocationKind::Rel64,
            (Field::Data(4), None, false) => RelocationKind::Abs32,
            (Field::Data(8), None, false) => RelocationKind::Abs64,
            (Field::Literal, Some(kind), _) if kind.size() == 4 => kind,
            (Field::Data(size), Some(kind), _) if kind.size() == size => kind,
            _ if self.symbols[symbol].state == SymbolState::Undefined => return Err(self.undefined(symbol)),
            _ => return Err("an address does not fit here".into()),
        };

        let local = self.local_label(symbol);
        if let Some(there) =
            local.filter(|there| there.section == here.section && specifier.is_none() && !kind.is_absolute())
        {
            let distance = (there.offset.wrapping_sub(here.offset) as i64).wrapping_add(addend);
            return self
                .store(fixup, if fixup.field == Field::Branch { distance.wrapping_sub(4) / 4 } else { distance });
        }
        let is_undefined = self.symbols[symbol].state == SymbolState::Undefined;
        if is_undefined && (self.symbols[symbol].is_temporary() || fixup.field == Field::Branch) {
            return Err(self.undefined(symbol));
        }
        let symbol = match local.filter(|_| !kind.is_through_got()) {
            Some(Location { section, offset }) => {
                addend = addend.wrapping_add(offset as i64);
                *table.section_starts.entry(section).or_insert_with(|| {
                    table.symbols.push(Symbol::start_of(section));
                    table.symbols.len() - 1
                })
            }
            None => self.list_symbol(symbol, table).ok_or("this symbol has no address")?,
        };
        self.output.sections[here.section].relocations.push(Relocation { offset: here.offset, kind, symbol, addend });
        Ok(())
    }

    fn undefined(&self, symbol: SymbolId) -> String {
        format!("`{}` is not defined", self.symbols[symbol].name)
    }

    fn store(&mut self, fixup: &Fixup, value: i64) -> Result<(), String> {
        let size = match fixup.field {
            Field::Branch if i16::try_from(value).is_err() => return Err("this is more than 128 KiB away".into()),
            Field::Branch => 2,
            Field::Literal => 4,
            Field::Data(size) if fits(value, size) => size,
            Field::Data(size) => return Err(format!("{value} does not fit in {} bits", 8 * size)),
        };
        let data = &mut self.output.sections[fixup.location.section].data;
        data[fixup.location.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}
