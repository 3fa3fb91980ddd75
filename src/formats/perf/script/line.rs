//! The lines that `perf script` prints: one that starts an event, and one for each frame.

use memchr::{memchr, memchr_iter, memrchr};

use crate::formats::kernel::event::MAX_CPUS;
use crate::model::NO_CPU;

/// The time's colon comes this early, after a name of at most 64 bytes and a few numbers.
const MAX_COLUMNS_BYTES: usize = 160;

/// `io:rd/4 [hi]  810/812 [001]  95.104211:`, and what follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventLine<'a> {
    /// The thread's.
    pub name: &'a [u8],
    pub pid: Option<u32>,
    pub tid: u32,
    pub cpu: u16,
    pub time: u64,
    pub rest: &'a [u8],
}

impl<'a> EventLine<'a> {
    /// A name may hold anything, so the columns are read backwards from a colon that ends a time.
    #[inline]
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        memchr_iter(b':', &line[..line.len().min(MAX_COLUMNS_BYTES)]).find_map(|colon| {
            let (before, stamp) = last_word(&line[..colon]);
            let time = seconds(stamp)?;
            let (mut before, mut word) = last_word(before);
            // The letters of `-F +misc`.
            if word.iter().all(u8::is_ascii_alphabetic) {
                (before, word) = last_word(before);
            }
            let mut cpu = NO_CPU;
            if let [b'[', digits @ .., b']'] = word {
                cpu = id(digits).map(|cpu| if cpu < MAX_CPUS.into() { cpu as u16 } else { NO_CPU })?;
                (before, word) = last_word(before);
            }
            let (pid, tid) = match split_once(word, b'/') {
                Some((pid, tid)) => (Some(id(pid)?), id(tid)?),
                None => (None, id(word)?),
            };
            Some(Self {
                name: before.trim_ascii(),
                pid,
                tid,
                cpu,
                time,
                rest: line[colon + 1..].trim_ascii(),
            })
        })
    }
}

/// `1003009 cpu-clock: text`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleText<'a> {
    pub period: Option<u64>,
    /// Empty if the column was left out.
    pub event: &'a [u8],
    /// A tracepoint's fields or, without `-g`, a counter's one frame.
    pub text: &'a [u8],
}

impl<'a> SampleText<'a> {
    #[inline]
    pub fn parse(rest: &'a [u8]) -> Self {
        let (word, after) = first_word(rest);
        let (second, after_second) = first_word(after);
        match (word.strip_suffix(b":"), number(word), second.strip_suffix(b":")) {
            (Some(event), ..) => Self { period: None, event, text: after },
            (_, period @ Some(_), Some(event)) => Self { period, event, text: after_second },
            (_, period @ Some(_), _) if after.is_empty() || FrameLine::parse(after).is_some() => {
                Self { period, event: b"", text: after }
            }
            _ => Self { period: None, event: b"", text: rest },
        }
    }
}

/// The `sched_switch` of `sched:sched_switch`. What follows a counter's colon is only its modifiers.
pub fn tracepoint_name(event: &str) -> Option<&str> {
    let (system, name) = event.split('/').next()?.split_once(':')?;
    let name = name.split(':').next()?;
    let is_modifiers = name.bytes().all(|letter| b"ukhIGHpPSDWebRX".contains(&letter));
    (!is_modifiers && system != "mem").then_some(name)
}

/// `13b5 parse_order+0x1c (/srv/perfload)`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameLine<'a> {
    pub address: u64,
    /// Without the offset. Empty if it is unknown.
    pub function: &'a [u8],
    /// Empty if it is unknown, and `inlined` in place of the next frame's.
    pub file: &'a [u8],
}

impl<'a> FrameLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (address, rest) = first_word(line.trim_ascii());
        let address = u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()?;
        let (symbol, file) = split_off_file(rest).unwrap_or((rest, b""));
        let has_offset = |&plus: &usize| symbol[plus..].starts_with(b"+0x");
        let function = &symbol[..memrchr(b'+', symbol).filter(has_offset).unwrap_or(symbol.len())];
        let known = |text: &'a [u8]| if text == b"[unknown]" { &[] } else { text };
        Some(Self { address, function: known(function), file: known(file) })
    }
}

