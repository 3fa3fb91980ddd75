//! Completing the field that is being typed in a filter.

use crate::query::Query;

/// The fields that begin with the last word of some text.
pub struct Completion {
    /// The byte at which that word starts.
    pub start: usize,
    /// As they have to be typed.
    pub candidates: Vec<String>,
    /// The one that has been put in.
    pub chosen: Option<usize>,
}

impl Completion {
    pub fn new(typed: &str, fields: &[String]) -> Self {
        let (mut start, mut is_quoted) = (0, false);
        for (at, letter) in typed.char_indices() {
            is_quoted ^= letter == '"';
            if !is_quoted && (letter == ' ' || letter == '(' && at == start) {
                start = at + 1;
            }
        }
        let stem = typed[start..].replace('"', "").to_lowercase();
        let candidates = fields.iter().filter(|field| field.to_lowercase().starts_with(&stem));
        Self { start, candidates: candidates.map(|field| Query::quote(field)).collect(), chosen: None }
    }

    /// Chooses the next candidate or the one before, and returns it.
    pub fn step(&mut self, forward: bool) -> Option<&str> {
        let last = self.candidates.len().checked_sub(1)?;
        let chosen = match (self.chosen, forward) {
            (Some(chosen), true) if chosen < last => chosen + 1,
            (_, true) => 0,
            (chosen, false) => chosen.and_then(|chosen| chosen.checked_sub(1)).unwrap_or(last),
        };
        self.chosen = Some(chosen);
        Some(&self.candidates[chosen])
    }
}
