//! Block requests, from issue to completion.

use tracedive::model::{Kind, TimeRange, Track};

use super::machine::{Event, EventData};
use super::{ZSTD, describe_spans, text};
use crate::binary::Scratch;
use crate::support::{open, spans_of, try_open, window};

const DISK: u32 = 259 << 20 | 3;

/// One line a millisecond, all on thread 7.
fn lines(bodies: &[&str]) -> String {
    let line = |(at, body): (usize, &&str)| match body.strip_prefix("CPU") {
        Some(_) => format!("{body}\n"),
        None => format!("dd-7 [000] ..... 1.{at:03}: block_rq_{body}\n"),
    };
    bodies.iter().enumerate().map(line).collect()
}

/// The same however the file is sliced.
fn assert_requests(bodies: &[&str], expected: &[&str]) {
    for slice_bytes in [None, Some(1), Some(150)] {
        let trace = try_open(lines(bodies).as_bytes(), slice_bytes).unwrap();
        let found = describe_spans(&trace, Kind::Io);
        let found: Vec<_> = found.iter().map(|span| span.replace("000000", "")).collect();
        assert_eq!(found, expected, "in slices of {slice_bytes:?}");
    }
}

#[test]
fn every_form_pairs_requests_by_their_sectors() {
    let events = [(false, 8), (false, 16), (true, 8), (true, 16)];
    let event = |(at, (is_complete, sector)): (u64, (bool, u64))| Event {
        time: 1_000_000_000 + 1000 * at,
        cpu: is_complete.into(),
        pid: if is_complete { 0 } else { 2 },
        in_irq: is_complete,
        lost: 0,
        data: EventData::BlockRequest { is_complete, device: DISK, sector },
    };
    let events: Vec<_> = (0..).zip(events).map(event).collect();
    for bytes in [ZSTD.write(&events), text::kernel(&events).into(), text::report(&events).into()] {
        let trace = open(&bytes);
        assert_eq!(
            describe_spans(&trace, Kind::Io),
            ["disk 259,3 259,3 write 0..2000", "disk 259,3 259,3 write 1000..3000"]
        );
        let first = window(&trace, TimeRange::ALL, |span| span.kind == Kind::Io)[0];
        assert_eq!(first.peer, Track::thread(2));
        let arguments: Vec<_> =
            trace.arguments(&first).iter().map(|(key, value)| format!("{key}={value}")).collect();
        assert_eq!(arguments[..3], ["dev=259,3", "sector=8", "nr_sector=8"]);
    }
    for bytes in [ZSTD.write(&events[..2]), text::kernel(&events[..2]).into()] {
        assert_eq!(spans_of(&open(&bytes), Kind::Instant).len(), 2, "no completions were recorded");
    }
}

#[test]
fn a_flush_has_no_sector_and_the_write_that_asked_for_it_is_not_a_request() {
    let bodies = [
        "issue: 8,0 FF 0 () 0 + 0 none,0,0 [dd]",
        "issue: 8,16 RA 4096 () 0 + 8 [dd]",
        "complete: 8,0 FF () 18446744073709551615 + 0 none,0,0 [0]",
        "complete: 8,0 WS () 0 + 0 [0]",
        "complete: 8,16 RA () 0 + 8 [-5]",
    ];
    assert_requests(&bodies, &["disk 8,0 8,0 flush 0..2", "disk 8,16 8,16 read 1..4"]);
    let trace = open(lines(&bodies).as_bytes());
    let read = window(&trace, TimeRange::ALL, |span| span.kind == Kind::Io)[1];
    assert!(trace.arguments(&read).iter().any(|(key, value)| key == "error" && value.to_string() == "-5"));
}

#[test]
fn a_request_counts_from_its_last_issue() {
    let (issue, complete) = ("issue: 8,0 W 512 () 9 + 1 [dd]", "complete: 8,0 W () 9 + 1 [0]");
    let requeued = [issue, "requeue: 8,0 W () 9 + 1 [0]", issue, complete];
    assert_requests(&requeued, &["disk 8,0 8,0 write 0..1 cut", "disk 8,0 8,0 write 2..3"]);
    let never_completed = [complete, issue, issue, complete];
    assert_requests(&never_completed, &["disk 8,0 8,0 write 1..1 cut", "disk 8,0 8,0 write 2..3"]);
}

#[test]
fn a_request_that_never_completes_stops_where_events_were_lost() {
    let bodies = [
        "issue: 8,0 R 512 () 1 + 1 [dd]",
        "issue: 8,0 R 512 () 2 + 1 [dd]",
        "CPU:0 [LOST 9 EVENTS]",
        "issue: 8,0 R 512 () 3 + 1 [dd]",
        "complete: 8,0 R () 2 + 1 [0]",
    ];
    assert_requests(
        &bodies,
        &["disk 8,0 8,0 read 0..1 cut", "disk 8,0 8,0 read 1..4", "disk 8,0 8,0 read 3..4 cut"],
    );
}

#[test]
fn the_table_has_a_row_for_each_device_and_operation() {
    let bodies = [
        "issue: 8,0 WS 512 () 1 + 1 [dd]",
        "issue: 8,0 FWFS 512 () 2 + 1 [dd]",
        "issue: 8,0 D 512 () 3 + 1 [dd]",
        "complete: 8,0 D () 3 + 1 [0]",
        "complete: 8,0 WFS () 2 + 1 [0]",
        "complete: 8,0 WS () 1 + 1 [0]",
    ];
    let scratch = Scratch::with("disk.txt", lines(&bodies).as_bytes());

    let table = scratch.run(&["top", "disk.txt", "--by", "io", "--json", "--where", "thread=7"]).json();
    let row = |row: &serde_json::Value| format!("{} {} {}", row["name"], row["count"], row["total_ns"]);
    let rows: Vec<_> = table["rows"].as_array().unwrap().iter().map(row).collect();
    assert_eq!(rows, [r#""8,0 write" 2 8000000"#, r#""8,0 discard" 1 1000000"#]);
}
