//! Opening and closing a store.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::config::Config;
use super::core::Core;
use super::creation::open_folder;
use super::manifest_check::check_manifest;
use super::read_only::ReadStore;
use super::recovery::{load_checkpoint, replay_log, sweep};
use super::workers::Workers;
use crate::error::{Error, Result};
use crate::format::{FileId, Malformed, Manifest};
use crate::log::{CommitLog, Ring};
use crate::ops::{Admission, Services, SharedPhase};
use crate::storage::{BlockStore, Directory, StoreLock};
use crate::sync::Mutex;

/// What the handles share. The threads share only the [`Core`], so dropping the
/// last handle closes the store.
pub(crate) struct OpenStore {
    pub(super) core: Arc<Core>,
    /// The background threads and the store's lock. This is `None` once the store is closed.
    running: Mutex<Option<(Workers, StoreLock)>>,
    sessions: AtomicU64,
}

impl OpenStore {
    pub fn open(root: &Path, config: &Config) -> Result<Self> {
        config.check()?;
        if config.is_read_only {
            return ReadStore::read(root, config)?.open_alone(config);
        }
        let sizes = config.sizes;
        let (lock, manifest_file) = open_folder(root, config)?;
        let (directory, manifest) =
            (manifest_file.directory().clone(), manifest_file.current().clone());

        // Nothing is written or unlinked until everything has been read and checked. A damaged
        // store is thus left as it was found, for a repair to work on.
        check_manifest(&directory, &manifest)?;
        let mut state = load_checkpoint(&directory, &manifest, sizes.block)?;
        let missing;
        let log = if let Some(proposer) = config.proposer.clone() {
            if !manifest.logs.is_empty() {
                let problem = Malformed("a member's store has been opened without its set");
                return Err(directory.damaged(FileId::Manifest, 0, problem));
            }
            missing = sweep(&directory, &manifest, &state)?;
            for path in &missing {
                tracing::warn!(
                    "{} is missing: the set's log may yet trim its entries",
                    path.display()
                );
            }
            let ring = Ring::fileless(directory.clone(), &manifest, sizes.log_file, sizes.log_max);
            CommitLog::of_replica(ring, manifest_file, proposer, config.threads)
        } else {
            let ring = Ring::open(directory.clone(), &manifest, sizes.log_file)?;
            let end = replay_log(&ring, &manifest, &mut state)?;
            missing = sweep(&directory, &manifest, &state)?;
            for path in &missing {
                tracing::error!("{} is missing: reads that need it will fail", path.display());
            }
            CommitLog::resume(ring, manifest_file, &end, sizes.log_file, config.settings.fsync)?
        };
        let sequence = log.written().sequence;

        let services = config.services(directory, &manifest, log);
        services.blocks.set_has_met_damage(!missing.is_empty());
        let core = Core::new(config.clone(), services, state, sequence);
        core.measure_free_space();
        core.log().ring.reserves.restore(core.stats().free_bytes);

        let mut workers = Workers::default();
        let started = if config.threads { workers.start(&core) } else { Ok(()) };
        let store =
            Self { core, running: Mutex::new(Some((workers, lock))), sessions: AtomicU64::new(0) };
        started.map(|()| store)
    }

    pub(super) fn without_workers(core: Arc<Core>, lock: StoreLock) -> Self {
        let running = Mutex::new(Some((Workers::default(), lock)));
        Self { core, running, sessions: AtomicU64::new(0) }
    }

    pub(super) fn new_session_number(&self) -> u64 {
        self.sessions.fetch_add(1, Relaxed) + 1
    }

    /// Closing a closed store does nothing.
    pub(super) fn close(&self) -> Result<()> {
        let mut running = self.running.lock();
        let Some((mut workers, _lock)) = running.take() else {
            return Ok(());
        };
        let (core, log) = (&self.core, self.core.log());
        let had_transaction = core.stop(log.check_failure().err().unwrap_or(Error::Closed));
        workers.join(core);
        if core.is_read_only() {
            log.close();
            return Ok(());
        }

        // A purge that outlived the folder's lock could erase what the next owner writes.
        let _purging = core.purging.lock();
        let mut checkpointer = core.checkpointer.lock();
        let _growing = core.growing.lock();
        let closed = log.check_failure().and_then(|()| {
            log.sync()?;
            // If a transaction was open, the state holds changes that were never committed, so
            // no checkpoint may be made of it.
            if had_transaction || core.run_checkpoint(&mut checkpointer, true).is_err() {
                // Without a checkpoint, the next open replays the log. The marker records that
                // all of it was synced, so that recovery reports damage to the last commits
                // rather than dropping them as a torn write.
                log.write_sync_marker()?;
                log.sync()?;
            }
            log.check_failure()
        });
        log.close();
        closed
    }
}

impl Drop for OpenStore {
    fn drop(&mut self) {
        // A failure was logged when it stopped the store.
        let _ = self.close();
    }
}

impl Config {
    /// What operations use besides the state, for a store whose checkpoint is `manifest`.
    pub(super) fn services(
        &self,
        directory: Arc<Directory>,
        manifest: &Manifest,
        log: CommitLog,
    ) -> Services {
        let sizes = self.sizes;
        let blocks = BlockStore::new(directory, sizes.cache);
        blocks.set_tails(&manifest.tails);
        Services {
            log: Arc::new(log),
            blocks: Arc::new(blocks),
            admission: Admission::new(
                sizes.log_file,
                sizes.log_max,
                sizes.copied_tail_bytes(),
                sizes.segment_max,
                manifest.replay_from,
            ),
            max_entry_bytes: sizes.max_entry,
            stream_slack: sizes.stream_slack(),
            mirror_phase: SharedPhase::default(),
        }
    }
}
