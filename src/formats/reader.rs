//! What a format implements: [`Format`] for a kind of file, and [`Reader`] for one trace in it.
//! The other traits are optional.

use std::borrow::Cow;
use std::io::{BufRead, Write};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use super::meta::{TraceMeta, TrackName};
use super::sink::Sink;
use super::totals::{Metrics, Totals};
use crate::model::{
    EventType, Field, Label, Limits, Nanos, Progress, RawEvent, Result, Span, StackId, Symbols, TimeRange,
    Track, TrackFacts, Warnings,
};
use crate::source::Source;

/// Receives raw events until it says to stop.
pub type Visit<'a> = &'a mut dyn FnMut(&RawEvent) -> ControlFlow<()>;

/// A kind of trace file.
pub trait Format: Sync {
    /// The `format` of `summary --json`.
    fn name(&self) -> &'static str;

    /// Looks at a bounded part of `bytes`, which may be only the start of a stream.
    fn recognise(&self, bytes: &[u8]) -> bool;

    /// Finds the extent in time and cuts the file into slices, in parallel. Most files are one
    /// input, and none is less.
    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>>;

    /// A decoder for a pipe that starts with `head`, if the format needs no index to be read.
    fn stream_decoder(&self, _head: &[u8]) -> Option<&dyn StreamDecoder> {
        None
    }
}

/// One scanned trace. Its times count from its own first event, and it numbers its own tracks and
/// processors: the engine alone knows about other inputs.
pub trait Reader: Send + Sync {
    /// Feeds one slice to the sink. It is called again for every window, from any thread and in any
    /// order, and must say the same each time. It must not call into rayon. Damage is a warning on
    /// the sink; an error means that the slice could not be read at all.
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()>;

    /// The time at which a slice begins, if slices are ranges of time that follow one another. A window can then be
    /// shown before all slices have been replayed.
    fn slice_start(&self, _slice: usize) -> Option<Nanos> {
        None
    }

    /// Visits every event, in file order.
    fn raw_events(&self, visit: Visit);

    /// The name of a type of event that `replay` counted.
    fn event_name(&self, event: EventType) -> String;

    /// Called for every class of track, with default facts for one that has no spans.
    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName;

    /// What to file the track under, such as its process or its entry function. Called once a track.
    fn track_group(&self, _track: Track, facts: &TrackFacts) -> Label {
        facts.group
    }

    /// Whether the group of a track depends only on its class and its stack, so that one call serves for many.
    fn groups_by_stack(&self) -> bool {
        false
    }

    /// Where the file wants the track within its group, lower first. Ties go by id.
    fn track_rank(&self, _track: Track) -> i64 {
        0
    }

    /// The kernel's id for the thread that a track stands for, by which two inputs are joined.
    fn os_thread_id(&self, _track: Track) -> Option<u32> {
        None
    }

    /// The prefixes of the program's own functions, where it takes all of the stacks to tell them from
    /// those of its dependencies. Called once, after the first replay.
    fn own_code(&self) -> Vec<String> {
        Vec::new()
    }

    /// Decodes the arguments that a span's `value` and `end_value` point to. A log's text is `message`.
    fn arguments(&self, _span: &Span) -> Vec<Field<'static>> {
        Vec::new()
    }

    /// For a span with a [`Symbols::generic_label`], the argument that tells it from the others of that name.
    fn telling_argument(&self, _span: &Span) -> Option<String> {
        None
    }

    /// Like [`arguments`](Self::arguments), but it may leave out those whose key `path` does not begin
    /// with. A filter asks this of every span, so a reader that can skip the others should.
    fn arguments_on_path(&self, span: &Span, _path: &str) -> Vec<Field<'static>> {
        self.arguments(span)
    }

    /// The figures that only this format has, for the summary.
    fn metrics(&self, _totals: &Totals) -> Metrics {
        Metrics::default()
    }

    /// What has come to light in the replays so far, and is to be said once for the whole trace.
    fn late_warnings(&self) -> Warnings {
        Warnings::default()
    }

    fn generations(&self) -> Option<&dyn Generations> {
        None
    }
}

/// One trace that a scan found in a file.
pub struct Input {
    /// The [`Format::name`] of its reader.
    pub format: &'static str,
    pub meta: TraceMeta,
    pub reader: Box<dyn Reader>,
    /// The bytes that the reader decodes: the file, a part of it, or an unpacked copy. The engine
    /// releases their pages after each slice.
    pub source: Arc<Source>,
}

/// What a scan works with.
#[derive(Clone)]
pub struct ScanContext<'a> {
    /// Report reading to [`Source::consumed`], so that it does not all stay resident.
    pub source: Arc<Source>,
    pub symbols: Arc<Symbols>,
    /// The whole program's budget for resident memory, in bytes.
    pub memory: usize,
    pub limits: Limits,
    /// About how many bytes to put in a slice, when the format's own choice is overridden.
    pub slice_bytes: Option<usize>,
    /// A kallsyms or System.map file that names kernel addresses.
    pub kernel_symbols: Option<&'a Path>,
    /// Counts bytes of the source.
    pub progress: &'a Progress,
    /// The [`Format::name`] of the format that is scanning.
    pub format: &'static str,
}

impl ScanContext<'_> {
    /// The input whose reader decodes this context's source.
    pub fn input(&self, meta: TraceMeta, reader: impl Reader + 'static) -> Input {
        Input { format: self.format, meta, reader: Box::new(reader), source: Arc::clone(&self.source) }
    }

    /// Scans `source`, which is the file or something that was found inside it, as `format`.
    pub fn scan_as(&self, format: &dyn Format, source: Arc<Source>) -> Result<Vec<Input>> {
        self.progress.restart(source.bytes().len() as u64);
        format.scan(&Self { source, format: format.name(), ..self.clone() })
    }
}

/// Lists a pipe's raw events as they arrive, in constant memory.
pub trait StreamDecoder {
    /// Times count from the first timed event to arrive.
    fn decode(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings>;

    /// The [`TrackName::id`] of an event's track.
    fn track_id(&self, track: Track) -> String {
        track.id().to_string()
    }
}

/// The number by which events refer to an entry in a generation's table.
#[derive(Clone, Copy, Debug)]
pub struct TableId {
    pub generation: u64,
    pub id: u64,
}

/// The entries of one kind of table, generation by generation.
pub type TableEntries<'a, T> = Box<dyn Iterator<Item = (TableId, T)> + 'a>;

/// A trace that is written in generations, as Go's is. Each has its own tables and restates every
/// thread's state, so it can be read or copied without those before it.
pub trait Generations {
    /// The slices of the generations that overlap `range`, and the time that they cover. `None` if
    /// the whole trace has to be read.
    fn slices_covering(&self, range: TimeRange) -> Option<(Range<usize>, TimeRange)>;

    fn strings(&self, range: TimeRange) -> TableEntries<'_, Cow<'_, str>>;

    fn stacks(&self, range: TimeRange) -> TableEntries<'_, StackId>;

    /// Writes a file of the same format that covers `range`. Returns what it covers, and what was left out.
    fn rewrite(
        &self,
        range: TimeRange,
        anonymize: bool,
        out: &mut dyn Write,
        progress: &Progress,
    ) -> Result<(TimeRange, Warnings)>;
}
