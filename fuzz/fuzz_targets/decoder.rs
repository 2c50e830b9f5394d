//! A byte for the target, and then bare instructions, which must come back from their disassembly unchanged.
#![no_main]

use std::hint::black_box;

use libfuzzer_sys::fuzz_target;
use wavesmith::{Checker, Disassembler, Module};
use wavesmith_fuzz::{accepted, options, split_target};
use wavesmith_isa::Inst;

fuzz_target!(|input: &[u8]| {
    let Some((target, code)) = split_target(input) else { return };
    for inst in (0..code.len()).step_by(4).filter_map(|at| Inst::decode(&code[at..], target).ok()) {
        black_box((inst.check().is_ok(), inst.has_stray_bits(), inst.reads().count(), inst.writes().count()));
    }

    let options = options(target);
    let source = Disassembler::new().raw(code, &options).unwrap();
    let module = Module::assemble(&source, &options).unwrap_or_else(|error| panic!("{error}\nin\n{source}"));
    assert!(module.text() == code, "this gives other bytes:\n{source}");
    accepted(Checker::new().check(&module));
    accepted(Disassembler::new().listing(true).raw(code, &options));

    // The input of `mc -disassemble`, as it should be and as it comes.
    let list: String = code.iter().map(|byte| format!("{byte:#x},")).collect();
    for text in [list.as_bytes(), code] {
        black_box(wavesmith_asm::disassemble_byte_list("in", text, target, true, |_| {}).ok());
    }
});
