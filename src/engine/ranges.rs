//! The spans of any range, each once and at its full length, exactly as a full replay gives them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::activity::Activity;
use super::trace::Trace;
use crate::formats::sink::SliceOutput;
use crate::model::{InputId, Progress, Result, Span, TimeRange, parallel};

/// Part of a slice is cached only if the slice lasts at least this many times as long as the range asked for.
const MIN_ZOOM_TO_CACHE: i64 = 4;
/// The cached range is padded on each side by the slice's length divided by this, so that panning hits the
/// cache.
const MARGIN_DIVISOR: i64 = 24;
/// How many bytes a block of stored spans counts for in a job's progress.
const BLOCK_BYTES: u64 = 16 << 10;

/// Where some of a trace's spans come from. Each span is in one part.
///
/// Within a part spans come in the order of their closing events. So of two nested spans with the
/// same start and end, the outer is the one that comes later, or in the greater part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The spans that begin and end within one slice. Reading them replays the slice.
    Slice(usize),
    /// A block of the spans that cross slices. These include every span that encloses a span of another
    /// slice. Reading a block is cheap.
    Stored(usize),
}

/// Something that is computed from spans in any order, by several workers at once.
pub trait Fold: Send {
    fn add(&mut self, part: Part, spans: &[Span]);
    fn merge(&mut self, other: Self);
}

impl Fold for Activity {
    fn add(&mut self, _: Part, spans: &[Span]) {
        Activity::add(self, spans);
    }

    fn merge(&mut self, mut other: Self) {
        self.drain(&mut other);
    }
}

impl Trace {
    /// The parts that may have spans in `range`, in order.
    pub fn parts(&self, range: TimeRange) -> Vec<Part> {
        let slices =
            self.slices.clone().zip(self.slice_times.iter()).filter(|(_, times)| times.spans.touches(range));
        let slices = slices.map(|(slice, _)| Part::Slice(slice));
        slices.chain(self.store.blocks_touching(range).map(Part::Stored)).collect()
    }

    /// The parts that may have one input's spans in `range`. Some have spans of other inputs too.
    pub fn parts_of_input(&self, input: InputId, range: TimeRange) -> Vec<Part> {
        let (own, mut parts) = (&self.inputs.list()[input.index()].slices, self.parts(range));
        parts.retain(|part| !matches!(part, Part::Slice(slice) if !own.contains(slice)));
        parts
    }

    /// The time that a part's spans lie in.
    pub fn times_of(&self, part: Part) -> TimeRange {
        match part {
            Part::Slice(slice) => self.slice_times[slice - self.slices.start].spans,
            Part::Stored(block) => self.store.reach(block),
        }
    }

    /// About how many bytes are decoded to read a part.
    pub fn cost(&self, part: Part) -> u64 {
        match part {
            Part::Slice(slice) => self.inputs.meta.slices[slice].bytes,
            Part::Stored(_) => BLOCK_BYTES,
        }
    }

    /// How many of the file's batches a window on `range` decodes.
    pub fn batches_in(&self, range: TimeRange) -> u64 {
        let batches = |part| match part {
            Part::Slice(slice) => self.inputs.meta.slices[slice].batches,
            Part::Stored(_) => 0,
        };
        self.parts(range).into_iter().map(batches).sum()
    }

    /// Passes on one part's spans that overlap `range`, on the calling thread.
    pub fn read(&self, part: Part, range: TimeRange, consumer: &mut dyn FnMut(&[Span])) -> Result<()> {
        if let Some((keep, whole)) = &self.filter {
            return whole.read(part, range, &mut only(|span| keep(span), consumer));
        }
        match part {
            Part::Slice(slice) => self.read_slice(slice, range, consumer)?,
            Part::Stored(block) => within(range, consumer)(&self.store.read(block)?),
        }
        Ok(())
    }

