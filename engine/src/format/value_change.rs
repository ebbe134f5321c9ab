//! What an effect does to a string or a collection, and its bytes.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use super::codec::{Decoded, Decoder, Malformed, Put};
use super::elements::Elements;
use super::key_removal::KeyRemoval;
use crate::types::time::Millis;

/// The most bytes that [`ValueChange::WriteString`] may give a string. A few bytes of input can
/// ask for all of them, which a fuzzer would report as a runaway allocation.
pub(crate) const MAX_STRING_BYTES: usize =
    if cfg!(all(fuzzing, feature = "unstable")) { 4 << 20 } else { 512 << 20 };
/// The most zeros that it may put before its bytes. They cost memory and time under the lock, but
/// nothing in the request or the record.
pub const MAX_GAP_BYTES: usize = 1 << 20;

pub(super) const VALUE_TAGS: RangeInclusive<u8> = SET_STRING..=COPY;
const SET_STRING: u8 = 96;
const SET_STRING_KEEPING_EXPIRY: u8 = 97;
const WRITE_STRING: u8 = 98;
const PUT_FIELDS: u8 = 99;
const ADD_MEMBERS: u8 = 100;
const PUT_SCORES: u8 = 101;
const REMOVE_ELEMENTS: u8 = 102;
const INSERT: u8 = 103;
const SET_ELEMENT: u8 = 104;
const REMOVE_RANKS: u8 = 105;
const SET_EXPIRY: u8 = 106;
const DELETE: u8 = 107;
const EXPIRE: u8 = 108;
const REPLACE: u8 = 109;
const RENAME: u8 = 110;
const COPY: u8 = 111;

