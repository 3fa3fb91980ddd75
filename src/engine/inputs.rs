//! The inputs of a trace, scanned and put on one clock but not yet replayed.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Arc;

use super::align;
use super::placement::Placement;
use crate::formats::sink::{Sink, SliceOutput};
use crate::formats::{
    self, Format, Generations, Input, Metrics, Reader, ScanContext, Totals, TraceMeta, TrackName,
};
use crate::model::{
    DEFAULT_MEMORY, EventType, Field, InputId, Limits, Progress, RawEvent, Result, Span, Symbols, TimeRange,
    Track, TrackFacts, Warnings,
};
use crate::source::Source;

/// Progress through the raw events is reported in steps of this many bytes.
const PROGRESS_BYTES: u64 = 1 << 20;

/// How to read a trace.
#[derive(Clone, Debug)]
pub struct Options {
    /// The budget for resident memory, in bytes. Caches take their share of it.
    pub memory: usize,
    pub limits: Limits,
    /// Overrides each format's size of slice, so that small files exercise the stitching.
    pub slice_bytes: Option<usize>,
    pub kernel_symbols: Option<PathBuf>,
    /// The prefixes of the user's own functions or files. If empty, the readers tell.
    pub own: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory: DEFAULT_MEMORY,
            limits: Limits::for_memory(DEFAULT_MEMORY),
            slice_bytes: None,
            kernel_symbols: None,
            own: Vec::new(),
        }
    }
}

/// An input, and where it lies in the trace.
pub struct PlacedInput {
    pub input: Input,
    pub placement: Placement,
    /// The numbers that its slices have in the trace.
    pub(super) slices: Range<usize>,
}

impl PlacedInput {
    /// From its first event to its last.
    pub fn extent(&self) -> TimeRange {
        self.placement.range(TimeRange::new(0, self.input.meta.duration))
    }

    /// Adds counts by type of event to counts by name.
    pub(super) fn add_counts(&self, counts: &[u64], named: &mut EventCounts) {
        for (event, &count) in (0..).map(EventType).zip(counts).filter(|&(_, &count)| count > 0) {
            *named.entry(self.input.reader.event_name(event)).or_default() += count;
        }
    }

    /// Its reader's warnings, with offsets that count from the start of the file.
    pub(super) fn located(&self, warnings: Warnings) -> Warnings {
        warnings.map_offsets(|offset| self.input.source.offset_in_file(offset))
    }
}

/// How many raw events there are of each type, by the type's name.
pub type EventCounts = BTreeMap<String, u64>;

/// What the scan found. Every time and track that goes in or comes out is the whole trace's.
pub struct Inputs {
    /// Of all inputs together. What describes one trace, such as the title, is the first input's.
    pub meta: TraceMeta,
    pub symbols: Arc<Symbols>,
    /// The file that the inputs were found in.
    pub source: Arc<Source>,
    pub options: Options,
    /// Never empty. An input's position is its [`InputId`].
    list: Vec<PlacedInput>,
}

impl Inputs {
    pub fn scan(source: Arc<Source>, options: &Options, progress: &Progress) -> Result<Arc<Self>> {
        Self::scan_as(formats::detect(source.bytes())?, source, options, progress)
    }

    /// The same for a source whose format is known.
    pub fn scan_as(
        format: &dyn Format,
        source: Arc<Source>,
        options: &Options,
        progress: &Progress,
    ) -> Result<Arc<Self>> {
        let symbols = Arc::new(Symbols::default());
        symbols.set_own(options.own.clone());
        let context = ScanContext {
            source: Arc::clone(&source),
            symbols: Arc::clone(&symbols),
            memory: options.memory,
            limits: options.limits,
            slice_bytes: options.slice_bytes,
            kernel_symbols: options.kernel_symbols.as_deref(),
            progress,
            format: format.name(),
        };
        let scanned = context.scan_as(format, Arc::clone(&source));
        source.verify()?;
        let (inputs, mut warnings) = (scanned?, source.warnings().clone());
        options.limits.inputs.check(inputs.len())?;
        let list = place(inputs, &mut warnings);
        let meta = combined_meta(&list, warnings);
        Ok(Arc::new(Self { meta, symbols, source, options: options.clone(), list }))
    }

    pub fn list(&self) -> &[PlacedInput] {
        &self.list
    }

    /// The input that a track belongs to.
    pub fn of_track(&self, track: Track) -> &PlacedInput {
        &self.list[track.input().index()]
    }

    /// The file that an input is in, as the user named it.
    pub fn file_name(&self, _input: InputId) -> &str {
        self.source.path().and_then(|path| path.to_str()).unwrap_or("-")
    }

