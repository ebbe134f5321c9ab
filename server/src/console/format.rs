//! Numbers, sizes and times as pages write them.

use std::time::Duration;

use jiff::Timestamp;
use thalweg::Id;

/// Clients may choose IDs. One from before 1973 is taken for a counter, not a time.
const EARLIEST_PLAUSIBLE_MS: u64 = 100_000_000_000;
const SIZE_UNITS: [(u32, &str); 4] = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];

pub(super) fn number(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

pub(super) fn entries(count: u64) -> String {
    format!("{} {}", number(count), if count == 1 { "entry" } else { "entries" })
}

pub(super) fn size(bytes: u64) -> String {
    match SIZE_UNITS.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

/// A size that someone has set, in the largest unit that leaves nothing out, such as `512MiB`.
pub(super) fn exact_size(bytes: u64) -> String {
    match SIZE_UNITS.into_iter().find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift) {
        Some((shift, unit)) => format!("{}{unit}", bytes >> shift),
        None => bytes.to_string(),
    }
}

/// A time that has passed, in its two largest units, such as `3h 5m`.
pub(super) fn span(time: Duration) -> String {
    let shown = if time.as_secs() == 0 { time } else { Duration::from_secs(time.as_secs()) };
    Vec::from_iter(span_parts(shown).into_iter().take(2)).join(" ")
}

/// A time that someone has set, with nothing left out, such as `1d 30m` or `1.9s`.
pub(super) fn exact_span(time: Duration) -> String {
    span_parts(time).join(" ")
}

fn span_parts(time: Duration) -> Vec<String> {
    let mut ms = time.as_millis();
    if ms < 1000 {
        return vec![format!("{ms}ms")];
    }
    let mut parts = Vec::new();
    for (length, unit) in [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m")] {
        parts.extend((ms >= length).then(|| format!("{}{unit}", ms / length)));
        ms %= length;
    }
    parts.extend((ms > 0).then(|| format!("{}s", ms as f64 / 1000.0)));
    parts
}

/// An ID in a sentence, with its time if it looks like one.
pub(super) fn id_and_time(id: Id) -> String {
    time_of(id).map_or_else(|| id.to_string(), |time| format!("{id} ({time} UTC)"))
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
    fn a_setting_is_shown_whole() {
        let spans = [0, 1900, 88_200_000, 90_061_001].map(Duration::from_millis);
        assert_eq!(spans.map(exact_span), ["0ms", "1.9s", "1d 30m", "1d 1h 1m 1.001s"]);
        assert_eq!([0, 1536, 3 << 29].map(exact_size), ["0", "1536", "1536MiB"]);
        assert_eq!(spans.map(span), ["0ms", "1s", "1d 30m", "1d 1h"]);
    }
}
