//! A consumer group: its cursor, its consumers, and its pending rows. The rows are indexed by
//! ID, by delivery time and by consumer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::{iter, mem};

use super::group_changes::GroupChanges;
use super::sorted::{Keyed, Sorted};
use crate::format::{Decoded, Malformed};
use crate::types::time::Millis;
use crate::types::{Id, Name};

const RELEASED: u32 = u32::MAX;

/// One row of a group's pending entries list (PEL): an entry that was delivered and has not
/// been acknowledged.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PendingRow {
    pub id: Id,
    /// When it was last delivered; 0 once released.
    pub time: Millis,
    pub deliveries: u64,
    /// Breaks ties in delivery order between rows that have the same `time`.
    pub order: u64,
    /// Whether its entry is known to be gone. This is not stored.
    pub is_dangling: bool,
    /// The owner's index in `Group::consumers`, or [`RELEASED`].
    owner: u32,
    /// Whether it has changed since the last checkpoint.
    pub(super) is_dirty: bool,
    /// Whether the PEL journal has a row with this ID.
    pub(super) is_journaled: bool,
}

impl PendingRow {
    pub fn is_released(&self) -> bool {
        self.owner == RELEASED
    }

    fn delivery_order(&self) -> DeliveryOrder {
        let rank = if self.is_released() { 0 } else { self.time.saturating_add(1) };
        DeliveryOrder { rank, order: self.order, id: self.id }
    }

    /// Whether `next` can follow this row in a single `PutPending` effect.
    pub(super) fn is_followed_by(&self, next: &PendingRow) -> bool {
        (self.owner, self.time, self.deliveries, self.order + 1)
            == (next.owner, next.time, next.deliveries, next.order)
    }
}

impl Keyed for PendingRow {
    type Key = Id;

    fn key(&self) -> Id {
        self.id
    }
}

/// A row's place in delivery order: released rows first, then by time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct DeliveryOrder {
    rank: u64,
    order: u64,
    id: Id,
}

impl Keyed for DeliveryOrder {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }
}

#[derive(Debug)]
pub(crate) struct Consumer {
    pub name: Name,
    pub seen: Millis,
    pub active: Option<Millis>,
    /// When it last gave up waiting in a read. This is not stored.
    pub waited_until: Millis,
    pub pending: Sorted<Id>,
    pub(super) is_dirty: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Group {
    pub cursor: Id,
    pub entries_read: Option<u64>,
    pub rows: Sorted<PendingRow>,
    pub released: u64,
    /// How many rows are marked as dangling.
    pub dangling: u64,
    /// How far the rows have been checked for missing entries. Only a limit on pending entries
    /// needs this.
    pub dangling_scan: Option<DanglingScan>,
    pub next_order: u64,
    /// Entries acknowledged since the store was opened. This is not stored.
    pub acked: u64,
    by_delivery: Sorted<DeliveryOrder>,
    /// The rows that a claim has found to be permanently dangling. They are moved here from
    /// `by_delivery`, so that later claims do not have to skip them again.
    unclaimable: Sorted<DeliveryOrder>,
    slots: BTreeMap<Name, u32>,
    consumers: Vec<Option<Consumer>>,
    free_slots: Vec<u32>,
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

    /// By name, from after `name`.
    pub(super) fn consumers_after(&self, name: Option<&Name>) -> impl Iterator<Item = &Consumer> {
        let start = name.map_or(Bound::Unbounded, Bound::Excluded);
        let slots = self.slots.range::<Name, _>((start, Bound::Unbounded));
        slots.filter_map(|(_, slot)| self.in_slot(*slot))
    }

    /// The rows in delivery order: released ones first, then the longest idle.
    pub fn in_delivery_order(&self) -> impl Iterator<Item = &PendingRow> {
        let (mut by_delivery, mut unclaimable) =
            (self.by_delivery.iter().peekable(), self.unclaimable.iter().peekable());
        let merged = iter::from_fn(move || {
            unclaimable
                .next_if(|it| by_delivery.peek().is_none_or(|next| it < next))
                .or_else(|| by_delivery.next())
        });
        merged.filter_map(|it| self.rows.get(&it.id))
    }

    /// The same, without the rows that are known to have no entry.
    pub fn claimable(&self) -> impl Iterator<Item = &PendingRow> {
        self.by_delivery.iter().filter_map(|it| self.rows.get(&it.id))
    }

    pub(super) fn mark_unclaimable(&mut self, id: Id) {
        if let Some(place) =
            self.rows.get(&id).and_then(|row| self.by_delivery.remove(&row.delivery_order()))
        {
            self.unclaimable.insert(place);
        }
    }

    /// Forgets which rows dangle, because new entries may now be given their IDs.
    pub(super) fn forget_dangling(&mut self) {
        self.dangling_scan = None;
        mem::take(&mut self.unclaimable).iter().for_each(|place| self.by_delivery.insert(*place));
    }

    /// The earliest delivery time at or after `time`, among the rows that are not released.
    pub fn first_delivery_from(&self, time: Millis) -> Option<Millis> {
        let from = DeliveryOrder { rank: time.saturating_add(1), order: 0, id: Id::MIN };
        let firsts = [&self.by_delivery, &self.unclaimable]
            .map(|by_delivery| by_delivery.iter_from(&from).next());
        firsts.into_iter().flatten().map(|it| it.rank - 1).min()
    }

    /// Whether the group has yet to read or to acknowledge this ID.
    pub fn needs(&self, id: Id) -> bool {
        self.cursor < id || self.rows.get(&id).is_some()
    }

    /// Those of `ids` that are pending. It walks the shorter of the two lists.
    pub fn pending_among(&self, ids: &BTreeSet<Id>) -> Vec<Id> {
        if self.rows.len() < ids.len() {
            self.rows.iter().map(|row| row.id).filter(|id| ids.contains(id)).collect()
        } else {
            ids.iter().copied().filter(|id| self.rows.get(id).is_some()).collect()
        }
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

    pub(super) fn remove_consumer(&mut self, name: &[u8]) {
        let Some(slot) = self.slots.remove(name) else {
            return;
        };
        self.free_slots.push(slot);
        if let Some(consumer) = self.consumers[slot as usize].take() {
            consumer.pending.iter().for_each(|id| self.remove_pending(*id));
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
            let (is_journaled, is_dangling) =
                self.take_row(id).map_or((false, false), |old| (old.is_journaled, old.is_dangling));
            let row = PendingRow {
                id,
                time,
                deliveries,
                order,
                is_dangling,
                owner,
                is_dirty: true,
                is_journaled,
            };
            self.dangling += u64::from(is_dangling);
            if let Some(dangling_scan) = self.dangling_scan.as_mut().filter(|_| !is_dangling) {
                dangling_scan.floor = dangling_scan.floor.min(id);
            }
            self.rows.insert(row);
            self.by_delivery.insert(row.delivery_order());
            match self.in_slot_mut(owner) {
                Some(consumer) => consumer.pending.insert(id),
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
    }

    fn take_row(&mut self, id: Id) -> Option<PendingRow> {
        let row = self.rows.remove(&id)?;
        self.by_delivery
            .remove(&row.delivery_order())
            .or_else(|| self.unclaimable.remove(&row.delivery_order()));
        self.released -= u64::from(row.is_released());
        self.dangling -= u64::from(row.is_dangling);
        if let Some(consumer) = self.in_slot_mut(row.owner) {
            consumer.pending.remove(&id);
        }
        Some(row)
    }
}
