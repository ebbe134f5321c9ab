//! Settings that can change while a store is open.

use std::time::Duration;

use super::PolicyRule;

/// When the commit log is synced, and so what a power cut can lose. Under every
/// policy a killed process loses nothing, and what survives a power cut is a
/// prefix of the commits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fsync {
    /// Before a commit is acknowledged. Nothing is lost.
    #[default]
    Always,
    /// Once a second. About the last second can be lost.
    EverySecond,
    /// At checkpoints only. Everything since the last one can be lost.
    No,
}

/// Settings that [`Store::configure`](crate::Store::configure) can change at any
/// time. They are not stored.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// When the commit log is synced.
    pub fsync: Fsync,
    /// Approximate trims remove whole nodes of this many entries; at 0, whole
    /// segments. The default is 100.
    pub node_entries: u64,
    /// How long new streams remember an idempotency key, in whole seconds from
    /// one second to one day. The default is 100 seconds.
    pub idempotency_duration: Duration,
    /// How many idempotency keys new streams remember for each producer, from 1
    /// to 10,000. The default is 100.
    pub idempotency_keys: u32,
    /// Policies by key pattern. For each limit, a stream's or group's own value
    /// wins, then the first rule that matches and names it. The default is none.
    pub policies: Vec<PolicyRule>,
    /// While strings and collections take more memory than this, calls that may grow them fail
    /// with [`Error::OutOfMemory`](crate::Error::OutOfMemory). Streams do not count, and nothing
    /// is evicted. The default is no limit.
    pub max_value_bytes: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            fsync: Fsync::Always,
            node_entries: 100,
            idempotency_duration: Duration::from_secs(100),
            idempotency_keys: 100,
            policies: Vec::new(),
            max_value_bytes: None,
        }
    }
}
