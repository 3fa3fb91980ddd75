//! Running the real binary in a scratch folder.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub const DEMO: &[u8] = include_bytes!("../../assets/demo.trace");

/// A temporary folder, in which the binary runs.
pub struct Scratch(tempfile::TempDir);

#[derive(Debug)]
pub struct Outcome {
    /// -1 if a signal ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder with one file in it.
    pub fn with(name: &str, bytes: &[u8]) -> Self {
        let scratch = Self::new();
        scratch.write(name, bytes);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// What the folder holds, sorted.
    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// With nothing of the caller's environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tracedive"));
        command
            .args(arguments)
            .current_dir(&self.0)
            .env_clear()
            .env("TMPDIR", self.0.path())
            .env("TZ", "UTC0");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.pipe(io::empty(), arguments)
    }

    pub fn pipe(&self, stdin: impl Read + Send, arguments: &[&str]) -> Outcome {
        self.finish(&mut self.command(arguments), stdin)
    }

    /// Feeds the command `stdin` for as long as it reads.
    pub fn finish(&self, command: &mut Command, mut stdin: impl Read + Send) -> Outcome {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || io::copy(&mut stdin, &mut pipe));
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Outcome {
    /// The output of a command that succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    pub fn failed_with(self, status: i32, message: &str) -> Self {
        assert!(self.status == status && self.stderr.contains(message), "expected {message:?}: {self:?}");
        self
    }
}
