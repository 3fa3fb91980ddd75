//! Minimum mutator utilization: the least share of the processors that the program, and not its
//! garbage collector, had in any window of a given length.

use parking_lot::Mutex;

use crate::engine::{Part, Trace};
use crate::model::{CompactSort, Flags, Kind, Nanos, Progress, Result, Span, TimeRange, Track, text};
use crate::query::when;

/// The range is measured in at most this many cells, each a power of ten long.
const MAX_CELLS: Nanos = 1 << 20;
/// The shortest window, in cells. Windows move by whole cells, so shorter ones would say little.
const MIN_CELLS: Nanos = 10;

/// The minimum mutator utilization of a range, for several lengths of window.
#[derive(Clone, Debug, PartialEq)]
pub struct Mmu {
    /// The step by which windows move.
    pub resolution: Nanos,
    pub processors: u32,
    /// The worst window of each length, shortest first. The last is the whole range.
    pub windows: Vec<Window>,
}

/// The window with the lowest utilization among those of one length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub range: TimeRange,
    /// From 0 to 1.
    pub utilization: f64,
}

impl Window {
    /// Its row of text, under [`Mmu::HEADINGS`].
    pub fn cells(&self) -> [String; 3] {
        let share = format!("{:.1}%", self.utilization * 100.0);
        [text::duration(self.range.duration()), share, when::moment(self.range.start)]
    }
}

impl Mmu {
    pub const HEADINGS: [&str; 3] = ["window", "utilization", "worst"];

    /// A sentence on how it was measured.
    pub fn note(&self) -> String {
        format!(
            "Processors: {}. Windows move in steps of {}.",
            self.processors,
            text::duration(self.resolution)
        )
    }

    /// Whether the trace has the processors and the collections that this needs.
    pub fn is_available(trace: &Trace) -> bool {
        !trace.processors.is_empty() && trace.tally.has(|kind| matches!(kind, Kind::GcCycle | Kind::Pause))
    }

    /// Measures `range`. A pause takes every processor from the program. A running GC worker takes one,
    /// unless that processor was idle. An assist takes one while its thread runs.
    pub fn new(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Self> {
        let range = range.intersection(trace.extent());
        let (slices, blocks): (Vec<_>, Vec<_>) =
            trace.parts(range).into_iter().partition(|part| matches!(part, Part::Slice(_)));
        let stored = GcSpans::read(trace, &blocks, range)?;
        let lost = Mutex::new(LostTime::new(range));
        lost.lock().add(&stored, stored.assisting(&stored));
        let visit = |(): &mut (), slice| {
            let own = GcSpans::read(trace, &[slice], range)?;
            let assisting = own.assisting(&own).chain(own.assisting(&stored)).chain(stored.assisting(&own));
            let assisting: Vec<TimeRange> = assisting.collect();
            lost.lock().add(&own, assisting);
            Ok(())
        };
        trace.for_parts(&slices, progress, || (), visit, |(), ()| ())?;
        Ok(lost.into_inner().finish(trace.processors.len() as u32))
    }
}

/// The spans of some parts of the trace that matter to utilization.
#[derive(Default)]
struct GcSpans {
    pauses: Vec<TimeRange>,
    worker_runs: Vec<TimeRange>,
    /// The program's own runs, which are kept only if the trace has assists.
    runs: Vec<(Track, TimeRange)>,
    /// Sorted by track and time.
    assists: Vec<Span>,
    processor_limit: u32,
}

impl GcSpans {
    fn read(trace: &Trace, parts: &[Part], range: TimeRange) -> Result<Self> {
        let (mut work, limit) = (Self::default(), trace.meta().processor_limit);
        let has_assists = trace.tally.has(|kind| kind == Kind::Assist);
        let mut add = |span: &Span| match span.kind {
            Kind::Pause => work.pauses.push(span.range()),
            Kind::Assist => work.assists.push(*span),
            Kind::Running if span.flags.contains(Flags::GC_IDLE_WORKER) => {}
            Kind::Running if span.flags.contains(Flags::GC_WORKER) => work.worker_runs.push(span.range()),
            Kind::Running if has_assists => work.runs.push((span.track, span.range())),
            Kind::Counter if span.track == limit => {
                work.processor_limit = work.processor_limit.max(span.level() as u32);
            }
            _ => {}
        };
        for &part in parts {
            trace.read(part, range, &mut |spans| spans.iter().for_each(&mut add))?;
        }
        work.assists.compact_sort_by_key(|span| (span.track, span.start, span.end));
        Ok(work)
    }

