//! One instruction, from text and to text, in LLVM's syntax.
//!
//! Reading has two steps. `arguments` reads a line without knowing its encoding, and `select` tries each form of the
//! mnemonic on the result. The small languages of `controls`, `modifiers` and `swizzle` keep both directions together.

mod arguments;
mod buffer_format;
mod constants;
mod controls;
mod graphics;
mod modifiers;
mod print;
mod registers;
mod select;
mod swizzle;
mod wording;

pub(crate) use print::{Listing, Spelling, write_listed, write_with_symbol};
pub use print::{instruction_text, write_instruction};
pub(crate) use select::{Hole, Parsed};
use wavesmith_isa::Target;

use crate::Dialect;
use crate::source::{Cursor, Symbols};

/// Everything that reading an instruction needs.
pub(crate) struct Parser<'p, 'a> {
    pub cursor: &'p mut Cursor<'a>,
    pub symbols: &'p mut Symbols,
    pub target: Target,
    pub dialect: Dialect,
}

/// Appends to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write as _;
        _ = write!($out, $($format)*);
    }};
}
pub(crate) use put;
