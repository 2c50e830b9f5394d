//! A byte for the target, and then a BRIG file without its magic number.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use wavesmith_fuzz::{compile, split_target, unless_slow};

fuzz_target!(|input: &[u8]| -> Corpus {
    let Some((target, rest)) = split_target(input) else { return Corpus::Reject };
    unless_slow(|| compile(&[b"HSA BRIG", rest].concat(), target, true))
});
