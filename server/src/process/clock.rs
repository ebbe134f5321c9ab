//! Unix time, in which replies and metrics give the time of day.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The time since the Unix epoch, or zero for an earlier time.
pub fn unix_time(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Whole seconds since the Unix epoch, or zero for an event that has not happened.
pub fn unix_seconds(time: Option<SystemTime>) -> u64 {
    time.map_or(0, |time| unix_time(time).as_secs())
}
