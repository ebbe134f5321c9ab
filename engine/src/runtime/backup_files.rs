//! Copies the files of one pinned checkpoint, and checks the copies.

use std::io::ErrorKind;
use std::sync::Arc;

use super::checkpoint_check::CheckpointCheck;
use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{FileId, Manifest};
use crate::storage::{Directory, SegmentRef};
use crate::types::BackupOptions;

/// A copy is synced each time it has grown by this much. One large sync would keep the disk
/// busy, and the commit log's syncs would wait behind it.
pub(super) const STEP_BYTES: u64 = 1 << 20;

pub(super) struct Copier<'a> {
    pub source: &'a Directory,
    pub copy: &'a Arc<Directory>,
    pub options: &'a BackupOptions,
    /// Fails once the store has closed, which ends the backup.
    pub check_running: &'a dyn Fn() -> Result<()>,
}

impl Copier<'_> {
    pub fn copy_checkpoint(&self, manifest: &Manifest, block_bytes: usize) -> Result<()> {
        self.copy_and_check(manifest, block_bytes).map_err(|error| self.blame_original(error))
    }

    fn copy_and_check(&self, manifest: &Manifest, block_bytes: usize) -> Result<()> {
        self.require_space(manifest.journals().map(|(_, len)| len).sum())?;
        for (file, len) in manifest.journals() {
            self.copy_file(file, len)?;
        }
        let (check, segments) = CheckpointCheck::begin(self.copy, manifest, block_bytes)?;
        // Sharing comes first, so that only the rest has to fit.
        let mut rest = Vec::new();
        for segment in &segments {
            if !self.links(segment) && self.share(segment)? {
                check.check_segment(segment)?;
            } else {
                rest.push(segment);
            }
        }
        self.require_space(rest.iter().filter(|it| !self.links(it)).map(|it| it.len).sum())?;
        for segment in rest {
            self.copy_segment(segment)?;
            check.check_segment(segment)?;
        }
        Ok(())
    }

    /// Sealed segments are the only files that never change.
    fn links(&self, segment: &SegmentRef) -> bool {
        segment.sealed && self.options.link_segments
    }

    /// Fails early if `bytes` will not fit. The backup may be on the store's own disk, and
    /// should not fill it only to fail.
    fn require_space(&self, bytes: u64) -> Result<()> {
        if self.copy.free_bytes().is_some_and(|free| free < bytes) {
            let cause = ErrorKind::StorageFull.into();
            return Err(Error::io("fit the backup in", &self.copy.root, cause));
        }
        Ok(())
    }

    fn copy_segment(&self, segment: &SegmentRef) -> Result<()> {
        let file = segment.file();
        if !self.links(segment) {
            return self.copy_file(file, segment.len);
        }
        (self.check_running)()?;
        self.source.open(file, segment.len, Access::Read)?;
        let (from, to) = (self.source.path(file), self.copy.path(file));
        self.copy.file_system.link(&from, &to).map_err(|cause| Error::io("link", &to, cause))
    }

    /// Later checkpoints append to the file meanwhile, but leave its first `len` bytes alone.
    fn copy_file(&self, file: FileId, len: u64) -> Result<()> {
        let original = self.source.open(file, len, Access::Read)?;
        let copy = self.copy.create(file)?;
        let mut bytes = Vec::new();
        for offset in (0..len).step_by(STEP_BYTES as usize) {
            (self.check_running)()?;
            original.read(offset, STEP_BYTES.min(len - offset), &mut bytes)?;
            copy.write(&bytes, offset)?;
            copy.sync()?;
        }
        Ok(())
    }

    /// Makes a damage report name the store's file rather than its copy. The copy has only just
    /// been written, so the damage is taken to come from the original.
    fn blame_original(&self, mut error: Error) -> Error {
        if let Error::Damaged(damage) = &mut error
            && let Ok(file) = damage.path.strip_prefix(&self.copy.root)
        {
            damage.path = self.source.root.join(file);
        }
        error
    }
}
