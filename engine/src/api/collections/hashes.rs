//! Everything that Redis does with hashes.

use crate::api::Database;
use crate::error::Result;
use crate::ops::values::HashView;
use crate::ops::{DbKey, Op, Step};
use crate::types::Number;

/// The hashes of a database.
#[derive(Debug, Clone, Copy)]
pub struct Hashes<'a>(&'a Database);

impl<'a> Hashes<'a> {
    /// It borrows the database, so that a call does not clone a handle.
    #[inline]
    pub fn of(database: &'a Database) -> Self {
        Self(database)
    }

    /// The hash as it is now.
    pub fn read(self, key: &[u8]) -> Result<HashView> {
        self.run(key, |op, key| op.read_hash(key))
    }

    /// Sets every field and counts those that are new, or sets none if one fails `must_exist`.
    pub fn set<'f>(
        self,
        key: &[u8],
        fields: impl ExactSizeIterator<Item = (&'f [u8], &'f [u8])> + Clone,
        must_exist: Option<bool>,
    ) -> Result<Option<u64>> {
        self.run(key, |op, key| op.set_fields(key, fields.clone(), must_exist))
    }

    /// Adds to a field's number, and returns the sum.
    pub fn increment<N: Number>(self, key: &[u8], name: &[u8], by: N) -> Result<N> {
        self.run(key, |op, key| op.increment_field(key, name, by))
    }

    /// Removes fields, and counts those that existed.
    pub fn delete<'f>(
        self,
        key: &[u8],
        names: impl Iterator<Item = &'f [u8]> + Clone,
    ) -> Result<u64> {
        self.run(key, |op, key| op.delete_fields(key, names.clone()))
    }

    /// Removes fields and returns their values. A field that is named again has none.
    pub fn take<'f>(
        self,
        key: &[u8],
        names: impl Iterator<Item = &'f [u8]> + Clone,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        self.run(key, |op, key| op.take_fields(key, names.clone()))
    }

    #[inline]
    fn run<T>(self, key: &[u8], work: impl Fn(&mut Op, &DbKey) -> Step<T>) -> Result<T> {
        let key = self.0.db_key(key);
        self.0.session.run(|op| work(op, &key))
    }
}
