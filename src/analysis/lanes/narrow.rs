//! Leaving out of an outline the lanes that a filter has no use for.

use rustc_hash::FxHashSet;

use super::lane::{Lane, StateSet, carrier_of, processor_of};
use super::outline::{Item, Outline, SectionKind};
use crate::engine::{Fold, Part, Trace};
use crate::model::{Progress, Result, Span, TrackSet};
use crate::query::{Filter, Needle, Query};

impl Outline {
    /// The lanes that have a span in a filtered trace. It takes a pass over all of the trace.
    pub fn with_spans(&self, trace: &Trace, progress: &Progress) -> Result<Self> {
        let items = trace.fold(trace.extent(), progress, ItemsWithSpans::default)?;
        Ok(self.only(trace, |_, item| items.contains(item)))
    }

    /// The lanes that have plain text in their id, name or group or, failing that, those that have a span
    /// which matches. `None` if there are none.
    pub fn matching(&self, trace: &Trace, query: &Query, progress: &Progress) -> Result<Option<Self>> {
        let named = query.as_text().map(|text| self.named(trace, &Needle::new(&text)));
        if let Some(named) = named.filter(|it| {
            it.0.iter().any(|section| !matches!(section.kind, SectionKind::Program | SectionKind::Input))
        }) {
            return Ok(Some(named));
        }
        let matching = self.with_spans(&Filter::new(trace, query).apply(trace), progress)?;
        Ok(Some(matching).filter(|matching| !matching.0.is_empty()))
    }

    /// The program's own lanes stay, to give the others their context.
    fn named(&self, trace: &Trace, needle: &Needle) -> Self {
        self.only(trace, |section, item| {
            section.kind == SectionKind::Program
                || needle.is_in(&trace.symbols().text(section.group()))
                || needle.is_in(&trace.track_name(item.track()).to_string())
        })
    }
}

#[derive(Default)]
struct ItemsWithSpans {
    lanes: FxHashSet<Lane>,
    tracks: TrackSet,
}

impl ItemsWithSpans {
    fn contains(&self, item: Item) -> bool {
        match item {
            Item::Lane(lane) => self.lanes.contains(&lane),
            Item::Track(track) => self.tracks.contains(track),
        }
    }
}

impl Fold for ItemsWithSpans {
    fn add(&mut self, _: Part, spans: &[Span]) {
        for span in spans {
            match Item::of(span) {
                Item::Lane(lane) => drop(self.lanes.insert(lane)),
                Item::Track(track) => self.tracks.insert(track),
            }
            if span.kind.is_state() {
                let sets = StateSet::EACH.into_iter().filter(|states| states.contains(span.kind));
                self.lanes.extend(sets.map(|states| Lane::StateCount(span.track.input(), states)));
                processor_of(span).into_iter().chain(carrier_of(span)).for_each(|it| self.tracks.insert(it));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.lanes.extend(other.lanes);
        self.tracks.merge(other.tracks);
    }
}
