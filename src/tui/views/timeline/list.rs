//! The list of lanes: its sections, what is folded, pinned and filtered, and how to step through
//! it. Nothing is kept for each row, so a million goroutines cost no more to show than ten.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::analysis::lanes::{Item, Outline, Section, SectionId, SectionKind};
use crate::model::InputId;
use crate::query::Query;
use crate::tui::context::Context;

const PINNED: usize = 0;
/// A section with more items than this starts folded, unless it is the only group of threads or
/// fewer items than this would be left to see.
const MAX_UNFOLDED: usize = 16;
/// With more inputs than this, each starts folded.
const MAX_UNFOLDED_INPUTS: usize = 8;
pub const MAX_RELATED: usize = 12;

/// An item or a heading, by its indices. It is valid until the list changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub section: usize,
    /// `None` on the section's heading.
    pub index: Option<usize>,
}

/// An item or a heading, in terms that stay valid when the list changes.
#[derive(Clone, Copy, Debug)]
pub struct Bookmark(pub SectionId, pub Option<Item>);

/// The sections in order: pinned lanes, the program's, the related ones, and the rest of the outline.
#[derive(Default)]
pub struct LaneList {
    outline: Arc<Outline>,
    /// The lanes that have a span in the scope, if there is one and they are known.
    in_scope: Option<Arc<Outline>>,
    /// The lane filter, and which of those lanes it matches.
    filter: Option<(Query, Outline)>,
    pinned: Vec<Item>,
    related: Vec<Item>,
    sections: Vec<Section>,
    /// The folded sections. The value is true if a section was folded by default, in which case a filter
    /// or a scope opens it.
    folded: FxHashMap<SectionId, bool>,
}

impl LaneList {
    pub fn new(outline: Outline) -> Self {
        let inputs = || outline.0.chunk_by(|one, next| one.input == next.input);
        let has_many = inputs().count() > MAX_UNFOLDED_INPUTS;
        let headings = outline.0.iter().filter(|section| has_many && section.kind == SectionKind::Input);
        let folded =
            inputs().flat_map(folded_at_first).chain(headings).map(|section| (section.id(), true)).collect();
        let mut list = Self { outline: Arc::new(outline), folded, ..Self::default() };
        list.arrange();
        list
    }

    /// The lanes of the scope, before the filter.
    pub fn outline(&self) -> &Arc<Outline> {
        self.in_scope.as_ref().unwrap_or(&self.outline)
    }

    pub fn section(&self, position: Position) -> &Section {
        &self.sections[position.section]
    }

    pub fn item(&self, position: Position) -> Option<Item> {
        position.index.map(|index| self.section(position).item(index))
    }

    /// A group of one item is shown as just that item.
    pub fn has_heading(&self, section: &Section) -> bool {
        match section.kind {
            SectionKind::Pinned | SectionKind::Program => false,
            SectionKind::Threads(_) | SectionKind::Tasks(_) | SectionKind::Counters(_) => section.len() > 1,
            SectionKind::Input => true,
            _ => !section.is_empty(),
        }
    }

    pub fn is_folded(&self, section: &Section) -> bool {
        self.has_heading(section) && self.is_set_folded(section.id())
    }

    /// Each section that can be folded, and whether it is when no filter opens it.
    pub fn folds(&self) -> impl Iterator<Item = (&Section, bool)> {
        let foldable = self.outline.0.iter().filter(|section| self.has_heading(section));
        foldable.map(|section| (section, self.folded.contains_key(&section.id())))
    }

    pub fn set_folded(&mut self, id: SectionId, folded: bool) {
        _ = if folded { self.folded.insert(id, false) } else { self.folded.remove(&id) };
    }

    /// Unfolds the section of a position, and its input.
    pub fn unfold(&mut self, position: Position) {
        let section = &self.sections[position.section];
        self.folded.remove(&section.id());
        if self.is_hidden(section) {
            self.folded.remove(&(section.input, SectionKind::Input));
        }
    }

