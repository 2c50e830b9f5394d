//! What directives put into an object. The expected bytes are those of LLVM 22.

mod common;

use common::elf::{Elf, assembled};
use common::wavesmith;
use object::{Object as _, ObjectComdat as _, ObjectSymbol as _};

const MC: &str = "mc -triple=amdgcn-amd-amdhsa -mcpu=gfx900";

fn object(source: &str) -> Elf {
    assembled(&format!("{MC} -filetype=obj"), source)
}

/// The lines of the text output after the first, with their blanks collapsed.
fn printed(source: &str) -> Vec<String> {
    let text = wavesmith(MC).stdin(source).succeeds().stdout;
    text.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn line_tables_and_frames_of_dwarf_4() {
    let object = object(
        r#".cfi_sections .eh_frame, .debug_frame
           .file 1 "src/a.c"
           .loc 1 5
           .cfi_startproc
           s_nop 0
           .loc 1 3 7 prologue_end
           .cfi_def_cfa_offset 16
           .cfi_offset v1, -8
           .fill 20, 4
           .loc 1 900 0 is_stmt 0 discriminator 2
           s_endpgm
           .cfi_endproc"#,
    );
    let lines = "4600000004001f000000040101fb0e0d0001010101000000010000017372630000612e6300010000000009020000000000000000\
                 1605070a1e05000002040206038107083c0201000101";
    assert_eq!(object.hex(".debug_line"), lines);
    let unwinding = "1000000000000000017a5200040410011b0000001800000018000000000000005800000000410e101181147e00000000";
    assert_eq!(object.hex(".eh_frame"), unwinding);
    let debugging = "0c000000ffffffff04000800040410001c0000000000000000000000000000005800000000000000410e101181147e00";
    assert_eq!(object.hex(".debug_frame"), debugging);
    assert_eq!(object.relocations(".eh_frame"), ["28: 4 .text+0"]);
    assert_eq!(object.relocations(".debug_frame"), ["20: 6 .debug_frame+0", "24: 3 .text+0"]);
}

#[test]
fn a_file_0_chooses_dwarf_5() {
    let object = object(".file 0 \"/d\" \"a.c\" md5 0x00112233445566778899aabbccddeeff\n.loc 0 2\ns_endpgm");
    let lines = "520000000500080037000000040101fb0e0d00010101010000000100000101011f010000000003011f020f051e0100000000\
                 0000112233445566778899aabbccddeeff04000009020000000000000000130201000101";
    assert_eq!((object.hex(".debug_line").as_str(), object.bytes(".debug_line_str")), (lines, &b"/d\0a.c\0"[..]));
}

#[test]
fn debug_information_may_name_what_is_never_defined() {
    assert_eq!(
        assembled("as --mcpu gfx900", ".section .debug_addr\n.quad kernel.tile + 8").hex(".debug_addr"),
        "0800000000000000"
    );
}

#[test]
fn a_size_may_depend_on_a_later_line() {
    let object = object(".uleb128 end - start\nstart: .fill count, 1, 7\nend:\ncount = 200");
    assert_eq!(object.bytes(".text"), [&[0xc8, 1][..], &[7; 200]].concat());
}

#[test]
fn how_an_operand_is_written_chooses_its_relocation() {
    let object = object(
        ".globl shared
         .set alias, shared
         shared: s_mov_b32 s0, far+4
         s_mov_b32 s0, far-4
         s_mov_b32 s0, alias@rel32@lo+4
         s_branch shared
         .reloc ., R_AMDGPU_ABS32_HI, far+1
         .long 0",
    );
    assert_eq!(
        object.relocations(".text"),
        ["4: 4 far+4", "12: 6 far-4", "20: 10 .text+4", "24: 14 shared+0", "28: 2 far+1"]
    );
}

#[test]
fn sections_are_grouped_and_lds_is_left_to_the_linker() {
    let object = object(
        ".section .text.twice,\"axG\",@progbits,twice,comdat
         .weak twice
         .amdgpu_lds tile, 48, 16
         twice: v_mov_b32 v0, tile@abs32@lo",
    );
    let file = object.file();
    let group = file.comdats().next().unwrap();
    assert_eq!((group.name().unwrap(), group.sections().count()), ("twice", 2));
    let tile = file.symbol_by_name("tile").unwrap();
    assert_eq!((tile.elf_symbol().st_shndx.get(object::LittleEndian).0, tile.address(), tile.size()), (0xff00, 16, 48));
}

#[test]
fn functions_and_symbols_know_the_target() {
    let source =
        ".byte totalnumvgprs(8, 5), extrasgprs(1, 0, 0), UC_VERSION_GFX11, occupancy(10, 4, 256, 8, 10, 0, 65)";
    assert_eq!(object(source).bytes(".text"), [8, 2, 6, 3]);
    assert_eq!(assembled("as -c --mcpu gfx90a", source).bytes(".text"), [16, 2, 6, 3]);
}

#[test]
fn expansions_count_themselves_and_keep_quoted_commas() {
    let source = r#"
        .macro count value
            .byte \+, \value
        .endm
        count ','
        .rept 2
            count \+
        .endr
        .irp item, 7, 8,
            .byte \item
        .endr
        .ifc "a,b", "a,b"
            .byte 9
        .endif"#;
    assert_eq!(object(source).bytes(".text"), [0, b',', 1, 0, 2, 1, 7, 8, 9]);
}

#[test]
fn an_error_in_a_macro_shows_each_call() {
    let source = ".macro inner x\n.byte \\x\n.endm\n.macro outer\n  inner 300\n.endm\nouter";
    let stderr = wavesmith(MC).stdin(source).exits(1).stderr;
    let places: Vec<_> = stderr.lines().filter_map(|line| line.strip_prefix("<stdin>:")?.split(": ").next()).collect();
    assert_eq!(places, ["2:7", "5:3", "7:1"]);
}

#[test]
fn text_output_has_llvms_parentheses_and_spellings() {
    let source = "x = 1 + 2
                  .long x*a + (b - c)*2, a - b - c + 1, -(a + 1), max(a, 1 + 2)
                  1: s_branch 1b
                  .size a, . - a
                  .asciz \"hi\"
                  .rodata
                  .balign 8";
    let wanted = [
        ".set x, 3",
        ".long (3*a)+((b-c)*2)",
        ".long a-b-c+1",
        ".long -(a+1)",
        ".long max(a, 3)",
        ".Ltmp0:",
        "s_branch .Ltmp0",
        ".Ltmp1:",
        ".size a, .Ltmp1-a",
        ".ascii \"hi\"",
        ".byte 0",
        ".section .rodata,\"a\",@progbits",
        ".p2align 3, 0x0",
    ];
    assert_eq!(printed(source), wanted);
}

#[test]
fn text_output_assembles_to_the_same_object() {
    let source = std::fs::read_to_string(common::root().join("examples/sum.s")).unwrap();
    let target = source.split("amdhsa--").nth(1).unwrap().split('"').next().unwrap();
    let text = wavesmith(&format!("mc -triple=amdgcn-amd-amdhsa -mcpu={target}")).stdin(&source).succeeds().stdout;
    assert!(assembled("as", &text).0 == assembled("as", &source).0);
}
