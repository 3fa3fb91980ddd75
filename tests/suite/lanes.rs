//! The timeline's queries against the plain list of a trace's spans.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use tracedive::analysis::lanes::{
    Direction, Grid, Item, Lane, LaneCells, Outline, Raster, Seeker, SliceSums, SpanSearch, StateSet,
};
use tracedive::engine::{Inputs, Options, Preview, Trace};
use tracedive::model::{InputId, Kind, Nanos, Progress, Span, TimeRange, Track, TrackClass};
use tracedive::source::Source;

use crate::binary::DEMO;
use crate::support::{on_threads, seeded, try_open, window};

static DEMO_SPANS: LazyLock<(Trace, Vec<Span>)> = LazyLock::new(|| {
    let trace = try_open(DEMO, Some(40_000)).unwrap();
    let mut spans = window(&trace, TimeRange::ALL, |_| true);
    spans.sort();
    (trace, spans)
});

const LANES: [Lane; 6] = [
    Lane::States(Track::thread(6)),
    Lane::Runs(Track::processor(1)),
    Lane::StateCount(InputId::FIRST, StateSet::Runnable),
    Lane::StateCount(InputId::FIRST, StateSet::Blocked),
    Lane::StateCount(InputId::FIRST, StateSet::All),
    Lane::Global(InputId::FIRST, Kind::Pause),
];

/// Every lane that is made from the first pass's sums equals that of a replay. Returns how many slices have sums.
pub fn assert_sums_match(inputs: &Arc<Inputs>, cell: Nanos) -> usize {
    let (sums, progress) = (SliceSums::new(inputs, cell), Progress::default());
    let trace = inputs.replay_showing(&Preview::new(inputs.extent()), Some(&sums), &progress).unwrap();
    let (mut lanes, mut seen) = (Vec::new(), HashSet::new());
    for section in Outline::new(&trace).0 {
        let own = section.items().flat_map(|item| item.lanes(&trace));
        for lane in own.chain([Lane::Group(section.input, section.group())]) {
            lanes.extend((SliceSums::serves(lane) && seen.insert(lane)).then_some(lane));
        }
    }
    // Which of very many long calls are shaded depends on the order in which workers meet them.
    let (summed, replayed) = on_threads(1, || {
        (
            Raster::from_sums(&trace, &lanes, &sums, &progress),
            Raster::new(&trace, &lanes, sums.grid(), &progress),
        )
    });
    let rasters = [summed.unwrap(), replayed.unwrap()];
    for lane in lanes {
        let [summed, replayed] =
            rasters.each_ref().map(|raster| LaneCells::new(raster, lane, sums.grid()).unwrap());
        assert_eq!(summed, replayed, "{lane:?}");
    }
    (0..inputs.meta.slices.len()).filter(|&slice| sums.has(slice)).count()
}

fn scan(bytes: &[u8], slice_bytes: usize, memory: usize) -> Arc<Inputs> {
    let options = Options { slice_bytes: Some(slice_bytes), memory, ..Options::default() };
    Inputs::scan(Arc::new(Source::from_bytes(bytes.to_vec())), &options, &Progress::default()).unwrap()
}

