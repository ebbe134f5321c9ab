//! Makes a folder a member's, and recovers the member's log.

use std::sync::Arc;

use super::folder::Folder;
use super::install::finish_install;
use super::log_files;
use super::node::Recovered;
use super::random::Random;
use crate::api::Options;
use crate::error::{Error, Result};
use crate::format::{FILE_HEADER_BYTES, Manifest, StoreId};
use crate::log::RecordLog;
use crate::replication::MemberOptions;
use crate::storage::{ManifestFile, StoreLock};

/// Returns the member's lock, its log, and what that holds.
pub fn open_folder(
    folder: &Folder,
    options: &MemberOptions,
    file_bytes: u64,
    random: &mut Random,
) -> Result<(Box<dyn Send + Sync>, RecordLog, Recovered)> {
    if !folder.has(&folder.member())? {
        adopt_store(folder, &options.store)?;
    }
    let lock = folder.lock()?;
    // Opening the store would refuse it too, but by then the log has been written to, or even set
    // aside for records that only a later release knows.
    if let Err(newer @ Error::NewerFormat { .. }) =
        ManifestFile::read(folder.file_system.clone(), &folder.root)
    {
        return Err(newer);
    }
    // The last run may have been killed before it synced a rename that this one relies on.
    folder.sync(&folder.root)?;
    folder.sync(&folder.member())?;
    finish_install(folder)?;
    folder.remove_tree(&folder.incoming())?;

    let mut recover = || {
        if !folder.has(&folder.log())? {
            create_log(folder, random)?;
        }
        folder.sync(&folder.log())?;
        log_files::recover(&folder.file_system, &folder.log(), file_bytes)
    };
    let (log, index) = match recover() {
        Err(damage @ Error::Damaged(_)) => {
            tracing::error!("{damage}; this member will rejoin its set under a new ID");
            set_log_aside(folder)?;
            recover()?
        }
        recovered => recovered?,
    };
    let id = log_files::member_id(&log);
    // Two nodes under one ID could vote twice. The log is not set aside for a new ID, since a
    // mistake in every member's flags would then end the set.
    if let Some(address) = index.address_of(id).filter(|it| *it != options.address) {
        return Err(Error::OtherMember { path: folder.root.clone(), address: address.into() });
    }
    log_files::sweep(&log)?;
    let end = log.resume()?;
    let has_lost_log = folder.has_set_aside()?;
    Ok((lock, log, Recovered { id, index, end, has_lost_log }))
}

pub fn set_log_aside(folder: &Folder) -> Result<()> {
    folder.set_aside(&folder.log(), "the damaged log")
}

/// The log is made under another name, so that a folder which lacks a file is always damaged.
fn create_log(folder: &Folder, random: &mut Random) -> Result<()> {
    let draft = folder.log().with_extension("new");
    folder.remove_tree(&draft)?;
    let identity = u128::from(random.next()) << 64 | u128::from(random.next());
    log_files::create(&folder.file_system, &draft, StoreId(identity.to_le_bytes()))?;
    folder.rename(&draft, &folder.log())
}

/// Turns a standalone store, or an empty folder, into a member's: one that is all checkpoint, and
/// has no log of its own.
fn adopt_store(folder: &Folder, options: &Options) -> Result<()> {
    let store = options.open(&folder.root)?;
    store.checkpoint()?;
    let log = Arc::clone(store.core().log());
    store.close()?;

    let _lock = StoreLock::acquire(&folder.file_system, &folder.root)?;
    let mut manifest = ManifestFile::read(folder.file_system.clone(), &folder.root)?;
    let old = manifest.current().clone();
    // Housekeeping may have made a commit after the checkpoint, and closing may have failed to
    // make another. Or a second process may have had the store since.
    if (old.sequence, old.epoch) != (log.written().sequence, log.epoch) {
        return Err(Error::Locked(folder.root.clone()));
    }
    // The position moves past every old frame. The next open then unlinks the old files, where
    // it would otherwise take them for proof that the manifest is out of date.
    let end = old.log_start + old.logs.iter().map(|it| it.len - FILE_HEADER_BYTES).sum::<u64>();
    // A member's store keeps in `epoch` the term in which it was copied.
    manifest.replace(Manifest {
        logs: vec![],
        log_start: end,
        replay_from: end,
        epoch: 0,
        ..old
    })?;
    folder.create(&folder.member())
}
