//! Arguments are held to their parameters' types, and each launch starts afresh.

mod common;

use std::fs;
use std::ptr::NonNull;

use common::wavesmith;
use tempfile::TempDir;
use wavesmith::{Arg, ErrorKind, Module, Options};

/// A kernel that runs `code` with its first argument in `s[2:3]` and its second, which `parameter` describes, in
/// `s[4:5]`.
fn source(name: &str, parameter: &str, code: &str) -> String {
    format!(
        r#".amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.globl {name}
.p2align 8
.type {name},@function
{name}:
    s_load_dwordx2 s[2:3], s[0:1], 0
    s_load_dwordx2 s[4:5], s[0:1], 8
    s_waitcnt lgkmcnt(0)
    {code}
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel {name}
    .amdhsa_kernarg_size 16
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 8
    .amdhsa_next_free_sgpr 16
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{.name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 16,
     .vgpr_count: 8, .max_flat_workgroup_size: 64,
     .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}},
             {{.offset: 8, {parameter}}}]}}
...
.end_amdgpu_metadata
"#
    )
}

const POINTER: &str = ".size: 8, .value_kind: global_buffer, .address_space: global";
const STORE_ARGUMENT: &str = "v_mov_b32 v2, s4\nv_mov_b32 v3, s5\nglobal_store_dwordx2 v0, v[2:3], s[2:3]";

fn value(size: u32) -> String {
    format!(".size: {size}, .value_kind: by_value")
}

fn module(name: &str, parameter: &str, code: &str) -> Module {
    Module::assemble(&source(name, parameter, code), &Options::new()).unwrap()
}

/// The bits that a kernel finds in its second argument, or why the launch is refused.
fn received(name: &str, parameter: &str, arg: Arg) -> Result<u64, String> {
    let module = module(name, parameter, STORE_ARGUMENT);
    let mut out = [0u64];
    let outcome = module.kernel(None).unwrap().launch().arg(Arg::buffer(&mut out)).arg(arg).run();
    if let Err(error) = outcome {
        assert_eq!(error.kind(), ErrorKind::Request);
        return Err(error.to_string());
    }
    Ok(out[0])
}

#[test]
fn a_number_is_converted_where_that_keeps_its_value() {
    for (name, size, arg, bits) in [
        ("_Z1kPvf", 4, Arg::value(2), 0x4000_0000),
        ("_Z1kPvf", 4, Arg::value(0.5f64), 0x3f00_0000),
        ("_Z1kPvd", 8, Arg::value(-2i8), 0xc000_0000_0000_0000),
        ("_Z1kPvDF16_", 2, Arg::value(1.5f32), 0x3e00),
        ("_Z1kPv12hip_bfloat16", 2, Arg::value(1.5f32), 0x3fc0),
        ("_Z1kPvm", 8, Arg::value(7u32), 7),
        ("_Z1kPvl", 8, Arg::value(-1i32), u64::MAX),
        ("_Z1kPvi", 4, Arg::value(3.0f32), 3),
        ("_Z1kPvb", 1, Arg::value(1), 1),
        ("_Z1kPvf", 4, Arg::value(2u32).untyped(), 2),
        ("_Z1kPvf", 4, Arg::bytes(&[2, 0, 0, 0]), 2),
        ("k", 4, Arg::value(2u32), 2),
    ] {
        assert_eq!(received(name, &value(size), arg), Ok(bits), "{name}");
    }
}

#[test]
fn a_number_that_would_change_is_refused() {
    for (name, size, arg, reason) in [
        ("_Z1kPvf", 4, Arg::value(0.1f64), "0.1 would become 0.10000000149011612"),
        ("_Z1kPvf", 4, Arg::value(16_777_217), "would become 16777216.0"),
        ("_Z1kPvf", 4, Arg::value(1e39), "does not fit"),
        ("_Z1kPvi", 4, Arg::value(1.5f32), "not a whole number"),
        ("_Z1kPvi", 4, Arg::value(f32::NAN), "not a whole number"),
        ("_Z1kPvi", 4, Arg::value(1u32 << 31), "does not fit"),
        ("_Z1kPvj", 4, Arg::value(-1), "does not fit"),
        ("_Z1kPvb", 1, Arg::value(2u8), "does not fit"),
        ("_Z1kPv15HIP_vector_typeIfLj2EE", 8, Arg::value([1, 2]), "cannot be 2 values of type i32"),
    ] {
        let message = received(name, &value(size), arg).unwrap_err();
        assert!(message.contains("argument 1 cannot be") && message.contains(reason), "{message}");
    }
}

