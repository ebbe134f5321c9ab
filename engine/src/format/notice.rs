//! Notices: records that say what an operation did, when its other effects do not show that.
//!
//! For example, a delete logs ordinals and a claim logs one row at a time, but subscribers get
//! one event with IDs. Whoever applies the commit must be able to raise that same event without
//! reading a block.

use std::borrow::Cow;

use super::codec::{Decoded, Decoder, Malformed, Put};
use crate::types::Id;

const DUPLICATE: u8 = 81;
const TRIMMED: u8 = 82;
const DELETED: u8 = 83;
const LAST_ID_SET: u8 = 84;
const IDEMPOTENCY_RECORDED: u8 = 85;
const CURSOR_SET: u8 = 86;
const DELIVERED: u8 = 87;
const CLAIMED: u8 = 88;
const RELEASED: u8 = 89;
const COPY_BEGUN: u8 = 90;
const COPIED: u8 = 91;
const RESTORED: u8 = 92;

/// Most stand for the [`EventKind`](crate::EventKind) of the same name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Notice<'a> {
    Duplicate {
        id: Id,
    },
    Trimmed {
        removed: u64,
    },
    Deleted {
        ids: Cow<'a, [Id]>,
    },
    LastIdSet,
    IdempotencyRecorded {
        id: Id,
    },
    CursorSet {
        group: &'a [u8],
    },
    Delivered {
        group: &'a [u8],
        consumer: &'a [u8],
        ids: Cow<'a, [Id]>,
    },
    Claimed {
        group: &'a [u8],
        consumer: &'a [u8],
        ids: Cow<'a, [Id]>,
    },
    Released {
        group: &'a [u8],
        ids: Cow<'a, [Id]>,
    },
    /// The effects from here to `Copied` or `Restored` fill a new stream, and raise no events.
    CopyBegun,
    Copied,
    Restored,
}

impl<'a> Notice<'a> {
    /// Returns the tag.
    pub(super) fn encode(&self, out: &mut Vec<u8>) -> u8 {
        match *self {
            Self::LastIdSet | Self::CopyBegun | Self::Copied | Self::Restored => {}
            Self::Duplicate { id } | Self::IdempotencyRecorded { id } => out.put_id(id),
            Self::Trimmed { removed } => out.put_varint(removed),
            Self::Deleted { ref ids } => out.put_counted_ids(ids),
            Self::CursorSet { group } => out.put_bytes(group),
            Self::Delivered { group, consumer, ref ids }
            | Self::Claimed { group, consumer, ref ids } => {
                out.put_bytes(group);
                out.put_bytes(consumer);
                out.put_counted_ids(ids);
            }
            Self::Released { group, ref ids } => {
                out.put_bytes(group);
                out.put_counted_ids(ids);
            }
        }
        match self {
            Self::Duplicate { .. } => DUPLICATE,
            Self::Trimmed { .. } => TRIMMED,
            Self::Deleted { .. } => DELETED,
            Self::LastIdSet => LAST_ID_SET,
            Self::IdempotencyRecorded { .. } => IDEMPOTENCY_RECORDED,
            Self::CursorSet { .. } => CURSOR_SET,
            Self::Delivered { .. } => DELIVERED,
            Self::Claimed { .. } => CLAIMED,
            Self::Released { .. } => RELEASED,
            Self::CopyBegun => COPY_BEGUN,
            Self::Copied => COPIED,
            Self::Restored => RESTORED,
        }
    }

    pub(super) fn decode(tag: u8, input: &mut Decoder<'a>) -> Decoded<Self> {
        Ok(match tag {
            DUPLICATE => Self::Duplicate { id: input.id()? },
            TRIMMED => Self::Trimmed { removed: input.quantity()? },
            DELETED => Self::Deleted { ids: input.counted_ids()?.into() },
            LAST_ID_SET => Self::LastIdSet,
            IDEMPOTENCY_RECORDED => Self::IdempotencyRecorded { id: input.id()? },
            CURSOR_SET => Self::CursorSet { group: input.bytes()? },
            DELIVERED | CLAIMED => {
                let (group, consumer) = (input.bytes()?, input.bytes()?);
                let ids = input.counted_ids()?.into();
                if tag == DELIVERED {
                    Self::Delivered { group, consumer, ids }
                } else {
                    Self::Claimed { group, consumer, ids }
                }
            }
            RELEASED => Self::Released { group: input.bytes()?, ids: input.counted_ids()?.into() },
            COPY_BEGUN => Self::CopyBegun,
            COPIED => Self::Copied,
            RESTORED => Self::Restored,
            _ => return Err(Malformed("a record is of an unknown kind")),
        })
    }
}
