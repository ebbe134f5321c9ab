//! Appends, and the IDs that they get.

use std::collections::HashMap;

use super::append_times::append_second;
use super::idempotency::{check_names, content_key, earlier_content_key, window_of};
use crate::error::{Error, Result};
use crate::format::{Counters, Effect, MAX_ENTRY_BYTES, Notice, PackedFields};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step, Stop};
use crate::state::{DbKey, SYSTEM_DATABASE};
use crate::types::time::{Millis, to_millis};
use crate::types::{AppendOptions, Appended, Id, LastIdOptions, Name, NewId};

/// An append that has passed its checks.
pub(in crate::ops) struct AppendPlan {
    /// The stream that had the key when the plan was made.
    existing: Option<u64>,
    pub id: Id,
    pub is_duplicate: bool,
    /// The producer and its key.
    pub idempotency: Option<(Name, Name)>,
    pub change: Change,
    pub bytes: usize,
}

/// What the caller knows of the stream that has a key, which saves a lookup.
#[derive(Clone, Copy)]
pub(in crate::ops) enum KnownStream {
    /// A prefetch has found this one by the key's hash, or the last append went to it.
    Likely(Option<u64>),
    /// This attempt has already appended to it.
    #[cfg(feature = "collections")]
    Sure(u64),
}

#[cfg(feature = "collections")]
impl KnownStream {
    #[inline]
    pub fn sure(self) -> Option<u64> {
        if let Self::Sure(number) = self { Some(number) } else { None }
    }
}

/// The appends to one stream that a batch has planned, and that the state does not show yet.
#[derive(Default)]
pub(in crate::ops) struct EarlierAppends {
    pub last_id: Id,
    /// What they add to the stream's size.
    pub bytes: u64,
    pub idempotency_keys: HashMap<(Name, Name), Id>,
}

