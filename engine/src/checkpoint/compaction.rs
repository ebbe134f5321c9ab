//! Copies slices of the state into the drafts of journals that are being compacted.

use std::collections::BTreeSet;
use std::mem;

use super::capture::Capture;
use super::journals::JournalWriter;
use super::output::Output;
use super::turns::Turns;
use crate::error::Result;
use crate::format::{FileId, ListedFile, Manifest};
use crate::state::{Budget, Footprint, PelCopy, State, ValueCopy};

/// What compactions start from.
pub(super) struct Live {
    totals: Footprint,
    value_bytes: u64,
    values: ValueCopy,
}

impl Live {
    pub fn of(state: &State) -> Self {
        let values = ValueCopy::new(&state.values);
        Self { totals: state.totals, value_bytes: state.values.bytes(), values }
    }
}

impl Capture {
    pub fn is_compacting(&self) -> bool {
        [&self.catalog, &self.pel, &self.values.writer].iter().any(|it| it.draft.is_some())
    }

    /// Starts a compaction of each journal that is mostly dead or `condemned`, or of all if
    /// `is_forced`.
    ///
    /// Call it right after a drain, with what was `live` in that drain's last turn. A new PEL
    /// draft must not receive changes from before it was started, because a pending row could
    /// then reach it without the consumer that owns the row.
    pub fn start_compactions(
        &mut self,
        last: &Manifest,
        live: Live,
        is_forced: bool,
        condemned: &BTreeSet<FileId>,
    ) {
        let must_go = |journal: &JournalWriter, file: Option<ListedFile>| {
            is_forced || file.is_some_and(|it| condemned.contains(&(journal.kind)(it.number)))
        };
        let Live { totals, value_bytes, values } = live;
        if self.values.writer.draft.is_none()
            && (must_go(&self.values.writer, last.values)
                || self.values.is_due(last.values, value_bytes, &self.sizes))
        {
            self.values.start_compaction(values);
        }
        let slack = self.sizes.journal_slack();
        let is_due = |journal: &JournalWriter, file, estimate, slack| {
            journal.draft.is_none()
                && (must_go(journal, file) || journal.is_mostly_dead(file, estimate, slack))
        };
        // Dense tombstones are small as records but slow to replay, so they get no slack.
        let catalog_slack = if mem::take(&mut self.has_folded) { 0 } else { slack };
        if is_due(&self.catalog, last.catalog, totals.catalog, catalog_slack) {
            self.catalog.start_draft(totals.catalog);
        }
        if is_due(&self.pel, last.pel, totals.pel, slack) {
            self.pel.start_draft(totals.pel);
            self.pel_copy = PelCopy::default();
        }
    }

    /// Gives each compaction that is under way up to `most_turns` turns.
    pub fn compact(
        &mut self,
        turns: &mut impl Turns,
        output: &mut Output,
        most_turns: u64,
    ) -> Result<()> {
        self.values.compact(output, &self.sizes, most_turns == u64::MAX)?;
        advance(&mut self.catalog, turns, output, most_turns, |state, budget, records| {
            let before = state.catalog_copy.as_ref().map_or(0, |copy| copy.records.len());
            let is_complete = state.copy_catalog(budget);
            let taken = state.catalog_copy.as_mut().map(|copy| mem::take(&mut copy.records));
            *records = taken.unwrap_or_default();
            (is_complete, records.len() - before)
        })?;
        advance(&mut self.pel, turns, output, most_turns, |state, budget, records| {
            (self.pel_copy.advance(state, budget, records), records.len())
        })
    }
}

/// Copies up to `most_turns` slices into the journal's draft.
///
/// `copy` puts the next records in the buffer. It returns whether the copy is complete, and how
/// many of the bytes belong to the slice. The other bytes are records of changes that clients
/// made since the previous slice.
fn advance(
    journal: &mut JournalWriter,
    turns: &mut impl Turns,
    output: &mut Output,
    most_turns: u64,
    mut copy: impl FnMut(&mut State, &mut Budget, &mut Vec<u8>) -> (bool, usize),
) -> Result<()> {
    for _ in 0..most_turns {
        let Some(draft) = journal.draft.as_mut().filter(|draft| !draft.is_complete) else { break };
        let mut records = Vec::new();
        let (is_complete, bytes) =
            turns.take(|turn| copy(turn.state, turn.budget, &mut records))?;
        draft.is_complete = is_complete;
        draft.copied_bytes += bytes as u64;
        journal.write_draft(output, &records)?;
    }
    Ok(())
}
