//! A consumer group: its cursor, its consumers, and its pending rows. The rows are indexed by
//! ID, by delivery time and by consumer.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::{Bound, RangeBounds, RangeInclusive};

use super::group_changes::GroupChanges;
use super::pending_row::{DeliveryOrder, FIRST_OWNED_RANK, Least, PendingRow, RELEASED};
use super::redriven::Redriven;
use super::sorted::{Sorted, Summary};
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
    pub pending: Sorted<Id, Least>,
    pub(super) is_dirty: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Group {
    pub cursor: Id,
    pub entries_read: Option<u64>,
    pub tally: Tally,
    pub rows: Sorted<PendingRow, Least>,
    pub released: u64,
    /// How many rows are marked as dangling.
    pub dangling: u64,
    /// How far the rows have been checked for missing entries. Only a limit on pending entries
    /// needs this.
    pub dangling_scan: Option<DanglingScan>,
    pub next_order: u64,
    /// Entries acknowledged since the store was opened. This is not stored.
    pub acked: u64,
    by_delivery: Sorted<DeliveryOrder, Least>,
    /// The rows that a claim has found to be dangling. They are moved here from
    /// `by_delivery`, so that later claims do not have to skip them again.
    unclaimable: Sorted<DeliveryOrder>,
    /// Present while any of its rows is a redriven one.
    pub(super) redriven: Option<Box<Redriven>>,
    slots: BTreeMap<Name, u32>,
    consumers: Vec<Option<Consumer>>,
    free_slots: Vec<u32>,
    /// The slots of the consumers that have pending rows.
    owners: BTreeSet<u32>,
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
        self.owners.iter().filter_map(|slot| self.in_slot(*slot))
    }

    /// By name, from after `name`.
    pub(super) fn consumers_after(&self, name: Option<&Name>) -> impl Iterator<Item = &Consumer> {
        let start = name.map_or(Bound::Unbounded, Bound::Excluded);
        let slots = self.slots.range::<Name, _>((start, Bound::Unbounded));
        slots.filter_map(|(_, slot)| self.in_slot(*slot))
    }

    /// A released row if there is one, and otherwise the row that has been idle longest.
    pub fn first_delivered(&self) -> Option<&PendingRow> {
        let firsts = self.by_delivery.first().into_iter().chain(self.unclaimable.first());
        self.rows.get(&firsts.min()?.id)
    }

    /// The released rows that are `wanted` and whose back-off ends within `times`, soonest
    /// first. Those known to have no entry are left out.
    pub fn released_rows(
        &self,
        times: RangeInclusive<Millis>,
        wanted: impl Fn(Least) -> bool + Copy,
    ) -> impl Iterator<Item = &PendingRow> {
        self.rows_at(DeliveryOrder::released(times), wanted)
    }

    /// The same for the owned rows that were delivered within `times`.
    pub fn owned_rows(
        &self,
        times: RangeInclusive<Millis>,
        wanted: impl Fn(Least) -> bool + Copy,
    ) -> impl Iterator<Item = &PendingRow> {
        self.rows_at(DeliveryOrder::owned(times), wanted)
    }

    fn rows_at(
        &self,
        places: RangeInclusive<DeliveryOrder>,
        wanted: impl Fn(Least) -> bool + Copy,
    ) -> impl Iterator<Item = &PendingRow> {
        let places = self.by_delivery.select(places, |it| self.least_of(it.id), wanted);
        places.filter_map(|it| self.rows.get(&it.id))
    }

    /// Those of a consumer's rows among `ids` that are `wanted`, in ID order.
    pub fn rows_of<'g>(
        &'g self,
        consumer: &'g Consumer,
        ids: impl RangeBounds<Id> + Clone,
        wanted: impl Fn(Least) -> bool + Copy,
    ) -> impl Iterator<Item = &'g PendingRow> {
        let ids = consumer.pending.select(ids, |id| self.least_of(*id), wanted);
        ids.filter_map(|id| self.rows.get(id))
    }

    fn least_of(&self, id: Id) -> Least {
        self.rows.get(&id).map_or(Least::OF_NOTHING, PendingRow::least)
    }

    pub(super) fn mark_unclaimable(&mut self, id: Id) {
        if let Some(place) =
            self.rows.get(&id).and_then(|row| self.by_delivery.remove(&row.delivery_order()))
        {
            self.unclaimable.insert(place, ());
        }
    }

    /// Forgets which rows dangle, because new entries may now be given their IDs.
    pub(super) fn forget_dangling(&mut self) {
        self.dangling_scan = None;
        self.forget_unclaimable();
    }

    pub fn has_unclaimable(&self) -> bool {
        self.unclaimable.len() > 0
    }

    pub(super) fn forget_unclaimable(&mut self) {
        for place in mem::take(&mut self.unclaimable).iter() {
            self.by_delivery.insert(*place, self.least_of(place.id));
        }
    }

    /// Forgets that a row dangles, because a new entry has been given its ID.
    pub(super) fn revive(&mut self, id: Id) {
        self.mark_dangling(id, false);
        self.dangling_scan.iter_mut().for_each(|scan| scan.floor = scan.floor.min(id));
        if let Some(row) = self.rows.get(&id)
            && let Some(place) = self.unclaimable.remove(&row.delivery_order())
        {
            self.by_delivery.insert(place, row.least());
        }
    }

    /// The earliest delivery time at or after `time`, among the rows that are not released.
    pub fn first_delivery_from(&self, time: Millis) -> Option<Millis> {
        let from = *DeliveryOrder::owned(time..=time).start();
        let firsts =
            [self.by_delivery.iter_from(&from).next(), self.unclaimable.iter_from(&from).next()];
        firsts.into_iter().flatten().map(|it| it.rank - FIRST_OWNED_RANK).min()
    }

    /// The rows that count towards a limit on pending entries.
    pub fn deliverable_rows(&self) -> u64 {
        self.rows.len() as u64 - self.dangling
    }

    pub(super) fn mark_dangling(&mut self, id: Id, is_dangling: bool) {
        if let Some(row) = self.rows.iter_mut_from(&id).next().filter(|row| row.id == id) {
            self.dangling -= u64::from(mem::replace(&mut row.is_dangling, is_dangling));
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
            pending: Sorted::default(),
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
        let newest_before = self.rows.last().map(|row| row.id);
        for (&id, order) in ids.iter().zip(order..) {
            let flags = |old: PendingRow| [old.is_journaled, old.is_dangling, old.is_redriven];
            let [is_journaled, is_dangling, is_redriven] =
                self.take_row(id).map_or([false; 3], flags);
            let row = PendingRow {
                id,
                time,
                deliveries,
                order,
                is_dangling,
                is_redriven,
                owner,
                is_dirty: true,
                is_journaled,
            };
            self.dangling += u64::from(is_dangling);
            if let Some(dangling_scan) = self.dangling_scan.as_mut().filter(|_| !is_dangling) {
                dangling_scan.floor = dangling_scan.floor.min(id);
            }
            if let Some(redriven) = &mut self.redriven {
                redriven.add_row(&row);
            }
            self.rows.insert(row, row.least());
            self.by_delivery.insert(row.delivery_order(), row.least());
            match self.in_slot_mut(owner) {
                Some(consumer) => {
                    consumer.pending.insert(id, row.least());
                    if consumer.pending.len() == 1 {
                        self.owners.insert(owner);
                    }
                }
                None => self.released += 1,
            }
            // Newly delivered IDs are above every existing row, so they can extend the last
            // dirty range instead of adding one each.
            match self.changes.rows.back_mut() {
                Some(last) if newest_before <= Some(*last.end()) && *last.end() < id => {
                    *last = *last.start()..=id
                }
                _ => self.changes.rows.push_back(id..=id),
            }
        }
        self.next_order = self.next_order.max(order + ids.len() as u64);
        Ok(())
    }

    pub(super) fn remove_pending(&mut self, id: Id) {
        if self.take_row(id).is_some_and(|row| row.is_journaled) {
            self.changes.removed.push(id);
        }
        self.drop_redriven(id);
    }

    fn take_row(&mut self, id: Id) -> Option<PendingRow> {
        let row = self.rows.remove(&id)?;
        self.by_delivery
            .remove(&row.delivery_order())
            .or_else(|| self.unclaimable.remove(&row.delivery_order()));
        if let Some(redriven) = &mut self.redriven {
            redriven.remove_row(&row);
        }
        self.released -= u64::from(row.is_released());
        self.dangling -= u64::from(row.is_dangling);
        if let Some(consumer) = self.in_slot_mut(row.owner) {
            consumer.pending.remove(&id);
            if consumer.pending.len() == 0 {
                self.owners.remove(&row.owner);
            }
        }
        Some(row)
    }
}
