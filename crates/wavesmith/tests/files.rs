//! Runs each file under `tests/files`, and each example, through the `wavesmith` binary.
//!
//! A file's first line says what kind of test it is, and comments say what must happen:
//!
//! - `; test: encode`. Each line with `; bytes: DWORDS` assembles to those, and disassembles to itself, on the targets
//!   of the last `; targets:` line. A target may end in `-true16`, `-fake16` or `-w64`.
//! - `; test: errors`. Each line with `; error: TEXT` gets an error with that text, and no other line gets one. A
//!   following line of `; ^` marks its column.
//! - `; test: run`. On each of the `; targets:`, each `; run: FLAGS` succeeds, unless `; status: N` follows it. Each
//!   `; says: TEXT` after it is in its output.
//! - `; test: lanes`. Each paragraph is the body of a kernel that one wave runs, on the targets of the last
//!   `; targets:` line. After it, `; v1: A B C` says what the first lanes of `v1` hold, and `; v1 from 16: A B C` what
//!   later ones do. A value with a point is an f32. At the start `v0` has the lane's number, and `s[2:3]` points at
//!   1,024 dwords that count from 0. The body must leave `v0` and `s[0:1]` alone. It runs both interpreted and translated.
//! - `; test: run-check`. Each paragraph is the body of a kernel that runs under `--check`, on the targets of the last
//!   `; targets:` line, with the flags of its own `; launch:` line or else as one wave. Each line with `; finding: RULE`
//!   gets that error, each with `; warning: RULE` that warning, and no other line gets either. At the start `v1` is four times `v0`, `s[0:1]` points at 1,024 dwords
//!   of zeros, `s[2:3]` at 1,024 that count from 0, and `s4` has the workgroup's id. There are 1,024 bytes of LDS.

mod common;

use std::path::{Path, PathBuf};

use common::{Outcome, wavesmith};
use libtest_mimic::{Arguments, Trial};

const TRANSLATE: [&str; 2] = ["never", "always"];

fn after<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    line.split_once(marker).map(|(_, rest)| rest.trim())
}

fn targets(text: &str) -> Vec<&str> {
    text.lines().find_map(|line| after(line, "; targets:")).expect("a `; targets:` line").split(' ').collect()
}

fn mc(target: &str, mode: &str, input: &str) -> Vec<String> {
    let (processor, variant) = target.split_once('-').unwrap_or((target, ""));
    let variants = [("true16", "+real-true16"), ("fake16", "-real-true16"), ("w64", "+wavefrontsize64")];
    let attribute = variants.iter().find(|(name, _)| *name == variant).map_or("", |(_, attribute)| attribute);
    let outcome = wavesmith(&format!("mc -mcpu={processor} -mattr={attribute} {mode}")).stdin(input).succeeds();
    outcome.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn encode(text: &str) {
    for block in text.split("\n\n").filter(|block| block.contains("; targets:")) {
        let cases: Vec<_> = block.lines().filter_map(|line| line.split_once("; bytes:")).collect();
        let texts: Vec<_> = cases.iter().map(|(text, _)| text.trim()).collect();
        let as_bytes = |dwords: &str| {
            let bytes = dwords.split_whitespace().flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_le_bytes());
            format!("[{}]", bytes.map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(","))
        };
        let bytes: Vec<_> = cases.iter().map(|(_, dwords)| as_bytes(dwords)).collect();
        let listed: Vec<_> =
            texts.iter().zip(&bytes).map(|(text, bytes)| format!("{text} ; encoding: {bytes}")).collect();
        for target in targets(block) {
            assert_eq!(mc(target, "-show-encoding", &texts.join("\n")), listed, "assembling on {target}");
            assert_eq!(mc(target, "-disassemble", &bytes.join("\n")), texts, "disassembling on {target}");
        }
    }
}

fn errors(path: &Path, text: &str) {
    let lines: Vec<_> = text.lines().collect();
    let marked = lines.iter().zip(1..).filter_map(|(line, number)| Some((number, after(line, "; error:")?)));
    for target in targets(text) {
        let Outcome { stderr, .. } = wavesmith(&format!("as --mcpu {target} -o -")).arg(path).exits(1);
        let prefix = format!("{}:", path.display());
        let mut found: Vec<_> = stderr
            .lines()
            .filter(|line| line.contains(": error: "))
            .filter_map(|line| line.strip_prefix(&prefix))
            .collect();
        for (number, message) in marked.clone() {
            let caret = lines.get(number).filter(|next| next.trim_start_matches([';', ' ']) == "^");
            let place = caret.map_or(format!("{number}:"), |caret| format!("{number}:{}:", caret.len()));
            let at = found.iter().position(|error| error.starts_with(&place) && error.contains(message));
            found.remove(at.unwrap_or_else(|| panic!("on {target}, no `{message}` at {place} in\n{stderr}")));
        }
        assert!(found.is_empty(), "on {target}, unexpected errors: {found:?}");
    }
}

fn run(path: &Path, text: &str) {
    assert!(text.contains("--expect") || text.contains("; says:"), "the test must check something");
    for case in text.split("; run:").skip(1) {
        let flags = case.lines().next().unwrap();
        let status = case.lines().find_map(|line| after(line, "; status:")).map_or(0, |status| status.parse().unwrap());
        for target in targets(text) {
            let outcome =
                wavesmith(&format!("run --mcpu {} --timeout 60 {flags}", target.replace("-w64", " --wave64")))
                    .arg(path)
                    .exits(status);
            for wanted in case.lines().filter_map(|line| after(line, "; says:")) {
                let output = format!("{}{}", outcome.stdout, outcome.stderr);
                assert!(output.contains(wanted), "on {target}, no `{wanted}` in\n{output}");
            }
        }
    }
}

