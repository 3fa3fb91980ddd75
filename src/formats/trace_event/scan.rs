//! The scan: one parallel pass over the events, and a second over those that have to be sorted.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::container::{Container, Form};
use super::event::{Event, Rare};
use super::items::{ANY_TIME, Items, Stop, warn_of_cut};
use super::json;
use super::samples::Sampler;
use super::steps::{Translator, Wanted};
use super::survey::{NO_TIME, Survey};
use super::tracks::Tracks;
use crate::formats::steps::{Reorder, SortedSteps, Step};
use crate::formats::{ScanContext, split};
use crate::model::{MAX_TIME, Nanos, Result, TimeRange, Track, Warnings};

const SLICE_BYTES: usize = 2 << 20;
/// Slices grow instead in a larger file, since each costs memory for every thread in it.
const MAX_SLICES: usize = 2048;

/// A stretch of the list of events.
pub struct Chunk {
    pub bytes: Range<usize>,
    /// The time that its events start in or that they end in, whichever is shorter.
    pub core: Nanos,
    has_ordered: bool,
    has_flows_or_samples: bool,
}

/// All that the scan learns.
pub struct Layout {
    pub chunks: Vec<Chunk>,
    pub tracks: Tracks,
    /// On the file's own clock.
    pub extent: TimeRange,
    pub believable: TimeRange,
    pub parents_first: bool,
    /// The steps that are not played where the file has them, in time order.
    pub sorted: SortedSteps,
    slice_bytes: usize,
    pub warnings: Warnings,
}

impl Layout {
    pub fn of(context: &ScanContext, container: &mut Container, start: usize) -> Result<Self> {
        let length = context.source.bytes().len();
        let (mut layout, mut stop, typical_time) = Self::survey(context, start, ANY_TIME)?;
        let around_typical = TimeRange::at(typical_time).padded(MAX_TIME / 2).intersection(ANY_TIME);
        if layout.extent.end.saturating_sub(layout.extent.start) > MAX_TIME {
            // A zero among dates, say: the events that are decades from the rest lose their times.
            context.progress.restart(length as u64);
            (layout, stop, _) = Self::survey(context, start, around_typical)?;
        }
        if let Some(offset) = container.damage {
            layout.warnings.at(offset, "the members before the events are damaged, and some were skipped");
        }
        match stop {
            Stop::Closed(end) => container.read_tail(context.source.bytes(), end, &mut layout.warnings),
            Stop::Cut(offset) => warn_of_cut(&mut layout.warnings, offset, length),
            Stop::Before(_) if container.form == Form::Object => {
                layout.warnings.note("the file ends before its list of events does");
            }
            Stop::Before(_) => {}
        }
        layout.sort(context, container)?;
        Ok(layout)
    }

