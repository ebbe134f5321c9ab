//! The arguments of reads, with and without a group.

use std::time::Duration;

use super::Id;

/// How long a read waits when there is nothing to return.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// Not at all.
    No,
    /// At most this long.
    For(Duration),
    /// Until there is something, or the store closes.
    Forever,
}

/// Where a read without a group starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadFrom {
    /// After this ID.
    After(Id),
    /// After the stream's last ID at the time of the call (`$`).
    End,
    /// At the newest entry, which is all that is read (`+`).
    Newest,
}

/// What a consumer reads from one stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupReadFrom {
    /// Entries that the group has not yet delivered (`>`).
    New,
    /// The consumer's own pending entries after this ID. Such a read never waits.
    PendingAfter(Id),
}

/// Options of a group read.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct GroupReadOptions {
    pub(crate) count: Option<usize>,
    pub(crate) no_ack: bool,
    pub(crate) claim: Option<Duration>,
}

impl GroupReadOptions {
    /// Reads all there is, and makes it pending.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads at most `count` entries from each stream.
    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Does not make new entries pending.
    pub fn no_ack(self) -> Self {
        Self { no_ack: true, ..self }
    }

    /// Before reading new entries, claims released ones and those idle for `min_idle`, longest
    /// idle first. In a read of several streams, nothing is claimed from the first stream that
    /// is read with [`GroupReadFrom::PendingAfter`], or from any after it.
    pub fn claim(self, min_idle: Duration) -> Self {
        Self { claim: Some(min_idle), ..self }
    }
}
