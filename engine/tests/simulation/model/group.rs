//! Consumer groups.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use thalweg::{Deletion, GroupReadFrom, Id, Release, Start};

use super::Stream;
use crate::op::{Claim, GroupOp, GroupRead, Millis, Name};
use crate::reply::{Answer, Refusal, Reply, list};

const MAX_DELIVERIES: u64 = i64::MAX as u64;

#[derive(Debug, Clone, Default)]
pub struct Group {
    pub cursor: Id,
    pub pending: BTreeMap<Id, Pending>,
    entries_read: Option<u64>,
    /// When each last took an entry. When it was last seen is left out: a crash may lose that.
    consumers: BTreeMap<Name, Option<Millis>>,
    turns: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Pending {
    owner: Option<Name>,
    time: Millis,
    deliveries: u64,
    /// Orders the entries that were delivered at the same time.
    turn: u64,
}

impl Pending {
    fn is_idle(&self, min_idle: Millis, now: Millis) -> bool {
        self.owner.is_none() || now.saturating_sub(self.time) >= min_idle
    }

    fn describe(&self, id: Id, now: Millis) -> Reply {
        list![
            id,
            self.owner,
            self.time,
            now.saturating_sub(self.time),
            self.deliveries
        ]
    }
}

impl Group {
    fn pend(&mut self, id: Id, owner: Option<Name>, time: Millis, deliveries: u64) {
        self.turns += 1;
        self.pending.insert(
            id,
            Pending {
                owner,
                time,
                deliveries: deliveries.min(MAX_DELIVERIES),
                turn: self.turns,
            },
        );
    }

    fn owned_by(&self, consumer: Name) -> impl Iterator<Item = Id> {
        self.pending
            .iter()
            .filter(move |(_, it)| it.owner == Some(consumer))
            .map(|(id, _)| *id)
    }
}

impl Stream {
    fn group(&mut self, name: Name) -> &mut Group {
        self.groups.get_mut(name).unwrap()
    }

    pub(super) fn put_cursor(&mut self, name: Name, start: Start, entries_read: Option<u64>) {
        let group = self.groups.entry(name).or_default();
        group.entries_read = entries_read.map(|read| read.min(self.entries_added));
        group.cursor = match start {
            Start::After(id) => id,
            Start::End => self.last_id,
            _ => Id::MIN,
        };
    }

