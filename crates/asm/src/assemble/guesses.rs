//! Sizes that depend on a later line: data such as `.uleb128 end - start`, and on RDNA1 a branch that needs an `s_nop`. The
//! assembler guesses, and reads the source again until its guesses come true.

use std::collections::BTreeSet;

use wavesmith_diagnostics::Diagnostic;

use super::statement::Statement;
use super::{Assembler, NOP};
use crate::error::{Error, Result};
use crate::source::{Expr, Location, Origin};

const MAX_READINGS: usize = 20;
/// From a branch to its target, in bytes, when its offset is the 0x3f that RDNA1 mishandles.
const BAD_DISTANCE: u64 = 4 + 4 * 0x3f;

#[derive(Default)]
pub(super) struct Guesses {
    /// What each came to in the last reading.
    values: Vec<i64>,
    made: Vec<(Expr, Origin)>,
    /// Each branch to a label, on a target with that bug.
    branches: Vec<(Location, Expr, Origin)>,
    /// The positions among those of the ones that get an `s_nop`. As in LLVM, none loses it again.
    padded: BTreeSet<usize>,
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

    /// Follows a branch with an `s_nop`, if an earlier reading has shown that it needs one.
    pub(super) fn pad_branch(
        &mut self,
        start: Location,
        goal: Expr,
        origin: Origin,
    ) -> std::result::Result<(), String> {
        let Guesses { branches, padded, .. } = &mut self.guesses;
        branches.push((start, goal, origin));
        if padded.contains(&(branches.len() - 1)) { self.output.append(&NOP) } else { Ok(()) }
    }

    /// `None` unless the goal is in the same section.
    fn distance(&mut self, start: Location, goal: Expr) -> Option<u64> {
        let value = self.symbols.evaluate(goal).ok()?;
        let label = self.symbols.label(value.plus?.symbol).filter(|label| label.section == start.section)?;
        Some(label.offset.wrapping_add_signed(value.constant).wrapping_sub(start.offset))
    }

    /// After a reading, the guesses for another if one is needed.
    pub(super) fn better_guesses(&mut self) -> Option<Guesses> {
        self.symbols.complete = true;
        if self.errors > 0 || self.options.echo.is_some() {
            return None;
        }
        let Guesses { values: guessed, made, branches, mut padded, earlier_readings } =
            std::mem::take(&mut self.guesses);
        let mut values = Vec::new();
        for (expr, origin) in &made {
            let value = self.symbols.constant_now(*expr);
            values.push(value.map_err(|why| self.report_at(origin, Diagnostic::error(why))).ok()?);
        }
        let wrong = (0..values.len()).find(|&at| values[at] != guessed.get(at).copied().unwrap_or(0));
        let mut culprit = wrong.map(|at| &made[at].1);
        for (position, (start, goal, origin)) in branches.iter().enumerate() {
            if self.distance(*start, *goal) == Some(BAD_DISTANCE) && padded.insert(position) {
                culprit = Some(origin);
            }
        }
        let culprit = culprit?;
        if earlier_readings + 1 == MAX_READINGS {
            let message = format!("this depends on its own size, and has not settled after {MAX_READINGS} tries");
            self.report_at(culprit, Diagnostic::error(message));
            return None;
        }
        Some(Guesses { values, padded, earlier_readings: earlier_readings + 1, ..Guesses::default() })
    }
}
