//! Parses one event, member by member.

use super::event::{Event, Id, OptionalKey};
use super::fast_path::{self, Next};
use super::json::{self, ParseError, Parsed};
use super::{number, producers};
use crate::model::Nanos;

impl<'a> Event<'a> {
    /// Parses the object whose brace is at `offset`.
    pub fn parse(bytes: &'a [u8], offset: usize) -> Parsed<Self> {
        let mut event = Self::default();
        event.read(bytes, offset).map(|()| event)
    }

    /// Parses into an existing event, which spares a hot loop a copy.
    #[inline(always)]
    pub fn read(&mut self, bytes: &'a [u8], offset: usize) -> Parsed<()> {
        self.read_with(
            bytes,
            offset,
            #[inline(always)]
            |event, at| fast_path::read_member(event, bytes, at),
        )
    }

    /// Tries `fast` on each member before the general parser.
    #[inline(always)]
    pub(super) fn read_with(
        &mut self,
        bytes: &'a [u8],
        offset: usize,
        fast: impl Fn(&mut Self, usize) -> Option<Next>,
    ) -> Parsed<()> {
        *self = Self::blank(offset);
        let (mut byte, mut at) = json::token(bytes, offset + 1)?;
        while byte != b'}' {
            let end = loop {
                match fast(self, at) {
                    Some(Next::Member(next)) => at = next,
                    Some(Next::Other(end)) => break end,
                    None => break self.read_member(bytes, at)?,
                }
            };
            (byte, at) = json::after_item(bytes, end, b'}')?;
        }
        self.finish(&bytes[offset..=at]);
        Ok(())
    }

    /// Parses an object that is not valid JSON, if the damage is only in its names or arguments.
    pub fn parse_invalid(object: &'a [u8], offset: usize) -> Option<Self> {
        let (mut event, mut end) = (Self::blank(offset), 0);
        for (key, value) in json::members(object) {
            if matches!(key, b"pid" | b"tid") && !value.starts_with(b"\"") {
                number::integer(value)?;
            }
            event.set_member(key, value).ok()?;
            end = value.as_ptr_range().end.addr() - object.as_ptr().addr();
        }
        event.finish(object);
        let is_whole = json::skip(object, end, b",}") == object.len();
        (is_whole && event.looks_like_event() && (event.phase != b'X' || event.duration.is_some()))
            .then_some(event)
    }

    #[inline(always)]
    pub(super) fn blank(offset: usize) -> Self {
        Self { offset, pid: Id::ABSENT, tid: Id::ABSENT, ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, object: &'a [u8]) {
        self.bytes = object;
        if self.pid == Id::ABSENT {
            self.pid = Id(0);
        }
        if producers::is_sum(self) {
            self.tid = producers::SUMS_THREAD;
        } else if self.tid == Id::ABSENT {
            self.tid = self.pid;
        }
    }

    #[inline(never)]
    fn read_member(&mut self, bytes: &'a [u8], start: usize) -> Parsed<usize> {
        let (key, at) = json::key(bytes, start)?;
        self.read_value(key, bytes, at)
    }

    /// Reads the value of the member with this key, and returns where it ends.
    #[inline(never)]
    pub(super) fn read_value(&mut self, key: &[u8], bytes: &'a [u8], at: usize) -> Parsed<usize> {
        let (value, end) = json::value(bytes, at)?;
        self.set_member(key, value).map(|()| end)
    }

    #[inline(always)]
    fn set_member(&mut self, key: &[u8], value: &'a [u8]) -> Parsed<()> {
        let text = if value == b"null" { &[] } else { json::unquoted(value) };
        match key {
            b"ph" => self.phase = if let [b'"', phase @ b'#'..=b'~', b'"'] = *value { phase } else { b'?' },
            b"name" => self.name = text,
            b"cat" => self.categories = text,
            b"ts" => self.time = time(text)?,
            b"dur" => self.duration = time(text)?.filter(|&duration| duration >= 0),
            b"pid" => self.pid = Id::of(value),
            b"tid" => self.tid = Id::of(value),
            b"id" => self.id = text,
            b"args" => self.args = value,
            b"bp" => self.binds_to_enclosing = text == b"e",
            _ => {
                if let Some(optional) = OptionalKey::of(key) {
                    self.optional_keys |= 1 << optional as u8;
                }
            }
        }
        Ok(())
    }
}

fn time(text: &[u8]) -> Parsed<Option<Nanos>> {
    if text.is_empty() { Ok(None) } else { number::nanos(text).map(Some).ok_or(ParseError::Malformed) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn seeded() -> ProptestConfig {
        ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
    }

    fn strings() -> impl Strategy<Value = String> {
        r#"[a-c"\\{}\[\],: \n\x01é😀]{0,20}"#
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            strings().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<Option<bool>>().prop_map(Value::from)
        ];
        leaf.prop_recursive(3, 12, 3, |inner| {
            let key = prop_oneof![strings(), Just("ph".to_string()), Just("ts".to_string())];
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((key, inner), 0..3).prop_map(Value::from_iter)
            ]
        })
    }

    fn events() -> impl Strategy<Value = Value> {
        let number = || (any::<i64>(), 14..63).prop_map(|(number, shift)| number >> shift);
        let members = ("[A-Za-z]", strings(), strings(), [number(), number(), number()], values(), values());
        let listed = members.prop_map(|(ph, name, cat, [ts, pid, tid], args, other)| {
            let event = json!({
                "ph": ph, "name": name, "cat": cat, "ts": ts as f64 / 1e3, "pid": pid, "tid": tid,
                "args": args, "tss": other
            });
            event.as_object().unwrap().clone().into_iter().collect::<Vec<_>>()
        });
        listed.prop_shuffle().prop_map(Value::from_iter)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn agrees_with_serde_json(value in events(), pretty: bool) {
            let text = if pretty { format!("{value:#}") } else { value.to_string() };
            let event = Event::parse(text.as_bytes(), 0).unwrap();
            let parsed = json!({
                "ph": char::from(event.phase), "name": json::text(event.name),
                "cat": json::text(event.categories), "ts": event.time.unwrap() as f64 / 1e3,
                "pid": event.pid.0, "tid": event.tid.0,
                "args": serde_json::from_slice::<Value>(event.args).unwrap(), "tss": value["tss"]
            });
            prop_assert_eq!(parsed, value);
            prop_assert_eq!(event.bytes.len(), text.len());
            for length in (1..text.len()).step_by(3) {
                prop_assert_eq!(Event::parse(&text.as_bytes()[..length], 0), Err(ParseError::Cut));
            }
        }
    }
}
