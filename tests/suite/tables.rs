//! Tables, profiles, the event list and minimum mutator utilization, each against a slow sum.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use serde_json::json;
use tracedive::analysis::flame::Flame;
use tracedive::analysis::instances::SpanOrder;
use tracedive::analysis::listing::{self, Class, List};
use tracedive::analysis::mmu::Mmu;
use tracedive::analysis::profile::{Profile, ProfileKind};
use tracedive::analysis::tables::{Row, Table, TableKind};
use tracedive::engine::{Inputs, Options, Trace};
use tracedive::model::{Flags, Kind, Nanos, Progress, Span, TimeRange};
use tracedive::query::Query;
use tracedive::source::Source;

use crate::binary::DEMO;
use crate::support::{on_threads, open, seeded, try_open, window};

/// The demo, read once in one go, and all its spans.
static WHOLE_DEMO: LazyLock<(Trace, Vec<Span>)> = LazyLock::new(|| {
    let trace = open(DEMO);
    let spans = all_spans(&trace);
    (trace, spans)
});

fn all_spans(trace: &Trace) -> Vec<Span> {
    window(trace, TimeRange::ALL, |_| true)
}

fn table(trace: &Trace, kind: TableKind, range: TimeRange) -> Table {
    Table::new(trace, kind, range, &Progress::default()).unwrap()
}

fn total(profile: &Profile) -> i64 {
    profile.stacks().map(|node| node.weight).sum()
}

fn profile(trace: &Trace, kind: ProfileKind, range: TimeRange) -> Profile {
    Profile::new(trace, kind, range, &Progress::default()).unwrap()
}

/// Start and length, as shares of the trace.
fn ranges() -> impl Strategy<Value = (f64, f64)> {
    prop_oneof![1 => Just((0.0, 1.0)), 4 => (0.0..0.9f64, (0.2..1.0f64).prop_map(|share| share.powi(3)))]
}

fn range_of(trace: &Trace, (start, length): (f64, f64)) -> TimeRange {
    let at = |share: f64| (trace.extent().end as f64 * share.min(1.0)) as Nanos;
    TimeRange::new(at(start), at(start + length))
}

fn clipped(span: &Span, range: TimeRange) -> Nanos {
    span.range().intersection(range).duration()
}

/// Nested calls on a few threads, some left open, and among them complete events that overlap freely.
fn call_traces() -> impl Strategy<Value = String> {
    let step = (0..3u32, 0..10u32, 0..4u32, 0..4u64, 0..60u64);
    prop::collection::vec(step, 5..200).prop_map(|steps| {
        let (mut time, mut depths) = (0, [0; 3]);
        let event = |(thread, choice, name, gap, length): (u32, u32, u32, u64, u64)| {
            time += gap;
            let depth = &mut depths[thread as usize];
            let mut event =
                json!({"name": format!("f{name}"), "ph": "B", "ts": time, "pid": 1, "tid": thread});
            match choice {
                0..2 => (event["ph"], event["dur"]) = ("X".into(), length.into()),
                2..6 if *depth > 0 => {
                    *depth -= 1;
                    event = json!({"ph": "E", "ts": time, "pid": 1, "tid": thread});
                }
                _ => *depth += 1,
            }
            event.to_string()
        };
        format!("[\n{}\n]", steps.into_iter().map(event).collect::<Vec<_>>().join(",\n"))
    })
}

fn open_with(bytes: &[u8], slices: usize, memory: usize) -> Trace {
    let options = Options { slice_bytes: Some(bytes.len() / slices + 1), memory, ..Options::default() };
    let (source, progress) = (Arc::new(Source::from_bytes(bytes.to_vec())), Progress::default());
    Inputs::scan(source, &options, &progress).unwrap().replay(&progress).unwrap()
}

