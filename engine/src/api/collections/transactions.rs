//! What the daemon needs to run EXEC and scripts as transactions.

use crate::api::Session;
use crate::error::Result;

impl Session {
    /// As [`begin`](Self::begin), but first waits for room to append about `bytes`, and fails
    /// as an append of that size would. A transaction cannot be rolled back, so use this to
    /// avoid running out of disk space after its first change.
    pub fn begin_with_room(&self, bytes: usize) -> Result<()> {
        self.session.begin(None, Some(bytes))
    }

    /// Begins a transaction that neither checks nor ends the watches, so they still guard the
    /// next [`begin`](Self::begin). With `room`, it first waits for that many bytes, as
    /// [`begin_with_room`](Self::begin_with_room) does.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = thalweg::Store::open(&folder)?;
    /// let session = store.session();
    /// let account = session.stream("account:7");
    /// session.watch(&account)?;
    /// session.begin_keeping_watches(None)?;
    /// account.append([("event", "opened")])?;
    /// session.commit().wait()?;
    /// assert!(matches!(session.begin(), Err(thalweg::Error::Conflict)));
    /// # Ok(())
    /// # }
    /// ```
    pub fn begin_keeping_watches(&self, room: Option<usize>) -> Result<()> {
        self.session.begin_with(room, |op, shortage| op.begin_keeping_watches(shortage))
    }

    /// Ends the open transaction, if any, and commits nothing of it.
    ///
    /// This is a last resort. Changes cannot be undone in memory, so if the transaction
    /// has made any, the store stops with [`Error::Failed`](crate::Error::Failed) until it is
    /// opened again.
    pub fn abandon(&self) {
        self.session.abandon();
    }
}
