//! Everything that Redis does with strings.

use crate::api::Database;
use crate::error::Result;
use crate::ops::values::{Bytes, Lookup};
use crate::ops::{DbKey, Op, Step};
use crate::types::{BoundedIncrement, Comparison, NewExpiry, Number, StringWrite};

/// The strings of a database.
#[derive(Debug, Clone, Copy)]
pub struct Strings<'a> {
    database: &'a Database,
    reports_misses: bool,
}

impl<'a> Strings<'a> {
    /// It borrows the database, so that a call does not clone a handle.
    #[inline]
    pub fn of(database: &'a Database) -> Self {
        Self { database, reports_misses: false }
    }

    /// Sets whether a call on one key starts with [`Key::report_if_missing`](crate::Key::report_if_missing).
    #[inline]
    pub fn reporting_misses(self, reports_misses: bool) -> Self {
        Self { reports_misses, ..self }
    }

    /// The string, if there is one.
    pub fn get(self, key: &[u8]) -> Result<Option<Bytes>> {
        self.run(key, |op, key| op.get_string(key))
    }

    /// What each key holds, at one moment.
    pub fn get_many<'k>(self, keys: impl Iterator<Item = &'k [u8]>) -> Result<Vec<Lookup>> {
        let keys = Vec::from_iter(keys.map(|key| self.database.db_key(key)));
        self.database.session.run(|op| op.get_strings(&keys))
    }

    /// Returns the string, and gives it a new expiry.
    pub fn get_and_expire(self, key: &[u8], expiry: NewExpiry) -> Result<Option<Bytes>> {
        self.run(key, |op, key| op.get_and_expire(key, expiry))
    }

    /// The string's length, or 0.
    pub fn len(self, key: &[u8]) -> Result<usize> {
        self.run(key, |op, key| op.string_len(key))
    }

    /// The bytes from `start` to `end` inclusive. A negative index counts from the end.
    pub fn get_range(self, key: &[u8], start: i64, end: i64) -> Result<Bytes> {
        self.run(key, |op, key| op.get_substring(key, start, end))
    }

    /// Says whether the conditions held, and returns the old string if `write` asks for it.
    pub fn set(
        self,
        key: &[u8],
        value: &[u8],
        write: &StringWrite,
    ) -> Result<(bool, Option<Bytes>)> {
        self.run(key, |op, key| op.set_string(key, value, write))
    }

    /// Sets every key, or none if one of them fails `must_exist`. Says whether it did.
    pub fn set_many<'k>(
        self,
        pairs: impl Iterator<Item = (&'k [u8], &'k [u8])>,
        must_exist: Option<bool>,
        expiry: NewExpiry,
    ) -> Result<bool> {
        let pairs = Vec::from_iter(pairs.map(|(key, value)| (self.database.db_key(key), value)));
        self.database.session.run(|op| op.set_strings(&pairs, must_exist, expiry))
    }

    /// Writes at `offset`, or else at the end, and returns the new length. If that would be over
    /// `max_len`, it returns `None` and changes nothing. A gap of up to 1 MiB is filled with zeros.
    pub fn write(
        self,
        key: &[u8],
        offset: Option<usize>,
        bytes: &[u8],
        max_len: usize,
    ) -> Result<Option<usize>> {
        self.run(key, |op, key| op.write_substring(key, offset, bytes, max_len))
    }

    /// Adds to the string's number, and returns the sum.
    pub fn increment<N: Number>(self, key: &[u8], by: N) -> Result<N> {
        self.run(key, |op, key| op.increment_string(key, by))
    }

    /// Returns the number after the increment, and how much it changed.
    pub fn increment_within<N: Number>(
        self,
        key: &[u8],
        increment: &BoundedIncrement<N>,
    ) -> Result<[N; 2]> {
        self.run(key, |op, key| op.increment_within(key, increment))
    }

    /// Removes the string if it passes the comparison, and returns it.
    pub fn remove(self, key: &[u8], comparison: Option<Comparison>) -> Result<Option<Bytes>> {
        self.run(key, |op, key| op.remove_string(key, comparison))
    }

    #[inline]
    fn run<T>(self, key: &[u8], work: impl Fn(&mut Op, &DbKey) -> Step<T>) -> Result<T> {
        let key = self.database.db_key(key);
        self.database.session.run(|op| {
            if self.reports_misses {
                op.report_if_missing(&key)?;
            }
            work(op, &key)
        })
    }
}
