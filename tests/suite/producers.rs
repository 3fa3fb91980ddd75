//! What the writers of Trace Event files mean: spans that are not work, and names that say little.

use serde_json::{Value, json};
use tracedive::model::{Kind, TimeRange, Track};

use crate::binary::Scratch;
use crate::support::{open, spans_of, window};

fn span(name: &str, category: &str, tid: u32, [ts, dur]: [u32; 2], args: Value) -> Value {
    json!({"ph": "X", "name": name, "cat": category, "pid": 1, "tid": tid, "ts": ts, "dur": dur, "args": args})
}

fn file(events: &[Value]) -> Vec<u8> {
    json!({"traceEvents": events}).to_string().into()
}

fn compile() -> Vec<u8> {
    file(&[
        span("Source", "", 1, [20, 30], json!({"detail": "/usr/include/c++/12/vector"})),
        span("Source", "", 1, [10, 70], json!({"detail": "src/common.h"})),
        span("Total eclipse", "", 1, [80, 10], json!({})),
        span("Frontend", "", 1, [0, 100], json!({})),
        span("Total Source", "", 2, [0, 70], json!({"count": 1, "avg ms": 0})),
        span("Total Frontend", "", 3, [0, 100], json!({"count": 1, "avg ms": 0})),
    ])
}

fn column(table: &Value, key: &str) -> Vec<Value> {
    table["rows"].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn sums_are_shown_and_exported_but_are_not_work() {
    let scratch = Scratch::with("a.json", &compile());
    scratch.run(&["export", "a.json", "--format", "chrome", "-o", "b.json"]).text();
    for name in ["a.json", "b.json"] {
        let summary = scratch.run(&["summary", name, "--json"]).json();
        assert_eq!(summary["spans"]["Total Source"]["total_ns"], 70_000, "{name}");
        for table in ["spans", "functions"] {
            let table = scratch.run(&["top", name, "--by", table, "--json"]).json();
            assert_eq!(column(&table, "name"), ["Source", "Frontend", "Total eclipse"], "{name}");
        }
    }
    assert!(scratch.run(&["render", "a.json"]).text().contains("Total Source"));
    assert_eq!(open(&compile()).tracks.iter(Track::ALL).count(), 2, "the sums share a thread");
}

#[test]
fn labels_on_a_stream_hide_none_of_its_gaps() {
    let events = [
        span("PyTorch Profiler (0)", "Trace", 0, [0, 100], json!({})),
        span("forward", "user_annotation", 1, [0, 50], json!({})),
        span("forward", "gpu_user_annotation", 7, [10, 60], json!({})),
        span("gemm", "kernel", 7, [10, 10], json!({})),
        span("gemm", "kernel", 7, [60, 10], json!({})),
        span("Stream Sync", "cuda_sync", 7, [20, 40], json!({})),
    ];
    assert_eq!(spans_of(&open(&file(&events)), Kind::Annotation).len(), 3);
    let scratch = Scratch::with("a.json", &file(&events));
    assert_eq!(
        column(&scratch.run(&["top", "a.json", "--by", "gaps", "--json"]).json(), "total_ns"),
        [40_000]
    );
    assert_eq!(column(&scratch.run(&["top", "a.json", "--json"]).json(), "total_ns"), [50_000, 20_000]);
}

#[test]
fn stacks_bars_and_why_show_the_telling_argument() {
    let scratch = Scratch::with("a.json", &compile());
    let folded = scratch.run(&["export", "a.json", "--format", "folded", "-o", "-"]).text();
    let expected = [
        "Frontend 20000",
        "Frontend;Source common.h 40000",
        "Frontend;Source common.h;Source vector 30000",
        "Frontend;Total eclipse 10000",
    ];
    assert_eq!(folded.lines().collect::<Vec<_>>(), expected);
    assert!(scratch.run(&["render", "a.json"]).text().contains("Source vector"));
    assert!(scratch.run(&["why", "a.json", "--select", "Source"]).text().contains("Source common.h"));
    assert_eq!(
        scratch.run(&["why", "a.json", "--select", "Source", "--json"]).json()["span"]["name"],
        "Source"
    );
}

#[test]
fn a_title_comes_from_either_end_and_is_cut_from_the_left() {
    let end = |ph, name, ts, args| json!({"ph": ph, "name": name, "id": 0, "ts": ts, "args": args});
    let long = format!("std::map<{}>::insert", "int, ".repeat(40));
    let trace = open(&file(&[
        end("b", "Source", 0, json!({"detail": r"C:\src\map"})),
        end("e", "Source", 1, json!({})),
        end("b", "http.server.request", 1, json!({})),
        end("e", "http.server.request", 2, json!({"data": {"url": "/a/b"}})),
        span("checkSourceFile", "check", 1, [2, 1], json!({"path": "/node_modules/react/index.d.ts"})),
        span("OptFunction", "", 1, [3, 1], json!({"detail": "_ZN3app4mainEv"})),
        span("Source", "", 1, [4, 1], json!({"detail": 5})),
        span("InstantiateFunction", "", 1, [5, 1], json!({"detail": long})),
    ]));
    let title = |span| trace.symbols().text(trace.title(&span)).to_string();
    let titles: Vec<String> = window(&trace, TimeRange::ALL, |_| true).into_iter().map(title).collect();
    assert_eq!(titles[..3], ["Source map", "http.server.request /a/b", "checkSourceFile react/index.d.ts"]);
    assert!(titles[3].starts_with("OptFunction app::main"), "{}", titles[3]);
    assert_eq!(titles[4], "Source");
    assert_eq!(titles[5], format!("InstantiateFunction …{}", &long[long.len() - 79..]));
    assert_eq!(trace.shorten_title(&titles[5], 40), "InstantiateFunction …int, int, >::insert");
    assert_eq!([10, 9, 2].map(|width| trace.shorten_title("Source map", width)), ["Source map", "map", "…p"]);
}
