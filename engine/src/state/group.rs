//! A consumer group: its cursor, its consumers, and its pending rows.

use std::collections::BTreeMap;
use std::mem;
use std::ops::{Bound, RangeInclusive};

use super::group_changes::GroupChanges;
use super::pending_list::{PendingList, Wanted};
use super::pending_row::{Marks, PendingRow, RELEASED};
use super::redriven::Redriven;
use crate::format::{Decoded, Malformed, Tally};
use crate::types::time::Millis;
use crate::types::{Id, Name};

#[derive(Debug)]
pub(crate) struct Consumer {
    pub name: Name,
    pub seen: Millis,
    pub active: Option<Millis>,
    /// When it last gave up waiting in a read. This is not stored.
    pub waited_until: Millis,
    /// Its index in [`Group::consumers`], by which rows name their owner.
    slot: u32,
    pub(super) is_dirty: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Group {
    pub cursor: Id,
    pub entries_read: Option<u64>,
    pub tally: Tally,
    pub rows: PendingList,
    pub released: u64,
    /// How many rows are marked as dangling.
    pub dangling: u64,
    /// How far the rows have been checked for missing entries. Only a limit on pending entries
    /// needs this.
    pub dangling_scan: Option<DanglingScan>,
    pub next_order: u64,
    /// Entries acknowledged since the store was opened. This is not stored.
    pub acked: u64,
    /// The spent row at which housekeeping goes on, because it could read none before it.
    pub spent_scan: Option<Id>,
    /// Present while any of its rows is a redriven one.
    pub(super) redriven: Option<Box<Redriven>>,
    slots: BTreeMap<Name, u32>,
    consumers: Vec<Option<Consumer>>,
    free_slots: Vec<u32>,
    /// Its number in its stream's index of groups, if it is in that index.
    pub(super) index_number: Option<u64>,
    pub(super) is_dirty: bool,
    pub(super) changes: GroupChanges,
    /// An estimate of its size in the PEL journal, as of the last time that it was drained.
    pub(super) counted_bytes: u64,
}

/// The result of a scan for dangling rows: every row whose entry was gone when the stream's
/// head was `head` has been marked.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DanglingScan {
    pub head: u64,
    /// Every row below this ID is marked as dangling, so the next scan starts here.
    pub floor: Id,
}

impl Group {
    pub fn consumer(&self, name: &[u8]) -> Option<&Consumer> {
        self.in_slot(*self.slots.get(name)?)
    }

    pub fn owner(&self, row: &PendingRow) -> Option<&Consumer> {
        self.in_slot(row.owner)
    }

    fn in_slot(&self, slot: u32) -> Option<&Consumer> {
        self.consumers.get(slot as usize)?.as_ref()
    }

    pub(super) fn in_slot_mut(&mut self, slot: u32) -> Option<&mut Consumer> {
        self.consumers.get_mut(slot as usize)?.as_mut()
    }

    pub fn consumer_count(&self) -> u64 {
        self.slots.len() as u64
    }

