//! The title line: the file, its warnings, the scope and the tabs.

use std::ops::Range;

use super::action::Action;
use super::canvas::{self, Canvas};
use crate::analysis::words;
use crate::engine::Inputs;
use crate::model::text;
use crate::report::theme;

/// The columns that are kept for the file's name before the tabs get theirs.
const NAME_ROOM: usize = 24;
/// The fewest columns that the name is cut to, to make room for the count of warnings.
const MIN_NAME: usize = 4;
/// The fewest columns that a scope leaves for the name.
const NAME_ROOM_BESIDE_SCOPE: usize = 14;

/// The right part of the title line: the scope's filter, if there is one, and the tabs.
#[derive(Default)]
pub struct Tabs {
    pub titles: Vec<String>,
    pub shown: usize,
    pub scope: String,
    /// Whether the scope applies to the shown tab.
    pub obeys_scope: bool,
}

impl Tabs {
    /// Each tab's text and columns. Where they do not fit, only the shown one keeps its title.
    pub fn place(&self, width: usize) -> Vec<(String, Range<usize>)> {
        let labels = |all: bool| {
            let label = |(tab, title)| {
                if all || tab == self.shown {
                    format!(" {} {title} ", tab + 1)
                } else {
                    format!(" {} ", tab + 1)
                }
            };
            self.titles.iter().enumerate().map(label).collect::<Vec<_>>()
        };
        let length = |labels: &[String]| labels.iter().map(String::len).sum::<usize>();
        let choices =
            [(labels(true), NAME_ROOM + canvas::width(&self.scope_label())), (labels(false), NAME_ROOM)];
        let fitting = choices.into_iter().find(|(labels, beside)| length(labels) + beside <= width);
        let labels = fitting.unwrap_or_default().0;
        let mut x = width - length(&labels);
        let place = |label: String| {
            x += label.len();
            let columns = x - label.len()..x;
            (label, columns)
        };
        labels.into_iter().map(place).collect()
    }

    fn scope_label(&self) -> String {
        if self.scope.is_empty() {
            String::new()
        } else {
            format!(" {} {} ", Action::SetScope.key(), self.scope)
        }
    }

    /// Returns how many columns are left for the rest of the line.
    fn draw(&self, canvas: &mut Canvas) -> usize {
        let placed = self.place(canvas.width());
        for (tab, (label, columns)) in placed.iter().enumerate() {
            canvas.text(
                columns.start,
                0,
                label,
                if tab == self.shown { theme::SELECTED } else { theme::DIM },
            );
        }
        let end = placed.first().map_or(canvas.width(), |(_, columns)| columns.start - 1);
        if self.scope.is_empty() {
            return end;
        }
        let (label, style) = (self.scope_label(), if self.obeys_scope { theme::MATCH } else { theme::DIM });
        let start = end.saturating_sub(canvas::width(&label)).max(NAME_ROOM_BESIDE_SCOPE.min(end / 2));
        canvas.area(0, 0, end, 1).text(start, 0, &label, style);
        start.saturating_sub(1)
    }
}

pub fn draw(canvas: &mut Canvas, name: &str, inputs: Option<&Inputs>, warnings: usize, tabs: &Tabs) {
    let width = tabs.draw(canvas);
    let mut room = canvas.area(0, 0, width, 1);
    let mut facts = Vec::new();
    let mut name_end = room.width();
    if warnings > 0 {
        let warned = format!(" {} ({})", words::counted(warnings as u64, "warning"), Action::About.key());
        // That the file is damaged matters more than the end of its name.
        name_end = name_end.checked_sub(warned.len() + 1).filter(|&end| end >= MIN_NAME).unwrap_or(name_end);
        facts.push((warned, theme::WARNING));
    }
    let mut x = room.area(0, 0, name_end, 1).text(1, 0, name, theme::STRONG) + 1;
    if let Some(Inputs { meta, files, .. }) = inputs {
        facts.push((format!("{} {}", if warnings > 0 { " ·" } else { "" }, meta.title), theme::DIM));
        facts.push((format!(" · {}", text::duration(meta.duration)), theme::DIM));
        facts.push((
            format!(" · {}", text::size(files.iter().map(|file| file.source.bytes().len() as u64).sum())),
            theme::DIM,
        ));
    }
    for (fact, style) in facts {
        if x + canvas::width(&fact) > room.width() {
            break;
        }
        x = room.text(x, 0, &fact, style);
    }
}
