//! A filter as it was typed, before it meets a trace.

use std::cmp::Ordering;
use std::fmt;

use regex_lite::Regex;

use super::field::Field;
use super::text::glob_matches;
use crate::model::Nanos;

/// A parsed filter. The default is the empty one, which keeps everything.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub(super) typed: String,
    pub(super) root: Expr,
}

impl Query {
    pub fn is_empty(&self) -> bool {
        self.typed.is_empty()
    }

    /// Its words, if it has nothing else. A view looks for such text in the names that it shows.
    pub fn as_text(&self) -> Option<String> {
        match &self.root {
            Expr::All(terms) if let [Expr::Words(words)] = &terms[..] => Some(words.join(" ")),
            _ => None,
        }
    }

    /// The filter that keeps spans whose `field` is `value`.
    pub fn field_is(field: Field, value: &str) -> Self {
        let typed = format!("{}={}", Self::quote(&field.to_string()), Self::quote(value));
        Self { typed, root: Expr::Compare(field, Test::Glob(value.trim().into())) }
    }

    /// The filter that keeps what both keep.
    pub fn and(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() || self.root.requires(&other.root) {
            return if self.is_empty() { other.clone() } else { self.clone() };
        }
        let operand = |query: &Self| match query.root {
            Expr::Any(_) => format!("({query})"),
            _ => query.typed.clone(),
        };
        let typed = format!("{} {}", operand(self), operand(other)).trim().into();
        Self { typed, root: Expr::All(vec![self.root.clone(), other.root.clone()]) }
    }

    /// The filter that keeps what this one drops.
    pub fn negated(self) -> Self {
        Self { typed: format!("not ({self})"), root: Expr::Not(Box::new(self.root)) }
    }

    /// A key or a value as it has to be typed.
    pub fn quote(text: &str) -> String {
        let is_plain = |letter: char| !letter.is_whitespace() && !"\"()=!~<>".contains(letter);
        if !text.is_empty() && text.chars().all(is_plain) {
            text.into()
        } else {
            format!("\"{}\"", text.replace('"', "\"\""))
        }
    }

    pub(super) fn comparisons(&self) -> Vec<(&Field, &Test)> {
        let (mut found, mut pending) = (Vec::new(), vec![&self.root]);
        while let Some(expr) = pending.pop() {
            match expr {
                Expr::All(terms) | Expr::Any(terms) => pending.extend(terms),
                Expr::Not(term) => pending.push(term),
                Expr::Compare(field, test) => found.push((field, test)),
                Expr::Words(_) | Expr::Length(..) => {}
            }
        }
        found
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

impl PartialEq for Query {
    fn eq(&self, other: &Self) -> bool {
        self.typed == other.typed
    }
}

impl Eq for Query {}

#[derive(Clone, Debug)]
pub enum Expr {
    All(Vec<Expr>),
    Any(Vec<Expr>),
    Not(Box<Expr>),
    /// Words side by side. They are kept together since some kinds, such as `GC assist`, take two.
    Words(Vec<String>),
    Length(Comparison, Nanos),
    Compare(Field, Test),
}

impl Expr {
    /// Whether `term` has only terms of the form `FIELD=TEXT`, and this requires each of them already.
    fn requires(&self, term: &Self) -> bool {
        match (self, term) {
            (_, Self::All(terms)) => terms.iter().all(|term| self.requires(term)),
            (Self::All(terms), _) => terms.iter().any(|own| own.requires(term)),
            (Self::Compare(field, Test::Glob(text)), Self::Compare(other, Test::Glob(wanted))) => {
                (field, text) == (other, wanted)
            }
            _ => false,
        }
    }
}

impl Default for Expr {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    AtMost,
    AtLeast,
    Greater,
}

impl Comparison {
    #[inline]
    pub fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::AtMost => ordering.is_le(),
            Self::AtLeast => ordering.is_ge(),
            Self::Greater => ordering.is_gt(),
        }
    }
}

/// What a field's value has to be.
#[derive(Clone, Debug)]
pub enum Test {
    Glob(String),
    Regex(Regex),
    Number(Comparison, f64),
}

impl Test {
    pub fn accepts(&self, value: &str) -> bool {
        match self {
            Self::Glob(pattern) => glob_matches(pattern, value.trim()),
            Self::Regex(regex) => regex.is_match(value),
            Self::Number(comparison, bound) => number(value)
                .and_then(|value| value.partial_cmp(bound))
                .is_some_and(|order| comparison.holds(order)),
        }
    }
}

/// Decimal, or hexadecimal after `0x`.
pub fn number(text: &str) -> Option<f64> {
    match text.trim().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|number| number as f64),
        None => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
    }
}
