//! Strings, hashes, lists, sets and sorted sets. They live in memory, and are called *values*
//! to tell them from streams.
//!
//! A value has no object number: that and a header would take more memory than most values do.
//! Effects name it by its key.

mod apply;
mod collections;
mod copy;
mod key_set;
mod list;
mod listing;
mod map;
mod node;
mod packed;
mod prefetch;
mod sorted_set;
mod table;
mod tree;
mod value;

pub(crate) use copy::ValueCopy;
pub(super) use key_set::KeySet;
pub(crate) use list::List;
pub(crate) use listing::Listing;
pub(crate) use map::Map;
pub(crate) use sorted_set::SortedSet;
pub(crate) use table::Table;
pub(crate) use value::Held;
#[cfg(feature = "rdb")]
pub(crate) use value::Value;

use super::keyspace::{DATABASES, DbKey, database_in, slot};
use crate::types::Name;
use crate::types::time::Millis;

/// The values of all databases.
#[derive(Debug, Default)]
pub(crate) struct Values {
    tables: [Table; DATABASES + 1],
    /// These two follow from the tables. They are kept because every operation asks for them.
    bytes: usize,
    next_expiry: Option<Millis>,
}

impl Values {
    #[inline]
    pub fn table(&self, database: u8) -> &Table {
        &self.tables[slot(database)]
    }

    /// What the key holds, even if it has expired.
    #[inline]
    pub fn get(&self, key: &DbKey) -> Option<Held<'_>> {
        self.table(key.database).get(&key.name)
    }

    pub fn len(&self) -> u64 {
        self.tables.iter().map(|table| table.len() as u64).sum()
    }

    /// An estimate of the memory that the values and their keys take.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    #[inline]
    pub fn next_expiry(&self) -> Option<Millis> {
        self.next_expiry
    }

    /// The key that expires at [`next_expiry`](Self::next_expiry).
    pub fn first_to_expire(&self) -> Option<DbKey> {
        self.tables.iter().enumerate().find_map(|(slot, table)| {
            let (_, name) = table.first_to_expire().filter(|it| Some(it.0) == self.next_expiry)?;
            Some(DbKey { database: database_in(slot), name: Name::new(name) })
        })
    }
}

/// As [`slice::partition_point`], for the ranks below `len`.
fn partition_point(len: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
