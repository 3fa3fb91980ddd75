//! Tasks, regions, calls and frames that took far longer than others of their name.

mod inside;

use std::borrow::Cow;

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
use crate::model::{CompactSort, Flags, Key, Kind, Label, Nanos, Purpose, Result, Span, Stats};

/// How many times the median, and the third quartile: a name whose lengths vary widely has no normal.
const FAR: (Nanos, Nanos) = (20, 10);
/// A frame is late from this many times the median, since each is due at the next refresh.
const FRAME_FAR: Nanos = 3;
/// It is `high` if so many threads were slow at once, for this long, among this many of the name.
const GRAVE: (usize, Nanos, u64) = (3, 2 * SEVERE, 100);

/// How many of a name's longest spans are kept from the overview.
const MAX_KNOWN: usize = 64;
/// An unfinished span has no known length, and one that missed a deadline has a rule of its own.
const NOT_JUDGED: Flags = Flags::UNFINISHED.union(Flags::MISSED_DEADLINE);

/// The spans of one name, whatever number it ends in.
pub struct Slow {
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
    known: Vec<Span>,
    lengths: Stats,
}

impl Rule for Slow {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let slow = names_with_long_spans(context).into_values().filter_map(|name| Self::new(context, name));
        let mut slow: Vec<Self> = slow.collect();
        // Nested spans often have the same ends, and then the order of their candidates decides.
        slow.compact_sort_by_cached_key(|slow| context.trace.symbols().text(slow.known[0].label));
        Ok(slow)
    }

    fn estimate(&self) -> Estimate {
        let harm = self.known[0].duration();
        let is_enough = harm >= SEVERE
            || (harm >= COSTLY && self.known.get(2).is_some_and(|third| third.duration() >= COSTLY));
        // A frame that is merely late comes before the calls that make it so.
        Estimate {
            severity: if is_enough { Severity::Medium } else { Severity::Low },
            harm: if self.is_frame { harm.saturating_mul(4) } else { harm },
        }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let first = self.known[0];
        let floor = self
            .usual
            .saturating_mul(if self.is_frame { FRAME_FAR } else { FAR.0 / 2 })
            .max(first.duration() / 4)
            .max(NOTICEABLE);
        let name = |span: &Span| context.trace.numbered_names().common(span.label);
        let is_slow = |span: &Span| {
            span.kind == first.kind
                && span.duration() >= floor.min(first.duration())
                && !span.is_unfinished()
                && name(span) == name(&first)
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
    fn new(context: &Context, mut name: Name) -> Option<Self> {
        name.known.compact_sort_by_key(by_length);
        let longest = *name.known.first()?;
        let identity = baseline::name(context.trace, longest.kind, longest.label);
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

        (longest.duration() >= least).then_some(Self {
            known: name.known,
            usual,
            count,
            is_frame,
            has_baseline,
        })
    }

    fn severity(&self, context: &Context, slow: &evidence::Slow) -> Severity {
        let slowest = slow.crowd.longest();
        let mut threads: Vec<_> = slow.crowd.spans.iter().map(Span::thread).collect();
        threads.sort_unstable();
        threads.dedup();
        let is_one_stall = context.is_throughout(slowest.range());
        let has_states = context.trace.tracks.facts(slowest.thread()).has_states();
        if slow.is_throughout && !is_one_stall && !self.has_baseline && !self.is_frame {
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

        let common = context.trace.numbered_names().common(slowest.label);
        let is_alone = slow.crowd.spans.len() == 1 && common == slowest.label;
        let name = brief(context.trace, if is_alone { context.trace.title(&slowest) } else { common });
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
            1 if let times @ 2.. = slow.crowd.recurrence.count() => {
                format!("One {noun} took {time}{place}, against {normal}, the worst of {times} such delays")
            }
            1 => format!("One {noun} took {time}{place}, against {normal}"),
            many => format!("{} took up to {time}{place}, against {normal}", counted(many, &noun)),
        }
    }
}

/// By kind and common name. A trace may have a million names, so they are counted first, and only those that
/// have a long span and enough others to compare it with are summed.
fn names_with_long_spans(context: &Context) -> FxHashMap<(Kind, Label), Name> {
    let name = |key: Key| (key.kind, context.trace.numbered_names().common(key.label));
    let is_long = |(key, stats): &(Key, Cow<Stats>)| {
        matches!(key.kind, Kind::Span | Kind::Task) && stats.max() >= NOTICEABLE
    };
    let long = || context.tally.iter().filter(is_long);
    let mut counts = FxHashMap::<_, u64>::default();
    long().for_each(|(key, _)| *counts.entry(name(key)).or_default() = 0);
    for (key, stats) in context.trace.tally.iter() {
        counts.get_mut(&name(key)).into_iter().for_each(|count| *count += stats.count());
    }
    let mut names = FxHashMap::<_, Name>::default();
    for (key, stats) in long().filter(|&(key, _)| counts[&name(key)] >= COMMON || context.baseline.is_some())
    {
        let judged = stats.worst().iter().filter(|span| !span.flags.intersects(NOT_JUDGED));
        let known = &mut names.entry(name(key)).or_default().known;
        known.extend(judged);
        if known.len() > 2 * MAX_KNOWN {
            known.compact_sort_by_key(by_length);
            known.truncate(MAX_KNOWN);
        }
    }
    for (key, stats) in context.trace.tally.iter() {
        names.get_mut(&name(key)).into_iter().for_each(|name| name.lengths.merge(&stats));
    }
    names
}
