//! The stand-ins for `clang` and `ld.lld`. Bytes and flags are those that clang 22 gives for the same commands.

mod common;

use std::fs;

use common::elf::Elf;
use common::{Call, wavesmith};
use object::{Object as _, ObjectSymbol as _};
use tempfile::TempDir;

const CLANG: &str = "clang -target amdgcn-amd-amdhsa";

/// A kernel that calls `increment` on a variable of another file, and stores the result.
const CALLER: &str = "
    .globl k
    .p2align 8
    .type k,@function
k:  s_load_dwordx2 s[0:1], s[0:1], 0
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, value@gotpcrel32@lo+4
    s_addc_u32 s5, s5, value@gotpcrel32@hi+12
    s_load_dwordx2 s[4:5], s[4:5], 0
    s_waitcnt lgkmcnt(0)
    s_load_dword s10, s[4:5], 0
    s_waitcnt lgkmcnt(0)
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, increment@rel32@lo+4
    s_addc_u32 s5, s5, increment@rel32@hi+12
    s_swappc_b64 s[30:31], s[4:5]
    v_mov_b32 v1, s10
    global_store_dword v0, v1, s[0:1]
    s_endpgm
    .rodata
    .p2align 6
    .amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_kernarg_size 8
        .amdhsa_next_free_vgpr 2
        .amdhsa_next_free_sgpr 32
    .end_amdhsa_kernel
";

/// `increment` adds a constant of its own file, which it reaches through its section.
const CALLEE: &str = "
    .section .text.increment,\"ax\"
    s_trap 2
    .globl increment
    .hidden increment
increment:
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, step@rel32@lo+4
    s_addc_u32 s5, s5, step@rel32@hi+12
    s_load_dword s4, s[4:5], 0
    s_waitcnt lgkmcnt(0)
    s_add_u32 s10, s10, s4
    s_setpc_b64 s[30:31]
    .rodata
step: .long STEP
    .data
    .weak value
value: .long 100
";

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    fn call(&self, command: &str) -> Call {
        wavesmith(command).in_folder(self.0.path())
    }

    fn elf(&self, name: &str) -> Elf {
        Elf(fs::read(self.0.path().join(name)).unwrap())
    }

    fn result(&self, name: &str) -> String {
        self.call(&format!("run {name} --grid 1 --block 1 --arg zeros:u32:1 --print 0")).succeeds().stdout
    }
}

#[test]
fn objects_are_linked_and_refer_to_one_another() {
    let strong = ".data\n.globl value\nvalue: .long 200";
    let folder = Folder::with(&[("a.s", CALLER), ("b.s", CALLEE), ("c.s", strong), ("list", "\"a.o\"\r\n'b.o'")]);
    folder.call(&format!("{CLANG} -mcpu=gfx900 -Wa,-defsym,STEP=010 -c a.s b.s c.s")).succeeds();
    folder.call(&format!("{CLANG} @list -o weak")).succeeds();
    assert_eq!(folder.result("weak"), "argument 0 = [108]\n");

    folder.call("ld -r b.o c.o -o bc.o").succeeds();
    folder.call("ld -shared --build-id=0x1234abcd bc.o a.o").succeeds();
    assert_eq!(folder.result("a.out"), "argument 0 = [208]\n");
    let linked = folder.elf("a.out");
    assert_eq!(linked.file().build_id().unwrap(), Some(&[0x12, 0x34, 0xab, 0xcd][..]));
    assert!(linked.file().section_by_name(".text.increment").is_none());
    assert!(linked.file().dynamic_symbols().all(|symbol| symbol.name() != Ok("increment")));

    folder
        .call(&format!("{CLANG} -mcpu=gfx900 a.o -x assembler - -o mixed -Xassembler -defsym -Xassembler STEP=1"))
        .stdin(CALLEE)
        .succeeds();
    assert_eq!(folder.result("mixed"), "argument 0 = [101]\n");
}

#[test]
fn only_the_first_group_of_a_name_is_kept() {
    let grouped = |word| format!(".section .text.f,\"axG\",@progbits,f,comdat\n.globl f\nf: .long {word}");
    let folder = Folder::with(&[("a.s", &grouped(1)), ("b.s", &grouped(2))]);
    folder.call(&format!("{CLANG} -mcpu=gfx900 a.s b.s")).succeeds();
    assert_eq!(folder.elf("a.out").hex(".text"), "01000000");
}

