//! Consumer groups.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::sync::Arc;

use thalweg::{Deletion, Id, Release, Start};

use super::Stream;
use super::policy::{Outbox, on};
use super::retries::Letter;
use crate::op::{Claim, GroupOp, GroupPolicy, Millis, Name};
use crate::reply::{Answer, Refusal, Reply, list};

pub(super) const MAX_DELIVERIES: u64 = i64::MAX as u64;

#[derive(Debug, Clone, Default)]
pub struct Group {
    pub cursor: Id,
    pub pending: BTreeMap<Id, Pending>,
    pub(super) entries_read: Option<u64>,
    /// When each last took an entry. When it was last seen is left out: a crash may lose that.
    pub consumers: BTreeMap<Name, Option<Millis>>,
    /// Each consumer was seen at this time or later, as far as the idle limit goes.
    pub seen: BTreeMap<Name, Millis>,
    pub policy: GroupPolicy,
    last_order: u64,
}

#[derive(Debug, Clone)]
pub struct Pending {
    pub owner: Option<Name>,
    pub(super) time: Millis,
    /// When its back-off ends, or 0.
    pub(super) until: Millis,
    pub redriven: Option<Arc<Letter>>,
    pub deliveries: u64,
    /// Orders the entries that were delivered at the same time.
    pub(super) order: u64,
}

impl Pending {
    pub(super) fn is_idle(&self, min_idle: Millis, now: Millis) -> bool {
        self.owner.is_none() || now.saturating_sub(self.time) >= min_idle
    }

    fn describe(&self, id: Id, now: Millis) -> Reply {
        list![id, self.owner, self.time, now.saturating_sub(self.time), self.deliveries]
    }
}

impl Group {
    /// A dump has no policy, back-off or redriven entry, and keeps the order only of released entries.
    pub(super) fn restore(&mut self) {
        self.policy = GroupPolicy::default();
        let mut rows = Vec::from_iter(self.pending.values_mut());
        rows.sort_by_key(|row| row.owner.is_none().then_some((row.until, row.order)));
        self.last_order = rows.len() as u64;
        for (row, order) in rows.into_iter().zip(1..) {
            (row.order, row.until, row.redriven) = (order, 0, None);
        }
    }

    pub(super) fn pend(
        &mut self,
        id: Id,
        owner: Option<Name>,
        time: Millis,
        deliveries: u64,
    ) -> &mut Pending {
        self.last_order += 1;
        let (deliveries, order) = (deliveries.min(MAX_DELIVERIES), self.last_order);
        let redriven = self.pending.remove(&id).and_then(|old| old.redriven);
        self.pending.entry(id).or_insert(Pending {
            owner,
            time,
            until: 0,
            redriven,
            deliveries,
            order,
        })
    }

    pub(super) fn see(&mut self, consumer: Name, now: Millis) {
        self.consumers.entry(consumer).or_default();
        self.seen.insert(consumer, now);
    }

    pub(super) fn owned_by(&self, consumer: Name) -> impl Iterator<Item = Id> {
        self.pending.iter().filter(move |(_, it)| it.owner == Some(consumer)).map(|(id, _)| *id)
    }
}

impl Stream {
    pub(super) fn group(&mut self, name: Name) -> &mut Group {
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
                    (it.redriven.is_none() && !self.entries.contains_key(id))
                        || (it.is_idle(min_idle, now) && !outbox.policy.holds_back(it, now))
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
                    .map(|(id, it)| list![it.describe(*id, now), outbox.policy.due(it)])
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

    pub(super) fn release(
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
            self.stored(name, *id).is_some()
                && before(self, id).is_some_and(|it| is_fatal || outbox.is_spent(after(it)))
        };
        let spent = ids.iter().copied().filter(is_spent).collect();
        let (sent, held) = outbox.send_all(self, spent);
        let release = |id: &Id| {
            let deliveries = after(before(self, id)?);
            let row = self.group(name).pend(*id, None, 0, deliveries);
            if reason == Release::Fail
                && deliveries < MAX_DELIVERIES
                && !outbox.is_spent(deliveries)
            {
                row.until = outbox.policy.backoff_end(*id, deliveries, outbox.now);
            }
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
        let policy = outbox.policy;
        let is_ready = |it: &Pending| {
            it.is_idle(claim.min_idle, now) && (claim.min_idle == 0 || !policy.holds_back(it, now))
        };
        let is_due = |id: &Id| {
            let row = self.groups[name].pending.get(id);
            !claim.ids_only
                && self.stored(name, *id).is_some()
                && row.is_some_and(|it| outbox.is_spent(it.deliveries) && is_ready(it))
        };
        let spent = ids.iter().copied().filter(is_due).collect();
        let (sent, held) = outbox.send_all(self, spent);
        let may_take =
            |it: &Pending| is_ready(it) && (claim.ids_only || !outbox.is_spent(it.deliveries));
        let group = self.groups.get_mut(name).unwrap();
        group.cursor = group.cursor.max(claim.advance_cursor.unwrap_or_default());
        group.see(claim.consumer, now);
        let time = claim.idle.map(|idle| now - idle).or(claim.delivered_at).unwrap_or(now).min(now);
        let (mut claimed, mut dropped) = (Vec::new(), Vec::new());
        for &id in ids.iter().filter(|id| !sent.contains(id)) {
            let known = group.pending.get(&id);
            if known.is_none_or(|it| it.redriven.is_none()) && !self.entries.contains_key(&id) {
                dropped.extend(group.pending.remove(&id).map(|_| id));
            } else if known.map_or(claim.force, may_take) {
                let counted = known.map_or(1, |it| it.deliveries) + u64::from(!claim.ids_only);
                group.pend(id, Some(claim.consumer), time, claim.deliveries.unwrap_or(counted));
                group.consumers.insert(claim.consumer, Some(now));
                claimed.push(id);
            }
        }
        let entries: Reply =
            claimed.iter().filter(|_| !claim.ids_only).map(|id| self.entry_in(name, *id)).collect();
        list![
            Reply::from_iter(claimed),
            entries,
            Reply::from_iter(dropped),
            Reply::from_iter(sent),
            Reply::from_iter(held)
        ]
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
