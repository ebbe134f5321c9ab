//! A member's log on disk: making it, recovering it, and reading entries back.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use raft::eraftpb::{Entry, HardState};

use super::format::{Payload, Point, Record};
use super::log_index::{LogIndex, Stored};
use crate::env::FileSystem;
use crate::error::Result;
use crate::format::{Decoded, Decoder, FOLDERS, Malformed, Manifest, StoreId};
use crate::log::RecordLog;
use crate::runtime::{check_manifest_against, create_folders};
use crate::storage::{Directory, ManifestFile};

const LOG_FOLDER: &str = FOLDERS[0];

/// Makes an empty log in `root`. `identity` is in the header of each of its files.
pub fn create(file_system: &Arc<dyn FileSystem>, root: &Path, identity: StoreId) -> Result<()> {
    let directory =
        Directory { file_system: file_system.clone(), root: root.to_owned(), store: identity };
    create_folders(&**file_system, &root.join(LOG_FOLDER))?;
    ManifestFile::create(Arc::new(directory), Manifest::default()).map(drop)
}

/// The member's ID in Raft. It comes from the log's identity, so a new log means a new ID.
pub fn member_id(log: &RecordLog) -> u64 {
    (u128::from_le_bytes(log.directory().store.0) as u64).max(1)
}

/// Reads the log in `root`. Writes nothing.
pub fn recover(
    file_system: &Arc<dyn FileSystem>,
    root: &Path,
    file_bytes: u64,
) -> Result<(RecordLog, LogIndex)> {
    let manifest = ManifestFile::read(file_system.clone(), root)?;
    let directory = manifest.directory();
    check_manifest_against(directory, manifest.current(), directory.list_in(&[LOG_FOLDER])?)?;
    let has_released = manifest.current().replay_from > 0;

    let mut found = Found::default();
    let log = RecordLog::replay(manifest, file_bytes, |position, batch| {
        let mut records = Decoder::new(batch);
        while !records.is_empty() {
            found.add(Record::decode(&mut records)?, position)?;
        }
        Ok(())
    })?;
    let index = found.into_index(has_released).map_err(|problem| log.damaged(problem))?;
    Ok((log, index))
}

/// Unlinks the files that a crash left between their creation and their listing, or the reverse.
pub fn sweep(log: &RecordLog) -> Result<()> {
    let listed = log.listed_files();
    let files = log.directory().list_in(&[LOG_FOLDER])?;
    files.into_iter().filter(|it| !listed.contains(it)).for_each(|it| log.directory().discard(it));
    Ok(())
}

/// What the records so far amount to.
#[derive(Default)]
struct Found {
    state: HardState,
    base: Option<Point>,
    /// Consecutive entries. Replay may start before the record of the base that they follow.
    entries: VecDeque<(Stored, Box<Payload>)>,
}

impl Found {
    fn add(&mut self, record: Record, position: u64) -> Decoded<()> {
        match record {
            Record::Entry(entry) => {
                let Entry { index, term, .. } = entry;
                while self.entries.pop_back_if(|(it, _)| it.index >= index).is_some() {}
                let payload = Box::new(Payload::of(&entry)?);
                self.entries.push_back((Stored { index, term, position }, payload));
            }
            Record::State(state) => self.state = state,
            Record::Base(point) => {
                while self.entries.pop_front_if(|(it, _)| it.index <= point.index).is_some() {}
                self.base = Some(point);
            }
            Record::Reset(point) => {
                self.entries.clear();
                self.base = Some(point);
            }
        }
        Ok(())
    }

    fn into_index(self, has_released: bool) -> Decoded<LogIndex> {
        let mut index = LogIndex::default();
        match &self.base {
            Some(base) => index.reset(base),
            // Files are released only after a base has been synced. Without this check, losing
            // that record would look like never having joined a set.
            None if has_released => return Err(Malformed("the log has lost its beginning")),
            None => {}
        }
        for (stored, payload) in self.entries {
            index.append_slot(stored, *payload)?;
        }
        if !(index.base_index()..=index.last()).contains(&self.state.commit) {
            return Err(Malformed("the log lacks entries that it had committed"));
        }
        index.settled = self.state.commit;
        index.initial_state = self.state;
        Ok(index)
    }
}

/// Reads consecutive entries: the first of `places`, and more until they pass `max_bytes`.
pub fn read_entries(log: &RecordLog, places: &[Stored], max_bytes: u64) -> Result<Vec<Entry>> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for in_batch in places.chunk_by(|one, other| one.position == other.position) {
        let batch = log.read(in_batch[0].position)?;
        let (mut records, mut wanted) = (Decoder::new(&batch), in_batch.iter().peekable());
        while let Some(next) = wanted.peek() {
            if let Record::Entry(entry) =
                Record::decode(&mut records).map_err(|it| log.damaged(it))?
                && (entry.index, entry.term) == (next.index, next.term)
            {
                bytes += entry.data.len() as u64;
                entries.push(entry);
                wanted.next();
            }
        }
        if bytes >= max_bytes {
            break;
        }
    }
    Ok(entries)
}
