//! Findings, on recordings of the programs in tests/workloads and on small traces written here.
//! `server` has those on a server that `program` simulates in memory.

mod program;
mod server;

use std::fmt::Write;
use std::io::Read;

use proptest::prelude::*;
use tracedive::analysis::findings::{Finding, FindingKind, Severity, find};
use tracedive::engine::Trace;
use tracedive::model::{Nanos, Progress, TimeRange};

use self::program::MS;
use crate::binary::Scratch;
use crate::support::{damaged, damages, on_threads, open, seeded, try_open};

pub fn recording(name: &str) -> Vec<u8> {
    let path = format!("{}/tests/data/findings/{name}.trace.gz", env!("CARGO_MANIFEST_DIR"));
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn findings_in(trace: &Trace, range: TimeRange) -> Vec<Finding> {
    find(trace, range, Default::default(), &Progress::default()).unwrap()
}

fn findings(bytes: &[u8]) -> Vec<Finding> {
    findings_in(&open(bytes), TimeRange::ALL)
}

/// There is one finding of some weight, and it is of this kind, culprit and about this time.
#[track_caller]
fn assert_only(found: &[Finding], kind: &str, culprit: &str, (from, to): (Nanos, Nanos)) {
    let weighty: Vec<&Finding> = found.iter().filter(|finding| finding.severity > Severity::Low).collect();
    let [finding] = weighty[..] else { panic!("{found:#?}") };
    let planted = TimeRange::new(from * MS, to * MS);
    assert_eq!(serde_json::json!(finding.kind), kind, "{finding:#?}");
    assert!(finding.culprit.as_deref().unwrap_or_default().starts_with(culprit), "{finding:#?}");
    let (shared, all) = (finding.range.intersection(planted), finding.range.union(planted));
    assert!(shared.duration() * 4 >= all.duration() * 3, "{finding:#?}");
}

#[test]
fn each_planted_fault_gives_one_finding_with_its_culprit_and_range() {
    let planted = [
        ("gateway-third-party", "lock", "main.signKeys main.go:", (200, 1700)),
        ("gateway-writer", "lock", "main.reloadRoutes main.go:", (400, 600)),
        ("gateway-repeating", "lock", "main.expireSessions main.go:", (400, 1600)),
        ("gateway-leak", "leak", "main.publishMetrics main.go:", (600, 2000)),
        ("gateway-pauses", "pause", "main.dumpStacks main.go:", (800, 1200)),
        ("pipeline-pool", "channel", "main.resolveLinks main.go:", (600, 1400)),
        ("pipeline-cpu", "cpu", "main.mergeSegments main.go:", (1200, 1360)),
        ("relay-straggler", "lock", "main.retryShard main.go:", (600, 900)),
        ("relay-sink", "channel", "main.reconnectSink main.go:", (800, 1400)),
        ("relay-bodies", "leak", "main.pingUpstream main.go:", (600, 2000)),
        ("relay-locked-out", "lock", "main.countVisit main.go:", (1000, 2000)),
    ];
    for (name, kind, culprit, range) in planted {
        assert_only(&findings(&recording(name)), kind, culprit, range);
    }
}

#[test]
fn workers_parked_between_bursts_are_no_finding() {
    assert_eq!(findings(&recording("pipeline-healthy-bursts")), []);
}

#[test]
fn a_long_poll_is_no_finding_and_a_rare_job_is_low() {
    let found = findings(&recording("relay-healthy"));
    let found: Vec<_> = found.iter().map(|finding| (finding.kind, finding.severity)).collect();
    assert_eq!(found, [(FindingKind::Syscall, Severity::Low)]);
}

#[test]
fn a_slow_reply_names_its_peer_in_the_same_process() {
    let found = findings(&recording("relay-handler"));
    assert_only(&found, "channel", "main.fetch main.go:", (600, 900));
    assert!(found[0].details.iter().any(|sentence| sentence.ends_with("in main.renderPage.")), "{found:#?}");
}

#[test]
fn a_range_has_only_its_own_findings() {
    let trace = open(&recording("gateway-writer"));
    assert_eq!(findings_in(&trace, TimeRange::new(900 * MS, 1900 * MS)), []);
    assert_only(
        &findings_in(&trace, TimeRange::new(450 * MS, 550 * MS)),
        "lock",
        "main.reloadRoutes",
        (400, 600),
    );
}

#[test]
fn findings_depend_on_neither_threads_nor_slices() {
    for name in ["gateway-third-party", "gateway-pauses", "gateway-leak", "pipeline-cpu"] {
        let bytes = recording(name);
        let json = |threads, slice_bytes| {
            let found =
                on_threads(threads, || findings_in(&try_open(&bytes, slice_bytes).unwrap(), TimeRange::ALL));
            serde_json::to_value(found).unwrap()
        };
        assert_eq!(json(1, None), json(3, Some(4096)), "{name}");
    }
}

#[test]
fn findings_in_a_damaged_trace_lie_within_it() {
    let whole = recording("gateway-third-party");
    proptest!(seeded(24), |(damage in damages())| {
        if let Ok(trace) = try_open(&damaged(&whole, &damage), None) {
            let found = findings_in(&trace, TimeRange::ALL);
            prop_assert!(found.iter().all(|finding| trace.extent().covers(finding.range)));
        }
    });
}

#[test]
fn a_high_finding_fails_a_summary_that_asks_for_that() {
    let scratch = Scratch::new();
    scratch.write("stalled", &recording("gateway-writer"));
    scratch.write("healthy", &recording("pipeline-healthy-bursts"));
    let status = |file| scratch.run(&["summary", file, "--fail-on", "high"]).status;
    assert_eq!((status("stalled"), status("healthy")), (3, 0));
}

/// A second of ftrace text in which `worker` is woken every 2 ms, and runs for half of that.
struct Kernel(Vec<(i64, String)>);

impl Kernel {
    /// Leaves out the rounds that begin in `gap`, in milliseconds.
    fn steady(gap: std::ops::Range<i64>) -> Self {
        let mut kernel = Self(Vec::new());
        for start in (0..1000).step_by(2).filter(|start| !gap.contains(start)).map(|start| start * 1000) {
            kernel.wake(start);
            kernel.switch(start + 20, IDLE, "R", WORKER);
            kernel.switch(start + 1000, WORKER, "S", IDLE);
        }
        kernel
    }

    fn event(&mut self, micros: i64, (name, pid): (&str, u32), event: &str) {
        let (seconds, fraction) = (100 + micros / 1_000_000, micros % 1_000_000);
        self.0.push((micros, format!("{name:>16}-{pid:<5} [000] d... {seconds}.{fraction:06}: {event}\n")));
    }

    fn wake(&mut self, micros: i64) {
        self.event(micros, ("<idle>", 0), "sched_wakeup: comm=worker pid=7 prio=120 target_cpu=000");
    }

    fn switch(&mut self, micros: i64, from: (&str, u32), state: &str, to: (&str, u32)) {
        let event = format!(
            "sched_switch: prev_comm={} prev_pid={} prev_prio=120 prev_state={state} ==> next_comm={} next_pid={} next_prio=120",
            from.0, from.1, to.0, to.1
        );
        self.event(micros, from, &event);
    }

    fn findings(mut self) -> Vec<Finding> {
        self.0.sort_by_key(|(micros, _)| *micros);
        let lines: String = self.0.into_iter().map(|(_, line)| line).collect();
        findings(format!("# tracer: nop\n{lines}").as_bytes())
    }
}

const WORKER: (&str, u32) = ("worker", 7);
const IDLE: (&str, u32) = ("swapper/0", 0);

#[test]
fn a_steady_kernel_trace_has_no_findings() {
    assert_eq!(Kernel::steady(0..0).findings(), []);
}

#[test]
fn a_late_wake_up_is_laid_to_whoever_had_the_cpu() {
    let mut kernel = Kernel::steady(400..464);
    kernel.wake(400_000);
    kernel.switch(400_010, IDLE, "R", ("greedy", 9));
    kernel.switch(460_000, ("greedy", 9), "S", WORKER);
    kernel.switch(461_000, WORKER, "S", IDLE);
    assert_only(&kernel.findings(), "latency", "greedy", (400, 460));
}

#[test]
fn a_thread_that_never_blocks_is_a_hog() {
    let mut kernel = Kernel::steady(400..600);
    kernel.switch(400_010, IDLE, "R", ("greedy", 9));
    kernel.switch(599_000, ("greedy", 9), "S", IDLE);
    assert_only(&kernel.findings(), "hog", "greedy", (400, 600));
}

#[test]
fn a_long_uninterruptible_sleep_explains_the_hole_that_it_makes() {
    let mut kernel = Kernel::steady(400..600);
    kernel.wake(400_000);
    kernel.switch(400_020, IDLE, "R", WORKER);
    kernel.switch(401_000, WORKER, "D", IDLE);
    assert_only(&kernel.findings(), "disk", "worker", (400, 600));
}

#[test]
fn an_interrupt_storm_names_its_handler() {
    let mut kernel = Kernel::steady(0..0);
    for start in (300_000..500_000).step_by(100) {
        kernel.event(start + 25, WORKER, "irq_handler_entry: irq=24 name=eth0");
        kernel.event(start + 95, WORKER, "irq_handler_exit: irq=24 ret=handled");
    }
    let found = kernel.findings();
    assert_only(&found, "interrupts", "", (300, 500));
    assert!(found[0].culprit.as_ref().unwrap().contains("eth0"), "{found:#?}");
}

#[test]
fn lost_events_are_a_finding_and_not_a_hole() {
    let mut kernel = Kernel::steady(400..600);
    kernel.0.push((500_000, "CPU:0 [LOST 300 EVENTS]\n".into()));
    let found = kernel.findings();
    assert_only(&found, "lost", "", (400, 600));
    assert!(found[0].title.starts_with("300 events were lost"), "{found:#?}");
}

/// Trace Event JSON with 200 frames of 1 ms, but for one that spends 150 ms in `inner`.
pub fn frames(outer: &str, inner: &str) -> Vec<u8> {
    let mut json = String::from("[");
    let mut time = 0;
    for frame in 0..200 {
        let length = if frame == 100 { 150_000 } else { 1000 };
        for (name, start, length) in [(inner, time + 100, length - 200), (outer, time, length)] {
            writeln!(json, r#"{{"name":"{name}","ph":"X","pid":1,"tid":1,"ts":{start},"dur":{length}}},"#)
                .unwrap();
        }
        time += length;
    }
    (json.trim_end().trim_end_matches(',').to_owned() + "]").into_bytes()
}

#[test]
fn a_slow_span_is_laid_to_the_innermost_that_has_its_time() {
    assert_only(&findings(&frames("frame", "layout")), "slow", "layout", (100, 250));
}

#[test]
fn a_thread_that_its_span_shows_to_be_parked_is_not_slow() {
    let found = findings(&frames("Queue.take", "Object.wait"));
    assert!(found.iter().all(|finding| finding.severity == Severity::Low), "{found:#?}");
}

/// Trace Event JSON with a complete event for each thread, name, start and length, in microseconds.
fn spans(spans: impl IntoIterator<Item = (u32, String, i64, i64)>) -> Vec<u8> {
    let event = |(tid, name, ts, dur)| serde_json::json!({"name": name, "ph": "X", "pid": 1, "tid": tid, "ts": ts, "dur": dur});
    serde_json::to_vec(&spans.into_iter().map(event).collect::<Vec<_>>()).unwrap()
}

#[test]
fn a_late_frame_is_found_though_each_has_its_own_number() {
    let frame = |number: i64| {
        let (start, length) = (number * 200_000, if number == 20 { 120_000 } else { 9000 });
        [
            (1, format!("Choreographer#doFrame {number}"), start, length),
            (1, "inflate".into(), start + 1, length - 2),
        ]
    };
    assert_only(&findings(&spans((0..40).flat_map(frame))), "slow", "inflate", (4000, 4120));
}

#[test]
fn a_slow_call_comes_before_the_join_that_waits_for_it() {
    let round = |round: i64| {
        let (start, length) = (round * 400_000, if round == 20 { 300_000 } else { 1000 });
        let join = "Thread.join (/usr/lib/python3/threading.py:1087)";
        [
            (1, "batch".into(), start, length + 40),
            (1, join.into(), start + 10, length + 20),
            (2, "ApolloQuery".into(), start + 20, length),
        ]
    };
    assert_only(&findings(&spans((0..40).flat_map(round))), "slow", "ApolloQuery", (8000, 8300));
}

#[test]
fn a_blocked_event_loop_is_laid_to_the_call_that_began_as_it_fell_silent() {
    let requests = (0..60).map(|number: i64| {
        let start = number * 1000 + if number > 34 { 900_000 } else { 0 };
        ("request", start, start + if (30..=34).contains(&number) { 904_500 } else { 4500 })
    });
    let ends = |(id, (name, start, end))| {
        [("b", start), ("e", end)].map(|(ph, ts)| serde_json::json!({"name": name, "cat": "node", "ph": ph, "id": id, "pid": 1, "tid": 1, "ts": ts}))
    };
    let events: Vec<_> = requests.chain([("pbkdf2", 34_100, 934_200)]).enumerate().flat_map(ends).collect();
    assert_only(&findings(&serde_json::to_vec(&events).unwrap()), "slow", "pbkdf2", (34, 934));
}

#[test]
fn a_baseline_and_own_code_are_given_on_the_command_line() {
    let scratch = Scratch::new();
    scratch.write("stalled", &recording("gateway-writer"));
    let status = |options: &[&str]| {
        scratch.run(&[&["summary", "stalled", "--fail-on", "medium"], options].concat()).status
    };
    assert_eq!(
        (status(&[]), status(&["--baseline", "stalled"]), status(&["--baseline", "missing"])),
        (3, 0, 1)
    );
    scratch.write("leaking", &recording("gateway-leak"));
    let told = scratch.run(&["summary", "leaking", "--own", "main.serveRequest"]).stdout;
    assert!(told.contains("look at main.serveRequest"), "{told}");
    let mut by_environment = scratch.command(&["summary", "leaking"]);
    assert_eq!(
        scratch.finish(by_environment.env("TRACEDIVE_OWN", "main.serveRequest"), std::io::empty()).text(),
        told
    );
    let has_finding = |options: &[&str]| {
        let screen = scratch.run(&[&["render", "stalled", "--keys", "2"], options].concat()).text();
        screen.contains("high") || screen.contains("medium")
    };
    assert_eq!((has_finding(&[]), has_finding(&["--baseline", "stalled"])), (true, false));
}

#[test]
fn names_in_a_finding_are_printable() {
    let found = findings(&frames(r"a\u001b[2J", r"b\n"));
    assert!(found[0].title.contains(r"a\x1b[2J"), "{found:#?}");
    assert_eq!(found[0].culprit.as_deref(), Some(r"b\n"));
}