    /// Folds all spans that overlap `range`, in parallel. Each worker begins with `start()`.
    pub fn fold<F: Fold>(
        &self,
        range: TimeRange,
        progress: &Progress,
        start: impl Fn() -> F + Sync,
    ) -> Result<F> {
        let read = |fold: &mut F, part| self.read(part, range, &mut |spans| fold.add(part, spans));
        self.for_parts(&self.parts(range), progress, start, read, F::merge)
    }

    /// Divides `parts` among workers, each with a state of its own, and merges the states.
    pub fn for_parts<S: Send>(
        &self,
        parts: &[Part],
        progress: &Progress,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Part) -> Result<()> + Sync,
        merge: impl Fn(&mut S, S),
    ) -> Result<S> {
        let total: u64 = parts.iter().map(|&part| self.cost(part)).sum();
        progress.restart(total);
        let claimed = AtomicUsize::new(0);
        let work = |_| {
            let mut state = start();
            while let Some(&part) = parts.get(claimed.fetch_add(1, Relaxed)) {
                progress.check()?;
                visit(&mut state, part)?;
                progress.advance(self.cost(part));
            }
            Ok(state)
        };
        // A small job runs on the caller's thread, so that it never queues behind a large one.
        let slices = parts.iter().filter(|part| matches!(part, Part::Slice(_))).count();
        let workers = rayon::current_num_threads().min(slices + (parts.len() - slices) / 64);
        if workers <= 1 {
            return work(0);
        }
        let merged = parallel::try_map(0..workers, work)?.into_iter().reduce(|mut all, state| {
            merge(&mut all, state);
            all
        });
        Ok(merged.unwrap_or_else(start))
    }

    fn read_slice(&self, slice: usize, range: TimeRange, consumer: &mut dyn FnMut(&[Span])) -> Result<()> {
        let extent = self.times_of(Part::Slice(slice));
        let wanted = range.intersection(extent);
        if let Some(spans) = self.cache.get(slice, wanted) {
            within(range, consumer)(&spans);
            return Ok(());
        }
        let is_small = self.cost(Part::Slice(slice)) / 4 <= self.cache.max_spans_per_entry() as u64;
        let to_cache = match wanted.duration() {
            // A pass over many slices would only evict more useful entries.
            _ if range.duration() / MIN_ZOOM_TO_CACHE > extent.duration() => None,
            _ if is_small => Some(extent),
            length if length <= extent.duration() / MIN_ZOOM_TO_CACHE => {
                Some(wanted.padded(extent.duration() / MARGIN_DIVISOR))
            }
            _ => None,
        };
        let Some(to_cache) = to_cache else {
            return self.replay_slice(slice, range, consumer);
        };
        let (mut kept, mut pass_on) = (Some(Vec::new()), within(range, consumer));
        self.replay_slice(slice, to_cache.padded(1), &mut |spans| {
            pass_on(spans);
            kept.take_if(|kept| kept.len() + spans.len() > self.cache.max_spans_per_entry());
            if let Some(kept) = &mut kept {
                kept.extend_from_slice(spans);
            }
        })?;
        if let Some(kept) = kept {
            self.cache.insert(slice, to_cache, kept);
        }
        Ok(())
    }

    fn replay_slice(&self, slice: usize, range: TimeRange, consumer: &mut dyn FnMut(&[Span])) -> Result<()> {
        // Nothing is stitched here, so the output is of no use.
        let mut discard = |output: &mut SliceOutput| *output = SliceOutput::default();
        self.inputs.replay_slice(slice, range, &mut within(range, consumer), &mut discard).map(drop)
    }
}

/// Wraps a consumer so that it gets only the spans that overlap `range`.
fn within(range: TimeRange, consumer: &mut dyn FnMut(&[Span])) -> impl FnMut(&[Span]) {
    only(move |span| span.range().overlaps(range), consumer)
}

/// Wraps a consumer so that it gets only the spans that `keep` accepts.
pub(super) fn only(keep: impl Fn(&Span) -> bool, consumer: &mut dyn FnMut(&[Span])) -> impl FnMut(&[Span]) {
    move |spans| {
        let runs = spans.split(|span| !keep(span));
        runs.filter(|run| !run.is_empty()).for_each(&mut *consumer);
    }
}
