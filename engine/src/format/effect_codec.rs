//! Effects, to and from bytes: a tag, the object's number (0 if none), then the rest.

use super::codec::{Decoded, Decoder, Malformed, Put};
use super::counters_codec::{SET_COUNTERS, SET_PLAIN_COUNTERS, decode_counters, encode_counters};
use super::effect::{Effect, IdempotencyWindow, PendingRemoval};
use super::fields::PackedFields;
use super::key_removal::KeyRemoval;
use super::notice::Notice;
use super::place_codec::{PLACE_TAGS, decode_place, encode_place};
use super::tally::Tally;
use super::value_change::{VALUE_TAGS, ValueChange};
use super::verb::Verb;
use crate::types::{GroupPolicy, StreamPolicy};

const CREATE_STREAM: u8 = 1;
const DELETE_KEY: u8 = 2;
const RENAME: u8 = 3;
const CLEAR_DATABASE: u8 = 4;
const SWAP_DATABASES: u8 = 5;
const SET_EXPIRY: u8 = 6;
const EXPIRE_KEY: u8 = 7;
const REPLACE_KEY: u8 = 8;
const APPEND: u8 = 16;
const MOVE_HEAD: u8 = 17;
const ADD_TOMBSTONES: u8 = 18;
const REWIND: u8 = 20;
const ADD_TOMBSTONE_MAP: u8 = 25;
const SET_WINDOW: u8 = 32;
const PUT_IDEMPOTENCY_KEY: u8 = 33;
const EXPIRE_IDEMPOTENCY_KEYS: u8 = 34;
const TRIM_PAST_DEAD: u8 = 35;
const DELETE_PAST_DEAD: u8 = 36;
const FOLD: u8 = 37;
const PUT_TALLIED_GROUP: u8 = 47;
const PUT_GROUP: u8 = 48;
const REMOVE_GROUP: u8 = 49;
const PUT_CONSUMER: u8 = 50;
const REMOVE_CONSUMER: u8 = 51;
const PUT_PENDING: u8 = 52;
const REMOVE_PENDING: u8 = 53;
const DELIVER: u8 = 54;
const ACK: u8 = 55;
const DROP_PENDING: u8 = 56;
const DEAD_LETTER: u8 = 57;
/// A `PUT_PENDING` without its names, which are those of the last `PUT_PENDING`.
pub(super) const PUT_MORE_PENDING: u8 = 58;
/// The same, for the names of an earlier one.
pub(super) const RESUME_PENDING: u8 = 59;
const DROP_FROM_GROUPS: u8 = 60;
const KEEP_ENTRY: u8 = 61;
const SET_POLICY: u8 = 64;
const SET_GROUP_POLICY: u8 = 65;
const SET_RETRY_POLICY: u8 = 66;
const CHECKPOINT: u8 = 95;

/// The only kind of object.
const KIND_STREAM: u64 = 1;

impl<'a> Effect<'a> {
    pub fn encode(&self, out: &mut Vec<u8>) {
        self.encode_after(None, out);
    }

    /// Leaves out the [`PendingNames`] if an earlier effect of the same commit or frame spelled
    /// them out. `named_ago` counts the effects that have spelled out such names since.
    pub fn encode_after(&self, named_ago: Option<usize>, out: &mut Vec<u8>) {
        let tag_at = out.len();
        out.push(0);
        out.put_varint(self.object().unwrap_or(0));
        out[tag_at] = self.encode_body(named_ago, out);
    }

