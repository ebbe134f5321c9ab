//! The keys of all strings and collections, in the order that reports list them.

use crate::state::{DATABASES, SYSTEM_DATABASE, Values};

pub(super) fn databases() -> impl Iterator<Item = u8> {
    (0..DATABASES as u8).chain([SYSTEM_DATABASE])
}

/// Each key with its database, by database and then by key.
pub(super) fn sorted_keys(values: &Values) -> impl Iterator<Item = (u8, &[u8])> {
    databases().flat_map(move |database| {
        let mut keys = Vec::from_iter(values.table(database).hashed_from(0).map(|(_, key, _)| key));
        keys.sort_unstable();
        keys.into_iter().map(move |key| (database, key))
    })
}
