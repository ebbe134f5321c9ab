//! Hot backups: one checkpoint is pinned, and then copied without any lock.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backup_files::Copier;
use super::backup_removal::{draft_path, remove_draft};
use super::core::Core;
use super::creation::{create_folders, sync_ancestors};
use super::shared::Requester;
use crate::env::FileSystem;
use crate::error::{Error, Result};
use crate::format::{FOLDERS, Manifest};
use crate::storage::{Directory, ManifestFile, Pins};
use crate::types::BackupOptions;
use crate::types::time::from_millis;

impl Core {
    pub fn backup(&self, path: &Path, options: &BackupOptions) -> Result<()> {
        self.check_writable()?;
        // If this thread has a transaction open, the checkpoint below would deadlock on it.
        self.shared.lock().check_usable(Requester::default())?;
        let source = self.log().ring.directory();
        let file_system = &*source.file_system;
        // The backup is written under a temporary name and renamed when it is complete.
        // Otherwise a crash soon after the start would leave a folder that opens as an empty
        // store.
        let draft = Arc::new(Directory {
            root: create_draft(file_system, path)?,
            ..Directory::clone(source)
        });
        // The lock tells this draft from one that a crash has left. Not every file system has one.
        let _lock = file_system.lock(&draft.root).ok();
        let written = self.write_backup(&draft, options).and_then(|()| {
            let renamed = file_system.rename(&draft.root, path);
            renamed.map_err(|cause| Error::io("create", path, cause))
        });
        if written.is_err()
            && let Err(error) = remove_draft(file_system, &draft.root)
        {
            tracing::warn!("{error}");
        }
        written?;
        sync_ancestors(file_system, path)?;
        self.shared.lock().last_backup = Some(from_millis(self.config.clock.now_ms()));
        Ok(())
    }

    /// Makes a checkpoint, whose files stay until the pins are dropped.
    pub fn pin_checkpoint(&self) -> Result<(Manifest, Pins)> {
        let mut checkpointer = self.checkpointer.lock();
        self.run_checkpoint(&mut checkpointer, false)?;
        // Only the holder of the checkpointer's lock unlinks files, so none can vanish before it
        // is pinned. Every file in the folders is pinned, because the state cannot say which
        // ones the checkpoint needs: a trim since the cut may have dropped some.
        let pins = self.services.blocks.pin(self.log().ring.directory().list()?.into_iter());
        Ok((checkpointer.last().clone(), pins))
    }

    fn write_backup(&self, draft: &Arc<Directory>, options: &BackupOptions) -> Result<()> {
        let source = self.log().ring.directory();
        let (manifest, _pins) = self.pin_checkpoint()?;
        for folder in FOLDERS {
            create_folders(&*draft.file_system, &draft.root.join(folder))?;
        }
        let copier =
            Copier { source, copy: draft, options, check_running: &|| self.check_running() };
        copier.copy_checkpoint(&manifest, self.config.sizes.block)?;
        // The folders are synced before the manifest is written. Otherwise a power cut could
        // leave a manifest that refers to files whose names were lost.
        for folder in FOLDERS.into_iter().chain([""]) {
            draft.sync_folder(folder)?;
        }
        // Commits after the checkpoint are left out. Opening the copy gives it a log.
        let without_log =
            Manifest { logs: Vec::new(), log_start: manifest.replay_from, ..manifest };
        ManifestFile::create(draft.clone(), without_log).map_err(|error| match error {
            // `Failed` would tell the caller that the store has stopped, but only the backup
            // has failed.
            Error::Failed(cause) => Error::clone(&cause),
            other => other,
        })?;
        Ok(())
    }
}

/// Makes the folder `.NAME.partial` beside `path`. Neither may exist.
fn create_draft(file_system: &dyn FileSystem, path: &Path) -> Result<PathBuf> {
    let draft = draft_path(path)?;
    match file_system.list(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {}
        Err(cause) => return Err(Error::io("create", path, cause)),
        Ok(_) => {
            let cause = io::Error::new(ErrorKind::AlreadyExists, "the folder exists");
            return Err(Error::io("create", path, cause));
        }
    }
    if let Some(parent) = path.parent().filter(|it| *it != "") {
        create_folders(file_system, parent)?;
    }
    match file_system.create_dir(&draft) {
        Ok(()) => Ok(draft),
        Err(cause) => Err(Error::io("create", &draft, cause)),
    }
}
