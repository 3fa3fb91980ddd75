//! Java Flight Recorder: generated chunks in, spans out.

mod writer;

use std::ops::ControlFlow;

use proptest::prelude::*;
use serde_json::json;
use tracedive::analysis::findings;
use tracedive::analysis::tables::{Table, TableKind};
use tracedive::engine::Trace;
use tracedive::model::{FrameRole, Kind, Progress, TimeRange, Track, WaitReason};

use crate::support::*;
pub use writer::START_TIME;
use writer::{Event, Value, chunk};

fn event(
    class: &'static str,
    thread: u64,
    (start, length): (u64, u64),
    stack: &[&'static str],
    rest: &[Value],
) -> Event {
    Event { class, start, length, thread, stack: stack.into(), rest: rest.into() }
}

fn shop() -> Vec<Event> {
    use Value::*;
    let reserve =
        ["shop/Stock.reserve", "shop/Main$$Lambda.run", "org/apache/Pool.run", "java/lang/Thread.run"];
    vec![
        event("jdk.JavaMonitorEnter", 1, (200, 500), &reserve, &[Class("shop/Stock"), Number(2)]),
        event("shop.Order", 1, (100, 900), &[], &[Text("Zoë 🛒")]),
        event("jdk.SocketRead", 2, (0, 690), &["shop/Index.rebuild"], &[Text("db"), Number(5432)]),
        event("jdk.ExecutionSample", 1, (800, 0), &reserve, &[]),
        event("jdk.ObjectAllocationSample", 1, (810, 0), &reserve, &[Class("[B"), Number(4096)]),
        event("jdk.GCHeapSummary", 0, (950, 0), &[], &[Number(10)]),
        event("jdk.GCHeapSummary", 0, (900, 0), &[], &[Number(80)]),
        event("jdk.GCPhasePause", 3, (900, 50), &[], &[Text("GC Pause")]),
        event("jdk.ExecuteVMOperation", 3, (890, 70), &[], &[Text("G1CollectForAllocation"), Number(1)]),
        event("jdk.ExecuteVMOperation", 3, (10, 20), &[], &[Text("ThreadDump"), Number(1)]),
        event("jdk.InitialEnvironmentVariable", 0, (0, 0), &[], &[Text("TOKEN"), Text("hunter2")]),
    ]
}

pub fn seeds() -> Vec<Vec<u8>> {
    vec![chunk(&shop(), 2), [chunk(&shop()[..3], 300), chunk(&shop()[3..], 2)].concat()]
}

fn metrics(trace: &Trace, range: TimeRange) -> serde_json::Value {
    let totals = trace.totals(range, &Progress::default()).unwrap();
    json!(trace.inputs.metrics(&totals.named(trace.symbols())))
}

#[test]
fn a_wait_for_a_monitor_has_its_owner_and_its_stack() {
    for trace in seeds().iter().map(|bytes| open(bytes)) {
        assert_eq!((trace.extent().end, trace.meta().clocks.wall), (1000, Some(writer::START_TIME as i64)));
        let [wait] = window(&trace, TimeRange::ALL, |span| span.kind == Kind::WaitLock)[..] else { panic!() };
        assert_eq!((wait.start, wait.end, wait.peer), (200, 700, Track::thread(2)));
        assert_eq!(trace.symbols().wait_reason(wait.label), WaitReason::Mutex);
        assert_eq!(trace.track_name(wait.peer).to_string(), "worker-2 2");
        let frames = trace.symbols().frames(wait.stack);
        let frames: Vec<_> =
            frames.iter().map(|&frame| (trace.symbols().frame_text(frame), frame.role)).collect();
        let expected = [
            ("shop.Stock.reserve Stock:10", FrameRole::Own),
            ("org.apache.Pool.run Pool:12", FrameRole::Dependency),
            ("java.lang.Thread.run Thread:13", FrameRole::StandardLibrary),
        ];
        assert_eq!(frames, expected.map(|(text, role)| (text.to_string(), role)));
    }
}

#[test]
fn a_holder_that_never_waits_is_found_by_its_samples() {
    use Value::*;
    const MS: u64 = 1_000_000;
    let (book, audit) = (["shop/Seating.book"], ["java/util/Arrays.sort", "shop/Seating.audit"]);
    // Each waiter gets the monitor from the one before it, and the first from thread 1.
    let wait = |thread| {
        let (start, owner) = (1000 * MS + thread * MS, Number(thread - 1));
        event("jdk.JavaMonitorEnter", thread, (start, 900 * MS), &book, &[Class("shop/Seating"), owner])
    };
    let sample = |(thread, ms), stack| event("jdk.ExecutionSample", thread, (ms * MS, 0), stack, &[]);
    let mut events: Vec<Event> = (2..8).map(wait).collect();
    events.extend((1000..1900).step_by(20).map(|ms| sample((1, ms), &audit[..])));
    events.extend([(2, 0), (2, 3000)].map(|at| sample(at, &book[..])));
    let trace = open(&chunk(&events, 2));
    let found = findings::find(&trace, trace.extent(), Default::default(), &Progress::default()).unwrap();
    assert_eq!(found[0].culprit.as_deref(), Some("shop.Seating.audit Seating:11"));
}

#[test]
fn arguments_are_decoded_when_asked_for() {
    let trace = open(&seeds()[1]);
    let arguments = |kind| {
        let span = window(&trace, TimeRange::ALL, |span| span.kind == kind && span.track.id() != 3)[0];
        trace.arguments(&span).iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>()
    };
    assert_eq!(arguments(Kind::Span), ["customer=Zoë 🛒"]);
    assert_eq!(arguments(Kind::WaitNetwork), ["host=db", "port=5432"]);
    assert_eq!(arguments(Kind::WaitLock), ["monitorClass=shop.Stock", "previousOwner=worker-2"]);
}

#[test]
fn a_collection_pauses_once_and_the_heap_is_put_in_order() {
    let trace = open(&seeds()[0]);
    let pauses: Vec<_> =
        spans_of(&trace, Kind::Pause).into_iter().map(|it| (it.label, it.start, it.end)).collect();
    assert_eq!(pauses, [("ThreadDump".into(), 10, 30), ("GC Pause".into(), 900, 950)]);
    let heap = window(&trace, TimeRange::ALL, |span| span.track == trace.meta().heap);
    assert_eq!(
        heap.iter().map(|span| (span.start, span.level())).collect::<Vec<_>>(),
        [(900, 80.0), (950, 10.0)]
    );
    assert_eq!(window(&trace, TimeRange::ALL, |span| span.kind == Kind::Allocation)[0].weight(), 4096);
}

#[test]
fn the_summary_counts_by_class_and_heeds_the_range() {
    let trace = open(&seeds()[1]);
    let all = metrics(&trace, trace.extent());
    assert_eq!((&all["samples"], &all["jfr"]["chunks"]), (&json!(1), &json!(2)));
    assert_eq!(all["jfr"]["durations"]["jdk.SocketRead"]["total_ns"], 690);
    assert_eq!(all["jfr"]["self_samples"], json!({"shop.Stock.reserve": 1}));
    assert_eq!(all["jfr"]["previous_owners"], json!({"worker-2": 1}));
    assert_eq!(metrics(&trace, TimeRange::new(750, 850))["jfr"]["previous_owners"], json!({}));
}

#[test]
fn the_environment_is_only_among_the_raw_events() {
    let trace = open(&seeds()[0]);
    let has_secret =
        |fields: &[tracedive::model::Field]| fields.iter().any(|(_, value)| value.to_string() == "hunter2");
    assert!(window(&trace, TimeRange::ALL, |span| has_secret(&trace.arguments(span))).is_empty());
    let mut listed = Vec::new();
    trace.inputs.raw_events(&Progress::default(), |event| {
        listed.extend(has_secret(event.fields).then(|| event.name.to_string()));
        ControlFlow::Continue(())
    });
    assert_eq!(listed, ["jdk.InitialEnvironmentVariable"]);
}

#[test]
fn a_park_is_told_by_its_blocker_and_its_stack() {
    let condition = "java/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionObject";
    let take = "java/util/concurrent/LinkedBlockingQueue.take";
    let cases = [
        (
            "java/util/concurrent/locks/ReentrantLock$NonfairSync",
            vec![take, "shop/A.run"],
            Kind::WaitLock,
            WaitReason::Mutex,
        ),
        (condition, vec![take, "shop/A.run"], Kind::WaitChannel, WaitReason::Receive),
        (
            condition,
            vec![take, "java/util/concurrent/ThreadPoolExecutor.getTask"],
            Kind::WaitIdle,
            WaitReason::Unknown,
        ),
        (condition, vec!["shop/A.run", take], Kind::WaitLock, WaitReason::Condition),
        (
            "java/util/concurrent/FutureTask",
            vec!["java/util/concurrent/FutureTask.get"],
            Kind::WaitLock,
            WaitReason::Join,
        ),
    ];
    for (blocker, stack, kind, reason) in cases {
        let trace = open(&chunk(&[event("jdk.ThreadPark", 1, (0, 9), &stack, &[Value::Class(blocker)])], 2));
        let park = window(&trace, TimeRange::ALL, |_| true)[0];
        assert_eq!((park.kind, trace.symbols().wait_reason(park.label)), (kind, reason), "{stack:?}");
    }
}

#[test]
fn a_later_chunk_keeps_the_clock_of_the_first() {
    let mut later = chunk(&shop()[3..], 2);
    later[32..40].copy_from_slice(&(writer::START_TIME + 5_000_000).to_be_bytes());
    assert_eq!(spans_of(&open(&[chunk(&shop()[..3], 2), later].concat()), Kind::Sample)[0].start, 800);
}

#[test]
fn unfinished_and_cut_chunks_give_what_they_have_and_say_so() {
    let whole = seeds().swap_remove(0);
    let mut unfinished = [&whole[..], b"bytes that the JVM has not flushed", &whole].concat();
    unfinished[64] = 3;
    let trace = open(&unfinished);
    assert_eq!(spans_of(&trace, Kind::WaitLock).len(), 2);
    assert_eq!(
        trace.warnings.sentences(),
        ["a chunk was still being written, and ends at the JVM's last flush (at byte 0)"]
    );

    let trace = open(&whole[..whole.len() - 9]);
    assert_eq!(spans_of(&trace, Kind::WaitLock)[0].stack, [""; 0]);
    assert!(trace.warnings.sentences()[0].starts_with("a chunk is cut short"));
    let refusal = try_open(&[b"FLR\0\0\0\0\x09", &whole[8..]].concat(), None).err().unwrap();
    assert!(refusal.to_string().contains("JDK 7 and 8"));
}

/// Orders that each hold a `Reserve` and a read, written as they end, in a few chunks. Also gives
/// the time that the orders have for themselves.
fn recordings() -> impl Strategy<Value = (Vec<u8>, i64)> {
    let order = (prop::sample::select(&[1, 2, 3, 100, 101][..]), 1..50u64, 1..50u64);
    (prop::collection::vec(order, 1..80), 1..4usize).prop_map(|(orders, chunks)| {
        let (mut events, mut own) = (Vec::new(), 0);
        for ((thread, inner, rest), start) in orders.into_iter().zip((0..).step_by(100)) {
            let read = [Value::Text("db"), Value::Number(1)];
            events.push(event("shop.Reserve", thread, (start, inner), &[], &[]));
            events.push(event("jdk.SocketRead", thread, (start + inner, rest), &["shop/A.quote"], &read));
            events.push(event("jdk.GCHeapSummary", 0, (start ^ 0x55, 0), &[], &[Value::Number(inner)]));
            events.push(event("shop.Order", thread, (start, inner + rest), &[], &[Value::Text("a")]));
            own += rest as i64;
        }
        let parts = events.chunks(events.len().div_ceil(chunks)).zip((2..).step_by(90));
        (parts.flat_map(|(events, first_id)| chunk(events, first_id)).collect(), own)
    })
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_window_equals_the_full_replay((bytes, _) in recordings(), reading in readings()) {
        assert_windows_match(&bytes, &reading);
    }

    #[test]
    fn events_nest_across_slices((bytes, own) in recordings(), slice_bytes in 1..400usize) {
        let trace = try_open(&bytes, Some(slice_bytes)).unwrap();
        let table = Table::new(&trace, TableKind::Spans, trace.extent(), &Progress::default()).unwrap();
        let order = table.rows(&trace).find(|row| &*row.name == "shop.Order").unwrap();
        prop_assert_eq!(order.own, own);
    }

    #[test]
    fn damage_is_survived(seed in prop::sample::select(seeds()), damage in damages()) {
        assert_survives(&seed, &damage);
    }
}
