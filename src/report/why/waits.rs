//! The sections on a thread's states: where its time went, and who or what it waited for.

use super::lines::{Lines, count_and_longest};
use crate::analysis::why::{DiskQueue, Explanation, RanInstead, StateTime, Step, Stuck, WaitChain};
use crate::analysis::words::{self, length_text};
use crate::model::{Kind, Nanos, Span, StackId, Track, text};
use crate::report::theme;

const MAX_ROWS: usize = 5;
/// A longer chain is shown by its two ends.
const MAX_WAITS: usize = 6;
/// Who ran instead is shown from the span's length divided by this.
const MIN_RUN_DIVISOR: Nanos = 100;

pub(super) fn sections(lines: &mut Lines, explanation: &Explanation) {
    let who = lines.who(explanation.span.thread());
    split(lines, &format!("Where the time of {who} went"), &explanation.split);
    in_kernel(lines, &explanation.in_kernel);
    let longest = explanation.split.first().and_then(|part| part.longest).map(|(_, state)| state);
    match (&explanation.stuck, &explanation.chain) {
        (Some(stuck), _) => never_ended(lines, stuck),
        (None, Some(chain)) => wakers(lines, chain),
        (None, None) => {
            if let Some(state) =
                longest.filter(|state| words::place_frame(lines.trace, state.stack).is_some())
            {
                lines.heading("The longest part");
                lines.state(&state);
            }
        }
    }
    critical_path(lines, &explanation.path);
    ran_instead(lines, &explanation.ran_instead);
    explanation.disk.iter().for_each(|queue| disk(lines, queue));
}

/// Brief calls are not worth a section.
fn in_kernel(lines: &mut Lines, states: &[StateTime]) {
    let Some(most) = states.first().filter(|most| most.time >= lines.whole / MIN_RUN_DIVISOR) else { return };
    split(lines, "What the kernel did in its system calls", states);
    if let Some((_, wait)) = most.longest.filter(|(_, state)| state.kind.is_wait()) {
        lines.state(&wait);
        if wait.peer != Track::NONE {
            let waker = format!("  woken by {}", lines.who(wait.peer));
            lines.row(None, [(waker, theme::PLAIN), (lines.place(wait.peer_stack), theme::DIM)]);
        }
    }
}

fn split(lines: &mut Lines, heading: &str, split: &[StateTime]) {
    if !split.is_empty() {
        lines.heading(heading);
    }
    for part in split {
        let state = part.longest.map(|(_, state)| state);
        let name = match (part.kind, state) {
            (Some(kind), Some(state)) if kind.is_wait() => words::reason(lines.trace, &state),
            (Some(Kind::Runnable), Some(state)) if !part.label.is_none() => {
                format!("{}: the kernel kept thread {} waiting", words::NO_CPU, lines.who(state.track))
            }
            (Some(kind), _) => kind.name().into(),
            (None, _) => "not there: ended, or not recorded".into(),
        };
        let is_blocked = part.kind.is_some_and(|kind| kind.is_wait() || kind == Kind::Syscall);
        let stack = state.filter(|_| is_blocked).map_or(StackId::NONE, |state| state.stack);
        lines.share(part.time, part.kind, state, name, lines.place(stack));
    }
}

fn never_ended(lines: &mut Lines, Stuck { wait, others, holder }: &Stuck) {
    lines.heading("Still waiting when the trace ends");
    lines.state(wait);
    if *others > 0 {
        let noun = format!("other {}", lines.trace.meta().vocabulary.thread);
        lines.row(
            None,
            [(format!("  with {} at the same place", words::counted(*others, &noun)), theme::PLAIN)],
        );
    }
    let Some(holder) = holder else { return };
    lines.heading("Probably held up by");
    match &holder.state {
        Some(state) => lines.state(state),
        None => {
            let who = (format!("  {}", lines.who(holder.track)), theme::STRONG);
            lines.row(None, [who, (" was busy throughout".into(), theme::PLAIN)]);
            lines.stack(holder.stack);
        }
    }
}

