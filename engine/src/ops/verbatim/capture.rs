//! Reads a key out of the state. Entries and elements are copied only once the lock is released.

use super::checks::{MAX_DUMP_BYTES, TOO_LARGE};
use super::model::{
    ConsumerState, Counters, Dump, GroupState, Idempotency, IdempotencyRecord, Pending,
    RECORD_BYTES, StreamState,
};
use super::page::{ENTRY_BYTES, Page};
use super::value::{Items, Value};
use crate::error::Result;
use crate::ops::exec::{Found, Op, Step};
use crate::state::{self, DbKey, Group, Held, Stream};
use crate::storage::Entries;
use crate::types::Name;

/// A value as it was at one moment. It shares its memory with the state.
pub(crate) enum Captured {
    Short(Vec<u8>),
    Shared(state::Value),
}

/// A key of any type as it was at one moment.
pub(crate) enum CapturedKey {
    Value(Captured),
    Stream(Box<Entries>, StreamState),
}

impl Op<'_> {
    pub fn capture_value(&mut self, key: &DbKey) -> Step<Option<Captured>> {
        self.find_value(key, |held| Some(Captured::of(held)))
    }

    pub fn capture_state(&mut self, key: &DbKey) -> Step<StreamState> {
        let number = self.require_stream(key)?;
        Ok(StreamState::of(&self.state[number]))
    }

    /// Refuses a key that is plainly too large, before any work goes into it.
    pub fn capture(&mut self, key: &DbKey) -> Step<Option<CapturedKey>> {
        let Some(Found::Stream(number)) = self.find_key(key)? else {
            return match self.held(key) {
                Some(held) if held.bytes() > 2 * MAX_DUMP_BYTES => Err(TOO_LARGE.into()),
                held => Ok(held.map(|held| CapturedKey::Value(Captured::of(held)))),
            };
        };
        let (stream, most) = (&self.state[number], (MAX_DUMP_BYTES / RECORD_BYTES) as u64);
        if stream.len() > (MAX_DUMP_BYTES / ENTRY_BYTES) as u64
            || stream.record_count(most + 1) > most
        {
            return Err(TOO_LARGE.into());
        }
        let runs = self.reader.ranks(stream).first_runs(stream.ordinals(), usize::MAX)?;
        let state = StreamState::of(stream);
        Ok(Some(CapturedKey::Stream(Box::new(self.view(number, runs)), state)))
    }
}

impl CapturedKey {
    /// This may read the disk.
    pub fn into_dump(self) -> Result<Dump> {
        let dump = match self {
            Self::Value(value) => Dump::Value(value.into_value()),
            Self::Stream(entries, state) => {
                let mut page = Page::default();
                for entry in entries {
                    let entry = entry?;
                    page.push_packed(entry.id(), entry.packed());
                    if page.bytes() > MAX_DUMP_BYTES {
                        return Err(TOO_LARGE);
                    }
                }
                Dump::Stream(page, state)
            }
        };
        if dump.bytes() > MAX_DUMP_BYTES { Err(TOO_LARGE) } else { Ok(dump) }
    }
}

impl Captured {
    pub fn of(held: Held) -> Self {
        let short = || Self::Short(held.string().unwrap_or_default().to_vec());
        held.value.cloned().map_or_else(short, Self::Shared)
    }

    pub fn into_value(self) -> Value {
        match self {
            Self::Short(string) => Value::String(string),
            Self::Shared(state::Value::LongString(string)) => Value::String(string.to_vec()),
            Self::Shared(state::Value::List(list)) => Value::List(list.iter().collect()),
            Self::Shared(state::Value::Set(set)) => Value::Set(set.iter().map(|it| it.0).collect()),
            Self::Shared(state::Value::Hash(hash)) => {
                Value::Hash(hash.iter().flat_map(|(field, value)| [field, value]).collect())
            }
            Self::Shared(state::Value::SortedSet(set)) => {
                let mut items = Items::default();
                set.iter().for_each(|(member, score)| items.push_scored(member, score));
                Value::SortedSet(items)
            }
        }
    }
}

impl StreamState {
    pub(crate) fn of(stream: &Stream) -> Self {
        let counters = stream.counters;
        let records = stream.idempotency_keys.producers_after(None).flat_map(|(producer, keys)| {
            keys.iter().cloned().map(|(key, id)| IdempotencyRecord {
                producer: producer.clone(),
                key,
                id,
            })
        });
        Self {
            counters: Counters {
                last_id: counters.last_id,
                max_deleted: counters.max_deleted,
                entries_added: counters.entries_added,
            },
            groups: stream.groups.iter().map(|(name, group)| group_state(name, group)).collect(),
            idempotency: Some(Idempotency {
                seconds: stream.window.seconds,
                keys_per_producer: stream.window.keys_per_producer,
                records: records.collect(),
                added: counters.keys_added,
                duplicates: counters.duplicates,
            }),
        }
    }
}

fn group_state(name: &Name, group: &Group) -> GroupState {
    let mut released = Vec::from_iter(group.rows.iter().filter(|row| row.is_released()));
    released.sort_by_key(|row| (row.time, row.order));
    let rows = group.rows.iter().filter(|row| !row.is_released()).chain(released);
    let pending = rows.map(|row| Pending {
        id: row.id,
        owner: group.owner(&row).map(|consumer| consumer.name.clone()),
        delivered_at: row.delivered_at(),
        deliveries: row.deliveries,
    });
    let consumers = group.consumers().map(|it| ConsumerState {
        name: it.name.clone(),
        seen: it.seen,
        active: it.active,
    });
    GroupState {
        name: name.clone(),
        cursor: group.cursor,
        entries_read: group.entries_read,
        consumers: consumers.collect(),
        pending: pending.collect(),
    }
}
