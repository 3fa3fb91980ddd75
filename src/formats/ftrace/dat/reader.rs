//! What the engine asks of a scanned trace.dat file.

use std::ops::ControlFlow;

use super::buffer::{Buffer, BufferCursor, MAX_BATCH_BYTES};
use super::file::{DatFile, OFFSET_BITS};
use super::{replay, ring};
use crate::formats::kernel::event::listed_fields;
use crate::formats::kernel::fields::FieldDecoder;
use crate::formats::kernel::format::EventLayout;
use crate::formats::kernel::payload::Common;
use crate::formats::kernel::tracks;
use crate::formats::sink::Sink;
use crate::formats::{Metrics, Reader, Totals, TrackName, Visit};
use crate::model::{EventType, Field, Label, Nanos, RawEvent, Result, Span, Track, TrackFacts};

impl Reader for DatFile {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        let last = self.starts.get(slice + 1).map_or(u64::MAX, |next| next - 1);
        replay::replay(self, self.starts[slice]..=last, sink);
        Ok(())
    }

    fn slice_start(&self, slice: usize) -> Option<Nanos> {
        Some(self.time(self.starts[slice]))
    }

    fn raw_events(&self, visit: Visit) {
        let _ = self.buffers.iter().try_for_each(|buffer| self.list(buffer, visit));
    }

    fn event_name(&self, EventType(id): EventType) -> String {
        self.formats.get(id as u16).map_or_else(|| format!("unknown_{id}"), |format| format.name.to_string())
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        tracks::describe(span, |locator| self.fields_at(locator, &|_| true))
    }

    fn arguments_on_path(&self, span: &Span, path: &str) -> Vec<Field<'static>> {
        tracks::describe(span, |locator| self.fields_at(locator, &|field| tracks::is_needed_for(path, field)))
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

impl DatFile {
    fn fields_at(&self, locator: u64, is_wanted: &dyn Fn(&str) -> bool) -> Option<Vec<Field<'static>>> {
        let position = tracks::position_of(locator)?;
        let (batch, offset) = ((position >> OFFSET_BITS) as usize, position as usize % MAX_BATCH_BYTES);
        let buffer = self.buffers.partition_point(|buffer| buffer.first_batch <= batch).checked_sub(1)?;
        let batch = batch - self.buffers[buffer].first_batch;
        let block = &self.buffers[buffer].batches.get(batch)?.block;
        self.recent_batches.with_pages(self.source.bytes(), block, (buffer, batch), |pages| {
            let payload = &pages[ring::payload_at(pages, offset, self.endian)?];
            Some(self.fields(self.layout(Common::of(payload, self.endian).id)?, payload, is_wanted))
        })
    }

    fn fields(
        &self,
        layout: &EventLayout,
        payload: &[u8],
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Vec<Field<'static>> {
        let function = &|address| self.kernel_symbols().name(address).into();
        let string = &|address| self.printk_formats().get(&address).cloned();
        FieldDecoder { endian: self.endian, long: self.long, function, string }
            .fields(layout, payload, is_wanted)
    }

    fn list(&self, buffer: &Buffer, visit: Visit) -> ControlFlow<()> {
        let mut cursor = BufferCursor::new(self.source.bytes(), buffer, 0);
        while let Some(entry) = cursor.take() {
            let (payload, record) = (cursor.payload(&entry), &entry.record);
            let Common { id, pid, .. } = record.common;
            let own = self.layout(id).into_iter().flat_map(|layout| self.fields(layout, payload, &|_| true));
            let fields = listed_fields(buffer.location.cpu, buffer.location.instance.as_bytes(), own);
            let bytes = record.payload.end - record.offset;
            self.source.consumed(bytes);
            visit(&RawEvent {
                offset: cursor.offset(entry.batch, record.offset) as u64,
                bytes: bytes as u64,
                time: Some(self.time(record.ticks)),
                track: tracks::thread_or_none(pid),
                name: &self.event_name(EventType(id.into())),
                fields: &fields,
            })?;
        }
        ControlFlow::Continue(())
    }
}
