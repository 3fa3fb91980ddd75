//! The key that writes the marked range for Perfetto, while the viewer goes on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::action::Action;
use super::context::Context;
use super::jobs::Job;
use crate::engine::Trace;
use crate::export::{Content, Destination, Plan, chrome};
use crate::model::{Progress, Result, TimeRange, text};

/// The job's answer is the sentence to show.
#[derive(Default)]
pub struct Export(Job<(), String>);

impl Export {
    /// Starts an export, or stops the one that is running.
    pub fn toggle(&mut self, context: &mut Context) {
        if self.0.is_running() {
            self.0.cancel();
            return context.inform("the export was stopped, and left no file");
        }
        let (trace, range, input) = (Arc::clone(&context.trace), context.range(), context.path.clone());
        let which = if context.viewport.marked().is_some() { "marked" } else { "visible" };
        let what = format!("the {which} {}", text::duration(range.duration()));
        context.inform(format!("exporting {what}; {} stops it", Action::Export.key()));
        self.0.start(&context.jobs, "exporting", (), move |progress| {
            let name = write(&trace, range, &input.unwrap_or_default(), progress)?;
            Ok(format!("wrote {what} to {}, for Perfetto", name.display()))
        });
    }

    pub fn update(&mut self, context: &mut Context) {
        if let Some(sentence) = self.0.take() {
            context.inform(sentence);
        }
    }
}

fn write(trace: &Trace, range: TimeRange, input: &Path, progress: &Progress) -> Result<PathBuf> {
    let destination = Destination::Numbered { extension: chrome::EXTENSION };
    let mut output = Plan::new(destination, Content::Text, input)?.create()?;
    chrome::write(trace, range, &mut output, progress)?;
    trace.inputs.source.verify()?;
    progress.check()?;
    Ok(output.finish()?.unwrap_or_default())
}
