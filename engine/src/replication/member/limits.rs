//! The times and sizes that a member works by.

use crate::checkpoint::Sizes;
use crate::replication::MemberOptions;

/// A number of [`TICK`](crate::replication::TICK)s.
pub type Ticks = u64;

pub const HEARTBEAT: Ticks = 2;
/// A follower campaigns after a random silence of between these two. A leader that hears from
/// no majority for the first of them steps down.
pub const ELECTION: Ticks = 16;
pub const ELECTION_AT_MOST: Ticks = 28;
pub const GREETING: Ticks = 10;
/// A peer that has been silent for this long counts as unreachable.
pub const REACHABLE: Ticks = 3 * GREETING;
/// A disk whose write takes this long counts as hung.
pub const HUNG_DISK: Ticks = 60;
/// A leader that can confirm nothing for this long steps down, so that its clients do not wait
/// without end behind followers that answer heartbeats but cannot write.
pub const STALLED_SET: Ticks = 100;
/// A copy that has not moved for this long is given up, and so is the log that was held for it.
pub const STALLED_COPY: Ticks = 120 * GREETING;

/// [`HUNG_DISK`] and [`STALLED_SET`] are longer by a tick for this many bytes, so that a huge
/// commit passes.
pub const BYTES_PER_TICK: u64 = 512 << 10;
/// A larger round would not fit in a message.
pub const MAX_ROUND_BYTES: u64 = 1 << 30;

/// Sizes in bytes. They follow the store's, so that tests with tiny stores reach every limit.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub log_file: u64,
    /// The log has this much from the start. It covers the most that a store can be ahead of its
    /// checkpoint, so that trims still work on a full disk.
    pub least_log: u64,
    /// How much of the log is kept for members that are behind.
    pub retained_log: u64,
    /// How much is kept at most for the end of a copy.
    pub held_log: u64,
    /// A follower takes no more entries, and a leader makes none, with this much unwritten.
    pub unwritten: u64,
    /// A follower takes no more entries with this much that its store does not hold.
    pub unapplied: u64,
    /// The entries kept in memory for a member that has not acknowledged them.
    pub cache: u64,
    /// A message of entries or of a file's bytes, unless one entry is larger.
    pub message: u64,
    /// A message with more than this is too costly to encode under the lock, or to send in vain.
    pub large_message: u64,
}

impl Limits {
    pub fn of(options: &MemberOptions) -> Self {
        Self::of_sizes(&options.store.config.sizes, options.retained_log_bytes)
    }

    pub fn of_sizes(sizes: &Sizes, retained_log: u64) -> Self {
        let log_file = (4 * sizes.log_file).min(1 << 30);
        let message = (sizes.log_file / 4).min(1 << 20);
        Self {
            log_file,
            least_log: sizes.log_max + 2 * log_file,
            retained_log,
            held_log: retained_log.saturating_add(128 * sizes.log_max),
            unwritten: sizes.log_max,
            unapplied: 4 * sizes.log_max,
            cache: sizes.log_max / 2,
            message,
            large_message: 2 * message,
        }
    }
}
