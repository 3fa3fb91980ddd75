//! Filters, grouping and lists of instances, held against plain sums over the spans that were written.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};
use tracedive::analysis::instances::{self, SpanOrder};
use tracedive::analysis::profile::ProfileKind;
use tracedive::analysis::tables::{Table, TableKind};
use tracedive::engine::{Inputs, Options, Trace};
use tracedive::model::{Kind, Nanos, Progress, TimeRange};
use tracedive::query::{self, Field, Filter};
use tracedive::source::Source;

use crate::binary::Scratch;
use crate::support::*;

/// A span with one child, which is called `inner` and takes its first microsecond.
#[derive(Clone, Debug)]
struct Call {
    name: &'static str,
    thread: u32,
    start: i64,
    micros: i64,
    size: Option<u32>,
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let call = (
        prop::sample::select(&["load", "Load page", "parse"][..]),
        1..4u32,
        2..20i64,
        prop::option::of(0..6u32),
    );
    prop::collection::vec(call, 1..60).prop_map(|calls| {
        let placed = calls.into_iter().zip((0..).step_by(20));
        placed
            .map(|((name, thread, micros, size), start)| Call { name, thread, start, micros, size })
            .collect()
    })
}

fn complete(name: &str, thread: u32, start: i64, micros: i64, args: Value) -> Value {
    json!({"ph": "X", "name": name, "pid": 1, "tid": thread, "ts": start, "dur": micros, "args": args})
}

fn written(calls: &[Call]) -> Vec<u8> {
    let events = calls.iter().flat_map(|&Call { name, thread, start, micros, size }| {
        let args = size.map_or(json!({}), |size| json!({"data": {"size": size}}));
        [complete(name, thread, start, micros, args), complete("inner", thread, start, 1, json!({}))]
    });
    Value::from_iter(events).to_string().into()
}

/// Each filter leaves out `inner`, and comes with what it should keep.
type Case = (&'static str, fn(&Call) -> bool);

const FILTERS: [Case; 7] = [
    ("load", |call| call.name != "parse"),
    (">=10us", |call| call.micros >= 10),
    (r#"name="Load *" or name=parse thread=2"#, |call| {
        call.name == "Load page" || (call.name == "parse" && call.thread == 2)
    }),
    ("data.size>2 not thread=1", |call| call.size > Some(2) && call.thread != 1),
    ("data.size!=3 name!=inner", |call| call.size != Some(3)),
    ("name~^(load|parse)$ (<5us or data.size~[05])", |call| {
        call.name != "Load page" && (call.micros < 5 || matches!(call.size, Some(0 | 5)))
    }),
    ("size", |call| call.size.is_some()),
];

