//! The scan: one parallel pass over the events, and a second over those that have to be sorted.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::clock::{ANY_TIME, Clock};
use super::container::{Container, NO_EVENTS, Trailer};
use super::event::{Event, OptionalKey};
use super::event_list::{EventList, Stop, warn_of_cut};
use super::json;
use super::samples::SampleReader;
use super::summary::{ChunkSummary, NO_TIME};
use super::tracks::Tracks;
use super::translate::{Pass, Translator};
use crate::formats::steps::{SortedSteps, Step, StepSorter};
use crate::formats::{ScanContext, split};
use crate::model::{Error, MAX_TIME, Nanos, Result, TimeRange, Track, Warnings, parallel};

const SLICE_BYTES: usize = 2 << 20;
/// Slices grow instead in a larger file, since each costs memory for every thread in it.
const MAX_SLICES: usize = 2048;

/// A stretch of the list of events.
pub struct Chunk {
    pub bytes: Range<usize>,
    /// The spread of its events' starts or of their ends, whichever is less. A span that is longer
    /// than this is unusual for the chunk.
    pub time_spread: Nanos,
    has_order_dependent: bool,
    has_flows_or_samples: bool,
}

/// All that the scan learns.
pub struct Index {
    pub chunks: Vec<Chunk>,
    pub tracks: Tracks,
    /// On the file's own clock.
    pub extent: TimeRange,
    pub clock: Clock,
    /// Each document in the file. There is at least one.
    pub containers: Vec<Container>,
    pub parents_first: bool,
    /// The steps that are not replayed where the file has them, in time order.
    pub sorted: SortedSteps,
    slice_bytes: usize,
    pub warnings: Warnings,
}

impl Index {
    pub fn of(context: &ScanContext) -> Result<Self> {
        let (mut index, typical_time) = Self::first_pass(context, ANY_TIME)?;
        if index.extent.end.saturating_sub(index.extent.start) > MAX_TIME {
            // A zero among dates, say: the events that are decades from the rest lose their times.
            let around_typical = TimeRange::at(typical_time).padded(MAX_TIME / 2).intersection(ANY_TIME);
            context.progress.restart(context.source.bytes().len() as u64);
            (index, _) = Self::first_pass(context, around_typical)?;
        }
        index.sort(context)?;
        Ok(index)
    }

