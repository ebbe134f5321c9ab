//! The ordinals that a compacted segment lacks, as a set that can be counted and searched.

use std::ops::Range;

use super::block::Block;
use super::codec::{Decoded, Decoder, Malformed, Put, bounded};
use super::compression::{Compressor, decompress, may_expand};
use super::file::FileHeader;
use super::journal_frame::JournalFrame;

const WORDS: usize = 4;
const CHUNK_ORDINALS: u64 = WORDS as u64 * 64;
const MALFORMED: Malformed = Malformed("a segment's gap map is malformed");

/// A bitmap with a bit set for each gap. It keeps only the chunks in which a run of gaps starts or
/// ends: the last bit of each holds until the next.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct GapMap(Vec<Chunk>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Chunk {
    /// A multiple of [`CHUNK_ORDINALS`].
    first: u64,
    gaps_before: u64,
    words: [u64; WORDS],
}

impl Chunk {
    /// The word that has the bit of `ordinal`, which may lie past the chunk's end.
    fn word(&self, ordinal: u64) -> u64 {
        let word = self.words.get(((ordinal - self.first) / 64) as usize);
        word.copied().unwrap_or_else(|| (self.words[WORDS - 1] >> 63).wrapping_neg())
    }

    fn gaps_below(&self, ordinal: u64) -> u64 {
        let offset = ordinal - self.first;
        let (whole, rest) = self.words.split_at((offset / 64).min(WORDS as u64) as usize);
        let partial = match rest.first() {
            Some(word) => (word & !(u64::MAX << (offset % 64))).count_ones().into(),
            None => (self.words[WORDS - 1] >> 63) * (offset - CHUNK_ORDINALS),
        };
        self.gaps_before + whole.iter().map(|it| u64::from(it.count_ones())).sum::<u64>() + partial
    }
}

impl GapMap {
    /// Adds a run of gaps that follows all the others.
    pub fn push(&mut self, run: Range<u64>) {
        if !run.is_empty() {
            self.flip_from(run.start);
            self.flip_from(run.end);
        }
    }

    /// Adds the gaps between a block's entries.
    pub fn push_gaps_in(&mut self, block: &Block) {
        block.gaps().for_each(|run| self.push(run));
    }

    fn flip_from(&mut self, ordinal: u64) {
        let first = ordinal - ordinal % CHUNK_ORDINALS;
        if self.0.last().is_none_or(|last| last.first < first) {
            let fill = self.0.last().map_or(0, |last| last.word(first));
            self.push_chunk(first, [fill; WORDS]);
        }
        let words = self.0.last_mut().into_iter().flat_map(|it| &mut it.words);
        for (start, word) in (first..).step_by(64).zip(words) {
            *word ^= u64::MAX.unbounded_shl(ordinal.saturating_sub(start) as u32);
        }
    }

    fn push_chunk(&mut self, first: u64, words: [u64; WORDS]) {
        let gaps_before = self.0.last().map_or(0, |last| last.gaps_below(first));
        self.0.push(Chunk { first, gaps_before, words });
    }

    /// The chunk that decides `ordinal`, and those after it.
    fn split(&self, ordinal: u64) -> (Option<&Chunk>, &[Chunk]) {
        let (before, after) = self.0.split_at(self.0.partition_point(|it| it.first <= ordinal));
        (before.last(), after)
    }

    pub fn count(&self, ordinals: Range<u64>) -> u64 {
        let below = |ordinal| self.split(ordinal).0.map_or(0, |it| it.gaps_below(ordinal));
        below(ordinals.end).saturating_sub(below(ordinals.start))
    }

    pub fn contains(&self, ordinal: u64) -> bool {
        self.split(ordinal).0.is_some_and(|it| it.word(ordinal) >> (ordinal % 64) & 1 == 1)
    }

    /// The first gap from `ordinal` on, or `u64::MAX`.
    pub fn next_gap(&self, ordinal: u64) -> u64 {
        self.next(ordinal, 0)
    }

    /// The first ordinal from `ordinal` on that is no gap.
    pub fn next_entry(&self, ordinal: u64) -> u64 {
        self.next(ordinal, u64::MAX)
    }

    /// Finds the first bit that differs from those of `unwanted`.
    fn next(&self, mut ordinal: u64, unwanted: u64) -> u64 {
        let (mut chunk, mut later) = self.split(ordinal);
        loop {
            let wanted = (chunk.map_or(0, |it| it.word(ordinal)) ^ unwanted) >> (ordinal % 64);
            if wanted != 0 {
                return ordinal + u64::from(wanted.trailing_zeros());
            }
            ordinal = ordinal - ordinal % 64 + 64;
            if chunk.is_none_or(|it| ordinal >= it.first + CHUNK_ORDINALS) {
                let Some(next) = later.first() else {
                    return if unwanted == 0 { u64::MAX } else { ordinal };
                };
                // The last bit was unwanted, and it holds until the next chunk.
                (ordinal, chunk, later) = (next.first, Some(next), &later[1..]);
            }
        }
    }

