//! Samples, frames and logs.

use tracedive::analysis::findings::{self, Finding, FindingKind, Severity};
use tracedive::model::{Flags, FrameRole, Kind, Track};

use super::wire::*;
use super::{arguments, assert_warns, read, shown, spans};
use crate::support::spans_of;

pub fn samples() -> Vec<u8> {
    let paths = [(1, "system"), (2, "lib64"), (3, "libc.so"), (4, "data"), (5, "libgame.so")];
    let tables = paths
        .into_iter()
        .fold(interned(5, 1, "_ZN4game4stepEv"), |all, (id, part)| all.and(interned(17, id, part)));
    let tables =
        tables.bytes(19, numbers([(1, 1)]).packed(7, [1, 2, 3])).bytes(19, numbers([(1, 2), (7, 4), (7, 5)]));
    let tables =
        tables.bytes(6, numbers([(1, 1), (2, 1), (3, 2)])).bytes(6, numbers([(1, 2), (3, 1), (4, 0x1a2)]));
    let inline = holding(1, holding(1, "main")).bytes(1, holding(1, "leaf"));
    file([
        numbers([(13, CLEARS)]).bytes(12, tables.bytes(7, numbers([(1, 1)]).packed(2, [1, 2]))),
        numbers([(8, 1000)]).bytes(66, numbers([(2, 5), (3, 6), (4, 1)])),
        numbers([(8, 1500)]).bytes(66, numbers([(2, 5), (3, 6), (18, 1)])),
        holding(44, numbers([(1, 5), (2, 7), (6, 1)])),
        holding(54, numbers([(1, 1), (1, 1), (2, 1), (2, 1)])),
        holding(54, Message::default().packed(1, [1]).packed(2, [2])),
        numbers([(8, 6000)]).bytes(135, holding(1, numbers([(2, 5), (3, 8)])).number(6, 1)),
        numbers([(8, 7000)]).bytes(135, holding(1, numbers([(2, 5), (3, 8)])).bytes(5, inline)),
    ])
}

#[test]
fn samples_of_every_kind_have_their_stacks() {
    let trace = read(&samples());
    let found: Vec<_> = spans_of(&trace, Kind::Sample)
        .iter()
        .map(|it| (it.start, it.track.id(), it.stack.join(" < ")))
        .collect();
    let interned = |time, tid| (time, tid, "libc.so+0x1a2 < game::step".to_string());
    let inline = (6000, 8, "leaf < main".into());
    assert_eq!(
        found,
        [interned(0, 6), interned(1000, 7), interned(2000, 7), interned(4000, 7), interned(5000, 8), inline]
    );
    let sample = spans(&trace, Kind::Sample)[0];
    let roles: Vec<_> = trace.symbols().frames(sample.stack).iter().map(|frame| frame.role).collect();
    assert_eq!((roles, sample.weight()), (vec![FrameRole::StandardLibrary, FrameRole::Own], 1));
}

#[test]
fn an_address_outside_any_file_is_not_the_programs_code() {
    let tables = holding(6, numbers([(1, 1), (4, 8)])).bytes(7, numbers([(1, 1), (2, 1)]));
    let trace = read(&file([holding(12, tables).number(8, 5).bytes(66, numbers([(3, 6), (4, 1)]))]));
    assert_eq!(spans_of(&trace, Kind::Sample)[0].stack, ["0x8"]);
    assert_eq!(trace.user_frame(spans(&trace, Kind::Sample)[0].stack), None);
}

/// The two packets of an app's frame: an expected one if `jank` is zero.
pub fn frame(cookie: u64, pid: u64, [start, end]: [u64; 2], jank: u64) -> [Message; 2] {
    let begin = numbers([(1, cookie), (2, 70), (4, pid), (9, jank)]).bytes(5, "Window");
    let packet = |time, sort, frame| numbers([(8, time)]).bytes(76, holding(sort, frame));
    [packet(start, if jank == 0 { 3 } else { 4 }, begin), packet(end, 5, numbers([(1, cookie)]))]
}

pub fn frames() -> Vec<u8> {
    let frames = [
        frame(3, 9, [120, 130], 1),
        frame(1, 9, [100, 116], 0),
        frame(2, 9, [100, 116], 0),
        frame(4, 9, [101, 150], 64 | 16),
    ];
    file(frames.concat().into_iter().chain([process_track(1, 9, "mail")]))
}

