//! Raw events as lines of text or of JSON.

use super::json;
use crate::model::{Nanos, RawEvent, Value, text};

const SECOND: u64 = 1_000_000_000;

/// `thread` is the id of the event's track, or empty.
pub fn json_line(out: &mut Vec<u8>, event: &RawEvent, thread: &str) {
    out.extend_from_slice(br#"{"offset":"#);
    json::integer(out, event.offset);
    out.extend_from_slice(br#","bytes":"#);
    json::integer(out, event.bytes);
    out.extend_from_slice(br#","time_ns":"#);
    match event.time {
        Some(time) => json::integer(out, time),
        None => out.extend_from_slice(b"null"),
    }
    out.extend_from_slice(br#","thread":"#);
    match thread {
        "" => out.extend_from_slice(b"null"),
        thread => json::string(out, thread),
    }
    out.extend_from_slice(br#","type":"#);
    json::string(out, event.name);
    out.extend_from_slice(br#","args":"#);
    json::object(out, event.fields);
    out.extend_from_slice(b"}\n");
}

/// Offset, time, thread and type, each one word, then `name=value` for each argument.
pub fn text_line(out: &mut Vec<u8>, event: &RawEvent, thread: &str) {
    right_aligned(out, itoa::Buffer::new().format(event.offset), 10);
    match event.time {
        Some(time) => seconds(out, time),
        None => right_aligned(out, "-", 16),
    }
    out.extend_from_slice(b"  ");
    let column = out.len();
    word(out, if thread.is_empty() { "-" } else { thread });
    out.resize(out.len().max(column + 8) + 1, b' ');
    word(out, event.name);
    for (name, value) in event.fields {
        out.push(b' ');
        word(out, name);
        out.push(b'=');
        match value {
            Value::Text(text) => word(out, text),
            other => json::value(out, other),
        }
    }
    out.push(b'\n');
}

/// Escapes the other characters of some lines as JSON does.
pub fn make_ascii(lines: &mut Vec<u8>) {
    if lines.is_ascii() {
        return;
    }
    for character in String::from_utf8_lossy(&std::mem::take(lines)).chars() {
        match character.is_ascii() {
            true => lines.push(character as u8),
            // A buffer cannot fail.
            false => drop(json::escape(lines, character)),
        }
    }
}

fn right_aligned(out: &mut Vec<u8>, text: &str, width: usize) {
    out.resize(out.len() + width.saturating_sub(text.len()), b' ');
    out.extend_from_slice(text.as_bytes());
}

/// As `--from` takes it: `1.250000000s`. Early in a stream it may be negative.
fn seconds(out: &mut Vec<u8>, time: Nanos) {
    let (mut whole, mut fraction) = (itoa::Buffer::new(), itoa::Buffer::new());
    let whole = whole.format(time.unsigned_abs() / SECOND);
    right_aligned(out, if time < 0 { " -" } else { " " }, 5usize.saturating_sub(whole.len()));
    out.extend_from_slice(whole.as_bytes());
    out.push(b'.');
    out.extend_from_slice(&fraction.format(SECOND + time.unsigned_abs() % SECOND).as_bytes()[1..]);
    out.push(b's');
}

/// Quoted as in JSON unless it is plainly one word.
#[inline]
fn word(out: &mut Vec<u8>, word: &str) {
    let is_simple = word.bytes().fold(true, |simple, byte| simple & byte.is_ascii_graphic() & (byte != b'"'));
    let needs_quotes =
        |character: char| character == '"' || character.is_whitespace() || text::needs_escape(character);
    if !word.is_empty() && (is_simple || !word.contains(needs_quotes)) {
        out.extend_from_slice(word.as_bytes());
    } else {
        json::string(out, word);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Track;

    #[test]
    fn a_line_of_text_has_columns_and_quotes_what_is_not_a_word() {
        let fields = [("task".into(), Value::Unsigned(7)), ("value".into(), Value::Text("a b\x1b".into()))];
        let event =
            |time| RawEvent { offset: 42, bytes: 5, time, track: Track::NONE, name: "Log", fields: &fields };
        let mut out = Vec::new();
        text_line(&mut out, &event(Some(1_000_000_250)), "g41");
        text_line(&mut out, &RawEvent { fields: &[], ..event(Some(-5)) }, "g41");
        text_line(&mut out, &RawEvent { fields: &[], ..event(None) }, "");
        let expected = [
            r#"        42    1.000000250s  g41      Log task=7 value="a b\u001b""#,
            "        42   -0.000000005s  g41      Log",
            "        42               -  -        Log",
        ];
        assert_eq!(String::from_utf8(out).unwrap().lines().collect::<Vec<_>>(), expected);
    }
}
