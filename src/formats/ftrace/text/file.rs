//! A text that has been scanned.

use std::sync::Arc;

use super::cpu_state::{BreakEdge, CpuState};
use super::event_types::EventTypes;
use super::index::TextSlice;
use crate::formats::kernel::event::Contents;
use crate::formats::kernel::pid_filter::PidFilter;
use crate::formats::kernel::tracks::Tracks;
use crate::model::Nanos;
use crate::source::Source;

/// All that is needed to replay any one slice of a text.
pub struct TextFile {
    pub source: Arc<Source>,
    pub slices: Vec<TextSlice>,
    /// For each slice, the state of each CPU at its start.
    pub inherited: Vec<Vec<CpuState>>,
    pub edges: Vec<BreakEdge>,
    pub types: EventTypes,
    pub tracks: Tracks,
    /// The CPUs that have events, sorted. A CPU's position here is the number of its buffer.
    pub cpus: Vec<u16>,
    pub contents: Contents,
    pub pid_filter: PidFilter,
    pub has_stacks: bool,
    /// When the trace begins, on its own clock.
    pub origin: u64,
    pub duration: Nanos,
}

impl TextFile {
    /// Converts a stamp to a time since the start of the trace.
    #[inline]
    pub fn time(&self, time: u64) -> Nanos {
        time.saturating_sub(self.origin).min(self.duration as u64) as Nanos
    }

    #[inline]
    pub fn buffer_of(&self, cpu: u16) -> Option<usize> {
        if self.cpus.get(usize::from(cpu)) == Some(&cpu) {
            Some(cpu.into())
        } else {
            self.cpus.binary_search(&cpu).ok()
        }
    }
}
