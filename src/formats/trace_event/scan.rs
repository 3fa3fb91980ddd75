//! The scan: one parallel pass over the events, and a second over those that have to be sorted.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::clock::{ANY_TIME, Clock};
use super::container::{Container, NO_EVENTS, Trailer};
use super::event::{Event, Rare};
use super::items::{Items, Stop, warn_of_cut};
use super::json;
use super::samples::Sampler;
use super::steps::{Translator, Wanted};
use super::survey::{NO_TIME, Survey};
use super::tracks::Tracks;
use crate::formats::steps::{Reorder, SortedSteps, Step};
use crate::formats::{ScanContext, split};
use crate::model::{Error, MAX_TIME, Nanos, Result, TimeRange, Track, Warnings};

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
    pub clock: Clock,
    /// Each document in the file. There is at least one.
    pub containers: Vec<Container>,
    pub parents_first: bool,
    /// The steps that are not played where the file has them, in time order.
    pub sorted: SortedSteps,
    slice_bytes: usize,
    pub warnings: Warnings,
}

impl Layout {
    pub fn of(context: &ScanContext) -> Result<Self> {
        let (mut layout, typical_time) = Self::survey(context, ANY_TIME)?;
        if layout.extent.end.saturating_sub(layout.extent.start) > MAX_TIME {
            // A zero among dates, say: the events that are decades from the rest lose their times.
            let around_typical = TimeRange::at(typical_time).padded(MAX_TIME / 2).intersection(ANY_TIME);
            context.progress.restart(context.source.bytes().len() as u64);
            (layout, _) = Self::survey(context, around_typical)?;
        }
        layout.sort(context)?;
        Ok(layout)
    }

