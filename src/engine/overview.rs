//! The first pass over every slice. Workers replay slices in parallel, and the worker that finishes the next
//! slice in file order stitches it to those before.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::activity::Activity;
use super::cache::SliceCache;
use super::excerpt::Excerpt;
use super::inputs::{EventCounts, Inputs, PlacedInput};
use super::join;
use super::stitch::Stitcher;
use super::trace::{SliceTimes, Trace};
use super::track_collector::TrackCollector;
use super::tracks::Tracks;
use crate::formats::TraceMeta;
use crate::formats::sink::SliceOutput;
use crate::model::{
    Aggregator, Error, InputId, Progress, Result, Span, Tally, TimeRange, Track, TrackInfo, Warnings,
    parallel,
};
use crate::spill::{SpanStore, TrackRun};

/// Is shown the spans that begin and end within each slice, as the first pass replays it.
pub trait Observer: Sync {
    /// Called on the worker that is about to replay `slice`.
    fn begin(&self, slice: usize) -> Box<dyn SliceObserver + '_>;
    /// The most memory that it keeps afterwards. The trace's cache is that much smaller.
    fn max_bytes(&self) -> usize;
}

/// Takes the spans of one slice, in the order of [`Part`](super::Part).
pub trait SliceObserver {
    fn add(&mut self, spans: &[Span]);
    /// Called once the whole slice has been replayed.
    fn finish(&mut self);
}

/// The activity of the slices that have been replayed so far.
pub struct Preview(Mutex<Activity>);

impl Preview {
    pub fn new(extent: TimeRange) -> Self {
        Self(Mutex::new(Activity::new(extent)))
    }

    pub fn activity(&self) -> Activity {
        self.0.lock().clone()
    }
}

impl Inputs {
    /// Replays the whole trace.
    pub fn replay(self: &Arc<Self>, progress: &Progress) -> Result<Trace> {
        self.replay_showing(&Preview::new(self.extent()), None, progress)
    }

    /// Replays the whole trace, while another thread may watch `preview` fill.
    pub fn replay_showing(
        self: &Arc<Self>,
        preview: &Preview,
        observer: Option<&dyn Observer>,
        progress: &Progress,
    ) -> Result<Trace> {
        let all = Excerpt { slices: 0..self.meta.slices.len(), covered: self.extent() };
        let mut trace = build(self, self.list(), all, false, preview, observer, progress)?;
        join::join(&mut trace, progress)?;
        Ok(trace)
    }

    /// Replays only as much as gives every thread's state over `range`, where the format allows
    /// that. Spans that began earlier are then unfinished or missing: see [`Trace::is_partial`].
    pub fn replay_around(self: &Arc<Self>, range: TimeRange, progress: &Progress) -> Result<Trace> {
        match self.generations().and_then(|generations| generations.slices_covering(range)) {
            Some((slices, covered)) => build(
                self,
                self.list(),
                Excerpt { slices, covered },
                false,
                &Preview::new(covered),
                None,
                progress,
            ),
            None => self.replay(progress),
        }
    }

    /// Replays an excerpt, which leaves no mark on a full replay beside it or after it.
    pub fn replay_excerpt(self: &Arc<Self>, excerpt: Excerpt, progress: &Progress) -> Result<Trace> {
        let preview = Preview::new(excerpt.covered);
        build(self, self.list(), excerpt, true, &preview, None, progress)
    }
}

impl Trace {
    /// One input as it would be alone, but with the times and tracks that it has here. It is replayed for this.
    pub fn of_input(&self, input: InputId, progress: &Progress) -> Result<Trace> {
        let (inputs, placed) = (&self.inputs, &self.inputs.list()[input.index()]);
        let (own, preview) = (
            Excerpt { slices: placed.slices.clone(), covered: placed.extent() },
            Preview::new(placed.extent()),
        );
        let alone = build(inputs, std::slice::from_ref(placed), own, false, &preview, None, progress)?;
        let (duration, clocks) = (inputs.meta.duration, inputs.meta.clocks.clone());
        let own_meta = Some(Arc::new(TraceMeta { duration, clocks, ..placed.placed_meta() }));
        Ok(Trace { own_meta, cache: Arc::clone(&self.cache), ..alone })
    }
}

/// What one worker has added up and not yet moved to the shared sums.
struct Sums {
    aggregator: Aggregator,
    activity: Activity,
}

impl Sums {
    fn new(covered: TimeRange) -> Self {
        Self { aggregator: Aggregator::new(TimeRange::ALL), activity: Activity::new(covered) }
    }

    fn add(&mut self, spans: &[Span]) {
        self.aggregator.add(spans);
        self.activity.add(spans);
    }
}

/// What a slice leaves to the stitcher: its output, and the tracks that were packed from that.
type Replayed = (SliceOutput, Vec<TrackRun>);

/// The part of the work that has to go in file order.
struct Stitching<'a> {
    inputs: &'a Inputs,
    covered: TimeRange,
    /// The input that is being stitched. No span crosses from one input into the next.
    current: Option<(&'a PlacedInput, Stitcher<'a>)>,
    sums: Sums,
    store: SpanStore,
    collector: &'a TrackCollector,
    /// The tracks of the inputs that are done, but for what the collector has of them.
    tracks: Vec<TrackInfo>,
    slice_times: Vec<SliceTimes>,
    event_counts: EventCounts,
    warnings: Warnings,
}

