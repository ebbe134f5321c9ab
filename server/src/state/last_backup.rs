//! The time of the last backup. A store forgets it when it closes, so the daemon keeps it.

use std::path::Path;
use std::time::SystemTime;

use parking_lot::Mutex;

pub struct LastBackup(Mutex<Option<SystemTime>>);

impl LastBackup {
    /// Starts from the newest backup in `folder`, whose manifest is the last file to be written.
    pub(super) fn find_in(folder: Option<&Path>) -> Self {
        let entries = folder.and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten();
        // An unfinished backup is hidden.
        let whole = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
        let times =
            whole.filter_map(|it| it.path().join("MANIFEST").metadata().ok()?.modified().ok());
        // A time in the future would pass for a fresh backup until it came.
        let now = SystemTime::now();
        Self(Mutex::new(times.filter(|time| *time <= now).max()))
    }

    pub fn get(&self) -> Option<SystemTime> {
        *self.0.lock()
    }

    pub fn record(&self) {
        *self.0.lock() = Some(SystemTime::now());
    }
}
