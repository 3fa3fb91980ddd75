//! `--where` and `--within`: which spans a command is about.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::coverage::Coverage;
use super::error::UsageError;
use super::files;
use crate::analysis::why;
use crate::engine::Trace;
use crate::model::{self, Progress, TimeRange};
use crate::query::{self, Filter, Query, UnknownWord};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Scope {
    /// Keep only the spans that match, as in 'lock >10ms' or 'name=Source detail=*.h'
    #[arg(long = "where", value_name = "FILTER", value_parser = parse_query)]
    #[arg(default_value = "", hide_default_value = true)]
    pub query: Query,
    /// Take the range from the longest span of this name
    #[arg(long, value_name = "WHAT")]
    pub within: Option<String>,
}

/// A trace with only the spans that a [`Scope`] keeps.
pub struct Scoped {
    pub trace: Trace,
    pub range: TimeRange,
    pub filter: Filter,
}

fn parse_query(typed: &str) -> Result<Query, String> {
    typed.parse().map_err(|error: query::SyntaxError| {
        let [filter, mark] = error.marked(typed);
        format!("{error}\n\n  {filter}\n  {mark}")
    })
}

impl Scope {
    pub fn load(&self, context: &Context, paths: &[PathBuf], coverage: Coverage) -> anyhow::Result<Scoped> {
        let ((trace, mut range), path) = (context.load(paths, coverage)?, &files::label(paths));
        if let Some(typed) = &self.within {
            range = span_range(context, path, &trace, typed, range)?;
        }
        refuse_unknown(context, path, &|progress| query::check_query(&trace, &self.query, progress))?;
        let filter = Filter::new(&trace, &self.query);
        let trace = if self.query.is_empty() { trace } else { filter.apply(&trace) };
        Ok(Scoped { trace, range, filter })
    }
}

/// The time of the longest span in `range` that `typed` selects, whatever the trace's filter.
pub fn span_range(
    context: &Context,
    path: &Path,
    trace: &Trace,
    typed: &str,
    range: TimeRange,
) -> anyhow::Result<TimeRange> {
    let found = context
        .job(path, "searching", |progress| why::span_range(trace.unfiltered(), typed, range, progress))?;
    Ok(found.map_err(UsageError::about(path))?)
}

/// Refuses the word that `find` returns, if any.
pub fn refuse_unknown(
    context: &Context,
    path: &Path,
    find: &dyn Fn(&Progress) -> model::Result<Option<UnknownWord>>,
) -> anyhow::Result<()> {
    match context.job(path, "checking the fields", find)? {
        Some(unknown) => Err(UsageError::about(path)(unknown.to_string()).into()),
        None => Ok(()),
    }
}
