//! 64-bit hashes that stand for entries, values and whole keys. The ledger stores some of them, so a
//! change here turns earlier copies into conflicts.

use thalweg::unstable::Element;
use thalweg::{Id, KeyType};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::model::{Content, Held, Mark, Outline};
use super::piece::Piece;

/// Redis 6.2 tells only the time that a key has left, so two readings can differ.
pub const EXPIRY_TOLERANCE_MS: u64 = 1000;
/// What RESP adds to a string.
const FRAMING_BYTES: usize = 8;
/// The most bytes of small values that the description of one batch keeps.
const BATCH_BYTES: usize = 32 << 20;

/// A hash of a sequence of strings, which also depends on where each ends.
#[derive(Clone, Copy, Default)]
pub struct Chain(pub u64);

impl Chain {
    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(bytes.as_ref(), self.0))
    }

    pub fn number(self, number: u64) -> Self {
        self.bytes(number.to_le_bytes())
    }

    fn id(self, id: Id) -> Self {
        self.number(id.ms).number(id.seq)
    }

    fn optional(self, number: Option<u64>) -> Self {
        number.map_or(self.bytes(""), |it| self.number(it))
    }
}

impl Mark {
    pub fn of<'a>(id: Id, fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Self {
        let (mut hash, mut bytes) = (Chain::default().id(id), 4 * FRAMING_BYTES);
        for (name, value) in fields {
            hash = hash.bytes(name).bytes(value);
            bytes += name.len() + value.len() + 2 * FRAMING_BYTES;
        }
        Self { id, hash: hash.0, bytes }
    }
}

/// Describes a value from its elements, in whatever order a server lists them.
#[derive(Default)]
pub struct ValueDigest {
    sum: u64,
    whole: Piece,
    is_dropped: bool,
}

/// What a batch has kept of small values.
#[derive(Default)]
pub struct KeptBytes(usize);

impl ValueDigest {
    pub fn add(&mut self, element: Element, kept: &mut KeptBytes) {
        let start = Chain::default();
        let (hash, bytes) = match element {
            Element::String(it) | Element::Member(it) => (start.bytes(it), it.len()),
            Element::Field(field, it) => (start.bytes(field).bytes(it), field.len() + it.len()),
            Element::Item(index, it) => (start.number(index as u64).bytes(it), it.len()),
            // Adding zero turns -0 into 0, which is the same score.
            Element::Scored(it, score) => {
                (start.number((score + 0.0).to_bits()).bytes(it), it.len())
            }
        };
        self.sum = self.sum.wrapping_add(hash.0);
        if self.is_dropped || self.whole.is_full() || kept.0 + bytes > BATCH_BYTES {
            self.drop_contents();
        } else {
            kept.0 += bytes + FRAMING_BYTES;
            self.whole.push(element);
        }
    }

    /// Keeps only the hash. The value is then read again if it has to be copied.
    pub fn drop_contents(&mut self) {
        (self.whole, self.is_dropped) = (Piece::default(), true);
    }

    pub fn finish(mut self, key_type: KeyType) -> Content {
        let digest = Chain(self.sum).bytes(key_type.name()).0;
        Content::Value { key_type, digest, whole: self.whole.take() }
    }
}

/// Tells whether a key has changed since it was last described by the same side.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stamp {
    pub digest: u64,
    /// 0 if it does not expire.
    pub expires_at: u64,
}

impl Stamp {
    pub fn of(held: &Held) -> Self {
        let digest = match &held.content {
            Content::Stream(outline) => of_outline(outline),
            Content::Value { digest, .. } => *digest,
        };
        Self { digest, expires_at: held.expires_at.unwrap_or(0) }
    }

    pub fn fits(self, held: &Held) -> bool {
        let now = Self::of(held);
        self.digest == now.digest && self.expires_at.abs_diff(now.expires_at) <= EXPIRY_TOLERANCE_MS
    }
}

/// Consumers' times are left out, since a poll that finds nothing changes them.
fn of_outline(outline: &Outline) -> u64 {
    let Outline { length, counters, first, last, groups, window, .. } = outline;
    let mut hash = (Chain::default().number(*length).number(counters.entries_added))
        .id(counters.last_id)
        .id(counters.max_deleted)
        .optional(first.map(|it| it.hash))
        .optional(last.map(|it| it.hash))
        .optional(window.map(|(seconds, keys)| u64::from(seconds) << 32 | u64::from(keys)));
    for group in groups {
        hash = hash.bytes(&group.name).id(group.cursor).optional(group.entries_read);
        hash = hash.number(group.consumers.len() as u64).number(group.pending.len() as u64);
        hash = group.consumers.iter().fold(hash, |hash, it| hash.bytes(&it.name));
        for row in &group.pending {
            hash = hash.id(row.id).number(row.delivered_at).number(row.deliveries);
            hash = row.owner.iter().fold(hash, Chain::bytes);
        }
    }
    hash.0
}
