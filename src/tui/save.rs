//! Saving a trace that came through a pipe, while the viewer goes on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::action::Action;
use super::jobs::{Job, Jobs};
use crate::export::{Content, Destination, Plan};
use crate::model::{Error, Progress, Result};
use crate::source::Capture;

/// How far quitting has got, where it would lose a capture.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum QuitState {
    #[default]
    NotAsked,
    /// Saving was offered, so the next `q` quits.
    Warned,
    /// The viewer ends when the capture has been saved.
    WaitingForSave,
}

/// The copying of a capture to a file, and what quitting has to do about it.
#[derive(Default)]
pub struct Save {
    /// A failure is this job's result, since it must not end the viewer.
    job: Job<(), Result<PathBuf>>,
    quit_state: QuitState,
}

impl Save {
    /// The first free name like `capture-001.trace`, or why there is nothing to save.
    pub fn suggest_name(&self, capture: &Capture) -> Result<String, &'static str> {
        let mut names = (1..).map(|number: u64| format!("capture-{number:03}.trace"));
        match capture {
            _ if self.is_running() => Err("the capture is being saved already"),
            _ if capture.is_unsaved() => {
                Ok(names.find(|name| !is_taken(Path::new(name))).unwrap_or_default())
            }
            _ if capture.is_arriving() && capture.save().is_none() => Err("no trace has arrived yet"),
            _ => Err("this trace is kept in a file already"),
        }
    }

    /// Returns the message to show. The file appears once the pipe has ended.
    pub fn start(&mut self, typed: &str, capture: &Arc<Capture>, jobs: &Jobs) -> String {
        let path = match (typed.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => typed.into(),
        };
        let when = if capture.is_arriving() { ", which appears when the capture ends" } else { "" };
        let capture = Arc::clone(capture);
        self.job
            .start(jobs, "saving", (), move |progress| Ok(write(&capture, &path, progress).map(|()| path)));
        format!("saving to {typed}{when}")
    }

    pub fn is_running(&self) -> bool {
        self.job.is_running()
    }

    /// Takes the saved file or the failure, and whether the user is waiting for it in order to quit.
    pub fn take_outcome(&mut self) -> Option<(Result<PathBuf>, bool)> {
        Some((self.job.take()?, std::mem::take(&mut self.quit_state) == QuitState::WaitingForSave))
    }

    /// Returns a warning if the viewer is not to end yet.
    pub fn prepare_to_quit(&mut self, capture: &Capture) -> Option<String> {
        let quit = Action::Quit.key();
        match self.quit_state {
            QuitState::NotAsked | QuitState::Warned if self.is_running() => {
                capture.stop();
                self.quit_state = QuitState::WaitingForSave;
                Some(format!("quitting once the capture is saved; {quit} again gives it up"))
            }
            QuitState::NotAsked if capture.is_unsaved() => {
                self.quit_state = QuitState::Warned;
                Some(format!("{}, {quit} quits without it", unsaved_warning()))
            }
            _ => {
                self.job.cancel();
                None
            }
        }
    }
}

pub fn unsaved_warning() -> String {
    format!("the capture is not saved: {} saves it", Action::Save.key())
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
