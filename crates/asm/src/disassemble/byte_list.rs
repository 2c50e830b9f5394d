//! Disassembles bytes that are written as numbers, as `llvm-mc -disassemble` does.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender, TrySendError};

use wavesmith_diagnostics::{Diagnostic, Severity, Source, Span};
use wavesmith_isa::{Inst, Target};

use crate::syntax::{Listing, Origin, llvm, write_listed};

/// The value of each hexadecimal digit, and too much for a byte otherwise.
static DIGITS: [u16; 256] = {
    let (mut values, mut byte) = ([256; 256], 0);
    while byte < 256 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            values[byte] = value as u16;
        }
        byte += 1;
    }
    values
};

/// How many instructions are printed at a time.
const BATCH: usize = 2048;

/// The text in parts, and a diagnostic for each place that is not an instruction. Brackets make a block, which ends at its
/// first bad instruction.
pub fn disassemble_byte_list(
    source: &Arc<Source>,
    target: Target,
    show_encoding: bool,
) -> (Vec<String>, Vec<Diagnostic>) {
    let (sender, receiver) = mpsc::sync_channel(2);
    // Printing costs more than reading and decoding together, so a second thread takes what it can of it.
    std::thread::scope(|scope| {
        let print_received = move || receiver.into_iter().map(|batch| print(batch, show_encoding)).collect::<Vec<_>>();
        let printer = std::thread::Builder::new().spawn_scoped(scope, print_received);
        let (batch, parts, diagnostics) = Default::default();
        let mut lister = Lister { source, target, show_encoding, sender, batch, batches: 0, parts, diagnostics };
        read(source, &mut lister);
        lister.flush();
        let Lister { mut parts, diagnostics, sender, .. } = lister;
        drop(sender);
        parts.extend(printer.into_iter().flat_map(|printer| printer.join().expect("printing does not panic")));
        parts.sort_unstable_by_key(|&(number, _)| number);
        (parts.into_iter().map(|(_, text)| text).collect(), diagnostics)
    })
}

fn print((number, batch): (usize, Vec<Inst>), show_encoding: bool) -> (usize, String) {
    let mut text = String::with_capacity(40 * batch.len());
    for inst in &batch {
        write_listed(inst, None, Listing { show_encoding, origin: Origin::Decoded }, &mut text);
    }
    (number, text)
}

fn read(source: &Source, lister: &mut Lister) {
    let text = source.text().as_bytes();
    let (mut code, mut starts, mut at, mut in_block) = (Vec::new(), Vec::new(), 0, false);
    while let Some(&first) = text.get(at) {
        if code.len() >= BATCH && !in_block {
            let done = lister.list(&code, &starts, Stretch::Unfinished);
            code.drain(..done);
            starts.drain(..done / 4);
        }
        if let Some(word) = text[at..].first_chunk().filter(|_| code.len().is_multiple_of(4)).and_then(usual_dword) {
            starts.push(at);
            code.extend_from_slice(&word);
            at += 20;
            continue;
        }
        let length = match first {
            b' ' | b',' | b'\n' | b'\t' | b'\r' => 1,
            b'#' => memchr::memchr(b'\n', &text[at..]).unwrap_or(text.len() - at),
            b'[' | b']' => {
                lister.list(&code, &starts, if first == b']' { Stretch::Block } else { Stretch::Whole });
                in_block = first == b'[';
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
    lister.list(&code, &starts, Stretch::Whole);
}

/// Nearly every byte is written as `0x1f` and a separator.
#[inline]
fn usual_dword(text: &[u8; 20]) -> Option<[u8; 4]> {
    let (mut word, mut is_usual) = ([0; 4], true);
    for (byte, &[zero, x, high, low, after]) in word.iter_mut().zip(text.as_chunks().0) {
        let value = DIGITS[usize::from(high)] << 4 | DIGITS[usize::from(low)];
        is_usual &= ([zero, x] == *b"0x") & (value < 256) & matches!(after, b',' | b' ' | b'\n');
        *byte = value as u8;
    }
    is_usual.then_some(word)
}

#[derive(Clone, Copy, PartialEq)]
enum Stretch {
    Whole,
    Block,
    /// More bytes follow, so an instruction near the end may be incomplete.
    Unfinished,
}

#[inline]
fn byte_value(token: &str) -> Option<u8> {
    match token.as_bytes() {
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
    sender: SyncSender<(usize, Vec<Inst>)>,
    batch: Vec<Inst>,
    batches: usize,
    /// The batches that were printed on this thread, by number.
    parts: Vec<(usize, String)>,
    diagnostics: Vec<Diagnostic>,
}

impl Lister<'_> {
    fn complain(&mut self, severity: Severity, message: &str, at: usize) {
        self.diagnostics.push(Diagnostic::new(severity, message).at(Span::new(self.source, at..at + 1)));
    }

    /// `starts` has the place in the source of each dword. Gives how many bytes were listed.
    fn list(&mut self, code: &[u8], starts: &[usize], stretch: Stretch) -> usize {
        let (mut offset, end) = (0, code.len() - if stretch == Stretch::Unfinished { Inst::MAX_SIZE } else { 0 });
        while offset < end {
            let Some(inst) = Inst::decode_loosely(&code[offset..], self.target).ok().filter(llvm::decodes) else {
                self.complain(Severity::Warning, "invalid instruction encoding", starts[offset / 4]);
                offset = if stretch == Stretch::Block { code.len() } else { offset + 4 };
                continue;
            };
            offset += inst.size();
            self.batch.push(inst);
            if self.batch.len() == BATCH {
                self.flush();
            }
        }
        offset
    }

    fn flush(&mut self) {
        let batch = (self.batches, std::mem::replace(&mut self.batch, Vec::with_capacity(BATCH)));
        self.batches += 1;
        if let Err(TrySendError::Full(batch) | TrySendError::Disconnected(batch)) = self.sender.try_send(batch) {
            self.parts.push(print(batch, self.show_encoding));
        }
    }
}
