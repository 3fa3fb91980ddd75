//! Trace Event JSON: every container and order, each phase, and files as they are really saved.

use proptest::prelude::*;
use serde_json::{Value, json};
use tracedive::engine::{Part, Trace};
use tracedive::formats;
use tracedive::model::{Flags, Kind, Nanos, Progress, Span, TimeRange, Track, TrackInfo};

use crate::calls::{Mark, Random, assert_streams_alike, call, calls_of, details, expected_calls, marks};
use crate::support::{
    Reading, assert_survives, assert_windows_match, damages, open, readings, seeded, spans_in, spans_of,
    try_open, window,
};

const PERFMARK: &[u8] = include_bytes!("../data/perfmark-rpc.json.gz");

/// Ordinary times lie this far from the clock's origin.
const ORIGIN: Nanos = 5_000_000_123;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    /// `B` and `E`.
    Pairs,
    /// An `X` where each call starts.
    ParentsFirst,
    /// An `X` where each call ends.
    ChildrenFirst,
    ThreadAfterThread,
    /// Pairs and `X`, with the moments in random order.
    Shuffled,
}

fn orders() -> impl Strategy<Value = Order> {
    use Order::*;
    prop::sample::select(vec![Pairs, ParentsFirst, ChildrenFirst, ThreadAfterThread, Shuffled])
}

fn name(function: u64) -> String {
    format!("f{function} \"}},{{\"ph\":\\é")
}

fn micros(nanos: Nanos) -> f64 {
    nanos as f64 / 1e3
}

/// With `extras`, each call also moves a counter, and is an asynchronous span and a flow.
fn events(marks: &[Mark], order: Order, extras: bool) -> Vec<Value> {
    let mut marks = marks.to_vec();
    match order {
        Order::ThreadAfterThread => marks.sort_by_key(|mark| mark.thread),
        Order::Shuffled => marks.sort_by_key(|mark| Random(mark.time as u64).below(u64::MAX)),
        _ => {}
    }
    let mut events = Vec::new();
    for Mark { thread, function, is_entry, time, other_time } in marks {
        let (start, name) = (time.min(other_time), name(function));
        let event = |ph: &str, time| json!({"ph": ph, "name": name, "ts": micros(ORIGIN + time), "pid": 9, "tid": thread});
        let with = |mut event: Value, key: &str, value: Value| {
            event[key] = value;
            event
        };
        if order == Order::Pairs || (order == Order::Shuffled && function % 2 == 0) {
            let decoy = json!({"list": [{"ph": "X", "ts": 1}, {"ph": "B", "ts": 2}]});
            events.push(if is_entry { with(event("B", time), "args", decoy) } else { event("E", time) });
        } else if is_entry == (order == Order::ParentsFirst) {
            events.push(with(event("X", start), "dur", micros((time - other_time).abs()).into()));
        }
        if extras {
            events.push(with(event("C", time), "args", json!({"value": time})));
            events.push(with(event(if is_entry { "b" } else { "e" }, time), "id", thread.into()));
            events.push(with(event(if is_entry { "s" } else { "f" }, time), "id", start.into()));
        }
    }
    events
}

const CONTAINERS: usize = 10;

fn write_file(events: &[Value], container: usize) -> Vec<u8> {
    let joined = |separator| events.iter().map(Value::to_string).collect::<Vec<_>>().join(separator);
    let parts = || events.chunks(events.len().div_ceil(3));
    let text = match container {
        0 => format!("[{}]", joined(",")),
        1 => format!("[\n{},\n", joined(",\n")),
        2 => joined("\n"),
        3 => format!(
            "{:#}",
            json!({"other": [{"ph": "X", "ts": 0}], "traceEvents": events, "more": [{"ph": "X", "ts": 0}]})
        ),
        4 => format!("[,{},{{}},]", joined(", ")),
        5 => format!("\u{feff}{{\"traceEvents\":[\r\n\r\n{}\r\n],}}\r\n", joined(",\r\n\r\n")),
        6 => parts().map(|part| json!({"a": 1, "traceEvents": part, "z": [2]}).to_string()).collect(),
        7 => format!("{:#}", parts().map(|part| json!({"traceEvents": part})).collect::<Value>()),
        8 => json!([[], events[..1], {"traceEvents": events[1..2]}, events[2..]]).to_string(),
        _ => format!("[me@host ~]$ cat trace.json\n\n[{}]\n", joined("]\n[")),
    };
    text.into_bytes()
}

