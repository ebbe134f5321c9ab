//! Back-off, the wait for an acknowledgement, and redrives.

use std::hash::Hasher;

use thalweg::{Id, Redrive, References, Release};
use xxhash_rust::xxh3::xxh3_64;

use super::group::Pending;
use super::policy::{Outbox, on};
use super::stream::Stored;
use super::{Model, Stream};
use crate::op::{GroupPolicy, Key, Letters, Millis, Name};
use crate::reply::Reply;

/// What a dead letter's last five fields say, and the entry without them.
#[derive(Debug)]
pub struct Letter {
    pub stream: Name,
    pub group: Name,
    pub id: Id,
    pub original: Stored,
}

impl GroupPolicy {
    fn waits(self) -> Option<(Millis, Millis)> {
        self.backoff.filter(|(first, _)| *first > 0)
    }

    pub fn retries(self) -> bool {
        on(self.ack_wait).is_some() || self.waits().is_some()
    }

    /// When the back-off of an entry that fails `now` ends, or 0.
    pub(super) fn backoff_end(self, id: Id, deliveries: u64, now: Millis) -> Millis {
        self.waits().map_or(0, |(first, longest)| {
            let wait = (1..deliveries.min(64)).fold(first, |wait, _| longest.min(2 * wait));
            let seed = [id.ms, id.seq, deliveries].map(u64::to_le_bytes).concat();
            now + wait + xxh3_64(&seed) % (wait / 5 + 1)
        })
    }

    pub(super) fn due(self, row: &Pending) -> Option<Millis> {
        match row.owner {
            Some(_) => on(self.ack_wait).map(|wait| row.time + wait),
            None => self.waits().and(on(Some(row.until))),
        }
    }

    pub(super) fn holds_back(self, row: &Pending, now: Millis) -> bool {
        row.owner.is_none() && self.due(row) > Some(now)
    }

    /// Whether housekeeping must release the row: it is late, or its time lies too far ahead.
    pub fn is_overdue(self, row: &Pending, now: Millis) -> bool {
        match row.owner {
            Some(_) => {
                on(self.ack_wait).is_some_and(|it| row.time + it <= now || row.time > now + it)
            }
            None => {
                self.waits().is_some_and(|(_, longest)| row.until > now + longest + longest / 5)
            }
        }
    }
}

impl Stream {
    /// The entry that a group knows by this ID.
    pub fn stored(&self, group: Name, id: Id) -> Option<&Stored> {
        let redriven = self.groups[group].pending.get(&id).and_then(|it| it.redriven.as_ref());
        redriven.map(|letter| &letter.original).or(self.entries.get(&id))
    }

    pub(super) fn entry_in(&self, group: Name, id: Id) -> Option<Reply> {
        self.stored(group, id).map(|it| Reply::Entry(id, it.fields.finish()))
    }

    /// Repeats a commit of housekeeping that released these rows, and says whether the policy allows it.
    pub fn time_out(&mut self, group: Name, ids: &[Id], outbox: &mut Outbox) -> bool {
        let is_overdue = |id| {
            let row = self.groups[group].pending.get(id);
            row.is_some_and(|row| outbox.policy.is_overdue(row, outbox.now))
        };
        let is_allowed = ids.iter().all(is_overdue);
        self.release(group, ids, (Release::Fail, None, false), outbox);
        is_allowed && ids.iter().all(|id| self.groups[group].pending.contains_key(id))
    }
}

impl Model {
    pub(super) fn redrive(&mut self, key: Key, letters: &Letters) -> Reply {
        match *letters {
            Letters::Listed(ref ids) => {
                let mut redrive = |(place, id): (usize, &Id)| match ids[..place].contains(id) {
                    true => Redrive::NotFound,
                    false => self.redrive_one(key, *id),
                };
                ids.iter().enumerate().map(|it| redrive(it) as u64).collect()
            }
            Letters::Oldest(count) => {
                let stream = self.streams.get(&key);
                let ids =
                    Vec::from_iter(stream.into_iter().flat_map(|it| it.entries.keys().copied()));
                let returned =
                    ids.into_iter().filter(|id| self.redrive_one(key, *id) == Redrive::Returned);
                returned.take(count).count().into()
            }
        }
    }

    fn redrive_one(&mut self, key: Key, id: Id) -> Redrive {
        let Some(stored) = self.streams.get(&key).and_then(|it| it.entries.get(&id)) else {
            return Redrive::NotFound;
        };
        let Some(letter) = stored.letter.clone() else {
            return Redrive::NotADeadLetter;
        };
        let source = self.stream_mut(Key(key.0, letter.stream)).ok();
        let Some(group) = source.and_then(|it| it.groups.get_mut(letter.group)) else {
            return Redrive::GroupGone;
        };
        if group.pending.contains_key(&letter.id) {
            return Redrive::AlreadyPending;
        }
        group.pend(letter.id, None, 0, 0).redriven = Some(letter.clone());
        self.stream_mut(key).unwrap().delete(id, References::Keep);
        Redrive::Returned
    }
}