type Key = (&'static str, fn(&Call) -> String);

const GROUPINGS: [Key; 3] = [
    ("", |call| call.name.into()),
    ("thread", |call| call.thread.to_string()),
    ("name, data.size", |call| {
        format!("{} · {}", call.name, call.size.map_or("(none)".into(), |size| size.to_string()))
    }),
];

fn filtered(trace: &Trace, typed: &str) -> Trace {
    Filter::new(trace, &typed.parse().unwrap()).apply(trace)
}

/// The count, the total and the self time of each row.
fn rows(trace: &Trace, kind: TableKind, grouping: &str) -> BTreeMap<String, (u64, Nanos, Nanos)> {
    let table = Table::grouped(trace, kind, &grouping.parse().unwrap(), trace.extent(), &Progress::default())
        .unwrap();
    table.rows(trace).map(|row| (row.name.to_string(), (row.stats.count(), row.total, row.own))).collect()
}

fn of_events(events: impl IntoIterator<Item = Value>) -> Trace {
    open(Value::from_iter(events).to_string().as_bytes())
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn filtered_and_grouped_totals_are_plain_sums(
        calls in calls(),
        (typed, keeps) in prop::sample::select(&FILTERS[..]),
        (grouping, key) in prop::sample::select(&GROUPINGS[..]),
        slice_bytes in 100..4000usize,
    ) {
        let trace = filtered(&try_open(&written(&calls), Some(slice_bytes)).unwrap(), typed);
        let mut expected = BTreeMap::<String, (u64, Nanos, Nanos)>::new();
        for call in calls.iter().filter(|call| keeps(call)) {
            let (count, total, own) = expected.entry(key(call)).or_default();
            (*count, *total, *own) = (*count + 1, *total + call.micros * 1000, *own + (call.micros - 1) * 1000);
        }
        prop_assert_eq!(rows(&trace, TableKind::Spans, grouping), expected.clone());
        let tally = trace.totals(trace.extent(), &Progress::default()).unwrap().tally;
        prop_assert_eq!(tally.sum(|_| true).total(), expected.values().map(|row| row.1).sum::<Nanos>());
    }

    #[test]
    fn instances_come_in_order(calls in calls(), limit in 1..9usize, slice_bytes in 100..4000usize) {
        let (trace, progress) = (filtered(&try_open(&written(&calls), Some(slice_bytes)).unwrap(), ">1us"), Progress::default());
        let mut expected: Vec<_> = calls.iter().map(|call| (-call.micros * 1000, call.start * 1000)).collect();
        expected.sort();
        let mut all = Vec::new();
        let sorted = instances::all(&trace, trace.extent(), SpanOrder::Length, &progress).unwrap();
        sorted.for_each(|span| { all.push(*span); Ok(()) }).unwrap();
        prop_assert_eq!(all.iter().map(|span| (-span.duration(), span.start)).collect::<Vec<_>>(), expected);
        let first = instances::first(&trace, trace.extent(), (SpanOrder::Length, limit), |_| true, &progress).unwrap();
        prop_assert_eq!(first, (all[..limit.min(all.len())].to_vec(), calls.len() as u64));
    }

    #[test]
    fn gaps_are_the_time_between_outermost_spans(calls in calls(), slice_bytes in 100..4000usize) {
        let trace = try_open(&written(&calls), Some(slice_bytes)).unwrap();
        let mut expected = BTreeMap::<String, (u64, Nanos, Nanos)>::new();
        for (position, call) in calls.iter().enumerate() {
            if let Some(next) = calls[position + 1..].iter().find(|next| next.thread == call.thread) {
                let row = expected.entry(call.thread.to_string()).or_default();
                *row = (row.0 + 1, row.1 + (next.start - call.start - call.micros) * 1000, 0);
            }
        }
        prop_assert_eq!(rows(&trace, TableKind::Gaps, ""), expected);
    }
}

#[test]
fn too_many_groups_leave_the_greatest_exact_and_the_rest_in_one_row() {
    let call = |n: i64| {
        complete(
            "get",
            1,
            n * 100,
            if n % 50 == 0 { 90 } else { 1 },
            json!({"key": if n % 50 == 0 { -1 } else { n }}),
        )
    };
    let source = Source::from_bytes(Value::from_iter((0..1000).map(call)).to_string().into());
    let (options, progress) =
        (Options { memory: 40 << 10, slice_bytes: Some(2000), ..Options::default() }, Progress::default());
    let trace = Inputs::scan(Arc::new(source), &options, &progress).unwrap().replay(&progress).unwrap();
    let rows = rows(&trace, TableKind::Spans, "key");
    assert_eq!((rows.len(), rows["-1"]), (11, (20, 1_800_000, 1_800_000)));
    assert_eq!(rows["(all smaller groups together)"], (971, 971_000, 971_000));
}

#[test]
fn a_word_that_names_a_kind_means_only_that_kind() {
    let trace = open(tracedive::tui::loading::DEMO);
    let kinds = |typed| {
        let tally = filtered(&trace, typed).totals(trace.extent(), &Progress::default()).unwrap().tally;
        Kind::ALL.into_iter().filter(|&kind| tally.has(|other| other == kind)).collect::<Vec<_>>()
    };
    assert_eq!(kinds("lock"), [Kind::WaitLock]);
    assert_eq!(kinds("region reserve >100ms"), [Kind::Span]);
    assert_eq!(kinds("frame=main.reserveStock >100ms"), [Kind::WaitLock]);
    let table = |typed: &str| {
        TableKind::first_matching(&trace, &Filter::new(&trace, &typed.parse().unwrap()), &Default::default())
    };
    assert_eq!(
        ["name=reserve", "lock", "thread=g49"].map(table),
        [TableKind::Spans, TableKind::Waits, TableKind::Groups]
    );
}

#[test]
fn numbers_that_count_make_one_name() {
    let names = ["step#1", "step#2", "step#3", "phase 1", "phase 2", "layer1", "layer2", "layer3", "layer3"];
    let trace =
        of_events(names.into_iter().zip(0..).map(|(name, n)| complete(name, 1, n * 10, 2, json!({}))));
    let all = rows(&trace, TableKind::Spans, "");
    assert_eq!(
        all.keys().collect::<Vec<_>>(),
        ["layer1", "layer2", "layer3", "phase 1", "phase 2", "step#N"]
    );
    assert_eq!(all["step#N"], (3, 6000, 6000));
    assert_eq!(rows(&filtered(&trace, "name=step#N"), TableKind::Spans, "")["step#N"].0, 3);
    assert_eq!(rows(&filtered(&trace, "name=step#2"), TableKind::Spans, "")["step#N"].0, 1);
}

#[test]
fn two_steps_are_one_name_in_the_summary() {
    let events = [complete("step#551", 1, 0, 2, json!({})), complete("step#552", 1, 10, 3, json!({}))];
    let text = Scratch::with("t", json!(events).to_string().as_bytes()).run(&["summary", "t"]).text();
    let row = text.lines().find(|line| line.contains("step#")).unwrap();
    assert!(row.split_whitespace().take(4).eq(["step#N", "2", "5.00", "µs"]), "{text}");
}

#[test]
fn a_recursive_function_counts_once_for_each_stack() {
    let calls = [("walk", 0, 10), ("visit", 1, 8), ("walk", 2, 3), ("visit", 20, 4)];
    let trace = of_events(calls.map(|(name, start, micros)| complete(name, 1, start, micros, json!({}))));
    let expected = [("visit".into(), (0, 12_000, 9000)), ("walk".into(), (0, 10_000, 5000))];
    assert_eq!(rows(&trace, TableKind::Functions(ProfileKind::Cpu), ""), expected.into());
}

#[test]
fn a_key_that_no_span_has_gets_the_nearest_ones() {
    let args = |n| if n == 50 { json!({"Input Dims": [2]}) } else { json!({"other": n}) };
    let trace = of_events((0..99).map(|n| complete("op", 1, n * 10, if n == 50 { 1 } else { 5 }, args(n))));
    let check = |key| query::check_fields(&trace, [&Field::new(key)], &Progress::default()).unwrap();
    assert_eq!(check("Input Dims"), None);
    for typed in ["input dimz", "Dims"] {
        assert!(check(typed).unwrap().to_string().contains("the nearest are `Input Dims`"));
    }
    assert_eq!(window(&filtered(&trace, r#""Input Dims.0"=2"#), TimeRange::ALL, |_| true).len(), 1);
}
