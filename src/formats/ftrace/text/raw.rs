//! A text's events with named fields, from a file or as they arrive.

use std::io::{BufRead, Read};
use std::ops::ControlFlow;

use super::columns::Columns;
use super::decode::{BAD_LINE, Decoded, DecodedCall, Decoder};
use super::line::{self, Line, MAX_LINE_BYTES, NonEvent};
use crate::formats::Visit;
use crate::formats::kernel::event::{MAX_FRAMES, listed_fields};
use crate::formats::kernel::tracks;
use crate::model::{Error, Field, MAX_TIME, Nanos, RawEvent, Result, Track, Value, Warnings};

/// A stack's event, held back until the lines of its frames have been read.
struct PendingStack {
    event: RawEvent<'static>,
    fields: Vec<Field<'static>>,
    frames: Vec<String>,
}

/// Passes each line that it is given on as raw events.
pub struct EventLister<'a> {
    decoder: Decoder,
    /// The time on the trace's clock that is shown as zero. In a stream, the first event sets it.
    origin: Option<i128>,
    pending: Option<PendingStack>,
    warnings: Warnings,
    visit: Visit<'a>,
}

impl<'a> EventLister<'a> {
    pub fn new(origin: Option<i128>, visit: Visit<'a>) -> Self {
        Self { decoder: Decoder::default(), origin, pending: None, warnings: Warnings::default(), visit }
    }

    pub fn line(&mut self, offset: usize, raw: &[u8]) -> ControlFlow<()> {
        let (decoded, bytes) = (self.decoder.decode(raw), raw.len() as u64 + 1);
        if let (Decoded::Other(NonEvent::Frame(function)), Some(stack)) = (&decoded, &mut self.pending) {
            stack.event.bytes += bytes;
            if stack.frames.len() < MAX_FRAMES {
                stack.frames.push(String::from_utf8_lossy(function).into());
            }
            return ControlFlow::Continue(());
        }
        self.flush()?;
        let blank =
            RawEvent { offset: offset as u64, bytes, time: None, track: Track::NONE, name: "", fields: &[] };
        match decoded {
            Decoded::Event(event) => {
                let (time, track) = (self.since_origin(event.time), tracks::thread_or_none(event.pid));
                let (name, Columns { cpu, instance, .. }) = (event.body.name(), event.columns);
                if let Some(name) = ["kernel_stack", "user_stack"].into_iter().find(|stack| *stack == name) {
                    let event = RawEvent { time, track, name, ..blank };
                    let fields = listed_fields(cpu, instance, []);
                    self.pending = Some(PendingStack { event, fields, frames: Vec::new() });
                    return ControlFlow::Continue(());
                }
                let fields = listed_fields(cpu, instance, event.body.fields());
                (self.visit)(&RawEvent { time, track, name: &name, fields: &fields, ..blank })?;
            }
            Decoded::Call(columns, call) => {
                let track = tracks::thread_or_none(call.timed.pid);
                let fields = listed_fields(columns.cpu, columns.instance, call_fields(&call));
                let mut bytes = bytes;
                for (body, time) in call.events() {
                    let (time, bytes) = (self.since_origin(time), std::mem::take(&mut bytes));
                    (self.visit)(&RawEvent {
                        time,
                        track,
                        bytes,
                        name: &body.name(),
                        fields: &fields,
                        ..blank
                    })?;
                }
            }
            Decoded::Other(NonEvent::Lost { .. }) => {
                self.warnings.at(offset, "the kernel's buffer overflowed and events were lost")
            }
            Decoded::Other(NonEvent::Unknown) => self.warnings.at(offset, BAD_LINE),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// Passes on a stack that is still waiting.
    pub fn flush(&mut self) -> ControlFlow<()> {
        let Some(PendingStack { event, mut fields, frames }) = self.pending.take() else {
            return ControlFlow::Continue(());
        };
        fields.push(("caller".into(), Value::Json(frames.into())));
        (self.visit)(&RawEvent { fields: &fields, ..event })
    }

    fn since_origin(&mut self, time: u64) -> Option<Nanos> {
        let origin = *self.origin.get_or_insert(time.into());
        Some((i128::from(time) - origin).clamp(0, MAX_TIME.into()) as Nanos)
    }
}

fn call_fields(call: &DecodedCall) -> impl Iterator<Item = Field<'_>> {
    let function = ("func".into(), Value::Text(String::from_utf8_lossy(&call.timed.function)));
    [function].into_iter().chain(call.duration.map(|nanos| ("duration_ns".into(), Value::Unsigned(nanos))))
}

/// Lists the events of a pipe as they arrive.
pub fn stream(input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
    let mut lister = EventLister::new(None, visit);
    let (mut buffer, mut offset, mut has_begun) = (Vec::new(), 0, false);
    loop {
        buffer.clear();
        let read = input.take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut buffer);
        let mut length = read.map_err(Error::io("cannot read it"))?;
        let raw = buffer.strip_suffix(b"\n").unwrap_or(&buffer);
        has_begun = has_begun || Line::parse(line::clean(raw)).starts_trace();
        if length == 0 {
            let _ = lister.flush();
            return Ok(lister.warnings);
        } else if raw.len() == MAX_LINE_BYTES {
            lister.warnings.at(offset, BAD_LINE);
            length += input.skip_until(b'\n').map_err(Error::io("cannot read it"))?;
        } else if has_begun && lister.line(offset, raw).is_break() {
            return Ok(lister.warnings);
        }
        offset += length;
    }
}