/// A small trace with spans, counters, asynchronous spans and flows.
pub fn sample() -> Vec<u8> {
    let mut events = events(&marks(1, 120, 1001), Order::Pairs, true);
    events.push(json!({"ph": "M", "name": "thread_name", "pid": 9, "tid": 1, "args": {"name": "main"}}));
    events.push(json!({"ph": "i", "name": "tick", "pid": 9, "tid": 2, "ts": micros(ORIGIN + 5000)}));
    write_file(&events, 1)
}

/// Small traces in each layout, for fuzzing to start from.
pub fn seeds() -> Vec<Vec<u8>> {
    let events = |order| events(&marks(1, 3, 1001), order, true);
    (0..CONTAINERS).map(|form| write_file(&events([Order::Pairs, Order::Shuffled][form % 2]), form)).collect()
}

/// Events may leave out `pid` and `tid`, and write their quotes as apostrophes.
fn read(events: &str) -> Trace {
    open(events.replace('\'', "\"").as_bytes())
}

fn timed(trace: &Trace, kind: Kind) -> Vec<(String, Nanos, Nanos)> {
    spans_of(trace, kind).into_iter().map(|span| (span.label, span.start / 1000, span.end / 1000)).collect()
}

/// The thread and the microsecond of each arrow's tail and head.
fn links(trace: &Trace) -> Vec<[(u64, Nanos); 2]> {
    let tails = spans_of(trace, Kind::LinkOut);
    let arrow = |head: crate::support::Seen| {
        let tail = tails.iter().find(|tail| tail.values.0 == head.values.0).unwrap();
        assert_eq!(head.peer, tail.track);
        [tail, &head].map(|end| (end.track.id(), end.start / 1000))
    };
    spans_of(trace, Kind::LinkIn).into_iter().map(arrow).collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_container_and_order_gives_the_calls(
        seed: u64, order in orders(), container in 0..CONTAINERS, slice_bytes in 1..5000usize
    ) {
        let marks = marks(seed, 80, 1001);
        let events = events(&marks, order, false);
        let trace = try_open(&write_file(&events, container), Some(slice_bytes)).unwrap();
        prop_assert_eq!(calls_of(&trace), expected_calls(&marks, name));
        prop_assert_eq!(trace.warnings.sentences(), [""; 0]);
        let counts = trace.totals(TimeRange::ALL, &Progress::default()).unwrap().event_counts;
        prop_assert_eq!(counts.values().sum::<u64>(), events.len() as u64);
    }

    #[test]
    fn counters_and_asynchronous_spans_pair_in_time_order(seed: u64, order in orders()) {
        let marks = marks(seed, 40, 1000);
        let trace = try_open(&write_file(&events(&marks, order, true), 0), Some(3000)).unwrap();
        let tasks = spans_of(&trace, Kind::Task).into_iter();
        let mut tasks: Vec<_> = tasks.map(|it| (it.peer.id(), it.label, it.start, it.end, it.flags)).collect();
        tasks.sort();
        prop_assert_eq!(tasks, expected_calls(&marks, name));
        let levels = spans_of(&trace, Kind::Counter);
        prop_assert_eq!(levels.len(), marks.len());
        prop_assert!(levels.iter().all(|level| f64::from_bits(level.values.0) == level.start as f64));
    }

    #[test]
    fn a_span_that_encloses_one_of_another_slice_is_stored(seed: u64, order in orders()) {
        let trace = try_open(&write_file(&events(&marks(seed, 80, 1000), order, false), 0), Some(900)).unwrap();
        let mut spans: Vec<(Part, Span)> = Vec::new();
        for part in trace.parts(TimeRange::ALL) {
            trace.read(part, TimeRange::ALL, &mut |run| spans.extend(run.iter().map(|&it| (part, it)))).unwrap();
        }
        for (part, outer) in spans.iter().filter(|(part, _)| matches!(part, Part::Slice(_))) {
            let is_inside = |it: &Span| it.track == outer.track && outer.start < it.start && it.end < outer.end;
            prop_assert!(spans.iter().all(|(other, inner)| other == part || !is_inside(inner)), "{outer:?}");
        }
    }

    #[test]
    fn windows_match_a_full_replay(seed: u64, order in orders(), reading in readings()) {
        assert_windows_match(&write_file(&events(&marks(seed, 25, 1001), order, true), 0), &reading);
    }

    #[test]
    fn damage_is_survived(damage in damages(), container in 0..CONTAINERS) {
        assert_survives(&write_file(&events(&marks(3, 20, 1001), Order::Shuffled, true), container), &damage);
        assert_survives(SAMPLED.replace('\'', "\"").as_bytes(), &damage);
    }
}

