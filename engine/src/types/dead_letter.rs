//! The fields that say where a dead letter came from, and what comes of sending it back.

use std::str::FromStr;

use super::{Id, Name};

/// The names of the fields that record a dead letter's source. They follow the entry's own
/// fields, in this order.
const FIELDS: [&[u8]; 5] = [
    b"dead-letter-stream",
    b"dead-letter-id",
    b"dead-letter-group",
    b"dead-letter-consumer",
    b"dead-letter-deliveries",
];

/// Where an entry was before it was moved to a dead-letter stream.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetterSource {
    /// The key that its stream had then.
    pub stream: Name,
    /// Its ID there.
    pub id: Id,
    /// The group that gave up on it.
    pub group: Name,
    /// Its last owner; empty if it had already been released.
    pub consumer: Name,
    /// How often it had been delivered.
    pub deliveries: u64,
}

/// What a [redrive](crate::Stream::redrive) did with one letter. Unless it was
/// [`Returned`](Self::Returned), nothing has changed for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Redrive {
    /// It went back to its group, and has left the dead-letter stream.
    Returned,
    /// The dead-letter stream has no entry with this ID.
    NotFound,
    /// The entry lacks the fields that say where a dead letter came from.
    NotADeadLetter,
    /// The caller may not write to its source.
    #[cfg(feature = "collections")]
    Forbidden,
    /// Its stream or its group does not exist.
    GroupGone,
    /// Its group has an entry with the same ID pending.
    AlreadyPending,
    /// It would take the store past its limit of 256 MiB of redriven entries. They make room as
    /// they are acknowledged.
    NoRoom,
    /// The call had already read as much as one call may.
    Deferred,
}

impl DeadLetterSource {
    /// The latest source among an entry's fields, and how many fields come before it.
    pub(crate) fn latest_in(fields: &[(&[u8], &[u8])]) -> Option<(Self, usize)> {
        let before = fields.len().checked_sub(FIELDS.len()).filter(|count| *count > 0)?;
        // No entry has the ID 0-0, and a read of a consumer's history could never reach it.
        Some((Self::from_fields(&fields[before..]).filter(|it| it.id > Id::MIN)?, before))
    }

    pub(crate) fn to_fields(&self) -> impl Iterator<Item = (&'static [u8], Name)> + use<> {
        FIELDS.into_iter().zip([
            self.stream.clone(),
            Name::new(self.id.to_string()),
            self.group.clone(),
            self.consumer.clone(),
            Name::new(self.deliveries.to_string()),
        ])
    }

    /// How many of an entry's fields are its own, and come before its sources.
    pub(crate) fn own_fields_in(fields: &[(&[u8], &[u8])]) -> usize {
        // The first field is always the entry's own, whatever it is called.
        let sources = Self::all_in(fields.get(1..).unwrap_or_default());
        fields.len() - sources.len() * FIELDS.len()
    }

    /// Parses the sources at the end of an entry's fields, most recent first. An entry has
    /// several if it became a dead letter more than once.
    pub(crate) fn all_in(fields: &[(&[u8], &[u8])]) -> Vec<Self> {
        let trailers = fields.rchunks_exact(FIELDS.len());
        trailers.map_while(Self::from_fields).collect()
    }

    fn from_fields(fields: &[(&[u8], &[u8])]) -> Option<Self> {
        let [stream, id, group, consumer, deliveries] = fields else {
            return None;
        };
        if !fields.iter().map(|(name, _)| *name).eq(FIELDS) {
            return None;
        }
        Some(Self {
            stream: Name::new(stream.1),
            id: parse(id.1)?,
            group: Name::new(group.1),
            consumer: Name::new(consumer.1),
            deliveries: parse(deliveries.1)?,
        })
    }
}

fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
