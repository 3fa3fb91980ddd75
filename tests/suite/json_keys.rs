//! The keys of every command's JSON. Scripts rely on them: add keys, but rename and remove none.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::binary::{DEMO, Scratch};

/// Objects whose keys come from the trace.
const BY_NAME: [&str; 7] = ["event_counts", "spans", "regions", "tasks", "properties", "breakdown", "args"];
const COMMON: [&str; 9] =
    ["file", "format", "version", "bytes", "start_time", "duration_ns", "from_ns", "to_ns", "warnings"];
const MANUAL: [&str; 6] = [
    include_str!("../../docs/commands.md"),
    include_str!("../../docs/tables.md"),
    include_str!("../../docs/findings.md"),
    include_str!("../../docs/why.md"),
    include_str!("../../docs/export.md"),
    include_str!("../../docs/formats/go.md"),
];

fn gather(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
    match value {
        Value::Array(entries) => entries.iter().for_each(|entry| gather(entry, path, paths)),
        Value::Object(object) => {
            for (key, value) in object {
                let is_named = BY_NAME.iter().any(|name| path.ends_with(&format!(".{name}")));
                let path = format!("{path}.{}", if is_named { "*" } else { key });
                gather(value, &path, paths);
                paths.insert(path);
            }
        }
        _ => {}
    }
}

#[test]
fn keys_stay_as_they_are_and_the_manual_has_them() {
    let scratch = Scratch::new();
    scratch.write("demo", DEMO);
    scratch.write("calls", crate::viewer::CALLS.as_bytes());
    let reports = [
        "summary demo",
        "info demo",
        "info demo --breakdown",
        "top demo",
        "top calls",
        "top demo --by mmu",
        "threads demo",
        "why demo --select order",
        "why calls --select submit",
    ];
    let others =
        ["diff demo demo --by waits", "events demo --to 1ms", "info calls --strings", "info demo --stacks"];
    let mut listing = String::new();
    for command in reports.into_iter().chain(others) {
        let arguments: Vec<&str> = command.split(' ').chain(["--json"]).collect();
        let mut paths = BTreeSet::new();
        for line in scratch.run(&arguments).text().lines() {
            gather(&serde_json::from_str(line).unwrap(), "", &mut paths);
        }
        for key in paths.iter().filter_map(|path| path.rsplit('.').next()).filter(|key| *key != "*") {
            let is_in =
                |page: &&str| page.contains(&format!("`{key}`")) || page.contains(&format!(".{key}`"));
            assert!(MANUAL.iter().any(is_in), "the manual lacks `{key}` of {command}");
        }
        if reports.contains(&command) {
            assert!(COMMON.iter().all(|key| paths.remove(&format!(".{key}"))), "{command}");
        }
        listing +=
            &format!("{command}\n{}", paths.iter().map(|path| format!("  {path}\n")).collect::<String>());
    }
    insta::assert_snapshot!(listing);
}
