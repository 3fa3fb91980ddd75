//! A program's threads, written state by state, as a trace of a format that only the tests have.

use std::sync::Arc;

use tracedive::engine::{Inputs, Options, Trace};
use tracedive::formats::sink::Sink;
use tracedive::formats::{Format, Input, Reader, ScanContext, Slice, TraceMeta, TrackName, Visit};
use tracedive::model::{
    EventType, Frame, FrameRole, Kind, Label, Nanos, Progress, Result, Span, StackId, Symbols, TimeRange,
    Track, TrackClass, TrackFacts, WaitReason,
};
use tracedive::source::Source;

pub const US: Nanos = 1000;
pub const MS: Nanos = 1_000_000;
pub const LENGTH: Nanos = 4000 * MS;
/// The trace claims to have this many slices of this size, for budgets to be measured against.
pub const SLICES: Nanos = 40;
pub const SLICE_BYTES: u64 = 1000;
pub const HEAP: Track = Track::new(TrackClass::Counter, 0);
pub const HEAP_GOAL: Track = Track::new(TrackClass::Counter, 1);

/// A kind of wait and its reason.
pub type Blocked = (Kind, WaitReason);
pub const MUTEX: Blocked = (Kind::WaitLock, WaitReason::Mutex);
pub const RECEIVE: Blocked = (Kind::WaitChannel, WaitReason::Receive);
pub const NETWORK: Blocked = (Kind::WaitNetwork, WaitReason::Unknown);
pub const SLEEP: Blocked = (Kind::WaitSleep, WaitReason::Unknown);
pub const SYSCALL: Blocked = (Kind::Syscall, WaitReason::Unknown);

#[derive(Clone, Copy)]
enum Change {
    Enter,
    Exit,
    /// A span that is no state, with both its ends.
    Whole,
}

#[derive(Clone)]
struct Event {
    change: Change,
    span: Span,
    reason: WaitReason,
    /// Function names, innermost first, with `<` between them.
    stack: String,
}

/// Four seconds on two processors, with a scheduler of its own.
#[derive(Clone, Default)]
pub struct Program {
    events: Vec<Event>,
    threads: u64,
}

impl Program {
    /// A thread that is created at `time`, or that the trace finds there if that is zero.
    pub fn spawn(&mut self, time: Nanos, entry: &str) -> Track {
        self.threads += 1;
        let thread = Track::thread(self.threads);
        if time > 0 {
            self.enter(Span::at(Kind::Runnable, thread, time), entry);
            self.run(thread, time + US);
        }
        thread
    }

    pub fn run(&mut self, thread: Track, time: Nanos) {
        self.enter(Span { cpu: (thread.id() % 2) as u16, ..Span::at(Kind::Running, thread, time) }, "");
    }

    pub fn preempt(&mut self, thread: Track, time: Nanos, stack: &str) {
        self.enter(Span::at(Kind::Runnable, thread, time), stack);
    }

    pub fn block(&mut self, thread: Track, time: Nanos, (kind, reason): Blocked, stack: &str) {
        let span = Span::at(kind, thread, time);
        self.events.push(Event { change: Change::Enter, span, reason, stack: stack.into() });
    }

    /// `waker` is [`Track::NONE`] for a timer or the network.
    pub fn make_ready(&mut self, thread: Track, time: Nanos, waker: Track) {
        self.enter(Span { peer: waker, ..Span::at(Kind::Runnable, thread, time) }, "");
    }

    pub fn wake(&mut self, thread: Track, time: Nanos, waker: Track) {
        self.make_ready(thread, time, waker);
        self.run(thread, time + US);
    }

    pub fn exit(&mut self, thread: Track, time: Nanos) {
        self.push(Change::Exit, Span::at(Kind::Running, thread, time), "");
    }

    /// Enters a state, or sets a counter.
    pub fn enter(&mut self, span: Span, stack: &str) {
        self.push(Change::Enter, span, stack);
    }

    pub fn add(&mut self, span: Span, stack: &str) {
        self.push(Change::Whole, span, stack);
    }

