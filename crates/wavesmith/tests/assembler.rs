//! The assembler and disassembler, through the library.

mod common;

use wavesmith::{Arg, Disassembler, ErrorKind, Module, Options};

fn on(target: &str) -> Options {
    Options::new().target(target.parse().unwrap())
}

fn example(name: &str) -> String {
    std::fs::read_to_string(common::root().join("examples").join(name)).unwrap()
}

fn dwords(source: &str) -> Vec<i32> {
    Module::assemble(source, &on("gfx90a"))
        .unwrap()
        .text()
        .as_chunks()
        .0
        .iter()
        .map(|bytes| i32::from_le_bytes(*bytes))
        .collect()
}

/// The words are those of llvm-mc 22. The second branch's `s_nop` brings the first to 0x3f too.
#[test]
fn rdna1_gets_no_branch_with_an_offset_of_0x3f() {
    let source = "s_branch near\ns_cbranch_scc0 far\n.rept 61\nv_nop\n.endr\nnear: v_nop\nv_nop\nfar: s_endpgm";
    let first_words = |target| {
        let module = Module::assemble(source, &on(target)).unwrap();
        module.text().as_chunks().0[..4].iter().map(|bytes| u32::from_le_bytes(*bytes)).collect::<Vec<_>>()
    };
    assert_eq!(first_words("gfx1010"), [0xbf82_0040, 0xbf80_0000, 0xbf84_0040, 0xbf80_0000]);
    assert_eq!(first_words("gfx1030"), [0xbf82_003e, 0xbf84_003f, 0x7e00_0000, 0x7e00_0000]);
}

#[test]
fn expressions_follow_gnu_precedence() {
    assert_eq!(
        dwords(".long 1 + 2 << 3, 1 | 2 + 4 & 5, 3 > 2, 3 > 2 && 1, !5, ~0, -7 / 2, 'a', 0b11 + 010"),
        [17, 7, -1, 1, 0, -1, -3, 97, 11]
    );
    assert_eq!(dwords(".long max(1, later, 3), alignto(9, 8)\nlater = 7"), [7, 16]);
}

#[test]
fn each_line_of_a_table_is_a_statement_of_its_own() {
    let table = ".long 0x1F, 2\r\n\t.long 3 // three\n.long 0x4 + 1\n.long 010\n.long 7h\n".to_owned()
        + ".long 1f - .\n1:\n.longer = 9\n.long 0 + .longer\n.short 1\n.short 1\n.long 0x00000000ffffffff";
    assert_eq!(dwords(&table), [31, 2, 3, 5, 8, 7, 4, 9, 0x10001, -1]);

    let error = Module::assemble(".bss\n.long 0\n.long 1\n.text\n.byte 1\n.byte 256", &on("gfx900")).unwrap_err();
    let lines: Vec<_> = error.diagnostics().iter().map(|it| it.location().unwrap().line).collect();
    assert_eq!(lines, [3, 6]);
}

/// The words are those of llvm-mc 22.
#[test]
fn a_compressed_export_enables_its_channels_in_pairs() {
    let words = |sources| {
        let module = Module::assemble(&format!("exp mrt0 {sources} compr"), &on("gfx900")).unwrap();
        u64::from_le_bytes(module.text().try_into().unwrap())
    };
    assert_eq!(words("v1, off, v2, off"), 0x0201_c400_040f);
    assert_eq!(words("off, v1, v2, off"), 0x0200_c400_040c);
}

#[test]
fn a_use_sees_the_definition_before_it_or_else_the_first_after() {
    assert_eq!(dwords(".long x\nx = 1\n.long x\nx = x + 1\n.long x\n1: .long 1f - 1b\n1:"), [1, 1, 2, 4]);
}

#[test]
fn predefined_symbols_describe_the_target_and_the_registers_so_far() {
    let source = "v_mov_b32 v9, s20\n.long .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr
                  .long .amdgcn.gfx_generation_number, .amdgcn.gfx_generation_stepping";
    assert_eq!(dwords(source)[1..], [10, 21, 9, 10]);
}

#[test]
fn macros_take_defaults_keywords_and_the_rest_of_the_line() {
    let source = r"
        .macro emit first:req, second=2, rest:vararg
            .long \first, \second
            .irp item, \rest
                .ifnb \item
                    .long \item * 10
                .endif
            .endr
        .endm
        emit 1
        emit second=4, first=3
        emit 5 + 1 (3 + 4), 8, 9
        .altmacro
        .rept 2
            emit %(3 * 4)
        .endr";
    assert_eq!(dwords(source), [1, 2, 3, 4, 6, 7, 80, 90, 12, 2, 12, 2]);
}

#[test]
fn a_source_as_people_save_it_gives_the_same_object() {
    let clean = example("sum.s");
    let object = |source: &str| Module::assemble(source, &Options::new()).unwrap().to_bytes().unwrap();
    let variants = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.replace("    v_", "\tV_").replace("s_waitcnt", "S_WAITCNT"),
        clean.replace("Adds up", "Addiert größere"),
        clean.trim_end().into(),
    ];
    variants.iter().for_each(|variant| assert!(object(variant) == object(&clean), "{variant}"));
}

