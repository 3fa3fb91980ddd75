//! `tracedive cut`: copies a part of a Go trace, or all of it, and may anonymize the copy.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;

use super::context::Context;
use super::destination::OutputArguments;
use super::status;
use crate::engine::Inputs;
use crate::export::Content;
use crate::formats::Generations;
use crate::model::{Nanos, TimeRange, text};
use crate::query::when;
use crate::report::file::file_name;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Replace every name, path and log text that is not of Go's runtime or standard library
    #[arg(long)]
    anonymize: bool,
    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let path = &arguments.file;
    let plan = arguments.output.plan(path, Content::Binary, "trace")?;
    let inputs = context.scan(std::slice::from_ref(path))?;
    let range = context.range(path, &inputs)?;
    let parts = parts_in(&inputs, range).with_context(|| file_name(path))?;
    let job_name = if arguments.anonymize { "anonymizing" } else { "cutting" };
    let (mut kept, mut warnings) = (TimeRange::EMPTY, inputs.meta.warnings.clone());
    arguments.output.write(plan, context, |out| {
        context.job(path, job_name, |progress| {
            for &(generations, start) in &parts {
                let local_range = shifted(range, -start);
                let (covered, left_out) =
                    generations.rewrite(local_range, arguments.anonymize, out, progress)?;
                kept = kept.union(shifted(covered, start));
                warnings.merge(left_out);
            }
            Ok(())
        })
    })?;
    if parts.len() > 1 {
        warnings.note(format!(
            "the copy holds {} separate traces, as the file does, and Go's own tools cannot read those together",
            parts.len()
        ));
    }
    context.warn(path, &warnings);
    let (from, to) = (when::exact(kept.start), when::exact(kept.end));
    let (part, whole) = (text::duration(kept.duration()), text::duration(inputs.meta.duration));
    status::say(&format!("kept {from} to {to}: {part} of {whole}"));
    Ok(ExitCode::SUCCESS)
}

/// A file may hold several Go traces. Returns those that touch `range`, each with the time of its first
/// event.
fn parts_in(inputs: &Inputs, range: TimeRange) -> anyhow::Result<Vec<(&dyn Generations, Nanos)>> {
    let in_range = inputs.list().iter().filter(|placed| placed.extent().touches(range));
    let parts: Vec<_> = in_range
        .map(|placed| Some((placed.input.reader.generations()?, placed.placement.offset)))
        .collect::<Option<_>>()
        .context("only Go traces can be cut; try `tracedive export --from T --to T`")?;
    anyhow::ensure!(!parts.is_empty(), "the range lies between the traces of this file, and holds no events");
    Ok(parts)
}

fn shifted(range: TimeRange, by: Nanos) -> TimeRange {
    TimeRange::new(range.start + by, range.end + by)
}
