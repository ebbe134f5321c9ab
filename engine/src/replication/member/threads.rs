//! A member's threads. Each has one kind of slow work, so that neither the disk nor a large entry
//! delays a heartbeat, and a checkpoint never delays the log.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use super::folder::Folder;
use super::node::{Batch, Node};
use super::shared::Shared;
use super::store_keeper::StoreKeeper;
use crate::env::Clock;
use crate::error::{Error, Result};
use crate::replication::TICK;
use crate::sync::Mutex;

/// Threads are woken when they have work. This only bounds a sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// What a thread repeats: its work, and then a sleep until there is more.
type Step = fn(&Jobs);

/// What each thread keeps between its steps. A simulation takes the steps itself.
pub struct Jobs {
    pub shared: Arc<Shared>,
    /// The batch that has been taken to be written, and the buffer in which it is encoded.
    writing: Mutex<(Option<Batch>, Vec<u8>)>,
    released: Mutex<u64>,
    pub store_keeper: Mutex<StoreKeeper>,
    pub folder: Folder,
    clock: Arc<dyn Clock>,
}

impl Jobs {
    pub fn new(
        shared: Arc<Shared>,
        store_keeper: StoreKeeper,
        folder: Folder,
        clock: Arc<dyn Clock>,
    ) -> Self {
        let (writing, released) = Default::default();
        Self { shared, writing, released, store_keeper: Mutex::new(store_keeper), folder, clock }
    }

    pub fn tick(&self) {
        self.shared.with(Node::tick);
    }

    /// Writes the batch that has been taken, if any, and takes the next.
    pub fn write_log(&self) -> bool {
        let (taken, buffer) = &mut *self.writing.lock();
        *taken = match taken.take() {
            Some(batch) => self.shared.write(batch, buffer),
            None => self.shared.with(Node::take_batch).flatten(),
        };
        taken.is_some()
    }

    pub fn keep_log(&self) -> bool {
        self.shared.keep_log(&mut self.released.lock())
    }

    pub fn keep_store(&self) -> bool {
        self.store_keeper.lock().step()
    }

    pub fn keep_purging(&self) {
        self.shared.keep_purging(&self.folder, &*self.clock);
    }

    /// Starts the threads, and adds them to `threads`. They end when the member stops, but for the
    /// last, which may go on purging the store until that is closed.
    pub fn spawn(self: &Arc<Self>, threads: &mut Vec<JoinHandle<()>>) -> Result<()> {
        let steps: [(&str, Step); 6] = [
            // Ticks that a paused process has missed are not made up. It would otherwise wake
            // to a campaign before it had read the heartbeats that wait for it.
            ("thalweg-tick", |jobs| {
                jobs.tick();
                jobs.shared.ticker.wait(TICK);
            }),
            ("thalweg-send", |jobs| {
                while jobs.shared.send_parcel() {}
                jobs.shared.sender.wait(LONGEST_SLEEP);
            }),
            ("thalweg-raft", |jobs| {
                while jobs.write_log() {}
                jobs.shared.writer.wait(LONGEST_SLEEP);
            }),
            ("thalweg-raftlog", |jobs| {
                while jobs.keep_log() {}
                jobs.shared.log_keeper.wait(LONGEST_SLEEP);
            }),
            ("thalweg-apply", |jobs| {
                while jobs.keep_store() {}
                jobs.shared.store_keeper.wait(LONGEST_SLEEP);
            }),
            ("thalweg-purge", |jobs| {
                jobs.keep_purging();
                jobs.shared.purger.wait(LONGEST_SLEEP);
            }),
        ];
        for (name, step) in steps {
            let jobs = self.clone();
            let spawned = Builder::new().name(name.into()).spawn(move || {
                while jobs.shared.is_running() {
                    if catch_unwind(AssertUnwindSafe(|| step(&jobs))).is_err() {
                        jobs.shared.stop(Error::Internal("a thread panicked"));
                    }
                }
            });
            let root = &self.shared.log.directory().root;
            threads.push(spawned.map_err(|cause| Error::io("start a thread for", root, cause))?);
        }
        Ok(())
    }
}
