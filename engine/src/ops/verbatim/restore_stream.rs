//! Restores a stream part by part, so that no operation grows with the size of the stream.

use std::slice;

use super::checks::check_name;
use super::model::{
    ConsumerState, Counters, GroupState, Idempotency, IdempotencyRecord, Pending, RECORD_BYTES,
    StreamState,
};
use super::page::Page;
use crate::error::{Error, Result};
use crate::format::{self, Effect};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step};
use crate::ops::groups::MAX_DELIVERIES;
use crate::ops::streams::append_second;
use crate::state::DbKey;
use crate::types::time::{EARLIEST_PLAUSIBLE, LATEST};
use crate::types::{Id, Name};

/// About the most that one part of a group or of the idempotency keys logs.
const PART_BYTES: usize = 256 << 10;
/// The log's decoder refuses counters from twice this, and these must have room to grow. A higher
/// one is lowered and not refused, or a stream that has grown past it could not be restored again.
const MAX_COUNTER: u64 = 1 << 59;

/// What one operation restores.
#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Entries(&'a Page),
    Counters(&'a Counters),
    /// Only the group itself, with its cursor.
    Group(&'a GroupState),
    Consumers(&'a Name, &'a [ConsumerState]),
    Pending(&'a Name, &'a [Pending]),
    /// Only the window. This forgets every record.
    Window(&'a Idempotency),
    /// Those of the records whose keys are not known.
    Records(&'a [IdempotencyRecord]),
    /// Only the counts, which the records have changed.
    IdempotencyCounts(&'a Idempotency),
}

impl<'a> Part<'a> {
    pub fn of_state(state: &'a StreamState) -> impl Iterator<Item = Self> {
        let groups = state.groups.iter().flat_map(Self::of_group);
        let idempotency = state.idempotency.iter().flat_map(Self::of_idempotency);
        [Self::Counters(&state.counters)].into_iter().chain(groups).chain(idempotency)
    }

    pub fn of_group(group: &'a GroupState) -> impl Iterator<Item = Self> {
        let name = &group.name;
        let consumers = runs(&group.consumers, |it| name.len() + it.bytes());
        let rows = runs(&group.pending, |it| name.len() + it.bytes());
        [Self::Group(group)]
            .into_iter()
            .chain(consumers.map(|run| Self::Consumers(name, run)))
            .chain(rows.map(|run| Self::Pending(name, run)))
    }

    pub fn of_idempotency(all: &'a Idempotency) -> impl Iterator<Item = Self> {
        let records = runs(&all.records, IdempotencyRecord::bytes).map(Self::Records);
        [Self::Window(all)].into_iter().chain(records).chain([Self::IdempotencyCounts(all)])
    }

    /// Checks what does not depend on the stream, and returns a bound on the effects' size.
    fn check(self) -> Result<usize> {
        let named = |name: &Name, bytes: usize| check_name(name).map(|()| bytes);
        match self {
            Self::Entries(page) => Ok(page.bytes()),
            Self::Counters(_) => Ok(2 * EFFECT_BYTES),
            Self::Group(group) => named(&group.name, group.name.len() + RECORD_BYTES),
            Self::Consumers(group, consumers) => {
                consumers.iter().map(|it| named(&it.name, group.len() + it.bytes())).sum()
            }
            Self::Pending(group, rows) => {
                // A row may have to create its owner.
                let owner = |row: &'a Pending| row.owner.as_ref().unwrap_or(group);
                rows.iter().map(|it| named(owner(it), 2 * (group.len() + it.bytes()))).sum()
            }
            Self::Window(all) | Self::IdempotencyCounts(all) => all.window().map(|_| EFFECT_BYTES),
            Self::Records(records) => {
                records.iter().map(|it| it.check().map(|()| it.bytes())).sum()
            }
        }
    }
}

/// Splits `items` into runs of about [`PART_BYTES`].
fn runs<T>(mut items: &[T], bytes: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let last = items.iter().position(|item| {
            total += bytes(item);
            total >= PART_BYTES
        });
        let run = items.split_off(..last.map_or(items.len(), |last| last + 1))?;
        (!run.is_empty()).then_some(run)
    })
}

impl Op<'_> {
    /// Creates the stream if the key is free, unless the part belongs to a group.
    pub fn restore_part(&mut self, key: &DbKey, part: Part) -> Step<()> {
        let (bytes, existing) = (part.check()?, self.find_stream(key)?);
        let stream = existing.map(|number| &self.state[number]);
        match (part, stream) {
            (Part::Entries(page), _) => {
                let last_id = stream.map_or(Id::MIN, |it| it.counters.last_id);
                page.check(last_id, self.max_entry_bytes())?;
            }
            (Part::Counters(new), Some(stream)) => {
                let old = stream.counters;
                if new.last_id < old.last_id && self.reader.has_entry_above(stream, new.last_id)? {
                    return Err(Error::BelowNewestEntry.into());
                }
                new.check(stream.len())?;
            }
            (Part::Consumers(group, _) | Part::Pending(group, _), _) => {
                self.require_group(key, group)?;
            }
            _ => {}
        }
        self.admit(Change::Append, key.name.len() + bytes)?;
        let stream = existing.map_or_else(|| self.create_stream(key), Ok)?;
        // A group's part may stop for its cursor's block. A new stream has none to stop for.
        self.emit_part(stream, part)?;
        self.count_changes(1);
        Ok(())
    }

    /// Remembers an idempotency key, even if it is known for another entry.
    pub fn restore_record(&mut self, key: &DbKey, record: &IdempotencyRecord) -> Step<()> {
        record.check()?;
        if let Some(stream) = self.find_stream(key)?
            && let known = &self.state[stream].idempotency_keys
            && known.get(&record.producer, &record.key).is_some_and(|id| id != record.id)
            && let Some(until) = known.forgotten_by(&record.producer, &record.key)
        {
            // The source can only have reused the key because its time was up, and then so was
            // that of every older key.
            self.admit(Change::Append, EFFECT_BYTES + record.bytes())?;
            self.emit(Effect::ExpireIdempotencyKeys { stream, until })?;
            return self.emit_part(stream, Part::Records(slice::from_ref(record)));
        }
        self.restore_part(key, Part::Records(slice::from_ref(record)))
    }

    /// Emits a part that has passed its checks.
    pub(super) fn emit_part(&mut self, stream: u64, part: Part) -> Step<()> {
        let old = self.state[stream].counters;
        match part {
            Part::Entries(page) => self.emit_entries(stream, page),
            Part::Counters(&Counters { last_id, max_deleted, entries_added }) => {
                if last_id < old.last_id {
                    self.emit(Effect::Rewind { stream, end: old.end, id: last_id })?;
                }
                let counters = format::Counters { last_id, max_deleted, entries_added, ..old };
                self.emit(Effect::SetCounters { stream, counters })
            }
            Part::Group(&GroupState { ref name, cursor, entries_read, .. }) => {
                let tally = Some(self.tally_at(stream, name, cursor)?);
                self.emit(Effect::PutGroup { stream, group: name, cursor, entries_read, tally })
            }
            Part::Consumers(group, consumers) => consumers.iter().try_for_each(|it| {
                let (seen, active) = (it.seen.min(LATEST), it.active.map(|at| at.min(LATEST)));
                self.emit(Effect::PutConsumer { stream, group, consumer: &it.name, seen, active })
            }),
            Part::Pending(group, rows) => self.emit_pending(stream, group, rows),
            Part::Window(all) => self.emit(Effect::SetWindow { stream, window: all.window()? }),
            Part::Records(records) => {
                records.iter().try_for_each(|&IdempotencyRecord { ref producer, ref key, id }| {
                    match self.state[stream].idempotency_keys.get(producer, key) {
                        Some(_) => Ok(()),
                        None => self.emit(Effect::PutIdempotencyKey { stream, producer, key, id }),
                    }
                })
            }
            Part::IdempotencyCounts(&Idempotency { added, duplicates, .. }) => {
                let [keys_added, duplicates] = [added, duplicates].map(|it| it.min(MAX_COUNTER));
                let counters = format::Counters { keys_added, duplicates, ..old };
                self.emit(Effect::SetCounters { stream, counters })
            }
        }
    }

    /// Retention by age goes by an entry's append time. Unless the page has that, the ID gives it.
    fn emit_entries(&mut self, stream: u64, page: &Page) -> Step<()> {
        let (old, now) = (self.state[stream].counters, self.now);
        let mut second = old.last_second;
        for ((ordinal, (id, fields)), known) in (old.end..).zip(page.packed()).zip(page.seconds()) {
            let by_id = if id.ms < EARLIEST_PLAUSIBLE { now } else { id.ms.min(now) };
            let appended_at = known.map_or(by_id, |it| it.saturating_mul(1000));
            second = append_second(appended_at, second, now);
            self.emit(Effect::Append { stream, ordinal, id, second, fields })?;
        }
        Ok(())
    }

    fn emit_pending(&mut self, stream: u64, group: &Name, rows: &[Pending]) -> Step<()> {
        let were_delivered_together = |one: &Pending, next: &Pending| {
            one.id < next.id
                && (one.delivered_at, one.deliveries) == (next.delivered_at, next.deliveries)
                && one.owner == next.owner
        };
        for run in rows.chunk_by(were_delivered_together) {
            let (known, owner) = (&self.state[stream].groups[group], run[0].owner.as_deref());
            let order = known.next_order;
            if let Some(consumer) = owner.filter(|name| known.consumer(name).is_none()) {
                let (seen, active) = (self.now, None);
                self.emit(Effect::PutConsumer { stream, group, consumer, seen, active })?;
            }
            self.emit(Effect::PutPending {
                stream,
                group,
                owner,
                time: owner.map_or(0, |_| run[0].delivered_at.min(LATEST)),
                deliveries: run[0].deliveries.min(MAX_DELIVERIES),
                order,
                ids: run.iter().map(|row| row.id).collect(),
                is_delivery: false,
            })?;
        }
        Ok(())
    }
}
