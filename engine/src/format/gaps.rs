//! The ordinals that a block skips, because their entries were dead when it was written.

use std::ops::Range;

/// An entry that follows a gap.
#[derive(Debug, Clone, Copy)]
struct Resumption {
    index: u32,
    /// Its ordinal, less the block's first.
    offset: u32,
}

/// Maps a block's entries to their *offsets*, which are ordinals counted from its first. A block
/// starts and ends with an entry, and spans fewer than 2^32 ordinals.
#[derive(Debug, Clone, Default)]
pub(crate) struct Gaps(Option<Box<Resumptions>>);

/// Boxed, so that a block without gaps pays one word.
#[derive(Debug, Clone, Default)]
struct Resumptions(Vec<Resumption>);

impl Gaps {
    #[inline]
    fn list(&self) -> &[Resumption] {
        self.0.as_ref().map_or(&[], |it| &it.0)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// How many ordinals are skipped in all.
    #[inline]
    pub fn skipped(&self) -> u64 {
        self.list().last().map_or(0, |last| u64::from(last.offset - last.index))
    }

    /// Gives an offset to the entry at `index`, which is about to be added.
    pub fn resume(&mut self, index: usize, offset: u64) {
        if offset > index as u64 + self.skipped() {
            let resumption = Resumption { index: index as u32, offset: offset as u32 };
            self.0.get_or_insert_default().0.push(resumption);
        }
    }

    /// How many entries come before `offset`. That is the index of its entry, if it has one.
    #[inline]
    pub fn index_of(&self, offset: u64) -> usize {
        let Some(list) = self.0.as_ref().map(|it| &it.0) else {
            return offset as usize;
        };
        let at = list.partition_point(|it| u64::from(it.offset) <= offset);
        let skipped = list[..at].last().map_or(0, |it| it.offset - it.index);
        let next = list.get(at).map_or(u64::MAX, |it| it.index.into());
        next.min(offset - u64::from(skipped)) as usize
    }

    /// The offset of the entry at `index`. For the number of entries, it is the block's end.
    #[inline]
    pub fn offset_of(&self, index: usize) -> u64 {
        let list = self.list();
        let before = &list[..list.partition_point(|it| it.index as usize <= index)];
        index as u64 + before.last().map_or(0, |it| u64::from(it.offset - it.index))
    }

    /// The runs of offsets that are skipped.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let mut skipped = 0;
        self.list().iter().map(move |it| {
            let start = it.index + std::mem::replace(&mut skipped, it.offset - it.index);
            start.into()..it.offset.into()
        })
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.list())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_and_indexes_agree() {
        let offsets = [0, 1, 5, 7, 8, 9, 400];
        let mut gaps = Gaps::default();
        offsets.iter().enumerate().for_each(|(index, offset)| gaps.resume(index, *offset));
        assert_eq!((gaps.skipped(), gaps.offset_of(offsets.len())), (394, 401));
        assert!((0..offsets.len()).map(|index| gaps.offset_of(index)).eq(offsets));
        assert!(gaps.runs().eq([2..5, 6..7, 10..400]));
        for offset in 0..=401 {
            assert_eq!(gaps.index_of(offset), offsets.partition_point(|it| *it < offset));
        }
    }
}
