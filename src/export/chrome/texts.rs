//! The names of labels, tracks and places as JSON strings, so that each is looked up and escaped once.

use super::event::Escaped;
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{FastKey, FastMap, Label, StackId, Track};
use crate::report::json;

const MAX_CACHED: usize = 1 << 13;

/// What a text is the name of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Text {
    Label(Label),
    Track(Track),
    Place(StackId),
    /// One of our own, which needs no escapes.
    Word(&'static str),
}

impl Text {
    pub fn label_or(label: Label, word: &'static str) -> Self {
        if label.is_none() { Self::Word(word) } else { Self::Label(label) }
    }
}

impl FastKey for Text {
    #[inline(always)]
    fn bits(self) -> u64 {
        match self {
            Self::Label(label) => label.0.into(),
            Self::Track(track) => !track.bits(),
            Self::Place(stack) => u64::from(stack.0) << 32,
            Self::Word(_) => 0,
        }
    }
}

/// A cache of texts.
pub struct Texts<'a> {
    trace: &'a Trace,
    cached: FastMap<Text, Option<Vec<u8>>>,
}

impl<'a> Texts<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, cached: FastMap::default() }
    }

    #[inline(always)]
    pub fn get(&mut self, text: Text) -> Escaped<'_> {
        if let Text::Word(word) = text {
            return Escaped(word.as_bytes());
        }
        if self.cached.entries().len() == MAX_CACHED {
            self.clear();
        }
        Escaped(self.cached.entry(text).get_or_insert_with(|| escaped(&look_up(self.trace, text))))
    }

    #[cold]
    fn clear(&mut self) {
        self.cached = FastMap::default();
    }
}

fn escaped(text: &str) -> Vec<u8> {
    let mut quoted = Vec::new();
    json::string(&mut quoted, text);
    quoted[1..quoted.len() - 1].into()
}

#[cold]
fn look_up(trace: &Trace, text: Text) -> String {
    let symbols = trace.symbols();
    match text {
        Text::Label(label) => symbols.text(label).to_string(),
        Text::Track(track) => {
            let mut name = trace.track_name(track);
            // A track with no name of its own goes by its group's.
            if name.name.is_empty() {
                name.name = symbols.text(trace.tracks.facts(track).group).to_string();
            }
            name.to_string()
        }
        Text::Place(stack) => symbols.frame_text(words::telling_frame(trace, stack).unwrap_or_default()),
        Text::Word(word) => word.into(),
    }
}
