//! ftrace in all its forms, against a simulated machine and one real recording.
//!
//! `machine` makes events, `dat` and `text` write them as files, and the other modules are tests.

mod block;
mod dat;
mod machine;
mod options;
mod pages;
mod pasted;
mod text;

use proptest::prelude::*;
use tracedive::engine::Trace;
use tracedive::model::{Flags, Kind, Progress, TimeRange, Track};

use self::dat::{DatFormat, dat_formats};
use self::machine::{EventData, ExpectedSpan, FUNCTIONS, Machine, scripts};
use crate::binary::Scratch;
use crate::support::{
    self, Seen, assert_same, damages, open, readings, seeded, spans_in, spans_of, try_open, window,
};

const ZSTD: DatFormat = DatFormat { compression: Some("zstd"), big_endian: false, long: 8 };

fn machine() -> Machine {
    let step = |step: u32| step.wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b) >> 4;
    let script: Vec<_> = (0..700)
        .map(step)
        .map(|bits| (bits as u16 % 3, (bits >> 4) as u8 % 10, (bits >> 12) as u16))
        .collect();
    Machine::run(&script)
}

/// A compressed trace.dat file.
pub fn sample() -> Vec<u8> {
    ZSTD.write(&machine().events)
}

pub fn text_sample() -> Vec<u8> {
    text::kernel(&machine().events).into()
}

/// Small traces in each layout, for fuzzing to start from.
pub fn seeds() -> Vec<Vec<u8>> {
    let events = &machine().events[..40];
    let plain = DatFormat { compression: None, ..ZSTD };
    let small = DatFormat { compression: Some("none"), big_endian: true, long: 4 };
    let binary =
        [ZSTD, DatFormat { compression: Some("zlib"), ..ZSTD }, plain, small].map(|it| it.write(events));
    binary.into_iter().chain([text::kernel(events).into(), text::report(events).into()]).collect()
}

fn finished(trace: &Trace) -> Vec<ExpectedSpan> {
    let spans = spans_in(trace, TimeRange::ALL).into_iter();
    let spans = spans.filter(|span| !span.flags.intersects(Flags::UNFINISHED) && span.kind != Kind::Counter);
    let expected_spans = |Seen { start, end, kind, track, label, peer, .. }| ExpectedSpan {
        start,
        end,
        kind,
        track,
        label,
        peer,
    };
    let mut spans: Vec<_> = spans.map(expected_spans).collect();
    spans.sort();
    spans
}

/// The spans without their offsets in the file, which differ between forms.
fn comparable_spans(bytes: &[u8]) -> Vec<Seen> {
    let is_value = |span: &Seen| matches!(span.kind, Kind::Counter | Kind::Gap);
    let spans = spans_in(&open(bytes), TimeRange::ALL).into_iter();
    let mut spans: Vec<_> =
        spans.map(|span| if is_value(&span) { span } else { Seen { values: (0, 0), ..span } }).collect();
    spans.sort();
    spans
}

/// One line for each span: its track, label and times.
fn describe_spans(trace: &Trace, kind: Kind) -> Vec<String> {
    let cut = |span: &Seen| if span.flags.intersects(Flags::UNFINISHED) { " cut" } else { "" };
    let line = |span: Seen| {
        format!("{} {} {}..{}{}", trace.track_name(span.track), span.label, span.start, span.end, cut(&span))
    };
    spans_of(trace, kind).into_iter().map(line).collect()
}

