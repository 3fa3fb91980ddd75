//! The simplest replay of a v2 trace: list every event, sort them by time, and follow each goroutine. It
//! shares nothing with the reader but the decoding of events.

use std::collections::HashMap;
use std::ops::ControlFlow;

use tracedive::engine::Trace;
use tracedive::model::{Kind, Nanos, Progress, Value};

/// Start, end, goroutine and state. Every wait is `WaitOther`.
pub type State = (Nanos, Nanos, u64, Kind);

/// Sorted, and without the states of no length, which depend on how ties are broken.
pub fn states(trace: &Trace) -> Vec<State> {
    let mut changes: Vec<(Nanos, u64, Option<Kind>, bool)> = Vec::new();
    trace.inputs.raw_events(&Progress::default(), |event| {
        let number = |name: &str| match event.fields.iter().find(|field| field.0 == name) {
            Some((_, Value::Unsigned(number))) => *number,
            _ => 0,
        };
        let mut change =
            |goroutine, state, is_status| changes.push((event.time.unwrap(), goroutine, state, is_status));
        let own = event.track.id();
        match event.name {
            "GoStatus" | "GoStatusStack" => {
                let states = [Kind::Runnable, Kind::Running, Kind::Syscall, Kind::WaitOther];
                change(number("g"), Some(states[number("status") as usize - 1]), true);
            }
            "GoCreate" => change(number("new_g"), Some(Kind::Runnable), false),
            "GoCreateSyscall" => change(number("new_g"), Some(Kind::Syscall), false),
            "GoUnblock" => change(number("g"), Some(Kind::Runnable), false),
            "GoStart" | "GoSyscallEnd" => change(own, Some(Kind::Running), false),
            "GoStop" | "GoSyscallEndBlocked" => change(own, Some(Kind::Runnable), false),
            "GoBlock" => change(own, Some(Kind::WaitOther), false),
            "GoSyscallBegin" => change(own, Some(Kind::Syscall), false),
            "GoDestroy" | "GoDestroySyscall" => change(own, None, false),
            name => assert!(!name.starts_with("GoSwitch"), "coroutines are not followed here"),
        }
        ControlFlow::Continue(())
    });
    changes.sort_by_key(|&(time, ..)| time);
    let (mut current, mut states) = (HashMap::<u64, (Nanos, Option<Kind>)>::new(), Vec::new());
    for (time, goroutine, state, is_status) in changes {
        if is_status {
            current.entry(goroutine).or_insert((0, state));
        } else if let Some((since, Some(before))) = current.insert(goroutine, (time, state)) {
            states.push((since, time, goroutine, before));
        }
    }
    let end = trace.extent().end;
    states.extend(
        current.into_iter().filter_map(|(goroutine, (since, state))| Some((since, end, goroutine, state?))),
    );
    states.retain(|(start, end, ..)| start < end);
    states.sort();
    states
}
