//! From a row of a table back to the spans that it sums, so that they can be listed or grouped anew.

use std::fmt;
use std::sync::Arc;

use super::{Row, Table, TableKind};
use crate::analysis::sums::Owner;
use crate::engine::Trace;
use crate::model::{Key, Kind, Span, StackId};
use crate::query::{Field, Filter, Grouping, Query};

/// Some of a trace's spans. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subset {
    query: Query,
    /// If set, only the kinds of span that this table counts.
    counted_by: Option<TableKind>,
    row: Option<RowOf>,
}

/// A row that no query describes exactly, such as the waits with one whole stack. It is known by one of its spans.
#[derive(Clone, Debug, PartialEq, Eq)]
struct RowOf {
    table: TableKind,
    span: Span,
    /// Whether threads of different names have different rows.
    is_by_thread_name: bool,
    title: String,
}

impl Subset {
    /// The spans of one row, given that `table` was made from this subset. `None` if the row is no plain
    /// sum of spans, as with gaps, or if it stands for all that have no row of their own.
    pub fn of_row(&self, trace: &Trace, table: &Table, row: &Row) -> Option<Self> {
        if let TableKind::Functions(_) = table.kind {
            let field = if table.kind.counts(trace)(Kind::Span) { Field::Name } else { Field::Frame };
            // A profile adds frames such as `[sleep]`, which no span has.
            let is_reason = row.name.starts_with('[') && row.name.ends_with(']');
            return (!is_reason).then(|| self.and(&Query::field_is(field, &row.name)));
        }
        let span = *row.worst().filter(|_| table.kind.can_be_grouped())?;
        if !table.grouping.is_empty() {
            let is_own_row = table.grouping.row_name(trace, &span) == *row.name;
            return is_own_row.then(|| self.and(&table.grouping.row_query(trace, &span)));
        }
        if table.kind.is_by_name() {
            return Some(self.and(&Grouping(vec![Field::Name]).row_query(trace, &span)));
        }
        if table.kind == TableKind::Threads && trace.track_name(span.track).to_string() != *row.name {
            return None;
        }
        let is_by_thread_name =
            matches!(table.kind, TableKind::Sched | TableKind::Runs) || !row.detail.is_none();
        let title = format!("{} {}", row.name, row.place(trace)).trim().into();
        Some(Self { row: Some(RowOf { table: table.kind, span, is_by_thread_name, title }), ..self.clone() })
    }

    /// Those of its spans that `query` keeps.
    pub fn and(&self, query: &Query) -> Self {
        Self { query: self.query.and(query), ..self.clone() }
    }

    /// Those of its spans that are of a kind that `table` counts.
    pub fn counted_by(self, table: TableKind) -> Self {
        Self { counted_by: Some(table), ..self }
    }

    pub fn is_all(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it means the same once the file has been read again, when stacks have other ids.
    pub fn survives_reload(&self) -> bool {
        self.row.is_none()
    }

    /// A test for its spans. Making one takes a pass over the trace's names and tracks.
    pub fn test(&self, trace: &Arc<Trace>) -> impl Fn(&Span) -> bool + Send + Sync + use<> {
        let (filter, counts) = (Filter::new(trace, &self.query), self.counted_by.map(|it| it.counts(trace)));
        let kinds = Kind::ALL.map(|kind| counts.as_ref().is_none_or(|counts| counts(kind)));
        let (trace, row) = (Arc::clone(trace), self.row.clone());
        move |span| {
            kinds[span.kind as usize]
                && row.as_ref().is_none_or(|row| row.has(&trace, span))
                && filter.matches(span)
        }
    }

    /// The same trace with only its spans.
    pub fn apply(&self, trace: &Arc<Trace>) -> Arc<Trace> {
        if self.is_all() { Arc::clone(trace) } else { Arc::new(trace.filtered(Arc::new(self.test(trace)))) }
    }
}

impl From<Query> for Subset {
    fn from(query: Query) -> Self {
        Self::default().and(&query)
    }
}

impl fmt::Display for Subset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = self.row.as_ref().map_or("", |row| &row.title);
        f.write_str(format!("{title}  {}", self.query).trim())
    }
}

impl RowOf {
    fn has(&self, trace: &Trace, span: &Span) -> bool {
        self.key(span) == self.key(&self.span) && self.owner(trace, span) == self.owner(trace, &self.span)
    }

    fn key(&self, span: &Span) -> Option<Key> {
        match self.table {
            table if table.is_by_thread() => None,
            TableKind::Gc => Some(Key { stack: StackId::NONE, ..Key::of(span) }),
            _ => Some(Key::of(span)),
        }
    }

    fn owner(&self, trace: &Trace, span: &Span) -> Owner {
        match self.table {
            TableKind::Threads => Owner::Track(span.track),
            TableKind::Groups | TableKind::Gc => Owner::group_of(trace, span.track),
            _ if self.is_by_thread_name => Owner::name_of(trace, span.track),
            _ => Owner::Anyone,
        }
    }
}
