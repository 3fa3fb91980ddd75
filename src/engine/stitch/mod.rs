//! Joins what one slice left open to what a later one closed.
//!
//! The sink defers every call that depends on earlier slices. [`Stitcher`] applies those in file
//! order by the sink's own rules, so the spans are the same wherever the slices were cut.
//! `track_table` holds each track's current state, and `call_stack` its nested spans.

mod call_stack;
#[cfg(test)]
mod tests;
mod track_table;

use std::collections::hash_map::Entry;
use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::call_stack::{CallStack, Ended};
use self::track_table::{Emit, TrackTable};
use super::placement::Placement;
use super::track_collector::TrackCollector;
use crate::formats::sink::{Deferred, Lives, PairKey, SliceOutput, Unmatched, rules};
use crate::model::{
    CompactSort, Flags, Kind, Label, Nanos, Result, Span, TimeRange, Track, TrackInfo, Warnings,
};
use crate::spill::TrackRun;

/// How many end events may wait for a begin event that comes later in an unsorted file.
const MAX_EARLY_ENDS: usize = 1 << 18;

/// Takes the output of each slice in file order, and emits the spans that cross slices.
pub struct Stitcher<'a> {
    covered: TimeRange,
    clock_per_track: bool,
    tracks: TrackTable<'a>,
    /// Whether any thread has exited so far.
    has_exits: bool,
    nested: FxHashMap<Track, CallStack>,
    keyed: FxHashMap<PairKey, SmallVec<[Span; 1]>>,
    /// How many spans `nested` and `keyed` hold. It is not kept up to date after the last slice.
    open_spans: usize,
    /// End events that had no open span. Their begin events may come later in an unsorted file.
    early_ends: Vec<(PairKey, Span, Unmatched)>,
    /// The lowest and the highest key of the tasks that began in the slices so far.
    task_keys: Option<(u64, u64)>,
    /// The keys of the tasks that began before the trace, and have ended.
    ended_older_tasks: FxHashSet<u64>,
    /// When each track last lost events.
    last_loss: FxHashMap<Track, Nanos>,
    /// The times from which the ends of block requests may have been lost.
    lost_completions: Vec<Nanos>,
    warnings: Warnings,
}

impl<'a> Stitcher<'a> {
    /// `covered` is on the input's own clock, and so are the spans that it takes and emits.
    pub fn new(
        covered: TimeRange,
        clock_per_track: bool,
        placement: Placement,
        collector: &'a TrackCollector,
    ) -> Self {
        let (nested, keyed, open_spans, early_ends, ended_older_tasks, last_loss, warnings) =
            Default::default();
        Self {
            covered,
            clock_per_track,
            tracks: TrackTable::new(collector, placement),
            has_exits: false,
            nested,
            keyed,
            open_spans,
            early_ends,
            task_keys: None,
            ended_older_tasks,
            last_loss,
            lost_completions: Vec::new(),
            warnings,
        }
    }

    /// Takes the output of the next slice, and any runs that its ended tracks were moved to.
    pub fn take(&mut self, output: SliceOutput, ended: Vec<TrackRun>, emit: Emit) -> Result<()> {
        // A restated stack comes before any that the slice itself saw.
        for deferred in &output.deferred {
            if let Deferred::Restate(state) = deferred {
                let facts = self.tracks.facts(state.track);
                facts.stack = facts.stack.or(state.stack);
            }
        }
        if !ended.is_empty() {
            let left = output.deferred.iter().filter_map(|deferred| match deferred {
                Deferred::Leave { track, .. } => Some(*track),
                _ => None,
            });
            self.tracks.push_runs(ended, left.chain(output.lives.tracks().iter().copied()))?;
        }
        for (track, facts) in output.ended.iter().chain(&output.tracks) {
            self.tracks.facts(*track).absorb(facts);
        }
        let bounds = self.task_keys.into_iter().chain(output.task_keys);
        self.task_keys = bounds.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        output.deferred.into_iter().for_each(|deferred| self.apply(deferred, &output.lives, emit));
        self.tracks.evict_if_full(self.has_exits)
    }

    pub fn track_count(&self) -> usize {
        self.tracks.count()
    }

    pub fn open_spans(&self) -> usize {
        self.open_spans
    }

