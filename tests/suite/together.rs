//! Several files as one trace.

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use serde_json::json;
use tracedive::engine::{self, AlignedBy, Alignment, Location, Options, Trace};
use tracedive::model::{self, InputId, Kind, Progress, TimeRange, Track};

use crate::support::*;
use crate::{art, ftrace, go, jfr, trace_event};

fn open_paths(paths: &[PathBuf], options: &Options) -> model::Result<Trace> {
    let progress = Progress::default();
    engine::open(Location::Paths(paths.into(), Default::default()), options, &progress)?.replay(&progress)
}

fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}

/// One span of 5 µs on thread 1.
fn job(name: &str, start_micros: i64) -> String {
    json!([{"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": start_micros, "dur": 5}]).to_string()
}

/// The spans of one file, as that file alone would give them.
fn as_if_alone(trace: &Trace, file: usize) -> Vec<Seen> {
    let inputs: Vec<_> = trace.inputs.list().iter().filter(|placed| placed.file == file).collect();
    let (first, start) =
        (inputs[0].placement.input.0, inputs.iter().map(|it| it.placement.offset).min().unwrap());
    let back = |track: Track| track.in_input(InputId(track.input().0.saturating_sub(first)));
    let own = spans_in(trace, TimeRange::ALL)
        .into_iter()
        .filter(|span| trace.inputs.of_track(span.track).file == file);
    own.map(|span| Seen {
        start: span.start - start,
        end: span.end - start,
        track: back(span.track),
        peer: back(span.peer),
        ..span
    })
    .collect()
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn each_file_has_the_same_spans_and_counts_alone_and_merged(
        files in prop::sample::subsequence([go::seeds(), art::seeds(), trace_event::seeds(), ftrace::seeds(), jfr::seeds()].concat(), 2..4).prop_shuffle(),
        shift in -5000..5000i64,
        slice_bytes in 200..4000usize,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<_> = files.iter().zip(0..).map(|(bytes, n)| write(folder.path(), &format!("{n}"), bytes)).collect();
        let alignment = Alignment { by_start: false, shifts: vec![("1".into(), shift)] };
        let merged = open_paths(&paths, &Options { alignment, slice_bytes: Some(slice_bytes), ..Options::default() }).unwrap();
        let alone: Vec<_> = files.iter().map(|bytes| open(bytes)).collect();
        for (file, trace) in alone.iter().enumerate() {
            assert_same(&as_if_alone(&merged, file), &spans_in(trace, TimeRange::ALL), TimeRange::ALL);
        }
        let figures = |trace: &Trace| {
            let totals = trace.totals(trace.extent(), &Progress::default()).unwrap();
            [totals.event_counts.values().sum(), totals.tally.sum(|_| true).time() as u64, trace.processors.len() as u64]
        };
        let sums = alone.iter().map(figures).fold([0; 3], |sum, more| std::array::from_fn(|at| sum[at] + more[at]));
        prop_assert_eq!(figures(&merged), sums);
    }
}

#[test]
fn files_that_share_the_time_of_day_line_up_and_keep_their_threads_apart() {
    const DATE: i64 = 1_800_000_000_000_000;
    let folder = tempfile::tempdir().unwrap();
    let paths = [
        write(folder.path(), "late", job("late", DATE + 3)),
        write(folder.path(), "early", job("early", DATE)),
    ];
    let trace = open_paths(&paths, &Options::default()).unwrap();
    let spans = spans_of(&trace, Kind::Span);
    assert_eq!(
        spans.iter().map(|span| (&*span.label, span.start)).collect::<Vec<_>>(),
        [("early", 0), ("late", 3000)]
    );
    assert_ne!(spans[0].track, spans[1].track);
    assert!(trace.inputs.list().iter().all(|placed| placed.aligned_by == AlignedBy::Wall));
    assert_eq!((trace.meta().clocks.wall, trace.warnings.is_empty()), (Some(DATE * 1000), true));
}

#[test]
fn a_folder_gives_its_traces_and_says_what_it_skipped() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("b.json", job("b", 0)), ("sub/a.json", job("a", 0)), (".hidden", job("c", 0))] {
        write(folder.path(), name, text);
    }
    let notes = write(folder.path(), "notes.txt", "nothing here");
    let options =
        Options { alignment: Alignment { by_start: true, shifts: Vec::new() }, ..Options::default() };
    let trace = open_paths(&[folder.path().into()], &options).unwrap();
    assert_eq!(spans_of(&trace, Kind::Span).iter().map(|span| &*span.label).collect::<Vec<_>>(), ["b", "a"]);
    assert_eq!(trace.warnings.sentences(), [format!("{} is no trace, and was skipped", notes.display())]);

    let named = open_paths(&[folder.path().join("b.json"), notes.clone()], &options).err().unwrap();
    assert!(named.to_string().starts_with(&format!("{}: this is plain text", notes.display())), "{named}");
}

#[test]
fn a_closed_file_that_is_truncated_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["a", "b"].map(|name| write(folder.path(), name, job(name, 0)));
    let trace = open_paths(&paths, &Options::default()).unwrap();
    assert!(trace.inputs.verify().is_ok());
    write(folder.path(), "b", "[");
    assert!(trace.inputs.verify().unwrap_err().to_string().contains("/b: the file was truncated"));
}

#[test]
fn a_repository_of_chunks_is_one_recording() {
    let folder = tempfile::tempdir().unwrap();
    let (first, mut second) = (jfr::seeds().swap_remove(0), jfr::seeds().swap_remove(0));
    second[32..40].copy_from_slice(&(jfr::START_TIME + 1_000_000_000).to_be_bytes());
    for (name, bytes) in [("1.jfr", &first[..]), ("2.jfr", &second), ("3.jfr", b"")] {
        write(folder.path(), name, bytes);
    }
    let trace = open_paths(&[folder.path().into()], &Options::default()).unwrap();
    let waits = spans_of(&trace, Kind::WaitLock);
    assert_eq!((trace.inputs.list().len(), waits.len(), waits[0].track), (1, 2, waits[1].track));
}