    /// By name.
    pub fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.slots.values().filter_map(|slot| self.in_slot(*slot))
    }

    /// The consumers that have pending rows, in no particular order.
    pub fn owners(&self) -> impl Iterator<Item = &Consumer> {
        self.rows.owners().filter_map(|slot| self.in_slot(slot))
    }

    /// By name, from after `name`.
    pub(super) fn consumers_after(&self, name: Option<&Name>) -> impl Iterator<Item = &Consumer> {
        let start = name.map_or(Bound::Unbounded, Bound::Excluded);
        let slots = self.slots.range::<Name, _>((start, Bound::Unbounded));
        slots.filter_map(|(_, slot)| self.in_slot(*slot))
    }

    /// Those of a consumer's rows among `ids` that are `wanted`, in ID order.
    pub fn rows_of(
        &self,
        consumer: &Consumer,
        ids: RangeInclusive<Id>,
        wanted: impl Wanted,
    ) -> impl Iterator<Item = PendingRow> {
        self.rows.select_owned(consumer.slot, ids, wanted)
    }

    pub fn all_rows_of(&self, consumer: &Consumer) -> impl Iterator<Item = PendingRow> {
        self.rows_of(consumer, Id::MIN..=Id::MAX, |_| true)
    }

    pub fn row_count_of(&self, consumer: &Consumer) -> u64 {
        self.rows.owned_len(consumer.slot) as u64
    }

    /// Forgets which rows dangle, because new entries may now be given their IDs.
    pub(super) fn forget_dangling(&mut self) {
        self.dangling_scan = None;
        self.rows.forget_unclaimable();
    }

    /// Forgets that a row dangles, because a new entry has been given its ID.
    pub(super) fn revive(&mut self, id: Id) {
        self.mark_dangling(id, false);
        self.rescan_from(id);
        self.rows.mark_claimable(id);
    }

    /// Has the next scan for dangling rows look at this one, which is not marked.
    fn rescan_from(&mut self, id: Id) {
        self.dangling_scan.iter_mut().for_each(|scan| scan.floor = scan.floor.min(id));
    }

    /// The rows that count towards a limit on pending entries.
    pub fn deliverable_rows(&self) -> u64 {
        self.rows.len() as u64 - self.dangling
    }

    pub(super) fn mark_dangling(&mut self, id: Id, is_dangling: bool) {
        if let Some(marks) = self.rows.marks_mut(id) {
            self.dangling -= u64::from(mem::replace(&mut marks.is_dangling, is_dangling));
            self.dangling += u64::from(is_dangling);
        }
    }

    pub(super) fn put_consumer(&mut self, name: &[u8], seen: Millis, active: Option<Millis>) {
        let slot = self.slots.get(name).copied().unwrap_or_else(|| {
            let slot = self.free_slots.pop().unwrap_or(self.consumers.len() as u32);
            self.consumers.resize_with(self.consumers.len().max(slot as usize + 1), || None);
            self.slots.insert(Name::new(name), slot);
            slot
        });
        let consumer = self.consumers[slot as usize].get_or_insert_with(|| Consumer {
            name: Name::new(name),
            seen,
            active,
            waited_until: 0,
            slot,
            is_dirty: false,
        });
        (consumer.seen, consumer.active) = (seen, active);
        self.mark_consumer_dirty(slot);
    }

    pub(super) fn note_wait(&mut self, name: &[u8], until: Millis) {
        let slot = self.slots.get(name).copied();
        if let Some(consumer) = slot.and_then(|slot| self.in_slot_mut(slot)) {
            consumer.waited_until = until;
        }
    }

    /// The caller has removed its rows.
    pub(super) fn remove_consumer(&mut self, name: &[u8]) {
        if let Some(slot) = self.slots.remove(name) {
            self.free_slots.push(slot);
            self.consumers[slot as usize] = None;
        }
    }

    pub(super) fn put_pending(
        &mut self,
        owner: Option<&[u8]>,
        time: Millis,
        deliveries: u64,
        order: u64,
        ids: &[Id],
    ) -> Decoded<()> {
        let owner = match owner {
            Some(name) => {
                *self.slots.get(name).ok_or(Malformed("a pending entry's owner is unknown"))?
            }
            None => RELEASED,
        };
        // Write the owner to the journal along with its rows. A compaction in progress may not
        // have copied the owner yet, and replay rejects a row whose owner is unknown.
        self.mark_consumer_dirty(owner);
        let marks = Marks { is_dirty: true, ..Marks::default() };
        let like = PendingRow { id: Id::MIN, time, deliveries, order, owner, marks };
        let newest = self.rows.last().map(|row| row.id);
        match *ids {
            // A batch of new entries.
            [first, .., last] if newest < Some(first) && ids.is_sorted_by(|a, b| a < b) => {
                self.rows.append(like, ids);
                self.released += if like.is_released() { ids.len() as u64 } else { 0 };
                self.rescan_from(first);
                self.changes.note_rows(first..=last, newest);
            }
            _ => {
                for (&id, order) in ids.iter().zip(order..) {
                    self.put_row(PendingRow { id, order, ..like });
                    self.changes.note_rows(id..=id, newest);
                }
            }
        }
        self.next_order = self.next_order.max(order + ids.len() as u64);
        Ok(())
    }

    /// A row that replaces another keeps its marks.
    fn put_row(&mut self, mut row: PendingRow) {
        if let Some(old) = self.rows.take(row.id) {
            row.marks = Marks { is_dirty: true, ..old.marks };
            self.released -= u64::from(old.is_released());
            self.redriven.iter_mut().for_each(|redriven| redriven.remove_row(&old));
        }
        if !row.marks.is_dangling {
            self.rescan_from(row.id);
        }
        self.released += u64::from(row.is_released());
        self.redriven.iter_mut().for_each(|redriven| redriven.add_row(&row));
        self.rows.insert(row);
    }

    pub(super) fn remove_pending(&mut self, ids: &[Id]) {
        self.rows.remove(ids, |row| {
            self.released -= u64::from(row.is_released());
            self.dangling -= u64::from(row.marks.is_dangling);
            self.redriven.iter_mut().for_each(|redriven| redriven.remove_row(&row));
            if row.marks.is_journaled {
                self.changes.removed.push(row.id);
            }
        });
        if self.redriven.is_some() {
            ids.iter().for_each(|id| self.drop_redriven(*id));
        }
    }
}