fn losses() -> impl Strategy<Value = Vec<(f64, bool)>> {
    prop::collection::vec((0.0..1.0, any::<bool>()), 0..6)
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn every_form_gives_the_true_spans(script in scripts(), dat_format in dat_formats()) {
        let Machine { events, expected_spans, .. } = Machine::run(&script);
        for bytes in [dat_format.write(&events), text::kernel(&events).into(), text::report(&events).into()] {
            let trace = open(&bytes);
            assert_eq!(trace.warnings.sentences(), [""; 0]);
            assert_eq!(trace.extent().end as u64, events.last().unwrap().time - events[0].time);
            let counts = trace.totals(TimeRange::ALL, &Progress::default()).unwrap().event_counts;
            assert_eq!(counts.values().sum::<u64>(), events.len() as u64);
            let found = finished(&trace);
            (0..=expected_spans.len()).for_each(|position| assert_eq!(found.get(position), expected_spans.get(position)));
            assert!(spans_of(&trace, Kind::WaitDisk).iter().all(|wait| wait.stack == FUNCTIONS));
            assert!(spans_of(&trace, Kind::WaitOther).iter().all(|wait| wait.stack.is_empty()));
        }
    }

    #[test]
    fn text_and_binary_agree_about_lost_events(script in scripts(), dat_format in dat_formats(), losses in losses()) {
        let mut machine = Machine::run(&script);
        machine.drop_events(&losses);
        let (binary, text) = (dat_format.write(&machine.events), text::kernel(&machine.events));
        assert_same(&comparable_spans(&binary), &comparable_spans(text.as_bytes()), TimeRange::ALL);
    }

    #[test]
    fn windows_equal_a_full_replay(script in scripts(), dat_format in dat_formats(), losses in losses(), reading in readings()) {
        let mut machine = Machine::run(&script);
        machine.drop_events(&losses);
        support::assert_windows_match(&dat_format.write(&machine.events), &reading);
        support::assert_windows_match(text::report(&machine.events).as_bytes(), &reading);
    }

    #[test]
    fn windows_of_a_function_graph_equal_a_full_replay(reading in readings(), is_timed: bool) {
        let lines = GRAPH.lines().map(|line| if is_timed { line } else { line.split_once('|').map_or(line, |it| it.1) });
        support::assert_windows_match(lines.collect::<Vec<_>>().join("\n").as_bytes(), &reading);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn damage_is_survived(dat_format in dat_formats(), damage in damages()) {
        let events = &machine().events[..200];
        for bytes in [dat_format.write(events), text::kernel(events).into(), GRAPH.into()] {
            support::assert_survives(&bytes, &damage);
        }
    }
}

const GRAPH: &str = "# tracer: function_graph
  5.000010 |   0)   sh-7    | + 12.000 us   |    } /* early */
  5.000011 |   0)   sh-7    |               |  vfs_write() {
  5.000011 |   0)   sh-7    |   0.250 us    |    lock();
  5.000011 |   1)  a b-9    |               |  schedule() {
  5.000011 |   0)   sh-7    |   0.300 us    |    unlock();
  5.000012 |   0)   sh-7    |               |    /* B|7|frame */
  5.000014 |   0)   sh-7    |   3.100 us    |  }
 ------------------------------------------
 0)   sh-7    =>   a b-9
 ------------------------------------------

  5.000020 |   0)  a b-9    |   9.000 us    |  }
  5.000030 |   1)   sh-7    |               |  /* E|7 */
";

#[test]
fn a_function_graph_follows_tasks_between_cpus() {
    let expected = [
        "sh 7 early 0..0 cut",
        "sh 7 lock 1000..1250",
        "sh 7 vfs_write 1000..4000",
        "a b 9 schedule 1000..10000",
        "sh 7 unlock 1250..1550",
        "sh 7 frame 2000..20000",
    ];
    assert_eq!(describe_spans(&open(GRAPH.as_bytes()), Kind::Span), expected);
}

#[test]
fn calls_are_read_whatever_is_printed_beside_them() {
    let reported = |lines: [&str; 3]| {
        let line = |(at, text)| format!("sh-7 [000] ..... 1.00000{at}: funcgraph_{text}\n");
        (0..).zip(lines).map(line).collect::<String>()
    };
    let forms = [
        reported([
            "entry: |  f(a=0x1) { (0)",
            "entry: 1.000 us |    g(); (1) (ret=-2)",
            "exit: 2.000 us |  } (ret=0x0)",
        ]),
        [
            "0 us |   1)  sh-7 | d..1 |  |  f() {",
            "1 us |   1)  sh-7 | d..1 | 1.000 us |    g(); /* ret=0x0 */",
        ]
        .join("\n")
            + "\n2 us |   1)  sh-7 | d..1 | 2.000 us |  } /* f ret=0x0 */",
    ];
    for (cpu, form) in (0..).zip(forms) {
        let trace = open(form.as_bytes());
        assert_eq!(describe_spans(&trace, Kind::Span), ["sh 7 f 0..2000", "sh 7 g 1000..2000"]);
        assert_eq!((trace.warnings.sentences(), &trace.meta().processors), (vec![], &vec![cpu]));
    }
    let raw =
        open(reported(["entry: --> f (0)", "entry: 1.0 us | ?", "exit: <-- f (0) (start: 1)"]).as_bytes());
    assert_eq!(describe_spans(&raw, Kind::Span), ["sh 7 f 0..2000"]);
    assert!(raw.warnings.sentences()[0].contains("could not be read"));
}

