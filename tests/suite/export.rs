//! `tracedive export`: what is written, and how.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use prost::Message;
use serde_json::{Value, json};
use tracedive::engine::Trace;
use tracedive::export::{chrome, pprof};
use tracedive::model::{Kind, Nanos, Progress, TimeRange};

use crate::binary::{DEMO, Scratch};
use crate::support::{self, on_threads, open, spans_of, try_open};

const SMALL: &[u8] = br#"[{"ph":"X","name":"outer;1","ts":0,"dur":10,"pid":1,"tid":2},
    {"ph":"X","name":"in\nner","ts":2,"dur":3,"pid":1,"tid":2,"args":{"tag":[1,"a"]}}]"#;
const PART: TimeRange = TimeRange::new(1_000_000_000, 1_100_000_000);

fn exported(trace: &Trace, range: TimeRange) -> Vec<u8> {
    let mut bytes = Vec::new();
    chrome::write(trace, range, &mut bytes, &Progress::default()).unwrap();
    bytes
}

fn events(bytes: &[u8]) -> Vec<Value> {
    serde_json::from_slice::<Value>(bytes).unwrap()["traceEvents"].as_array().unwrap().clone()
}

fn of_phase<'a>(events: &'a [Value], phase: &'a str) -> impl Iterator<Item = &'a Value> {
    events.iter().filter(move |event| event["ph"] == phase)
}

fn nanos(microseconds: &Value) -> Nanos {
    (microseconds.as_f64().unwrap() * 1000.0).round() as Nanos
}

fn thread(event: &Value) -> (u64, u64) {
    (event["pid"].as_u64().unwrap(), event["tid"].as_u64().unwrap())
}

/// Names come first, spans nest with parents first, and each arrow runs forward from span to span.
fn assert_well_formed(events: &[Value]) {
    assert!(events.is_sorted_by_key(|event| event["ph"] != "M"));
    let named: BTreeSet<_> =
        events.iter().filter(|event| event["name"] == "thread_name").map(thread).collect();
    let (mut open, mut all) = (BTreeMap::<_, Vec<TimeRange>>::new(), BTreeMap::<_, Vec<_>>::new());
    for event in of_phase(events, "X") {
        let span = TimeRange::new(nanos(&event["ts"]), nanos(&event["ts"]) + nanos(&event["dur"]));
        let open = open.entry(thread(event)).or_default();
        open.retain(|outer| outer.end > span.start);
        assert!(named.contains(&thread(event)) && open.iter().all(|outer| outer.covers(span)), "{event}");
        open.push(span);
        all.entry(thread(event)).or_default().push(span);
    }
    assert_eq!(of_phase(events, "s").count(), of_phase(events, "f").count());
    for (tail, head) in of_phase(events, "s").zip(of_phase(events, "f")) {
        assert!(["id", "cat", "name"].iter().all(|&key| tail[key] == head[key]) && head["bp"] == "e");
        assert!(nanos(&tail["ts"]) <= nanos(&head["ts"]));
        for end in [tail, head] {
            assert!(all[&thread(end)].iter().any(|span| span.contains(nanos(&end["ts"]))), "{end}");
        }
    }
}

fn gunzipped(path: std::path::PathBuf) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_range_of_a_go_trace_has_all_its_time_and_arrows() {
    let trace = open(DEMO);
    let events = events(&exported(&trace, PART));
    assert_well_formed(&events);
    let tally = trace.totals(PART, &Progress::default()).unwrap().tally;
    let time_in = |category: &str| -> Nanos {
        let is_meant =
            |event: &&Value| event["cat"].as_str().unwrap_or("").split(',').next() == Some(category);
        of_phase(&events, "X").filter(is_meant).map(|event| nanos(&event["dur"])).sum()
    };
    assert_eq!(time_in("running"), tally.sum(|kind| kind == Kind::Running).time());
    assert_eq!(time_in("processor"), time_in("running"));
    assert_eq!(time_in("waiting"), tally.sum(Kind::is_wait).time());
    assert!(events.iter().any(|event| event["cat"] == "waiting,unknownStart,unfinished"));
    assert!(["s", "b", "e", "C"].iter().all(|phase| of_phase(&events, phase).count() > 2));
    assert!(of_phase(&events, "i").any(|log| log["args"]["message"].is_string()));
}

