//! One event, whose strings point into the file.

use std::hash::{BuildHasher, Hash};

use super::{json, number};
use crate::model::{Flags, Nanos};

/// A `pid` or `tid`: the number itself, or a hash of the word that stands in its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Id(pub i64);

impl Id {
    pub const ABSENT: Self = Self(i64::MIN);

    pub fn of(value: &[u8]) -> Self {
        match number::integer(value) {
            Some(number) => Self(number),
            None if value == b"null" => Self::ABSENT,
            None => Self(i64::MIN + 1 + (fingerprint(json::unquoted(value)) >> 2) as i64),
        }
    }
}

/// A hash that serves as the key for some strings from the file. It is the same on every run.
pub fn fingerprint(parts: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(parts)
}

/// The members that most events have. Strings are still escaped, and empty when absent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event<'a> {
    pub offset: usize,
    /// The whole object, braces included.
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
    /// Whether its `bp` is `e`.
    pub binds_to_enclosing: bool,
    /// A bit for each [`OptionalKey`] member that it has.
    pub optional_keys: u8,
}

/// The members that few events have, and that are looked for only when wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OptionalKey {
    Id2,
    IdScope,
    InstantScope,
    StackFrame,
    BindId,
    FlowIn,
    FlowOut,
}

impl OptionalKey {
    pub fn of(key: &[u8]) -> Option<Self> {
        Some(match key {
            b"id2" => Self::Id2,
            b"scope" => Self::IdScope,
            b"s" => Self::InstantScope,
            b"sf" => Self::StackFrame,
            b"bind_id" => Self::BindId,
            b"flow_in" => Self::FlowIn,
            b"flow_out" => Self::FlowOut,
            _ => return None,
        })
    }
}

impl<'a> Event<'a> {
    #[inline]
    pub fn end_offset(&self) -> usize {
        self.offset + self.bytes.len()
    }

    /// Whether this is surely an event, and not some other object that a search came upon.
    pub fn looks_like_event(&self) -> bool {
        self.phase == b'M' || (self.phase != 0 && self.phase != b'?' && self.time.is_some())
    }

    /// When it happened. Metadata has no place in time, whatever its `ts` says.
    #[inline]
    pub fn timestamp(&self) -> Option<Nanos> {
        self.time.filter(|_| self.phase != b'M')
    }

    /// The length of an `X`. Node.js writes a `dur` on every phase, but it means nothing there.
    #[inline]
    pub fn length(&self) -> Nanos {
        self.duration.filter(|_| self.phase == b'X').unwrap_or(0)
    }

    /// The value of a member that few events have, without its quotes.
    #[inline]
    pub fn optional(&self, wanted: OptionalKey) -> Option<&'a [u8]> {
        if self.optional_keys & 1 << wanted as u8 == 0 { None } else { self.find_optional(wanted) }
    }

    fn find_optional(&self, wanted: OptionalKey) -> Option<&'a [u8]> {
        let found = json::members(self.bytes).find(|(key, _)| OptionalKey::of(key) == Some(wanted));
        found.map(|(_, value)| json::unquoted(value))
    }

    /// A hash of `scope` with `id` or `id2`, which pairs asynchronous events and flows.
    pub fn identity(&self) -> u64 {
        let (process, id) = match self.optional(OptionalKey::Id2).and_then(|id2| json::members(id2).next()) {
            Some((scope, id)) => ((scope == b"local").then_some(self.pid), json::unquoted(id)),
            None => (None, self.id),
        };
        fingerprint((process, id, self.optional(OptionalKey::IdScope)))
    }

    /// Which ends of the span are missing, by PerfMark's categories.
    #[inline]
    pub fn missing_ends(&self) -> Flags {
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

/// Whether an event's `tid` means anything.
#[inline(always)]
pub fn has_thread(event: &Event) -> bool {
    event.phase != b'M' || matches!(event.name, b"thread_name" | b"thread_sort_index")
}

/// Whether the event ends a flow at the next span to begin on its thread, and not at the one around it.
pub fn ends_flow_at_next_span(event: &Event) -> bool {
    event.phase == b'f' && !event.binds_to_enclosing
}
