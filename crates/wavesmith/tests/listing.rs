//! AMD's listing style in both directions. The encodings in `listing.lst` are those of llvm-mc 22.

mod common;

use common::wavesmith;

const LISTING: &str = include_str!("listing.lst");

fn listed_code() -> Vec<u8> {
    let words = LISTING.lines().filter_map(|line| line.split_once("// ")).flat_map(|(_, code)| code.split(' ').skip(1));
    words.flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_le_bytes()).collect()
}

#[test]
fn a_listing_assembles_to_its_encodings_and_is_listed_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.lst"), LISTING).unwrap();
    wavesmith("as in.lst --raw -o code.bin").in_folder(folder.path()).succeeds();
    assert_eq!(std::fs::read(folder.path().join("code.bin")).unwrap(), listed_code());

    let printed = wavesmith("dis code.bin --raw --listing --mcpu gfx803").in_folder(folder.path()).succeeds().stdout;
    assert_eq!(printed.split_whitespace().collect::<Vec<_>>(), LISTING.split_whitespace().collect::<Vec<_>>());
}

#[test]
fn any_bytes_survive_a_listing() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for target in ["gfx600", "gfx700", "gfx803", "gfx900", "gfx906"] {
        // Sparse words are far likelier to be instructions.
        let word = |_| (random.u32(..) & (random.u32(..) & random.u32(..) | 0xfe00_0000)).to_le_bytes();
        let code: Vec<u8> = (0..4000).flat_map(word).collect();
        std::fs::write(folder.path().join("code.bin"), &code).unwrap();
        wavesmith("dis code.bin --raw --listing -o out.lst --mcpu").arg(target).in_folder(folder.path()).succeeds();
        wavesmith("as out.lst --raw -o again.bin").in_folder(folder.path()).succeeds();
        assert!(std::fs::read(folder.path().join("again.bin")).unwrap() == code, "{target}");
    }
}

#[test]
fn a_listing_for_another_generation_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.lst"), LISTING).unwrap();
    let outcome = wavesmith("as in.lst --mcpu gfx900 --raw -o code.bin").in_folder(folder.path()).exits(1);
    assert!(outcome.stderr.starts_with("in.lst:2:8: error: the source is for VI"), "{}", outcome.stderr);
}

/// In the layout of `llvm-objdump -dr`, with the encodings of llvm-mc 22 for gfx900.
const OBJDUMP: &str = "
/tmp/my build/k.o:\tfile format elf64-amdgpu

Disassembly of section .text:

0000000000000000 <first(int*, std::size_t)>:
\ts_cbranch_scc0 3                     // 000000000000: BF840003 <first(int*, std::size_t)+0x10>
\tv_mov_b32_e32 v1, 1                  // 000000000004: 7E0202FF 00000001
\ts_branch again                       // 00000000000C: BF820003
\tds_read_b32 v1, v0                   // 000000000010: D86C0000 01000000
\tv_mov_b32_e32 v2, v1                 // 000000000018: 7E040301

000000000000001c <again>:
\ts_endpgm                             // 00000000001C: BF810000
\t\t...

0000000000000030 <second>:
\ts_branch again                       // 000000000030: BF820000

0000000000000034 <again>:
\tds_read_b32 v1, v0                   // 000000000034: D86C0000 01000000
\tv_mov_b32_e32 v2, v1                 // 00000000003C: 7E040301
\ts_endpgm                             // 000000000040: BF810000
";

fn code_of(listing: &str, flags: &str) -> String {
    hex::encode(common::elf::assembled(&format!("as --raw {flags}"), listing).0)
}

#[test]
fn a_listing_of_objdump_gives_its_words_whatever_its_text_leaves_unsaid() {
    let first = "030084bfff02027e01000000030082bf00006cd8000000010103047e000081bf";
    let second = "000082bf00006cd8000000010103047e000081bf";
    let wanted = format!("{first}{}{second}", "00".repeat(16));
    assert_eq!(code_of(OBJDUMP, "--mcpu gfx900"), wanted);
    assert_eq!(code_of(&OBJDUMP.replace('\n', "\r\n"), "--mcpu gfx900"), wanted);

    // The disassembler takes every kernel for RDNA to have waves of 32 lanes.
    let narrow = "<k>:\nv_cmp_eq_u32_e32 vcc_lo, v0, v1 // 000000000000: 7C940300";
    assert_eq!(code_of(narrow, "--mcpu gfx1100 --wave64"), "0003947c");
}

