//! A line being typed in the status line.

use crossterm::event::KeyCode;

use super::action::Action;
use super::canvas::{self, Canvas};
use super::keys::Key;
use crate::report::theme;

const MAX_BYTES: usize = 500;

/// The text being edited, and the action that it is for.
pub struct Prompt {
    pub action: Action,
    label: &'static str,
    /// The text on each side of the caret.
    before: String,
    after: String,
}

/// What a key did to the prompt.
pub enum PromptOutcome {
    Continues,
    Cancelled,
    Entered(String),
}

impl Prompt {
    pub fn new(action: Action, label: &'static str, typed: String) -> Self {
        Self { action, label, before: typed, after: String::new() }
    }

    pub fn handle_key(&mut self, key: Key) -> PromptOutcome {
        let Self { before, after, .. } = self;
        match (key.code, key.control) {
            (KeyCode::Enter, _) => return PromptOutcome::Entered(format!("{before}{after}").trim().into()),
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

    pub fn draw(&self, canvas: &mut Canvas) {
        let x = canvas.text(1, 0, &format!("{}: ", self.label.trim_end_matches([':', ' '])), theme::ACCENT);
        let mut before = self.before.chars();
        while x + canvas::width(before.as_str()) + 1 > canvas.width() && before.next().is_some() {}
        let caret = canvas.text(x, 0, before.as_str(), theme::PLAIN);
        canvas.text(caret, 0, &self.after, theme::PLAIN);
        canvas.restyle(caret, 0, 1, theme::SELECTED);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::keys;

    #[test]
    fn the_usual_editing_keys_work() {
        let mut prompt = Prompt::new(Action::GoTo, "go to", "old words".into());
        let keys =
            keys::parse("<C-w><C-u>8µx<Backspace>s<Left><Left>0<Home>9<Delete><End>..<Enter>").unwrap();
        let last = keys.into_iter().map(|key| prompt.handle_key(key)).last();
        assert!(matches!(last, Some(PromptOutcome::Entered(typed)) if typed == "90µs.."));
    }
}
