//! One pass over the records of each chunk, in parallel, which finds the extent and cuts the slices.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::chunk::{self, CHECKPOINT, Header, METADATA, Record};
use super::event::{Decoder, Role};
use super::schema::Schema;
use crate::formats::{ClockAnchors, ScanContext, Slice, TraceMeta, Vocabulary};
use crate::model::{
    CompactSort, Error, EventType, MAX_TIME, Nanos, Result, TimeRange, Track, TrackClass, Warnings, parallel,
};

const SLICE_BYTES: usize = 2 << 20;
/// A JDK has about 200. Each costs every slice a counter.
const MAX_EVENT_TYPES: usize = 1 << 16;

pub const HEAP: Track = Track::new(TrackClass::Counter, 0);
pub const JVM_LOAD: Track = Track::new(TrackClass::Counter, 1);
pub const MACHINE_LOAD: Track = Track::new(TrackClass::Counter, 2);

/// A schema, and a decoder for each of its classes of event. Chunks with the same metadata share one.
pub struct EventClasses {
    pub schema: Schema,
    /// By the position of the class.
    decoders: Vec<Option<Decoder>>,
}

impl EventClasses {
    #[inline]
    pub fn decoder(&self, record: &Record) -> Option<&Decoder> {
        let is_event = record.type_id > CHECKPOINT;
        self.decoders[self.schema.position(record.type_id).filter(|_| is_event)?].as_ref()
    }
}

pub struct Chunk {
    pub header: Header,
    pub classes: Arc<EventClasses>,
    /// The offsets of its checkpoint records.
    pub checkpoints: Vec<usize>,
    /// The records from its first wait for a monitor to its last.
    pub monitor_waits: Range<usize>,
}

/// A JVM writes one or two a second, and two for each collection, so they can all be kept.
#[derive(Clone, Copy)]
pub struct CounterValue {
    pub time: Nanos,
    pub track: Track,
    pub level: f64,
}

/// All that the scan learns. Times are times of day.
pub struct Recording {
    pub chunks: Vec<Chunk>,
    /// Runs of records, each with the position of its chunk. One more slice has the `counters`.
    pub slices: Vec<(usize, Range<usize>)>,
    /// The values of the counters, in time order.
    pub counters: Vec<CounterValue>,
    /// By [`EventType`].
    pub event_names: Vec<String>,
    pub extent: TimeRange,
    /// The collector's pauses, in order.
    pub collection_pauses: Vec<TimeRange>,
    pub has_cpu_time_samples: bool,
}

impl Recording {
    /// From a time of day to the trace's own time.
    #[inline]
    pub fn elapsed(&self, time: Nanos) -> Nanos {
        time.clamp(self.extent.start, self.extent.end) - self.extent.start
    }
}

pub fn scan(context: &ScanContext) -> Result<(TraceMeta, Recording)> {
    let mut warnings = Warnings::default();
    let headers = chunk::headers(context.source.bytes(), &mut warnings)?;
    let (version, chunk_count) = (headers[0].version, headers.len());
    let scanner = Scanner { context, known: Mutex::default() };
    let scanned: Vec<_> = parallel::try_map(headers, |header| scanner.chunk(header))?;
    let mut recording = Recording {
        chunks: Vec::new(),
        slices: Vec::new(),
        counters: Vec::new(),
        event_names: scanner.known.into_inner().event_names,
        extent: NO_TIME,
        collection_pauses: Vec::new(),
        has_cpu_time_samples: false,
    };
    for (chunk, found) in scanned {
        warnings.merge(found.warnings);
        recording.slices.extend(found.slices.into_iter().map(|records| (recording.chunks.len(), records)));
        recording.chunks.extend(chunk);
        recording.extent = recording.extent.union(found.extent);
        recording.counters.extend(found.counters);
        recording.collection_pauses.extend(found.collection_pauses);
        recording.has_cpu_time_samples |= found.has_cpu_time_samples;
    }
    if recording.extent == NO_TIME {
        let cause = warnings.sentences().into_iter().next().unwrap_or("was any event enabled?".into());
        return Err(Error::NoEvents(format!("this JFR recording has no events; {cause}")));
    }
    recording.extent.end = recording.extent.end.min(recording.extent.start + MAX_TIME);
    recording.counters.compact_sort_by_key(|value| value.time);
    recording.collection_pauses.compact_sort_by_key(|pause| pause.start);
    Ok((meta(&recording, version, chunk_count, warnings), recording))
}

const NO_TIME: TimeRange = TimeRange::new(Nanos::MAX, Nanos::MIN);

fn meta(recording: &Recording, (major, minor): (u16, u16), chunks: usize, warnings: Warnings) -> TraceMeta {
    let records =
        recording.slices.iter().map(|(_, records)| Slice { bytes: records.len() as u64, batches: 1 });
    let counters = Slice { bytes: size_of_val(&recording.counters[..]) as u64, batches: 0 };
    TraceMeta {
        version: format!("{major}.{minor}"),
        title: "Java Flight Recorder".into(),
        duration: recording.extent.duration(),
        clocks: ClockAnchors { wall: Some(recording.extent.start), ..ClockAnchors::default() },
        slices: records.chain([counters]).collect(),
        vocabulary: Vocabulary { span: "event", ..Vocabulary::default() },
        heap: HEAP,
        properties: vec![("chunks".into(), chunks.to_string())],
        warnings,
        ..TraceMeta::default()
    }
}