#[test]
fn frames_get_lanes_and_a_late_one_points_to_the_main_thread() {
    let trace = read(&frames());
    let lanes = [
        "mail 9/expected frames expected frame 0..16",
        "mail 9/frames late frame 1..50",
        "mail 9/frames frame 20..30",
    ];
    assert_eq!(shown(&trace, Kind::Task), lanes);
    let late: Vec<_> = spans(&trace, Kind::Task)
        .iter()
        .map(|it| it.flags.contains(Flags::MISSED_DEADLINE).then_some(it.peer))
        .collect();
    assert_eq!(late, [None, Some(Track::thread(9)), None]);
    assert_eq!(
        arguments(&trace, Kind::Task)[1],
        "frame=70 layer=Window jank=compositor late on the CPU, app late"
    );
}

/// The findings of an app that draws ten frames on time and then one more, which takes `millis`.
fn jank(millis: u64, jank: u64) -> Vec<Finding> {
    const MS: u64 = 1_000_000;
    let (start, end) = (200 * MS, (200 + millis) * MS);
    let on_time = (1..=10).flat_map(|number| frame(number, 9, [16 * number * MS, (16 * number + 8) * MS], 1));
    let during = |tenths: u64| start + (end - start) * tenths / 10;
    let main_thread = [
        switch(start, 0, 0, 9),
        marker(start, 9, "B|9|doFrame"),
        marker(during(1), 9, "B|9|inflate"),
        marker(during(7), 9, "E|9"),
        marker(during(8), 9, "E|9"),
        switch(during(8), 9, 1, 0),
    ];
    let packets = on_time.chain(frame(11, 9, [start, end], jank));
    let trace = read(&file(packets.chain([bundle(0, main_thread), process_track(1, 9, "mail")])));
    let found = findings::find(&trace, trace.extent(), Default::default(), &Default::default()).unwrap();
    found.into_iter().filter(|finding| finding.kind == FindingKind::Jank).collect()
}

#[test]
fn a_late_frame_is_a_finding_that_says_what_the_main_thread_did() {
    let [late] = &jank(100, 64)[..] else { panic!("not one finding") };
    assert_eq!(late.title, "A frame of mail 9 missed its deadline, and took 100 ms");
    assert_eq!((late.severity, late.culprit.as_deref()), (Severity::Medium, Some("inflate")));
    let did = "During it, task9 9 spent 60.0 ms in inflate, ran for 80.0 ms and was blocked for 20.0 ms.";
    assert_eq!(late.details[0], did);
    assert_eq!([20, 800].map(|millis| jank(millis, 64)[0].severity), [Severity::Low, Severity::High]);
}

#[test]
fn a_frame_that_the_compositor_made_late_is_not_held_against_the_app() {
    assert_eq!(jank(100, 16), []);
}

pub fn logs() -> Vec<u8> {
    const NOON: u64 = 1_700_000_000_000_000_000;
    let entry = |nanos, tid, tag: &str| numbers([(2, 5), (3, tid), (5, NOON + nanos)]).bytes(6, tag);
    let text = entry(30, 6, "Net").number(7, 5).bytes(8, "timed out\n");
    let binary = entry(10, 5, "am_pss").bytes(9, holding(1, "kb").number(2, 900));
    file([
        holding(39, holding(1, text).bytes(1, binary)),
        snapshot(&[(1, NOON), (6, 500)]),
        at(500, event(INSTANT, 0, "start")),
    ])
}

#[test]
fn logs_are_timed_by_the_time_of_day() {
    let trace = read(&logs());
    assert_eq!(shown(&trace, Kind::Log), ["process 5/5 am_pss 10..10", "process 5/6 Net 30..30"]);
    assert_eq!(arguments(&trace, Kind::Log), ["kb=900", "message=timed out priority=warning"]);
}

#[test]
fn kinds_that_are_not_shown_are_counted_in_a_warning() {
    let packets = [7, 9, 7, 33, 700].map(|kind| holding(kind, numbers([(1, 1)])).on_sequence(1));
    assert_warns(
        &read(&file(packets)),
        &["not shown: 2 sys_stats, 1 packet_700, 1 process_stats", "has no slices"],
    );
}