fn wakers(lines: &mut Lines, chain: &WaitChain) {
    lines.heading("Who held it up");
    let is_same_place = |a: &Span, b: &Span| (a.kind, a.stack) == (b.kind, b.stack) && !a.stack.is_none();
    let queues: Vec<&[Span]> = chain.waits.chunk_by(is_same_place).collect();
    let skipped = queues.len().saturating_sub(MAX_WAITS);
    for (position, waits) in queues.iter().enumerate() {
        if skipped > 0 && position == MAX_WAITS / 2 {
            lines.note(&format!("… and {} more in turn", text::count(skipped as u64)));
        }
        if !(MAX_WAITS / 2..MAX_WAITS / 2 + skipped).contains(&position) {
            queue(lines, waits);
        }
    }
    chain.last_step.state.iter().for_each(|state| lines.state(state));
}

/// Waits at one place in the code, each of which was ended by the thread of the next.
fn queue(lines: &mut Lines, waits: &[Span]) {
    let (Some(first), Some(last)) = (waits.first(), waits.last()) else { return };
    lines.state(first);
    let ahead = words::counted(waits.len() as u64 - 1, "other");
    let waker = match waits.len() {
        1 => format!("  woken by {}", lines.who(last.peer)),
        _ => format!("  queued behind {ahead}, the first woken by {}", lines.who(last.peer)),
    };
    lines.row(None, [(waker, theme::PLAIN), (lines.place(last.peer_stack), theme::DIM)]);
}

fn critical_path(lines: &mut Lines, path: &[Step]) {
    if !path.is_empty() {
        lines.heading("Critical path");
    }
    for step in path {
        let did = step.state.map_or("was busy".into(), |state| words::did(lines.trace, &state));
        let name = match step.track {
            Track::NONE => format!("one after another {did}"),
            track => format!("{} {did}", lines.who(track)),
        };
        lines.share(step.time, step.state.map(|state| state.kind), step.state, name, lines.place(step.stack));
    }
}

fn ran_instead(lines: &mut Lines, threads: &[RanInstead]) {
    let least = lines.whole / MIN_RUN_DIVISOR;
    for (position, ran) in threads.iter().take(MAX_ROWS).filter(|ran| ran.time >= least).enumerate() {
        if position == 0 {
            lines.heading(&format!(
                "Who had the {} while it waited for one",
                lines.trace.vocabulary(ran.longest.track).processor
            ));
        }
        let run = ran.longest;
        let on = run.processor().map(|processor| format!("  on {}", lines.who(processor)));
        let code = lines.trace.user_frame(run.stack).map(|_| lines.place(run.stack));
        let more = on.into_iter().chain(code).collect();
        lines.share(ran.time, Some(Kind::Running), Some(run), lines.who(run.track), more);
    }
}

fn disk(lines: &mut Lines, DiskQueue { wait, own, ahead }: &DiskQueue) {
    let trace = lines.trace;
    let describe = |request: &Span| {
        let issuer =
            (request.peer != Track::NONE).then(|| format!(" by {}", words::who(trace, request.peer)));
        words::reason(trace, request) + &issuer.unwrap_or_default()
    };
    lines.heading(&format!(
        "Block requests while {} waited {} for the disk",
        lines.who(wait.track),
        length_text(wait)
    ));
    if let Some(own) = own {
        let line = format!("  {:>7}  {}", length_text(own), describe(own));
        lines.row(Some(*own), [(line, theme::PLAIN), ("  which ended the wait".into(), theme::DIM)]);
    }
    let count = ahead.iter().map(|sum| sum.count).sum();
    match own {
        Some(_) if count == 0 => lines.note("none was ahead of it"),
        Some(_) => lines.note(&format!("{} ahead of it:", words::counted(count, "request"))),
        None => lines.note("none of these ended in time to wake it:"),
    }
    for sum in ahead.iter().take(MAX_ROWS) {
        let line = format!("  {:>7}  {}", text::duration(sum.time), describe(&sum.longest));
        lines.row(Some(sum.longest), [(line, theme::PLAIN), (count_and_longest(sum), theme::DIM)]);
    }
}