/// The schemas that were parsed so far, by the bytes of their metadata.
#[derive(Default)]
struct KnownClasses<'a> {
    by_metadata: FxHashMap<&'a [u8], Arc<EventClasses>>,
    event_types: FxHashMap<String, EventType>,
    event_names: Vec<String>,
}

impl KnownClasses<'_> {
    fn event_type(&mut self, name: &str) -> Option<EventType> {
        if !self.event_types.contains_key(name) && self.event_names.len() < MAX_EVENT_TYPES {
            self.event_types.insert(name.into(), EventType(self.event_names.len() as u32));
            self.event_names.push(name.into());
        }
        self.event_types.get(name).copied()
    }
}

/// What one chunk adds to the [`Recording`].
struct ChunkScan {
    slices: Vec<Range<usize>>,
    extent: TimeRange,
    counters: Vec<CounterValue>,
    collection_pauses: Vec<TimeRange>,
    has_cpu_time_samples: bool,
    warnings: Warnings,
}

struct Scanner<'a> {
    context: &'a ScanContext<'a>,
    known: Mutex<KnownClasses<'a>>,
}

impl<'a> Scanner<'a> {
    /// Gives no chunk if its classes are unknown.
    fn chunk(&self, header: Header) -> Result<(Option<Chunk>, ChunkScan)> {
        let (slices, counters, collection_pauses, warnings) = Default::default();
        let mut found = ChunkScan {
            slices,
            extent: NO_TIME,
            counters,
            collection_pauses,
            has_cpu_time_samples: false,
            warnings,
        };
        let Some(classes) = self.classes(&header) else {
            found.warnings.at(header.records.start, "a chunk does not describe its events, and was skipped");
            return Ok((None, found));
        };
        let mut chunk = Chunk { header, classes, checkpoints: Vec::new(), monitor_waits: 0..0 };
        let (all, slice_bytes) =
            (chunk.header.records.clone(), self.context.slice_bytes.unwrap_or(SLICE_BYTES));
        let mut slice = all.start..all.start;
        for record in chunk::records(self.context.source.bytes(), all.clone()) {
            slice.end = record.end();
            if record.type_id == CHECKPOINT {
                chunk.checkpoints.push(record.offset);
            } else if self.event(&chunk, &record, &mut found) == Some(Role::MonitorEnter) {
                let first =
                    if chunk.monitor_waits.is_empty() { record.offset } else { chunk.monitor_waits.start };
                chunk.monitor_waits = first..record.end();
            }
            if slice.len() >= slice_bytes {
                self.add_slice(&mut slice, &mut found)?;
            }
        }
        if slice.end < all.end {
            found
                .warnings
                .at(slice.end, "a record is damaged or cut short, and the rest of its chunk was skipped");
        }
        self.add_slice(&mut slice, &mut found)?;
        Ok((Some(chunk), found))
    }

    fn add_slice(&self, slice: &mut Range<usize>, found: &mut ChunkScan) -> Result<()> {
        self.context.source.consumed(slice.len());
        self.context.progress.advance(slice.len() as u64);
        found
            .slices
            .extend(Some(std::mem::replace(slice, slice.end..slice.end)).filter(|done| !done.is_empty()));
        self.context.progress.check()
    }

    /// Damaged events are left for the replay to report.
    #[inline]
    fn event(
        &self,
        Chunk { header, classes, .. }: &Chunk,
        record: &Record,
        found: &mut ChunkScan,
    ) -> Option<Role> {
        let decoder = classes.decoder(record)?;
        let range = decoder.decode_time(&classes.schema, record)?.range(header)?;
        found.extent = found.extent.union(range);
        let mut set = |track, level| found.counters.push(CounterValue { time: range.start, track, level });
        match decoder.role {
            Role::CollectionPause => found.collection_pauses.push(range),
            Role::CpuTimeSample => found.has_cpu_time_samples = true,
            Role::HeapSummary => set(HEAP, decoder.decode(&classes.schema, record)?.details()[0] as f64),
            Role::CpuLoad => {
                let [user, system, machine] =
                    decoder.decode(&classes.schema, record)?.details().map(f64::from_bits);
                let loads = [(JVM_LOAD, user + system), (MACHINE_LOAD, machine)].into_iter();
                loads
                    .filter(|(_, share)| share.is_finite())
                    .for_each(|(track, share)| set(track, (share * 100.0).round()));
            }
            _ => {}
        }
        Some(decoder.role)
    }

    /// From the metadata that the header points to or, in a chunk that is cut short, the last that is left.
    fn classes(&self, header: &Header) -> Option<Arc<EventClasses>> {
        let file = &self.context.source.bytes()[..header.records.end];
        let is_metadata = |record: &Record| record.type_id == METADATA;
        let named = header.metadata.and_then(|offset| Record::at(file, offset)).filter(is_metadata);
        let mut cursor =
            named.or_else(|| chunk::records(file, header.records.clone()).filter(is_metadata).last())?.body;
        let [_start, _duration, _serial] = [cursor.number()?, cursor.number()?, cursor.number()?];
        let (metadata, mut known) = (&cursor.bytes[cursor.at..], self.known.lock());
        if let Some(classes) = known.by_metadata.get(metadata) {
            return Some(Arc::clone(classes));
        }
        let schema = Schema::parse(cursor)?;
        let decoders = schema.classes.iter().enumerate().map(|(position, class)| {
            let event_type = class.is_event.then(|| known.event_type(&class.name))??;
            Some(Decoder::new(position, class, event_type))
        });
        let classes = Arc::new(EventClasses { decoders: decoders.collect(), schema });
        known.by_metadata.insert(metadata, Arc::clone(&classes));
        Some(classes)
    }
}