/// A change that adds to a value makes it if the key is free. A collection whose last element
/// is removed goes too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ValueChange<'a> {
    /// Replaces a value of any type.
    SetString {
        string: &'a [u8],
        expiry: Expiry,
    },
    /// Overwrites or extends a string. A gap before `offset` is filled with zeros.
    WriteString {
        offset: usize,
        bytes: &'a [u8],
    },

    /// Adds or replaces fields of a hash, in order.
    PutFields(Elements<'a>),
    /// Adds those of the members that a set lacks.
    AddMembers(Elements<'a>),
    /// Adds members to a sorted set or changes their scores, in order.
    PutScores(Elements<'a>),
    /// Removes those of the fields or members that a hash, set or sorted set has.
    RemoveElements(Elements<'a>),
    /// Inserts into a list, so that the first of the elements is at `index`.
    Insert {
        index: usize,
        elements: Elements<'a>,
    },
    /// Replaces an element of a list.
    SetElement {
        index: usize,
        element: &'a [u8],
    },
    /// Removes from a list or sorted set. The runs are in rising order and do not overlap.
    RemoveRanks(Cow<'a, [Range<usize>]>),

    SetExpiry {
        at: Option<Millis>,
    },
    Remove {
        cause: KeyRemoval,
    },
    /// Moves the value and its expiry to a free key.
    Rename {
        database: u8,
        key: &'a [u8],
    },
    /// Copies the value and its expiry to a free key.
    Copy {
        database: u8,
        key: &'a [u8],
    },
}

/// The expiry time of a string that is set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expiry {
    Never,
    At(Millis),
    /// That of the value that the string replaces.
    Keep,
}

impl<'a> ValueChange<'a> {
    /// The database and key that the value is moved or copied to.
    #[inline]
    pub fn target(&self) -> Option<(u8, &'a [u8])> {
        match *self {
            Self::Rename { database, key } | Self::Copy { database, key } => Some((database, key)),
            _ => None,
        }
    }

    /// Returns the tag.
    #[inline]
    pub(super) fn encode(&self, out: &mut Vec<u8>) -> u8 {
        let mut with = |tag, elements: Elements| {
            elements.encode(out);
            tag
        };
        match *self {
            Self::PutFields(elements) => with(PUT_FIELDS, elements),
            Self::AddMembers(elements) => with(ADD_MEMBERS, elements),
            Self::PutScores(elements) => with(PUT_SCORES, elements),
            Self::RemoveElements(elements) => with(REMOVE_ELEMENTS, elements),
            Self::SetString { string, expiry } => {
                out.put_bytes(string);
                match expiry {
                    Expiry::Never => out.put_optional(None),
                    Expiry::At(at) => out.put_optional(Some(at)),
                    Expiry::Keep => return SET_STRING_KEEPING_EXPIRY,
                }
                SET_STRING
            }
            Self::WriteString { offset, bytes } => {
                out.put_varint(offset as u64);
                out.put_bytes(bytes);
                WRITE_STRING
            }
            Self::Insert { index, elements } => {
                out.put_varint(index as u64);
                elements.encode(out);
                INSERT
            }
            Self::SetElement { index, element } => {
                out.put_varint(index as u64);
                out.put_bytes(element);
                SET_ELEMENT
            }
            Self::RemoveRanks(ref runs) => {
                out.put_varint(runs.len() as u64);
                runs.iter().fold(0, |end, run| {
                    out.put_varints([(run.start - end) as u64, run.len() as u64]);
                    run.end
                });
                REMOVE_RANKS
            }
            Self::SetExpiry { at } => {
                out.put_optional(at);
                SET_EXPIRY
            }
            Self::Remove { cause: KeyRemoval::Deleted } => DELETE,
            Self::Remove { cause: KeyRemoval::Expired } => EXPIRE,
            Self::Remove { cause: KeyRemoval::Replaced } => REPLACE,
            Self::Rename { database, key } | Self::Copy { database, key } => {
                out.put_varint(database.into());
                out.put_bytes(key);
                if matches!(self, Self::Copy { .. }) { COPY } else { RENAME }
            }
        }
    }

    pub(super) fn decode(tag: u8, input: &mut Decoder<'a>) -> Decoded<Self> {
        Ok(match tag {
            SET_STRING => Self::SetString {
                string: input.bytes()?,
                expiry: input.optional()?.map_or(Expiry::Never, Expiry::At),
            },
            SET_STRING_KEEPING_EXPIRY => {
                Self::SetString { string: input.bytes()?, expiry: Expiry::Keep }
            }
            WRITE_STRING => {
                let (offset, bytes): (usize, _) = (input.narrow()?, input.bytes()?);
                if offset.saturating_add(bytes.len()) > MAX_STRING_BYTES {
                    return Err(Malformed("a string is too long"));
                }
                Self::WriteString { offset, bytes }
            }
            PUT_FIELDS => Self::PutFields(Elements::decode(input, 2)?),
            ADD_MEMBERS => Self::AddMembers(Elements::decode(input, 1)?),
            PUT_SCORES => Self::PutScores(Elements::decode_scores(input)?),
            REMOVE_ELEMENTS => Self::RemoveElements(Elements::decode(input, 1)?),
            INSERT => {
                Self::Insert { index: input.narrow()?, elements: Elements::decode(input, 1)? }
            }
            SET_ELEMENT => Self::SetElement { index: input.narrow()?, element: input.bytes()? },
            REMOVE_RANKS => Self::RemoveRanks(decode_runs(input)?.into()),
            SET_EXPIRY => Self::SetExpiry { at: input.optional()? },
            DELETE => Self::Remove { cause: KeyRemoval::Deleted },
            EXPIRE => Self::Remove { cause: KeyRemoval::Expired },
            REPLACE => Self::Remove { cause: KeyRemoval::Replaced },
            RENAME => Self::Rename { database: input.narrow()?, key: input.bytes()? },
            COPY => Self::Copy { database: input.narrow()?, key: input.bytes()? },
            _ => return Err(Malformed("a record is of an unknown kind")),
        })
    }
}

/// Each run is the gap since the run before, and its length.
fn decode_runs(input: &mut Decoder) -> Decoded<Vec<Range<usize>>> {
    let (count, mut end) = (input.varint()?, 0_usize);
    let count = input.room_for(count, 2)?;
    let run = |_| {
        let start = end.saturating_add(input.narrow()?);
        end = start.saturating_add(input.narrow()?);
        Ok(start..end)
    };
    (0..count).map(run).collect()
}
