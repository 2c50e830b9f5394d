//! A byte for the target, and then a source, as `as`, `as -c` and `mc` read it.
#![no_main]

use std::hint::black_box;

use libfuzzer_sys::{Corpus, fuzz_target};
use wavesmith::Module;
use wavesmith_asm::{Dialect, Options};
use wavesmith_diagnostics::Source;
use wavesmith_fuzz::{accepted, inspect, options, split_target, unless_slow};

fuzz_target!(|input: &[u8]| -> Corpus {
    let Some((target, text)) = split_target(input) else { return Corpus::Reject };
    let source = Source::from_bytes("in.s", text.into());
    unless_slow(|| match text.len() % 4 {
        0 => {
            let strict =
                Options { target: Some(target), dialect: Dialect::Llvm, echo: Some(true), ..Options::default() };
            let outcome = wavesmith_asm::assemble(&source, &strict);
            black_box(outcome.diagnostics.iter().take(8).map(ToString::to_string).collect::<Vec<_>>());
        }
        way => {
            let options = options(target).relocatable(way == 1);
            if let Some(module) = accepted(Module::assemble(source.text(), &options)) {
                inspect(&module, &options);
            }
        }
    })
});
