//! Policies: which are in force, what they allow, and what they remove.

use std::hash::Hash;
use std::mem;
use std::sync::Arc;

use thalweg::{Id, NewId, References, Settings};

use super::retries::Letter;
use super::stream::Stored;
use super::{HeldLetter, Model, Stream};
use crate::op::{GroupPolicy, Key, Millis, Name, RULE, SYSTEM, StreamPolicy};
use crate::reply::{Reply, list};

impl StreamPolicy {
    pub fn or(self, other: Self) -> Self {
        Self {
            max_age: self.max_age.or(other.max_age),
            max_bytes: self.max_bytes.or(other.max_bytes),
            max_len: self.max_len.or(other.max_len),
            references: self.references.or(other.references),
            quota: self.quota.or(other.quota),
        }
    }

    pub(super) fn describe(self) -> Reply {
        let references = self.references.map(|it| it as u64);
        list![self.max_age, self.max_bytes, self.max_len, references, self.quota]
    }

    /// The only quotas used are one byte, and more than any stream reaches.
    pub(super) fn refuses(self, stream: &Stream) -> bool {
        self.quota == Some(1) && stream.len() > 0
    }
}

impl GroupPolicy {
    pub fn or(self, other: Self) -> Self {
        Self {
            dead_letter: self.dead_letter.or(other.dead_letter),
            consumer_idle: self.consumer_idle.or(other.consumer_idle),
            max_pending: self.max_pending.or(other.max_pending),
            ack_wait: self.ack_wait.or(other.ack_wait),
            backoff: self.backoff.or(other.backoff),
        }
    }

    pub(super) fn describe(self) -> Reply {
        let (most, target) = self.dead_letter.unzip();
        list![
            most,
            target.filter(|_| most > Some(0)),
            self.consumer_idle,
            self.max_pending,
            self.ack_wait,
            self.backoff.map(|(first, longest)| list![first, longest])
        ]
    }
}

pub fn on(limit: Option<u64>) -> Option<u64> {
    limit.filter(|limit| *limit > 0)
}

/// The rule's pattern matches the keys of one byte.
fn is_ruled(key: Key, settings: &Settings) -> bool {
    !settings.policies.is_empty() && key.0 != SYSTEM && key.1.len() == 1
}

/// A group's limits during one operation, with the stream that its dead letters go to.
pub struct Outbox {
    pub policy: GroupPolicy,
    key: Key,
    group: Name,
    pub now: Millis,
    /// A copy, with its policy; `None` if the group has no target that it may use.
    target: Option<(Key, Stream, StreamPolicy)>,
    held: Vec<HeldLetter>,
    has_sent: bool,
}

impl Outbox {
    pub fn limit(&self) -> Option<u64> {
        on(self.policy.dead_letter.map(|(most, _)| most))
    }

    pub fn is_spent(&self, deliveries: u64) -> bool {
        self.limit().is_some_and(|most| deliveries >= most)
    }

    /// Moves a live entry to the target, and says whether that took it.
    pub fn send(&mut self, source: &mut Stream, id: Id) -> bool {
        let Some((_, target, policy)) = &mut self.target else {
            return false;
        };
        let is_this = |it: &HeldLetter| it.0 == self.key.1 && it.1 == self.group && it.2 == id;
        if let Some(at) = self.held.iter().position(is_this) {
            self.held.remove(at);
            return false;
        }
        let original = source.stored(self.group, id).unwrap().clone();
        let pending = &mut source.groups.get_mut(self.group).unwrap().pending;
        let (owner, deliveries) =
            pending.get(&id).map_or((None, 0), |it| (it.owner, it.deliveries));
        let mut fields = original.fields.clone();
        for (name, value) in [
            ("dead-letter-stream", self.key.1),
            ("dead-letter-id", &id.to_string()),
            ("dead-letter-group", self.group),
            ("dead-letter-consumer", owner.unwrap_or("")),
            ("dead-letter-deliveries", &deliveries.to_string()),
        ] {
            (name.as_bytes(), value.as_bytes()).hash(&mut fields);
        }
        let Ok(added) = target.add(fields, NewId::Auto, self.now, self.now, *policy) else {
            return false;
        };
        let letter = Letter { stream: self.key.1, group: self.group, id, original };
        target.entries.get_mut(&added).unwrap().letter = Some(Arc::new(letter));
        pending.remove(&id);
        self.has_sent = true;
        true
    }

    /// Returns the IDs that were moved and those that were held, each only once.
    pub fn send_all(&mut self, source: &mut Stream, spent: Vec<Id>) -> (Vec<Id>, Vec<Id>) {
        let (mut sent, mut held) = (Vec::new(), Vec::new());
        for id in spent {
            if !sent.contains(&id) && !held.contains(&id) {
                if self.send(source, id) { sent.push(id) } else { held.push(id) }
            }
        }
        held.sort();
        (sent, held)
    }
}

