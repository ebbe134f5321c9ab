//! The log's files.
//!
//! The log is an endless run of positions, laid over a ring of files that were
//! written with zeros beforehand. Overwriting them syncs faster than appending, and
//! usually needs no disk space: `overwriting.rs` has the exception. The manifest lists
//! a file before any frame goes into it, so a file that goes missing is always noticed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::overwriting::OverwriteLimit;
use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{FILE_HEADER_BYTES, FileId, LOG_FRAME_BYTES, ListedFile, LogFrame, Manifest};
use crate::storage::{Directory, ManifestFile, Reserves, StoreFile};
use crate::sync::Mutex;

pub(crate) const MAX_FILE_BYTES: u64 = 1 << 30;

/// A log file, and the positions that it holds on this turn of the ring.
#[derive(Clone)]
pub(super) struct LogFile {
    pub id: FileId,
    pub positions: Range<u64>,
    pub file: Arc<StoreFile>,
}

impl LogFile {
    pub fn offset(&self, position: u64) -> u64 {
        FILE_HEADER_BYTES + position - self.positions.start
    }

    /// Whether a frame goes at `position`, rather than at the start of the next file.
    pub fn takes_frame_at(&self, position: u64) -> bool {
        position + LOG_FRAME_BYTES < self.positions.end
    }
}

pub(crate) struct Ring {
    directory: Arc<Directory>,
    pub reserves: Reserves,
    pub(super) overwrite_limit: OverwriteLimit,
    pub(super) files: Mutex<Vec<LogFile>>,
    /// The durable manifest's replay position. It changes under the lock of `files`.
    pub(super) replay_from: AtomicU64,
    /// Where the last frame ends. It is held while a frame is written, and taken before `files`.
    pub(super) written: Mutex<u64>,
    /// The files that are being made, and those that the manifest on disk may or may not list.
    pub(super) adding: Mutex<Vec<FileId>>,
    /// Whether the ring only counts positions, for a member of a replica set.
    is_fileless: bool,
    /// Copies of the ring's bounds, for admission to read without a lock.
    start: AtomicU64,
    end: AtomicU64,
    /// Held through a sync, with the first failure. The kernel reports a failure
    /// only once, so a concurrent or later sync could falsely succeed.
    syncing: Mutex<Option<Error>>,
}

impl Ring {
    pub fn open(directory: Arc<Directory>, manifest: &Manifest, file_bytes: u64) -> Result<Self> {
        let open = |it: &ListedFile| {
            directory.open(FileId::Log(it.number), it.len, Access::Write).map(Arc::new)
        };
        let files = manifest.logs.iter().map(open).collect::<Result<Vec<_>>>()?;
        let reserves = Reserves::open(directory.clone(), file_bytes);
        Ok(Self { reserves, ..Self::over(directory, manifest, files) })
    }

    /// A ring of `bytes` that has no files. It limits how far checkpoints may fall behind a log
    /// that is kept elsewhere. `manifest` must list no log file.
    pub fn fileless(
        directory: Arc<Directory>,
        manifest: &Manifest,
        file_bytes: u64,
        bytes: u64,
    ) -> Self {
        let reserves = Reserves::open(directory.clone(), file_bytes);
        let ring = Self { reserves, is_fileless: true, ..Self::over(directory, manifest, []) };
        ring.end.fetch_add(bytes, Relaxed);
        ring
    }

    /// A ring of `files`, one for each that the manifest lists, without reserves.
    pub fn over(
        directory: Arc<Directory>,
        manifest: &Manifest,
        files: impl IntoIterator<Item = Arc<StoreFile>>,
    ) -> Self {
        let ring = Self {
            reserves: Reserves::none(directory.clone()),
            overwrite_limit: OverwriteLimit::default(),
            directory,
            files: Mutex::default(),
            replay_from: AtomicU64::default(),
            // Until replay has found the end, it could be anywhere.
            written: Mutex::new(u64::MAX),
            adding: Mutex::default(),
            is_fileless: false,
            start: AtomicU64::default(),
            end: AtomicU64::default(),
            syncing: Mutex::default(),
        };
        ring.lay_out(manifest, manifest.logs.iter().map(|it| FileId::Log(it.number)).zip(files));
        ring
    }

