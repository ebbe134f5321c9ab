//! Gathers what a checkpoint writes, without ever holding the state lock for long.
//!
//! A turn is one short hold of the state lock. Each turn drains some changes into journal
//! records, while clients make more between turns. When a turn finds no change left, what has
//! been gathered is the state at exactly one commit, which is called the cut. Draining removes
//! the changes from the state, so everything gathered is kept here until a checkpoint succeeds.
//! A checkpoint that fails therefore loses nothing, and the next one writes its data.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::journals::JournalWriter;
use super::sizes::Sizes;
use super::staging::{Staged, stage};
use super::turns::{Turn, Turns};
use super::value_journal::ValueJournal;
use crate::error::Result;
use crate::format::FileId;
use crate::log::{BatchBoundary, CommitLog};
use crate::state::{Budget, Garbage, PelCopy, Records, State};

/// Everything that has been gathered since the last successful checkpoint.
pub(super) struct Capture {
    pub sizes: Sizes,
    pub catalog: JournalWriter,
    pub pel: JournalWriter,
    pub pel_copy: PelCopy,
    pub values: ValueJournal,
    /// The streams that have blocks to write.
    pub staged: BTreeMap<u64, Staged>,
    /// The tail files whose live blocks this checkpoint moves elsewhere, so that the files can
    /// be unlinked.
    pub evacuated: BTreeSet<u64>,
    /// Whether the last checkpoint has folded tombstones, whose records are still in the catalog.
    pub has_folded: bool,
}

/// The facts about the checkpoint's commit, which are read in the last turn.
pub(super) struct Cut {
    pub sequence: u64,
    /// How far the log had been written. This is a batch boundary at or before `sequence`.
    pub written: BatchBoundary,
    pub next_object: u64,
    /// Whether the streams removed since the last cut had more bytes in files than the others
    /// have. Their blocks should then not go on filling the cache.
    pub has_lost_most_blocks: bool,
    pub dead_segments: BTreeSet<FileId>,
    pub tail_bytes: BTreeMap<u64, u64>,
    /// The objects numbered below this have been copied, at least in part, into the catalog's
    /// draft, so the draft needs their placements too.
    pub copied_below: u64,
    /// Held here so that it is freed outside the state lock.
    _garbage: Garbage,
}

/// What one turn takes out of the state. It is added to the [`Capture`] after the lock is
/// released, to keep the turn short.
#[derive(Default)]
struct Drained {
    records: Records,
    catalog_draft: Vec<u8>,
    staged: Vec<(u64, Option<Staged>)>,
    removed: Vec<u64>,
}

impl Capture {
    pub fn new(sizes: Sizes) -> Self {
        Self {
            sizes,
            catalog: JournalWriter::new(FileId::Catalog),
            pel: JournalWriter::new(FileId::Pel),
            pel_copy: PelCopy::default(),
            values: ValueJournal::new(),
            staged: BTreeMap::new(),
            evacuated: BTreeSet::new(),
            has_folded: false,
        }
    }

    /// Drains changes until none is left, and calls `finish` in that same turn, before any
    /// client can make another. Returns its result and the number of turns before that one.
    pub fn drain<T>(
        &mut self,
        turns: &mut impl Turns,
        mut finish: impl FnMut(Turn<'_>) -> T,
    ) -> Result<(T, u64)> {
        let (mut earlier_turns, mut cost_before) = (0, None);
        loop {
            let mut drained = Drained::default();
            let outcome = turns.take(|turn| {
                // The budget grows by the cost of the changes that clients made since the last
                // turn. Otherwise busy clients could add changes faster than they are drained,
                // and the loop would never end. The extra time under the lock is proportional
                // to their recent work, not to the size of the store.
                let cost = turn.state.changes.total_cost;
                turn.budget.add(cost - cost_before.replace(cost).unwrap_or(cost));
                let is_clean = turn.state.drain_changes(turn.budget, |stream| {
                    let staged = stage(stream, &self.evacuated, &self.sizes);
                    drained.staged.push((stream.number(), staged));
                });
                drained.records = mem::take(&mut turn.state.changes.records);
                drained.removed = mem::take(&mut turn.state.changes.removed);
                if let Some(copy) = &mut turn.state.catalog_copy {
                    drained.catalog_draft = mem::take(&mut copy.records);
                }
                is_clean.then(|| finish(turn))
            })?;
            self.add_drained(drained);
            match outcome {
                Some(outcome) => return Ok((outcome, earlier_turns)),
                None => earlier_turns += 1,
            }
        }
    }

    fn add_drained(&mut self, mut drained: Drained) {
        if let Some(draft) = &mut self.catalog.draft {
            draft.records.append(&mut drained.catalog_draft);
        }
        if let Some(draft) = &mut self.pel.draft {
            draft.records.extend_from_slice(&drained.records.pel);
        }
        self.catalog.add_records(drained.records.catalog);
        self.pel.add_records(drained.records.pel);
        self.values.add_records(drained.records.values);
        let removed = drained.removed.into_iter().map(|stream| (stream, None));
        for (stream, staged) in drained.staged.into_iter().chain(removed) {
            match staged {
                Some(staged) => self.staged.insert(stream, staged),
                None => self.staged.remove(&stream),
            };
        }
    }

    /// Stages the unchanged streams that have blocks in the tail files being emptied. Changed
    /// streams are skipped, because they are staged when they are drained.
    pub fn stage_evacuated_streams(&mut self, turns: &mut impl Turns) -> Result<()> {
        let mut next = (!self.evacuated.is_empty()).then_some(0);
        while let Some(from) = next {
            let mut staged = Vec::new();
            next = turns.take(|Turn { state, budget, .. }| {
                for stream in state.streams_from(from) {
                    if !budget.try_spend(Budget::OBJECT + stream.extents.count() as u64) {
                        return Some(stream.number());
                    }
                    if !stream.is_dirty() {
                        staged.push((stream.number(), stage(stream, &self.evacuated, &self.sizes)));
                    }
                }
                None
            })?;
            self.add_drained(Drained { staged, ..Drained::default() });
        }
        Ok(())
    }

    /// Drains the remaining changes while no transaction is open, and takes the cut. `at_cut` is
    /// shown the state as of that commit.
    pub fn cut(
        &mut self,
        turns: &mut impl Turns,
        log: &CommitLog,
        mut at_cut: impl FnMut(&State),
    ) -> Result<Cut> {
        let keeps_copying = self.catalog.draft.as_ref().is_some_and(|draft| !draft.is_complete);
        // Transactions wait during the last drain, so first take what has piled up.
        self.drain(turns, |_| ())?;
        turns.exclude_transactions();
        let cut = self.drain(turns, |Turn { state, sequence, .. }| {
            at_cut(state);
            state.changes.cut_entry_bytes += mem::take(&mut state.changes.entry_bytes);
            state.changes.is_urgent = false;
            let copied_below = state.catalog_copy.as_ref().map_or(0, |copy| copy.reached());
            state.catalog_copy.take_if(|_| !keeps_copying);
            Cut {
                sequence,
                written: log.written(),
                next_object: state.next_object,
                has_lost_most_blocks: mem::take(&mut state.changes.removed_bytes)
                    > state.totals.blocks(),
                dead_segments: mem::take(&mut state.files.dead_segments),
                tail_bytes: state.files.tail_bytes.clone(),
                copied_below,
                _garbage: mem::take(&mut state.changes.garbage),
            }
        });
        cut.map(|(cut, _)| cut)
    }
}
