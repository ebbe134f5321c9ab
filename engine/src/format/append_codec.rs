//! Appends that follow another of their commit, and take its field names.
//!
//! The names of a short entry are as long as its values, and its ID and time are a quarter of
//! that again. A pipeline or a transaction repeats all of them, so this halves what it logs.

use std::ops::Range;

use super::codec::{Decoded, Decoder, Malformed, Put, bounded};
use super::effect::Effect;
use super::fields::{MAX_ENTRY_BYTES, PackedFields, strings};
use crate::types::Id;

pub(super) const APPEND_MORE: u8 = 62;
/// Longer names are always spelled out, which bounds what a few bytes of a file can stand for.
const MAX_NAMES_BYTES: usize = 512;

/// What later appends take from one that is spelled out. `N` gives the packed names.
pub(super) struct AppendBase<N> {
    names: N,
    count: usize,
    ms: u64,
    second: u64,
}

impl<'a> AppendBase<&'a [u8]> {
    /// `None` unless the effect is an append that can serve as one.
    #[inline]
    pub fn of(effect: &Effect<'a>) -> Option<Self> {
        let Effect::Append { id, second, fields, .. } = *effect else { return None };
        let PackedFields { count, names, .. } = fields;
        (names.len() <= MAX_NAMES_BYTES).then_some(Self { names, count, ms: id.ms, second })
    }

    /// Decodes what follows the tag.
    pub fn decode_more(&self, input: &mut Decoder<'a>) -> Decoded<Effect<'a>> {
        let (stream, ordinal) = (input.quantity()?, input.quantity()?);
        let id = Id::new(self.ms.wrapping_add(input.signed()?), input.varint()?);
        let second = bounded(self.second.wrapping_add(input.signed()?))?;
        let (count, names) = (self.count, self.names);
        let fields = PackedFields { count, names, values: strings(input, count)? };
        if fields.bytes() > MAX_ENTRY_BYTES {
            return Err(Malformed("an entry is too large"));
        }
        Ok(Effect::Append { stream, ordinal, id, second, fields })
    }

    /// The same for an append that `out` ends with, by where its names lie there.
    pub fn at_end_of(self, out: &[u8], values: &[u8]) -> AppendBase<Range<usize>> {
        let Self { names, count, ms, second } = self;
        let end = out.len() - values.len();
        AppendBase { names: end - names.len()..end, count, ms, second }
    }
}

impl AppendBase<Range<usize>> {
    /// About how much an append leaves out that has this base: the names, their count and two times.
    #[inline]
    pub fn saved_bytes(&self) -> usize {
        self.names.len() + 10
    }

    /// Adds the effect to `out`, which has the base, if it is an append with the same names.
    #[inline(always)]
    pub fn encode_more(&self, effect: &Effect, out: &mut Vec<u8>) -> bool {
        let Effect::Append { stream, ordinal, id, second, fields } = *effect else { return false };
        if fields.names != &out[self.names.clone()] {
            return false;
        }
        out.push(APPEND_MORE);
        out.put_varints([stream, ordinal]);
        out.put_signed(id.ms.wrapping_sub(self.ms));
        out.put_varint(id.seq);
        out.put_signed(second.wrapping_sub(self.second));
        out.extend_from_slice(fields.values);
        true
    }
}
