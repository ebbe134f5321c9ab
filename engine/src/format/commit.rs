//! The effects of one commit, to and from bytes.
//!
//! A claim, a release or a redelivery has one effect for each pending row, and each of those names
//! the same group and consumer. The names can be far longer than the rest, so a commit leaves them
//! out wherever they repeat. So does a frame of the PEL journal, which is decoded in the same way.
//! Appends leave out their field names likewise.

use std::ops::Range;

use super::append_codec::{APPEND_MORE, AppendBase};
use super::codec::{Decoded, Decoder, Malformed};
use super::effect::Effect;
use super::effect_codec::{PUT_MORE_PENDING, PendingNames, RESUME_PENDING};

/// The encoded effects of a commit that is being built.
#[derive(Default)]
pub(crate) struct CommitEncoder {
    bytes: Vec<u8>,
    /// Where the last effect that spelled out its [`PendingNames`] starts.
    last_put: Option<usize>,
    last_append: Option<AppendBase<Range<usize>>>,
    left_out_bytes: usize,
}

impl CommitEncoder {
    #[inline]
    pub fn push(&mut self, effect: &Effect) {
        match &self.last_append {
            Some(base) if base.encode_more(effect, &mut self.bytes) => {
                self.left_out_bytes += base.saved_bytes();
            }
            _ => self.push_other(effect),
        }
    }

    fn push_other(&mut self, effect: &Effect) {
        if let Some(names) = effect.pending_names() {
            if self.last_names() == Some(names) {
                return effect.encode_after(Some(0), &mut self.bytes);
            }
            self.last_put = Some(self.bytes.len());
        }
        effect.encode(&mut self.bytes);
        if let (Some(base), Effect::Append { fields, .. }) = (AppendBase::of(effect), effect) {
            self.last_append = Some(base.at_end_of(&self.bytes, fields.values));
        }
    }

    fn last_names(&self) -> Option<PendingNames<'_>> {
        let mut input = Decoder::new(&self.bytes[self.last_put?..]);
        let (_tag, _stream) = (input.u8().ok()?, input.varint().ok()?);
        PendingNames::decode(&mut input).ok()
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// About the size that it would have if every append were spelled out.
    pub fn full_bytes(&self) -> usize {
        self.bytes.len() + self.left_out_bytes
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Starts another commit, keeping at most `capacity` bytes of memory.
    #[inline]
    pub fn reset(&mut self, capacity: usize) {
        self.bytes.clear();
        self.bytes.shrink_to(capacity);
        (self.last_put, self.last_append, self.left_out_bytes) = (None, None, 0);
    }
}

/// The effects of a commit or of a journal's frame, in order. An error is the last item.
pub(crate) struct CommitDecoder<'a> {
    input: Decoder<'a>,
    names: Vec<PendingNames<'a>>,
    last_append: Option<AppendBase<&'a [u8]>>,
}

impl<'a> CommitDecoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { input: Decoder::new(bytes), names: Vec::new(), last_append: None }
    }

    /// How many bytes are not yet decoded.
    #[cfg(feature = "unstable")]
    pub fn bytes_left(&self) -> usize {
        self.input.rest().len()
    }

    #[inline]
    fn decode(&mut self, tag: u8) -> Decoded<Effect<'a>> {
        let input = &mut self.input;
        if matches!(tag, PUT_MORE_PENDING | RESUME_PENDING) {
            let (_tag, stream) = (input.u8()?, input.quantity()?);
            let ago = if tag == RESUME_PENDING { input.narrow()? } else { 0 };
            let names = self.names.iter().nth_back(ago);
            let names = names.ok_or(Malformed("pending entries have no group"))?;
            return names.decode_rows(stream, false, input);
        }
        if tag == APPEND_MORE {
            let base = self.last_append.as_ref().ok_or(Malformed("an entry has no field names"))?;
            return input.u8().and_then(|_tag| base.decode_more(input));
        }
        let effect = Effect::decode(input)?;
        if let Some(base) = AppendBase::of(&effect) {
            self.last_append = Some(base);
        }
        self.names.extend(effect.pending_names());
        Ok(effect)
    }
}

impl<'a> Iterator for CommitDecoder<'a> {
    type Item = Decoded<Effect<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let effect = self.decode(*self.input.rest().first()?);
        if effect.is_err() {
            self.input = Decoder::new(&[]);
        }
        Some(effect)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::PackedFields;
    use crate::types::Id;

