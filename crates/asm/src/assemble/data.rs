//! Directives that emit data and padding.

use super::Assembler;
use super::directives::each;
use super::statement::Statement;
use crate::error::{Error, Result};
use crate::source::{Cursor, Expr, Number, SymbolState};

/// `s_nop 0`, which is the same on every target.
const NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();
/// The largest alignment, as a power of two.
const MAX_ALIGNMENT: i64 = 24;

/// Whether `size` bytes hold the value, as a signed or an unsigned number.
pub(super) fn fits(value: i64, size: usize) -> bool {
    size >= 8 || (-1 << (8 * size - 1)..1 << (8 * size)).contains(&value)
}

fn float(cursor: &mut Cursor, double: bool) -> Result<Vec<u8>> {
    let start = cursor.start();
    let sign = if cursor.eat(b'-') { -1.0 } else { 1.0 };
    cursor.eat(b'+');
    let value = match cursor.name().map(str::parse::<f64>) {
        Some(Ok(special)) => special,
        Some(Err(_)) => return Err(Error::new(cursor.since(start), "expected a number")),
        None => match cursor.number()? {
            Number::Float(value) => value,
            Number::Integer(value) => value as f64,
        },
    };
    // Reading the digits again avoids rounding twice.
    let single = || cursor.text()[cursor.since(start)].parse().unwrap_or((sign * value) as f32);
    Ok(if double { (sign * value).to_le_bytes().into() } else { single().to_le_bytes().into() })
}