#[test]
fn a_narrow_window_reads_little_of_an_unsorted_file() {
    for order in [Order::ParentsFirst, Order::ChildrenFirst, Order::ThreadAfterThread] {
        let marks = marks(7, 3000, 1000);
        let (mut events, end) = (events(&marks, order, false), marks[marks.len() - 1].time);
        // Long calls, each of which lies in the file far from its start or from its end.
        for at in (0..events.len()).step_by(50) {
            let time = events[at]["ts"].as_f64().unwrap();
            let (start, end) = match order {
                Order::ParentsFirst => (time, micros(ORIGIN + end)),
                _ => (micros(ORIGIN), time),
            };
            events.insert(
                at,
                json!({"ph": "X", "name": "wait", "tid": 100 + at, "ts": start, "dur": end - start}),
            );
        }
        let trace = try_open(&write_file(&events, 0), Some(3000)).unwrap();
        let (read, all) = (trace.batches_in(TimeRange::at(end / 2)), trace.inputs.batches());
        assert!(all > 80 && read <= 8, "{order:?}: {read} of {all}");
    }
}

#[test]
fn of_two_equal_spans_the_parent_is_outer_whichever_comes_first() {
    let event = |(name, ts, dur)| json!({"ph": "X", "name": name, "ts": ts, "dur": dur});
    let mut events = [("root", 0, 9), ("parent", 2, 3), ("child", 2, 3)].map(event);
    for _ in 0..2 {
        let trace = open(&write_file(&events, 0));
        let spans = window(&trace, TimeRange::ALL, |_| true);
        let names: Vec<_> = spans.iter().map(|span| trace.symbols().text(span.label).to_string()).collect();
        assert_eq!(names, ["root", "parent", "child"]);
        events.reverse();
    }
}

#[test]
fn spans_without_an_end_are_unfinished_and_overlapping_ones_are_kept() {
    let trace = read(
        "[{'ph':'E','ts':0},{'ph':'B','name':'open','ts':1},{'ph':'X','name':'bare','ts':2},
          {'ph':'X','name':'a','ts':3,'dur':4,'cat':'x,unknownStart'},{'ph':'X','name':'b','ts':5,'dur':4},
          {'ph':'X','name':'c','ts':6,'dur':1,'cat':'unknownStart,unfinished'},{'ph':'M','ts':99}]",
    );
    let expected = [
        call(0, "a", 3000, 7000, Flags::MISSING_START),
        call(0, "b", 5000, 9000, Flags::empty()),
        call(0, "bare", 2000, 9000, Flags::MISSING_END),
        call(0, "c", 6000, 7000, Flags::UNFINISHED),
        call(0, "open", 1000, 9000, Flags::MISSING_END),
    ];
    assert_eq!(calls_of(&trace), expected);
    assert_eq!(trace.warnings.sentences(), ["the end of a span had no beginning, and was skipped"]);
}

/// Reads marks such as `B a 0, E a 5` at several slice sizes. Returns spans such as `a 0-5`, with a
/// `?` if unfinished, and the number of warnings.
fn paired(marks: &str) -> (String, usize) {
    let event = |mark: &str| {
        let words: Vec<_> = mark.split(' ').collect();
        json!({"ph": words[0], "name": words[1], "ts": words[2]})
    };
    let bytes = write_file(&marks.split(", ").map(event).collect::<Vec<_>>(), 0);
    let readings = [None, Some(1), Some(70), Some(110)].map(|slice_bytes| {
        let trace = try_open(&bytes, slice_bytes).unwrap();
        let spans = spans_of(&trace, Kind::Span).into_iter().map(|span| {
            let unfinished = if span.flags.is_empty() { "" } else { "?" };
            format!("{} {}-{}{unfinished}", span.label, span.start / 1000, span.end / 1000)
        });
        (spans.collect::<Vec<_>>().join(", "), trace.warnings.sentences().len())
    });
    assert!(readings.iter().all(|reading| *reading == readings[0]), "{readings:?}");
    readings[0].clone()
}

#[test]
fn an_end_closes_the_span_that_it_names() {
    let cases = [
        ("B a 0, B b 1, E a 5, B b 6, E b 7", "a 0-5, b 1-5?, b 6-7"),
        ("B a 0, B b 0, E a 5, B b 6, E b 7", "a 0-5, b 0-5?, b 6-7"),
        ("B b 0, B a 1, B b 2, E a 5, E b 7", "b 0-7, a 1-5, b 2-5?"),
        ("B a 0, E stray 1, E a 5", "a 0-5"),
        ("B a 0, B b 1, E a 5, E b 7", "a 0-5, b 1-7"),
    ];
    for (marks, spans) in cases {
        assert_eq!(paired(marks), (spans.into(), 1), "{marks}");
    }
}