    /// The `format` of `summary --json`.
    pub fn format(&self) -> &'static str {
        self.list[0].input.format
    }

    /// From the first event to the last.
    pub fn extent(&self) -> TimeRange {
        TimeRange::new(0, self.meta.duration)
    }

    pub fn batches(&self) -> u64 {
        self.meta.slices.iter().map(|slice| slice.batches).sum()
    }

    /// The generations of a trace that is one input, and written in generations.
    pub fn generations(&self) -> Option<&dyn Generations> {
        let [only] = &self.list[..] else { return None };
        only.input.reader.generations()
    }

    pub fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        self.reader_of(track).track_name(track.local(), facts)
    }

    /// Where the file wants the track within its group, lower first.
    pub fn track_rank(&self, track: Track) -> i64 {
        self.reader_of(track).track_rank(track.local())
    }

    /// Decodes a span's arguments from the file. A log's text is `message`.
    pub fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        let PlacedInput { input, placement, .. } = self.of_track(span.track);
        input.reader.arguments(&placement.inverse().span(*span))
    }

    /// The figures that only some formats have. Where two inputs have the same, the first one's count.
    pub fn metrics(&self, totals: &Totals) -> Metrics {
        let of_inputs = self.list.iter().map(|placed| placed.input.reader.metrics(totals));
        of_inputs.fold(Metrics::default(), Metrics::or)
    }

    /// Visits every event, input by input and in file order, and counts the bytes passed in `progress`.
    pub fn raw_events(&self, progress: &Progress, mut visit: impl FnMut(&RawEvent) -> ControlFlow<()>) {
        let mut flow = ControlFlow::Continue(());
        for PlacedInput { input, placement, .. } in &self.list {
            progress.restart(input.source.bytes().len() as u64);
            let mut reported = 0;
            input.reader.raw_events(&mut |event| {
                if event.offset > reported + PROGRESS_BYTES {
                    progress.advance(event.offset - std::mem::replace(&mut reported, event.offset));
                }
                flow = visit(&RawEvent {
                    offset: input.source.offset_in_file(event.offset),
                    time: event.time.map(|time| time + placement.offset),
                    track: placement.track(event.track),
                    ..*event
                });
                flow
            });
            if flow.is_break() {
                return;
            }
        }
    }

    pub(super) fn of_slice(&self, slice: usize) -> &PlacedInput {
        &self.list[self.list.partition_point(|placed| placed.slices.end <= slice)]
    }

    /// Passes on the spans that a slice yields alone, and counts its raw events within `counting`.
    /// What it returns is still in the input's own terms.
    pub(super) fn replay_slice(
        &self,
        slice: usize,
        counting: TimeRange,
        consumer: &mut dyn FnMut(&[Span]),
    ) -> Result<SliceOutput> {
        let PlacedInput { input, placement, slices } = self.of_slice(slice);
        let mut placed = Vec::new();
        let mut pass_on = |spans: &[Span]| {
            if placement.changes_nothing() {
                return consumer(spans);
            }
            placed.clear();
            placed.extend(spans.iter().map(|&span| placement.span(span)));
            consumer(&placed);
        };
        let mut sink = Sink::new(placement.inverse().range(counting), &mut pass_on);
        input.reader.replay(slice - slices.start, &mut sink)?;
        input.source.consumed(self.meta.slices[slice].bytes as usize);
        Ok(sink.finish())
    }

    pub(super) fn reader_of(&self, track: Track) -> &dyn Reader {
        &*self.of_track(track).input.reader
    }
}

fn place(inputs: Vec<Input>, warnings: &mut Warnings) -> Vec<PlacedInput> {
    let (offsets, mut slices) = (align::offsets(&inputs, warnings), 0..0);
    let placed = |((input, offset), id): ((Input, _), _)| {
        slices = slices.end..slices.end + input.meta.slices.len();
        PlacedInput { input, placement: Placement { input: InputId(id), offset }, slices: slices.clone() }
    };
    inputs.into_iter().zip(offsets).zip(0..).map(placed).collect()
}

fn combined_meta(list: &[PlacedInput], mut warnings: Warnings) -> TraceMeta {
    for placed in list {
        warnings.merge(placed.located(placed.input.meta.warnings.clone()));
    }
    let clocks_of = |placed: &PlacedInput| placed.input.meta.clocks.rewound(placed.placement.offset);
    let mut clocks = clocks_of(&list[0]);
    clocks.wall = list.iter().find_map(|placed| clocks_of(placed).wall);
    TraceMeta {
        duration: list.iter().map(|placed| placed.extent().end).max().unwrap_or(0),
        slices: list.iter().flat_map(|placed| &placed.input.meta.slices).copied().collect(),
        clocks,
        warnings,
        ..list[0].input.meta.clone()
    }
}