impl Assembler<'_> {
    fn emit(&mut self, statement: &Statement, pattern: &[u8], times: u64) -> Result<()> {
        self.output.repeat(pattern, times).map_err(|why| statement.error(why))
    }

    /// The number after the next comma, if there is one.
    fn optional(&mut self, cursor: &mut Cursor, least: i64, most: i64) -> Result<Option<i64>> {
        let is_given = cursor.eat(b',') && cursor.peek() != b',';
        is_given.then(|| self.symbols.bounded(cursor, least, most)).transpose()
    }

    pub(super) fn integers(&mut self, statement: &mut Statement, size: usize) -> Result<()> {
        each(statement, |statement| {
            self.symbols.here = self.output.here();
            let start = statement.cursor.start();
            let expr = self.symbols.expression(&mut statement.cursor)?;
            let range = statement.cursor.since(start);
            match expr {
                Expr::Constant(value) if fits(value, size) => self.emit(statement, &value.to_le_bytes()[..size], 1),
                Expr::Constant(_) => Err(Error::new(range, format!("this does not fit in {} bits", 8 * size))),
                _ => self
                    .output
                    .append_hole(size, expr, statement.text.origin(range))
                    .map_err(|why| statement.error(why)),
            }
        })
    }

    pub(super) fn octas(&mut self, statement: &mut Statement) -> Result<()> {
        each(statement, |statement| match statement.cursor.number()? {
            Number::Integer(value) => self.emit(statement, &value.to_le_bytes(), 1),
            Number::Float(_) => Err(statement.error("this takes integers")),
        })
    }

    pub(super) fn floats(&mut self, statement: &mut Statement, double: bool) -> Result<()> {
        each(statement, |statement| {
            float(&mut statement.cursor, double).and_then(|bytes| self.emit(statement, &bytes, 1))
        })
    }

    pub(super) fn leb128(&mut self, statement: &mut Statement, signed: bool) -> Result<()> {
        each(statement, |statement| {
            let value = self.symbols.absolute(&mut statement.cursor)?;
            let mut rest = if signed { i128::from(value) } else { (value as u64).into() };
            let last = if signed { -64..64 } else { 0..128 };
            while !last.contains(&rest) {
                self.emit(statement, &[rest as u8 | 0x80], 1)?;
                rest >>= 7;
            }
            self.emit(statement, &[rest as u8 & 0x7f], 1)
        })
    }

    pub(super) fn strings(&mut self, statement: &mut Statement, terminator: &[u8]) -> Result<()> {
        each(statement, |statement| {
            let text = statement.cursor.string()?;
            self.emit(statement, &[&text, terminator].concat(), 1)
        })
    }

    /// `.incbin "file", skip, count`.
    pub(super) fn binary_file(&mut self, statement: &mut Statement) -> Result<()> {
        let (_, bytes) = self.read_file(statement)?;
        let rest = &bytes[self.optional(&mut statement.cursor, 0, bytes.len() as i64)?.unwrap_or(0) as usize..];
        let count = self.optional(&mut statement.cursor, 0, i64::MAX)?.map_or(rest.len(), |count| count as usize);
        self.emit(statement, &rest[..count.min(rest.len())], 1)
    }

    /// `.space size, byte`.
    pub(super) fn space(&mut self, statement: &mut Statement) -> Result<()> {
        let size = self.symbols.bounded(&mut statement.cursor, 0, i64::MAX)?;
        self.pad(statement, size as u64)
    }

    fn pad(&mut self, statement: &mut Statement, size: u64) -> Result<()> {
        let byte = self.optional(&mut statement.cursor, i64::MIN, i64::MAX)?.unwrap_or(0);
        self.emit(statement, &[byte as u8], size)
    }

    /// `.fill times, size, value`, where only the low four bytes of the value count.
    pub(super) fn fill(&mut self, statement: &mut Statement) -> Result<()> {
        let times = self.symbols.absolute(&mut statement.cursor)?.max(0);
        let size = self.optional(&mut statement.cursor, 0, 8)?.unwrap_or(1);
        let value = self.optional(&mut statement.cursor, i64::MIN, i64::MAX)?.unwrap_or(0);
        self.emit(statement, &u64::from(value as u32).to_le_bytes()[..size as usize], times as u64)
    }

    /// `.org place, byte`.
    pub(super) fn origin(&mut self, statement: &mut Statement) -> Result<()> {
        let here = self.output.here();
        let expr = self.symbols.expression(&mut statement.cursor)?;
        let value = self.symbols.evaluate(expr).map_err(|why| statement.error(why))?;
        let base = match value.plus.map(|(symbol, _)| self.symbols[symbol].state) {
            None if value.minus.is_none() => Some(0),
            Some(SymbolState::Label(label)) if label.section == here.section && value.minus.is_none() => {
                Some(label.offset)
            }
            _ => None,
        };
        let gap = base.and_then(|base| base.checked_add_signed(value.constant)?.checked_sub(here.offset));
        self.pad(statement, gap.ok_or_else(|| statement.error("this must be a later place in the same section"))?)
    }

    pub(super) fn alignment(&mut self, statement: &mut Statement, is_exponent: bool) -> Result<u64> {
        let start = statement.cursor.start();
        if is_exponent {
            return Ok(1 << self.symbols.bounded(&mut statement.cursor, 0, MAX_ALIGNMENT)?);
        }
        let alignment = self.symbols.bounded(&mut statement.cursor, 0, 1 << MAX_ALIGNMENT)?.max(1) as u64;
        let wrong = || Error::new(statement.cursor.since(start), "an alignment must be a power of two");
        alignment.is_power_of_two().then_some(alignment).ok_or_else(wrong)
    }

    /// `.p2align exponent, value, most`. Code is padded with `s_nop` unless a value is given.
    pub(super) fn align(&mut self, statement: &mut Statement, is_exponent: bool, value_size: usize) -> Result<()> {
        let alignment = self.alignment(statement, is_exponent)?;
        let value = self.optional(&mut statement.cursor, i64::MIN, i64::MAX)?;
        let most = self.optional(&mut statement.cursor, 1, i64::MAX)?.map_or(u64::MAX, |most| most as u64);
        let bytes = value.unwrap_or(0).to_le_bytes();
        let pattern = if value.is_none() && self.output.is_in_code() { &NOP } else { &bytes[..value_size] };
        self.output.align(alignment, pattern, most).map_err(|why| statement.error(why))
    }
}
