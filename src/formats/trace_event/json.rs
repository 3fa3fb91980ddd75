//! Just enough JSON to step over values without building them, forgiving what real writers get
//! wrong: raw control bytes, invalid UTF-8, unescaped backslashes and quotes, `NaN`, and decimal commas.

use std::borrow::Cow;

use wide::u8x16;

/// How deep arrays and objects may nest within one event.
const MAX_NESTING: usize = 256;
/// This many zero bytes in a row are a block of the file that was never written, and not text.
pub const ZEROED_BLOCK: [u8; 8] = [0; 8];
const MAX_TRACK_NAME: usize = 1024;

/// Why a value could not be parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// The bytes end first.
    Cut,
    Malformed,
    TooDeep,
}

pub type Parsed<T> = Result<T, ParseError>;

/// The first byte from `at` on that is not white space, and where it is.
#[inline(always)]
pub fn token(bytes: &[u8], mut at: usize) -> Parsed<(u8, usize)> {
    loop {
        match *bytes.get(at).ok_or(ParseError::Cut)? {
            // Most tokens come at once, or after one space.
            byte @ b'!'.. => return Ok((byte, at)),
            b' ' | b'\n' | b'\r' | b'\t' => at += 1,
            byte => return Ok((byte, at)),
        }
    }
}

/// The first place from `at` on that holds neither white space nor one of `skipped`.
#[inline(always)]
pub fn skip(bytes: &[u8], mut at: usize, skipped: &[u8]) -> usize {
    let is_skipped = |byte: &u8| skipped.iter().any(|it| it == byte) || byte.is_ascii_whitespace();
    while bytes.get(at).is_some_and(is_skipped) {
        at += 1;
    }
    at
}

/// Where the next token is, which has to be `wanted`.
#[inline(always)]
pub fn expect(bytes: &[u8], at: usize, wanted: u8) -> Parsed<usize> {
    let (byte, at) = token(bytes, at)?;
    if byte == wanted { Ok(at) } else { Err(ParseError::Malformed) }
}

/// The contents of the string whose quote is at `quote`, still escaped, and where the string ends.
#[inline(always)]
pub fn string(bytes: &[u8], quote: usize) -> Parsed<(&[u8], usize)> {
    // Most end within a vector or two, which is quicker than a call to memchr.
    let mut at = quote + 1;
    while let Some(&sixteen) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let holds = |byte| u8x16::from_array(sixteen).simd_eq(u8x16::splat(byte));
        let found = (holds(b'"') | holds(b'\\') | holds(0)).to_bitmask();
        if found != 0 {
            at += found.trailing_zeros() as usize;
            break;
        }
        at += sixteen.len();
    }
    if bytes.get(at) != Some(&b'"') {
        at = closing_quote(bytes, at)?;
    }
    Ok((&bytes[quote + 1..at], at + 1))
}

#[cold]
fn closing_quote(bytes: &[u8], mut at: usize) -> Parsed<usize> {
    loop {
        at +=
            bytes.get(at..).and_then(|rest| memchr::memchr3(b'"', b'\\', 0, rest)).ok_or(ParseError::Cut)?;
        match bytes[at] {
            b'"' => return Ok(at),
            b'\\' => at += 2,
            _ if bytes[at..].starts_with(&ZEROED_BLOCK) => return Err(ParseError::Malformed),
            _ => at += 1,
        }
    }
}

/// The value of a member that starts at `at`, as written, and where it ends.
pub fn value(bytes: &[u8], at: usize) -> Parsed<(&[u8], usize)> {
    let end = value_end(bytes, at, 0, true)?;
    Ok((&bytes[at..end], end))
}

