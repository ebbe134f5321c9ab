//! Numbers, sizes and times as pages write them, and as people type them.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use thalweg::Id;

use super::problem::Problem;

/// Clients may choose IDs. One from before 1973 is taken for a counter, not a time.
const EARLIEST_PLAUSIBLE_MS: u64 = 100_000_000_000;

pub(super) fn number(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

pub(super) fn entries(count: u64) -> String {
    format!("{} {}", number(count), if count == 1 { "entry" } else { "entries" })
}

pub(super) fn size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

/// The two largest units, such as `3h 5m`.
pub(super) fn span(time: Duration) -> String {
    let units = [(86_400, "d"), (3_600, "h"), (60, "m"), (1, "s")];
    let seconds = time.as_secs();
    let mut units = units.into_iter().skip_while(|(length, _)| seconds < *length);
    match (units.next(), units.next()) {
        (Some((large, first)), Some((small, second))) if seconds % large >= small => {
            format!("{}{first} {}{second}", seconds / large, seconds % large / small)
        }
        (Some((length, unit)), _) => format!("{}{unit}", seconds / length),
        (None, _) => format!("{}ms", time.as_millis()),
    }
}

/// The time in an ID, in UTC, if it looks like one.
pub(super) fn time_of(id: Id) -> Option<String> {
    let ms = i64::try_from(id.ms).ok().filter(|_| id.ms >= EARLIEST_PLAUSIBLE_MS)?;
    Some(time(Timestamp::from_millisecond(ms).ok()?))
}

pub(super) fn time(time: Timestamp) -> String {
    time.strftime("%F %T").to_string()
}

/// An ID as pages show it.
#[derive(serde::Serialize)]
pub(super) struct ShownId {
    text: String,
    time: Option<String>,
}

impl From<Id> for ShownId {
    fn from(id: Id) -> Self {
        Self { text: id.to_string(), time: time_of(id) }
    }
}

/// The first and last ID that an ID or a time stands for. A time with no offset is in UTC.
pub(super) fn typed_position(text: &str) -> Result<(Id, Id), Problem> {
    let within = |ms: u64, length: u64| (Id::new(ms, 0), Id::new(ms + (length - 1), u64::MAX));
    if let Ok(id) = text.parse::<Id>() {
        return Ok(if text.contains('-') { (id, id) } else { within(id.ms, 1) });
    }
    let text = text.trim_end_matches("UTC").trim_end();
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse::<Timestamp>().ok().or_else(in_utc).ok_or_else(|| {
        Problem::invalid(
            "That is neither an ID nor a time. Write it like 1767225600000-0 or 2026-01-01 09:30:00.",
        )
    })?;
    // Pages show whole seconds, so a time copied from one must find its entry.
    let length = if text.contains('.') { 1 } else { 1000 };
    Ok(within(u64::try_from(time.as_millisecond()).unwrap_or(0), length))
}

/// A length of time, in which a bare number is seconds.
pub(super) fn typed_span(text: &str) -> Result<Duration, Problem> {
    crate::config::duration(text, Duration::from_secs(1)).map_err(|_| {
        Problem::invalid(
            "The minimum idle time must be a number of seconds, or like 90s, 5m or 2h.",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures() {
        assert_eq!([0, 999, 1_234_567].map(number), ["0", "999", "1,234,567"]);
        assert_eq!([1023, 1536, 1 << 30].map(size), ["1023 B", "1.5 KiB", "1.0 GiB"]);
        let spans = [250, 59_999, 60_000, 3_725_000].map(Duration::from_millis);
        assert_eq!(spans.map(span), ["250ms", "59s", "1m", "1h 2m"]);
        assert_eq!([Id::new(7, 0), Id::MAX].map(time_of), [None, None]);
    }

    #[test]
    fn positions() {
        let ms = 1_767_225_600_000;
        let second = (Id::new(ms, 0), Id::new(ms + 999, u64::MAX));
        for text in ["2026-01-01", "2026-01-01 00:00 UTC", "2026-01-01T07:00:00+07:00"] {
            assert_eq!(typed_position(text).unwrap(), second, "{text}");
        }
        assert_eq!(typed_position("5-1").unwrap(), (Id::new(5, 1), Id::new(5, 1)));
        assert_eq!(typed_position(&u64::MAX.to_string()).unwrap().1, Id::MAX);
        assert!(typed_position("yesterday").is_err());
    }
}
