//! What a stopped member's log holds beyond its store's checkpoint.

use super::folder::Folder;
use super::limits::Limits;
use super::log_files::{read_entries, recover};
use super::log_index::Stored;
use crate::checkpoint::Sizes;
use crate::error::Result;
use crate::format::{FileId, Malformed};
use crate::log::RecordLog;
use crate::storage::ManifestFile;

pub struct LogAhead {
    log: Option<RecordLog>,
    places: Vec<Stored>,
    bytes_at_once: u64,
    pub addresses: Vec<String>,
    pub last_term: u64,
    pub last_commit: u64,
    /// How many of the last commits the member did not know to be committed.
    pub doubtful_commits: u64,
}

impl LogAhead {
    /// Writes nothing.
    pub fn read(folder: &Folder, manifest: &ManifestFile, sizes: &Sizes) -> Result<Self> {
        let (checkpointed, copied_in) = (manifest.current().sequence, manifest.current().epoch);
        let limits = Limits::of_sizes(sizes, 0);
        let mut ahead = Self {
            log: None,
            places: Vec::new(),
            bytes_at_once: limits.message,
            addresses: Vec::new(),
            last_term: copied_in,
            last_commit: checkpointed,
            doubtful_commits: 0,
        };
        // An operator may have moved a damaged log away, in order to keep at least the checkpoint.
        if !folder.has(&folder.log())? {
            return Ok(ahead);
        }
        let (log, index) = recover(&folder.file_system, &folder.log(), limits.log_file)?;
        let Some(membership) = index.membership() else { return Ok(ahead) };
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
        ahead.places.extend(entries.filter(|it| it.index <= index.settled || it.term >= copied_in));
        let newest = ahead.places.last();
        let last = newest.map_or(0, |it| index.sequence(it.index));
        ahead.addresses = membership.addresses();
        // Not the term of the last election, in which this member may have received nothing.
        let last_term = newest.map(|it| it.term).or(index.point(held).map(|it| it.term));
        ahead.last_term = copied_in.max(last_term.unwrap_or(0));
        ahead.last_commit = checkpointed.max(last);
        ahead.doubtful_commits =
            last.saturating_sub(checkpointed.max(index.sequence(index.settled)));
        Ok(Self { log: Some(log), ..ahead })
    }

    /// Passes each entry's encoded commits to `apply`, in order.
    pub fn for_each(&self, mut apply: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut rest = &self.places[..];
        while let Some(log) = self.log.as_ref().filter(|_| !rest.is_empty()) {
            let entries = read_entries(log, rest, self.bytes_at_once)?;
            entries.iter().try_for_each(|entry| apply(&entry.data))?;
            rest = &rest[entries.len()..];
        }
        Ok(())
    }
}