impl<'a> Stitching<'a> {
    /// Stitches the next slice, which is of `placed`. Returns the stitcher, so that its limits can be checked.
    fn stitch(&mut self, placed: &'a PlacedInput, (mut output, ended): Replayed) -> Result<&Stitcher<'a>> {
        let placement = placed.placement;
        if self.current.as_ref().is_some_and(|(current, _)| current.placement != placement) {
            self.finish_input();
        }
        let (spans, events) = (placement.range(output.span_times), placement.range(output.event_times));
        self.slice_times.push(SliceTimes { spans, events });
        placed.add_counts(&output.counts, &mut self.event_counts);
        self.warnings.merge(self.inputs.located(placed, std::mem::take(&mut output.warnings)));
        let (_, stitcher) = self.current.get_or_insert_with(|| {
            let covered = placement.inverse().range(self.covered.intersection(placed.extent()));
            (placed, Stitcher::new(covered, placed.input.meta.clock_per_track, placement, self.collector))
        });
        let mut emit = |span| add_stitched(placement.span(span), &mut self.sums, &mut self.store);
        stitcher.take(output, ended, &mut emit)?;
        Ok(stitcher)
    }

    fn finish_input(&mut self) {
        let Some((PlacedInput { input, placement, .. }, stitcher)) = self.current.take() else { return };
        self.warnings.merge(input.reader.late_warnings());
        let mut emit = |span| add_stitched(placement.span(span), &mut self.sums, &mut self.store);
        let mut tracks = stitcher.finish(&mut self.warnings, &mut emit);
        // The shorter list is appended to the longer, which may have millions of tracks.
        if tracks.len() > self.tracks.len() {
            std::mem::swap(&mut tracks, &mut self.tracks);
        }
        self.tracks.append(&mut tracks);
    }
}

fn add_stitched(stitched: Span, sums: &mut Sums, store: &mut SpanStore) {
    sums.add(&[stitched]);
    store.push(stitched);
}

/// Slices that were replayed before their turn to be stitched.
struct Queue {
    next: usize,
    waiting: BTreeMap<usize, Replayed>,
    is_aborted: bool,
    error: Option<Error>,
}

/// The state that the workers share.
struct Pass<'a> {
    inputs: &'a Inputs,
    slices: Range<usize>,
    claimed: AtomicUsize,
    queue: Mutex<Queue>,
    queue_moved: Condvar,
    stitching: Mutex<Stitching<'a>>,
    tally: Mutex<Tally>,
    collector: &'a TrackCollector,
    preview: &'a Preview,
    observer: Option<&'a dyn Observer>,
    progress: &'a Progress,
}

/// Wakes the waiting workers if this one stops early because of a cancellation or a panic.
struct AbortOnDrop<'a, 'b>(&'a Pass<'b>);

impl Drop for AbortOnDrop<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() || self.0.progress.is_cancelled() {
            self.0.abort(None);
        }
    }
}

impl Pass<'_> {
    fn work(&self, covered: TimeRange, workers: usize) -> Result<()> {
        let _guard = AbortOnDrop(self);
        let mut sums = Sums::new(covered);
        while let Some(slice) = self.claim(2 * workers) {
            let mut observer = self.observer.map(|observer| observer.begin(slice));
            let mut add = |aggregator: &mut Aggregator, spans: &[Span]| {
                aggregator.add(spans);
                sums.activity.add(spans);
                observer.iter_mut().for_each(|observer| observer.add(spans));
            };
            let replayed =
                self.collector.replay(self.inputs, slice, &mut sums.aggregator, &self.tally, &mut add)?;
            observer.into_iter().for_each(|mut observer| observer.finish());
            self.preview.0.lock().drain(&mut sums.activity);
            sums.aggregator.flush_if_full(&self.tally);
            self.stitch_in_turn(slice, replayed)?;
            self.collector.flush_usage_if_full(&self.tally)?;
            self.progress.advance(self.inputs.meta.slices[slice].bytes);
        }
        sums.aggregator.drain_into(&mut self.tally.lock());
        Ok(())
    }

    fn abort(&self, error: Option<Error>) {
        let mut queue = self.queue.lock();
        (queue.is_aborted, queue.error) = (true, queue.error.take().or(error));
        self.queue_moved.notify_all();
    }

    /// Takes the next slice to replay. It waits while that is more than `max_ahead` slices ahead of the
    /// stitching, since each output holds memory until it is stitched.
    fn claim(&self, max_ahead: usize) -> Option<usize> {
        let slice = self.slices.start + self.claimed.fetch_add(1, Relaxed);
        if slice >= self.slices.end || self.progress.is_cancelled() {
            return None;
        }
        let mut queue = self.queue.lock();
        self.queue_moved.wait_while(&mut queue, |queue| !queue.is_aborted && slice > queue.next + max_ahead);
        (!queue.is_aborted).then_some(slice)
    }

    fn stitch(&self, slice: usize, output: Replayed) -> Result<()> {
        let (mut stitching, limits) = (self.stitching.lock(), self.inputs.options.limits);
        let stitcher = stitching.stitch(self.inputs.of_slice(slice), output)?;
        let (tracks, open_spans) = (stitcher.track_count(), stitcher.open_spans());
        stitching.sums.aggregator.flush_if_full(&self.tally);
        limits.tracks.check(stitching.tracks.len() + tracks)?;
        limits.open_spans.check(open_spans)?;
        limits.keys.check(self.tally.lock().key_count())
    }

    /// Queues a slice's output, and stitches every queued slice whose turn has come. `next` advances only
    /// after its slice is stitched, so only one worker stitches at a time.
    fn stitch_in_turn(&self, slice: usize, output: Replayed) -> Result<()> {
        let mut queue = self.queue.lock();
        queue.waiting.insert(slice, output);
        loop {
            let next = queue.next;
            let Some(output) = queue.waiting.remove(&next) else { return Ok(()) };
            MutexGuard::unlocked(&mut queue, || self.stitch(next, output))?;
            queue.next += 1;
            self.queue_moved.notify_all();
        }
    }
}

