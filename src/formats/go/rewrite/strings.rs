//! A generation's new table of strings. It holds only what is referred to, under new ids: an id that
//! a region shared with a function would tell what the region is called.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::disguise::{Disguise, Role, Site};
use super::public::RUNTIME_TEXTS;
use super::put;
use crate::formats::go::layout::{Event, Layout};
use crate::formats::go::tables::{Names, read_frames};

/// For each type of event, the role of each of its numbers that is the id of a string.
pub struct Roles([Vec<(usize, Role)>; 256]);

impl Roles {
    pub fn of<L: Layout>() -> Self {
        Self(std::array::from_fn(|kind| {
            let (event, arguments) = L::spec(kind as u8).unwrap_or_default();
            let role = |argument: &str| match argument.strip_prefix('$')? {
                "name" if event.contains("Task") => Some(Role::Task),
                "name" => Some(Role::Region),
                "category" => Some(Role::Category),
                "message" => Some(Role::Message),
                _ => Some(Role::Reason),
            };
            (1..)
                .zip(arguments)
                .filter_map(|(position, argument)| Some((position, role(argument)?)))
                .collect()
        }))
    }

    #[inline]
    pub fn in_event(&self, event: &Event) -> &[(usize, Role)] {
        &self.0[usize::from(event.kind)]
    }
}

pub struct Strings<'a> {
    pub disguise: &'a mut Disguise,
    old: Names<'a>,
    /// Where reasons are looked up, for a generation that was cut short before its own strings.
    old_reasons: Names<'a>,
    by_old_id: FxHashMap<(Role, u64), u64>,
    by_text: FxHashMap<Cow<'static, str>, u64>,
    last_id: u64,
    /// The entries that have yet to be written.
    pub unwritten: Vec<(u64, Cow<'static, str>)>,
}

impl<'a> Strings<'a> {
    pub fn new(disguise: &'a mut Disguise, old: Names<'a>, old_reasons: Names<'a>) -> Self {
        let text = |id| old.text(id).unwrap_or_default();
        for (_, mut offset) in old.tables.stacks.places() {
            let _ = read_frames(old.file, &mut offset, |[_, function, file, _]| {
                disguise.library.learn(text(function), text(file));
            });
        }
        let (by_old_id, by_text, unwritten) = Default::default();
        let mut strings = Self { disguise, old, old_reasons, by_old_id, by_text, last_id: 0, unwritten };
        // As the runtime does, give the reasons the same ids in every generation.
        for &text in RUNTIME_TEXTS {
            strings.id(text.into());
        }
        strings
    }

    /// Puts the new ids in place of the old.
    pub fn translate(&mut self, event: &mut Event, roles: &[(usize, Role)]) {
        for &(position, role) in roles {
            let old_id = event.numbers[position];
            event.numbers[position] = match self.by_old_id.get(&(role, old_id)) {
                Some(&id) => id,
                None => self.translate_anew(role, old_id),
            };
        }
    }

    /// Appends the count and the frames of the stack whose count is at `offset`.
    pub fn put_frames(&mut self, out: &mut Vec<u8>, mut offset: usize) {
        let (old, mut frames) = (self.old, Vec::new());
        let _ = read_frames(old.file, &mut offset, |[pc, function, file, line]| {
            let [function, file] = [function, file].map(|id| old.text(id).unwrap_or_default());
            let site = self.disguise.site(Site { pc, function, file, line });
            frames.push([site.pc, self.id(site.function.into()), self.id(site.file.into()), site.line]);
        });
        put(out, &[frames.len() as u64]);
        put(out, frames.as_flattened());
    }

    fn translate_anew(&mut self, role: Role, old_id: u64) -> u64 {
        let names = if role == Role::Reason { self.old_reasons } else { self.old };
        let id = match names.text(old_id).map(|text| self.disguise.text(role, text)) {
            Some(text) => self.id(text),
            None if old_id == 0 => 0,
            // It was missing, and so it stays.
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
