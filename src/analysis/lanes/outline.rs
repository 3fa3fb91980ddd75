//! Which lanes a trace has, in sections, the most important first. It takes twelve bytes for each thread.

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::lane::{Lane, StateSet};
use crate::engine::{Trace, TrackInfo};
use crate::model::{InputId, Kind, Label, Nanos, Span, TimeRange, Track, TrackClass};

/// A group of more threads than this is sorted by running time, not by id.
const LARGE_GROUP: usize = 32;

/// An entry of the list, with one name: a lane of the whole program, or a track with all its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Lane(Lane),
    Track(Track),
}

impl Item {
    /// Its lanes from the top down. There is at least one.
    pub fn lanes(self, trace: &Trace) -> SmallVec<[Lane; 4]> {
        let track = match self {
            Item::Lane(lane) => return SmallVec::from_slice(&[lane]),
            Item::Track(track) => track,
        };
        let facts = trace.tracks.facts(track);
        let mut lanes = SmallVec::new();
        if track.is(TrackClass::Processor) || track.is(TrackClass::Carrier) {
            lanes.push(Lane::Runs(track));
        }
        for lane in
            Kind::ALL.into_iter().filter(|&kind| facts.has(kind)).map(|kind| Lane::of_kind(kind, track))
        {
            if !lanes.contains(&lane) && !matches!(lane, Lane::Global(..)) {
                lanes.push(lane);
            }
        }
        if lanes.is_empty() {
            lanes.push(Lane::Spans(track));
        }
        if let Some(kernel_thread) = trace.joins.kernel_thread(track) {
            let has_own_states = matches!(lanes[0], Lane::States(_) | Lane::Runs(_));
            lanes.insert(usize::from(has_own_states), Lane::States(kernel_thread));
        }
        lanes
    }

    /// The item that shows a span.
    pub fn of(span: &Span) -> Self {
        match Lane::of(span) {
            lane @ Lane::Global(..) => Item::Lane(lane),
            _ => Item::Track(span.track),
        }
    }

    pub fn input(self) -> InputId {
        match self {
            Item::Track(track) => track.input(),
            Item::Lane(lane) => lane.input(),
        }
    }

    /// Its track, or [`Track::NONE`] for a lane of the whole program.
    pub fn track(self) -> Track {
        match self {
            Item::Track(track) => track,
            Item::Lane(_) => Track::NONE,
        }
    }
}

/// What a section holds. A label is the name of the group that its tracks belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    /// This and `Related` are filled by the viewer, and are not in an [`Outline`].
    Pinned,
    Related,
    /// The heading over the sections of one input, where there are several. It has no items of its own.
    Input,
    /// The program as a whole.
    Program,
    Counters(Label),
    Processors,
    Threads(Label),
    Tasks(Label),
    Carriers,
}

/// What tells a section from all others.
pub type SectionId = (InputId, SectionKind);

#[derive(Clone, Debug)]
enum Members {
    Items(Vec<Item>),
    Tracks(Arc<[Member]>),
}

#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(4))]
struct Member {
    track: Track,
    /// Its lifetime in 65,536ths of the trace, so that a large group is filtered without a lookup for each
    /// member.
    lifetime: [u16; 2],
}

fn coarse_range(trace: &Trace, range: TimeRange) -> [u16; 2] {
    let step = (trace.extent().end >> u16::BITS) + 1;
    [range.start, range.end].map(|time| (time / step).clamp(0, u16::MAX.into()) as u16)
}

/// The items under one heading.
#[derive(Clone, Debug)]
pub struct Section {
    pub input: InputId,
    pub kind: SectionKind,
    /// Whether these are the runtime's or the kernel's own threads, which mostly wait for work.
    pub is_background: bool,
    pub has_states: bool,
    /// The time that its threads ran.
    pub running: Nanos,
    members: Members,
}

impl Section {
    pub fn of_items(kind: SectionKind, items: Vec<Item>) -> Self {
        Self {
            input: InputId::FIRST,
            kind,
            is_background: false,
            has_states: false,
            running: 0,
            members: Members::Items(items),
        }
    }

