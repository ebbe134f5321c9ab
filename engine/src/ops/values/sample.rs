//! Random picks from a collection, as ranks.

use std::collections::HashMap;

use crate::error::{Error, Result};

/// The collection's size does not bound picks with repeats, so this does.
const MAX_REPEATING: usize = 1_000_000;

/// How many elements to pick at random.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sample {
    /// This many different ones, or all if there are no more.
    Distinct(usize),
    /// Exactly this many, each picked from all of them. The limit is 1,000,000.
    Repeating(usize),
}

impl Sample {
    /// Redis's convention: a negative count allows repeats.
    pub fn from_signed(count: i64) -> Self {
        let magnitude = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
        if count < 0 { Self::Repeating(magnitude) } else { Self::Distinct(magnitude) }
    }

    /// The picks from `len` elements. A sample of all of them is in their own order.
    pub(crate) fn picks(self, len: usize) -> Result<Picks> {
        let (count, method) = match self {
            _ if len == 0 => (0, Method::All),
            Self::Distinct(count) if count >= len => (len, Method::All),
            Self::Distinct(count) => (count, Method::Shuffle(HashMap::new())),
            Self::Repeating(count @ ..=MAX_REPEATING) => (count, Method::Independent),
            Self::Repeating(_) => {
                return Err(Error::InvalidArgument(
                    "value is out of range: the limit is 1000000 picks with repeats",
                ));
            }
        };
        Ok(Picks { len, count, taken: 0, method })
    }
}

/// One rank below `len`, unless that is 0.
pub(crate) fn any_rank(len: usize) -> Option<usize> {
    (len > 0).then(|| fastrand::usize(..len))
}

/// The ranks of a sample. Each is drawn when it is asked for, so making this costs nothing under
/// the state lock.
#[derive(Debug)]
pub(crate) struct Picks {
    len: usize,
    count: usize,
    taken: usize,
    method: Method,
}

#[derive(Debug)]
enum Method {
    All,
    Independent,
    /// The start of a Fisher-Yates shuffle, which keeps only the ranks that are out of place.
    Shuffle(HashMap<usize, usize>),
}

impl Picks {
    /// About the most heap memory that it takes before it ends.
    pub fn memory_bytes(&self) -> usize {
        match self.method {
            Method::Shuffle(_) => 2 * self.count * size_of::<(usize, usize)>(),
            Method::All | Method::Independent => 0,
        }
    }
}

impl Iterator for Picks {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let place = Some(self.taken).filter(|&place| place < self.count)?;
        self.taken += 1;
        match &mut self.method {
            Method::All => Some(place),
            Method::Independent => any_rank(self.len),
            Method::Shuffle(moved) => {
                let other = place + any_rank(self.len - place)?;
                let picked = moved.get(&other).copied().unwrap_or(other);
                // Nothing reads the last swap, so a single pick allocates nothing.
                if self.taken < self.count {
                    let displaced = moved.remove(&place).unwrap_or(place);
                    moved.insert(other, displaced);
                }
                Some(picked)
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count - self.taken, Some(self.count - self.taken))
    }
}

impl ExactSizeIterator for Picks {}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn ranks(sample: Sample, len: usize) -> Vec<usize> {
        sample.picks(len).unwrap().collect()
    }

    /// How often each outcome comes up in 12,000 samples.
    fn tally(sample: Sample, len: usize) -> BTreeMap<Vec<usize>, usize> {
        fastrand::seed(1);
        let mut counts = BTreeMap::new();
        (0..12_000).for_each(|_| *counts.entry(ranks(sample, len)).or_default() += 1);
        counts
    }

    #[test]
    fn every_arrangement_of_distinct_picks_is_as_likely() {
        let counts = tally(Sample::Distinct(3), 4);
        assert_eq!(counts.len(), 4 * 3 * 2);
        for (picks, count) in counts {
            assert!(picks[0] != picks[1] && picks[1] != picks[2] && picks[0] != picks[2]);
            assert!(picks.iter().all(|&rank| rank < 4) && (400..600).contains(&count));
        }
    }

    #[test]
    fn repeating_picks_are_independent() {
        let counts = tally(Sample::Repeating(3), 2);
        assert_eq!(counts.len(), 2 * 2 * 2);
        assert!(counts.values().all(|count| (1350..1650).contains(count)));
    }

    #[test]
    fn a_sample_is_bounded_by_the_collection_or_by_the_limit() {
        assert_eq!(ranks(Sample::from_signed(i64::MAX), 3), [0, 1, 2]);
        assert_eq!(ranks(Sample::from_signed(i64::MIN), 0), []);
        assert_eq!(ranks(Sample::Distinct(2), usize::MAX).len(), 2);
        assert_eq!(Sample::from_signed(-1_000_000).picks(1).unwrap().len(), 1_000_000);
        assert!(Sample::from_signed(-1_000_001).picks(1).is_err());
    }
}
