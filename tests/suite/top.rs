//! `top` and `diff`, through the real binary.

use serde_json::{Value, json};

use crate::binary::{DEMO, Scratch};

/// Complete events as name, start and length in microseconds.
pub fn calls(calls: &[(&str, u64, u64)]) -> Vec<u8> {
    let event = |&(name, ts, dur): &(&str, u64, u64)| json!({"name": name, "ph": "X", "ts": ts, "dur": dur, "pid": 1, "tid": 7});
    serde_json::to_vec(&calls.iter().map(event).collect::<Value>()).unwrap()
}

pub const FRAMES: &[(&str, u64, u64)] = &[
    ("frame", 0, 1000),
    ("layout", 100, 200),
    ("draw", 400, 500),
    ("upload", 500, 100),
    ("frame", 2000, 8000),
    ("layout", 2100, 300),
    ("draw", 2500, 7000),
    ("upload", 3000, 6000),
];

fn column(table: &Value, key: &str) -> Value {
    table["rows"].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn spans_are_ranked_by_self_time() {
    let text = Scratch::with("t", &calls(FRAMES)).run(&["top", "t", "--by", "spans", "-n", "3"]).text();
    insta::assert_snapshot!(text);
}

#[test]
fn rows_are_sorted_filtered_and_clipped() {
    let scratch = Scratch::with("t", &calls(FRAMES));
    let top =
        |more: &[&str]| scratch.run(&[&["top", "t", "--by", "regions", "--json"], more].concat()).json();
    assert_eq!(column(&top(&["--sort", "max"]), "name"), json!(["frame", "draw", "upload", "layout"]));
    assert_eq!(column(&top(&["--sort", "name", "--reverse", "-n", "1"]), "name"), json!(["upload"]));
    let clipped = top(&["--filter", "RA", "--from", "2ms", "--to", "4ms", "--sort", "total"]);
    assert_eq!(column(&clipped, "total_ns"), json!([2_000_000, 1_500_000]));
    assert_eq!(column(&clipped, "self_ns"), json!([200_000, 500_000]));
    assert_eq!(column(&clipped, "max_ns"), json!([8_000_000, 7_000_000]));
    assert_eq!((&clipped["matching_rows"], &clipped["all"]["count"]), (&json!(2), &json!(2)));
}

#[test]
fn the_stall_of_the_demo_ranks_first_among_lock_waits_and_tasks() {
    let scratch = Scratch::with("t", DEMO);
    let waits = scratch.run(&["top", "t", "--by", "waits", "--filter", "mutex", "--json"]).json();
    let (wait, tasks) = (&waits["rows"][0], scratch.run(&["top", "t", "--by", "tasks", "--json"]).json());
    assert!(wait["place"].as_str().unwrap().starts_with("main.reserveStock main.go:"), "{wait}");
    assert!(
        wait["max_ns"].as_i64() > Some(250_000_000) && wait["p50_ns"].as_i64() < Some(1_000_000),
        "{wait}"
    );
    let summary = scratch.run(&["summary", "t", "--json"]).json();
    for key in ["count", "total_ns", "max_ns", "unfinished"] {
        assert_eq!(tasks["rows"][0][key], summary["go"]["tasks"]["order"][key], "{key}");
    }
    let mmu = scratch.run(&["top", "t", "--by", "mmu", "--csv"]).text();
    assert!(mmu.starts_with("window_ns,utilization,worst_from_ns\n100000,0.0,"), "{mmu}");
}

#[test]
fn names_stay_text() {
    let names = ["=cmd|' /C calc'!A0", "+1", "-1", "@SUM(A1)", "\r=1", "a,\"b\"\n=2", "\x1b[2J\u{202e}"];
    let scratch = Scratch::with("t", &calls(&names.map(|name| (name, 0, 5))));
    let csv = scratch.run(&["top", "t", "--csv"]).text();
    let records: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((records.len(), csv.lines().count()), (names.len(), names.len() + 1));
    assert!(
        records.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@', '\t', '\r'])),
        "{csv}"
    );
    for command in
        [&["top", "t"][..], &["top", "t", "--json"], &["top", "t", "--csv"], &["diff", "t", "t", "--json"]]
    {
        assert!(!scratch.run(command).text().contains(['\x1b', '\r', '\u{202e}']), "{command:?}");
    }
}

#[test]
fn what_cannot_be_shown_is_explained() {
    let scratch = Scratch::with("t", &calls(FRAMES));
    scratch
        .run(&["top", "t", "--sort", "runnable"])
        .failed_with(2, "the spans table has no column `runnable`");
    scratch.run(&["top", "t", "--by", "mmu"]).failed_with(2, "garbage collector");
    scratch.run(&["diff", "t", "missing"]).failed_with(1, "missing");
    let waits = scratch.run(&["top", "t", "--by", "waits"]).text();
    assert!(
        waits.ends_with("None in this trace.\n\nTables for --by: spans groups threads functions gaps\n"),
        "{waits}"
    );
}

#[test]
fn a_diff_is_corrected_for_length() {
    let scratch = Scratch::with("old", &calls(&[("same", 0, 100), ("slower", 200, 100), ("gone", 950, 50)]));
    let twice_as_long = [("same", 0, 100), ("slower", 200, 400), ("same", 1000, 100), ("slower", 1200, 400)];
    scratch.write("new", &calls(&[&twice_as_long[..], &[("added", 1980, 20)]].concat()));
    let diff = scratch.run(&["diff", "old", "new", "--per", "second", "--json"]).json();
    let spans = json!({"rows": diff["tables"]["spans"]});
    assert_eq!(column(&spans, "name"), json!(["slower", "gone", "added", "same"]));
    assert_eq!(column(&spans, "change_ns_per_s"), json!([3e8, -5e7, 1e7, 0.0]));
    insta::assert_snapshot!(scratch.run(&["diff", "old", "new", "--per", "second", "--by", "spans"]).text());
}

#[test]
fn a_diff_of_two_jobs_compares_totals() {
    let scratch = Scratch::with("old", &calls(&[("parse", 0, 100), ("link", 100, 100)]));
    scratch.write("new", &calls(&[("parse", 0, 200), ("link", 200, 800)]));
    let diff = scratch.run(&["diff", "old", "new", "--json"]).json();
    let spans = json!({"rows": diff["tables"]["spans"]});
    assert_eq!((&diff["per"], column(&spans, "change_ns")), (&json!("run"), json!([700_000, 100_000])));
    let text = scratch.run(&["diff", "old", "new"]).text();
    assert!(text.contains("old total") && text.contains("+100 µs"), "{text}");
    scratch.write("scheduled", DEMO);
    assert_eq!(scratch.run(&["diff", "scheduled", "scheduled", "--json"]).json()["per"], "second");
}

#[test]
fn work_that_hangs_is_no_improvement() {
    let scratch = Scratch::with("old", &calls(&[("request", 0, 10), ("end", 1000, 0)]));
    let hung = json!([
        {"name": "request", "ph": "B", "ts": 0, "pid": 1, "tid": 7},
        {"name": "end", "ph": "X", "ts": 1000, "dur": 0, "pid": 1, "tid": 8},
    ]);
    scratch.write("new", hung.to_string().as_bytes());
    let row = &scratch.run(&["diff", "old", "new", "--json"]).json()["tables"]["spans"][0];
    assert_eq!((&row["change_ns"], &row["new"]["unfinished"]), (&json!(990_000), &json!(1)));
    let text = scratch.run(&["diff", "old", "new", "--by", "spans"]).text();
    assert!(text.contains("request  unfinished 0 → 1") && !text.contains("-100%"), "{text}");
}