impl Op<'_> {
    pub fn append(
        &mut self,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
    ) -> Step<Appended> {
        self.append_to(KnownStream::Likely(self.volatile.last_appended), key, options, fields)
    }

    #[inline(always)]
    pub(in crate::ops) fn append_to(
        &mut self,
        known: KnownStream,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
    ) -> Step<Appended> {
        self.check_entry(key, fields)?;
        let plan = self.plan_append_to(known, key, options, fields, None)?;
        self.admit_and_append(key, options, fields, plan)
    }

    /// Appends an entry whose size has been checked.
    #[inline]
    pub(in crate::ops) fn append_checked(
        &mut self,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
    ) -> Step<Appended> {
        let plan = self.plan_append(key, options, fields, None)?;
        self.admit_and_append(key, options, fields, plan)
    }

    #[inline(always)]
    fn admit_and_append(
        &mut self,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
        plan: AppendPlan,
    ) -> Step<Appended> {
        let trim_bytes = self.prefetch_for_append(&plan, options)?;
        self.admit(plan.change, plan.bytes + trim_bytes)?;
        self.apply_append(key, options, fields, plan.existing, plan)
    }

    /// Validates an append and chooses its ID. The caller checks the entry's size and the free
    /// space. `earlier` describes the appends to this stream that come before it in the same
    /// batch.
    #[inline(always)]
    pub(in crate::ops) fn plan_append(
        &mut self,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
        earlier: Option<&EarlierAppends>,
    ) -> Step<AppendPlan> {
        self.plan_append_to(KnownStream::Likely(None), key, options, fields, earlier)
    }

    #[inline(always)]
    fn plan_append_to(
        &mut self,
        known: KnownStream,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
        earlier: Option<&EarlierAppends>,
    ) -> Step<AppendPlan> {
        let idempotency = idempotency_of(options, fields)?;
        let existing = match known {
            #[cfg(feature = "collections")]
            KnownStream::Sure(number) => Some(number),
            _ if options.existing_only && earlier.is_none() => Some(self.require_stream(key)?),
            KnownStream::Likely(likely) => self.find_likely_stream(key, likely)?,
        };
        let stream = existing.map(|number| &self.state[number]);
        if let Some(names @ (producer, token)) = &idempotency
            && let Some(id) = (stream.and_then(|it| it.idempotency_keys.get(producer, token)))
                .or_else(|| earlier?.idempotency_keys.get(names).copied())
                .or_else(|| {
                    let keys = &stream.filter(|_| is_keyed_by_content(options))?.idempotency_keys;
                    let keys = Some(keys).filter(|it| it.may_have_inherited(producer))?;
                    keys.get(producer, &earlier_content_key(fields))
                })
        {
            let (change, bytes) = (Change::Small, 0);
            return Ok(AppendPlan { existing, id, is_duplicate: true, idempotency, change, bytes });
        }

        let last_id = earlier.map(|it| it.last_id).or(stream.map(|it| it.counters.last_id));
        let id = next_id(options.id, last_id.unwrap_or(Id::MIN), self.now)?;
        match earlier {
            Some(earlier) => self.check_quota_after(key, stream, earlier.bytes)?,
            None => stream.map_or(Ok(()), |stream| self.check_quota(stream))?,
        }
        let mut bytes = fields.bytes() + key.name.len() + EFFECT_BYTES;
        bytes += idempotency.as_ref().map_or(0, |(producer, token)| producer.len() + token.len());
        let change = if options.uses_reserve { Change::Freeing } else { Change::Append };
        Ok(AppendPlan { existing, id, is_duplicate: false, idempotency, change, bytes })
    }

    /// Requests the blocks that the append's trim will need, and returns the size of the trim's
    /// effects.
    #[inline]
    pub(in crate::ops) fn prefetch_for_append(
        &mut self,
        plan: &AppendPlan,
        options: &AppendOptions,
    ) -> Step<usize> {
        match (plan.existing, options.trim) {
            (Some(stream), Some(trim)) if !plan.is_duplicate => {
                tolerate_damage(self.prefetch_for_trim(stream, trim, 1))
            }
            _ => Ok(0),
        }
    }

    /// Carries out a plan that has been admitted. `existing` is the stream that has the key now.
    #[inline(always)]
    pub(in crate::ops) fn apply_append(
        &mut self,
        key: &DbKey,
        options: &AppendOptions,
        fields: PackedFields,
        existing: Option<u64>,
        AppendPlan { id, is_duplicate, idempotency, .. }: AppendPlan,
    ) -> Step<Appended> {
        let stream = existing.map_or_else(|| self.create_stream(key), Ok)?;
        if is_duplicate {
            return self.repeat(stream, id);
        }
        self.volatile.last_appended = Some(stream);
        let counters = self.state[stream].counters;
        let appended_at =
            options.appended_at.map_or(self.now, |time| to_millis(time).min(self.now));
        let second = append_second(appended_at, counters.last_second, self.now);
        self.emit(Effect::Append { stream, ordinal: counters.end, id, second, fields })?;
        if let Some((producer, token)) = &idempotency {
            self.emit(Effect::PutIdempotencyKey { stream, producer, key: token, id })?;
            if is_keyed_by_content(options) {
                self.state.note_derived_key(stream, producer);
            }
        }
        self.count_changes(1);
        let trimmed = match options.trim {
            Some(trim) if self.may_trim(stream, trim) => {
                let trimmed = self.trim_stream(stream, trim);
                tolerate_damage(self.reader.expect_fetched(trimmed))?
            }
            _ => 0,
        };
        Ok(Appended { id, duplicate: false, trimmed })
    }

    #[inline]
    pub(in crate::ops) fn max_entry_bytes(&self) -> usize {
        if self.is_applier() { MAX_ENTRY_BYTES } else { self.services.max_entry_bytes }
    }

    #[inline]
    pub(in crate::ops) fn check_entry(&self, key: &DbKey, fields: PackedFields) -> Result<()> {
        // The system database always allows entries of 1 MiB, so that a low limit meant for
        // users' entries does not stop a program from storing its own records.
        let floor = if key.database == SYSTEM_DATABASE { 1 << 20 } else { 0 };
        let (bytes, limit) = (fields.bytes(), self.max_entry_bytes().max(floor));
        match fields.count {
            0 => Err(Error::InvalidArgument("an entry needs at least one field")),
            _ if bytes > limit => Err(Error::EntryTooLarge { bytes, limit }),
            _ => Ok(()),
        }
    }

    pub(in crate::ops) fn repeat(&mut self, stream: u64, id: Id) -> Step<Appended> {
        let old = self.state[stream].counters;
        self.emit(Effect::SetCounters {
            stream,
            counters: Counters { duplicates: old.duplicates + 1, ..old },
        })?;
        self.emit_notice(stream, Notice::Duplicate { id })?;
        Ok(Appended { id, duplicate: true, trimmed: 0 })
    }

    /// Creates a stream with a key that is free.
    pub(in crate::ops) fn create_stream(&mut self, key: &DbKey) -> Step<u64> {
        let (stream, settings) = (self.state.next_object, &self.volatile.settings);
        let window = window_of(settings.idempotency_duration, settings.idempotency_keys)?;
        self.emit(Effect::CreateStream { stream, database: key.database, key: &key.name, window })?;
        Ok(stream)
    }

    pub fn set_last_id(&mut self, key: &DbKey, id: Id, options: &LastIdOptions) -> Step<()> {
        let number = self.require_stream(key)?;
        let stream = &self.state[number];
        let old = stream.counters;
        let max_deleted =
            options.max_deleted.filter(|id| *id != Id::MIN).unwrap_or(old.max_deleted);
        if id < max_deleted.max(old.max_deleted) {
            return Err(Error::BelowMaxDeleted.into());
        }
        if self.reader.has_entry_above(stream, id)? {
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
        self.count_changes(1);
        self.emit_notice(number, Notice::LastIdSet)
    }
}

/// The producer and its key.
#[inline(always)]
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

fn is_keyed_by_content(options: &AppendOptions) -> bool {
    matches!(options.idempotency, Some((_, None)))
}

#[inline]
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

/// Ignores an error from an append's trim. An unreadable old block may prevent the trim, but it
/// must not make the append fail.
fn tolerate_damage<T: Default>(step: Step<T>) -> Step<T> {
    match step {
        Err(Stop::Refused(_)) => Ok(T::default()),
        step => step,
    }
}
