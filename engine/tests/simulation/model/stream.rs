//! A stream's entries, counters and idempotency keys.

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hasher;
use std::ops::Bound::Unbounded;
use std::ops::RangeBounds;
use std::sync::Arc;

use thalweg::{Deletion, ExpireIf, Id, NewId, References, Settings};

use super::Context;
use super::group::Group;
use super::retries::Letter;
use crate::op::{Append, IdRange, Millis, Name, StreamOp, StreamPolicy, Threshold, Trim};
use crate::reply::{Answer, Refusal, Reply, list};
use crate::search::Content;

const YEAR_2000: Millis = 946_684_800_000;

#[derive(Debug, Clone, Default)]
pub struct Stream {
    pub entries: BTreeMap<Id, Stored>,
    pub policy: StreamPolicy,
    last_second: u64,
    pub groups: BTreeMap<Name, Group>,
    pub last_id: Id,
    pub max_deleted: Id,
    pub entries_added: u64,
    pub expires_at: Option<Millis>,
    /// Seconds, and keys for each producer.
    window: (u64, u32),
    /// Each producer's keys, oldest first.
    remembered: BTreeMap<Name, VecDeque<(Token, Id)>>,
    keys_added: u64,
    pub(super) duplicates: u64,
}

#[derive(Debug, Clone)]
pub struct Stored {
    pub fields: Content,
    pub letter: Option<Arc<Letter>>,
    /// When it was appended, rounded up.
    pub second: u64,
    /// The same, or the lowest time that the clock has shown since. Its age counts from no earlier.
    pub appended_by: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token {
    Given(Name),
    Content(u64),
}

impl Stream {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            window: (settings.idempotency_duration.as_secs(), settings.idempotency_keys),
            ..Self::default()
        }
    }

    /// Makes it what its dump restores: policies are lost, and IDs stand in for append times.
    pub(super) fn restore(&mut self, now: Millis) {
        (self.policy, self.expires_at, self.last_second) = Default::default();
        for (id, entry) in &mut self.entries {
            let at = if id.ms < YEAR_2000 { now } else { id.ms.min(now) };
            self.last_second = self.last_second.max(at.div_ceil(1000));
            (entry.second, entry.appended_by) = (self.last_second, self.last_second * 1000);
        }
        self.groups.values_mut().for_each(Group::restore);
    }

    /// `source` stands for it up to its last ID. Append times never decrease along the result.
    pub(super) fn prepend(&mut self, source: &Self, now: Millis) {
        let own = std::mem::replace(&mut self.entries, source.entries.clone());
        self.last_second = source.last_second;
        for (id, mut entry) in own.into_iter().filter(|(id, _)| *id > source.last_id) {
            self.last_second = match self.last_second {
                future if future * 1000 > now + 2000 => now.div_ceil(1000),
                last => entry.second.max(last),
            };
            entry.second = self.last_second;
            entry.appended_by = entry.appended_by.min(entry.second * 1000);
            self.entries.insert(id, entry);
        }
        let uncounted = self.len().saturating_sub(self.entries_added);
        self.entries_added += uncounted;
        for group in self.groups.values_mut() {
            let unread = self.entries.keys().filter(|id| **id > group.cursor).count() as u64;
            let counts_up = (self.max_deleted..self.last_id).contains(&group.cursor);
            let read = |old| if counts_up { self.entries_added - unread } else { old + uncounted };
            group.entries_read = group.entries_read.map(read);
        }
    }

    pub fn len(&self) -> u64 {
        self.entries.len() as u64
    }

    pub fn entry(&self, id: Id) -> Option<Reply> {
        self.entries.get(&id).map(|it| Reply::Entry(id, it.fields.finish()))
    }

    pub(super) fn range(&self, range: IdRange, count: usize, from_end: bool) -> Reply {
        let found: Vec<_> = self.entries.iter().filter(|(id, _)| range.contains(*id)).collect();
        let skipped = if from_end { found.len().saturating_sub(count) } else { 0 };
        found.into_iter().skip(skipped).take(count).map(|(id, _)| self.entry(*id)).collect()
    }

    /// Answers the operations that change nothing.
    pub(super) fn look(&self, op: &StreamOp, now: Millis) -> Option<Reply> {
        match *op {
            StreamOp::Range { range, count, from_end } => Some(self.range(range, count, from_end)),
            StreamOp::Count(range) => {
                Some(self.entries.keys().filter(|id| range.contains(*id)).count().into())
            }
            StreamOp::Search(ref search) => Some(search.predict(self)),
            StreamOp::Describe => Some(self.describe(now)),
            _ => None,
        }
    }

    fn describe(&self, now: Millis) -> Reply {
        let entries = self.range((Unbounded, Unbounded), usize::MAX, false);
        let ends = list![entries.items().first().cloned(), entries.items().last().cloned()];
        let (seconds, keys) = self.window;
        list![
            list![self.len(), self.last_id, self.max_deleted, self.entries_added, self.expires_at],
            list![
                seconds,
                u64::from(keys),
                self.remembered.len(),
                self.remembered_keys(),
                self.keys_added,
                self.duplicates
            ],
            self.policy.describe(),
            ends,
            entries,
            Reply::from_iter(self.groups.keys().map(|name| self.describe_group(name, now))),
        ]
    }

    pub(super) fn change(
        &mut self,
        op: &StreamOp,
        now: Millis,
        context: &Context,
        policy: StreamPolicy,
    ) -> Answer {
        Ok(match *op {
            StreamOp::Append(ref append) => self.append(append, now, context, policy)?,
            StreamOp::Delete(ref ids, references) => {
                ids.iter().map(|id| self.delete(*id, references)).collect()
            }
            StreamOp::Trim(trim) => self.trim(trim, context).into(),
            StreamOp::SetLastId { id, entries_added, max_deleted } => {
                self.set_last_id(id, entries_added, max_deleted)?.into()
            }
            StreamOp::ConfigureIdempotency { seconds, keys } => {
                let window = (seconds.unwrap_or(self.window.0), keys.unwrap_or(self.window.1));
                if std::mem::replace(&mut self.window, window) != window {
                    self.remembered.clear();
                }
                Reply::Nil
            }
            StreamOp::RecordIdempotency { producer, key, id } => {
                self.entries.get(&id).ok_or(Refusal::NoSuchEntry)?;
                match self.recall(producer, Token::Given(key)) {
                    None => self.remember(producer, Token::Given(key), id),
                    Some(known) if known == id => {}
                    Some(_) => return Err(Refusal::IdempotencyConflict),
                }
                Reply::Nil
            }
            StreamOp::CreateGroup { name, start, entries_read, .. } => {
                if self.groups.contains_key(name) {
                    return Err(Refusal::GroupExists);
                }
                self.put_cursor(name, start, entries_read);
                Reply::Nil
            }
            StreamOp::Expire(at, condition) => {
                let old = self.expires_at;
                let holds = match condition {
                    ExpireIf::Unset => old.is_none(),
                    ExpireIf::Set => old.is_some(),
                    ExpireIf::Later => old.is_some_and(|old| at > old),
                    ExpireIf::Sooner => old.is_none_or(|old| at < old),
                    ExpireIf::SetAndSooner => old.is_some_and(|old| at < old),
                    _ => true,
                };
                if holds {
                    self.expires_at = Some(at);
                }
                holds.into()
            }
            StreamOp::SetPolicy(change) => {
                self.policy = change.map(|it| it.or(self.policy)).unwrap_or_default();
                Reply::Nil
            }
            StreamOp::Persist => self.expires_at.take().is_some().into(),
            StreamOp::Range { .. }
            | StreamOp::Count(_)
            | StreamOp::Search(_)
            | StreamOp::Describe => {
                unreachable!("it changes nothing")
            }
        })
    }

    fn append(
        &mut self,
        append: &Append,
        now: Millis,
        context: &Context,
        policy: StreamPolicy,
    ) -> Answer {
        let fields = append.fields.hasher();
        let digest = fields.finish();
        let token = append
            .idempotency
            .map(|(producer, key)| (producer, key.map_or(Token::Content(digest), Token::Given)));
        if let Some(id) = token.and_then(|(producer, token)| self.recall(producer, token)) {
            self.duplicates += 1;
            return Ok(list![id, true, 0_u64]);
        }
        let id = self.add(fields, append.id, append.appended_at.unwrap_or(now), now, policy)?;
        if let Some((producer, token)) = token {
            self.remember(producer, token, id);
        }
        Ok(list![id, false, append.trim.map_or(0, |trim| self.trim(trim, context))])
    }

    pub(super) fn add(
        &mut self,
        fields: Content,
        id: NewId,
        at: Millis,
        now: Millis,
        policy: StreamPolicy,
    ) -> Result<Id, Refusal> {
        let next = self.last_id.next().ok_or(Refusal::IdsExhausted)?;
        let id = match id {
            NewId::Exact(id) => id,
            NewId::AutoSequence(ms) if ms == next.ms => next,
            NewId::AutoSequence(ms) => Id::new(ms, 0),
            _ => next.max(Id::new(now, 0)),
        };
        if id <= self.last_id {
            return Err(Refusal::IdTooSmall);
        }
        if policy.refuses(self) {
            return Err(Refusal::QuotaReached);
        }
        let second = match self.last_second {
            future if future * 1000 > now + 2000 => now.div_ceil(1000),
            last => at.min(now).div_ceil(1000).max(last),
        };
        self.last_second = second;
        self.entries
            .insert(id, Stored { fields, letter: None, second, appended_by: second * 1000 });
        self.last_id = id;
        self.entries_added += 1;
        Ok(id)
    }

    fn is_needed(&self, id: Id) -> bool {
        self.groups.values().any(|group| group.cursor < id || group.pending.contains_key(&id))
    }

    fn drop_references(&mut self, id: Id) {
        self.groups.values_mut().for_each(|group| _ = group.pending.remove(&id));
    }

    pub(super) fn delete(&mut self, id: Id, references: References) -> Deletion {
        match references {
            References::Acked if self.is_needed(id) => return Deletion::Referenced,
            References::Delete => self.drop_references(id),
            _ => {}
        }
        if self.entries.remove(&id).is_none() {
            return Deletion::NotFound;
        }
        self.max_deleted = self.max_deleted.max(id);
        Deletion::Deleted
    }

    /// The entries that a trim may remove, oldest first.
    pub(super) fn removable(&self, references: References) -> Vec<Id> {
        let may_go = |id: &Id| references != References::Acked || !self.is_needed(*id);
        self.entries.keys().copied().filter(may_go).collect()
    }

    fn trim(&mut self, trim: Trim, context: &Context) -> u64 {
        let candidates = self.removable(trim.references).into_iter();
        let mut doomed: Vec<Id> = match trim.threshold {
            Threshold::MaxLen(len) => {
                candidates.take(self.len().saturating_sub(len) as usize).collect()
            }
            Threshold::MinId(min) => candidates.take_while(|id| *id < min).collect(),
        };
        if trim.approximate {
            let (node, trimmed) = (context.settings.node_entries, context.trimmed.unwrap_or(0));
            let limit = trim.limit.unwrap_or(if node == 0 { 10_000 } else { 100 * node });
            let most = limit.min(doomed.len() as u64);
            let least = if node == 0 { 0 } else { most.saturating_sub(node) };
            doomed.truncate(trimmed.clamp(least, most) as usize);
        }
        self.remove(&doomed, trim.references)
    }

    pub(super) fn remove(&mut self, doomed: &[Id], references: References) -> u64 {
        for id in doomed {
            self.entries.remove(id);
            if references == References::Delete {
                for group in self.groups.values_mut() {
                    if group.pending.get(id).is_some_and(|row| row.redriven.is_none()) {
                        group.pending.remove(id);
                    }
                }
            }
        }
        doomed.len() as u64
    }

    fn set_last_id(
        &mut self,
        id: Id,
        entries_added: Option<u64>,
        max_deleted: Option<Id>,
    ) -> Result<(), Refusal> {
        if id < self.max_deleted || Some(id) < max_deleted {
            return Err(Refusal::BelowMaxDeleted);
        }
        if Some(&id) < self.entries.keys().next_back() {
            return Err(Refusal::BelowNewestEntry);
        }
        if entries_added.is_some_and(|added| added < self.len()) {
            return Err(Refusal::BelowLength);
        }
        self.last_id = id;
        self.entries_added = entries_added.unwrap_or(self.entries_added);
        self.max_deleted = max_deleted.filter(|id| *id != Id::MIN).unwrap_or(self.max_deleted);
        Ok(())
    }

    fn recall(&self, producer: Name, token: Token) -> Option<Id> {
        self.remembered.get(producer)?.iter().find(|(known, _)| *known == token).map(|(_, id)| *id)
    }

    fn remember(&mut self, producer: Name, token: Token, id: Id) {
        let keys = self.remembered.entry(producer).or_default();
        keys.push_back((token, id));
        if keys.len() > self.window.1 as usize {
            keys.pop_front();
        }
        self.keys_added += 1;
    }

    pub(super) fn lift_key_limit(&mut self) {
        self.window.1 = u32::MAX;
    }

    pub fn remembered_keys(&self) -> u64 {
        self.remembered.values().map(|keys| keys.len() as u64).sum()
    }

    /// When the first idempotency key may be forgotten.
    pub fn forgetting_due(&self) -> Option<Millis> {
        let oldest =
            self.remembered.values().filter_map(|keys| keys.front()).map(|(_, id)| id.ms).min()?;
        Some(oldest.saturating_add(self.window.0 * 1000))
    }

    pub fn forget(&mut self, now: Millis) {
        let until = now - self.window.0 * 1000;
        for keys in self.remembered.values_mut() {
            while keys.pop_front_if(|(_, id)| id.ms <= until).is_some() {}
        }
        self.remembered.retain(|_, keys| !keys.is_empty());
    }
}
