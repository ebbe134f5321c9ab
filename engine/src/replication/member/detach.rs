//! Turns a member whose set is gone for good into a lone store.

use std::path::Path;
use std::sync::{Arc, Weak};

use super::folder::Folder;
use super::install::finish_install;
use super::limits::Limits;
use super::log_files::{read_entries, recover};
use super::shared::Shared;
use crate::api::Options;
use crate::error::{Error, Result};
use crate::format::{FileId, Malformed};
use crate::replication::Detachment;
use crate::storage::ManifestFile;

/// Makes the member in `dir`, which must not be running, a lone store with all that its log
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
    let (checkpointed, copied_in) = (manifest.current().sequence, manifest.current().epoch);
    let mut detachment = Detachment {
        addresses: Vec::new(),
        last_term: copied_in,
        last_commit: checkpointed,
        doubtful_commits: 0,
        leftovers: folder.unused(&folder.root, "former-member")?,
    };

    // An operator may have moved a damaged log away, in order to keep at least the checkpoint.
    let limits = Limits::of_sizes(sizes, 0);
    let has_log = folder.has(&folder.log())?;
    let log = has_log.then(|| recover(file_system, &folder.log(), limits.log_file)).transpose()?;
    let mut places = Vec::new();
    if let Some((_, index)) = &log
        && let Some(membership) = index.membership()
    {
        let directory = manifest.directory();
        if membership.store != directory.store || checkpointed < index.base_sequence() {
            let problem = Malformed("the store is not the one that the member's log continues");
            return Err(directory.damaged(FileId::Manifest, 0, problem));
        }
        // Entries that this member did not know to be committed may have been, so they are kept.
        // The exception is those of a term before the store was copied: the copy has all of that
        // term that was committed, and the rest belongs to another history.
        let held = index.last_within(checkpointed);
        let entries = (held + 1..).map_while(|it| index.stored(it));
        places.extend(entries.filter(|it| it.index <= index.settled || it.term >= copied_in));
        let last = places.last().map_or(0, |it| index.sequence(it.index));
        detachment.addresses = membership.addresses();
        // Not the term of the last election, in which this member may have received nothing.
        let last_term = places.last().map(|it| it.term).or(index.point(held).map(|it| it.term));
        detachment.last_term = copied_in.max(last_term.unwrap_or(0));
        detachment.last_commit = checkpointed.max(last);
        detachment.doubtful_commits =
            last.saturating_sub(checkpointed.max(index.sequence(index.settled)));
    }
    if is_trial {
        return Ok(detachment);
    }

    let mut options = options.clone();
    options.config.proposer = Some(Arc::new(Weak::<Shared>::new()));
    let store = options.open(&folder.root)?;
    let mut rest = &places[..];
    while let Some((log, _)) = log.as_ref().filter(|_| !rest.is_empty()) {
        let entries = read_entries(log, rest, limits.message)?;
        entries.iter().try_for_each(|entry| store.core().apply_commits(&entry.data))?;
        rest = &rest[entries.len()..];
    }
    // The log is moved away only once the checkpoint holds all of it. After a crash before that,
    // this can be run again.
    store.checkpoint()?;
    store.close()?;
    folder.rename(&folder.member(), &detachment.leftovers)?;
    Ok(detachment)
}
