//! The files of a command that takes several as one trace.

use std::path::PathBuf;

use crate::model::Nanos;
use crate::query::when::When;

#[derive(Debug, clap::Args)]
pub struct Files {
    /// The trace. Several files, or those in a folder, are put on one clock
    #[arg(required = true, value_name = "FILE")]
    pub paths: Vec<PathBuf>,
}

impl Files {
    pub fn label(&self) -> PathBuf {
        label(&self.paths)
    }
}

/// What messages call some files: the first, and how many more there are.
pub fn label(paths: &[PathBuf]) -> PathBuf {
    match paths {
        [first, others @ ..] if !others.is_empty() => {
            format!("{} + {} more", first.display(), others.len()).into()
        }
        _ => paths.iter().collect(),
    }
}

/// The value of `--align`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Align {
    /// By the best clock that the files have in common
    Auto,
    /// All start together
    Start,
}

/// Parses `FILE=T`, where T may be negative.
pub fn parse_shift(typed: &str) -> Result<(String, Nanos), String> {
    let parsed = typed.rsplit_once('=').and_then(|(file, shift)| {
        let (sign, length) =
            shift.strip_prefix('-').map_or((1, shift.trim_start_matches('+')), |rest| (-1, rest));
        let Ok(When::SinceStart(length)) = length.parse() else { return None };
        Some((file.into(), sign * length))
    });
    parsed.ok_or("give a file and a length of time, as in perf.data=-1.5ms".into())
}
