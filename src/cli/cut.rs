//! `tracedive cut`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;

use super::context::file_name;
use super::destination::OutputArguments;
use super::{Context, status};
use crate::analysis::when;
use crate::export::Content;
use crate::model::text;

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
    let inputs = context.scan(path)?;
    let range = context.range(path, &inputs)?;
    let advice = "only Go traces can be cut; try `tracedive export --from T --to T`";
    let generations = inputs.generations().with_context(|| format!("{}: {advice}", file_name(path)))?;
    let doing = if arguments.anonymize { "anonymizing" } else { "cutting" };
    let (kept, warnings) = arguments.output.write(plan, context, |out| {
        context.job(path, doing, |progress| generations.rewrite(range, arguments.anonymize, out, progress))
    })?;
    context.warn(path, &inputs.meta.warnings);
    context.warn(path, &warnings);
    let (from, to) = (when::exact(kept.start), when::exact(kept.end));
    let (part, whole) = (text::duration(kept.duration()), text::duration(inputs.meta.duration));
    status::say(&format!("kept {from} to {to}: {part} of {whole}"));
    Ok(ExitCode::SUCCESS)
}
