//! Who runs when: pacing, residency, shuffling, the clock, and code that outlives a launch.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use wavesmith::{Arg, ErrorKind, FindingKind, Launch, Module, Options, Translation};

fn module(source: &str, target: &str) -> Module {
    Module::assemble(source, &Options::new().target(target.parse().unwrap())).unwrap()
}

/// One workgroup of two waves, on one thread.
fn two_waves<'a>(module: &'a Module, out: &'a mut [u32]) -> Launch<'a> {
    module.kernel(None).unwrap().launch().block(&[128]).lds(512).jobs(NonZeroUsize::MIN).arg(Arg::buffer(out))
}

/// Each wave reads the other's half of LDS and then overwrites its own, with no barrier between.
const LDS_RACE: &str = "
    v_lshlrev_b32 v1, 2, v0
    v_xor_b32 v2, 256, v1
    v_xor_b32 v3, 64, v0
    ds_write_b32 v1, v3
    s_waitcnt lgkmcnt(0)
    s_barrier
    ds_read_b32 v4, v2
    s_waitcnt lgkmcnt(0)
    ds_write_b32 v1, v1
    global_store_dword v1, v4, s[0:1]
    s_endpgm
";

#[test]
fn waves_keep_pace_and_their_race_is_still_reported() {
    let module = module(LDS_RACE, "gfx942");
    for translation in [Translation::Never, Translation::Always, Translation::Always] {
        let mut out = [0; 128];
        two_waves(&module, &mut out).translation(translation).run().unwrap();
        assert!(out.into_iter().eq(0..128));
    }
    let mut out = [0; 128];
    assert_eq!(two_waves(&module, &mut out).check().unwrap().findings[0].kind, FindingKind::Race);
    assert!(out.into_iter().eq(0..128));
}

#[test]
fn a_wave_that_has_waited_for_memory_sees_what_the_others_had_stored() {
    let source = "
        v_lshlrev_b32 v1, 2, v0
        v_xor_b32 v2, 256, v1
        v_xor_b32 v3, 64, v0
        ds_write_b32 v1, v3
        global_load_dword v5, v1, s[0:1]
        s_waitcnt vmcnt(0) lgkmcnt(0)
        ds_read_b32 v4, v2
        s_waitcnt lgkmcnt(0)
        global_store_dword v1, v4, s[0:1]
        s_endpgm
    ";
    let module = module(source, "gfx942");
    for translation in [Translation::Never, Translation::Always, Translation::Always] {
        let mut out = [0; 128];
        two_waves(&module, &mut out).translation(translation).run().unwrap();
        assert!(out.into_iter().eq(0..128));
    }
}

#[test]
fn waves_keep_pace_in_global_memory_too() {
    // Both waves scale their elements by the first, which one of them overwrites.
    let source = "
        v_lshlrev_b32 v1, 2, v0
        v_mov_b32 v2, 0
        global_load_dword v2, v2, s[0:1]
        global_load_dword v3, v1, s[0:1]
        s_waitcnt vmcnt(0)
        v_mul_lo_u32 v3, v3, v2
        global_store_dword v1, v3, s[0:1]
        s_endpgm
    ";
    let mut out = [3; 128];
    two_waves(&module(source, "gfx90a"), &mut out).run().unwrap();
    assert_eq!(out, [9; 128]);
}

/// What a kernel of two waves gives with each of some seeds.
fn shuffled(source: &str) -> BTreeSet<[u32; 128]> {
    let module = module(source, "gfx942");
    let run = |seed| {
        let mut out = std::array::from_fn(|index| 1000 + index as u32);
        two_waves(&module, &mut out).shuffle(seed).run().unwrap();
        out
    };
    (0..24).map(|seed| [run(seed), run(seed)]).inspect(|[a, b]| assert_eq!(a, b)).map(|[out, _]| out).collect()
}

#[test]
fn shuffling_shows_a_race_and_spares_a_barrier() {
    assert!(shuffled(LDS_RACE).len() > 1);
    let mended = LDS_RACE.replace("ds_write_b32 v1, v1", "s_barrier\n ds_write_b32 v1, v1");
    assert_eq!(shuffled(&mended), [std::array::from_fn(|index| index as u32)].into());
}

#[test]
fn shuffling_shows_a_missing_wait() {
    let source = |count: u32| {
        format!(
            "v_lshlrev_b32 v1, 2, v0
            global_load_dword v2, v1, s[0:1]
            global_load_dword v3, v1, s[0:1]
            s_waitcnt vmcnt({count})
            v_add_u32 v4, 1, v2
            global_store_dword v1, v4, s[0:1]
            s_endpgm"
        )
    };
    assert_eq!(shuffled(&source(1)), [std::array::from_fn(|index| 1001 + index as u32)].into());
    assert!(shuffled(&source(2)).contains(&[1; 128]));
}

