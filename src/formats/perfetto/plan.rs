//! Cuts the trace's time into slices, and lists what each has to decode.
//!
//! A batch is decoded for every slice that it reaches into. One that reaches over many, as a quiet
//! thread's does, is decoded once here instead, and its steps are sorted along with the flows.

use super::cursor::Cursor;
use super::index::Index;
use super::packet::kind;
use super::survey::{Reach, Survey};
use super::translate::{Event, Output, Translator, reference};
use crate::formats::steps::{Op, SortedSteps, Step, StepSorter};
use crate::formats::{ScanContext, Slice};
use crate::model::{CompactSort, DEFAULT_MEMORY, Error, Nanos, Result, TimeRange, Track, parallel, text};

/// A batch's steps are sorted beforehand if it reaches over more slices than this.
const MAX_REACHED_SLICES: usize = 4;
/// Sorted steps are stored in runs of this share of a slice.
const RUNS_A_SLICE: usize = 16;
const ROUND_BATCHES: usize = 16;

/// What a slice may have to decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    /// The kernel events of a batch.
    Kernel(usize),
    /// The other events of a batch.
    Steps(usize),
    /// A run of the sorted steps.
    Sorted(usize),
}

pub struct SlicePlan {
    /// On the trace's clock, with both ends.
    pub times: TimeRange,
    /// In order.
    pub pieces: Vec<Piece>,
    /// Of the pieces that start in it.
    pub size: Slice,
}

pub struct Plan {
    pub slices: Vec<SlicePlan>,
    pub sorted: SortedSteps,
}

impl Plan {
    pub fn make(
        context: &ScanContext,
        index: &Index,
        survey: &Survey,
        mut sorter: StepSorter,
        slice_bytes: usize,
    ) -> Result<Self> {
        let pieces = survey.reaches.iter().enumerate();
        let pieces = pieces
            .flat_map(|(at, reach)| [(Piece::Kernel(at), reach.kernel), (Piece::Steps(at), reach.steps)]);
        let mut pieces: Vec<_> = pieces.filter(|(_, reach)| !reach.is_empty()).collect();
        let wide = take_wide(&mut pieces, slice_bytes.saturating_mul(MAX_REACHED_SLICES));
        gather(context, index, survey, &wide, &mut sorter)?;
        gaps(survey).for_each(|gap| sorter.push(gap));
        let sorted = sorter.finish(slice_bytes / RUNS_A_SLICE)?;
        let runs = sorted.slice_sizes().enumerate();
        let run = |(at, bytes)| {
            (Piece::Sorted(at), Reach { times: sorted.time_range(at).intersection(survey.extent), bytes })
        };
        pieces.extend(runs.map(run));
        let limit = (context.memory.max(DEFAULT_MEMORY) / 2).max(slice_bytes.saturating_mul(2));
        Ok(Self { slices: cut(pieces, survey.extent, slice_bytes, limit)?, sorted })
    }
}

/// Takes out the steps of the batches within whose time more than `max_bytes` of pieces start.
/// Returns those batches, in order.
fn take_wide(pieces: &mut Vec<(Piece, Reach)>, max_bytes: usize) -> Vec<usize> {
    pieces.compact_sort_by_key(|(_, reach)| reach.times.start);
    let mut starts = vec![(Nanos::MIN, 0)];
    for (_, reach) in pieces.iter() {
        starts.push((reach.times.start, starts[starts.len() - 1].1 + reach.bytes));
    }
    let bytes_until = |time: Nanos| starts[starts.partition_point(|&(start, _)| start <= time) - 1].1;
    let mut wide = Vec::new();
    pieces.retain(|&(piece, Reach { times, .. })| match piece {
        Piece::Steps(batch) if bytes_until(times.end) - bytes_until(times.start - 1) > max_bytes => {
            wide.push(batch);
            false
        }
        _ => true,
    });
    wide.sort_unstable();
    wide
}

/// What the sorter is given of one batch.
#[derive(Default)]
struct Gathered {
    is_wide: bool,
    steps: Vec<Step>,
    /// Of the slices on threads.
    starts: Vec<(Track, Nanos)>,
}

impl Output for Gathered {
    fn event(&mut self, event: &Event) {
        if let Some(time) = event.time.filter(|_| self.is_wide) {
            self.steps.push(Step { key: event.kind.into(), ..Step::new(Op::Count, Track::NONE, time) });
        }
    }

