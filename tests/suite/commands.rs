//! `summary`, `info`, `completions` and `man`, and what all commands share, through the real binary.

use std::process::Stdio;

use serde_json::Value;

use crate::binary::{DEMO, Scratch};

fn with_demo() -> Scratch {
    Scratch::with("orders.trace", DEMO)
}

#[test]
fn summary_json_has_the_documented_keys() {
    let summary = with_demo().run(&["summary", "orders.trace", "--json"]).json();
    let keys: Vec<&str> = summary.as_object().unwrap().keys().map(String::as_str).collect();
    let expected = "file format version bytes start_time duration_ns from_ns to_ns partial events event_counts \
                    batches spans go findings crowds warnings";
    assert_eq!(keys.join(" "), expected);
    assert_eq!((&summary["format"], &summary["bytes"]), (&"go".into(), &DEMO.len().into()));
    assert_eq!(summary["spans"], summary["go"]["regions"]);
}

#[test]
fn summary_fits_one_screen_with_findings_first() {
    let text = with_demo().run(&["summary", "orders.trace"]).text();
    let places = [
        "orders.trace  Go 1.26",
        "Findings",
        "main.rebuildIndex",
        "Goroutine states",
        "Regions",
        "  reserve",
    ];
    assert!(places.map(|place| text.find(place).expect(place)).is_sorted(), "{text}");
    assert!(text.lines().count() <= 40 && !text.contains('\x1b'), "{text}");
}

#[test]
fn a_kind_that_does_not_exist_is_refused() {
    let scratch = with_demo();
    let run = |filter| scratch.run(&["spans", "orders.trace", "--where", filter]);
    run("kind=lokc").failed_with(2, "there is no kind `lokc`; the nearest are `lock`");
    assert!(run("kind=region").text().contains("reserve"));
    assert_eq!(run("kind=interrupt").text(), "No span matches.\n");
}

#[test]
fn a_filter_on_length_picks_a_table_of_spans_and_not_of_runs() {
    let table = with_demo().run(&["top", "orders.trace", "--where", ">1ms"]).text();
    assert!(table.starts_with("spans") && table.contains("reserve"), "{table}");
}

#[test]
fn a_range_is_exact_unless_quick_is_asked_for() {
    let scratch = with_demo();
    let run = |line: &str| {
        scratch.run(&format!("{line} orders.trace --from 10ms --to 5%").split(' ').collect::<Vec<_>>())
    };
    for command in ["summary", "top", "why --select reserve"] {
        for (flags, is_partial) in
            [("", false), (" --quick", true), (" --quick --whole", false), (" --whole --quick", true)]
        {
            assert_eq!(run(&format!("{command}{flags} --json")).json()["partial"], is_partial, "{command}");
            assert_eq!(run(&format!("{command}{flags}")).text().contains("--quick read only"), is_partial);
        }
    }
    assert_eq!(run("spans --json -n 1 --quick").json()["partial"], true);
    assert_eq!(run("spans --json -n 1").json().get("partial"), None);
    for command in ["export -o - --quick", "top --csv --quick"] {
        assert!(run(command).stderr.contains("--quick read only"), "{command}");
    }
    let (part, whole) = (run("summary --json --quick").json(), run("summary --json").json());
    assert_eq!(part["go"]["running_ns"], whole["go"]["running_ns"]);
    assert_eq!(run("info --json").json()["batches"]["needed"], part["batches"]["decoded"]);
    run("summary --quick --fail-on high").failed_with(2, "--fail-on does not go with --quick");
    run("summary --quick --whole --fail-on high").text();
}

#[test]
fn a_stall_is_found_from_a_range_inside_it() {
    let arguments = ["summary", "orders.trace", "--from", "1.6s", "--to", "1.7s", "--fail-on", "high"];
    let outcome = with_demo().run(&arguments);
    assert!(outcome.status == 3 && outcome.stdout.contains("main.rebuildIndex"), "{outcome:?}");
}

