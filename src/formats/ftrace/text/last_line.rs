//! Tells a last line that was cut from one that only lacks its line feed, as pasted text often does.

use memchr::memrchr;

use super::line::{self, Line, NonEvent};
use crate::formats::kernel::event::Role;
use crate::formats::kernel::marker::Marker;
use crate::formats::kernel::text::Body;

/// How far back to look for lines to compare it with.
const COMPARED_BYTES: usize = 256 << 10;

/// The offset of the last line, if it has no line feed and does not end as the others of its type do.
pub fn find_cut(text: &[u8]) -> Option<usize> {
    let from = text.len().saturating_sub(COMPARED_BYTES);
    let start = from + memrchr(b'\n', &text[from..])? + 1;
    let last = line::clean(&text[start..]);
    let is_cut = match Line::parse(last) {
        Line::Event(_, body) => {
            let earlier =
                line::split(text, from..start).filter_map(|(_, raw)| match Line::parse(line::clean(raw)) {
                    Line::Event(_, body) => Body::split(body),
                    _ => None,
                });
            Body::split(body).is_some_and(|last| ends_unlike(&last, last.text == body, earlier))
        }
        // What is left of an event's columns can look like a prefix with nothing after it.
        Line::Other(NonEvent::Ignored) => last.ends_with(b"]") || last.ends_with(b":"),
        _ => false,
    };
    is_cut.then_some(start)
}

/// `is_unnamed` tells that the line has no `name:`, which may be because it was cut within the name.
fn ends_unlike<'a>(last: &Body, is_unnamed: bool, earlier: impl Iterator<Item = Body<'a>>) -> bool {
    let role = Role::of(&last.name()).0;
    if role == Role::Marker && Marker::parse(last.message()) == Marker::End {
        return false;
    }
    let earlier: Vec<Body> = earlier.collect();
    let mut same_type = earlier.iter().filter(|body| body.name() == last.name()).peekable();
    match same_type.peek() {
        None => (is_unnamed || last.text.is_empty()) && !earlier.is_empty(),
        // A function's name is seldom one that came before.
        Some(_) if role == Role::Function => false,
        Some(_) => !same_type.any(|body| last_word(body).eq(last_word(last))),
    }
}

/// Backwards, and with every digit as a zero.
fn last_word(body: &Body) -> impl Iterator<Item = u8> {
    let word = body.text.iter().rev().take_while(|&&byte| byte != b' ');
    word.map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte })
}