    /// The names that later effects may refer to.
    #[inline]
    pub(super) fn pending_names(&self) -> Option<PendingNames<'a>> {
        match *self {
            Self::PutPending { group, owner, is_delivery: false, .. } => {
                Some(PendingNames { group, owner })
            }
            _ => None,
        }
    }

    /// Returns the tag.
    fn encode_body(&self, named_ago: Option<usize>, out: &mut Vec<u8>) -> u8 {
        match *self {
            Self::CreateStream { database, key, window, .. } => {
                out.put_varints([KIND_STREAM, database.into()]);
                out.put_bytes(key);
                window.encode(out);
                CREATE_STREAM
            }
            Self::RemoveKey { cause, .. } => match cause {
                KeyRemoval::Deleted => DELETE_KEY,
                KeyRemoval::Expired => EXPIRE_KEY,
                KeyRemoval::Replaced => REPLACE_KEY,
            },
            Self::Rename { database, key, .. } => {
                out.put_varint(database.into());
                out.put_bytes(key);
                RENAME
            }
            Self::ClearDatabase { database } => {
                out.put_varint(database.into());
                CLEAR_DATABASE
            }
            Self::SwapDatabases { one, other } => {
                out.put_varints([one.into(), other.into()]);
                SWAP_DATABASES
            }
            Self::SetExpiry { at, .. } => {
                out.put_optional(at);
                SET_EXPIRY
            }
            Self::Append { ordinal, id, second, fields, .. } => {
                out.put_varints([ordinal, id.ms, id.seq, second]);
                fields.encode(out);
                APPEND
            }
            Self::MoveHead { head, .. } => {
                out.put_varint(head);
                MOVE_HEAD
            }
            Self::AdvanceHead { head, removed, is_trim, .. } => {
                out.put_varints([head, removed]);
                if is_trim { TRIM_PAST_DEAD } else { DELETE_PAST_DEAD }
            }
            Self::Fold { first, gaps, .. } => {
                out.put_varints([first, gaps]);
                FOLD
            }
            Self::AddTombstones { ref ordinals, .. } => {
                out.put_varints([ordinals.start, ordinals.end - ordinals.start]);
                ADD_TOMBSTONES
            }
            Self::SetCounters { ref counters, .. } => encode_counters(counters, out),
            Self::Rewind { end, id, .. } => {
                out.put_varints([end, id.ms, id.seq]);
                REWIND
            }
            Self::AddTombstoneMap { first, bits, .. } => {
                out.put_varint(first);
                out.put_bytes(bits);
                ADD_TOMBSTONE_MAP
            }
            Self::Place { ref span, location, .. } => encode_place(span, location, out),
            Self::SetWindow { window, .. } => {
                window.encode(out);
                SET_WINDOW
            }
            Self::PutIdempotencyKey { producer, key, id, .. } => {
                out.put_bytes(producer);
                out.put_bytes(key);
                out.put_id(id);
                PUT_IDEMPOTENCY_KEY
            }
            Self::ExpireIdempotencyKeys { until, .. } => {
                out.put_varint(until);
                EXPIRE_IDEMPOTENCY_KEYS
            }
            Self::PutGroup { group, cursor, entries_read, tally, .. } => {
                out.put_bytes(group);
                out.put_id(cursor);
                out.put_optional(entries_read);
                tally.inspect(|tally| tally.encode(out));
                if tally.is_some() { PUT_TALLIED_GROUP } else { PUT_GROUP }
            }
            Self::RemoveGroup { group, .. } => {
                out.put_bytes(group);
                REMOVE_GROUP
            }
            Self::PutConsumer { group, consumer, seen, active, .. } => {
                out.put_bytes(group);
                out.put_bytes(consumer);
                out.put_varint(seen);
                out.put_optional(active);
                PUT_CONSUMER
            }
            Self::RemoveConsumer { group, consumer, .. } => {
                out.put_bytes(group);
                out.put_bytes(consumer);
                REMOVE_CONSUMER
            }
            Self::PutPending {
                group,
                owner,
                time,
                deliveries,
                order,
                ref ids,
                is_delivery,
                ..
            } => {
                let tag = match named_ago.filter(|_| !is_delivery) {
                    None => {
                        out.put_bytes(group);
                        out.put_varint(owner.is_some().into());
                        owner.inspect(|owner| out.put_bytes(owner));
                        if is_delivery { DELIVER } else { PUT_PENDING }
                    }
                    Some(0) => PUT_MORE_PENDING,
                    Some(ago) => {
                        out.put_varint(ago as u64);
                        RESUME_PENDING
                    }
                };
                out.put_varints([time, deliveries, order]);
                out.put_counted_ids(ids);
                tag
            }
            Self::RemovePending { group, ref ids, cause, .. } => {
                out.put_bytes(group);
                out.put_counted_ids(ids);
                match cause {
                    PendingRemoval::Unknown => REMOVE_PENDING,
                    PendingRemoval::Acked => ACK,
                    PendingRemoval::Dropped => DROP_PENDING,
                    PendingRemoval::DeadLettered { target } => {
                        out.put_bytes(target);
                        DEAD_LETTER
                    }
                }
            }
            Self::KeepEntry { group, id, fields, .. } => {
                out.put_bytes(group);
                out.put_id(id);
                fields.encode(out);
                KEEP_ENTRY
            }
            Self::Value { database, key, verb, ref change } => {
                out.put_varints([verb as u64, database.into()]);
                out.put_bytes(key);
                change.encode(out)
            }
            Self::Checkpoint { sequence } => {
                out.put_varint(sequence);
                CHECKPOINT
            }
            Self::DropFromGroups { ref ids, .. } => {
                out.put_counted_ids(ids);
                DROP_FROM_GROUPS
            }
            Self::Notice { ref notice, .. } => notice.encode(out),
            Self::SetPolicy { ref policy, .. } => {
                policy.encode(out);
                SET_POLICY
            }
            Self::SetGroupPolicy { group, ref policy, .. } => {
                out.put_bytes(group);
                policy.encode(out);
                if policy.has_retries() { SET_RETRY_POLICY } else { SET_GROUP_POLICY }
            }
        }
    }

    pub fn decode(input: &mut Decoder<'a>) -> Decoded<Self> {
        let (tag, object) = (input.u8()?, input.quantity()?);
        let stream = object;
        Ok(match tag {
            CREATE_STREAM => {
                if input.varint()? != KIND_STREAM {
                    return Err(Malformed("a key is of an unknown kind"));
                }
                let (database, key) = (input.narrow()?, input.bytes()?);
                Self::CreateStream {
                    stream,
                    database,
                    key,
                    window: IdempotencyWindow::decode(input)?,
                }
            }
            DELETE_KEY => Self::RemoveKey { object, cause: KeyRemoval::Deleted },
            EXPIRE_KEY => Self::RemoveKey { object, cause: KeyRemoval::Expired },
            REPLACE_KEY => Self::RemoveKey { object, cause: KeyRemoval::Replaced },
            RENAME => Self::Rename { object, database: input.narrow()?, key: input.bytes()? },
            CLEAR_DATABASE => Self::ClearDatabase { database: input.narrow()? },
            SWAP_DATABASES => Self::SwapDatabases { one: input.narrow()?, other: input.narrow()? },
            SET_EXPIRY => Self::SetExpiry { object, at: input.optional()? },
            APPEND => Self::Append {
                stream,
                ordinal: input.quantity()?,
                id: input.id()?,
                second: input.quantity()?,
                fields: PackedFields::decode(input)?,
            },
            MOVE_HEAD => Self::MoveHead { stream, head: input.quantity()? },
            TRIM_PAST_DEAD | DELETE_PAST_DEAD => {
                let (head, removed) = (input.quantity()?, input.quantity()?);
                Self::AdvanceHead { stream, head, removed, is_trim: tag == TRIM_PAST_DEAD }
            }
            FOLD => Self::Fold { stream, first: input.quantity()?, gaps: input.quantity()? },
            ADD_TOMBSTONES => {
                let first = input.quantity()?;
                Self::AddTombstones { stream, ordinals: first..first + input.quantity()? }
            }
            SET_COUNTERS | SET_PLAIN_COUNTERS => {
                Self::SetCounters { stream, counters: decode_counters(tag, input)? }
            }
            REWIND => Self::Rewind { stream, end: input.quantity()?, id: input.id()? },
            ADD_TOMBSTONE_MAP => {
                Self::AddTombstoneMap { stream, first: input.quantity()?, bits: input.bytes()? }
            }
            _ if PLACE_TAGS.contains(&tag) => {
                let (span, location) = decode_place(tag, input)?;
                Self::Place { stream, span, location }
            }
            SET_WINDOW => Self::SetWindow { stream, window: IdempotencyWindow::decode(input)? },
            PUT_IDEMPOTENCY_KEY => Self::PutIdempotencyKey {
                stream,
                producer: input.bytes()?,
                key: input.bytes()?,
                id: input.id()?,
            },
            EXPIRE_IDEMPOTENCY_KEYS => {
                Self::ExpireIdempotencyKeys { stream, until: input.varint()? }
            }
            PUT_GROUP | PUT_TALLIED_GROUP => Self::PutGroup {
                stream,
                group: input.bytes()?,
                cursor: input.id()?,
                entries_read: input.optional()?,
                tally: (tag == PUT_TALLIED_GROUP).then(|| Tally::decode(input)).transpose()?,
            },
            REMOVE_GROUP => Self::RemoveGroup { stream, group: input.bytes()? },
            PUT_CONSUMER => Self::PutConsumer {
                stream,
                group: input.bytes()?,
                consumer: input.bytes()?,
                seen: input.varint()?,
                active: input.optional()?,
            },
            REMOVE_CONSUMER => {
                Self::RemoveConsumer { stream, group: input.bytes()?, consumer: input.bytes()? }
            }
            PUT_PENDING | DELIVER => {
                PendingNames::decode(input)?.decode_rows(stream, tag == DELIVER, input)?
            }
            REMOVE_PENDING | ACK | DROP_PENDING | DEAD_LETTER => Self::RemovePending {
                stream,
                group: input.bytes()?,
                ids: input.counted_ids()?.into(),
                cause: match tag {
                    ACK => PendingRemoval::Acked,
                    DROP_PENDING => PendingRemoval::Dropped,
                    DEAD_LETTER => PendingRemoval::DeadLettered { target: input.bytes()? },
                    _ => PendingRemoval::Unknown,
                },
            },
            KEEP_ENTRY => Self::KeepEntry {
                stream,
                group: input.bytes()?,
                id: input.id()?,
                fields: PackedFields::decode(input)?,
            },
            DROP_FROM_GROUPS => Self::DropFromGroups { stream, ids: input.counted_ids()?.into() },
            SET_POLICY => Self::SetPolicy { stream, policy: StreamPolicy::decode(input)? },
            SET_GROUP_POLICY | SET_RETRY_POLICY => Self::SetGroupPolicy {
                stream,
                group: input.bytes()?,
                policy: GroupPolicy::decode(input, tag == SET_RETRY_POLICY)?,
            },
            CHECKPOINT => Self::Checkpoint { sequence: input.quantity()? },
            _ if VALUE_TAGS.contains(&tag) => Self::Value {
                verb: Verb::decode(input.narrow()?)?,
                database: input.narrow()?,
                key: input.bytes()?,
                change: ValueChange::decode(tag, input)?,
            },
            _ => Self::Notice { object, notice: Notice::decode(tag, input)? },
        })
    }
}

/// The names that start an [`Effect::PutPending`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PendingNames<'a> {
    pub group: &'a [u8],
    pub owner: Option<&'a [u8]>,
}

impl<'a> PendingNames<'a> {
    pub fn decode(input: &mut Decoder<'a>) -> Decoded<Self> {
        Ok(Self { group: input.bytes()?, owner: input.flag()?.then(|| input.bytes()).transpose()? })
    }

    /// Decodes the rest of the effect.
    pub fn decode_rows(
        self,
        stream: u64,
        is_delivery: bool,
        input: &mut Decoder,
    ) -> Decoded<Effect<'a>> {
        Ok(Effect::PutPending {
            stream,
            group: self.group,
            owner: self.owner,
            time: input.varint()?,
            deliveries: input.varint()?,
            order: input.quantity()?,
            ids: input.counted_ids()?.into(),
            is_delivery,
        })
    }
}

impl IdempotencyWindow {
    fn encode(self, out: &mut Vec<u8>) {
        out.put_varints([self.seconds.into(), self.keys_per_producer.into()]);
    }

    fn decode(input: &mut Decoder) -> Decoded<Self> {
        Ok(Self { seconds: input.narrow()?, keys_per_producer: input.narrow()? })
    }
}
