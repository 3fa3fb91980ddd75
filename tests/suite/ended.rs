//! Traces in which many threads come and go. Every answer is the same whether or not those that have ended
//! are moved out of memory.

use std::sync::Arc;

use proptest::prelude::*;
use tracedive::analysis::lanes::{Item, Outline};
use tracedive::analysis::tables::{Table, TableKind};
use tracedive::analysis::{findings, select};
use tracedive::engine::{Inputs, Options, Trace};
use tracedive::export::chrome;
use tracedive::model::{DEFAULT_MEMORY, Progress, TimeRange, Track, TrackClass};
use tracedive::query::{Filter, Query};
use tracedive::source::Source;

use crate::go::program::{FIRST_TICKS, NANOS_PER_TICK, Op, Program, Step};
use crate::go::{assert_matches_program, writer};
use crate::support::{Seen, on_threads, readings, seeded, spans_in};

fn programs() -> impl Strategy<Value = Program> {
    prop::collection::vec(any::<(u8, u8, u8)>(), 5000..9000).prop_map(|it| Program::of_short_goroutines(&it))
}

fn open_within(bytes: &[u8], memory: usize, slice_bytes: usize) -> Trace {
    let options = Options { memory, slice_bytes: Some(slice_bytes), ..Options::default() };
    let (source, progress) = (Arc::new(Source::from_bytes(bytes.to_vec())), Progress::default());
    Inputs::scan(source, &options, &progress).unwrap().replay(&progress).unwrap()
}

/// A kernel's trace of a shell that runs `count` commands, one after another.
pub fn commands(count: usize) -> Vec<u8> {
    let switch = |micros: usize, (name, pid), state, (next_name, next_pid)| {
        format!(
            "{name}-{pid} [000] {}.{:06}: sched_switch: prev_comm={name} prev_pid={pid} prev_prio=120 \
             prev_state={state} ==> next_comm={next_name} next_pid={next_pid} next_prio=120\n",
            1 + micros / 1_000_000,
            micros % 1_000_000,
        )
    };
    let run = |n: usize| {
        let (shell, command) = (("sh", 1), (["ls", "cat", "cc"][n % 3], 2 + n));
        switch(n * 50, shell, 'S', command) + &switch(n * 50 + 1 + n * 7 % 40, command, 'X', shell)
    };
    (0..count).map(run).collect::<String>().into()
}

/// The rows of each section in a range, in any order, and how many members it has.
fn listed(trace: &Trace, Outline(sections): &Outline, range: TimeRange) -> Vec<String> {
    let describe = |section: &tracedive::analysis::lanes::Section| {
        let indices = || section.listed_in(trace, 0..section.len(), range);
        assert!(indices().rev().eq(indices().collect::<Vec<_>>().into_iter().rev()));
        assert!(indices().all(|index| section.index_of(section.item(index)) == Some(index)));
        let mut tracks: Vec<Track> = indices().map(|index| section.item(index)).map(Item::track).collect();
        tracks.sort();
        let group = trace.symbols().text(section.group());
        format!("{group} {} {} {} {tracks:?}", section.len(), section.running, section.is_background)
    };
    sections.iter().map(describe).collect()
}

/// All that depends on the list of tracks, as text.
fn answers(trace: &Trace, range: TimeRange, filter: &str) -> Vec<String> {
    let (progress, symbols) = (&Progress::default(), trace.symbols());
    let mut answers = Vec::new();
    for info in trace.tracks.iter(Track::ALL) {
        assert_eq!(trace.tracks.facts(info.track), info.facts);
        let (name, group) = (trace.track_name(info.track), symbols.text(info.facts.group));
        answers
            .push(format!("{name} {group} {:?} {} {:?}", info.facts.lifetime, info.facts.kinds, info.usage));
    }
    let (outline, query) = (Outline::new(trace), filter.parse::<Query>().unwrap());
    let filtered = Filter::new(trace, &query).apply(trace);
    let last = trace.tracks.iter(Track::all_of(TrackClass::Thread)).last().unwrap().track;
    assert_eq!(select::by_id(trace, &trace.track_name(last).id), Some(select::Selected::Track(last)));
    for range in [trace.extent(), range] {
        let totals = trace.totals(range, progress).unwrap();
        assert_eq!(totals.threads, trace.tracks.threads_in(range).count() as u64);
        answers.push(serde_json::json!(trace.inputs.metrics(&totals.named(symbols))).to_string());
        answers.push(
            serde_json::json!(findings::find(trace, range, Default::default(), progress).unwrap())
                .to_string(),
        );
        for kind in [TableKind::Threads, TableKind::Groups, TableKind::Requests] {
            let table = Table::new(trace, kind, range, progress).unwrap();
            let mut rows: Vec<_> =
                table.rows(trace).map(|it| format!("{} {} {:?}", it.name, it.total, it.states)).collect();
            rows.sort();
            answers.extend(rows);
        }
        answers.extend(listed(trace, &outline, range));
        answers.extend(listed(trace, &outline.with_spans(&filtered, progress).unwrap(), range));
        answers.extend(spans_in(&filtered, range).iter().map(|span: &Seen| format!("{span:?}")));
    }
    let mut exported = Vec::new();
    chrome::write(trace, range, &mut exported, progress).unwrap();
    answers.push(String::from_utf8(exported).unwrap());
    answers
}

