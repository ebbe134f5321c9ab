//! Writes the value journal, and compacts it without taking the state lock.
//!
//! The journal is a copy of the effects on values. Its draft gets the values as they were at
//! one moment, a slice at each checkpoint, and then the effects since that moment. Every frame
//! but those of the copy ends with the number of its checkpoint's commit.

use std::mem;

use super::journals::JournalWriter;
use super::output::Output;
use super::sizes::Sizes;
use crate::error::Result;
use crate::format::{Effect, FileId, ListedFile};
use crate::state::ValueCopy;
use crate::storage::Directory;

pub(super) struct ValueJournal {
    pub writer: JournalWriter,
    /// Present until the draft has all of it.
    copy: Option<ValueCopy>,
    /// The records made since the copy was taken, which must come after it.
    backlog: Vec<u8>,
    /// How many bytes of the backlog came since the last slice.
    recent_bytes: u64,
}

impl ValueJournal {
    pub fn new() -> Self {
        let writer = JournalWriter::new(FileId::Values);
        Self { writer, copy: None, backlog: Vec::new(), recent_bytes: 0 }
    }

    pub fn add_records(&mut self, records: Vec<u8>) {
        if self.copy.is_some() {
            self.backlog.extend_from_slice(&records);
            self.recent_bytes += records.len() as u64;
        } else if let Some(draft) = &mut self.writer.draft {
            draft.records.extend_from_slice(&records);
        }
        self.writer.add_records(records);
    }

    /// Whether the journal would be mostly dead once it had the records that wait for it.
    ///
    /// Those count so that, where the values are few and change often, every checkpoint writes
    /// the values and none writes their history.
    pub fn is_due(&self, file: Option<ListedFile>, live_bytes: u64, sizes: &Sizes) -> bool {
        let len = file.map_or(0, |file| file.len) + self.writer.record_bytes();
        len > 2 * live_bytes + sizes.journal_slack()
    }

    /// `copy` must be from the very turn that drained the last records that were added.
    /// Otherwise the draft would lack some effects, or have them twice.
    pub fn start_compaction(&mut self, copy: ValueCopy) {
        self.writer.start_draft(0);
        self.copy = Some(copy);
    }

    /// Writes the next slice of the copy to the draft, or with `to_end` all that is left.
    pub fn compact(&mut self, output: &mut Output, sizes: &Sizes, to_end: bool) -> Result<()> {
        let Some(copy) = &mut self.copy else { return Ok(()) };
        // The backlog is in memory. Copying faster than it grows keeps it to a fraction of the
        // values' size.
        let share = sizes.tail_file().max(4 * mem::take(&mut self.recent_bytes));
        let (mut written, mut records) = (0, Vec::new());
        while to_end || written < share {
            records.clear();
            let is_complete = copy.advance(sizes.value_frame(), &mut records);
            self.writer.write_draft(output, &records)?;
            written += records.len() as u64;
            if let Some(draft) = self.writer.draft.as_mut().filter(|_| is_complete) {
                (draft.records, draft.is_complete) = (mem::take(&mut self.backlog), true);
                self.copy = None;
                break;
            }
        }
        Ok(())
    }

    /// Brings the journal up to the commit `sequence`, and returns the file for the manifest to
    /// list.
    ///
    /// Once there is a journal it gets the commit's number even if no value has changed. A repair
    /// that has no manifest could otherwise not tell whether the log reaches back far enough.
    pub fn write(
        &mut self,
        output: &mut Output,
        file: Option<ListedFile>,
        sequence: u64,
    ) -> Result<Option<ListedFile>> {
        if file.is_some() || self.writer.record_bytes() > 0 {
            self.end_at(sequence);
        }
        self.writer.write(output, file, &[], &[])
    }

    /// Writes a whole new journal, of the values as of the commit `sequence`.
    #[cfg(feature = "unstable")]
    pub fn rewrite(
        output: &mut Output,
        values: ValueCopy,
        sequence: u64,
    ) -> Result<Option<ListedFile>> {
        let mut journal = Self::new();
        journal.start_compaction(values);
        journal.compact(output, &Sizes::default(), true)?;
        journal.end_at(sequence);
        journal.writer.write(output, None, &[], &[])
    }

    fn end_at(&mut self, sequence: u64) {
        let mut record = Vec::new();
        Effect::Checkpoint { sequence }.encode(&mut record);
        self.add_records(record);
    }

    pub fn abandon_draft(&mut self, directory: &Directory) {
        self.writer.abandon_draft(directory);
        (self.copy, self.backlog, self.recent_bytes) = (None, Vec::new(), 0);
    }
}
