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

/// A file in version 1 of numpy's format.
fn npy(dictionary: &str, data: &[u8]) -> Vec<u8> {
    [
        b"\x93NUMPY\x01\x00\x76\x00",
        format!("{{{dictionary}}}").as_bytes(),
        &vec![b' '; 115 - dictionary.len()],
        b"\n",
        data,
    ]
    .concat()
}

#[test]
fn arrays_keep_their_type_and_shape_and_become_little_endian() {
    let folder = folder();
    let data = [1f32, 2.0, 3.0, 4.0].map(f32::to_be_bytes);
    fs::write(
        folder.path().join("y.npy"),
        npy("'descr': '>f4', 'fortran_order': False, 'shape': (2, 2)", data.as_flattened()),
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
    let cases = [
        ("'descr': '<f4', 'fortran_order': True, 'shape': (2, 2)", "Fortran order"),
        ("'descr': '<f4', 'fortran_order': False, 'shape': (5,)", "shorter"),
    ];
    for (dictionary, cause) in cases {
        fs::write(folder.path().join("x.npy"), npy(dictionary, &[0; 16])).unwrap();
        let call = wavesmith(&format!("{LAUNCH} --arg in:x.npy --arg zeros:f32:4 --arg u32:4"));
        assert!(call.in_folder(folder.path()).exits(1).stderr.contains(cause));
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
        ["", "--arg u32:1 --arg zeros:f32:1 --arg u32:1", "--arg zeros:f32:1 --arg zeros:f32:1 --arg u64:1"]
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
    let command = format!("{LAUNCH} --arg random:u64:2:1234567 --arg u64:0 --arg u32:0 --print x");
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
