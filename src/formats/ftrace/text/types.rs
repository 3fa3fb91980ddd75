//! The types of event that a text has, numbered.

use rustc_hash::FxHashMap;

use crate::formats::kernel::event::Role;
use crate::formats::kernel::text::{Body, Prefix};
use crate::model::{Label, Symbols};

/// A kernel has some thousands. Any more are counted together.
const MAX_TYPES: usize = 1 << 14;
const OTHERS: &str = "other";

pub struct Type {
    pub name: String,
    pub role: Role,
    pub label: Label,
    prefix: Prefix,
    stem: Box<[u8]>,
}

/// Number zero is for the types that found no room.
pub struct Types {
    pub all: Vec<Type>,
    /// By prefix.
    numbers: [FxHashMap<Box<[u8]>, u32>; 3],
}

impl Types {
    pub fn new() -> Self {
        let mut types = Self { all: Vec::new(), numbers: Default::default() };
        types.add(&Body::named(OTHERS, b""));
        types
    }

    #[inline]
    pub fn number(&self, body: &Body) -> u32 {
        self.numbers[body.prefix as usize].get(body.stem).copied().unwrap_or(0)
    }

    #[inline]
    pub fn add(&mut self, body: &Body) -> Role {
        let numbers = &mut self.numbers[body.prefix as usize];
        if let Some(&number) = numbers.get(body.stem) {
            return self.all[number as usize].role;
        }
        let name = body.name().into_owned();
        let role = Role::of(&name).0;
        if self.all.len() < MAX_TYPES {
            numbers.insert(body.stem.into(), self.all.len() as u32);
            self.all.push(Type {
                name,
                role,
                label: Label::NONE,
                prefix: body.prefix,
                stem: body.stem.into(),
            });
        }
        role
    }

    pub fn absorb(&mut self, later: &Self) {
        for Type { prefix, stem, .. } in &later.all {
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