#[test]
fn ends_and_starts_that_tie_may_come_in_any_order() {
    let cases = [
        ("B a 0, B b 1, B c 2, E a 5, E c 5, E b 5", "a 0-5, b 1-5, c 2-5"),
        ("B b 0, B a 1, B b 2, E a 5, E b 5, E b 7", "b 0-7, a 1-5, b 2-5"),
        ("B r 0, B a 1, B b 2, E a 5, E  5, E  7", "r 0-7, a 1-5, b 2-5"),
        ("B child 0, E child 1, B parent 0, E parent 9", "child 0-1, parent 0-9"),
        ("B a 0, B b 5, E a 5, E b 7", "a 0-5, b 5-7"),
    ];
    for (marks, spans) in cases {
        assert_eq!(paired(marks), (spans.into(), 0), "{marks}");
    }
}

#[test]
fn any_number_of_skipped_ends_leaves_the_outer_span_whole() {
    let requests = (1..1500).map(|n| format!("B request {n}0, B query {n}1, E request {n}5, "));
    let (spans, _) = paired(&format!("B main 0, {}E main 20000", requests.collect::<String>()));
    assert!(spans.starts_with("main 0-20000, request 10-15, query 11-15?, "));
    assert_eq!(spans.matches("5?").count(), 1499);
}

#[test]
fn times_are_exact_in_every_spelling() {
    let trace = read(
        "[{'ph':'X','name':'a','ts':1712195495519689.047,'dur':1.5E-2},
          {'ph':'X','name':'b','ts':'1712195495519690','dur':'2'},
          {'ph':'X','name':'c','ts':1712195495519693,25,'dur':0,0005}]",
    );
    let times: Vec<_> = calls_of(&trace).into_iter().map(|(_, _, start, end, _)| (start, end)).collect();
    assert_eq!(times, [(0, 15), (953, 2953), (4203, 4204)]);
    assert_eq!(trace.meta().clocks.wall, Some(1_712_195_495_519_689_047));
}

#[test]
fn a_zero_among_dates_does_not_stretch_the_trace() {
    let trace = read("[{'ph':'i','ts':0},{'ph':'X','ts':1712195495519689,'dur':7}]");
    assert_eq!(trace.meta().duration, 7000);
    assert_eq!(trace.warnings.sentences(), ["an event has no believable time, and is not shown (at byte 1)"]);
}

#[test]
fn tracks_are_named_grouped_and_ranked() {
    let trace = read(
        "[{'ph':'i','ts':0,'pid':1,'tid':7},{'ph':'i','ts':0,'pid':2,'tid':'7'},{'ph':'i','ts':0,'pid':'GPU','tid':'copy'},
          {'ph':'C','ts':0,'pid':1,'name':'memory','args':{'heap':'1.5','note':'x'}},
          {'ph':'M','name':'thread_name','pid':2,'tid':7,'args':{'name':'old'}},
          {'ph':'M','name':'thread_name','pid':2,'tid':7,'args':{'name':'io \\u003c1\\u003e'}},
          {'ph':'M','name':'thread_sort_index','pid':2,'tid':7,'args':{'sort_index':'-3'}},
          {'ph':'M','name':'process_name','pid':1,'args':{'name':'server'}}]",
    );
    let shown = trace.tracks.iter(Track::ALL).map(|TrackInfo { track, facts, .. }| {
        format!(
            "{} | {} | {}",
            trace.track_name(track),
            trace.symbols().text(facts.group),
            trace.track_rank(track)
        )
    });
    let expected =
        ["memory heap | server 1 | 0", "7 | server 1 | 0", "io <1> 7 | process 2 | -3", "copy | GPU | 0"];
    assert_eq!(shown.collect::<Vec<_>>(), expected);
}

#[test]
fn the_args_of_both_ends_are_merged() {
    let trace = read(
        "[{'ph':'B','name':'get','cat':'db','ts':0,'tts':10,'args':{'rows':0,'key':{'a':[1]}}},
          {'ph':'E','ts':9,'tts':12.5,'args':{'rows':3,'ratio':0,5}}]",
    );
    assert_eq!(
        details(&trace, "get"),
        ["rows=3", r#"key={"a":[1]}"#, "ratio=0.5", "category=db", "cpu_ns=2500"]
    );
}

