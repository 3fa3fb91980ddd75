//! The new table of strings for one generation.
//!
//! It holds only the strings that are used, under new ids. With the old ids, a region that had the same
//! name as a public function would give that name away.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::allow_list::RUNTIME_TEXTS;
use super::output::put_varints;
use super::placeholders::{CallSite, Placeholders, TextRole};
use crate::formats::go::encoding::{Encoding, Event};
use crate::formats::go::tables::{Resolver, read_frames};

/// For each type of event, the position and the role of each argument that is the id of a string.
pub struct StringArguments([Vec<(usize, TextRole)>; 256]);

impl StringArguments {
    pub fn of<E: Encoding>() -> Self {
        Self(std::array::from_fn(|kind| {
            let (event, arguments) = E::spec(kind as u8).unwrap_or_default();
            let role = |argument: &str| match argument.strip_prefix('$')? {
                "name" if event.contains("Task") => Some(TextRole::Task),
                "name" => Some(TextRole::Region),
                "category" => Some(TextRole::Category),
                "message" => Some(TextRole::Message),
                _ => Some(TextRole::Reason),
            };
            (1..)
                .zip(arguments)
                .filter_map(|(position, argument)| Some((position, role(argument)?)))
                .collect()
        }))
    }

    #[inline]
    pub fn in_event(&self, event: &Event) -> &[(usize, TextRole)] {
        &self.0[usize::from(event.kind)]
    }
}

/// Maps a generation's old string ids to new ones, and collects the new strings.
pub struct StringTable<'a> {
    pub placeholders: &'a mut Placeholders,
    old: Resolver<'a>,
    /// Where reasons are looked up, for a generation that was cut short before its own strings.
    old_reasons: Resolver<'a>,
    by_old_id: FxHashMap<(TextRole, u64), u64>,
    by_text: FxHashMap<Cow<'static, str>, u64>,
    last_id: u64,
    /// The entries that have yet to be written.
    pub unwritten: Vec<(u64, Cow<'static, str>)>,
}

impl<'a> StringTable<'a> {
    pub fn new(placeholders: &'a mut Placeholders, old: Resolver<'a>, old_reasons: Resolver<'a>) -> Self {
        let text = |id| old.text(id).unwrap_or_default();
        for (_, mut offset) in old.tables.stacks.locations() {
            let _ = read_frames(old.file, &mut offset, |[_, function, file, _]| {
                placeholders.library.learn(text(function), text(file));
            });
        }
        let (by_old_id, by_text, unwritten) = Default::default();
        let mut strings = Self { placeholders, old, old_reasons, by_old_id, by_text, last_id: 0, unwritten };
        // As the runtime does, give the reasons the same ids in every generation.
        for &text in RUNTIME_TEXTS {
            strings.id(text.into());
        }
        strings
    }

    /// Replaces the old ids among an event's arguments with new ones.
    pub fn translate(&mut self, event: &mut Event, arguments: &[(usize, TextRole)]) {
        for &(position, role) in arguments {
            let old_id = event.args[position];
            event.args[position] = match self.by_old_id.get(&(role, old_id)) {
                Some(&id) => id,
                None => self.translate_uncached(role, old_id),
            };
        }
    }

    /// Appends the count and the frames of the stack whose count is at `offset`.
    pub fn put_frames(&mut self, out: &mut Vec<u8>, mut offset: usize) {
        let (old, mut frames) = (self.old, Vec::new());
        let _ = read_frames(old.file, &mut offset, |[pc, function, file, line]| {
            let [function, file] = [function, file].map(|id| old.text(id).unwrap_or_default());
            let site = self.placeholders.site(CallSite { pc, function, file, line });
            frames.push([site.pc, self.id(site.function.into()), self.id(site.file.into()), site.line]);
        });
        put_varints(out, &[frames.len() as u64]);
        put_varints(out, frames.as_flattened());
    }

    fn translate_uncached(&mut self, role: TextRole, old_id: u64) -> u64 {
        let names = if role == TextRole::Reason { self.old_reasons } else { self.old };
        let id = match names.text(old_id).map(|text| self.placeholders.text(role, text)) {
            Some(text) => self.id(text),
            None if old_id == 0 => 0,
            // A string that the source lacks gets an id with no entry, so that the copy lacks it too.
            None => self.next_id(),
        };
        self.by_old_id.insert((role, old_id), id);
        id
    }

    fn id(&mut self, text: Cow<'static, str>) -> u64 {
        if text.is_empty() {
            return 0;
        }
        self.by_text.get(&text).copied().unwrap_or_else(|| {
            let id = self.next_id();
            self.by_text.insert(text.clone(), id);
            self.unwritten.push((id, text));
            id
        })
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
