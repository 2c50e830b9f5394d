//! Disassembling a linked kernel, editing it, and running what that assembles to.

use wavesmith::{Arg, Disassembler, Module, Options};

/// The places that it reaches add their bits to `s10`, and `s_trap` lies wherever a stale distance would land.
const SOURCE: &str = r#"
    .amdgcn_target "amdgcn-amd-amdhsa--gfx900"
    .type unused,@function
unused:
    s_trap 2
    .size unused, . - unused
    .p2align 8
    .globl main
    .type main,@function
main:
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_mov_b32 s10, 0
    s_getpc_b64 s[4:5]                          ; a GEMM generator's branch in either direction
    s_add_i32 s6, .Lstart, 4
    s_cmp_ge_i32 s6, 0
    s_cbranch_scc1 1f
    s_abs_i32 s6, s6
    s_sub_u32 s4, s4, s6
    s_subb_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
1:  s_add_u32 s4, s4, s6
    s_addc_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
    s_trap 2
.Lstart:
    s_getpc_b64 s[4:5]                          ; a compiler's long branch
1:  s_add_u32 s4, s4, (.Lahead - 1b) & 0xffffffff
    s_addc_u32 s5, s5, (.Lahead - 1b) >> 32
    s_setpc_b64 s[4:5]
    s_trap 2
.Lback:
    s_or_b32 s10, s10, 2
    s_getpc_b64 s[4:5]                          ; a call
    s_add_u32 s4, s4, four@rel32@lo+4
    s_addc_u32 s5, s5, four@rel32@hi+12
    s_swappc_b64 s[30:31], s[4:5]
    s_getpc_b64 s[4:5]                          ; a call through a pointer, found through the offset table
    s_add_u32 s4, s4, pointer@gotpcrel32@lo+4
    s_addc_u32 s5, s5, pointer@gotpcrel32@hi+12
    s_load_dwordx2 s[4:5], s[4:5], 0
    s_waitcnt lgkmcnt(0)
    s_load_dwordx2 s[4:5], s[4:5], 0
    s_waitcnt lgkmcnt(0)
    s_swappc_b64 s[30:31], s[4:5]
    v_mov_b32 v1, s10
    global_store_dword v0, v1, s[0:1]
    s_endpgm
    s_trap 2
.Lahead:
    s_or_b32 s10, s10, 1
    s_getpc_b64 s[4:5]                          ; a GEMM generator's branch backwards
    s_add_i32 s6, .Lback, 4
    s_abs_i32 s6, s6
    s_sub_u32 s4, s4, s6
    s_subb_u32 s5, s5, 0
    s_setpc_b64 s[4:5]
    s_trap 2
    .size main, . - main
    .type four,@function
four:
    s_or_b32 s10, s10, 4
    s_setpc_b64 s[30:31]
    s_trap 2
    .size four, . - four
    .type eight,@function
eight:
    s_or_b32 s10, s10, 8
    s_setpc_b64 s[30:31]
    .size eight, . - eight

    .data
    .p2align 3
    .globl pointer
pointer: .quad eight

    .rodata
    .p2align 6
    .amdhsa_kernel main
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_kernarg_size 8
        .amdhsa_next_free_vgpr 2
        .amdhsa_next_free_sgpr 32
    .end_amdhsa_kernel"#;

fn shipped(source: &str, options: &Options) -> Module {
    Module::from_bytes(&Module::assemble(source, options).unwrap().to_bytes().unwrap(), options).unwrap()
}

fn result_of(source: &str) -> u32 {
    let (module, mut result) = (Module::assemble(source, &Options::new()).unwrap(), [0u32]);
    module.kernel(None).unwrap().launch().arg(Arg::buffer(&mut result)).run().unwrap();
    result[0]
}

/// Moves everything, and makes the kernel do one thing more.
fn patched(text: &str) -> String {
    text.replace("s_trap 2", "s_trap 2\ns_trap 2\ns_trap 2")
        .replace("s_mov_b32 s10, 0", "s_mov_b32 s10, 0\ns_or_b32 s10, s10, 16")
}

#[test]
fn every_kind_of_reference_follows_its_target() {
    assert_eq!(result_of(SOURCE), 15);
    for options in [Options::new(), Options::new().relocatable(true)] {
        let module = shipped(SOURCE, &options);
        let text = module.disassemble().unwrap();
        assert!(
            text.contains("pointer@gotpcrel32@lo+4") && !text.contains(".got,") && !text.contains("stay numbers"),
            "{text}"
        );
        assert!(Module::assemble(&text, &options).unwrap().text() == module.text());
        assert_eq!(result_of(&patched(&text)), 31, "{text}");
    }
}

