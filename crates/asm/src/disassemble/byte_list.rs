//! Disassembles bytes that are written as numbers, as `llvm-mc -disassemble` does.

use std::sync::Arc;

use wavesmith_diagnostics::{Diagnostic, Severity, Source, Span};
use wavesmith_isa::{Feature, File, Half, Inst, Modifier, Operand, OperandField, Target, Trait};

use crate::syntax::{Listing, write_listed};

/// The text, and a diagnostic for each place that is not an instruction. Brackets make a block, which ends at its
/// first bad instruction.
pub fn disassemble_byte_list(source: &Arc<Source>, target: Target, show_encoding: bool) -> (String, Vec<Diagnostic>) {
    let mut lister = Lister { source, target, show_encoding, out: String::new(), diagnostics: Vec::new() };
    let text = source.text().as_bytes();
    let (mut code, mut starts, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(&first) = text.get(at) {
        let length = match first {
            b' ' | b',' | b'\n' | b'\t' | b'\r' => 1,
            b'#' => memchr::memchr(b'\n', &text[at..]).unwrap_or(text.len() - at),
            b'[' | b']' => {
                lister.list(&code, &starts, first == b']');
                code.clear();
                starts.clear();
                1
            }
            _ => {
                let ends = |byte: &u8| matches!(byte, b' ' | b',' | b'\n' | b'\t' | b'\r' | b'#' | b'[' | b']');
                let length = text[at..].iter().position(ends).unwrap_or(text.len() - at);
                match byte_value(&source.text()[at..at + length]) {
                    Some(byte) => {
                        starts.extend(code.len().is_multiple_of(4).then_some(at));
                        code.push(byte);
                    }
                    None => lister.complain(Severity::Error, "invalid input token", at),
                }
                length
            }
        };
        at += length;
    }
    lister.list(&code, &starts, false);
    (lister.out, lister.diagnostics)
}

/// Without names for halves there is no way to write a high one in a short encoding.
fn is_known_to_llvm(inst: &Inst) -> bool {
    let target = inst.target();
    let is_unnamed = |field: &OperandField| field.has_half_in_index() && inst.half(field) == Half::High;
    let has_unnamed_half =
        target.has(Feature::True16) && !target.true16 && inst.form().shown_operands().iter().any(is_unnamed);
    let has_wrong_key = inst.is(Trait::Matrix) && inst.modifier(Modifier::IndexKey) >= inst.index_keys();
    let is_agpr =
        |field: &&OperandField| inst.read(field).and_then(Operand::reg).is_some_and(|reg| reg.file == File::Agpr);
    let is_early_memory = target.has(Feature::Agprs) && !target.has(Feature::UnifiedVgprs) && inst.is(Trait::Vmem);
    let has_two_agprs =
        is_early_memory && !inst.is(Trait::Flat) && inst.form().shown_operands().iter().filter(is_agpr).count() > 1;
    !inst.has_stray_bits() && !has_unnamed_half && !has_wrong_key && !has_two_agprs
}

#[inline]
fn byte_value(token: &str) -> Option<u8> {
    match token.as_bytes() {
        &[b'0', b'x', high, low] => {
            return Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8);
        }
        [b'0', b'x' | b'X', ..] => u8::from_str_radix(&token[2..], 16),
        [b'0', b'b' | b'B', ..] => u8::from_str_radix(&token[2..], 2),
        [b'0', ..] => u8::from_str_radix(token, 8),
        _ => token.parse(),
    }
    .ok()
}

struct Lister<'a> {
    source: &'a Arc<Source>,
    target: Target,
    show_encoding: bool,
    out: String,
    diagnostics: Vec<Diagnostic>,
}

impl Lister<'_> {
    fn complain(&mut self, severity: Severity, message: &str, at: usize) {
        self.diagnostics.push(Diagnostic::new(severity, message).at(Span::new(self.source, at..at + 1)));
    }

    /// `starts` has the place in the source of each dword.
    fn list(&mut self, code: &[u8], starts: &[usize], is_block: bool) {
        let mut offset = 0;
        while offset < code.len() {
            let Some(inst) = Inst::decode_loosely(&code[offset..], self.target).ok().filter(is_known_to_llvm) else {
                self.complain(Severity::Warning, "invalid instruction encoding", starts[offset / 4]);
                offset = if is_block { code.len() } else { offset + 4 };
                continue;
            };
            write_listed(&inst, None, Listing { show_encoding: self.show_encoding, spelling: None }, &mut self.out);
            offset += inst.size();
        }
    }
}
