//! A byte for the target, and then HSAIL text.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use wavesmith_fuzz::{compile, split_target, unless_slow};

fuzz_target!(|input: &[u8]| -> Corpus {
    let Some((target, text)) = split_target(input) else { return Corpus::Reject };
    unless_slow(|| compile(text, target, text.len() % 4 != 0))
});
