//! Statistics of a store, a stream and a group.

use std::time::{Duration, SystemTime};

/// A store's statistics at one moment. Counts start at zero when it is opened.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Streams, in all databases.
    pub streams: u64,
    /// Strings and collections, in all databases.
    pub values: u64,
    /// An estimate of the memory that those take, which
    /// [`Settings::max_value_bytes`](crate::Settings::max_value_bytes) bounds.
    pub value_bytes: u64,
    /// Commits made. Pipelined writes that share one in the log count singly, except on a follower.
    pub commits: u64,
    /// Changes made, counted as Redis does: one for each entry appended, trimmed,
    /// deleted, acknowledged or claimed, and one for most other operations.
    pub changes: u64,
    /// Streams removed because their time was up.
    pub expired_streams: u64,
    /// Strings and collections removed because their time was up.
    pub expired_values: u64,
    /// Entries moved to dead-letter streams.
    pub dead_letters: u64,
    /// How often an entry that was due to move to a dead-letter stream had to stay pending.
    pub dead_letters_held: u64,
    /// The memory that [redriven](crate::Stream::redrive) entries take until they are acknowledged.
    pub redriven_bytes: u64,
    /// Writes to the commit log, each holding one commit or more.
    pub batches: u64,
    /// Bytes of commits written to the log.
    pub logged_bytes: u64,
    /// Syncs of the commit log.
    pub syncs: Timing,
    /// How long the write or sync now under way has taken, if there is one.
    pub sync_running_for: Option<Duration>,
    /// Checkpoints completed.
    pub checkpoints: Timing,
    /// When the last checkpoint was completed.
    pub last_checkpoint: Option<SystemTime>,
    /// Whether the last checkpoint failed. It is tried again.
    pub checkpoint_failing: bool,
    /// When the last backup was completed.
    pub last_backup: Option<SystemTime>,
    /// Whether compaction is measuring or rewriting segments now.
    pub compacting: bool,
    /// Segments that compaction has written, each in the place of one or more.
    pub compactions: u64,
    /// Their size.
    pub compaction_written_bytes: u64,
    /// How much smaller they were than those that they replaced.
    pub compaction_freed_bytes: u64,
    /// Bytes of the commit log that a restart would replay.
    pub replay_bytes: u64,
    /// The size of the commit log's files.
    pub log_bytes: u64,
    /// The size of the segment files, at the last checkpoint.
    pub segment_bytes: u64,
    /// The size of the catalog and the other journals, at the last checkpoint.
    pub journal_bytes: u64,
    /// Free space on the store's file system, or `i64::MAX` if it does not report any size.
    pub free_bytes: u64,
    /// Whether appends are being refused for lack of space.
    pub disk_full: bool,
    /// Memory held by cached blocks and segment indexes.
    pub cache_bytes: u64,
    /// Stored blocks found in the cache.
    pub cache_hits: u64,
    /// Stored blocks read from their files.
    pub cache_misses: u64,
    /// Readers waiting for entries.
    pub waiting_readers: u64,
    /// Keys that readers wait on.
    pub awaited_keys: u64,
    /// Keys that group readers wait on.
    pub group_awaited_keys: u64,
}

/// A stream's statistics at one moment. Unlike [`StreamInfo`](crate::StreamInfo), they do not
/// require reading any entry.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StreamStats {
    /// Entries acknowledged by the groups that it has now, since the store was opened.
    pub acked: u64,
    /// Entries ever appended, unless [`set_last_id`](crate::Stream::set_last_id) has set it.
    #[cfg(feature = "collections")]
    pub entries_added: u64,
    /// Entries ever appended. It never falls, whatever is trimmed or deleted.
    pub appends: u64,
    /// The number of groups.
    #[cfg(feature = "collections")]
    pub groups: u64,
    /// Tells this stream from any other that has had its key in this store. A rename keeps it.
    #[cfg(feature = "collections")]
    pub number: u64,
}

/// What has become of a group's entries, and how old the oldest that wait are.
///
/// The counts start when the group is created, and are stored with it. An age is the time since
/// the entry was appended, so no release or redelivery resets it. It may be up to a second short,
/// and is `None` if there is no such entry.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupStats {
    /// New entries that reads have taken from past the cursor.
    pub delivered: u64,
    /// Further deliveries of pending entries. A claim of IDs only is not one.
    pub redelivered: u64,
    /// Pending entries that were acknowledged.
    pub acked: u64,
    /// Pending entries that were moved to a dead-letter stream.
    pub dead_lettered: u64,
    /// Entries that retention, a trim or a delete removed while the group had yet to read them.
    pub removed_undelivered: u64,
    /// The age of the first entry past the cursor.
    pub oldest_undelivered: Option<Duration>,
    /// The age of the oldest pending entry, with an owner or without.
    pub oldest_unacked: Option<Duration>,
    /// The age of the oldest pending entry that has no owner.
    pub oldest_released: Option<Duration>,
}

/// How often something ran, and for how long.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The number of runs.
    pub count: u64,
    /// Their total time.
    pub total: Duration,
    /// The time of the longest.
    pub longest: Duration,
    /// The time of the latest.
    pub last: Duration,
}

impl Timing {
    pub(crate) fn record(&mut self, took: Duration) {
        self.count += 1;
        self.total += took;
        self.longest = self.longest.max(took);
        self.last = took;
    }
}
