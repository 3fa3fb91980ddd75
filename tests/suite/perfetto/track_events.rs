//! Slices, tracks, clocks, counters, flows and arguments.

use tracedive::model::{Kind, Track};

use super::wire::*;
use super::{arguments, assert_warns, read, shown, spans};

fn main_thread() -> [Message; 2] {
    [process_track(1, 10, "app"), thread_track(2, 10, 11, "main")]
}

fn on_main(packets: impl IntoIterator<Item = Message>) -> Vec<u8> {
    file(main_thread().into_iter().chain(packets))
}

fn legacy(phase: u8, name: &str, more: Message) -> Message {
    holding(23, name).bytes(6, numbers([(2, phase.into())]).and(more))
}

#[test]
fn an_end_closes_the_innermost_slice_of_its_track_in_order_of_time() {
    let events = [
        (130, END, "ignored"),
        (120, BEGIN, "inner"),
        (100, END, ""),
        (110, BEGIN, "outer"),
        (140, INSTANT, "tick"),
    ];
    let trace = read(&on_main(events.map(|(time, sort, name)| at(time, event(sort, 2, name)))));
    assert_eq!(shown(&trace, Kind::Span), ["app 10/main 11 outer 10..40+", "app 10/main 11 inner 20..30"]);
    assert_eq!(shown(&trace, Kind::Instant), ["app 10/main 11 tick 40..40"]);
    assert_warns(&trace, &[]);
}

#[test]
fn nameless_tracks_take_the_name_of_their_first_slice_and_share_a_lane() {
    let slice =
        |track, start, name| [at(start, event(BEGIN, track, name)), at(start + 10, event(END, track, ""))];
    // Tracks 5 and 6 are each other's parents, and 7 is not described.
    let tracks =
        [(3, 1), (4, 2), (5, 6), (6, 5)].map(|(uuid, parent)| child_track(uuid, parent, Message::default()));
    let slices = [
        slice(3, 0, "fetch"),
        slice(4, 5, "fetch"),
        slice(3, 20, "decode"),
        slice(5, 30, "loop"),
        slice(7, 40, "stray"),
    ];
    let trace = read(&on_main(tracks.into_iter().chain(slices.concat())));
    let lanes = [
        "app 10/fetch fetch 0..10",
        "app 10/fetch fetch 5..15",
        "app 10/fetch decode 20..30",
        "/loop loop 30..40",
        "/stray stray 40..50",
    ];
    assert_eq!(shown(&trace, Kind::Task), lanes);
    assert_eq!(trace.tracks.iter(Track::ALL).count(), 3);
}

#[test]
fn sandboxed_processes_may_repeat_a_tid() {
    let events = [
        at(0, event(BEGIN, 2, "one")),
        at(1, event(BEGIN, 3, "other")),
        at(2, event(END, 2, "")),
        at(3, event(END, 3, "")),
    ];
    let trace = read(&on_main([thread_track(3, 20, 11, "boxed")].into_iter().chain(events)));
    assert_eq!(shown(&trace, Kind::Span), ["app 10/main 11 one 0..2", "process 20/boxed 11 other 1..3"]);
}

#[test]
fn a_time_is_converted_by_the_latest_snapshot_before_it() {
    let instant = |clock, time| at(time, event(INSTANT, 2, "")).number(58, clock);
    // The sequence's own clock counts µs, and is paired only with the monotonic one.
    let own = holding(1, numbers([(1, 65), (2, 1), (4, 1000)])).bytes(1, numbers([(1, 3), (2, 4500)]));
    let instants = [instant(6, 10_000), instant(3, 900), instant(3, 4999), instant(3, 5001), instant(65, 2)];
    let snapshots =
        [snapshot(&[(3, 5000), (6, 25_000)]), snapshot(&[(3, 1000), (6, 11_000)]), holding(6, own)];
    let trace = read(&on_main(instants.into_iter().chain(snapshots)));
    let times: Vec<_> = spans(&trace, Kind::Instant).iter().map(|span| span.start).collect();
    assert_eq!(times, [0, 900, 4999, 15_001, 15_500]);
}

