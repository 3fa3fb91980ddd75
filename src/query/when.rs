//! Times as people type them, and as they are shown back.

use std::str::FromStr;

use crate::formats::TraceMeta;
use crate::model::{MAX_TIME, Nanos, TimeRange, text};

const MILLISECOND: Nanos = 1_000_000;
const SECOND: Nanos = 1_000_000_000;
const MINUTE: Nanos = 60 * SECOND;
const DAY: Nanos = 86_400 * SECOND;

/// A time as the user typed it. [`When::resolve`] turns it into a moment of a given trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    SinceStart(Nanos),
    /// A share of the trace's length, in billionths of a percent.
    Share(i64),
    /// A number without a unit, in billionths: a timestamp as the file's text shows it.
    Stamp(i128),
    /// A time on the wall clock.
    Clock {
        /// Days since 1970. Without them, it is on the day that puts it nearest to the trace.
        date: Option<i64>,
        since_midnight: Nanos,
        /// How far the zone is ahead of UTC. Without it, the time is local.
        offset: Option<Nanos>,
    },
}

impl FromStr for When {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let typed = typed.trim().to_lowercase();
        // A timestamp is copied from a line of ftrace text with its colon, or from dmesg with its brackets.
        let stamp = decimal(typed.trim_matches(['[', ']', ' ']).trim_end_matches(':'), SECOND);
        let parsed = match (typed.strip_suffix('%'), stamp) {
            (Some(percent), _) => decimal(percent.trim_end(), SECOND)
                .filter(|&share| share <= 100 * i128::from(SECOND))
                .map(|share| When::Share(share as i64)),
            (_, Some(0)) => Some(When::SinceStart(0)),
            (_, Some(stamp)) => Some(When::Stamp(stamp)),
            _ if typed.contains(':') => parse_clock(&typed),
            _ => parse_length(&typed).map(When::SinceStart),
        };
        parsed.ok_or_else(|| match parse_length(&typed.replace(',', ".")) {
            Some(_) => format!(
                "the comma has two readings; write {} or {}",
                typed.replace(',', ""),
                typed.replace(',', ".")
            ),
            None => "not a time; try 1.5s, 250ms, 80us, 1200ns, 1m30s, 25% or 14:03:07.250".into(),
        })
    }
}

impl When {
    /// The time since the first event. It may lie outside the trace, but a timestamp or a time of day that
    /// lies far outside is an error.
    pub fn resolve(self, meta: &TraceMeta) -> Result<Nanos, String> {
        match self {
            When::SinceStart(time) => Ok(stamp_with_unit(time, meta).unwrap_or(time)),
            When::Share(share) => {
                Ok((i128::from(meta.duration) * i128::from(share) / i128::from(100 * SECOND)) as Nanos)
            }
            When::Stamp(stamp) => resolve_stamp(stamp, meta),
            When::Clock { date, since_midnight, offset } => resolve_clock(date, since_midnight, offset, meta),
        }
    }
}

/// `None` if `time` is further outside the trace than both its length and a minute.
fn near_trace(time: i128, meta: &TraceMeta) -> Option<Nanos> {
    let (duration, margin) = (i128::from(meta.duration), i128::from(meta.duration.max(MINUTE)));
    (-margin..=duration + margin)
        .contains(&time)
        .then(|| time.clamp((-MAX_TIME).into(), MAX_TIME.into()) as Nanos)
}

fn resolve_stamp(billionths: i128, meta: &TraceMeta) -> Result<Nanos, String> {
    const ADVICE: &str = "to count from the first event give a unit, as in 1.5s";
    let start =
        meta.clocks.own.ok_or_else(|| format!("this trace has no timestamps of its own; {ADVICE}"))?;
    let unit = if meta.stamps_in_micros { 1000 } else { SECOND };
    near_trace(billionths / i128::from(SECOND / unit) - i128::from(start), meta).ok_or_else(|| {
        let [first, last] = [start, start.saturating_add(meta.duration)].map(|stamp| in_unit(stamp, unit));
        format!("that is far outside the trace, whose timestamps run from {first} to {last}; {ADVICE}")
    })
}

