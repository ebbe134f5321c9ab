//! Turns a member whose set is gone for good into a standalone store.

use std::path::Path;
use std::sync::{Arc, Weak};

use super::folder::Folder;
use super::install::finish_install;
use super::log_ahead::LogAhead;
use super::shared::Shared;
use crate::api::Options;
use crate::error::{Error, Result};
use crate::format::FORMER_MEMBER_FOLDER;
use crate::replication::Detachment;
use crate::storage::ManifestFile;

/// Makes the member in `dir`, which must not be running, a standalone store with all that its log
/// holds. With `is_trial`, only says what that would give.
///
/// The other members must never run again with their old folders. Two of three would still be a
/// majority, and would go on with a history of their own.
pub fn detach(dir: impl AsRef<Path>, options: &Options, is_trial: bool) -> Result<Detachment> {
    let (file_system, sizes) = (&options.config.file_system, &options.config.sizes);
    let folder = Folder { file_system: file_system.clone(), root: dir.as_ref().to_owned() };
    if !folder.has(&folder.member())? {
        return Err(Error::InvalidArgument("the folder is not a member's of a replica set"));
    }
    let _lock = folder.lock()?;
    finish_install(&folder)?;
    let manifest = ManifestFile::read(file_system.clone(), &folder.root)?;
    let log = LogAhead::read(&folder, &manifest, sizes)?;
    let detachment = Detachment {
        addresses: log.addresses.clone(),
        last_term: log.last_term,
        last_commit: log.last_commit,
        doubtful_commits: log.doubtful_commits,
        leftovers: folder.unused(&folder.root, FORMER_MEMBER_FOLDER)?,
    };
    if is_trial {
        return Ok(detachment);
    }

    let mut options = options.clone();
    options.config.proposer = Some(Arc::new(Weak::<Shared>::new()));
    let store = options.open(&folder.root)?;
    log.for_each(|commits| store.core().apply_commits(commits))?;
    // The log is moved away only once the checkpoint holds all of it. After a crash before that,
    // this can be run again.
    store.checkpoint()?;
    store.close()?;
    folder.rename(&folder.member(), &detachment.leftovers)?;
    Ok(detachment)
}
