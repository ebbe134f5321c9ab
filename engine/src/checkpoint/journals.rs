//! Appends to the catalog or the PEL journal, and replaces it once it is mostly dead.
//!
//! A compaction may span many checkpoints. Meanwhile the old journal stays the one that
//! counts, and the new one is a draft under a name that recovery ignores. The checkpoint
//! that finds the draft complete gives it its final name and lists it.

use std::mem;

use super::output::Output;
use crate::error::Result;
use crate::format::{FileId, ListedFile};
use crate::storage::{Directory, FileWriter, append_to_journal};

pub(super) struct JournalWriter {
    kind: fn(u64) -> FileId,
    /// Records that are not yet in the journal. They pile up while checkpoints fail.
    records: Vec<u8>,
    pub draft: Option<Draft>,
    /// How much larger than the state's estimate the last compaction turned out.
    underestimate: u64,
}

/// The journal that will replace the current one.
#[derive(Default)]
pub(super) struct Draft {
    /// Records that are yet to be written to it.
    pub records: Vec<u8>,
    /// Whether it describes the whole state, once the next cut's records are added.
    pub is_complete: bool,
    /// Its number and its file, once there is something to write.
    file: Option<(u64, FileWriter)>,
    /// The size that the state estimated for it, and the size of the slices so far.
    estimate: u64,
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
            append_to_journal(output.directory, (self.kind)(*number), writer, records)?;
        }
        Ok(())
    }

    /// Brings the journal up to the cut, and returns the file for the manifest to list.
    /// `extra` follows the records in the journal, and `draft_extra` in the draft.
    pub fn write(
        &mut self,
        output: &mut Output,
        file: Option<ListedFile>,
        extra: &[u8],
        draft_extra: &[u8],
    ) -> Result<Option<ListedFile>> {
        self.write_draft(output, draft_extra)?;
        if let Some((_, writer)) = self.draft.as_mut().and_then(|draft| draft.file.as_mut()) {
            // Syncing as it grows spares the disk a burst at the end. A complete draft must
            // be synced before its rename, because a repair trusts any journal by its name.
            writer.sync()?;
        }
        match &self.draft {
            Some(draft) if draft.is_complete => {
                // Without this, a journal of long names would look dead right after its compaction.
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

    /// The manifest now lists what was written.
    pub fn settle(&mut self) {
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
