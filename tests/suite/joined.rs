//! A runtime's threads joined to the kernel's, and several inputs in the viewer.

use std::fmt::Write;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::binary::Scratch;
use crate::support::seeded;

/// A Go program whose CPU `indexer` takes for 300 ms, and `perf script` text of both.
pub const THUMBS: &[u8] = include_bytes!("../data/thumbs.trace.gz");
pub const THUMBS_PERF: &[u8] = include_bytes!("../data/thumbs-perf.txt.gz");

const APP: (&str, u32) = ("app", 700);
const IDLE: (&str, u32) = ("swapper/0", 0);
const BACKUP: (&str, u32) = ("backup", 800);

fn thumbs() -> Scratch {
    let scratch = Scratch::with("go.trace", THUMBS);
    scratch.write("perf.txt", THUMBS_PERF);
    scratch
}

/// A thread does 60 steps of 2 ms. In the middle of one, `rival` has its CPU for `lost` microseconds.
struct Machine {
    rival: (&'static str, u32),
    lost: u64,
    /// The id that the program believes its thread to have.
    own_id: u32,
}

const USUAL: Machine = Machine { rival: BACKUP, lost: 200_000, own_id: APP.1 };

impl Machine {
    /// The program's events, and the kernel's as ftrace text.
    fn record(&self) -> (Value, String) {
        let (mut events, mut text, mut now) = (Vec::new(), String::from("# tracer: nop\n"), 5_000_000_000);
        let mut switch = |time: u64, (from, from_id): (&str, u32), state: &str, (to, to_id): (&str, u32)| {
            let (seconds, micros) = (time / 1_000_000, time % 1_000_000);
            let previous = format!("prev_comm={from} prev_pid={from_id} prev_prio=120 prev_state={state}");
            let next = format!("next_comm={to} next_pid={to_id} next_prio=120");
            writeln!(
                text,
                " {from}-{from_id} [000] d... {seconds}.{micros:06}: sched_switch: {previous} ==> {next}"
            )
            .unwrap();
        };
        for step in 0..60 {
            let lost = if step == 30 { self.lost } else { 0 };
            switch(now, IDLE, "R", APP);
            events.push(json!({"ph": "X", "name": "step", "pid": 1, "tid": self.own_id, "ts": now + 10, "dur": 2000 + lost}));
            if lost > 0 {
                switch(now + 1000, APP, "R", self.rival);
                switch(now + 1000 + lost, self.rival, "S", APP);
            }
            switch(now + 2020 + lost, APP, "S", IDLE);
            now += 5000 + lost;
        }
        (events.into(), text)
    }

