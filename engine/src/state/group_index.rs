//! Answers questions about all of a stream's groups, without a step for each group.
//!
//! A delete or a trim must know which groups have an ID pending, and how far all have read. A few
//! groups are simply asked in turn, which costs deliveries and acknowledgements nothing. Groups
//! beyond those are indexed from their creation on, so no index ever has to be built.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::ops::RangeInclusive;

use super::group::Group;
use super::stream::Stream;
use crate::types::{Id, Name};

const FEW_GROUPS: usize = 16;

/// A stream has one while it has groups beyond the few.
#[derive(Debug, Default)]
pub(super) struct GroupIndex {
    /// The groups that are asked in turn.
    unindexed: Vec<Name>,
    /// The other groups, by their [`Group::index_number`].
    names: BTreeMap<u64, Name>,
    cursors: BTreeSet<(Id, u64)>,
    rows: BTreeSet<(Id, u64)>,
}

impl GroupIndex {
    /// Returns the group's number, if it is to be indexed.
    fn add(&mut self, name: &Name) -> Option<u64> {
        if self.unindexed.len() < FEW_GROUPS {
            self.unindexed.push(name.clone());
            return None;
        }
        let number = self.names.last_key_value().map_or(0, |(last, _)| last + 1);
        self.names.insert(number, name.clone());
        self.cursors.insert((Id::MIN, number));
        Some(number)
    }

    pub fn move_cursor(&mut self, number: u64, from: Id, to: Id) {
        self.cursors.remove(&(from, number));
        self.cursors.insert((to, number));
    }

    pub fn add_rows(&mut self, number: u64, ids: &[Id]) {
        self.rows.extend(ids.iter().map(|id| (*id, number)));
    }

    pub fn remove_rows(&mut self, number: u64, ids: impl Iterator<Item = Id>) {
        ids.for_each(|id| _ = self.rows.remove(&(id, number)));
    }
}

impl Stream {
    pub(super) fn add_group(&mut self, name: Name) {
        if self.group_index.is_none() && self.groups.len() >= FEW_GROUPS {
            let unindexed = self.groups.keys().cloned().collect();
            self.group_index = Some(Box::new(GroupIndex { unindexed, ..GroupIndex::default() }));
        }
        let mut group = Box::<Group>::default();
        group.index_number = self.group_index.as_mut().and_then(|index| index.add(&name));
        self.groups.insert(name, group);
    }

    pub(super) fn take_group(&mut self, name: &[u8]) -> Option<Box<Group>> {
        let group = self.groups.remove(name)?;
        match (&mut self.group_index, group.index_number) {
            (Some(index), Some(number)) => {
                index.names.remove(&number);
                index.cursors.remove(&(group.cursor, number));
                index.remove_rows(number, group.rows.iter().map(|row| row.id));
            }
            (Some(index), None) => index.unindexed.retain(|it| **it != *name),
            (None, _) => {}
        }
        self.group_index.take_if(|index| index.names.is_empty());
        Some(group)
    }

    fn unindexed_groups(&self) -> impl Iterator<Item = (&Name, &Group)> {
        let all = self.group_index.is_none().then(|| self.groups.iter());
        let listed = self.group_index.iter().flat_map(|index| &index.unindexed);
        let listed = listed.filter_map(|name| self.groups.get_key_value(name));
        all.into_iter().flatten().chain(listed).map(|(name, group)| (name, &**group))
    }

    /// The lowest cursor of any group. Every group has read the IDs up to it.
    pub fn read_by_all(&self) -> Option<Id> {
        let indexed = self.group_index.as_ref().and_then(|index| Some(index.cursors.first()?.0));
        self.unindexed_groups().map(|(_, group)| group.cursor).chain(indexed).min()
    }

    /// The groups whose cursors are above `after` and not above `last`, with those cursors.
    pub(super) fn cursors_between(&self, after: Id, last: Id) -> impl Iterator<Item = (&Name, Id)> {
        let asked = self.unindexed_groups().map(|(name, group)| (name, group.cursor));
        let indexed = self.group_index.iter().flat_map(move |index| {
            let cursors = index.cursors.range((after, u64::MAX)..=(last, u64::MAX));
            cursors.filter_map(|(cursor, number)| Some((index.names.get(number)?, *cursor)))
        });
        asked.filter(move |(_, cursor)| after < *cursor && *cursor <= last).chain(indexed)
    }

    /// The groups that have any of `ids` pending. One that has several may come more than once.
    pub fn holders(&self, ids: RangeInclusive<Id>) -> impl Iterator<Item = &Name> {
        let (first, last) = ids.into_inner();
        let asked = self.unindexed_groups().filter(move |(_, group)| {
            group.rows.iter_from(&first).next().is_some_and(|row| row.id <= last)
        });
        let indexed = self.group_index.iter().flat_map(move |index| {
            let rows = index.rows.range((first, 0)..).take_while(move |(id, _)| *id <= last);
            rows.filter_map(|(_, number)| index.names.get(number))
        });
        asked.map(|(name, _)| name).chain(indexed)
    }

