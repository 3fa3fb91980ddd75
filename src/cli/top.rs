//! `tracedive top`.

use std::io::Write;
use std::process::ExitCode;

use clap::builder::{PossibleValue, TypedValueParser};

use super::choices::{one_of, table_name};
use super::context::Context;
use super::coverage::Coverage;
use super::error::UsageError;
use super::files::Files;
use super::scope::{self, Scope, Scoped};
use crate::analysis::mmu::Mmu;
use crate::analysis::profile::ProfileKind;
use crate::analysis::tables::{Column, Order, Table, TableKind};
use crate::analysis::topic::Topic;
use crate::engine::Trace;
use crate::model::TimeRange;
use crate::query::Grouping;
use crate::query::check_fields;
use crate::report::file::quick_caveat;
use crate::report::limited;
use crate::report::top::{Listing, records, text};

const ROWS_IN_TEXT: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// The table [default: the first that --where can match; else groups, or spans in a trace without scheduling]
    #[arg(long, value_name = "TABLE", value_parser = topic_parser())]
    by: Option<Topic>,
    #[command(flatten)]
    scope: Scope,
    /// Make the rows by these fields or arguments, as in `thread` or `name,detail`
    #[arg(long, value_name = "FIELDS", default_value = "", hide_default_value = true)]
    group_by: Grouping,
    /// What the functions table weighs [default: cpu]
    #[arg(long, value_parser = one_of(ProfileKind::ALL, ProfileKind::name))]
    profile: Option<ProfileKind>,
    /// Rank by this column [default: self for spans and functions, max for runs and pauses, else total]
    #[arg(long, value_name = "COLUMN", value_parser = one_of(Column::ALL, Column::name))]
    sort: Option<Column>,
    /// Turn the order round
    #[arg(long)]
    reverse: bool,
    /// Keep the rows with this text in their name or stack, in any case
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    filter: String,
    /// Print at most this many rows; 0 is all [default: 20, but all with --json and --csv]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    coverage: Coverage,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// Print comma-separated values
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn topic_parser() -> impl TypedValueParser<Value = Topic> {
    one_of(TableKind::ALL.map(Topic::Table).into_iter().chain([Topic::Mmu]), |topic| match topic {
        Topic::Table(table) => table_name(table),
        Topic::Mmu => PossibleValue::new(topic.name()),
    })
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let path = &arguments.files.label();
    let asked = arguments.topic()?;
    let Scoped { trace, range, filter } =
        arguments.scope.load(context, &arguments.files.paths, arguments.coverage)?;
    scope::refuse_unknown(context, path, &|progress| check_fields(&trace, &arguments.group_by.0, progress))?;
    match asked
        .unwrap_or_else(|| Topic::Table(TableKind::first_matching(&trace, &filter, &arguments.group_by)))
    {
        Topic::Table(kind) => print_table(arguments, context, &trace, kind, range)?,
        Topic::Mmu => print_mmu(arguments, context, &trace, range)?,
    }
    context.warn(path, &trace.warnings);
    quick_caveat(&trace).filter(|_| arguments.csv).inspect(|caveat| context.note(path, caveat));
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    /// The table that was asked for, if any was.
    fn topic(&self) -> Result<Option<Topic>, UsageError> {
        let topic = match (self.by, self.profile) {
            (None | Some(Topic::Table(TableKind::Functions(_))), Some(profile)) => {
                Some(Topic::Table(TableKind::Functions(profile)))
            }
            (_, Some(_)) => return Err(UsageError("--profile goes with --by functions".into())),
            (by, None) => by,
        };
        let is_fixed = |topic: &Topic| !matches!(topic, Topic::Table(kind) if kind.can_be_grouped());
        match topic.filter(is_fixed).filter(|_| !self.group_by.is_empty()) {
            Some(fixed) => Err(UsageError(format!("--group-by does not apply to {}", fixed.name()))),
            None => Ok(topic),
        }
    }
}

/// Says why a table is empty, where the reason may be that it is the wrong table.
fn explain_empty(
    arguments: &Arguments,
    context: &Context,
    trace: &Trace,
    table: &Table,
) -> anyhow::Result<()> {
    let (path, kind) = (&arguments.files.label(), table.kind);
    if trace.is_filtered() {
        let others = context
            .job(path, "searching", |progress| TableKind::all_matching(trace, table.range, progress))?;
        let names: Vec<_> = others.into_iter().map(TableKind::name).collect();
        if !names.is_empty() {
            context.note(
                path,
                &format!("the filter matches only in other tables; try --by {}", names.join(", ")),
            );
        }
    } else if (arguments.json || arguments.csv) && !trace.tally.has(kind.counts(trace)) {
        context.note(path, &format!("the trace has nothing for the {} table", kind.name()));
    }
    Ok(())
}

fn print_table(
    arguments: &Arguments,
    context: &Context,
    trace: &Trace,
    kind: TableKind,
    range: TimeRange,
) -> anyhow::Result<()> {
    let (order, columns) = (arguments.sort.map_or(kind.default_order(), Order::by), kind.columns(trace));
    if order.column != Column::Name && !columns.contains(&order.column) {
        let names: Vec<_> = columns.into_iter().map(Column::name).collect();
        let (table, column, names) = (kind.name(), order.column.name(), names.join(", "));
        return Err(
            UsageError(format!("the {table} table has no column `{column}`; try name, {names}")).into()
        );
    }
    let order = if arguments.reverse { order.reversed() } else { order };
    let table = &context.job(&arguments.files.label(), "adding up", |progress| {
        Table::grouped(trace, kind, &arguments.group_by, range, progress)
    })?;
    let matching = &table.select(trace, &arguments.filter, order);
    let is_text = !arguments.json && !arguments.csv;
    if table.is_empty() {
        explain_empty(arguments, context, trace, table)?;
    }
    let shown = limited(&matching.numbers, arguments.limit.unwrap_or(if is_text { ROWS_IN_TEXT } else { 0 }));
    let listing = Listing { trace, table, query: &arguments.scope.query, matching, shown };
    let mut out = context.output();
    if arguments.json {
        records::write_json(&mut out, &arguments.files.label(), range, &listing)?;
    } else if arguments.csv {
        records::write_csv(&mut out, &listing)?;
    } else {
        text::write_table(&mut out, &listing, arguments.by.is_none())?;
    }
    Ok(out.flush()?)
}

fn print_mmu(
    arguments: &Arguments,
    context: &Context,
    trace: &Trace,
    range: TimeRange,
) -> anyhow::Result<()> {
    if arguments.sort.is_some()
        || arguments.reverse
        || !arguments.filter.is_empty()
        || arguments.limit.is_some()
        || trace.is_filtered()
    {
        return Err(UsageError(
            "--sort, --reverse, --filter, --where and --limit do not apply to mmu".into(),
        )
        .into());
    }
    if !Mmu::is_available(trace) {
        let cause = "mmu needs a trace with processors and a garbage collector";
        return Err(UsageError::about(&arguments.files.label())(cause.into()).into());
    }
    let mmu =
        context.job(&arguments.files.label(), "measuring", |progress| Mmu::new(trace, range, progress))?;
    let mut out = context.output();
    if arguments.json {
        records::write_mmu_json(&mut out, &arguments.files.label(), trace, range, &mmu)?;
    } else if arguments.csv {
        records::write_mmu_csv(&mut out, &mmu)?;
    } else {
        text::write_mmu(&mut out, trace, &mmu, range)?;
    }
    Ok(out.flush()?)
}
