//! Reading text.

mod cursor;
mod expression;
mod macros;
mod symbols;
mod text;

pub(crate) use cursor::{Cursor, Number, is_plain_name, name_length};
pub(crate) use expression::Expr;
pub(crate) use macros::{Call, Macro, Parameter, macro_arguments};
pub(crate) use symbols::{Location, SymbolId, SymbolState, Symbols, Value};
pub(crate) use text::{Origin, Text};