/// Reads a length such as `500.000300s` as a timestamp, if as a length it is past the trace's end and as a
/// timestamp it is within the trace. A round length such as `10s` or `2.5s` stays a length, since it more
/// likely means "to the end".
fn stamp_with_unit(time: Nanos, meta: &TraceMeta) -> Option<Nanos> {
    let step = if near_trace(time.into(), meta).is_some() { MILLISECOND } else { SECOND };
    let since_start = time.checked_sub(meta.clocks.own?)?;
    (time > meta.duration && time % step != 0 && (0..=meta.duration).contains(&since_start))
        .then_some(since_start)
}

fn resolve_clock(
    date: Option<i64>,
    since_midnight: Nanos,
    offset: Option<Nanos>,
    meta: &TraceMeta,
) -> Result<Nanos, String> {
    const ADVICE: &str = "to count from the first event give units, as in 1m30s";
    let start = meta.clocks.wall.ok_or_else(|| format!("this trace has no wall clock; {ADVICE}"))?;
    let offset = offset.unwrap_or_else(|| Nanos::from(local(start).offset().seconds()) * SECOND);
    let time = match date {
        Some(date) => {
            i128::from(date) * i128::from(DAY) + i128::from(since_midnight - offset) - i128::from(start)
        }
        None => {
            let after = (since_midnight - offset - start.rem_euclid(DAY)).rem_euclid(DAY);
            (if after - meta.duration > DAY - after { after - DAY } else { after }).into()
        }
    };
    near_trace(time, meta).ok_or_else(|| {
        let [first, last] = [0, meta.duration].map(|time| date_time(meta, time).unwrap_or_default());
        format!("that time of day is far outside the trace, which runs from {first} to {last}; {ADVICE}")
    })
}

/// The part of the trace between two times, each of which defaults to its end of the trace.
pub fn resolve_range(from: Option<When>, to: Option<When>, meta: &TraceMeta) -> Result<TimeRange, String> {
    let start = from.map_or(Ok(0), |from| from.resolve(meta))?;
    let end = to.map_or(Ok(meta.duration.max(start)), |to| to.resolve(meta))?;
    // The length that people see is rounded, so a little past the end still means the end.
    if start > meta.duration + (meta.duration / 200).max(1000) || end < 0 {
        let began = clock_time(meta, 0).map(|clock| format!(" from {clock}")).unwrap_or_default();
        return Err(format!(
            "the range lies outside the trace, which lasts {}{began}; lengths count from its first event",
            text::duration(meta.duration)
        ));
    }
    if start > end {
        return Err("the range ends before it starts".into());
    }
    Ok(TimeRange::new(start.clamp(0, meta.duration), end.min(meta.duration)))
}

/// Parses `FROM..TO`, where either end is optional, or a single time, which gives a range of no length.
pub fn parse_range(typed: &str, meta: &TraceMeta) -> Result<TimeRange, String> {
    let (from, to) = typed.split_once("..").unwrap_or((typed, typed));
    let parse = |end: &str| Some(end).filter(|end| !end.trim().is_empty()).map(str::parse).transpose();
    resolve_range(parse(from)?, parse(to)?, meta)
}

/// A time to the nanosecond, in a form that parses back: `1.5012s`, `250ms`.
pub fn exact(time: Nanos) -> String {
    let (unit, scale) = [("s", SECOND), ("ms", 1_000_000), ("us", 1000)]
        .into_iter()
        .find(|&(_, scale)| time >= scale)
        .unwrap_or(("ns", 1));
    in_unit(time, scale) + unit
}

/// `time / unit` with as many decimals as it needs. The unit is a power of ten.
fn in_unit(time: Nanos, unit: Nanos) -> String {
    let (sign, width) = (if time < 0 { "-" } else { "" }, unit.ilog10() as usize);
    let number = format!("{sign}{}.{:0width$}", (time / unit).abs(), (time % unit).abs());
    number.trim_end_matches('0').trim_end_matches('.').into()
}

/// A time to the microsecond, for a column of them: `1.501200s`.
pub fn moment(time: Nanos) -> String {
    format!("{}.{:06}s", time / SECOND, time / 1000 % 1_000_000)
}

/// The local time of day of a moment in the trace: `14:03:07.250`.
pub fn clock_time(meta: &TraceMeta, time: Nanos) -> Option<String> {
    Some(local(meta.clocks.wall?.checked_add(time)?).strftime("%H:%M:%S%.3f").to_string())
}

