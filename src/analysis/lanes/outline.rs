//! Which lanes a trace has, in sections, the most important first. It takes twelve bytes for each thread.
//! Where the threads do not fit in memory, it keeps only the busiest of each group, and the rest overflow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::lane::{Lane, StateSet};
use super::overflow::Overflow;
use crate::engine::{ThreadGroup, Trace};
use crate::model::{CompactSort, InputId, Kind, Label, Nanos, Span, TimeRange, Track, TrackClass, TrackInfo};

/// A group of more threads than this is sorted by running time, not by id.
const LARGE_GROUP: usize = 32;
/// Where threads overflow, a group keeps up to this many, and all groups together one for each so many bytes of
/// the budget.
const MAX_KEPT: usize = 10_000;
const MEMORY_PER_KEPT: usize = 1 << 10;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))]
struct Member {
    track: Track,
    /// Its lifetime in 65,536ths of the trace, so that a large group is filtered without a lookup for each
    /// member.
    lifetime: [u16; 2],
}

impl Member {
    fn of(trace: &Trace, info: &TrackInfo) -> Self {
        Self { track: info.track, lifetime: coarse_range(trace, info.facts.lifetime) }
    }
}

fn coarse_range(trace: &Trace, range: TimeRange) -> [u16; 2] {
    let step = (trace.extent().end >> u16::BITS) + 1;
    [range.start, range.end].map(|time| (time / step).clamp(0, u16::MAX.into()) as u16)
}

