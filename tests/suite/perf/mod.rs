//! perf.data and the text of `perf script`, written from programs whose spans are known.

mod data;
mod program;
mod script;
mod symbols;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use tracedive::engine::Trace;
use tracedive::model::{Flags, Kind, Nanos, Progress, TimeRange, Track};

use self::data::{Style, WALL, styles};
use self::program::{CODE, Event, PID, Program, START, What, programs};
use crate::support::{
    Seen, assert_survives, assert_windows_match, damages, open, readings, seeded, spans_in, spans_of,
    try_open,
};

#[derive(Clone, Copy, Debug)]
enum Form {
    Data(Style),
    Script { is_long: bool },
}

impl Form {
    fn write(self, events: &[Event]) -> Vec<u8> {
        match self {
            Self::Data(style) => style.write(events),
            Self::Script { is_long } => script::write(events, is_long),
        }
    }
}

fn forms() -> impl Strategy<Value = Form> {
    prop_oneof![3 => styles().prop_map(Form::Data), 1 => any::<bool>().prop_map(|is_long| Form::Script { is_long })]
}

/// A recording with every kind of event.
pub fn sample() -> Vec<u8> {
    let is_full = |it: &Program| it.recorded.tracepoints && it.recorded.wait_stacks && it.events.len() > 100;
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let program = programs().prop_filter("", is_full).new_tree(&mut runner).unwrap().current();
    Style { is_pipe: true, ..Style::plain() }.write(&program.events)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let seed = |_| {
        let (program, form) = (programs(), forms()).new_tree(&mut runner).unwrap().current();
        let events = &program.events[..program.events.len().min(40)];
        [form.write(events), script::write(events, true)]
    };
    (0..6).flat_map(seed).collect()
}

/// The functions of each sample, innermost first.
fn stacks(trace: &Trace) -> Vec<String> {
    spans_of(trace, Kind::Sample).iter().map(|sample| sample.stack.join(" ")).collect()
}

fn metrics(trace: &Trace) -> serde_json::Value {
    let totals = trace.totals(trace.extent(), &Progress::default()).unwrap();
    serde_json::to_value(trace.inputs.metrics(&totals.named(trace.symbols()))).unwrap()
}

