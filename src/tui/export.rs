//! The key that writes the marked range for Perfetto, while the viewer goes on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::action::Action;
use super::context::Context;
use super::jobs::Job;
use crate::engine::Trace;
use crate::export::{Content, Destination, Plan, chrome};
use crate::model::{Progress, Result, TimeRange, text};

/// An export that is expected to be larger than this is confirmed first.
const LARGE_BYTES: u64 = 50_000_000;

/// The export that may be running, or waiting to be confirmed.
#[derive(Default)]
pub struct Export {
    /// Its result is the message to show.
    job: Job<(), String>,
    /// The range whose size the user has just been told.
    awaiting_confirmation: Option<TimeRange>,
}

impl Export {
    /// Starts an export, or stops the one that is running. A large one starts on the second call.
    pub fn toggle(&mut self, context: &mut Context) {
        if self.job.is_running() {
            self.job.cancel();
            return context.inform("the export was stopped, and left no file");
        }
        let (trace, range, input) = (Arc::clone(&context.scope.trace), context.range(), context.path.clone());
        let which = if context.viewport.marked().is_some() { "marked" } else { "visible" };
        let (part, about) = if trace.is_filtered() { ("the scope in ", "up to") } else { ("", "about") };
        let what = format!("{part}the {which} {}", text::duration(range.duration()));
        let bytes = chrome::estimate_bytes(&trace, range);
        if self.awaiting_confirmation.take() != Some(range)
            && bytes > context.large_export_bytes.unwrap_or(LARGE_BYTES)
        {
            self.awaiting_confirmation = Some(range);
            let (size, key) = (text::size(bytes), Action::Export.key());
            return context
                .warn(format!("{what} would take {about} {size}: {key} again exports it, or zoom in first"));
        }
        context.inform(format!("exporting {what}; {} stops it", Action::Export.key()));
        self.job.start(&context.jobs, "exporting", (), move |progress| {
            let name = write(&trace, range, &input.unwrap_or_default(), progress)?;
            Ok(format!("wrote {what} to {}, for Perfetto", name.display()))
        });
    }

    /// Any other key answers the question with no.
    pub fn decline(&mut self) {
        self.awaiting_confirmation = None;
    }

    pub fn update(&mut self, context: &mut Context) {
        if let Some(sentence) = self.job.take() {
            context.inform(sentence);
        }
    }
}

fn write(trace: &Trace, range: TimeRange, input: &Path, progress: &Progress) -> Result<PathBuf> {
    let destination = Destination::Numbered { extension: chrome::EXTENSION };
    let mut output = Plan::new(destination, Content::Text, input)?.create()?;
    chrome::write(trace, range, &mut output, progress)?;
    trace.inputs.verify()?;
    progress.check()?;
    Ok(output.finish()?.unwrap_or_default())
}
