//! `tracedive summary`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::Context;
use super::args::RangeArguments;
use crate::model::Kind;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    range: RangeArguments,
    /// Print one line of JSON for each file
    #[arg(long)]
    json: bool,
    /// Read the whole file even when a range could be summed from a part of it
    #[arg(long)]
    whole: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    for path in &arguments.files {
        let scanned = context.scan(path)?;
        let range = arguments.range.resolve(&scanned.index)?;
        let trace = context.job(path, "indexing", |progress| {
            if arguments.whole { scanned.replay(progress) } else { scanned.replay_around(range, progress) }
        })?;
        let figures = context.job(path, "adding up", |progress| trace.figures(range, progress))?;
        let named = figures.named(trace.symbols());
        let mut summary = json!({
            "file": path.to_string_lossy(),
            "format": scanned.format,
            "version": scanned.index.version,
            "bytes": scanned.source.bytes().len(),
            "duration_ns": scanned.index.duration,
            "from_ns": range.start,
            "to_ns": range.end,
            "events": figures.event_counts.values().sum::<u64>(),
            "event_counts": figures.event_counts,
            "batches": {"total": scanned.batches(), "decoded": trace.batches_decoded()},
            "spans": named.by_name(Kind::Span),
            "findings": [],
            "warnings": trace.warnings.sentences(),
        });
        for (key, value) in trace.reader().summary(&named) {
            summary[key] = value;
        }
        println!("{summary}");
    }
    Ok(ExitCode::SUCCESS)
}
