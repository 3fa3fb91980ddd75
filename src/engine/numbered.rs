//! Names that differ only in a final number, such as `ProfilerStep#4` and `ProfilerStep#5`. They are
//! one kind of work, so tables, flame graphs, diffs and findings take them as one name.

use crate::model::{Kind, Label, Symbols, Tally};

/// Fewer names than this may well be different things, such as `phase 1` and `phase 2`.
const MIN_NAMES: usize = 3;
/// After a `#` the number is a serial one, so two are enough.
const MIN_NAMES_WITH_SIGN: usize = 2;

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
        let texts = symbols.texts();
        let mut uses = vec![0u32; texts.count() as usize];
        for (key, stats) in tally.of_kinds(|kind| matches!(kind, Kind::Span | Kind::Task)) {
            let used = &mut uses[key.label.0 as usize];
            *used = used.saturating_add((stats.count() + stats.unfinished()).try_into().unwrap_or(u32::MAX));
        }
        let stem = |label: Label| {
            let name = texts.get(label);
            Some(name.trim_end_matches(|letter: char| letter.is_ascii_digit()))
                .filter(|it| it.len() < name.len())
        };
        // Those of one stem come side by side. A map of stems would take several times the memory.
        let used = (0..texts.count()).map(Label).filter(|label| uses[label.0 as usize] > 0);
        let mut labels: Vec<Label> = used.filter(|&label| stem(label).is_some()).collect();
        labels.sort_unstable_by_key(|&label| stem(label));
        let mut numbered = Self::default();
        for labels in labels.chunk_by(|&one, &next| stem(one) == stem(next)) {
            let stem = stem(labels[0]).unwrap_or_default();
            if labels.len() >= if stem.ends_with('#') { MIN_NAMES_WITH_SIGN } else { MIN_NAMES }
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
