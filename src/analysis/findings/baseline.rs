//! What is normal in a healthy trace, for judging one whose trouble lasts from start to end.
//!
//! The two traces share no handles, and may be of different builds. So places and spans are matched by
//! the names of their functions, without files and lines.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::draft::Draft;
use super::finding::{FindingKind, Severity};
use crate::analysis::requests::Places;
use crate::engine::Trace;
use crate::model::{FrameRole, Kind, Label, Span, Stats};

/// Trouble that the baseline has too is news only if it does this many times the harm.
const WORSE: f64 = 3.0;

/// The lengths of waits and spans in a healthy trace, and what stood out even there.
pub struct Baseline {
    lengths: FxHashMap<u64, Stats>,
    /// The harm per nanosecond of trace, by kind and culprit.
    troubles: FxHashMap<(FindingKind, Option<String>), f64>,
}

impl Baseline {
    pub(super) fn new(trace: &Trace, places: &Places, drafts: &[Draft]) -> Self {
        let mut lengths = FxHashMap::<u64, Stats>::default();
        for place in places.all().iter().filter(|place| place.wait.is_in_work()) {
            lengths.entry(site(trace, &place.longest)).or_default().merge(&place.stats);
        }
        for (key, stats) in trace.tally.iter().filter(|(key, _)| matches!(key.kind, Kind::Span | Kind::Task))
        {
            lengths.entry(name(trace, key.kind, key.label)).or_default().merge(&stats);
        }
        let mut troubles = FxHashMap::default();
        for draft in drafts.iter().filter(|draft| draft.severity > Severity::Low) {
            *troubles.entry(trouble(trace, draft)).or_default() += harm_rate(trace, draft);
        }
        Self { lengths, troubles }
    }

    /// The healthy lengths for a [`site`] or a [`name`].
    pub(super) fn lengths(&self, identity: u64) -> Option<&Stats> {
        self.lengths.get(&identity)
    }

    /// Lowers what is no worse than in the healthy trace.
    pub(super) fn discount(&self, trace: &Trace, draft: &mut Draft) {
        let normal = self.troubles.get(&trouble(trace, draft));
        if normal.is_some_and(|normal| harm_rate(trace, draft) < WORSE * normal) {
            draft.at_most(Severity::Low);
            draft.detail("The baseline has about as much of this.");
        }
    }
}

/// Identifies what a wait is for, and the function of the program's own that waits, whoever called that.
pub fn site(trace: &Trace, wait: &Span) -> u64 {
    let symbols = trace.symbols();
    let frames = symbols.frames(wait.stack);
    let own = frames.iter().position(|frame| frame.role == FrameRole::Own);
    let inner = frames[..own.map_or(frames.len(), |own| own + 1)].iter();
    let functions =
        inner.filter(|frame| frame.role < FrameRole::Runtime).map(|frame| symbols.text(frame.function));
    hash((wait.kind, symbols.text(wait.label), functions.collect::<Vec<_>>()))
}

/// Identifies the spans of one name, whatever number it ends in.
pub fn name(trace: &Trace, kind: Kind, label: Label) -> u64 {
    hash((kind, trace.symbols().text(trace.numbered_names().common(label))))
}

fn hash(identity: impl Hash) -> u64 {
    FxBuildHasher.hash_one(identity)
}

fn trouble(trace: &Trace, draft: &Draft) -> (FindingKind, Option<String>) {
    (draft.kind, draft.culprit.map(|culprit| culprit.lasting_name(trace)))
}

fn harm_rate(trace: &Trace, draft: &Draft) -> f64 {
    draft.harm as f64 / trace.covered.duration().max(1) as f64
}
