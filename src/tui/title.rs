//! The title line: the file, its warnings and the tabs.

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

/// Each tab's text and columns. Where they do not fit, only the shown one keeps its title.
pub fn tabs(titles: &[String], shown: usize, width: usize) -> Vec<(String, Range<usize>)> {
    let labels = |all: bool| {
        let label = |(tab, title)| {
            if all || tab == shown { format!(" {} {title} ", tab + 1) } else { format!(" {} ", tab + 1) }
        };
        titles.iter().enumerate().map(label).collect::<Vec<_>>()
    };
    let length = |labels: &[String]| labels.iter().map(String::len).sum::<usize>();
    let fitting =
        [labels(true), labels(false)].into_iter().find(|labels| length(labels) + NAME_ROOM <= width);
    let labels = fitting.unwrap_or_default();
    let mut x = width - length(&labels);
    let place = |label: String| {
        x += label.len();
        let columns = x - label.len()..x;
        (label, columns)
    };
    labels.into_iter().map(place).collect()
}

/// Draws the title line. `tabs` holds their titles and the index of the shown one.
pub fn draw(
    canvas: &mut Canvas,
    name: &str,
    inputs: Option<&Inputs>,
    warnings: usize,
    tabs: (&[String], usize),
) {
    let placed = self::tabs(tabs.0, tabs.1, canvas.width());
    for (tab, (label, columns)) in placed.iter().enumerate() {
        canvas.text(columns.start, 0, label, if tab == tabs.1 { theme::SELECTED } else { theme::DIM });
    }
    let mut room = canvas.area(0, 0, placed.first().map_or(usize::MAX, |(_, columns)| columns.start - 1), 1);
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