    /// Stops the whole process. Afterwards it catches up, at ten times its usual pace.
    pub fn freeze(&mut self, time: Nanos, length: Nanos) {
        for span in self.events.iter_mut().map(|event| &mut event.span).filter(|span| span.start >= time) {
            span.start = span.start.max(time + length + (span.start - time) / 10);
            span.end = span.end.max(span.start);
        }
    }

    pub fn trace(&self) -> Trace {
        self.trace_with(Options::default())
    }

    pub fn trace_with(&self, options: Options) -> Trace {
        let (source, progress) = (Arc::new(Source::from_bytes(vec![0])), Progress::default());
        Inputs::scan_as(self, source, &options, &progress).unwrap().replay(&progress).unwrap()
    }

    fn push(&mut self, change: Change, span: Span, stack: &str) {
        self.events.push(Event { change, span, reason: WaitReason::Unknown, stack: stack.into() });
    }
}

fn intern(symbols: &Symbols, stack: &str) -> StackId {
    let frame = |function: &str| {
        let role = match function.split(['.', '/']).next() {
            Some("main" | "shop") => FrameRole::Own,
            Some("example") => FrameRole::Dependency,
            Some("runtime") => FrameRole::Runtime,
            _ => FrameRole::StandardLibrary,
        };
        Frame { function: symbols.label(function), role, ..Frame::default() }
    };
    symbols.stack(&stack.split_terminator('<').map(frame).collect::<Vec<_>>())
}

impl Format for Program {
    fn name(&self) -> &'static str {
        "program"
    }

    fn recognise(&self, _: &[u8]) -> bool {
        true
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let symbols = &context.symbols;
        let resolve = |Event { change, span, reason, stack }: &Event| {
            let label = match reason {
                WaitReason::Unknown => Label::NONE,
                known => symbols.wait_label(&format!("{known:?}"), *known),
            };
            (*change, Span { label, stack: intern(symbols, stack), ..*span })
        };
        let mut events: Vec<_> =
            self.events.iter().filter(|event| event.span.end < LENGTH).map(resolve).collect();
        events.sort_by_key(|(_, span)| span.start);
        let slices = vec![Slice { bytes: SLICE_BYTES, batches: 1 }; SLICES as usize];
        let (heap, heap_goal, processors) = (HEAP, HEAP_GOAL, vec![0, 1]);
        let meta =
            TraceMeta { duration: LENGTH, slices, processors, heap, heap_goal, ..TraceMeta::default() };
        Ok(vec![context.input(meta, Events(events, Arc::clone(symbols)))])
    }
}

struct Events(Vec<(Change, Span)>, Arc<Symbols>);

impl Reader for Events {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        sink.mention(Track::new(TrackClass::Carrier, 0), Kind::Running, TimeRange::new(0, LENGTH));
        let position =
            |slice| self.0.partition_point(|(_, span)| span.start < slice as Nanos * LENGTH / SLICES);
        for &(change, span) in &self.0[position(slice)..position(slice + 1)] {
            match change {
                Change::Enter if span.start == 0 && span.kind.is_state() => sink.restate(span),
                Change::Enter => {
                    let slot = sink.slot(span.track);
                    sink.enter(slot, span);
                }
                Change::Exit => {
                    let slot = sink.slot(span.track);
                    sink.exit(slot, span.start);
                }
                Change::Whole => {
                    let slot = sink.slot(span.track);
                    sink.complete_stored(slot, span);
                }
            }
        }
        Ok(())
    }

    fn raw_events(&self, _: Visit) {}

    fn event_name(&self, _: EventType) -> String {
        String::new()
    }

    fn track_name(&self, track: Track, _: &TrackFacts) -> TrackName {
        TrackName { id: format!("t{}", track.id()), ..TrackName::default() }
    }

    fn track_group(&self, _: Track, facts: &TrackFacts) -> Label {
        self.1.frames(facts.stack).last().map_or(Label::NONE, |entry| entry.function)
    }
}
