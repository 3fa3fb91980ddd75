//! `trace_printk` messages, which the kernel stores as a format's address and packed arguments.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::bytes::{ByteReader, Endian, signed};

/// Parses the lines `0xaddress : "escaped text"` into formats by address.
pub fn parse_formats(table: &[u8]) -> FxHashMap<u64, String> {
    let entry = |line: &str| {
        let (address, quoted) = line.split_once(" : ")?;
        let text = quoted.strip_prefix('"')?.strip_suffix('"')?;
        let text = text.replace(r"\n", "\n").replace(r"\t", "\t").replace("\\\"", "\"");
        Some((u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?, text))
    };
    String::from_utf8_lossy(table).lines().filter_map(entry).collect()
}

/// Formats a message, ignoring widths and flags. Where the arguments run out, the rest of the format
/// stays as it is.
pub fn expand(
    format: &str,
    arguments: &[u8],
    endian: Endian,
    long: usize,
    symbol: impl Fn(u64) -> String,
) -> String {
    let (mut message, mut rest) = (String::new(), format);
    let mut input = ByteReader { bytes: arguments, at: 0, endian };
    while let Some((literal, directive)) = rest.split_once('%') {
        message.push_str(literal);
        match convert(directive, &mut input, long, &symbol, &mut message) {
            Some(after) => rest = after,
            None => return message + "%" + directive,
        }
    }
    message + rest
}

/// Writes one conversion such as `%lx`, and returns what follows it.
fn convert<'a>(
    directive: &'a str,
    input: &mut ByteReader,
    long: usize,
    symbol: &impl Fn(u64) -> String,
    message: &mut String,
) -> Option<&'a str> {
    let number = |input: &mut ByteReader, size: usize| {
        input.skip((input.at.next_multiple_of(size.min(4)) - input.at) as u64).ok()?;
        input.number(size).ok()
    };
    let letter = directive.find(|c: char| !"-+ #.*0123456789hlLzZt".contains(c))?;
    let (modifiers, mut rest) = (&directive[..letter], directive.get(letter + 1..)?);
    for _ in modifiers.matches('*') {
        number(input, 4)?;
    }
    let size = match modifiers {
        _ if modifiers.ends_with("ll") || modifiers.ends_with('L') => 8,
        _ if modifiers.ends_with(['l', 'z', 'Z', 't']) => long,
        _ if modifiers.ends_with("hh") => 1,
        _ if modifiers.ends_with('h') => 2,
        _ => 4,
    };
    let written = match directive.as_bytes()[letter] {
        b'%' => write!(message, "%"),
        b'd' | b'i' => write!(message, "{}", signed(number(input, size)?, size)),
        b'u' => write!(message, "{}", number(input, size)?),
        b'x' | b'X' if modifiers.contains('#') => write!(message, "{:#x}", number(input, size)?),
        b'x' | b'X' => write!(message, "{:x}", number(input, size)?),
        b'o' => write!(message, "{:o}", number(input, size)?),
        b'c' => write!(message, "{}", char::from(number(input, 1)? as u8)),
        b's' => write!(message, "{}", String::from_utf8_lossy(input.string().ok()?)),
        b'p' => {
            let extension = rest.chars().next().filter(char::is_ascii_alphanumeric);
            rest = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
            match extension {
                Some('s' | 'S' | 'f' | 'F') => write!(message, "{}", symbol(number(input, long)?)),
                None | Some('x' | 'K' | 'e') => write!(message, "{:#x}", number(input, long)?),
                // The kernel prints what a pointer leads to at once, since it may not last.
                Some(_) => write!(message, "{}", String::from_utf8_lossy(input.string().ok()?)),
            }
        }
        _ => return None,
    };
    written.ok().map(|()| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_aligned_and_may_run_out() {
        let formats = parse_formats(b"0xc01 : \"%s=%-3d %#lx%% in %ps %u\\n\"\n");
        let arguments = b"ab\0.\xfe\xff\xff\xff\x10\0\0\0\x20\0\0\0";
        let message = expand(&formats[&0xc01], arguments, Endian::Little, 4, |address| format!("f{address}"));
        assert_eq!(message, "ab=-2 0x10% in f32 %u\n");
    }
}
