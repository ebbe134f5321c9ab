//! A group's pending rows, kept as runs and indexed by ID, by delivery time and by owner.
//!
//! Each index has one item for a run, so a row that was delivered in a batch costs little more
//! than its ID. Runs never overlap, in ID order or in delivery order: a row that comes between the
//! rows of a run, as a claimed one does, splits it.

use std::collections::BTreeMap;
use std::mem;
use std::ops::RangeInclusive;

use super::pending_row::{DeliveryOrder, FIRST_OWNED_RANK, Least, Marks, PendingRow, RELEASED};
use super::pending_run::{MAX_RUN_ROWS, PendingRun};
use super::sorted::{Keyed, Sorted, Summary};
use crate::types::Id;
use crate::types::time::Millis;

#[cfg(test)]
mod tests;

/// Says whether a search wants a row, or may want any of several.
pub(crate) trait Wanted: Fn(Least) -> bool + Copy {}

impl<F: Fn(Least) -> bool + Copy> Wanted for F {}

#[derive(Debug, Default)]
pub(crate) struct PendingList {
    runs: Sorted<PendingRun, Least>,
    len: usize,
    by_delivery: Sorted<DeliveryOrder, Least>,
    /// The rows that a claim has found to be dangling, each as a run of its own. They are moved
    /// here from `by_delivery`, so that later claims do not have to skip them again.
    unclaimable: Sorted<DeliveryOrder>,
    /// By the slots of the consumers that have rows.
    by_owner: BTreeMap<u32, Box<Owned>>,
}

#[derive(Debug, Default)]
struct Owned {
    runs: Sorted<Id, Least>,
    len: usize,
}

impl PendingList {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first(&self) -> Option<PendingRow> {
        self.runs.first().map(|run| run.row(0))
    }

    pub fn last(&self) -> Option<PendingRow> {
        self.runs.last().map(PendingRun::last)
    }

    pub fn get(&self, id: &Id) -> Option<PendingRow> {
        self.runs.floor(id)?.rows_from(*id).next().filter(|row| row.id == *id)
    }

    /// Those of `ids` that are pending. IDs that follow each other in a run share one search.
    pub fn among(&self, mut ids: &[Id]) -> Vec<Id> {
        let mut found = Vec::with_capacity(ids.len());
        while let Some(id) = ids.first() {
            let count = self.runs.floor(id).map_or(0, |run| run.leading(ids).len());
            found.extend_from_slice(&ids[..count]);
            ids = &ids[count.max(1)..];
        }
        found
    }

    pub fn iter(&self) -> impl Iterator<Item = PendingRow> {
        self.runs.iter().flat_map(|run| run.rows_from(Id::MIN))
    }

