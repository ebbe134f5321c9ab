//! A stream as an object: its number, its key, its expiry and its share of the files.

use super::keyspace::{DbKey, SharedDatabase};
use crate::types::Name;
use crate::types::time::Millis;

/// The part of a stream that the keyspace and checkpoints keep up to date.
#[derive(Debug)]
pub(crate) struct Header {
    /// Identifies the object in effects and file names. Unlike the key, it survives a rename
    /// and is never reused.
    pub number: u64,
    pub name: Name,
    pub(super) database: SharedDatabase,
    pub expires_at: Option<Millis>,
    /// Whether it is in the list of objects that the next checkpoint will look at.
    pub(super) is_dirty: bool,
    /// What this object currently contributes to `State::totals`.
    pub(super) counted: Footprint,
}

/// An estimate of the bytes that live data takes in each kind of file.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Footprint {
    pub catalog: u64,
    pub pel: u64,
    pub tails: u64,
    pub segments: u64,
}

impl Header {
    pub(super) fn new(number: u64, database: SharedDatabase, name: Name) -> Self {
        let counted = Footprint::default();
        Self { number, name, database, expires_at: None, is_dirty: false, counted }
    }

    #[inline]
    pub fn key(&self) -> DbKey {
        DbKey { database: self.database.get(), name: self.name.clone() }
    }
}

impl Footprint {
    pub fn blocks(&self) -> u64 {
        self.tails + self.segments
    }

    pub(super) fn replace(&mut self, old: Self, new: Self) {
        let swap = |total: &mut u64, old, new| *total = total.wrapping_sub(old).wrapping_add(new);
        swap(&mut self.catalog, old.catalog, new.catalog);
        swap(&mut self.pel, old.pel, new.pel);
        swap(&mut self.tails, old.tails, new.tails);
        swap(&mut self.segments, old.segments, new.segments);
    }
}
