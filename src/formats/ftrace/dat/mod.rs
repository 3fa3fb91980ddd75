//! trace-cmd's `trace.dat`: the kernel's own pages, one buffer for each CPU of each instance.
//!
//! A slice is a range of time across all buffers, since a thread moves between CPUs.

mod block;
mod buffer;
mod header;
mod probe;
mod replay;
mod ring;
mod scan;

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub use scan::scan;

use self::buffer::{Buffer, Cursor, LARGEST_BATCH};
use self::header::{Header, Table};
use super::reader::Recording;
use crate::formats::Visit;
use crate::formats::kernel::bytes::Endian;
use crate::formats::kernel::event::{Contents, listed_fields};
use crate::formats::kernel::fields::FieldDecoder;
use crate::formats::kernel::format::{EventFormats, Layout};
use crate::formats::kernel::kallsyms::KernelSymbols;
use crate::formats::kernel::payload::Common;
use crate::formats::kernel::pid_filter::PidFilter;
use crate::formats::kernel::printk;
use crate::formats::kernel::tracks::{self, Tracks};
use crate::formats::sink::Sink;
use crate::model::{EventType, Field, MAX_TIME, Nanos, RawEvent};
use crate::source::Source;

pub const MAGIC: &[u8] = b"\x17\x08\x44tracing";
const OFFSET_BITS: u32 = LARGEST_BATCH.ilog2();

struct DatReader {
    source: Arc<Source>,
    header: Header,
    endian: Endian,
    long: usize,
    formats: EventFormats,
    switch_id: Option<u16>,
    stack_id: Option<u16>,
    buffers: Vec<Buffer>,
    /// The ticks that each slice starts at.
    starts: Vec<u64>,
    /// Of the first event, in nanoseconds.
    origin: u64,
    contents: Contents,
    /// The instances that are known to record switches.
    scheduling: Vec<String>,
    pid_filter: PidFilter,
    tracks: Tracks,
    kernel_symbols: OnceLock<KernelSymbols>,
    printk_formats: OnceLock<FxHashMap<u64, String>>,
}

/// `batch` counts those of all buffers.
#[inline]
fn locator(batch: usize, offset: usize) -> u64 {
    tracks::locator((batch as u64) << OFFSET_BITS | offset as u64)
}

impl DatReader {
    #[inline(always)]
    fn nanos(&self, ticks: u64) -> u64 {
        let scale = |(multiplier, shift)| (u128::from(ticks) * u128::from(multiplier)) >> shift;
        self.header.ticks_to_nanos.map_or(ticks, |it: (u32, u32)| scale(it).min(u64::MAX.into()) as u64)
    }

    #[inline(always)]
    fn time(&self, ticks: u64) -> Nanos {
        self.nanos(ticks).saturating_sub(self.origin).min(MAX_TIME as u64) as Nanos
    }

    #[inline(always)]
    fn layout(&self, id: u16) -> Option<&Layout> {
        Some(self.formats.get(id)?.layout(&self.tracks.symbols))
    }

    fn schedules(&self, buffer: &Buffer) -> bool {
        self.scheduling.contains(&buffer.place.instance)
    }

    fn kernel_symbols(&self) -> &KernelSymbols {
        let parse =
            || self.header.text_table(self.source.bytes(), Table::KernelSymbols, KernelSymbols::parse);
        self.kernel_symbols.get_or_init(parse)
    }

    fn printk_formats(&self) -> &FxHashMap<u64, String> {
        let parse =
            || self.header.text_table(self.source.bytes(), Table::PrintkFormats, printk::parse_formats);
        self.printk_formats.get_or_init(parse)
    }

    fn fields(&self, layout: &Layout, payload: &[u8]) -> Vec<Field<'static>> {
        let function = &|address| self.kernel_symbols().name(address).into();
        let string = &|address| self.printk_formats().get(&address).cloned();
        FieldDecoder { endian: self.endian, long: self.long, function, string }.fields(layout, payload)
    }

    fn list(&self, buffer: &Buffer, visit: Visit) -> ControlFlow<()> {
        let mut cursor = Cursor::new(self.source.bytes(), buffer, 0);
        while let Some(entry) = cursor.take() {
            let (payload, record) = (cursor.payload(&entry), &entry.record);
            let Common { id, pid, .. } = record.common;
            let own = self.layout(id).into_iter().flat_map(|layout| self.fields(layout, payload));
            let fields = listed_fields(buffer.place.cpu, buffer.place.instance.as_bytes(), own);
            let bytes = record.payload.end - record.offset;
            self.source.consumed(bytes);
            visit(&RawEvent {
                offset: cursor.offset(entry.batch, record.offset) as u64,
                bytes: bytes as u64,
                time: Some(self.time(record.ticks)),
                track: tracks::thread_or_none(pid),
                name: &self.type_name(EventType(id.into())),
                fields: &fields,
            })?;
        }
        ControlFlow::Continue(())
    }
}

impl Recording for DatReader {
    fn tracks(&self) -> &Tracks {
        &self.tracks
    }

    fn replay_slice(&self, slice: usize, sink: &mut Sink) {
        let last = self.starts.get(slice + 1).map_or(u64::MAX, |next| next - 1);
        replay::replay(self, self.starts[slice]..=last, sink);
    }

    fn list_events(&self, visit: Visit) {
        let _ = self.buffers.iter().try_for_each(|buffer| self.list(buffer, visit));
    }

    fn type_name(&self, EventType(id): EventType) -> String {
        self.formats.get(id as u16).map_or_else(|| format!("unknown_{id}"), |format| format.name.to_string())
    }

    fn fields_at(&self, place: u64) -> Option<Vec<Field<'static>>> {
        let (batch, offset) = ((place >> OFFSET_BITS) as usize, place as usize % LARGEST_BATCH);
        let buffer =
            self.buffers[..self.buffers.partition_point(|buffer| buffer.first_batch <= batch)].last()?;
        let block = &buffer.batches.get(batch - buffer.first_batch)?.block;
        let pages = block.read(self.source.bytes(), LARGEST_BATCH).ok()?;
        let payload = &pages[ring::payload_at(&pages, offset, self.endian)?];
        Some(self.fields(self.layout(Common::of(payload, self.endian).id)?, payload))
    }
}