/// Compares a trace with what is known of the program.
fn assert_is_right(trace: &Trace, program: &Program, form: Form) {
    let origin = program.events.iter().find(|event| event.is_counted()).unwrap().time;
    let at = |time: u64| (time - origin) as Nanos;
    // Where `sched_switch` makes the states, threads go by the ids that it has.
    let by_tracepoints = program.recorded.tracepoints && !program.recorded.switch_records;
    let namespace = if let (Form::Data(style), true) = (form, by_tracepoints) { style.namespace } else { 0 };
    let thread = |tid: u32| Track::thread((tid + namespace).into());
    let named = |stack: &[u64]| stack.iter().map(|at| format!("[vdso]+{:#x}", at - CODE)).collect::<Vec<_>>();
    let all = spans_in(trace, TimeRange::ALL);
    let of_kind = |kind| all.iter().filter(move |span: &&Seen| span.kind == kind);

    let samples = program.events.iter().filter_map(|event| match event.what {
        What::Sample { period } => Some((at(event.time), period, named(&event.stack))),
        _ => None,
    });
    let seen = of_kind(Kind::Sample).map(|span| (span.start, span.values.0, span.stack.clone()));
    assert_eq!(seen.collect::<Vec<_>>(), samples.collect::<Vec<_>>());

    let mut runs: Vec<_> =
        program.runs.iter().map(|&(tid, from, to)| (at(from), at(to), thread(tid))).collect();
    runs.sort();
    let seen =
        of_kind(Kind::Running).filter(|run| run.flags.is_empty()).map(|run| (run.start, run.end, run.track));
    assert_eq!(seen.collect::<Vec<_>>(), runs);

    let waits = program.waits.iter().map(|(tid, from, stack)| (at(*from), thread(*tid), named(stack)));
    let seen = of_kind(Kind::WaitOther).map(|wait| (wait.start, wait.track, wait.stack.clone()));
    assert_eq!(seen.collect::<Vec<_>>(), waits.collect::<Vec<_>>());

    let wake_ups =
        program.wake_ups.iter().map(|&(woken, time, waker)| (at(time), thread(woken), thread(waker)));
    let seen =
        of_kind(Kind::Runnable).filter(|it| it.peer != Track::NONE).map(|it| (it.start, it.track, it.peer));
    assert_eq!(seen.collect::<Vec<_>>(), wake_ups.collect::<Vec<_>>());
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn every_form_gives_the_programs_samples_runs_waits_and_wakers(program in programs(), form in forms()) {
        let trace = open(&form.write(&program.events));
        assert_is_right(&trace, &program, form);
        prop_assert_eq!(trace.warnings.sentences(), [""; 0]);
        let mut listed = 0;
        trace.inputs.raw_events(&Progress::default(), |_| {
            listed += 1;
            std::ops::ControlFlow::Continue(())
        });
        let counted: u64 = trace.totals(trace.extent(), &Progress::default()).unwrap().event_counts.values().sum();
        let expected = program.events.iter().filter(|event| event.is_counted()).count() as u64;
        prop_assert_eq!((listed, counted), (expected, expected));
    }

    #[test]
    fn any_window_equals_the_full_replay_also_after_losses(
        mut program in programs(),
        losses in prop::collection::vec((any::<prop::sample::Index>(), 1..9usize), 0..3),
        form in forms(),
        is_one_process: bool,
        reading in readings(),
    ) {
        program.lose(&losses);
        if is_one_process {
            program.leave_out_idle();
        }
        let bytes = form.write(&program.events);
        if try_open(&bytes, None).is_ok_and(|trace| !spans_in(&trace, TimeRange::ALL).is_empty()) {
            assert_windows_match(&bytes, &reading);
        }
    }

    #[test]
    fn damage_is_survived(program in programs(), form in forms(), damage in damages()) {
        assert_survives(&form.write(&program.events), &damage);
    }
}

fn ten_samples() -> Vec<Event> {
    (0..10).map(|micros| Event::sample(micros, &[CODE])).collect()
}

#[test]
fn the_clocks_and_the_host_are_told() {
    let trace = open(&Style::plain().write(&ten_samples()[2..]));
    let clocks = &trace.meta().clocks;
    assert_eq!((clocks.monotonic, clocks.boot), (Some(START as i64 + 2000), None));
    assert_eq!((clocks.wall, clocks.host.as_deref()), (Some(WALL as i64 + 2000), Some("shop-7")));
    assert_eq!(metrics(&trace)["perf"]["thread_samples"], serde_json::json!({"100": 8}));
}

#[test]
fn a_file_that_is_cut_unfinished_or_damaged_shows_the_rest() {
    let whole = Style::plain().write(&ten_samples());
    let field = |at: usize| u64::from_le_bytes(whole[at..at + 8].try_into().unwrap()) as usize;
    let (start, end) = (field(40), field(40) + field(48));
    let sample_bytes = (end - 8 - start) / 10;
    let (mut killed, mut damaged) = (whole[..end].to_vec(), whole.clone());
    killed[48..56].fill(0);
    damaged[start + 3 * sample_bytes..][..8].fill(0xff);
    let mut untimed = whole.clone();
    untimed[start + sample_bytes + 32..][..8].fill(0);
    let cases = [
        (&untimed[..], 9, "has an impossible time".into()),
        (&whole[..start + 4 * sample_bytes + 20], 4, "of records are cut off".into()),
        (&whole[..end + 20], 10, format!("the tables from byte {end} on are cut")),
        (&killed, 10, "perf was stopped before it finished".into()),
        (&damaged, 9, format!("skipped up to the next whole one (at byte {})", start + 3 * sample_bytes)),
    ];
    for (bytes, samples, warning) in cases {
        let trace = open(bytes);
        assert_eq!(stacks(&trace).len(), samples, "{warning}");
        assert!(trace.warnings.sentences().concat().contains(&warning), "{:?}", trace.warnings);
    }
    let refusal = try_open(&whole[..start], None).err().unwrap().to_string();
    assert!(refusal.contains("has no samples; the last"), "{refusal}");
}