#[test]
fn asynchronous_spans_pair_by_category_scope_and_id() {
    let trace = read(
        "[{'ph':'b','name':'a','id2':{'local':1},'pid':1,'ts':0},{'ph':'b','name':'a','id2':{'local':1},'pid':2,'ts':1},
          {'ph':'e','name':'a','id2':{'local':1},'pid':1,'ts':2},{'ph':'e','name':'a','id2':{'local':1},'pid':2,'ts':3},
          {'ph':'S','name':'old','id':'0x1','cat':'x','ts':4},{'ph':'F','name':'old','id':'0x1','cat':'y','pid':5,'ts':5}]",
    );
    assert_eq!(timed(&trace, Kind::Task), [("a".into(), 0, 2), ("a".into(), 1, 3), ("old".into(), 4, 5)]);
    let nameless = read(
        "[{'ph':'b','name':'a','id':1,'ts':0},{'ph':'b','name':'b','id':2,'ts':1},{'ph':'e','id':1,'ts':2},{'ph':'i','ts':5}]",
    );
    assert_eq!(timed(&nameless, Kind::Task), [("a".into(), 0, 2), ("b".into(), 1, 5)]);
}

#[test]
fn flows_become_links() {
    let chain_and_reuse = read(
        "[{'ph':'f','bp':'e','id':1,'tid':3,'ts':2},{'ph':'s','id':1,'tid':1,'ts':0},{'ph':'t','id':1,'tid':2,'ts':1},
          {'ph':'s','id':1,'tid':4,'ts':3},{'ph':'f','bp':'e','id':1,'tid':5,'ts':4},{'ph':'f','bp':'e','id':2,'ts':5}]",
    );
    assert_eq!(links(&chain_and_reuse), [[(1, 0), (2, 1)], [(2, 1), (3, 2)], [(4, 3), (5, 4)]]);
    let to_next_span = read(
        "[{'ph':'X','tid':2,'ts':8,'dur':1},{'ph':'X','tid':2,'ts':5,'dur':1},
          {'ph':'s','id':1,'tid':1,'ts':0},{'ph':'f','id':1,'tid':2,'ts':1}]",
    );
    assert_eq!(links(&to_next_span), [[(1, 0), (2, 5)]]);
    let fan_out = read(
        "[{'ph':'X','tid':1,'ts':0,'dur':1,'bind_id':'0xa','flow_out':true},
          {'ph':'X','tid':2,'ts':2,'dur':1,'bind_id':'0xa','flow_in':true},
          {'ph':'X','tid':3,'ts':4,'dur':1,'bind_id':'0xa','flow_in':true}]",
    );
    assert_eq!(links(&fan_out), [[(1, 0), (2, 2)], [(1, 0), (3, 4)]]);
    let to_an_older_task = read("[{'ph':'s','id':1,'tid':1,'ts':7},{'ph':'t','id':1,'tid':2,'ts':0}]");
    assert_eq!(links(&to_an_older_task), [[(1, 7), (2, 0)]]);
}

const SAMPLED: &str = "{'stackFrames':{'1':{'name':'main'},'2':{'name':'work','parent':1}},'traceEvents':[
    {'ph':'P','name':'Profile','id':'0x2','pid':1,'tid':4,'ts':0,'args':{'data':{'startTime':10}}},
    {'ph':'P','name':'ProfileChunk','id':'0x2','pid':1,'tid':5,'ts':1,'args':{'data':{'cpuProfile':{'nodes':[
        {'id':1,'callFrame':{'functionName':'(root)'}},{'id':2,'parent':1,'callFrame':{'functionName':''}}],
        'samples':[2]},'timeDeltas':[5]}}},
    {'ph':'P','name':'ProfileChunk','id':'0x2','pid':1,'tid':5,'ts':2,'args':{'data':{'cpuProfile':{'nodes':[
        {'id':3,'parent':2,'callFrame':{'functionName':'draw'}}],'samples':[3]},'timeDeltas':[-1]}}},
    {'ph':'P','pid':1,'tid':6,'ts':3,'sf':1}],
    'samples':[{'ts':'20','tid':'6','sf':'2'}]}";

#[test]
fn samples_get_their_threads_times_and_stacks() {
    let trace = read(SAMPLED);
    let samples = spans_of(&trace, Kind::Sample).into_iter();
    let samples: Vec<_> =
        samples.map(|it| format!("{} {} {}", it.start / 1000, it.track.id(), it.stack.join("<"))).collect();
    assert_eq!(samples, ["3 6 main", "14 4 draw<(anonymous)", "15 4 (anonymous)", "20 6 work<main"]);
    let figures = trace.totals(TimeRange::ALL, &Progress::default()).unwrap();
    assert_eq!(serde_json::json!(trace.inputs.metrics(&figures.named(trace.symbols())))["samples"], 4);
}

