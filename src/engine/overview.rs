//! The one pass over every slice: workers replay in parallel, and whoever finishes the next slice
//! in line stitches it to those before.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rayon::prelude::*;

use super::cache::SliceCache;
use super::stitch::Stitcher;
use super::trace::add_counts;
use super::{Activity, Scanned, Trace, Tracks};
use crate::formats::sink::{Edges, Sink};
use crate::model::{Error, Progress, Result, Span, Tallier, Tally, TimeRange, Warnings};
use crate::spill::SpanStore;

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

/// What one worker has gathered since it last handed it in.
struct Gathered {
    tallier: Tallier,
    activity: Activity,
}

impl Gathered {
    fn new(covered: TimeRange) -> Self {
        Self { tallier: Tallier::new(TimeRange::ALL), activity: Activity::new(covered) }
    }

    fn add(&mut self, spans: &[Span]) {
        self.tallier.add(spans);
        self.activity.add(spans);
    }
}

/// The part of the work that has to go in file order.
struct Ordered {
    stitcher: Stitcher,
    gathered: Gathered,
    store: SpanStore,
    reaches: Vec<TimeRange>,
    counted: Vec<TimeRange>,
    counts: Vec<u64>,
    warnings: Warnings,
}

impl Ordered {
    fn take(&mut self, mut edges: Edges) {
        self.reaches.push(edges.reach);
        self.counted.push(edges.counted);
        add_counts(&mut self.counts, &edges.counts);
        self.warnings.merge(std::mem::take(&mut edges.warnings));
        self.stitcher.take(edges, &mut |span| {
            self.gathered.add(&[span]);
            self.store.push(span);
        });
    }
}

/// Slices that were replayed ahead of their turn.
struct Line {
    next: usize,
    waiting: BTreeMap<usize, Edges>,
    abandoned: bool,
    refusal: Option<Error>,
}

struct Pass<'a> {
    scanned: &'a Scanned,
    slices: Range<usize>,
    claimed: AtomicUsize,
    line: Mutex<Line>,
    line_moved: Condvar,
    ordered: Mutex<Ordered>,
    tally: Mutex<Tally>,
    preview: &'a Preview,
    progress: &'a Progress,
}

/// Frees the workers that wait in line, should this one stop early by a cancellation or a panic.
struct AbandonOnDrop<'a>(&'a Pass<'a>);

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() || self.0.progress.is_cancelled() {
            self.0.line.lock().abandoned = true;
            self.0.line_moved.notify_all();
        }
    }
}

impl Pass<'_> {
    fn work(&self, covered: TimeRange, workers: usize) {
        let _guard = AbandonOnDrop(self);
        let mut gathered = Gathered::new(covered);
        while let Some(slice) = self.claim(2 * workers) {
            let mut consumer = |spans: &[Span]| gathered.add(spans);
            let mut sink = Sink::new(TimeRange::ALL, &mut consumer);
            self.scanned.reader.replay(slice, &mut sink);
            let edges = sink.finish();
            let bytes = self.scanned.index.slices[slice].bytes;
            self.scanned.source.consumed(bytes as usize);
            self.preview.0.lock().drain(&mut gathered.activity);
            gathered.tallier.relieve(&self.tally);
            self.stitch_in_turn(slice, edges);
            self.progress.advance(bytes);
        }
        gathered.tallier.drain_into(&mut self.tally.lock());
    }

    /// Waits rather than run further ahead than `lead`, since edges hold memory until their turn.
    fn claim(&self, lead: usize) -> Option<usize> {
        let slice = self.slices.start + self.claimed.fetch_add(1, Relaxed);
        if slice >= self.slices.end || self.progress.is_cancelled() {
            return None;
        }
        let mut line = self.line.lock();
        self.line_moved.wait_while(&mut line, |line| !line.abandoned && slice > line.next + lead);
        (!line.abandoned).then_some(slice)
    }

    fn stitch(&self, edges: Edges) -> Result<()> {
        let mut ordered = self.ordered.lock();
        ordered.take(edges);
        ordered.gathered.tallier.relieve(&self.tally);
        let limits = self.scanned.options.limits;
        limits.tracks.check(ordered.stitcher.track_count())?;
        limits.open_spans.check(ordered.stitcher.open_spans())?;
        limits.keys.check(self.tally.lock().key_count())
    }

    /// `next` moves on only after its slice is stitched, so one worker at a time finds it waiting.
    fn stitch_in_turn(&self, slice: usize, edges: Edges) {
        let mut line = self.line.lock();
        line.waiting.insert(slice, edges);
        loop {
            let next = line.next;
            let Some(edges) = line.waiting.remove(&next) else { return };
            match MutexGuard::unlocked(&mut line, || self.stitch(edges)) {
                Ok(()) => line.next += 1,
                Err(refusal) => (line.abandoned, line.refusal) = (true, Some(refusal)),
            }
            self.line_moved.notify_all();
        }
    }
}

pub fn build(
    scanned: &Arc<Scanned>,
    slices: Range<usize>,
    covered: TimeRange,
    preview: &Preview,
    progress: &Progress,
) -> Result<Trace> {
    let (index, memory) = (&scanned.index, scanned.options.memory);
    progress.restart(index.slices[slices.clone()].iter().map(|slice| slice.bytes).sum());
    let pass = Pass {
        scanned,
        slices: slices.clone(),
        claimed: AtomicUsize::new(0),
        line: Mutex::new(Line {
            next: slices.start,
            waiting: BTreeMap::new(),
            abandoned: false,
            refusal: None,
        }),
        line_moved: Condvar::new(),
        ordered: Mutex::new(Ordered {
            stitcher: Stitcher::new(covered, index.clock_per_track),
            gathered: Gathered::new(covered),
            store: SpanStore::new(memory / 8),
            reaches: Vec::new(),
            counted: Vec::new(),
            counts: Vec::new(),
            warnings: index.warnings.clone(),
        }),
        tally: Mutex::new(Tally::default()),
        preview,
        progress,
    };
    let workers = rayon::current_num_threads().min(slices.len());
    (0..workers).into_par_iter().with_max_len(1).for_each(|_| pass.work(covered, workers));
    progress.check()?;
    pass.line.into_inner().refusal.map_or(Ok(()), Err)?;

    let Ordered { stitcher, mut gathered, mut store, reaches, counted, counts, mut warnings } =
        pass.ordered.into_inner();
    let facts = stitcher.finish(&mut warnings, &mut |span| {
        gathered.add(&[span]);
        store.push(span);
    });
    store.finish()?;
    let mut tally = pass.tally.into_inner();
    gathered.tallier.drain_into(&mut tally);
    scanned.options.limits.keys.check(tally.key_count())?;
    preview.0.lock().drain(&mut gathered.activity);
    let mut processors: Vec<u16> = tally.processors().chain(index.processors.iter().copied()).collect();
    processors.sort_unstable();
    processors.dedup();
    Ok(Trace {
        tracks: Tracks::new(facts, &*scanned.reader),
        scanned: Arc::clone(scanned),
        covered,
        tally: Arc::new(tally),
        activity: preview.activity(),
        processors,
        warnings,
        counts,
        slices,
        reaches,
        counted,
        store,
        cache: SliceCache::new(memory / 4),
    })
}