    /// The time in which the runs of `self` overlap an assist of `other` on the same thread.
    fn assisting<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = TimeRange> + 'a {
        self.runs.iter().flat_map(|&(track, run)| {
            let first = other.assists.partition_point(|it| (it.track, it.end) <= (track, run.start));
            let during =
                other.assists[first..].iter().take_while(move |it| it.track == track && it.start < run.end);
            during.map(move |assist| assist.range().intersection(run))
        })
    }
}

/// The time that spans cover in each cell. Only their ends are recorded, so a long span costs no more than a
/// short one.
struct Coverage {
    /// How many spans begin in each cell, less how many end in it.
    steps: Vec<i32>,
    /// The correction to each cell's time for spans that begin or end partway through it.
    remainders: Vec<Nanos>,
}

impl Coverage {
    /// Opens (+1) or closes (-1) a span `offset` into the range.
    fn mark(&mut self, offset: Nanos, width: Nanos, sign: i32) {
        let cell = (offset / width) as usize;
        self.steps[cell] += sign;
        self.remainders[cell] = self.remainders[cell].wrapping_sub(offset % width * Nanos::from(sign));
    }

    /// The time covered in each cell.
    fn times(self, width: Nanos) -> impl Iterator<Item = Nanos> {
        let mut open = 0;
        self.steps.into_iter().zip(self.remainders).map(move |(step, rest)| {
            open += Nanos::from(step);
            open.wrapping_mul(width).wrapping_add(rest)
        })
    }
}

/// The processor time that the program lost, cell by cell.
struct LostTime {
    range: TimeRange,
    width: Nanos,
    /// Time in which all processors were stopped.
    paused: Coverage,
    /// Time in which one processor worked for the collector.
    taken: Coverage,
    processor_limit: u32,
}

impl LostTime {
    fn new(range: TimeRange) -> Self {
        let mut width = 1;
        while range.duration() / width >= MAX_CELLS {
            width *= 10;
        }
        let cells = (range.duration() / width) as usize + 1;
        let cover = || Coverage { steps: vec![0; cells], remainders: vec![0; cells] };
        Self { range, width, paused: cover(), taken: cover(), processor_limit: 0 }
    }

    fn add(&mut self, work: &GcSpans, assisting: impl IntoIterator<Item = TimeRange>) {
        let (range, width) = (self.range, self.width);
        let cover = |cover: &mut Coverage, span: TimeRange| {
            let span = span.intersection(range);
            if span.duration() > 0 {
                cover.mark(span.start - range.start, width, 1);
                cover.mark(span.end - range.start, width, -1);
            }
        };
        work.pauses.iter().for_each(|&pause| cover(&mut self.paused, pause));
        work.worker_runs.iter().copied().chain(assisting).for_each(|span| cover(&mut self.taken, span));
        self.processor_limit = self.processor_limit.max(work.processor_limit);
    }

    fn finish(self, processors_seen: u32) -> Mmu {
        let Self { range, width, .. } = self;
        let processors = if self.processor_limit > 0 { self.processor_limit } else { processors_seen.max(1) };
        // The time lost before each cell.
        let mut lost = vec![0.0];
        for (paused, taken) in self.paused.times(width).zip(self.taken.times(width)) {
            let in_cell = (paused as f64 + taken as f64 / f64::from(processors)).min(width as f64);
            lost.push(lost[lost.len() - 1] + in_cell);
        }
        let window = |start: Nanos, length: Nanos, lost: f64| Window {
            range: TimeRange::new(start, start + length),
            utilization: (1.0 - lost / length.max(1) as f64).clamp(0.0, 1.0),
        };
        let whole_cells = (range.duration() / width) as usize;
        let lengths = std::iter::successors(Some(MIN_CELLS), |cells| Some(cells * 10));
        let worst = |cells: Nanos| {
            let loss = |first: usize| lost[first + cells as usize] - lost[first];
            let worse = |worst, first| if loss(first) > loss(worst) + 0.5 { first } else { worst };
            let first = (0..=whole_cells - cells as usize).fold(0, worse);
            window(range.start + first as Nanos * width, cells * width, loss(first))
        };
        let mut windows: Vec<Window> =
            lengths.take_while(|&cells| (cells as usize) < whole_cells).map(worst).collect();
        windows.push(window(range.start, range.duration(), lost[lost.len() - 1]));
        Mmu { resolution: width, processors, windows }
    }
}