    /// Ends whatever is still open as unfinished, and returns the tracks that the collector has not been given.
    pub fn finish(mut self, warnings: &mut Warnings, emit: Emit) -> Vec<TrackInfo> {
        self.match_early_ends(emit);
        for position in 0..self.tracks.count() {
            if let Some(state) = self.tracks.take_state(self.tracks.track(position)) {
                self.truncate_at_end(state, emit);
            }
        }
        for track in self.nested.keys().copied().collect::<Vec<_>>() {
            let end = self.end_of(track);
            self.truncate_nested(track, end, emit);
        }
        self.lost_completions.sort_unstable();
        for open in take(&mut self.keyed).into_values().flatten() {
            let next_loss = self.lost_completions.partition_point(|&loss| loss < open.start);
            match self.lost_completions.get(next_loss).filter(|_| open.kind == Kind::Io) {
                Some(&loss) => self.tracks.emit(rules::truncate(open, loss), emit),
                None => self.truncate_at_end(open, emit),
            }
        }
        warnings.merge(self.warnings);
        self.tracks.finish()
    }

    /// Pairs the end events that came before their begin events, key by key and in time order.
    fn match_early_ends(&mut self, emit: Emit) {
        let mut early_ends = take(&mut self.early_ends);
        early_ends.compact_sort_by_key(|(PairKey(kind, key), closer, _)| (*kind, *key, closer.end));
        for ends in early_ends.chunk_by(|one, other| one.0 == other.0) {
            let mut later = self.keyed.remove(&ends[0].0).unwrap_or_default();
            later.compact_sort_by_key(|open| open.start);
            let (mut later, mut begun) = (later.into_iter().peekable(), SmallVec::new());
            for &(_, closer, unmatched) in ends {
                begun.extend(std::iter::from_fn(|| later.next_if(|open| open.start <= closer.end)));
                self.close(begun.pop(), closer, unmatched, emit);
            }
            begun.extend(later);
            if !begun.is_empty() {
                self.keyed.insert(ends[0].0, begun);
            }
        }
    }

    /// False if earlier slices were left unread, so that what is unknown here may have begun there.
    fn starts_at_first_event(&self) -> bool {
        self.covered.start == 0
    }

    /// Where the spans stop that are still open on a track when the trace ends.
    fn end_of(&mut self, track: Track) -> Nanos {
        if self.clock_per_track { self.tracks.lifetime(track).end } else { self.covered.end }
    }

    fn truncate_at_end(&mut self, open: Span, emit: Emit) {
        let end = self.end_of(open.track);
        self.tracks.emit(rules::truncate(open, end), emit);
    }

    fn apply(&mut self, deferred: Deferred, lives: &Lives, emit: Emit) {
        match deferred {
            Deferred::Enter(next) => drop(self.end_state(next, emit)),
            Deferred::Remain(state) => self.tracks.set_state(state),
            Deferred::Wake(next) => {
                // After unread slices, a thread in no known state may well be running.
                let may_wait = self.starts_at_first_event();
                if self.tracks.state(next.track).map_or(may_wait, |state| state.kind.is_wait()) {
                    self.change_state(next, emit);
                }
            }
            Deferred::Restate(state) => self.restate(state, emit),
            Deferred::Relabel(with) => {
                if let Some(state) = self.tracks.state(with.track) {
                    rules::relabel(state, &with);
                }
            }
            Deferred::Leave { track, time, lost } => {
                if let Some(state) = self.tracks.take_state(track) {
                    self.tracks.emit(rules::leave_state(state, time, lost), emit);
                }
                self.truncate_nested(track, time, emit);
                if lost {
                    self.last_loss.insert(track, time);
                }
                self.has_exits |= !lost;
            }
            Deferred::Lives { start, end } => {
                for (position, track) in (start..).zip(&lives.tracks()[start..end]) {
                    if self.tracks.has_state(*track) || self.nested.contains_key(track) {
                        lives.deferred(position).into_iter().for_each(|it| self.apply(it, lives, emit));
                    }
                }
                self.has_exits = true;
            }
            Deferred::Begin(span) => {
                self.open_spans += 1;
                self.nested.entry(span.track).or_default().begin(span);
            }
            Deferred::End(closer, unmatched) => self.end(Label::NONE, closer, unmatched, emit),
            Deferred::EndNamed(closer, unmatched) => self.end(closer.label, closer, unmatched, emit),
            Deferred::Open(key, span) => {
                self.open_spans += 1;
                self.keyed.entry(PairKey(span.kind, key)).or_default().push(span);
            }
            Deferred::Close(key, closer, Unmatched::OncePerTask) => {
                let open = self.take_keyed(PairKey(closer.kind, key), closer.end);
                let began_in_trace =
                    self.task_keys.is_some_and(|(lowest, highest)| (lowest..=highest).contains(&key));
                if open.is_some() || (!began_in_trace && self.ended_older_tasks.insert(key)) {
                    self.close(open, closer, Unmatched::FromTraceStart, emit);
                }
            }
            Deferred::Close(key, closer, unmatched) => {
                let key = PairKey(closer.kind, key);
                match self.take_keyed(key, closer.end) {
                    None if self.starts_at_first_event() && self.early_ends.len() < MAX_EARLY_ENDS => {
                        self.early_ends.push((key, closer, unmatched))
                    }
                    open => self.close(open, closer, unmatched, emit),
                }
            }
            Deferred::Abandon(key, time) => {
                for open in self.keyed.remove(&key).into_iter().flatten().rev() {
                    self.open_spans -= 1;
                    self.tracks.emit(rules::truncate(open, time), emit);
                }
            }
            Deferred::LostCompletions(time) => self.lost_completions.push(time),
            Deferred::Stored(span) => self.tracks.emit(span, emit),
        }
    }

