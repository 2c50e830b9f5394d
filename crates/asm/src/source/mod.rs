//! Reading text.

mod cursor;
mod expression;
mod function;
mod macros;
mod names;
mod notation;
mod predefined;
mod preprocessor;
mod symbols;
mod text;
mod value;

pub(crate) use cursor::{Cursor, Number, is_plain_name, storable};
pub(crate) use expression::{Expr, Operator};
pub(crate) use macros::{Call, Macro, Parameter, macro_arguments};
pub(crate) use names::{NameMap, name_length};
pub(crate) use notation::{escaped_name, quoted_bytes, quoted_name, unescape_name};
pub use preprocessor::refuse_preprocessor_lines;
pub(crate) use symbols::{Location, SymbolId, SymbolState, Symbols};
pub(crate) use text::{Origin, Text};
pub(crate) use value::{Address, Value};
