//! What a reader tells about its trace and its tracks, as plain data.

use crate::model::{Kind, Nanos, Track, Warnings};

/// What a scan learns about a trace without replaying it.
#[derive(Clone, Debug, Default)]
pub struct TraceMeta {
    /// The version of the format: `1.26`.
    pub version: String,
    /// For people: `Go 1.26`, `ftrace text`.
    pub title: String,
    /// From the first event to the last, at most [`MAX_TIME`](crate::model::MAX_TIME).
    pub duration: Nanos,
    pub clocks: ClockAnchors,
    /// Whether the file's text shows timestamps in microseconds, and not in seconds.
    pub stamps_in_micros: bool,
    /// Whether the weights of its samples are nanoseconds of CPU time.
    pub weights_in_nanos: bool,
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

/// What each clock read at a trace's first event, in nanoseconds, as far as the file tells. The
/// engine lines inputs up by these.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClockAnchors {
    /// The clock of the file's own timestamps, whichever that is.
    pub own: Option<i64>,
    /// The clock of the program that embedded this trace in its own, by a clock-sync marker.
    pub parent: Option<i64>,
    /// `CLOCK_MONOTONIC`.
    pub monotonic: Option<i64>,
    /// `CLOCK_BOOTTIME`.
    pub boot: Option<i64>,
    /// The time of day, since 1970.
    pub wall: Option<i64>,
    /// The name of the machine that these clocks belong to.
    pub host: Option<String>,
}

impl ClockAnchors {
    /// Fills in what it lacks from `other`, which is of the same moment.
    pub fn or(self, other: Self) -> Self {
        let (monotonic, boot) = (self.monotonic.or(other.monotonic), self.boot.or(other.boot));
        Self { monotonic, boot, wall: self.wall.or(other.wall), host: self.host.or(other.host), ..self }
    }

    /// The readings `time` earlier.
    pub fn rewound(&self, time: Nanos) -> Self {
        let [own, parent, monotonic, boot, wall] =
            [self.own, self.parent, self.monotonic, self.boot, self.wall]
                .map(|reading| reading?.checked_sub(time));
        Self { own, parent, monotonic, boot, wall, host: self.host.clone() }
    }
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

impl Vocabulary {
    /// What the trace calls a span of this kind.
    pub fn noun(self, kind: Kind) -> &'static str {
        match kind {
            Kind::Span => self.span,
            Kind::Task => self.task,
            _ => kind.name(),
        }
    }
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self { thread: "thread", processor: "CPU", span: "span", task: "async span" }
    }
}

/// What a counter's values count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Count,
    Bytes,
    Kilohertz,
}

/// What a track is called.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TrackName {
    /// What a user types to select it: `g41`, `1234`, `P3`. Empty if it goes by its name alone.
    pub id: String,
    /// `RenderThread`, `heap`. May be empty.
    pub name: String,
    /// The unit of its values, if it is a counter.
    pub unit: Unit,
}

impl TrackName {
    /// The id to show beside the name: none if the name has it already, as `stream 7` does.
    pub fn shown_id(&self) -> &str {
        if self.name.split_whitespace().any(|word| word == self.id) { "" } else { &self.id }
    }
}

impl std::fmt::Display for TrackName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(format!("{} {}", self.name.trim(), self.shown_id()).trim())
    }
}
