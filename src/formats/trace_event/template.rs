//! The parser's fastest path. In a large file most events differ from the one before only in a few values.
//! So the text between those values is compared with that of an earlier event, and not parsed again.

use wide::u8x16;

use super::event::Event;
use super::fast_path::{self, Value};
use super::json::{self, Parsed};
use crate::source::prefetch_ahead;

const TEXT_BYTES: usize = 32;
/// The bytes that one [`Part`] may look at, whatever its length.
type Window = [u8; u8::MAX as usize + size_of::<Value>()];

/// A miss adds this to the cost and a match takes one off, since a miss is parsed twice.
const COST_OF_A_MISS: u32 = 4;
/// A template is replaced once its misses have cost this much.
const MAX_COST: u32 = 8 * COST_OF_A_MISS;
/// After this many, the events are taken to be too unlike each other.
const MAX_TEMPLATES: u32 = 32;
/// A longer event makes no template, since most of it is arguments.
const MAX_EVENT_BYTES: usize = 1024;

/// A value that may differ from one event to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Variable<'a> {
    Time,
    Duration,
    Name,
    Args,
    Phase,
    Pid,
    Tid,
    Categories,
    /// The value of the member with this key.
    Other(&'a [u8]),
}

/// Some text that every event has, and the variable after it.
struct Part<'a> {
    text: [u8; TEXT_BYTES],
    length: u8,
    /// A bit for each byte of `text` that counts.
    mask: u32,
    variable: Option<Variable<'a>>,
}

/// Parses consecutive events, with an earlier event as a template where they match it.
#[derive(Default)]
pub struct Template<'a> {
    /// From an event's opening brace to its closing one. With none, no event matches.
    parts: Vec<Part<'a>>,
    /// The members of the event that it was made from.
    example: Event<'a>,
    /// Those of the phase, the pid, the tid and the categories that have been seen to differ.
    varying: Vec<Variable<'a>>,
    cost: u32,
    templates_made: u32,
}

impl<'a> Template<'a> {
    /// The same as [`Event::read`].
    #[inline(always)]
    pub fn read(&mut self, event: &mut Event<'a>, bytes: &'a [u8], offset: usize) -> Parsed<()> {
        if !self.parts.is_empty() && self.try_parse(event, bytes, offset).is_some() {
            self.cost = self.cost.saturating_sub(1);
            return Ok(());
        }
        event.read(bytes, offset)?;
        self.cost = self.cost.saturating_add(COST_OF_A_MISS);
        if self.cost > MAX_COST && self.templates_made <= MAX_TEMPLATES {
            self.replace(event.bytes);
        }
        Ok(())
    }

    #[inline(never)]
    fn try_parse(&self, event: &mut Event<'a>, bytes: &'a [u8], offset: usize) -> Option<()> {
        let mut at = offset;
        *event = Event { offset, ..self.example };
        for part in &self.parts {
            let window: &Window = bytes.get(at..)?.first_chunk()?;
            let length = usize::from(part.length);
            prefetch_ahead(bytes, at);
            if part.mask & !equal_bytes(window.first_chunk()?, &part.text) != 0 {
                return None;
            }
            at += length;
            let value: &Value = window[length..].first_chunk()?;
            macro_rules! read {
                ($field:expr, $parse:path) => {{
                    let length;
                    ($field, length) = $parse(value, at)?;
                    at += length;
                }};
            }
            match part.variable {
                None => {}
                Some(Variable::Time) => read!(event.time, fast_path::time),
                Some(Variable::Duration) => read!(event.duration, fast_path::time),
                Some(Variable::Phase) => read!(event.phase, fast_path::phase),
                Some(Variable::Pid) => read!(event.pid, fast_path::id),
                Some(Variable::Tid) => read!(event.tid, fast_path::id),
                Some(Variable::Name) => (event.name, at) = fast_path::text(bytes, value, at)?,
                Some(Variable::Categories) => (event.categories, at) = fast_path::text(bytes, value, at)?,
                Some(Variable::Args) => (event.args, at) = fast_path::args(bytes, value, at)?,
                Some(Variable::Other(key)) => at = event.read_value(key, bytes, at).ok()?,
            }
        }
        event.finish(&bytes[offset..at]);
        Some(())
    }

    /// `object` is an event that has been parsed without a fault.
    #[cold]
    #[inline(never)]
    fn replace(&mut self, object: &'a [u8]) {
        (self.cost, self.templates_made) = (0, self.templates_made + 1);
        self.parts.clear();
        if self.templates_made <= MAX_TEMPLATES && object.len() <= MAX_EVENT_BYTES {
            self.learn(object);
        }
    }

