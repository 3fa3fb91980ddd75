//! What the readers of text and of binary share.

use crate::formats::kernel::tracks::{self, Tracks};
use crate::formats::sink::Sink;
use crate::formats::{Metrics, Reader, Totals, TrackName, Visit};
use crate::model::{EventType, Field, Label, Result, Span, Track, TrackFacts};

/// The part of a [`Reader`] that depends on how the kernel's events were saved.
pub trait Recording: Send + Sync {
    fn tracks(&self) -> &Tracks;

    /// See [`Reader::replay`].
    fn replay_slice(&self, slice: usize, sink: &mut Sink);

    /// See [`Reader::raw_events`].
    fn list_events(&self, visit: Visit);

    fn type_name(&self, event: EventType) -> String;

    /// The fields of the event that [`tracks::locator`] was given `place` for.
    fn fields_at(&self, place: u64) -> Option<Vec<Field<'static>>>;
}

impl<R: Recording> Reader for R {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        self.replay_slice(slice, sink);
        Ok(())
    }

    fn raw_events(&self, visit: Visit) {
        self.list_events(visit);
    }

    fn event_name(&self, event: EventType) -> String {
        self.type_name(event)
    }

    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        self.tracks().name(track, facts)
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        self.tracks().group(track, facts)
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        tracks::describe(span, |locator| self.fields_at(tracks::place_of(locator)?))
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        tracks::pid_of(track)
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        self.tracks().metrics(totals)
    }
}
