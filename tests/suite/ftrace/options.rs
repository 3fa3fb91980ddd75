//! Recordings made with filters, thresholds, other tracers and other ways of printing.

use proptest::prelude::*;
use tracedive::model::{Kind, Progress, TimeRange, Track};

use super::dat::FIRST_FUNCTION;
use super::machine::{BOOT, Event, EventData, FUNCTIONS, Machine, scripts};
use super::{ZSTD, describe_spans, finished, machine, text};
use crate::binary::Scratch;
use crate::support::{self, open, readings, seeded, spans_in, spans_of, window};

fn event(nanos: u64, data: EventData) -> Event {
    Event { time: BOOT + nanos, cpu: 0, pid: 100, in_irq: false, lost: 0, data }
}

/// EventData the kernel records with this pid in `set_event_pid`.
fn filtered(events: &[Event], followed: u32) -> Vec<Event> {
    let is_kept = |event: &&Event| match event.data {
        EventData::Switch { prev, next, .. } => prev == followed || next == followed,
        EventData::Waking(woken) => event.pid == followed || woken == followed,
        _ => event.pid == followed,
    };
    events.iter().filter(is_kept).cloned().collect()
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_pid_filter_loses_nothing_and_invents_no_waits(script in scripts(), reading in readings()) {
        let Machine { events, expected_spans, .. } = Machine::run(&script);
        let (events, followed) = (filtered(&events, 101), Track::thread(101));
        let is_state = |kind: Kind, track| kind.is_state() && track == followed;
        let expected = expected_spans.iter().filter(|it| is_state(it.kind, it.track)).map(|it| (it.kind, it.end - it.start));
        for bytes in [ZSTD.write(&events), text::kernel(&events).into()] {
            let trace = open(&bytes);
            assert_eq!(trace.warnings.sentences(), [""; 0]);
            let states = finished(&trace).into_iter().filter(|it| is_state(it.kind, it.track));
            assert!(states.map(|it| (it.kind, it.end - it.start)).eq(expected.clone()));
            for span in spans_in(&trace, TimeRange::ALL).iter().filter(|it| it.track != followed) {
                assert!(span.kind != Kind::Gap && (!span.kind.is_state() || span.kind == Kind::Running), "{span:?}");
            }
            support::assert_windows_match(&bytes, &reading);
        }
    }
}

#[test]
fn a_thread_that_is_only_ever_woken_does_not_wait_for_a_cpu() {
    let switch = |prev, next| Event { pid: prev, ..event(0, EventData::Switch { prev, state: 'S', next }) };
    let round = [switch(0, 100), event(0, EventData::Waking(101)), switch(100, 0)];
    let timed = |(at, event): (u64, &Event)| Event { time: BOOT + 1000 * at, ..event.clone() };
    let events: Vec<_> = (0..).zip(round.iter().cycle().take(12)).map(timed).collect();
    let trace = open(text::kernel(&events).as_bytes());
    assert_eq!((spans_of(&trace, Kind::Running).len(), spans_of(&trace, Kind::Runnable).len()), (4, 0));
}

#[test]
fn switches_that_no_filter_explains_are_warned_of() {
    let mut machine = machine();
    machine.drop_events(&[(0.3, false), (0.6, false)]);
    let trace = open(text::kernel(&machine.events).as_bytes());
    assert!(trace.warnings.sentences().concat().contains("did not follow from the one before"));
    assert!(trace.meta().properties.is_empty());
}

#[test]
fn calls_over_a_threshold_have_their_lengths() {
    let events = [event(5000, EventData::CallExit(0, 2000)), event(9000, EventData::CallExit(1, 8000))];
    for bytes in [ZSTD.write(&events), text::report(&events).into()] {
        assert_eq!(
            describe_spans(&open(&bytes), Kind::Span),
            ["init 100 pipe_read 0..8000", "init 100 __schedule 2000..4000"]
        );
    }
    let untimed = " 0)  1.000 us |    } /* a */\n 0)  2.000 us |    } /* b */\n 0)  5.000 us |  } /* c */\n 0)  1.000 us |  } /* d */\n";
    let trace = open(untimed.as_bytes());
    let expected = ["a 0..1000", "c 0..5000", "b 1000..3000", "d 5000..6000"];
    assert_eq!(describe_spans(&trace, Kind::Span), expected.map(|call| format!("CPU0 (no thread) {call}")));
    assert_eq!(trace.meta().clocks.own, None);
}