    pub(super) fn on_group(&mut self, name: Name, op: &GroupOp, now: Millis) -> Answer {
        let group = self.groups.get_mut(name).ok_or(Refusal::NoSuchGroup)?;
        Ok(match *op {
            GroupOp::Ack(ref ids) => ids
                .iter()
                .filter_map(|id| group.pending.remove(id))
                .count()
                .into(),
            GroupOp::AckAndDelete(ref ids, references) => {
                let finish = |id: &Id| match self.group(name).pending.remove(id) {
                    None => Deletion::NotFound,
                    Some(_) if self.delete(*id, references) == Deletion::Referenced => {
                        Deletion::Referenced
                    }
                    Some(_) => Deletion::Deleted,
                };
                ids.iter().map(finish).collect()
            }
            GroupOp::Release {
                ref ids,
                reason,
                deliveries,
                force,
            } => {
                let release = |id: &Id| {
                    let forced = (force && self.entries.contains_key(id)).then_some(0);
                    let before = group.pending.get(id).map(|it| it.deliveries).or(forced)?;
                    let after = match reason {
                        Release::Silent => before.saturating_sub(1),
                        Release::Fatal => MAX_DELIVERIES,
                        _ => before,
                    };
                    group.pend(*id, None, 0, deliveries.unwrap_or(after));
                    Some(())
                };
                ids.iter().filter_map(release).count().into()
            }
            GroupOp::Claim(ref ids, ref claim) => self.claim(name, ids, claim, now),
            GroupOp::AutoClaim {
                consumer,
                min_idle,
                start,
                count,
                ids_only,
            } => {
                let mut rows = group.pending.range(start..);
                let is_taken = |(id, it): &(&Id, &Pending)| {
                    !self.entries.contains_key(id) || it.is_idle(min_idle, now)
                };
                let ids: Vec<Id> = rows
                    .by_ref()
                    .take(10 * count)
                    .filter(is_taken)
                    .take(count)
                    .map(|(id, _)| *id)
                    .collect();
                let next = rows.next().map(|(id, _)| *id);
                list![
                    self.claim(
                        name,
                        &ids,
                        &Claim {
                            consumer,
                            min_idle,
                            ids_only,
                            ..Claim::default()
                        },
                        now
                    ),
                    next
                ]
            }
            GroupOp::Pending {
                range,
                count,
                min_idle,
                consumer,
            } => {
                let is_listed = |(id, it): &(&Id, &Pending)| {
                    range.contains(*id)
                        && it.is_idle(min_idle, now)
                        && (consumer.is_none() || consumer == it.owner)
                };
                group
                    .pending
                    .iter()
                    .filter(is_listed)
                    .take(count)
                    .map(|(id, it)| it.describe(*id, now))
                    .collect()
            }
            GroupOp::PendingSummary => {
                let counts = group
                    .consumers
                    .keys()
                    .map(|name| (*name, group.owned_by(name).count()));
                let owners: Reply = counts
                    .filter(|(_, count)| *count > 0)
                    .map(|(name, count)| list![name, count])
                    .collect();
                let ids = || group.pending.keys().copied();
                list![group.pending.len(), ids().next(), ids().next_back(), owners]
            }
            GroupOp::SetCursor(start, entries_read) => {
                self.put_cursor(name, start, entries_read);
                Reply::Nil
            }
            GroupOp::CreateConsumer(consumer) => {
                let is_new = !group.consumers.contains_key(consumer);
                group.consumers.entry(consumer).or_default();
                is_new.into()
            }
            GroupOp::RemoveConsumer(consumer) => {
                group.consumers.remove(consumer);
                group
                    .pending
                    .extract_if(.., |_, it| it.owner == Some(consumer))
                    .count()
                    .into()
            }
            GroupOp::Destroy => unreachable!("the stream does that"),
        })
    }

    fn claim(&mut self, name: Name, ids: &[Id], claim: &Claim, now: Millis) -> Reply {
        let group = self.groups.get_mut(name).unwrap();
        group.cursor = group.cursor.max(claim.advance_cursor.unwrap_or_default());
        group.consumers.entry(claim.consumer).or_default();
        let time = claim
            .idle
            .map(|idle| now - idle)
            .or(claim.delivered_at)
            .unwrap_or(now)
            .min(now);
        let (mut claimed, mut dropped) = (Vec::new(), Vec::new());
        for &id in ids {
            let known = group.pending.get(&id).copied();
            if !self.entries.contains_key(&id) {
                dropped.extend(group.pending.remove(&id).map(|_| id));
            } else if known.map_or(claim.force, |it| it.is_idle(claim.min_idle, now)) {
                let counted = known.map_or(1, |it| it.deliveries) + u64::from(!claim.ids_only);
                group.pend(
                    id,
                    Some(claim.consumer),
                    time,
                    claim.deliveries.unwrap_or(counted),
                );
                group.consumers.insert(claim.consumer, Some(now));
                claimed.push(id);
            }
        }
        let entries: Reply = claimed
            .iter()
            .filter(|_| !claim.ids_only)
            .map(|id| self.entry(*id))
            .collect();
        list![
            Reply::from_iter(claimed),
            entries,
            Reply::from_iter(dropped)
        ]
    }

