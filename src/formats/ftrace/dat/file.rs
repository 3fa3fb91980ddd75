//! A trace.dat file that has been scanned.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::buffer::{Buffer, MAX_BATCH_BYTES};
use super::header::{Header, Table};
use super::recent::RecentBatches;
use crate::formats::kernel::bytes::Endian;
use crate::formats::kernel::event::Contents;
use crate::formats::kernel::format::{EventFormats, EventLayout};
use crate::formats::kernel::kallsyms::KernelSymbols;
use crate::formats::kernel::pid_filter::PidFilter;
use crate::formats::kernel::printk;
use crate::formats::kernel::tracks::{self, Tracks};
use crate::model::{MAX_TIME, Nanos};
use crate::source::Source;

/// How many low bits of a locator hold the offset within a batch.
pub const OFFSET_BITS: u32 = MAX_BATCH_BYTES.ilog2();

/// All that is needed to replay any one slice of a trace.dat file.
pub struct DatFile {
    pub source: Arc<Source>,
    pub header: Header,
    pub endian: Endian,
    /// The size of the kernel's `long`.
    pub long: usize,
    pub formats: EventFormats,
    /// The ids of `sched_switch` and `kernel_stack`.
    pub switch_id: Option<u16>,
    pub stack_id: Option<u16>,
    pub buffers: Vec<Buffer>,
    /// The ticks that each slice starts at.
    pub starts: Vec<u64>,
    /// When the trace begins, in nanoseconds of its own clock.
    pub origin: u64,
    pub contents: Contents,
    /// The instances that are known to record switches.
    pub instances_with_switches: Vec<String>,
    pub pid_filter: PidFilter,
    pub tracks: Tracks,
    pub recent_batches: RecentBatches,
    /// These two tables are large, and are parsed when they are first needed.
    pub kernel_symbols: OnceLock<KernelSymbols>,
    pub printk_formats: OnceLock<FxHashMap<u64, String>>,
}

/// Leads back to the record at `offset` of a batch, which is numbered among those of the whole file.
#[inline]
pub fn locator(batch: usize, offset: usize) -> u64 {
    tracks::locator((batch as u64) << OFFSET_BITS | offset as u64)
}

impl DatFile {
    #[inline(always)]
    pub fn nanos(&self, ticks: u64) -> u64 {
        let scale = |(multiplier, shift)| (u128::from(ticks) * u128::from(multiplier)) >> shift;
        self.header.ticks_to_nanos.map_or(ticks, |it: (u32, u32)| scale(it).min(u64::MAX.into()) as u64)
    }

    /// Converts ticks to a time since the start of the trace.
    #[inline(always)]
    pub fn time(&self, ticks: u64) -> Nanos {
        self.nanos(ticks).saturating_sub(self.origin).min(MAX_TIME as u64) as Nanos
    }

    #[inline(always)]
    pub fn layout(&self, id: u16) -> Option<&EventLayout> {
        Some(self.formats.get(id)?.layout(&self.tracks.symbols))
    }

    pub fn records_switches(&self, buffer: &Buffer) -> bool {
        self.instances_with_switches.contains(&buffer.location.instance)
    }

    pub fn kernel_symbols(&self) -> &KernelSymbols {
        let parse =
            || self.header.text_table(self.source.bytes(), Table::KernelSymbols, KernelSymbols::parse);
        self.kernel_symbols.get_or_init(parse)
    }

    pub fn printk_formats(&self) -> &FxHashMap<u64, String> {
        let parse =
            || self.header.text_table(self.source.bytes(), Table::PrintkFormats, printk::parse_formats);
        self.printk_formats.get_or_init(parse)
    }
}
