//! Appends, and the IDs that they get.

use super::append_times::append_second;
use super::idempotency::{check_names, content_key, window_of};
use crate::error::{Error, Result};
use crate::format::{Counters, Effect, PackedFields};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step, Stop};
use crate::state::{DbKey, SYSTEM_DATABASE};
use crate::types::time::{Millis, to_millis};
use crate::types::{AppendOptions, Appended, EventKind, Id, LastIdOptions, Name, NewId};

impl Op<'_> {
    pub fn append(
        &mut self,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
    ) -> Step<Appended> {
        self.check_entry(key, fields)?;
        self.append_checked(key, options, fields)
    }

    /// Appends an entry whose size has been checked.
    #[inline]
    pub(in crate::ops) fn append_checked(
        &mut self,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
    ) -> Step<Appended> {
        let idempotency = idempotency_of(options, fields)?;
        let existing =
            if options.existing_only { Some(self.require(key)?) } else { self.find(key)? };
        let stream = existing.map(|number| &self.state[number]);
        if let (Some(stream), Some((producer, token))) = (stream, &idempotency)
            && let Some(id) = stream.idempotency_keys.get(producer, token)
        {
            return self.repeat(key, stream.number, id);
        }

        let counters = stream.map(|stream| stream.counters).unwrap_or_default();
        let id = next_id(options.id, counters.last_id, self.now)?;
        stream.map_or(Ok(()), |stream| self.check_quota(stream))?;
        let appended_at =
            options.appended_at.map_or(self.now, |time| to_millis(time).min(self.now));
        let second = append_second(appended_at, counters.last_second, self.now);
        let mut bytes = fields.bytes() + key.name.len() + EFFECT_BYTES;
        bytes += idempotency.as_ref().map_or(0, |(producer, token)| producer.len() + token.len());
        if let (Some(stream), Some(trim)) = (existing, options.trim) {
            bytes += tolerate_damage(self.prefetch_for_trim(stream, trim))?;
        }
        let change = if options.uses_reserve { Change::Freeing } else { Change::Append };
        self.admit(change, bytes)?;

        let stream = existing.map_or_else(|| self.create_stream(key), Ok)?;
        self.emit(Effect::Append { stream, ordinal: counters.end, id, second, fields })?;
        if let Some((producer, token)) = &idempotency {
            self.emit(Effect::PutIdempotencyKey { stream, producer, key: token, id })?;
        }
        self.touch(key);
        self.announce(key, 1, || EventKind::Appended { id });
        let trimmed = match options.trim {
            Some(trim) if self.may_trim(stream, trim) => {
                let trimmed = self.trim_stream(key, stream, trim, false);
                tolerate_damage(self.reader.expect_fetched(trimmed))?
            }
            _ => 0,
        };
        Ok(Appended { id, duplicate: false, trimmed })
    }

    fn check_entry(&self, key: &DbKey, fields: PackedFields) -> Result<()> {
        // A low limit on users' entries must not keep a program from its own records.
        let floor = if key.database == SYSTEM_DATABASE { 1 << 20 } else { 0 };
        let (bytes, limit) = (fields.bytes(), self.services.max_entry_bytes.max(floor));
        match fields.count {
            0 => Err(Error::InvalidArgument("an entry needs at least one field")),
            _ if bytes > limit => Err(Error::EntryTooLarge { bytes, limit }),
            _ => Ok(()),
        }
    }

    fn repeat(&mut self, key: &DbKey, stream: u64, id: Id) -> Step<Appended> {
        let old = self.state[stream].counters;
        self.admit(Change::Small, 0)?;
        self.emit(Effect::SetCounters {
            stream,
            counters: Counters { duplicates: old.duplicates + 1, ..old },
        })?;
        self.announce(key, 0, || EventKind::Duplicate { id });
        Ok(Appended { id, duplicate: true, trimmed: 0 })
    }

    /// Creates a stream with a key that is free.
    pub(in crate::ops) fn create_stream(&mut self, key: &DbKey) -> Step<u64> {
        let (stream, settings) = (self.state.next_stream, &self.volatile.settings);
        let window = window_of(settings.idempotency_duration, settings.idempotency_keys)?;
        self.emit(Effect::CreateStream { stream, database: key.database, key: &key.name, window })?;
        self.touch(key);
        self.announce(key, 0, || EventKind::Created);
        Ok(stream)
    }

    pub fn set_last_id(&mut self, key: &DbKey, id: Id, options: &LastIdOptions) -> Step<()> {
        let number = self.require(key)?;
        let stream = &self.state[number];
        let old = stream.counters;
        let max_deleted =
            options.max_deleted.filter(|id| *id != Id::MIN).unwrap_or(old.max_deleted);
        if id < max_deleted.max(old.max_deleted) {
            return Err(Error::BelowMaxDeleted.into());
        }
        if stream.count(self.reader.seek_after(stream, id)?..old.end) > 0 {
            return Err(Error::BelowNewestEntry.into());
        }
        if options.entries_added.is_some_and(|added| added < stream.len()) {
            return Err(Error::BelowLength.into());
        }
        self.admit(Change::Small, EFFECT_BYTES)?;
        if id < old.last_id {
            self.emit(Effect::Rewind { stream: number, end: old.end, id })?;
        }
        let entries_added = options.entries_added.unwrap_or(old.entries_added);
        let counters = Counters { last_id: id, max_deleted, entries_added, ..old };
        self.emit(Effect::SetCounters { stream: number, counters })?;
        self.announce(key, 1, || EventKind::LastIdSet);
        Ok(())
    }
}

/// The producer and its key.
#[inline]
fn idempotency_of(options: &AppendOptions, fields: PackedFields) -> Result<Option<(Name, Name)>> {
    let Some((producer, key)) = &options.idempotency else {
        return Ok(None);
    };
    if options.id != NewId::Auto {
        return Err(Error::InvalidArgument("an idempotent append needs a generated ID"));
    }
    let key = key.clone().unwrap_or_else(|| content_key(fields));
    check_names(producer, &key)?;
    Ok(Some((producer.clone(), key)))
}

fn next_id(wanted: NewId, last: Id, now: Millis) -> Result<Id> {
    let next = last.next().ok_or(Error::IdsExhausted)?;
    let id = match wanted {
        NewId::Auto => next.max(Id::new(now, 0)),
        NewId::AutoSequence(ms) if ms == next.ms => next,
        NewId::AutoSequence(ms) => Id::new(ms, 0),
        NewId::Exact(id) => id,
    };
    if id < next { Err(Error::IdTooSmall) } else { Ok(id) }
}

/// An old block that cannot be read holds an append's trim back, but not the append.
fn tolerate_damage<T: Default>(step: Step<T>) -> Step<T> {
    match step {
        Err(Stop::Refused(_)) => Ok(T::default()),
        step => step,
    }
}
