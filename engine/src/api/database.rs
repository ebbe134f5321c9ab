//! A set of keys, and the operations that span several.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use super::{Attempt, HashKey, Key, Stream, StringKey};
use crate::error::{Error, Result};
use crate::ops::{DbKey, Deliveries, GroupRead, PlainRead};
use crate::runtime::SessionState;
use crate::state::{DATABASES, Listed, Upcoming, with_values};
use crate::storage::Entries;
use crate::types::{DatabaseInfo, GroupReadFrom, GroupReadOptions, Name, ReadFrom};

/// One of a store's sets of keys.
#[derive(Debug, Clone)]
pub struct Database {
    pub(super) session: Arc<SessionState>,
    pub(super) index: u8,
}

impl Database {
    pub(super) fn new(session: Arc<SessionState>, index: u8) -> Self {
        Self { session, index }
    }

    pub(super) fn numbered(session: Arc<SessionState>, index: usize) -> Result<Self> {
        Ok(Self::new(session, Self::check_index(index)?))
    }

    pub(super) fn check_index(index: usize) -> Result<u8> {
        if index >= DATABASES {
            return Err(Error::InvalidArgument("databases are numbered from 0 to 15"));
        }
        Ok(index as u8)
    }

    pub(super) fn into_stream(self, key: impl AsRef<[u8]>) -> Stream {
        Stream::new(self.session, DbKey { database: self.index, name: Name::new(key) })
    }

    /// The stream with this key. It need not exist yet.
    pub fn stream(&self, key: impl AsRef<[u8]>) -> Stream {
        self.clone().into_stream(key)
    }

    /// The string with this key. It need not exist yet.
    pub fn string(&self, key: impl AsRef<[u8]>) -> StringKey {
        StringKey(self.key(key))
    }

    /// The hash with this key. It need not exist yet.
    pub fn hash(&self, key: impl AsRef<[u8]>) -> HashKey {
        HashKey(self.key(key))
    }

    /// The key with this name, whatever it holds. It need not hold anything.
    pub fn key(&self, name: impl AsRef<[u8]>) -> Key {
        Key { session: self.session.clone(), key: self.db_key(name) }
    }

    /// Hints that the streams with these keys are about to be appended to.
    ///
    /// It changes no result. With thousands of streams, an append spends most of its time on
    /// CPU cache misses, and this loads the cache for several streams at once. Give a few dozen
    /// keys at a time. If the hint would gain nothing, `keys` is not read.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let session = thalweg::Store::open(&folder)?.session();
    /// let market = session.database(0)?;
    /// let ticks = [("BBCA", "9530"), ("TLKM", "2710")];
    /// market.prefetch(ticks.iter().map(|(symbol, _)| symbol));
    /// for (symbol, price) in ticks {
    ///     market.stream(symbol).append([("price", price)])?;
    /// }
    /// session.commit().wait()
    /// # }
    /// ```
    pub fn prefetch(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let keys = keys.into_iter();
        let core = self.session.core();
        core.prefetch(self.index, keys, |key| Upcoming {
            key: key.as_ref(),
            ..Upcoming::default()
        });
    }

    /// Counts the keys.
    pub fn info(&self) -> Result<DatabaseInfo> {
        self.session.run(|op| op.database_info(self.index))
    }

    /// The first `count` keys in `range`, in byte order.
    ///
    /// Only streams are kept in that order. This goes through the keys of all other values in the
    /// database, without keeping other threads waiting. [`scan`](Self::scan) has no such cost.
    pub fn first_keys(&self, range: impl RangeBounds<Name>, count: usize) -> Result<Vec<Name>> {
        self.keys((range.start_bound(), range.end_bound()), count, false)
    }

    /// The last `count` keys in `range`, in byte order, at the cost of
    /// [`first_keys`](Self::first_keys).
    pub fn last_keys(&self, range: impl RangeBounds<Name>, count: usize) -> Result<Vec<Name>> {
        self.keys((range.start_bound(), range.end_bound()), count, true)
    }

