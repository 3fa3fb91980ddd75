//! Files that are cut, damaged or incomplete, and the limits.

use std::sync::Arc;

use tracedive::engine::{Inputs, Options};
use tracedive::model::{Kind, Progress};
use tracedive::source::Source;

use super::wire::*;
use super::{assert_warns, read, shown, spans};

fn ticks(times: std::ops::Range<u64>) -> Vec<u8> {
    file(times.map(|time| at(time, event(INSTANT, 0, "tick")).on_sequence(1)))
}

fn times(bytes: &[u8], warnings: &[&str]) -> Vec<i64> {
    let trace = read(bytes);
    assert_warns(&trace, warnings);
    spans(&trace, Kind::Instant).iter().map(|span| span.start).collect()
}

#[test]
fn a_cut_file_keeps_its_whole_packets() {
    let (bytes, whole) = (ticks(0..3), ticks(0..2).len());
    for length in whole + 1..bytes.len() {
        assert_eq!(
            times(&bytes[..length], &[&format!("ends inside a packet, which was skipped (at byte {whole})")]),
            [0, 1]
        );
    }
}

#[test]
fn a_trace_that_went_through_a_terminal_is_refused_as_such() {
    let with_return = |&byte: &u8| if byte == b'\n' { vec![b'\r', byte] } else { vec![byte] };
    let bytes: Vec<u8> = ticks(0..20).iter().flat_map(with_return).collect();
    let refusal = crate::support::try_open(&bytes, None).err().unwrap().to_string();
    assert!(refusal.contains("Perfetto trace went through a terminal"), "{refusal}");
}

#[test]
fn reading_goes_on_after_damaged_bytes() {
    // Zeros, and a length that leads past the file's end.
    for damage in [&[0; 40][..], b"\x0a\xff\xff\x7f\x08\x01"] {
        let bytes = [&ticks(0..1), damage, &ticks(5..10)].concat();
        assert_eq!(
            times(&bytes, &[&format!("whole packets (at byte {})", ticks(0..1).len())]),
            [0, 5, 6, 7, 8, 9]
        );
    }
}

#[test]
fn a_damaged_compressed_packet_costs_only_its_own_rest() {
    let cut = zlib_packet(&ticks(0..3)[..ticks(0..2).len() + 5]);
    let nested = zstd_packet(&file([zlib_packet(&ticks(7..8))]));
    let bytes = [file([cut, holding(133, "no frame"), nested]), ticks(4..6)].concat();
    assert_eq!(
        times(
            &bytes,
            &["not shown: 1 compressed_packets", "is damaged, and the rest of it was skipped (2 times"]
        ),
        [0, 1, 4, 5]
    );
}

#[test]
fn a_compressed_packet_unpacks_only_so_far() {
    let padding = file([holding(33, vec![0; 20 << 20])]);
    let bytes = file([zstd_packet(&[&ticks(0..2)[..], &padding, &padding, &ticks(5..6)].concat())]);
    assert_eq!(times(&bytes, &["over 32 MiB"]), [0, 1]);
}

#[test]
fn packets_without_their_state_are_skipped_and_a_loss_cuts_the_threads_slices() {
    let clear = || thread_track(2, 10, 11, "main").number(13, CLEARS);
    let needy = |time, sort, name| at(time, event(sort, 2, name)).number(13, NEEDS_STATE);
    let trace = read(&file([
        needy(1, BEGIN, "overwritten").number(42, 1),
        clear(),
        needy(10, BEGIN, "cut"),
        needy(15, INSTANT, "last"),
        needy(20, END, "").number(42, 1),
        clear(),
        needy(30, END, ""),
        needy(40, BEGIN, "whole"),
        needy(50, END, ""),
    ]));
    assert_eq!(
        shown(&trace, Kind::Span),
        ["process 10/main 11 cut 0..5+", "process 10/main 11 whole 30..40"]
    );
    assert_eq!(shown(&trace, Kind::Gap), ["process 10/main 11  5..20"]);
    assert_warns(&trace, &["are not in the trace (2 times, first at byte 0)", "dropped while recording"]);
}

#[test]
fn what_cannot_be_placed_is_skipped_with_a_warning() {
    let tick = |time| at(time, event(INSTANT, 0, "tick"));
    let uneven = holding(
        4,
        holding(5, "task").packed(1, [5, 1]).packed(2, [1]).packed(3, [1]).packed(4, [1]).packed(6, [0]),
    );
    for (packet, warning) in [
        (tick(5).number(98, 7), "another machine"),
        (tick(1_700_000_000_000_000_000), "no believable time"),
        (holding(11, event(INSTANT, 0, "tick")), "no believable time"),
        (at(5, Message(b"\x48\x03\xba\x01\x09cut".to_vec())), "track event is damaged"),
        (bundle(0, [uneven]), "bundle of kernel events is damaged"),
        (bundle(1 << 20, [marker(5, 1, "I|1|tick")]), "bundle of kernel events is damaged"),
    ] {
        assert_eq!(times(&[ticks(0..3), file([packet])].concat(), &[warning]), [0, 1, 2]);
    }
}

#[test]
fn too_many_tracks_or_interned_entries_are_refused() {
    let refusal = |packet: fn(u64) -> Message| {
        let mut options = Options::default();
        (options.limits.named_tracks.max, options.limits.table_entries.max) = (100, 100);
        let source = Arc::new(Source::from_bytes(file((1..200).map(packet))));
        Inputs::scan(source, &options, &Progress::default()).err().unwrap().to_string()
    };
    assert!(
        refusal(|uuid| child_track(uuid, 0, Message::default())).contains("more than 100 threads, processes")
    );
    assert!(
        refusal(|uuid| at(uuid, event(BEGIN, uuid, "undescribed")))
            .contains("more than 100 threads, processes")
    );
    assert!(
        refusal(|id| holding(12, interned(2, id, "name"))).contains("more than 100 entries in its tables")
    );
}