#[test]
fn a_range_may_be_given_by_the_file_s_own_timestamps() {
    let scratch = Scratch::new();
    let line = |stamp| format!("sh-1 [000] {stamp}: sched_process_exit: comm=sh\n");
    scratch.write("text", (line("500.000150") + &line("500.000950")).as_bytes());
    scratch.write("json", br#"[{"ph":"X","name":"a","ts":7000,"dur":800}]"#);
    for (file, stamp) in [("text", "500.000250"), ("text", "500.000250s"), ("json", "7100")] {
        assert_eq!(scratch.run(&["info", file, "--json", "--from", stamp]).json()["from_ns"], 100_000);
    }
}

#[test]
fn many_files_come_in_order_and_are_ranked() {
    let scratch = with_demo();
    scratch.write("notes.txt", b"not a trace at all");
    scratch.write("start.trace", &DEMO[..DEMO.len() / 3]);
    let files = ["start.trace", "notes.txt", "orders.trace", "start.trace"];
    let run = |more: &[&str]| scratch.run(&[&["summary"], &files[..], more].concat());
    let outcome = run(&["--json", "--threads", "4"]).failed_with(1, "notes.txt: this is plain text");
    let named = |line| serde_json::from_str::<Value>(line).unwrap()["file"].clone();
    assert_eq!(
        outcome.stdout.lines().map(named).collect::<Vec<_>>(),
        ["start.trace", "orders.trace", "start.trace"]
    );
    assert_eq!(outcome.stdout, run(&["--json", "--threads", "1"]).stdout);

    let text = run(&["--fail-on", "high"]).failed_with(3, "notes.txt").stdout;
    let ranked: Vec<&str> =
        text.lines().skip_while(|line| !line.starts_with("Files ranked")).skip(1).collect();
    let names: Vec<&str> = ranked.iter().map(|line| line.split_whitespace().nth(1).unwrap()).collect();
    assert_eq!(names, ["orders.trace", "start.trace", "start.trace", "notes.txt"]);
    assert_eq!(scratch.run(&["summary", "orders.trace", "--to", "1s", "--fail-on", "high"]).status, 0);
}

#[test]
fn wrong_arguments_exit_with_2() {
    let scratch = with_demo();
    let cases = [
        (["--from", "1h"], "outside the trace"),
        (["--from", "1:30"], "which runs from 2026-12-25T10:47:31"),
        (["--from", "soon"], "not a time"),
        (["--memory", "lots"], "not a size"),
        (["--threads", "0"], "--threads"),
        (["--fail-on", "dire"], "low, medium, high"),
        (["orders.trace", "--save=kept"], "name one file"),
    ];
    for (more, message) in cases {
        scratch.run(&[&["summary", "orders.trace"], &more[..]].concat()).failed_with(2, message);
    }
}

#[test]
fn shared_options_may_come_before_the_command() {
    let (scratch, range) = (with_demo(), ["--from", "1s", "--to", "2s"]);
    let command = ["top", "orders.trace", "--json"];
    let before = scratch.run(&[&range[..], &command].concat()).json();
    assert_eq!(before, scratch.run(&[&command[..], &range].concat()).json());
    assert_eq!(before["from_ns"], 1_000_000_000);
}

#[test]
fn every_command_takes_a_range_of_every_format_from_a_pipe() {
    let samples = [
        crate::art::sample(),
        crate::ftrace::sample(),
        crate::ftrace::text_sample(),
        crate::perf::sample(),
        crate::perfetto::sample(),
        crate::sysprof::sample(),
        crate::trace_event::sample(),
    ];
    let commands = ["summary", "info --breakdown", "top", "diff trace", "events", "export -o -", "render"];
    for sample in samples {
        let scratch = Scratch::new();
        scratch.write("trace", &sample);
        let run = |command: &str| {
            let line = format!("{command} - --from 10% --to 90%");
            scratch.pipe(&sample[..], &line.split(' ').collect::<Vec<_>>())
        };
        for command in commands {
            assert_ne!(run(command).text(), "", "{command}");
        }
        run("cut").failed_with(1, "standard input: only Go traces can be cut");
        run("why --select nobody").failed_with(2, "standard input: no thread");
        assert_eq!(scratch.names(), ["trace"]);
    }
}

#[test]
fn a_misspelt_command_is_not_taken_for_a_file() {
    with_demo().run(&["sumary", "orders.trace", "--json"]).failed_with(2, "'summary'");
}

#[test]
fn every_report_begins_with_the_same_keys() {
    let scratch = with_demo();
    let run =
        |command: &[&str]| scratch.run(&[command, &["orders.trace", "--json", "--to", "2s"]].concat()).json();
    let head = |report: &Value| -> Vec<_> {
        assert!(report["warnings"].is_array());
        report.as_object().unwrap().clone().into_iter().take(8).collect()
    };
    let expected = head(&run(&["info"]));
    for command in [&["summary"][..], &["top"], &["why", "--select", "reserve"]] {
        assert_eq!(head(&run(command)), expected, "{command:?}");
    }
    assert_eq!(head(&run(&["diff", "orders.trace"])["new"]), expected);
}

#[test]
fn a_closed_pipe_does_not_change_the_status_of_fail_on() {
    let (scratch, (_, writer)) = (with_demo(), std::io::pipe().unwrap());
    scratch.write("calm.json", br#"[{"ph":"X","name":"a","ts":1,"dur":1}]"#);
    let mut command = scratch.command(&["summary", "calm.json", "orders.trace", "--fail-on", "high"]);
    assert_eq!(command.stdout(writer).status().unwrap().code(), Some(3));
}

#[test]
fn colour_and_glyphs_follow_the_options_and_the_locale() {
    let scratch = with_demo();
    let summary = |more: &[&str], locale| {
        let mut command = scratch.command(&[&["summary", "orders.trace"], more].concat());
        scratch.finish(command.env("LANG", locale), std::io::empty()).text()
    };
    assert!(summary(&[], "C.UTF-8").contains('µ'));
    assert!(summary(&[], "C").is_ascii() && summary(&["--ascii"], "C.UTF-8").is_ascii());
    assert!(summary(&["--color", "always"], "C").contains("\x1b[1m"));
}

#[test]
fn escapes_in_a_file_name_do_not_reach_the_terminal() {
    let (scratch, name) = (Scratch::new(), "a\x1b[2J\u{9b}\u{202e}\n.trace");
    let missing = scratch.run(&["summary", name]).stderr;
    scratch.write(name, DEMO);
    let json = scratch.run(&["info", name, "--json"]);
    let texts = [
        missing,
        scratch.run(&["summary", name, name]).text(),
        scratch.run(&["info", name]).text(),
        json.stdout.clone(),
    ];
    assert!(
        texts.iter().all(|text| !text.contains(['\x1b', '\u{9b}', '\u{202e}']) && !text.contains("\n.trace"))
    );
    assert_eq!(json.json()["file"], name);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let scratch = with_demo();
    for arguments in [&["summary", "orders.trace"][..], &["info", "orders.trace", "--json"], &["man"]] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = scratch.command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{arguments:?}");
    }
}

#[test]
fn completions_and_the_manual_know_every_option() {
    let scratch = Scratch::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(scratch.run(&["completions", shell]).text().contains("fail-on"), "{shell}");
    }
    let manual = scratch.run(&["man"]).text();
    assert!(
        [".TH tracedive 1", ".SS summary", r"\-\-fail\-on"].iter().all(|part| manual.contains(part)),
        "{manual}"
    );
}