    fn keys(
        &self,
        range: (Bound<&Name>, Bound<&Name>),
        count: usize,
        from_end: bool,
    ) -> Result<Vec<Name>> {
        let listed = Listed { range, count, from_end };
        let (streams, values) = self
            .session
            .run(|op| Ok((op.stream_keys(self.index, listed)?, op.value_listing(self.index)?)))?;
        Ok(with_values(streams, &values, listed))
    }

    /// Returns about `count` keys from `cursor` on, and the next cursor. A scan starts and ends
    /// at cursor 0. Every key that exists throughout the scan is returned exactly once.
    pub fn scan(&self, cursor: u64, count: usize) -> Result<(u64, Vec<Name>)> {
        self.session.run(|op| op.scan(self.index, cursor, count, None))
    }

    /// Removes these keys in one commit, and counts those that existed.
    pub fn remove(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<u64> {
        let keys: Vec<DbKey> = keys.into_iter().map(|key| self.db_key(key)).collect();
        self.session.run(|op| op.remove(&keys))
    }

    /// Removes every key.
    pub fn clear(&self) -> Result<()> {
        self.session.run(|op| op.clear(self.index))
    }

    /// Swaps all keys with those of the database numbered `other`.
    pub fn swap(&self, other: usize) -> Result<()> {
        let other = Self::check_index(other)?;
        self.session.run(|op| op.swap(self.index, other))
    }

    /// Reads up to `count` entries from each of several streams at one moment. Each stream that
    /// has some is returned with its index in `streams`.
    pub fn read(
        &self,
        streams: &[(impl AsRef<[u8]>, ReadFrom)],
        count: usize,
    ) -> Result<Vec<(usize, Entries)>> {
        let request = self.plain_read(streams, count);
        self.session.run(|op| op.read(&request))
    }

    /// As [`read`](Self::read), but joins the waiting readers if there is nothing.
    pub fn read_or_wait(
        &self,
        streams: &[(impl AsRef<[u8]>, ReadFrom)],
        count: usize,
    ) -> Result<Attempt<Vec<(usize, Entries)>>> {
        let request = self.plain_read(streams, count);
        Attempt::run(&self.session, |op| op.read_or_wait(&request))
    }

    /// Reads as `consumer` of `group` from several streams, in one commit. Each stream that
    /// delivered something, or whose pending entries were asked for, is returned with its index
    /// in `streams`.
    pub fn read_group(
        &self,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        streams: &[(impl AsRef<[u8]>, GroupReadFrom)],
        options: &GroupReadOptions,
    ) -> Result<Vec<(usize, Deliveries)>> {
        let request = self.group_read(group, consumer, streams, options);
        self.session.run(|op| op.read_group(&request))
    }

    /// As [`read_group`](Self::read_group), but joins the waiting readers if there is nothing.
    pub fn read_group_or_wait(
        &self,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        streams: &[(impl AsRef<[u8]>, GroupReadFrom)],
        options: &GroupReadOptions,
    ) -> Result<Attempt<Vec<(usize, Deliveries)>>> {
        let request = self.group_read(group, consumer, streams, options);
        Attempt::run(&self.session, |op| op.read_group_or_wait(&request))
    }

    pub(super) fn db_key(&self, name: impl AsRef<[u8]>) -> DbKey {
        DbKey { database: self.index, name: Name::new(name) }
    }

    fn plain_read(&self, streams: &[(impl AsRef<[u8]>, ReadFrom)], count: usize) -> PlainRead {
        let streams = streams.iter().map(|(key, from)| (self.db_key(key), *from)).collect();
        PlainRead { streams, count }
    }

    fn group_read(
        &self,
        group: impl AsRef<[u8]>,
        consumer: impl AsRef<[u8]>,
        streams: &[(impl AsRef<[u8]>, GroupReadFrom)],
        options: &GroupReadOptions,
    ) -> GroupRead {
        GroupRead {
            group: Name::new(group),
            consumer: Name::new(consumer),
            streams: streams.iter().map(|(key, from)| (self.db_key(key), *from)).collect(),
            options: options.clone(),
        }
    }
}
