//! Databases, and the keys of the streams in one.

use std::cell::OnceCell;
use std::hash::{BuildHasher, Hasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::key_orders::KeyOrders;
use super::objects::NumberSet;
use super::sharded_table::ShardedTable;
use super::stream::Stream;
use super::values::KeySet;
use crate::format::{Decoded, Malformed};
use crate::types::Name;
use crate::types::time::Millis;

/// The numbered databases.
pub(crate) const DATABASES: usize = 16;
pub(crate) const SYSTEM_DATABASE: u8 = u8::MAX;
/// No database has this number.
const CLEARED: u8 = SYSTEM_DATABASE - 1;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct DbKey {
    pub database: u8,
    pub name: Name,
}

/// The number of a keyspace's database. All its streams share it, so that swapping or clearing a
/// database need not visit them.
#[derive(Debug, Clone, Default)]
pub(super) struct SharedDatabase(Arc<AtomicU8>);

impl SharedDatabase {
    #[inline]
    pub fn get(&self) -> u8 {
        self.0.load(Relaxed)
    }

    pub fn set(&self, database: u8) {
        self.0.store(database, Relaxed);
    }

    #[inline]
    pub fn is_cleared(&self) -> bool {
        self.get() == CLEARED
    }

    pub fn set_cleared(&self) {
        self.set(CLEARED);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Keyspace {
    pub(super) database: SharedDatabase,
    /// The streams' numbers, by the hashes of their names. Clients choose those, so the hash has
    /// a secret key.
    table: ShardedTable<u64>,
    hashing: RandomState,
    pub(super) members: NumberSet,
    /// Recovery leaves this empty, and sorts all the keys at its end.
    pub(super) orders: OnceCell<KeyOrders>,
    /// The streams that expire: when, and their numbers as big-endian bytes.
    expiries: KeySet<Millis>,
    /// The sum of those times.
    pub expiry_sum: u128,
    /// The memory that its streams' redriven entries take.
    pub(super) redriven_bytes: u64,
}

impl Keyspace {
    pub(super) fn new(database: u8) -> Self {
        let keyspace = Self::default();
        keyspace.database.set(database);
        keyspace
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.table.len() as u64
    }

    #[inline]
    pub(super) fn hash(&self, name: &[u8]) -> u64 {
        let mut hasher = self.hashing.build_hasher();
        hasher.write(name);
        hasher.finish()
    }

    /// The number of a stream whose name has this hash, and that `is_it` accepts.
    #[inline]
    pub(super) fn find(&self, hash: u64, is_it: impl Fn(u64) -> bool) -> Option<u64> {
        self.table.find(hash, |number| is_it(*number)).copied()
    }

    /// The objects' numbers, in rising order.
    #[cfg(feature = "unstable")]
    pub fn numbers(&self) -> Vec<u64> {
        self.members.iter().collect()
    }

    pub(super) fn insert(&mut self, Stream { header, redriven_bytes, .. }: &Stream) {
        self.redriven_bytes += redriven_bytes;
        self.table.insert(self.hash(&header.name), header.number);
        self.members.insert(header.number);
        self.orders.get_mut().into_iter().for_each(|orders| orders.insert(&header.name));
        self.change_expiry(header.number, None, header.expires_at);
    }

    pub(super) fn remove(&mut self, Stream { header, redriven_bytes, .. }: &Stream) {
        self.redriven_bytes -= redriven_bytes;
        self.table.remove(self.hash(&header.name), |number| *number == header.number);
        self.members.remove(header.number);
        self.orders.get_mut().into_iter().for_each(|orders| orders.remove(&header.name));
        self.change_expiry(header.number, header.expires_at, None);
    }

    pub(super) fn change_expiry(&mut self, number: u64, old: Option<Millis>, new: Option<Millis>) {
        old.inspect(|at| self.expiries.remove(*at, &number.to_be_bytes()));
        new.inspect(|at| self.expiries.insert(*at, &number.to_be_bytes()));
        self.expiry_sum =
            self.expiry_sum + u128::from(new.unwrap_or(0)) - u128::from(old.unwrap_or(0));
    }

    /// How many streams have an expiry time.
    pub fn expiring(&self) -> u64 {
        self.expiries.len() as u64
    }

    /// How many streams had expired by `now`, and have yet to be removed.
    pub fn expired(&self, now: Millis) -> u64 {
        self.expiries.rank(now, b"") as u64
    }

    /// The earliest expiry time, and the number of its stream.
    pub(super) fn first_to_expire(&self) -> Option<(Millis, u64)> {
        let (at, number) = self.expiries.range(0..1).next()?;
        Some((at, u64::from_be_bytes(number.try_into().ok()?)))
    }
}

impl DbKey {
    pub fn new(database: u8, name: impl AsRef<[u8]>) -> Self {
        Self { database, name: Name::new(name) }
    }
}

/// A database's index in an array of the numbered ones and then the system's.
#[inline]
pub(super) fn slot(database: u8) -> usize {
    usize::from(database).min(DATABASES)
}

pub(super) fn database_in(slot: usize) -> u8 {
    if slot < DATABASES { slot as u8 } else { SYSTEM_DATABASE }
}

#[inline]
pub(super) fn known(database: u8) -> Decoded<u8> {
    if usize::from(database) < DATABASES || database == SYSTEM_DATABASE {
        Ok(database)
    } else {
        Err(Malformed("a record names an unknown database"))
    }
}
