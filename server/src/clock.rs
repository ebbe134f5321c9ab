//! Unix time, in which replies and metrics give the time of day.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Zero for a time before 1970.
pub fn unix_time(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Zero for something that has not happened.
pub fn unix_seconds(time: Option<SystemTime>) -> u64 {
    time.map_or(0, |time| unix_time(time).as_secs())
}
