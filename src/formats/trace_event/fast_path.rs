//! The fast path of the parser. It takes the members that make up nearly all of a large file, in
//! their usual spellings.
//!
//! It looks through a window of fixed size, so that it need not check for the end of the bytes. A
//! writer keeps to one order of keys, so the processor predicts every branch on them.

use wide::u8x16;

use super::event::{Event, Id};
use super::json;
use super::number::MAX_TIMESTAMP;
use crate::model::Nanos;
use crate::source::prefetch_ahead;

/// The bytes from a key's opening quote on.
type Member = [u8; 64];
/// The bytes from the start of a value on.
pub type Value = [u8; 48];

/// What follows a member.
pub enum Next {
    /// Another member, with its key's quote here.
    Member(usize),
    /// White space, or the event's closing brace, from here on.
    Other(usize),
}

/// Reads the member at `at` into `event`. After `None`, the general parser must read it again.
#[inline(always)]
pub fn read_member<'a>(event: &mut Event<'a>, bytes: &'a [u8], at: usize) -> Option<Next> {
    let member: &Member = bytes.get(at..)?.first_chunk()?;
    prefetch_ahead(bytes, at);
    macro_rules! read {
        ($key:literal, $field:expr, $parse:expr) => {{
            let (value, start) = value_after(member, $key)?;
            let length;
            ($field, length) = $parse(value, at + start)?;
            next(value, length, at + start)
        }};
    }
    macro_rules! read_long {
        ($key:literal, $field:expr, $parse:expr) => {{
            let (value, start) = value_after(member, $key)?;
            let end;
            ($field, end) = $parse(value, at + start)?;
            next(bytes.get(end..)?.first_chunk::<3>()?, 0, end)
        }};
    }
    const fn four(text: &[u8; 4]) -> u32 {
        u32::from_le_bytes(*text)
    }
    const PH: u32 = four(b"\"ph\"");
    const TS: u32 = four(b"\"ts\"");
    const PID: u32 = four(b"\"pid");
    const TID: u32 = four(b"\"tid");
    const DUR: u32 = four(b"\"dur");
    const TTS: u32 = four(b"\"tts");
    const TDUR: u32 = four(b"\"tdu");
    const CAT: u32 = four(b"\"cat");
    const NAME: u32 = four(b"\"nam");
    const ARGS: u32 = four(b"\"arg");
    match four(member.first_chunk()?) {
        PH => read!(b"\"ph\":", event.phase, phase),
        TS => read!(b"\"ts\":", event.time, time),
        DUR => read!(b"\"dur\":", event.duration, time),
        PID => read!(b"\"pid\":", event.pid, id),
        TID => read!(b"\"tid\":", event.tid, id),
        TTS => read!(b"\"tts\":", _, unused_number),
        TDUR => read!(b"\"tdur\":", _, unused_number),
        CAT => read_long!(b"\"cat\":", event.categories, |value, at| text(bytes, value, at)),
        NAME => read_long!(b"\"name\":", event.name, |value, at| text(bytes, value, at)),
        ARGS => read_long!(b"\"args\":", event.args, |value, at| args(bytes, value, at)),
        _ => None,
    }
}

/// The value of a member that has this key, and where in the member it starts.
#[inline(always)]
fn value_after<'a, const N: usize>(member: &'a Member, key: &[u8; N]) -> Option<(&'a Value, usize)> {
    // The first four bytes are known to match.
    if member[N - 4..N] != key[N - 4..] {
        return None;
    }
    let start = if member[N] == b' ' { N + 1 } else { N };
    Some((member[start..].first_chunk()?, start))
}

/// What follows a value that starts at `at`, if it surely ends after `length` bytes. A comma before
/// a digit may be a decimal one.
#[inline(always)]
fn next<const N: usize>(value: &[u8; N], length: usize, at: usize) -> Option<Next> {
    match value.get(length..)?.first_chunk()? {
        [b',', b'"', _] => Some(Next::Member(at + length + 1)),
        [b',', b' ', b'"'] => Some(Next::Member(at + length + 2)),
        [b'}' | b'\n' | b'\r', _, _] | [b',', b'\n' | b'\r', _] => Some(Next::Other(at + length)),
        _ => None,
    }
}

#[inline(always)]
pub fn text<'a>(bytes: &'a [u8], value: &Value, at: usize) -> Option<(&'a [u8], usize)> {
    if value[0] == b'"' { json::string(bytes, at).ok() } else { None }
}

#[inline(always)]
pub fn args<'a>(bytes: &'a [u8], value: &'a Value, at: usize) -> Option<(&'a [u8], usize)> {
    if value.starts_with(b"{}") { Some((&value[..2], at + 2)) } else { json::value(bytes, at).ok() }
}

