//! Operations that share one wait, and transactions.

use std::sync::Arc;

use super::{Batch, Commit, Database, HashKey, Key, Stream, StringKey};
use crate::error::{Error, Result};
use crate::runtime::SessionState;
use crate::state::SYSTEM_DATABASE;

/// A sequence of operations that return before they are durable, and share one wait for
/// durability.
///
/// The handles that a session gives out do not wait for the commit log. Call
/// [`commit`](Self::commit) and wait for it before acting on any result, even of
/// a read or an error: until then a crash can undo what the result shows.
///
/// ```
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = thalweg::Store::open(&folder)?;
/// let session = store.session();
/// let ticks = session.stream("ticks");
/// for price in 0..1000 {
///     ticks.append(thalweg::fields! { "price" => price })?;
/// }
/// session.commit().wait()?; // one sync; async code can `.await` it instead
/// # Ok(())
/// # }
/// ```
///
/// Dropping a session commits its open transaction and ends its watches. Its
/// handles then wait for durability, as a store's do. If a panic drops it, nothing of the
/// transaction is committed: see [`Store::transaction`](crate::Store::transaction).
#[derive(Debug)]
pub struct Session {
    pub(super) session: Arc<SessionState>,
}

impl Session {
    pub(super) fn new(session: Arc<SessionState>) -> Self {
        Self { session }
    }

    /// The stream with this key in database 0. It need not exist yet.
    pub fn stream(&self, key: impl AsRef<[u8]>) -> Stream {
        Database::new(self.session.clone(), 0).into_stream(key)
    }

    /// The string with this key in database 0. It need not exist yet.
    pub fn string(&self, key: impl AsRef<[u8]>) -> StringKey {
        StringKey(self.key(key))
    }

    /// The hash with this key in database 0. It need not exist yet.
    pub fn hash(&self, key: impl AsRef<[u8]>) -> HashKey {
        HashKey(self.key(key))
    }

    /// The key with this name in database 0, whatever it holds.
    pub fn key(&self, name: impl AsRef<[u8]>) -> Key {
        Database::new(self.session.clone(), 0).key(name)
    }

    /// The database numbered `index`.
    pub fn database(&self, index: usize) -> Result<Database> {
        Database::numbered(self.session.clone(), index)
    }

    /// The [system database](crate::Store::system_database).
    pub fn system_database(&self) -> Database {
        Database::new(self.session.clone(), SYSTEM_DATABASE)
    }

    /// Starts a [`Batch`] whose commit is one of this session's operations: it returns
    /// before it is durable, can be [non-blocking](Self::set_nonblocking), and is part
    /// of the session's transaction if one is open.
    pub fn batch(&self) -> Batch {
        Batch::new(self.session.clone())
    }

    /// Removes every key of every numbered database.
    pub fn clear_all(&self) -> Result<()> {
        self.session.run(|op| op.clear_all())
    }

    /// Sets whether an operation that would read the disk, wait for room in the
    /// log or wait for another session's transaction fails with
    /// [`Error::WouldBlock`] instead. It has then changed nothing, and can be
    /// repeated on a thread that may block.
    ///
    /// Fetching the entries that a read has found may still read the disk: see
    /// [`Entries::is_resident`](crate::Entries::is_resident).
    pub fn set_nonblocking(&self, nonblocking: bool) {
        self.session.set_nonblocking(nonblocking);
    }

    /// Makes the next [`begin`](Self::begin) fail if anyone changes the entries, name or expiry
    /// at `stream`'s key before then. Changes to its consumer groups do not count.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = thalweg::Store::open(&folder)?;
    /// let session = store.session();
    /// let account = session.stream("account:7");
    /// session.watch(&account)?;
    /// if account.is_empty()? {
    ///     session.begin()?; // `Error::Conflict` if someone else has appended
    ///     account.append([("event", "opened")])?;
    /// }
    /// session.commit().wait()?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn watch(&self, stream: &Stream) -> Result<()> {
        self.watch_key(&Key { session: stream.session.clone(), key: stream.key.clone() })
    }

    /// As [`watch`](Self::watch), whatever the key holds.
    pub fn watch_key(&self, key: &Key) -> Result<()> {
        if !Arc::ptr_eq(self.session.core(), key.session.core()) {
            return Err(Error::InvalidArgument("the key belongs to another store"));
        }
        self.session.run(|op| op.watch(&key.key))
    }

    /// Ends all watches.
    pub fn unwatch(&self) {
        self.session.unwatch();
    }

    /// Begins a [transaction](crate::Store::transaction), which lasts until
    /// [`commit`](Self::commit), and ends all watches. If a watched key has
    /// changed it fails with [`Error::Conflict`].
    /// Reads in a transaction never wait for entries.
    ///
    /// Do not await before the commit: a task on the same thread that used one of
    /// the transaction's keys would block it for good.
    pub fn begin(&self) -> Result<()> {
        self.session.begin(None, None)
    }

    pub(super) fn begin_on_this_thread(&self) -> Result<()> {
        self.session.begin(Some(std::thread::current().id()), None)
    }

    /// Ends the transaction, if one is open. Returns a [`Commit`] that waits until everything
    /// this session has done or seen is durable. This call itself never blocks.
    pub fn commit(&self) -> Commit {
        let sequence = self.session.commit();
        Commit::new(self.session.core().log().clone(), sequence)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.session.end_session();
    }
}