    pub(super) fn deliver(
        &mut self,
        read: &GroupRead,
        from: GroupReadFrom,
        claim: Option<Millis>,
        now: Millis,
    ) -> Vec<Reply> {
        let (name, consumer, count) = (read.group, read.consumer, read.count.unwrap_or(usize::MAX));
        self.group(name).consumers.entry(consumer).or_default();
        let group = &self.groups[name];
        let mut again: Vec<Id> = Vec::new();
        if let GroupReadFrom::PendingAfter(after) = from {
            again.extend(group.owned_by(consumer).filter(|id| *id > after));
        } else if let Some(min_idle) = claim {
            again.extend(group.pending.keys().filter(|id| {
                self.entries.contains_key(id) && group.pending[id].is_idle(min_idle, now)
            }));
            again.sort_by_key(|id| (group.pending[id].time, group.pending[id].turn));
        }
        let mut deliveries = Vec::new();
        for id in again.into_iter().take(count) {
            let (entry, before) = (self.entry(id), self.groups[name].pending[&id]);
            if entry.is_some() {
                self.group(name)
                    .pend(id, Some(consumer), now, before.deliveries + 1);
            }
            deliveries.push(list![
                id,
                entry,
                now.saturating_sub(before.time),
                before.deliveries
            ]);
        }
        if from != GroupReadFrom::New {
            return deliveries;
        }
        let mut is_active = !deliveries.is_empty();
        let unread = self
            .entries
            .keys()
            .copied()
            .filter(|id| *id > self.groups[name].cursor);
        for id in Vec::from_iter(unread.take(count - deliveries.len())) {
            let group = &self.groups[name];
            let counted = self
                .trusted_count(group)
                .filter(|_| Some(group.cursor) >= self.first_id());
            let entries_read = counted.map(|read| read + 1).or(self.added_up_to(id));
            let group = self.group(name);
            (group.cursor, group.entries_read) = (id, entries_read);
            if !read.no_ack {
                group.pend(id, Some(consumer), now, 1);
                is_active = true;
            }
            deliveries.push(list![id, self.entry(id), 0_u64, 0_u64]);
        }
        if is_active {
            self.group(name).consumers.insert(consumer, Some(now));
        }
        deliveries
    }

    fn first_id(&self) -> Option<Id> {
        self.entries.keys().next().copied()
    }

    /// The group's count of entries read, unless a deletion lies at or after its cursor.
    fn trusted_count(&self, group: &Group) -> Option<u64> {
        group
            .entries_read
            .filter(|_| self.max_deleted == Id::MIN || self.max_deleted < group.cursor)
    }

    /// How many entries were added up to `id`, where the counters alone can tell.
    fn added_up_to(&self, id: Id) -> Option<u64> {
        let first = self.first_id()?;
        if id != Id::MIN && id < self.max_deleted {
            None
        } else if id == self.last_id {
            Some(self.entries_added)
        } else {
            (self.max_deleted < first && id <= first)
                .then(|| self.entries_added - self.len() + u64::from(id == first))
        }
    }

    fn lag(&self, group: &Group) -> Option<u64> {
        if self
            .first_id()
            .is_none_or(|first| group.cursor < first && self.max_deleted < first)
        {
            return Some(self.len());
        }
        let read = self
            .trusted_count(group)
            .or(self.added_up_to(group.cursor))?;
        Some(self.entries_added.saturating_sub(read))
    }

    pub(super) fn describe_group(&self, name: Name, now: Millis) -> Reply {
        let group = &self.groups[name];
        let backlog = self.entries.keys().filter(|id| **id > group.cursor).count();
        let released = group
            .pending
            .values()
            .filter(|it| it.owner.is_none())
            .count();
        let consumer = |(name, active): (&Name, &Option<Millis>)| {
            list![*name, *active, Reply::from_iter(group.owned_by(name))]
        };
        list![
            list![
                name,
                group.cursor,
                group.entries_read,
                self.lag(group),
                backlog,
                released
            ],
            Reply::from_iter(group.pending.iter().map(|(id, it)| it.describe(*id, now))),
            Reply::from_iter(group.consumers.iter().map(consumer)),
        ]
    }
}