    pub fn iter_from(&self, &id: &Id) -> impl Iterator<Item = PendingRow> + use<'_> {
        self.runs.iter_from(&self.key_before(id)).flat_map(move |run| run.rows_from(id))
    }

    /// Where a search for the rows from `id` on must start.
    fn key_before(&self, id: Id) -> Id {
        self.runs.floor(&id).map_or(id, Keyed::key)
    }

    /// The rows among `ids` that are `wanted`, in ID order.
    pub fn select(
        &self,
        ids: RangeInclusive<Id>,
        wanted: impl Wanted,
    ) -> impl Iterator<Item = PendingRow> {
        let keys = self.key_before(*ids.start())..=*ids.end();
        rows_in(self.runs.select(keys, PendingRun::least, wanted), ids, wanted)
    }

    /// The same for the rows of one owner.
    pub(super) fn select_owned(
        &self,
        owner: u32,
        ids: RangeInclusive<Id>,
        wanted: impl Wanted,
    ) -> impl Iterator<Item = PendingRow> {
        let keys = self.key_before(*ids.start())..=*ids.end();
        let owned = self.by_owner.get(&owner).into_iter();
        let keys =
            owned.flat_map(move |it| it.runs.select(keys.clone(), |id| self.least_of(id), wanted));
        rows_in(keys.filter_map(|key| self.runs.get(key)), ids, wanted)
    }

    fn least_of(&self, key: &Id) -> Least {
        self.runs.get(key).map_or(Least::OF_NOTHING, PendingRun::least)
    }

    /// The slots of the consumers that have rows.
    pub(super) fn owners(&self) -> impl Iterator<Item = u32> {
        self.by_owner.keys().copied()
    }

    pub(super) fn owned_len(&self, owner: u32) -> usize {
        self.by_owner.get(&owner).map_or(0, |it| it.len)
    }

    /// A released row if there is one, and otherwise the row that has been idle longest.
    pub fn first_delivered(&self) -> Option<PendingRow> {
        let firsts = self.by_delivery.first().into_iter().chain(self.unclaimable.first());
        self.runs.get(&firsts.min()?.id).map(|run| run.row(0))
    }

    /// The earliest delivery time at or after `time`, among the rows that are not released.
    pub fn first_delivery_from(&self, time: Millis) -> Option<Millis> {
        let from = *DeliveryOrder::owned(time..=time).start();
        let firsts =
            [self.by_delivery.iter_from(&from).next(), self.unclaimable.iter_from(&from).next()];
        firsts.into_iter().flatten().map(|it| it.rank - FIRST_OWNED_RANK).min()
    }

    /// The released rows that are `wanted` and whose back-off ends within `times`, soonest
    /// first. Those known to have no entry are left out.
    pub fn released(
        &self,
        times: RangeInclusive<Millis>,
        wanted: impl Wanted,
    ) -> impl Iterator<Item = PendingRow> {
        self.in_delivery_order(DeliveryOrder::released(times), wanted)
    }

    /// The same for all released rows, starting with that of `first` if it is one of them.
    pub fn released_from(
        &self,
        first: Option<Id>,
        wanted: impl Wanted,
    ) -> impl Iterator<Item = PendingRow> {
        let (start, end) = DeliveryOrder::released(0..=Millis::MAX).into_inner();
        let first = first.and_then(|id| self.get(&id)).filter(PendingRow::is_released);
        self.in_delivery_order(first.map_or(start, |row| row.delivery_order())..=end, wanted)
    }

    /// The same for the owned rows that were delivered within `times`.
    pub fn delivered(
        &self,
        times: RangeInclusive<Millis>,
        wanted: impl Wanted,
    ) -> impl Iterator<Item = PendingRow> {
        self.in_delivery_order(DeliveryOrder::owned(times), wanted)
    }

    /// `places` may start inside a run, but must not end inside one.
    fn in_delivery_order(
        &self,
        places: RangeInclusive<DeliveryOrder>,
        wanted: impl Wanted,
    ) -> impl Iterator<Item = PendingRow> {
        let (start, end) = places.into_inner();
        let first = self.by_delivery.floor(&start).filter(|it| it.rank == start.rank);
        let places = first.copied().unwrap_or(start)..=end;
        let places = self.by_delivery.select(places, |it| self.least_of(&it.id), wanted);
        let runs = places.filter_map(|it| self.runs.get(&it.id));
        rows_in(runs, Id::MIN..=Id::MAX, wanted).skip_while(move |it| it.delivery_order() < start)
    }

    pub fn has_unclaimable(&self) -> bool {
        self.unclaimable.len() > 0
    }
}

/// The rows of `runs` among `ids`. A search may stop wanting a run when it has seen a part of it.
fn rows_in<'r>(
    runs: impl Iterator<Item = &'r PendingRun>,
    ids: RangeInclusive<Id>,
    wanted: impl Wanted,
) -> impl Iterator<Item = PendingRow> {
    let (first, last) = ids.into_inner();
    runs.flat_map(move |run| {
        run.rows_from(first).take_while(move |row| row.id <= last && wanted(run.least()))
    })
}

/// Changes.
impl PendingList {
    /// Adds rows like `like` for rising IDs above all that it has, with order numbers from its on.
    pub(super) fn append(&mut self, like: PendingRow, ids: &[Id]) {
        for (ids, order) in ids.chunks(MAX_RUN_ROWS).zip((like.order..).step_by(MAX_RUN_ROWS)) {
            self.add_runs([PendingRun::of(PendingRow { order, ..like }, ids)]);
        }
    }