/// The local time of a moment in the trace with its date and zone, as RFC 3339.
pub fn date_time(meta: &TraceMeta, time: Nanos) -> Option<String> {
    Some(local(meta.clocks.wall?.checked_add(time)?).strftime("%Y-%m-%dT%H:%M:%S%.3f%:z").to_string())
}

fn local(since_1970: i64) -> jiff::ZonedDateTime {
    let moment = jiff::Timestamp::from_nanosecond(since_1970.into()).unwrap_or_default();
    moment.to_zoned_datetime(jiff::tz::TimeZone::system())
}

/// Parses digits with an optional decimal point or comma, and multiplies by `scale`. It uses no float, so the
/// result is exact.
fn decimal(digits: &str, scale: Nanos) -> Option<i128> {
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let all = format!("{whole}{fraction}");
    if all.len() > 24 || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some(all.parse::<i128>().ok()? * i128::from(scale) / 10i128.pow(fraction.len() as u32))
}

/// Parses numbers with units, and adds them up: `1m30s`, `1,5 sec`.
fn parse_length(mut typed: &str) -> Option<Nanos> {
    let mut sum = 0;
    loop {
        let (number, rest) = typed.split_at(typed.find(char::is_alphabetic)?);
        let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let (number, unit) = (number.trim(), parse_unit(unit)?);
        // `1,500ms` is a second and a half to some, and a thousandth of that to others.
        let may_group_thousands = !number.starts_with('0')
            && number.split_once(',').is_some_and(|(whole, rest)| whole.len() <= 3 && rest.len() == 3);
        if unit < SECOND && may_group_thousands {
            return None;
        }
        sum = Some(sum + decimal(number, unit)?).filter(|&sum| sum <= MAX_TIME.into())?;
        if rest.is_empty() {
            return Some(sum as Nanos);
        }
        typed = rest;
    }
}

fn parse_unit(unit: &str) -> Option<Nanos> {
    let singular = unit.strip_suffix('s').filter(|singular| singular.chars().count() > 1).unwrap_or(unit);
    Some(match &*singular.replace(['µ', 'μ'], "u") {
        "ns" | "nsec" | "nano" | "nanosec" | "nanosecond" => 1,
        "us" | "usec" | "micro" | "microsec" | "microsecond" => 1000,
        "ms" | "msec" | "milli" | "millisec" | "millisecond" => MILLISECOND,
        "s" | "sec" | "second" => SECOND,
        "m" | "min" | "minute" => MINUTE,
        "h" | "hr" | "hour" => 60 * MINUTE,
        _ => return None,
    })
}

/// A time of day, with an optional date before it and zone after it: `2026-12-25t14:03:07.250+01:00`.
fn parse_clock(typed: &str) -> Option<When> {
    let (date, rest) = match typed.split_once(['t', ' ']).filter(|(date, _)| !date.contains(':')) {
        Some((date, rest)) => (Some(parse_date(date)?), rest.trim_start()),
        None => (None, typed),
    };
    let (clock, zone) = rest.split_at(rest.find(['+', '-', 'z', 'u', 'g']).unwrap_or(rest.len()));
    let offset = if zone.is_empty() { None } else { Some(parse_offset(zone)?) };
    Some(When::Clock { date, since_midnight: parse_time_of_day(clock.trim_end())?, offset })
}

/// Parses a date into days since 1970. Slashes are accepted, since Go's `log` writes them.
fn parse_date(typed: &str) -> Option<i64> {
    let midnight: jiff::Timestamp = format!("{}T00:00:00Z", typed.replace('/', "-")).parse().ok()?;
    Some(midnight.as_second() / (DAY / SECOND))
}

fn parse_time_of_day(typed: &str) -> Option<Nanos> {
    let mut parts = typed.splitn(3, ':');
    let hours = parts.next()?.parse::<u8>().ok().filter(|&hours| hours < 24)?;
    let minutes = parts.next()?.parse::<u8>().ok().filter(|&minutes| minutes < 60)?;
    let seconds = decimal(parts.next().unwrap_or("0"), SECOND).filter(|&seconds| seconds < MINUTE.into())?;
    Some((Nanos::from(hours) * 60 + Nanos::from(minutes)) * MINUTE + seconds as Nanos)
}