/// The items under one heading.
#[derive(Clone)]
pub struct Section {
    pub input: InputId,
    pub kind: SectionKind,
    /// Whether these are the runtime's or the kernel's own threads, which mostly wait for work.
    pub is_background: bool,
    pub has_states: bool,
    /// The time that its threads ran.
    pub running: Nanos,
    members: Members,
    /// These come after `members`.
    overflow: Option<Arc<Overflow>>,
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
            overflow: None,
        }
    }

    fn of_tracks(kind: SectionKind, tracks: impl Iterator<Item = Member>) -> Self {
        let is_background = kind == SectionKind::Carriers;
        Self { is_background, members: Members::Tracks(tracks.collect()), ..Self::of_items(kind, Vec::new()) }
    }

    pub fn id(&self) -> SectionId {
        (self.input, self.kind)
    }

    pub fn len(&self) -> usize {
        self.kept() + self.overflow.as_ref().map_or(0, |overflow| overflow.len())
    }

    fn kept(&self) -> usize {
        match &self.members {
            Members::Items(items) => items.len(),
            Members::Tracks(tracks) => tracks.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn item(&self, index: usize) -> Item {
        match (&self.members, &self.overflow) {
            (_, Some(overflow)) if index >= self.kept() => Item::Track(overflow.track(index - self.kept())),
            (Members::Items(items), _) => items[index],
            (Members::Tracks(tracks), _) => Item::Track(tracks[index].track),
        }
    }

    pub fn index_of(&self, item: Item) -> Option<usize> {
        let kept = self.items().take(self.kept()).position(|member| member == item);
        kept.or_else(|| Some(self.kept() + self.overflow.as_ref()?.index_of(item.track())?))
    }

    pub fn items(&self) -> impl Iterator<Item = Item> {
        (0..self.len()).map(|index| self.item(index))
    }

    /// Whether it has so many threads that the busiest come first.
    pub fn is_large_group(&self) -> bool {
        matches!(self.kind, SectionKind::Threads(_)) && self.len() > LARGE_GROUP
    }

    /// Those of `indices` whose members get a row. In a large group only those that exist at some time in
    /// `range` do.
    pub fn listed_in<'a>(
        &'a self,
        trace: &'a Trace,
        indices: Range<usize>,
        range: TimeRange,
    ) -> impl DoubleEndedIterator<Item = usize> + 'a {
        let (range, kept) = (if self.is_large_group() { range } else { TimeRange::ALL }, self.kept());
        let [from, to] = coarse_range(trace, range);
        let is_listed = move |&index: &usize| match &self.members {
            Members::Tracks(tracks) if range != TimeRange::ALL => {
                let Member { track, lifetime: [start, end] } = tracks[index];
                start <= to && from <= end && trace.tracks.facts(track).lifetime.touches(range)
            }
            _ => true,
        };
        let beyond = indices.start.saturating_sub(kept)..indices.end.saturating_sub(kept);
        let overflowing =
            self.overflow.iter().flat_map(move |overflow| overflow.alive(beyond.clone(), range));
        (indices.start..indices.end.min(kept))
            .filter(is_listed)
            .chain(overflowing.map(move |index| kept + index))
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
#[derive(Clone, Default)]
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
    pub(super) fn only(&self, trace: &Trace, keep: impl Fn(&Section, Item) -> bool + Sync) -> Self {
        let mut overflows = FxHashMap::default();
        for sections in self.0.chunk_by(|one, next| one.input == next.input) {
            let with_overflow =
                sections.iter().filter_map(|it| Some((it.group(), (it, it.overflow.as_ref()?))));
            let by_group: FxHashMap<_, _> = with_overflow.collect();
            let is_kept = |info: &TrackInfo| {
                let own = by_group.get(&info.facts.group);
                own.is_some_and(|(section, overflow)| {
                    overflow.contains(info) && keep(section, Item::Track(info.track))
                })
            };
            if !by_group.is_empty() {
                let input = sections[0].input;
                let found = Overflow::find(trace, input, &is_kept).into_iter();
                overflows
                    .extend(found.map(|(group, overflow)| ((input, SectionKind::Threads(group)), overflow)));
            }
        }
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
            Section { members, overflow: overflows.get(&section.id()).cloned(), ..section.clone() }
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
    let all = if trace.tracks.threads_have(input, Kind::Running) { &trace.processors[..] } else { &[] };
    let later = &all[all.partition_point(|processor| processor.input() < input)..];
    let mut processors: Vec<Track> = later.iter().copied().take_while(|it| it.input() == input).collect();
    processors.extend(of_class(TrackClass::Processor).map(|info| info.track));
    processors.sort_unstable();
    processors.dedup();
    let member = |info: TrackInfo| Member::of(trace, &info);
    let processors = processors.into_iter().map(|track| TrackInfo::new(track, trace.tracks.facts(track)));

    let groups = thread_groups(trace, input);
    let (background, threads) = groups.into_iter().partition::<Vec<_>, _>(|group| group.is_background);
    let mut sections = vec![
        Section::of_items(SectionKind::Program, program_items(trace, input)),
        Section::of_tracks(SectionKind::Processors, processors.map(member)),
    ];
    sections.extend(threads);
    sections.extend(named_groups(trace, of_class(TrackClass::Tasks), SectionKind::Tasks));
    sections.extend(named_groups(trace, of_class(TrackClass::Counter), SectionKind::Counters));
    sections.extend(background);
    sections.push(Section::of_tracks(SectionKind::Carriers, of_class(TrackClass::Carrier).map(member)));
    sections
}

/// The heap of the input that a track belongs to.
fn heap_beside(trace: &Trace, track: Track) -> Track {
    trace.inputs.of_track(track).input.meta.heap.in_input(track.input())
}

/// The counts of threads, the heap, collections, pauses, and whatever else is on a global track.
fn program_items(trace: &Trace, input: InputId) -> Vec<Item> {
    const WITH_OWN_LANE: [Kind; 2] = [Kind::GcCycle, Kind::Pause];
    let (tracks, heap) = (&trace.tracks, heap_beside(trace, Track::GLOBAL.in_input(input)));
    let globals: Vec<TrackInfo> = tracks.of_input(TrackClass::Global, input).collect();
    // A kernel's trace has a thread only from its first event on, so counts of all threads would mislead.
    let knows_all_threads = tracks.of_input(TrackClass::Carrier, input).next().is_some();
    let counts = StateSet::EACH.into_iter().filter(|states| match states {
        StateSet::Running => tracks.threads_have(input, Kind::Running),
        StateSet::Runnable => tracks.threads_have(input, Kind::Runnable),
        StateSet::Blocked | StateSet::All => knows_all_threads,
    });
    let mut items: Vec<Item> = counts.map(|states| Lane::StateCount(input, states)).map(Item::Lane).collect();
    items.extend(tracks.facts(heap).has(Kind::Counter).then_some(Item::Track(heap)));
    items.extend(
        WITH_OWN_LANE
            .into_iter()
            .filter(|&kind| globals.iter().any(|info| info.facts.has(kind)))
            .map(|kind| Lane::Global(input, kind))
            .map(Item::Lane),
    );
    for TrackInfo { track, facts, .. } in globals {
        let is_other = |kind| facts.has(kind) && !WITH_OWN_LANE.contains(&kind);
        items.extend(Kind::ALL.into_iter().any(is_other).then_some(Item::Track(track)));
    }
    items
}

fn named_groups(
    trace: &Trace,
    tracks: impl Iterator<Item = TrackInfo>,
    kind: fn(Label) -> SectionKind,
) -> Vec<Section> {
    let mut groups = FxHashMap::<Label, Vec<Member>>::default();
    for info in tracks.filter(|info| info.track != heap_beside(trace, info.track)) {
        groups.entry(info.facts.group).or_default().push(Member::of(trace, &info));
    }
    let section = |(group, mut members): (Label, Vec<Member>)| {
        members.sort_by_cached_key(|it| (trace.track_rank(it.track), trace.track_name(it.track).name));
        Section::of_tracks(kind(group), members.into_iter())
    };
    let mut sections: Vec<Section> = groups.into_iter().map(section).collect();
    sections.compact_sort_by_cached_key(|section| trace.symbols().text(section.group()));
    sections
}

/// Sorts those that ran longest first.
type Ranked = (Reverse<Nanos>, Member);

/// The `count` threads of each group that ran longest, with the least of those on top.
fn busiest(trace: &Trace, input: InputId, count: usize) -> FxHashMap<Label, BinaryHeap<Ranked>> {
    type Heaps = FxHashMap<Label, BinaryHeap<Ranked>>;
    let offer = |heaps: &mut Heaps, group, ranked: Ranked| {
        let heap = heaps.entry(group).or_default();
        if heap.len() < count {
            heap.push(ranked);
        } else if let Some(mut least) = heap.peek_mut().filter(|least| ranked < **least) {
            *least = ranked;
        }
    };
    let find_in = |part| {
        let mut heaps = Heaps::default();
        for info in trace.tracks.iter(part) {
            let running = Reverse(info.usage.running.total());
            // Most threads are turned down before their lifetime is worked out.
            let least =
                heaps.get(&info.facts.group).filter(|heap| heap.len() == count).and_then(BinaryHeap::peek);
            if least.is_none_or(|least| running < least.0) {
                offer(&mut heaps, info.facts.group, (running, Member::of(trace, &info)));
            }
        }
        heaps
    };
    let mut parts = trace.tracks.map_parts(Track::all_in(TrackClass::Thread, input), find_in).into_iter();
    let mut all = parts.next().unwrap_or_default();
    for (group, heap) in parts.flatten() {
        heap.into_iter().for_each(|ranked| offer(&mut all, group, ranked));
    }
    all
}

/// A section for each group of threads. Those that ran longest come first, and ties keep the file's own
/// order.
fn thread_groups(trace: &Trace, input: InputId) -> Vec<Section> {
    let groups = trace.tracks.groups_of(input);
    let share = trace.memory() / MEMORY_PER_KEPT / trace.tracks.groups().len().max(1);
    let count = if trace.tracks.is_packed() { share.clamp(LARGE_GROUP, MAX_KEPT) } else { usize::MAX };
    let mut kept = busiest(trace, input, count);
    let overflows = |info: &TrackInfo| {
        let least = kept.get(&info.facts.group).and_then(BinaryHeap::peek);
        least.is_some_and(|&(running, least)| {
            (running, least.track) < (Reverse(info.usage.running.total()), info.track)
        })
    };
    let mut overflows = match groups.iter().any(|group| group.count > count) {
        true => Overflow::find(trace, input, &overflows),
        false => FxHashMap::default(),
    };
    let section = |group: &ThreadGroup| {
        let mut members = kept.remove(&group.label()).unwrap_or_default().into_vec();
        members.sort_by_cached_key(|&(running, Member { track, .. })| {
            (if group.count > LARGE_GROUP { running } else { Reverse(0) }, trace.track_rank(track), track)
        });
        let is_user_group = || trace.is_user_group(&trace.tracks.facts(members[0].1.track));
        Section {
            is_background: group.facts.has(Kind::WaitIdle)
                && !group.facts.has(Kind::Span)
                && !is_user_group(),
            has_states: group.facts.has_states(),
            running: group.running,
            overflow: overflows.remove(&group.label()),
            ..Section::of_tracks(
                SectionKind::Threads(group.label()),
                members.iter().map(|(_, member)| *member),
            )
        }
    };
    let mut sections: Vec<Section> = groups.iter().map(section).collect();
    sections.compact_sort_by_cached_key(|section| {
        let first = section.item(0).track();
        (Reverse(section.running), trace.track_rank(first), first)
    });
    sections
}