/// Self time by call path, outermost name first, by comparing every span with every other.
fn naive_paths(trace: &Trace, range: TimeRange) -> BTreeMap<Vec<String>, Nanos> {
    let spans: Vec<Span> = all_spans(trace).into_iter().filter(|span| span.kind == Kind::Span).collect();
    let parent = |child: usize| {
        (0..child)
            .rfind(|&other| spans[other].track == spans[child].track && spans[other].end >= spans[child].end)
    };
    let parents: Vec<Option<usize>> = (0..spans.len()).map(parent).collect();
    let mut paths = BTreeMap::new();
    for (index, span) in spans.iter().enumerate() {
        let children = spans.iter().zip(&parents).filter(|(_, parent)| **parent == Some(index));
        let own = clipped(span, range) - children.map(|(child, _)| clipped(child, range)).sum::<Nanos>();
        let ancestry = std::iter::successors(Some(index), |&at| parents[at]);
        let mut path: Vec<_> = ancestry.map(|at| trace.symbols().text(spans[at].label).to_string()).collect();
        path.reverse();
        if own > 0 {
            *paths.entry(path).or_default() += own;
        }
    }
    paths
}

fn flame_paths(trace: &Trace, flame: &Flame) -> BTreeMap<Vec<String>, Nanos> {
    let path = |bar| {
        flame.path(bar).into_iter().map(|function| trace.symbols().text(function).to_string()).collect()
    };
    (0..flame.bars.len())
        .filter(|&bar| flame.bars[bar].own > 0)
        .map(|bar| (path(bar), flame.bars[bar].own))
        .collect()
}

