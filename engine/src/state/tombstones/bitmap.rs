//! The tombstones of one window of ordinals, a bit for each.

use std::iter;
use std::ops::Range;

const WORDS: usize = 64;
const WINDOW: u64 = WORDS as u64 * 64;

/// The window that holds `ordinal`.
pub(super) fn window_of(ordinal: u64) -> Range<u64> {
    let start = ordinal - ordinal % WINDOW;
    start..start + WINDOW
}

#[derive(Debug, Clone)]
pub(super) struct Bitmap {
    /// The window's first ordinal.
    pub base: u64,
    pub dead: u64,
    pub runs: u64,
    /// No run is longer than this.
    pub longest: u64,
    words: [u64; WORDS],
}

impl Bitmap {
    pub fn new(base: u64) -> Self {
        Self { base, dead: 0, runs: 0, longest: 0, words: [0; WORDS] }
    }

    fn offset(&self, ordinal: u64) -> u64 {
        ordinal.saturating_sub(self.base).min(WINDOW)
    }

    /// Sets or clears the bits of those of `ordinals` that are in the window.
    pub fn set(&mut self, ordinals: Range<u64>, is_dead: bool) {
        let (start, end) = (self.offset(ordinals.start), self.offset(ordinals.end));
        if is_dead {
            self.longest = self.longest.max(end - start);
        }
        for index in start / 64..end.div_ceil(64) {
            let mask = low_bits(end - index * 64) & !low_bits(start.saturating_sub(index * 64));
            let index = index as usize;
            let (old, runs_before) = (self.words[index], self.runs_starting_near(index));
            self.words[index] = if is_dead { old | mask } else { old & !mask };
            self.dead = self.dead + ones(self.words[index]) - ones(old);
            self.runs = self.runs + self.runs_starting_near(index) - runs_before;
        }
    }

    /// Clears the bits that are set in `words`.
    pub fn clear(&mut self, words: impl Iterator<Item = u64>) {
        let mut carry = 0;
        (self.dead, self.runs) = (0, 0);
        for (word, cleared) in self.words.iter_mut().zip(words) {
            *word &= !cleared;
            self.dead += ones(*word);
            self.runs += ones(*word & !(*word << 1 | carry));
            carry = *word >> 63;
        }
    }

    /// The runs whose start a change to this word can add or remove.
    fn runs_starting_near(&self, index: usize) -> u64 {
        let starts = |index: usize| {
            let carry = index.checked_sub(1).map_or(0, |before| self.words[before] >> 63);
            ones(self.words[index] & !(self.words[index] << 1 | carry))
        };
        (index..WORDS.min(index + 2)).map(starts).sum()
    }

    /// The word at `index`, with a bit set for each dead ordinal, or else for each live one.
    fn word(&self, index: u64, is_dead: bool) -> u64 {
        if is_dead { self.words[index as usize] } else { !self.words[index as usize] }
    }

    /// The first dead or live ordinal from `from` on, or the window's end.
    fn next(&self, from: u64, is_dead: bool) -> u64 {
        let from = self.offset(from);
        let found = (from / 64..WORDS as u64).find_map(|index| {
            let word = self.word(index, is_dead) & !low_bits(from.saturating_sub(index * 64));
            (word != 0).then(|| index * 64 + u64::from(word.trailing_zeros()))
        });
        self.base + found.unwrap_or(WINDOW)
    }

    /// The ordinal after the last dead or live one below `before`, or the window's start.
    fn after_previous(&self, before: u64, is_dead: bool) -> u64 {
        let before = self.offset(before);
        let found = (0..before.div_ceil(64)).rev().find_map(|index| {
            let word = self.word(index, is_dead) & low_bits(before - index * 64);
            (word != 0).then(|| index * 64 + 64 - u64::from(word.leading_zeros()))
        });
        self.base + found.unwrap_or(0)
    }

    /// From the start of the first run to the end of the last.
    pub fn bounds(&self) -> Range<u64> {
        self.next(0, true)..self.after_previous(u64::MAX, true)
    }

    /// The first run that reaches past `ordinal`.
    pub fn run_from(&self, ordinal: u64) -> Option<Range<u64>> {
        let dead = Some(self.next(ordinal, true)).filter(|it| *it < self.base + WINDOW)?;
        Some(self.after_previous(dead, false)..self.next(dead, false))
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        iter::successors(self.run_from(0), |run| self.run_from(run.end))
    }

    pub fn dead_below(&self, ordinal: u64) -> u64 {
        let offset = self.offset(ordinal);
        let (whole, rest) = self.words.split_at((offset / 64) as usize);
        let partial = rest.first().map_or(0, |word| ones(word & low_bits(offset % 64)));
        whole.iter().copied().map(ones).sum::<u64>() + partial
    }

    /// The live ordinal that has `rank` live ones before it in the window.
    pub fn select(&self, mut rank: u64) -> u64 {
        for index in 0..WORDS as u64 {
            let live = self.word(index, false);
            if rank < ones(live) {
                let rest = (0..rank).fold(live, |word, _| word & (word - 1));
                return self.base + index * 64 + u64::from(rest.trailing_zeros());
            }
            rank -= ones(live);
        }
        self.base + WINDOW + rank
    }

    /// The bits, lowest ordinal first.
    pub fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}

fn ones(word: u64) -> u64 {
    word.count_ones().into()
}

fn low_bits(count: u64) -> u64 {
    if count < 64 { (1 << count) - 1 } else { u64::MAX }
}