    pub fn items<'a>(&self, bytes: &'a [u8]) -> Items<'a> {
        Items { clock: self.clock, ..Items::new(bytes) }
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

    /// The first pass. It also returns the time of a typical event.
    fn survey(context: &ScanContext, plausible: TimeRange) -> Result<(Self, Nanos)> {
        let bytes = context.source.bytes();
        let found = Container::find(bytes).and_then(|first| Some((first.events?, first)));
        let (start, first) = found.ok_or_else(|| Error::NotATrace(NO_EVENTS.into()))?;
        let mut layout = Self {
            chunks: Vec::new(),
            tracks: Tracks::default(),
            extent: NO_TIME,
            clock: Clock { plausible, ..Clock::fitting(Items::new(bytes).first_times(start)) },
            containers: vec![first],
            parents_first: true,
            sorted: SortedSteps::default(),
            slice_bytes: context.slice_bytes.unwrap_or(SLICE_BYTES.max(bytes.len() / MAX_SLICES)),
            warnings: Warnings::default(),
        };
        let (items, slice_bytes) = (layout.items(bytes), layout.slice_bytes);
        let (mut stop, mut times, mut parents_first) = (Stop::Before(start), Vec::new(), 0);
        let is_refused = AtomicBool::new(false);
        let parse = |range| match is_refused.load(Relaxed) {
            true => (Vec::new(), bytes.len()),
            false => survey_lists(&items, range),
        };
        let take = |lists: Vec<(Survey, Option<Trailer>)>| {
            for (survey, trailer) in lists {
                if context.limits.named_tracks.check(layout.tracks.count()).is_err() {
                    return is_refused.store(true, Relaxed);
                }
                times.extend(survey.last_time);
                parents_first += survey.parents_first;
                stop = survey.stop;
                layout.add_chunk(&items, survey);
                if let Some(mut trailer) = trailer {
                    let last = layout.containers.len() - 1;
                    layout.containers[last].close(&mut trailer, 0, &mut layout.warnings);
                    stop = trailer.next.as_ref().and_then(|next| next.events).map_or(stop, Stop::Before);
                    layout.containers.extend(trailer.next);
                }
            }
        };
        split::parse_chunks(
            context,
            start..bytes.len(),
            slice_bytes,
            |range| items.guess(range),
            parse,
            take,
        )?;
        context.limits.named_tracks.check(layout.tracks.count())?;
        let Self { containers, warnings, .. } = &mut layout;
        containers.iter().for_each(|container| container.warn_of_damage(0, warnings));
        match stop {
            Stop::Closed(_) => {}
            Stop::Cut(offset) => warn_of_cut(warnings, offset, bytes.len()),
            Stop::Before(_) => containers[containers.len() - 1].warn_of_open_list(warnings),
        }
        layout.tracks.seal();
        layout.parents_first = parents_first >= 0;
        times.sort_unstable();
        Ok((layout, times.get(times.len() / 2).copied().unwrap_or(0)))
    }

    fn add_chunk(&mut self, items: &Items, mut survey: Survey) {
        self.tracks.absorb(items, self.chunks.len(), &mut survey);
        self.extent = self.extent.union(survey.starts).union(survey.ends);
        self.warnings.merge(survey.warnings);
        let width = |times: TimeRange| times.end.saturating_sub(times.start);
        self.chunks.push(Chunk {
            bytes: survey.bytes,
            core: width(survey.starts).min(width(survey.ends)),
            has_ordered: survey.has_ordered,
            has_flows_or_samples: survey.has_flows_or_samples,
        });
    }

    /// The values of one member of every document, each with the document's number.
    fn members(&self, bytes: &[u8], key: &str) -> Vec<(usize, Range<usize>)> {
        let numbered = self.containers.iter().enumerate();
        numbered.filter_map(|(document, container)| Some((document, container.member(bytes, key)?))).collect()
    }

    fn sort(&mut self, context: &ScanContext) -> Result<()> {
        let (bytes, items) = (context.source.bytes(), self.items(context.source.bytes()));
        let mut reorder = Reorder::new(context.memory);
        let mut sampler = Sampler::new(&context.symbols, self.clock, bytes.len());
        for (document, frames) in self.members(bytes, "stackFrames") {
            sampler.add_stack_frames(document, &bytes[frames]);
        }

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
                        let document =
                            self.containers.partition_point(|it| it.events <= Some(event.offset)) - 1;
                        let sample = sampler.sample(document, &event, track);
                        self.add_samples(event.offset, sample, &mut reorder);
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
            if let Some(event) = items.event_at(offset) {
                context.source.consumed(event.bytes.len());
                self.add_samples(offset, sampler.profile_part(&event, track), &mut reorder);
            }
        }
        let lists = self.members(bytes, "samples").into_iter();
        for (document, element) in
            lists.flat_map(|(document, list)| json::elements(&bytes[list]).map(move |it| (document, it)))
        {
            context.progress.check()?;
            context.source.consumed(element.len());
            let offset = element.as_ptr().addr() - bytes.as_ptr().addr();
            match items.event_at(offset).filter(|sample| sample.time.is_some()) {
                Some(sample) => {
                    let track = self.sample_track(&sample);
                    context.limits.named_tracks.check(self.tracks.count())?;
                    self.add_samples(offset, sampler.sample(document, &sample, track), &mut reorder);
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

    fn add_samples(&mut self, offset: usize, samples: impl IntoIterator<Item = Step>, reorder: &mut Reorder) {
        for sample in samples {
            if self.admit(TimeRange::at(sample.time)) {
                reorder.push(sample);
            } else {
                self.warnings.at(offset, "a sample has no believable time, and was skipped");
            }
        }
    }
}

/// Surveys the events that start in `range`, going on from one document to the next. Returns each
/// stretch of a list, with what follows if the list ends there, and where the next event starts.
fn survey_lists(items: &Items, range: Range<usize>) -> (Vec<(Survey, Option<Trailer>)>, usize) {
    let (mut lists, mut start) = (Vec::new(), range.start);
    while start < range.end {
        let survey = Survey::of(items, start..range.end);
        let (next, trailer) = match survey.stop {
            Stop::Before(next) => (Some(next), None),
            Stop::Cut(_) => (None, None),
            Stop::Closed(end) => {
                let trailer = Trailer::read(items.bytes, end);
                (trailer.next.as_ref().and_then(|next| next.events), Some(trailer))
            }
        };
        start = next.unwrap_or(items.bytes.len());
        lists.push((survey, trailer));
    }
    (lists, start)
}

/// What the second pass takes from one chunk.
#[derive(Default)]
struct Gathered<'a> {
    steps: Vec<Step>,
    span_starts: Vec<(Track, Nanos)>,
    /// `P` events, with the tracks of their threads.
    samples: Vec<(Event<'a>, Track)>,
}