    /// How many rows all the groups have together.
    pub fn pending_rows(&self) -> u64 {
        let asked = self.unindexed_groups().map(|(_, group)| group.rows.len());
        asked.chain(self.group_index.as_ref().map(|index| index.rows.len())).sum::<usize>() as u64
    }

    pub fn is_pending(&self, id: Id) -> bool {
        self.holders(id..=id).next().is_some()
    }

    /// Whether some group has yet to read or to acknowledge this ID, once `acker` has acknowledged
    /// it.
    pub fn is_needed(&self, id: Id, acker: Option<&Name>) -> bool {
        self.read_by_all().is_some_and(|cursor| cursor < id)
            || self.holders(id..=id).any(|holder| Some(holder) != acker)
    }

    /// The IDs that any group has pending, in order, from `first` on.
    pub fn pending_from(&self, first: Id) -> impl Iterator<Item = Id> {
        let at_or_after = move |id: Id| {
            let asked = self.unindexed_groups().filter_map(|(_, it)| it.rows.iter_from(&id).next());
            let indexed = self.group_index.as_ref().and_then(|it| it.rows.range((id, 0)..).next());
            asked.map(|row| row.id).chain(indexed.map(|(id, _)| *id)).min()
        };
        successors(at_or_after(first), move |id| at_or_after(id.next()?))
    }

    /// Those of `ids` that each group has pending, in order and without repeats.
    pub fn rows_by_group(&self, ids: &[Id]) -> BTreeMap<Name, Vec<Id>> {
        let mut rows = BTreeMap::<Name, Vec<Id>>::new();
        for id in BTreeSet::from_iter(ids.iter().copied()) {
            self.holders(id..=id).for_each(|name| rows.entry(name.clone()).or_default().push(id));
        }
        rows
    }

    /// Calls `change` on each group that has any of `ids` pending.
    pub(super) fn change_holders(
        &mut self,
        ids: RangeInclusive<Id>,
        mut change: impl FnMut(&mut Group),
    ) {
        for name in BTreeSet::from_iter(self.holders(ids).cloned()) {
            self.groups.get_mut(&name).into_iter().for_each(|group| change(group));
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use crate::format::{Effect, IdempotencyWindow, PendingRemoval};
    use crate::state::State;

    use super::*;

    #[test]
    fn the_index_agrees_with_asking_every_group() {
        let (mut random, mut state, stream) = (StdRng::seed_from_u64(1), State::new(1, 4096), 1);
        let window = IdempotencyWindow { seconds: 1, keys_per_producer: 1 };
        state.apply(&Effect::CreateStream { stream, database: 0, key: b"s", window }).unwrap();
        let mut steps_with_index = 0;
        for step in 0..8000 {
            let (group, consumer) = (&[random.random_range(0..40)][..], &b"c"[..]);
            let [id, other] = [(); 2].map(|()| Id::new(random.random_range(1..60), 0));
            let (ids, cause) = (vec![id, other].into(), PendingRemoval::Acked);
            let found = state[stream].groups.get(group);
            let effect = match (found.map(|it| it.consumer_count()), random.random_range(0..12)) {
                _ if step % 2000 > 1800 => Effect::RemoveGroup { stream, group },
                (_, 0) => Effect::RemoveGroup { stream, group },
                (None, _) | (_, 1) => {
                    Effect::PutGroup { stream, group, cursor: id, entries_read: None, tally: None }
                }
                (Some(0), _) => {
                    Effect::PutConsumer { stream, group, consumer, seen: 0, active: None }
                }
                (_, 2) => Effect::RemoveConsumer { stream, group, consumer },
                (_, 3..6) => Effect::RemovePending { stream, group, ids, cause },
                (_, choice) => Effect::PutPending {
                    stream,
                    group,
                    owner: (choice > 6).then_some(consumer),
                    time: 0,
                    deliveries: 1,
                    order: 2 * step,
                    ids,
                    is_delivery: false,
                },
            };
            state.apply(&effect).unwrap();

            let (stream, groups) = (&state[stream], &state[stream].groups);
            steps_with_index += u64::from(stream.group_index.is_some());
            assert_eq!(stream.read_by_all(), groups.values().map(|it| it.cursor).min());
            assert_eq!(
                stream.pending_rows(),
                groups.values().map(|it| it.rows.len() as u64).sum::<u64>()
            );
            let holders = groups.iter().filter(|(_, it)| it.rows.get(&id).is_some());
            let mut found = Vec::from_iter(stream.holders(id..=id));
            found.sort();
            assert_eq!(found, Vec::from_iter(holders.map(|(name, _)| name)));
            let all = groups.values().flat_map(|it| it.rows.iter_from(&id)).map(|row| row.id);
            assert!(
                stream.pending_from(id).take(3).eq(BTreeSet::from_iter(all).into_iter().take(3))
            );
        }
        assert!((1000..7900).contains(&steps_with_index));
    }
}