#[test]
fn every_packet_on_an_incremental_clock_moves_it() {
    let clocks = holding(1, numbers([(1, 6), (2, 1000)])).bytes(1, numbers([(1, 64), (2, 1000), (3, 1)]));
    let trace = read(&on_main([
        holding(6, clocks).number(8, 77).number(13, CLEARS).bytes(59, numbers([(58, 64)])),
        at(0, event(INSTANT, 2, "first")),
        thread_track(2, 10, 11, "main").number(8, 5),
        at(1100, event(INSTANT, 2, "absolute")).number(58, 6),
        at(2, event(INSTANT, 2, "second")),
    ]));
    let times: Vec<_> = spans(&trace, Kind::Instant).iter().map(|span| span.start).collect();
    assert_eq!(times, [0, 7, 100]);
}

#[test]
fn counters_are_scaled_and_extra_ones_get_lanes() {
    let trace = read(&on_main([
        child_track(3, 1, holding(2, "heap").bytes(8, numbers([(3, 3), (4, 1024)]))),
        child_track(4, 1, holding(10, "load").bytes(8, Message::default())),
        at(0, event(COUNTER, 3, "").number(30, -2i64 as u64)),
        at(
            5,
            event(INSTANT, 2, "tick")
                .number(45, 4)
                .fixed(46, 0.5f64.to_bits())
                .packed(31, [3])
                .packed(12, [1]),
        ),
        at(9, event(COUNTER, 4, "").fixed(44, f64::NAN.to_bits())),
    ]));
    let mut levels = shown(&trace, Kind::Counter);
    levels.sort();
    assert_eq!(levels, ["app 10/heap -2048 0..5", "app 10/heap 1024 5..9+", "app 10/load 0.5 5..9+"]);
}

#[test]
fn a_state_lasts_until_the_next() {
    let states = [(0, "loading"), (4, "ready"), (6, "")].map(|(time, name)| at(time, event(5, 3, name)));
    let trace = read(&on_main([child_track(3, 1, holding(2, "player"))].into_iter().chain(states)));
    assert_eq!(shown(&trace, Kind::Task), ["app 10/player loading 0..4", "app 10/player ready 4..6"]);
}

pub fn with_arguments() -> Vec<u8> {
    let named = |name: &str, value: Message| holding(4, holding(10, name).and(value));
    let tree = holding(
        11,
        holding(10, "list")
            .bytes(12, numbers([(2, 1)]))
            .bytes(12, Message::default().fixed(5, 1.5f64.to_bits())),
    );
    let old_tree = numbers([(1, 1)]).bytes(2, "depth").bytes(3, numbers([(5, 3)]));
    let place = numbers([(1, 1), (4, 41)]).bytes(2, "task.cc").bytes(3, "Post");
    let tables = interned(1, 1, "net")
        .and(interned(3, 1, "url"))
        .and(interned(29, 1, "/a"))
        .and(interned(20, 1, "done"))
        .bytes(4, place);
    let begin = [
        holding(4, numbers([(1, 1), (17, 1)])),
        named("size", numbers([(4, -3i64 as u64)])),
        named("at", numbers([(7, 255)])),
        named("tree", tree),
        named("old", holding(8, old_tree)),
        named("json", holding(9, "[1]")),
        numbers([(3, 1), (12, 70)]).bytes(5, numbers([(1, 1)])),
    ];
    let defaults = holding(11, numbers([(11, 2), (31, 3)]));
    on_main([
        numbers([(13, CLEARS)]).bytes(59, defaults).bytes(12, tables),
        child_track(3, 2, holding(8, numbers([(1, 1), (4, 1000), (5, 1)]))),
        at(0, begin.into_iter().fold(event(BEGIN, 2, "fetch"), Message::and)),
        at(50_000, event(INSTANT, 2, "log").number(12, 4).bytes(21, numbers([(2, 1)]))),
        at(90_000, event(END, 2, "").number(12, 5).and(named("size", numbers([(3, 8)])))),
    ])
}

