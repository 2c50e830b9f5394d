//! The interpreter, the translator and a checked run must all give the same results.
//!
//! The first two skip work on registers that the code ahead cannot see, and a checked run does not. So these programs
//! have branches, change `exec`, and read registers that are written in only some lanes, or not at all.

use wavesmith::{Arg, Module, Options, Translation};

/// `V` is any of a few VGPRs, `W` a pair of them, `A` one that holds addresses, `M` a mask, `S` an SGPR, `N` a small
/// number, and `L` a label further on.
const LINES: [&str; 30] = [
    "v_mov_b32 V, V",
    "v_mov_b32 V, S",
    "v_add3_u32 V, V, V, N",
    "v_xor_b32 V, v0, V",
    "v_mad_u32_u24 V, V, 33, v0",
    "v_add_co_u32 V, M, V, V",
    "v_mad_u64_u32 W, M, V, V, W",
    "v_ashrrev_i64 W, N, W",
    "v_cmp_lt_u32 M, V, V",
    "v_cmp_gt_u32 M, N, v0",
    "v_cmp_ge_i64 M, W, W",
    "v_cndmask_b32 V, V, V, M",
    "v_mov_b32 V, V row_shr:1",
    "v_mov_b32 V, V dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE",
    "v_readlane_b32 S, V, N",
    "v_readfirstlane_b32 S, V",
    "v_writelane_b32 V, S, N",
    "s_and_saveexec_b64 M, M",
    "s_or_b64 exec, exec, M",
    "s_mov_b64 exec, -1",
    "s_cbranch_execz L",
    "s_cbranch_vccnz L",
    "s_ashr_i32 S, S, N\n s_cbranch_scc0 L",
    "v_and_b32 A, 0x3fc, V",
    "v_lshlrev_b32 A, 2, v0",
    "v_mov_b32 A, 1000",
    "ds_read_b32 V, A offset:N",
    "ds_read_b64 W, A offset:16",
    "ds_read2_b32 W, A offset0:N offset1:N",
    "ds_read_u16_d16_hi V, A",
];

fn program(random: &mut fastrand::Rng) -> String {
    let mut source = String::from("v_lshlrev_b32 v1, 2, v0\n");
    for offset in [0, 256, 512, 768] {
        source += &format!(
            "v_mad_u32_u24 v2, v0, 57, s2\n v_xor_b32 v2, {offset}, v2\n ds_write_b32 v1, v2 offset:{offset}\n"
        );
    }
    let length = random.usize(5..60);
    for at in 0..length {
        let line = LINES[random.usize(..LINES.len())];
        let (head, operands) = line.split_once(' ').unwrap();
        let (operands, modifiers) = operands.split_at(operands.find(" dst_sel").unwrap_or(operands.len()));
        let fill = |letter: char| match letter {
            'V' => format!("v{}", random.u8(4..12)),
            'W' => ["v[4:5]", "v[6:7]", "v[8:9]", "v[10:11]"][random.usize(..4)].into(),
            'A' => format!("v{}", random.u8(12..14)),
            'M' => ["vcc", "s[8:9]", "s[10:11]"][random.usize(..3)].into(),
            'S' => format!("s{}", random.choice([8, 9, 10, 11, 15, 16]).unwrap()),
            'N' => random.u8(..64).to_string(),
            'L' => format!("at{}", random.usize(at + 1..=length)),
            other => other.into(),
        };
        source += &format!("at{at}: {head} {}{modifiers}\n", operands.chars().map(fill).collect::<String>());
    }
    source += &format!("at{length}: {}\n", if random.bool() { "s_mov_b64 exec, -1" } else { "" });
    let [first, second] = [(); 2].map(|()| random.u8(4..12));
    source
        + &format!(
            "v_mad_u32_u24 v2, v{first}, 3, v{second}\n v_lshl_add_u32 v1, s2, 8, v1\n global_store_dword v1, v2, s[0:1]\n s_endpgm"
        )
}

#[test]
fn random_programs_give_the_same_results_however_they_are_run() {
    const GROUPS: u32 = 80;
    let (mut random, mut telling) = (fastrand::Rng::with_seed(6), 0);
    for round in 0..240 {
        let (source, options) = (program(&mut random), Options::new().target("gfx900".parse().unwrap()));
        let module = Module::assemble(&source, &options).unwrap();
        let [checked, interpreted, translated] =
            [None, Some(Translation::Never), Some(Translation::Always)].map(|when| {
                let mut out = vec![0u32; 64 * GROUPS as usize];
                let launch = module.kernel(None).unwrap().launch().grid(&[GROUPS]).block(&[if round % 4 == 0 {
                    45
                } else {
                    64
                }]);
                let launch = launch.lds(1024).jobs(1.try_into().unwrap()).arg(Arg::buffer(&mut out));
                let statistics = match when {
                    None => launch.check().map(|run| run.statistics),
                    Some(when) => launch.translation(when).run(),
                };
                (statistics.unwrap().wave_instructions, out)
            });
        assert!(checked == interpreted && checked == translated, "round {round}:\n{source}");
        if checked.1.iter().any(|&word| word != 0) {
            telling += 1;
        }
    }
    assert!(telling > 100, "only {telling} programs stored anything but zeros");
}
