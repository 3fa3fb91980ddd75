//! Warnings about damage that was worked around. They are counted by cause, so that a badly damaged file
//! prints only a few lines.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::CompactSort;

/// A cause may quote the file, so without a limit there could be any number of them.
const MAX_CAUSES: usize = 100;
const OTHER_CAUSES: &str = "there is further damage";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Occurrences {
    count: u64,
    first_offset: Option<u64>,
}

/// Each cause of damage, with how often it was met and where first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Warnings(BTreeMap<Cow<'static, str>, Occurrences>);

impl Warnings {
    /// Adds a warning about the whole file, or one that names its own offset.
    pub fn note(&mut self, sentence: impl Into<Cow<'static, str>>) {
        self.add(sentence.into(), Occurrences { count: 1, first_offset: None });
    }

    /// Adds a warning about the bytes at `offset`. `cause` reads like "a line could not be parsed".
    #[cold]
    pub fn at(&mut self, offset: usize, cause: impl Into<Cow<'static, str>>) {
        self.add(cause.into(), Occurrences { count: 1, first_offset: Some(offset as u64) });
    }

    pub fn merge(&mut self, other: Self) {
        for (cause, occurrences) in other.0 {
            self.add(cause, occurrences);
        }
    }

    /// Translates the offsets, for a trace that lies inside a larger file.
    pub fn map_offsets(mut self, map: impl Fn(u64) -> u64) -> Self {
        self.0.values_mut().for_each(|seen| seen.first_offset = seen.first_offset.map(&map));
        self
    }

    /// Prefixes each warning with the name of its file.
    pub fn in_file(self, name: &str) -> Self {
        Self(self.0.into_iter().map(|(cause, seen)| (format!("{name}: {cause}").into(), seen)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One sentence for each cause: those about the whole file first, the rest in file order.
    pub fn sentences(&self) -> Vec<String> {
        let mut causes: Vec<_> = self.0.iter().collect();
        causes.compact_sort_by_key(|(_, seen)| seen.first_offset);
        let sentence = |(cause, seen): (&Cow<str>, &Occurrences)| match (seen.count, seen.first_offset) {
            (1, None) => cause.to_string(),
            (count, None) => format!("{cause} ({count} times)"),
            (1, Some(offset)) => format!("{cause} (at byte {offset})"),
            (count, Some(offset)) => format!("{cause} ({count} times, first at byte {offset})"),
        };
        causes.into_iter().map(sentence).collect()
    }

    fn add(&mut self, cause: Cow<'static, str>, more: Occurrences) {
        let has_room = self.0.len() < MAX_CAUSES || self.0.contains_key(&cause);
        let cause = if has_room { cause } else { OTHER_CAUSES.into() };
        let seen = self.0.entry(cause).or_insert(Occurrences { count: 0, first_offset: None });
        seen.count += more.count;
        seen.first_offset = [seen.first_offset, more.first_offset].into_iter().flatten().min();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_counted_and_keep_the_first_offset() {
        let (mut all, mut later) = (Warnings::default(), Warnings::default());
        all.at(90, "a bad line");
        later.at(12, "a bad line");
        later.note("the file is cut");
        all.merge(later);
        assert_eq!(all.sentences(), ["the file is cut", "a bad line (2 times, first at byte 12)"]);
    }
}
