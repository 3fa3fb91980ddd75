//! The block requests that were ahead of a wait for the disk.

use std::cmp::Reverse;

use super::timelines::{SpanSum, Timelines};
use crate::engine::Trace;
use crate::model::{Kind, Progress, Result, Span};

/// What a block device had to do during a wait.
pub struct DiskQueue {
    pub wait: Span,
    /// The request that was waited for, if the trace shows it.
    pub own: Option<Span>,
    /// The requests that were issued or completed before it, by device, issuer and operation, most time first.
    pub ahead: Vec<SpanSum>,
}

impl DiskQueue {
    /// `None` if no request was in flight.
    pub(super) fn of(trace: &Trace, wait: Span, progress: &Progress) -> Result<Option<Self>> {
        if !trace.tally.has(|kind| kind == Kind::Io) {
            return Ok(None);
        }
        let is_request = |span: &Span| span.kind == Kind::Io && span.track.input() == wait.track.input();
        let [requests] =
            Timelines::read(trace, wait.range(), progress, |span| is_request(span).then_some(0))?;
        // Its completion wakes the thread. A kernel worker may have issued it on the thread's behalf.
        let completed = requests.all().iter().filter(|request| request.end <= wait.end);
        let own =
            completed.max_by_key(|request| (request.peer == wait.track, request.end, Reverse(request.start)));
        let is_ahead = |request: &&Span| {
            own.is_none_or(|own| {
                *request != own
                    && request.track == own.track
                    && (request.start < own.start || request.end <= own.end)
            })
        };
        let ahead = requests.all().iter().filter(is_ahead);
        let ahead = ahead.map(|request| ((request.track, request.peer, request.label), SpanSum::of(request)));
        let queue = Self { wait, own: own.copied(), ahead: SpanSum::by_key(ahead) };
        Ok(Some(queue).filter(|_| !requests.all().is_empty()))
    }
}
