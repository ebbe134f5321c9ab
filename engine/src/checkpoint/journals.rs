//! Appends to a journal of effects, and replaces it once it is mostly dead.
//!
//! A compaction may span many checkpoints. Meanwhile the manifest goes on listing the old
//! journal, and the new one is a draft under a name that recovery ignores, so a crash loses
//! only the work of copying. The checkpoint that finds the draft complete gives it its final
//! name and lists it in the manifest.

use std::mem;

use super::output::Output;
use crate::error::Result;
use crate::format::{FileId, ListedFile};
use crate::storage::{Directory, FileWriter, append_to_journal};

/// A draft is synced each time it has grown by this much. The log's syncs share the disk, and
/// would otherwise wait behind one sync of the whole draft.
const DRAFT_SYNC_BYTES: u64 = 2 << 20;

pub(super) struct JournalWriter {
    pub kind: fn(u64) -> FileId,
    /// Records that are not yet in the journal. They are kept until a checkpoint succeeds.
    records: Vec<u8>,
    pub draft: Option<Draft>,
    /// The factor by which the last compaction's output exceeded the state's estimate of it.
    underestimate: u64,
}

/// The journal that will replace the current one.
#[derive(Default)]
pub(super) struct Draft {
    /// Records that are yet to be written to it.
    pub records: Vec<u8>,
    /// Whether it describes the whole state, once the next cut's records are added.
    pub is_complete: bool,
    /// The draft's file number and its writer. The file is created at the first write.
    file: Option<(u64, FileWriter)>,
    /// The state's estimate of the journal's live bytes, when the compaction began.
    estimate: u64,
    /// The total size of the slices that have been copied so far.
    pub copied_bytes: u64,
}

impl JournalWriter {
    pub fn new(kind: fn(u64) -> FileId) -> Self {
        Self { kind, records: Vec::new(), draft: None, underestimate: 1 }
    }

    pub fn add_records(&mut self, mut records: Vec<u8>) {
        if self.records.is_empty() {
            self.records = records;
        } else {
            self.records.append(&mut records);
        }
    }

    pub fn record_bytes(&self) -> u64 {
        self.records.len() as u64
    }

    pub fn is_mostly_dead(&self, file: Option<ListedFile>, live_estimate: u64, slack: u64) -> bool {
        file.is_some_and(|file| file.len > 2 * live_estimate * self.underestimate + slack)
    }

    pub fn start_draft(&mut self, estimate: u64) {
        self.draft = Some(Draft { estimate, ..Draft::default() });
    }

    pub fn abandon_draft(&mut self, directory: &Directory) {
        if let Some((number, writer)) = self.draft.take().and_then(|draft| draft.file) {
            drop(writer);
            directory.discard_draft((self.kind)(number));
        }
    }

    /// Adds the draft's waiting records to its file, and then `extra`.
    pub fn write_draft(&mut self, output: &mut Output, extra: &[u8]) -> Result<()> {
        let Some(draft) = &mut self.draft else { return Ok(()) };
        for records in
            [&mem::take(&mut draft.records), extra].into_iter().filter(|it| !it.is_empty())
        {
            let (number, writer) = match &mut draft.file {
                Some(file) => file,
                none => none.insert(output.create_draft(self.kind)?),
            };
            let before = writer.len();
            append_to_journal(output.directory, (self.kind)(*number), writer, records)?;
            if writer.len() / DRAFT_SYNC_BYTES > before / DRAFT_SYNC_BYTES {
                writer.sync()?;
            }
        }
        Ok(())
    }

    /// Brings the journal up to the cut, and returns the file for the manifest to list. `extra`
    /// is appended to the journal after its records, and `draft_extra` to the draft.
    pub fn write(
        &mut self,
        output: &mut Output,
        file: Option<ListedFile>,
        extra: &[u8],
        draft_extra: &[u8],
    ) -> Result<Option<ListedFile>> {
        self.write_draft(output, draft_extra)?;
        if let Some((_, writer)) = self.draft.as_mut().and_then(|draft| draft.file.as_mut()) {
            // The draft is synced at every checkpoint, so that the disk does not get all of it
            // in one burst at the end. A complete draft must also be synced before it is
            // renamed. A repair that has no manifest takes the newest journal by name, so if
            // the rename survived a power cut and the bytes did not, it would lose the missing
            // records.
            writer.sync()?;
        }
        match &self.draft {
            Some(draft) if draft.is_complete => {
                // The estimate assumes short names. Without this correction, a journal with
                // long ones would look mostly dead right after its compaction, and be compacted
                // again.
                self.underestimate = draft.copied_bytes.div_ceil(draft.estimate.max(1)).max(1);
                let listed = draft
                    .file
                    .as_ref()
                    .map(|(number, writer)| ListedFile { number: *number, len: writer.len() });
                listed.map_or(Ok(()), |it| output.adopt_draft((self.kind)(it.number)))?;
                self.draft = None;
                Ok(listed)
            }
            _ => append(output, self.kind, file, [&self.records, extra]),
        }
    }

    /// Drops the records, once a durable manifest covers them. If they were dropped earlier and
    /// the checkpoint failed, the next one could not write them again.
    pub fn clear_records(&mut self) {
        self.records = Vec::new();
    }
}

/// Appends a frame for each part that is not empty, to `file` or to a new journal.
pub(super) fn append<const N: usize>(
    output: &mut Output,
    kind: fn(u64) -> FileId,
    file: Option<ListedFile>,
    parts: [&[u8]; N],
) -> Result<Option<ListedFile>> {
    if parts.iter().all(|it| it.is_empty()) {
        return Ok(file);
    }
    let (number, mut writer) = match file {
        Some(ListedFile { number, len }) => {
            (number, FileWriter::resume(output.directory, kind(number), len)?)
        }
        None => output.create_journal(kind)?,
    };
    for records in parts.into_iter().filter(|it| !it.is_empty()) {
        append_to_journal(output.directory, kind(number), &mut writer, records)?;
    }
    Ok(Some(ListedFile { number, len: output.finish(writer)? }))
}
