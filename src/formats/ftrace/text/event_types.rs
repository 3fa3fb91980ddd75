//! The types of event that a text has, numbered.

use rustc_hash::FxHashMap;

use crate::formats::kernel::event::Role;
use crate::formats::kernel::text::{Body, Prefix};
use crate::model::{Label, Symbols};

/// A kernel has some thousands of types. Any past this many are counted together.
const MAX_TYPES: usize = 1 << 14;
const OTHERS: &str = "other";

pub struct TextEventType {
    pub name: String,
    pub role: Role,
    pub label: Label,
    prefix: Prefix,
    stem: Box<[u8]>,
}

/// The types by id. Id zero stands for all those past [`MAX_TYPES`].
pub struct EventTypes {
    pub all: Vec<TextEventType>,
    /// For each prefix, the ids by the rest of the name.
    ids: [FxHashMap<Box<[u8]>, u32>; 3],
}

impl Default for EventTypes {
    fn default() -> Self {
        let mut types = Self { all: Vec::new(), ids: Default::default() };
        types.add(&Body::named(OTHERS, b""));
        types
    }
}

impl EventTypes {
    #[inline]
    pub fn id(&self, body: &Body) -> u32 {
        self.ids[body.prefix as usize].get(body.stem).copied().unwrap_or(0)
    }

    #[inline]
    pub fn add(&mut self, body: &Body) -> Role {
        let ids = &mut self.ids[body.prefix as usize];
        if let Some(&id) = ids.get(body.stem) {
            return self.all[id as usize].role;
        }
        let name = body.name().into_owned();
        let role = Role::of(&name).0;
        if self.all.len() < MAX_TYPES {
            ids.insert(body.stem.into(), self.all.len() as u32);
            self.all.push(TextEventType {
                name,
                role,
                label: Label::NONE,
                prefix: body.prefix,
                stem: body.stem.into(),
            });
        }
        role
    }

    pub fn merge(&mut self, later: &Self) {
        for TextEventType { prefix, stem, .. } in &later.all {
            self.add(&Body { prefix: *prefix, stem, text: b"" });
        }
    }

    pub fn intern_labels(&mut self, symbols: &Symbols) {
        self.all.iter_mut().for_each(|it| it.label = symbols.label(Role::of(&it.name).1));
    }

    pub fn has(&self, role: Role) -> bool {
        self.all.iter().any(|it| it.role == role)
    }
}
