//! `exec` never seems to have checked or captured what it has not.

use std::fs;

use crate::common::wavesmith;
use crate::hsa::*;
use crate::{NUMBER, assert_says, exec};

const OVERFLOW: &str = "[global-bounds]";

/// Starts a kernel that overflows a buffer and then never ends, and waits until it has done the first.
fn overflow_for_ever() -> Gpu {
    let gpu = Gpu::open();
    let counter = gpu.allocate(8);
    gpu.dispatch("count.kd", 1, [counter, signal(0)]);
    while read(counter + 8) < [2] {}
    gpu
}

fn forbid_writing_files() {
    // SAFETY: they only change this process's settings.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}

#[test]
fn the_last_line_counts_the_dispatches() {
    let (outcome, _) = exec("--check", 0, || {
        let gpu = Gpu::open();
        (0..3).for_each(|_| gpu.run(NUMBER, 1, [gpu.allocate(4), 0]));
    });
    assert_eq!(outcome.stderr, "3 dispatches checked\n");
    assert_says(&wavesmith("exec --check -- true").succeeds().stderr, &["warning: 0 dispatches checked"]);
}

#[test]
fn a_program_that_exits_early_has_its_last_kernels_checked() {
    let (outcome, _) = exec("--check", 1, || {
        let (gpu, gate) = (Gpu::open(), signal(1));
        gpu.submit([BARRIER_AND, gate, 0, 0, 0, 0, 0, 0]);
        gpu.dispatch(NUMBER, 11, [gpu.allocate(40), 0]);
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            store(gate, 0);
        });
    });
    assert_says(&outcome.stderr, &[OVERFLOW, "1 dispatch checked\n"]);
}

#[test]
fn a_dispatch_that_never_started_fails_the_check() {
    let (outcome, _) = exec("--check", 1, || {
        let gpu = Gpu::open();
        gpu.submit([BARRIER_AND, signal(1), 0, 0, 0, 0, 0, 0]);
        gpu.dispatch(NUMBER, 1, [gpu.allocate(4), 0]);
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(0) };
    });
    assert_says(&outcome.stderr, &["1 of `number(unsigned int*, unsigned int*)`", "0 dispatches checked, and 1 not"]);
}

#[test]
fn findings_survive_a_program_that_is_killed() {
    let (outcome, _) = exec("--check", 137, || {
        overflow_for_ever();
        // SAFETY: it only ends the process.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    assert_says(&outcome.stderr, &[OVERFLOW, "1 of `count`"]);
}

#[test]
fn findings_survive_a_time_out() {
    let (outcome, _) = exec("--check", 143, || {
        overflow_for_ever();
        // SAFETY: the parent is `exec`, which passes the signal on as it would that of `timeout`.
        unsafe { libc::kill(libc::getppid(), libc::SIGTERM) };
        std::thread::sleep(std::time::Duration::from_secs(60));
    });
    assert_says(&outcome.stderr, &[OVERFLOW, "and 1 not"]);
}

#[test]
fn a_dispatch_that_its_queue_abandons_fails_the_check() {
    let (outcome, _) =
        exec("--check --allow global-bounds", 1, || ok("hsa_queue_destroy", &[overflow_for_ever().queue]));
    assert_says(&outcome.stderr, &["0 dispatches checked, and 1 not"]);
}

#[test]
fn findings_need_no_disk_and_survive_closed_descriptors() {
    let (outcome, _) = exec("--check", 1, || {
        let gpu = Gpu::open();
        forbid_writing_files();
        // SAFETY: nothing of the test's has a descriptor among these.
        (3..64).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        gpu.run(NUMBER, 11, [gpu.allocate(40), 0]);
    });
    assert_says(&outcome.stderr, &[OVERFLOW]);
}

#[test]
fn a_capture_that_fails_is_an_error() {
    let (outcome, folder) = exec("--capture saved", 1, || {
        let gpu = Gpu::open();
        forbid_writing_files();
        gpu.run(NUMBER, 1, [gpu.allocate(4), 0]);
    });
    assert_says(&outcome.stderr, &["1 dispatch could not be captured"]);
    assert_eq!(fs::read_dir(folder.path().join("saved")).unwrap().count(), 0);
}

#[test]
fn a_capture_of_nothing_says_so() {
    let (outcome, _) = exec("--capture saved --kernel absent --dispatch 1,3", 0, || {
        let gpu = Gpu::open();
        gpu.run(NUMBER, 1, [gpu.allocate(4), 0]);
    });
    assert_says(&outcome.stderr, &["no kernel whose name contains `absent` had a dispatch 1 or 3"]);
}

#[test]
fn json_has_stdout_to_itself() {
    for (flags, member) in
        [("--check --json", "checked_dispatches"), ("--check --sarif -", "runs"), ("--stats -", "waves")]
    {
        let outcome = wavesmith(&format!("exec {flags} -- echo passed")).succeeds();
        assert!(!serde_json::from_str::<serde_json::Value>(&outcome.stdout).unwrap()[member].is_null());
        assert_says(&outcome.stderr, &["passed"]);
    }
}

#[test]
fn reports_arrive_through_a_deep_temporary_folder() {
    let folder = tempfile::tempdir().unwrap();
    let deep = folder.path().join("d".repeat(150));
    fs::create_dir(&deep).unwrap();
    let (outcome, _) = crate::exec_with("--mcpu gfx900 --check", &[("TMPDIR", deep.to_str().unwrap())], 0, || {
        let gpu = Gpu::open();
        gpu.run(NUMBER, 1, [gpu.allocate(4), 0]);
    });
    assert_eq!(outcome.stderr, "1 dispatch checked\n");
}

#[test]
fn a_report_never_replaces_an_input_of_the_command() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.sh"), "true").unwrap();
    for flags in ["--stats test.sh", "--check --sarif ./test.sh", "--check --sarif out --stats out"] {
        wavesmith(&format!("exec {flags} -- sh test.sh")).in_folder(folder.path()).exits(2);
    }
    assert_eq!(fs::read_to_string(folder.path().join("test.sh")).unwrap(), "true");
}
