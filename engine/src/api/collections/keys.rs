//! What the daemon needs of keys of any type.

use std::ops::RangeBounds;

use smallvec::SmallVec;

use crate::api::{Database, Key, Session, Stream};
use crate::error::Result;
pub use crate::ops::KeySummary;
pub use crate::state::Upcoming;
use crate::state::{DbKey, Listed};
use crate::types::{KeyType, Name};

impl Database {
    /// As [`prefetch`](Self::prefetch), for operations on keys of any type.
    pub fn prefetch_all<'a>(&self, coming: impl Iterator<Item = Upcoming<'a>>) {
        self.session.core().prefetch(self.index, coming, |it| *it);
    }

    /// How many of `keys` hold something, at one moment. A key counts as often as it is named.
    pub fn count_existing<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> Result<usize> {
        let keys: SmallVec<[_; 1]> = keys.map(|key| self.db_key(key)).collect();
        self.session.run(|op| {
            keys.iter()
                .try_fold(0, |count, key| Ok(count + usize::from(op.find_key(key)?.is_some())))
        })
    }

    /// As [`remove`](Self::remove), and also counts the entries and elements that the keys held,
    /// and gives the index of the key that had the most. A string counts as one.
    pub fn remove_counting<'a>(
        &self,
        keys: impl Iterator<Item = &'a [u8]>,
    ) -> Result<(u64, u64, usize)> {
        let keys: Vec<DbKey> = keys.map(|key| self.db_key(key)).collect();
        self.session.run(|op| op.remove_counting(&keys))
    }

    /// As [`scan`](Self::scan), but leaves out the keys of other types.
    pub fn scan_type(
        &self,
        cursor: u64,
        count: usize,
        wanted: KeyType,
    ) -> Result<(u64, Vec<Name>)> {
        self.session.run(|op| op.scan(self.index, cursor, count, Some(wanted)))
    }

    /// As [`first_keys`](Self::first_keys), but only the keys of streams.
    pub fn first_streams(&self, range: impl RangeBounds<Name>, count: usize) -> Result<Vec<Name>> {
        self.streams(range, count, false)
    }

    /// As [`last_keys`](Self::last_keys), but only the keys of streams.
    pub fn last_streams(&self, range: impl RangeBounds<Name>, count: usize) -> Result<Vec<Name>> {
        self.streams(range, count, true)
    }

    /// At most how many keys have expired and are not yet removed. A listing passes
    /// over each of them.
    pub fn expired_keys(&self) -> Result<u64> {
        self.session.run(|op| Ok(op.expired_keys(self.index)))
    }

    /// How many keys it has, with those that have expired. This waits for no transaction.
    pub fn stored_keys(&self) -> Result<u64> {
        self.session.run(|op| Ok(op.stored_keys(self.index)))
    }

    /// How many of those hold values. A listing in byte order goes through all of them.
    pub fn stored_values(&self) -> Result<u64> {
        self.session.run(|op| Ok(op.stored_values(self.index)))
    }

    fn streams(
        &self,
        range: impl RangeBounds<Name>,
        count: usize,
        from_end: bool,
    ) -> Result<Vec<Name>> {
        let range = (range.start_bound(), range.end_bound());
        let listed = Listed { range, count, from_end };
        self.session.run(|op| op.stream_keys(self.index, listed))
    }
}

impl Key {
    /// The type, size and expiry of what the key holds, if it holds anything.
    pub fn summary(&self) -> Result<Option<KeySummary>> {
        self.session.run(|op| op.summarise(&self.key))
    }

    /// Copies what the key holds to `name` in the database numbered `database`, and says whether
    /// it did. Without `may_replace`, that key must be free.
    pub fn copy_to(&self, database: usize, name: &[u8], may_replace: bool) -> Result<bool> {
        let target = DbKey::new(Database::check_index(database)?, name);
        self.session.run(|op| op.copy(&self.key, &target, may_replace))
    }
}

impl Session {
    /// Fails with [`Error::OutOfMemory`](crate::Error::OutOfMemory) if a call that grows a value
    /// would. If it succeeds in a transaction, no later call of that transaction fails so.
    pub fn check_memory(&self) -> Result<()> {
        self.session.run(|op| op.check_memory())
    }

    /// What the open transaction has written: its effects, which are in memory until it commits,
    /// and the copies of values and the zeros in strings that they have made.
    pub fn written_bytes(&self) -> Result<usize> {
        self.session.run(|op| Ok(op.written_bytes()))
    }

    /// How many keys any session watches. Clearing or swapping a database looks at each of them.
    pub fn watched_keys(&self) -> Result<u64> {
        self.session.run(|op| Ok(op.watched_keys()))
    }

    /// Lets the rest of the open transaction grow values past their limit of memory.
    pub fn allow_growth(&self) -> Result<()> {
        self.session.run(|op| {
            op.allow_growth();
            Ok(())
        })
    }
}

impl Stream {
    /// The names of its first `count` groups, in byte order.
    pub fn first_groups(&self, count: usize) -> Result<Vec<Name>> {
        self.session.run(|op| op.first_groups(&self.key, count))
    }
}
