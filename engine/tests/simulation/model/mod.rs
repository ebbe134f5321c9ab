//! What a store should hold and answer, in plain maps. It knows nothing of files,
//! blocks or ordinals, and shares no code with the engine.

mod batch;
mod deliveries;
mod group;
mod policy;
mod retries;
mod stream;
mod value;

use std::collections::BTreeMap;
use std::mem;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use thalweg::{GroupReadFrom, ReadFrom, Settings};

pub use self::policy::on;
pub use self::stream::Stream;
pub use self::value::{Contents, Value, type_for};
use crate::op::{GroupOp, GroupRead, Key, Millis, Name, Op, SYSTEM, StreamOp};
use crate::reply::{Answer, Refusal, Reply, list};

/// Cheap to clone, since a copy is kept for each commit that a crash could go back to.
#[derive(Debug, Clone, Default)]
pub struct Model {
    pub now: Millis,
    /// How far `now` has stepped ahead of the time by which things are removed for their age.
    pub clock_lead: Millis,
    pub streams: BTreeMap<Key, Arc<Stream>>,
    pub values: BTreeMap<Key, Arc<Value>>,
    /// The dead letters that the store has just held back for lack of space. The model knows no
    /// sizes, so it is told, and each of these stops one attempt to send.
    pub held_letters: Vec<HeldLetter>,
}

/// A stream's name, a group's, and an ID.
pub type HeldLetter = (thalweg::Name, thalweg::Name, thalweg::Id);

/// What an operation depends on besides the state.
pub struct Context<'a> {
    pub settings: &'a Settings,
    /// How many entries the store says that it trimmed. An approximate trim has a
    /// choice, so the model checks the number and then follows it.
    pub trimmed: Option<u64>,
}

impl Model {
    /// Says whether a key expired. The store may notice that later, but must never show one.
    pub fn set_time(&mut self, now: Millis) -> bool {
        let before = self.keys().count();
        if now < self.now {
            let entries =
                self.streams.values_mut().flat_map(|it| Arc::make_mut(it).entries.values_mut());
            entries.for_each(|entry| entry.appended_by = entry.appended_by.min(now));
        }
        self.now = now;
        self.streams.retain(|_, stream| stream.expires_at.is_none_or(|at| at >= now));
        self.values.retain(|_, value| value.expires_at.is_none_or(|at| at >= now));
        self.keys().count() < before
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        self.streams.keys().chain(self.values.keys())
    }

    fn has(&self, key: Key) -> bool {
        self.streams.contains_key(&key) || self.values.contains_key(&key)
    }

    fn remove(&mut self, key: Key) -> bool {
        self.streams.remove(&key).is_some() || self.values.remove(&key).is_some()
    }

    fn refuse_value(&self, key: Key) -> Result<(), Refusal> {
        if self.values.contains_key(&key) { Err(Refusal::WrongType) } else { Ok(()) }
    }

    pub fn believed_now(&self) -> Millis {
        self.now - self.clock_lead
    }

    /// No consumer has been idle since before the store was opened, or the clock stepped.
    pub fn restart_idle_times(&mut self) {
        let now = self.believed_now();
        let groups = self.streams.values_mut().flat_map(|it| Arc::make_mut(it).groups.values_mut());
        groups.flat_map(|it| it.seen.values_mut()).for_each(|seen| *seen = now);
    }

    pub fn stream_mut(&mut self, key: Key) -> Result<&mut Stream, Refusal> {
        self.streams.get_mut(&key).map(Arc::make_mut).ok_or(Refusal::NoSuchStream)
    }

    pub fn apply(&mut self, op: &Op, context: &Context) -> Answer {
        let now = self.now;
        match *op {
            Op::Group(key, ..)
            | Op::Redrive(key, _)
            | Op::Rename { from: key, .. }
            | Op::Move(key, _) => {
                self.refuse_value(key)?;
            }
            Op::Read { database, ref streams, .. } => {
                streams.iter().try_for_each(|(name, _)| self.refuse_value(Key(database, name)))?;
            }
            _ => {}
        }
        Ok(match *op {
            Op::Value(key, ref op) => return self.on_value(key, op, context),
            Op::Stream(key, ref op) => return self.on_stream(key, op, context),
            Op::Group(key, name, GroupOp::Destroy) => {
                self.stream_mut(key)?.groups.remove(name).ok_or(Refusal::NoSuchGroup)?;
                Reply::Nil
            }
            Op::Group(key, name, GroupOp::SetPolicy(change)) => {
                let group = self.stream_mut(key)?.groups.get_mut(name);
                let own = &mut group.ok_or(Refusal::NoSuchGroup)?.policy;
                if change
                    .and_then(|it| it.dead_letter)
                    .is_some_and(|(most, target)| most > 0 && target == key.1)
                {
                    return Err(Refusal::OwnTarget);
                }
                *own = change.map(|it| it.or(*own)).unwrap_or_default();
                Reply::Nil
            }
            Op::Group(key, name, ref op) => {
                self.streams.get(&key).ok_or(Refusal::NoSuchStream)?;
                self.with_outbox(key, name, context.settings, |stream, outbox| {
                    stream.on_group(name, op, now, outbox)
                })?
            }
            Op::Read { database, ref streams, count } => self.read(database, streams, count),
            Op::ReadGroup(ref read) => self.read_group(read, context.settings)?,
            Op::Batch(ref steps) => self.batch(steps, context)?,
            Op::Redrive(key, ref letters) => self.redrive(key, letters),
            Op::Keys(database) => {
                let streams = self.streams.iter().map(|(key, it)| (key, it.expires_at));
                let values = self.values.iter().map(|(key, it)| (key, it.expires_at));
                let keys = streams.chain(values).filter(|(key, _)| key.0 == database);
                let keys = BTreeMap::from_iter(keys);
                let names: Reply = keys.keys().map(|key| key.1).collect();
                let streams = self.streams.keys().filter(|key| key.0 == database).count();
                list![names.clone(), names, streams, keys.len(), keys.values().flatten().count()]
            }
            Op::Remove(database, ref names) => {
                names.iter().filter(|name| self.remove(Key(database, name))).count().into()
            }
            Op::Rename { from, .. } | Op::Move(from, _) if !self.has(from) => {
                return Err(Refusal::NoSuchStream);
            }
            Op::Rename { from, to, replaces } => {
                let has_moved = self.rename(from, Key(from.0, to), replaces);
                if replaces { Reply::Nil } else { has_moved.into() }
            }
            Op::Move(from, database) => self.rename(from, Key(database, from.1), false).into(),
            Op::Clear(database) => self.renumber(|it| Some(it).filter(|it| *it != database)),
            Op::ClearAll => self.renumber(|it| Some(it).filter(|it| *it == SYSTEM)),
            Op::Swap(one, other) => self.renumber(|it| {
                Some(if it == one {
                    other
                } else if it == other {
                    one
                } else {
                    it
                })
            }),
        })
    }

