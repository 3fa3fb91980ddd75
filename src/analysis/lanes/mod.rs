//! What the timeline asks of a trace: which lanes there are, what they look like over a range, and
//! which span comes next.

mod cell;
mod follow;
mod outline;
mod raster;
mod route;
mod search;
mod seek;
mod strip;

pub use cell::{Cell, Grid};
pub use follow::{Lead, follow_back, follow_forward};
pub use outline::{Item, Outline, Section, SectionKind};
pub use raster::Raster;
pub use search::Finder;
pub use seek::{Direction, longest, longest_named, neighbour};
pub use strip::Strip;

use crate::engine::Trace;
use crate::model::{Kind, Label, Span, TimeRange, Track, TrackClass};

/// A choice of spans that is drawn as one row or, where they nest or overlap, as several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// Every thread's spans of one state.
    Census(Kind),
    /// The states of every thread in a group.
    Group(Label),
    /// The global track's spans of one kind.
    Global(Kind),
    States(Track),
    /// What ran on a processor or a carrier.
    Runs(Track),
    /// Calls, regions, tasks, interrupts and gaps.
    Spans(Track),
    Moments(Track),
    Counter(Track),
}

impl Lane {
    /// The lane of a span's own track that shows it.
    #[inline]
    pub fn of(span: &Span) -> Self {
        Self::of_kind(span.kind, span.track)
    }

    #[inline]
    fn of_kind(kind: Kind, track: Track) -> Self {
        match kind {
            Kind::Counter => Lane::Counter(track),
            Kind::GcCycle | Kind::Pause if track.is(TrackClass::Global) => Lane::Global(kind),
            _ if kind.is_state() => Lane::States(track),
            _ if kind.is_moment() => Lane::Moments(track),
            _ => Lane::Spans(track),
        }
    }

    /// False for a group, whose spans are only added up.
    pub fn holds(self, span: &Span) -> bool {
        match self {
            Lane::Census(kind) => span.kind == kind,
            Lane::Runs(track) => processor_of(span) == Some(track) || carrier_of(span) == Some(track),
            _ => self == Self::of(span),
        }
    }

    /// The time outside which it is empty.
    fn lifetime(self, trace: &Trace) -> TimeRange {
        match self {
            Lane::States(track) | Lane::Spans(track) | Lane::Moments(track) | Lane::Counter(track) => {
                trace.tracks.facts(track).lifetime
            }
            _ => trace.extent(),
        }
    }
}

#[inline]
fn processor_of(span: &Span) -> Option<Track> {
    span.processor().filter(|_| span.kind == Kind::Running)
}

#[inline]
fn carrier_of(span: &Span) -> Option<Track> {
    (matches!(span.kind, Kind::Running | Kind::Syscall) && span.peer.is(TrackClass::Carrier))
        .then_some(span.peer)
}
