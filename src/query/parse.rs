//! The filter language.
//!
//! ```text
//! filter = terms { "or" terms }
//! terms  = term { ["and"] term }
//! term   = "not" term | "(" filter ")" | [WORD] COMPARISON LENGTH | FIELD OPERATOR VALUE | WORD
//! ```
//!
//! Names from traces are full of punctuation, as in `(*conn).serve` and `vector<int>`. So brackets
//! that are matched within a word are text, and so is an operator that has no sensible operands.

use std::str::FromStr;

use regex_lite::RegexBuilder;
use unicode_width::UnicodeWidthStr;

use super::field::Field;
use super::syntax::{Comparison, Expr, Query, Test, number};
use super::when::When;
use crate::model::{Nanos, text};

const MAX_BYTES: usize = 4096;
/// Of brackets and `not` together.
const MAX_DEPTH: usize = 32;
/// Each term may cost a pass over all of a trace's names.
const MAX_TOKENS: usize = 128;
/// Matching takes time in proportion to a compiled pattern's size.
const MAX_REGEX_BYTES: usize = 32 << 10;

/// Why a filter does not parse, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct SyntaxError {
    pub cause: String,
    /// The byte of the filter that the trouble starts at.
    pub at: usize,
}

impl SyntaxError {
    fn new(cause: impl Into<String>, at: usize) -> Self {
        Self { cause: cause.into(), at }
    }

    /// The filter made printable, and a line for under it that points at the trouble.
    pub fn marked(&self, typed: &str) -> [String; 2] {
        let column = text::printable(&typed[..self.at]).width();
        [text::printable(typed).into(), format!("{:column$}^", "")]
    }
}

type Parsed<T> = Result<T, SyntaxError>;

impl FromStr for Query {
    type Err = SyntaxError;

    fn from_str(typed: &str) -> Parsed<Self> {
        if typed.len() > MAX_BYTES {
            return Err(SyntaxError::new(format!("the filter is over {MAX_BYTES} bytes long"), 0));
        }
        let tokens = tokens(typed)?;
        if let Some((at, _)) = tokens.get(MAX_TOKENS) {
            return Err(SyntaxError::new(
                format!("the filter has over {MAX_TOKENS} words and brackets"),
                *at,
            ));
        }
        if tokens.is_empty() {
            return Ok(Self::default());
        }
        let mut parser = Parser { tokens: &tokens, end: typed.len() };
        let root = parser.filter(0)?;
        match parser.tokens.first() {
            Some((at, _)) => Err(SyntaxError::new("this bracket was never opened", *at)),
            None => Ok(Self { typed: typed.trim().into(), root }),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    Open,
    Close,
    /// With its quotes.
    Word(&'a str),
}

/// Each with its offset.
fn tokens(typed: &str) -> Parsed<Vec<(usize, Token<'_>)>> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(skipped) = typed[start..].find(|letter: char| !letter.is_whitespace()) {
        start += skipped;
        let length = unquoted(&typed[start..]).find(|(_, letter)| letter.is_whitespace()).map(|(at, _)| at);
        let word = &typed[start..length.map_or(typed.len(), |length| start + length)];
        if word.matches('"').count() % 2 == 1 {
            return Err(SyntaxError::new("this quote is never closed", start + word.rfind('"').unwrap_or(0)));
        }
        let (opening, closing) = outer_brackets(word);
        let (from, to) = (start + opening, start + word.len() - closing);
        tokens.extend((start..from).map(|at| (at, Token::Open)));
        tokens.extend((from < to).then(|| (from, Token::Word(&typed[from..to]))));
        start += word.len();
        tokens.extend((to..start).map(|at| (at, Token::Close)));
    }
    Ok(tokens)
}

/// The characters outside double quotes, with their offsets.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_quoted = false;
    text.char_indices().filter(move |&(_, letter)| {
        is_quoted ^= letter == '"';
        !is_quoted && letter != '"'
    })
}

/// How many of the brackets that a word starts with, and that it ends with, are syntax and not text.
fn outer_brackets(word: &str) -> (usize, usize) {
    let (mut opening, first_closing) =
        (word.len() - word.trim_start_matches('(').len(), word.trim_end_matches(')').len());
    let mut depth = opening;
    for (_, letter) in unquoted(&word[opening..first_closing]) {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        opening = opening.min(depth);
    }
    (opening, (word.len() - first_closing).saturating_sub(depth - opening))
}

/// Inside quotes, two quotes stand for one.
fn unquote(word: &str) -> String {
    let parts: Vec<_> = word.split('"').collect();
    let is_escape =
        |at: usize| at > 0 && at + 1 < parts.len() && at.is_multiple_of(2) && parts[at].is_empty();
    (0..parts.len()).map(|at| if is_escape(at) { "\"" } else { parts[at] }).collect()
}

struct Parser<'a> {
    tokens: &'a [(usize, Token<'a>)],
    end: usize,
}