#[test]
fn slices_whose_sums_would_be_too_large_are_replayed() {
    let inputs = scan(DEMO, 20_000, 1 << 20);
    let counts = [1, 4, 16, 64, 256].map(|millis| assert_sums_match(&inputs, millis * 1_000_000));
    assert!(counts.iter().any(|count| (1..inputs.meta.slices.len()).contains(count)), "{counts:?}");
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn sums_equal_a_replay_at_any_width(cells in 1..900i64, slice_bytes in 10_000..400_000usize) {
        let inputs = scan(DEMO, slice_bytes, Options::default().memory);
        prop_assert_eq!(assert_sums_match(&inputs, inputs.extent().end / cells), inputs.meta.slices.len());
    }

    #[test]
    fn sums_equal_a_replay_where_calls_are_too_many_to_keep(lengths in prop::collection::vec(1..60usize, 700)) {
        let call = |thread, start, length| format!(r#"{{"ph":"X","pid":1,"tid":{thread},"ts":{start},"dur":{length},"name":"f"}}"#);
        let nested = |(at, length)| (0..6).rev().map(move |depth| call(0, at * 80 + depth, length + 12 - 2 * depth));
        let events: Vec<String> = lengths.into_iter().enumerate().flat_map(nested).chain((1..64).map(|thread| call(thread, 0, 1))).collect();
        let inputs = scan(format!("[{}]", events.join(",")).as_bytes(), 30_000, Options::default().memory);
        prop_assert_eq!(assert_sums_match(&inputs, 20_000), inputs.meta.slices.len());
    }

    #[test]
    fn cells_hold_exactly_the_time_of_their_spans(start in 0..2_900_000_000i64, power in 3..8u32, threads in 1..4usize) {
        let (trace, spans) = &*DEMO_SPANS;
        let (cell, end) = (4 * 10i64.pow(power), trace.extent().end);
        let screen = Grid::over(TimeRange::new(start, start + 40 * cell), cell, end);
        let fine = Grid::over(screen.range().padded(cell), cell / 4, end);
        let raster = on_threads(threads, || Raster::new(trace, &LANES, fine, &Progress::default()).unwrap());
        for lane in LANES {
            let held: Vec<&Span> = spans.iter().filter(|span| lane.holds(span) && span.range().touches(screen.range())).collect();
            for (column, found) in LaneCells::new(&raster, lane, screen).unwrap().row(0, screen).iter().enumerate() {
                let inside = |span: &Span| span.range().intersection(screen.cell_range(column)).duration();
                let time: Nanos = [Kind::Running, Kind::Runnable, Kind::Syscall, Kind::WaitOther].iter().map(|&kind| found.time(kind)).sum();
                prop_assert_eq!(time, held.iter().map(|span| inside(span)).sum::<Nanos>(), "{:?} column {}", lane, column);
                let longest = held.iter().filter(|span| inside(span) > 0).map(|span| span.duration()).max();
                prop_assert_eq!(found.longest().map(Span::duration).filter(|&length| length > 0), longest);
            }
        }
    }

    #[test]
    fn stepping_through_a_lane_misses_no_span(share in 0.0..1.0f64, lane in prop::sample::select(&LANES[..])) {
        let (trace, spans) = &*DEMO_SPANS;
        let held: Vec<Span> = spans.iter().copied().filter(|span| lane.holds(span)).collect();
        let at = (share * held.len() as f64) as usize;
        let step = |direction| Seeker { trace, progress: &Progress::default() }.neighbour(lane, (Some(held[at]), 0), direction).unwrap();
        prop_assert_eq!(step(Direction::Forward), held.get(at + 1).copied());
        prop_assert_eq!(step(Direction::Backward), at.checked_sub(1).map(|before| held[before]));
    }
}

#[test]
fn a_short_span_beside_a_long_one_is_not_drawn_below_it() {
    let events = br#"[{"ph":"X","pid":1,"tid":1,"ts":0,"dur":58,"name":"long"},
        {"ph":"X","pid":1,"tid":1,"ts":58.5,"dur":1,"name":"beside"}]"#;
    let (trace, lane) = (try_open(events, None).unwrap(), Lane::Spans(Track::thread(1)));
    let grid = Grid::over(trace.extent(), 10_000, trace.extent().end);
    let raster = Raster::new(&trace, &[lane], grid, &Progress::default()).unwrap();
    assert_eq!(LaneCells::new(&raster, lane, grid).unwrap().rows(), 1);
}

#[test]
fn a_search_visits_every_match_and_wraps() {
    let (trace, spans) = &*DEMO_SPANS;
    let expected: Vec<Span> = spans
        .iter()
        .copied()
        .filter(|span| span.kind == Kind::WaitLock && span.duration() >= 100_000_000)
        .collect();
    assert!(expected.len() >= 6);
    let (search, mut current) = (SpanSearch::new(trace, &"Lock >100ms".parse().unwrap()), None);
    for (wrapped, span) in expected.iter().map(|span| (false, span)).chain([(true, &expected[0])]) {
        let found = search
            .find(Seeker { trace, progress: &Progress::default() }, (current, 0), Direction::Forward)
            .unwrap();
        assert_eq!(found, Some((*span, wrapped)));
        current = Some(*span);
    }
}

#[test]
fn the_outline_lists_every_thread_once_and_the_runtime_last() {
    let trace = &DEMO_SPANS.0;
    let Outline(sections) = Outline::new(trace);
    let mut listed: Vec<Track> = sections
        .iter()
        .flat_map(|section| section.items())
        .map(Item::track)
        .filter(|track| track.is(TrackClass::Thread))
        .collect();
    listed.sort();
    assert!(listed.into_iter().eq(trace.tracks.threads_in(TimeRange::ALL).map(|info| info.track)));
    assert!(sections.is_sorted_by_key(|section| section.is_background));
    let collector =
        sections.iter().find(|section| &*trace.symbols().text(section.group()) == "runtime.gcBgMarkWorker");
    assert!(collector.unwrap().is_background);
}
