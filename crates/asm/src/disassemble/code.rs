//! Instructions, written only where assembling the text is sure to give the same bytes.

use std::ops::Range;

use wavesmith_diagnostics::{Span, printable};
use wavesmith_isa::{Inst, Target, Trait, VgprMsbs};
use wavesmith_object::RelocationKind;

use super::Style;
use super::labels::{Labels, Location};
use super::notes::hexadecimal;
use super::references::Reference;
use crate::Dialect;
use crate::source::{Cursor, Symbols};
use crate::syntax::{Mnemonics, Parser, llvm, put, write_with_symbol};

/// Where the address and the encoding of an instruction start.
const COMMENT_COLUMN: usize = 60;

pub(super) struct CodeWriter<'a> {
    target: Target,
    style: Style<'a>,
    symbols: Symbols,
    mnemonics: Mnemonics,
    quoted: Option<&'a Span>,
    /// The high bits of VGPR numbers, as the last `s_set_vgpr_msb` has set them.
    vgpr_msbs: VgprMsbs,
}

impl<'a> CodeWriter<'a> {
    pub fn new(target: Target, style: Style<'a>) -> Self {
        let (symbols, mnemonics, quoted, vgpr_msbs) = Default::default();
        Self { target, style, symbols, mnemonics, quoted, vgpr_msbs }
    }

    /// Writes the instruction at the start of `bytes`, if there is one, and gives its size.
    pub fn write(
        &mut self,
        bytes: &[u8],
        (section, offset): Location,
        labels: &Labels,
        out: &mut String,
    ) -> Option<usize> {
        let inst = Inst::decode(bytes, self.target).ok().filter(|_| offset.is_multiple_of(4))?;
        let bytes = &bytes[..inst.size()];
        let end = offset + inst.size() as u64;
        let reference = labels.next_reference(section, offset).filter(|&(at, _)| at < end);
        let (symbol, field) = match reference {
            None => {
                let label = inst.branch_target(offset).and_then(|target| labels.name_at((section, target)));
                (label.clone(), 0..label.map_or(0, |_| 2))
            }
            Some((at, reference)) => {
                let is_branch = matches!(reference, Reference::Relocated { kind: RelocationKind::Rel16, .. });
                let within = if is_branch { 0 } else { inst.literal_offset()? };
                if !(at == offset + within as u64 && (is_branch || within + reference.size() <= bytes.len())) {
                    return None;
                }
                (Some(labels.expression(reference, false).into()), within..within + reference.size())
            }
        };
        self.quote((section, offset), out);
        let start = out.len();
        out.push('\t');
        write_with_symbol(&inst, symbol.as_deref(), out);
        // The text is for `as`, so LLVM is no judge where it loses bits or accepts what `as` refuses.
        let is_overlooked = inst.check().is_err_and(|violation| llvm::overlooks(&inst, violation));
        let dialect = if llvm::drops_bits(&inst) || is_overlooked { Dialect::Tolerant } else { Dialect::Llvm };
        if !self.survives(&out[start..], bytes, field, dialect) {
            let text = out.split_off(start);
            if reference.is_some() {
                return None;
            }
            put!(out, "\t.long {} ; {}", hexadecimal(bytes), text.trim_start());
        }
        self.annotate(labels.object.sections[section].address + offset, bytes, start, out);
        self.name_real_registers(inst, out);
        if labels.fixed_addresses.contains(&(section, end)) {
            *out += " ; Distances from here stay numbers: do not insert code between here and their targets.";
        }
        out.push('\n');
        Some(inst.size())
    }

    /// Repeats an instruction in a comment if `s_set_vgpr_msb` makes it use other registers than it names.
    fn name_real_registers(&mut self, inst: Inst, out: &mut String) {
        let real = inst.with_vgpr_msbs(self.vgpr_msbs);
        if self.vgpr_msbs != VgprMsbs::default() && !real.uses().map(|it| it.reg).eq(inst.uses().map(|it| it.reg)) {
            *out += " ; ";
            write_with_symbol(&real, None, out);
        }
        let leaves = inst.is(Trait::EndsBlock) && inst.jump_target(0).is_none();
        self.vgpr_msbs = if leaves { VgprMsbs::default() } else { real.next_vgpr_msbs() };
    }

    /// Writes the statement that an instruction came from, unless the one before came from there too.
    fn quote(&mut self, location: Location, out: &mut String) {
        let Some(span) = self.style.lines.and_then(|lines| lines.at(location)) else { return };
        if self.quoted.replace(span).is_none_or(|last| last.range() != span.range()) {
            let statement =
                span.source().text()[span.range().start..].split([';', '\r', '\n']).next().unwrap_or_default();
            put!(out, "; {}: {}\n", span.position().line, printable(&statement.replace('\t', " ")));
        }
    }

    /// Adds what the style asks for to the line that starts at `start`.
    pub fn annotate(&self, address: u64, bytes: &[u8], start: usize, out: &mut String) {
        if self.style.addresses || self.style.encodings && !bytes.is_empty() {
            put!(out, "{:1$} ;", "", COMMENT_COLUMN.saturating_sub(out.len() - start));
        }
        if self.style.addresses {
            put!(out, " {address:06x}:");
        }
        for word in bytes.as_chunks().0.iter().filter(|_| self.style.encodings) {
            put!(out, " {:08x}", u32::from_le_bytes(*word));
        }
    }

    /// Whether `text` assembles to `bytes` again, ignoring those in `field`, which a symbol fills. Text cannot express
    /// stray bits, an illegal operand, or a literal that could have been inline.
    fn survives(&mut self, text: &str, bytes: &[u8], field: Range<usize>, dialect: Dialect) -> bool {
        let mut cursor = Cursor::new(text, 0);
        let mnemonic = cursor.name().unwrap_or_default();
        let mut parser = Parser {
            cursor: &mut cursor,
            symbols: &mut self.symbols,
            mnemonics: &mut self.mnemonics,
            target: self.target,
            dialect,
        };
        parser.instruction(mnemonic, &mut None).is_ok_and(|parsed| {
            let again = parsed.fitted.inst().words().iter().flat_map(|word| word.to_le_bytes());
            parsed.fitted.inst().size() == bytes.len()
                && again.enumerate().all(|(at, byte)| byte == bytes[at] || field.contains(&at))
        })
    }
}
