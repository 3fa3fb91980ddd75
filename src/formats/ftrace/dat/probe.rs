//! What the scan must learn from the events themselves, reading as few of them as it can.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use super::buffer::{Buffer, BufferCursor};
use super::file::DatFile;
use super::ring::Record;
use crate::formats::kernel::event::{BlockStage, Role};
use crate::formats::kernel::kallsyms::KernelSymbols;
use crate::formats::kernel::payload::Payload;
use crate::formats::kernel::pid_filter::{PidFilter, SwitchLog};
use crate::formats::kernel::{fields, marker};
use crate::model::{Progress, Result};

/// Enough code addresses to tell where the kernel was loaded.
const MAX_ADDRESSES: usize = 256;

/// What each buffer's first and last batch hold.
#[derive(Default)]
pub struct Probe {
    /// The instances that record switches.
    pub instances_with_switches: BTreeSet<String>,
    pub has_call_entries: bool,
    pub has_call_exits: bool,
    /// The ticks of a clock-sync marker, and the time of day that it gives.
    pub wall_clock: Option<(u64, i64)>,
    has_block_issues: bool,
    has_block_completions: bool,
    function_starts: BTreeSet<u64>,
    return_addresses: BTreeSet<u64>,
}

impl Probe {
    pub fn of(file: &DatFile, progress: &Progress) -> Result<Self> {
        let mut probe = Self::default();
        for buffer in &file.buffers {
            for batch in BTreeSet::from([0, buffer.batches.len() - 1]) {
                visit(file, buffer, batch..batch + 1, progress, |record, payload| {
                    probe.add(file, buffer, record, payload)
                })?;
            }
        }
        Ok(probe)
    }

    fn add(&mut self, file: &DatFile, buffer: &Buffer, record: &Record, payload: Payload) {
        let role = payload.layout.role;
        self.has_call_entries |= role == Role::CallEntry;
        self.has_call_exits |= role == Role::CallExit;
        self.has_block_issues |= role == Role::Block(BlockStage::Issue);
        self.has_block_completions |= role == Role::Block(BlockStage::Complete);
        match role {
            Role::Switch if !self.instances_with_switches.contains(&buffer.location.instance) => {
                self.instances_with_switches.insert(buffer.location.instance.clone());
            }
            Role::CallEntry | Role::CallExit | Role::Function
                if self.function_starts.len() < MAX_ADDRESSES =>
            {
                self.function_starts.extend(payload.number(0))
            }
            Role::Stack if self.return_addresses.len() < MAX_ADDRESSES => {
                self.return_addresses.extend(fields::callers(payload, file.long))
            }
            Role::Marker if self.wall_clock.is_none() => {
                self.wall_clock =
                    payload.text(0).and_then(marker::wall_clock).map(|wall| (record.ticks, wall))
            }
            _ => {}
        }
    }

    /// Whether both ends of block requests were recorded. A file may carry the formats of events that were
    /// not, so if the probe met only one end, the other is looked for.
    pub fn has_block_requests(&self, file: &DatFile, progress: &Progress) -> Result<bool> {
        let missing = match (self.has_block_issues, self.has_block_completions) {
            _ if ["block_rq_issue", "block_rq_complete"]
                .iter()
                .any(|name| file.formats.id_of(name).is_none()) =>
            {
                return Ok(false);
            }
            (true, false) => Role::Block(BlockStage::Complete),
            (false, true) => Role::Block(BlockStage::Issue),
            _ => return Ok(true),
        };
        let mut is_found = false;
        for buffer in &file.buffers {
            for batch in 0..buffer.batches.len() {
                visit(file, buffer, batch..batch + 1, progress, |_, payload| {
                    is_found |= payload.layout.role == missing
                })?;
                if is_found {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Reads a symbol file, and moves its addresses to where this kernel was loaded.
    pub fn fit_symbols(&self, path: &Path, recorded: &KernelSymbols) -> Result<KernelSymbols> {
        let given = KernelSymbols::read(path)?;
        let fitted = if recorded.is_empty() {
            given.rebased_by_addresses(&self.function_starts, &self.return_addresses)
        } else {
            given.rebased_by_names(recorded)
        };
        fitted.ok_or_else(|| KernelSymbols::mismatch(path))
    }
}

/// When the earliest call began, in ticks. With `tracing_thresh` only exits are recorded, so that is
/// before the first event.
pub fn earliest_call(file: &DatFile, progress: &Progress) -> Result<u64> {
    let mut earliest = u64::MAX;
    for buffer in &file.buffers {
        visit(file, buffer, 0..buffer.batches.len(), progress, |record, payload| {
            if payload.layout.role == Role::CallExit {
                earliest = earliest.min(record.ticks.saturating_sub(payload.call_ticks().unwrap_or(0)));
            }
        })?;
    }
    Ok(earliest)
}

pub fn pid_filter(file: &DatFile, progress: &Progress) -> Result<PidFilter> {
    let buffers: Vec<&Buffer> = file.buffers.iter().filter(|buffer| file.records_switches(buffer)).collect();
    PidFilter::infer(|log, bytes| {
        let mut is_whole = true;
        for (position, buffer) in buffers.iter().enumerate() {
            let batch_bytes = buffer.batches[0].block.unpacked_size().max(1);
            let count = (bytes / buffers.len() / batch_bytes).clamp(1, buffer.batches.len());
            is_whole &= count == buffer.batches.len();
            visit(file, buffer, 0..count, progress, |record, payload| {
                log_event(log, position, record, payload)
            })?;
        }
        Ok(is_whole)
    })
}

fn log_event(log: &mut SwitchLog, buffer: usize, record: &Record, payload: Payload) {
    if record.lost.is_some() {
        log.loss(buffer);
    }
    match payload.layout.role {
        Role::Switch if let Some(switch) = payload.switch() => {
            log.switch(buffer, switch.prev.pid, switch.next.pid)
        }
        Role::Wake if let Some(woken) = payload.task(0) => log.wake(buffer, record.common.pid, woken.pid),
        _ => {}
    }
}

/// Visits the events that have a format.
fn visit(
    file: &DatFile,
    buffer: &Buffer,
    batches: Range<usize>,
    progress: &Progress,
    mut visit: impl FnMut(&Record, Payload),
) -> Result<()> {
    let mut cursor = BufferCursor::new(file.source.bytes(), buffer, batches.start);
    for batch in batches {
        progress.check()?;
        file.source.consumed(buffer.batches[batch].block.range.len());
        while cursor.head.as_ref().is_some_and(|head| head.batch == batch)
            && let Some(entry) = cursor.take()
        {
            if let Some(layout) = file.layout(entry.record.common.id) {
                visit(&entry.record, Payload { layout, bytes: cursor.payload(&entry), endian: file.endian });
            }
        }
    }
    Ok(())
}