#[test]
fn the_parts_of_a_profile_may_come_in_any_order() {
    let part = |ts, tid, data: &str| {
        format!("{{'ph':'P','id':1,'pid':1,'tid':{tid},'ts':{ts},'args':{{'data':{data}}}}}")
    };
    let nodes = "'nodes':[{'id':2,'callFrame':{'functionName':'f'}}]";
    let parts = [
        part(30, 4, "{'cpuProfile':{'samples':[2]},'timeDeltas':[7]}"),
        part(20, 5, &format!("{{'cpuProfile':{{{nodes},'samples':[2]}},'timeDeltas':[5]}}")),
        part(10, 4, "{'startTime':10}"),
    ];
    let samples = spans_of(&read(&parts.join("\n")), Kind::Sample).into_iter();
    let samples: Vec<_> = samples.map(|it| (it.start, it.track.id(), it.stack.concat())).collect();
    assert_eq!(samples, [(5000, 4, "f".into()), (12_000, 4, "f".into())]);
}

#[test]
fn a_sample_of_an_idle_thread_is_left_out() {
    let trace = read(
        "[{'ph':'P','id':1,'ts':0,'args':{'data':{'timeDeltas':[1,1,1],'cpuProfile':{'samples':[1,2,1],
          'nodes':[{'id':1,'callFrame':{'functionName':'(idle)'}},{'id':2,'callFrame':{'functionName':'f'}}]}}}}]",
    );
    let samples: Vec<_> = spans_of(&trace, Kind::Sample).into_iter().map(|it| (it.start, it.stack)).collect();
    assert_eq!(samples, [(2000, vec!["f".into()])]);
}

#[test]
fn long_names_are_shortened() {
    let name = "é".repeat(40_000);
    let trace = read(&format!(
        "[{{'ph':'X','name':'x{name}','ts':1,'dur':1}},{{'ph':'C','name':'{name}','ts':1,'args':{{'value':1}}}}]"
    ));
    assert_eq!(spans_of(&trace, Kind::Span)[0].label.len(), (64 << 10) - 1);
    assert_eq!(trace.track_name(spans_of(&trace, Kind::Counter)[0].track).name.len(), 1024);
}

#[test]
fn a_cycle_of_frames_is_cut_with_a_warning() {
    let trace =
        read("{'traceEvents':[{'ph':'P','ts':1,'sf':1}],'stackFrames':{'1':{'name':'f','parent':1}}}");
    assert_eq!(spans_of(&trace, Kind::Sample)[0].stack.len(), 1024);
    assert!(trace.warnings.sentences()[0].contains("too many frames"));
}

#[test]
fn a_damaged_member_does_not_hide_the_events_after_it() {
    let padding = "x".repeat(5000);
    let trace = read(&format!(
        "{{'host':'a 'b'','p':'{padding}','traceEvents':[{{'ph':'X','name':'f','ts':1,'dur':2}}]}}"
    ));
    assert_eq!(timed(&trace, Kind::Span), [("f".into(), 0, 2)]);
    let warning = "the members before the events are damaged, and some were skipped (at byte 1)";
    assert_eq!(trace.warnings.sentences(), [warning]);
}

#[test]
fn faulty_events_are_skipped_and_counted_and_the_rest_are_read() {
    let good = r#"{"ph":"X","name":"good","ts":1,"dur":1}"#;
    let faulty = [
        r#"{"ph":"X","ts":1,"name":"lost quote,"dur":1,"cat":"c"}"#,
        r#"{"ph":"X","ts":1,"dur":1,"pid":1 "tid":2}"#,
        r#"{"ph":"X","ts":1,"dur":1.2.3}"#,
        r#"{"ph":"X","ts":1,"args":{"a":[1,{"b":2}"#,
        r#"{"ph":"X","na"#,
        "warning: something else wrote here",
    ];
    for event in faulty {
        let bytes = format!("[{good},\n{event},\n{good},\n{event},\n{good}]").into_bytes();
        for slice_bytes in [None, Some(10)] {
            let trace = try_open(&bytes, slice_bytes).unwrap();
            assert_eq!(calls_of(&trace), vec![call(0, "good", 0, 1000, Flags::empty()); 3], "{event}");
            let expected = "an event could not be parsed, and was skipped (2 times, first at byte 42)";
            assert_eq!(trace.warnings.sentences(), [expected], "{event}");
        }
        assert_streams_alike(&bytes);
    }
}

