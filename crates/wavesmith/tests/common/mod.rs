//! Runs the binary under test.
#![allow(dead_code, reason = "each test file uses a part")]

pub mod elf;

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Call(Command);

pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
}

/// The workspace's folder.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().into()
}

pub fn wavesmith(words: &str) -> Call {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavesmith"));
    command.args(words.split_whitespace()).env_remove("CLICOLOR_FORCE");
    Call(command)
}

impl Call {
    pub fn arg(mut self, word: impl AsRef<OsStr>) -> Self {
        self.0.arg(word);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn in_folder(mut self, folder: &Path) -> Self {
        self.0.current_dir(folder);
        self
    }

    pub fn stdin(mut self, text: &str) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).and_then(|()| file.rewind()).unwrap();
        self.0.stdin(file);
        self
    }

    pub fn ends(&mut self) -> (Option<i32>, Outcome) {
        let output = self.0.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        (output.status.code(), Outcome { stdout, stderr })
    }

    pub fn exits(mut self, status: i32) -> Outcome {
        let (code, outcome) = self.ends();
        assert_eq!(code, Some(status), "{:?}\n{}{}", self.0, outcome.stdout, outcome.stderr);
        outcome
    }

    pub fn succeeds(self) -> Outcome {
        self.exits(0)
    }
}
