//! Names that differ only in a final number, such as `ProfilerStep#4` and `ProfilerStep#5`. They are
//! one kind of work, so tables, flame graphs, diffs and findings take them as one name.

use rustc_hash::FxHashMap;

use crate::model::{Kind, Label, Symbols, Tally};

/// Fewer names than this may well be different things, such as `phase 1` and `phase 2`.
const MIN_NAMES: usize = 3;

/// For each numbered name, the name that it shares with the others: `ProfilerStep#N`.
#[derive(Default)]
pub struct NumberedNames {
    /// The shared name, indexed by label. It is [`Label::NONE`] for a name that is not numbered.
    common: Vec<Label>,
}

impl NumberedNames {
    /// Finds the numbered names. A final number is taken for a sequence number only if each name is used no
    /// more often than there are inputs.
    pub(super) fn find(tally: &Tally, symbols: &Symbols, inputs: usize) -> Self {
        let mut uses = vec![0u32; symbols.label_count() as usize];
        for (key, stats) in tally.iter().filter(|(key, _)| matches!(key.kind, Kind::Span | Kind::Task)) {
            let used = &mut uses[key.label.0 as usize];
            *used = used.saturating_add((stats.count() + stats.unfinished()).try_into().unwrap_or(u32::MAX));
        }
        let mut by_stem = FxHashMap::<Box<str>, Vec<Label>>::default();
        for label in (0..uses.len() as u32).map(Label).filter(|label| uses[label.0 as usize] > 0) {
            let name = symbols.text(label);
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            match by_stem.get_mut(stem) {
                _ if stem.len() == name.len() => {}
                Some(labels) => labels.push(label),
                None => drop(by_stem.insert(stem.into(), vec![label])),
            }
        }
        let mut numbered = Self::default();
        for (stem, labels) in by_stem {
            if labels.len() >= MIN_NAMES
                && labels.iter().all(|label| uses[label.0 as usize] as usize <= inputs)
            {
                numbered.common.resize(uses.len(), Label::NONE);
                let common = symbols.label(&format!("{stem}N"));
                labels.iter().for_each(|label| numbered.common[label.0 as usize] = common);
            }
        }
        numbered
    }

    /// The name that a span with this label is counted under. For most that is the label itself.
    #[inline]
    pub fn common(&self, label: Label) -> Label {
        self.common.get(label.0 as usize).map_or(label, |common| common.or(label))
    }
}
