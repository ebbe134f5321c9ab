//! The checkpoints that clients ask for: SAVE, BGSAVE and BGREWRITEAOF.

use std::ops::{Index, IndexMut};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use thalweg::Store;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::store_slot::StoreSlot;
use crate::process::clock::unix_time;

/// The time from a background save's checkpoint to its announcement. Some scripts first read
/// LASTSAVE after their BGSAVE, and would wait for ever if that had finished already.
const ANNOUNCEMENT_DELAY: Duration = Duration::from_millis(200);

/// Both make a checkpoint, but INFO reports on each apart, and only the first moves LASTSAVE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveKind {
    Save,
    Rewrite,
}

/// What is known of the requests of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct SaveRecord {
    pub running_since: Option<Instant>,
    /// Whether one waits for the other kind to end.
    pub is_scheduled: bool,
    pub last_took: Option<Duration>,
    pub has_failed: bool,
    pub completed: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct SaveStatus {
    /// When the latest SAVE or BGSAVE ended, or the start if there has been none.
    pub saved_at: SystemTime,
    /// The store's count of changes at that save.
    pub saved_changes: u64,
    records: [SaveRecord; 2],
}

impl SaveStatus {
    pub fn running(&self) -> Option<SaveKind> {
        self.find(|record| record.running_since.is_some())
    }

    fn find(&self, is_wanted: impl Fn(&SaveRecord) -> bool) -> Option<SaveKind> {
        [SaveKind::Save, SaveKind::Rewrite].into_iter().find(|&kind| is_wanted(&self[kind]))
    }

    fn note_success(&mut self, kind: SaveKind) {
        self[kind].completed += 1;
        self[kind].has_failed = false;
        if kind == SaveKind::Save {
            self.saved_at = SystemTime::now();
        }
    }
}

impl Index<SaveKind> for SaveStatus {
    type Output = SaveRecord;

    fn index(&self, kind: SaveKind) -> &SaveRecord {
        &self.records[kind as usize]
    }
}

impl IndexMut<SaveKind> for SaveStatus {
    fn index_mut(&mut self, kind: SaveKind) -> &mut SaveRecord {
        &mut self.records[kind as usize]
    }
}

pub struct Saves {
    status: Mutex<SaveStatus>,
    started: Notify,
}

impl Saves {
    pub(super) fn new() -> Self {
        let records = Default::default();
        let status = SaveStatus { saved_at: SystemTime::now(), saved_changes: 0, records };
        Self { status: Mutex::new(status), started: Notify::new() }
    }

    pub fn status(&self) -> SaveStatus {
        *self.status.lock()
    }

    /// What SAVE does. It waits for the disk.
    pub fn save(&self, store: &Store) -> thalweg::Result<()> {
        self.note_changes(checkpoint(store)?);
        self.status.lock().note_success(SaveKind::Save);
        Ok(())
    }

    /// Starts a checkpoint in the background, or else returns the kind that is running. If that is
    /// the other kind and `may_wait` is set, this one starts after it.
    pub fn start(&self, kind: SaveKind, may_wait: bool) -> Result<(), SaveKind> {
        let mut status = self.status.lock();
        if let Some(running) = status.running() {
            status[kind].is_scheduled |= may_wait && running != kind;
            return Err(running);
        }
        status[kind].running_since = Some(Instant::now());
        self.started.notify_one();
        Ok(())
    }

    /// Serves [`start`](Self::start). Never ends.
    pub async fn run(&self, slot: &StoreSlot) {
        loop {
            self.started.notified().await;
            while let Some(kind) = self.status().running() {
                let outcome = self.run_one(kind, slot).await;
                let mut status = self.status.lock();
                status[kind].last_took = status[kind].running_since.take().map(|it| it.elapsed());
                match outcome {
                    Ok(()) => status.note_success(kind),
                    Err(error) => {
                        tracing::warn!("a checkpoint that a client asked for failed: {error}");
                        status[kind].has_failed = true;
                    }
                }
                if let Some(next) = status.find(|record| record.is_scheduled) {
                    status[next].is_scheduled = false;
                    status[next].running_since = Some(Instant::now());
                }
            }
        }
    }

    async fn run_one(&self, kind: SaveKind, slot: &StoreSlot) -> std::io::Result<()> {
        let store = slot.get().map_err(std::io::Error::other)?;
        let made = spawn_blocking(move || checkpoint(&store)).await?;
        let changes = made.map_err(std::io::Error::other)?;
        if kind == SaveKind::Save {
            self.note_changes(changes);
            sleep(ANNOUNCEMENT_DELAY).await;
            // LASTSAVE counts whole seconds, and those who poll it wait for another value.
            let now = unix_time(SystemTime::now());
            if now.as_secs() == unix_time(self.status().saved_at).as_secs() {
                sleep(Duration::from_millis((1001 - now.subsec_millis()).into())).await;
            }
        }
        Ok(())
    }

    fn note_changes(&self, changes: u64) {
        let mut status = self.status.lock();
        status.saved_changes = status.saved_changes.max(changes);
    }

    /// The next store counts its changes from zero.
    pub(super) fn forget_store(&self) {
        self.status.lock().saved_changes = 0;
    }
}

/// Returns the store's count of the changes that the checkpoint is sure to hold.
fn checkpoint(store: &Store) -> thalweg::Result<u64> {
    // Read first: a change made during the checkpoint may not be in it.
    let changes = store.stats().changes;
    store.checkpoint().map(|()| changes)
}
