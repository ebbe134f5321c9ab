//! The backups in `backup-dir`: making one, and how the last went. A store forgets that when it
//! closes, so the daemon keeps it.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;
use thalweg::{BackupOptions, Store};

pub struct Backups {
    last: Mutex<Option<SystemTime>>,
    is_failing: AtomicBool,
}

impl Backups {
    /// Starts from the newest backup in `folder`.
    pub(super) fn find_in(folder: Option<&Path>) -> Self {
        let times = folder.into_iter().flat_map(newest_first).map(|(time, _)| time);
        // A time in the future would pass for a fresh backup until it came.
        let now = SystemTime::now();
        let last = Mutex::new(times.filter(|time| *time <= now).max());
        Self { last, is_failing: AtomicBool::new(false) }
    }

    /// When one last succeeded.
    pub fn last(&self) -> Option<SystemTime> {
        *self.last.lock()
    }

    /// Whether the last scheduled one failed.
    pub fn is_failing(&self) -> bool {
        self.is_failing.load(Relaxed)
    }

    pub fn set_failing(&self, is_failing: bool) {
        self.is_failing.store(is_failing, Relaxed);
    }

    /// Writes the backup `name`, and shares what it can with the store's newest in `folder`. This
    /// waits for the disk.
    pub fn write(
        &self,
        store: &Store,
        folder: &Path,
        name: &str,
        mut options: BackupOptions,
    ) -> thalweg::Result<()> {
        let mut earlier = newest_first(folder).into_iter().map(|(_, path)| path);
        if let Some(previous) = earlier.find(|it| store.has_backup_at(it)) {
            options = options.share_with(previous);
        }
        let path = folder.join(name);
        let outcome = store.backup_with(&path, &options);
        outcome.inspect_err(|error| tracing::warn!("a backup failed: {error}"))?;
        *self.last.lock() = Some(SystemTime::now());
        tracing::info!("wrote the backup {}", path.display());
        Ok(())
    }
}

/// The backups in `folder`, each with the time of its manifest, the last file to be written.
fn newest_first(folder: &Path) -> Vec<(SystemTime, PathBuf)> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    // An unfinished backup is hidden.
    let whole = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let dated =
        |path: PathBuf| Some((path.join("MANIFEST").metadata().ok()?.modified().ok()?, path));
    let mut backups = Vec::from_iter(whole.map(|it| it.path()).filter_map(dated));
    backups.sort_by_key(|(time, _)| Reverse(*time));
    backups
}