/// Parses a zone: `z`, `utc`, `+01:00`, `+0100` or `+01`.
fn parse_offset(typed: &str) -> Option<Nanos> {
    let (sign, digits) = match typed.split_at_checked(1)? {
        _ if ["z", "utc", "gmt"].contains(&typed) => return Some(0),
        ("+", digits) => (1, digits),
        ("-", digits) => (-1, digits),
        _ => return None,
    };
    let (hours, minutes) = digits.split_at_checked(2)?;
    Some(sign * parse_time_of_day(&format!("{hours}:0{}", minutes.trim_start_matches(':')))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 100 s long, from 2024-10-03T23:59:30Z, when its own clock read 500 s.
    fn meta() -> TraceMeta {
        let (own, wall) = (Some(500 * SECOND), Some(20_000 * DAY - 30 * SECOND));
        let clocks = crate::formats::ClockAnchors { own, wall, ..Default::default() };
        TraceMeta { duration: 100 * SECOND, clocks, ..TraceMeta::default() }
    }

    fn resolve(typed: &str) -> Result<Nanos, String> {
        typed.parse::<When>()?.resolve(&meta())
    }

    #[test]
    fn every_way_to_write_one_moment_gives_it() {
        let forms = "1.5s|1,5s|1,500s|1.5S|1.5 sec|1500msec|1500 milliseconds|0.025min|1s 500ms|1500000µs|1.5%|\
                     23:59:31.5Z|23:59:31,500+00:00|01:59:31.5+0200|18:29:31.5-05:30|23:59:31.5 UTC|\
                     2024-10-03T23:59:31.500+00:00|2024-10-04 00:59:31.5+01|2024/10/03 23:59:31.5Z|\
                     501.5|501.500000:|[  501.500000]|501.500000s";
        let printed = date_time(&meta(), 1500 * MILLISECOND).unwrap();
        for typed in forms.split('|').chain([&*printed]) {
            assert_eq!(resolve(typed), Ok(1500 * MILLISECOND), "{typed}");
        }
        let seconds =
            ["0", "1m30s", "00:00:10Z", "23:59Z", "550s"].map(|typed| resolve(typed).unwrap() / SECOND);
        assert_eq!(seconds, [0, 90, 40, -30, 550]);
    }

    #[test]
    fn a_timestamp_is_in_the_unit_of_the_file() {
        let in_micros = TraceMeta { stamps_in_micros: true, ..meta() };
        assert_eq!(parse_range("500000002.5..", &in_micros), Ok(TimeRange::new(2500, 100 * SECOND)));
        assert!(parse_range("5", &TraceMeta::default()).unwrap_err().contains("give a unit"));
    }

    #[test]
    fn a_time_far_outside_the_trace_is_refused_with_its_start_and_end() {
        let [first, last] = [0, 100 * SECOND].map(|time| date_time(&meta(), time).unwrap());
        for typed in ["1:30Z", "23:57:49Z", "00:02:51Z", "2024-10-04T23:59:31Z", "9999-01-01T00:00Z"] {
            assert!(resolve(typed).unwrap_err().contains(&format!("from {first} to {last}")), "{typed}");
        }
        for typed in ["5", "399.9", "700.1", "99999999999999999999"] {
            assert!(resolve(typed).unwrap_err().contains("from 500 to 600"), "{typed}");
        }
        for typed in ["23:57:50Z..00:02:50Z", "400..700", "..1h"] {
            assert_eq!(parse_range(typed, &meta()), Ok(TimeRange::new(0, 100 * SECOND)), "{typed}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        let nonsense =
            "|s|-1s|1.2.3s|101%|24:00|99999999999999999999h|1sx|1,500ms|1m30|10:00+é|2024-13-01T10:00";
        for typed in nonsense.split('|') {
            assert!(typed.parse::<When>().is_err(), "{typed}");
        }
        assert!("1,500ms".parse::<When>().unwrap_err().ends_with("write 1500ms or 1.500ms"));
        assert!(parse_range("2s..1s", &meta()).is_err());
        assert!(parse_range("101s..", &meta()).unwrap_err().contains("outside"));
    }

    #[test]
    fn exact_times_parse_back() {
        for time in [0, 7, 1000, 80_500, 1_501_200_001, 90 * SECOND] {
            assert_eq!(parse_range(&exact(time), &meta()), Ok(TimeRange::at(time)));
        }
    }
}