fn assert_same_answers(bytes: &[u8], slices: usize, threads: usize, (from, to): (f64, f64), filter: &str) {
    let [plain, packed] = [DEFAULT_MEMORY, 64 << 10]
        .map(|memory| on_threads(threads, || open_within(bytes, memory, bytes.len() / slices)));
    assert!(packed.tracks.is_packed() && !plain.tracks.is_packed());
    let at = |share: f64| (plain.extent().end as f64 * share) as i64;
    let range = TimeRange::new(at(from), at(from + to));
    let (expected, found) = (answers(&plain, range, filter), answers(&packed, range, filter));
    for position in 0..found.len().max(expected.len()) {
        assert_eq!(found.get(position), expected.get(position));
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn short_goroutines_give_the_programs_spans(program in programs(), reading in readings(), is_old: bool) {
        let bytes = if is_old { writer::v1_trace(&program.steps, 400, 0) } else { writer::v2_trace(&program.steps, 400, 6000) };
        // Few slices, so that each has enough exits for slots to be reused.
        assert_matches_program(&program, &bytes, &crate::support::Reading { slices: 1 + reading.slices % 3, ..reading });
    }

    #[test]
    fn ended_goroutines_give_the_same_answers(
        program in programs(), slices in 1..60usize, threads in 1..4usize, window in (0.0..0.7f64, 0.0..0.3f64),
    ) {
        let bytes = writer::v2_trace(&program.steps, 400, 3000);
        assert_same_answers(&bytes, slices, threads, window, "thread~7");
    }

    #[test]
    fn exited_processes_give_the_same_answers(
        count in 600..1500usize, slices in 1..900usize, threads in 1..4usize, window in (0.0..0.7f64, 0.0..0.3f64),
    ) {
        assert_same_answers(&commands(count), slices, threads, window, "group=cat");
    }
}

/// So many end in the one slice that they are packed while it is being replayed.
#[test]
fn a_slice_may_end_any_number_of_goroutines() {
    const COUNT: u64 = 20_000;
    let life = |id| [(0, 1, Op::Create(id)), (1, 0, Op::Start(id)), (1, id, Op::End)];
    let step = |(number, (processor, goroutine, op)): (u64, _)| Step {
        ticks: FIRST_TICKS + 10 * number,
        processor,
        goroutine,
        op,
    };
    let steps: Vec<Step> = (1..).zip((100..100 + COUNT).flat_map(life)).map(step).collect();
    let trace = open_within(&writer::v2_trace(&steps, 4000, usize::MAX / 2), 1 << 20, usize::MAX / 4);
    assert!(trace.tracks.is_packed());
    let tick = 10 * NANOS_PER_TICK;
    let short = trace.tracks.iter(Track::thread(100)..Track::thread(100 + COUNT));
    let figures = short.map(|info| (info.facts.lifetime.duration(), info.usage.running.total()));
    assert_eq!(figures.collect::<Vec<_>>(), [(2 * tick, tick); COUNT as usize]);
    let half = TimeRange::new(0, trace.tracks.facts(Track::thread(100 + COUNT / 2)).lifetime.start);
    let usage = trace.totals(half, &Progress::default()).unwrap().usage;
    let ran =
        usage.iter(Track::thread(100)..Track::thread(100 + COUNT)).map(|info| info.usage.running.total());
    assert_eq!(ran.sum::<i64>(), tick * COUNT as i64 / 2);
}
