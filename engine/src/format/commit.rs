//! The effects of one commit, to and from bytes.
//!
//! A claim, a release or a redelivery has one effect for each pending row, and each of those names
//! the same group and consumer. The names can be far longer than the rest, so a commit leaves them
//! out wherever they repeat. So does a frame of the PEL journal, which is decoded in the same way.

use super::codec::{Decoded, Decoder, Malformed};
use super::effect::Effect;
use super::effect_codec::{PUT_MORE_PENDING, PendingNames, RESUME_PENDING};

/// The encoded effects of a commit that is being built, behind those of any that have
/// [ended](Self::end_commit) and are not yet in the log's queue.
#[derive(Default)]
pub(crate) struct CommitEncoder {
    bytes: Vec<u8>,
    /// Where each of those ends.
    ends: Vec<usize>,
    /// Where the last effect that spelled out its [`PendingNames`] starts.
    last_put: Option<usize>,
}

impl CommitEncoder {
    #[inline]
    pub fn push(&mut self, effect: &Effect) {
        if let Some(names) = effect.pending_names() {
            if self.last_names() == Some(names) {
                return effect.encode_after(Some(0), &mut self.bytes);
            }
            self.last_put = Some(self.bytes.len());
        }
        effect.encode(&mut self.bytes);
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

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Has later effects form a commit of their own. A commit without effects is none.
    #[inline]
    pub fn end_commit(&mut self) {
        if self.bytes.len() > self.ended_bytes() {
            self.ends.push(self.bytes.len());
            self.last_put = None;
        }
    }

    #[inline]
    pub fn ended_bytes(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The effects of each commit that has ended.
    #[inline]
    pub fn commits(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }

    /// Forgets every commit, keeping at most `capacity` bytes of memory.
    #[inline]
    pub fn reset(&mut self, capacity: usize) {
        self.ends.clear();
        self.bytes.clear();
        self.bytes.shrink_to(capacity);
        self.last_put = None;
    }
}

/// The effects of a commit or of a journal's frame, in order. An error is the last item.
pub(crate) struct CommitDecoder<'a> {
    input: Decoder<'a>,
    names: Vec<PendingNames<'a>>,
}

impl<'a> CommitDecoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { input: Decoder::new(bytes), names: Vec::new() }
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
        let effect = Effect::decode(input)?;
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

    #[test]
    fn commits_that_share_an_encoder_share_no_names() {
        let (effect, mut encoder) = (put(b"g", Some(b"c"), false), CommitEncoder::default());
        for effects in [1, 0, 2] {
            (0..effects).for_each(|_| encoder.push(&effect));
            encoder.end_commit();
        }
        let decode = |commit| CommitDecoder::new(commit).collect::<Result<Vec<_>, _>>();
        let commits = Vec::from_iter(encoder.commits().map(decode));
        assert_eq!(commits, [Ok(vec![effect.clone()]), Ok(vec![effect.clone(); 2])]);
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
