//! The options of a backup.

use std::path::PathBuf;

/// Options of [`Store::backup_with`](crate::Store::backup_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct BackupOptions {
    pub(crate) link_segments: bool,
    pub(crate) previous: Option<PathBuf>,
}

impl BackupOptions {
    /// Copies every file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hard-links the sealed segments rather than copy them. The backup must then be on the
    /// store's file system, so it does not protect against the loss of that disk.
    pub fn link_segments(self) -> Self {
        Self { link_segments: true, ..self }
    }

    /// Makes the backup incremental: each sealed segment that the earlier backup `previous` has,
    /// byte for byte, is hard-linked from there. Whatever cannot be linked is copied. Both backups
    /// are whole stores, and either can be removed alone.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let (folder, backups) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    /// # let store = thalweg::Store::open(&folder)?;
    /// let (monday, tuesday) = (backups.path().join("monday"), backups.path().join("tuesday"));
    /// store.backup(&monday)?;
    /// store.backup_with(&tuesday, &thalweg::BackupOptions::new().share_with(&monday))?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn share_with(self, previous: impl Into<PathBuf>) -> Self {
        Self { previous: Some(previous.into()), ..self }
    }
}
