//! An entry of the Raft log.

use raft::eraftpb::{Entry, EntryType};

use super::membership::Membership;
use crate::format::{Decoded, Decoder, Malformed, Put};

/// What an entry means. It is read from the entry's type and context.
pub enum Payload {
    /// The entry with which a leader begins its term.
    Empty,
    /// The entry's data is numbered commits, as in a batch of the commit log.
    Commits {
        last_sequence: u64,
    },
    Membership(Membership),
}

impl Payload {
    pub fn of(entry: &Entry) -> Decoded<Self> {
        let mut context = Decoder::new(&entry.context);
        let payload = match entry.entry_type {
            EntryType::EntryNormal if entry.data.is_empty() => Self::Empty,
            EntryType::EntryNormal => Self::Commits { last_sequence: context.quantity()? },
            _ => Self::Membership(Membership::decode(&mut context)?),
        };
        context.finish().map(|()| payload)
    }
}

/// The context of an entry of commits.
pub fn commits_context(last_sequence: u64) -> Vec<u8> {
    let mut context = Vec::new();
    context.put_varint(last_sequence);
    context
}

pub fn encode_entry(entry: &Entry, out: &mut Vec<u8>) {
    let is_membership = entry.entry_type != EntryType::EntryNormal;
    out.put_varints([entry.index, entry.term, u64::from(is_membership)]);
    out.put_bytes(&entry.context);
    // A change of membership has data only for raft-rs, which reads it on the leader alone.
    out.put_bytes(if is_membership { &[] } else { &entry.data });
}

pub fn decode_entry(input: &mut Decoder) -> Decoded<Entry> {
    let entry = Entry {
        index: input.quantity()?,
        term: input.quantity()?,
        entry_type: if input.flag()? { EntryType::EntryConfChange } else { EntryType::EntryNormal },
        context: input.bytes()?.to_vec().into(),
        data: input.bytes()?.to_vec().into(),
        ..Entry::default()
    };
    if entry.index == 0 || entry.term == 0 {
        return Err(Malformed("an entry lacks an index or a term"));
    }
    Payload::of(&entry).map(|_| entry)
}
