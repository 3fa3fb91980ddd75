//! The scan of a trace.dat file, which reads its tables and little of its events.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::DatReader;
use super::block::Block;
use super::buffer::{self, Buffer, Cursor, LARGEST_BATCH};
use super::header::{Header, Table};
use super::ring;
use crate::formats::ftrace::text::{self, Text, TextReader};
use crate::formats::kernel::bytes::Endian;
use crate::formats::kernel::event::{Contents, Role};
use crate::formats::kernel::kallsyms::KernelSymbols;
use crate::formats::kernel::marker;
use crate::formats::kernel::tracks::{self, ThreadInfo, Tracks};
use crate::formats::{ClockAnchors, Input, ScanContext, Slice, TraceMeta};
use crate::model::{Error, Result, Warnings};

const SLICE_BYTES: usize = 2 << 20;
/// A slice reads up to a batch of each buffer in vain, so it must be several times that.
const SLICE_BYTES_A_BUFFER: usize = 256 << 10;

pub fn scan(context: &ScanContext) -> Result<Input> {
    let file = context.source.bytes();
    let mut header = Header::parse(file)?;
    let mut warnings = std::mem::take(&mut header.warnings);
    if !header.text.is_empty() {
        return scan_latency_text(context, &header, warnings);
    }
    let (long, formats) = (ring::kernel_long(file, &header)?, header.event_formats(file)?);
    let buffers = buffer::find_buffers(context, &header, long, &mut warnings)?;
    let first =
        buffers.iter().map(|buffer| buffer.batches[0].ticks).min().ok_or_else(|| no_events(&warnings))?;
    let last = buffers.iter().map(|buffer| buffer.last_ticks).max().unwrap_or(first);
    let (starts, slices) = cut(&buffers, context.slice_bytes);
    let cpus: BTreeSet<u16> = buffers.iter().map(|buffer| buffer.place.cpu).collect();
    let threads = header.text_table(file, Table::TaskNames, task_names);
    let given_symbols = context.kernel_symbols.map(KernelSymbols::read).transpose()?;
    if header.ticks_to_nanos.is_none()
        && matches!(&*header.clock, "counter" | "uptime" | "x86-tsc" | "ppc-tb")
    {
        warnings.note(tracks::TICKS);
    }
    let mut reader = DatReader {
        source: Arc::clone(&context.source),
        endian: header.endian,
        header,
        long,
        switch_id: formats.id_of("sched_switch"),
        stack_id: formats.id_of("kernel_stack"),
        formats,
        buffers,
        starts,
        origin: 0,
        contents: Contents::default(),
        scheduling: Vec::new(),
        tracks: Tracks { symbols: Arc::clone(&context.symbols), threads, cpus: cpus.len() },
        kernel_symbols: given_symbols.map_or_else(OnceLock::new, OnceLock::from),
        printk_formats: OnceLock::new(),
    };
    reader.origin = reader.nanos(first);
    let by_marker = look_at_ends(&mut reader);
    let Header { version, date, offset, .. } = reader.header;
    let by_date = date.and_then(|date| date.checked_add(offset)?.checked_add_unsigned(reader.origin));
    let own = i64::try_from(reader.origin).ok();
    let on_clock = |name: &str| own.filter(|_| reader.header.clock == name);
    let (monotonic, boot) = (on_clock("mono"), on_clock("boot"));
    let meta = TraceMeta {
        version: version.to_string(),
        title: format!("trace.dat {version}"),
        duration: reader.time(last),
        clocks: ClockAnchors { own, monotonic, boot, wall: by_date.or(by_marker), ..ClockAnchors::default() },
        slices,
        processors: cpus.into_iter().collect(),
        properties: properties(&reader),
        warnings,
        ..TraceMeta::default()
    };
    Ok(context.input(meta, reader))
}

fn no_events(warnings: &Warnings) -> Error {
    let cause = warnings.sentences().into_iter().next();
    let cause = cause.unwrap_or("was any event enabled while it was recorded?".into());
    Error::NoEvents(format!("this trace.dat file has no events; {cause}"))
}