#[test]
fn an_edit_to_a_listing_wins_over_its_comment_and_branches_follow() {
    let edited = OBJDUMP.replace("v_mov_b32_e32 v1, 1 ", "s_nop 0\n s_nop 1\n v_mov_b32_e32 v1, 2");
    assert!(code_of(&edited, "--mcpu gfx900").starts_with("040084bf000080bf010080bf8202027e030082bf"));
}

#[test]
fn every_function_of_a_listing_is_checked_and_can_be_fixed() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.lst"), OBJDUMP).unwrap();
    let call = |flags: &str| wavesmith(&format!("check k.lst --mcpu gfx900 {flags}")).in_folder(folder.path());
    let stderr = call("").exits(1).stderr;
    assert!(stderr.contains("k.lst:11:2") && stderr.contains("k.lst:22:2"), "{stderr}");
    call("--fix").succeeds();
    call("").succeeds();
}

#[test]
fn a_listed_relocation_is_applied() {
    let listing = "0000000000000000 <k>:
        s_add_u32 s4, s4, lit(0x0) // 000000000000: 8004FF04 00000000
            0000000000000004:  R_AMDGPU_REL32_LO\tf+0x4
        0000000000000008 <f>:
        s_endpgm // 000000000008: BF810000";
    assert_eq!(code_of(listing, "--mcpu gfx900"), "04ff048008000000000081bf");
}

#[test]
fn listings_for_rdna_have_spellings_of_their_own() {
    let body = "s_version { version: UC_VERSION_GFX11, w64: 1 }
        s_delay_alu instid0(INSTID_VALU_DEP_1)
        s_sendmsg sendmsg(MSG_DEALLOC_VGPRS, 0, 0)";
    for asic in ["GFX11", "GFX11_5", "gfx1151"] {
        assert_eq!(code_of(&format!("shader main\nasic({asic})\n{body}\nend"), ""), "062080b0010087bf0300b6bf");
    }
    let with_statistics =
        "shader main\nasic(GFX10.1)\ns_endpgm // 000000000000: BF810000\nend\ncodeLenInByte = 4 bytes;";
    assert_eq!(code_of(with_statistics, "--mcpu gfx1030"), "000081bf");
}

/// The first has bits 13 and 14 set, as AMD's own assembler leaves them. LLVM drops the third entries.
#[test]
fn a_scaled_product_keeps_the_selectors_that_select_nothing() {
    let line = "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[72:75], v[8:11], a[0:3], v172, v168 \
                op_sel:[0,0,1] op_sel_hi:[0,0,1] cbsz:4 blgp:4";
    let object = common::elf::assembled("as --mcpu gfx950", line);
    assert_eq!(object.hex(".text"), "0060acd3ac510300008cadd348110284");
    let module = wavesmith::Module::from_bytes(&object.0, &wavesmith::Options::new()).unwrap();
    assert!(module.disassemble().unwrap().contains(&format!("\t{line}\n")));
    let strict = common::elf::assembled("mc -mcpu=gfx950 -filetype=obj", line);
    assert_eq!(strict.hex(".text"), "0000acd3ac510300008cadd348110284");
}

#[test]
fn what_is_not_read_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (contents, name) in [
        (&b"BC\xc0\xde\x35\x14"[..], "LLVM bitcode"),
        (b"; ModuleID = 'k'\nsource_filename = \"k\"\ntarget triple = \"amdgcn\"\n", "LLVM IR"),
        (b"/* k */\n.amdcl2\n.gpu Fiji\n.kernel k\n", "CLRX"),
        (b".version 8.0\n.target sm_80\n", "PTX"),
        (b"#include <hip/hip_runtime.h>\n__global__ void k() {}\n", "source for a compiler"),
        (b"\x03\x02\x23\x07\0\0", "SPIR-V"),
    ] {
        std::fs::write(folder.path().join("in"), contents).unwrap();
        for flags in ["", "--mcpu gfx900"] {
            let stderr = wavesmith(&format!("as in -o out {flags}")).in_folder(folder.path()).exits(1).stderr;
            assert!(stderr.contains(name), "{stderr}");
        }
    }
}
