//! Puts in time order the steps that cannot be replayed in file order, and turns flows into links.

use std::ops::Range;

use super::step::{Op, Step};
use crate::model::{Flags, Nanos, Result, Span, TimeRange, Track};
use crate::spill::{Sorter, SpanStore};

/// How many flow points may be held until the span or the flow start that they belong to is found.
const MAX_WAITING: usize = 1 << 12;
/// The sorted steps may keep the memory budget divided by this, for as long as the trace is open.
const RESIDENT_DIVISOR: usize = 32;

/// A stable sorter of steps, which are stored as spans.
type SorterBy<Rank> = Sorter<fn(&Span) -> Rank>;

/// Collects steps in any order, and sorts them in bounded memory.
pub struct StepSorter {
    timeline: SorterBy<Nanos>,
    flows: SorterBy<(u64, Nanos, Op)>,
    /// Each `FlowEndAtNextSpan`, sorted together with the starts of its thread's spans.
    unbound: SorterBy<(Track, Nanos, Op)>,
    memory: usize,
}

impl StepSorter {
    pub fn new(memory: usize) -> Self {
        Self {
            timeline: Sorter::new(memory / 3, |stored| Step::from(stored).time),
            flows: Sorter::new(memory / 3, |stored| {
                let step = Step::from(stored);
                (step.key, step.time, step.op)
            }),
            unbound: Sorter::new(memory / 3, |stored| {
                let step = Step::from(stored);
                (step.track, step.time, step.op)
            }),
            memory,
        }
    }

    pub fn push(&mut self, step: Step) {
        match step.op {
            Op::FlowEndAtNextSpan => self.unbound.push(step.into()),
            Op::FlowStart | Op::FlowStep | Op::FlowTarget | Op::FlowEnd => self.flows.push(step.into()),
            _ => self.timeline.push(step.into()),
        }
    }

    /// Notes the start of a span, to which a `FlowEndAtNextSpan` may be bound.
    pub fn add_span_start(&mut self, track: Track, start: Nanos) {
        self.unbound.push(Step::new(Op::Begin, track, start).into());
    }

    pub fn finish(self, slice_bytes: usize) -> Result<SortedSteps> {
        let Self { mut timeline, mut flows, unbound, memory } = self;
        bind_to_next_spans(unbound, |end| flows.push(end.into()))?;
        let mut linker =
            Linker { timeline: &mut timeline, key: None, tail: None, early: Vec::new(), count: 0 };
        drain(flows, |point| linker.add(point))?;

        let mut sorted = SortedSteps { store: SpanStore::new(memory / RESIDENT_DIVISOR), slices: Vec::new() };
        let mut slice = Vec::new();
        drain(timeline, |step| {
            slice.push(step.into());
            if size_of_val(&slice[..]) >= slice_bytes {
                sorted.add_slice(&mut slice);
            }
        })?;
        sorted.add_slice(&mut slice);
        sorted.store.finish()?;
        Ok(sorted)
    }
}

fn drain<Rank: Ord>(sorter: SorterBy<Rank>, mut take: impl FnMut(Step)) -> Result<()> {
    sorter.finish()?.for_each(|stored| {
        take(stored.into());
        Ok(())
    })
}

/// Steps in time order, cut into slices.
pub struct SortedSteps {
    store: SpanStore,
    /// For each slice, its blocks in `store` and its uncompressed size.
    slices: Vec<(Range<usize>, usize)>,
}

impl Default for SortedSteps {
    fn default() -> Self {
        Self { store: SpanStore::new(0), slices: Vec::new() }
    }
}

impl SortedSteps {
    pub fn slice_sizes(&self) -> impl ExactSizeIterator<Item = usize> {
        self.slices.iter().map(|(_, bytes)| *bytes)
    }

    /// A range that holds the times of all of a slice's steps.
    pub fn time_range(&self, slice: usize) -> TimeRange {
        let blocks = self.slices[slice].0.clone();
        blocks.map(|block| self.store.reach(block)).reduce(TimeRange::union).unwrap_or(TimeRange::EMPTY)
    }

    pub fn read(&self, slice: usize, mut take: impl FnMut(Step)) -> Result<()> {
        for block in self.slices[slice].0.clone() {
            self.store.read(block)?.iter().for_each(|stored| take(stored.into()));
        }
        Ok(())
    }

    fn add_slice(&mut self, steps: &mut Vec<Span>) {
        if !steps.is_empty() {
            self.slices.push((self.store.push_run(steps), size_of_val(&steps[..])));
            steps.clear();
        }
    }
}

/// Moves each `FlowEndAtNextSpan` to the start of the next span of its thread. If there is none, it keeps its
/// time.
fn bind_to_next_spans(unbound: SorterBy<impl Ord>, mut emit: impl FnMut(Step)) -> Result<()> {
    let mut waiting: Vec<Step> = Vec::new();
    let mut release = |waiting: &mut Vec<Step>, start: Option<Nanos>| {
        for end in waiting.drain(..) {
            emit(Step { op: Op::FlowEnd, time: start.unwrap_or(end.time), ..end });
        }
    };
    drain(unbound, |step| {
        if waiting.len() == MAX_WAITING || waiting.last().is_some_and(|end| end.track != step.track) {
            release(&mut waiting, None);
        }
        match step.op {
            Op::Begin => release(&mut waiting, Some(step.time)),
            _ => waiting.push(step),
        }
    })?;
    release(&mut waiting, None);
    Ok(())
}

/// Turns flows into links. It takes one flow after another, with the points of each in time order.
struct Linker<'a> {
    timeline: &'a mut SorterBy<Nanos>,
    key: Option<u64>,
    /// Where the next link starts, and its number once one has started there.
    tail: Option<(Step, Option<u64>)>,
    /// Points that come before the flow's start. PerfMark gives a link the time at which its task started,
    /// and the receiving task may have started first.
    early: Vec<Step>,
    /// How many links have been numbered so far.
    count: u64,
}

impl Linker<'_> {
    fn add(&mut self, point: Step) {
        if self.key.replace(point.key) != Some(point.key) {
            self.tail = None;
            self.early.clear();
        }
        if point.op == Op::FlowStart {
            self.tail = Some((point, None));
            return std::mem::take(&mut self.early).into_iter().for_each(|head| self.link_to(head));
        }
        match self.tail {
            Some(_) => self.early.clear(),
            None if point.op != Op::FlowEnd && self.early.len() < MAX_WAITING => self.early.push(point),
            None => {}
        }
        self.link_to(point);
        match point.op {
            Op::FlowStep => self.tail = Some((point, None)),
            Op::FlowEnd => self.tail = None,
            _ => {}
        }
    }

    fn link_to(&mut self, head: Step) {
        let Some((tail, number)) = &mut self.tail else { return };
        let link =
            |op, key, at: Step, other: Step| Step { op, key, peer: other.track, flags: Flags::empty(), ..at };
        let key = match *number {
            Some(key) => key,
            None => {
                self.count += 1;
                self.timeline.push(link(Op::LinkOut, self.count, *tail, head).into());
                *number.insert(self.count)
            }
        };
        self.timeline.push(link(Op::LinkIn, key, head, *tail).into());
    }
}
