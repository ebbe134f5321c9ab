//! The elements that an effect adds to a collection or removes from it.

use super::codec::{Decoded, Decoder, Malformed, Put};

/// Byte strings, each after its length. A hash's fields alternate with their values, and a
/// sorted set's members with the eight bytes of their scores.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Elements<'a>(&'a [u8]);

/// Builds [`Elements`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ElementList(Vec<u8>);

impl<'a> Elements<'a> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        let mut input = Decoder::new(self.0);
        std::iter::from_fn(move || input.bytes().ok())
    }

    #[inline]
    pub fn pairs(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone {
        let mut elements = self.iter();
        std::iter::from_fn(move || elements.next().zip(elements.next()))
    }

    #[inline]
    pub fn scores(self) -> impl Iterator<Item = (&'a [u8], f64)> + Clone {
        let score = |bytes: &[u8]| bytes.try_into().map_or(f64::NAN, f64::from_le_bytes);
        self.pairs().map(move |(member, bytes)| (member, score(bytes)))
    }

    pub(super) fn encode(self, out: &mut Vec<u8>) {
        out.put_bytes(self.0);
    }

    /// Decodes elements whose number is a multiple of `width`.
    pub(super) fn decode(input: &mut Decoder<'a>, width: usize) -> Decoded<Self> {
        let bytes = input.bytes()?;
        let mut elements = Decoder::new(bytes);
        while !elements.is_empty() {
            (0..width).try_for_each(|_| elements.bytes().map(drop))?;
        }
        Ok(Self(bytes))
    }

    pub(super) fn decode_scores(input: &mut Decoder<'a>) -> Decoded<Self> {
        let elements = Self::decode(input, 2)?;
        if elements.scores().any(|(_, score)| score.is_nan()) {
            return Err(Malformed("a score is not a number"));
        }
        Ok(elements)
    }
}

impl ElementList {
    /// With room for `count` elements that have `bytes` in all.
    #[inline]
    pub fn with_capacity(count: usize, bytes: usize) -> Self {
        Self(Vec::with_capacity(2 * count + bytes))
    }

    #[inline]
    pub fn push(&mut self, element: &[u8]) -> &mut Self {
        self.0.put_bytes(element);
        self
    }

    #[inline]
    pub fn push_scored(&mut self, member: &[u8], score: f64) -> &mut Self {
        self.push(member).push(&score.to_le_bytes())
    }

    /// The encoded size.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn as_elements(&self) -> Elements<'_> {
        Elements(&self.0)
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for ElementList {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        let mut list = Self::default();
        elements.into_iter().for_each(|element| _ = list.push(element.as_ref()));
        list
    }
}
