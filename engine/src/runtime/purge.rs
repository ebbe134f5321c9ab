//! Erases from the store's files all that was deleted before some moment, while writes go on.
//!
//! | Step | Erases |
//! |---|---|
//! | 1. the timed work that is due | nothing yet: it deletes what has only expired |
//! | 2. compacting entries | dead entries in segments and blocks, and keys in segments' labels |
//! | 3. replacing journals | the history of keys, groups and values, and dead blocks in tail files |
//! | 4. zeroing the log | commits before the checkpoints of step 3, and torn writes |
//! | 5. going through the folders | the files that those steps replaced, and leftovers of failures |
//!
//! No step can bring back what an earlier one has erased, and each covers only what exists when it
//! starts, so a purge ends however fast clients write. Every change is either an ordinary
//! checkpoint or is to bytes that recovery does not read. A crash therefore just leaves the purge
//! unfinished. No sealed file is ever changed, since a backup may share it.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::core::Core;
use super::shared::Requester;
use super::turns::CheckpointTurns;
use crate::checkpoint::{Checkpointer, Need, Turns};
use crate::error::{Error, Result};
use crate::format::{
    FOLDERS, FORMER_MEMBER_FOLDER, FileId, MEMBER_FOLDER, QUARANTINE_FOLDER, SET_ASIDE_FOLDER,
};
use crate::sync::MutexGuard;

/// Locks are not fair. Without a pause between its steps, a purge would keep others from them.
const PAUSE: Duration = Duration::from_millis(1);
/// How long a purge waits for readers and backups to let go of the files that it has replaced.
const PATIENCE: Duration = Duration::from_secs(60);
const SOURCE_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// Checkpoints wait while this many files are looked at, and perhaps synced.
const FILES_AT_ONCE: usize = 16;

impl Core {
    /// `prepare` takes the first step. It runs while no other purge does.
    pub fn purge<T>(&self, prepare: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check_writable()?;
        if self.log().is_replica() {
            return Err(Error::InvalidArgument("a replica set is purged through its leader"));
        }
        let _purging = self.lock_for_purge()?;
        let prepared = prepare()?;
        self.erase_deleted().map(|()| prepared)
    }

    /// Erases what the commits so far have deleted from a member's store, but not from its log.
    pub fn purge_files(&self) -> Result<()> {
        let _purging = self.lock_for_purge()?;
        self.erase_deleted()
    }

