//! `tracedive spans`.

use std::io::Write;
use std::process::ExitCode;

use strum::VariantArray;

use super::choices::one_of;
use super::context::Context;
use super::coverage::Coverage;
use super::files::Files;
use super::scope::{Scope, Scoped};
use crate::analysis::instances::{self, SpanOrder, is_instance};
use crate::model::Span;
use crate::report::file::quick_caveat;
use crate::report::spans::{self, Records};

const ROWS_IN_TEXT: usize = 20;
/// Up to this many are picked out in memory. More are sorted through a temporary file.
const MAX_PICKED: usize = 100_000;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    scope: Scope,
    /// List the earliest first, or the longest
    #[arg(long, value_name = "ORDER", default_value = "start")]
    #[arg(value_parser = one_of(SpanOrder::VARIANTS.iter().copied(), <&str>::from))]
    sort: SpanOrder,
    /// Print at most this many; 0 is all [default: 20, but all with --json and --csv]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    coverage: Coverage,
    /// Print one line of JSON for each
    #[arg(long)]
    json: bool,
    /// Print comma-separated values
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let (path, order) = (&arguments.files.label(), arguments.sort);
    let Scoped { trace, range, .. } =
        arguments.scope.load(context, &arguments.files.paths, arguments.coverage)?;
    let records = match (arguments.json, arguments.csv) {
        (true, _) => Records::Json,
        (_, true) => Records::Csv,
        _ => Records::Text,
    };
    let limit = arguments.limit.unwrap_or(if records == Records::Text { ROWS_IN_TEXT } else { 0 });
    let mut out = context.output();
    let mut writer = spans::Writer::new(&trace, records, &mut out);
    let count = if (1..=MAX_PICKED).contains(&limit) {
        let is_wanted = |span: &Span| is_instance(span.kind);
        let (first, count) = context.job(path, "searching", |progress| {
            instances::first(&trace, range, (order, limit), is_wanted, progress)
        })?;
        first.iter().try_for_each(|span| writer.span(span))?;
        count
    } else {
        let all = context.job(path, "sorting", |progress| instances::all(&trace, range, order, progress))?;
        all.for_each(
            |span| if limit == 0 || writer.written() < limit as u64 { writer.span(span) } else { Ok(()) },
        )?;
        all.count()
    };
    writer.finish(count)?;
    out.flush()?;
    context.warn(path, &trace.warnings);
    quick_caveat(&trace).inspect(|caveat| context.note(path, caveat));
    Ok(ExitCode::SUCCESS)
}