    /// Arranges the files as `manifest` lists them, which must be durable. `added` are
    /// the files that the ring does not have open yet.
    fn lay_out(
        &self,
        manifest: &Manifest,
        added: impl IntoIterator<Item = (FileId, Arc<StoreFile>)>,
    ) {
        let mut files = self.files.lock();
        let mut open: Vec<_> = files.drain(..).map(|it| (it.id, it.file)).chain(added).collect();
        let mut end = manifest.log_start;
        for listed in &manifest.logs {
            let positions = end..end + listed.len - FILE_HEADER_BYTES;
            end = positions.end;
            if let Some(at) = open.iter().position(|(id, _)| *id == FileId::Log(listed.number)) {
                let (id, file) = open.swap_remove(at);
                files.push(LogFile { id, positions, file });
            }
        }
        self.replay_from.store(manifest.replay_from, Relaxed);
        self.start.store(manifest.log_start, Relaxed);
        self.end.store(end, Relaxed);
    }

    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// The position at which the ring is full.
    pub fn end(&self) -> u64 {
        self.end.load(Relaxed)
    }

    /// The bytes of frames that the ring can hold.
    pub fn capacity(&self) -> u64 {
        self.end().saturating_sub(self.start.load(Relaxed))
    }

    pub(super) fn files(&self) -> Vec<LogFile> {
        self.files.lock().clone()
    }

    /// Adds a file of about `bytes`.
    pub fn grow(&self, manifest: &Mutex<ManifestFile>, bytes: u64) -> Result<()> {
        if self.is_fileless {
            self.end.fetch_add(bytes, Relaxed);
            return Ok(());
        }
        let len = bytes.min(MAX_FILE_BYTES).next_multiple_of(LogFrame::ALIGNMENT);
        let number = manifest.lock().new_file_number();
        let id = FileId::Log(number);
        self.adding.lock().push(id);
        let added = self.add(manifest, ListedFile { number, len });
        if !matches!(added, Err(Error::Failed(_))) {
            self.adding.lock().retain(|it| *it != id);
        }
        added
    }

    fn add(&self, manifest: &Mutex<ManifestFile>, new: ListedFile) -> Result<()> {
        let id = FileId::Log(new.number);
        let file = self.directory.create_filled(id, new.len)?;
        let listed = self.directory.sync_folder(id.folder()).and_then(|()| {
            let mut manifest = manifest.lock();
            let mut grown = manifest.current().clone();
            grown.logs.push(new);
            manifest.replace(grown)?;
            self.lay_out(manifest.current(), [(id, Arc::new(file))]);
            Ok(())
        });
        if listed.as_ref().is_err_and(|error| !matches!(error, Error::Failed(_))) {
            self.directory.discard(id);
        }
        listed
    }

    /// Makes `next` the manifest, with the files that lie wholly before its
    /// replay position moved to the end of the ring. Those that would take the
    /// ring past `max_bytes` are unlinked instead.
    pub fn release(
        &self,
        manifest: &mut ManifestFile,
        mut next: Manifest,
        max_bytes: u64,
    ) -> Result<()> {
        if self.is_fileless {
            let start = next.replay_from;
            manifest.replace(Manifest { log_start: start, ..next })?;
            self.start.store(start, Relaxed);
            self.end.fetch_max(start + max_bytes, Relaxed);
            return Ok(());
        }
        let mut released = Vec::new();
        while let Some(first) = next.logs.first()
            && next.log_start + first.len - FILE_HEADER_BYTES <= next.replay_from
        {
            next.log_start += first.len - FILE_HEADER_BYTES;
            released.push(next.logs.remove(0));
        }
        let mut total: u64 = next.logs.iter().map(|file| file.len).sum();
        released.retain(|file| {
            let is_kept = total + file.len <= max_bytes;
            if is_kept {
                total += file.len;
                next.logs.push(*file);
            }
            !is_kept
        });
        // Until this is durable a crash replays the released files, so they must not be reused.
        manifest.replace(next)?;
        self.lay_out(manifest.current(), []);
        released.iter().for_each(|file| self.directory.discard(FileId::Log(file.number)));
        Ok(())
    }