#[test]
fn runaway_sources_are_refused_at_a_real_position() {
    for source in [
        ".macro m\nm\n.endm\nm",
        ".rept 1 << 40\ns_nop 0\n.endr",
        ".zero 1 << 40",
        &format!(".long {}1", "-(".repeat(9999)),
    ] {
        let error = Module::assemble(source, &on("gfx900")).unwrap_err();
        assert_eq!((error.kind(), error.diagnostics()[0].location().unwrap().file), (ErrorKind::Input, "<source>"));
    }
}

#[test]
fn a_string_cannot_read_files_unless_given_a_folder() {
    let source = ".include \"saxpy.s\"";
    assert!(Module::assemble(source, &Options::new()).is_err());
    let options = Options::new().include_dir(common::root().join("examples"));
    assert_eq!(Module::assemble(source, &options).unwrap().kernel(None).unwrap().name(), "saxpy");
}

#[test]
fn a_code_object_survives_disassembly() {
    for name in ["saxpy.s", "sum.s"] {
        let first = Module::assemble(&example(name), &Options::new()).unwrap();
        let source = Module::from_bytes(&first.to_bytes().unwrap(), &Options::new()).unwrap().disassemble().unwrap();
        let second = Module::assemble(&source, &Options::new()).unwrap();
        assert_eq!((second.text(), second.disassemble().unwrap()), (first.text(), source));
        assert_eq!(second.kernel(None).unwrap().signature(), first.kernel(None).unwrap().signature());
    }
}

#[test]
fn a_disassembled_kernel_still_runs_after_an_instruction_is_inserted() {
    let source = "
            s_getpc_b64 s[4:5]
            s_add_u32 s4, s4, pointer@rel32@lo+4
            s_addc_u32 s5, s5, pointer@rel32@hi+12
            s_branch over
            s_trap 2
        over:
            s_load_dwordx2 s[4:5], s[4:5], 0
            global_load_dword v1, v0, s[4:5]
            global_store_dword v0, v1, s[0:1]
            s_endpgm
        .data
        .p2align 3
        pointer: .quad .Lanswer
        .rodata
        .long 1
        .Lanswer: .long 42";
    let bytes = Module::assemble(source, &on("gfx900")).unwrap().to_bytes().unwrap();
    let text = Module::from_bytes(&bytes, &Options::new()).unwrap().disassemble().unwrap();
    let patched = Module::assemble(&text.replace("s_trap 2", "s_trap 2\ns_trap 2"), &Options::new()).unwrap();
    let mut result = [0u32];
    patched.kernel(None).unwrap().launch().arg(Arg::buffer(&mut result)).run().unwrap();
    assert_eq!(result, [42]);
}

#[test]
fn any_bytes_survive_disassembly() {
    let mut random = fastrand::Rng::with_seed(1);
    for target in ["gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx950", "gfx1010", "gfx1100", "gfx1201"] {
        // Sparse bits make legal instructions far more often than even ones.
        let word = |random: &mut fastrand::Rng| {
            random.u32(..) & (random.u32(..) | 0xfff0_0000u32.unbounded_shl(random.u32(..2) * 32))
        };
        let code: Vec<u8> = (0..20_000).flat_map(|_| word(&mut random).to_le_bytes()).chain([1, 2, 3]).collect();
        let source = Disassembler::new().raw(&code, &on(target)).unwrap();
        assert!(source.matches("\n\tv_").count() > 1000);
        assert!(Module::assemble(&source, &Options::new()).unwrap().text() == code, "{target}");
    }
}

#[test]
fn a_damaged_code_object_is_refused_or_read_but_never_panics() {
    let good = Module::assemble(&example("saxpy.s"), &Options::new()).unwrap().to_bytes().unwrap();
    let (mut random, mut refused) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..3000 {
        let mut bytes = good.clone();
        (0..random.usize(1..4)).for_each(|_| bytes[random.usize(..good.len())] = random.u8(..));
        let outcome = Module::from_bytes(&bytes, &Options::new()).and_then(|module| {
            module.kernels().for_each(|kernel| assert!(kernel.resources().is_some()));
            module.disassemble()
        });
        refused += usize::from(outcome.is_err());
    }
    assert!(refused > 100);
}

#[test]
fn an_illegal_instruction_that_llvm_accepts_survives_disassembly() {
    // These are LLVM 22's bytes for `v_pk_add_f32 v[2:3], v[0:1], ttmp[8:9]`, which reads a scalar's high half.
    let code = [0x02, 0x40, 0x29, 0xcc, 0x00, 0xe9, 0x00, 0x18];
    let options = Options::new().target("gfx1251".parse().unwrap());
    let source = Disassembler::new().raw(&code, &options).unwrap();
    assert_eq!(Module::assemble(&source, &options).unwrap().text(), code);
}
