//! Turns lines into events. The scan, the replay and the list of raw events all use it.

use super::call_clock::{CallClock, TimedCall};
use super::columns::Columns;
use super::graph::{CallPart, GraphLine};
use super::line::{self, Line, NonEvent};
use crate::formats::kernel::text::Body;

pub const BAD_LINE: &str = "a line could not be parsed, and was skipped";

/// An event with its thread and its time on the trace's own clock.
pub struct TextEvent<'a> {
    pub columns: Columns<'a>,
    pub pid: u32,
    pub time: u64,
    pub body: Body<'a>,
}

/// A function_graph line that enters a call, leaves it, or both.
pub struct DecodedCall {
    pub part: CallPart,
    pub timed: TimedCall,
    pub duration: Option<u64>,
}

const CALL_ENTRY: Body = Body::named("funcgraph_entry", b"");
const CALL_EXIT: Body = Body::named("funcgraph_exit", b"");

impl DecodedCall {
    /// The events that the line stands for, with their times.
    pub fn events(&self) -> impl Iterator<Item = (Body<'static>, u64)> {
        let entry = (self.part != CallPart::Exit).then_some((CALL_ENTRY, self.timed.time));
        entry.into_iter().chain((self.part != CallPart::Entry).then_some((CALL_EXIT, self.timed.end)))
    }
}

/// A [`Line`] with what the lines before it tell: its thread and its time.
pub enum Decoded<'a> {
    Event(TextEvent<'a>),
    Call(Columns<'a>, DecodedCall),
    /// function_graph names the task that runs next.
    TaskSwitch(Columns<'a>),
    Other(NonEvent<'a>),
}

/// Decodes lines in order. Only function_graph lines change its state.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    clock: CallClock,
    /// Whether a line has needed those before it, so that the text cannot be scanned in parallel.
    pub is_graph: bool,
}

impl Decoder {
    #[inline(always)]
    pub fn decode<'a>(&mut self, raw: &'a [u8]) -> Decoded<'a> {
        match Line::parse(line::clean(raw)) {
            Line::Event(columns, body) => match (columns.pid, columns.time, Body::split(body)) {
                (Some(pid), Some(time), Some(body)) => Decoded::Event(TextEvent { columns, pid, time, body }),
                _ => Decoded::Other(NonEvent::Unknown),
            },
            Line::Graph(columns, line) => self.decode_graph(columns, line),
            Line::Other(line) => Decoded::Other(line),
        }
    }

    fn decode_graph<'a>(&mut self, columns: Columns<'a>, line: GraphLine<'a>) -> Decoded<'a> {
        self.is_graph |= line != GraphLine::InterruptArrow;
        match line {
            GraphLine::Call(call) => {
                let timed = self.clock.time_call(&columns, &call);
                Decoded::Call(columns, DecodedCall { part: call.part, timed, duration: call.duration })
            }
            GraphLine::Comment(comment) => {
                let (pid, time) = self.clock.time_comment(&columns);
                Decoded::Event(TextEvent { columns, pid, time, body: Body::of_comment(comment) })
            }
            GraphLine::TaskSwitch => {
                self.clock.switch_task(&columns);
                Decoded::TaskSwitch(columns)
            }
            GraphLine::InterruptArrow => Decoded::Other(NonEvent::Ignored),
        }
    }
}