/// Replays `slices`, which are of the inputs in `list`.
fn build(
    inputs: &Arc<Inputs>,
    list: &[PlacedInput],
    Excerpt { slices, covered }: Excerpt,
    is_provisional: bool,
    preview: &Preview,
    observer: Option<&dyn Observer>,
    progress: &Progress,
) -> Result<Trace> {
    let memory = inputs.options.memory;
    progress.restart(inputs.meta.slices[slices.clone()].iter().map(|slice| slice.bytes).sum());
    let collector = TrackCollector::new(memory);
    let pass = Pass {
        inputs,
        slices: slices.clone(),
        claimed: AtomicUsize::new(0),
        queue: Mutex::new(Queue {
            next: slices.start,
            waiting: BTreeMap::new(),
            is_aborted: false,
            error: None,
        }),
        queue_moved: Condvar::new(),
        stitching: Mutex::new(Stitching {
            inputs,
            covered,
            current: None,
            sums: Sums::new(covered),
            store: SpanStore::new(memory / 8),
            collector: &collector,
            tracks: Vec::new(),
            slice_times: Vec::new(),
            event_counts: EventCounts::new(),
            warnings: match list {
                [one] if inputs.list().len() > 1 => one.input.meta.warnings.clone(),
                _ => inputs.meta.warnings.clone(),
            },
        }),
        tally: Mutex::new(Tally::default()),
        collector: &collector,
        preview,
        observer,
        progress,
    };
    let workers = rayon::current_num_threads().min(slices.len());
    let work = |_| pass.work(covered, workers).unwrap_or_else(|error| pass.abort(Some(error)));
    parallel::map(0..workers, work);
    progress.check()?;
    pass.queue.into_inner().error.map_or(Ok(()), Err)?;

    let (mut stitching, mut tally) = (pass.stitching.into_inner(), pass.tally.into_inner());
    stitching.finish_input();
    let Stitching { mut sums, mut store, tracks, slice_times, event_counts, warnings, .. } = stitching;
    store.finish()?;
    sums.aggregator.drain_into(&mut tally);
    inputs.options.limits.keys.check(tally.key_count())?;
    preview.0.lock().drain(&mut sums.activity);
    // Whose code is the user's own is settled only once, and takes all of the stacks.
    if !is_provisional {
        inputs
            .symbols
            .set_own_prefixes(list.iter().flat_map(|placed| placed.input.reader.own_code()).collect());
    }
    let tracks = Tracks::new(collector, tracks, tally.take_usage(), inputs, covered)?;
    // The cache gives way to an overview that is large.
    let held = tally.bytes() + inputs.symbols.label_bytes() + tracks.bytes();
    let observed = observer.map_or(0, Observer::max_bytes);
    let cache_bytes = (memory / 4).saturating_sub(held / 2 + observed).max(memory / 16);
    Ok(Trace {
        tracks: Arc::new(tracks),
        inputs: Arc::clone(inputs),
        covered,
        is_provisional,
        processors: processors(list, &tally),
        joins: Arc::default(),
        own_meta: None,
        tally: Arc::new(tally),
        activity: preview.activity(),
        warnings,
        event_counts,
        slices,
        slice_times: slice_times.into(),
        store: Arc::new(store),
        cache: Arc::new(SliceCache::new(cache_bytes)),
        numbered_names: Arc::default(),
        generic_names: inputs.symbols.generic_labels(),
        filter: None,
    })
}

/// The processors that anything ran on or that a scan listed, in order.
fn processors(list: &[PlacedInput], tally: &Tally) -> Vec<Track> {
    let mut processors: Vec<Track> = tally.processors().collect();
    for PlacedInput { input, placement, .. } in list {
        processors.extend(input.meta.processors.iter().map(|&cpu| placement.track(Track::processor(cpu))));
    }
    processors.sort_unstable();
    processors.dedup();
    processors
}
