//! Tasks, regions, calls and frames that took far longer than others of their name.

mod inside;

use rustc_hash::FxHashMap;

use super::rule::{Estimate, Rule};
use crate::analysis::findings::baseline;
use crate::analysis::findings::context::{COMMON, Context, by_length, usual};
use crate::analysis::findings::culprit::brief;
use crate::analysis::findings::draft::{COSTLY, Depth, Draft, NOTICEABLE, SEVERE};
use crate::analysis::findings::evidence::{self, Evidence};
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::words::{self, counted};
use crate::formats::names;
use crate::model::text::duration;
use crate::model::{Flags, Key, Kind, Label, Nanos, Purpose, Result, Span, Stats};

/// How many times the median, and the third quartile: a name whose lengths vary widely has no normal.
const FAR: (Nanos, Nanos) = (20, 10);
/// A frame is late from this many times the median, since each is due at the next refresh.
const FRAME_FAR: Nanos = 3;
/// It is `high` if so many threads were slow at once, for this long, among this many of the name.
const GRAVE: (usize, Nanos, u64) = (3, 2 * SEVERE, 100);

/// An unfinished span has no known length, and one that missed a deadline has a rule of its own.
const NOT_JUDGED: Flags = Flags::UNFINISHED.union(Flags::MISSED_DEADLINE);

/// The spans of one name, whatever number it ends in.
pub struct Slow {
    labels: Vec<Label>,
    /// The longest few, longest first.
    known: Vec<Span>,
    usual: Nanos,
    count: u64,
    is_frame: bool,
    has_baseline: bool,
}

/// The sums of one name.
#[derive(Default)]
struct Name {
    labels: Vec<Label>,
    known: Vec<Span>,
    lengths: Stats,
}

impl Rule for Slow {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let slow = names_with_long_spans(context)
            .into_iter()
            .filter_map(|(identity, name)| Self::new(context, identity, name));
        let mut slow: Vec<Self> = slow.collect();
        // Nested spans often have the same ends, and then the order of their candidates decides.
        slow.sort_by_cached_key(|slow| context.trace.symbols().text(slow.known[0].label));
        Ok(slow)
    }

    fn estimate(&self) -> Estimate {
        let harm = self.known[0].duration();
        let is_enough = harm >= SEVERE
            || (harm >= COSTLY && self.known.get(2).is_some_and(|third| third.duration() >= COSTLY));
        // A frame that is merely late comes before the calls that make it so.
        Estimate {
            severity: if is_enough { Severity::Medium } else { Severity::Low },
            harm: if self.is_frame { 4 * harm } else { harm },
        }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let first = self.known[0];
        let floor = (self.usual * if self.is_frame { FRAME_FAR } else { FAR.0 / 2 })
            .max(first.duration() / 4)
            .max(NOTICEABLE);
        let is_slow = |span: &Span| {
            span.kind == first.kind
                && span.duration() >= floor.min(first.duration())
                && !span.is_unfinished()
                && self.labels.binary_search(&span.label).is_ok()
        };
        let Some(slow) = evidence.slow(&self.known, is_slow)? else { return Ok(None) };
        let slowest = slow.crowd.longest();
        let mut draft = Draft::new(
            FindingKind::Slow,
            self.severity(context, &slow),
            slow.crowd.range(),
            self.title(context, &slow),
        );
        (draft.depth, draft.delay, draft.accounts_for) =
            (Depth::Symptom, slowest.duration(), 2 * slowest.duration());
        draft.show(slowest);
        slow.apply(context, &mut draft);
        inside::explain(context, &slow.window, &slowest, &mut draft);
        if self.is_frame {
            draft.depth = draft.depth.min(Depth::Call);
            draft.harm = draft.harm.saturating_mul(2);
        }
        Ok(Some(draft))
    }
}