    pub fn event_list<'a>(&self, bytes: &'a [u8]) -> EventList<'a> {
        EventList { clock: self.clock, ..EventList::new(bytes) }
    }

    /// Widens the extent to hold `more`, unless the trace would be too long then.
    fn try_extend(&mut self, more: TimeRange) -> bool {
        let wider = self.extent.union(more);
        let fits = ANY_TIME.covers(more) && wider.end.saturating_sub(wider.start) <= MAX_TIME;
        if fits {
            self.extent = wider;
        }
        fits
    }

    /// The first pass. It also returns the time of a typical event.
    fn first_pass(context: &ScanContext, plausible: TimeRange) -> Result<(Self, Nanos)> {
        let bytes = context.source.bytes();
        let found = Container::find(bytes).and_then(|first| Some((first.events?, first)));
        let (start, first) = found.ok_or_else(|| Error::NotATrace(NO_EVENTS.into()))?;
        let mut index = Self {
            chunks: Vec::new(),
            tracks: Tracks::default(),
            extent: NO_TIME,
            clock: Clock { plausible, ..Clock::fitting(EventList::new(bytes).first_times(start)) },
            containers: vec![first],
            parents_first: true,
            sorted: SortedSteps::default(),
            slice_bytes: context.slice_bytes.unwrap_or(SLICE_BYTES.max(bytes.len() / MAX_SLICES)),
            warnings: Warnings::default(),
        };
        let (list, slice_bytes) = (index.event_list(bytes), index.slice_bytes);
        let (mut stop, mut times, mut parents_first) = (Stop::Before(start), Vec::new(), 0);
        let is_refused = AtomicBool::new(false);
        let parse = |range| match is_refused.load(Relaxed) {
            true => (Vec::new(), bytes.len()),
            false => summarize_lists(&list, range),
        };
        let take = |lists: Vec<(ChunkSummary, Option<Trailer>)>| {
            for (summary, trailer) in lists {
                if context.limits.named_tracks.check(index.tracks.count()).is_err() {
                    return is_refused.store(true, Relaxed);
                }
                times.extend(summary.last_time);
                parents_first += summary.parents_first;
                stop = summary.stop;
                index.add_chunk(&list, summary);
                if let Some(mut trailer) = trailer {
                    let last = index.containers.len() - 1;
                    index.containers[last].close(&mut trailer, 0, &mut index.warnings);
                    stop = trailer.next.as_ref().and_then(|next| next.events).map_or(stop, Stop::Before);
                    index.containers.extend(trailer.next);
                }
            }
        };
        split::parse_chunks(
            context,
            start..bytes.len(),
            slice_bytes,
            |range| list.guess(range),
            parse,
            take,
        )?;
        context.limits.named_tracks.check(index.tracks.count())?;
        let Self { containers, warnings, .. } = &mut index;
        containers.iter().for_each(|container| container.warn_of_damage(0, warnings));
        match stop {
            Stop::Closed(_) => {}
            Stop::Cut(offset) => warn_of_cut(warnings, offset, bytes.len()),
            Stop::Before(_) => containers[containers.len() - 1].warn_of_open_list(warnings),
        }
        index.tracks.finish();
        index.parents_first = parents_first >= 0;
        times.sort_unstable();
        Ok((index, times.get(times.len() / 2).copied().unwrap_or(0)))
    }

    fn add_chunk(&mut self, list: &EventList, mut summary: ChunkSummary) {
        self.tracks.absorb(list, self.chunks.len(), &mut summary);
        self.extent = self.extent.union(summary.starts).union(summary.ends);
        self.warnings.merge(summary.warnings);
        let width = |times: TimeRange| times.end.saturating_sub(times.start);
        self.chunks.push(Chunk {
            bytes: summary.bytes,
            time_spread: width(summary.starts).min(width(summary.ends)),
            has_order_dependent: summary.has_order_dependent,
            has_flows_or_samples: summary.has_flows_or_samples,
        });
    }

    /// The values of one member of every document, each with the document's number.
    fn members(&self, bytes: &[u8], key: &str) -> Vec<(usize, Range<usize>)> {
        let numbered = self.containers.iter().enumerate();
        numbered.filter_map(|(document, container)| Some((document, container.member(bytes, key)?))).collect()
    }

    /// The second pass. It sorts flows, samples, and the events of tracks that are out of order.
    fn sort(&mut self, context: &ScanContext) -> Result<()> {
        let (bytes, list) = (context.source.bytes(), self.event_list(context.source.bytes()));
        let mut sorter = StepSorter::new(context.memory);
        let mut sample_reader = SampleReader::new(&context.symbols, self.clock, bytes.len());
        for (document, frames) in self.members(bytes, "stackFrames") {
            sample_reader.add_stack_frames(document, &bytes[frames]);
        }

        let chunks = self.chunks_to_sort();
        if !chunks.is_empty() {
            context.progress.restart(chunks.iter().map(|chunk| chunk.len() as u64).sum());
        }
        let mut profile_chunks = Vec::new();
        for round in chunks.chunks(2 * rayon::current_num_threads()) {
            context.progress.check()?;
            let found: Vec<_> = parallel::map(round, |chunk| self.collect_steps(context, chunk.clone()));
            for ChunkSteps { steps, span_starts, samples } in found {
                steps.into_iter().for_each(|step| sorter.push(step));
                span_starts.into_iter().for_each(|(track, at)| sorter.add_span_start(track, at));
                for (event, track) in samples {
                    if event.optional(OptionalKey::StackFrame).is_some() {
                        let document =
                            self.containers.partition_point(|it| it.events <= Some(event.offset)) - 1;
                        let sample = sample_reader.sample(document, &event, track);
                        self.add_samples(event.offset, sample, &mut sorter);
                    } else {
                        profile_chunks.push((event.time, event.offset, track));
                    }
                }
            }
        }
        // Each chunk of a V8 profile builds on those before it, but they come from several threads.
        profile_chunks.sort_unstable();
        for (_, offset, track) in profile_chunks {
            context.progress.check()?;
            if let Some(event) = list.event_at(offset) {
                context.source.consumed(event.bytes.len());
                self.add_samples(offset, sample_reader.profile_chunk(&event, track), &mut sorter);
            }
        }
        self.add_sample_lists(context, &mut sample_reader, &mut sorter)?;
        if sample_reader.has_truncated_stacks() {
            self.warnings.note("some samples have too many frames, and lost the outermost");
        }
        self.sorted = sorter.finish(self.slice_bytes)?;
        Ok(())
    }

    fn chunks_to_sort(&self) -> Vec<Range<usize>> {
        let has_unsorted_track = self.tracks.has_unsorted_track();
        let has_flow_to_next_span = self.tracks.threads().any(|thread| thread.has_flow_to_next_span);
        let is_wanted = |it: &&Chunk| {
            has_flow_to_next_span || it.has_flows_or_samples || (has_unsorted_track && it.has_order_dependent)
        };
        self.chunks.iter().filter(is_wanted).map(|chunk| chunk.bytes.clone()).collect()
    }

    /// Reads the `samples` member of each document.
    fn add_sample_lists(
        &mut self,
        context: &ScanContext,
        sample_reader: &mut SampleReader,
        sorter: &mut StepSorter,
    ) -> Result<()> {
        let (bytes, list) = (context.source.bytes(), self.event_list(context.source.bytes()));
        let lists = self.members(bytes, "samples").into_iter();
        for (document, element) in
            lists.flat_map(|(document, list)| json::elements(&bytes[list]).map(move |it| (document, it)))
        {
            context.progress.check()?;
            context.source.consumed(element.len());
            let offset = element.as_ptr().addr() - bytes.as_ptr().addr();
            match list.event_at(offset).filter(|sample| sample.time.is_some()) {
                Some(sample) => {
                    let track = self.sample_track(&sample);
                    context.limits.named_tracks.check(self.tracks.count())?;
                    self.add_samples(offset, sample_reader.sample(document, &sample, track), sorter);
                }
                None => self.warnings.at(offset, "a sample could not be parsed, and was skipped"),
            }
        }
        Ok(())
    }

    fn collect_steps<'a>(&self, context: &'a ScanContext, chunk: Range<usize>) -> ChunkSteps<'a> {
        let mut found = ChunkSteps::default();
        let mut translator = Translator::new(&self.tracks, &context.symbols, Pass::Sort);
        self.event_list(context.source.bytes()).revisit(chunk.clone(), |event| {
            let (Some(time), Some(thread)) = (event.timestamp(), translator.thread(event)) else { return };
            translator.translate(event, thread, time, |step| found.steps.push(step));
            match event.phase {
                b'B' | b'X' if thread.has_flow_to_next_span => found.span_starts.push((thread.track, time)),
                b'P' => found.samples.push((*event, thread.track)),
                _ => {}
            }
        });
        context.source.consumed(chunk.len());
        context.progress.advance(chunk.len() as u64);
        found
    }

    /// An element of `samples` need not have a `pid`.
    fn sample_track(&mut self, sample: &Event) -> Track {
        let by_tid = Track::thread(sample.tid.0 as u64);
        if json::member(sample.bytes, "pid").is_none() && self.tracks.thread_on(by_tid).is_some() {
            return by_tid;
        }
        self.tracks.thread_entry((sample.pid, sample.tid), sample.bytes).track
    }

    fn add_samples(
        &mut self,
        offset: usize,
        samples: impl IntoIterator<Item = Step>,
        sorter: &mut StepSorter,
    ) {
        for sample in samples {
            if self.try_extend(TimeRange::at(sample.time)) {
                sorter.push(sample);
            } else {
                self.warnings.at(offset, "a sample has no believable time, and was skipped");
            }
        }
    }
}

/// Summarizes the events that start in `range`, going on from one document to the next. Returns each
/// stretch of a list, with what follows if the list ends there, and where the next event starts.
fn summarize_lists(list: &EventList, range: Range<usize>) -> (Vec<(ChunkSummary, Option<Trailer>)>, usize) {
    let (mut lists, mut start) = (Vec::new(), range.start);
    while start < range.end {
        let summary = ChunkSummary::of(list, start..range.end);
        let (next, trailer) = match summary.stop {
            Stop::Before(next) => (Some(next), None),
            Stop::Cut(_) => (None, None),
            Stop::Closed(end) => {
                let trailer = Trailer::read(list.bytes, end);
                (trailer.next.as_ref().and_then(|next| next.events), Some(trailer))
            }
        };
        start = next.unwrap_or(list.bytes.len());
        lists.push((summary, trailer));
    }
    (lists, start)
}

/// What the second pass takes from one chunk.
#[derive(Default)]
struct ChunkSteps<'a> {
    steps: Vec<Step>,
    span_starts: Vec<(Track, Nanos)>,
    /// `P` events, with the tracks of their threads.
    samples: Vec<(Event<'a>, Track)>,
}