    fn learn(&mut self, object: &'a [u8]) -> Option<()> {
        let (mut example, mut values) = (Event::blank(0), Vec::new());
        let (mut byte, mut at) = json::token(object, 1).ok()?;
        while byte != b'}' {
            let (key, start) = json::key(object, at).ok()?;
            let end = example.read_value(key, object, start).ok()?;
            values.push((Variable::of(key), start..end));
            (byte, at) = json::after_item(object, end, b'}').ok()?;
        }
        let earlier = std::mem::replace(&mut self.example, example);
        let has_changed = [
            (Variable::Phase, example.phase != earlier.phase),
            (Variable::Pid, example.pid != earlier.pid),
            (Variable::Tid, example.tid != earlier.tid),
            (Variable::Categories, example.categories != earlier.categories),
        ];
        self.varying.extend(has_changed.iter().filter(|it| it.1 && self.templates_made > 1).map(|it| it.0));
        let is_constant =
            |variable| has_changed.iter().any(|it| it.0 == variable) && !self.varying.contains(&variable);
        values.retain(|&(variable, _)| !is_constant(variable));
        let mut start = 0;
        for (variable, value) in values {
            self.add_parts(&object[start..value.start], Some(variable));
            start = value.end;
        }
        self.add_parts(&object[start..], None);
        Some(())
    }

    /// `text` is not empty.
    fn add_parts(&mut self, text: &[u8], variable: Option<Variable<'a>>) {
        for piece in text.chunks(TEXT_BYTES) {
            let (length, mask) = (piece.len() as u8, u32::MAX >> (TEXT_BYTES - piece.len()));
            let mut part = Part { text: [0; TEXT_BYTES], length, mask, variable: None };
            part.text[..piece.len()].copy_from_slice(piece);
            self.parts.push(part);
        }
        self.parts.last_mut().into_iter().for_each(|last| last.variable = variable);
    }
}

impl<'a> Variable<'a> {
    fn of(key: &'a [u8]) -> Self {
        match key {
            b"ts" => Self::Time,
            b"dur" => Self::Duration,
            b"name" => Self::Name,
            b"args" => Self::Args,
            b"ph" => Self::Phase,
            b"pid" => Self::Pid,
            b"tid" => Self::Tid,
            b"cat" => Self::Categories,
            _ => Self::Other(key),
        }
    }
}

/// A bit for each byte that the two have alike.
#[inline(always)]
fn equal_bytes(one: &[u8; TEXT_BYTES], other: &[u8; TEXT_BYTES]) -> u32 {
    let (one, other) = (one.as_chunks().0, other.as_chunks().0);
    let equal =
        |half: usize| u8x16::from_array(one[half]).simd_eq(u8x16::from_array(other[half])).to_bitmask();
    equal(0) | equal(1) << 16
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Mostly what the fast paths take, and now and then what only looks like it.
    fn value_of(key: &str) -> BoxedStrategy<String> {
        let usual = match key {
            "ts" | "dur" | "tts" => r"[0-9]{1,16}(\.[0-9]{0,20})?",
            "pid" | "tid" => "[78]",
            "ph" => r#""[XB]""#,
            "bp" => r#""[es]""#,
            "args" => r#"\{\}|\{"avg ms": ?[0-9]\}"#,
            _ => r#""(Total )?[ab]""#,
        };
        prop_oneof![30 => usual, 1 => r#"-?[0-9]{1,3}([,.][0-9])?(e[0-9])?|null|"[\\" a]{0,3}"|[^\n]{0,3}"#]
            .boxed()
    }

    /// Events with the same keys in the same order.
    fn events() -> impl Strategy<Value = Vec<String>> {
        let keys = prop::collection::vec("ph|ts|tts|dur|pid|tid|cat|name|args|id|bp|a{40}", 1..8);
        (keys, ": ?", ",|, |\n ,").prop_flat_map(|(keys, colon, comma)| {
            let values = Vec::from_iter(keys.iter().map(|key| value_of(key)));
            let event = values.prop_map(move |values| {
                let members = keys.iter().zip(values).map(|(key, value)| format!("\"{key}\"{colon}{value}"));
                format!("{{{}}}{:310}", Vec::from_iter(members).join(&comma), "")
            });
            prop::collection::vec(event, 60)
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 150, ..Default::default() })]

        #[test]
        fn agrees_with_the_parser(events in events()) {
            let (mut template, mut event) = (Template::default(), Event::default());
            for text in &events {
                let read = template.read(&mut event, text.as_bytes(), 0).map(|()| event);
                prop_assert_eq!(read, Event::parse(text.as_bytes(), 0));
            }
        }
    }

    #[test]
    fn threads_that_take_turns_come_to_match_one_template() {
        let text =
            |n: usize| format!(r#"{{"pid":1,"tid":{},"ts":{n},"ph":"B","name":"f{n}"}}{:310}"#, n % 7, "");
        let events = Vec::from_iter((0..100).map(text));
        let (mut template, mut event) = (Template::default(), Event::default());
        events.iter().for_each(|text| template.read(&mut event, text.as_bytes(), 0).unwrap());
        assert!(events.iter().all(|text| template.try_parse(&mut event, text.as_bytes(), 0).is_some()));
    }
}
