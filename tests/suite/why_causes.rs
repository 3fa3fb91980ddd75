//! The causes that `why` tells besides wakers: a holder that never lets go, processors, disks, links and gaps.

use serde_json::{Value, json};

use crate::binary::{DEMO, Scratch};
use crate::findings::recording;

fn run(bytes: &[u8], command: &str, arguments: &[&str]) -> String {
    let scratch = Scratch::new();
    scratch.write("t", bytes);
    scratch.run(&[&[command, "t"], arguments].concat()).text()
}

fn why(bytes: &[u8], arguments: &[&str]) -> Value {
    serde_json::from_str(&run(bytes, "why", &[arguments, &["--json"]].concat())).unwrap()
}

/// The values of some keys in each entry of a list.
fn columns(list: &Value, keys: &[&str]) -> Value {
    let pick = |entry: &Value| keys.iter().map(|key| entry.pointer(key).unwrap().clone()).collect::<Value>();
    list.as_array().unwrap().iter().map(pick).collect()
}

/// Lines of ftrace text, each from microseconds, a CPU, the running task and the event.
fn kernel(events: &[(u32, u32, &str, String)]) -> Vec<u8> {
    let line = |(micros, cpu, task, event): &(u32, u32, &str, String)| {
        format!("{task} [00{cpu}] d... 1.{micros:06}: {event}\n")
    };
    format!("# tracer: nop\n{}", events.iter().map(line).collect::<String>()).into()
}

/// Tasks are written as `name-pid`.
fn switch<'a>(micros: u32, cpu: u32, from: &'a str, state: &str, to: &str) -> (u32, u32, &'a str, String) {
    let [(name, pid), (next, next_pid)] = [from, to].map(|task| task.split_once('-').unwrap());
    let event = format!(
        "sched_switch: prev_comm={name} prev_pid={pid} prev_prio=120 prev_state={state} ==> next_comm={next} next_pid={next_pid} next_prio=120"
    );
    (micros, cpu, from, event)
}

/// Trace events from spans as thread, name, start and length, and from links as thread and time at each end.
fn linked(spans: &[(u32, &str, u32, u32)], links: &[[(u32, u32); 2]]) -> Vec<u8> {
    // Threads from 10 on are a device's.
    let pid = |tid: u32| 1 + tid / 10;
    let span = |&(tid, name, ts, dur): &(u32, &str, u32, u32)| json!({"ph": "X", "pid": pid(tid), "tid": tid, "name": name, "ts": ts, "dur": dur, "args": {"at": ts}});
    let ends = links.iter().zip(1..).flat_map(|(ends, id)| {
        let end = move |(&(tid, ts), ph): (&(u32, u32), &str)| {
            json!({"ph": ph, "pid": pid(tid), "tid": tid, "name": "flow", "cat": "c", "id": id, "ts": ts, "bp": "e"})
        };
        ends.iter().zip(["s", "f"]).map(end)
    });
    serde_json::to_vec(&spans.iter().map(span).chain(ends).collect::<Value>()).unwrap()
}

/// A step launches one kernel itself, and one through a second thread. Between them it loads data.
fn training() -> Vec<u8> {
    let spans = [
        (1, "step", 0, 1000),
        (1, "launch", 10, 10),
        (1, "load", 100, 500),
        (1, "forward", 600, 50),
        (2, "backward", 700, 20),
        (2, "accumulate", 800, 20),
        (1, "launch", 1100, 10),
        (17, "matmul", 30, 70),
        (17, "reduce", 830, 300),
        (17, "next", 1200, 5),
    ];
    linked(
        &spans,
        &[[(1, 10), (17, 30)], [(1, 600), (2, 700)], [(2, 810), (17, 830)], [(1, 1100), (17, 1200)]],
    )
}

#[test]
fn a_wait_that_never_ends_is_taken_and_has_a_likely_holder() {
    let answer = why(&recording("relay-locked-out"), &["--select", "sync.Mutex"]);
    assert_eq!(answer["span"]["unfinished"], true);
    assert!(answer["stuck"]["others"].as_u64().unwrap() > 1, "{answer}");
}

#[test]
fn a_functions_name_selects_the_longest_wait_in_it() {
    let (by_function, by_reason) =
        (why(DEMO, &["--select", "reserveStock"]), why(DEMO, &["--select", "sync.Mutex"]));
    assert_eq!(by_function["span"], by_reason["span"]);
}

