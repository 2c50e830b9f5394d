//! What the commands do with files.

mod common;

use std::fs;

use common::{root, wavesmith};
use tempfile::TempDir;

const LAUNCH: &str = "run saxpy.s --grid 1 --block 256 --arg f32:2";

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::copy(root().join("examples/saxpy.s"), folder.path().join("saxpy.s")).unwrap();
    folder
}

/// A file in a version of numpy's format.
fn npy(version: u8, dictionary: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{{dictionary}}}\n");
    let size = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], size, header.as_bytes(), data].concat()
}

#[test]
fn arrays_keep_their_type_and_shape_and_become_little_endian() {
    let folder = folder();
    let data = [1f32, 2.0, 3.0, 4.0].map(f32::to_be_bytes);
    fs::write(
        folder.path().join("y.npy"),
        npy(1, "'descr': '>f4', 'fortran_order': False, 'shape': (2, 2)", data.as_flattened()),
    )
    .unwrap();
    wavesmith(&format!("{LAUNCH} --arg list:f32:1,1,1,1 --arg inout:y.npy:y.npy --arg u32:4"))
        .in_folder(folder.path())
        .succeeds();
    let saved = fs::read(folder.path().join("y.npy")).unwrap();
    assert!(saved.ends_with([3f32, 4.0, 5.0, 6.0].map(f32::to_le_bytes).as_flattened()));
    let header = String::from_utf8_lossy(&saved).replace(' ', "");
    assert!(header.contains("'<f4'") && header.contains("(2,2"), "{header}");
}

#[test]
fn arrays_that_would_be_misread_are_refused_with_the_cause() {
    let folder = folder();
    let array = |descr: &str, shape: &str| format!("'descr': {descr}, 'fortran_order': False, 'shape': ({shape})");
    let cases = [
        (array("'<f4'", "2, 2").replace("False", "True"), "Fortran order"),
        (array("'<f4'", "5,"), "shorter"),
        (array("'>c8'", "2,"), "big-endian"),
        (array("'|O'", "2,"), "Python objects"),
        (array("'<f4'", &"1,".repeat(65)), "more than 64 axes"),
        (array("'<f4'", &"1,".repeat(100_000)), "more than 10000 bytes"),
        (array(&"{".repeat(40), "2,"), "nests more than 8 deep"),
        (array(&format!("['{}', {}", "}".repeat(40), "{".repeat(40)), "2,"), "nests more than 8 deep"),
    ];
    for (dictionary, cause) in cases {
        fs::write(folder.path().join("x.npy"), npy(2, &dictionary, &[0; 16])).unwrap();
        let call = wavesmith(&format!("{LAUNCH} --arg in:x.npy --arg zeros:f32:4 --arg u32:4"));
        assert!(call.in_folder(folder.path()).exits(1).stderr.contains(cause), "{cause}");
    }
    let call = wavesmith(&format!("{LAUNCH} --arg in:x.npz --arg zeros:f32:4 --arg u32:4"));
    assert!(call.in_folder(folder.path()).exits(1).stderr.contains("an archive of arrays"));
}

#[test]
fn every_version_and_shape_of_array_is_read() {
    let folder = folder();
    for (descr, shape, data, printed) in
        [("|b1", "2,", &[1, 0][..], "[1, 0]"), ("<i2", "", &[0xfe, 0xff], "-2"), ("<f4", "0, 3", &[], "[]")]
    {
        for version in 1..=3 {
            let dictionary = format!("'descr': '{descr}', 'fortran_order': False, 'shape': ({shape})");
            fs::write(folder.path().join("x.npy"), npy(version, &dictionary, data)).unwrap();
            let call = wavesmith(&format!("{LAUNCH} --arg untyped:in:x.npy --arg u64:0 --arg u32:0 --print x"));
            assert_eq!(call.in_folder(folder.path()).succeeds().stdout, format!("x = {printed}\n"));
        }
    }
}

/// The sizes are numpy's `itemsize`.
#[test]
fn every_spelling_of_a_type_is_read_and_kept() {
    let folder = folder();
    for (descr, size) in [
        ("'f4'", 4),
        ("'=f4'", 4),
        ("'float32'", 4),
        ("'<m8'", 8),
        ("'<M8[ns]'", 8),
        ("'<U3'", 12),
        ("[(('a title', 'x'), '<f4'), ('', '|V2'), ('y', '<i2', (3,))]", 12),
    ] {
        let data: Vec<u8> = (1..=2 * size).collect();
        let dictionary = format!("'descr': {descr}, 'fortran_order': False, 'shape': (2,)");
        fs::write(folder.path().join("x.npy"), npy(1, &dictionary, &[&data[..], b"more"].concat())).unwrap();
        let call = wavesmith(&format!("{LAUNCH} --arg inout:x.npy:y.npy --arg u64:0 --arg u32:0"));
        call.in_folder(folder.path()).succeeds();
        let saved = fs::read(folder.path().join("y.npy")).unwrap();
        assert!(saved.ends_with(&[b"\n", &data[..]].concat()), "{descr}");
        assert!(String::from_utf8_lossy(&saved).contains(descr), "{descr}");
    }
}