    pub fn items<'a>(&self, bytes: &'a [u8]) -> Items<'a> {
        Items { believable: self.believable, ..Items::new(bytes) }
    }

    /// Widens the extent to hold `more`, unless the trace would be too long then.
    fn admit(&mut self, more: TimeRange) -> bool {
        let wider = self.extent.union(more);
        let fits = ANY_TIME.covers(more) && wider.end.saturating_sub(wider.start) <= MAX_TIME;
        if fits {
            self.extent = wider;
        }
        fits
    }

    /// Also returns how the list ends, and the time of a typical event.
    fn survey(context: &ScanContext, start: usize, believable: TimeRange) -> Result<(Self, Stop, Nanos)> {
        let bytes = context.source.bytes();
        let mut layout = Self {
            chunks: Vec::new(),
            tracks: Tracks::default(),
            extent: NO_TIME,
            believable,
            parents_first: true,
            sorted: SortedSteps::default(),
            slice_bytes: context.slice_bytes.unwrap_or(SLICE_BYTES.max(bytes.len() / MAX_SLICES)),
            warnings: Warnings::default(),
        };
        let items = layout.items(bytes);
        let (mut stop, mut times, mut parents_first) = (Stop::Before(start), Vec::new(), 0);
        let is_refused = AtomicBool::new(false);
        let parse = |range: Range<usize>| {
            if is_refused.load(Relaxed) {
                return (Survey::of(&items, 0..0), bytes.len());
            }
            let survey = Survey::of(&items, range);
            let next = if let Stop::Before(next) = survey.stop { next } else { bytes.len() };
            (survey, next)
        };
        let slice_bytes = layout.slice_bytes;
        split::parse_chunks(
            context,
            start..bytes.len(),
            slice_bytes,
            |range| items.guess(range),
            parse,
            |mut survey| {
                if context.limits.named_tracks.check(layout.tracks.count()).is_err() {
                    return is_refused.store(true, Relaxed);
                }
                layout.tracks.absorb(bytes, layout.chunks.len(), &mut survey);
                layout.extent = layout.extent.union(survey.starts).union(survey.ends);
                layout.warnings.merge(survey.warnings);
                let width = |times: TimeRange| times.end.saturating_sub(times.start);
                layout.chunks.push(Chunk {
                    bytes: survey.bytes,
                    core: width(survey.starts).min(width(survey.ends)),
                    has_ordered: survey.has_ordered,
                    has_flows_or_samples: survey.has_flows_or_samples,
                });
                times.extend(survey.last_time);
                parents_first += survey.parents_first;
                stop = survey.stop;
            },
        )?;
        context.limits.named_tracks.check(layout.tracks.count())?;
        layout.tracks.seal();
        layout.parents_first = parents_first >= 0;
        times.sort_unstable();
        Ok((layout, stop, times.get(times.len() / 2).copied().unwrap_or(0)))
    }

    fn sort(&mut self, context: &ScanContext, container: &Container) -> Result<()> {
        let bytes = context.source.bytes();
        let member = |key| container.member(bytes, key).map_or(&[][..], |value| &bytes[value]);
        let (mut reorder, mut sampler) = (
            Reorder::new(context.memory),
            Sampler::new(&context.symbols, member("stackFrames"), bytes.len()),
        );

        let has_disorder = self.tracks.has_disorder();
        let has_loose_flow = self.tracks.threads().any(|thread| thread.has_loose_flow);
        let is_wanted =
            |it: &&Chunk| has_loose_flow || it.has_flows_or_samples || (has_disorder && it.has_ordered);
        let chunks: Vec<_> = self.chunks.iter().filter(is_wanted).map(|chunk| chunk.bytes.clone()).collect();
        if !chunks.is_empty() {
            context.progress.restart(chunks.iter().map(|chunk| chunk.len() as u64).sum());
        }
        let mut profile_parts = Vec::new();
        for round in chunks.chunks(2 * rayon::current_num_threads()) {
            context.progress.check()?;
            let gathered: Vec<_> =
                round.par_iter().map(|chunk| self.gather(context, chunk.clone())).collect();
            for Gathered { steps, span_starts, samples } in gathered {
                steps.into_iter().for_each(|step| reorder.push(step));
                span_starts.into_iter().for_each(|(track, at)| reorder.offer_span(track, at));
                for (event, track) in samples {
                    if event.rare(Rare::StackFrame).is_some() {
                        self.add_samples(&event, track, &mut sampler, &mut reorder);
                    } else {
                        profile_parts.push((event.time, event.offset, track));
                    }
                }
            }
        }
        // Each part of a V8 profile builds on those before it, but they come from several threads.
        profile_parts.sort_unstable();
        for (_, offset, track) in profile_parts {
            context.progress.check()?;
            if let Ok(event) = Event::parse(bytes, offset) {
                context.source.consumed(event.bytes.len());
                self.add_samples(&event, track, &mut sampler, &mut reorder);
            }
        }
        for element in json::elements(member("samples")) {
            context.progress.check()?;
            context.source.consumed(element.len());
            let offset = element.as_ptr().addr() - bytes.as_ptr().addr();
            match Event::parse(bytes, offset).ok().filter(|sample| sample.time.is_some()) {
                Some(sample) => {
                    let track = self.sample_track(&sample);
                    context.limits.named_tracks.check(self.tracks.count())?;
                    self.add_samples(&sample, track, &mut sampler, &mut reorder);
                }
                None => self.warnings.at(offset, "a sample could not be parsed, and was skipped"),
            }
        }
        if sampler.has_cut_stacks() {
            self.warnings.note("some samples have too many frames, and lost the outermost");
        }
        self.sorted = reorder.finish(self.slice_bytes)?;
        Ok(())
    }

    fn gather<'a>(&self, context: &'a ScanContext, chunk: Range<usize>) -> Gathered<'a> {
        let mut gathered = Gathered::default();
        let mut translator = Translator::new(&self.tracks, &context.symbols, Wanted::ToSort);
        self.items(context.source.bytes()).revisit(chunk.clone(), |event| {
            let (Some(time), Some(thread)) = (event.moment(), translator.thread(event)) else { return };
            translator.translate(event, thread, time, |step| gathered.steps.push(step));
            match event.phase {
                b'B' | b'X' if thread.has_loose_flow => gathered.span_starts.push((thread.track, time)),
                b'P' => gathered.samples.push((*event, thread.track)),
                _ => {}
            }
        });
        context.source.consumed(chunk.len());
        context.progress.advance(chunk.len() as u64);
        gathered
    }

    /// An element of `samples` need not have a `pid`.
    fn sample_track(&mut self, sample: &Event) -> Track {
        let by_tid = Track::thread(sample.tid.0 as u64);
        if json::member(sample.bytes, "pid").is_none() && self.tracks.thread_on(by_tid).is_some() {
            return by_tid;
        }
        self.tracks.meet((sample.pid, sample.tid), sample.bytes).track
    }

    fn add_samples(&mut self, event: &Event, track: Track, sampler: &mut Sampler, reorder: &mut Reorder) {
        for sample in event.time.map_or_else(Vec::new, |time| sampler.read(event, track, time)) {
            if self.admit(TimeRange::at(sample.time)) {
                reorder.push(sample);
            } else {
                self.warnings.at(event.offset, "a sample has no believable time, and was skipped");
            }
        }
    }
}

/// What the second pass takes from one chunk.
#[derive(Default)]
struct Gathered<'a> {
    steps: Vec<Step>,
    span_starts: Vec<(Track, Nanos)>,
    /// `P` events, with the tracks of their threads.
    samples: Vec<(Event<'a>, Track)>,
}
