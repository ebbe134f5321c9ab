//! Consumer groups.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use thalweg::{Deletion, GroupReadFrom, Id, Release, Start};

use super::Stream;
use super::policy::{Outbox, on};
use crate::op::{Claim, GroupOp, GroupPolicy, GroupRead, Millis, Name};
use crate::reply::{Answer, Refusal, Reply, list};

const MAX_DELIVERIES: u64 = i64::MAX as u64;

#[derive(Debug, Clone, Default)]
pub struct Group {
    pub cursor: Id,
    pub pending: BTreeMap<Id, Pending>,
    entries_read: Option<u64>,
    /// When each last took an entry. When it was last seen is left out: a crash may lose that.
    pub consumers: BTreeMap<Name, Option<Millis>>,
    /// Each consumer was seen at this time or later, as far as the idle limit goes.
    pub seen: BTreeMap<Name, Millis>,
    pub policy: GroupPolicy,
    last_order: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Pending {
    pub owner: Option<Name>,
    time: Millis,
    pub deliveries: u64,
    /// Orders the entries that were delivered at the same time.
    order: u64,
}

impl Pending {
    fn is_idle(&self, min_idle: Millis, now: Millis) -> bool {
        self.owner.is_none() || now.saturating_sub(self.time) >= min_idle
    }

    fn describe(&self, id: Id, now: Millis) -> Reply {
        list![id, self.owner, self.time, now.saturating_sub(self.time), self.deliveries]
    }
}

impl Group {
    /// A dump has no policy, and keeps the order only of released entries.
    pub(super) fn restore(&mut self) {
        self.policy = GroupPolicy::default();
        let mut rows = Vec::from_iter(self.pending.values_mut());
        rows.sort_by_key(|row| row.owner.is_none().then_some(row.order));
        self.last_order = rows.len() as u64;
        rows.into_iter().zip(1..).for_each(|(row, order)| row.order = order);
    }

    fn pend(&mut self, id: Id, owner: Option<Name>, time: Millis, deliveries: u64) {
        self.last_order += 1;
        self.pending.insert(
            id,
            Pending {
                owner,
                time,
                deliveries: deliveries.min(MAX_DELIVERIES),
                order: self.last_order,
            },
        );
    }

    fn see(&mut self, consumer: Name, now: Millis) {
        self.consumers.entry(consumer).or_default();
        self.seen.insert(consumer, now);
    }

    fn owned_by(&self, consumer: Name) -> impl Iterator<Item = Id> {
        self.pending.iter().filter(move |(_, it)| it.owner == Some(consumer)).map(|(id, _)| *id)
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

    pub(super) fn on_group(
        &mut self,
        name: Name,
        op: &GroupOp,
        now: Millis,
        outbox: &mut Outbox,
    ) -> Answer {
        let group = self.groups.get_mut(name).ok_or(Refusal::NoSuchGroup)?;
        Ok(match *op {
            GroupOp::Ack(ref ids) => {
                ids.iter().filter_map(|id| group.pending.remove(id)).count().into()
            }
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
            GroupOp::Release { ref ids, reason, deliveries, force } => {
                self.release(name, ids, (reason, deliveries, force), outbox)
            }
            GroupOp::Claim(ref ids, ref claim) => self.claim(name, ids, claim, now, outbox),
            GroupOp::AutoClaim { consumer, min_idle, start, count, ids_only } => {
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
                        &Claim { consumer, min_idle, ids_only, ..Claim::default() },
                        now,
                        outbox
                    ),
                    next
                ]
            }
            GroupOp::Pending { range, count, min_idle, consumer } => {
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
                let counts =
                    group.consumers.keys().map(|name| (*name, group.owned_by(name).count()));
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
                if is_new {
                    group.see(consumer, now);
                }
                is_new.into()
            }
            GroupOp::RemoveConsumer(consumer) => {
                group.consumers.remove(consumer);
                group.pending.extract_if(.., |_, it| it.owner == Some(consumer)).count().into()
            }
            GroupOp::Destroy | GroupOp::SetPolicy(_) => unreachable!("the stream does that"),
        })
    }

    fn release(
        &mut self,
        name: Name,
        ids: &[Id],
        (reason, deliveries, force): (Release, Option<u64>, bool),
        outbox: &mut Outbox,
    ) -> Reply {
        let before = |stream: &Self, id: &Id| {
            let forced = (force && stream.entries.contains_key(id)).then_some(0);
            stream.groups[name].pending.get(id).map(|it| it.deliveries).or(forced)
        };
        let after = |before: u64| {
            deliveries.unwrap_or(match reason {
                Release::Silent => before.saturating_sub(1),
                Release::Fatal => MAX_DELIVERIES,
                _ => before,
            })
        };
        let is_fatal = reason == Release::Fatal && outbox.limit().is_some();
        let is_spent = |id: &Id| {
            self.entries.contains_key(id)
                && before(self, id).is_some_and(|it| is_fatal || outbox.is_spent(after(it)))
        };
        let spent = ids.iter().copied().filter(is_spent).collect();
        let (sent, held) = outbox.send_all(self, spent);
        let release = |id: &Id| {
            let deliveries = after(before(self, id)?);
            self.group(name).pend(*id, None, 0, deliveries);
            Some(*id)
        };
        let released: Reply =
            ids.iter().filter(|id| !sent.contains(id)).filter_map(release).collect();
        list![released, Reply::from_iter(sent), Reply::from_iter(held)]
    }

