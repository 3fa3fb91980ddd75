//! What an anonymized trace has in place of each private text and frame.
//!
//! Placeholders are numbered in order of first use. Nothing in one comes from the text that it stands for,
//! so a guess at that text cannot be checked against it.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;
use strum::EnumCount;

use super::allow_list::{self, StandardLibrary};

/// Log messages may all differ, so only this many texts are remembered. A later one gets a new number each
/// time that it occurs.
const MAX_NUMBERED_TEXTS: usize = 900_000;

/// What an event uses a text for, which is also the word in its placeholder. The same text in two roles
/// gets two unrelated placeholders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum TextRole {
    /// A reason or a label that the runtime chose.
    Reason,
    Task,
    Region,
    Category,
    Message,
}

/// A stack frame, whose function and file are of type `T`.
#[derive(Clone, Copy, Hash)]
pub struct CallSite<T> {
    pub pc: u64,
    pub function: T,
    pub file: T,
    pub line: u64,
}

/// Gives each distinct value the next number.
#[derive(Default)]
struct Numbering {
    by_hash: FxHashMap<u64, u64>,
    last: u64,
}

impl Numbering {
    fn of(&mut self, value: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        let hash = hasher.finish();
        self.by_hash.get(&hash).copied().unwrap_or_else(|| {
            self.last += 1;
            if self.by_hash.len() < MAX_NUMBERED_TEXTS {
                self.by_hash.insert(hash, self.last);
            }
            self.last
        })
    }
}

/// The numbers that placeholders have been given so far.
#[derive(Default)]
pub struct Numberings {
    texts: [Numbering; TextRole::COUNT],
    functions: Numbering,
    files: Numbering,
    sites: Numbering,
}

/// Replaces private texts and frames, and keeps public ones.
pub struct Placeholders {
    /// It must have learned from a generation's frames before any of them is replaced.
    pub library: StandardLibrary,
    pub numberings: Numberings,
}

impl Placeholders {
    /// `release` is the N of the header's `go 1.N`.
    pub fn new(release: u32, numberings: Numberings) -> Self {
        Self { library: StandardLibrary::new(release), numberings }
    }

    pub fn text(&mut self, role: TextRole, text: &[u8]) -> Cow<'static, str> {
        match allow_list::runtime_text(text) {
            _ if text.is_empty() => "".into(),
            Some(public) if role == TextRole::Reason => public.into(),
            _ => format!("{role}{}", self.numberings.texts[role as usize].of(text)).into(),
        }
    }

    /// Addresses and private line numbers would identify a build, so both become the number of the call
    /// site. That keeps call sites apart, which is all that Go's reader needs.
    pub fn site(&mut self, site: CallSite<&[u8]>) -> CallSite<String> {
        let pc = self.numberings.sites.of(site);
        match self.library.frame(site.function, site.file) {
            Some((function, file)) => CallSite { pc, function, file: file.into(), line: site.line },
            None if site.function.is_empty() => {
                CallSite { pc, function: String::new(), file: String::new(), line: 0 }
            }
            None => CallSite {
                pc,
                function: format!("main.fn{}", self.numberings.functions.of(site.function)),
                file: format!("file{}.go", self.numberings.files.of(site.file)),
                line: pc,
            },
        }
    }
}
