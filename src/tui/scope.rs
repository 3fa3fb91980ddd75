//! The scope: a filter that the lanes, Top, Flame, Events and exports all obey.

use std::sync::Arc;

use crate::analysis::sums::Owner;
use crate::analysis::tables::TableKind;
use crate::engine::Trace;
use crate::model::{Label, Track, TrackClass, TrackInfo};
use crate::query::{Field, Filter, Grouping, Query};

/// The spans that the views show. With the empty query that is all of them.
#[derive(Clone)]
pub struct Scope {
    pub query: Query,
    /// The trace with only those spans.
    pub trace: Arc<Trace>,
    /// The table that suits them best.
    pub first_table: TableKind,
}

impl Scope {
    /// Unless the query is empty, this takes a pass over the trace's names and tracks, and belongs in a job.
    pub fn new(whole: &Arc<Trace>, query: Query) -> Self {
        if query.is_empty() {
            return Self { query, trace: Arc::clone(whole), first_table: TableKind::first_in(whole) };
        }
        let filter = Filter::new(whole, &query);
        let first_table = TableKind::first_matching(whole, &filter, &Grouping::default());
        Self { query, trace: Arc::new(filter.apply(whole)), first_table }
    }
}

/// The filter that keeps the spans of a thread, a processor or a group. `None` if the language has none.
pub fn query_for(trace: &Trace, owner: Owner) -> Option<Query> {
    match owner {
        Owner::Named(group) if !group.is_none() => Some(group_is(trace, group)),
        Owner::Track(track) if track.is(TrackClass::Processor) => {
            Some(Query::field_is(Field::Cpu, &track.id().to_string()))
        }
        Owner::Track(track) if track != Track::NONE && !track.is(TrackClass::Carrier) => {
            Some(track_is(trace, track))
        }
        _ => None,
    }
}

fn group_is(trace: &Trace, group: Label) -> Query {
    Query::field_is(Field::Group, &trace.symbols().text(group))
}

/// Names the track, and also its group and its file where another track goes by the same name.
fn track_is(trace: &Trace, track: Track) -> Query {
    let (name, group) = (trace.track_name(track).to_string(), trace.tracks.facts(track).group);
    let is_namesake = |other: &TrackInfo| {
        let other = trace.inputs.track_name(other.track, &other.facts);
        other.id == name || other.name.trim() == name || other.to_string() == name
    };
    let has_namesake = |is: &(dyn Fn(&TrackInfo) -> bool + Sync)| {
        trace.tracks.find(&|other| is(other) && is_namesake(other)).is_some()
    };
    let mut query = Query::field_is(Field::Thread, &name);
    if has_namesake(&|other| other.facts.group != group) {
        query = query.and(&group_is(trace, group));
    }
    if has_namesake(&|other| other.facts.group == group && other.track.input() != track.input()) {
        query = query.and(&Query::field_is(Field::Input, trace.inputs.file_name(track.input())));
    }
    query
}