    /// The section that Space folds from a position: its own or, if that has no heading, its input's.
    pub fn heading_over(&self, position: Position) -> Option<Position> {
        let own = self.section(position);
        let is_over = |section: &Section| section.id() == (own.input, SectionKind::Input);
        let section = match self.has_heading(own) {
            true => position.section,
            false => self.sections[..position.section].iter().rposition(is_over)?,
        };
        Some(Position { section, index: None })
    }

    /// Folds every group if any is open, and otherwise opens them all, and every input.
    pub fn toggle_all(&mut self) {
        let groups = || self.sections.iter().filter(|section| section.kind != SectionKind::Input);
        let any_open = groups().any(|section| self.has_heading(section) && self.shows_items(section));
        let folded: Vec<_> = groups().map(|section| (section.id(), false)).collect();
        if any_open { self.folded.extend(folded) } else { self.folded.clear() }
    }

    pub fn has_scope(&self) -> bool {
        self.in_scope.is_some()
    }

    /// It also clears the filter, which was applied to the lanes of the scope before.
    pub fn set_in_scope(&mut self, in_scope: Option<Arc<Outline>>) {
        self.in_scope = in_scope;
        self.set_filter(None);
    }

    pub fn filter(&self) -> Option<&Query> {
        self.filter.as_ref().map(|(query, _)| query)
    }

    pub fn set_filter(&mut self, filter: Option<(Query, Outline)>) {
        self.filter = filter;
        self.arrange();
    }

    pub fn pinned(&self) -> &[Item] {
        &self.pinned
    }

    pub fn pinned_positions(&self) -> impl Iterator<Item = Position> + use<> {
        (0..self.pinned.len()).map(|index| Position { section: PINNED, index: Some(index) })
    }

    pub fn toggle_pin(&mut self, item: Item) {
        match self.pinned.iter().position(|pinned| *pinned == item) {
            Some(index) => drop(self.pinned.remove(index)),
            None => self.pinned.push(item),
        }
        self.arrange();
    }

    pub fn related(&self) -> &[Item] {
        &self.related
    }

    pub fn set_related(&mut self, items: impl IntoIterator<Item = Item>) {
        self.related.clear();
        for item in items {
            if !self.related.contains(&item) && self.related.len() < MAX_RELATED {
                self.related.push(item);
            }
        }
        self.folded.remove(&(InputId::FIRST, SectionKind::Related));
        self.arrange();
    }

    pub fn bookmark(&self, position: Position) -> Option<Bookmark> {
        Some(Bookmark(self.sections.get(position.section)?.id(), self.item(position)))
    }

    /// Finds the bookmarked item, or else its heading, or else the top of the list.
    pub fn find(&self, bookmark: Option<Bookmark>) -> Option<Position> {
        let found = bookmark.and_then(|Bookmark(id, item)| {
            let section = self.sections.iter().position(|section| section.id() == id)?;
            let members = &self.sections[section];
            let index = item.and_then(|item| members.index_of(item)).filter(|_| self.shows_items(members));
            let elsewhere =
                || self.locate(item?).filter(|&position| self.shows_items(self.section(position)));
            index
                .map(|index| Position { section, index: Some(index) })
                .or_else(elsewhere)
                .or(self.top_of(section))
        });
        found.or_else(|| self.first())
    }

    /// Where an item is first listed.
    pub fn locate(&self, item: Item) -> Option<Position> {
        let within = |(section, members): (usize, &Section)| {
            Some(Position { section, index: Some(members.index_of(item)?) })
        };
        self.sections.iter().enumerate().find_map(within)
    }

    pub fn locate_section(&self, kind: SectionKind) -> Option<Position> {
        self.start_of(self.sections.iter().position(|section| section.kind == kind)?)
    }

    pub fn first(&self) -> Option<Position> {
        (0..self.sections.len()).find_map(|section| self.top_of(section))
    }

    /// The start of the next section, or going up, of this one or the one before.
    pub fn section_beside(&self, position: Position, down: bool) -> Option<Position> {
        let mut tops = (0..self.sections.len()).filter_map(|section| self.top_of(section));
        if down { tops.find(|top| *top > position) } else { tops.rfind(|top| *top < position) }
    }

