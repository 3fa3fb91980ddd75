//! What to call one span whose name is generic: `Source vector`, where tables and filters have `Source`.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use super::trace::Trace;
use crate::model::{Label, Span, text};

/// A title keeps this many cells of its argument. C++ names can fill pages.
const ARGUMENT_WIDTH: usize = 80;
/// With less room than this for a part of the argument, the name gives way to it.
const MIN_ARGUMENT_WIDTH: usize = 20;

impl Trace {
    /// Whether spans with this name may have titles of their own.
    #[inline]
    pub fn is_generic(&self, name: Label) -> bool {
        self.generic_names.contains(&name)
    }

    /// The span's name. If that is generic, the argument that tells most is decoded and added.
    pub fn title(&self, span: &Span) -> Label {
        let argument = self.is_generic(span.label).then(|| self.inputs.telling_argument(span)).flatten();
        let Some(argument) = argument.filter(|argument| !argument.is_empty()) else { return span.label };
        let name = self.symbols().text(span.label);
        self.symbols().label(&format!("{name} {}", text::cut_from_left(&argument, ARGUMENT_WIDTH)))
    }

    /// Shortens a title or a name for a bar of `width` cells. A title keeps the end of its argument.
    pub fn shorten_title<'a>(&self, title: &'a str, width: usize) -> Cow<'a, str> {
        let split = |&name: &Label| title.strip_prefix(&*self.symbols().text(name))?.strip_prefix(' ');
        let argument = (title.width() > width).then(|| self.generic_names.iter().find_map(split)).flatten();
        let Some(argument) = argument else { return text::shorten_name(title, width).into() };
        let name = &title[..title.len() - argument.len()];
        match width.saturating_sub(name.width()) {
            room @ MIN_ARGUMENT_WIDTH.. => format!("{name}{}", text::cut_from_left(argument, room)).into(),
            _ => text::cut_from_left(argument, width),
        }
    }
}
