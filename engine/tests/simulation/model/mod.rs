//! What a store should hold and answer, in plain maps. It knows nothing of files,
//! blocks or ordinals, and shares no code with the engine.

mod batch;
mod group;
mod policy;
mod stream;

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use thalweg::{GroupReadFrom, ReadFrom, Settings};

pub use self::policy::on;
pub use self::stream::Stream;
use crate::op::{GroupOp, GroupRead, Key, Millis, Name, Op, SYSTEM, StreamOp};
use crate::reply::{Answer, Refusal, Reply, list};

/// Cheap to clone, since a copy is kept for each commit that a crash could go back to.
#[derive(Debug, Clone, Default)]
pub struct Model {
    pub now: Millis,
    /// How far `now` has stepped ahead of the time by which things are removed for their age.
    pub clock_lead: Millis,
    pub streams: BTreeMap<Key, Arc<Stream>>,
}

/// What an operation depends on besides the state.
pub struct Context<'a> {
    pub settings: &'a Settings,
    /// How many entries the store says that it trimmed. An approximate trim has a
    /// choice, so the model checks the number and then follows it.
    pub trimmed: Option<u64>,
}

impl Model {
    /// Says whether a stream expired. The store may notice that later, but must never show one.
    pub fn set_time(&mut self, now: Millis) -> bool {
        let before = self.streams.len();
        if now < self.now {
            let entries =
                self.streams.values_mut().flat_map(|it| Arc::make_mut(it).entries.values_mut());
            entries.for_each(|entry| entry.appended_by = entry.appended_by.min(now));
        }
        self.now = now;
        self.streams.retain(|_, stream| stream.expires_at.is_none_or(|at| at >= now));
        self.streams.len() < before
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
        Ok(match *op {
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
            Op::Keys(database) => {
                let streams = || self.streams.iter().filter(|(key, _)| key.0 == database);
                let names: Reply = streams().map(|(key, _)| key.1).collect();
                let expiring = streams().filter(|(_, it)| it.expires_at.is_some()).count();
                list![names.clone(), names, streams().count(), expiring]
            }
            Op::Remove(database, ref names) => names
                .iter()
                .filter_map(|name| self.streams.remove(&Key(database, name)))
                .count()
                .into(),
            Op::Rename { from, to, replaces: true } => {
                self.rename(from, Key(from.0, to), true).map(drop)?.into()
            }
            Op::Rename { from, to, .. } => self.rename(from, Key(from.0, to), false)?.into(),
            Op::Move(from, database) => self.rename(from, Key(database, from.1), false)?.into(),
            Op::Clear(database) => {
                self.streams.retain(|key, _| key.0 != database);
                Reply::Nil
            }
            Op::ClearAll => {
                self.streams.retain(|key, _| key.0 == SYSTEM);
                Reply::Nil
            }
            Op::Swap(one, other) => {
                let swapped = |it| {
                    if it == one {
                        other
                    } else if it == other {
                        one
                    } else {
                        it
                    }
                };
                let streams = std::mem::take(&mut self.streams).into_iter();
                self.streams =
                    streams.map(|(key, stream)| (Key(swapped(key.0), key.1), stream)).collect();
                Reply::Nil
            }
        })
    }

    fn on_stream(&mut self, key: Key, op: &StreamOp, context: &Context) -> Answer {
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
            StreamOp::Range { .. } | StreamOp::Count(_) => return Ok(empty.look(op, now).unwrap()),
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

    fn rename(&mut self, from: Key, to: Key, replaces: bool) -> Result<bool, Refusal> {
        let stream = self.streams.get(&from).ok_or(Refusal::NoSuchStream)?.clone();
        let moves = from != to && (replaces || !self.streams.contains_key(&to));
        if moves {
            self.streams.remove(&from);
            self.streams.insert(to, stream);
        }
        Ok(moves)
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
