//! What programs write to `trace_marker`, in the convention of Android's atrace.

/// A parsed marker, such as `B|310|draw`. `process` is the id that the writer gives for itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker<'a> {
    Begin {
        process: u32,
        name: &'a [u8],
    },
    End,
    Instant {
        name: &'a [u8],
    },
    Counter {
        process: u32,
        name: &'a [u8],
        value: f64,
    },
    Start(AsyncSlice<'a>),
    Finish(AsyncSlice<'a>),
    /// Any other text.
    Note,
}

/// One end of an asynchronous span. Both ends have the same process, lane and cookie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AsyncSlice<'a> {
    pub process: u32,
    pub lane: &'a [u8],
    pub name: &'a [u8],
    pub cookie: &'a [u8],
}

impl AsyncSlice<'_> {
    /// The cookie, which is often a Java hash code and so may be negative.
    pub fn number(&self) -> Option<i64> {
        str::from_utf8(self.cookie).ok()?.parse().ok()
    }
}

impl<'a> Marker<'a> {
    #[inline]
    pub fn parse(text: &'a [u8]) -> Self {
        match text.trim_ascii_end() {
            [b'E'] | [b'E', b'|', ..] => Self::End,
            [letter, b'|', rest @ ..] => Self::with_process(*letter, rest).unwrap_or(Self::Note),
            _ => Self::Note,
        }
    }

    #[inline]
    fn with_process(letter: u8, text: &'a [u8]) -> Option<Self> {
        let (process, rest) = split_at_bar(text)?;
        let process = number(process)?;
        let mut fields = rest.split(|&byte| byte == b'|');
        Some(match letter {
            b'B' => Self::Begin { process, name: rest },
            b'I' => Self::Instant { name: rest },
            b'N' => Self::Instant { name: split_at_bar(rest)?.1 },
            b'C' => Self::Counter { process, name: fields.next()?, value: counter_value(fields.next()?)? },
            b'S' | b'F' => {
                let name = fields.next()?;
                let slice = AsyncSlice { process, lane: name, name, cookie: fields.next()? };
                if letter == b'S' { Self::Start(slice) } else { Self::Finish(slice) }
            }
            b'G' | b'H' => {
                let (lane, cookie) = (fields.next()?, fields.next_back()?);
                let slice = AsyncSlice { process, lane, name: fields.next().unwrap_or_default(), cookie };
                if letter == b'G' { Self::Start(slice) } else { Self::Finish(slice) }
            }
            _ => return None,
        })
    }
}

/// The time of day, in nanoseconds since 1970, that a clock-sync marker gives.
pub fn wall_clock(text: &[u8]) -> Option<i64> {
    let millis: i64 = number(text.strip_prefix(b"trace_event_clock_sync: realtime_ts=")?.trim_ascii_end())?;
    millis.checked_mul(1_000_000)
}

/// What a clock-sync marker says that the clock of the program which recorded the trace read, in nanoseconds.
pub fn parent_clock(text: &[u8]) -> Option<i64> {
    let seconds = text.strip_prefix(b"trace_event_clock_sync: parent_ts=")?.trim_ascii_end();
    let seconds: f64 = str::from_utf8(seconds).ok()?.parse().ok()?;
    // The marker has whole microseconds.
    ((seconds * 1e6).round() as i64).checked_mul(1000)
}

/// Parses text that is all decimal digits.
#[inline]
pub fn number<T: TryFrom<u64>>(digits: &[u8]) -> Option<T> {
    // Only a longer number can overflow.
    if !(1..20).contains(&digits.len()) {
        let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
        return digits.parse::<u64>().ok()?.try_into().ok();
    }
    let add = |sum: u64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
    digits.iter().try_fold(0, add)?.try_into().ok()
}

fn counter_value(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let counter_value: f64 = text.parse().or_else(|_| text.replace(',', ".").parse()).ok()?;
    counter_value.is_finite().then_some(counter_value)
}

#[inline]
fn split_at_bar(text: &[u8]) -> Option<(&[u8], &[u8])> {
    text.iter().position(|&byte| byte == b'|').map(|bar| (&text[..bar], &text[bar + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_letter_has_its_fields() {
        assert_eq!(Marker::parse(b"B|7|a|b\n"), Marker::Begin { process: 7, name: b"a|b" });
        assert_eq!(Marker::parse(b"E|7"), Marker::End);
        assert_eq!(Marker::parse(b"C|7|n|-1,5|cat"), Marker::Counter { process: 7, name: b"n", value: -1.5 });
        let slice = AsyncSlice { process: 7, lane: b"net", name: b"get", cookie: b"3" };
        assert_eq!(Marker::parse(b"G|7|net|get|3"), Marker::Start(slice));
        assert_eq!(Marker::parse(b"H|7|net|3"), Marker::Finish(AsyncSlice { name: b"", ..slice }));
        for note in ["Exit", "B|x|name", "C|7|n|nan", "S|7|name"] {
            assert_eq!(Marker::parse(note.as_bytes()), Marker::Note);
        }
    }
}