    /// Writes a batch as one or more frames, and returns the position after it. `grow` is
    /// called when the ring is full.
    pub(super) fn write_batch(
        &self,
        mut next: LogFrame,
        buffer: &mut Vec<u8>,
        grow: impl Fn() -> Result<()>,
    ) -> Result<u64> {
        loop {
            let Some(frame) = self.write(next, buffer)? else {
                grow()?;
                continue;
            };
            next.position = frame.position + frame.stored_len();
            if frame.ends_batch {
                return Ok(next.position);
            }
            next.starts_batch = false;
            next.payload = &next.payload[frame.payload.len()..];
        }
    }

    /// The file of the frame that follows `position`.
    pub(super) fn file_at(&self, position: u64) -> Option<LogFile> {
        self.files.lock().iter().find(|it| it.takes_frame_at(position)).cloned()
    }

    /// Writes the start of `frame`'s payload, as much as its file and the frame
    /// size allow. Returns the frame as written, or `None` if the ring is full.
    fn write<'a>(
        &self,
        mut frame: LogFrame<'a>,
        buffer: &mut Vec<u8>,
    ) -> Result<Option<LogFrame<'a>>> {
        let Some(file) = self.file_at(frame.position) else { return Ok(None) };
        frame.position = frame.position.max(file.positions.start);
        let room =
            (file.positions.end - frame.position - LOG_FRAME_BYTES).min(LogFrame::MAX_PAYLOAD);
        frame.ends_batch = frame.payload.len() as u64 <= room;
        frame.payload = &frame.payload[..frame.payload.len().min(room as usize)];
        buffer.clear();
        frame.encode(&self.directory.header(file.id), buffer);
        let end = frame.position + frame.stored_len();
        if !file.takes_frame_at(end) {
            // No frame will cover the file's last bytes, and a purge would take them for needed.
            buffer.resize((file.positions.end - frame.position) as usize, 0);
        }
        let mut written = self.written.lock();
        self.overwrite(&file, buffer, frame.position)?;
        *written = end;
        Ok(Some(frame))
    }

    /// The files that hold some of `positions`, each with the part that it holds.
    pub(super) fn parts(&self, positions: Range<u64>) -> Vec<(LogFile, Range<u64>)> {
        let share = |it: &LogFile| {
            positions.start.max(it.positions.start)..positions.end.min(it.positions.end)
        };
        let files = self.files.lock();
        files.iter().filter(|it| !share(it).is_empty()).map(|it| (it.clone(), share(it))).collect()
    }

    /// Makes sure that what replay found at `positions` is on the disk, before it is acted on.
    pub(super) fn secure(&self, positions: Range<u64>) -> Result<()> {
        *self.written.lock() = positions.end;
        self.rewrite(positions.clone())?;
        self.sync(positions)
    }

    pub(super) fn sync(&self, positions: Range<u64>) -> Result<()> {
        self.sync_files(self.parts(positions).iter().map(|(it, _)| &*it.file))
    }

    pub(super) fn sync_files<'a>(
        &self,
        files: impl IntoIterator<Item = &'a StoreFile>,
    ) -> Result<()> {
        let mut failure = self.syncing.lock();
        if failure.is_none() {
            *failure = files.into_iter().try_for_each(StoreFile::sync).err();
        }
        failure.clone().map_or(Ok(()), Err)
    }
}
