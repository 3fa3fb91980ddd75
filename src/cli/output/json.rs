//! JSON that is safe to show on a terminal.

use std::io::{self, Write};

use serde_json::ser::{Formatter, Serializer};

use crate::model::text::is_active;

pub fn write_line(out: &mut impl Write, value: &impl serde::Serialize, ascii: bool) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, Escaping { ascii }))?;
    out.write_all(b"\n")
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
            if is_active(character) || (self.ascii && !character.is_ascii()) {
                character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))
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
            write_line(&mut line, &name, ascii).unwrap();
            assert_eq!(line, format!("\"a\\u001b\\u007f\\u009b\\u202e{tail}\"\n").as_bytes());
            assert_eq!(serde_json::from_slice::<String>(&line).unwrap(), name);
        }
    }
}
