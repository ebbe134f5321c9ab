//! Finds a store in a folder, or makes one.

use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::config::Config;
use super::folder_check::check_fit_for_new_store;
use crate::env::FileSystem;
use crate::error::{Error, Result};
use crate::format::{FOLDERS, FileId, MEMBER_FOLDER, Manifest, StoreId};
use crate::storage::{Directory, ManifestFile, StoreLock};

/// Locks the folder, creating it if need be, and reads or writes its manifest.
pub(super) fn open_folder(root: &Path, config: &Config) -> Result<(StoreLock, ManifestFile)> {
    let file_system = &config.file_system;
    create_folders(&**file_system, root)?;
    let mut lock = StoreLock::acquire(file_system, root)?;
    // The folder is checked before the lock file is created, so that a wrong path is left as it
    // was found.
    let was_store = holds_store(root, config)?;
    let has_had_writer = lock.has_file();
    lock.complete()?;

    // Until the lock was complete, a process on another mount could have made a store.
    let manifest = if was_store || holds_store(root, config)? {
        ManifestFile::read(file_system.clone(), root)?
    } else {
        sync_ancestors(&**file_system, root)?;
        let directory = Directory {
            file_system: file_system.clone(),
            root: root.to_owned(),
            store: random_id(),
        };
        ManifestFile::create(Arc::new(directory), Manifest::default())?
    };

    // The last run may have stopped after renaming the manifest but before syncing the folder.
    // This run will reuse and unlink files that the new manifest has released. If a power cut
    // then brought the old manifest back, those files would be lost, so the rename is made
    // durable first.
    manifest.directory().sync_folder("")?;
    if manifest.current().logs.is_empty() {
        if was_store && !has_had_writer && config.proposer.is_none() {
            tracing::warn!(
                "{} is a backup, and is now open for writing: it stops being one, and retention \
                 and expiry will remove its old data for good. To keep a backup, open it with \
                 --read-only, or copy it with `thalweg-tool restore`",
                root.display()
            );
        }
        for folder in FOLDERS {
            create_folder(&**file_system, &root.join(folder))?;
        }
        manifest.directory().sync_folder("")?;
    }
    Ok((lock, manifest))
}

/// Returns whether the folder holds a store. Fails if it does not, and its contents make it
/// unsuitable for a new one.
fn holds_store(root: &Path, config: &Config) -> Result<bool> {
    let names = config.file_system.list(root).map_err(|cause| Error::io("list", root, cause))?;
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    if has(MEMBER_FOLDER) && config.proposer.is_none() {
        return Err(Error::InReplicaSet(root.to_owned()));
    }
    // A new store's manifest is written before its folders are made. Folders without a manifest
    // are therefore a damaged store, never an interrupted creation, and a new store must not be
    // created over them.
    if has(&FileId::Manifest.name()) || has(FOLDERS[1]) && has(FOLDERS[2]) {
        return Ok(true);
    }
    check_fit_for_new_store(root, &names, &config.expected_names).map(|()| false)
}

pub(crate) fn create_folders(file_system: &dyn FileSystem, path: &Path) -> Result<()> {
    match (create_folder(file_system, path), path.parent()) {
        (Err(Error::Io { cause, .. }), Some(parent))
            if cause.kind() == ErrorKind::NotFound && parent != "" =>
        {
            create_folders(file_system, parent)?;
            create_folder(file_system, path)
        }
        (created, _) => created,
    }
}

fn create_folder(file_system: &dyn FileSystem, path: &Path) -> Result<()> {
    match file_system.create_dir(path) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
            Err(Error::io("create", path, cause))
        }
        _ => Ok(()),
    }
}

/// Syncs every ancestor of `root`, so that a power cut cannot lose the path to the store. Any
/// of them may be new: an earlier open may have created it and been killed before syncing.
pub(super) fn sync_ancestors(file_system: &dyn FileSystem, root: &Path) -> Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
    for folder in root.ancestors().skip(1) {
        let folder = if folder == "" { Path::new(".") } else { folder };
        match file_system.sync_dir(folder) {
            // If this folder cannot be opened or synced, or is read-only, no earlier open can
            // have created anything in it, so there is nothing to sync.
            Err(cause)
                if matches!(cause.kind(), PermissionDenied | InvalidInput | ReadOnlyFilesystem) => {
            }
            synced => synced.map_err(|cause| Error::io("sync", folder, cause))?,
        }
    }
    Ok(())
}

/// The standard library seeds `RandomState` from the operating system.
fn random_id() -> StoreId {
    let half = || u128::from(RandomState::new().hash_one(SystemTime::now()));
    StoreId((half() << 64 | half()).to_le_bytes())
}
