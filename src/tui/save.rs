//! Saving a trace that came through a pipe, while the viewer goes on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::jobs::{Job, Jobs};
use crate::export::{Content, Destination, Plan};
use crate::model::{Error, Progress, Result};
use crate::source::Capture;

/// The copying of a capture to a file. Its failure is the job's answer, since it must not end the viewer.
#[derive(Default)]
pub struct Save(Job<(), Result<PathBuf>>);

impl Save {
    /// The file appears once the pipe has ended.
    pub fn start(&mut self, typed: &str, capture: &Arc<Capture>, jobs: &Jobs) {
        let path = match (typed.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => typed.into(),
        };
        let capture = Arc::clone(capture);
        self.0.start(jobs, "saving", (), move |progress| Ok(write(&capture, &path, progress).map(|()| path)));
    }

    pub fn is_running(&self) -> bool {
        self.0.is_under_way()
    }

    /// The saved file, or why there is none, as soon as that is known.
    pub fn take_outcome(&mut self) -> Option<Result<PathBuf>> {
        self.0.take()
    }

    pub fn cancel(&mut self) {
        self.0.cancel();
    }
}

/// The first name like `capture-001.trace` that the working folder does not have.
pub fn free_name() -> String {
    let mut names = (1..).map(|number: u64| format!("capture-{number:03}.trace"));
    names.find(|name| !is_taken(Path::new(name))).unwrap_or_default()
}

fn is_taken(path: &Path) -> bool {
    path == Path::new("-") || path.symlink_metadata().is_ok()
}

fn write(capture: &Capture, path: &Path, progress: &Progress) -> Result<()> {
    if is_taken(path) {
        return Err(Error::UnsafeOutput(format!("the name {} is taken", path.display())));
    }
    let destination = Destination::Named { path, force: false };
    let mut output = Plan::new(destination, Content::Binary, Path::new("-"))?.create()?;
    capture.copy_to(&mut output, progress)?;
    output.finish().map(drop)
}
