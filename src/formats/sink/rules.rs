//! The rules by which two events make a span. The sink and the stitcher share them, so that they agree.

use std::slice;

use smallvec::SmallVec;

use crate::model::{Flags, Kind, Label, Nanos, Span};

/// Ends `current` where `next` begins, and writes the result to `ended`. If `next` starts before `current`,
/// it is moved up to that start, so that time never runs backwards on a track.
#[inline(always)]
pub fn change_state(current: &Span, next: &mut Span, ended: &mut Span) {
    // The compiler would turn a plain assignment into one copy for each field.
    slice::from_mut(ended).copy_from_slice(slice::from_ref(current));
    if next.start < current.start {
        std::hint::cold_path();
        next.start = current.start;
    }
    ended.end = next.start;
    if current.kind == Kind::Running {
        ended.stack = next.stack;
    } else if next.kind == Kind::Runnable && current.kind.is_wait() {
        (ended.peer, ended.peer_stack) = (next.peer, next.peer_stack);
    }
}

/// Ends the last state of a thread that exits, or whose further events were `lost`.
pub fn leave_state(current: Span, time: Nanos, lost: bool) -> Span {
    if lost { truncate(current, time) } else { Span { end: time.max(current.start), ..current } }
}

/// Corrects a state whose kind or reason was learnt after it began.
pub fn relabel(current: &mut Span, with: &Span) {
    (current.kind, current.label, current.cpu, current.peer) = (with.kind, with.label, with.cpu, with.peer);
    current.flags |= with.flags;
}

/// Whether an end event of this name may close a span of that label. A missing name matches any.
#[inline]
pub fn names_match(label: Label, name: Label) -> bool {
    label == name || name.is_none() || label.is_none()
}

/// Joins a span's two events. From `closer` come the end, further flags, `end_value` unless that is zero, and
/// the label if `open` has none.
#[inline]
pub fn close(open: Span, closer: &Span) -> Span {
    Span {
        end: closer.end.max(open.start),
        end_value: if closer.end_value == 0 { open.end_value } else { closer.end_value },
        label: open.label.or(closer.label),
        flags: open.flags | closer.flags,
        ..open
    }
}

/// Ends a span whose own end is not in the trace.
pub fn truncate(open: Span, time: Nanos) -> Span {
    Span { end: time.max(open.start), flags: open.flags | Flags::MISSING_END, ..open }
}

/// Takes the latest of a key's open spans, unless that began after `time`.
#[inline(always)]
pub fn take_latest(open: &mut SmallVec<[Span; 1]>, time: Nanos) -> Option<Span> {
    if open.last()?.start <= time { open.pop() } else { None }
}
