//! The names of labels, tracks and places as JSON strings, so that each is looked up and escaped once.

use rustc_hash::FxHashMap;

use super::event::Quoted;
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{Label, StackId, Track};
use crate::report::json;

const MAX_CACHED: usize = 1 << 13;

/// What a text is the name of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Text {
    Label(Label),
    Track(Track),
    Place(StackId),
    Word(&'static str),
}

impl Text {
    pub fn label_or(label: Label, word: &'static str) -> Self {
        if label.is_none() { Self::Word(word) } else { Self::Label(label) }
    }
}

/// A cache of texts.
pub struct Texts<'a> {
    trace: &'a Trace,
    cached: FxHashMap<Text, Vec<u8>>,
}

impl<'a> Texts<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, cached: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&mut self, text: Text) -> Quoted<'_> {
        if self.cached.len() == MAX_CACHED {
            self.cached.clear();
        }
        Quoted(self.cached.entry(text).or_insert_with(|| quoted(&look_up(self.trace, text))))
    }
}

pub fn quoted(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len() + 2);
    json::string(&mut bytes, text);
    bytes
}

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
