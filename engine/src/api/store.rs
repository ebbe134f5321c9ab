//! An open store.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::{Batch, Database, HashKey, Key, Options, Session, Stream, StringKey, Subscription};
use crate::error::{Error, Result};
use crate::runtime::{Core, OpenStore, SessionState};
use crate::state::{DATABASES, SYSTEM_DATABASE};
use crate::types::{BackupOptions, Settings, Stats};

/// A folder of streams. Clones share the store and can be used from any thread. It closes when
/// every clone, and every handle obtained from one, has been dropped.
#[derive(Clone)]
pub struct Store {
    session: Arc<SessionState>,
}

impl Store {
    /// How many databases a store has. Each is a separate set of keys.
    pub const DATABASES: usize = DATABASES;

    pub(crate) fn new(store: OpenStore) -> Self {
        Self { session: SessionState::durable(Arc::new(store)) }
    }

    /// Opens the store in `dir` with the default [`Options`].
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(dir)
    }

    pub(crate) fn core(&self) -> &Arc<Core> {
        self.session.core()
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

    /// The database numbered `index`, which is below [`Store::DATABASES`].
    pub fn database(&self, index: usize) -> Result<Database> {
        Database::numbered(self.session.clone(), index)
    }

    /// An extra database, for a program's own records such as an audit trail. It has no number,
    /// and neither [`Session::clear_all`] nor [`Settings::policies`] affects it.
    ///
    /// Keys that start with `console:` or `thalweg:` are kept for Thalweg's own programs.
    pub fn system_database(&self) -> Database {
        Database::new(self.session.clone(), SYSTEM_DATABASE)
    }

    /// Starts a [`Batch`]: writes that are made together, or not at all.
    pub fn batch(&self) -> Batch {
        Batch::new(self.session.clone())
    }

    /// Starts a session, whose operations share one wait for durability.
    pub fn session(&self) -> Session {
        Session::new(self.session.new_session())
    }

    /// Runs `work` as a transaction, and waits once for its commit.
    ///
    /// **Prefer a [`Batch`]**, which changes nothing if it fails and accepts any handle. A
    /// transaction is for writes that depend on what it has just read or written, and for the
    /// operations that a batch lacks.
    ///
    /// The transaction reads its own writes, no one sees part of it, and a crash keeps all of
    /// it or none. There is no rollback: what `work` has done is committed even if it then
    /// returns an error. If it panics, none of it is committed; if it had changed anything by then,
    /// the store stops with [`Error::Failed`] until it is opened again.
    ///
    /// Transactions run one at a time and hold back checkpoints, so keep them short. Inside `work`,
    /// handles that do not come from its session give an error.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = thalweg::Store::open(&folder)?;
    /// store.transaction(|tx| {
    ///     let order = tx.stream("orders").append([("item", "tea")])?;
    ///     tx.stream("invoices").append(thalweg::fields! { "order" => order })
    /// })?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn transaction<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Session) -> Result<T, E>,
    ) -> Result<T, E> {
        let session = self.session();
        session.begin_on_this_thread()?;
        let outcome = work(&session);
        session.commit().wait()?;
        outcome
    }

    /// Subscribes to every change from now on. A subscriber that falls more than
    /// `capacity` events behind misses some, and is told so.
    pub fn subscribe(&self, capacity: usize) -> Subscription {
        Subscription::new(self.core(), capacity)
    }

    /// Whether it was opened with [`Options::read_only`].
    #[cfg(feature = "collections")]
    #[inline]
    pub fn is_read_only(&self) -> bool {
        self.core().is_read_only()
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.core().settings()
    }

    /// Changes the settings, until the store is closed.
    pub fn configure(&self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        self.core().configure(change)
    }

    /// The store's statistics. This never waits for the disk.
    pub fn stats(&self) -> Stats {
        self.core().stats()
    }

    /// Makes every commit so far survive a power cut, whatever the [`Fsync`](crate::Fsync) policy.
    pub fn sync(&self) -> Result<()> {
        self.core().sync()
    }

    /// Moves every commit so far from the log to its final files, and removes
    /// the files that trims and deletes have emptied. The store does this by
    /// itself; durability never depends on it.
    pub fn checkpoint(&self) -> Result<()> {
        self.core().checkpoint()
    }

    /// Erases from the store's files everything that was deleted, trimmed, overwritten or had
    /// expired before the call: entries, values, and the names of keys, groups and consumers.
    /// Writes go on meanwhile.
    ///
    /// It rewrites the files that hold such data, and so takes time and some free space. After an
    /// error or a crash nothing is lost, but some of that data may remain. It fails if
    /// [`Entries`](crate::Entries) or a backup keep a replaced file in use for a minute. Earlier
    /// backups and the device's own copies are out of its reach.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = thalweg::Store::open(&folder)?;
    /// let orders = store.stream("orders");
    /// let id = orders.append([("customer", "Ada Lovelace")])?;
    /// orders.delete([id], thalweg::References::Delete)?;
    /// store.purge()?; // her name is now in none of the store's files
    /// # Ok(())
    /// # }
    /// ```
    pub fn purge(&self) -> Result<()> {
        self.core().purge(|| self.prepare_purge())?.check()
    }

    /// The folders inside the store's own that a [purge](Self::purge) leaves to an operator.
    #[cfg(feature = "unstable")]
    pub fn unpurged_folders(&self) -> Vec<std::path::PathBuf> {
        self.core().unpurged_folders()
    }

    /// Copies the store to the new folder `path`, while writes go on.
    ///
    /// The copy is an ordinary store that holds every commit made before the call.
    /// The folder appears only once it is whole and durable; until then it is
    /// `.NAME.partial`, which a crash leaves behind. Damage to live entries fails
    /// the backup with [`Error::Damaged`].
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let (folder, backups) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    /// # let store = thalweg::Store::open(&folder)?;
    /// store.stream("ticks").append([("price", "9530")])?;
    /// store.backup(backups.path().join("monday"))?;
    ///
    /// let monday = thalweg::Options::new().read_only().open(backups.path().join("monday"))?;
    /// assert_eq!(monday.stream("ticks").len()?, 1);
    /// # Ok(())
    /// # }
    /// ```
    pub fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        self.backup_with(path, &BackupOptions::new())
    }

    /// Makes a [backup](Self::backup), with options.
    pub fn backup_with(&self, path: impl AsRef<Path>, options: &BackupOptions) -> Result<()> {
        self.core().backup(path.as_ref(), options)
    }

    /// Calls `notice` once, on a thread of its own, if the store stops with [`Error::Failed`].
    pub fn on_failure(&self, notice: impl FnOnce(&Error) + Send + 'static) {
        self.core().on_failure(Box::new(move |failure| {
            // Use a new thread, because the failing thread may hold locks that `notice` would
            // need in order to close the store.
            let failure = failure.clone();
            if let Err(error) = std::thread::Builder::new().spawn(move || notice(&failure)) {
                tracing::error!("cannot report the store's failure: {error}");
            }
        }));
    }

    /// Closes the store for all its handles: commits what is under way, wakes
    /// waiting readers with [`Error::Closed`], checkpoints and unlocks the folder.
    /// Dropping the last handle does the same, but can only log an error.
    pub fn close(&self) -> Result<()> {
        self.session.close_store()
    }

    /// Does what the log's background thread does each second, for a store [without
    /// threads](Options::without_threads).
    #[cfg(feature = "unstable")]
    pub fn keep_log(&self) -> Result<()> {
        self.core().write_out_log()?;
        self.core().grow_log_ahead()
    }

    /// The number of the newest commit, whether or not it is done.
    #[cfg(feature = "unstable")]
    pub fn last_commit(&self) -> u64 {
        self.core().last_commit()
    }

    /// The encoded effects of each commit since the last call. The first call gives none.
    #[cfg(feature = "unstable")]
    pub fn take_commits(&self) -> Vec<Vec<u8>> {
        self.core().take_commits()
    }

    /// The dead letters that lack of space has held back since the last call. The first call gives
    /// none.
    #[cfg(feature = "unstable")]
    pub fn take_held_letters(&self) -> Vec<crate::DeadLetterSource> {
        self.core().take_held_letters()
    }

    /// Applies a commit that [`take_commits`](Self::take_commits) gave for another store,
    /// whose earlier commits this one has all applied.
    #[cfg(feature = "unstable")]
    pub fn apply_commit(&self, commit: &[u8]) -> Result<()> {
        self.session.run(|op| op.apply_commit(commit))?;
        self.core().wait_for_entries_to_be_stored();
        Ok(())
    }

    /// Does the timed work that is due, for a store [without threads](Options::without_threads).
    #[cfg(feature = "unstable")]
    pub fn keep_house(&self) -> Result<()> {
        self.core().keep_house().map(drop)
    }

    /// Measures the disk's free space, as a store with threads does every second.
    #[cfg(feature = "unstable")]
    pub fn measure_free_space(&self) {
        self.core().measure_free_space();
    }

    /// Does at once all the compaction that the background thread would come to, for a store
    /// [without threads](Options::without_threads).
    #[cfg(feature = "unstable")]
    pub fn compact(&self) -> Result<()> {
        while self.core().compact_if_due(false)? {}
        Ok(())
    }

    /// Compacts every segment and tail block that holds a dead entry, as a purge does.
    #[cfg(feature = "unstable")]
    pub fn erase_dead_entries(&self) -> Result<()> {
        self.core().erase_dead_entries()
    }

    /// Holds back the durability watermark: commits after `limit` are written and synced
    /// as usual, but are not [done](crate::Commit::is_done) until the limit is raised.
    /// `u64::MAX` lifts the limit. A commit that is already done stays done.
    #[cfg(feature = "unstable")]
    pub fn limit_watermark(&self, limit: u64) {
        self.core().log().limit_watermark(limit);
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.core().path()).finish()
    }
}
