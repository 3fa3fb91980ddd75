//! The lanes of counters and asynchronous spans, and what is kept while tracks are being found.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::event::{Event, Id, fingerprint};
use super::{json, number};
use crate::model::Nanos;

/// Follows whether the events of a track come in time order.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeOrder {
    first_and_last: Option<(Nanos, Nanos)>,
    pub is_unsorted: bool,
}

impl TimeOrder {
    #[inline]
    pub fn add(&mut self, time: Nanos) {
        self.append(Self { first_and_last: Some((time, time)), is_unsorted: false });
    }

    #[inline]
    pub fn append(&mut self, later: Self) {
        let Some((start, end)) = later.first_and_last else { return };
        let (_, last) = self.first_and_last.get_or_insert((start, start));
        self.is_unsorted |= later.is_unsorted || start < *last;
        *last = end;
    }
}

/// A map that keeps the order in which its keys were added. It is fastest when one key repeats.
#[derive(Debug)]
pub struct OrderedMap<K, V> {
    positions: FxHashMap<K, usize>,
    pub list: Vec<(K, V)>,
    /// The position of the latest key to be looked up.
    last: usize,
}

impl<K, V> Default for OrderedMap<K, V> {
    fn default() -> Self {
        Self { positions: FxHashMap::default(), list: Vec::new(), last: 0 }
    }
}

impl<K: Copy + Eq + Hash, V> OrderedMap<K, V> {
    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        if self.list.get(self.last).is_none_or(|(last, _)| *last != key) {
            self.last = match self.positions.entry(key) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => {
                    self.list.push((key, new()));
                    *unknown.insert(self.list.len() - 1)
                }
            };
        }
        &mut self.list[self.last].1
    }

    pub fn position(&self, key: K) -> Option<usize> {
        self.positions.get(&key).copied()
    }
}

/// A counter's series, or the asynchronous spans of one name.
pub struct Lane {
    pub name: Box<str>,
    /// `None` if several processes share it.
    pub process: Option<Id>,
    pub order: TimeOrder,
}

/// The key of the lane of an asynchronous event.
pub fn task_lane(event: &Event) -> u64 {
    fingerprint(event.name)
}

/// One of the numbers in a counter event's `args`.
pub struct Series<'a> {
    /// The key of its lane.
    pub key: u64,
    pub level: f64,
    arg: &'a [u8],
}

impl Series<'_> {
    pub fn name(&self, event: &Event) -> String {
        let mut name = json::short_text(event.name);
        if !matches!(event.id, b"" | b"0" | b"0x0") {
            name += &format!("[{}]", json::short_text(event.id));
        }
        if name.is_empty() || (self.arg != b"value" && self.arg != event.name) {
            name += &format!(" {}", json::short_text(self.arg));
        }
        name.trim().into()
    }
}

pub fn counter_series<'a>(event: &Event<'a>) -> impl Iterator<Item = Series<'a>> + use<'a> {
    let counter = fingerprint((event.pid, event.name, event.identity()));
    json::members(event.args).filter_map(move |(arg, value)| {
        Some(Series { key: fingerprint((counter, arg)), level: number::real(value)?, arg })
    })
}
