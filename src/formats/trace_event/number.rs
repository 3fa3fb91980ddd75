//! Decimal microseconds straight to nanoseconds: a double would lose the last digits of a date.

use super::json;
use crate::model::Nanos;

/// Times saturate here, so that any two add up without overflow.
pub const MAX_TIMESTAMP: Nanos = (1 << 62) - 1;

/// Wide times saturate here, so that any two can be subtracted.
const MAX_WIDE: u128 = 1 << 120;

/// Microseconds in any spelling, to the nearest nanosecond, with halves away from zero.
pub fn nanos(value: &[u8]) -> Option<Nanos> {
    Some(wide_nanos(value)?.clamp((-MAX_TIMESTAMP).into(), MAX_TIMESTAMP.into()) as Nanos)
}

/// [`nanos`] for times of any size.
#[inline]
pub fn wide_nanos(value: &[u8]) -> Option<i128> {
    let (sign, number) = match json::unquoted(value) {
        [b'-', rest @ ..] => (-1, rest),
        number => (1, number),
    };
    let (whole, rest) = split_digits(number);
    let (fraction, rest) =
        if let [b'.' | b',', rest @ ..] = rest { split_digits(rest) } else { (&[][..], rest) };
    let exponent: i16 = match rest {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        [] => 0,
        [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
        _ => return None,
    };
    let Ok(places) = usize::try_from(whole.len() as i64 + i64::from(exponent) + 3) else { return Some(0) };
    let written = whole.len() + fraction.len();
    let mut digits = whole.iter().chain(fraction).map(|digit| u128::from(digit - b'0'));
    let append = |sum: u128, digit| sum.saturating_mul(10).saturating_add(digit);
    let scale = 10u128.saturating_pow(places.saturating_sub(written) as u32);
    let truncated = digits.by_ref().take(places).fold(0, append).saturating_mul(scale);
    let rounds_up = digits.next().is_some_and(|digit| digit >= 5);
    Some(sign * truncated.saturating_add(rounds_up.into()).min(MAX_WIDE) as i128)
}

fn split_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// A whole number, bare or in a string.
pub fn integer(value: &[u8]) -> Option<i64> {
    let number = json::unquoted(value);
    str::from_utf8(number.strip_suffix(b".0").unwrap_or(number)).ok()?.parse().ok()
}

/// Any finite number, bare or in a string.
pub fn real(value: &[u8]) -> Option<f64> {
    let text = str::from_utf8(json::unquoted(value)).ok()?;
    text.parse().or_else(|_| text.replacen(',', ".", 1).parse()).ok().filter(|real: &f64| real.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_exact() {
        let cases = [
            ("1712195495519689.047", 1_712_195_495_519_689_047),
            ("1.0687401004E7", 10_687_401_004),
            ("204412.16199999998", 204_412_162),
            ("\"11550183666\"", 11_550_183_666_000),
            ("-0.0005", -1),
            ("4.9e-4", 0),
            ("1e-9", 0),
            ("12,5", 12_500),
            ("1e400", MAX_TIMESTAMP),
        ];
        for (text, expected) in cases {
            assert_eq!(nanos(text.as_bytes()), Some(expected), "{text}");
        }
        for text in ["", "-", "1.2.3", "NaN", "1e", "0x10", "1,234,567"] {
            assert_eq!(nanos(text.as_bytes()), None, "{text}");
        }
    }
}