#[test]
fn a_symbol_file_is_moved_to_where_the_kernel_was_loaded() {
    let scratch = Scratch::new();
    let recorded =
        ZSTD.write(&[0, 1, 2].map(|at| event(9000 * (at + 1), EventData::CallExit(at as usize, 1000))));
    let version_6 = super::DatFormat { compression: None, ..ZSTD };
    let mut hidden =
        version_6.write(&[0, 1, 2].map(|at| event(9000 * (at + 1), EventData::CallExit(at as usize, 1000))));
    for at in memchr::memmem::find_iter(&hidden.clone(), b" T ") {
        hidden[at - 8..at].fill(b'0');
    }
    let map = |step: u64| {
        let line = |(at, name)| format!("{:x} T {name}\n", FIRST_FUNCTION - (16 << 20) + step * at);
        (0..).zip(FUNCTIONS).map(line).collect::<String>()
    };
    scratch.write("System.map", map(0x100).as_bytes());
    scratch.write("other.map", map(0x180).as_bytes());
    for bytes in [recorded, hidden] {
        scratch.write("trace.dat", &bytes);
        let summary = scratch.run(&["summary", "trace.dat", "--json", "--symbols", "System.map"]).json();
        assert!(FUNCTIONS.iter().all(|name| summary["spans"][name]["count"] == 1), "{summary}");
        scratch.run(&["summary", "trace.dat", "--symbols", "other.map"]).failed_with(1, "does not fit");
    }
}

#[test]
fn a_device_is_a_major_and_a_minor_number() {
    let events = [event(0, EventData::BlockRequest { is_complete: false, device: 259 << 20 | 3, sector: 0 })];
    for bytes in [ZSTD.write(&events), text::report(&events).into()] {
        let trace = open(&bytes);
        assert_eq!(trace.arguments(&window(&trace, TimeRange::ALL, |_| true)[0])[0].1.to_string(), "259,3");
    }
}

#[test]
fn other_tracers_and_options_are_read() {
    let cases = [
        ("#1     context    irq timer_latency       700 ns", "timerlat"),
        ("#1     inner/outer(us):   12/15    ts:1.5 count:2", "hwlat"),
        ("1000000        190  99.98100       9     18", "text"),
        ("vfs_read", "function"),
        ("vfs_read+0x4/0x2f0 <ffffffff81432a10>", "function"),
        ("vfs_read(count=0x10) <-ksys_read", "function"),
        ("tracing_mark_write <ffffffff81432a10>: B|1|f", "tracing_mark_write"),
        ("0:120:R ==> [003]  2389: 94:R sleep", "context_switch"),
    ];
    for (body, name) in cases {
        let trace = open(format!("t-1 [000] d..2. 500.000100: {body}\n").as_bytes());
        let counts = trace.totals(TimeRange::ALL, &Progress::default()).unwrap().event_counts;
        assert_eq!((Vec::from_iter(counts), trace.warnings.sentences()), (vec![(name.into(), 1)], vec![]));
        assert_eq!(trace.meta().clocks.own, Some(500_000_100_000));
        assert!(name != "function" || spans_of(&trace, Kind::Instant)[0].label == "vfs_read");
    }
    let fields = |at, prev: u32, next: u32| {
        format!(
            "t-{prev} [000] 1.00{at}: sched_switch: prev_comm=t prev_pid={prev:#x} ({prev}) prev_prio=0x78 (120) \
             prev_state=0x2 (2) next_comm=t next_pid={next:#x} ({next}) next_prio=0x78 (120)\n"
        )
    };
    let trace = open((fields(0, 20, 0) + &fields(4, 0, 20)).as_bytes());
    assert_eq!(describe_spans(&trace, Kind::WaitDisk), ["t 20 uninterruptible 0..4000000"]);
}