#[test]
fn an_event_whose_name_or_arguments_are_not_json_is_kept() {
    let cases = [
        (r#""name":"Registry("a", "b")(1): f""#, r#"Registry("a", "b")(1): f"#, ""),
        (r#""name":"5" disk""#, r#"5" disk"#, ""),
        (r#""name":"C:\temp\""#, r"C:\temp\", ""),
        (r#""name":"f","args":{"group": , "ranks": 2}"#, "f", "group= ranks=2"),
        (
            r#""args":{"rate": -nan(ind), "n": {"a":1.#INF}},"name":"f""#,
            "f",
            r#"rate=-nan(ind) n={"a":1.#INF}"#,
        ),
        (r#""name":"f","args":{"q":"say "hi"","n":1}"#, "f", r#"q=say "hi" n=1"#),
        (r#""name":"f","args":"#, "f", ""),
    ];
    for (members, name, arguments) in cases {
        let (first, last) = (r#"{"ph":"X","ts":1,"dur":2,"tid":7,"#, r#","ph":"X","ts":4,"dur":1,"tid":8}"#);
        let text = format!("{{\"traceEvents\":[{{{members}{last},\n{first}{members}}}],\"a\":{{}}}}");
        for slice_bytes in [None, Some(10)] {
            let trace = try_open(text.as_bytes(), slice_bytes).unwrap();
            let expected =
                [call(7, name, 0, 2000, Flags::empty()), call(8, name, 3000, 4000, Flags::empty())];
            assert_eq!(calls_of(&trace), expected, "{members}");
            assert_eq!(details(&trace, name).join(" "), arguments);
            assert_eq!(trace.track_name(Track::thread(8)).id, "8");
            assert!(trace.warnings.sentences().concat().contains("not valid JSON"));
        }
    }
}

#[test]
fn a_zeroed_block_is_reported_wherever_it_starts_and_ends() {
    let events: Vec<_> =
        (0..9).map(|n| json!({"ph": "X", "name": format!("call{n}"), "ts": n, "dur": n})).collect();
    let (whole, length) = (write_file(&events, 0), events[0].to_string().len() + 1);
    for start in length + 1..=2 * length {
        let mut bytes = whole.clone();
        bytes[start..start + 3 * length].fill(0);
        let trace = open(&bytes);
        assert!(trace.warnings.sentences()[0].contains("zero bytes"), "from {start}");
        assert!(
            calls_of(&trace)
                .iter()
                .all(|call| call.1 == format!("call{}", call.2 / 1000) && call.3 == 2 * call.2)
        );
    }
}

#[test]
fn joined_traces_keep_their_own_stack_frames() {
    let document = |name: &str| {
        format!(
            "{{'traceEvents':[{{'ph':'P','ts':1,'sf':1}}],'samples':[{{'ts':2,'sf':1}}],'stackFrames':{{'1':{{'name':'{name}'}}}}}}"
        )
    };
    let trace = read(&["a", "b"].map(document).join("\n"));
    let stacks: Vec<_> = spans_of(&trace, Kind::Sample).into_iter().map(|it| it.stack.concat()).collect();
    assert_eq!(stacks, ["a", "b", "a", "b"]);
    assert_eq!(trace.warnings.sentences(), [""; 0]);
}

#[test]
fn an_empty_list_is_a_trace_without_events() {
    for text in ["[]", "[\n]\n", "{'traceEvents':[]}"] {
        assert_eq!(read(text).warnings.sentences(), ["the trace has no event with a time"]);
    }
}

#[test]
fn times_too_large_for_nanoseconds_in_64_bits_are_exact() {
    for origin in [13_420_000_000_000_000u64, 1_770_000_000_000_000_000, 9_000_000_000_000_000] {
        let event = |ts: u64| format!(r#"{{"ph":"X","name":"f","ts":{ts}.5,"dur":3,"pad":"{:64}"}}"#, "");
        let text = [origin, origin + 7, 0].map(event).join("\n");
        let trace = open(text.as_bytes());
        assert_eq!(timed(&trace, Kind::Span), [("f".into(), 0, 3), ("f".into(), 7, 10)]);
        assert_eq!(trace.warnings.sentences().len(), 1);
        assert_streams_alike([origin, origin + 7].map(event).concat().as_bytes());
    }
}

#[test]
fn a_file_cut_anywhere_keeps_its_whole_events_and_says_so() {
    let event = r#"{"ph":"X","name":"a","ts":1,"dur":1,"args":{"a":[{"b":"\\"}]}}"#;
    let whole = format!(r#"{{"traceEvents":[{event},{event}],"a":1}}"#);
    for length in 16 + event.len()..whole.len() {
        let trace = open(&whole.as_bytes()[..length]);
        assert_eq!(calls_of(&trace).len(), whole[..length].matches(event).count());
        assert_eq!(trace.warnings.sentences().len(), 1, "{}", &whole[..length]);
    }
}

#[test]
fn embedded_ftrace_text_shares_the_clock_and_the_threads() {
    let switch = |from: u32, to: u32, micros: u32| {
        format!(
            "  app-{from} [000] d..2 5.{micros:06}: sched_switch: prev_comm=app prev_pid={from} prev_prio=120 \
             prev_state=S ==> next_comm=app next_pid={to} next_prio=120\n"
        )
    };
    let text: String = (0..600).map(|n| switch(7 + n % 2, 8 - n % 2, 100 + 10 * n)).collect();
    let events = [json!({"ph": "X", "name": "work", "pid": 7, "ts": 5_000_000, "dur": 50})];
    let bytes =
        json!({"traceEvents": events, "systemTraceEvents": format!("# tracer: nop\n{text}")}).to_string();
    let trace = open(bytes.as_bytes());
    assert_eq!(trace.warnings.sentences(), [""; 0]);
    assert_eq!(calls_of(&trace), [call(7, "work", 0, 50_000, Flags::empty())]);
    let run = spans_of(&trace, Kind::Running).into_iter().find(|run| run.flags.is_empty()).unwrap();
    assert_eq!((run.track.id(), run.start, run.end), (8, 100_000, 110_000));
    assert_eq!(trace.track_name(Track::thread(7).in_input(run.track.input())).to_string(), "app 7");
    assert_eq!(trace.processors[0].input(), run.track.input());
    assert_eq!(trace.inputs.list()[1].placement.offset, 100_000);
    let counts = trace.totals(TimeRange::ALL, &Progress::default()).unwrap().event_counts;
    assert_eq!((counts["X"], counts["sched_switch"]), (1, 600));
    assert_windows_match(bytes.as_bytes(), &Reading { threads: 2, slices: 9, windows: vec![(0.4, 0.1)] });
}

#[test]
fn other_json_is_not_taken_for_a_trace() {
    let others = [
        "[[1], [2]]",
        "[1, 2]",
        r#"{"name": "package", "version": "1.0"}"#,
        r#"[{"ph": 7.1, "ts": 1700000000}]"#,
        "{\"level\":\"info\",\"ts\":1.5}\n{\"level\":\"warn\",\"ts\":2.5}\n",
        "{\n\"wrapped\": [\n{\"ph\": \"X\", \"ts\": 1}\n]}",
        "{\"traceEvents\": 3}",
    ];
    for text in others {
        assert!(formats::detect(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn a_pipe_lists_the_same_events_as_a_file() {
    let events = events(&marks(2, 10, 1001), Order::Pairs, true);
    (0..CONTAINERS).for_each(|container| assert_streams_alike(&write_file(&events, container)));
    assert_streams_alike(&sample());
    assert_streams_alike(br#"[{"ph":"i","ts":1},{"ph":"i","ts":2,"na"#);
}

#[test]
fn ten_thousand_nested_calls_are_read() {
    let event = |depth| json!({"ph": "X", "name": "f", "ts": depth, "dur": 2 * (10_000 - depth)});
    let trace = try_open(&write_file(&(0..10_000).map(event).collect::<Vec<_>>(), 0), Some(50_000)).unwrap();
    assert_eq!(spans_in(&trace, TimeRange::at(10_000_000)).len(), 10_000);
}

#[test]
fn a_perfmark_recording_has_its_tags_links_and_unfinished_tasks() {
    let mut bytes = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(PERFMARK), &mut bytes).unwrap();
    let trace = open(&bytes);
    assert_eq!(trace.warnings.sentences(), [""; 0]);
    let spans = spans_of(&trace, Kind::Span);
    let flagged = |flag| spans.iter().filter(|span| span.flags.contains(flag)).count();
    assert_eq!((flagged(Flags::MISSING_START), flagged(Flags::MISSING_END)), (1, 2));
    let starts_task = |track: Track, time| spans.iter().any(|span| span.track == track && span.start == time);
    for kind in [Kind::LinkOut, Kind::LinkIn] {
        let links = spans_of(&trace, kind);
        assert_eq!(links.len(), 465);
        assert!(links.iter().all(|link| starts_task(link.track, link.start)));
    }
    assert_eq!(details(&trace, "Db.query"), [r#"sql=select "v" from t where k = '2'"#]);
}