#[test]
fn joined_files_are_warned_of() {
    let text = "a-1 [000] 1.000: tick: n\na-1 [000] 2.000: tick: n\nb-2 [001] 1.999: tick: n\n".repeat(2);
    for slice_bytes in [None, Some(1)] {
        let warnings = try_open(text.as_bytes(), slice_bytes).unwrap().warnings.sentences();
        assert!(
            matches!(&warnings[..], [only] if only.contains("backwards") && only.ends_with("(at byte 75)"))
        );
    }
}

#[test]
fn a_loss_cuts_what_was_open_and_shows_as_a_gap() {
    let switch = |prev, next| format!("sched_switch: t:{prev} [120] S ==> t:{next} [120]");
    let lines = [
        format!("t-1 [000] 1.000: {}", switch(1, 2)),
        "t-2 [000] 1.001: sys_read(fd: 3)".into(),
        "CPU:0 [LOST 40 EVENTS]".into(),
        format!("t-0 [001] 1.002: {}", switch(0, 2)),
        "t-3 [000] 1.005: sys_read -> 0x0".into(),
        format!("t-2 [001] 1.006: {}", switch(2, 0)),
    ];
    let trace = open(lines.join("\n").as_bytes());
    assert_eq!(describe_spans(&trace, Kind::Gap), ["CPU0  1000000..5000000"]);
    assert_eq!(spans_of(&trace, Kind::Gap)[0].values.0, 40);
    assert_eq!(describe_spans(&trace, Kind::KernelCall), ["t 2 read 1000000..1000000 cut"]);
    let runs = ["t 1  0..0 cut", "t 2  0..1000000 cut", "t 2  2000000..6000000", "t 3  5000000..6000000 cut"];
    assert_eq!(describe_spans(&trace, Kind::Running), runs);
}

#[test]
fn markers_give_counters_async_spans_notes_and_the_time_of_day() {
    let markers =
        ["C|7|depth|3", "S|7|get|-1", "S|7|get|2", "F|7|get|-1", "trace_event_clock_sync: realtime_ts=5000"];
    let line = |(at, text)| format!("app-8 (7) [000] .... 2.00{at}: tracing_mark_write+0x8/0x1a0: {text}\n");
    let trace = open((0..).zip(markers).map(line).collect::<String>().as_bytes());
    assert_eq!(
        describe_spans(&trace, Kind::Task),
        ["get get 1000000..3000000", "get get 2000000..4000000 cut"]
    );
    assert_eq!(describe_spans(&trace, Kind::Counter), ["depth  0..4000000 cut"]);
    assert_eq!(trace.meta().clocks.wall, Some(4_996_000_000));
    assert_eq!(&*trace.symbols().text(trace.tracks.facts(Track::thread(8)).group), "process 7");
    let tasks = window(&trace, TimeRange::ALL, |span| span.kind == Kind::Task);
    assert!(tasks.iter().any(|task| trace.arguments(task)[0].1.to_string() == "-1"));
    let notes = window(&trace, TimeRange::ALL, |span| span.kind == Kind::Log);
    assert_eq!(trace.arguments(&notes[0])[0].1.to_string(), markers[4]);
}