impl<'a> Parser<'a> {
    fn filter(&mut self, depth: usize) -> Parsed<Expr> {
        let mut choices = vec![self.terms(depth)?];
        while self.take(Token::Word("or")) {
            choices.push(self.terms(depth)?);
        }
        Ok(if choices.len() == 1 { choices.remove(0) } else { Expr::Any(choices) })
    }

    fn terms(&mut self, depth: usize) -> Parsed<Expr> {
        let mut terms = vec![self.term(depth)?];
        while !matches!(self.tokens.first(), None | Some((_, Token::Close | Token::Word("or")))) {
            self.take(Token::Word("and"));
            match (terms.last_mut(), self.term(depth)?) {
                (Some(Expr::Words(words)), Expr::Words(more)) => words.extend(more),
                (_, term) => terms.push(term),
            }
        }
        Ok(Expr::All(terms))
    }

    fn term(&mut self, depth: usize) -> Parsed<Expr> {
        let (at, token) = self.tokens.split_off_first().copied().unwrap_or((self.end, Token::Close));
        match token {
            _ if depth == MAX_DEPTH => {
                Err(SyntaxError::new(format!("the filter nests over {MAX_DEPTH} deep"), at))
            }
            Token::Close | Token::Word("or") => Err(SyntaxError::new("a term is missing here", at)),
            Token::Open => {
                let inner = self.filter(depth + 1)?;
                self.take(Token::Close)
                    .then_some(inner)
                    .ok_or(SyntaxError::new("this bracket is never closed", at))
            }
            Token::Word("not") => Ok(Expr::Not(Box::new(self.term(depth + 1)?))),
            Token::Word(word) => self.word(word, at),
        }
    }

    fn word(&mut self, word: &'a str, at: usize) -> Parsed<Expr> {
        // Spaces may stand around an operator, as in `> 10ms` and `size = 3`.
        let is_operator =
            |text: &str| split(text).is_some_and(|(key, _, value)| key.is_empty() && value.is_empty());
        match *self.tokens {
            [(_, Token::Word(value)), ..] if is_operator(word) => {
                self.tokens = &self.tokens[1..];
                comparison(&format!("{word}{value}"), at)
            }
            [(_, Token::Word(operator)), (_, Token::Word(value)), ..]
                if is_operator(operator) && split(word).is_none() =>
            {
                self.tokens = &self.tokens[2..];
                comparison(&format!("{word}{operator}{value}"), at)
            }
            _ => comparison(word, at),
        }
    }

    fn take(&mut self, wanted: Token) -> bool {
        let is_next = self.tokens.first().is_some_and(|(_, token)| *token == wanted);
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }
}

/// What stands before a word's first operator, the operator, and what stands after it.
fn split(word: &str) -> Option<(&str, &str, &str)> {
    unquoted(word).find_map(|(at, _)| {
        let operator =
            ["!=", "<=", ">=", "=", "~", "<", ">"].into_iter().find(|it| word[at..].starts_with(it))?;
        Some((&word[..at], operator, &word[at + operator.len()..]))
    })
}

