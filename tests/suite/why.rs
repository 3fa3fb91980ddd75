//! `tracedive why`, and the screens for findings and for why.

use proptest::prelude::*;
use serde_json::Value;
use tracedive::analysis::why::explain;
use tracedive::model::{Nanos, Progress, TimeRange};

use crate::binary::Scratch;
use crate::findings::{frames, recording};
use crate::support::{open, seeded, window};

fn scratch_with(bytes: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app.trace", bytes);
    scratch
}

fn why(bytes: &[u8], arguments: &[&str]) -> Value {
    scratch_with(bytes).run(&[&["why", "app.trace", "--json"], arguments].concat()).json()
}

fn screen(name: &str, keys: &str) -> String {
    let arguments = ["render", "app.trace", "--width", "80", "--height", "24", "--keys", keys];
    scratch_with(&recording(name)).run(&arguments).text()
}

#[test]
fn the_chain_of_wakers_leads_past_the_holder_to_a_third_party() {
    let scratch = scratch_with(&recording("gateway-third-party"));
    insta::assert_snapshot!(scratch.run(&["why", "app.trace", "--select", "sync.Mutex"]).text());
}

#[test]
fn json_has_the_chain_and_the_culprit() {
    let answer = why(&recording("gateway-third-party"), &["--select", "sync.Mutex"]);
    let names: Vec<&Value> = answer["chain"].as_array().unwrap().iter().map(|link| &link["name"]).collect();
    assert_eq!(names, ["sync.Mutex", "chan receive", "sleep"]);
    assert!(answer["chain"][0]["woken_by"]["stack"].to_string().contains("main.rotateKeys"));
    assert!(answer["culprit"].as_str().unwrap().starts_with("main.signKeys main.go:"));
}

#[test]
fn without_states_there_are_the_children() {
    let answer = why(&frames("frame", "layout"), &["--select", "frame"]);
    assert_eq!(answer["span"]["from_ns"], 100_000_000);
    assert_eq!(
        answer["children"],
        serde_json::json!([{"name": "layout", "thread": "1", "count": 1, "total_ns": 149_800_000, "max_ns": 149_800_000}])
    );
    assert_eq!((&answer["self_ns"], &answer["split"]), (&200_000.into(), &Value::Array(Vec::new())));
}

#[test]
fn a_time_or_a_range_picks_another_instance() {
    let start = |arguments: &[&str]| why(&frames("frame", "layout"), arguments)["span"]["from_ns"].clone();
    assert_eq!(start(&["--select", "frame", "--at", "3500us"]), 3_000_000);
    assert_eq!(start(&["--select", "1", "--at", "3500us"]), 3_100_000);
    assert_eq!(start(&["--select", "frame", "--from", "260500us"]), 260_000_000);
}

#[test]
fn a_selection_that_means_nothing_is_a_usage_error() {
    let scratch = scratch_with(&frames("frame", "layout"));
    scratch.run(&["why", "app.trace", "--select", "paint"]).failed_with(2, "no span is called `paint`");
    scratch
        .run(&["why", "app.trace", "--select", "layout", "--at", "3050us"])
        .failed_with(2, "has no span at 3.05ms");
}

#[test]
fn the_shares_of_any_span_are_its_threads_states_and_add_up_to_it() {
    let progress = Progress::default();
    let trace = open(&recording("pipeline-pool"));
    let all = window(&trace, TimeRange::ALL, |span| span.duration() > 0 && !span.kind.is_moment());
    let subjects: Vec<_> =
        all.iter().filter(|span| trace.tracks.facts(span.track).has_states()).copied().collect();
    proptest!(seeded(60), |(span in prop::sample::select(subjects))| {
        let split = explain(&trace, span, &progress).unwrap().split;
        prop_assert_eq!(split.iter().map(|share| share.time).sum::<Nanos>(), span.duration());
        for share in split.iter().filter(|share| share.kind.is_some_and(|kind| kind.is_wait())) {
            let waits = all.iter().filter(|wait| (wait.track, Some(wait.kind), wait.label) == (span.track, share.kind, share.label));
            prop_assert_eq!(share.time, waits.map(|wait| wait.range().intersection(span.range()).duration()).sum::<Nanos>());
        }
    });
}

#[test]
fn the_findings_view() {
    insta::assert_snapshot!(screen("gateway-third-party", "2"));
}

#[test]
fn why_explains_the_selected_finding() {
    insta::assert_snapshot!(screen("gateway-third-party", "2W"));
}

#[test]
fn the_opening_screen_offers_the_worst_finding_or_says_that_there_is_none() {
    let opening = screen("gateway-writer", "");
    assert!(opening.contains("behind main.reloadRoutes") && opening.contains("main.go:"), "{opening}");
    assert!(screen("pipeline-healthy-bursts", "").contains("Nothing stands out"));
}

#[test]
fn enter_shows_the_waiter_beside_those_who_held_it_up() {
    let screen = screen("gateway-third-party", "2<Enter>");
    assert!(
        ["blocked on sync.Mutex", "rotateKeys", "signKeys"].iter().all(|text| screen.contains(text)),
        "{screen}"
    );
}

#[test]
fn enter_in_why_goes_to_that_link_of_the_chain() {
    let screen = screen("gateway-third-party", "2Wjjj<Enter>");
    assert!(screen.contains("blocked on chan receive") && screen.contains("main.rotateKeys"), "{screen}");
}
