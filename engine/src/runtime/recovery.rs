//! Rebuilds the state from the journals and the log's tail. No block is read.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{FileId, Malformed, Manifest};
use crate::log::{LogEnd, Ring, replay};
use crate::state::{Budget, State};
use crate::storage::{Directory, StoreFile, read_journal};

/// The state at the checkpoint that `manifest` describes. Writes nothing.
pub(crate) fn load_checkpoint(
    directory: &Directory,
    manifest: &Manifest,
    block_bytes: usize,
) -> Result<State> {
    let mut state = State::new(manifest.next_object, block_bytes);
    if let Some(file) = manifest.catalog {
        read_journal(directory, FileId::Catalog(file.number), file.len, |effect| {
            state.changes.garbage.clear();
            state.changes.removed.clear();
            state.apply(effect)
        })?;
    }
    if let Some(file) = manifest.pel {
        // A stream's removal is recorded only in the catalog, so the PEL journal may still have
        // records of streams that no longer exist.
        read_journal(directory, FileId::Pel(file.number), file.len, |effect| {
            match effect.object() {
                Some(stream) if state.stream(stream).is_none() => Ok(()),
                _ => state.apply(effect),
            }
        })?;
    }
    if let Some(file) = manifest.values {
        // The records go to the values alone. A key that is a stream's now may once have been a
        // value's, and the catalog has already cleared and swapped the streams' databases.
        let id = FileId::Values(file.number);
        read_journal(directory, id, file.len, |it| state.values.apply(it, &mut Vec::new()))?;
        if state.streams().any(|stream| state.values.get(&stream.key()).is_some()) {
            return Err(directory.damaged(id, 0, Malformed("a value has the key of a stream")));
        }
    }
    // Applying the records has marked everything as changed. The journals already hold all of
    // it, so the marks are cleared, or the next checkpoint would write it again.
    state.drain_changes(&mut Budget::unlimited(), |_| {});
    state.forget_records();
    Ok(state)
}

/// Applies the commits since the checkpoint. Writes nothing.
pub(super) fn replay_log(ring: &Ring, manifest: &Manifest, state: &mut State) -> Result<LogEnd> {
    let end = replay(ring, manifest, |effect| {
        state.tally(effect);
        state.apply(effect)
    })?;
    if let Some(torn) = end.torn_write(ring) {
        tracing::warn!("dropping {torn}: the log ends with commit {}", end.sequence);
    }
    Ok(end)
}

/// Unlinks what an interrupted checkpoint left behind, and returns the missing files of blocks.
pub(super) fn sweep(
    directory: &Directory,
    manifest: &Manifest,
    state: &State,
) -> Result<Vec<PathBuf>> {
    let mut live = files_of_blocks(state);
    let listed: BTreeSet<FileId> = manifest.files().map(|(file, _)| file).collect();
    for file in directory.list()? {
        if live.remove(&file) || listed.contains(&file) || state.files.dead_segments.contains(&file)
        {
            continue;
        }
        if is_leftover(directory, file) {
            directory.discard(file);
        } else {
            tracing::warn!(
                "{} is not part of this store, and is left alone",
                directory.path(file).display()
            );
        }
    }
    // A compaction does not resume after a restart.
    for kind in [FileId::Catalog, FileId::Pel, FileId::Values] {
        directory.discard_draft(kind(0));
    }
    directory.discard_segment_drafts();
    Ok(live.into_iter().map(|file| directory.path(file)).collect())
}

/// The files of blocks that are not among `present`, which is in order.
pub(super) fn missing_files(state: &State, present: &[FileId]) -> Vec<FileId> {
    files_of_blocks(state).into_iter().filter(|it| present.binary_search(it).is_err()).collect()
}

fn files_of_blocks(state: &State) -> BTreeSet<FileId> {
    let mut files = BTreeSet::from_iter(state.files.tail_bytes.keys().map(|it| FileId::Tail(*it)));
    for stream in state.streams().filter(|it| it.extents.bytes().segments > 0) {
        files.extend(stream.extents.stored_from(0).filter_map(|it| it.own_file(stream.number())));
    }
    files
}

/// Whether an unlisted file is this store's to unlink: it has the right header, or a damaged
/// one such as a crash during its creation leaves.
fn is_leftover(directory: &Directory, id: FileId) -> bool {
    let file = StoreFile::open(&*directory.file_system, directory.path(id), Access::Read);
    match file.and_then(|file| file.header()) {
        Ok(header) => header == directory.header(id),
        Err(error) => matches!(error, Error::Damaged(_)),
    }
}
