//! Appends to the catalog or the PEL journal, and compacts it once it is mostly dead.

use super::output::Output;
use crate::error::Result;
use crate::format::{FileId, ListedFile};
use crate::storage::{FileWriter, append_to_journal};

pub(super) struct JournalWriter {
    kind: fn(u64) -> FileId,
    /// Changes that are not yet in the journal. They pile up while checkpoints fail.
    changes: Vec<u8>,
    /// How much larger than the state's estimate the last compaction turned out.
    underestimate: u64,
}

/// The whole state, to replace the journal with.
pub(super) struct Compaction {
    pub effects: Vec<u8>,
}

impl JournalWriter {
    pub fn new(kind: fn(u64) -> FileId) -> Self {
        Self { kind, changes: Vec::new(), underestimate: 1 }
    }

    pub fn add_changes(&mut self, mut effects: Vec<u8>) {
        if self.changes.is_empty() {
            self.changes = effects;
        } else {
            self.changes.append(&mut effects);
        }
    }

    pub fn is_mostly_dead(&self, file: Option<ListedFile>, live_estimate: u64, slack: u64) -> bool {
        file.is_some_and(|file| file.len > 2 * live_estimate * self.underestimate + slack)
    }

    pub fn compaction(&mut self, effects: Vec<u8>, live_estimate: u64) -> Compaction {
        // Without this, a journal of long names would look dead right after its compaction.
        self.underestimate = (effects.len() as u64).div_ceil(live_estimate.max(1)).max(1);
        Compaction { effects }
    }

    /// Writes the changes, or the compaction in their place, and then `extra`.
    pub fn write(
        &self,
        output: &mut Output,
        file: Option<ListedFile>,
        compaction: Option<&Compaction>,
        extra: &[u8],
    ) -> Result<Option<ListedFile>> {
        let (file, effects) = compaction.map_or((file, &self.changes), |it| (None, &it.effects));
        if effects.is_empty() && extra.is_empty() {
            return Ok(file);
        }
        let (number, mut writer) = match file {
            Some(file) => (
                file.number,
                FileWriter::resume(output.directory, (self.kind)(file.number), file.len)?,
            ),
            None => output.create_journal(self.kind)?,
        };
        for effects in [effects, extra].into_iter().filter(|effects| !effects.is_empty()) {
            append_to_journal(output.directory, (self.kind)(number), &mut writer, effects)?;
        }
        Ok(Some(ListedFile { number, len: output.finish(writer)? }))
    }

    /// The manifest now lists what was written.
    pub fn settle(&mut self) {
        self.changes = Vec::new();
    }
}