/// Returns the ticks that each slice starts at, and the slices.
fn cut(buffers: &[Buffer], slice_bytes: Option<usize>) -> (Vec<u64>, Vec<Slice>) {
    let wanted = slice_bytes.unwrap_or(SLICE_BYTES.max(buffers.len() * SLICE_BYTES_A_BUFFER)) as u64;
    let batches = buffers.iter().flat_map(|buffer| &buffer.batches);
    let mut batches: Vec<_> =
        batches.map(|batch| (batch.ticks, batch.block.unpacked_size() as u64)).collect();
    batches.sort_unstable();
    let (mut starts, mut slices, mut slice) = (vec![0], Vec::new(), Slice::default());
    for together in batches.chunk_by(|a, b| a.0 == b.0) {
        if slice.batches > 0 && slice.bytes >= wanted {
            starts.push(together[0].0);
            slices.push(std::mem::take(&mut slice));
        }
        slice.bytes += together.iter().map(|(_, bytes)| bytes).sum::<u64>();
        slice.batches += together.len() as u64;
    }
    slices.push(slice);
    (starts, slices)
}

/// Learns what was recorded from each buffer's first and last batch. Returns the time of day at the
/// start, if a marker there tells.
fn look_at_ends(reader: &mut DatReader) -> Option<i64> {
    let (mut scheduling, mut calls, mut wall_clock) = (BTreeSet::new(), false, None);
    for buffer in &reader.buffers {
        for batch in BTreeSet::from([0, buffer.batches.len() - 1]) {
            let mut cursor = Cursor::new(reader.source.bytes(), buffer, batch);
            reader.source.consumed(buffer.batches[batch].block.range.len());
            while let Some(entry) = cursor.take().filter(|entry| entry.batch == batch) {
                let payload = cursor.payload(&entry);
                let Some(layout) = reader.layout(entry.record.common.id) else { continue };
                match layout.role {
                    Role::Switch => _ = scheduling.insert(&buffer.place.instance),
                    Role::CallEntry | Role::CallExit => calls = true,
                    Role::Marker if wall_clock.is_none() => {
                        let day = layout.places[0].text(payload, reader.endian).and_then(marker::wall_clock);
                        wall_clock = day.and_then(|day| day.checked_sub(reader.time(entry.record.ticks)));
                    }
                    _ => {}
                }
            }
        }
    }
    reader.contents = Contents { switches: !scheduling.is_empty(), calls };
    reader.scheduling = scheduling.into_iter().cloned().collect();
    wall_clock
}

fn task_names(table: &[u8]) -> FxHashMap<u32, ThreadInfo> {
    let entry = |line: &[u8]| {
        let (pid, name) = line.split_at(memchr::memchr(b' ', line)?);
        Some((marker::number(pid)?, ThreadInfo { name: text::known_name(name).into(), process: None }))
    };
    table.split(|&byte| byte == b'\n').filter_map(entry).collect()
}

fn properties(reader: &DatReader) -> Vec<(String, String)> {
    let instances: BTreeSet<&str> = reader.buffers.iter().map(|buffer| &*buffer.place.instance).collect();
    let instances: Vec<&str> = instances.into_iter().filter(|name| !name.is_empty()).collect();
    let order = if reader.endian == Endian::Little { "little" } else { "big" };
    let own = [
        ("kernel", format!("{}-bit, {order}-endian", 8 * reader.long)),
        ("clock", reader.header.clock.clone()),
        (
            "compression",
            reader.header.codec.map(|codec| format!("{codec:?}").to_lowercase()).unwrap_or_default(),
        ),
        ("instances", instances.join(", ")),
    ];
    let own = own.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.into(), value));
    reader.header.properties.iter().cloned().chain(own).collect()
}

fn scan_latency_text(context: &ScanContext, header: &Header, mut warnings: Warnings) -> Result<Input> {
    let file = context.source.bytes();
    let text = match &header.text[..] {
        [Block { range, packing: None }] => {
            Text { source: Arc::clone(&context.source), range: range.clone(), quoted: false }
        }
        chunks => text::unpack(
            &mut Chunks { file, chunks, unpacked: Default::default() },
            file.len(),
            &mut warnings,
        )?,
    };
    let mut input = TextReader::scan_text(context, text, &format!("trace.dat {}", header.version), warnings)?;
    (input.meta.version, input.meta.properties) = (header.version.to_string(), header.properties.clone());
    Ok(input)
}

/// Unpacks one chunk after another.
struct Chunks<'a> {
    file: &'a [u8],
    chunks: &'a [Block],
    unpacked: io::Cursor<Vec<u8>>,
}

impl Read for Chunks<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.unpacked.read(out)?;
            let Some(chunk) = self.chunks.first().filter(|_| length == 0 && !out.is_empty()) else {
                return Ok(length);
            };
            self.unpacked =
                io::Cursor::new(chunk.read(self.file, LARGEST_BATCH).map_err(io::Error::other)?.into());
            self.chunks = &self.chunks[1..];
        }
    }
}