#[test]
fn the_bytes_do_not_depend_on_threads_or_slices() {
    let read =
        |threads, slice_bytes| on_threads(threads, || exported(&try_open(DEMO, slice_bytes).unwrap(), PART));
    assert!(read(1, None) == read(3, Some(9000)));
}

#[test]
fn arguments_counters_links_and_samples_come_through() {
    let original = json!({
        "traceEvents": [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": 2, "args": {"name": "net"}},
            {"ph": "X", "name": "send", "ts": 0, "dur": 5, "pid": 1, "tid": 2, "args": {"tag": [1, "\u{1b}"]}},
            {"ph": "X", "name": "take", "ts": 6, "dur": 2, "pid": 1, "tid": 3},
            {"ph": "X", "name": "late", "ts": 20, "dur": 2, "pid": 1, "tid": 3},
            {"ph": "s", "name": "go", "id": 1, "ts": 1, "pid": 1, "tid": 2},
            {"ph": "f", "name": "go", "id": 1, "ts": 7, "pid": 1, "tid": 3, "bp": "e"},
            {"ph": "s", "name": "go", "id": 2, "ts": 2, "pid": 1, "tid": 2},
            {"ph": "f", "name": "go", "id": 2, "ts": 21, "pid": 1, "tid": 3, "bp": "e"},
            {"ph": "C", "name": "load", "ts": 3, "pid": 1, "args": {"value": 0.5}},
            {"ph": "P", "name": "tick", "ts": 4, "pid": 1, "tid": 2, "sf": 2},
        ],
        "stackFrames": {"1": {"name": "main"}, "2": {"name": "leaf", "parent": 1}},
    });
    let bytes = exported(&open(original.to_string().as_bytes()), TimeRange::new(0, 10_000));
    let events = events(&bytes);
    assert_well_formed(&events);
    let send = of_phase(&events, "X").next().unwrap();
    assert_eq!((&send["tid"], &send["args"]["tag"]), (&json!(2), &json!([1, "\u{1b}"])));
    assert_eq!(events.iter().find(|event| event["name"] == "thread_name").unwrap()["args"]["name"], "net");
    assert_eq!(of_phase(&events, "f").map(|head| nanos(&head["ts"])).collect::<Vec<_>>(), [7000]);
    assert_eq!(of_phase(&events, "C").next().unwrap()["args"]["value"], 0.5);
    assert_eq!(spans_of(&open(&bytes), Kind::Sample)[0].stack, ["leaf", "main"]);
}

proptest! {
    #![proptest_config(support::seeded(40))]

    /// Spans that overlap freely, some of no length and some never closed.
    #[test]
    fn spans_come_back_the_same(spans in prop::collection::vec((0..3, 0..4, 0..60u32, 0..50u32), 1..150)) {
        let event = |&(tid, name, start, length): &(i32, i32, u32, u32)| {
            let (phase, start) = (if length == 49 { "B" } else { "X" }, f64::from(start) * 1.001);
            json!({"ph": phase, "name": format!("n{name}"), "pid": 1, "tid": tid, "ts": start, "dur": length})
        };
        let original = Value::from_iter(spans.iter().map(event)).to_string();
        let trace = try_open(original.as_bytes(), Some(700)).unwrap();
        let bytes = exported(&trace, trace.extent());
        assert_well_formed(&events(&bytes));
        let listed = |trace: &Trace| {
            let spans = spans_of(trace, Kind::Span).into_iter();
            let mut spans: Vec<_> = spans.map(|span| (span.start, span.end, span.label, span.flags)).collect();
            spans.sort();
            spans
        };
        prop_assert_eq!(listed(&open(&bytes)), listed(&trace));
    }
}

#[test]
fn samples_keep_their_weights_in_every_format() {
    let scratch = Scratch::with(
        "in.json",
        br#"{"traceEvents":[],"stackFrames":{"1":{"name":"heavy"},"2":{"name":"light"}},
             "samples":[{"ts":1,"sf":1,"weight":"900"},{"ts":2,"sf":2},{"ts":3,"sf":2,"weight":4}]}"#,
    );
    scratch.run(&["export", "in.json", "-o", "copy.json"]).text();
    for file in ["in.json", "copy.json"] {
        let folded = scratch.run(&["export", file, "--format", "folded", "-o", "-"]).text();
        assert_eq!(folded, "heavy 900\nlight 5\n");
    }
    scratch.run(&["export", "in.json", "-o", "out.pb.gz"]).text();
    let profile = pprof::proto::Profile::decode(&gunzipped(scratch.path("out.pb.gz"))[..]).unwrap();
    assert_eq!(profile.sample.iter().map(|it| &it.value[..]).collect::<Vec<_>>(), [[1, 900], [2, 5]]);
}

