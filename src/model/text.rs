//! Times, sizes and untrusted names as text for people.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use super::Nanos;

/// Escapes whatever a terminal would act on instead of showing: control characters, and the marks that
/// reorder or break lines. All text from a trace passes through here before it is shown.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        let _ = match character {
            '\n' | '\r' | '\t' => write!(safe, "{}", character.escape_default()),
            '\0'..='\x7f' if needs_escape(character) => write!(safe, "\\x{:02x}", character as u32),
            _ if needs_escape(character) => write!(safe, "{}", character.escape_unicode()),
            _ => safe.write_char(character),
        };
    }
    Cow::Owned(safe)
}

/// Whether [`printable`] escapes this character.
pub fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Formats a duration with three significant digits and a unit: `300 ms`, `1.25 s`, `80.0 µs`.
pub fn duration(nanos: Nanos) -> String {
    let seconds = nanos / 1_000_000_000;
    match seconds {
        3600.. => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        600.. => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => scaled(nanos as f64, &["ns", "µs", "ms", "s"]),
    }
}

/// Formats a size with three significant digits and a decimal unit: `660 kB`.
pub fn size(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
}

/// Formats a number with thousands separators: `120,345`.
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

/// Shortens a function's name for display, by dropping its signature, its folders and then its packages
/// until it fits in `width` cells: `net/http.(*conn).serve` becomes `(*conn).serve`. It may still be too long.
pub fn shorten_name(mut name: &str, width: usize) -> &str {
    let fits = |name: &str| printable(name).width() <= width;
    if !fits(name) {
        name = name.split_once(" (").map_or(name, |(bare, _)| bare);
    }
    while !fits(name) {
        let Some((head, tail)) = name.split_once(['/', '.']) else { break };
        let is_qualifier = head.chars().all(|letter| letter.is_alphanumeric() || "_-$()*".contains(letter));
        if !is_qualifier
            || head.is_empty()
            || tail.len() < 3
            || tail.starts_with("func")
            || tail.starts_with(|c: char| c.is_ascii_digit())
        {
            break;
        }
        name = tail;
    }
    name
}

/// Keeps the end of a text that is wider than `width` cells, and marks the cut: `…::push_back`.
pub fn cut_from_left(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let starts = text.char_indices().rev().take(width).map(|(start, _)| start);
    let start = starts.take_while(|&start| text[start..].width() < width).last();
    format!("…{}", &text[start.unwrap_or(text.len())..]).into()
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

    #[test]
    fn names_lose_their_qualifiers_first() {
        assert_eq!(
            [40, 20, 14, 6].map(|width| shorten_name("net/http.(*conn).serve", width)),
            ["net/http.(*conn).serve", "http.(*conn).serve", "(*conn).serve", "serve"]
        );
        assert_eq!(shorten_name("android/os/Looper.loop ()V", 12), "Looper.loop");
        assert_eq!(["[sync.Mutex]", "load v1.2 of a.b"].map(|name| shorten_name(name, 5).len()), [12, 16]);
        assert_eq!(
            ["kworker/0:1", "main.run.func1", "GET /a/b/long"].map(|name| shorten_name(name, 5)),
            ["kworker/0:1", "run.func1", "GET /a/b/long"]
        );
    }
}
