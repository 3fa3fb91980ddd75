//! What the engine asks of a scanned text.

use super::decode::{Decoded, Decoder};
use super::file::TextFile;
use super::raw::EventLister;
use super::{line, replay};
use crate::formats::kernel::tracks;
use crate::formats::sink::Sink;
use crate::formats::{Metrics, Reader, Totals, TrackName, Visit};
use crate::model::{EventType, Field, Label, Result, Span, Track, TrackFacts};

impl Reader for TextFile {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        replay::replay(self, slice, sink);
        Ok(())
    }

    fn raw_events(&self, visit: Visit) {
        let mut lister = EventLister::new(Some(self.origin.into()), visit);
        let listed = self.slices.iter().try_for_each(|slice| {
            self.source.consumed(slice.range.len());
            line::split(self.source.bytes(), slice.range.clone())
                .try_for_each(|(at, raw)| lister.line(at, raw))
        });
        if listed.is_continue() {
            let _ = lister.flush();
        }
    }

    fn event_name(&self, event: EventType) -> String {
        self.types.all[event.0 as usize].name.clone()
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        tracks::describe(span, |locator| {
            fields_of_line(self.source.bytes().get(tracks::position_of(locator)? as usize..)?)
        })
    }

    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        self.tracks.name(track, facts)
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        self.tracks.group(track, facts)
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        tracks::pid_of(track)
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        self.tracks.metrics(totals)
    }
}

/// The fields of the first line of `text`.
fn fields_of_line(text: &[u8]) -> Option<Vec<Field<'static>>> {
    let (_, raw) = line::split(text, 0..text.len()).next()?;
    let Decoded::Event(event) = Decoder::default().decode(raw) else { return None };
    let owned = |(key, value): Field| (key.into_owned().into(), value.into_owned());
    Some(event.body.fields().into_iter().map(owned).collect())
}