fn value_end(bytes: &[u8], at: usize, depth: usize, is_member: bool) -> Parsed<usize> {
    match *bytes.get(at).ok_or(ParseError::Cut)? {
        b'"' => Ok(string(bytes, at)?.1),
        b'{' | b'[' if depth == MAX_NESTING => Err(ParseError::TooDeep),
        b'{' => list_end(bytes, at, b'}', |at| value_end(bytes, key(bytes, at)?.1, depth + 1, true)),
        b'[' => list_end(bytes, at, b']', |at| value_end(bytes, at, depth + 1, false)),
        _ => {
            let end = scalar_end(bytes, at)?;
            // No key starts with a digit, so in an object this comma can only be a decimal one.
            match bytes[end..] {
                [b',', b'0'..=b'9', ..] if is_member => scalar_end(bytes, end + 1),
                _ => Ok(end),
            }
        }
    }
}

fn scalar_end(bytes: &[u8], at: usize) -> Parsed<usize> {
    let ends = |byte: &u8| !(byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'));
    match bytes[at..].iter().position(ends) {
        Some(0) => Err(ParseError::Malformed),
        Some(length) => Ok(at + length),
        None => Err(ParseError::Cut),
    }
}

/// Walks the object or array that opens at `open`. `item` gets each start and returns the end.
#[inline(always)]
fn list_end(
    bytes: &[u8],
    open: usize,
    closer: u8,
    mut item: impl FnMut(usize) -> Parsed<usize>,
) -> Parsed<usize> {
    let (mut byte, mut at) = token(bytes, open + 1)?;
    while byte != closer {
        (byte, at) = after_item(bytes, item(at)?, closer)?;
    }
    Ok(at + 1)
}

/// The token that starts the next item of a list, or closes the list, after an item that ends at `end`.
#[inline(always)]
pub fn after_item(bytes: &[u8], end: usize, closer: u8) -> Parsed<(u8, usize)> {
    match token(bytes, end)? {
        (b',', comma) => token(bytes, comma + 1),
        (byte, at) if byte == closer => Ok((byte, at)),
        _ => Err(ParseError::Malformed),
    }
}

/// The key of the member at `at`, and where its value starts.
#[inline(always)]
pub fn key(bytes: &[u8], at: usize) -> Parsed<(&[u8], usize)> {
    let (key, end) = string(bytes, expect(bytes, at, b'"')?)?;
    Ok((key, token(bytes, expect(bytes, end, b':')? + 1)?.1))
}

/// The keys and values of an object, as far as they can be read. Nothing, for any other value. A
/// value that is not valid JSON is given as it is written, and may be empty.
pub fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let (mut at, mut separator) = (0, b'{');
    std::iter::from_fn(move || {
        let (key, start) = key(object, expect(object, at, separator).ok()? + 1).ok()?;
        let valid_end = value(object, start).ok().map(|(_, end)| end).filter(|&end| ends_member(object, end));
        (at, separator) = (valid_end.or_else(|| invalid_value_end(object, start))?, b',');
        Some((key, object[start..at].trim_ascii_end()))
    })
}

/// Whether another member follows `at`, or the brace that closes `object`.
fn ends_member(object: &[u8], at: usize) -> bool {
    let next = skip(object, at, b",");
    object[next..] == *b"}" || (object[at..next].contains(&b',') && key(object, next).is_ok())
}

/// Where a value seems to end that is missing, misspelt, or a string with unescaped quotes.
#[cold]
fn invalid_value_end(object: &[u8], start: usize) -> Option<usize> {
    let (is_string, mut depth) = (object[start] == b'"', 0);
    (start..object.len()).find(|&at| {
        let may_end = match object[at - 1] {
            before if is_string => before == b'"' && at > start + 1,
            b',' => false,
            _ => depth <= 0 && matches!(object[at], b',' | b'}'),
        };
        depth += i32::from(matches!(object[at], b'{' | b'[')) - i32::from(matches!(object[at], b'}' | b']'));
        may_end && ends_member(object, at)
    })
}

pub fn member<'a>(object: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    members(object).find(|(key, _)| *key == wanted.as_bytes()).map(|(_, value)| value)
}

/// The values of an array, as far as they can be read. Nothing, for any other value.
pub fn elements(array: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut at, mut separator) = (0, b'[');
    std::iter::from_fn(move || {
        let (_, start) = token(array, expect(array, at, separator).ok()? + 1).ok()?;
        (at, separator) = (value_end(array, start, 0, false).ok()?, b',');
        Some(&array[start..at])
    })
}