    /// The positions after `from`, or before it, nearest first. With `None` it starts at the far end. Of a
    /// large group, only the threads that exist in the visible range are listed.
    pub fn walk<'a>(
        &'a self,
        from: Option<Position>,
        down: bool,
        Context { trace, viewport, .. }: &'a Context,
    ) -> Box<dyn Iterator<Item = Position> + 'a> {
        // A section's heading is its slot 0, and its items follow.
        let slots = move |section: usize| {
            let members = &self.sections[section];
            let items = if self.is_folded(members) { 0 } else { members.len() };
            let end = if self.is_hidden(members) { 0 } else { items + 1 };
            let mut slots = usize::from(!self.has_heading(members))..end;
            if let Some(from) = from.filter(|from| from.section == section) {
                let slot = from.index.map_or(0, |index| index + 1);
                slots = if down { slot + 1..slots.end } else { slots.start..slot.min(slots.end) };
            }
            let indices = slots.start.saturating_sub(1)..slots.end.saturating_sub(1);
            let listed = members.listed_in(trace, indices, viewport.visible()).map(Some);
            slots
                .contains(&0)
                .then_some(None)
                .into_iter()
                .chain(listed)
                .map(move |index| Position { section, index })
        };
        match down {
            true => Box::new((from.map_or(0, |from| from.section)..self.sections.len()).flat_map(slots)),
            false => {
                Box::new((0..from.map_or(self.sections.len(), |from| from.section + 1)).flat_map(slots).rev())
            }
        }
    }

    /// The first item that is not folded away or, failing that, the top of the list.
    pub fn first_item(&self) -> Option<Position> {
        let section = self.sections.iter().position(|section| !section.is_empty());
        let open = section.filter(|&section| self.shows_items(&self.sections[section]));
        open.map(|section| Position { section, index: Some(0) }).or(self.first())
    }

    /// Whether it lies in an input that is folded.
    fn is_hidden(&self, section: &Section) -> bool {
        !matches!(section.kind, SectionKind::Pinned | SectionKind::Related | SectionKind::Input)
            && self.is_set_folded((section.input, SectionKind::Input))
    }

    fn shows_items(&self, section: &Section) -> bool {
        !self.is_folded(section) && !self.is_hidden(section)
    }

    fn is_set_folded(&self, id: SectionId) -> bool {
        self.folded
            .get(&id)
            .is_some_and(|&by_default| !by_default || self.filter.is_none() && !self.has_scope())
    }

    fn top_of(&self, section: usize) -> Option<Position> {
        self.start_of(section).filter(|_| !self.is_hidden(&self.sections[section]))
    }

    fn start_of(&self, section: usize) -> Option<Position> {
        let members = &self.sections[section];
        (!members.is_empty() || members.kind == SectionKind::Input)
            .then(|| Position { section, index: (!self.has_heading(members)).then_some(0) })
    }

    fn arrange(&mut self) {
        let in_scope = Arc::clone(self.outline());
        let outline = self.filter.as_ref().map_or(&*in_scope, |(_, outline)| outline);
        let program = outline.0.iter().take_while(|section| section.kind == SectionKind::Program).count();
        self.sections = vec![Section::of_items(SectionKind::Pinned, self.pinned.clone())];
        self.sections.extend_from_slice(&outline.0[..program]);
        self.sections.push(Section::of_items(SectionKind::Related, self.related.clone()));
        self.sections.extend_from_slice(&outline.0[program..]);
    }
}

/// `sections` are those of one input.
fn folded_at_first(sections: &[Section]) -> impl Iterator<Item = &Section> {
    let is_threads =
        |section: &Section| matches!(section.kind, SectionKind::Threads(_)) && !section.is_background;
    let groups = sections.iter().filter(|section| is_threads(section)).count();
    let is_long =
        move |section: &Section| section.len() > MAX_UNFOLDED && !(is_threads(section) && groups == 1);
    let lines = |section: &Section| if section.is_background || is_long(section) { 1 } else { section.len() };
    let mut listed: usize = sections.iter().map(lines).sum();
    sections.iter().filter(move |section| {
        let is_needed = is_long(section) && !section.is_background && listed < MAX_UNFOLDED;
        listed += if is_needed { section.len() } else { 0 };
        section.is_background || is_long(section) && !is_needed
    })
}
