//! What an anonymous trace has in the place of each text and frame.
//!
//! Placeholders are numbered in order of first use. Nothing in one comes from the text that it
//! stands for, so no guess at that text can be tested against it.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use super::public::{self, Library};

/// Log messages may all differ. Past this many, one that is new gets a new number each time it recurs.
const MAX_REMEMBERED: usize = 900_000;

/// What an event uses a text for. One text in two roles has two unrelated stand-ins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// A reason or a label that the runtime chose.
    Reason,
    Task,
    Region,
    Category,
    Message,
}

/// A frame, with its texts as `T`.
#[derive(Clone, Copy, Hash)]
pub struct Site<T> {
    pub pc: u64,
    pub function: T,
    pub file: T,
    pub line: u64,
}

#[derive(Default)]
struct Numbering {
    by_hash: FxHashMap<u64, u64>,
    last: u64,
}

impl Numbering {
    fn of(&mut self, thing: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        thing.hash(&mut hasher);
        let hash = hasher.finish();
        self.by_hash.get(&hash).copied().unwrap_or_else(|| {
            self.last += 1;
            if self.by_hash.len() < MAX_REMEMBERED {
                self.by_hash.insert(hash, self.last);
            }
            self.last
        })
    }
}

/// The numbers that placeholders have been given so far.
#[derive(Default)]
pub struct Numberings {
    texts: [Numbering; 5],
    functions: Numbering,
    files: Numbering,
    sites: Numbering,
}

pub struct Disguise {
    /// It must see the frames before any is disguised.
    pub library: Library,
    pub numberings: Numberings,
}

impl Disguise {
    /// `release` is the N of the header's `go 1.N`.
    pub fn new(release: u32, numberings: Numberings) -> Self {
        Self { library: Library::new(release), numberings }
    }

    pub fn text(&mut self, role: Role, text: &[u8]) -> Cow<'static, str> {
        let word = match role {
            _ if text.is_empty() => return "".into(),
            Role::Reason => match public::runtime_text(text) {
                Some(known) => return known.into(),
                None => "reason",
            },
            Role::Task => "task",
            Role::Region => "region",
            Role::Category => "category",
            Role::Message => "message",
        };
        format!("{word}{}", self.numberings.texts[role as usize].of(text)).into()
    }

    /// Addresses and private line numbers would identify a build, so each gives way to the number
    /// of its call site. That keeps sites apart, and Go's reader needs no more.
    pub fn site(&mut self, site: Site<&[u8]>) -> Site<String> {
        let pc = self.numberings.sites.of(site);
        match self.library.frame(site.function, site.file) {
            Some((function, file)) => Site { pc, function, file: file.into(), line: site.line },
            None if site.function.is_empty() => {
                Site { pc, function: String::new(), file: String::new(), line: 0 }
            }
            None => Site {
                pc,
                function: format!("main.fn{}", self.numberings.functions.of(site.function)),
                file: format!("file{}.go", self.numberings.files.of(site.file)),
                line: pc,
            },
        }
    }
}
