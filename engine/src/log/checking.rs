//! Checks the files of a log that is in use, as far as a start would need them.

use super::commit_log::CommitLog;
use super::ring::{LogFile, Ring};
use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{FileId, LOG_FRAME_BYTES, LogFrame};
use crate::storage::{Directory, ManifestFile};
use crate::sync::Mutex;

/// The commit log or a member's log, with the manifest that lists its files.
pub(crate) struct LogFiles<'a> {
    pub ring: &'a Ring,
    pub manifest: &'a Mutex<ManifestFile>,
    /// The frames before this position are on the disk.
    pub synced: u64,
}

/// Where a log is damaged.
#[derive(Debug, Clone, Copy)]
pub(crate) enum LogFault {
    Missing,
    Short(FileId),
    Header(FileId),
    Frame(u64),
}

impl CommitLog {
    pub fn files(&self) -> LogFiles<'_> {
        let synced = self.queue.lock().synced.position;
        LogFiles { ring: &self.ring, manifest: &self.manifest, synced }
    }
}

impl LogFiles<'_> {
    /// Looks for the first fault, and reads the files through `directory`.
    ///
    /// Files are reused and unlinked meanwhile, but only after the manifest has let go of them. So
    /// a failure counts only if the manifest still needs that place afterwards.
    pub fn check(&self, directory: &Directory) -> Result<Option<(LogFault, Error)>> {
        let manifest = self.manifest.lock().current().clone();
        for listed in &manifest.logs {
            let id = FileId::Log(listed.number);
            match directory.open(id, listed.len, Access::Read) {
                Err(_) if !self.manifest.lock().current().logs.contains(listed) => {}
                Err(damage @ Error::Damaged(_)) => {
                    let file = directory.file_system.open(&directory.path(id), Access::Read);
                    let fault = match file.and_then(|it| it.size()) {
                        Ok(len) if len < listed.len => LogFault::Short(id),
                        Ok(_) => LogFault::Header(id),
                        Err(_) => LogFault::Missing,
                    };
                    return Ok(Some((fault, damage)));
                }
                opened => drop(opened?),
            }
        }
        for (file, positions) in self.ring.parts(manifest.replay_from..self.synced) {
            let mut at = positions.start;
            match check_frames(directory, &file, &mut at, positions.end) {
                Err(_) if at < self.manifest.lock().current().replay_from => {}
                Err(damage @ Error::Damaged(_)) => return Ok(Some((LogFault::Frame(at), damage))),
                checked => checked?,
            }
        }
        Ok(None)
    }

    /// Gives a file that was cut short its length again. That changes no byte that it has.
    pub fn restore_length(&self, id: FileId) -> Result<()> {
        let Some(it) = self.ring.files().into_iter().find(|it| it.id == id) else { return Ok(()) };
        it.file.truncate(it.offset(it.positions.end))?;
        self.rewrite_header(id)
    }

    /// Writes a file's header again. No frame overlaps it, so the log need not pause.
    pub fn rewrite_header(&self, id: FileId) -> Result<()> {
        let Some(it) = self.ring.files().into_iter().find(|it| it.id == id) else { return Ok(()) };
        it.file.write(&self.ring.directory().header(id).encode(), 0)?;
        // Only the ring may sync the file. The kernel reports a failure once, and the next commit
        // must learn of it.
        self.ring.sync(it.positions)
    }
}

/// Moves `position` on to `end`, or to the frame that fails.
fn check_frames(directory: &Directory, log: &LogFile, position: &mut u64, end: u64) -> Result<()> {
    let file = directory.open(log.id, log.offset(end), Access::Read)?;
    let (header, mut bytes) = (directory.header(log.id), Vec::new());
    while *position < end && log.takes_frame_at(*position) {
        let offset = log.offset(*position);
        file.read(offset, LOG_FRAME_BYTES, &mut bytes)?;
        let payload = LogFrame::stated_len(&bytes).unwrap_or(0).min(LogFrame::MAX_PAYLOAD);
        file.read(offset, (LOG_FRAME_BYTES + payload).min(end - *position), &mut bytes)?;
        let frame = LogFrame::decode(&header, *position, &bytes)
            .filter(|_| LogFrame::claims(*position, &bytes))
            .ok_or_else(|| file.damaged(offset, "a frame fails its checksum"))?;
        *position += frame.stored_len();
    }
    Ok(())
}