#[test]
fn a_loss_is_a_gap_that_cuts_the_run_before_it() {
    let events = [
        Event::at(0, PID, What::In),
        Event::sample(2, &[CODE]),
        Event::at(50, PID, What::Lost(7)),
        Event::at(60, PID, What::Out { preempted: false }),
    ];
    for (has_cpus, track) in [(false, Track::GLOBAL), (true, Track::processor(0))] {
        let trace = open(&Style { has_cpus, ..Style::plain() }.write(&events));
        let [gap, run] = [Kind::Gap, Kind::Running].map(|kind| spans_of(&trace, kind).remove(0));
        assert_eq!((gap.track, gap.start, gap.end, gap.values.0), (track, 2000, 50_000, 7));
        assert_eq!((run.end, run.flags), (2000, Flags::MISSING_END));
        assert_eq!(metrics(&trace)["perf"]["lost"], 7);
    }
}

#[test]
fn a_thread_runs_from_its_fork_to_its_exit_and_strangers_have_no_states() {
    let events = [
        Event::sample(0, &[CODE]),
        Event::at(1, PID, What::Fork { pid: PID, tid: 101 }),
        Event::at(3, 101, What::In),
        Event::at(5, 101, What::Exit),
        Event::sample(9, &[CODE]),
    ];
    let states = |events: &[Event], tid| {
        let spans = spans_in(&open(&Style::plain().write(events)), TimeRange::ALL);
        let own = spans.into_iter().filter(|span| span.track == Track::thread(tid) && span.kind.is_state());
        own.map(|span| (span.kind, span.start / 1000, span.end / 1000)).collect::<Vec<_>>()
    };
    assert_eq!(states(&events, 101), [(Kind::Runnable, 1, 3), (Kind::Running, 3, 5)]);
    assert_eq!(states(&events, PID.into()), [(Kind::Running, 0, 9)]);
    assert_eq!(states(&[&events[..], &[Event::at(10, PID, What::Waking { woken: 7 })]].concat(), 7), []);
}

#[test]
fn with_only_sched_switch_a_process_has_the_states_that_are_certain() {
    let leave = |micros, tid, state, next| Event::at(micros, tid, What::SchedSwitch { state, next });
    let events = [
        leave(0, PID, 'S', 101),
        leave(5, 101, 'S', 7),
        Event::sample(20, &[CODE]),
        Event::at(21, PID, What::Waking { woken: 101 }),
        leave(22, PID, 'S', 0),
        leave(90, 101, 'S', 0),
    ];
    let trace = open(&Style::plain().write(&events));
    let states = |tid| {
        let own = spans_in(&trace, TimeRange::ALL)
            .into_iter()
            .filter(|it| it.track == Track::thread(tid) && it.kind.is_state());
        own.map(|span| (span.kind, span.start / 1000, span.end / 1000, span.flags.is_empty()))
            .collect::<Vec<_>>()
    };
    let (run, wait, runnable) = (Kind::Running, Kind::WaitOther, Kind::Runnable);
    assert_eq!(
        states(101)[..4],
        [(run, 0, 5, true), (wait, 5, 21, true), (runnable, 21, 21, false), (run, 90, 90, false)]
    );
    assert_eq!(states(PID.into())[1..3], [(wait, 0, 20, false), (run, 20, 22, false)]);
    assert_eq!(states(7), []);
    assert!(trace.warnings.sentences()[0].contains("record with --switch-events"));
}

#[test]
fn stacks_that_need_unwinding_point_to_perf_script() {
    let trace = open(&Style { is_dwarf: true, ..Style::plain() }.write(&ten_samples()));
    assert!(trace.warnings.sentences()[0].contains("`perf script -i FILE | tracedive -`"));
}