#[test]
fn no_folded_line_ends_in_two_numbers() {
    let scratch = Scratch::with(
        "in.json",
        br#"[{"ph":"X","name":"frame 1.5","ts":0,"dur":3},{"ph":"X","name":"draw 2d","ts":1,"dur":1}]"#,
    );
    let folded = scratch.run(&["export", "in.json", "--format", "folded", "-o", "-"]).text();
    assert_eq!(folded, "frame_1.5 2000\nframe_1.5;draw 2d 1000\n");
}

#[test]
fn a_profile_decodes_to_the_stacks_of_the_folded_one() {
    let scratch = Scratch::with("demo", DEMO);
    scratch.run(&["export", "demo", "--profile", "sync", "-o", "out.pb.gz"]).text();
    let profile = pprof::proto::Profile::decode(&gunzipped(scratch.path("out.pb.gz"))[..]).unwrap();
    let text = |index: i64| profile.string_table[index as usize].as_str();
    assert_eq!(
        (text(0), text(profile.sample_type[1].name), text(profile.sample_type[1].unit)),
        ("", "sync", "nanoseconds")
    );
    let function = |location: &u64| {
        let line = &profile.location[*location as usize - 1].line[0];
        text(profile.function[line.function_id as usize - 1].name)
    };
    let mut weights = BTreeMap::<String, i64>::new();
    for sample in profile.sample.iter().filter(|sample| sample.value[1] > 0) {
        let stack: Vec<_> = sample.location_id.iter().rev().map(function).collect();
        *weights.entry(stack.join(";")).or_default() += sample.value[1];
    }
    let folded =
        scratch.run(&["export", "demo", "--profile", "sync", "--format", "folded", "-o", "-"]).text();
    let mut lines: Vec<_> = folded
        .lines()
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(stack, weight)| (stack.to_owned(), weight.parse().unwrap()))
        .collect();
    lines.sort();
    assert_eq!(lines, weights.clone().into_iter().collect::<Vec<_>>());
    let waits = open(DEMO).tally.sum(|kind| matches!(kind, Kind::WaitLock | Kind::WaitChannel));
    assert_eq!(weights.values().sum::<i64>(), waits.total());
}

#[test]
fn nested_spans_fold_by_self_time() {
    let scratch = Scratch::with("in", SMALL);
    let folded =
        |profile| scratch.run(&["export", "in", "--format", "folded", "--profile", profile, "-o", "-"]);
    assert_eq!(folded("cpu").text(), "outer:1 7000\nouter:1;in\\nner 3000\n");
    folded("net").failed_with(0, "the net profile is empty");
    scratch.run(&["export", "in", "--profile", "cpu"]).failed_with(2, "--format pprof");
}

#[test]
fn without_a_name_a_free_one_is_taken() {
    let scratch = Scratch::with("my trace.json", SMALL);
    scratch.write("my_trace-001.json.gz", b"taken");
    assert_eq!(scratch.run(&["export", "my trace.json"]).text(), "my_trace-002.json.gz\n");
    assert_eq!(of_phase(&events(&gunzipped(scratch.path("my_trace-002.json.gz"))), "X").count(), 2);
    assert_eq!(scratch.pipe(SMALL, &["export", "-", "--format", "pprof"]).text(), "trace-001.pb.gz\n");
    assert_eq!(scratch.names().len(), 4);
}

#[test]
fn nothing_is_overwritten_unasked_and_the_input_never() {
    let scratch = Scratch::with("in", SMALL);
    scratch.write("out", b"precious");
    scratch.run(&["export", "in", "-o", "out"]).failed_with(1, "use --force");
    scratch
        .run(&["export", "in", "-o", "out", "--force", "--from", "1h"])
        .failed_with(2, "outside the trace");
    assert_eq!(fs::read(scratch.path("out")).unwrap(), b"precious");
    scratch.run(&["export", "in", "-o", "out", "--force"]).text();
    assert!(fs::read(scratch.path("out")).unwrap().starts_with(b"{\"traceEvents\":["));

    fs::hard_link(scratch.path("in"), scratch.path("hard")).unwrap();
    std::os::unix::fs::symlink("in", scratch.path("soft")).unwrap();
    for (command, output) in [("export", "./in"), ("export", "hard"), ("cut", "soft")] {
        scratch.run(&[command, "in", "-o", output, "--force"]).failed_with(1, "the input itself");
    }
    let mut redirected = scratch.command(&["export", "-", "-o", "in", "--force"]);
    assert_eq!(
        redirected.stdin(fs::File::open(scratch.path("in")).unwrap()).output().unwrap().status.code(),
        Some(1)
    );
    assert_eq!(fs::read(scratch.path("in")).unwrap(), SMALL);
    assert_eq!(scratch.names(), ["hard", "in", "out", "soft"]);
}

