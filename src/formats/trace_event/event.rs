//! One event, parsed in place.

use std::hash::{BuildHasher, Hash};

use super::json::{self, Fault, Parsed};
use super::number;
use super::plain::{self, Next};
use crate::model::{Flags, Nanos};

/// A `pid` or `tid`: the number itself, or a hash of the word that stands in its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Id(pub i64);

impl Id {
    const ABSENT: Self = Self(i64::MIN);

    fn of(value: &[u8]) -> Self {
        match number::integer(value) {
            Some(number) => Self(number),
            None if value == b"null" => Self::ABSENT,
            None => Self(i64::MIN + 1 + (fingerprint(json::unquoted(value)) >> 2) as i64),
        }
    }
}

/// Stands for a key made of strings from the file, the same on every run.
pub fn fingerprint(parts: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(parts)
}

/// The members that most events have. Strings are still escaped, and empty when absent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event<'a> {
    pub offset: usize,
    /// From brace to brace.
    pub bytes: &'a [u8],
    /// Zero when absent, `?` when it is not one ASCII character.
    pub phase: u8,
    pub name: &'a [u8],
    pub categories: &'a [u8],
    pub time: Option<Nanos>,
    /// `None` also when negative, which is how some writers say "unfinished".
    pub duration: Option<Nanos>,
    pub pid: Id,
    pub tid: Id,
    pub id: &'a [u8],
    pub args: &'a [u8],
    /// A bit for each [`Rare`] member that it has.
    rare_members: u8,
}

/// The members that few events have, and that are looked for only when wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rare {
    Id2,
    IdScope,
    InstantScope,
    BindingPoint,
    StackFrame,
    BindId,
    FlowIn,
    FlowOut,
}

impl Rare {
    fn of(key: &[u8]) -> Option<Self> {
        Some(match key {
            b"id2" => Self::Id2,
            b"scope" => Self::IdScope,
            b"s" => Self::InstantScope,
            b"bp" => Self::BindingPoint,
            b"sf" => Self::StackFrame,
            b"bind_id" => Self::BindId,
            b"flow_in" => Self::FlowIn,
            b"flow_out" => Self::FlowOut,
            _ => return None,
        })
    }
}

impl<'a> Event<'a> {
    /// Parses the object whose brace is at `offset`.
    pub fn parse(bytes: &'a [u8], offset: usize) -> Parsed<Self> {
        let mut event = Self::default();
        event.read(bytes, offset).map(|()| event)
    }

    /// The same in place, which spares a hot loop the copy.
    #[inline(always)]
    pub fn read(&mut self, bytes: &'a [u8], offset: usize) -> Parsed<()> {
        self.read_with(
            bytes,
            offset,
            #[inline(always)]
            |event, at| plain::read_member(event, bytes, at),
        )
    }

    /// Offers each member to `quick` first.
    #[inline(always)]
    pub(super) fn read_with(
        &mut self,
        bytes: &'a [u8],
        offset: usize,
        quick: impl Fn(&mut Self, usize) -> Option<Next>,
    ) -> Parsed<()> {
        *self = Self::blank(offset);
        let (mut byte, mut at) = json::token(bytes, offset + 1)?;
        while byte != b'}' {
            let end = loop {
                match quick(self, at) {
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
        (is_whole && event.is_convincing() && (event.phase != b'X' || event.duration.is_some()))
            .then_some(event)
    }

    #[inline(always)]
    fn blank(offset: usize) -> Self {
        Self { offset, pid: Id::ABSENT, tid: Id::ABSENT, ..Self::default() }
    }

    #[inline(always)]
    fn finish(&mut self, object: &'a [u8]) {
        self.bytes = object;
        if self.pid == Id::ABSENT {
            self.pid = Id(0);
        }
        if self.tid == Id::ABSENT {
            self.tid = self.pid;
        }
    }

    #[inline(never)]
    fn read_member(&mut self, bytes: &'a [u8], start: usize) -> Parsed<usize> {
        let (key, at) = json::key(bytes, start)?;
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
            _ => {
                if let Some(rare) = Rare::of(key) {
                    self.rare_members |= 1 << rare as u8;
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn end_offset(&self) -> usize {
        self.offset + self.bytes.len()
    }

    /// Whether this is surely an event, and not some other object that a search came upon.
    pub fn is_convincing(&self) -> bool {
        self.phase == b'M' || (self.phase != 0 && self.phase != b'?' && self.time.is_some())
    }

    /// When it happened. Metadata has no place in time, whatever its `ts` says.
    #[inline]
    pub fn moment(&self) -> Option<Nanos> {
        self.time.filter(|_| self.phase != b'M')
    }

    /// Its length. Node.js writes a `dur` on every phase, but it counts only on one.
    #[inline]
    pub fn length(&self) -> Nanos {
        self.duration.filter(|_| self.phase == b'X').unwrap_or(0)
    }

    /// Without quotes.
    #[inline]
    pub fn rare(&self, wanted: Rare) -> Option<&'a [u8]> {
        if self.rare_members & 1 << wanted as u8 == 0 { None } else { self.find_rare(wanted) }
    }

    fn find_rare(&self, wanted: Rare) -> Option<&'a [u8]> {
        let found = json::members(self.bytes).find(|(key, _)| Rare::of(key) == Some(wanted));
        found.map(|(_, value)| json::unquoted(value))
    }

    /// Stands for `scope` with `id` or `id2`.
    pub fn identity(&self) -> u64 {
        let (process, id) = match self.rare(Rare::Id2).and_then(|id2| json::members(id2).next()) {
            Some((reach, id)) => ((reach == b"local").then_some(self.pid), json::unquoted(id)),
            None => (None, self.id),
        };
        fingerprint((process, id, self.rare(Rare::IdScope)))
    }

    /// What PerfMark's categories say is missing of the span.
    #[inline]
    pub fn cuts(&self) -> Flags {
        let list = self.categories;
        if !(list.starts_with(b"un") || list.ends_with(b"unfinished") || list.ends_with(b"unknownStart")) {
            return Flags::empty();
        }
        let flag = |category: &[u8]| match category {
            b"unknownStart" => Flags::MISSING_START,
            b"unfinished" => Flags::MISSING_END,
            _ => Flags::empty(),
        };
        list.split(|&byte| byte == b',').map(flag).collect()
    }
}

fn time(text: &[u8]) -> Parsed<Option<Nanos>> {
    if text.is_empty() { Ok(None) } else { number::nanos(text).map(Some).ok_or(Fault::Malformed) }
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
                prop_assert_eq!(Event::parse(&text.as_bytes()[..length], 0), Err(Fault::Cut));
            }
        }
    }
}