    fn on_stream(&mut self, key: Key, op: &StreamOp, context: &Context) -> Answer {
        self.refuse_value(key)?;
        let (now, policy) = (self.now, self.policy(key, context.settings));
        if let Some(stream) = self.streams.get(&key)
            && let Some(reply) = stream.look(op, now)
        {
            return Ok(reply);
        }
        if let Ok(stream) = self.stream_mut(key) {
            let answer = stream.change(op, now, context, policy);
            if matches!(op, StreamOp::Expire(at, _) if *at <= now) && answer == Ok(true.into()) {
                self.streams.remove(&key);
            }
            return answer;
        }
        let mut empty = Stream::new(context.settings);
        let creates = match op {
            StreamOp::Append(append) => !append.existing_only,
            StreamOp::CreateGroup { existing_only, .. } => !existing_only,
            StreamOp::Range { .. } | StreamOp::Count(_) | StreamOp::Search(_) => {
                return Ok(empty.look(op, now).unwrap());
            }
            StreamOp::Delete(..) | StreamOp::Trim(_) => {
                return empty.change(op, now, context, policy);
            }
            _ => false,
        };
        if !creates {
            return Err(Refusal::NoSuchStream);
        }
        let reply = empty.change(op, now, context, policy)?;
        self.streams.insert(key, Arc::new(empty));
        Ok(reply)
    }

    /// A dump has no expiry time.
    fn restore(&mut self, from: Key, to: Key, replaces: bool) -> bool {
        let restores = if from == to { replaces } else { self.copy(from, to, replaces) };
        if restores {
            if let Some(stream) = self.streams.get_mut(&to) {
                Arc::make_mut(stream).restore(self.now);
            }
            if let Some(value) = self.values.get_mut(&to) {
                Arc::make_mut(value).expires_at = None;
            }
        }
        restores
    }

    fn copy(&mut self, from: Key, to: Key, replaces: bool) -> bool {
        let copies = from != to && (replaces || !self.has(to));
        if copies {
            self.remove(to);
            self.streams.extend(self.streams.get(&from).cloned().map(|it| (to, it)));
            self.values.extend(self.values.get(&from).cloned().map(|it| (to, it)));
        }
        copies
    }

    fn rename(&mut self, from: Key, to: Key, replaces: bool) -> bool {
        self.copy(from, to, replaces) && self.remove(from)
    }

    /// Moves each database's keys to another, or removes them.
    fn renumber(&mut self, target: impl Fn(usize) -> Option<usize>) -> Reply {
        let moved = |key: Key| Some(Key(target(key.0)?, key.1));
        let (streams, values) = (mem::take(&mut self.streams), mem::take(&mut self.values));
        self.streams.extend(streams.into_iter().filter_map(|(key, it)| Some((moved(key)?, it))));
        self.values.extend(values.into_iter().filter_map(|(key, it)| Some((moved(key)?, it))));
        Reply::Nil
    }

    fn read(&self, database: usize, streams: &[(Name, ReadFrom)], count: usize) -> Reply {
        let read = |(place, (name, from)): (usize, &(Name, ReadFrom))| {
            let stream = self.streams.get(&Key(database, name))?;
            let entries = match *from {
                ReadFrom::After(id) => stream.range((Excluded(id), Unbounded), count, false),
                ReadFrom::Newest => stream.range((Unbounded, Unbounded), 1, true),
                _ => return None,
            };
            (!entries.items().is_empty()).then(|| list![place, entries])
        };
        streams.iter().enumerate().filter_map(read).collect()
    }

    fn read_group(&mut self, read: &GroupRead, settings: &Settings) -> Answer {
        for (name, _) in &read.streams {
            self.refuse_value(Key(read.database, name))?;
            let stream =
                self.streams.get(&Key(read.database, name)).ok_or(Refusal::NoSuchStream)?;
            stream.groups.get(read.group).ok_or(Refusal::NoSuchGroup)?;
        }
        let (now, mut claim, mut found) = (self.now, read.claim, Vec::new());
        for (place, &(name, from)) in read.streams.iter().enumerate() {
            claim = claim.filter(|_| from == GroupReadFrom::New);
            let deliveries = self.with_outbox(
                Key(read.database, name),
                read.group,
                settings,
                |stream, outbox| stream.deliver(read, from, claim, now, outbox),
            );
            if !deliveries.is_empty() || from != GroupReadFrom::New {
                found.push(list![place, Reply::List(deliveries)]);
            }
        }
        Ok(Reply::List(found))
    }
}