#[test]
fn arguments_come_from_both_ends_and_from_the_tables() {
    let expected = r#"url=/a at=0xff tree={"list":[true,1.5]} old={"depth":3} json=[1] category=net posted_from=Post task.cc:41 size=8 cpu_ns=9000"#;
    for slice_bytes in [None, Some(1)] {
        let trace = crate::support::try_open(&with_arguments(), slice_bytes).unwrap();
        assert_eq!(arguments(&trace, Kind::Span), [expected]);
        assert_eq!(arguments(&trace, Kind::Log), ["message=done"]);
        assert!(spans(&trace, Kind::Counter).is_empty());
    }
}

#[test]
fn arguments_are_cut_at_a_depth() {
    let deep = (0..500).fold(numbers([(4, 1)]), |inner, _| holding(12, inner));
    let trace = read(&on_main([at(0, event(INSTANT, 2, "tick").bytes(4, deep.bytes(10, "deep")))]));
    assert_eq!(
        arguments(&trace, Kind::Instant),
        [format!(r#"deep={}"..."{}"#, "[".repeat(32), "]".repeat(32))]
    );
}

pub fn legacy_phases() -> Vec<u8> {
    let micros = |time, event: Message| holding(11, event.number(16, time));
    let id = |number, id| numbers([(number, id)]);
    let argument = |name: &str, value: Message| holding(4, holding(10, name).and(value));
    on_main([
        micros(0, legacy(b'M', "thread_name", id(19, 12)).and(argument("name", holding(6, "io")))),
        micros(1, legacy(b'X', "first", numbers([(3, 2), (8, 9), (13, 2)]))),
        micros(3, legacy(b'X', "second", numbers([(3, 1), (19, 12), (8, 9), (13, 1)]))),
        micros(2, legacy(b'b', "request", id(10, 1))),
        micros(3, legacy(b'b', "request", id(10, 2))),
        micros(4, legacy(b'e', "request", numbers([(10, 1), (19, 12)]))),
        // The same local id in another process.
        micros(5, legacy(b'e', "request", numbers([(10, 2), (18, 20)]))),
        micros(5, legacy(b's', "post", id(6, 4))),
        micros(6, legacy(b'f', "post", numbers([(6, 4), (19, 12)]))),
        micros(7, legacy(b'B', "third", id(19, 12))),
        micros(8, legacy(b'E', "", id(19, 12))),
        micros(8, legacy(b'C', "queue", Message::default()).and(argument("items", numbers([(4, 3)])))),
        micros(9, legacy(b'i', "all", id(14, 1))),
    ])
}

#[test]
fn legacy_phases_mean_what_they_do_in_json() {
    let trace = read(&legacy_phases());
    let slices =
        ["app 10/main 11 first 0..2000", "app 10/io 12 second 2000..3000", "app 10/io 12 third 6000..7000"];
    assert_eq!(shown(&trace, Kind::Span), slices);
    assert_eq!(
        shown(&trace, Kind::Task),
        ["app 10/request request 1000..3000", "app 10/request request 2000..8000+"]
    );
    assert_eq!(shown(&trace, Kind::LinkOut), ["app 10/main 11 first 0..0", "app 10/main 11 post 4000..4000"]);
    assert_eq!(
        shown(&trace, Kind::LinkIn),
        ["app 10/io 12 second 2000..2000", "app 10/io 12 post 6000..6000"]
    );
    assert_eq!(shown(&trace, Kind::Counter), ["app 10/queue items 3 7000..8000+"]);
    assert_eq!(shown(&trace, Kind::Instant), ["/global all 8000..8000"]);
}
