//! Runs the shipped binary in an empty folder of its own.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Redotap {
    folder: TempDir,
    command: Command,
}

pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn redotap(arguments: &[&str]) -> Redotap {
    let (folder, mut command) = (TempDir::new().unwrap(), Command::new(env!("CARGO_BIN_EXE_redotap")));
    command.args(arguments).current_dir(&folder).stdin(Stdio::null());
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("REDOTAP_")) {
        command.env_remove(name);
    }
    Redotap { folder, command }
}

impl Redotap {
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder.path().join(name), content).unwrap();
        self
    }

    pub fn stdin(self, content: impl AsRef<[u8]>) -> Self {
        let mut this = self.file("stdin", content);
        this.command.stdin(File::open(this.folder.path().join("stdin")).unwrap());
        this
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn run(mut self) -> Outcome {
        let output = self.command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    /// The printed lines, less those for DDL.
    pub fn changes(&self) -> Vec<Value> {
        json_lines(&self.stdout).into_iter().filter(|line| line["op"] != "ddl").collect()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// Asserts one line on standard error that holds each part, and nothing marked as private.
    #[track_caller]
    pub fn failed(self, status: i32, parts: &[&str]) -> Self {
        let message = &self.stderr;
        assert_eq!((self.status, message.lines().count()), (Some(status), 1), "{message}");
        assert!(parts.iter().all(|part| message.contains(part)), "{message} should hold {parts:?}");
        assert!(!message.contains(PRIVATE), "{message}");
        self
    }
}

/// Tests put this in passwords and row values. It is digits, so that it also passes for a number.
pub const PRIVATE: &str = "73915824";

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
