//! What has changed in a group since the PEL journal was last brought up to date.

use std::collections::VecDeque;
use std::mem;
use std::ops::RangeInclusive;

use super::budget::Budget;
use super::group::Group;
use super::pending_row::PendingRow;
use crate::types::{Id, Name};

/// Which of a group's consumers and rows may be dirty, so that a checkpoint need not scan them
/// all.
#[derive(Debug, Default)]
pub(super) struct GroupChanges {
    /// The slots of consumers.
    pub consumers: Vec<u32>,
    /// Every dirty row is within one of these.
    pub rows: VecDeque<RangeInclusive<Id>>,
    /// The IDs of removed rows that the journal still lists.
    pub removed: Vec<Id>,
}

impl GroupChanges {
    /// Notes dirty rows. `newest` is the highest ID that was pending before their effect.
    pub fn note_rows(&mut self, ids: RangeInclusive<Id>, newest: Option<Id>) {
        // Newly delivered IDs are above every existing row, so they can extend the last dirty
        // range instead of adding one.
        match self.rows.back_mut() {
            Some(last) if newest <= Some(*last.end()) && last.end() < ids.start() => {
                *last = *last.start()..=*ids.end()
            }
            _ => self.rows.push_back(ids),
        }
    }
}

/// The changes to write to the journal. They must be written in the order of these fields.
#[derive(Default)]
pub(super) struct DrainedChanges {
    pub consumers: Vec<Name>,
    pub removed: Vec<Id>,
    pub rows: Vec<PendingRow>,
}

impl Group {
    pub(super) fn mark_consumer_dirty(&mut self, slot: u32) {
        if self.in_slot_mut(slot).is_some_and(|it| !mem::replace(&mut it.is_dirty, true)) {
            self.changes.consumers.push(slot);
        }
    }

    /// Takes as many changes as the budget allows, and marks the group clean if none is left.
    ///
    /// Consumers are drained first, then removals, then rows, and each kind starts only when
    /// the one before is finished. So a row never reaches the journal before its owner, or
    /// before an earlier removal of the same ID.
    pub(super) fn drain_changes(&mut self, budget: &mut Budget) -> DrainedChanges {
        let mut drained = DrainedChanges::default();
        let count = budget.spend_on(self.changes.consumers.len(), Budget::RECORD);
        for slot in self.changes.consumers.split_off(self.changes.consumers.len() - count) {
            if let Some(consumer) = self.in_slot_mut(slot)
                && mem::take(&mut consumer.is_dirty)
            {
                drained.consumers.push(consumer.name.clone());
            }
        }

        let GroupChanges { consumers, rows, removed } = &mut self.changes;
        let count = budget.spend_on(removed.len(), 1);
        drained.removed = removed.split_off(removed.len() - count);

        while let Some(range) = rows.pop_front_if(|_| !budget.is_spent()) {
            let in_range = self.rows.marks_from(*range.start());
            for (row, marks) in in_range.take_while(|(row, _)| row.id <= *range.end()) {
                if !budget.try_spend(1) {
                    rows.push_front(row.id..=*range.end());
                    break;
                }
                if mem::take(&mut marks.is_dirty) {
                    marks.is_journaled = true;
                    drained.rows.push(row);
                    let bytes = self.redriven.as_ref().map_or(0, |it| it.field_bytes(row.id));
                    budget.spend(Budget::of_bytes(bytes));
                }
            }
            budget.spend(Budget::RECORD);
        }

        if consumers.is_empty() && removed.is_empty() && rows.is_empty() {
            (self.changes, self.is_dirty) = (GroupChanges::default(), false);
        }
        drained
    }
}
