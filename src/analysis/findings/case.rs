//! What every rule works with: the range in question, and what is usual in the trace.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::finding::Draft;
use crate::analysis::why::Blame;
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{
    Flags, Frame, Key, Kind, Label, Nanos, Progress, Result, Span, StackId, Stats, Tally, TimeRange, Track,
    TrackClass, text,
};

/// With fewer spans than this, a key has no normal of its own.
pub const COMMON: u64 = 10;

pub struct Case<'a> {
    pub trace: &'a Trace,
    pub range: TimeRange,
    /// Of `range`.
    pub tally: Arc<Tally>,
    group_lives: OnceCell<FxHashMap<Label, f64>>,
}

/// The median length, if there are enough to tell.
pub fn usual(stats: &Stats) -> Option<Nanos> {
    (stats.count() >= COMMON).then(|| stats.quantile(0.5))
}

/// The longest of a key's spans whose beginning is in the trace.
pub fn longest_begun(stats: &Stats) -> impl Iterator<Item = &Span> {
    stats.worst().iter().filter(|span| !span.flags.contains(Flags::CUT_START))
}

/// The same choice among equals on every run.
pub fn by_length(span: &Span) -> (Reverse<Nanos>, Nanos, Track) {
    (Reverse(span.duration()), span.start, span.track)
}

impl<'a> Case<'a> {
    pub fn new(trace: &'a Trace, range: TimeRange, progress: &Progress) -> Result<Self> {
        let tally = if range.covers(trace.covered) {
            Arc::clone(&trace.tally)
        } else {
            trace.figures(range, progress)?.tally
        };
        Ok(Self { trace, range: range.intersection(trace.covered), tally, group_lives: OnceCell::new() })
    }

    /// Each key of these kinds in the range, with its figures there and in the whole trace.
    pub fn keys(&self, kinds: &[Kind]) -> impl Iterator<Item = (Key, &Stats, &Stats)> {
        let wanted = self.tally.iter().filter(|(key, _)| kinds.contains(&key.kind));
        wanted.map(|(key, stats)| (key, stats, self.trace.tally.get(key).unwrap_or(stats)))
    }

    pub fn processors(&self) -> f64 {
        self.trace.processors.len().max(1) as f64
    }

    /// Whether something lasts so nearly all of the trace that it is no departure from it.
    pub fn is_throughout(&self, range: TimeRange) -> bool {
        range.duration() as f64 >= 0.92 * self.trace.covered.duration() as f64
    }

    /// Whether `time` in spans of these kinds may be only that of spans whose ends a damaged file lost.
    pub fn is_damage(&self, kinds: &[Kind], time: f64) -> bool {
        let cut = self.keys(kinds).map(|(_, stats, _)| stats.unfinished_total() as f64);
        !self.trace.warnings.is_empty() && cut.sum::<f64>() >= time / 2.0
    }

    pub fn group(&self, track: Track) -> Label {
        self.trace.tracks.facts(track).group
    }

    pub fn is_long_lived(&self, track: Track) -> bool {
        self.trace.tracks.facts(track).life.duration() >= self.trace.covered.duration() / 2
    }

    /// The share of their lives that threads like `track` spend in spans of `stats`, when those from
    /// `floor` up are left out of both.
    pub fn share_of_life(&self, track: Track, stats: &Stats, floor: Nanos) -> f64 {
        let lives = self.group_lives.get_or_init(|| {
            let mut lives = FxHashMap::default();
            for (_, facts) in self.trace.tracks.of_class(TrackClass::Thread) {
                *lives.entry(facts.group).or_default() += facts.life.duration() as f64;
            }
            lives
        });
        let buckets = stats.buckets();
        let long = buckets.iter().filter(|bucket| bucket.least >= floor);
        let long: f64 = long.map(|bucket| bucket.least as f64 * bucket.count as f64).sum();
        let life = lives.get(&self.group(track)).copied().unwrap_or_default();
        (stats.time() as f64 - long) / (life - long).max(1.0)
    }

    /// Whether a thread is in the very function that it started with, as one that waits for work is.
    pub fn is_in_main_loop(&self, stack: StackId) -> bool {
        let frames = self.trace.symbols().frames(stack);
        frames.iter().filter(|frame| self.trace.reader().is_user_code(frame)).count() <= 1
    }

