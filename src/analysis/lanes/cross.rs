//! From a runtime's span to the kernel's thread under it, and back.

use std::cmp::Reverse;

use super::follow::FollowTarget;
use super::seek::Seeker;
use crate::model::{Kind, Nanos, Result, Span, TimeRange, Track};

impl Seeker<'_> {
    /// Goes to what the kernel's thread did under a span: for a system call its longest state, and else
    /// the state at `cursor`.
    pub(super) fn cross_to_kernel(&self, span: &Span, cursor: Nanos) -> Result<Option<FollowTarget>> {
        let time = cursor.clamp(span.start, span.end);
        let Some(track) = self.kernel_thread_at(span, time)? else { return Ok(None) };
        let range = if span.kind == Kind::Syscall { span.range() } else { TimeRange::at(time) };
        let shared = |state: &Span| state.range().intersection(span.range());
        let rank = |state: &Span| {
            (state.track == track && state.kind.is_state()).then(|| Reverse(shared(state).duration()))
        };
        let target = |state: Span| {
            let time = time.min(shared(&state).end).max(shared(&state).start);
            FollowTarget { track, time, span: Some(state) }
        };
        Ok(self.first_by_rank(range, rank)?.map(target))
    }

    /// Goes to the innermost span that the runtime had on one of the kernel's threads at a time.
    pub(super) fn cross_to_runtime(&self, thread: Track, time: Nanos) -> Result<Option<FollowTarget>> {
        let joins = &self.trace.joins;
        if joins.runtime_thread(thread).is_none() {
            return Ok(None);
        }
        let is_on_it =
            |span: &Span| !span.kind.is_moment() && joins.kernel_thread_under(span) == Some(thread);
        let span = self.first_by_rank(TimeRange::at(time), |span| is_on_it(span).then(|| span.duration()))?;
        Ok(span.map(|span| FollowTarget { track: span.track, time, span: Some(span) }))
    }

    /// A goroutine's region is on whichever thread carries the goroutine at the time.
    fn kernel_thread_at(&self, span: &Span, time: Nanos) -> Result<Option<Track>> {
        let joins = &self.trace.joins;
        let own = joins.kernel_thread_under(span);
        if own.is_some() || span.kind.is_state() || joins.kernel_input(span.track.input()).is_none() {
            return Ok(own);
        }
        let is_state = |other: &Span| (other.track == span.track && other.kind.is_state()).then_some(());
        Ok(self
            .first_by_rank(TimeRange::at(time), is_state)?
            .and_then(|state| joins.kernel_thread_under(&state)))
    }
}