#[test]
fn one_kernel_comes_with_what_it_needs_and_no_more() {
    let module = shipped(SOURCE, &Options::new());
    let text = Disassembler::new().kernel(module.kernel(Some("main")).unwrap()).unwrap();
    assert!(text.contains("eight:") && !text.contains("unused"), "{text}");
    assert_eq!(result_of(&patched(&text)), 31, "{text}");
}

#[test]
fn addresses_and_encodings_are_comments() {
    let options = Options::new().target("gfx900".parse().unwrap());
    let code = [0xbf80_0000u32, 0xbe80_00ff, 0x1234_5678, 0xffff_ffff].map(u32::to_le_bytes);
    let text = Disassembler::new().addresses(true).encodings(true).raw(code.as_flattened(), &options).unwrap();
    assert!(text.contains("; 000004: be8000ff 12345678\n") && text.contains(".long 0xffffffff"), "{text}");
    assert_eq!(Module::assemble(&text, &options).unwrap().text(), code.as_flattened());
}

#[test]
fn a_computed_address_is_marked() {
    let options = Options::new().target("gfx900".parse().unwrap());
    let text =
        shipped("s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, s2\ns_addc_u32 s1, s1, 0", &options).disassemble().unwrap();
    assert!(text.contains("s_getpc_b64 s[0:1] ; Distances from here stay numbers"), "{text}");
}

/// Two kernels that each store the address of one variable, and a 7. The variable is local, or seen by the host.
fn sharing_kernels(visibility: &str) -> String {
    let kernel = |name: &str| {
        format!(
            ".text\n.p2align 8\n.globl {name}\n.type {name},@function
            {name}: s_load_dwordx2 s[0:1], s[0:1], 0
                s_getpc_b64 s[4:5]
                s_add_u32 s4, s4, total@rel32@lo+4
                s_addc_u32 s5, s5, total@rel32@hi+12
                s_waitcnt lgkmcnt(0)
                v_mov_b32 v1, s4
                global_store_dword v0, v1, s[0:1]
                v_mov_b32 v1, 7
                global_store_dword v0, v1, s[0:1] offset:4
                s_endpgm
            .size {name}, . - {name}
            .rodata\n.p2align 6\n.amdhsa_kernel {name}
                .amdhsa_user_sgpr_kernarg_segment_ptr 1
                .amdhsa_kernarg_size 8
                .amdhsa_next_free_vgpr 2
                .amdhsa_next_free_sgpr 8
            .end_amdhsa_kernel\n"
        )
    };
    let variable = format!(".data\n.long 0\n{visibility}\n.type total,@object\ntotal: .long 5\n.size total, 4\n");
    [".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\n".into(), kernel("a"), kernel("b"), variable].concat()
}

#[test]
fn a_patched_kernel_shares_the_variables_of_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let (original, patch) = (folder.path().join("original"), folder.path().join("patch"));
    for (visibility, is_assembled) in [("", false), ("", true), (".globl total\n.protected total", true)] {
        let module = shipped(&sharing_kernels(visibility), &Options::new());
        std::fs::write(&original, module.to_bytes().unwrap()).unwrap();
        let source = Disassembler::new().kernel(module.kernel(Some("a")).unwrap()).unwrap();
        let apply = |source: &str| {
            let assembled = || Module::assemble(source, &Options::new()).unwrap().to_bytes().unwrap();
            std::fs::write(&patch, if is_assembled { assembled() } else { source.into() }).unwrap();
            wavesmith::Patch::load(&patch, &Options::new()).unwrap().apply(&original, None)
        };

        let patched = apply(&source.replace("v1, 7", "v1, 1234")).unwrap();
        let patched = Module::from_bytes(&patched.bytes, &Options::new()).unwrap();
        let [a, b] = ["a", "b"].map(|name| {
            let mut stored = [0u32; 2];
            patched.kernel(Some(name)).unwrap().launch().arg(Arg::buffer(&mut stored)).run().unwrap();
            stored
        });
        assert_eq!((a[1], b[1]), (1234, 7));
        assert_eq!(a[0], b[0], "the kernels disagree on where `total` is");
        assert_eq!(patched.kernels().len(), 2);

        let refusal = apply(&source.replace(".long 0x00000005", ".long 6")).unwrap_err().to_string();
        assert!(refusal.contains("changes the variable `total`"), "{refusal}");
    }
}
