//! `tracedive events`, and the listings of `info`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::binary::{DEMO, Scratch};

fn lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn with_demo() -> Scratch {
    Scratch::with("demo", DEMO)
}

#[test]
fn a_pipe_gives_the_events_of_the_file() {
    let scratch = with_demo();
    let options = ["--json", "--type", "User*,GCBegin", "--type", "Stack"];
    let of_file = lines(&scratch.run(&[&["events", "demo"], &options[..]].concat()).text());
    let of_pipe = lines(&scratch.pipe(DEMO, &[&["events", "-"], &options[..]].concat()).text());
    let places = |events: &[Value]| -> Vec<_> {
        events
            .iter()
            .map(|event| ["offset", "bytes", "thread", "type"].map(|key| event[key].clone()))
            .collect()
    };
    assert!(of_file.len() > 100 && places(&of_file) == places(&of_pipe));
    assert!(of_file.is_sorted_by_key(|event| event["offset"].as_u64()));
    let region =
        |events: &[Value]| events.iter().position(|event| event["type"] == "UserRegionBegin").unwrap();
    assert!(of_file[region(&of_file)]["args"]["name"].is_string());
    assert!(of_pipe[region(&of_pipe)]["args"]["name"].is_number());
}

#[test]
fn events_are_shown_while_the_pipe_is_still_open() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["events", "-", "--type", "Frequency"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&DEMO[..100]).unwrap();
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(line.contains("Frequency") && scratch.names().is_empty(), "{line}");
    assert!(child.wait().unwrap().success());
}

#[test]
fn filters_pick_by_goroutine_and_time() {
    let scratch = with_demo();
    let range = ["events", "demo", "--json", "--from", "1s", "--to", "1.05s"];
    let all = lines(&scratch.run(&range).text());
    assert!(
        all.iter().all(|event| (1_000_000_000..=1_050_000_000).contains(&event["time_ns"].as_i64().unwrap()))
    );
    let id = all.iter().find_map(|event| event["thread"].as_str()).unwrap();
    let expected: Vec<_> = all.iter().filter(|event| event["thread"] == id).cloned().collect();
    for typed in [id, &id[1..]] {
        assert_eq!(lines(&scratch.run(&[&range[..], &["--goroutine", typed]].concat()).text()), expected);
    }
    scratch.run(&["events", "demo", "--type", "Nothing"]).failed_with(0, "no event matched");
}

#[test]
fn a_pipe_is_kept_whole_for_a_range_or_to_be_saved() {
    let scratch = Scratch::new();
    let unsorted = br#"[{"ph":"i","name":"late","ts":900},{"ph":"i","name":"early","ts":100}]"#;
    let first = lines(&scratch.pipe(&unsorted[..], &["events", "-", "--json", "--to", "1us"]).text());
    assert_eq!(first.iter().map(|event| &event["args"]["name"]).collect::<Vec<_>>(), ["early"]);
    scratch.pipe(&unsorted[..], &["events", "-", "--save", "kept"]).text();
    assert_eq!(std::fs::read(scratch.path("kept")).unwrap(), unsorted);
}

#[test]
fn ascii_json_says_the_same() {
    let scratch = Scratch::new();
    scratch.write("json", r#"[{"ph":"i","name":"é🦀","ts":1}]"#.as_bytes());
    let output = scratch.run(&["events", "json", "--json", "--ascii"]).text();
    assert!(output.is_ascii() && lines(&output)[0]["args"]["name"] == "é🦀", "{output}");
}

#[test]
fn the_breakdown_accounts_for_every_byte() {
    let breakdown = with_demo().run(&["info", "demo", "--breakdown", "--json"]).json();
    let header = 16;
    assert_eq!(breakdown["total"]["bytes"], DEMO.len() - header);
    assert!(breakdown["breakdown"]["GoStart"]["count"].as_u64().unwrap() > 1000);
}

#[test]
fn tables_are_listed_with_their_ids_or_else_as_read() {
    let scratch = with_demo();
    let strings = lines(&scratch.run(&["info", "demo", "--strings", "--json"]).text());
    assert!(strings.iter().any(|entry| entry["text"] == "chan receive" && entry["generation"] == 2));
    let stacks = scratch.run(&["info", "demo", "--stacks"]).text();
    assert!(stacks.starts_with("stack 1:1\n  ") && stacks.contains("\n  main.main "));
    scratch.write(
        "json",
        br#"[{"ph":"X","name":"b\u001b","ts":1,"dur":2},{"ph":"X","name":"a","ts":1,"dur":1}]"#,
    );
    let names = scratch.run(&["info", "json", "--strings"]).text();
    assert!(names.contains("a\nb\\x1b\n"), "{names}");
}
