//! Events with their members spelt out: for `events`, from a file or a pipe, and for the detail pane.

use std::io::BufRead;
use std::ops::ControlFlow;

use super::container::Container;
use super::event::Event;
use super::items::{Items, Stop, warn_of_cut};
use super::tracks::{Tracks, has_thread};
use super::{json, number};
use crate::formats::Visit;
use crate::formats::stream_buffer::StreamBuffer;
use crate::model::{DEFAULT_MEMORY, Error, Field, Limits, Nanos, RawEvent, Result, Track, Value, Warnings};

fn field<'a>((key, value): (&'a [u8], &'a [u8])) -> Field<'a> {
    let written = || String::from_utf8_lossy(value);
    let value = match value[0] {
        b'"' => Value::Text(json::text(json::unquoted(value))),
        b'-' | b'0'..=b'9' => (written().parse().map(Value::Signed).ok())
            .or_else(|| written().parse().map(Value::Unsigned).ok())
            .or_else(|| number::real(value).map(|real| Value::Json(real.into())))
            .unwrap_or_else(|| Value::Text(written())),
        _ => serde_json::from_slice(value).map_or_else(|_| Value::Text(written()), Value::Json),
    };
    (json::text(key), value)
}

/// Hands on one event, which lies `base` bytes further into the file than it says.
pub fn visit_event(event: &Event, base: usize, origin: Nanos, track: Track, visit: Visit) -> ControlFlow<()> {
    let is_shown = |(key, value): &(&[u8], &[u8])| *key != b"ph" && !(*key == b"args" && *value == b"{}");
    let fields: Vec<Field> = json::members(event.bytes).filter(is_shown).map(field).collect();
    visit(&RawEvent {
        offset: (base + event.offset) as u64,
        bytes: event.bytes.len() as u64,
        time: event.moment().map(|time| time - origin),
        track,
        name: char::from(event.phase).encode_utf8(&mut [0; 4]),
        fields: &fields,
    })
}

pub fn stream(input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
    let (mut feed, mut warnings) = (StreamBuffer::new(input), Warnings::default());
    loop {
        if let Some(start) = Container::find(feed.bytes()).and_then(|container| container.events) {
            feed.advance(start);
            break;
        }
        if !feed.fill()? {
            return Err(Error::NotATrace("the JSON has no list of events".into()));
        }
    }
    let (mut tracks, mut origin, mut flow) = (Tracks::default(), None, ControlFlow::Continue(()));
    let mut is_whole = false;
    loop {
        let items = Items { base: feed.offset(), is_whole, ..Items::new(feed.bytes()) };
        let stop = items.walk(0..items.bytes.len(), &mut warnings, |event| {
            origin = origin.or(event.moment());
            let thread = has_thread(event).then(|| tracks.meet((event.pid, event.tid), event.bytes).track);
            flow = visit_event(event, items.base, origin.unwrap_or(0), thread.unwrap_or_default(), visit);
            flow
        });
        if tracks.count() > Limits::for_memory(DEFAULT_MEMORY).named_tracks.max {
            return Err(Error::Unsupported(
                "a stream cannot have this many threads; save it to a file first".into(),
            ));
        }
        let read = match stop {
            _ if flow.is_break() => return Ok(warnings),
            Stop::Closed(end) if items.skip_separators(end) < items.bytes.len() => return Ok(warnings),
            Stop::Cut(at) if is_whole => {
                warn_of_cut(&mut warnings, items.base + at, items.base + items.bytes.len());
                return Ok(warnings);
            }
            _ if is_whole => return Ok(warnings),
            // Another array may yet follow.
            Stop::Closed(end) => end - 1,
            Stop::Before(at) | Stop::Cut(at) => at,
        };
        feed.advance(read);
        is_whole = !feed.fill()?;
    }
}

/// The `args` of the events that opened and closed a span, the later winning, then what else they tell.
pub fn describe(opener: Option<Event>, closer: Option<Event>) -> Vec<Field<'static>> {
    let events = || opener.iter().chain(&closer);
    let mut fields = Vec::<Field>::new();
    let mut positions = rustc_hash::FxHashMap::default();
    for (key, value) in events().flat_map(|event| json::members(event.args)) {
        match *positions.entry(key).or_insert(fields.len()) {
            new if new == fields.len() => fields.push(field((key, value))),
            known => fields[known] = field((key, value)),
        }
    }
    let mut add = |key: &'static str, value: Option<Value<'static>>| {
        fields.extend(
            value.filter(|_| !positions.contains_key(key.as_bytes())).map(|value| (key.into(), value)),
        );
    };
    let text = |contents: &[u8]| Value::Text(json::text(contents).into_owned().into());
    let uncut = events().filter(|event| event.cuts().is_empty());
    add("category", uncut.map(|event| event.categories).find(|list| !list.is_empty()).map(text));
    add("id", events().map(|event| event.id).find(|id| !id.is_empty()).map(text));
    add("cpu_ns", cpu_time(opener, closer).map(Value::Signed));
    fields.into_iter().map(|(key, value)| (key.into_owned().into(), value.into_owned())).collect()
}

fn cpu_time(opener: Option<Event>, closer: Option<Event>) -> Option<Nanos> {
    let clock = |event: Event, key| json::member(event.bytes, key).and_then(number::nanos);
    match opener?.phase {
        b'X' => clock(opener?, "tdur"),
        b'B' => Some(clock(closer?, "tts")? - clock(opener?, "tts")?),
        _ => None,
    }
}