    fn files(&self) -> Scratch {
        let (events, text) = self.record();
        let scratch = Scratch::with("app.json", events.to_string().as_bytes());
        scratch.write("kernel.txt", text.as_bytes());
        scratch
    }
}

fn run(scratch: &Scratch, line: &str) -> Value {
    scratch.run(&line.split(' ').collect::<Vec<_>>()).json()
}

fn titles(summary: &Value) -> Vec<&str> {
    let findings = summary["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["severity"] != "low").map(|it| it["title"].as_str().unwrap()).collect()
}

fn screen(scratch: &Scratch, keys: &str, more: &[&str]) -> String {
    scratch.run(&[&["render", "--width=100", "--height=60", "--keys", keys], more].concat()).text()
}

#[track_caller]
fn assert_shows(screen: &str, texts: &[&str]) {
    assert!(texts.iter().all(|text| screen.contains(text)), "{texts:?} in\n{screen}");
}

#[test]
fn a_goroutine_without_a_cpu_is_one_finding_that_blames_the_neighbour() {
    let scratch = thumbs();
    for files in ["go.trace perf.txt", "perf.txt go.trace"] {
        let summary = run(&scratch, &format!("summary --json --merge {files}"));
        let [title] = titles(&summary)[..] else { panic!("{summary}") };
        assert!(
            title.starts_with("thumbs had no CPU for 29") && title.ends_with("ms: indexer had it"),
            "{title}"
        );
        assert!(
            summary["findings"].as_array().unwrap().iter().all(|finding| finding["kind"] != "hog"),
            "{summary}"
        );
        let why = run(&scratch, &format!("why --json {files} --select resize"));
        assert_eq!(why["split"][0]["reason"], "no CPU");
        assert_eq!(why["ran_instead"][0]["thread"], "indexer 17509");
        let sum: i64 =
            why["split"].as_array().unwrap().iter().map(|part| part["total_ns"].as_i64().unwrap()).sum();
        assert_eq!(sum, why["span"]["to_ns"].as_i64().unwrap() - why["span"]["from_ns"].as_i64().unwrap());
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn the_time_without_a_cpu_is_exact_in_two_files_or_in_one(lost in 50_000..900_000u64) {
        let machine = Machine { lost, ..USUAL };
        let (scratch, (events, text)) = (machine.files(), machine.record());
        scratch.write("both.json", json!({"traceEvents": events, "systemTraceEvents": text}).to_string().as_bytes());
        for files in ["app.json kernel.txt", "both.json"] {
            let why = run(&scratch, &format!("why --json {files} --select step"));
            prop_assert_eq!(&why["ran_instead"], &json!([{"thread": "backup 800", "total_ns": lost * 1000}]));
            prop_assert_eq!(&why["split"][1], &json!({"state": "running", "reason": "", "total_ns": 2_000_000}));
            let summary = run(&scratch, &format!("summary --json --merge {files}"));
            prop_assert_eq!(titles(&summary).len(), 1);
            prop_assert_eq!(&summary["findings"][0]["culprit"], "backup 800");
        }
    }
}

#[test]
fn nobody_is_blamed_while_the_cpu_is_idle() {
    let summary =
        run(&Machine { rival: IDLE, ..USUAL }.files(), "summary --json --merge app.json kernel.txt");
    assert_eq!(titles(&summary), ["app had no CPU for 200 ms: no recorded process had it"]);
}

#[test]
fn ids_from_a_container_are_kept_apart_even_if_the_host_has_them_too() {
    for own_id in [7, BACKUP.1] {
        let scratch = Machine { own_id, ..USUAL }.files();
        let why = run(&scratch, "why --json app.json kernel.txt --select step");
        assert_eq!((&why["split"], &why["ran_instead"]), (&json!([]), &json!([])));
        assert!(
            why["warnings"][0].as_str().unwrap().contains("thread ids of app.json do not match"),
            "{why}"
        );
    }
}

#[test]
fn files_that_only_start_together_are_not_joined() {
    let why = run(&USUAL.files(), "why --json app.json kernel.txt --select step --shift app.json=1us");
    assert_eq!(why["ran_instead"][0]["thread"], "backup 800");
    let scratch = thumbs();
    let why = run(&scratch, "why --json go.trace perf.txt --select resize --align start");
    assert_eq!((&why["split"][0]["state"], &why["warnings"]), (&json!("running"), &json!([])));
}

#[test]
fn each_input_keeps_its_findings_beside_an_unrelated_one() {
    let scratch = USUAL.files();
    scratch.write("orders.trace", crate::binary::DEMO);
    let [merged, go, kernel] = ["--merge kernel.txt orders.trace", "orders.trace", "kernel.txt"]
        .map(|files| run(&scratch, &format!("summary --json {files}")));
    let (mut together, mut alone) = (titles(&merged), [titles(&go), titles(&kernel)].concat());
    together.sort();
    alone.sort();
    assert!(!alone.is_empty());
    assert_eq!(together, alone);
}

#[test]
fn an_export_keeps_the_processes_and_links_of_inputs_apart() {
    let link = |phase: &str| {
        json!([
            {"ph": "X", "name": "work", "pid": 1, "tid": 1, "ts": 0, "dur": 9},
            {"ph": phase, "name": "link", "cat": "c", "id": 1, "bp": "e", "pid": 1, "tid": 1, "ts": 5},
        ])
    };
    let scratch = Scratch::with("a.json", link("s").to_string().as_bytes());
    scratch.write("b.json", link("f").to_string().as_bytes());
    let exported = run(&scratch, "export a.json b.json -o -");
    let of_phase = |phase: &'static str| {
        exported["traceEvents"].as_array().unwrap().iter().filter(move |it| it["ph"] == phase)
    };
    let pids: Vec<_> = of_phase("X").map(|event| &event["pid"]).collect();
    assert!(pids.len() == 2 && pids[0] != pids[1], "{exported}");
    assert_eq!(of_phase("s").count(), 0);
}

#[test]
fn each_input_is_a_section_that_folds() {
    let (scratch, files) = (thumbs(), ["go.trace", "perf.txt"]);
    assert_shows(&screen(&scratch, "", &files), &["▾ go.trace", "Processors ×", "▾ perf.txt", "CPUs ×"]);
    let folded = screen(&scratch, "<Home><Space>r", &files);
    assert_shows(&folded, &["▸ go.trace", "CPUs ×", "aligned by the monotonic clock"]);
    assert!(!folded.contains("Processors"), "{folded}");
    assert_shows(&screen(&scratch, "<Home><Space>/resize<Enter>", &files), &["▾ go.trace"]);
    assert_shows(&screen(&scratch, "i", &["."]), &["perf.txt: perf script text", "joined to the kernel's"]);
}

#[test]
fn time_without_a_cpu_is_drawn_and_leads_to_the_kernels_thread() {
    let (scratch, files) = (thumbs(), ["go.trace", "perf.txt"]);
    assert_shows(&screen(&scratch, "!", &files), &["▒ no CPU ▒", "waited for a CPU for 29"]);
    assert_shows(&screen(&scratch, "!u", &files), &["thumbs  runnable  29"]);
    assert_shows(&screen(&scratch, "!uU", &files), &["running on P0  301 ms"]);
    assert_shows(
        &screen(&USUAL.files(), "", &["app.json", "kernel.txt"]),
        &["runnable 200 ms", "step 202 ms"],
    );
}

#[test]
fn keys_shift_an_input_and_the_copied_command_keeps_that() {
    let (scratch, files) = (thumbs(), ["go.trace", "perf.txt"]);
    assert_shows(
        &screen(&scratch, "{{y", &files),
        &["copied: tracedive go.trace perf.txt --shift go.trace=-39.2ms"],
    );
    assert_shows(&screen(&scratch, "<End>}i", &files), &["shifted by hand"]);
    assert!(!screen(&scratch, "{}y", &files).contains("--shift"));
}
