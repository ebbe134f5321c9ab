//! All streams, with the indexes that span them.

use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;

use super::keyspace::{DATABASES, DbKey, Keyspace};
use super::stream::{Footprint, Stream};
use crate::format::FileId;
use crate::storage::NumberMap;
use crate::types::PolicyRule;
use crate::types::time::Millis;

#[derive(Debug)]
pub(crate) struct State {
    pub(super) streams: NumberMap<u64, Box<Stream>>,
    /// The numbered databases, then the system's.
    pub(super) keyspaces: [Keyspace; DATABASES + 1],
    pub next_stream: u64,
    /// Streams by when they expire.
    pub expiries: BTreeSet<(Millis, u64)>,
    /// Streams by when housekeeping has other work on them. This is not stored.
    pub timers: BTreeSet<(Millis, u64)>,
    /// Policies by key pattern. They are not stored.
    pub(super) rules: Vec<Arc<PolicyRule>>,
    /// While this is false, no effect needs to be checked against policies.
    pub may_have_policies: bool,
    /// No consumer counts as idle since before this: the end of recovery, or the clock's
    /// last step. No one could read while the store was closed, a crash may have lost the
    /// latest times at which consumers were seen, and a step makes those times meaningless.
    pub idle_since: Millis,
    pub changes: Changes,
    /// As of each stream's last checkpoint.
    pub totals: Footprint,
    pub(super) block_bytes: usize,
}

/// What the next checkpoint has to deal with.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    /// The effects that journals take as they are.
    pub(super) copied: Records,
    pub streams: Vec<u64>,
    /// Whether some entry is on disk only in the commit log.
    pub has_entries: bool,
    /// Whether retention by size waits for those entries to be compressed.
    pub is_urgent: bool,
    /// Segments that no stream needs any more.
    pub dead_files: BTreeSet<FileId>,
    /// Freeing a huge stream takes long, so it is not done under the state lock.
    pub garbage: Vec<Box<dyn Send + std::any::Any>>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.streams.is_empty() && self.copied.catalog.is_empty() && self.dead_files.is_empty()
    }

    pub fn copied_bytes(&self) -> u64 {
        (self.copied.catalog.len() + self.copied.pel.len()) as u64
    }
}

/// Encoded effects, for each journal.
#[derive(Debug, Default)]
pub(crate) struct Records {
    pub catalog: Vec<u8>,
    pub pel: Vec<u8>,
}

impl State {
    pub fn new(next_stream: u64, block_bytes: usize) -> Self {
        Self {
            streams: NumberMap::default(),
            keyspaces: Default::default(),
            next_stream: next_stream.max(1),
            expiries: BTreeSet::new(),
            timers: BTreeSet::new(),
            rules: Vec::new(),
            may_have_policies: false,
            idle_since: 0,
            changes: Changes::default(),
            totals: Footprint::default(),
            block_bytes,
        }
    }

    #[inline]
    pub fn keyspace(&self, database: u8) -> &Keyspace {
        &self.keyspaces[slot(database)]
    }

    #[inline]
    pub fn find(&self, key: &DbKey) -> Option<u64> {
        self.keyspace(key.database).get(&key.name)
    }

    pub fn get(&self, number: u64) -> Option<&Stream> {
        self.streams.get(&number).map(|stream| &**stream)
    }

    /// In no particular order, but the same in every run.
    pub fn streams(&self) -> impl ExactSizeIterator<Item = &Stream> {
        self.streams.values().map(|stream| &**stream)
    }

    /// Brings a stream's share of the totals up to date.
    pub fn recount(&mut self, number: u64) {
        if let Some(stream) = self.streams.get_mut(&number) {
            let footprint = stream.footprint();
            self.totals.replace(std::mem::replace(&mut stream.counted, footprint), footprint);
        }
    }
}

impl Footprint {
    pub(super) fn replace(&mut self, old: Self, new: Self) {
        let swap = |total: &mut u64, old, new| *total = total.wrapping_sub(old).wrapping_add(new);
        swap(&mut self.catalog, old.catalog, new.catalog);
        swap(&mut self.pel, old.pel, new.pel);
        swap(&mut self.tails, old.tails, new.tails);
        swap(&mut self.segments, old.segments, new.segments);
    }
}

#[inline]
pub(super) fn slot(database: u8) -> usize {
    usize::from(database).min(DATABASES)
}

/// For a number that was looked up under the same hold of the state lock.
impl Index<u64> for State {
    type Output = Stream;

    #[inline]
    fn index(&self, number: u64) -> &Stream {
        &self.streams[&number]
    }
}
