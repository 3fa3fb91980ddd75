//! Naming a finding's culprit, and telling of it.

use rustc_hash::FxHashMap;

use super::case::Case;
use super::finding::Draft;
use crate::analysis::why::Blame;
use crate::analysis::words;
use crate::model::{Frame, Kind, Label, Nanos, Span, StackId, Track, text};

impl Case<'_> {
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
        let threads = self.trace.tracks.all().iter().map(|(_, facts)| facts);
        let mut in_group = threads.filter(|facts| facts.group == function).take(1);
        let is_user_call = self.trace.symbols().call_frame(function).role.is_user_code();
        if !function.is_none() && is_user_call && in_group.all(|facts| self.trace.is_user_group(facts)) {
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
        words::counted(number as u64, self.trace.meta().vocabulary.thread)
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