    fn of_tracks<'a>(
        trace: &Trace,
        kind: SectionKind,
        tracks: impl IntoIterator<Item = &'a TrackInfo>,
    ) -> Self {
        let tracks = tracks
            .into_iter()
            .map(|&(track, facts)| Member { track, lifetime: coarse_range(trace, facts.lifetime) });
        let is_background = kind == SectionKind::Carriers;
        Self { is_background, members: Members::Tracks(tracks.collect()), ..Self::of_items(kind, Vec::new()) }
    }

    pub fn id(&self) -> SectionId {
        (self.input, self.kind)
    }

    pub fn len(&self) -> usize {
        match &self.members {
            Members::Items(items) => items.len(),
            Members::Tracks(tracks) => tracks.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn item(&self, index: usize) -> Item {
        match &self.members {
            Members::Items(items) => items[index],
            Members::Tracks(tracks) => Item::Track(tracks[index].track),
        }
    }

    pub fn items(&self) -> impl Iterator<Item = Item> {
        (0..self.len()).map(|index| self.item(index))
    }

    /// Whether it has so many threads that the busiest come first.
    pub fn is_large_group(&self) -> bool {
        matches!(self.kind, SectionKind::Threads(_)) && self.len() > LARGE_GROUP
    }

    /// Returns a test of whether the member at an index gets a row. In a large group only those that exist at
    /// some time in `range` do.
    pub fn listed_in<'a>(&'a self, trace: &'a Trace, range: TimeRange) -> impl Fn(usize) -> bool + 'a {
        let [from, to] = coarse_range(trace, range);
        move |index| match &self.members {
            Members::Tracks(tracks) if self.is_large_group() => {
                let Member { track, lifetime: [start, end] } = tracks[index];
                start <= to && from <= end && trace.tracks.facts(track).lifetime.touches(range)
            }
            _ => true,
        }
    }

    /// The entry function, process or the like that its members share.
    pub fn group(&self) -> Label {
        match self.kind {
            SectionKind::Counters(group) | SectionKind::Threads(group) | SectionKind::Tasks(group) => group,
            _ => Label::NONE,
        }
    }
}

/// The sections of a trace, in order. Only the heading of an input is empty.
#[derive(Clone, Debug, Default)]
pub struct Outline(pub Vec<Section>);

impl Outline {
    pub fn new(trace: &Trace) -> Self {
        let (inputs, mut sections) = (trace.inputs.list(), Vec::new());
        for input in inputs.iter().map(|placed| placed.placement.input) {
            let heading = (inputs.len() > 1).then(|| Section::of_items(SectionKind::Input, Vec::new()));
            let own = sections_of(trace, input).into_iter().filter(|section| !section.is_empty());
            sections.extend(heading.into_iter().chain(own).map(|section| Section { input, ..section }));
        }
        Self(sections)
    }

    /// Only the items that `keep` accepts.
    pub(super) fn only(&self, keep: impl Fn(&Section, Item) -> bool + Sync) -> Self {
        let narrow = |section: &Section| {
            let members = match &section.members {
                Members::Items(_) => {
                    Members::Items(section.items().filter(|&it| keep(section, it)).collect())
                }
                Members::Tracks(tracks) => {
                    let kept = tracks.par_iter().filter(|member| keep(section, Item::Track(member.track)));
                    Members::Tracks(kept.copied().collect::<Vec<_>>().into())
                }
            };
            Section { members, ..section.clone() }
        };
        let mut sections: Vec<Section> = self.0.iter().map(narrow).collect();
        let in_use: FxHashSet<InputId> =
            sections.iter().filter(|it| !it.is_empty()).map(|it| it.input).collect();
        sections.retain(|it| !it.is_empty() || it.kind == SectionKind::Input && in_use.contains(&it.input));
        Self(sections)
    }
}

fn sections_of(trace: &Trace, input: InputId) -> Vec<Section> {
    let of_class = |class| trace.tracks.of_input(class, input);
    // Where nothing is known to run, a processor's lane has only its own interrupts and events.
    let all = if has(of_class(TrackClass::Thread), Kind::Running) { &trace.processors[..] } else { &[] };
    let later = &all[all.partition_point(|processor| processor.input() < input)..];
    let mut processors: Vec<Track> = later.iter().copied().take_while(|it| it.input() == input).collect();
    processors.extend(of_class(TrackClass::Processor).iter().map(|(track, _)| *track));
    processors.sort_unstable();
    processors.dedup();
    let processors: Vec<TrackInfo> =
        processors.into_iter().map(|track| (track, trace.tracks.facts(track))).collect();

    let groups = thread_groups(trace, of_class(TrackClass::Thread));
    let (background, threads) = groups.into_iter().partition::<Vec<_>, _>(|group| group.is_background);
    let mut sections = vec![
        Section::of_items(SectionKind::Program, program_items(trace, input)),
        Section::of_tracks(trace, SectionKind::Processors, &processors),
    ];
    sections.extend(threads);
    sections.extend(named_groups(trace, of_class(TrackClass::Tasks), SectionKind::Tasks));
    sections.extend(named_groups(trace, of_class(TrackClass::Counter), SectionKind::Counters));
    sections.extend(background);
    sections.push(Section::of_tracks(trace, SectionKind::Carriers, of_class(TrackClass::Carrier)));
    sections
}

/// The heap of the input that a track belongs to.
fn heap_beside(trace: &Trace, track: Track) -> Track {
    trace.inputs.of_track(track).input.meta.heap.in_input(track.input())
}

fn has(tracks: &[TrackInfo], kind: Kind) -> bool {
    tracks.iter().any(|(_, facts)| facts.has(kind))
}

/// The counts of threads, the heap, collections, pauses, and whatever else is on a global track.
fn program_items(trace: &Trace, input: InputId) -> Vec<Item> {
    const WITH_OWN_LANE: [Kind; 2] = [Kind::GcCycle, Kind::Pause];
    let (tracks, heap) = (&trace.tracks, heap_beside(trace, Track::GLOBAL.in_input(input)));
    let (globals, threads) =
        (tracks.of_input(TrackClass::Global, input), tracks.of_input(TrackClass::Thread, input));
    // A kernel's trace has a thread only from its first event on, so counts of all threads would mislead.
    let knows_all_threads = !tracks.of_input(TrackClass::Carrier, input).is_empty();
    let counts = StateSet::EACH.into_iter().filter(|states| match states {
        StateSet::Running => has(threads, Kind::Running),
        StateSet::Runnable => has(threads, Kind::Runnable),
        StateSet::Blocked | StateSet::All => knows_all_threads,
    });
    let mut items: Vec<Item> = counts.map(|states| Lane::StateCount(input, states)).map(Item::Lane).collect();
    items.extend(tracks.facts(heap).has(Kind::Counter).then_some(Item::Track(heap)));
    items.extend(
        WITH_OWN_LANE
            .into_iter()
            .filter(|&kind| has(globals, kind))
            .map(|kind| Lane::Global(input, kind))
            .map(Item::Lane),
    );
    for (track, facts) in globals {
        let is_other = |kind| facts.has(kind) && !WITH_OWN_LANE.contains(&kind);
        items.extend(Kind::ALL.into_iter().any(is_other).then_some(Item::Track(*track)));
    }
    items
}

fn grouped<'a>(tracks: impl Iterator<Item = &'a TrackInfo>) -> FxHashMap<Label, Vec<&'a TrackInfo>> {
    let mut groups = FxHashMap::<Label, Vec<_>>::default();
    tracks.for_each(|info| groups.entry(info.1.group).or_default().push(info));
    groups
}