/// A string's contents, or any other value as it is.
#[inline]
pub fn unquoted(value: &[u8]) -> &[u8] {
    if let [b'"', contents @ .., b'"'] = value { contents } else { value }
}

/// Decodes a string's contents. One that was written without escapes keeps all its backslashes.
pub fn text(contents: &[u8]) -> Cow<'_, str> {
    if !contents.contains(&b'\\') || has_invalid_escape(contents) || is_windows_python_frame(contents) {
        return String::from_utf8_lossy(contents);
    }
    let mut decoded = Vec::with_capacity(contents.len());
    unescape(contents, &mut decoded);
    Cow::Owned(String::from_utf8_lossy(&decoded).into_owned())
}

fn has_invalid_escape(mut contents: &[u8]) -> bool {
    while let Some(backslash) = memchr::memchr(b'\\', contents) {
        let Some((_, length)) = escape(&contents[backslash..]) else { return true };
        contents = &contents[backslash + length..];
    }
    false
}

/// Whether this is like PyTorch's `torch\nn\functional.py(12): relu`, which is valid JSON by chance.
fn is_windows_python_frame(contents: &[u8]) -> bool {
    let path = &contents[..memchr::memmem::find(contents, b".py(").unwrap_or(0)];
    let is_folder = |name: &[u8]| matches!(name, [b'b' | b'f' | b'n' | b'r' | b't', ..]);
    path.contains(&b'\\')
        && !path.iter().any(|byte| matches!(byte, b' ' | b'/'))
        && path.split(|&byte| byte == b'\\').skip(1).all(is_folder)
}

/// Decodes a string that names a track, and shortens it, since it may be copied for each of many.
pub fn short_text(contents: &[u8]) -> String {
    let text = text(&contents[..contents.len().min(8 * MAX_TRACK_NAME)]);
    text[..text.floor_char_boundary(MAX_TRACK_NAME)].into()
}

/// Appends a string's contents without their escapes. A backslash that escapes nothing stays.
pub fn unescape(mut contents: &[u8], decoded: &mut Vec<u8>) {
    while let Some(backslash) = memchr::memchr(b'\\', contents) {
        decoded.extend_from_slice(&contents[..backslash]);
        let (character, length) = escape(&contents[backslash..]).unwrap_or(('\\', 1));
        decoded.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        contents = &contents[backslash + length..];
    }
    decoded.extend_from_slice(contents);
}

/// The character that `bytes` start with an escape for, and the escape's length.
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    };
    let character = match *bytes.get(1)? {
        b'u' => {
            let decoded = char::decode_utf16([unit(0)?, unit(6).unwrap_or(0)]).next()?;
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16()));
        }
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        byte @ (b'"' | b'\\' | b'/') => byte.into(),
        _ => return None,
    };
    Some((character, 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_decoded_and_faulty_ones_kept() {
        assert_eq!(text(br#"\u003c\ud83d\ude00\ud83d\"\n"#), "<😀\u{fffd}\"\n");
        assert_eq!(text(br"torch\\nn\\init.py(1)"), r"torch\nn\init.py(1)");
        assert_eq!(text(br"failed in\nf.py(1)"), "failed in\nf.py(1)");
        for path in [r"C:\Users\x\u12", r"\\host\net\lib", r"torch\nn\functional.py(12): relu"] {
            assert_eq!(text(path.as_bytes()), path);
        }
    }

    #[test]
    fn a_comma_before_a_digit_is_decimal_in_an_object_only() {
        let object = br#"{"a":1,5,"b":[1,5]}"#;
        assert_eq!(member(object, "a"), Some(&b"1,5"[..]));
        assert_eq!(elements(member(object, "b").unwrap()).count(), 2);
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| ["[".repeat(depth), "]".repeat(depth)].concat();
        assert!(value(nested(MAX_NESTING).as_bytes(), 0).is_ok());
        assert_eq!(value(nested(MAX_NESTING + 1).as_bytes(), 0), Err(ParseError::TooDeep));
    }
}