    /// Adds a row whose ID is not pending.
    pub(super) fn insert(&mut self, row: PendingRow) {
        self.split_at(row.id);
        let is_claimable = |run: &PendingRun| self.unclaimable.get(&run.delivery_order()).is_none();
        if self.runs.floor_mut(&row.id).is_some_and(|run| is_claimable(run) && run.try_push(row)) {
            self.len += 1;
            self.by_owner.entry(row.owner).and_modify(|it| it.len += 1);
        } else {
            self.add_runs([Some(PendingRun::lone(row))]);
        }
    }

    /// Removes those of `ids` that are pending, and shows their rows to `removed`.
    pub(super) fn remove(&mut self, mut ids: &[Id], mut removed: impl FnMut(PendingRow)) {
        while let Some(id) = ids.first() {
            let found = self.runs.floor_mut(id).map(|run| (run.leading(ids), run));
            let Some((slots, run)) = found.filter(|(slots, _)| !slots.is_empty()) else {
                ids = &ids[1..];
                continue;
            };
            slots.clone().for_each(|slot| removed(run.row(slot)));
            ids = &ids[slots.len()..];
            let (key, owner) = (run.key(), run.owner());
            if run.try_remove(slots.clone()) {
                self.len -= slots.len();
                self.by_owner.entry(owner).and_modify(|it| it.len -= slots.len());
            } else if let Some(run) = self.take_run(key) {
                self.add_runs(run.around(slots));
            }
        }
    }

    pub(super) fn take(&mut self, id: Id) -> Option<PendingRow> {
        let mut taken = None;
        self.remove(&[id], |row| taken = Some(row));
        taken
    }

    /// The rows from `id` on, each with its marks to change.
    pub(super) fn marks_from(&mut self, id: Id) -> impl Iterator<Item = (PendingRow, &mut Marks)> {
        let key = self.key_before(id);
        self.runs.iter_mut_from(&key).flat_map(move |run| run.marks_from(id))
    }

    pub(super) fn marks_mut(&mut self, id: Id) -> Option<&mut Marks> {
        let (row, marks) = self.runs.floor_mut(&id)?.marks_from(id).next()?;
        (row.id == id).then_some(marks)
    }

    /// Has searches in delivery order leave a row out, until it changes.
    pub(super) fn mark_unclaimable(&mut self, id: Id) {
        if let Some(row) = self.take(id) {
            self.split_at(id);
            self.add_runs([Some(PendingRun::lone(row))]);
            self.by_delivery.remove(&row.delivery_order());
            self.unclaimable.insert(row.delivery_order(), ());
        }
    }

    pub(super) fn mark_claimable(&mut self, id: Id) {
        if let Some(row) = self.get(&id)
            && let Some(place) = self.unclaimable.remove(&row.delivery_order())
        {
            self.by_delivery.insert(place, row.least());
        }
    }

    pub(super) fn forget_unclaimable(&mut self) {
        for place in mem::take(&mut self.unclaimable).iter() {
            self.by_delivery.insert(*place, self.least_of(&place.id));
        }
    }

    /// Makes room between runs for an ID that is not pending.
    fn split_at(&mut self, id: Id) {
        let around = self.runs.floor(&id).filter(|run| run.last().id > id).map(Keyed::key);
        if let Some(run) = around.and_then(|key| self.take_run(key)) {
            self.add_runs(run.split(id));
        }
    }

    fn add_runs(&mut self, runs: impl IntoIterator<Item = Option<PendingRun>>) {
        for run in runs.into_iter().flatten() {
            let least = run.least();
            self.len += run.len();
            self.by_delivery.insert(run.delivery_order(), least);
            if run.owner() != RELEASED {
                let owned = self.by_owner.entry(run.owner()).or_default();
                owned.len += run.len();
                owned.runs.insert(run.key(), least);
            }
            self.runs.insert(run, least);
        }
    }

    fn take_run(&mut self, key: Id) -> Option<PendingRun> {
        let run = self.runs.remove(&key)?;
        self.len -= run.len();
        let place = run.delivery_order();
        self.by_delivery.remove(&place).or_else(|| self.unclaimable.remove(&place));
        if let Some(owned) = self.by_owner.get_mut(&run.owner()) {
            owned.len -= run.len();
            owned.runs.remove(&key);
            if owned.len == 0 {
                self.by_owner.remove(&run.owner());
            }
        }
        Some(run)
    }
}