    fn put<'a>(group: &'a [u8], owner: Option<&'a [u8]>, is_delivery: bool) -> Effect<'a> {
        let (stream, time, deliveries, order, ids) = (1, 2, 3, 4, vec![Id::new(5, 6)].into());
        Effect::PutPending { stream, group, owner, time, deliveries, order, ids, is_delivery }
    }

    #[test]
    fn every_sequence_of_names_round_trips() {
        let effects = [
            put(b"g", Some(b"c"), false),
            put(b"g", Some(b""), false),
            put(b"g", None, false),
            put(b"h", Some(b"c"), false),
            put(b"h", Some(b"c"), true),
            Effect::MoveHead { stream: 1, head: 2 },
        ];
        let mut encoder = CommitEncoder::default();
        for choice in 0..6_usize.pow(4) {
            let commit = [1, 6, 36, 216].map(|place| effects[choice / place % 6].clone());
            encoder.reset(0);
            commit.iter().for_each(|effect| encoder.push(effect));
            assert_eq!(
                CommitDecoder::new(encoder.bytes()).collect::<Result<Vec<_>, _>>(),
                Ok(commit.to_vec())
            );
        }
    }

    fn append<'a>(names: &'a [u8], ms: u64, second: u64) -> Effect<'a> {
        let fields = PackedFields { count: 1, names, values: b"\x01v" };
        Effect::Append { stream: 1, ordinal: 2, id: Id::new(ms, 3), second, fields }
    }

    #[test]
    fn every_sequence_of_appends_round_trips() {
        let long = [&[0x80, 0x08][..], &[b'n'; 1024]].concat();
        let effects = [
            append(b"\x01a", 1000, 7),
            append(b"\x01a", u64::MAX, 0),
            append(b"\x01b", 0, (1 << 60) - 1),
            append(&long, 5, 5),
            Effect::MoveHead { stream: 1, head: 2 },
        ];
        let mut encoder = CommitEncoder::default();
        for choice in 0..5_usize.pow(4) {
            let commit = [1, 5, 25, 125].map(|place| effects[choice / place % 5].clone());
            encoder.reset(0);
            commit.iter().for_each(|effect| encoder.push(effect));
            let decoded = CommitDecoder::new(encoder.bytes()).collect::<Result<Vec<_>, _>>();
            assert_eq!(decoded, Ok(commit.to_vec()));
        }
    }

    #[test]
    fn repeated_field_names_are_left_out_and_cannot_start_a_commit() {
        let mut encoder = CommitEncoder::default();
        encoder.push(&append(b"\x05price", 1000, 9));
        let first_bytes = encoder.bytes().len();
        encoder.push(&append(b"\x05price", 1002, 8));
        let second = &encoder.bytes()[first_bytes..];
        assert_eq!(second, [APPEND_MORE, 1, 2, 4, 3, 1, 1, b'v']);
        assert!(matches!(Vec::from_iter(CommitDecoder::new(second))[..], [Err(_)]));
    }

    #[test]
    fn an_effect_can_take_the_names_of_any_earlier_one() {
        let effects = [put(b"g", Some(b"c"), false), put(b"g", None, false)];
        for (ago, expected) in [(0, Some(&effects[1])), (1, Some(&effects[0])), (2, None)] {
            let mut bytes = Vec::new();
            effects.iter().for_each(|effect| effect.encode(&mut bytes));
            effects[0].encode_after(Some(ago), &mut bytes);
            assert_eq!(CommitDecoder::new(&bytes).last().unwrap().ok().as_ref(), expected);
        }
    }

    #[test]
    fn repeated_names_are_left_out_and_cannot_start_a_commit() {
        let (effect, mut encoder) =
            (put(b"group", Some(b"owner"), false), CommitEncoder::default());
        encoder.push(&effect);
        let first_bytes = encoder.bytes().len();
        encoder.push(&effect);
        let second = &encoder.bytes()[first_bytes..];
        assert_eq!(second, [PUT_MORE_PENDING, 1, 2, 3, 4, 1, 5, 6]);
        assert!(matches!(Vec::from_iter(CommitDecoder::new(second))[..], [Err(_)]));
    }
}