#[inline(always)]
pub fn phase(value: &Value, _: usize) -> Option<(u8, usize)> {
    match *value {
        [b'"', phase @ (b'#'..=b'[' | b']'..=b'~'), b'"', ..] => Some((phase, 3)),
        _ => None,
    }
}

#[inline(always)]
pub fn id(value: &Value, _: usize) -> Option<(Id, usize)> {
    let length = non_digits(value, 0).trailing_zeros() as usize;
    Some((Id(whole_number(value, length)? as i64), length))
}

#[inline(always)]
fn unused_number(value: &Value, _: usize) -> Option<((), usize)> {
    Some(non_digits(value, 0).trailing_zeros() as usize)
        .filter(|length| (1..16).contains(length))
        .map(|length| ((), length))
}

#[inline(always)]
pub fn time(value: &Value, _: usize) -> Option<(Option<Nanos>, usize)> {
    let others = u64::from(non_digits(value, 0) | non_digits(value, 16) << 16) | 1 << 32;
    let mut length = others.trailing_zeros() as usize;
    let mut nanos = whole_number(value, length)? * 1000;
    if value[length] == b'.' {
        let (start, end) = (length + 1, (others & (others - 1) | 1 << 32).trailing_zeros() as usize);
        let written = !(u64::MAX << (8 * (end - start).min(4)));
        nanos += (eight_digits((word_at(value, start) & written) << 32) + 5) / 10;
        length = end;
    }
    Some((Some(nanos.min(MAX_TIMESTAMP as u64) as Nanos), length))
}

/// A mask of which of the sixteen bytes from `at` on are not digits.
#[inline(always)]
fn non_digits(value: &Value, at: usize) -> u32 {
    let digits = u8x16::from_array(*value[at..].first_chunk().expect("in the window")) - u8x16::splat(b'0');
    digits.max(u8x16::splat(10)).simd_eq(digits).to_bitmask()
}

#[inline(always)]
fn whole_number(value: &Value, length: usize) -> Option<u64> {
    let leading = |count: usize| eight_digits(word_at(value, 0) << (64 - 8 * count));
    match length {
        1..=8 => Some(leading(length)),
        9..=16 => Some(leading(length - 8) * 100_000_000 + eight_digits(word_at(value, length - 8))),
        _ => None,
    }
}

/// The number that a word's bytes spell, where a byte of zero counts as that digit.
#[inline(always)]
fn eight_digits(word: u64) -> u64 {
    let digits = word & 0x0f0f_0f0f_0f0f_0f0f;
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
fn word_at(value: &Value, at: usize) -> u64 {
    u64::from_le_bytes(*value[at..].first_chunk().expect("in the window"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn members() -> impl Strategy<Value = String> {
        let values = prop_oneof![
            4 => r"[0-9]{1,18}(\.[0-9]{0,34})?",
            1 => r"-?[0-9]{1,3}([,.][0-9]{1,3})?(e-?[0-9])?",
            2 => r#""([a-z:,} ]|\\.){0,40}""#,
            1 => r#""."|null|\{\}|\{"a": ?[0-9]\}|[^\n]{0,3}"#,
        ];
        (
            "(ph|ts|tts|dur|tdur|bp|pid|tid|cat|name|args|names|id)",
            "(:|:|: |: | : )",
            values,
            "(,|,|, |, |,\n |,  | ,)",
        )
            .prop_map(|(key, colon, value, comma)| format!("\"{key}\"{colon}{value}{comma}"))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn agrees_with_the_general_parser(members in prop::collection::vec(members(), 1..4), end in "\n?") {
            let text = format!("{{{}{end}}}{:70}", members.concat().trim_end_matches([',', ' ', '\n']), "");
            let mut general = Event::default();
            let general = general.read_with(text.as_bytes(), 0, |_, _| None).map(|()| general);
            prop_assert_eq!(Event::parse(text.as_bytes(), 0), general);
        }
    }

    #[test]
    fn takes_every_usual_member() {
        let text = br#""ph": "X", "ts": 1712195495519689.047,"dur":0.20037,"pid":7,"tid":8,"cat":"c","name":"n","args":{}}"#;
        let (bytes, mut event, mut at) = ([&text[..], &[b' '; 64]].concat(), Event::default(), 0);
        while let Next::Member(next) = read_member(&mut event, &bytes, at).unwrap() {
            at = next;
        }
        assert_eq!(
            (event.time, event.duration, event.args),
            (Some(1_712_195_495_519_689_047), Some(200), &b"{}"[..])
        );
    }
}