    /// Removes a consumer as the idle limit does, and says whether that allows it.
    pub fn remove_idle(
        &mut self,
        name: Name,
        consumer: &str,
        now: Millis,
        outbox: &mut Outbox,
    ) -> bool {
        let Some((consumer, _)) = self.group(name).consumers.remove_entry(consumer) else {
            return false;
        };
        let ids = Vec::from_iter(self.groups[name].owned_by(consumer));
        self.release(name, &ids, (Release::Fail, None, false), outbox);
        on(outbox.policy.consumer_idle)
            .is_some_and(|limit| self.groups[name].seen[consumer] + limit <= now)
    }

    fn claim(
        &mut self,
        name: Name,
        ids: &[Id],
        claim: &Claim,
        now: Millis,
        outbox: &mut Outbox,
    ) -> Reply {
        let is_due = |id: &Id| {
            let row = self.groups[name].pending.get(id);
            !claim.ids_only
                && self.entries.contains_key(id)
                && row.is_some_and(|it| {
                    outbox.is_spent(it.deliveries) && it.is_idle(claim.min_idle, now)
                })
        };
        let spent = ids.iter().copied().filter(is_due).collect();
        let (sent, held) = outbox.send_all(self, spent);
        let may_take = |it: Pending| {
            it.is_idle(claim.min_idle, now) && (claim.ids_only || !outbox.is_spent(it.deliveries))
        };
        let group = self.groups.get_mut(name).unwrap();
        group.cursor = group.cursor.max(claim.advance_cursor.unwrap_or_default());
        group.see(claim.consumer, now);
        let time = claim.idle.map(|idle| now - idle).or(claim.delivered_at).unwrap_or(now).min(now);
        let (mut claimed, mut dropped) = (Vec::new(), Vec::new());
        for &id in ids.iter().filter(|id| !sent.contains(id)) {
            let known = group.pending.get(&id).copied();
            if !self.entries.contains_key(&id) {
                dropped.extend(group.pending.remove(&id).map(|_| id));
            } else if known.map_or(claim.force, may_take) {
                let counted = known.map_or(1, |it| it.deliveries) + u64::from(!claim.ids_only);
                group.pend(id, Some(claim.consumer), time, claim.deliveries.unwrap_or(counted));
                group.consumers.insert(claim.consumer, Some(now));
                claimed.push(id);
            }
        }
        let entries: Reply =
            claimed.iter().filter(|_| !claim.ids_only).map(|id| self.entry(*id)).collect();
        list![
            Reply::from_iter(claimed),
            entries,
            Reply::from_iter(dropped),
            Reply::from_iter(sent),
            Reply::from_iter(held)
        ]
    }

    pub(super) fn deliver(
        &mut self,
        read: &GroupRead,
        from: GroupReadFrom,
        claim: Option<Millis>,
        now: Millis,
        outbox: &mut Outbox,
    ) -> Vec<Reply> {
        let (name, consumer, count) = (read.group, read.consumer, read.count.unwrap_or(usize::MAX));
        self.group(name).see(consumer, now);
        let group = &self.groups[name];
        let deliverable = group.pending.keys().filter(|id| self.entries.contains_key(id)).count();
        let room = match on(outbox.policy.max_pending)
            .map(|most| (most as usize).saturating_sub(deliverable))
        {
            Some(room) if room == 0 || !read.no_ack => room,
            _ => usize::MAX,
        };
        let mut again: Vec<Id> = Vec::new();
        if let GroupReadFrom::PendingAfter(after) = from {
            again.extend(group.owned_by(consumer).filter(|id| *id > after));
        } else if let Some(min_idle) = claim {
            again.extend(group.pending.keys().filter(|id| {
                self.entries.contains_key(id) && group.pending[id].is_idle(min_idle, now)
            }));
            again.sort_by_key(|id| (group.pending[id].time, group.pending[id].order));
        }
        let mut deliveries = Vec::new();
        for id in again {
            if deliveries.len() == count {
                break;
            }
            let (entry, before) = (self.entry(id), self.groups[name].pending[&id]);
            if entry.is_some() && outbox.is_spent(before.deliveries) {
                outbox.send(self, id);
                continue;
            }
            if entry.is_some() {
                self.group(name).pend(id, Some(consumer), now, before.deliveries + 1);
            }
            deliveries.push(list![id, entry, now.saturating_sub(before.time), before.deliveries]);
        }
        if from != GroupReadFrom::New {
            return deliveries;
        }
        let mut is_active = !deliveries.is_empty();
        let unread = self.entries.keys().copied().filter(|id| *id > self.groups[name].cursor);
        for id in Vec::from_iter(unread.take(room.min(count - deliveries.len()))) {
            let group = &self.groups[name];
            let counted =
                self.trusted_count(group).filter(|_| Some(group.cursor) >= self.first_id());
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
        if self.first_id().is_none_or(|first| group.cursor < first && self.max_deleted < first) {
            return Some(self.len());
        }
        let read = self.trusted_count(group).or(self.added_up_to(group.cursor))?;
        Some(self.entries_added.saturating_sub(read))
    }

    pub(super) fn describe_group(&self, name: Name, now: Millis) -> Reply {
        let group = &self.groups[name];
        let backlog = self.entries.keys().filter(|id| **id > group.cursor).count();
        let released = group.pending.values().filter(|it| it.owner.is_none()).count();
        let consumer = |(name, active): (&Name, &Option<Millis>)| {
            list![*name, *active, Reply::from_iter(group.owned_by(name))]
        };
        list![
            list![name, group.cursor, group.entries_read, self.lag(group), backlog, released],
            Reply::from_iter(group.pending.iter().map(|(id, it)| it.describe(*id, now))),
            Reply::from_iter(group.consumers.iter().map(consumer)),
            group.policy.describe(),
        ]
    }
}