    fn step(&mut self, step: Step) {
        if step.op == Op::Begin {
            self.starts.push((step.track, step.time));
        }
        if self.is_wide && !step.op.is_flow_point() {
            self.steps.push(step);
        }
    }
}

/// Gives the sorter the steps of the wide batches, and the slices that a loose end of a flow may mean.
fn gather(
    context: &ScanContext,
    index: &Index,
    survey: &Survey,
    wide: &[usize],
    sorter: &mut StepSorter,
) -> Result<()> {
    let is_wide = |batch: &usize| wide.binary_search(batch).is_ok();
    let wanted: Vec<usize> =
        (0..index.batches.len()).filter(|batch| survey.has_loose_flows || is_wide(batch)).collect();
    let bytes_of = |batch: &usize| index.batches[*batch].bytes.len();
    let read = |batch: &usize| {
        let mut translator =
            Translator::new(index, Gathered { is_wide: is_wide(batch), ..Gathered::default() });
        let mut cursor = Cursor::new(index, &index.batches[*batch]);
        while let Some(mut current) = cursor.next() {
            if current.packet.kind != kind::FTRACE_BUNDLE {
                translator.translate(&mut current);
            }
        }
        context.progress.advance(bytes_of(batch) as u64);
        translator.output
    };
    context.progress.restart(wanted.iter().map(bytes_of).sum::<usize>() as u64);
    for round in wanted.chunks(ROUND_BATCHES * rayon::current_num_threads()) {
        context.progress.check()?;
        for Gathered { steps, starts, .. } in parallel::map(round, read) {
            steps.into_iter().for_each(|step| sorter.push(step));
            if survey.has_loose_flows {
                starts.into_iter().for_each(|(track, start)| sorter.add_span_start(track, start));
            }
        }
    }
    Ok(())
}

/// The losses of track events. Each sorts after the last event before it.
fn gaps(survey: &Survey) -> impl Iterator<Item = Step> {
    survey.losses.iter().filter(|loss| loss.cpu.is_none()).filter_map(|loss| {
        let track = if loss.thread == Track::NONE { Track::GLOBAL } else { loss.thread };
        let (from, until) = (loss.from?, loss.until.unwrap_or(survey.extent.end));
        let [from, until] = [from, until].map(|time| time.clamp(survey.extent.start, survey.extent.end));
        // The packet that tells of the loss may hold the first event after it.
        Some(Step { key: until as u64, event: reference(loss.offset - 1), ..Step::new(Op::Gap, track, from) })
    })
}

/// Starts a slice whenever `slice_bytes` of pieces have started in the last. All that a slice decodes
/// is held at once, so that may not pass `limit`.
fn cut(
    mut pieces: Vec<(Piece, Reach)>,
    extent: TimeRange,
    slice_bytes: usize,
    limit: usize,
) -> Result<Vec<SlicePlan>> {
    pieces.compact_sort_by_key(|(piece, reach)| (reach.times.start, *piece));
    let (mut slices, mut reached, mut start) = (Vec::new(), Vec::<(Piece, Reach)>::new(), extent.start);
    let mut waiting = pieces.into_iter().peekable();
    loop {
        reached.retain(|(_, reach)| reach.times.end >= start);
        let (mut size, mut latest) = (Slice::default(), start);
        while let Some(piece) =
            waiting.next_if(|(_, reach)| size.bytes < slice_bytes as u64 || reach.times.start == latest)
        {
            (size.bytes, latest) = (size.bytes + piece.1.bytes as u64, piece.1.times.start);
            size.batches += 1;
            reached.push(piece);
        }
        if reached.iter().map(|(_, reach)| reach.bytes).sum::<usize>() > limit {
            let limit = text::size(limit as u64);
            return Err(Error::LimitExceeded(format!(
                "more than {limit} of its packets cover one moment; a larger --memory allows more"
            )));
        }
        let next = waiting.peek().map(|(_, reach)| reach.times.start);
        let mut pieces: Vec<Piece> = reached.iter().map(|(piece, _)| *piece).collect();
        pieces.sort_unstable();
        slices.push(SlicePlan {
            times: TimeRange::new(start, next.map_or(extent.end, |next| next - 1)),
            pieces,
            size,
        });
        let Some(next) = next else { return Ok(slices) };
        start = next;
    }
}
