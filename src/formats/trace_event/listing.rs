//! Events with their members decoded: for `events`, from a file or a pipe, and for the detail pane.

use std::io::BufRead;
use std::ops::ControlFlow;

use super::clock::Clock;
use super::container::{Container, NO_EVENTS, Trailer};
use super::event::{Event, has_thread};
use super::event_list::{EventList, Stop, warn_of_cut};
use super::tracks::Tracks;
use super::{json, number};
use crate::formats::Visit;
use crate::formats::stream_buffer::StreamBuffer;
use crate::model::{DEFAULT_MEMORY, Error, Field, Limits, Nanos, RawEvent, Result, Track, Value, Warnings};

fn field<'a>((key, value): (&'a [u8], &'a [u8])) -> Field<'a> {
    let written = || String::from_utf8_lossy(value);
    let value = match value {
        [b'"', ..] => Value::Text(json::text(json::unquoted(value))),
        [b'-' | b'0'..=b'9', ..] => (written().parse().map(Value::Signed).ok())
            .or_else(|| written().parse().map(Value::Unsigned).ok())
            .or_else(|| number::real(value).map(|real| Value::Json(real.into())))
            .unwrap_or_else(|| Value::Text(written())),
        _ => serde_json::from_slice(value).map_or_else(|_| Value::Text(written()), Value::Json),
    };
    (json::text(key), value)
}

/// Visits one event. Its offset counts from `base` bytes into the file.
pub fn visit_event(event: &Event, base: usize, origin: Nanos, track: Track, visit: Visit) -> ControlFlow<()> {
    let is_shown = |(key, value): &(&[u8], &[u8])| *key != b"ph" && !(*key == b"args" && *value == b"{}");
    let fields: Vec<Field> = json::members(event.bytes).filter(is_shown).map(field).collect();
    visit(&RawEvent {
        offset: (base + event.offset) as u64,
        bytes: event.bytes.len() as u64,
        time: event.timestamp().map(|time| time - origin),
        track,
        name: char::from(event.phase).encode_utf8(&mut [0; 4]),
        fields: &fields,
    })
}

/// Lists the events of a pipe as they arrive.
pub fn stream(input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
    let (mut buffer, mut warnings) = (StreamBuffer::new(input), Warnings::default());
    let mut next = loop {
        match Container::find(buffer.bytes()).filter(|container| container.events.is_some()) {
            None if buffer.fill()? => {}
            None => return Err(Error::NotATrace(NO_EVENTS.into())),
            found => break found,
        }
    };
    let mut lister =
        StreamLister { tracks: Tracks::default(), clock: Clock::default(), first_time: None, visit };
    while let Some(mut container) = next {
        container.warn_of_damage(buffer.offset(), &mut warnings);
        buffer.advance(container.events.unwrap_or(0));
        if lister.list(&mut buffer, &container, &mut warnings)?.is_break() {
            break;
        }
        let mut trailer = Trailer::read(buffer.bytes(), 0);
        // Members that outgrow the buffer end the listing with a warning, since all events so far are out.
        while trailer.next.is_none() && buffer.fill().unwrap_or(false) {
            trailer = Trailer::read(buffer.bytes(), 0);
        }
        container.close(&mut trailer, buffer.offset(), &mut warnings);
        next = trailer.next;
    }
    Ok(warnings)
}

struct StreamLister<'a> {
    tracks: Tracks,
    clock: Clock,
    first_time: Option<Nanos>,
    visit: Visit<'a>,
}

impl StreamLister<'_> {
    /// Visits one list of events. Breaks if the stream ends in it, or the visitor has had enough.
    fn list(
        &mut self,
        buffer: &mut StreamBuffer,
        container: &Container,
        warnings: &mut Warnings,
    ) -> Result<ControlFlow<()>> {
        let (mut flow, mut is_whole) = (ControlFlow::Continue(()), false);
        loop {
            let mut list = EventList { base: buffer.offset(), is_whole, ..EventList::new(buffer.bytes()) };
            if self.first_time.is_none() {
                self.clock = Clock::fitting(list.first_times(0));
            }
            list.clock = self.clock;
            let stop = list.walk(0..list.bytes.len(), warnings, |event| {
                self.first_time = self.first_time.or(event.timestamp());
                let thread = has_thread(event)
                    .then(|| self.tracks.thread_entry((event.pid, event.tid), event.bytes).track);
                let origin = self.first_time.unwrap_or(0);
                flow = visit_event(event, list.base, origin, thread.unwrap_or_default(), self.visit);
                flow
            });
            if self.tracks.count() > Limits::for_memory(DEFAULT_MEMORY).named_tracks.max {
                return Err(Error::Unsupported(
                    "a stream cannot have this many threads; save it to a file first".into(),
                ));
            }
            match stop {
                _ if flow.is_break() => {}
                Stop::Closed(end) => {
                    buffer.advance(end);
                    return Ok(flow);
                }
                Stop::Cut(at) if is_whole => {
                    warn_of_cut(warnings, list.base + at, list.base + list.bytes.len())
                }
                Stop::Before(_) if is_whole => container.warn_of_open_list(warnings),
                Stop::Before(at) | Stop::Cut(at) => {
                    buffer.advance(at);
                    is_whole = !buffer.fill()?;
                    continue;
                }
            }
            return Ok(ControlFlow::Break(()));
        }
    }
}

/// The `args` of the events that opened and closed a span, then its category, id and CPU time.
/// Where both events have an argument, the later one wins.
pub fn describe(
    opener: Option<Event>,
    closer: Option<Event>,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<Field<'static>> {
    let events = || opener.iter().chain(&closer);
    let mut fields = Vec::<Field>::new();
    let mut positions = rustc_hash::FxHashMap::default();
    let members = events().flat_map(|event| json::members(event.args));
    for (key, value) in members.filter(|(key, _)| is_wanted(&json::text(key))) {
        match *positions.entry(key).or_insert(fields.len()) {
            new if new == fields.len() => fields.push(field((key, value))),
            known => fields[known] = field((key, value)),
        }
    }
    let mut add = |key: &'static str, value: &dyn Fn() -> Option<Value<'static>>| {
        if is_wanted(key) && !positions.contains_key(key.as_bytes()) {
            fields.extend(value().map(|value| (key.into(), value)));
        }
    };
    let text = |contents: &[u8]| Value::Text(json::text(contents).into_owned().into());
    let uncut = || events().filter(|event| event.missing_ends().is_empty());
    add("category", &|| uncut().map(|event| event.categories).find(|list| !list.is_empty()).map(text));
    add("id", &|| events().map(|event| event.id).find(|id| !id.is_empty()).map(text));
    add("cpu_ns", &|| cpu_time(opener, closer).map(Value::Signed));
    fields.into_iter().map(|(key, value)| (key.into_owned().into(), value.into_owned())).collect()
}

fn cpu_time(opener: Option<Event>, closer: Option<Event>) -> Option<Nanos> {
    let clock = |event: Event, key| json::member(event.bytes, key).and_then(number::wide_nanos);
    let time = match opener?.phase {
        b'X' => clock(opener?, "tdur")?,
        b'B' => clock(closer?, "tts")? - clock(opener?, "tts")?,
        _ => return None,
    };
    time.try_into().ok()
}