#[test]
fn details_come_from_the_events_at_both_ends() {
    let trace = open(&sample());
    let is_call = |span: &tracedive::model::Span| span.kind == Kind::KernelCall && !span.is_unfinished();
    let calls = window(&trace, TimeRange::ALL, is_call);
    let fields = trace.arguments(calls.last().unwrap());
    assert_eq!(
        fields.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>(),
        ["fd=3", "ret=4"]
    );
    let stack = window(&trace, TimeRange::ALL, |span| span.kind == Kind::WaitDisk)[0].stack;
    let frame = tracedive::analysis::words::telling_frame(&trace, stack).unwrap();
    assert_eq!(&*trace.symbols().text(frame.function), "pipe_read");
}

#[test]
fn options_past_the_limit_are_refused() {
    // Sections overlap, so a small file can claim any amount. Each holds only the link to the next.
    let file = |sections: u64| {
        let mut file = b"\x17\x08\x44tracing7\0\0\x08\0\x10\0\0none\0\0".to_vec();
        for section in 0..sections {
            file.extend((file.len() as u64 + 8).to_le_bytes());
            file.extend([[0; 8], (1u64 << 20).to_le_bytes()].concat());
            file.extend([0, 0, 8, 0, 0, 0]);
            file.extend(if section + 1 == sections { vec![0; 1 << 20] } else { Vec::new() });
        }
        try_open(&file, None).err().unwrap().to_string()
    };
    assert!(!file(64).contains("options"));
    assert!(file(65).contains("over 64 MiB of options"));
}

#[test]
fn a_bad_line_is_skipped_and_named() {
    let good = "t-1 [000] 1.0: tick: n=1\n";
    let trace = open(format!("{good}t-1 [000] 1.x: tick\n{good}junk\n").as_bytes());
    assert_eq!(spans_of(&trace, Kind::Instant).len(), 2);
    assert_eq!(
        trace.warnings.sentences(),
        ["a line could not be parsed, and was skipped (2 times, first at byte 25)"]
    );
    let endless = format!("# tracer: nop\n{}{}", good.trim_end(), "0".repeat(128 << 10));
    assert!(
        try_open(endless.as_bytes(), None).is_err_and(|error| error.to_string().ends_with("(at byte 14)"))
    );
    assert!(
        try_open(b"# tracer: nop\n#\n", None).is_err_and(|error| error.to_string().contains("no events"))
    );
}

#[test]
fn a_file_that_is_cut_short_gives_what_it_has() {
    let events = machine().events;
    let frequencies =
        |cpu| events.iter().filter(move |it| it.cpu == cpu && matches!(it.data, EventData::Frequency(_)));
    for compression in [None, Some("none"), Some("zstd")] {
        let bytes = DatFormat { compression, ..ZSTD }.write(&events);
        let trace = open(&bytes[..bytes.len() - 1500]);
        assert!(trace.warnings.sentences().concat().contains("cut short"));
        let lane = |cpu| {
            describe_spans(&trace, Kind::Counter)
                .iter()
                .filter(|it| it.starts_with(&format!("CPU{cpu} ")))
                .count()
        };
        assert_eq!((lane(0), lane(1)), (frequencies(0).count(), frequencies(1).count()));
        assert!((1..frequencies(2).count()).contains(&lane(2)));
    }
}

#[test]
fn a_pipe_lists_the_same_events_as_a_file() {
    let (scratch, bytes) = (Scratch::new(), text_sample());
    scratch.write("trace.txt", &bytes);
    let listed = scratch.run(&["events", "trace.txt", "--json"]).text();
    assert_eq!(listed.lines().count(), machine().events.len());
    assert!(listed.contains(r#""caller":["__schedule","pipe_read","ksys_read"]"#));
    assert_eq!(scratch.pipe(&bytes[..], &["events", "-", "--json"]).text(), listed);
}

/// The figures are those of `trace-cmd report`.
#[test]
fn a_real_recording_adds_up() {
    let summary = Scratch::new()
        .run(&["summary", "--json", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/sched.dat")])
        .json();
    assert_eq!((&summary["events"], &summary["duration_ns"]), (&12648.into(), &1_048_001_021.into()));
    assert_eq!(summary["ftrace"]["running_ns"]["117"], 66_688_786);
    assert_eq!(summary["spans"]["frame"]["count"], 200);
}