/// Both parts may hold brackets, as in `f(int) (/tmp/a (deleted))`.
fn split_off_file(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let inside = text.strip_suffix(b")")?;
    let mut depth = 1;
    let open = inside.iter().rposition(|&byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })?;
    (open == 0 || text[open - 1] == b' ').then(|| (text[..open].trim_ascii_end(), &inside[open + 1..]))
}

/// The `order.c:41` that `-F +srcline` puts under a frame.
pub fn source_line(line: &[u8]) -> Option<(&[u8], u32)> {
    let line = line.trim_ascii();
    let line = line.strip_suffix(b" (inlined)").unwrap_or(line);
    let colon = memrchr(b':', line)?;
    Some((&line[..colon], number(&line[colon + 1..]).filter(|&line| line > 0)?.try_into().ok()?))
}

/// Seconds with six or nine decimals, as nanoseconds.
#[inline]
pub fn seconds(text: &[u8]) -> Option<u64> {
    let (whole, fraction) = split_once(text, b'.')?;
    let scale = match fraction.len() {
        6 => 1000,
        9 => 1,
        _ => return None,
    };
    number(whole)?.checked_mul(1_000_000_000)?.checked_add(number(fraction)? * scale)
}

#[inline]
pub fn number(digits: &[u8]) -> Option<u64> {
    let add = |sum: u64, &digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
    // Any 19 digits fit.
    if (1..=19).contains(&digits.len()) { digits.iter().try_fold(0, add) } else { None }
}

/// The id of a process, a thread or a CPU, which may be -1.
#[inline]
pub fn id(text: &[u8]) -> Option<u32> {
    if text == b"-1" { Some(u32::MAX) } else { number(text)?.try_into().ok() }
}

#[inline]
pub fn split_once(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|&byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

#[inline]
pub fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(memchr(b' ', text).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

#[inline]
fn last_word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_end();
    text.split_at(text.iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_columns_are_found_after_any_name() {
        let columns = |line: &'static str| {
            let line = EventLine::parse(line.as_bytes())?;
            Some((str::from_utf8(line.name).unwrap(), line.pid, line.tid, line.cpu, line.time))
        };
        assert_eq!(
            columns("io:rd/4 [hi]  812 [001]  95.104211: 1 x:"),
            Some(("io:rd/4 [hi]", None, 812, 1, 95_104_211_000))
        );
        assert_eq!(
            columns("   worker 3 7/9   1.000000002: x:"),
            Some(("worker 3", Some(7), 9, NO_CPU, 1_000_000_002))
        );
        assert_eq!(
            columns(":-1 -1/-1 [003] K  2.000000: x:"),
            Some((":-1", Some(u32::MAX), u32::MAX, 3, 2_000_000_000))
        );
        assert_eq!(columns("  bash-12  [001] 39.739809: sched_switch: ftrace"), None);
        assert_eq!(columns("  bash-12 ( 12) [001] d..2 39.739809: sched_switch: ftrace"), None);
    }

    #[test]
    fn a_symbol_and_its_file_may_both_hold_brackets() {
        let parts = |line: &'static str| {
            let frame = FrameLine::parse(line.as_bytes()).unwrap();
            [frame.function, frame.file].map(|text| str::from_utf8(text).unwrap())
        };
        assert_eq!(
            parts("\t 13b5 a::operator+(int, b (*)())+0x1c (/x (deleted))"),
            ["a::operator+(int, b (*)())", "/x (deleted)"]
        );
        assert_eq!(parts("\t 13b5 f(int)"), ["f(int)", ""]);
        assert_eq!(parts("\t 13b5 [unknown] ([unknown])"), ["", ""]);
    }

    #[test]
    fn modifiers_do_not_make_a_tracepoint() {
        let names =
            ["cycles:ppp", "cpu/event=1,name=a:bc/", "mem:0x10:w", "sched:sched_switch/call-graph=fp/"];
        assert_eq!(names.map(tracepoint_name), [None, None, None, Some("sched_switch")]);
    }
}
