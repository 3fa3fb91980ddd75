//! Findings in a server that is simulated in memory, healthy and with one fault at a time.

use std::ops::Range;

use tracedive::analysis::findings::{self, Baseline, Budget, Finding, Settings, Severity};
use tracedive::engine::Options;
use tracedive::model::{Flags, Kind, Nanos, Progress, Span, TimeRange, Track};

use super::assert_only;
use super::program::*;

const SERVE: &str = "net/http.(*conn).serve";
const IDLE: &str = "net.(*conn).Read<main.(*countingConn).Read<bufio.(*Reader).Peek<net/http.(*conn).serve";
const LOCKING: &str = "sync.(*Mutex).Lock<shop.reserve<shop.(*api).ServeHTTP<net/http.(*conn).serve";
const CALLING: &str = "net.(*conn).Read<net/http.(*Transport).RoundTrip<shop.quote<shop.(*api).ServeHTTP<net/http.(*conn).serve";
const SYNCING: &str = "syscall.Fdatasync<example.org/bolt.(*Tx).Commit<shop.compact<main.maintain";
const CONNECTIONS: Nanos = 20;
const PERIOD: Nanos = 20 * MS;
const FAULT: Range<Nanos> = 1500 * MS..2000 * MS;

/// A request's one wait: what for, where, until when, and who ends it.
type Step = (Blocked, &'static str, Nanos, Track);

fn call_backend(time: Nanos) -> Step {
    (NETWORK, CALLING, time + MS, Track::NONE)
}

/// Each connection has a request every 20 ms, for as long as `has_load`. An accept loop and a ticker run beside them.
fn serve(program: &mut Program, has_load: impl Fn(Nanos) -> bool, step: impl Fn(Nanos) -> Step) {
    let listener = program.spawn(0, "");
    program.block(listener, 0, NETWORK, "net.(*TCPListener).Accept<main.listen");
    let ticker = program.spawn(0, "");
    for time in (0..LENGTH).step_by(100 * MS as usize) {
        program.block(ticker, time, SLEEP, "time.Sleep<net/http.tick");
        program.wake(ticker, time + 100 * MS - 10 * US, Track::NONE);
    }
    for connection in 0..CONNECTIONS {
        let (thread, mut free) = (program.spawn(0, SERVE), 0);
        program.block(thread, 0, NETWORK, IDLE);
        for time in
            (connection * MS + 300 * US..LENGTH).step_by(PERIOD as usize).filter(|&time| has_load(time))
        {
            if time > free {
                let (blocked, stack, until, waker) = step(time);
                program.wake(thread, time, Track::NONE);
                program.block(thread, time + 100 * US, blocked, stack);
                program.wake(thread, until, waker);
                free = until + 100 * US;
                program.block(thread, free, NETWORK, IDLE);
            }
        }
    }
}

fn server(step: impl Fn(Nanos) -> Step) -> Program {
    let mut program = Program::default();
    serve(&mut program, |_| true, step);
    program
}

/// A thread holds the lock that every request needs, and is in a syscall meanwhile.
fn with_holders(holds: &[Range<Nanos>]) -> Program {
    let mut program = Program::default();
    let mut hold = |range: &Range<Nanos>| {
        let holder = program.spawn(range.start - MS, "main.maintain");
        program.block(holder, range.start, SYSCALL, SYNCING);
        program.run(holder, range.end - 10 * US);
        program.exit(holder, range.end + 10 * US);
        (range.clone(), holder)
    };
    let holders: Vec<_> = holds.iter().map(&mut hold).collect();
    serve(
        &mut program,
        |_| true,
        |time| match holders.iter().find(|(range, _)| range.contains(&(time + 200 * US))) {
            Some((range, holder)) => (MUTEX, LOCKING, range.end, *holder),
            None => call_backend(time),
        },
    );
    program
}

fn find_with(program: &Program, settings: Settings) -> Vec<Finding> {
    findings::find(&program.trace(), TimeRange::ALL, settings, &Progress::default()).unwrap()
}

fn find(program: &Program) -> Vec<Finding> {
    find_with(program, Settings::default())
}

fn baseline(program: &Program) -> Baseline {
    findings::baseline(&program.trace(), &Progress::default()).unwrap()
}

#[track_caller]
fn assert_quiet(found: &[Finding]) {
    assert!(found.iter().all(|finding| finding.severity == Severity::Low), "{found:#?}");
}

#[track_caller]
fn assert_says(found: &[Finding], words: &str) {
    let Finding { title, details, .. } = &found[0];
    assert!(title.contains(words) || details.iter().any(|detail| detail.contains(words)), "{found:#?}");
}

#[test]
fn idle_connections_are_no_finding_under_steady_or_bursty_load() {
    assert_eq!(find(&server(call_backend)), []);
    let mut bursty = Program::default();
    serve(&mut bursty, |time| time % (1300 * MS) < 300 * MS, call_backend);
    assert_eq!(find(&bursty), []);
}

#[test]
fn a_stall_is_laid_to_the_holders_own_code_and_names_the_library() {
    let found = find(&with_holders(&[FAULT]));
    assert_only(&found, "lock", "shop.compact", (1500, 2000));
    assert_eq!(found[0].title, "20 requests waited up to 500 ms behind shop.compact");
    assert_says(&found, "in shop.compact, through bolt, calling syscall.Fdatasync");
}

#[test]
fn own_moves_the_culprit_to_the_code_that_it_names() {
    let trace = with_holders(&[FAULT])
        .trace_with(Options { own: vec!["example.org/bolt".into()], ..Options::default() });
    let found = findings::find(&trace, TimeRange::ALL, Settings::default(), &Progress::default()).unwrap();
    assert_eq!(found[0].culprit.as_deref(), Some("example.org/bolt.(*Tx).Commit"));
    assert_eq!(found[0].short_culprit.as_deref(), Some("bolt.(*Tx).Commit"));
}

#[test]
fn a_holder_that_never_lets_go_is_named_as_a_guess() {
    let past_the_end = FAULT.start..2 * LENGTH;
    let found = find(&with_holders(&[past_the_end]));
    assert_only(&found, "lock", "shop.compact", (1500, 4000));
    assert_says(&found, "20 requests have been stuck for up to 2.50 s, probably behind");
}

#[test]
fn a_server_that_hung_before_the_trace_is_found() {
    let mut program = Program::default();
    for stack in [LOCKING; 50].into_iter().chain([IDLE; 200]) {
        let thread = program.spawn(0, SERVE);
        program.block(thread, 0, if stack == IDLE { NETWORK } else { MUTEX }, stack);
    }
    let found = find(&program);
    assert_only(&found, "lock", "shop.reserve", (0, 4000));
    assert_says(&found, "50 requests");
}

#[test]
fn a_large_trace_gets_the_findings_of_a_small_one() {
    let program = with_holders(&[500 * MS..700 * MS, 3000 * MS..3400 * MS]);
    let large = |total| Budget { small_trace: 0, window: 10 * SLICE_BYTES, total, total_share: 0.0 };
    let found = find_with(&program, Settings { budget: large(u64::MAX), baseline: None });
    let headline = |found: &[Finding]| (found[0].title.clone(), found[0].range, found[0].culprit.clone());
    assert_eq!(headline(&found), headline(&find(&program)));
    let unread = find_with(&program, Settings { budget: large(0), baseline: None });
    assert!(unread[0].title.starts_with("At least "), "{unread:#?}");
}

#[test]
fn many_waiters_outrank_one_that_waits_longer() {
    let hold = 3000 * MS..3200 * MS;
    let mut program = with_holders(&[hold]);
    let backup = program.spawn(100 * MS, "main.backUp");
    program.block(backup, 101 * MS, SYSCALL, "syscall.Fsync<main.backUp");
    program.run(backup, 2000 * MS);
    program.exit(backup, 2001 * MS);
    let culprits: Vec<_> = find(&program).into_iter().filter_map(|finding| finding.culprit).collect();
    assert_eq!(culprits, ["shop.compact", "main.backUp"]);
}

#[test]
fn a_slow_peer_is_laid_to_its_caller() {
    let slow = |time| {
        if FAULT.contains(&time) {
            (NETWORK, CALLING, time + 150 * MS, Track::NONE)
        } else {
            call_backend(time)
        }
    };
    assert_only(&find(&server(slow)), "network", "shop.quote", (1500, 2130));
}

#[test]
fn a_peer_that_is_always_slow_takes_a_baseline_to_find() {
    let sick = server(|time| (NETWORK, CALLING, time + 300 * MS, Track::NONE));
    assert_quiet(&find(&sick));
    let against = |normal: &Program| {
        find_with(&sick, Settings { baseline: Some(&baseline(normal)), ..Settings::default() })
    };
    assert_only(&against(&server(call_backend)), "network", "shop.quote", (0, 4000));
    assert_quiet(&against(&sick));
}

#[test]
fn a_rate_limiter_is_found_though_it_always_holds_requests() {
    let limiting = "example.org/rate.(*Limiter).Wait<shop.limit<shop.(*api).ServeHTTP<net/http.(*conn).serve";
    let found = find(&server(|time| (RECEIVE, limiting, time + 300 * MS, Track::NONE)));
    assert_only(&found, "channel", "shop.limit", (0, 4000));
}

#[test]
fn a_stopped_process_blames_no_code_and_takes_its_effects_with_it() {
    let mut program = server(call_backend);
    program.freeze(FAULT.start + 500 * US, 500 * MS);
    let found = find(&program);
    assert_only(&found, "hole", "", (1500, 2000));
    assert_eq!((found[0].severity, &found[0].culprit), (Severity::High, &None));
}

#[test]
fn a_throttled_process_is_one_finding() {
    let mut program = server(call_backend);
    (10..30).for_each(|period| program.freeze(period * 100 * MS + 60 * MS, 70 * MS));
    let found = find(&program);
    assert_only(&found, "hole", "", (1060, 3030));
    assert_says(&found, "20 times");
}

#[test]
fn a_busy_host_stretches_unrelated_calls() {
    let mut program = server(call_backend);
    for worker in 0..12 {
        let (thread, stack) =
            (program.spawn(MS, "main.work"), format!("syscall.Write<shop.step{worker}<main.work"));
        for (round, time) in (2 * MS + worker * MS..LENGTH).step_by(50 * MS as usize).enumerate() {
            let length = if round % 4 == 0 { 25 * MS } else { 20 * US };
            program.block(thread, time, SYSCALL, &stack);
            program.run(thread, time + length);
            program.block(thread, time + length + US, SLEEP, "time.Sleep<main.work");
            program.wake(thread, time + 50 * MS - 10 * US, Track::NONE);
        }
    }
    let found = find(&program);
    assert_only(&found, "hole", "", (0, 4000));
    assert_says(&found, "too little CPU");
}

#[test]
fn half_sent_requests_are_a_leak_and_new_idle_connections_are_not() {
    let arriving = |stack| {
        let mut program = server(call_backend);
        for time in (1000 * MS..LENGTH).step_by(10 * MS as usize) {
            let thread = program.spawn(time, SERVE);
            program.block(thread, time + 100 * US, NETWORK, stack);
        }
        find(&program)
    };
    let reading = "net.(*conn).Read<net/textproto.(*Reader).ReadMIMEHeader<net/http.(*conn).readRequest<net/http.(*conn).serve";
    assert_only(&arriving(reading), "leak", "net/http.(*conn).readRequest", (1000, 4000));
    assert_eq!(arriving(IDLE), []);
}

#[test]
fn saturation_that_lasts_throughout_covers_the_whole_trace() {
    let mut program = Program::default();
    for worker in 0..8 {
        let thread = program.spawn(0, "");
        program.preempt(thread, 0, "shop.hash<main.work");
        for time in (worker / 2 * 10 * MS + US..LENGTH).step_by(40 * MS as usize) {
            program.run(thread, time);
            program.preempt(thread, time + 10 * MS - US, "crypto/sha256.block<shop.hash<main.work");
        }
    }
    assert_only(&find(&program), "cpu", "shop.hash", (0, 4000));
}

/// The heap stays at 100 MB. Each cycle takes 8 ms, in which `render` assists most and `warmCache` allocates most.
fn collecting(period: Nanos, goal: f64) -> Program {
    let mut program = server(call_backend);
    let [allocator, helper, worker] = [(); 3].map(|()| program.spawn(0, ""));
    let mut size = 100e6;
    for time in (MS..LENGTH - 10 * MS).step_by(period as usize) {
        program.enter(Span::counter(HEAP_GOAL, time, goal), "");
        for (step, (thread, growth)) in (0..).zip([(worker, -1.01e6), (allocator, 1e6), (helper, 1e4)]) {
            size += growth;
            program.enter(Span { peer: thread, ..Span::counter(HEAP, time + step * US, size) }, "");
        }
        let during = |kind, track, length| Span { end: time + length, ..Span::at(kind, track, time) };
        program.add(during(Kind::GcCycle, Track::GLOBAL, 8 * MS), "");
        program.add(during(Kind::Assist, allocator, MS), "runtime.mallocgc<shop.warmCache");
        program.add(during(Kind::Assist, helper, 6 * MS), "runtime.mallocgc<shop.render");
        program.enter(Span { flags: Flags::GC_WORKER, cpu: 0, ..Span::at(Kind::Running, worker, time) }, "");
        program.block(worker, time + 8 * MS, SLEEP, "runtime.gcBgMarkWorker");
    }
    program
}

#[test]
fn a_few_cycles_are_a_finding_only_if_a_tight_goal_causes_them() {
    assert_only(&find(&collecting(100 * MS, 101e6)), "gc", "shop.warmCache", (0, 4000));
    assert_quiet(&find(&collecting(100 * MS, 200e6)));
}

#[test]
fn gc_blames_who_makes_the_heap_grow_and_shows_a_tight_goal() {
    let found = find(&collecting(10 * MS, 101e6));
    assert_only(&found, "gc", "shop.warmCache", (0, 4000));
    assert_says(&found, "100 cycles a second");
    assert_says(&found, "GOMEMLIMIT");
    assert_says(&found, "2 threads assisted for");
}

#[test]
fn a_long_pause_is_laid_to_whoever_asked_for_it() {
    let mut program = server(call_backend);
    program.add(
        Span { end: 1700 * MS, ..Span::at(Kind::Pause, Track::GLOBAL, 1500 * MS) },
        "runtime.Stack<shop.dump",
    );
    assert_only(&find(&program), "pause", "shop.dump", (1500, 1700));
}
