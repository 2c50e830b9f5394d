//! The assembler and the disassembler.
//!
//! - `source` reads text: tokens, expressions, and the stack of files and macro expansions.
//! - `syntax` turns one instruction from text into an [`Inst`](wavesmith_isa::Inst) and back.
//! - `assemble` runs statements and directives, and makes an [`Object`](wavesmith_object::Object).
//! - `disassemble` writes an object as source that assembles to it again.

mod assemble;
mod disassemble;
mod error;
mod files;
mod source;
mod syntax;

pub use assemble::{Assembled, Dialect, LineTable, Options, Outcome, assemble};
pub use disassemble::{Style, disassemble, disassemble_byte_list, disassemble_raw};
pub use files::{Files, SearchPath};
pub use source::refuse_preprocessor_lines;
pub use syntax::{instruction_text, write_instruction};
