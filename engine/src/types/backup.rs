//! The options of a backup.

/// Options of [`Store::backup_with`](crate::Store::backup_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct BackupOptions {
    pub(crate) link_segments: bool,
}

impl BackupOptions {
    /// Copies every file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hard-links the sealed segments rather than copy them. The backup must then be on the
    /// store's file system, so it does not protect against the loss of that disk.
    pub fn link_segments(self) -> Self {
        Self { link_segments: true }
    }
}
