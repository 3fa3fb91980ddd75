//! JSON that is strict and safe on a terminal, and quick enough for millions of lines.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::engine::Trace;
use crate::model::text::needs_escape;
use crate::model::{Field, StackId, Value};

#[inline]
pub fn integer(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Whether a string is printable ASCII that needs no escapes.
#[inline]
fn is_plain(string: &str) -> bool {
    string.bytes().fold(true, |plain, byte| plain & matches!(byte, b' ' | b'!' | b'#'..=b'[' | b']'..=b'~'))
}

#[inline]
pub fn string(out: &mut Vec<u8>, string: &str) {
    if is_plain(string) {
        out.push(b'"');
        out.extend_from_slice(string.as_bytes());
        out.push(b'"');
    } else {
        any(out, &string);
    }
}

/// Writes anything that serde can.
pub fn any(out: &mut Vec<u8>, value: &impl Serialize) {
    // Neither a buffer nor the values that come here can fail.
    let _ = write(out, value, false);
}

/// With `ascii`, all other characters are escaped too.
pub fn write(out: &mut impl Write, value: &impl Serialize, ascii: bool) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Escaping { ascii }))?)
}

#[inline]
pub fn value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Signed(number) => integer(out, *number),
        Value::Unsigned(number) => integer(out, *number),
        Value::Text(text) => string(out, text),
        Value::Json(json) => any(out, json),
    }
}

pub fn object(out: &mut Vec<u8>, fields: &[Field]) {
    out.push(b'{');
    for (position, (name, field)) in fields.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        string(out, name);
        out.push(b':');
        value(out, field);
    }
    out.push(b'}');
}

/// A stack as reports give it: the text of each frame, innermost first.
pub(super) fn stack_text(trace: &Trace, stack: StackId) -> Vec<String> {
    trace.symbols().frames(stack).iter().map(|&frame| trace.symbols().frame_text(frame)).collect()
}

/// For `serialize_with`: writes pairs as an object, in their order.
pub(super) fn as_object<K: Serialize, V: Serialize, S: serde::Serializer>(
    pairs: &[(K, V)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

/// Writes a character as `\uXXXX`.
pub(super) fn escape(out: &mut (impl Write + ?Sized), character: char) -> io::Result<()> {
    character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))
}

/// JSON itself escapes only the first 32 control characters.
struct Escaping {
    ascii: bool,
}

impl Formatter for Escaping {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|character| {
            if needs_escape(character) || (self.ascii && !character.is_ascii()) {
                escape(out, character)
            } else {
                write!(out, "{character}")
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn active_characters_are_escaped_and_parse_back() {
        let name = "a\x1b\x7f\u{9b}\u{202e}é😀";
        for (ascii, tail) in [(false, "é😀"), (true, r"\u00e9\ud83d\ude00")] {
            let mut line = Vec::new();
            write(&mut line, &name, ascii).unwrap();
            assert_eq!(line, format!("\"a\\u001b\\u007f\\u009b\\u202e{tail}\"").as_bytes());
            assert_eq!(serde_json::from_slice::<String>(&line).unwrap(), name);
        }
    }

    #[test]
    fn any_text_comes_back_the_same_and_has_nothing_active() {
        let awkward = "a\"b\\c\n\x1b[2J\x7f\u{9b}\u{202e}é🦀";
        let mut out = Vec::new();
        object(&mut out, &[(awkward.into(), Value::Text(awkward.into())), ("n".into(), Value::Signed(-3))]);
        let written = String::from_utf8(out).unwrap();
        assert!(!written.chars().any(needs_escape), "{written}");
        let read: serde_json::Value = serde_json::from_str(&written).unwrap();
        assert_eq!(read, serde_json::json!({awkward: awkward, "n": -3}));
    }
}
