//! What a wait is for, by its reason and its stack.

use tracedive::analysis::{select, why};
use tracedive::model::{FrameRole, Kind, Progress, TimeRange};

use super::writer::{NO_THREAD, TICKS_PER_SECOND, batch, header, numbers, v1_event};
use crate::support::*;

/// A reason as v2 spells it, and as v1's type of event.
type Reason = (&'static str, u8);

const SYNC: Reason = ("sync", 25);
const RECEIVE: Reason = ("chan receive", 23);
const SELECT: Reason = ("select", 24);
const MUTEX: &str = "runtime.gopark runtime.semacquire1 sync.(*Mutex).Lock";

/// The entries of a table that has `reason` and then the functions of `stack`, and the numbers of
/// stack 1, which is made of those.
fn tables(string_type: u8, reason: &str, stack: &str) -> (Vec<u8>, Vec<u64>) {
    let texts: Vec<&str> = [reason].into_iter().chain(stack.split(' ')).collect();
    let entry = |(id, text): (u64, &&str)| {
        [numbers(string_type, &[id, text.len() as u64]), text.as_bytes().into()].concat()
    };
    let depth = texts.len() as u64 - 1;
    let frames = (2..depth + 2).flat_map(|function| [function, function, 0, 1]);
    ((1..).zip(&texts).flat_map(entry).collect(), [1, depth].into_iter().chain(frames).collect())
}

fn v2_trace(reason: &str, stack: &str, events: &[Vec<u8>]) -> Vec<u8> {
    let (strings, stack) = tables(5, reason, stack);
    let events = [events.concat(), numbers(37, &[9, 1])].concat();
    let bodies = [
        numbers(8, &[TICKS_PER_SECOND]),
        events,
        [vec![2], numbers(3, &stack)].concat(),
        [vec![4], strings].concat(),
    ];
    [header(23), bodies.map(|body| batch(1, 7, 1000, &body)).concat()].concat()
}

fn v1_trace(event_type: u8, stack: &str) -> Vec<u8> {
    let (strings, stack) = tables(37, "unused", stack);
    let events: [(u8, &[u64]); 8] = [
        (1, &[0, 1000]),
        (13, &[0, 1, 0, 0]),
        (14, &[0, 1, 1]),
        (4, &[0, 1, 0]),
        (event_type, &[9, 1]),
        (33, &[9, 1]),
        (2, &[TICKS_PER_SECOND]),
        (3, &stack),
    ];
    [header(21), events.map(|(kind, arguments)| v1_event(kind, arguments)).concat(), strings].concat()
}

fn only_wait(bytes: &[u8]) -> (Kind, String) {
    let waits = spans_in(&open(bytes), TimeRange::ALL).into_iter().filter(|span| span.kind.is_wait());
    let [wait] = &waits.collect::<Vec<_>>()[..] else { panic!("expected one wait") };
    (wait.kind, wait.label.clone())
}

/// Checks a wait in each encoding, and one that began before the trace and so has only its stack.
fn assert_wait((reason, event_type): Reason, stack: &str, kind: Kind, label: &str) {
    let blocks = v2_trace(reason, stack, &[numbers(25, &[0, 1, 7, 2]), numbers(20, &[9, 1, 1])]);
    let was_blocked = v2_trace(reason, stack, &[numbers(48, &[0, 1, NO_THREAD, 4, 1])]);
    for bytes in [blocks, was_blocked, v1_trace(event_type, stack)] {
        assert_eq!(only_wait(&bytes), (kind, label.into()), "{stack}");
    }
}

#[test]
fn the_collectors_semaphores_are_waits_for_the_collector() {
    for (reason, stack) in [
        (SYNC, "runtime.gcStart runtime.mallocgc runtime.newobject sync.(*Mutex).Lock main.work"),
        (SYNC, "runtime.gcMarkDone runtime.gcBgMarkWorker"),
        (SYNC, "runtime.stopTheWorld runtime.ReadMemStats main.report"),
        (RECEIVE, "runtime.chanrecv1 runtime.gcBgMarkStartWorkers runtime.gcStart runtime.GC main.main"),
    ] {
        assert_wait(reason, stack, Kind::WaitGc, "garbage collector");
    }
}

#[test]
fn code_that_the_runtime_calls_is_not_idle_when_it_is_stuck() {
    for callers in [
        "main.close runtime.runFinalizers",
        "os.(*file).close runtime.runfinq runtime.goexit",
        "main.next iter.Pull[...].func1 runtime.corostart",
        "main.onEvent runtime.cgocallbackg runtime.cgocallback",
        "main.(*sink).Write runtime/trace.Start.func1",
        "main.work runtime/trace.StartRegion",
    ] {
        assert_wait(SYNC, &format!("{MUTEX} {callers}"), Kind::WaitLock, "sync.Mutex");
    }
}

#[test]
fn the_tracer_does_not_wait_on_channels() {
    let advancer =
        "runtime.chanrecv1 runtime.(*wakeableSleep).sleep runtime.(*traceAdvancerState).start.func1";
    assert_wait(RECEIVE, advancer, Kind::WaitIdle, "system goroutine wait");
    assert_wait(
        ("sleep", 19),
        "time.Sleep runtime/pprof.profileWriter",
        Kind::WaitIdle,
        "system goroutine wait",
    );
    let request = "runtime.selectgo net/http/pprof.sleep net/http/pprof.Trace main.withAuth.func1";
    assert_wait(SELECT, request, Kind::WaitOther, "tracer");

    let trace = open(&v1_trace(RECEIVE.1, advancer));
    let wait = window(&trace, TimeRange::ALL, |span| span.kind.is_wait())[0];
    assert_eq!(trace.symbols().frames(wait.stack).last().unwrap().role, FrameRole::Tracer);
}

#[test]
fn why_passes_over_the_request_that_fetches_the_trace() {
    let chosen = |handler: &str| {
        let trace =
            open(&v1_trace(SELECT.1, &format!("runtime.selectgo {handler} main.logRequest main.serve")));
        let selected = select::resolve(&trace, "logRequest").ok()?;
        why::choose(&trace, selected, TimeRange::ALL, None, &Progress::default()).unwrap()
    };
    assert!(chosen("main.longPoll").is_some());
    assert_eq!(chosen("net/http/pprof.sleep net/http/pprof.Trace"), None);
}