#[test]
fn only_the_threads_on_the_awaited_cpu_ran_instead() {
    let trace = kernel(&[
        switch(0, 0, "idle-0", "R", "audio-5"),
        switch(0, 1, "idle-0", "R", "other-8"),
        switch(100, 0, "audio-5", "R", "short-7"),
        switch(300, 0, "short-7", "S", "long-6"),
        switch(1000, 0, "long-6", "S", "audio-5"),
        switch(1100, 0, "audio-5", "S", "idle-0"),
        switch(1200, 1, "other-8", "S", "idle-0"),
    ]);
    let answer = why(&trace, &["--select", "audio", "--at", "500us"]);
    assert_eq!(
        columns(&answer["ran_instead"], &["/thread", "/total_ns"]),
        json!([["long 6", 700_000], ["short 7", 200_000]])
    );
}

#[test]
fn a_wait_for_the_disk_has_the_requests_ahead_of_it() {
    let issue = |micros, task, device, sector| {
        (micros, 0, task, format!("block_rq_issue: {device} W 4096 () {sector} + 8 [x]"))
    };
    let complete = |micros, device, sector| {
        (micros, 0, "backup-6", format!("block_rq_complete: {device} W () {sector} + 8 [0]"))
    };
    let trace = kernel(&[
        switch(0, 0, "idle-0", "R", "backup-6"),
        issue(10, "backup-6", "8,0", 100),
        issue(20, "backup-6", "8,0", 200),
        issue(30, "backup-6", "8,16", 200),
        switch(40, 0, "backup-6", "R", "db-5"),
        issue(50, "db-5", "8,0", 300),
        switch(60, 0, "db-5", "D", "backup-6"),
        issue(70, "backup-6", "8,0", 400),
        complete(410, "8,0", 100),
        complete(500, "8,16", 200),
        complete(820, "8,0", 200),
        complete(900, "8,0", 300),
        switch(910, 0, "backup-6", "R", "db-5"),
        switch(920, 0, "db-5", "S", "backup-6"),
        complete(1000, "8,0", 400),
    ]);
    let disk = &why(&trace, &["--select", "db", "--at", "500us"])["disk"];
    assert_eq!(json!([disk["request"]["thread"], disk["request"]["total_ns"]]), json!(["db 5", 850_000]));
    assert_eq!(
        columns(&disk["ahead"], &["/thread", "/count", "/total_ns"]),
        json!([["backup 6", 2, 1_200_000]])
    );
}

#[test]
fn a_chain_of_links_is_followed_both_ways_with_its_delays() {
    let spans = [
        (1, "click", 0, 20),
        (2, "fetch", 50, 100),
        (2, "post", 120, 10),
        (3, "parse", 200, 40),
        (1, "paint", 300, 10),
    ];
    let trace = linked(&spans, &[[(1, 10), (2, 50)], [(2, 125), (3, 200)], [(3, 230), (1, 300)]]);
    let expected = json!([["click", "fetch", 40_000], ["post", "parse", 75_000], ["parse", "paint", 70_000]]);
    for name in ["click", "post", "parse", "paint"] {
        let hops = &why(&trace, &["--select", name])["hops"];
        assert_eq!(columns(hops, &["/from/name", "/to/name", "/delay_ns"]), expected, "{name}");
    }
    insta::assert_snapshot!(run(&trace, "why", &["--select", "parse"]));
}

#[test]
fn a_step_has_the_device_time_that_it_and_its_helper_launched() {
    let answer = why(&training(), &["--select", "step"]);
    assert_eq!(
        columns(&answer["launched"], &["/name", "/count", "/total_ns"]),
        json!([["reduce", 2, 370_000]])
    );
    assert_eq!(answer["span"]["args"], json!({"at": 0}));
    insta::assert_snapshot!(run(&training(), "why", &["--select", "step"]));
}

#[test]
fn a_gap_is_explained_by_what_its_launcher_did() {
    let spans = [
        (1, "launch", 0, 10),
        (1, "load", 20, 500),
        (1, "read", 200, 300),
        (1, "launch", 600, 10),
        (17, "a", 10, 90),
        (17, "b", 620, 5),
    ];
    let trace = linked(&spans, &[[(1, 0), (17, 10)], [(1, 600), (17, 620)]]);
    let launcher = &why(&trace, &["--select", "17", "--at", "300us"])["launcher"];
    assert_eq!(
        columns(&launcher["meanwhile"], &["/name", "/total_ns"]),
        json!([["read", 300_000], ["load", 120_000]])
    );
    assert_eq!(json!([launcher["from"]["name"], launcher["delay_ns"]]), json!(["launch", 20_000]));
    let table = run(&trace, "top", &["--by", "gaps"]);
    assert!(table.contains("longest: 300 µs in read"), "{table}");
    insta::assert_snapshot!(run(&trace, "why", &["--select", "17", "--at", "300us"]));
}