impl Slow {
    fn new(context: &Context, identity: u64, mut name: Name) -> Option<Self> {
        name.known.sort_by_key(by_length);
        name.labels.sort_unstable();
        let longest = *name.known.first()?;
        let healthy = context
            .baseline
            .and_then(|baseline| baseline.lengths(identity))
            .filter(|stats| stats.count() >= COMMON);
        let normal = healthy.unwrap_or(&name.lengths);
        let usual = usual(normal)?;
        let least = match names::purpose(&context.trace.symbols().text(longest.label)) {
            // Without states, only its name tells a parked thread from a slow one.
            Purpose::Wait | Purpose::Sleep | Purpose::Poll | Purpose::Read => return None,
            Purpose::Frame => (usual.saturating_mul(FRAME_FAR).max(COSTLY), true),
            _ => (usual.saturating_mul(FAR.0).max(normal.quantile(0.75).saturating_mul(FAR.1)), false),
        };
        let ((least, is_frame), count, has_baseline) = (least, normal.count(), healthy.is_some());
        let Name { labels, known, .. } = name;
        (longest.duration() >= least).then_some(Self { labels, known, usual, count, is_frame, has_baseline })
    }

    fn severity(&self, context: &Context, slow: &evidence::Slow) -> Severity {
        let slowest = slow.crowd.longest();
        let mut threads: Vec<_> = slow.crowd.spans.iter().map(Span::thread).collect();
        threads.sort_unstable();
        threads.dedup();
        let has_states = context.trace.tracks.facts(slowest.thread()).has_states();
        if slow.is_throughout && !self.has_baseline && !self.is_frame {
            Severity::Low
        } else if threads.len() >= GRAVE.0
            && slowest.duration() >= GRAVE.1
            && self.count >= GRAVE.2
            && has_states
        {
            Severity::High
        } else if slowest.duration() >= SEVERE || slow.crowd.recurrence.harm() >= 4 * SEVERE {
            Severity::Medium
        } else {
            Severity::Low
        }
    }

    fn title(&self, context: &Context, slow: &evidence::Slow) -> String {
        let slowest = slow.crowd.longest();

        let is_alone = slow.crowd.spans.len() == 1;
        let name = brief(context.trace, if is_alone { context.trace.title(&slowest) } else { slowest.label });
        let name = if self.labels.len() > 1 { names::without_final_number(&name) } else { &name };
        let (time, usual) = (duration(slowest.duration()), duration(self.usual));
        let normal =
            if self.has_baseline { format!("{usual} in the baseline") } else { format!("the usual {usual}") };
        let noun = if self.is_frame {
            "frame".into()
        } else {
            format!("{name} {}", words::noun(context.trace, slowest.kind))
        };
        let place = if self.is_frame { format!(" in {name}") } else { String::new() };
        match slow.crowd.spans.len() as u64 {
            1 => format!("One {noun} took {time}{place}, against {normal}"),
            many => format!("{} took up to {time}{place}, against {normal}", counted(many, &noun)),
        }
    }
}

/// By their [`baseline::name`]. A trace may have a million names, so only those with a long span are summed.
fn names_with_long_spans(context: &Context) -> FxHashMap<u64, Name> {
    let (trace, is_named) = (context.trace, |key: &Key| matches!(key.kind, Kind::Span | Kind::Task));
    let (mut names, mut identities) = (FxHashMap::<u64, Name>::default(), FxHashMap::default());
    let mut has_numbers = false;
    for (key, stats) in context.tally.iter().filter(|(key, stats)| is_named(key) && stats.max() >= NOTICEABLE)
    {
        let identity = *identities
            .entry((key.kind, key.label))
            .or_insert_with(|| baseline::name(trace, key.kind, key.label));
        names
            .entry(identity)
            .or_default()
            .known
            .extend(stats.worst().iter().filter(|span| !span.flags.intersects(NOT_JUDGED)));
        let text = trace.symbols().text(key.label);
        has_numbers |= names::without_final_number(&text).len() < text.len();
    }
    for (key, stats) in trace.tally.iter().filter(|(key, _)| is_named(key)) {
        let numbered = || has_numbers.then(|| baseline::name(trace, key.kind, key.label));
        let identity = identities.get(&(key.kind, key.label)).copied().or_else(numbered);
        if let Some(name) = identity.and_then(|identity| names.get_mut(&identity)) {
            name.lengths.merge(stats);
            name.labels.push(key.label);
        }
    }
    names.values_mut().for_each(|name| name.labels.dedup());
    names
}
