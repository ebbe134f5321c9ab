//! Shares a backup's sealed segments with the previous backup.
//!
//! A name proves nothing. Each member of a set cuts its own segments, a repaired or restored store
//! writes others under the same names, and the previous backup may have rotted. All but the last
//! pass their own checksums, so the bytes are compared.

use std::path::Path;

use super::backup_files::{Copier, STEP_BYTES};
use crate::env::Access;
use crate::error::{Error, Result};
use crate::storage::SegmentRef;

impl Copier<'_> {
    /// Links the segment from the previous backup if that has the very same, and says whether it
    /// did. Nothing that is wrong with the previous backup fails this one.
    pub(super) fn share(&self, segment: &SegmentRef) -> Result<bool> {
        let Some(previous) = self.options.previous.as_ref().filter(|_| segment.sealed) else {
            return Ok(false);
        };
        let (file_system, link) = (&self.copy.file_system, self.copy.path(segment.file()));
        // The link is made first, so that what is compared is the file that will be kept.
        if file_system.link(&previous.join(segment.file().path()), &link).is_err() {
            return Ok(false);
        }
        if self.is_separate_and_equal(segment, &link)? {
            return Ok(true);
        }
        // If the link stayed, the copy would be written over the previous backup's file.
        file_system.remove(&link).map_err(|cause| Error::io("remove", &link, cause))?;
        Ok(false)
    }

    fn is_separate_and_equal(&self, segment: &SegmentRef, link: &Path) -> Result<bool> {
        let (file_system, file) = (&self.copy.file_system, segment.file());
        // A linked backup holds the store's own file. Sharing that would make no copy at all.
        if !matches!(file_system.is_same_file(&self.source.path(file), link), Ok(false)) {
            return Ok(false);
        }
        // Someone may have just copied the previous backup to where it is, without a sync.
        let size = file_system.open(link, Access::Read).and_then(|it| it.sync().and(it.size()));
        if size.ok() != Some(segment.len) {
            return Ok(false);
        }
        let (original, mut bytes) =
            (self.source.open(file, segment.len, Access::Read)?, Vec::new());
        for offset in (0..segment.len).step_by(STEP_BYTES as usize) {
            (self.check_running)()?;
            let end = segment.len.min(offset + STEP_BYTES);
            original.read(offset, end - offset, &mut bytes)?;
            // The page cache may still have the file as it was written, whatever the disk has now.
            if !file_system.read_uncached(link, offset..end).is_ok_and(|it| it == bytes) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
