//! Puts in time order the steps that cannot be played in the file's, and turns flows into arrows.

use std::io;

use super::sorter::{Sorter, StepList};
use super::steps::{Op, Step};
use crate::model::{Flags, Nanos, Track};

/// How many points may wait for the span or the start that they belong to.
const MOST_WAITING: usize = 1 << 12;

pub struct Reorder {
    timeline: Sorter<Nanos>,
    flows: Sorter<(u64, Nanos, Op)>,
    /// Loose ends of flows, among the starts of the spans of their threads.
    loose: Sorter<(Track, Nanos, Op)>,
}

impl Reorder {
    pub fn new() -> Self {
        Self {
            timeline: Sorter::by(|step| step.time),
            flows: Sorter::by(|step| (step.key, step.time, step.op)),
            loose: Sorter::by(|step| (step.track, step.time, step.op)),
        }
    }

    pub fn push(&mut self, step: Step) -> io::Result<()> {
        match step.op {
            Op::LooseFlowEnd => self.loose.push(step),
            Op::FlowStart | Op::FlowStep | Op::FlowTarget | Op::FlowEnd => self.flows.push(step),
            _ => self.timeline.push(step),
        }
    }

    /// Tells of a span that a loose end of a flow may belong to.
    pub fn offer_span(&mut self, track: Track, start: Nanos) -> io::Result<()> {
        self.loose.push(Step::new(Op::Begin, track, start))
    }

    pub fn finish(self) -> io::Result<StepList> {
        let Self { mut timeline, mut flows, loose } = self;
        bind_loose_ends(loose, |end| flows.push(end))?;
        let mut arrows =
            Arrows { timeline: &mut timeline, key: None, tail: None, early: Vec::new(), count: 0 };
        flows.drain(|point| arrows.add(point))?;
        let mut sorted = StepList::default();
        timeline.drain(|step| sorted.push(step))?;
        Ok(sorted)
    }
}

/// Moves each loose end to the start of the next span of its thread. With none, it stays put.
fn bind_loose_ends<K: Ord>(loose: Sorter<K>, mut emit: impl FnMut(Step) -> io::Result<()>) -> io::Result<()> {
    let mut waiting: Vec<Step> = Vec::new();
    let mut release = |waiting: &mut Vec<Step>, start: Option<Nanos>| {
        waiting
            .drain(..)
            .try_for_each(|end| emit(Step { op: Op::FlowEnd, time: start.unwrap_or(end.time), ..end }))
    };
    loose.drain(|step| {
        if waiting.len() == MOST_WAITING || waiting.last().is_some_and(|end| end.track != step.track) {
            release(&mut waiting, None)?;
        }
        if step.op == Op::Begin {
            return release(&mut waiting, Some(step.time));
        }
        waiting.push(step);
        Ok(())
    })?;
    release(&mut waiting, None)
}

/// Takes the points of one flow after another, each in time order.
struct Arrows<'a> {
    timeline: &'a mut Sorter<Nanos>,
    key: Option<u64>,
    /// Where the next arrow starts, and its number once one has started there.
    tail: Option<(Step, Option<u64>)>,
    /// Points from before the flow's start. PerfMark dates a link by the start of its task, and
    /// the receiving task may be the older.
    early: Vec<Step>,
    count: u64,
}

impl Arrows<'_> {
    fn add(&mut self, point: Step) -> io::Result<()> {
        if self.key.replace(point.key) != Some(point.key) {
            self.tail = None;
            self.early.clear();
        }
        if point.op == Op::FlowStart {
            self.tail = Some((point, None));
            return std::mem::take(&mut self.early).into_iter().try_for_each(|head| self.draw_to(head));
        }
        match self.tail {
            Some(_) => self.early.clear(),
            None if point.op != Op::FlowEnd && self.early.len() < MOST_WAITING => self.early.push(point),
            None => {}
        }
        self.draw_to(point)?;
        match point.op {
            Op::FlowStep => self.tail = Some((point, None)),
            Op::FlowEnd => self.tail = None,
            _ => {}
        }
        Ok(())
    }

    fn draw_to(&mut self, head: Step) -> io::Result<()> {
        let Some((tail, number)) = &mut self.tail else { return Ok(()) };
        let link =
            |op, key, at: Step, other: Step| Step { op, key, peer: other.track, flags: Flags::empty(), ..at };
        let key = match *number {
            Some(key) => key,
            None => {
                self.count += 1;
                self.timeline.push(link(Op::LinkOut, self.count, *tail, head))?;
                *number.insert(self.count)
            }
        };
        self.timeline.push(link(Op::LinkIn, key, head, *tail))
    }
}