    fn lock_for_purge(&self) -> Result<MutexGuard<'_, ()>> {
        // This comes before the lock, whose holder may be waiting for this thread's transaction.
        self.shared.lock().check_usable(Requester::default())?;
        Ok(self.purging.lock())
    }

    /// Does the timed work that is due by now, and returns the last commit.
    pub fn remove_overdue(&self) -> Result<u64> {
        let (clock, runs_timers) = (&*self.config.clock, self.config.housekeeping);
        let by = clock.now_ms();
        loop {
            match self.execute(Requester::default(), |op| op.run_overdue(by, clock, runs_timers)) {
                (Ok(true), _) => {}
                (done, sequence) => return done.map(|_| sequence),
            }
        }
    }

    /// Waits a little for a mirror's source to delete the keys that have expired by now, and says
    /// whether it has. The mirror must not delete them itself: it could be behind, and the source
    /// may have extended their expiry times.
    pub fn wait_for_source_to_expire(&self) -> Result<bool> {
        let (by, mut waited) = (self.config.clock.now_ms(), Duration::ZERO);
        while self.execute(Requester::default(), |op| Ok(op.awaits_source_to_expire(by))).0? {
            // Without housekeeping it is the tool that has the store, and no source is heard.
            if waited >= SOURCE_PATIENCE || !self.config.housekeeping {
                return Ok(false);
            }
            self.pause(LONGEST_PAUSE)?;
            waited += LONGEST_PAUSE;
        }
        Ok(true)
    }

    fn erase_deleted(&self) -> Result<()> {
        // This includes a checkpoint, which writes the log past every earlier commit. So the replay
        // position of any later one is past them too, and they are among the log's stale frames.
        self.erase_dead_entries()?;
        self.erase_segment_drafts()?;
        self.replace_journals()?;
        if !self.log().is_replica() {
            let erased = self.log().ring.erase_stale_frames(|| self.pause(PAUSE));
            erased
                .map_err(|it| if let Error::Failed(_) = it { self.log().fail(it) } else { it })?;
        }
        self.erase_leftovers()?;
        for folder in self.unpurged_folders() {
            tracing::warn!("{} may still hold deleted data: delete it yourself", folder.display());
        }
        Ok(())
    }

    /// What a repair, a detachment or a member's healing has put in quarantine, for an operator to
    /// delete. It may be the only copy of some data.
    pub fn unpurged_folders(&self) -> Vec<PathBuf> {
        let directory = self.log().ring.directory();
        let kept_in = |folder: PathBuf, is_kept: fn(&str) -> bool| {
            let names = directory.file_system.list(&folder).into_iter().flatten();
            let kept = names.filter(move |name| name.to_str().is_some_and(is_kept));
            kept.map(move |name| folder.join(name))
        };
        let is_kept = |it: &str| it == QUARANTINE_FOLDER || it.starts_with(FORMER_MEMBER_FOLDER);
        let set_aside =
            kept_in(directory.root.join(MEMBER_FOLDER), |it| it.starts_with(SET_ASIDE_FOLDER));
        kept_in(directory.root.clone(), is_kept).chain(set_aside).collect()
    }

    fn pause(&self, time: Duration) -> Result<()> {
        self.config.clock.sleep(time);
        self.check_running()
    }

    fn checkpointer_after_pause(&self) -> Result<MutexGuard<'_, Checkpointer>> {
        self.pause(PAUSE).map(|()| self.checkpointer.lock())
    }

    /// A compaction that fails unlinks its drafts, but that can fail too.
    fn erase_segment_drafts(&self) -> Result<()> {
        let (_compactor, directory) = (self.compactor.lock(), self.log().ring.directory());
        directory.segment_drafts()?.into_iter().try_for_each(|it| directory.erase_draft(it))
    }

    fn replace_journals(&self) -> Result<()> {
        let mut checkpointer = self.checkpointer_after_pause()?;
        self.run_checkpoint(&mut checkpointer, false)?;
        checkpointer.condemn_all(&mut CheckpointTurns::new(self, false))?;
        drop(checkpointer);
        loop {
            let mut checkpointer = self.checkpointer_after_pause()?;
            if !checkpointer.has_condemned()? {
                return Ok(());
            }
            self.run_checkpoint(&mut checkpointer, false)?;
        }
    }

    /// This goes by what the folders hold, so it does not matter how a file came to be left there.
    fn erase_leftovers(&self) -> Result<()> {
        let (directory, folders) = (self.log().ring.directory(), &FOLDERS[1..]);
        let mut left = self.erase_unneeded(&directory.list_in(folders)?)?;
        if !left.is_empty() {
            // This lets go of the segments that have died since the last one.
            self.checkpoint()?;
        }
        let (mut waited, mut pause) = (Duration::ZERO, PAUSE);
        loop {
            left = self.erase_unneeded(&left)?;
            let Some(&file) = left.first() else { break };
            if waited >= PATIENCE {
                let user = "a reader or a backup is still using it";
                let cause = io::Error::new(io::ErrorKind::ResourceBusy, user);
                return Err(Error::io("erase", &directory.path(file), cause));
            }
            self.pause(pause)?;
            (waited, pause) = (waited + pause, LONGEST_PAUSE.min(2 * pause));
        }
        // Until then a power cut could bring back any file that has been unlinked.
        folders.iter().try_for_each(|folder| directory.sync_folder(folder))
    }

    /// Erases what the store does not need of `files`, and returns those that cannot go yet.
    fn erase_unneeded(&self, files: &[FileId]) -> Result<Vec<FileId>> {
        let (directory, blocks) = (self.log().ring.directory(), &self.services.blocks);
        let mut left = Vec::new();
        for files in files.chunks(FILES_AT_ONCE) {
            let checkpointer = self.checkpointer_after_pause()?;
            let needs = CheckpointTurns::new(self, false).take(|turn| {
                Vec::from_iter(files.iter().map(|file| checkpointer.need_for(*file, turn.state)))
            })?;
            for (&file, need) in files.iter().zip(needs) {
                match need {
                    Need::Sealed => {}
                    Need::UpTo(len) => directory.erase_beyond(file, len)?,
                    Need::Unneeded if !blocks.is_pinned(file) => {
                        blocks.forget(file);
                        directory.erase(file)?;
                    }
                    Need::Unneeded | Need::Dying => left.push(file),
                }
            }
        }
        Ok(left)
    }
}