    fn take_keyed(&mut self, key: PairKey, time: Nanos) -> Option<Span> {
        let Entry::Occupied(mut open) = self.keyed.entry(key) else { return None };
        let latest = rules::take_latest(open.get_mut(), time);
        if open.get().is_empty() {
            open.remove();
        }
        self.open_spans -= usize::from(latest.is_some());
        latest
    }

    /// Returns `next`, moved to no earlier than the state that it ends.
    fn end_state(&mut self, mut next: Span, emit: Emit) -> Span {
        if let Some(state) = self.tracks.take_state(next.track) {
            let mut ended = state;
            rules::change_state(&state, &mut next, &mut ended);
            self.tracks.emit(ended, emit);
        }
        next
    }

    fn change_state(&mut self, next: Span, emit: Emit) {
        let next = self.end_state(next, emit);
        self.tracks.set_state(next);
    }

    fn restate(&mut self, restated: Span, emit: Emit) {
        if let Some(known) = self.tracks.state(restated.track) {
            if known.kind == restated.kind || (known.kind.is_wait() && restated.kind.is_wait()) {
                if known.flags.contains(Flags::MISSING_START) && known.stack.is_none() {
                    (known.kind, known.label, known.stack) =
                        (restated.kind, restated.label.or(known.label), restated.stack);
                }
                return;
            }
            if known.start >= restated.start {
                return;
            }
            // The change of state was lost.
            known.flags |= Flags::MISSING_END;
        }
        self.change_state(Span { flags: restated.flags | Flags::MISSING_START, ..restated }, emit);
    }

    fn end(&mut self, name: Label, closer: Span, unmatched: Unmatched, emit: Emit) {
        let Entry::Occupied(mut entry) = self.nested.entry(closer.track) else {
            return self.close(None, closer, unmatched, emit);
        };
        let stack = entry.get_mut();
        let before = stack.len();
        let ended = stack.end(name, closer.end, &mut self.warnings, |span| self.tracks.emit(span, emit));
        self.open_spans -= before - stack.len();
        if stack.len() == 0 {
            entry.remove();
        }
        match ended {
            Ended::Span(open) => self.close(Some(open), closer, unmatched, emit),
            Ended::NothingOpen => self.close(None, closer, unmatched, emit),
            Ended::Stray => {
                self.warnings.note("the end of a span matched none of those open, and was skipped")
            }
        }
    }

    fn truncate_nested(&mut self, track: Track, time: Nanos, emit: Emit) {
        let Some(stack) = self.nested.remove(&track) else { return };
        self.open_spans -= stack.len();
        stack.truncate(time, &mut self.warnings).for_each(|span| self.tracks.emit(span, emit));
    }

    fn close(&mut self, open: Option<Span>, closer: Span, unmatched: Unmatched, emit: Emit) {
        let start = match (open, unmatched) {
            (Some(open), _) => return self.tracks.emit(rules::close(open, &closer), emit),
            (None, Unmatched::Ignore | Unmatched::OncePerTask) => return,
            (None, Unmatched::Warn) => {
                return self.warnings.note("the end of a span had no beginning, and was skipped");
            }
            (None, Unmatched::OwnStart) if closer.start >= self.covered.start => {
                return self.tracks.emit(closer, emit);
            }
            (None, Unmatched::FromTraceStart | Unmatched::OwnStart) => self.covered.start,
            (None, Unmatched::FromTrackStart) => match self.last_loss.get(&closer.track) {
                Some(&loss) => loss,
                None => self.tracks.lifetime(closer.track).start,
            },
        };
        let flags = closer.flags | Flags::MISSING_START;
        self.tracks.emit(Span { start: start.min(closer.end), flags, ..closer }, emit);
    }
}