fn word(text: &str) -> u32 {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).unwrap(),
        None if text.contains('.') => text.parse::<f32>().unwrap().to_bits(),
        None => text.parse::<i64>().unwrap() as u32,
    }
}

/// What a register holds in each lane after a kernel's body.
fn register_after(body: &str, target: &str, register: &str, translate: &str) -> Vec<u32> {
    let (processor, is_wide) = (target.trim_end_matches("-w64"), target.ends_with("-w64") || target.len() == 6);
    let source = format!(
        "{body}\n s_mov_b64 exec, -1\n v_mad_u32_u24 v250, v0, 4, s0\n v_mov_b32 v251, s1\n \
         flat_store_dword v[250:251], {register}\n s_endpgm"
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("body.s"), source).unwrap();
    let (lanes, flag) = if is_wide { (64, "--wave64") } else { (32, "") };
    let buffers = "--arg zeros:u32:64 --arg range:u32:1024 --lds 4096 --save 0=lanes";
    let launch = format!("--grid 1 --block {lanes} --timeout 60 --translate {translate}");
    wavesmith(&format!("run body.s --mcpu {processor} {flag} {launch} {buffers}")).in_folder(folder.path()).succeeds();
    std::fs::read(folder.path().join("lanes")).unwrap().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn lanes(text: &str) {
    let mut on = Vec::new();
    for body in text.split("\n\n") {
        if body.contains("; targets:") {
            on = targets(body);
        }
        for (place, values) in
            body.lines().filter(|line| line.starts_with("; v")).filter_map(|line| line[2..].split_once(": "))
        {
            let (register, first) =
                place.split_once(" from ").map_or((place, 0), |(register, first)| (register, first.parse().unwrap()));
            let wanted: Vec<_> = values.split(' ').map(word).collect();
            for (target, translate) in on.iter().flat_map(|target| TRANSLATE.map(|when| (target, when))) {
                let found = &register_after(body, target, register, translate)[first..][..wanted.len()];
                let setting = format!("on {target} with `--translate {translate}`");
                assert!(found == wanted, "{setting}, {place} has {found:x?}, not {wanted:x?}, after\n{body}");
            }
        }
    }
}

fn checked_runs(text: &str) {
    let mut on = Vec::new();
    for body in text.split("\n\n") {
        if body.contains("; targets:") {
            on = targets(body);
        }
        let source = format!("v_lshlrev_b32 v1, 2, v0\n{body}\ns_endpgm");
        let wanted = ["; finding:", "; warning:"].map(|marker| {
            let marked = source.lines().zip(1..).filter_map(|(line, number)| Some((number, after(line, marker)?)));
            marked.collect::<Vec<(u64, _)>>()
        });
        let launch = body.lines().find_map(|line| after(line, "; launch:")).unwrap_or("--grid 1 --block 64");
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("body.s"), &source).unwrap();
        for target in &on {
            let flags = "--check --json --timeout 60 --arg zeros:u32:1024 --arg range:u32:1024 --lds 1024";
            let outcome =
                wavesmith(&format!("run body.s --mcpu {} {launch} {flags}", target.replace("-w64", " --wave64")))
                    .in_folder(folder.path())
                    .ends();
            let report: serde_json::Value = serde_json::from_str(&outcome.1.stdout).unwrap_or_default();
            let found = ["findings", "warnings"].map(|member| {
                let findings = report[member].as_array().into_iter().flatten();
                findings.map(|it| (it["line"].as_u64().unwrap(), it["rule"].as_str().unwrap())).collect::<Vec<_>>()
            });
            let is_right = found == wanted && outcome.0 == Some(i32::from(!wanted[0].is_empty()));
            assert!(is_right, "on {target}, found {found:?} in\n{source}\n{}", outcome.1.stderr);
        }
    }
}

/// An example's comment has the command that runs it, and under `--check` that must find nothing.
/// A further command shows a defect, whose rule the comment names in brackets.
fn example(text: &str) {
    let mut commands = text.lines().filter_map(|line| after(line, "   wavesmith "));
    let command = commands.next().expect("a command");
    for flag in ["", "--check"] {
        let outcome = wavesmith(&format!("{command} {flag}")).in_folder(&common::root()).succeeds();
        assert_eq!(outcome.stdout.contains("as expected"), command.contains("--expect"));
    }
    for command in commands {
        let rule = after(text, "reports [").and_then(|rest| rest.split(']').next()).expect("a rule");
        assert!(wavesmith(command).in_folder(&common::root()).exits(1).stderr.contains(&format!("[{rule}]")));
    }
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

fn main() {
    let folders = [Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files"), common::root().join("examples")];
    let is_kernel = |path: &PathBuf| path.extension().is_none_or(|extension| extension != "yml");
    let trials = folders.iter().flat_map(|folder| sources(folder)).filter(is_kernel).map(|path| {
        let name = path.strip_prefix(path.ancestors().nth(2).unwrap()).unwrap().display().to_string();
        Trial::test(name, move || {
            let text = std::fs::read_to_string(&path)?;
            match text.lines().next().and_then(|line| after(line, "; test:")) {
                Some("encode") => encode(&text),
                Some("errors") => errors(&path, &text),
                Some("lanes") => lanes(&text),
                Some("run-check") => checked_runs(&text),
                Some("run") => run(&path, &text),
                _ => example(&text),
            }
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
