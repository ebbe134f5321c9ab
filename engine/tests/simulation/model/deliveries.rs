//! Group reads, and the counts of entries read that they keep.

use thalweg::{GroupReadFrom, Id};

use super::Stream;
use super::group::{Group, MAX_DELIVERIES, Pending};
use super::policy::{Outbox, on};
use crate::op::{GroupRead, Millis};
use crate::reply::{Reply, list};

impl Stream {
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
        let is_live = |id: &Id| self.stored(name, *id).is_some();
        let deliverable = group.pending.keys().filter(|id| is_live(id)).count();
        let room = match on(outbox.policy.max_pending)
            .map(|most| (most as usize).saturating_sub(deliverable))
        {
            Some(room) if room == 0 || !read.no_ack => room,
            _ => usize::MAX,
        };
        let mut again: Vec<Id> = Vec::new();
        if let GroupReadFrom::PendingAfter(after) = from {
            again.extend(group.owned_by(consumer).filter(|id| *id > after));
        } else {
            let policy = outbox.policy;
            let is_offered = |it: &Pending| match claim {
                _ if policy.holds_back(it, now) => false,
                Some(min_idle) => it.is_idle(min_idle, now),
                None if it.owner.is_some() => false,
                None if policy.retries() => {
                    it.deliveries < MAX_DELIVERIES && !outbox.is_spent(it.deliveries)
                }
                None => it.redriven.is_some() && it.deliveries == 0,
            };
            again.extend(
                group.pending.keys().filter(|id| {
                    (policy.retries() || is_live(id)) && is_offered(&group.pending[id])
                }),
            );
            let goes_by_backoff = claim.is_some() || policy.retries();
            again.sort_by_key(|id| {
                let it = &group.pending[id];
                (it.owner.is_some(), it.time, goes_by_backoff.then_some(it.until), it.order)
            });
        }
        let is_new_read = from == GroupReadFrom::New;
        let (mut deliveries, mut retried) = (Vec::new(), Vec::new());
        for id in again {
            if deliveries.len() == count {
                break;
            }
            let (entry, before) = (self.entry_in(name, id), self.groups[name].pending[&id].clone());
            if entry.is_none() && is_new_read {
                self.group(name).pending.remove(&id);
                continue;
            }
            if entry.is_some() && outbox.is_spent(before.deliveries) {
                outbox.send(self, id);
                continue;
            }
            if is_new_read && read.no_ack && claim.is_none() {
                self.group(name).pending.remove(&id);
            } else if entry.is_some() {
                self.group(name).pend(id, Some(consumer), now, before.deliveries + 1);
            }
            retried.extend((claim.is_none() && id > self.groups[name].cursor).then_some(id));
            deliveries.push(list![id, entry, now.saturating_sub(before.time), before.deliveries]);
        }
        if !is_new_read {
            return deliveries;
        }
        let mut is_active = !deliveries.is_empty();
        let unread = self.entries.keys().copied().filter(|id| *id > self.groups[name].cursor);
        let unread = unread.take_while(|id| retried.iter().all(|retried| id < retried));
        for id in Vec::from_iter(unread.take(room.min(count - deliveries.len()))) {
            let group = &self.groups[name];
            let counted =
                self.trusted_count(group).filter(|_| Some(group.cursor) >= self.first_id());
            let entries_read = counted.map(|read| read + 1).or(self.added_up_to(id));
            let group = self.group(name);
            (group.cursor, group.entries_read) = (id, entries_read);
            if !read.no_ack {
                group.pend(id, Some(consumer), now, 1).redriven = None;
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

    pub(super) fn lag(&self, group: &Group) -> Option<u64> {
        if self.first_id().is_none_or(|first| group.cursor < first && self.max_deleted < first) {
            return Some(self.len());
        }
        let read = self.trusted_count(group).or(self.added_up_to(group.cursor))?;
        Some(self.entries_added.saturating_sub(read))
    }
}