fn named_groups(trace: &Trace, tracks: &[TrackInfo], kind: fn(Label) -> SectionKind) -> Vec<Section> {
    let tracks = tracks.iter().filter(|(track, _)| *track != heap_beside(trace, *track));
    let section = |(group, mut members): (Label, Vec<&TrackInfo>)| {
        members.sort_by_cached_key(|(track, _)| (trace.track_rank(*track), trace.track_name(*track).name));
        Section::of_tracks(trace, kind(group), members)
    };
    let mut sections: Vec<Section> = grouped(tracks).into_iter().map(section).collect();
    sections.sort_by_cached_key(|section| trace.symbols().text(section.group()));
    sections
}

/// A section for each group of threads. Those that ran longest come first, and ties keep the file's own
/// order.
fn thread_groups(trace: &Trace, threads: &[TrackInfo]) -> Vec<Section> {
    let running = |track: Track| trace.tally.run_time(track);
    let section = |(group, mut members): (Label, Vec<&TrackInfo>)| {
        let is_large_group = members.len() > LARGE_GROUP;
        members.sort_by_cached_key(|(track, _)| {
            (Reverse(if is_large_group { running(*track) } else { 0 }), trace.track_rank(*track))
        });
        let idles = members.iter().any(|(_, facts)| facts.has(Kind::WaitIdle));
        let has_spans = members.iter().any(|(_, facts)| facts.has(Kind::Span));
        Section {
            is_background: idles && !has_spans && !trace.is_user_group(&members[0].1),
            has_states: members.iter().any(|(_, facts)| facts.has_states()),
            running: members.iter().map(|(track, _)| running(*track)).fold(0, Nanos::saturating_add),
            ..Section::of_tracks(trace, SectionKind::Threads(group), members.iter().copied())
        }
    };
    let groups = grouped(threads.iter());
    let mut sections: Vec<Section> = groups.into_iter().map(section).collect();
    sections.sort_by_cached_key(|section| {
        let first = section.item(0).track();
        (Reverse(section.running), trace.track_rank(first), first)
    });
    sections
}
