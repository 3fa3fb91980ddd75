//! One event, parsed in place. Nearly all the time of reading a file is spent here.

use std::hash::{BuildHasher, Hash};

use super::json::{self, Fault, Parsed};
use super::number;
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
    /// Whether it has a member that [`rare`](Self::rare) would find.
    has_rare: bool,
}

#[derive(Clone, Copy)]
enum Key {
    Phase,
    Name,
    Categories,
    Time,
    Duration,
    Pid,
    Tid,
    Id,
    Args,
    Rare,
    Other,
}

impl Key {
    /// The key at `at`, and where its value starts. A writer keeps to one order of keys, so the
    /// processor predicts these comparisons and runs ahead into the value.
    #[inline(always)]
    fn read(bytes: &[u8], at: usize) -> Parsed<(Self, usize)> {
        let word = json::word_at(bytes, at);
        macro_rules! common {
            ($($text:literal => $key:ident),*) => {$(
                if word << (64 - 8 * $text.len()) == const { top_bytes($text) } {
                    return Ok((Self::$key, json::token(bytes, at + $text.len())?.1));
                }
            )*};
        }
        common!(
            b"\"ph\":" => Phase, b"\"ts\":" => Time, b"\"pid\":" => Pid, b"\"tid\":" => Tid,
            b"\"name\":" => Name, b"\"cat\":" => Categories, b"\"dur\":" => Duration, b"\"args\":" => Args
        );
        Self::read_any(bytes, at)
    }

    fn read_any(bytes: &[u8], at: usize) -> Parsed<(Self, usize)> {
        let (name, value) = json::key(bytes, at)?;
        let key = match name {
            b"ph" => Self::Phase,
            b"name" => Self::Name,
            b"cat" => Self::Categories,
            b"ts" => Self::Time,
            b"dur" => Self::Duration,
            b"pid" => Self::Pid,
            b"tid" => Self::Tid,
            b"id" => Self::Id,
            b"args" => Self::Args,
            b"id2" | b"scope" | b"s" | b"bp" | b"sf" | b"bind_id" | b"flow_in" | b"flow_out" => Self::Rare,
            _ => Self::Other,
        };
        Ok((key, value))
    }
}

/// A word that ends in `text`.
const fn top_bytes(text: &[u8]) -> u64 {
    let mut word = [0; 8];
    word.split_at_mut(8 - text.len()).1.copy_from_slice(text);
    u64::from_le_bytes(word)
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
        *self = Self { offset, pid: Id::ABSENT, tid: Id::ABSENT, ..Self::default() };
        let end = json::list_end(
            bytes,
            offset,
            b'}',
            #[inline(always)]
            |at| self.read_member(bytes, at),
        )?;
        self.bytes = &bytes[offset..end];
        if self.pid == Id::ABSENT {
            self.pid = Id(0);
        }
        if self.tid == Id::ABSENT {
            self.tid = self.pid;
        }
        Ok(())
    }

    #[inline(always)]
    fn read_member(&mut self, bytes: &'a [u8], at: usize) -> Parsed<usize> {
        let (key, at) = Key::read(bytes, at)?;
        let end;
        match key {
            Key::Phase => (self.phase, end) = phase(bytes, at)?,
            Key::Name => (self.name, end) = text(bytes, at)?,
            Key::Categories => (self.categories, end) = text(bytes, at)?,
            Key::Time => (self.time, end) = time(bytes, at)?,
            Key::Duration => {
                (self.duration, end) = time(bytes, at)?;
                self.duration.take_if(|duration| *duration < 0);
            }
            Key::Pid => (self.pid, end) = id(bytes, at)?,
            Key::Tid => (self.tid, end) = id(bytes, at)?,
            Key::Id => (self.id, end) = text(bytes, at)?,
            Key::Args => (self.args, end) = json::value(bytes, at)?,
            Key::Rare => (self.has_rare, end) = (true, json::value(bytes, at)?.1),
            Key::Other => end = json::value(bytes, at)?.1,
        }
        Ok(end)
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

    /// One of the members that few events have, without quotes.
    #[inline]
    pub fn rare(&self, key: &str) -> Option<&'a [u8]> {
        if self.has_rare { json::member(self.bytes, key).map(json::unquoted) } else { None }
    }

    /// Stands for `scope` with `id` or `id2`.
    pub fn identity(&self) -> u64 {
        let (process, id) = match self.rare("id2").and_then(|id2| json::members(id2).next()) {
            Some((reach, id)) => ((reach == b"local").then_some(self.pid), json::unquoted(id)),
            None => (None, self.id),
        };
        fingerprint((process, id, self.rare("scope")))
    }

    /// What PerfMark's categories say is missing of the span.
    #[inline]
    pub fn cuts(&self) -> Flags {
        let list = self.categories;
        if !(list.starts_with(b"un") || list.ends_with(b"unfinished") || list.ends_with(b"unknownStart")) {
            return Flags::empty();
        }
        let flag = |category: &[u8]| match category {
            b"unknownStart" => Flags::CUT_START,
            b"unfinished" => Flags::CUT_END,
            _ => Flags::empty(),
        };
        list.split(|&byte| byte == b',').map(flag).collect()
    }
}

#[inline(always)]
fn phase(bytes: &[u8], at: usize) -> Parsed<(u8, usize)> {
    match bytes.get(at..at + 3) {
        Some(&[b'"', phase @ (b'#'..=b'[' | b']'..=b'~'), b'"']) => Ok((phase, at + 3)),
        _ => Ok((b'?', json::value(bytes, at)?.1)),
    }
}

#[inline(always)]
fn text(bytes: &[u8], at: usize) -> Parsed<(&[u8], usize)> {
    if bytes.get(at) == Some(&b'"') {
        return json::string(bytes, at);
    }
    json::value(bytes, at).map(|(value, end)| (if value == b"null" { &[] } else { value }, end))
}

#[inline(always)]
fn time(bytes: &[u8], at: usize) -> Parsed<(Option<Nanos>, usize)> {
    if let Some((nanos, end)) = number::plain_nanos(bytes, at) {
        return Ok((Some(nanos), end));
    }
    match json::value(bytes, at)? {
        (b"null" | b"\"\"", end) => Ok((None, end)),
        (value, end) => Ok((Some(number::nanos(value).ok_or(Fault::Malformed)?), end)),
    }
}

#[inline(always)]
fn id(bytes: &[u8], at: usize) -> Parsed<(Id, usize)> {
    match number::plain_integer(bytes, at) {
        Some((number, end)) => Ok((Id(number), end)),
        None => json::value(bytes, at).map(|(value, end)| (Id::of(value), end)),
    }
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

        #[test]
        fn quick_and_general_times_agree(number in r"[0-9]{1,16}(\.[0-9]{0,20})?") {
            let quick = number::plain_nanos(format!("{number}, ").as_bytes(), 0);
            prop_assert_eq!(quick, Some((number::nanos(number.as_bytes()).unwrap(), number.len())));
        }
    }
}