#[test]
fn binary_output_to_a_terminal_is_refused() {
    let scratch = Scratch::with("demo", DEMO);
    let terminal = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
    let name = terminal.master.tty_name().unwrap();
    for arguments in [&["cut", "demo", "-o", "-"][..], &["export", "demo", "--format", "pprof", "-o", "-"]] {
        let output = scratch.command(arguments).stdout(fs::File::create(&name).unwrap()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("garble the terminal"), "{output:?}");
    }
}

#[test]
fn spilled_spans_keep_the_limit_on_temporary_files() {
    let scratch = Scratch::with("orders.trace", DEMO);
    let export = ["export", "orders.trace", "--memory", "1M", "--spool-limit", "100kB"];
    scratch.run(&export).failed_with(1, "temporary file of over 100 kB: that is the limit");
    assert_eq!(scratch.names(), ["orders.trace"]);
}

#[test]
fn the_size_of_an_export_is_estimated_within_a_factor_of_two() {
    let (scratch, trace) = (Scratch::with("orders.trace", DEMO), open(DEMO));
    for (from, to) in [(0, 1000), (2000, 2100)] {
        let range = [from, to].map(|millis| format!("{millis}ms"));
        let name = scratch.run(&["export", "orders.trace", "--from", &range[0], "--to", &range[1]]).text();
        let size = scratch.path(name.trim()).metadata().unwrap().len();
        let estimate = chrome::estimate_bytes(&trace, TimeRange::new(from * 1_000_000, to * 1_000_000));
        assert!((size / 2..size * 2).contains(&estimate), "{estimate} for {size}");
    }
}

#[test]
fn a_failed_write_leaves_nothing() {
    let scratch = Scratch::with("demo", DEMO);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 8; exec "$0" cut demo -o out"#, env!("CARGO_BIN_EXE_tracedive")]);
    scratch
        .finish(limited.current_dir(scratch.path("")), std::io::empty())
        .failed_with(1, "tracedive: cannot write to");
    assert_eq!(scratch.names(), ["demo"]);
}

#[test]
fn a_signal_leaves_nothing() {
    let scratch = Scratch::with("demo", DEMO);
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut child = scratch.command(&["export", "demo", "-o", "out", "--to", "25%"]).spawn().unwrap();
        let has_begun = |name: &String| {
            name != "demo" && fs::metadata(scratch.path(name)).is_ok_and(|file| file.len() > 0)
        };
        while !scratch.names().iter().any(has_begun) && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        // The export may have won the race, or the signal be ignored, as in a background job.
        let status = child.wait().unwrap();
        assert!(status.signal() == Some(signal) || status.success(), "{status}");
        let _ = fs::read(scratch.path("out")).inspect(|whole| assert!(whole.ends_with(b"}}\n")));
        let _ = fs::remove_file(scratch.path("out"));
        assert_eq!(scratch.names(), ["demo"]);
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let scratch = Scratch::with("demo", DEMO);
    for arguments in
        [&["events", "demo"][..], &["export", "demo", "-o", "-", "--to", "10%"], &["cut", "demo", "-o", "-"]]
    {
        let mut child =
            scratch.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn a_key_in_the_viewer_exports_the_range() {
    let scratch = Scratch::with("demo.trace", DEMO);
    let screen = scratch.run(&["render", "demo.trace", "--keys", "g1s..1010ms<Enter>mLmx"]).text();
    assert!(screen.contains("wrote the marked") && screen.contains("demo-001.json.gz"), "{screen}");
    let events = events(&gunzipped(scratch.path("demo-001.json.gz")));
    let starts: Vec<_> = of_phase(&events, "X").map(|event| nanos(&event["ts"])).collect();
    assert!(!starts.is_empty() && starts.iter().all(|start| (990_000_000..1_020_000_000).contains(start)));
}