#[test]
fn a_buffer_of_another_type_is_refused_unless_it_is_bytes() {
    let in_metadata = format!("{POINTER}, .type_name: 'float4*'");
    for (name, parameter) in [("_Z1kPvPKf", POINTER), ("k", &in_metadata)] {
        for wrong in [Arg::read_only(&[1f64]), Arg::read_only(&[1u32]), Arg::buffer(&mut [[1i32; 4]])] {
            let message = received(name, parameter, wrong).unwrap_err();
            assert!(message.contains("cannot be a buffer of") && message.contains("Arg::untyped"), "{message}");
        }
        for right in [Arg::read_only(&[1f32]), Arg::read_only(&[1u8]), Arg::read_only(&[1f64]).untyped()] {
            assert_ne!(received(name, parameter, right).unwrap(), 0);
        }
        assert_eq!(received(name, parameter, Arg::value(0u64)), Ok(0));
    }
    for name in ["_Z1kPvPj", "_Z1kPvS_", "_Z1kPvPc", "_Z1kPvP5Point"] {
        assert_ne!(received(name, POINTER, Arg::read_only(&[1i32])).unwrap(), 0, "{name}");
    }
}

#[test]
fn the_command_line_converts_and_refuses_alike() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("value.s"), source("_Z1kPvf", &value(4), STORE_ARGUMENT)).unwrap();
    fs::write(folder.path().join("pointer.s"), source("_Z1kPvP12hip_bfloat16", POINTER, "")).unwrap();
    fs::write(folder.path().join("raw.bin"), [0xc0, 0x3f, 0x00, 0xc0]).unwrap();
    let run = |file: &str, rest: &str| {
        wavesmith(&format!("run {file} --grid 1 --block 1 --arg zeros:u64:1 --arg {rest}")).in_folder(folder.path())
    };
    for (given, bits) in [("u32:2", 0x4000_0000), ("f64:0.5", 0x3f00_0000), ("u32:0x2", 2), ("untyped:u32:2", 2)] {
        assert!(run("value.s", &format!("{given} --print 0")).succeeds().stdout.ends_with(&format!("[{bits}]\n")));
    }
    assert!(run("value.s", "u32:16777217").exits(2).stderr.contains("would become 16777216.0"));

    assert!(run("pointer.s", "list:f16:1").exits(2).stderr.contains("put `untyped:` before it"));
    for given in ["untyped:list:f16:1.5,-2", "inout:raw.bin:bf16:saved.npy", "in:saved.npy", "list:bf16:1.5,-2"] {
        let printed = run("pointer.s", &format!("{given} --print 1")).succeeds().stdout;
        assert!(printed.ends_with("[1.5, -2.0]\n"), "{given}: {printed}");
    }
}

/// The bits are those of the OCP's specification, and of the CDNA3 manual for the `fnuz` formats.
#[test]
fn the_command_line_has_floats_of_one_byte() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("k.s"), source("k", POINTER, "")).unwrap();
    for (given, bytes) in [
        ("fp8:1,-448", [0x38, 0xfe]),
        ("bf8:1,57344", [0x3c, 0x7b]),
        ("fp8fnuz:1,240", [0x40, 0x7f]),
        ("bf8fnuz:1,57344", [0x40, 0x7f]),
    ] {
        let command = format!("run k.s --grid 1 --block 1 --arg u64:0 --arg list:{given} --save 1=saved.bin");
        wavesmith(&command).in_folder(folder.path()).succeeds();
        assert_eq!(fs::read(folder.path().join("saved.bin")).unwrap(), bytes, "{given}");
    }
    let too_large = wavesmith("run k.s --grid 1 --block 1 --arg u64:0 --arg list:fp8fnuz:448");
    assert!(too_large.in_folder(folder.path()).exits(2).stderr.contains("does not fit"));
}

#[test]
fn each_launch_starts_from_the_initial_values_of_variables() {
    let code = "
        s_getpc_b64 s[6:7]
        s_add_u32 s6, s6, counter@rel32@lo+4
        s_addc_u32 s7, s7, counter@rel32@hi+12
        v_mov_b32 v1, 1
        global_atomic_add v1, v0, v1, s[6:7] glc
        s_waitcnt vmcnt(0)
        global_store_dword v0, v1, s[2:3]
        s_endpgm
    .data
    .p2align 2
    counter: .long 41
    .text";
    let module = module("k", &value(4), code);
    for _ in 0..3 {
        let mut out = [0u32];
        module.kernel(None).unwrap().launch().arg(Arg::buffer(&mut out)).arg(Arg::value(0)).run().unwrap();
        assert_eq!(out, [41]);
    }
}

#[test]
#[expect(unsafe_code, reason = "sharing memory is unsafe")]
fn a_block_of_arguments_points_at_shared_memory() {
    let module = module("k", &value(8), STORE_ARGUMENT);
    let launch = || module.kernel(None).unwrap().launch();
    let mut out = [0u8; 8];
    let bytes = NonNull::from(&mut out[..]);
    let block = [bytes.addr().get() as u64, 7].map(u64::to_le_bytes).concat();

    assert_eq!(launch().kernarg(&block).run().unwrap_err().kind(), ErrorKind::Fault);
    assert!(launch().kernarg(&block[..12]).run().unwrap_err().to_string().contains("takes 16 bytes"));
    // SAFETY: `out` outlives each launch.
    let sharing = |writable| unsafe { launch().kernarg(&block).share("the result", bytes, writable) };
    assert!(sharing(false).run().unwrap_err().to_string().contains("read-only memory, at offset 0 of the result"));
    sharing(true).run().unwrap();
    assert_eq!(out, 7u64.to_le_bytes());
}
