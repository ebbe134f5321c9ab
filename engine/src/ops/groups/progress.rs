//! A group's `entries-read` and `lag`, by Redis's rules.
//!
//! Redis has no ordinals, so it estimates both values from counters, and reports them as
//! unknown where a deletion makes the estimate unsafe. Clients expect the same answers,
//! including the unknown ones.

use crate::ops::exec::{Reader, Step};
use crate::state::{Group, Stream};
use crate::types::Id;

/// The new entries that a group read is about to deliver.
#[derive(Clone, Copy)]
pub(super) struct NewEntries {
    pub count: u64,
    pub first_ordinal: u64,
    pub first_id: Id,
    pub last_id: Id,
}

/// Where an ID lies relative to the stream's oldest entry.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Before,
    At,
    /// After the oldest entry. Also used when a deletion among the live entries means that no
    /// count can be derived from the place.
    After,
}

fn has_hole_ahead(stream: &Stream, cursor: Id) -> bool {
    stream.counters.max_deleted != Id::MIN && stream.counters.max_deleted >= cursor
}

/// How many entries were added up to `id`, in a stream that is not empty.
fn position(stream: &Stream, id: Id, place: Place) -> Option<u64> {
    let counters = &stream.counters;
    let removed = counters.entries_added.saturating_sub(stream.len());
    if (id != Id::MIN && id < counters.max_deleted) || id > counters.last_id {
        return None;
    }
    match place {
        _ if id == counters.last_id => Some(counters.entries_added),
        Place::Before => Some(removed),
        Place::At => Some(removed + 1),
        Place::After => None,
    }
}

/// The group's `entries-read` after it has been delivered `new`. Redis updates the value entry
/// by entry, but only the first and the last entry can change whether it is known.
pub(super) fn entries_read_after(stream: &Stream, group: &Group, new: NewEntries) -> Option<u64> {
    let is_oldest = new.first_ordinal == stream.counters.head;
    let after_first = match group.entries_read {
        Some(read) if !is_oldest && !has_hole_ahead(stream, group.cursor) => {
            Some(read.saturating_add(1))
        }
        _ if is_oldest && stream.counters.max_deleted < new.first_id => {
            position(stream, new.first_id, Place::At)
        }
        _ => position(stream, new.first_id, Place::After),
    };
    match after_first {
        _ if new.count == 1 => after_first,
        Some(read) if !has_hole_ahead(stream, new.first_id) => {
            Some(read.saturating_add(new.count - 1))
        }
        _ => position(stream, new.last_id, Place::After),
    }
}

/// `unread` is the ordinal after the group's cursor.
pub(super) fn lag(
    reader: &mut Reader,
    stream: &Stream,
    group: &Group,
    unread: u64,
) -> Step<Option<u64>> {
    if stream.len() == 0 {
        return Ok(Some(0));
    }
    let counters = &stream.counters;
    // Count first, to avoid reading the cursor's block where possible. It may be cold or
    // damaged.
    let is_cursor_oldest = reader.ranks(stream).count(counters.head..unread)? == 1
        && reader.locate(stream, group.cursor)? == Some(counters.head);
    let is_near_oldest = unread <= counters.head || is_cursor_oldest;
    let place =
        match is_near_oldest && reader.seek_after(stream, counters.max_deleted)? <= counters.head {
            true if is_cursor_oldest => Place::At,
            true => Place::Before,
            false => Place::After,
        };
    if place == Place::Before {
        return Ok(Some(stream.len()));
    }
    let counted = group.entries_read.filter(|_| !has_hole_ahead(stream, group.cursor));
    let read = counted.or_else(|| position(stream, group.cursor, place));
    Ok(read.map(|read| counters.entries_added.saturating_sub(read)))
}
