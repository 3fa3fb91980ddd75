//! The menu of arguments and fields to group by, each with a value as an example.

use std::sync::Arc;

use crate::analysis::tables::Subset;
use crate::engine::Trace;
use crate::model::{CompactSort, Span};
use crate::query::{self, Field, Grouping};
use crate::report::theme;
use crate::tui::action::{Action, Hint};
use crate::tui::canvas::{self, Canvas, Size};
use crate::tui::context::Context;
use crate::tui::jobs::Job;
use crate::tui::page;
use crate::tui::scroll::Scroll;
use crate::tui::view::View;
use crate::tui::views::{arguments, names, widgets};

/// Room for the mark of the selected line.
const INDENT: usize = 2;
const MAX_KEY_WIDTH: usize = 30;
const WIDTH: usize = 76;

/// What some spans could be grouped by.
pub struct GroupMenu {
    title: String,
    /// The spans that are to be grouped.
    pub subset: Subset,
    /// A few of them, whose arguments are offered.
    examples: Vec<Span>,
    choices: Job<(), Vec<(Field, String)>>,
    scroll: Scroll,
}

impl GroupMenu {
    pub fn new(title: String, subset: Subset, examples: Vec<Span>) -> Self {
        Self { title, subset, examples, choices: Job::default(), scroll: Scroll::default() }
    }

    pub fn chosen(&self) -> Option<Field> {
        self.choices().get(self.scroll.selected).map(|(field, _)| field.clone())
    }

    fn choices(&self) -> &[(Field, String)] {
        self.choices.latest().map_or(&[], Vec::as_slice)
    }
}

/// The fields that the examples have, with a value of each. Those that tell the examples apart come first,
/// arguments before the rest, and ids last since they would make a row for each span.
fn choices(trace: &Trace, examples: &[Span]) -> Vec<(Field, String)> {
    use Field::*;
    let keys = query::keys_of(trace, examples).into_iter().map(Argument);
    let input = (trace.inputs.list().len() > 1).then_some(Input);
    let fields = Grouping(keys.chain(input).chain([Name, Thread, Group, Frame, Cpu, Kind]).collect());
    let values: Vec<_> = examples.iter().map(|span| fields.values(trace, span)).collect();
    let choice = |(index, field): (usize, Field)| {
        let example = values.iter().find_map(|values| values[index].clone())?;
        let is_constant = values.iter().all(|values| values[index].as_ref() == Some(&example));
        let is_id = matches!(&field, Argument(key) if arguments::is_id(key));
        Some(((is_id, is_constant), (field, example)))
    };
    let mut ranked: Vec<_> = fields.0.into_iter().enumerate().filter_map(choice).collect();
    ranked.compact_sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, choice)| choice).collect()
}

impl View for GroupMenu {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn hints(&self) -> &'static [Hint] {
        &[
            (&[Action::Down, Action::Up], "move"),
            (&[Action::Enter], "group by it"),
            (&[Action::Escape], "close"),
        ]
    }

    fn wanted_size(&self) -> Size {
        Size { width: WIDTH, height: self.choices().len().max(1) }
    }

    /// `size` is the most room that it can get.
    fn update(&mut self, size: Size, context: &mut Context) {
        let (trace, examples) = (Arc::clone(&context.trace), self.examples.clone());
        self.choices.request(&context.jobs, "listing the keys", (), move |_| Ok(choices(&trace, &examples)));
        self.scroll.fit(self.choices().len(), size.height);
    }

    fn handle(&mut self, action: Action, _: &mut Context) {
        self.scroll.handle(action);
    }

    fn draw(&self, canvas: &mut Canvas, _: &Context) {
        let widest = self.choices().iter().map(|(field, _)| canvas::width(&field.to_string())).max();
        let key_width = widest.unwrap_or(0).min(MAX_KEY_WIDTH);
        for (y, index) in self.scroll.visible().enumerate() {
            let (field, example) = &self.choices()[index];
            canvas.area(INDENT, y, key_width, 1).text(0, 0, &field.to_string(), theme::PLAIN);
            let mut rest = canvas.area(INDENT + key_width + 2, y, usize::MAX, 1);
            rest.text(0, 0, &names::value(example, rest.width()), theme::DIM);
            if index == self.scroll.selected {
                widgets::draw_selected(canvas, y);
            }
        }
        page::draw_more(canvas, self.choices().len() - self.scroll.visible().end);
    }
}
