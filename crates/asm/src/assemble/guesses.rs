//! Data whose size depends on a later line, as in `.uleb128 end - start`. The assembler guesses, and reads the source
//! again until its guesses come true.

use wavesmith_diagnostics::Diagnostic;

use super::Assembler;
use super::statement::Statement;
use crate::error::{Error, Result};
use crate::source::{Expr, Origin};

const MAX_READINGS: usize = 20;

#[derive(Default)]
pub(super) struct Guesses {
    /// What each came to in the last reading.
    values: Vec<i64>,
    made: Vec<(Expr, Origin)>,
    earlier_readings: usize,
}

impl Assembler<'_> {
    /// An expression and its value, or the best guess at that.
    pub(super) fn extent(&mut self, statement: &mut Statement) -> Result<(Expr, i64)> {
        let start = statement.cursor.start();
        let expr = self.symbols.expression(&mut statement.cursor)?;
        let range = statement.cursor.since(start);
        // Text output leaves the matter to whoever assembles it next.
        let is_left_open = self.options.echo.is_some() && self.symbols.constant_now(expr).is_err();
        if is_left_open || self.symbols.must_wait(expr) {
            let Guesses { values, made, .. } = &mut self.guesses;
            made.push((expr, statement.text.origin(range)));
            return Ok((expr, values.get(made.len() - 1).copied().unwrap_or(0)));
        }
        Ok((expr, self.symbols.constant_now(expr).map_err(|why| Error::new(range, why))?))
    }

    /// After a reading, the guesses for another if one is needed.
    pub(super) fn better_guesses(&mut self) -> Option<Guesses> {
        self.symbols.complete = true;
        if self.errors > 0 || self.options.echo.is_some() {
            return None;
        }
        let Guesses { values: guessed, made, earlier_readings } = std::mem::take(&mut self.guesses);
        let mut values = Vec::new();
        for (expr, origin) in &made {
            let value = self.symbols.constant_now(*expr);
            values.push(value.map_err(|why| self.report_at(origin, Diagnostic::error(why))).ok()?);
        }
        let wrong = (0..values.len()).find(|&at| values[at] != guessed.get(at).copied().unwrap_or(0))?;
        if earlier_readings + 1 == MAX_READINGS {
            let message = format!("this depends on its own size, and has not settled after {MAX_READINGS} tries");
            self.report_at(&made[wrong].1, Diagnostic::error(message));
            return None;
        }
        Some(Guesses { values, made: Vec::new(), earlier_readings: earlier_readings + 1 })
    }
}
