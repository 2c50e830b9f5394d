//! A program's code, in the forms in which it runs.
//!
//! A [`Program`] keeps a [`KernelCode`] for each kernel that has been launched, which outlives dispatches and which all
//! threads share. That lowers a `block` when a wave first reaches it, and has `translate` make host code of one that
//! turns out to be hot. Each thread runs waves through a [`Runner`].

mod block;
mod cache;
mod clearing;
#[cfg(test)]
mod coverage;
mod exceptions;
#[cfg(test)]
mod handler_tests;
mod liveness;
mod pace;
mod program;
mod runner;
mod text;
mod translate;

pub(crate) use self::block::LoweredInst;
pub(crate) use self::cache::{KernelCode, Key};
pub(crate) use self::clearing::Sgprs;
pub(crate) use self::pace::Pace;
pub use self::program::{Program, UndefinedSymbol};
pub(crate) use self::runner::{Pause, Runner};
pub use self::runner::{Translation, TranslationCounts};
