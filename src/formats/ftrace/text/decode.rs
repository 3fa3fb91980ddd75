//! Lines to events: the one decoder behind the scan, the replay and the list of raw events.

use super::graph::{GraphClock, PlacedCall, Step};
use super::line::{self, Aside, Columns, Line};
use crate::formats::kernel::text::Body;

pub const BAD_LINE: &str = "a line could not be parsed, and was skipped";

/// An event with its thread and its time on the trace's own clock.
pub struct TextEvent<'a> {
    pub columns: Columns<'a>,
    pub pid: u32,
    pub time: u64,
    pub body: Body<'a>,
}

pub struct CallStep {
    pub step: Step,
    pub placed: PlacedCall,
    pub duration: Option<u64>,
}

const CALL_ENTRY: Body = Body::named("funcgraph_entry", b"");
const CALL_EXIT: Body = Body::named("funcgraph_exit", b"");

impl CallStep {
    /// The events that the line stands for, with their times.
    pub fn events(&self) -> impl Iterator<Item = (Body<'static>, u64)> {
        let entry = (self.step != Step::Exit).then_some((CALL_ENTRY, self.placed.time));
        entry.into_iter().chain((self.step != Step::Entry).then_some((CALL_EXIT, self.placed.end)))
    }
}

/// A [`Line`] with what the lines before it tell: its thread and its time.
pub enum Decoded<'a> {
    Event(TextEvent<'a>),
    Call(Columns<'a>, CallStep),
    /// Names a thread, and no more.
    TaskSwitch(Columns<'a>),
    Aside(Aside<'a>),
}

#[derive(Clone, Debug, Default)]
pub struct Decoder {
    clock: GraphClock,
    /// Whether a line has needed those before it, so that the text cannot be scanned in parallel.
    pub is_graph: bool,
}

impl Decoder {
    #[inline(always)]
    pub fn decode<'a>(&mut self, raw: &'a [u8]) -> Decoded<'a> {
        match Line::parse(line::clean(raw)) {
            Line::Event(columns, body) => match (columns.pid, columns.time, Body::split(body)) {
                (Some(pid), Some(time), Some(body)) => Decoded::Event(TextEvent { columns, pid, time, body }),
                _ => Decoded::Aside(Aside::Unknown),
            },
            other => self.decode_rare(other),
        }
    }

    fn decode_rare<'a>(&mut self, line: Line<'a>) -> Decoded<'a> {
        self.is_graph |= matches!(line, Line::Call(..) | Line::Comment(..) | Line::TaskSwitch(..));
        match line {
            Line::Call(columns, call) => {
                let placed = self.clock.place(&columns, &call);
                Decoded::Call(columns, CallStep { step: call.step, placed, duration: call.duration })
            }
            Line::Comment(columns, comment) => {
                let (pid, time) = self.clock.place_comment(&columns);
                Decoded::Event(TextEvent { columns, pid, time, body: Body::of_comment(comment) })
            }
            Line::TaskSwitch(columns) => {
                self.clock.switch_task(&columns);
                Decoded::TaskSwitch(columns)
            }
            Line::Aside(aside) => Decoded::Aside(aside),
            Line::Event(..) => Decoded::Aside(Aside::Unknown),
        }
    }
}
