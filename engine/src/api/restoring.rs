//! What restoring keys from a backup needs, beyond the verbatim calls.

use super::Stream;
use crate::error::Result;
use crate::ops::DbKey;

impl Stream {
    /// Puts the stream `source`, of the same database, before this one's entries, and removes it.
    /// The stream keeps its groups, counters, policies and expiry time. It is one commit.
    ///
    /// `source` takes the place of this stream's entries up to its own last ID, and must have `count`
    /// more than those. With `is_limited`, the later entries and the groups have the limits of
    /// [`Key::copy_to`](crate::Key::copy_to).
    pub fn prepend(&self, source: &[u8], count: u64, is_limited: bool) -> Result<()> {
        let source = DbKey::new(self.key.database, source);
        self.session.run(|op| op.prepend(&self.key, &source, count, is_limited))
    }

    /// Gives it the groups and the own policies of `original`, a stream of another store that has
    /// the same entries. It is one commit.
    #[cfg(feature = "unstable")]
    pub fn restore_groups_of(&self, original: &Self) -> Result<()> {
        let (number, head) = self.session.run(|op| op.number_and_head(&self.key))?;
        let copy = original.session.run(|op| op.copy_groups(&original.key, (number, head)))?;
        self.session.run(|op| op.restore_groups(&self.key, number, &copy))
    }

    /// Whether any of its groups keeps a redriven entry.
    #[cfg(feature = "unstable")]
    pub fn has_redriven_entries(&self) -> Result<bool> {
        self.session.run(|op| op.has_redriven_entries(&self.key))
    }
}
