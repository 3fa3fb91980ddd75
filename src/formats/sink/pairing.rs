//! The sink itself: the calls that a reader makes, and the pairing of those within one slice.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::output::{Deferred, Entry, PairKey, SliceOutput, Unmatched};
use super::rules;
use super::state_writer::StateWriter;
use super::track_state::{Presence, RUN_LENGTH, RecentSlots, Slot, TrackState};
use crate::model::{EventType, Kind, Label, Nanos, Span, TimeRange, Track, TrackFacts, Warnings};

/// A key that no track has.
const NO_TRACK: Track = Track::from_bits(u64::MAX);
/// The slots of ended tracks are freed this many at a time.
const FREED_AT_ONCE: usize = 256;
/// The most ended tracks that the output holds before they are offered to [`TakeEnded`].
const MAX_ENDED: usize = 15 << 10;

/// Is given the output so far whenever that has many ended tracks, and may take them out of it.
pub type TakeEnded<'a> = &'a mut dyn FnMut(&mut SliceOutput);

/// Receives the events of one slice from a reader, and passes on the spans that they make.
pub struct Sink<'a> {
    consumer: &'a mut dyn FnMut(&[Span]),
    take_ended: TakeEnded<'a>,
    run: Box<[Span; RUN_LENGTH]>,
    /// How many spans `run` holds. It wraps to zero just as the run is full.
    filled: u8,
    slots: FxHashMap<Track, Slot>,
    recent_slots: RecentSlots,
    tracks: Vec<TrackState>,
    /// By slot, the first change of state, until it is deferred. It is held back since it may go to the lives.
    entries: Vec<Option<Entry>>,
    /// The slots of the tracks that have ended since slots were last freed.
    ended_slots: Vec<Slot>,
    free_slots: Vec<Slot>,
    /// The open spans that are closed by key, the latest last.
    keyed: FxHashMap<PairKey, SmallVec<[Span; 1]>>,
    /// The tracks that were given to `mention`.
    mentioned: FxHashMap<Track, TrackFacts>,
    counting: TimeRange,
    output: SliceOutput,
}

/// Times given to a sink lie between zero and the trace's duration. Where a method takes a slot and
/// a span, the span's `track` is the slot's.
impl<'a> Sink<'a> {
    /// Makes a sink that passes spans to `consumer`, and counts the raw events within `counting`.
    pub fn new(counting: TimeRange, consumer: &'a mut dyn FnMut(&[Span]), take_ended: TakeEnded<'a>) -> Self {
        let (slots, tracks, entries, ended_slots, free_slots, keyed, mentioned, output) = Default::default();
        let run = Box::new([Span::at(Kind::Instant, Track::NONE, 0); RUN_LENGTH]);
        let recent_slots = RecentSlots::new(NO_TRACK, Slot(0));
        Self {
            consumer,
            take_ended,
            run,
            filled: 0,
            slots,
            recent_slots,
            tracks,
            entries,
            ended_slots,
            free_slots,
            keyed,
            mentioned,
            counting,
            output,
        }
    }

    #[inline]
    pub fn slot(&mut self, track: Track) -> Slot {
        self.recent_slots.get(track).copied().unwrap_or_else(|| self.find_or_add(track))
    }

