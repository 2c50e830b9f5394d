//! A command that cannot finish its output leaves none, and spares the earlier one.
#![cfg(unix)]

mod common;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use common::wavesmith;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_wavesmith");

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("in.s"), ".fill 10000, 4, 0xbf800000\ns_endpgm").unwrap();
    fs::write(folder.path().join("out"), "earlier").unwrap();
    folder
}

fn is_untouched(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().count() == 2 && fs::read(folder.join("out")).unwrap() == b"earlier"
}

/// A limit on the size of files makes a write fail halfway, as a full disk does.
#[test]
fn a_write_that_fails_leaves_nothing() {
    let folder = folder();
    for command in [
        "as in.s -o out",
        "dis in.s -o out",
        "check in.s --fix -o absent/out",
        "run in.s --grid 1 --block 1 --arg out:small:u8:1 --arg out:out:u32:10000",
    ] {
        let script = format!("trap '' XFSZ; ulimit -f 8; exec \"$0\" {command} --mcpu gfx900");
        let output = Command::new("sh").args(["-c", &script, BINARY]).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{command}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write"), "{command}");
        assert!(is_untouched(folder.path()), "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_an_error() {
    let folder = folder();
    let stderr = wavesmith("as in.s --mcpu gfx900 -o /dev/full").in_folder(folder.path()).exits(1).stderr;
    assert!(stderr.contains("cannot write /dev/full"), "{stderr}");
}

/// `mc` writes as it reads, so it has a draft for as long as its input is open.
#[test]
fn a_signal_removes_the_draft() {
    let folder = folder();
    for signal in ["INT", "TERM", "HUP"] {
        // Whoever runs the tests may be ignoring signals, which `env` can undo only where it is GNU's.
        let mut command = Command::new(if cfg!(target_os = "linux") { "env" } else { BINARY });
        command.args(["--default-signal", BINARY].iter().filter(|_| cfg!(target_os = "linux")));
        command.args(["mc", "-mcpu=gfx900", "-disassemble", "-o", "out"]).current_dir(&folder);
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        // This is more than a pipe holds, so it ends only once the command is at work.
        input.write_all("0x00,0x00,0x80,0xbf\n".repeat(20_000).as_bytes()).unwrap();
        assert!(!is_untouched(folder.path()));

        Command::new("sh").args(["-c", &format!("kill -s {signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(is_untouched(folder.path()), "{signal}");
    }
}
