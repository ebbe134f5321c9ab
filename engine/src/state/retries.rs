//! A group's settings for trying entries again, and the times that follow from them.
//!
//! The end of a back-off is decided when a row is released, and stored in the row. The end of the
//! wait for an acknowledgement follows from the stored time of delivery. So neither changes with
//! a restart or a new leader.

use xxhash_rust::xxh3::xxh3_64;

use super::group::Group;
use super::pending_row::PendingRow;
use crate::types::Id;
use crate::types::time::{LATEST, Millis};

/// Jitter adds at most this fraction of a wait.
const JITTER_DIVISOR: u64 = 5;

/// The settings that are in force, in milliseconds.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Retries {
    pub ack_wait: Option<u64>,
    /// The first wait and the longest.
    pub backoff: Option<(u64, u64)>,
}

impl Retries {
    /// Whether released entries go to ordinary readers.
    #[inline]
    pub fn are_on(self) -> bool {
        self.ack_wait.is_some() || self.backoff.is_some()
    }

    /// When the back-off of an entry that fails `now` ends, or 0 if there is none.
    pub fn backoff_end(self, id: Id, deliveries: u64, now: Millis) -> Millis {
        let Some((first, longest)) = self.backoff else {
            return 0;
        };
        let factor = 1 << deliveries.saturating_sub(1).min(63);
        let wait = first.saturating_mul(factor).min(longest);
        // A hash spreads entries as well as random numbers would, and a simulation can repeat it.
        let hash = xxh3_64([id.ms, id.seq, deliveries].map(u64::to_le_bytes).as_flattened());
        let jitter = hash % (wait / JITTER_DIVISOR + 1);
        now.saturating_add(wait).saturating_add(jitter).min(LATEST)
    }

    /// The latest end of a back-off that holds no row back. Turning back-off off frees them all.
    pub fn free_until(self, now: Millis) -> Millis {
        if self.backoff.is_some() { now } else { Millis::MAX }
    }

    pub fn holds_back(self, row: &PendingRow, now: Millis) -> bool {
        row.backoff_end().is_some_and(|end| end > self.free_until(now))
    }

    /// When an owned row will be released, or a released one's back-off ends.
    pub fn due(self, row: &PendingRow) -> Option<Millis> {
        if row.is_released() {
            self.backoff.and(row.backoff_end())
        } else {
            self.ack_wait.map(|wait| row.time.saturating_add(wait))
        }
    }

    /// The rows that must be released now, because they were not acknowledged in time.
    ///
    /// So must those whose times lie further ahead than the settings could have put them. The
    /// clock has then stepped back, or the back-off was shortened, and they might wait for years.
    pub fn overdue(self, group: &Group, now: Millis) -> impl Iterator<Item = PendingRow> {
        let beyond = |wait: u64| {
            Some(now.saturating_add(wait)).filter(|end| *end < LATEST).map(|end| end + 1..=LATEST)
        };
        let late = self.ack_wait.and_then(|wait| now.checked_sub(wait)).map(|last| 0..=last);
        let owned = late.into_iter().chain(self.ack_wait.and_then(beyond));
        let longest = self.backoff.map(|(_, it)| it.saturating_add(it / JITTER_DIVISOR));
        let released = longest.and_then(beyond).into_iter();
        owned
            .flat_map(|times| group.rows.delivered(times, |_| true))
            .chain(released.flat_map(|times| group.rows.released(times, |_| true)))
    }
}