impl Model {
    pub fn policy(&self, key: Key, settings: &Settings) -> StreamPolicy {
        let own = self.streams.get(&key).map(|it| it.policy).unwrap_or_default();
        if is_ruled(key, settings) { own.or(RULE.0) } else { own }
    }

    pub fn group_policy(&self, key: Key, group: Name, settings: &Settings) -> GroupPolicy {
        let group = self.streams.get(&key).and_then(|it| it.groups.get(group));
        let own = group.map(|it| it.policy).unwrap_or_default();
        let dead_letter = RULE.1.dead_letter.filter(|(_, target)| *target != key.1);
        if is_ruled(key, settings) { own.or(GroupPolicy { dead_letter, ..RULE.1 }) } else { own }
    }

    pub fn hold_all_letters(&mut self) {
        for (key, stream) in &self.streams {
            for (&name, group) in &stream.groups {
                let (stream, name) = (thalweg::Name::new(key.1), thalweg::Name::new(name));
                let held = group.pending.keys().map(|id| (stream.clone(), name.clone(), *id));
                self.held_letters.extend(held);
            }
        }
    }

    /// Runs `work` on a stream that exists, under the policy of one of its groups.
    pub fn with_outbox<T>(
        &mut self,
        key: Key,
        group: Name,
        settings: &Settings,
        work: impl FnOnce(&mut Stream, &mut Outbox) -> T,
    ) -> T {
        let policy = self.group_policy(key, group, settings);
        let target = policy.dead_letter.map(|(_, name)| Key(key.0, name));
        let target =
            target.filter(|it| *it != key && !self.values.contains_key(it)).map(|target| {
                let stream = self.streams.get(&target).map(|it| Stream::clone(it));
                (
                    target,
                    stream.unwrap_or_else(|| Stream::new(settings)),
                    self.policy(target, settings),
                )
            });
        let (now, held) = (self.now, mem::take(&mut self.held_letters));
        let mut outbox = Outbox { policy, key, group, now, target, held, has_sent: false };
        let result = work(self.stream_mut(key).unwrap(), &mut outbox);
        self.held_letters = outbox.held;
        if let Some((target, stream, _)) = outbox.target.filter(|_| outbox.has_sent) {
            self.streams.insert(target, Arc::new(stream));
        }
        result
    }

    /// How many entries retention removes from a stream, if `old` counts those that go by age.
    fn over_limits(
        &self,
        key: Key,
        settings: &Settings,
        old: impl FnOnce(Vec<&Stored>, Millis) -> usize,
    ) -> u64 {
        let (stream, policy) = (&self.streams[&key], self.policy(key, settings));
        let candidates = stream.removable(policy.references.unwrap_or_default());
        let entries = candidates.iter().map(|id| &stream.entries[id]).collect();
        let old = on(policy.max_age).map_or(0, |age| old(entries, age)) as u64;
        let excess = on(policy.max_len).map_or(0, |len| stream.len().saturating_sub(len));
        old.max(excess.min(candidates.len() as u64))
    }

    /// How many entries must be gone once `time` has passed. One with a time in the
    /// future must go with the next that is old.
    pub fn overdue(&self, key: Key, time: Millis, settings: &Settings) -> u64 {
        self.over_limits(key, settings, |mut entries, age| {
            let is_old = |it: &Stored| it.second * 1000 + age <= self.believed_now() + time;
            let is_future = |it: &Stored| it.second * 1000 > self.now + 2 * time + 2000;
            entries.truncate(entries.iter().take_while(|it| is_old(it) || is_future(it)).count());
            entries.iter().rposition(|it| is_old(it)).map_or(0, |last| last + 1)
        })
    }

    /// Follows a trim by retention, and says whether the policy allows it. The model
    /// knows no sizes, so a limit on them allows any that spares what groups need.
    pub fn retire(&mut self, key: Key, count: u64, settings: &Settings) -> bool {
        let policy = self.policy(key, settings);
        let references: References = policy.references.unwrap_or_default();
        let allowed = self.over_limits(key, settings, |entries, age| {
            entries.iter().take_while(|it| it.appended_by + age <= self.believed_now()).count()
        });
        let is_over = on(policy.max_bytes).is_some() || count <= allowed;
        let stream = self.stream_mut(key).unwrap();
        let mut doomed = stream.removable(references);
        doomed.truncate(count as usize);
        is_over && stream.remove(&doomed, references) == count
    }
}