#[test]
fn a_source_saved_on_windows_gives_the_same_bytes() {
    let folder = folder();
    for (name, target) in [("saxpy.s", "gfx900"), ("sum.s", "gfx1030"), ("collatz.hsail", "gfx1100")] {
        let assemble = |source: &[u8]| {
            fs::write(folder.path().join(name), source).unwrap();
            wavesmith(&format!("as {name} --mcpu {target} -o out")).in_folder(folder.path()).succeeds();
            fs::read(folder.path().join("out")).unwrap()
        };
        let plain = fs::read_to_string(root().join("examples").join(name)).unwrap();
        let marked = format!("\u{feff}// gr\u{f6}\u{df}e\n{plain}").replace('\n', "\r\n");
        let utf_16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        let code_page = marked.chars().skip(1).map(|letter| letter as u8).collect();
        for saved in [marked.clone().into_bytes(), utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes), code_page] {
            assert!(assemble(&saved) == assemble(plain.as_bytes()), "{name}, starting with {:x?}", &saved[..4]);
        }
    }
}

#[test]
fn what_goes_to_a_pipe_has_no_colour_or_progress() {
    let folder = folder();
    fs::write(folder.path().join("loop.s"), "again: s_add_u32 s9, s9, 1\ns_branch again").unwrap();
    let [help, error, long_run] =
        ["--help", "as absent.s -o out", "run loop.s --mcpu gfx900 --grid 9 --block 1 --timeout 1"]
            .map(|command| wavesmith(command).in_folder(folder.path()).ends().1);
    for printed in [help.stdout, error.stderr, long_run.stderr] {
        assert!(!printed.is_empty() && !printed.contains(['\x1b', '\r']), "{printed:?}");
    }
}

#[test]
fn completions_know_the_flags_and_the_targets() {
    for shell in ["bash", "zsh", "fish"] {
        let script = wavesmith("completions").arg(shell).succeeds().stdout;
        assert!(script.contains("max-steps") && script.contains("gfx1201"), "{shell}");
    }
}

#[test]
fn a_failed_command_leaves_earlier_results_but_writes_its_report() {
    let folder = folder();
    fs::write(folder.path().join("old.npy"), "earlier").unwrap();
    fs::write(folder.path().join("bad.s"), "s_oops").unwrap();
    for (command, status) in [
        (format!("{LAUNCH} --arg zeros:f32:4 --arg out:old.npy:f32:4 --arg u32:5 --stats stats.json"), 1),
        (format!("{LAUNCH} --arg zeros:f32:4 --arg out:old.npy:f32:4 --arg u32:4 --expect range:f32:4"), 1),
        (format!("{LAUNCH} --arg out:old.npy:f32:4 --arg out:absent/new.npy:f32:4 --arg u32:4"), 1),
        (format!("{LAUNCH} --arg out:old.npy:f32:4"), 2),
        ("as bad.s --mcpu gfx900 -o old.npy".into(), 1),
    ] {
        wavesmith(&command).in_folder(folder.path()).exits(status);
        assert_eq!(fs::read(folder.path().join("old.npy")).unwrap(), b"earlier", "{command}");
    }
    assert!(fs::read_to_string(folder.path().join("stats.json")).unwrap().contains("wave_instructions"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);
}

#[test]
fn wrong_arguments_are_answered_with_the_signature() {
    let folder = folder();
    for arguments in
        ["", "--arg u32:1 --arg zeros:f32:1 --arg u32:1", "--arg zeros:f32:1 --arg zeros:f32:1 --arg i32:-1"]
    {
        let stderr = wavesmith(&format!("{LAUNCH} {arguments}")).in_folder(folder.path()).exits(2).stderr;
        assert!(stderr.contains("saxpy(a: 4-byte value (float), x: buffer (float*), y: buffer"), "{stderr}");
    }
}

#[test]
fn expect_applies_its_tolerance_and_shows_the_first_differences() {
    let folder = folder();
    let command =
        format!("{LAUNCH} --arg zeros:f32:4 --arg range:f32:2x2 --arg u32:4 --expect y=list:f64:0,1,2.5,3.125");
    let stderr = wavesmith(&format!("{command} --atol 0.25")).in_folder(folder.path()).exits(1).stderr;
    assert!(stderr.contains("1 of 4 values differ") && stderr.contains("at [1, 0]: got 2.0, expected 2.5"), "{stderr}");
    wavesmith(&format!("{command} --atol 0.25 --rtol 0.1")).in_folder(folder.path()).succeeds();
}

/// These are the published first outputs of SplitMix64 from the seed 1234567.
#[test]
fn a_seed_always_gives_the_same_buffer() {
    let folder = folder();
    let command = format!("{LAUNCH} --arg untyped:random:u64:2:1234567 --arg u64:0 --arg u32:0 --print x");
    assert_eq!(
        wavesmith(&command).in_folder(folder.path()).succeeds().stdout,
        "x = [6457827717110365317, 3203168211198807973]\n"
    );
}

#[test]
fn info_gives_arguments_and_resources_as_json() {
    let folder = folder();
    wavesmith("as saxpy.s -o saxpy.hsaco").in_folder(folder.path()).succeeds();
    let info: serde_json::Value =
        serde_json::from_str(&wavesmith("info saxpy.hsaco --json").in_folder(folder.path()).succeeds().stdout).unwrap();
    let (object, kernel) = (&info["code_objects"][0], &info["code_objects"][0]["kernels"][0]);
    assert_eq!((&object["target"], &kernel["name"], &kernel["vgprs"]), (&"gfx900".into(), &"saxpy".into(), &3.into()));
    assert_eq!(
        kernel["arguments"][2],
        serde_json::json!({"name": "y", "type": "float*", "kind": "buffer", "offset": 16, "size": 8})
    );
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap().replace("\\\n", "");
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    assert!(readme.contains(&wavesmith(command).in_folder(&root()).succeeds().stdout));
}
