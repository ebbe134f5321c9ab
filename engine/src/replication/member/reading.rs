//! Serves the folder of a stopped member without changing it.

use std::path::Path;
use std::sync::Arc;

use super::folder::Folder;
use super::log_ahead::LogAhead;
use crate::api::{Options, Store};
use crate::env::ReadOnlyFileSystem;
use crate::error::{Error, Result};
use crate::runtime::ReadStore;

/// Opens `dir` as [`Options::read_only`] does. If it is a member's, the store also has what the
/// member's log holds, just as after [`detach`](super::detach()).
pub fn open_read_only(dir: impl AsRef<Path>, options: &Options) -> Result<Store> {
    let config = &options.config;
    config.check()?;
    let file_system = Arc::new(ReadOnlyFileSystem(config.file_system.clone()));
    let folder = Folder { file_system, root: dir.as_ref().to_owned() };
    let read = ReadStore::read(&folder.root, config);
    // Its folders may be partly the old store's and partly the copy's, which looks like damage.
    if !matches!(read, Err(Error::Locked(_))) && folder.has(&folder.installing())? {
        return Err(Error::InvalidArgument(
            "this member stopped while it was installing a copy of the leader's store: read \
             another member, or start this one so that it finishes",
        ));
    }
    let mut store = read?;
    let log = LogAhead::read(&folder, &store.manifest, &config.sizes)?;
    log.for_each(|commits| {
        store.apply(commits).map_err(|problem| Error::damaged(&folder.log(), 0, problem.0))
    })?;
    if !log.addresses.is_empty() {
        tracing::warn!(
            last_commit = log.last_commit,
            not_known_to_be_committed = log.doubtful_commits,
            "{} is one member of a replica set, and the others may have later writes",
            folder.root.display()
        );
    }
    Ok(Store::new(store.open(config)))
}
