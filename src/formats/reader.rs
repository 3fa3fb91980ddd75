//! What a format has to do.

use std::borrow::Cow;
use std::io::{BufRead, Write};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use super::Figures;
use super::sink::Sink;
use crate::model::{
    Error, EventType, Field, Frame, Label, Limits, Nanos, Progress, RawEvent, Result, Span, StackId, Symbols,
    TimeRange, Track, TrackFacts, Warnings,
};
use crate::source::Source;

/// Receives raw events until it says to stop.
pub type Visit<'a> = &'a mut dyn FnMut(&RawEvent) -> ControlFlow<()>;

pub trait Format: Sync {
    /// The `format` of `summary --json`.
    fn name(&self) -> &'static str;

    /// Looks at a bounded part of `bytes`, which may be only the start of a stream.
    fn recognise(&self, bytes: &[u8]) -> bool;

    /// Finds the batches, the tables and the extent in time, in parallel.
    fn scan(&self, scan: &Scan) -> Result<(Index, Box<dyn Reader>)>;

    /// Whether [`stream`](Self::stream) can decode a file that starts like this.
    fn can_stream(&self, _head: &[u8]) -> bool {
        false
    }

    /// Decodes raw events as the bytes arrive, in constant memory. Times count from the first
    /// timed event to arrive.
    fn stream(&self, _input: &mut dyn BufRead, _visit: Visit) -> Result<Warnings> {
        Err(Error::Refused("this format cannot be decoded as it arrives".into()))
    }

    /// The [`TrackName::id`] of a streamed event's track.
    fn streamed_id(&self, track: Track) -> String {
        track.id().to_string()
    }
}

/// What a scan works with.
pub struct Scan<'a> {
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
}

/// What a scan found.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// The version of the format: `1.26`.
    pub version: String,
    /// For people: `Go 1.26`, `ftrace text`.
    pub title: String,
    /// From the first event to the last, at most [`MAX_TIME`](crate::model::MAX_TIME).
    pub duration: Nanos,
    /// The time of the first event in nanoseconds since 1970, if the file tells.
    pub wall_clock: Option<i64>,
    /// Each track's events must run forward from one slice to the next. Slices may overlap in time.
    pub slices: Vec<Slice>,
    /// The numbers of the processors, if the scan learns them. Replay adds those it meets.
    pub processors: Vec<u16>,
    pub vocabulary: Vocabulary,
    /// Whether each track has a clock of its own, so that what it leaves open ends at its own last
    /// event and not at the trace's.
    pub clock_per_track: bool,
    /// The tracks of the counters that analysis has a use for, or [`Track::NONE`].
    pub heap: Track,
    pub heap_goal: Track,
    pub processor_limit: Track,
    /// Whatever else `info` should show, as name and value.
    pub properties: Vec<(String, String)>,
    pub warnings: Warnings,
}

/// A part of the trace that one worker replays in some tens of milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slice {
    pub bytes: u64,
    /// Each batch of the file counts towards one slice.
    pub batches: u64,
}

/// What this kind of trace calls things. An `s` makes each plural.
#[derive(Clone, Copy, Debug)]
pub struct Vocabulary {
    pub thread: &'static str,
    pub processor: &'static str,
    pub span: &'static str,
    pub task: &'static str,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self { thread: "thread", processor: "CPU", span: "span", task: "async span" }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Count,
    Bytes,
    Kilohertz,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TrackName {
    /// What a user types to select it: `g41`, `1234`, `P3`. Empty if it goes by its name alone.
    pub id: String,
    /// `RenderThread`, `heap`. May be empty.
    pub name: String,
    /// Of a counter's values.
    pub unit: Unit,
}

impl std::fmt::Display for TrackName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(format!("{} {}", self.name, self.id).trim())
    }
}

/// What events call an entry of a file's tables.
#[derive(Clone, Copy, Debug)]
pub struct Tabled {
    pub generation: u64,
    pub id: u64,
}

pub type TableEntries<'a, T> = Box<dyn Iterator<Item = (Tabled, T)> + 'a>;

/// A scanned file.
pub trait Reader: Send + Sync {
    /// Feeds one slice to the sink. It is called again for every window, from any thread and in any
    /// order, and must say the same each time. It must not call into rayon. The engine reports the
    /// slice's bytes to [`Source::consumed`].
    fn replay(&self, slice: usize, sink: &mut Sink);

    /// Every event, in file order.
    fn raw_events(&self, visit: Visit);

    fn event_name(&self, event: EventType) -> String;

    /// Called for every class of track, with default facts for one that has no spans.
    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName;

    /// What to file the track under: an entry function, a process. Called once for each.
    fn track_group(&self, _track: Track, facts: &TrackFacts) -> Label {
        facts.group
    }

    /// Where the file wants the track within its group, lower first. Ties go by id.
    fn track_rank(&self, _track: Track) -> i64 {
        0
    }

    /// The arguments that a span's `value` and `end_value` stand for. A log's text is `message`.
    fn describe(&self, _span: &Span) -> Vec<Field<'static>> {
        Vec::new()
    }

    /// Whether a frame is the user's own code, and not a runtime's or a standard library's.
    fn is_user_code(&self, _frame: &Frame) -> bool {
        true
    }

    /// The keys that this format adds to `summary --json`.
    fn summary(&self, _figures: &Figures) -> serde_json::Map<String, serde_json::Value> {
        serde_json::Map::new()
    }

    /// The slices that give every thread's state over `range` without the others, and the time
    /// that they cover, if the format has such.
    fn self_contained(&self, _range: TimeRange) -> Option<(Range<usize>, TimeRange)> {
        None
    }

    /// The file's own table of strings for `range`, if events refer to one by number.
    fn strings(&self, _range: TimeRange) -> Option<TableEntries<'_, Cow<'_, str>>> {
        None
    }

    /// The same for stacks.
    fn stacks(&self, _range: TimeRange) -> Option<TableEntries<'_, StackId>> {
        None
    }

    /// Writes a file of the same format that covers `range`. Returns what it covers, and what was left out.
    fn rewrite(
        &self,
        _range: TimeRange,
        _anonymize: bool,
        _out: &mut dyn Write,
        _progress: &Progress,
    ) -> Result<(TimeRange, Warnings)> {
        Err(Error::Refused("only Go traces can be cut; try `tracedive export --from T --to T`".into()))
    }
}
