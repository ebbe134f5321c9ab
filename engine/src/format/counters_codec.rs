//! The effect that sets a stream's counters, to and from bytes. Every checkpoint writes one for
//! each stream that has changed, so the commonest case has a short form.

use super::codec::{Decoded, Decoder, Put, bounded};
use super::effect::Counters;
use crate::types::Id;

pub(super) const SET_COUNTERS: u8 = 19;
pub(super) const SET_PLAIN_COUNTERS: u8 = 28;

/// Those of a stream that has only been appended to.
fn plain(end: u64, last_id: Id, last_second: u64) -> Counters {
    Counters { end, last_id, last_second, entries_added: end, ..Counters::default() }
}

/// How many seconds an append time is after its ID's own, unless it is before. For a generated ID
/// that is 0 or 1.
pub(super) fn lag(id: Id, second: u64) -> Option<u64> {
    second.checked_sub(id.ms / 1000)
}

/// Reads a [`lag`], and returns the append time.
pub(super) fn decode_lag(id: Id, input: &mut Decoder) -> Decoded<u64> {
    bounded(id.ms / 1000 + input.quantity()?)
}

/// Returns the tag.
pub(super) fn encode_counters(counters: &Counters, out: &mut Vec<u8>) -> u8 {
    let &Counters { head, end, node_base, last_second, last_id, .. } = counters;
    if *counters == plain(end, last_id, last_second)
        && let Some(lag) = lag(last_id, last_second)
    {
        out.put_varints([end, last_id.ms, last_id.seq, lag]);
        return SET_PLAIN_COUNTERS;
    }
    out.put_varints([head, end, node_base, last_second]);
    out.put_id(last_id);
    out.put_id(counters.max_deleted);
    out.put_varints([counters.entries_added, counters.keys_added, counters.duplicates]);
    SET_COUNTERS
}

pub(super) fn decode_counters(tag: u8, input: &mut Decoder) -> Decoded<Counters> {
    if tag == SET_PLAIN_COUNTERS {
        let (end, last_id) = (input.quantity()?, input.id()?);
        return Ok(plain(end, last_id, decode_lag(last_id, input)?));
    }
    Ok(Counters {
        head: input.quantity()?,
        end: input.quantity()?,
        node_base: input.quantity()?,
        last_second: input.quantity()?,
        last_id: input.id()?,
        max_deleted: input.id()?,
        entries_added: input.varint()?,
        keys_added: input.quantity()?,
        duplicates: input.quantity()?,
    })
}
