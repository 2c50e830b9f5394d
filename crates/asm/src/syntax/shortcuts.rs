//! Short ways to read what most operands are. Each gives up at anything unusual, and leaves the cursor where it was for
//! the general code, which also words the errors.

use wavesmith_isa::{File, Reg};

use super::Parser;
use super::registers::MAX_COUNT;
use crate::error::Result;
use crate::source::name_length;

#[inline(always)]
fn ends_operand(byte: u8) -> bool {
    matches!(byte, b',' | b' ' | b'\n' | b'\r' | b'\t')
}

/// A decimal number of up to three digits with no leading zero, and its length.
#[inline(always)]
fn small_number(text: &[u8]) -> Option<(i64, usize)> {
    let [a, b, c] = text.first_chunk()?.map(|byte: u8| i64::from(byte.wrapping_sub(b'0')));
    let (has_two, has_three) = (b < 10, (b < 10) & (c < 10));
    let two = if has_two { 10 * a + b } else { a };
    let value = if has_three { 10 * two + c } else { two };
    ((a < 10) & !((a == 0) & has_two)).then_some((value, 1 + usize::from(has_two) + usize::from(has_three)))
}

impl Parser<'_, '_> {
    /// `v3`, `s[4:7]` or `acc[base+4:base+7]`.
    #[inline(always)]
    pub(super) fn simple_register(&mut self) -> Option<Reg> {
        let text = self.cursor.text().as_bytes().get(self.cursor.at..)?;
        let (file, mut at) = match text.first_chunk::<4>()? {
            [b'v', ..] => (File::Vgpr, 1),
            [b's', ..] => (File::Sgpr, 1),
            [b'a', b'[', ..] => (File::Agpr, 1),
            b"acc[" => (File::Agpr, 3),
            _ => return None,
        };
        let (first, last);
        if text[at] == b'[' {
            (first, at) = self.simple_sum(text, at + 1)?;
            (last, at) = if text.get(at) == Some(&b':') { self.simple_sum(text, at + 1)? } else { (first, at) };
            at = (text.get(at) == Some(&b']')).then_some(at + 1)?;
        } else {
            let (index, length) = small_number(&text[at..])?;
            (first, last, at) = (index, index, at + length);
        }
        let exists = 0 <= first && first <= last && last < file.size(self.target).into() && last - first < MAX_COUNT;
        (exists && ends_operand(*text.get(at)?)).then(|| {
            self.cursor.at += at;
            Reg::new(file, first as u16, (last - first + 1) as u8)
        })
    }

    /// Small numbers and constants with `+` between them, and where they end.
    #[inline(always)]
    fn simple_sum(&self, text: &[u8], mut at: usize) -> Option<(i64, usize)> {
        let mut sum = 0i64;
        loop {
            let rest = text.get(at..)?;
            let (term, length) = small_number(rest).or_else(|| self.constant_at(at, rest))?;
            (sum, at) = (sum.wrapping_add(term), at + length);
            if text.get(at) != Some(&b'+') {
                return Some((sum, at));
            }
            at += 1;
        }
    }

    #[inline(never)]
    fn constant_at(&self, ahead: usize, rest: &[u8]) -> Option<(i64, usize)> {
        let (start, length) = (self.cursor.at + ahead, name_length(rest));
        let name = self.cursor.text().get(start..start + length).filter(|_| !rest[0].is_ascii_digit())?;
        Some((self.symbols.constant(name)?, length))
    }

    /// A number in decimal or hexadecimal with nothing after it.
    #[inline(always)]
    pub(super) fn simple_number(&mut self) -> Option<i64> {
        let text = self.cursor.text().as_bytes().get(self.cursor.at..)?;
        let (radix, first) = if text.starts_with(b"0x") { (16, 2) } else { (10, 0) };
        let (mut value, mut at) = (0, first);
        while let Some(digit) = char::from(*text.get(at)?).to_digit(radix).filter(|_| at < 12) {
            (value, at) = (value * i64::from(radix) + i64::from(digit), at + 1);
        }
        let is_octal = first == 0 && at > 1 && text[0] == b'0';
        // After a blank an operator could still follow.
        let is_over = match text[at..] {
            [b',' | b'\n' | b')' | b']', ..] | [b' ', b'/', b'/', ..] => true,
            [b' ', next, ..] => next.is_ascii_alphabetic(),
            _ => false,
        };
        (at > first && !is_octal && is_over).then(|| {
            self.cursor.at += at;
            value
        })
    }

    /// An expression whose value must be known by now.
    #[inline]
    pub(super) fn absolute(&mut self) -> Result<i64> {
        self.simple_number().map_or_else(|| self.symbols.absolute(self.cursor), Ok)
    }

    /// The same, from 0 to `most`.
    #[inline]
    pub(super) fn at_most(&mut self, most: i64) -> Result<i64> {
        let start = self.cursor.at;
        self.simple_number().filter(|&value| value <= most).map_or_else(
            || {
                self.cursor.at = start;
                self.symbols.bounded(self.cursor, 0, most)
            },
            Ok,
        )
    }
}