    /// The fast path for a loop that only changes states.
    #[inline(always)]
    pub fn state_writer(&mut self) -> StateWriter<'_> {
        StateWriter::new(&mut self.run, &mut self.filled, &self.recent_slots, &mut self.tracks)
    }

    /// Counts a raw event.
    #[inline]
    pub fn count(&mut self, event: EventType, time: Nanos) {
        self.output.event_times = self.output.event_times.union(TimeRange::at(time));
        if self.counting.contains(time) {
            self.add_count(event, 1);
        }
    }

    /// The range that events are counted in, for a format that counts them itself.
    pub fn counting(&self) -> TimeRange {
        self.counting
    }

    /// Adds events that lie in [`counting`](Self::counting), each at the time of some other call to the sink.
    pub fn add_counted(&mut self, event: EventType, count: u64) {
        self.add_count(event, count);
    }

    /// Counts events that have no time. They belong to the whole trace, and to no narrower range.
    pub fn count_untimed(&mut self, event: EventType, count: u64) {
        if self.counting == TimeRange::ALL {
            self.add_count(event, count);
        }
    }

    #[inline]
    pub fn warnings(&mut self) -> &mut Warnings {
        &mut self.output.warnings
    }

    /// Names a track or its group. The latest name wins; [`Label::NONE`] changes nothing.
    #[inline]
    pub fn name(&mut self, slot: Slot, name: Label, group: Label) {
        let facts = &mut self.tracks[slot.0 as usize].facts;
        (facts.name, facts.group) = (name.or(facts.name), group.or(facts.group));
    }

    /// Lists a track that has no spans of its own, but is the `peer` of spans of this kind.
    pub fn mention(&mut self, track: Track, kind: Kind, range: TimeRange) {
        self.mentioned.entry(track).or_default().note(kind, range);
    }

    /// A span that one event describes in full: an instant, a sample, a call with its length.
    #[inline]
    pub fn complete(&mut self, slot: Slot, span: Span) {
        self.note(slot, span.kind, span.range());
        self.emit(span);
    }

    /// Says that a track has spans of this kind, which reach over `range`.
    #[inline]
    pub fn note(&mut self, slot: Slot, kind: Kind, range: TimeRange) {
        self.tracks[slot.0 as usize].facts.note(kind, range);
    }

    /// [`complete`](Self::complete) for a format that calls [`note`](Self::note) once for many spans.
    #[inline(always)]
    pub fn emit(&mut self, span: Span) {
        self.run[usize::from(self.filled)] = span;
        self.step_run();
    }

    /// Like [`complete`](Self::complete), but the span goes to the span store. A [`Kind::Span`] that may enclose
    /// spans of other slices must come this way, so that those can be nested without this slice. It
    /// also spares a narrow window from replaying this slice for the sake of one long span.
    pub fn complete_stored(&mut self, slot: Slot, span: Span) {
        debug_assert_eq!(self.tracks[slot.0 as usize].state.track, span.track);
        self.output.deferred.push(Deferred::Stored(span));
    }

    /// A thread enters a state, or a counter takes a value, at `next.start`.
    #[inline(always)]
    pub fn enter(&mut self, slot: Slot, next: Span) {
        let track = &mut self.tracks[slot.0 as usize];
        if track.presence == Presence::InState {
            track.change_state(next, &mut self.run[usize::from(self.filled)]);
            self.step_run();
        } else {
            track.note_entry(&next);
            track.facts.lifetime = track.facts.lifetime.union(TimeRange::at(next.start));
            track.state = next;
            self.entered_first(slot);
        }
    }

    #[cold]
    fn entered_first(&mut self, slot: Slot) {
        let track = &mut self.tracks[slot.0 as usize];
        if std::mem::replace(&mut track.presence, Presence::InState) == Presence::Inherited {
            self.entries[slot.0 as usize] = Some(Entry::of(&track.state));
        }
    }

    /// Like [`enter`](Self::enter), but ignored unless the thread is waiting or in no known state.
    #[inline]
    pub fn wake(&mut self, slot: Slot, next: Span) {
        let track = &mut self.tracks[slot.0 as usize];
        match track.presence {
            Presence::Inherited => self.output.deferred.push(Deferred::Wake(next)),
            Presence::InState if !track.state.kind.is_wait() => {}
            _ => self.enter(slot, next),
        }
    }

    /// Reports a state that the track was already in at `state.start`. It is used only if the track's earlier
    /// events are not in the trace.
    pub fn restate(&mut self, state: Span) {
        let slot = self.slots.get(&state.track);
        if slot.is_none_or(|slot| self.tracks[slot.0 as usize].presence == Presence::Inherited) {
            self.output.deferred.push(Deferred::Restate(state));
        }
    }

    /// Gives the current state the kind, label, processor, peer and flags of `with`.
    pub fn relabel(&mut self, slot: Slot, with: Span) {
        let track = &mut self.tracks[slot.0 as usize];
        track.facts.note(with.kind, TimeRange::at(with.start));
        match track.presence {
            Presence::Inherited => self.output.deferred.push(Deferred::Relabel(with)),
            _ => rules::relabel(&mut track.state, &with),
        }
    }

    /// Ends the thread. Spans that are still open on it become unfinished.
    pub fn exit(&mut self, slot: Slot, time: Nanos) {
        self.leave(slot, time, false);
    }

    /// Whether it is time for [`free_ended`](Self::free_ended).
    #[inline]
    pub fn has_many_ended(&self) -> bool {
        self.ended_slots.len() >= FREED_AT_ONCE
    }

    /// Frees the slots of the tracks that have ended, but for those `in_use`, and returns them. Other
    /// tracks will get them. It is for a format in which one slice may hold very many threads.
    pub fn free_ended(&mut self, in_use: &mut dyn Iterator<Item = Slot>) -> &[Slot] {
        let kept: Vec<Slot> = in_use.filter(|slot| self.tracks[slot.0 as usize].has_ended()).collect();
        let first = self.free_slots.len();
        for slot in self.ended_slots.drain(..) {
            let state = &mut self.tracks[slot.0 as usize];
            if state.has_ended() && !kept.contains(&slot) {
                let (track, facts) = (state.state.track, state.facts);
                *state = TrackState::new(NO_TRACK);
                self.output.span_times = self.output.span_times.union(facts.lifetime);
                self.output.ended.push((track, facts));
                self.slots.remove(&track);
                self.recent_slots.remove(track, NO_TRACK);
                self.free_slots.push(slot);
            }
        }
        if self.output.ended.len() >= MAX_ENDED {
            (self.take_ended)(&mut self.output);
        }
        &self.free_slots[first..]
    }

    /// Notes that the track's events from `time` on were lost. Its state and its open spans become
    /// unfinished.
    pub fn lose(&mut self, slot: Slot, time: Nanos) {
        self.leave(slot, time, true);
    }

    /// Opens a span inside those already open on its track.
    #[inline]
    pub fn begin(&mut self, slot: Slot, span: Span) {
        let track = &mut self.tracks[slot.0 as usize];
        track.facts.note(span.kind, TimeRange::at(span.start));
        track.nested.push(span);
    }

    /// Closes the innermost open span at `closer.end`. See [`rules::close`] for what else `closer` gives.
    #[inline]
    pub fn end(&mut self, slot: Slot, closer: Span, unmatched: Unmatched) {
        let track = &mut self.tracks[slot.0 as usize];
        track.facts.lifetime = track.facts.lifetime.union(TimeRange::at(closer.end));
        match track.nested.pop() {
            Some(open) => self.emit(rules::close(open, &closer)),
            None => self.defer_after_entry(slot, Deferred::End(closer, unmatched)),
        }
    }

    /// Closes the latest open span that has the label of `closer`, or the innermost if `closer` has
    /// none. Spans inside it whose own ends never come stop there, as unfinished. If spans are open
    /// but none has that label, the event is dropped with a warning.
    #[inline]
    pub fn end_named(&mut self, slot: Slot, closer: Span, unmatched: Unmatched) {
        let track = &mut self.tracks[slot.0 as usize];
        track.facts.lifetime = track.facts.lifetime.union(TimeRange::at(closer.end));
        match track.nested.pop_if(|open| rules::names_match(open.label, closer.label)) {
            Some(open) => self.emit(rules::close(open, &closer)),
            None => {
                self.output.deferred.extend(track.nested.drain(..).map(Deferred::Begin));
                self.defer_after_entry(slot, Deferred::EndNamed(closer, unmatched));
            }
        }
    }

    /// Opens a span that is closed by its key, from any thread. Spans of one key nest.
    #[inline(always)]
    pub fn open(&mut self, key: u64, span: Span) {
        let slot = self.slot(span.track);
        self.tracks[slot.0 as usize].facts.note(span.kind, TimeRange::at(span.start));
        match self.keyed.get_mut(&PairKey(span.kind, key)) {
            Some(open) => open.push(span),
            None => self.open_first(key, span),
        }
    }

    #[inline(never)]
    fn open_first(&mut self, key: u64, span: Span) {
        if span.kind == Kind::Task {
            let (lowest, highest) = self.output.task_keys.unwrap_or((key, key));
            self.output.task_keys = Some((lowest.min(key), highest.max(key)));
        }
        self.keyed.insert(PairKey(span.kind, key), smallvec![span]);
    }

    /// Closes the latest open span of this key and of `closer`'s kind, at `closer.end`. The closer's
    /// track matters only if there is none.
    #[inline(always)]
    pub fn close(&mut self, key: u64, closer: Span, unmatched: Unmatched) {
        let key = PairKey(closer.kind, key);
        // The key stays in the map, since that of a thread or a processor is soon used again.
        match self.keyed.get_mut(&key).and_then(|open| rules::take_latest(open, closer.end)) {
            Some(open) => {
                let slot = self.slot(open.track);
                self.complete(slot, rules::close(open, &closer));
            }
            None => self.defer_close(key, closer, unmatched),
        }
    }

    #[cold]
    fn defer_close(&mut self, key: PairKey, closer: Span, unmatched: Unmatched) {
        let later = self.keyed.remove(&key).into_iter().flatten();
        self.output.deferred.extend(later.map(|open| Deferred::Open(key.1, open)));
        let close = Deferred::Close(key.1, closer, unmatched);
        match self.slots.get(&closer.track) {
            Some(&slot) => self.defer_after_entry(slot, close),
            None => self.output.deferred.push(close),
        }
    }

    /// Defers a call whose result may depend on the track's first change of state.
    #[cold]
    fn defer_after_entry(&mut self, slot: Slot, deferred: Deferred) {
        let (entry, track) = (self.entries[slot.0 as usize].take(), self.tracks[slot.0 as usize].state.track);
        self.output.deferred.extend(entry.map(|entry| entry.deferred(track)));
        self.output.deferred.push(deferred);
    }

    /// Ends the open spans of this key and kind as unfinished at `time`, since their ends will never come.
    pub fn abandon(&mut self, key: u64, kind: Kind, time: Nanos) {
        let key = PairKey(kind, key);
        for open in self.keyed.remove(&key).into_iter().flatten().rev() {
            let slot = self.slot(open.track);
            self.complete(slot, rules::truncate(open, time));
        }
        self.output.deferred.push(Deferred::Abandon(key, time));
    }

    /// Events were lost from `time` on. A [`Kind::Io`] that is open then, and never ends, is cut there.
    pub fn lose_completions(&mut self, time: Nanos) {
        self.output.deferred.push(Deferred::LostCompletions(time));
    }

    /// Passes on the last spans, and lists what is still open.
    pub fn finish(mut self) -> SliceOutput {
        (self.consumer)(&self.run[..self.filled.into()]);
        let output = &mut self.output;
        output.tracks.extend(self.mentioned);
        for (mut track, entry) in self.tracks.into_iter().zip(self.entries) {
            if track.state.track == NO_TRACK {
                continue;
            }
            track.note_state();
            output.span_times = output.span_times.union(track.facts.lifetime);
            let list = if track.has_ended() { &mut output.ended } else { &mut output.tracks };
            list.push((track.state.track, track.facts));
            output.deferred.extend(entry.map(|entry| entry.deferred(track.state.track)));
            if track.presence == Presence::InState {
                output.deferred.push(Deferred::Remain(track.state));
            }
            output.deferred.extend(track.nested.into_iter().map(Deferred::Begin));
        }
        for (PairKey(_, key), open) in self.keyed {
            output.deferred.extend(open.into_iter().map(|span| Deferred::Open(key, span)));
        }
        self.output
    }

    fn leave(&mut self, slot: Slot, time: Nanos, lost: bool) {
        let track = &mut self.tracks[slot.0 as usize];
        track.facts.lifetime = track.facts.lifetime.union(TimeRange::at(time));
        track.note_state();
        let (state, nested) = (track.state, std::mem::take(&mut track.nested));
        let was_in_state = std::mem::replace(&mut track.presence, Presence::Absent) == Presence::InState;
        if was_in_state {
            self.emit(rules::leave_state(state, time, lost));
        }
        nested.into_iter().rev().for_each(|open| self.emit(rules::truncate(open, time)));
        self.ended_slots.push(slot);
        let Some(entry) = self.entries[slot.0 as usize].take_if(|_| !lost) else {
            return self.defer_after_entry(slot, Deferred::Leave { track: state.track, time, lost });
        };
        let position = self.output.lives.tracks().len();
        self.output.lives.push(state.track, entry, time);
        match self.output.deferred.last_mut() {
            Some(Deferred::Lives { end, .. }) => *end += 1,
            _ => self.output.deferred.push(Deferred::Lives { start: position, end: position + 1 }),
        }
    }

    #[inline(always)]
    fn step_run(&mut self) {
        self.filled = self.filled.wrapping_add(1);
        if self.filled == 0 {
            self.flush();
        }
    }

    #[cold]
    fn flush(&mut self) {
        (self.consumer)(&self.run[..]);
    }

    #[inline]
    fn add_count(&mut self, event: EventType, count: u64) {
        let (counts, index) = (&mut self.output.counts, event.0 as usize);
        if index >= counts.len() {
            counts.resize(index + 1, 0);
        }
        counts[index] += count;
    }

    #[cold]
    fn find_or_add(&mut self, track: Track) -> Slot {
        let slot = *self.slots.entry(track).or_insert_with(|| match self.free_slots.pop() {
            Some(slot) => {
                self.tracks[slot.0 as usize].state.track = track;
                slot
            }
            None => {
                self.tracks.push(TrackState::new(track));
                self.entries.push(None);
                Slot(self.tracks.len() as u32 - 1)
            }
        });
        self.recent_slots.insert(track, slot);
        slot
    }
}
