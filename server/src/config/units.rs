//! Counts, sizes and durations as people type them.
//!
//! Where Redis has an error text for the same mistake, it comes first in the message.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::error::{ConfigError, Origin};

/// What is wrong with a value.
#[derive(Debug, PartialEq, Eq)]
pub struct BadValue {
    /// Worded as `CONFIG SET` words it.
    pub problem: String,
    /// The likely fix, for someone who is editing a file or a command line.
    pub fix: Option<String>,
}

impl BadValue {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), fix: None }
    }

    pub(super) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// The whole message for `name = text`, given at `origin`.
    pub(super) fn at(self, origin: &Origin, name: &str, text: &str) -> ConfigError {
        let problem =
            self.problem.trim_start_matches("argument(s) ").trim_start_matches("argument ");
        let fix = self.fix.map(|fix| format!("; {fix}")).unwrap_or_default();
        origin.error(format!("{name} = {text:?}: {problem}{fix}"))
    }
}

pub(super) const KIB: u64 = 1 << 10;
pub(super) const MIB: u64 = 1 << 20;
pub(super) const GIB: u64 = 1 << 30;
/// The top of a range that has no limit of its own.
pub(super) const ANY: u64 = i64::MAX as u64;

/// A whole number, with optional `_` between digits.
pub fn count<T: TryFrom<u64>>(text: &str, range: RangeInclusive<u64>) -> Result<T, BadValue> {
    let number: i128 = text.trim().replace('_', "").parse().map_err(|_| {
        BadValue::new("argument couldn't be parsed into an integer").fix("use digits only")
    })?;
    within(u128::try_from(number).ok(), &range)
}

/// A number of bytes. As in Redis, `k`, `m` and `g` are powers of 1000; `kb`, `mb` and `gb` are
/// powers of 1024, like `KiB`, `MiB` and `GiB`.
pub fn size<T: TryFrom<u64>>(text: &str, range: RangeInclusive<u64>) -> Result<T, BadValue> {
    let bad = || {
        BadValue::new("argument must be a memory value").fix("write it like 4096, 64mb or 1.5GiB")
    };
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = split_number(&text);
    let unit: u64 = match unit {
        "" | "b" | "byte" | "bytes" => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "t" => 1_000_000_000_000,
        "kb" | "kib" | "ki" => KIB,
        "mb" | "mib" | "mi" => MIB,
        "gb" | "gib" | "gi" => GIB,
        "tb" | "tib" | "ti" => 1 << 40,
        _ => return Err(bad()),
    };
    // "1.024" bytes is a thousands separator more likely than a fraction of a byte.
    if unit == 1 && number.contains('.') {
        return Err(bad());
    }
    within(Some(scale(number, unit.into()).ok_or_else(bad)?), &range)
}

/// A duration such as `250ms`, `7d` or `1h 30m`. A bare number counts `bare_unit`s.
pub fn duration(text: &str, bare_unit: Duration) -> Result<Duration, BadValue> {
    const SECOND: u128 = 1_000_000_000;
    const LONGEST: u128 = 100 * 365 * 86_400 * SECOND;
    let bad = || {
        BadValue::new("argument must be a duration").fix("write it like 250ms, 30s, 1h30m or 7d")
    };
    let text = text.trim().to_lowercase();
    let mut rest = text.as_str();
    let mut nanos: u128 = 0;
    loop {
        let (number, tail) = split_number(rest);
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
        let unit = match unit {
            "" if number.len() == text.len() => bare_unit.as_nanos(),
            "us" | "µs" | "microsecond" | "microseconds" => SECOND / 1_000_000,
            "ms" | "millisecond" | "milliseconds" => SECOND / 1_000,
            "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3_600 * SECOND,
            "d" | "day" | "days" => 86_400 * SECOND,
            "w" | "week" | "weeks" => 7 * 86_400 * SECOND,
            _ => return Err(bad()),
        };
        nanos = nanos.saturating_add(scale(number, unit).ok_or_else(bad)?);
        rest = tail.trim_start();
        if rest.is_empty() {
            break;
        }
    }
    // The cap keeps `Instant + duration` from overflowing wherever the value is used.
    match u64::try_from(nanos) {
        Ok(short) if nanos <= LONGEST => Ok(Duration::from_nanos(short)),
        _ => Err(BadValue::new("argument must be a duration of at most 100 years")),
    }
}

/// A duration in seconds that must be longer than zero.
pub(super) fn period(text: &str) -> Result<Duration, BadValue> {
    Some(duration(text, Duration::from_secs(1))?)
        .filter(|period| !period.is_zero())
        .ok_or_else(|| BadValue::new("argument must be a duration longer than zero"))
}

/// Whole seconds as a bare number, as Redis shows them; anything else with its unit.
pub(super) fn show_seconds(duration: Duration) -> String {
    if duration.subsec_nanos() == 0 {
        duration.as_secs().to_string()
    } else {
        format!("{}ms", duration.as_micros() as f64 / 1e3)
    }
}

pub(super) fn within<T: TryFrom<u64>>(
    number: Option<u128>,
    range: &RangeInclusive<u64>,
) -> Result<T, BadValue> {
    number
        .and_then(|number| u64::try_from(number).ok())
        .filter(|number| range.contains(number))
        .and_then(|number| T::try_from(number).ok())
        .ok_or_else(|| {
            let (low, high) = (range.start(), range.end());
            BadValue::new(format!("argument must be between {low} and {high} inclusive"))
        })
}

fn split_number(text: &str) -> (&str, &str) {
    let end = text.find(|c| !matches!(c, '0'..='9' | '.' | '_')).unwrap_or(text.len());
    let (number, rest) = text.split_at(end);
    (number, rest.trim_start())
}

/// `number` times `unit`, exactly, rounded down.
fn scale(number: &str, unit: u128) -> Option<u128> {
    let number = number.replace('_', "");
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10u128.checked_pow(u32::try_from(fraction.len()).ok()?)?;
    Some(digits.checked_mul(unit)? / divisor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_type_them() {
        for (text, bytes) in [
            ("4096", 4096),
            ("1k", 1000),
            ("1kb", 1024),
            ("64mb", 64 * MIB),
            (" 64 MB ", 64 * MIB),
            ("1GiB", GIB),
            ("1.5Gi", 3 * GIB / 2),
            ("1_000_000", 1_000_000),
        ] {
            assert_eq!(size::<u64>(text, 0..=ANY), Ok(bytes), "{text}");
        }
        for text in ["", "mb", "-1", "1,5gb", "1.024", "1.2.3mb", "64 megs", "9999999999tb"] {
            assert!(size::<u64>(text, 0..=ANY).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_read_as_people_type_them() {
        for (text, millis) in [
            ("30", 30_000),
            ("0.5", 500),
            ("250ms", 250),
            ("7d", 604_800_000),
            ("1h30m", 5_400_000),
            ("1 Hour 30 min", 5_400_000),
        ] {
            assert_eq!(period(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "0", "s", "1h30", "-5s", "1 30", "3 fortnights", "99999999999w"] {
            assert!(period(text).is_err(), "{text}");
        }
    }
}
