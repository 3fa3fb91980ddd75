//! Keys as they are written: in the action table, in the help and in `render --keys`.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const NAMES: [(&str, KeyCode); 16] = [
    ("Enter", KeyCode::Enter),
    ("Esc", KeyCode::Esc),
    ("Space", KeyCode::Char(' ')),
    ("Tab", KeyCode::Tab),
    ("S-Tab", KeyCode::BackTab),
    ("Backspace", KeyCode::Backspace),
    ("Delete", KeyCode::Delete),
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("PgUp", KeyCode::PageUp),
    ("PgDn", KeyCode::PageDown),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("lt", KeyCode::Char('<')),
];

/// A key, with or without Ctrl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub code: KeyCode,
    pub control: bool,
}

impl Key {
    const fn plain(code: KeyCode) -> Self {
        Self { code, control: false }
    }

    /// The keys in an event. A terminal reports Esc and a key that arrive together as Alt and that key.
    /// Nothing is bound to Alt, so that counts as two keys.
    pub fn from_event(event: KeyEvent) -> impl Iterator<Item = Self> {
        let escape = event.modifiers.contains(KeyModifiers::ALT) && matches!(event.code, KeyCode::Char(_));
        let key = match (event.code, event.modifiers.contains(KeyModifiers::CONTROL)) {
            // Some terminals send these for Backspace and Enter.
            (KeyCode::Char('h'), true) => Self::plain(KeyCode::Backspace),
            (KeyCode::Char('j'), true) => Self::plain(KeyCode::Enter),
            (code, control) => Self { code, control: control && matches!(code, KeyCode::Char(_)) },
        };
        escape.then_some(Self::plain(KeyCode::Esc)).into_iter().chain([key])
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, NAMES.iter().find(|(_, code)| *code == self.code)) {
            (KeyCode::Char(letter), _) if self.control => write!(f, "Ctrl-{}", letter.to_ascii_uppercase()),
            (KeyCode::Char(letter), _) if letter != ' ' => write!(f, "{letter}"),
            (_, named) => f.write_str(named.map_or("?", |(name, _)| name)),
        }
    }
}

/// Parses keys such as `ww<Down><Enter><C-c>`: each character is a key, and so is each name in angle
/// brackets.
pub fn parse(mut typed: &str) -> Result<Vec<Key>, String> {
    let mut keys = Vec::new();
    while let Some(first) = typed.chars().next() {
        typed = &typed[first.len_utf8()..];
        if first != '<' {
            keys.push(Key::plain(KeyCode::Char(first)));
            continue;
        }
        let (name, rest) =
            typed.split_once('>').ok_or("a `<` is not closed; write <lt> for the key itself")?;
        keys.push(named(name).ok_or_else(|| {
            let known: Vec<String> = NAMES.iter().map(|(name, _)| format!("<{name}>")).collect();
            format!("no key is called <{name}>; there are {} and <C-x>", known.join(" "))
        })?);
        typed = rest;
    }
    Ok(keys)
}

fn named(name: &str) -> Option<Key> {
    if let Some(letter) = name.strip_prefix("C-").and_then(|letter| letter.parse::<char>().ok()) {
        return Some(Key { code: KeyCode::Char(letter.to_ascii_lowercase()), control: true });
    }
    NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, code)| Key::plain(code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_characters_mix() {
        let shown: Vec<String> = parse("wµ<down> <lt>><C-c>").unwrap().iter().map(Key::to_string).collect();
        assert_eq!(shown, ["w", "µ", "Down", "Space", "<", ">", "Ctrl-C"]);
    }

    #[test]
    fn an_unknown_or_unclosed_name_is_refused() {
        assert!(parse("<Dwon>").unwrap_err().contains("<Down>"));
        assert!(parse("a<b").unwrap_err().contains("<lt>"));
    }
}
