//! Encodings are from `llvm-mc` 22, and what they read and write is from the manuals.

use wavesmith_isa::{Footprint, Inst, Target};

/// What an instruction reads, and what it writes with `~` before a register that is written in part.
fn effects(target: &str, words: &[u32]) -> (String, String) {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let inst = Inst::decode(&bytes, target.parse().unwrap()).unwrap();
    let sorted = |mut names: Vec<String>| {
        names.sort();
        names.dedup();
        names.join(" ")
    };
    let writes = inst.writes().map(|written| format!("{}{}", if written.partly { "~" } else { "" }, written.reg));
    (sorted(inst.reads().map(|reg| reg.to_string()).collect()), sorted(writes.collect()))
}

#[test]
fn effects_include_implied_tied_and_partial_registers() {
    let cases: &[(&str, &str, &[u32], &str, &str)] = &[
        ("s_addc_u32 s0, s1, s2", "gfx900", &[0x82000201], "s1 s2 src_scc", "s0 src_scc"),
        ("s_and_saveexec_b64 s[2:3], vcc", "gfx900", &[0xbe82206a], "exec vcc", "exec s[2:3] src_scc"),
        ("v_addc_co_u32 v0, vcc, v1, v2, vcc", "gfx900", &[0x38000501], "exec v1 v2 vcc", "v0 vcc"),
        ("v_fmac_f32 v0, s1, v2", "gfx1030", &[0x56000401], "exec_lo mode s1 v0 v2", "v0"),
        ("v_cmpx_lt_u32 v1, v2", "gfx1030", &[0x7da20501], "exec_lo v1 v2", "exec_lo"),
        (
            "v_mov_b32_sdwa v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE",
            "gfx900",
            &[0x7e0002f9, 0x00061501],
            "exec v0 v1",
            "~v0",
        ),
        (
            "v_mov_b32_sdwa v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PAD",
            "gfx900",
            &[0x7e0002f9, 0x00060501],
            "exec v1",
            "v0",
        ),
        ("v_mov_b32_dpp v0, v1 row_shr:1", "gfx900", &[0x7e0002fa, 0xff011101], "exec v0 v1", "~v0"),
        ("v_add_f16 v0.h, v1.l, v2.l", "gfx1100", &[0x65000501], "exec_lo mode v0 v1 v2", "~v0"),
        ("ds_add_u32 v1, v2", "gfx803", &[0xd8000000, 0x00000201], "exec m0 v1 v2", ""),
        ("ds_add_rtn_u32 v0, v1, v2", "gfx900", &[0xd8400000, 0x00000201], "exec v1 v2", "v0"),
        ("global_atomic_add v[0:1], v2, off", "gfx900", &[0xdd088000, 0x007f0200], "exec v2 v[0:1]", ""),
        (
            "buffer_atomic_add v2, v1, s[4:7], 0 offen glc",
            "gfx900",
            &[0xe1085000, 0x80010201],
            "exec s[4:7] v1 v2",
            "v2",
        ),
        (
            "v_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v3, s2, v4",
            "gfx1100",
            &[0xca200101, 0x00020802],
            "exec_lo s2 v1 v4",
            "v0 v3",
        ),
    ];
    for &(text, target, words, reads, writes) in cases {
        assert_eq!(effects(target, words), (reads.into(), writes.into()), "{text} on {target}");
    }
}

/// The figures are those that clang 22 prints for kernels with these footprints.
#[test]
fn occupancy_is_set_by_the_scarcest_resource() {
    let occupancy = |target: &str, vgprs, sgprs, lds_size| {
        target.parse::<Target>().unwrap().occupancy(Footprint { vgprs, sgprs, lds_size, group_size: 256 })
    };
    assert_eq!(occupancy("gfx900", 24, 32, 0), (10, None));
    assert_eq!(occupancy("gfx900", 65, 32, 0), (3, Some("VGPRs")));
    assert_eq!(occupancy("gfx900", 24, 90, 0), (8, Some("SGPRs")));
    assert_eq!(occupancy("gfx900", 24, 32, 32 << 10), (2, Some("LDS")));
    assert_eq!(occupancy("gfx90a", 129, 32, 0), (3, Some("VGPRs")));
    assert_eq!(occupancy("gfx1030", 129, 32, 0), (7, Some("VGPRs")));
    assert_eq!(occupancy("gfx1100", 129, 32, 0), (10, Some("VGPRs")));
}
