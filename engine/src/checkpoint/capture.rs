//! Gathers what a checkpoint writes, without ever holding the state lock for long.
//!
//! Changes are drained in turns while clients make more, until a turn finds none left.
//! What has been gathered is then the state at exactly one commit: the cut. All of it is
//! kept until a checkpoint succeeds, so one that fails costs the next nothing but time.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::journals::JournalWriter;
use super::sizes::Sizes;
use super::staging::{Staged, stage};
use super::turns::{Turn, Turns};
use crate::error::Result;
use crate::format::FileId;
use crate::log::{BatchBoundary, CommitLog};
use crate::state::{Budget, PelCopy, Records};

pub(super) struct Capture {
    pub sizes: Sizes,
    pub catalog: JournalWriter,
    pub pel: JournalWriter,
    pub pel_copy: PelCopy,
    /// The streams that have blocks to write.
    pub staged: BTreeMap<u64, Staged>,
    /// The tail files that this checkpoint empties.
    pub evacuated: BTreeSet<u64>,
}

/// What only the last turn can know.
pub(super) struct Cut {
    pub sequence: u64,
    /// A batch boundary at or before it.
    pub written: BatchBoundary,
    pub next_object: u64,
    pub dead_segments: BTreeSet<FileId>,
    pub tail_bytes: BTreeMap<u64, u64>,
    /// The objects below this number are in the catalog's draft.
    pub copied_below: u64,
    _garbage: Vec<Box<dyn Send + Any>>,
}

/// What one turn takes out of the state, to be filed once the lock is released.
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
            staged: BTreeMap::new(),
            evacuated: BTreeSet::new(),
        }
    }

    /// Drains changes until none is left, and calls `finish` in that same turn.
    /// Also returns how many turns came before.
    pub fn drain<T>(
        &mut self,
        turns: &mut impl Turns,
        mut finish: impl FnMut(Turn<'_>) -> T,
    ) -> Result<(T, u64)> {
        let (mut earlier_turns, mut cost_before) = (0, None);
        loop {
            let mut drained = Drained::default();
            let outcome = turns.take(|turn| {
                // A turn also pays for what clients did since the last, so the draining
                // ends however busy they are, and a pause follows only their own work.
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
            self.file(drained);
            match outcome {
                Some(outcome) => return Ok((outcome, earlier_turns)),
                None => earlier_turns += 1,
            }
        }
    }

    fn file(&mut self, mut drained: Drained) {
        if let Some(draft) = &mut self.catalog.draft {
            draft.records.append(&mut drained.catalog_draft);
        }
        if let Some(draft) = &mut self.pel.draft {
            draft.records.extend_from_slice(&drained.records.pel);
        }
        self.catalog.add_records(drained.records.catalog);
        self.pel.add_records(drained.records.pel);
        let removed = drained.removed.into_iter().map(|stream| (stream, None));
        for (stream, staged) in drained.staged.into_iter().chain(removed) {
            match staged {
                Some(staged) => self.staged.insert(stream, staged),
                None => self.staged.remove(&stream),
            };
        }
    }

    /// Stages the unchanged streams that have blocks in the files being emptied.
    /// Those that have changed are staged as they are drained.
    pub fn stage_evacuated_streams(&mut self, turns: &mut impl Turns) -> Result<()> {
        let mut next = (!self.evacuated.is_empty()).then_some(0);
        while let Some(from) = next {
            let mut staged = Vec::new();
            next = turns.take(|Turn { state, budget, .. }| {
                for stream in state.streams_from(from) {
                    if !budget.try_spend(Budget::OBJECT + stream.extents.list().len() as u64) {
                        return Some(stream.number());
                    }
                    if !stream.is_dirty() {
                        staged.push((stream.number(), stage(stream, &self.evacuated, &self.sizes)));
                    }
                }
                None
            })?;
            self.file(Drained { staged, ..Drained::default() });
        }
        Ok(())
    }

    pub fn cut(&mut self, turns: &mut impl Turns, log: &CommitLog) -> Result<Cut> {
        let keeps_copying = self.catalog.draft.as_ref().is_some_and(|draft| !draft.is_complete);
        turns.exclude_transactions();
        let cut = self.drain(turns, |Turn { state, sequence, .. }| {
            (state.changes.has_entries, state.changes.is_urgent) = (false, false);
            let copied_below = state.catalog_copy.as_ref().map_or(0, |copy| copy.reached());
            state.catalog_copy.take_if(|_| !keeps_copying);
            Cut {
                sequence,
                written: log.written(),
                next_object: state.next_object,
                dead_segments: mem::take(&mut state.files.dead_segments),
                tail_bytes: state.files.tail_bytes.clone(),
                copied_below,
                _garbage: mem::take(&mut state.changes.garbage),
            }
        });
        cut.map(|(cut, _)| cut)
    }
}
