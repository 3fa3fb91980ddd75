//! What the kernel knew of a runtime's thread, where another input has the kernel's scheduling.

use rustc_hash::FxHashSet;

use super::ran_instead::ProcessorWaits;
use super::timelines::Timelines;
use crate::analysis::range_set::RangeSet;
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Progress, Result, Span, TimeRange, Track};

/// The states of the kernel's threads on which one goroutine or thread spent a range.
pub struct KernelStates {
    /// They do not overlap.
    pieces: Vec<Piece>,
    timelines: Timelines,
}

/// The time that one of the kernel's states shares with one of the runtime's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub range: TimeRange,
    pub state: Span,
    /// What the runtime says of that time, if anything.
    own: Option<Kind>,
}

impl Piece {
    /// Whether the kernel's state is the truer account of the time.
    fn corrects(&self) -> bool {
        match self.own {
            None => true,
            Some(Kind::Running) => self.state.kind != Kind::Running,
            Some(_) => self.state.kind == Kind::Runnable,
        }
    }
}

impl KernelStates {
    /// `None` if the thread's input is joined to no kernel's.
    pub fn read(trace: &Trace, thread: Track, range: TimeRange, progress: &Progress) -> Result<Option<Self>> {
        if trace.joins.kernel_input(thread.input()).is_none() {
            return Ok(None);
        }
        let stays = stays(trace, thread, range, progress)?;
        let threads: FxHashSet<Track> = stays.iter().map(|(thread, ..)| *thread).collect();
        let wanted = |span: &Span| (span.kind.is_state() && threads.contains(&span.track)).then_some(0);
        // The padding takes in the run that ends a wait at the range's end.
        let [timelines] = Timelines::read(trace, range.padded(1), progress, wanted)?;
        let mut pieces = Vec::new();
        for (thread, range, own) in stays {
            let piece = |state: &Span| Piece { range: state.range().intersection(range), state: *state, own };
            pieces.extend(timelines.states(thread, range).iter().map(piece));
        }
        Ok(Some(Self { pieces, timelines }))
    }

    /// For how long the runtime says that it ran, and the kernel that it did not.
    pub fn time_without_cpu(&self) -> Nanos {
        let without = self.corrections().filter(|piece| piece.own == Some(Kind::Running));
        without.map(|piece| piece.range.duration()).sum()
    }

    /// The pieces that replace the runtime's own states, or fill the time between them.
    pub(super) fn corrections(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(|piece| piece.corrects())
    }

    /// The pieces inside its system calls and, if it keeps one of the kernel's threads, its waits.
    pub(super) fn in_calls(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(|piece| piece.own.is_some_and(|own| own != Kind::Running))
    }

    pub(super) fn processor_waits(&self) -> ProcessorWaits {
        let waits = self.pieces.iter().filter(|piece| piece.state.kind == Kind::Runnable);
        let waits: Vec<_> = waits.map(|piece| (piece.state.track, piece.range)).collect();
        ProcessorWaits::find(&self.timelines, &waits)
    }
}

/// Which of the kernel's threads it was on when, and in which state of its own. A goroutine is on one only
/// while it runs or is in a system call.
fn stays(
    trace: &Trace,
    thread: Track,
    range: TimeRange,
    progress: &Progress,
) -> Result<Vec<(Track, TimeRange, Option<Kind>)>> {
    let wanted = |span: &Span| (span.track == thread && span.kind.is_state()).then_some(0);
    let [own] = Timelines::read(trace, range, progress, wanted)?;
    let stay = |state: &Span| {
        Some((trace.joins.kernel_thread_under(state)?, state.range().intersection(range), Some(state.kind)))
    };
    let mut stays: Vec<_> = own.all().iter().filter_map(stay).collect();
    // Where short states were dropped, the time between the others is not free of states.
    if let Some(kernel_thread) = trace.joins.kernel_thread(thread).filter(|_| !own.is_abridged()) {
        let in_states: RangeSet = own.all().iter().map(Span::range).collect();
        stays.extend(in_states.outside(range).map(|between| (kernel_thread, between, None)));
    }
    Ok(stays)
}
