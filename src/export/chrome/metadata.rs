//! The processes and threads of the output: their numbers, and the events that name them.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::event::{Escaped, Events, Thread};
use super::lanes::{Lane, STATES};
use crate::engine::Trace;
use crate::model::{InputId, Kind, Result, Track, TrackClass, Value};

/// The greatest id that a thread keeps. Readers hold ids in 32 bits, and made-up ones need room too.
const MAX_KEPT_ID: u32 = 1 << 30;

/// A process of the output: its input, its rank, then its name.
type Process = (InputId, u8, Arc<str>);

/// Begins the file with the metadata events, and returns each lane's thread.
///
/// The first lane of a thread or goroutine keeps its id if that is free. All other numbers are made
/// up, and lie above those.
pub fn write(trace: &Trace, lanes: &[Lane], out: &mut dyn Write) -> Result<Vec<Thread>> {
    let mut processes = BTreeMap::<Process, Vec<u32>>::new();
    for (at, lane) in (0..).zip(lanes) {
        processes.entry(process_of(trace, lane.track)).or_default().push(at);
    }
    let lane = |at: u32| &lanes[at as usize];
    let (mut threads, mut taken) = (vec![Thread::default(); lanes.len()], FxHashSet::default());
    for members in processes.values_mut() {
        members.sort_unstable_by_key(|&at| lane(at));
        members.sort_by_cached_key(|&at| trace.track_rank(lane(at).track));
        for of_track in members.chunk_by(|&one, &next| lane(one).track == lane(next).track) {
            let id = own_id(trace, lane(of_track[0]).track);
            threads[of_track[0] as usize].tid = id.filter(|&id| taken.insert(id)).unwrap_or(0);
        }
    }
    let mut last_id = taken.into_iter().max().unwrap_or(0);
    let mut fresh_id = || {
        last_id += 1;
        last_id
    };

    let (mut events, mut position) = (Events::first(), 0);
    for ((input, _, name), members) in processes {
        let pid = fresh_id();
        let has_several_files = trace.inputs.files.len() > 1;
        let process = if has_several_files {
            format!("{}: {name}", trace.inputs.file_name(input)).into()
        } else {
            name
        };
        add_name(&mut events, "process", Thread { pid, tid: pid }, &process, pid);
        for at in members.into_iter().map(|at| at as usize) {
            let (lane, own_id) = (&lanes[at], threads[at].tid);
            if lane.kind.is_async() || lane.kind == Kind::Counter {
                threads[at] = Thread { pid, tid: pid };
                continue;
            }
            threads[at] = Thread { pid, tid: if own_id == 0 { fresh_id() } else { own_id } };
            position += 1;
            add_name(&mut events, "thread", threads[at], &lane_name(trace, lane, own_id), position);
            events.flush(out)?;
        }
    }
    events.flush(out)?;
    Ok(threads)
}

fn add_name(events: &mut Events, what: &str, thread: Thread, name: &str, position: u32) {
    for (key, value) in [("name", Value::Text(name.into())), ("sort_index", Value::Unsigned(position.into()))]
    {
        events.add(b'M', Escaped(format!("{what}_{key}").as_bytes()), thread).argument(key, &value).end();
    }
}

fn process_of(trace: &Trace, track: Track) -> Process {
    let meta = &trace.inputs.of_track(track).input.meta;
    let group = trace.tracks.facts(track).group;
    let (rank, name) = match track.class() {
        Some(TrackClass::Processor) => (1, format!("{}s", meta.vocabulary.processor).into()),
        _ if !group.is_none() => (3, trace.symbols().text(group)),
        Some(TrackClass::Tasks) => (2, format!("{}s", meta.vocabulary.task).into()),
        Some(TrackClass::Thread) => (4, format!("{}s", meta.vocabulary.thread).into()),
        Some(TrackClass::Carrier) => (5, "OS threads".into()),
        _ => (0, meta.title.as_str().into()),
    };
    (track.input(), rank, name)
}

fn own_id(trace: &Trace, track: Track) -> Option<u32> {
    let id = track.is(TrackClass::Thread).then(|| trace.track_name(track).id)?;
    id.trim_start_matches(char::is_alphabetic).parse().ok().filter(|id| (1..=MAX_KEPT_ID).contains(id))
}

fn lane_name(trace: &Trace, lane: &Lane, own_id: u32) -> String {
    let track = trace.track_name(lane.track);
    // Viewers put the id beside the name themselves.
    let is_id_shown = !track.name.is_empty() && track.id == own_id.to_string();
    let track = if is_id_shown { track.name } else { track.to_string() };
    let is_scheduled = || lane.track.is(TrackClass::Processor) || trace.tracks.facts(lane.track).has_states();
    let name = match lane.kind {
        STATES => track,
        Kind::Span if is_scheduled() => format!("{track} {}s", trace.vocabulary(lane.track).span),
        Kind::Span => track,
        kind if lane.track.local() == Track::GLOBAL => kind.name().into(),
        kind => format!("{track} {}", kind.name()),
    };
    if lane.overflow == 0 { name } else { format!("{name} (overlap {})", lane.overflow) }
}