/// `spans` may be from another reading of the same file.
fn assert_table_adds_up(trace: &Trace, kind: TableKind, range: TimeRange, spans: &[Span]) {
    let counts = kind.counts(trace);
    let spans = spans.iter().filter(|span| counts(span.kind) && span.range().overlaps(range));
    let (cut, finished): (Vec<&Span>, Vec<&Span>) = spans.partition(|span| span.is_unfinished());
    let time = |spans: &[&Span]| spans.iter().map(|span| clipped(span, range)).sum::<Nanos>();
    let mut lengths: Vec<Nanos> = finished.iter().map(|span| span.duration()).collect();
    lengths.sort_unstable();

    let table = table(trace, kind, range);
    let Row { stats: all, total: all_total, .. } = Row::merged(table.rows(trace));
    let is_by_thread = matches!(kind, TableKind::Groups | TableKind::Threads);
    let total = time(&finished) + if is_by_thread { time(&cut) } else { 0 };
    assert_eq!(
        (all.count(), all_total, all.max(), all.unfinished(), all.unfinished_total()),
        (finished.len() as u64, total, lengths.last().copied().unwrap_or(0), cut.len() as u64, time(&cut)),
        "{kind:?} in {range:?}"
    );
    for (share, found) in
        [0.5, 0.99].map(|share| (share, all.quantile(share))).into_iter().filter(|_| !lengths.is_empty())
    {
        let exact = lengths[(lengths.len() as f64 * share).ceil() as usize - 1];
        assert!((found - exact).abs() <= exact / 50, "{kind:?}: {found} for {exact}");
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn go_tables_agree_with_a_sum_over_all_spans(threads in 1..4usize, slices in 1..60usize, shares in ranges()) {
        let (whole, spans) = &*WHOLE_DEMO;
        let range = range_of(whole, shares);
        on_threads(threads, || {
            let trace = try_open(DEMO, Some(DEMO.len() / slices)).unwrap();
            TableKind::ALL.into_iter().filter(|kind| kind.can_be_grouped()).for_each(|kind| assert_table_adds_up(&trace, kind, range, spans));

            let mut expected = BTreeMap::<Arc<str>, [Nanos; 3]>::new();
            for span in spans.iter().filter(|span| clipped(span, range) > 0) {
                if let Some(at) = [Kind::Running, Kind::Runnable, Kind::Syscall].iter().position(|&kind| kind == span.kind) {
                    let group = whole.symbols().text(whole.tracks.facts(span.track).group);
                    expected.entry(group).or_default()[at] += clipped(span, range);
                }
            }
            let groups = table(&trace, TableKind::Groups, range);
            let groups = groups.rows(&trace).map(|row| (row.name, [row.total, row.states.runnable, row.states.syscall]));
            assert_eq!(groups.filter(|(_, times)| *times != [0; 3]).collect::<BTreeMap<_, _>>(), expected);
        });
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn self_time_and_call_paths_agree_with_naive_nesting(json in call_traces(), slices in 1..30usize, shares in ranges()) {
        let (whole, trace) = (open(json.as_bytes()), open_with(json.as_bytes(), slices, Options::default().memory));
        let range = range_of(&whole, shares);
        let expected = naive_paths(&whole, range);
        let flame = Flame::new(profile(&trace, ProfileKind::Cpu, range));
        prop_assert_eq!(&flame_paths(&trace, &flame), &expected);

        assert_table_adds_up(&trace, TableKind::Spans, range, &all_spans(&whole));
        for row in table(&trace, TableKind::Spans, range).rows(&trace) {
            let with = |holds: &dyn Fn(&Vec<String>) -> bool| -> Nanos {
                expected.iter().filter(|(path, _)| holds(path)).map(|(_, own)| own).sum()
            };
            prop_assert_eq!(row.own, with(&|path| path[path.len() - 1] == *row.name));
            let Some(bar) = flame.heaviest_of(trace.symbols().label(&row.name)) else { continue };
            let found = flame.neighbours(trace.symbols(), bar);
            let sum = |list: &[(_, i64)]| list.iter().map(|(_, weight)| weight).sum::<i64>();
            let total = with(&|path| path.iter().any(|name| *name == *row.name));
            prop_assert_eq!([found.total, sum(&found.callers), sum(&found.callees) + row.own], [total; 3]);
            prop_assert_eq!(flame.search(trace.symbols(), &row.name.to_uppercase()).total, total);
        }
    }

    #[test]
    fn a_page_is_a_stretch_of_the_sorted_list(
        json in call_traces(), slices in 1..30usize, shares in ranges(), at in 0.0..1.0f64, reach in 1..12usize,
        text in prop::sample::select(vec!["", "F1"]),
    ) {
        let trace = std::sync::Arc::new(open_with(json.as_bytes(), slices, Options::default().memory));
        let subset = text.parse::<Query>().unwrap().into();
        let query = List { range: range_of(&trace, shares), class: Class::All, subset, order: SpanOrder::Start };
        let mut list = all_spans(&trace);
        list.retain(|span| span.range().overlaps(query.range));
        list.retain(|span| text.is_empty() || &*trace.symbols().text(span.label) == "f1");
        list.sort_by(|a, b| listing::compare(&trace, a, b));
        let time = range_of(&trace, (at, 0.0)).start;
        let page = listing::page(&trace, &query, listing::place_at(time), reach, &Progress::default()).unwrap();
        let (earlier, later) = list.split_at(list.partition_point(|span| span.start < time));
        prop_assert_eq!(&page.spans[..page.before], &earlier[earlier.len().saturating_sub(reach)..]);
        prop_assert_eq!(&page.spans[page.before..], &later[..later.len().min(reach)]);
        prop_assert_eq!((page.has_earlier, page.has_later), (earlier.len() > reach, later.len() > reach));
    }
}

fn events(events: impl Iterator<Item = serde_json::Value>) -> Vec<u8> {
    format!("[\n{}\n]", events.map(|event| event.to_string()).collect::<Vec<_>>().join(",\n")).into_bytes()
}

/// Each call lasts from its depth to that far before the end.
fn deep_calls(depth: u64) -> Vec<u8> {
    events((0..2 * depth).map(|time| match time < depth {
        true => json!({"name": format!("f{time}"), "ph": "B", "ts": time, "pid": 1, "tid": 1}),
        false => json!({"ph": "E", "ts": time, "pid": 1, "tid": 1}),
    }))
}

#[test]
fn ten_thousand_calls_deep_is_no_trouble() {
    let trace = open_with(&deep_calls(10_000), 9, Options::default().memory);
    let flame = Flame::new(profile(&trace, ProfileKind::Cpu, trace.extent()));
    assert_eq!((flame.bars[10_000].depth(), flame.total()), (10_000, trace.extent().end));
    assert_eq!(flame.find(&flame.path(10_000)), 10_000);
}

#[test]
fn little_memory_changes_no_self_time() {
    let figures = |memory| {
        let trace = open_with(&deep_calls(300), 20, memory);
        let tables = [TableKind::Spans, TableKind::Threads].map(|kind| table(&trace, kind, trace.extent()));
        let rows = tables
            .iter()
            .flat_map(|table| table.rows(&trace))
            .map(|row| (row.stats.count(), row.total, row.own));
        let calls = profile(&trace, ProfileKind::Spans, trace.extent());
        (rows.collect::<Vec<_>>(), calls.stacks().map(|node| (node.count, node.weight)).collect::<Vec<_>>())
    };
    // The first holds a few dozen of the spans that cross slices at a time.
    assert_eq!(figures(40_000), figures(Options::default().memory));
}

#[test]
fn too_many_call_paths_are_merged_into_their_callers() {
    let call = |name: u64, start: u64, length: u64| json!({"name": format!("f{name}"), "ph": "X", "ts": start, "dur": length, "pid": 1, "tid": 1});
    let bytes = events((0..900).flat_map(|n| [call(n % 30, n * 10, 9), call(n / 30, n * 10 + 1, 2)]));
    let [exact, merged] = [Options::default().memory, 200 * 256].map(|memory| {
        let trace = open_with(&bytes, 5, memory);
        profile(&trace, ProfileKind::Spans, trace.extent())
    });
    assert_eq!((exact.stacks().count(), exact.merged_below), (930, None));
    assert_eq!((merged.stacks().count(), total(&merged)), (30, total(&exact)));
    assert!(merged.merged_below.is_some_and(|shortest| shortest > 2000));
}

#[test]
fn profiles_weigh_what_the_tables_total() {
    let (trace, spans) = &*WHOLE_DEMO;
    let range = range_of(trace, (0.45, 0.1));
    let all = |kind| {
        let table = table(trace, kind, range);
        Row::merged(table.rows(trace))
    };
    let weight = |kind| total(&profile(trace, kind, range));
    assert_eq!(weight(ProfileKind::OffCpu), all(TableKind::Waits).total);
    assert_eq!(weight(ProfileKind::Sched), all(TableKind::Sched).total);
    assert_eq!(weight(ProfileKind::Syscall), all(TableKind::Syscalls).total);
    assert_eq!(weight(ProfileKind::Runs), all(TableKind::Runs).total);
    assert_eq!(weight(ProfileKind::Spans), all(TableKind::Spans).own);
    let states = spans.iter().filter(|span| span.kind.is_state());
    assert_eq!(weight(ProfileKind::Wall), states.map(|span| clipped(span, range)).sum::<Nanos>());
}

#[test]
fn utilization_is_that_of_the_worst_window() {
    let (whole, spans) = &*WHOLE_DEMO;
    let of = |kind| spans.iter().filter(move |span| span.kind == kind);
    let mut taken: Vec<TimeRange> = Vec::new();
    let assists: Vec<&Span> = of(Kind::Assist).collect();
    for run in of(Kind::Running).filter(|run| !run.flags.contains(Flags::GC_IDLE_WORKER)) {
        let own_assists = assists.iter().filter(|assist| assist.track == run.track);
        match run.flags.contains(Flags::GC_WORKER) {
            true => taken.push(run.range()),
            false => taken.extend(own_assists.map(|assist| assist.range().intersection(run.range()))),
        }
    }
    taken.retain(|range| range.duration() > 0);
    let pauses: Vec<TimeRange> = of(Kind::Pause).map(Span::range).collect();

    let range = assists[0].range().padded(1_000_000).intersection(whole.extent());
    let mmu = Mmu::new(&try_open(DEMO, Some(5000)).unwrap(), range, &Progress::default()).unwrap();
    let utilization = |window: TimeRange| {
        let clip = |it: &TimeRange| it.intersection(window);
        let paused: Nanos = pauses.iter().map(|pause| clip(pause).duration()).sum();
        let unpaused = |it: TimeRange| {
            it.duration() - pauses.iter().map(|pause| pause.intersection(it).duration()).sum::<Nanos>()
        };
        let worked: Nanos = taken.iter().map(clip).filter(|it| it.duration() > 0).map(unpaused).sum();
        1.0 - (paused as f64 + worked as f64 / f64::from(mmu.processors)) / window.duration() as f64
    };
    assert!(
        mmu.windows.len() > 3 && mmu.windows.iter().any(|window| (0.1..0.9).contains(&window.utilization))
    );
    for window in &mmu.windows {
        let (length, error) =
            (window.range.duration(), 2.0 * mmu.resolution as f64 / window.range.duration() as f64);
        assert!((window.utilization - utilization(window.range)).abs() <= error, "{window:?}");
        for start in (range.start..=range.end - length).step_by(7919) {
            assert!(utilization(TimeRange::new(start, start + length)) >= window.utilization - error);
        }
    }
}
