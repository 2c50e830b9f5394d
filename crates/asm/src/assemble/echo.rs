//! The source written out again with macros expanded, as `llvm-mc` does when it makes no object.

use wavesmith_isa::Inst;

use super::Assembler;
use super::statement::Statement;
use crate::source::is_plain_name;
use crate::syntax::{Hole, Listing, Origin, Spelling, put, write_listed};

impl Assembler<'_> {
    pub(super) fn echo_label(&mut self, name: &str) {
        if self.options.echo.is_some() {
            let quote = if is_plain_name(name) { "" } else { "\"" };
            put!(self.echo, "{quote}{name}{quote}:\n");
        }
    }

    pub(super) fn echo_statement(&mut self, statement: &Statement) {
        if self.options.echo.is_some() {
            put!(self.echo, "\t{}\n", &statement.cursor.text()[statement.cursor.since(statement.head.start)]);
        }
    }

    #[inline]
    pub(super) fn echo_instruction(&mut self, inst: &Inst, hole: Option<(Hole, &str)>, spelling: &Spelling) {
        if let Some(show_encoding) = self.options.echo {
            write_listed(inst, hole, Listing { show_encoding, origin: Origin::Echo(spelling) }, &mut self.echo);
        }
    }
}