/// One word, which starts at `at` and may be plain text.
fn comparison(word: &str, at: usize) -> Parsed<Expr> {
    let text = || Ok(Expr::Words(vec![unquote(word)]));
    let Some((key, operator, typed_value)) = split(word) else { return text() };
    let (key, value) = (unquote(key), unquote(typed_value));
    let error = |cause: String| Err(SyntaxError::new(cause, at + word.len() - typed_value.len()));
    let is_field = Field::WORDS.contains(&&*key);
    let order = match operator {
        _ if typed_value.is_empty() && is_field => return error("a value is missing here".into()),
        "<" => Comparison::Less,
        "<=" => Comparison::AtMost,
        ">=" => Comparison::AtLeast,
        ">" => Comparison::Greater,
        // As in `operator==`, `~Node` and `Node::~Node`.
        _ if typed_value.trim_start_matches('=').is_empty() || key.is_empty() || key.ends_with(':') => {
            return text();
        }
        "~" => match RegexBuilder::new(&value).size_limit(MAX_REGEX_BYTES).build() {
            Ok(regex) => return Ok(Expr::Compare(Field::new(&key), Test::Regex(regex))),
            Err(cause) => return error(format!("this regular expression cannot be used: {cause}")),
        },
        _ => {
            let is = Expr::Compare(Field::new(&key), Test::Glob(value.trim().into()));
            return Ok(if operator == "=" { is } else { Expr::Not(Box::new(is)) });
        }
    };
    match (&*key, number(&value), length(&value)) {
        ("" | "length" | "dur" | "duration", _, Some(length)) if key.is_empty() || length > 0 => {
            Ok(Expr::Length(order, length))
        }
        ("", Some(_), None) => error("a length needs its unit, as in >10ms".into()),
        (_, Some(bound), _) => Ok(Expr::Compare(Field::new(&key), Test::Number(order, bound))),
        _ if is_field => error("a number is missing here".into()),
        (_, None, Some(length)) => Ok(Expr::All(vec![Expr::Words(vec![key]), Expr::Length(order, length)])),
        (_, None, None) => text(),
    }
}

fn length(typed: &str) -> Option<Nanos> {
    match typed.parse() {
        Ok(When::SinceStart(length)) if typed == "0" || number(typed).is_none() => Some(length),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(expr: &Expr) -> String {
        let all = |terms: &[Expr], between| terms.iter().map(shape).collect::<Vec<_>>().join(between);
        match expr {
            Expr::All(terms) => all(terms, " & "),
            Expr::Any(terms) => format!("{{{}}}", all(terms, " | ")),
            Expr::Not(term) => format!("!{{{}}}", shape(term)),
            Expr::Words(words) => words.join(","),
            Expr::Length(order, length) => format!("{order:?} {length}"),
            Expr::Compare(field, Test::Glob(text)) => format!("{field} is {text}"),
            Expr::Compare(field, Test::Regex(regex)) => format!("{field} has {regex}"),
            Expr::Compare(field, Test::Number(order, bound)) => format!("{field} {order:?} {bound}"),
        }
    }

    #[test]
    fn terms_combine_and_punctuation_in_names_is_text() {
        let cases = [
            ("GC assist >1us", "GC,assist & Greater 1000"),
            ("lock>1ms", "lock & Greater 1000000"),
            ("lock > 1ms size = 3", "lock & Greater 1000000 & size is 3"),
            ("a b or not (c or d) and e", "{a,b | !{{c | d}} & e}"),
            (r#"thread="stream 7" "Input Dims"~2048"#, "thread is stream 7 & Input Dims has 2048"),
            (r#"arg.name!="a ""b""" bytes>=0x10"#, r#"!{arg.name is a "b"} & bytes AtLeast 16"#),
            ("((*conn).serve or f()) name~(a|b)", "{(*conn).serve | f()} & name has (a|b)"),
            (
                r#"vector<int> operator== T::~T ~T a->b <init> "or""#,
                "vector<int>,operator==,T::~T,~T,a->b,<init>,or",
            ),
        ];
        for (typed, expected) in cases {
            assert_eq!(shape(&typed.parse::<Query>().unwrap().root), expected, "{typed}");
        }
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        let cases = [
            ("é (>1ms", 2),
            ("a) b", 1),
            ("a or", 4),
            ("x=\"a", 2),
            (">10", 1),
            ("name~a[", 5),
            ("cpu>x", 4),
        ];
        for (typed, column) in cases {
            let error = typed.parse::<Query>().unwrap_err();
            assert_eq!(error.marked(typed)[1].len(), column + 1, "{typed}: {error}");
        }
    }

    #[test]
    fn hostile_filters_are_refused() {
        let hostile =
            ["(".repeat(99), "not ".repeat(99) + "a", "a ".repeat(999), "name~(a{999}){999}".into()];
        assert!(hostile.iter().all(|typed| typed.parse::<Query>().is_err()));
    }

    #[test]
    fn a_query_that_was_built_parses_to_the_same() {
        let built =
            "a or b".parse::<Query>().unwrap().and(&Query::field_is(Field::new("Input Dims"), "f(\"x\") y"));
        assert_eq!(shape(&built.to_string().parse::<Query>().unwrap().root), shape(&built.root));
    }
}
