//! The files that one checkpoint writes, and their syncs.

use std::collections::BTreeSet;

use super::placements::PlacementRecords;
use crate::error::{Error, Result};
use crate::format::FileId;
use crate::storage::{Directory, FileWriter, ManifestFile, StoreFile};
use crate::sync::Mutex;

/// Files are synced in groups of this many, because on most file systems the first sync does
/// much of the work for the rest. The limit bounds the number of open descriptors.
const SYNC_GROUP: usize = 16;

pub(super) struct Output<'a> {
    pub directory: &'a Directory,
    manifest: &'a Mutex<ManifestFile>,
    unsynced: Vec<StoreFile>,
    pub created: Vec<FileId>,
    pub placements: PlacementRecords,
    /// Unsealed segments that may not grow, because compaction is replacing them.
    pub closed: BTreeSet<FileId>,
}

impl<'a> Output<'a> {
    pub fn new(directory: &'a Directory, manifest: &'a Mutex<ManifestFile>) -> Self {
        Self {
            directory,
            manifest,
            unsynced: Vec::new(),
            created: Vec::new(),
            placements: PlacementRecords::default(),
            closed: BTreeSet::new(),
        }
    }

    /// Starts a file with `header`.
    pub fn create(&mut self, id: FileId, header: &[u8]) -> Result<FileWriter> {
        self.created.push(id);
        let mut writer = FileWriter::new(self.directory.create(id)?);
        writer.append(header).map(|()| writer)
    }

    /// Starts a journal under a new number.
    pub fn create_journal(&mut self, kind: fn(u64) -> FileId) -> Result<(u64, FileWriter)> {
        let number = self.manifest.lock().new_file_number();
        let id = kind(number);
        Ok((number, self.create(id, &self.directory.header(id).encode())?))
    }

    /// Starts a journal under a new number, but with a draft's name.
    pub fn create_draft(&mut self, kind: fn(u64) -> FileId) -> Result<(u64, FileWriter)> {
        let number = self.manifest.lock().new_file_number();
        let mut writer = FileWriter::new(self.directory.create_draft(kind(number))?);
        writer.append(&self.directory.header(kind(number)).encode())?;
        Ok((number, writer))
    }

    /// Gives a draft that has been synced its final name.
    pub fn adopt_draft(&mut self, id: FileId) -> Result<()> {
        self.created.push(id);
        self.directory.rename_draft(id)
    }

    /// Reopens a segment or tail file to append to it. If the file is damaged, this leaves it
    /// alone and returns `None`. The damage then fails only the reads that need the file,
    /// rather than every checkpoint.
    pub fn resume(&mut self, id: FileId, len: u64) -> Result<Option<FileWriter>> {
        if self.closed.contains(&id) {
            return Ok(None);
        }
        match FileWriter::resume(self.directory, id, len) {
            Err(error @ (Error::Damaged(_) | Error::NewerFormat { .. })) => {
                tracing::error!("{error}; new entries go to another file");
                Ok(None)
            }
            writer => writer.map(Some),
        }
    }

    /// Flushes the file, queues it to be synced, and returns its length.
    pub fn finish(&mut self, writer: FileWriter) -> Result<u64> {
        let len = writer.len();
        self.unsynced.push(writer.finish()?);
        if self.unsynced.len() >= SYNC_GROUP {
            self.sync_files()?;
        }
        Ok(len)
    }

    fn sync_files(&mut self) -> Result<()> {
        self.unsynced.drain(..).try_for_each(|file| file.sync())
    }

    /// Makes all that was written durable, the names of new files included.
    pub fn sync(&mut self) -> Result<()> {
        self.sync_files()?;
        let folders: BTreeSet<&str> = self.created.iter().map(|file| file.folder()).collect();
        folders.into_iter().try_for_each(|folder| self.directory.sync_folder(folder))
    }
}