    /// The runs of gaps from `ordinal` on.
    #[cfg(any(test, feature = "unstable"))]
    pub fn runs_from(&self, mut ordinal: u64) -> impl Iterator<Item = Range<u64>> {
        std::iter::from_fn(move || {
            let start = Some(self.next_gap(ordinal)).filter(|it| *it < u64::MAX)?;
            ordinal = self.next_entry(start);
            Some(start..ordinal)
        })
    }

    /// The bits from `first` on, which is a multiple of 64.
    pub fn words_from(&self, first: u64) -> impl Iterator<Item = u64> {
        let (mut chunk, mut later) = self.split(first);
        (first..).step_by(64).map(move |ordinal| {
            if let Some(next) = later.first().filter(|it| it.first == ordinal) {
                (chunk, later) = (Some(next), &later[1..]);
            }
            chunk.map_or(0, |it| it.word(ordinal))
        })
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.0.capacity() * size_of::<Chunk>()
    }

    /// Whether it has `count` gaps, which all lie between the first and the last of `ordinals`.
    pub fn fits(&self, ordinals: Range<u64>, count: u64) -> bool {
        self.next_gap(0) > ordinals.start
            && self.next_gap(ordinals.end - 1) == u64::MAX
            && self.count(ordinals) == count
    }

    /// The frame that holds it at `offset` of `file`.
    pub fn encode(&self, file: &FileHeader, offset: u64) -> Vec<u8> {
        let (mut chunks, mut next) = (Vec::new(), 0);
        for chunk in &self.0 {
            chunks.put_varint((chunk.first - next) / CHUNK_ORDINALS);
            chunk.words.iter().for_each(|word| chunks.put_u64(*word));
            next = chunk.first + CHUNK_ORDINALS;
        }
        let mut payload = Vec::new();
        payload.put_varint(chunks.len() as u64);
        if !Compressor::default().shrink(&chunks, &mut payload) {
            payload.append(&mut chunks);
        }
        JournalFrame::wrap(file, offset, &payload)
    }

    /// Decodes the frame that starts `bytes`, at `offset` of its file.
    pub fn decode(file: &FileHeader, offset: u64, bytes: &[u8]) -> Decoded<Self> {
        let payload = JournalFrame::payload(file, offset, bytes);
        let payload = payload.map_err(|_| Malformed("a segment's gap map fails its checksum"))?;
        Self::decode_payload(payload).map_err(|_| MALFORMED)
    }

    fn decode_payload(payload: &[u8]) -> Decoded<Self> {
        let mut input = Decoder::new(payload);
        let (len, mut expanded) = (input.narrow::<u32>()?, Vec::new());
        if input.rest().len() != len as usize {
            if !may_expand(input.rest(), len) {
                return Err(MALFORMED);
            }
            expanded.reserve_exact(len as usize);
            decompress(input.rest(), len as usize, &mut expanded)?;
            input = Decoder::new(&expanded);
        }
        let (mut map, mut next) = (Self(Vec::with_capacity(len as usize / (1 + 8 * WORDS))), 0);
        while !input.is_empty() {
            let skipped = bounded(input.varint()?.saturating_mul(CHUNK_ORDINALS))?;
            let first = bounded(next + skipped)?;
            map.push_chunk(first, [input.u64()?, input.u64()?, input.u64()?, input.u64()?]);
            next = first + CHUNK_ORDINALS;
        }
        // The last run must end.
        if map.contains(next) { Err(MALFORMED) } else { Ok(map) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{FileId, StoreId};

    #[test]
    fn agrees_with_a_list_of_its_runs_and_survives_encoding() {
        let dense = (1000..1600).step_by(3).map(|it| it..it + 2);
        let edges = [3..4, 63..65, 255..256, 257..512, 513..768, 768..800];
        let runs = Vec::from_iter(edges.into_iter().chain(dense).chain([2048..4096, 9000..9001]));
        let mut built = GapMap::default();
        runs.iter().for_each(|run| built.push(run.clone()));
        let file = FileHeader { store: StoreId([7; 16]), file: FileId::Manifest };
        let map = GapMap::decode(&file, 7, &built.encode(&file, 7)).unwrap();
        assert_eq!(map, built);

        let gaps = Vec::from_iter(runs.into_iter().flatten());
        assert!(map.runs_from(0).flatten().eq(gaps.iter().copied()));
        let words = Vec::from_iter(map.words_from(0).take(150));
        for ordinal in 0..9500 {
            let (below, is_gap) =
                (gaps.partition_point(|it| *it < ordinal), gaps.contains(&ordinal));
            assert_eq!((map.count(0..ordinal), map.contains(ordinal)), (below as u64, is_gap));
            assert_eq!(words[ordinal as usize / 64] >> (ordinal % 64) & 1 == 1, is_gap);
            assert_eq!(map.next_gap(ordinal), gaps.get(below).copied().unwrap_or(u64::MAX));
            let entry = (ordinal..).find(|it| gaps.binary_search(it).is_err());
            assert_eq!(Some(map.next_entry(ordinal)), entry);
        }
        let count = gaps.len() as u64;
        assert!(map.fits(2..9002, count));
        assert!(!(map.fits(3..9002, count) || map.fits(2..9001, count) || map.fits(2..9002, 1)));
    }
}
