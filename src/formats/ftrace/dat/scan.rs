//! The scan of a trace.dat file, which reads its tables and little of its events.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::block::Block;
use super::buffer::{self, Buffer, MAX_BATCH_BYTES};
use super::file::DatFile;
use super::header::{Header, Table};
use super::probe::{self, Probe};
use super::recent::RecentBatches;
use super::ring;
use crate::formats::ftrace::text;
use crate::formats::kernel::event::Contents;
use crate::formats::kernel::marker;
use crate::formats::kernel::pid_filter::PidFilter;
use crate::formats::kernel::tracks::{self, ThreadInfo, Tracks};
use crate::formats::{ClockAnchors, Input, ScanContext, Slice, TraceMeta, terminal, unpack};
use crate::model::{Error, Result, Warnings};

const SLICE_BYTES: usize = 2 << 20;
/// A replay skips up to a batch of each buffer to reach its start, so a slice must be several times that.
const BATCHES_PER_BUFFER: usize = 4;

pub fn scan(context: &ScanContext) -> Result<Input> {
    let file = context.source.bytes();
    if terminal::has_only_crlf(file) {
        return Err(terminal::refusal("trace.dat file"));
    }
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
    let (starts, slices) = slices(&buffers, context.slice_bytes);
    let cpus: BTreeSet<u16> = buffers.iter().map(|buffer| buffer.location.cpu).collect();
    let threads = header.text_table(file, Table::TaskNames, task_names);
    if header.ticks_to_nanos.is_none()
        && matches!(&*header.clock, "counter" | "uptime" | "x86-tsc" | "ppc-tb")
    {
        warnings.note(tracks::TICKS);
    }
    let mut reader = DatFile {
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
        instances_with_switches: Vec::new(),
        tracks: Tracks { symbols: Arc::clone(&context.symbols), threads, cpus: cpus.len() },
        kernel_symbols: OnceLock::new(),
        pid_filter: PidFilter::default(),
        recent_batches: RecentBatches::default(),
        printk_formats: OnceLock::new(),
    };
    let by_marker = read_events(&mut reader, context, first)?;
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
fn slices(buffers: &[Buffer], slice_bytes: Option<usize>) -> (Vec<u64>, Vec<Slice>) {
    let one_of_each: usize = buffers.iter().map(|buffer| buffer.batches[0].block.unpacked_size()).sum();
    let wanted = slice_bytes.unwrap_or(SLICE_BYTES.max(one_of_each * BATCHES_PER_BUFFER)) as u64;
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

/// Fills in what only the events tell. Returns the time of day at the start, if a marker gives it.
fn read_events(reader: &mut DatFile, context: &ScanContext, first_ticks: u64) -> Result<Option<i64>> {
    let probe = Probe::of(reader, context.progress)?;
    if let Some(path) = context.kernel_symbols {
        reader.kernel_symbols = probe.fit_symbols(path, reader.kernel_symbols())?.into();
    }
    let has_only_exits = probe.has_call_exits && !probe.has_call_entries;
    let earliest_call = has_only_exits.then(|| probe::earliest_call(reader, context.progress)).transpose()?;
    reader.origin = reader.nanos(first_ticks.min(earliest_call.unwrap_or(u64::MAX)));
    let calls = probe.has_call_entries || probe.has_call_exits;
    let block_requests = probe.has_block_requests(reader, context.progress)?;
    reader.contents = Contents { switches: !probe.instances_with_switches.is_empty(), calls, block_requests };
    reader.instances_with_switches = probe.instances_with_switches.into_iter().collect();
    reader.pid_filter = probe::pid_filter(reader, context.progress)?;
    Ok(probe.wall_clock.and_then(|(ticks, wall)| wall.checked_sub(reader.time(ticks))))
}

fn task_names(table: &[u8]) -> FxHashMap<u32, ThreadInfo> {
    let entry = |line: &[u8]| {
        let (pid, name) = line.split_at(memchr::memchr(b' ', line)?);
        Some((marker::number(pid)?, ThreadInfo { name: text::known_name(name).into(), process: None }))
    };
    table.split(|&byte| byte == b'\n').filter_map(entry).collect()
}

fn properties(reader: &DatFile) -> Vec<(String, String)> {
    let instances: BTreeSet<&str> = reader.buffers.iter().map(|buffer| &*buffer.location.instance).collect();
    let instances: Vec<&str> = instances.into_iter().filter(|name| !name.is_empty()).collect();
    let own = [
        ("kernel", format!("{}-bit, {}-endian", 8 * reader.long, reader.endian)),
        ("clock", reader.header.clock.clone()),
        ("compression", reader.header.codec.map(|codec| codec.to_string()).unwrap_or_default()),
        ("instances", instances.join(", ")),
    ];
    let own = own.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.into(), value));
    reader.header.properties.iter().cloned().chain(own).chain(reader.pid_filter.property()).collect()
}

fn scan_latency_text(context: &ScanContext, header: &Header, mut warnings: Warnings) -> Result<Input> {
    let file = context.source.bytes();
    let text = match &header.text[..] {
        [Block { range, packing: None }] => context.source.part(range.clone()),
        chunks => {
            let pieces =
                chunks.iter().map(|chunk| chunk.read(file, MAX_BATCH_BYTES).map_err(io::Error::other));
            unpack::stream(&mut unpack::joined(pieces), file.len(), &mut warnings)?
        }
    };
    let mut input = text::scan(&ScanContext { source: Arc::new(text), ..context.clone() })?;
    (input.meta.version, input.meta.title) =
        (header.version.to_string(), format!("trace.dat {}", header.version));
    input.meta.properties.splice(..0, header.properties.iter().cloned());
    input.meta.warnings.merge(warnings);
    Ok(input)
}