#[test]
fn what_cannot_be_linked_is_named() {
    let folder = Folder::with(&[("a.s", CALLER), ("e.s", "s_endpgm")]);
    for (name, flags) in
        [("a", "-mcpu=gfx900"), ("other", "-mcpu=gfx906"), ("old", "-mcpu=gfx900 -mcode-object-version=4")]
    {
        folder.call(&format!("{CLANG} {flags} -c {}.s -o {name}.o", if name == "a" { "a" } else { "e" })).succeeds();
    }
    for (inputs, message) in [
        ("a.o", "`value` is not defined"),
        ("a.o a.o", "`k` is defined in a.o and in a.o"),
        ("a.o other.o", "other.o is for gfx906"),
        ("a.o old.o", "old.o is for code object v4"),
        ("-x none a.o missing.o", "missing.o"),
    ] {
        let stderr = folder.call(&format!("{CLANG} {inputs}")).exits(1).stderr;
        assert!(stderr.contains(message), "{inputs}: {stderr}");
        assert!(!folder.0.path().join("a.out").exists());
    }
}

#[test]
fn flags_reach_the_header_and_the_code() {
    let folder = Folder::with(&[("k.s", "v_cmp_eq_u32 vcc, v0, v1")]);
    folder.call(&format!("{CLANG} -mcpu=gfx90a:xnack- -mcode-object-version=4 -c k.s")).succeeds();
    assert_eq!(folder.elf("k.o").identity(), (64, 2, 0x63f));
    folder.call("clang --target=amdgcn--amdhsa -mcpu=gfx1100 -mwavefrontsize64 -c k.s").succeeds();
    assert_eq!(folder.elf("k.o").hex(".text"), "0003947c");
    folder.call(&format!("{CLANG} -mcpu=gfx1100 -mwavefrontsize64 -mno-wavefrontsize64 -c k.s")).exits(1);
}

#[test]
fn whatever_needs_a_compiler_is_refused() {
    let folder = Folder::with(&[("k.s", "s_endpgm"), ("k.S", "s_nop N"), ("loop", "@loop")]);
    for (command, status, message) in [
        (format!("{CLANG} -mcpu=gfx900 k.hip"), 2, "needs a compiler"),
        (format!("{CLANG} -mcpu=gfx900 -x cl k.s"), 2, "needs a compiler"),
        (format!("{CLANG} -mcpu=gfx900 -E k.S"), 2, "needs a compiler"),
        (format!("{CLANG} -mcpu=gfx900 -DN=1 k.S"), 1, "C preprocessor"),
        (format!("{CLANG} -mcpu=gfx900 -fsanitize=address k.s"), 2, "unknown flag"),
        (format!("{CLANG} -mcpu=gfx900 k.s -o k.s"), 2, "is an input"),
        (format!("{CLANG} k.s"), 2, "`-mcpu` is needed"),
        (format!("{CLANG} @loop"), 2, "response files"),
        ("clang -target x86_64-linux-gnu k.s".into(), 2, "only architecture"),
        ("clang k.s".into(), 2, "no code for the host"),
    ] {
        let stderr = folder.call(&command).exits(status).stderr;
        assert!(stderr.contains(message), "{command}: {stderr}");
    }
}

#[test]
fn debug_information_leads_from_each_object_to_its_lines() {
    let defect = |name| {
        let body = "ds_read_b32 v1, v0\nuse\ns_endpgm";
        format!(
            ".macro use\nv_mov_b32 v2, v1\n.endm\ns_endpgm\n.section .text.{name},\"ax\"\n.type {name},@function\n{name}: {body}"
        )
    };
    let folder = Folder::with(&[("a.s", &defect("a")), ("b.s", &format!("\n{}", defect("b")))]);
    for flag in ["-g", "-gdwarf-4", "-gdwarf-2"] {
        folder.call(&format!("{CLANG} -mcpu=gfx900 {flag} a.s b.s")).succeeds();
        let stderr = folder.call("check a.out").exits(1).stderr;
        assert!(stderr.contains("a.s:8") && stderr.contains("b.s:9"), "{flag}: {stderr}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_of_the_right_name_is_the_tool() {
    let folder = Folder::with(&[]);
    for (name, says) in [("amdclang++", "clang version 22"), ("clang-22", "Target: amdgcn"), ("ld.lld", "LLD 22")] {
        let link = folder.0.path().join(name);
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_wavesmith"), &link).unwrap();
        let output = std::process::Command::new(link).arg("--version").output().unwrap();
        assert!(String::from_utf8(output.stdout).unwrap().contains(says), "{name}");
    }
}

#[test]
fn mc_takes_the_flags_that_scripts_give_llvm() {
    let folder = Folder::with(&[("k.s", ".La: s_endpgm")]);
    let flags = "-show-inst -print-imm-hex -position-independent -save-temp-labels -mattr=+dot1-insts,+nonsense";
    let stderr = folder.call(&format!("mc -mcpu=gfx900 -filetype=obj {flags} k.s -o k.o")).succeeds().stderr;
    assert!(stderr.contains("`+nonsense` is ignored"), "{stderr}");
    assert!(folder.elf("k.o").file().symbol_by_name(".La").is_some());
}
