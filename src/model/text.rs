//! Times, sizes and untrusted names as text for people.

use std::borrow::Cow;
use std::fmt::Write;

use super::Nanos;

/// Spells out whatever a terminal would act on instead of showing: control characters, and the
/// marks that reorder or break lines. Everything from a trace passes through here to be shown.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_active) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        let _ = match character {
            '\n' | '\r' | '\t' => write!(safe, "{}", character.escape_default()),
            '\0'..='\x7f' if is_active(character) => write!(safe, "\\x{:02x}", character as u32),
            _ if is_active(character) => write!(safe, "{}", character.escape_unicode()),
            _ => safe.write_char(character),
        };
    }
    Cow::Owned(safe)
}

/// Whether [`printable`] spells this character out.
pub fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Three figures and a unit: `300 ms`, `1.25 s`, `80.0 µs`.
pub fn duration(nanos: Nanos) -> String {
    let seconds = nanos / 1_000_000_000;
    match seconds {
        3600.. => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        600.. => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => scaled(nanos as f64, &["ns", "µs", "ms", "s"]),
    }
}

/// Three figures and a decimal unit: `660 kB`.
pub fn size(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
}

/// With thousands separators: `120,345`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = match value.abs() {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_reordering_marks_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é\u{9b}"), r"a\x1b[2J\n\u{202e}é\u{9b}");
    }

    #[test]
    fn figures_keep_three_digits() {
        let shown = [7, 999_600, 80_000, 300_200_000, 754_000_000_000].map(duration);
        assert_eq!(shown, ["7 ns", "1.00 ms", "80.0 µs", "300 ms", "12m34s"]);
        assert_eq!(size(660_138), "660 kB");
        assert_eq!(count(1_020_003), "1,020,003");
    }
}
