//! Instructions, written only where assembling the text is sure to give the same bytes.

use wavesmith_isa::{Inst, Target};
use wavesmith_object::RelocationKind;

use super::labels::Labels;
use crate::Dialect;
use crate::source::{Cursor, Symbols};
use crate::syntax::{Mnemonics, Parser, put, write_instruction, write_with_symbol};

pub(super) struct CodeWriter {
    target: Target,
    symbols: Symbols,
    mnemonics: Mnemonics,
    text: String,
}

impl CodeWriter {
    pub fn new(target: Target) -> Self {
        Self { target, symbols: Symbols::default(), mnemonics: Mnemonics::default(), text: String::new() }
    }

    /// Writes the instruction at the start of `bytes`, if there is one, and gives its size.
    pub fn write(
        &mut self,
        bytes: &[u8],
        section: usize,
        offset: u64,
        labels: &Labels,
        out: &mut String,
    ) -> Option<usize> {
        let inst = Inst::decode(bytes, self.target).ok().filter(|_| offset.is_multiple_of(4))?;
        let reference = labels.next_reference(section, offset).filter(|next| next.offset < offset + inst.size() as u64);
        let symbol = match reference {
            None => inst.branch_target(offset).and_then(|target| labels.name_at(section, target)),
            Some(reference) => {
                let expected = if reference.kind == RelocationKind::Rel16 { Some(0) } else { inst.literal_offset() };
                (expected == Some((reference.offset - offset) as usize)).then_some(())?;
                Some(labels.expression(reference))
            }
        };
        out.push('\t');
        if reference.is_some() || self.survives(&inst) {
            write_with_symbol(&inst, symbol.as_deref(), out);
        } else {
            let words: Vec<_> = inst.words().iter().map(|word| format!("{word:#010x}")).collect();
            put!(out, ".long {} ; {}", words.join(", "), crate::instruction_text(&inst));
        }
        out.push('\n');
        Some(inst.size())
    }

    /// Text cannot express everything: stray bits, an illegal operand, a literal that could have been inline.
    fn survives(&mut self, inst: &Inst) -> bool {
        self.text.clear();
        write_instruction(inst, &mut self.text);
        let mut cursor = Cursor::new(&self.text, 0);
        let mnemonic = cursor.name().unwrap_or_default();
        let mut parser = Parser {
            cursor: &mut cursor,
            symbols: &mut self.symbols,
            mnemonics: &mut self.mnemonics,
            target: self.target,
            dialect: Dialect::Llvm,
        };
        parser.instruction(mnemonic).is_ok_and(|parsed| parsed.inst.words() == inst.words())
    }
}
