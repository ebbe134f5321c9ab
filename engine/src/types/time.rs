//! Conversions between the API's times and the milliseconds that are stored.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub(crate) type Millis = u64;

/// The latest time that is stored; later ones are clamped to it.
pub(crate) const LATEST: Millis = i64::MAX as u64;

/// The start of the year 2000. A lower ID is a counter, not a time.
pub(crate) const EARLIEST_PLAUSIBLE: Millis = 946_684_800_000;

pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

pub(crate) fn to_millis(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).map_or(0, millis).min(LATEST)
}

pub(crate) fn from_millis(time: Millis) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(time.min(LATEST))
}

/// The time from `then` to `now`: zero if the clock has stepped back.
pub(crate) fn elapsed(then: Millis, now: Millis) -> Duration {
    Duration::from_millis(now.saturating_sub(then))
}
