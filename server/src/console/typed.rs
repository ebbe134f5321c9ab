//! Positions and lengths of time, as people type them.

use std::time::Duration;

use jiff::Timestamp;
use thalweg::Id;

use super::problem::Problem;

/// The first and last ID that an ID or a time stands for. A time covers all of its last part, so a
/// date is a whole day, and it is in UTC unless it has an offset.
pub(super) fn position(text: &str) -> Result<(Id, Id), Problem> {
    let within = |ms: u64, length: u64| (Id::new(ms, 0), Id::new(ms + (length - 1), u64::MAX));
    if let Ok(id) = text.parse::<Id>() {
        return Ok(if text.contains('-') { (id, id) } else { within(id.ms, 1) });
    }
    let (start, length_ms) = period(text).ok_or_else(not_a_position)?;
    Ok(within(u64::try_from(start.as_millisecond()).unwrap_or(0), length_ms))
}

pub(super) fn not_a_position() -> Problem {
    Problem::invalid(
        "That is neither an ID nor a time. Write it like 1767225600000-0 or 2026-01-01 09:30:00.",
    )
}

/// The start of a typed time, and its length in milliseconds. The parts are put in the strict form
/// of ISO 8601, which allows no spaces and needs leading zeros.
fn period(text: &str) -> Option<(Timestamp, u64)> {
    let (date, rest) = text.split_once([' ', 'T', 't']).unwrap_or((text, ""));
    let rest = rest.trim_start();
    let zone = rest.trim_start_matches(|it: char| it.is_ascii_digit() || ":.,".contains(it));
    let clock = padded(rest.strip_suffix(zone)?, ":");
    let length_ms = match clock.bytes().filter(u8::is_ascii_digit).count() {
        0 => 86_400_000,
        2 => 3_600_000,
        4 => 60_000,
        6 => 1000,
        _ => 1,
    };
    let zone = zone.trim().to_uppercase();
    let zone = zone.trim_start_matches("UTC").trim_start();
    let zone = if zone.is_empty() { "Z" } else { zone };
    let (sign, offset) = zone.split_at_checked(1)?;
    let zone = format!("{sign}{}", padded(offset, ":"));
    let clock = if clock.is_empty() { "00" } else { &clock };
    Some((format!("{}T{clock}{zone}", padded(date, "-")).parse().ok()?, length_ms))
}

/// Gives a leading zero to each part that is a single digit.
fn padded(text: &str, separator: &str) -> String {
    let pad = |part: &str| if part.len() == 1 { format!("0{part}") } else { part.to_owned() };
    Vec::from_iter(text.split(separator).map(pad)).join(separator)
}

/// A minimum idle time, in which a bare number is seconds.
pub(super) fn min_idle(text: &str) -> Result<Duration, Problem> {
    let time = crate::config::duration(text, Duration::from_secs(1)).map_err(|_| {
        Problem::invalid(
            "The minimum idle time must be a number of seconds, or like 90s, 5m or 2h.",
        )
    })?;
    // The store counts whole milliseconds.
    Ok(Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_covers_all_of_its_last_part() {
        let (midnight, minute, hour) = (1_767_225_600_000, 60_000, 3_600_000);
        for (text, start, length) in [
            ("2026-01-01", 0, 24 * hour),
            ("2026-1-1 UTC", 0, 24 * hour),
            ("2026-01-02 +07:00", 17 * hour, 24 * hour),
            ("2026-01-01 9", 9 * hour, hour),
            ("2026-01-01 9:30", 570 * minute, minute),
            ("2026-01-01  00:00 utc", 0, minute),
            ("2026-01-01 19:00 +07:00", 12 * hour, minute),
            ("2026-01-01 19:00 UTC+7", 12 * hour, minute),
            ("2026-01-01 01:00 -0130", 150 * minute, minute),
            ("2026-01-01T07:00:00+07:00", 0, 1000),
            ("20260101T000001Z", 1000, 1000),
            ("2026-01-01 00:00:00.250", 250, 1),
        ] {
            let start = midnight + start;
            let expected = (Id::new(start, 0), Id::new(start + length - 1, u64::MAX));
            assert_eq!(position(text).ok(), Some(expected), "{text}");
        }
    }

    #[test]
    fn an_id_is_itself_and_anything_else_is_refused() {
        assert_eq!(position("5-1").unwrap(), (Id::new(5, 1), Id::new(5, 1)));
        assert_eq!(position(&u64::MAX.to_string()).unwrap().1, Id::MAX);
        for text in ["", "yesterday", "2026-02-30", "2026-01-01 9:30 pm", "2026-01-01 9:30 é"] {
            assert!(position(text).is_err(), "{text}");
        }
    }
}
