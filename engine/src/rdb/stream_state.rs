//! Decodes what follows a stream's entries: its counters, groups and idempotency keys.

use std::io::BufRead;

use super::error::{Parsed, Problem};
use super::input::Input;
use super::layout::tag;
use super::stream_nodes::Seen;
use crate::ops::verbatim::{
    ConsumerState, Counters, GroupState, Idempotency, IdempotencyRecord, Pending, StreamState,
};
use crate::types::Id;

/// The result means nothing if the input is skipping.
pub(super) fn read_state(
    input: &mut Input<impl BufRead>,
    tag: u8,
    seen: Seen,
) -> Parsed<StreamState> {
    let (len, last_id) = (input.number()?, input.id()?);
    if len != seen.count && !input.is_skipping {
        return Err(Problem::Malformed("a stream does not have as many entries as it says"));
    }
    let mut counters = Counters { last_id, max_deleted: Id::MIN, entries_added: len };
    if tag >= tag::STREAM_WITH_COUNTERS {
        let _first_id = input.id()?;
        (counters.max_deleted, counters.entries_added) = (input.id()?, input.number()?);
    }
    let mut groups = counted(input, |input| read_group(input, tag))?;
    if tag < tag::STREAM_WITH_COUNTERS {
        groups.iter_mut().for_each(|it| it.entries_read = estimate_read(it.cursor, last_id, seen));
    }
    if !sort_distinct(&mut groups, |group| &group.name) && !input.is_skipping {
        return Err(Problem::Malformed("two groups of a stream have one name"));
    }
    let has_idempotency = tag >= tag::STREAM_WITH_IDEMPOTENCY;
    let idempotency = has_idempotency.then(|| read_idempotency(input)).transpose()?;
    Ok(StreamState { counters, groups, idempotency })
}

/// Reads a count and as many items. The count is not trusted with an allocation.
fn counted<R: BufRead, T>(
    input: &mut Input<R>,
    mut read: impl FnMut(&mut Input<R>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    let mut items = Vec::new();
    for _ in 0..input.number()? {
        let item = read(input)?;
        if !input.is_skipping {
            items.push(item);
        }
    }
    Ok(items)
}

/// Says whether the keys were all different.
fn sort_distinct<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> &K) -> bool {
    items.sort_unstable_by(|one, other| key(one).cmp(key(other)));
    items.is_sorted_by(|one, next| key(one) < key(next))
}

/// Redis 6.2 kept no count of the entries read. This is what later releases make of its files.
fn estimate_read(cursor: Id, last_id: Id, seen: Seen) -> Option<u64> {
    match seen.bounds {
        None => Some(0),
        Some(_) if cursor == last_id => Some(seen.count),
        Some((first, _)) => (cursor <= first).then_some((cursor == first).into()),
    }
}

fn read_group(input: &mut Input<impl BufRead>, tag: u8) -> Parsed<GroupState> {
    let (name, cursor) = (input.name()?, input.id()?);
    let entries_read = (tag >= tag::STREAM_WITH_COUNTERS).then(|| input.number()).transpose()?;
    let entries_read = entries_read.filter(|read| i64::try_from(*read).is_ok());
    let mut pending = counted(input, |input| {
        let (id, delivered_at) = (input.raw_id()?, input.time()?.unwrap_or(0));
        Ok(Pending { id, owner: None, delivered_at, deliveries: input.number()? })
    })?;
    let mut is_sound = sort_distinct(&mut pending, |row| &row.id);

    let mut consumers = counted(input, |input| {
        let (name, seen) = (input.name()?, input.time()?.unwrap_or(0));
        let has_active_time = tag >= tag::STREAM_WITH_ACTIVE_TIMES;
        let active = if has_active_time { input.time()? } else { Some(seen) };
        for _ in 0..input.number()? {
            let id = input.raw_id()?;
            let found = pending.binary_search_by_key(&id, |row| row.id);
            is_sound &= found.is_ok_and(|at| pending[at].owner.replace(name.clone()).is_none());
        }
        Ok(ConsumerState { name, seen, active })
    })?;
    is_sound &= sort_distinct(&mut consumers, |consumer| &consumer.name);

    let has_releases = tag >= tag::STREAM_WITH_RELEASES;
    let released = if has_releases { counted(input, Input::raw_id)? } else { Vec::new() };
    if !is_sound && !input.is_skipping {
        return Err(Problem::Malformed("a group's consumers do not match its pending entries"));
    }
    put_released_last(&mut pending, released);
    Ok(GroupState { name, cursor, entries_read, consumers, pending })
}

/// Moves the rows without an owner to the end, in the order of `released`.
fn put_released_last(pending: &mut Vec<Pending>, released: Vec<Id>) {
    let mut places = Vec::from_iter(released.into_iter().zip(0_usize..));
    places.sort_unstable();
    let mut unowned = Vec::from_iter(pending.extract_if(.., |row| row.owner.is_none()));
    unowned.sort_by_cached_key(|row| {
        places.binary_search_by_key(&row.id, |(id, _)| *id).ok().map(|at| places[at].1)
    });
    pending.extend(unowned.into_iter().map(|row| Pending { delivered_at: 0, ..row }));
}

fn read_idempotency(input: &mut Input<impl BufRead>) -> Parsed<Idempotency> {
    let narrow = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
    let (seconds, keys_per_producer) = (narrow(input.number()?), narrow(input.number()?));
    let producers = counted(input, |input| {
        let producer = input.name()?;
        counted(input, |input| {
            let (key, id) = (input.name()?, input.id()?);
            Ok(IdempotencyRecord { producer: producer.clone(), key, id })
        })
    })?;
    let mut records = Vec::from_iter(producers.into_iter().flatten());
    records.sort_by(|one, other| one.producer.cmp(&other.producer));
    let (added, duplicates) = (input.number()?, input.number()?);
    Ok(Idempotency { seconds, keys_per_producer, records, added, duplicates })
}
