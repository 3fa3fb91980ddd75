//! `tracedive threads`, the snapshot and requests tables, and the lanes that count goroutines.

use proptest::prelude::*;
use serde_json::{Value, json};
use tracedive::analysis::snapshot::Snapshot;
use tracedive::analysis::tables::{Row, Table, TableKind};
use tracedive::model::{Flags, Nanos, Progress, TimeRange};

use crate::binary::{DEMO, Scratch};
use crate::findings::recording;
use crate::support::{seeded, try_open, window};
use crate::top::{FRAMES, calls};

fn run(bytes: &[u8], command: &str, arguments: &[&str]) -> String {
    let scratch = Scratch::new();
    scratch.write("t", bytes);
    scratch.run(&[&[command, "t"], arguments].concat()).text()
}

fn rows(bytes: &[u8], command: &str, arguments: &[&str]) -> Vec<Value> {
    let answer: Value =
        serde_json::from_str(&run(bytes, command, &[arguments, &["--json"]].concat())).unwrap();
    answer["rows"].as_array().unwrap().clone()
}

fn screen(bytes: &[u8], keys: &str) -> String {
    run(bytes, "render", &["--width", "80", "--height", "24", "--keys", keys])
}

#[test]
fn every_thread_is_in_one_crowd() {
    let trace = try_open(DEMO, Some(40_000)).unwrap();
    let (states, end) = (window(&trace, TimeRange::ALL, |span| span.kind.is_state()), trace.extent().end);
    let edges: Vec<Nanos> = states.iter().map(|state| state.start).collect();
    proptest!(seeded(24), |(time in prop_oneof![0..end, prop::sample::select(edges), Just(end)])| {
        let open = states.iter().filter(|state| {
            state.start <= time && (time < state.end || (state.end == end && state.flags.contains(Flags::MISSING_END)))
        });
        let crowds = Snapshot::at(&trace, time, &Progress::default()).unwrap().crowds;
        prop_assert_eq!(crowds.iter().map(|crowd| crowd.count).sum::<u64>(), open.clone().count() as u64);
        prop_assert_eq!(crowds.iter().map(|crowd| crowd.age(time)).max(), open.map(|state| time - state.start).max());
        prop_assert!(crowds.is_sorted_by(|one, next| one.count >= next.count));
    });
}

#[test]
fn a_moment_in_the_stall_has_the_waiters_and_the_holder() {
    insta::assert_snapshot!(run(DEMO, "goroutines", &["--at", "1.8s"]));
    let waiters = rows(DEMO, "threads", &["--at", "1.8s", "--where", "lock"]);
    assert_eq!(
        json!([waiters.len(), waiters[0]["count"], waiters[0]["reason"]]),
        json!([1, 6, "sync.Mutex"])
    );
}

#[test]
fn open_spans_stand_in_for_a_stack() {
    let at = |arguments: &[&str]| rows(&calls(FRAMES), "threads", arguments);
    let crowds = at(&["--at", "4ms"]);
    assert_eq!(
        json!([crowds[0]["stack"], crowds[0]["oldest_ns"]]),
        json!([["upload", "draw", "frame"], 1_000_000])
    );
    assert_eq!(at(&["--within", "layout"])[0]["stack"], json!(["layout", "frame"]));
    assert!(at(&["--at", "1.5ms"]).is_empty());
}

#[test]
fn a_pile_up_shows_in_the_summary_the_table_and_the_lanes() {
    let leak = recording("gateway-leak");
    let largest = &rows(&leak, "threads", &[])[0];
    assert!(largest["place"].as_str().unwrap().starts_with("main.publishMetrics"), "{largest}");
    let summary: Value = serde_json::from_str(&run(&leak, "summary", &["--json"])).unwrap();
    assert_eq!(&summary["crowds"][0], largest);
    assert!(run(&leak, "summary", &[]).contains("Waiting at the end"));
    assert_eq!(rows(&leak, "top", &["--by", "snapshot"])[0]["threads"], largest["count"]);
    let opening = screen(&leak, "");
    for name in [" blocked ", " goroutines "] {
        let lane = opening.lines().find(|line| line.starts_with(name)).unwrap();
        let heights: Vec<char> = lane.chars().filter(|glyph| ('▁'..='█').contains(glyph)).collect();
        assert!(heights[5] <= '▄' && heights[heights.len() - 2] == '█', "{opening}");
    }
}

#[test]
fn the_tracers_goroutines_are_one_group() {
    let groups = rows(DEMO, "top", &["--by", "groups"]);
    let names: Vec<&str> = groups.iter().map(|row| row["name"].as_str().unwrap()).collect();
    assert_eq!(names.iter().filter(|name| name.contains("trace")).collect::<Vec<_>>(), [&"(tracer)"]);
}

#[test]
fn requests_are_found_without_their_regions() {
    let slowest = |table| rows(DEMO, "top", &["--by", table, "--sort", "max", "--filter", "order"]);
    let requests = rows(DEMO, "top", &["--by", "requests", "--where", "frame=main.reserveStock >200ms"]);
    let tasks = rows(DEMO, "top", &["--by", "tasks", "--where", ">200ms"]);
    assert_eq!(requests[0]["count"], tasks[0]["count"]);
    let longest = |rows: &[Value]| rows[0]["max_ns"].as_i64().unwrap();
    assert!((longest(&requests) - longest(&slowest("tasks"))).abs() < 2_000_000, "{requests:?}");
}

#[test]
fn the_viewer_explains_the_slowest_request() {
    let why = screen(&recording("gateway-third-party"), "3llllW");
    assert!(why.contains("request in main.") && why.contains("Who held it up"), "{why}");
}

#[test]
fn back_to_back_requests_on_one_connection_are_apart_in_any_slicing() {
    let served = |slice_bytes| {
        let trace = try_open(DEMO, Some(slice_bytes)).unwrap();
        let table = Table::new(&trace, TableKind::Requests, trace.extent(), &Progress::default()).unwrap();
        let all = Row::merged(table.rows(&trace).filter(|row| row.place(&trace) == "net/http.(*conn).serve"));
        (all.stats.count(), all.total)
    };
    let whole = served(DEMO.len());
    assert_eq!([served(5_000), served(60_000)], [whole; 2]);
    let orders = rows(DEMO, "top", &["--by", "tasks"])[0]["count"].as_u64().unwrap();
    // Each of the six connections also has its opening and its closing.
    assert!((orders..=orders + 12).contains(&whole.0), "{whole:?} for {orders}");
}
