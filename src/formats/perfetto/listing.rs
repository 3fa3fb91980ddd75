//! A batch's events one by one, each with what it takes to spell out its fields later.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::bundle::{Bundle, KernelEvent};
use super::cursor::{Current, Cursor};
use super::ftrace_types::SCHED_SWITCH;
use super::index::Index;
use super::interned::TableId;
use super::packet::kind;
use super::survey::Survey;
use super::translate::{Event, Output, Translator};
use crate::formats::protobuf::Fields;
use crate::formats::steps::Step;

/// The cache is emptied when it would pass this size.
const CACHE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub enum Listed {
    Kernel(ListedKernel),
    Other(Event),
}

#[derive(Clone, Copy, Debug)]
pub struct ListedKernel {
    pub event: KernelEvent,
    pub bytes: usize,
    pub table: TableId,
    /// The CPU's switch before it, which tells the task that a row happens on.
    pub last_switch: Option<KernelEvent>,
}

impl Listed {
    fn offset(&self) -> usize {
        match self {
            Self::Kernel(listed) => listed.event.offset,
            Self::Other(event) => event.offset,
        }
    }
}

impl Output for Vec<Listed> {
    fn event(&mut self, event: &Event) {
        self.push(Listed::Other(*event));
    }

    fn step(&mut self, _: Step) {}
}

/// In file order, except that the events of a bundle are in order of time.
pub fn list(index: &Index, survey: &Survey, batch: usize) -> Vec<Listed> {
    let (mut cursor, mut translator) =
        (Cursor::new(index, &index.batches[batch]), Translator::new(index, Vec::new()));
    let mut last_switches = FxHashMap::default();
    while let Some(mut current) = cursor.next() {
        if current.packet.kind == kind::FTRACE_BUNDLE {
            list_bundle(index, survey, &current, &mut last_switches, &mut translator.output);
        } else {
            translator.translate(&mut current);
        }
    }
    translator.output
}

fn list_bundle(
    index: &Index,
    survey: &Survey,
    current: &Current,
    last_switches: &mut FxHashMap<u16, Option<KernelEvent>>,
    listed: &mut Vec<Listed>,
) {
    let mut events = Vec::new();
    let bundle = Bundle::read(index, &current.packet, &mut events);
    events.sort_by_key(|event| (event.time, event.number == SCHED_SWITCH));
    let Some(first) = events.first() else { return };
    let earlier = || survey.handover_before(bundle.cpu, first.time)?.switch;
    let last_switch = last_switches.entry(bundle.cpu).or_insert_with(earlier);
    last_switch.take_if(|_| bundle.follows_loss || current.follows_loss);
    for event in events {
        let mut rest = Fields(&index.file()[event.offset..]);
        let own_bytes = || rest.next().map_or(0, |_| index.file().len() - event.offset - rest.0.len());
        let bytes = event.row.map_or_else(own_bytes, |_| bundle.row_bytes / bundle.rows);
        listed.push(Listed::Kernel(ListedKernel {
            event,
            bytes,
            table: current.state.table,
            last_switch: *last_switch,
        }));
        if event.number == SCHED_SWITCH {
            *last_switch = Some(event);
        }
    }
}

/// Finds an event by its offset. That takes decoding its batch, so the latest batches are kept: an
/// export asks for the events of one after another.
#[derive(Default)]
pub struct Finder(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    /// By batch, its events in order of their offsets.
    batches: FxHashMap<usize, Arc<[Listed]>>,
    bytes: usize,
}

impl Finder {
    pub fn find(&self, index: &Index, survey: &Survey, offset: usize) -> Option<Listed> {
        let batch = index.batches.partition_point(|batch| batch.bytes.start <= offset).checked_sub(1)?;
        let cached = self.0.lock().batches.get(&batch).cloned();
        let events = cached.unwrap_or_else(|| {
            let mut events = list(index, survey, batch);
            events.sort_by_key(Listed::offset);
            self.keep(batch, events.into())
        });
        events.binary_search_by_key(&offset, Listed::offset).ok().map(|position| events[position])
    }

    fn keep(&self, batch: usize, events: Arc<[Listed]>) -> Arc<[Listed]> {
        let (mut cache, bytes) = (self.0.lock(), size_of_val(&*events));
        if cache.bytes + bytes > CACHE_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += bytes;
        cache.batches.insert(batch, Arc::clone(&events));
        events
    }
}
