//! How the timeline was arranged, in terms that outlast reading the file again.

use rustc_hash::FxHashMap;

use super::Timeline;
use super::layout::{Depth, Spot};
use super::list::Bookmark;
use crate::analysis::lanes::Item;
use crate::engine::Trace;
use crate::tui::views::names;

/// Tracks are the same at each reading. Labels are not, so sections go by their names.
pub struct Keepsake {
    item: Option<Item>,
    /// Of the selected item or heading.
    section: Option<String>,
    spot: Spot,
    y: usize,
    pinned: Vec<Item>,
    related: Vec<Item>,
    folds: FxHashMap<String, bool>,
    depths: FxHashMap<Item, Depth>,
    filter: Option<String>,
    searched: String,
    as_clock: bool,
    shows_details: bool,
}

impl Timeline {
    pub fn keepsake(&self, trace: &Trace) -> Keepsake {
        Keepsake {
            item: self.selected_item(),
            section: self.position().map(|position| names::section(trace, self.list.section(position))),
            spot: self.layout.selected.unwrap_or_default(),
            y: self.layout.y,
            pinned: self.list.pinned().to_vec(),
            related: self.list.related().to_vec(),
            folds: self
                .list
                .folds()
                .map(|(section, folded)| (names::section(trace, section), folded))
                .collect(),
            depths: self.layout.depths.clone(),
            filter: self.list.filter().map(Into::into),
            searched: self.searched.clone(),
            as_clock: self.as_clock,
            shows_details: self.shows_details,
        }
    }

    pub fn restore(&mut self, kept: Keepsake, trace: &Trace) {
        let (mut heading, mut refolded) = (None, Vec::new());
        for (section, folded) in self.list.folds() {
            let name = names::section(trace, section);
            refolded
                .extend(kept.folds.get(&name).filter(|&&was| was != folded).map(|&was| (section.kind, was)));
            heading = heading.or((kept.section == Some(name)).then_some(section.kind));
        }
        self.rearrange(|list| {
            refolded.into_iter().for_each(|(kind, folded)| list.set_folded(kind, folded));
            kept.pinned.into_iter().for_each(|item| list.toggle_pin(item));
            list.set_related(kept.related);
            list.set_filter(kept.filter.map(|text| (text.clone(), list.outline().filtered(trace, &text))));
        });
        match (heading, kept.item) {
            (Some(kind), item) => self.layout.select(self.list.find(Some(Bookmark(kind, item)))),
            (None, Some(item)) => self.reveal(item),
            (None, None) => {}
        }
        self.layout.selected = self.position().map(|position| Spot { position, ..kept.spot });
        (self.layout.y, self.layout.depths, self.searched) = (kept.y, kept.depths, kept.searched);
        (self.as_clock, self.shows_details) = (kept.as_clock, kept.shows_details);
    }
}
