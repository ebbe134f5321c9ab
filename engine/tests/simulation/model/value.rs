//! Strings and collections, in the standard library's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use thalweg::collections::End;
use thalweg::{ExpireIf, KeyType};

use super::{Context, Model};
use crate::op::{Key, Millis, StreamOp};
use crate::reply::{Answer, Refusal, Reply};
use crate::values::{Expiry, ValueOp, element, score};

type Bytes = Vec<u8>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Value {
    pub contents: Contents,
    pub expires_at: Option<Millis>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Contents {
    String(Bytes),
    Hash(BTreeMap<Bytes, Bytes>),
    List(Vec<Bytes>),
    Set(BTreeSet<Bytes>),
    SortedSet(BTreeMap<Bytes, u32>),
}

impl Contents {
    pub fn empty(key_type: KeyType) -> Self {
        match key_type {
            KeyType::String => Self::String(Vec::new()),
            KeyType::Hash => Self::Hash(BTreeMap::new()),
            KeyType::List => Self::List(Vec::new()),
            KeyType::Set => Self::Set(BTreeSet::new()),
            _ => Self::SortedSet(BTreeMap::new()),
        }
    }
}

impl Value {
    pub fn key_type(&self) -> KeyType {
        match self.contents {
            Contents::String(_) => KeyType::String,
            Contents::Hash(_) => KeyType::Hash,
            Contents::List(_) => KeyType::List,
            Contents::Set(_) => KeyType::Set,
            Contents::SortedSet(_) => KeyType::SortedSet,
        }
    }

    pub fn len(&self) -> usize {
        match &self.contents {
            Contents::String(it) => it.len(),
            Contents::Hash(it) => it.len(),
            Contents::List(it) => it.len(),
            Contents::Set(it) => it.len(),
            Contents::SortedSet(it) => it.len(),
        }
    }
}

/// The type that an operation on one value is for.
pub fn type_for(op: &ValueOp) -> KeyType {
    use ValueOp::*;
    match op {
        Set { .. } | Increment(_) | Write(..) | RemoveString => KeyType::String,
        PutFields(..) | IncrementField(..) | RemoveFields(_) => KeyType::Hash,
        AddMembers(_) | RemoveMembers(_) => KeyType::Set,
        PutScores(..) | RemoveScored(_) | RemoveRanks(_) | PopScored(..) => KeyType::SortedSet,
        _ => KeyType::List,
    }
}

impl Model {
    pub(super) fn on_value(&mut self, key: Key, op: &ValueOp, context: &Context) -> Answer {
        let beside = |name| Key(key.0, name);
        let (now, old) = (self.now, self.values.get(&key).cloned());
        let is_stream = self.streams.contains_key(&key);
        Ok(match *op {
            ValueOp::Describe if is_stream => "a stream".into(),
            ValueOp::Describe => old.map_or(Reply::Nil, Reply::Value),
            ValueOp::Set { text, expiry, replaces } => {
                if !replaces {
                    self.typed(key, KeyType::String)?;
                }
                let expires_at = match expiry {
                    Expiry::Never => None,
                    Expiry::After(ms) => Some(now + ms),
                    Expiry::Keep if is_stream => self.streams[&key].expires_at,
                    Expiry::Keep => old.and_then(|it| it.expires_at),
                };
                self.store(key, Value { contents: Contents::String(text.bytes()), expires_at });
                Reply::Nil
            }
            ValueOp::RemoveString => {
                self.typed(key, KeyType::String).map(|_| self.remove(key))?.into()
            }
            ValueOp::Write(Some(_), text) if text.len == Some(0) => {
                self.typed(key, KeyType::String)?.len().into()
            }
            ValueOp::Pass(to) => {
                if self.typed(key, KeyType::List)?.len() == 0 {
                    return Ok(Reply::List(Vec::new()));
                }
                self.typed(beside(to), KeyType::List)?;
                // The push comes first, so a list of one element that passes it to itself stays.
                let Contents::List(list) = &old.unwrap().contents else { unreachable!() };
                let mut target = self.typed(beside(to), KeyType::List)?;
                if let Contents::List(target) = &mut target.contents {
                    target.push(list[0].clone());
                }
                self.store(beside(to), target);
                return self.on_value(key, &ValueOp::Pop(End::Front, 1), context);
            }
            ValueOp::SetElement(..) if old.is_none() && !is_stream => {
                return Err(Refusal::NoSuchKey);
            }
            ValueOp::StoreSorted(source) => {
                self.streams.get(&beside(source)).map_or(Ok(()), |_| Err(Refusal::WrongType))?;
                let mut list = match self.values.get(&beside(source)).map(|it| &it.contents) {
                    None => Vec::new(),
                    Some(Contents::List(list)) => list.clone(),
                    Some(Contents::Set(set)) => set.iter().cloned().collect(),
                    Some(Contents::SortedSet(set)) => set.keys().cloned().collect(),
                    Some(_) => return Err(Refusal::WrongType),
                };
                list.sort();
                self.store(key, Value { contents: Contents::List(list), expires_at: None }).into()
            }
            ValueOp::MoveMember(..) if !self.has(key) => false.into(),
            ValueOp::MoveMember(number, to) => {
                self.typed(beside(to), KeyType::Set)?;
                let source = self.typed(key, KeyType::Set)?.contents;
                let has = matches!(source, Contents::Set(it) if it.contains(&element(number)));
                if has && to != key.1 {
                    self.on_value(key, &ValueOp::RemoveMembers(number..number + 1), context)?;
                    self.on_value(beside(to), &ValueOp::AddMembers(number..number + 1), context)?;
                }
                has.into()
            }
            ValueOp::StoreUnion(names) => {
                let mut union = BTreeSet::new();
                for name in names {
                    if let Contents::Set(set) = self.typed(beside(name), KeyType::Set)?.contents {
                        union.extend(set);
                    }
                }
                self.store(key, Value { contents: Contents::Set(union), expires_at: None }).into()
            }
            ValueOp::StoreRanks(source, ref ranks) => {
                let source = self.typed(beside(source), KeyType::SortedSet)?;
                let Contents::SortedSet(set) = source.contents else { unreachable!() };
                let kept = in_rank_order(&set).into_iter().take(ranks.end).skip(ranks.start);
                let contents = Contents::SortedSet(kept.collect());
                self.store(key, Value { contents, expires_at: None }).into()
            }

            ValueOp::Expire(_)
            | ValueOp::Persist
            | ValueOp::Rename { .. }
            | ValueOp::Move(_)
            | ValueOp::Copy { .. }
            | ValueOp::Restore { .. }
                if !self.has(key) =>
            {
                return Err(Refusal::NoSuchKey);
            }
            ValueOp::Expire(at) if is_stream => {
                self.on_stream(key, &StreamOp::Expire(at, ExpireIf::Always), context)?
            }
            ValueOp::Persist if is_stream => self.on_stream(key, &StreamOp::Persist, context)?,
            ValueOp::Expire(at) if at <= now => self.remove(key).into(),
            ValueOp::Expire(at) => {
                *self.expiry(key) = Some(at);
                true.into()
            }
            ValueOp::Persist => self.expiry(key).take().is_some().into(),
            ValueOp::Rename { to, replaces } => {
                let has_moved = self.rename(key, beside(to), replaces);
                if replaces { Reply::Nil } else { has_moved.into() }
            }
            ValueOp::Move(database) => self.rename(key, Key(database, key.1), false).into(),
            ValueOp::Copy { to, replaces } => self.copy(key, to, replaces).into(),
            ValueOp::Restore { to, replaces } => self.restore(key, beside(to), replaces).into(),
            ValueOp::Prepend(source, _) => {
                let source = self.streams.remove(&beside(source)).unwrap();
                self.stream_mut(key)?.prepend(&source, now);
                Reply::Nil
            }
            _ => {
                let mut value = self.typed(key, type_for(op))?;
                let reply = change(&mut value.contents, op, old.is_some())?;
                self.store(key, value);
                reply
            }
        })
    }

    /// A copy of the key's value, or an empty one if the key is free.
    fn typed(&self, key: Key, wanted: KeyType) -> Result<Value, Refusal> {
        match self.values.get(&key) {
            Some(value) if value.key_type() == wanted => Ok(Value::clone(value)),
            None if !self.has(key) => {
                Ok(Value { contents: Contents::empty(wanted), expires_at: None })
            }
            _ => Err(Refusal::WrongType),
        }
    }

    /// Replaces whatever the key holds, and returns the value's length.
    fn store(&mut self, key: Key, value: Value) -> usize {
        let len = value.len();
        self.remove(key);
        if len > 0 || value.key_type() == KeyType::String {
            self.values.insert(key, Arc::new(value));
        }
        len
    }

    fn expiry(&mut self, key: Key) -> &mut Option<Millis> {
        &mut Arc::make_mut(self.values.get_mut(&key).unwrap()).expires_at
    }
}

fn in_rank_order(set: &BTreeMap<Bytes, u32>) -> Vec<(Bytes, u32)> {
    let mut members = Vec::from_iter(set.clone());
    members.sort_by_key(|(_, score)| *score);
    members
}

fn increment(text: &mut Bytes, exists: bool, by: i64) -> Answer {
    let number = str::from_utf8(text).ok().and_then(|it| it.parse::<i64>().ok());
    let number = number.filter(|it| it.to_string().as_bytes() == *text);
    let sum = if exists { number.ok_or(Refusal::NotANumber)? } else { 0 }.checked_add(by);
    let sum = sum.ok_or(Refusal::NotANumber)?;
    *text = sum.to_string().into_bytes();
    Ok(sum.into())
}

fn change(contents: &mut Contents, op: &ValueOp, exists: bool) -> Answer {
    use Contents::{Hash, List, Set, SortedSet, String};
    Ok(match (contents, op.clone()) {
        (String(string), ValueOp::Increment(by)) => increment(string, exists, by)?,
        (String(string), ValueOp::Write(offset, text)) => {
            let (offset, bytes) = (offset.unwrap_or(string.len()), text.bytes());
            string.resize(string.len().max(offset + bytes.len()), 0);
            string[offset..][..bytes.len()].copy_from_slice(&bytes);
            string.len().into()
        }

        (Hash(hash), ValueOp::PutFields(fields, text)) => {
            fields.filter(|it| hash.insert(element(*it), text.bytes()).is_none()).count().into()
        }
        (Hash(hash), ValueOp::IncrementField(field, by)) => {
            let exists = hash.contains_key(&element(field));
            increment(hash.entry(element(field)).or_default(), exists, by)?
        }
        (Hash(hash), ValueOp::RemoveFields(fields)) => {
            fields.filter_map(|it| hash.remove(&element(it))).count().into()
        }

        (List(list), ValueOp::Push(end, elements)) => {
            match end {
                End::Front => _ = list.splice(..0, elements.rev().map(element)),
                End::Back => list.extend(elements.map(element)),
            }
            list.len().into()
        }
        (List(list), ValueOp::Pop(End::Front, count)) => {
            list.drain(..count.min(list.len())).map(Reply::Bytes).collect()
        }
        (List(list), ValueOp::Pop(End::Back, count)) => {
            list.drain(list.len().saturating_sub(count)..).rev().map(Reply::Bytes).collect()
        }
        (List(list), ValueOp::SetElement(index, number)) => {
            list.get_mut(index).map(|it| *it = element(number)).is_some().into()
        }
        (List(list), ValueOp::Insert { pivot, element: number }) => {
            let index = list.iter().position(|it| *it == element(pivot));
            index.inspect(|index| list.insert(*index, element(number))).is_some().into()
        }
        (List(list), ValueOp::RemoveEqual(number)) => {
            let removed = element(number);
            list.extract_if(.., |it| *it == removed).count().into()
        }
        (List(list), ValueOp::Trim(kept)) => {
            *list = list.drain(..).take(kept.end).skip(kept.start).collect();
            Reply::Nil
        }

        (Set(set), ValueOp::AddMembers(it)) => {
            it.filter(|it| set.insert(element(*it))).count().into()
        }
        (Set(set), ValueOp::RemoveMembers(it)) => {
            it.filter(|it| set.remove(&element(*it))).count().into()
        }

        (SortedSet(set), ValueOp::PutScores(members, factor)) => members
            .filter(|it| set.insert(element(*it), score(*it, factor)).is_none())
            .count()
            .into(),
        (SortedSet(set), ValueOp::RemoveScored(members)) => {
            members.filter_map(|it| set.remove(&element(it))).count().into()
        }
        (SortedSet(set), ValueOp::RemoveRanks(ranks)) => {
            let removed = in_rank_order(set).into_iter().take(ranks.end).skip(ranks.start);
            removed.filter_map(|(member, _)| set.remove(&member)).count().into()
        }
        (SortedSet(set), ValueOp::PopScored(end, count)) => {
            let mut members = in_rank_order(set);
            if end == End::Back {
                members.reverse();
            }
            let popped = members.into_iter().take(count).filter_map(|it| set.remove_entry(&it.0));
            popped.map(|(member, _)| Reply::Bytes(member)).collect()
        }
        _ => unreachable!("{op:?} is for another type"),
    })
}