#[test]
fn watching_does_not_change_a_run() {
    // What each wave sums depends on where its time slices end.
    let source = "
        v_mov_b32 v1, 0
        v_mov_b32 v2, 1
        s_movk_i32 s8, 3000
    again:
        ds_add_rtn_u32 v3, v1, v2
        s_waitcnt lgkmcnt(0)
        v_add_u32 v4, v4, v3
        s_sub_u32 s8, s8, 1
        s_cbranch_scc0 again
        v_lshlrev_b32 v1, 2, v0
        global_store_dword v1, v4, s[0:1]
        s_endpgm
    ";
    let module = module(source, "gfx942");
    let [mut interpreted, mut translated, mut checked] = [[0; 128]; 3];
    two_waves(&module, &mut interpreted).translation(Translation::Never).run().unwrap();
    two_waves(&module, &mut translated).run().unwrap();
    two_waves(&module, &mut checked).check().unwrap();
    assert_eq!([translated, checked], [interpreted; 2]);
}

/// `s2` workgroups wait for each other.
fn grid_barrier(target: &str, groups: u32, jobs: usize, sleep: &str) -> Result<u32, wavesmith::Error> {
    let source = format!(
        "v_cmpx_eq_u32 vcc, 0, v0
        s_cbranch_execz done
        v_mov_b32 v1, 1
        global_atomic_add v0, v1, s[0:1]
    again:
        {sleep}
        global_atomic_add v1, v0, v0, s[0:1] {}
        s_waitcnt vmcnt(0)
        v_cmp_gt_u32 vcc, s2, v1
        s_cbranch_vccnz again
    done:
        s_barrier
        s_endpgm",
        if target == "gfx942" { "sc0" } else { "glc" }
    );
    let module = module(&source, target);
    let mut arrived = [0];
    let launch = module.kernel(None)?.launch().grid(&[groups]).block(&[1024]).jobs(jobs.try_into().unwrap());
    launch.arg(Arg::buffer(&mut arrived)).arg(Arg::value(groups)).timeout(Duration::from_secs(120)).run()?;
    Ok(arrived[0])
}

#[test]
fn a_grid_that_the_gpu_holds_makes_progress() {
    // An MI300X has 304 compute units, which hold 32 waves each.
    assert_eq!(grid_barrier("gfx942", 2 * 304, 2, "s_sleep 1").unwrap(), 2 * 304);
    assert_eq!(grid_barrier("gfx909", 6, 1, "").unwrap(), 6);
}

#[test]
fn a_grid_that_waits_on_itself_is_an_error() {
    // A Vega 3 has three compute units, which hold 40 waves each.
    for (jobs, sleep) in [(1, ""), (1, "s_sleep 1"), (3, "s_sleep 1")] {
        let error = grid_barrier("gfx909", 50, jobs, sleep).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Fault);
        assert!(error.to_string().contains("holds 6 of its 50 workgroups"), "{error}");
    }
}

#[test]
fn all_waves_of_all_launches_read_one_clock_of_100_mhz() {
    let source = "
        s_memrealtime s[8:9]
        s_lshl_b32 s2, s2, 3
        s_waitcnt lgkmcnt(0)
        v_mov_b32 v1, s2
        v_mov_b32 v2, s8
        v_mov_b32 v3, s9
        global_store_dwordx2 v1, v[2:3], s[0:1]
        s_endpgm
    ";
    let module = module(source, "gfx90a");
    let read = || {
        let mut times = [0u64; 16];
        module
            .kernel(None)
            .unwrap()
            .launch()
            .grid(&[16])
            .jobs(NonZeroUsize::MIN)
            .arg(Arg::buffer(&mut times))
            .run()
            .unwrap();
        times
    };
    let started = Instant::now();
    let first = read();
    std::thread::sleep(Duration::from_millis(20));
    let second = read();
    assert!([first, second].as_flattened().is_sorted());
    let between = Duration::from_nanos(10 * (second[0] - first[15]));
    assert!((Duration::from_millis(20)..started.elapsed()).contains(&between), "{between:?}");
}

#[test]
fn translations_outlive_a_launch_and_serve_other_buffers() {
    let source = "
        v_lshl_add_u32 v0, s2, 6, v0
        v_lshlrev_b32 v1, 2, v0
        global_load_dword v2, v1, s[0:1]
        s_waitcnt vmcnt(0)
        v_add_u32 v2, v2, v0
        global_store_dword v1, v2, s[0:1]
        s_endpgm
    ";
    let module = module(source, "gfx942");
    let [first, second] = [1000, 300].map(|groups| {
        let mut data = vec![5u32; 64 * groups as usize];
        let launch = module.kernel(None).unwrap().launch().grid(&[groups]).block(&[64]).jobs(NonZeroUsize::MIN);
        let statistics = launch.arg(Arg::buffer(&mut data)).run().unwrap();
        assert!(data.into_iter().eq(5..5 + 64 * groups));
        statistics
    });
    assert_eq!(second.translations, 0);
    if first.translations > 0 {
        assert!(second.translated_instructions > second.wave_instructions * 99 / 100, "{second:?}");
    }
}
