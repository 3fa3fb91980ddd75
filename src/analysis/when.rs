//! Times as people type them, and as they are shown back.

use std::str::FromStr;

use crate::formats::TraceMeta;
use crate::model::{MAX_TIME, Nanos, TimeRange, text};

const SECOND: Nanos = 1_000_000_000;
const DAY: Nanos = 86_400 * SECOND;
const UNITS: [(&str, Nanos); 8] = [
    ("ns", 1),
    ("us", 1000),
    ("µs", 1000),
    ("μs", 1000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

/// A time that may need a trace to say which moment it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    SinceStart(Nanos),
    /// In billionths of a percent of the trace.
    Share(i64),
    /// Since midnight, in the local time zone unless it ends in `Z`.
    TimeOfDay {
        nanos: Nanos,
        utc: bool,
    },
}

impl FromStr for When {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let typed = typed.trim();
        let parsed = if let Some(percent) = typed.strip_suffix('%') {
            decimal(percent, SECOND).filter(|&share| share <= 100 * SECOND).map(When::Share)
        } else if typed.contains(':') {
            time_of_day(typed)
        } else {
            duration(typed).map(When::SinceStart)
        };
        parsed.ok_or_else(|| "not a time; try 1.5s, 250ms, 80us, 1200ns, 1m30s, 25% or 14:03:07.250".into())
    }
}

impl When {
    pub fn resolve(self, meta: &TraceMeta) -> Result<Nanos, String> {
        match self {
            When::SinceStart(time) => Ok(time),
            When::Share(share) => {
                Ok((i128::from(meta.duration) * i128::from(share) / i128::from(100 * SECOND)) as Nanos)
            }
            When::TimeOfDay { nanos, utc } => {
                let start = meta
                    .clocks
                    .wall
                    .ok_or("this trace has no wall clock; count from its start, as in 1.5s")?;
                let zone = if utc { 0 } else { Nanos::from(local(start).offset().seconds()) * SECOND };
                let after = (nanos - zone - start.rem_euclid(DAY)).rem_euclid(DAY);
                // Outside the trace, it means the day that puts it nearest.
                Ok(if after - meta.duration > DAY - after { after - DAY } else { after })
            }
        }
    }
}

/// The part of the trace between two times, each of which defaults to its end of the trace.
pub fn resolve_range(from: Option<When>, to: Option<When>, meta: &TraceMeta) -> Result<TimeRange, String> {
    let start = from.map_or(Ok(0), |from| from.resolve(meta))?;
    let end = to.map_or(Ok(meta.duration.max(start)), |to| to.resolve(meta))?;
    // The length that people see is rounded, so a little past the end still means the end.
    if start > meta.duration + (meta.duration / 200).max(1000) || end < 0 {
        let began = clock_time(meta, 0).map(|clock| format!(" from {clock}")).unwrap_or_default();
        return Err(format!(
            "the range lies outside the trace, which lasts {}{began}",
            text::duration(meta.duration)
        ));
    }
    if start > end {
        return Err("the range ends before it starts".into());
    }
    Ok(TimeRange::new(start.clamp(0, meta.duration), end.min(meta.duration)))
}

/// `T`, which gives a range of no length, or `FROM..TO` with either end optional.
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
    let fraction = format!("{:0width$}", time % scale, width = scale.ilog10() as usize);
    match fraction.trim_end_matches('0') {
        "" => format!("{}{unit}", time / scale),
        fraction => format!("{}.{fraction}{unit}", time / scale),
    }
}

/// A time to the microsecond, for a column of them: `1.501200s`.
pub fn moment(time: Nanos) -> String {
    format!("{}.{:06}s", time / SECOND, time / 1000 % 1_000_000)
}

/// The local time of day of a moment in the trace: `14:03:07.250`.
pub fn clock_time(meta: &TraceMeta, time: Nanos) -> Option<String> {
    Some(local(meta.clocks.wall?.checked_add(time)?).strftime("%H:%M:%S%.3f").to_string())
}

/// The same with its date and zone, as RFC 3339.
pub fn date_time(meta: &TraceMeta, time: Nanos) -> Option<String> {
    Some(local(meta.clocks.wall?.checked_add(time)?).strftime("%Y-%m-%dT%H:%M:%S%.3f%:z").to_string())
}

fn local(since_1970: i64) -> jiff::ZonedDateTime {
    let moment = jiff::Timestamp::from_nanosecond(since_1970.into()).unwrap_or_default();
    moment.to_zoned_datetime(jiff::tz::TimeZone::system())
}

/// Digits with an optional point, times `scale`, with no rounding through a float.
fn decimal(digits: &str, scale: Nanos) -> Option<Nanos> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let all = format!("{whole}{fraction}");
    if all.len() > 24 || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let value = all.parse::<i128>().ok()? * i128::from(scale) / 10i128.pow(fraction.len() as u32);
    Nanos::try_from(value).ok().filter(|&value| value <= MAX_TIME)
}

fn duration(mut typed: &str) -> Option<Nanos> {
    if typed == "0" {
        return Some(0);
    }
    let mut sum = 0;
    loop {
        let (number, rest) = typed.split_at(typed.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (rest, scale) =
            UNITS.iter().find_map(|&(unit, scale)| Some((rest.trim_start().strip_prefix(unit)?, scale)))?;
        sum = Some(sum + decimal(number, scale)?).filter(|&sum| sum <= MAX_TIME)?;
        typed = rest.trim_start();
        if typed.is_empty() {
            return Some(sum);
        }
    }
}

fn time_of_day(typed: &str) -> Option<When> {
    let (clock, utc) = typed.strip_suffix('Z').map_or((typed, false), |clock| (clock, true));
    let mut parts = clock.splitn(3, ':');
    let hours = parts.next()?.parse::<u8>().ok().filter(|&hours| hours < 24)?;
    let minutes = parts.next()?.parse::<u8>().ok().filter(|&minutes| minutes < 60)?;
    let seconds = decimal(parts.next().unwrap_or("0"), SECOND).filter(|&seconds| seconds < 60 * SECOND)?;
    Some(When::TimeOfDay {
        nanos: (Nanos::from(hours) * 60 + Nanos::from(minutes)) * 60 * SECOND + seconds,
        utc,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meta() -> TraceMeta {
        TraceMeta {
            duration: 100 * SECOND,
            clocks: crate::formats::ClockAnchors {
                wall: Some(20_000 * DAY - 30 * SECOND),
                ..Default::default()
            },
            ..TraceMeta::default()
        }
    }

    #[test]
    fn every_documented_form_resolves() {
        let resolve = |typed: &str| typed.parse::<When>().unwrap().resolve(&meta()).unwrap();
        assert_eq!(
            ["1.5s", "250ms", "80µs", "1200ns", "0"].map(resolve),
            [1_500_000_000, 250_000_000, 80_000, 1200, 0]
        );
        assert_eq!(["1m30s", "25%", "23:59:31.5Z"].map(resolve), [90 * SECOND, 25 * SECOND, 1_500_000_000]);
        assert_eq!(["00:00:10Z", "23:59Z"].map(resolve), [40 * SECOND, -30 * SECOND]);
    }

    #[test]
    fn nonsense_is_refused() {
        for typed in ["", "5", "s", "-1s", "1.2.3s", "101%", "24:00", "99999999999999999999h", "1sx"] {
            assert!(typed.parse::<When>().is_err(), "{typed}");
        }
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