    /// The reason for a wait and the function that it is in, in lower case.
    pub fn waited_on(&self, key: Key) -> String {
        let symbols = self.trace.symbols();
        let innermost = symbols.frames(key.stack).first().copied().unwrap_or_default();
        format!("{} {}", symbols.text(key.label), symbols.text(innermost.function)).to_lowercase()
    }

    /// The user's function that the most weight falls to: the heaviest of its stacks, and its weight.
    pub fn heaviest_code(&self, weights: impl Iterator<Item = (StackId, Nanos)>) -> Option<(StackId, Nanos)> {
        let mut by_function = FxHashMap::<Label, (Nanos, Vec<(Nanos, Frame, StackId)>)>::default();
        for (stack, weight) in weights {
            if let Some(frame) = self.trace.user_frame(stack) {
                let (sum, stacks) = by_function.entry(frame.function).or_default();
                *sum = sum.saturating_add(weight);
                stacks.push((weight, frame, stack));
            }
        }
        let name = |function: &Label| self.trace.symbols().text(*function);
        let (_, (sum, stacks)) =
            by_function.iter().max_by_key(|(function, (sum, _))| (*sum, name(function)))?;
        let &(_, _, stack) = stacks.iter().max_by_key(|(weight, frame, _)| (*weight, frame.line))?;
        Some((stack, *sum))
    }

    /// Makes the user's code in `stack` the culprit or, in a trace without stacks, the thread.
    pub fn accuse(&self, draft: &mut Draft, stack: StackId, track: Track) {
        let thread = || {
            let is_named = track != Track::NONE && !self.trace.track_name(track).name.is_empty();
            (is_named && stack.is_none() && self.trace.tracks.facts(track).stack.is_none())
                .then(|| self.who(track))
        };
        draft.finding.culprit =
            self.trace.user_frame(stack).map(|frame| self.trace.symbols().frame_text(frame)).or_else(thread);
        draft.finding.stack = stack;
        draft.finding.tracks.push(track);
    }

    /// Makes a function that is known by name alone the culprit, if it is the user's.
    pub fn accuse_function(&self, draft: &mut Draft, function: Label) {
        if !function.is_none() && self.trace.reader().is_user_code(&Frame { function, ..Frame::default() }) {
            draft.finding.culprit = Some(self.trace.symbols().text(function).to_string());
        }
    }

    /// Accuses the end of a critical path, and tells the way there.
    pub fn accuse_root(&self, draft: &mut Draft, blame: &Blame) {
        let mut chain = blame.chain.clone();
        chain.dedup_by_key(|wait| (wait.kind, wait.stack));
        let mut lead_in = if chain.is_empty() { "Most of the time went to" } else { "It was held up by" };
        for wait in chain.iter().skip(1).take(3) {
            draft.detail(format!("{lead_in} {}.", self.account(wait.track, Some(*wait), wait.stack)));
            lead_in = "That in turn was held up by";
            draft.finding.tracks.push(wait.track);
        }
        let step = blame.step;
        // A thread with none of the user's code is answered for by a waiter, but it was never there.
        let is_own = step.state.is_some_and(|state| state.stack == step.stack)
            || blame.chain.last().is_some_and(|wait| wait.peer_stack == step.stack);
        let place = if is_own { step.stack } else { StackId::NONE };
        draft.detail(format!("{lead_in} {}.", self.account(step.track, step.state, place)));
        self.accuse(draft, step.stack, step.track);
    }

    /// ` in main.flush`, or nothing.
    pub fn within(&self, stack: StackId) -> String {
        let name = |frame: Frame| format!(" in {}", self.trace.symbols().text(frame.function));
        self.trace.user_frame(stack).map(name).unwrap_or_default()
    }

    pub fn who(&self, track: Track) -> String {
        words::who(self.trace, track)
    }

    /// `6 goroutines`.
    pub fn threads(&self, number: usize) -> String {
        words::counted(number as u64, self.trace.index().vocabulary.thread)
    }

    /// `g7, which slept for 300 ms in main.flush`.
    pub fn account(&self, track: Track, state: Option<Span>, stack: StackId) -> String {
        let did = match state {
            Some(state) if state.kind == Kind::Running => "was running".into(),
            Some(state) => {
                format!("{} for {}", words::did(self.trace, &state), text::duration(state.duration()))
            }
            None => "was busy".into(),
        };
        format!("{}, which {did}{}", self.who(track), self.within(stack))
    }
}
