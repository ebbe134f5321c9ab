//! Sets.

use crate::api::Database;
use crate::error::Result;
use crate::ops::DbKey;
use crate::ops::values::{Destination, Members, Operands, Operator, Sample, Scanner};

/// The set that a key holds at the time of each call. A missing key is an empty set.
#[derive(Debug)]
pub struct Set<'a> {
    database: &'a Database,
    key: DbKey,
    reports_misses: bool,
}

#[doc(hidden)]
impl Database {
    /// The set with this key. It need not exist yet.
    #[inline]
    pub fn set(&self, key: &[u8]) -> Set<'_> {
        Set { database: self, key: self.db_key(key), reports_misses: false }
    }

    /// The sets with these keys, as they are now.
    pub fn set_operands<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> Result<Operands> {
        let keys = Vec::from_iter(keys.map(|key| self.db_key(key)));
        self.session.run(|op| op.set_operands(&keys))
    }
}

#[allow(clippy::len_without_is_empty, reason = "an empty set is a missing key")]
impl Set<'_> {
    /// Makes a store report the sources that it finds missing, as
    /// [`Key::report_if_missing`](crate::Key::report_if_missing) does, ahead of its own events.
    pub fn reporting_misses(self, reports_misses: bool) -> Self {
        Self { reports_misses, ..self }
    }

    /// Adds members, and counts those that are new.
    pub fn add<'m>(&self, members: impl Iterator<Item = &'m [u8]> + Clone) -> Result<usize> {
        self.database.session.run(|op| op.add_members(&self.key, members.clone()))
    }

    /// Removes members, and counts those that it had.
    pub fn remove<'m>(&self, members: impl Iterator<Item = &'m [u8]> + Clone) -> Result<usize> {
        self.database.session.run(|op| op.remove_members(&self.key, members.clone()))
    }

    /// Moves a member to the set with the key `to`, and says whether this one had it.
    pub fn move_member(&self, member: &[u8], to: &[u8]) -> Result<bool> {
        let to = self.database.db_key(to);
        self.database.session.run(|op| op.move_member(&self.key, &to, member))
    }

    /// Removes up to `count` members at random, and returns them.
    pub fn pop(&self, count: usize) -> Result<Members> {
        self.database.session.run(|op| op.pop_members(&self.key, count))
    }

    /// Replaces whatever the key holds with a combination of sets, and returns its size.
    pub fn store<'k>(
        &self,
        operator: Operator,
        keys: impl Iterator<Item = &'k [u8]>,
    ) -> Result<usize> {
        let keys = Vec::from_iter(keys.map(|key| self.database.db_key(key)));
        self.database.session.run(|op| op.store_set(self.destination(), operator, &keys))
    }

    /// Counts the members.
    pub fn len(&self) -> Result<usize> {
        self.database.session.run(|op| op.set_len(&self.key))
    }

    /// Whether it has this member.
    pub fn contains(&self, member: &[u8]) -> Result<bool> {
        self.database.session.run(|op| op.is_member(&self.key, member))
    }

    /// Whether it has each of these members.
    pub fn contains_each<'m>(
        &self,
        members: impl Iterator<Item = &'m [u8]> + Clone,
    ) -> Result<Vec<bool>> {
        self.database.session.run(|op| op.are_members(&self.key, members.clone()))
    }

    /// All the members.
    pub fn members(&self) -> Result<Members> {
        self.database.session.run(|op| op.set_members(&self.key))
    }

    /// Members picked at random.
    pub fn sample(&self, sample: Sample) -> Result<Members> {
        self.database.session.run(|op| op.sample_set(&self.key, sample))
    }

    /// The set as it is now, for one page of a scan.
    pub fn scanner(&self) -> Result<Scanner> {
        self.database.session.run(|op| op.set_scanner(&self.key))
    }

    fn destination(&self) -> Destination<'_> {
        Destination { key: &self.key, reports_misses: self.reports_misses }
    }
}
