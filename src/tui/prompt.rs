//! A line being typed in the status line, with what was typed before and, for a filter, completion.

use crossterm::event::KeyCode;

use super::action::Action;
use super::canvas::{self, Canvas};
use super::completion::Completion;
use super::keys::Key;
use crate::query::{Query, SyntaxError};
use crate::report::theme;

const MAX_BYTES: usize = 500;
const MAX_HISTORY: usize = 200;

/// What has been entered at prompts, oldest first. All prompts that take a filter share their entries.
#[derive(Default)]
pub struct PromptHistory(Vec<(Action, String)>);

impl PromptHistory {
    pub fn push(&mut self, action: Action, typed: &str) {
        let entry = (Self::shared(action), typed.to_string());
        self.0.retain(|old| *old != entry);
        self.0.drain(..self.0.len().saturating_sub(MAX_HISTORY));
        self.0.extend((!typed.is_empty()).then_some(entry));
    }

    fn of(&self, action: Action) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(of, _)| *of == Self::shared(action)).map(|(_, typed)| typed)
    }

    fn shared(action: Action) -> Action {
        if action.takes_filter() { Action::Search } else { action }
    }
}

/// The text being edited, and the action that it is for.
pub struct Prompt {
    pub action: Action,
    label: &'static str,
    /// The text on each side of the caret.
    before: String,
    after: String,
    /// The lines that Up and Down lead to, each with the nearest last.
    older: Vec<String>,
    newer: Vec<String>,
    /// What Tab completes.
    pub fields: Vec<String>,
    /// Set while Tab is pressed again and again.
    completion: Option<Completion>,
    /// Why the filter was refused, until the next key.
    error: Option<SyntaxError>,
}

/// What a key did to the prompt.
pub enum PromptOutcome {
    Continues,
    Cancelled,
    /// If the action takes a filter, the text parses as one.
    Entered(String),
}

impl Prompt {
    pub fn new(action: Action, label: &'static str, typed: String, history: &PromptHistory) -> Self {
        let older = history.of(action).filter(|old| **old != typed).cloned().collect();
        let (after, newer, fields, completion, error) = Default::default();
        Self { action, label, before: typed, after, older, newer, fields, completion, error }
    }

    pub fn handle_key(&mut self, key: Key) -> PromptOutcome {
        let (completion, _) = (self.completion.take(), self.error.take());
        let Self { before, after, .. } = self;
        match (key.code, key.control) {
            (KeyCode::Enter, _) => return self.enter(),
            (KeyCode::Tab | KeyCode::BackTab, _) => self.complete(completion, key.code == KeyCode::Tab),
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => self.recall(true),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => self.recall(false),
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => return PromptOutcome::Cancelled,
            (KeyCode::Char(letter), false) if before.len() + after.len() < MAX_BYTES => before.push(letter),
            (KeyCode::Backspace, _) => drop(before.pop()),
            (KeyCode::Delete, _) if !after.is_empty() => drop(after.remove(0)),
            (KeyCode::Left, _) => after.insert_str(0, &String::from_iter(before.pop())),
            (KeyCode::Right, _) if !after.is_empty() => before.push(after.remove(0)),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => after.insert_str(0, &std::mem::take(before)),
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => before.push_str(&std::mem::take(after)),
            (KeyCode::Char('u'), true) => before.clear(),
            (KeyCode::Char('w'), true) => {
                before.truncate(before.trim_end().rfind(' ').map_or(0, |space| space + 1))
            }
            _ => {}
        }
        PromptOutcome::Continues
    }

    fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    fn enter(&mut self) -> PromptOutcome {
        self.error = self.text().parse::<Query>().err().filter(|_| self.action.takes_filter());
        if self.error.is_some() {
            PromptOutcome::Continues
        } else {
            PromptOutcome::Entered(self.text().trim().into())
        }
    }

    fn complete(&mut self, begun: Option<Completion>, forward: bool) {
        let mut completion = begun.unwrap_or_else(|| Completion::new(&self.before, &self.fields));
        let start = completion.start;
        if let Some(field) = completion.step(forward) {
            self.before.replace_range(start.., field);
        }
        self.completion = Some(completion);
    }

    fn recall(&mut self, is_older: bool) {
        let shown = self.text();
        let (from, to) =
            if is_older { (&mut self.older, &mut self.newer) } else { (&mut self.newer, &mut self.older) };
        if let Some(line) = from.pop() {
            to.push(shown);
            (self.before, self.after) = (line, String::new());
        }
    }

    /// Draws the prompt in the first `room` columns of line `y`, and a mistake or the completions above it.
    pub fn draw(&self, canvas: &mut Canvas, y: usize, room: usize) {
        let mut line = canvas.area(0, y, room, 1);
        let x = line.text(1, 0, &format!("{}: ", self.label), theme::ACCENT);
        let mut shown = self.before.chars();
        while x + canvas::width(shown.as_str()) + 1 > line.width() && shown.next().is_some() {}
        let caret = line.text(x, 0, shown.as_str(), theme::PLAIN);
        line.text(caret, 0, &self.after, theme::PLAIN);
        line.restyle(caret, 0, 1, theme::SELECTED);

        let mut above = canvas.rows(y.saturating_sub(1), 1);
        if let Some(error) = &self.error {
            let (text, hidden) = (self.text(), self.before.len() - shown.as_str().len());
            draw_error(&mut above, x + canvas::width(text.get(hidden..error.at).unwrap_or("")), &error.cause);
        } else {
            draw_candidates(
                &mut above,
                self.completion.as_ref().unwrap_or(&Completion::new(&self.before, &self.fields)),
            );
        }
    }
}

/// Points down at `column`, with the cause on the side that has room for it.
fn draw_error(line: &mut Canvas, column: usize, cause: &str) {
    line.fill(0, 0, usize::MAX, ' ', theme::PLAIN);
    line.put(column, 0, '▼', theme::ALARM);
    if column + 2 + canvas::width(cause) > line.width() && column > line.width() / 2 {
        line.text_right(column - 1, 0, cause, theme::WARNING);
    } else {
        line.text(column + 2, 0, cause, theme::WARNING);
    }
}

fn draw_candidates(line: &mut Canvas, Completion { candidates, chosen, .. }: &Completion) {
    if candidates.is_empty() {
        return;
    }
    line.fill(0, 0, usize::MAX, ' ', theme::PLAIN);
    let mut x = line.text(1, 0, "Tab", theme::ACCENT);
    // The chosen one stays in sight, with the one before it.
    for (index, candidate) in candidates.iter().enumerate().skip(chosen.unwrap_or(0).saturating_sub(1)) {
        x = line.text(x + 2, 0, candidate, if Some(index) == *chosen { theme::SELECTED } else { theme::DIM });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::keys;

    #[test]
    fn the_usual_editing_keys_work() {
        let mut prompt = Prompt::new(Action::GoTo, "go to", "old words".into(), &PromptHistory::default());
        let keys =
            keys::parse("<C-w><C-u>8µx<Backspace>s<Left><Left>0<Home>9<Delete><End>..<Enter>").unwrap();
        let last = keys.into_iter().map(|key| prompt.handle_key(key)).last();
        assert!(matches!(last, Some(PromptOutcome::Entered(typed)) if typed == "90µs.."));
    }
}
