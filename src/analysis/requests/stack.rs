//! What one stack says about a wait, before it is compared with any other.

use rustc_hash::FxHashMap;

use crate::engine::Trace;
use crate::formats::names;
use crate::model::{Frame, FrameRole, Label, Purpose, StackId, Track};

/// Whether a stack is that of the tracer's own threads, or of the request that fetches the trace.
pub fn is_tracers(trace: &Trace, stack: StackId) -> bool {
    let frames = trace.symbols().frames(stack);
    let Some(outermost) = frames.iter().rposition(|frame| frame.role == FrameRole::Tracer) else {
        return false;
    };
    // The scheduler calls the tracer to record any wait. That does not make the wait the tracer's.
    let mut callers = frames[outermost + 1..].iter();
    callers.clone().all(|frame| frame.role == FrameRole::Runtime)
        || callers.next().is_some_and(|frame| frame.role != FrameRole::Runtime)
}

/// Whether a stack has frames, and none but the runtime's and the tracer's.
pub fn is_runtime_only(trace: &Trace, stack: StackId) -> bool {
    !stack.is_none() && trace.symbols().frames(stack).iter().all(|frame| frame.role >= FrameRole::Runtime)
}

/// Whether a thread of the program waits inside the tracer, as the request that fetches the trace does.
pub fn is_in_tracer(trace: &Trace, stack: StackId) -> bool {
    is_tracers(trace, stack) && !is_runtime_only(trace, stack)
}

/// The threads that wait inside the tracer for most of the trace, because they are fetching it.
pub fn fetching_threads(trace: &Trace) -> Vec<Track> {
    let waits = trace.tally.longest(|kind| kind.is_wait());
    let long = waits.filter(|wait| wait.duration() >= trace.covered.duration() / 2);
    long.filter(|wait| is_in_tracer(trace, wait.stack)).map(|wait| wait.track).collect()
}

/// The frames of a wait that are not the runtime's, innermost first, each with its purpose.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Calls(pub Vec<(Frame, Purpose)>);

/// The purposes of the functions met so far.
#[derive(Default)]
pub(super) struct Purposes(FxHashMap<Label, Purpose>);

impl Calls {
    pub fn new(trace: &Trace, stack: StackId, purposes: &mut Purposes) -> Self {
        let with_purpose = |frame: &Frame| {
            let purpose = || names::purpose(&trace.symbols().text(frame.function));
            (*frame, *purposes.0.entry(frame.function).or_insert_with(purpose))
        };
        let frames = trace.symbols().frames(stack);
        let calls = frames.iter().filter(|frame| frame.role < FrameRole::Runtime).map(with_purpose);
        Self(calls.filter(|&(_, purpose)| purpose != Purpose::ThreadStart).collect())
    }

    /// The innermost of these purposes.
    pub fn innermost(&self, wanted: &[Purpose]) -> Option<Purpose> {
        self.0.iter().map(|&(_, purpose)| purpose).find(|purpose| wanted.contains(purpose))
    }

    /// Whether the operation itself, which is what the user's code called, has one of these purposes.
    pub fn operation_is(&self, wanted: &[Purpose]) -> bool {
        let mut library = self.0.iter().take_while(|(frame, _)| !frame.role.is_user_code());
        library.any(|(_, purpose)| wanted.contains(purpose))
    }

    /// The outermost call that reads or polls, and its callers. Empty if there is none.
    pub fn read_and_callers(&self) -> &[(Frame, Purpose)] {
        let read = self.0.iter().rposition(|&(_, purpose)| matches!(purpose, Purpose::Read | Purpose::Poll));
        &self.0[read.unwrap_or(self.0.len())..]
    }

    /// The functions from the thread's entry to the one that decided to wait. For input, that is
    /// whichever began the read, however many wrappers the connection has.
    pub fn path(&self, is_input: bool) -> Vec<Label> {
        let callers = self.read_and_callers().get(1..).filter(|_| is_input).unwrap_or(&self.0);
        let entry = callers.len().saturating_sub(1);
        let waiter = callers.iter().position(|(frame, _)| frame.role.is_user_code()).unwrap_or(entry);
        callers[waiter..].iter().rev().map(|(frame, _)| frame.function).collect()
    }
}
