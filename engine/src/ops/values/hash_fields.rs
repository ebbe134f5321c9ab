//! Going through a hash's fields, or a sample of them, a few at a time.

use std::ops::Range;

use super::hash_view::{Field, HashView};
use super::members::{ELEMENT_BYTES, VISIT_BYTES};
use super::sample::{Picks, Sample};
use crate::error::Result;

impl HashView {
    /// Every field, in the hash's own order.
    pub fn into_fields(self) -> HashFields {
        HashFields { ranks: Ranks::Run(0..self.len()), hash: self }
    }

    /// Fields that are picked at random.
    pub fn into_sample(self, sample: Sample) -> Result<HashFields> {
        Ok(HashFields { ranks: Ranks::Picked(sample.picks(self.len())?), hash: self })
    }
}

/// Fields of a hash, to be visited in order.
#[derive(Debug)]
pub struct HashFields {
    hash: HashView,
    ranks: Ranks,
}

#[derive(Debug)]
enum Ranks {
    Run(Range<usize>),
    Picked(Picks),
}

impl HashFields {
    /// How many have yet to be visited.
    pub fn remaining(&self) -> usize {
        match &self.ranks {
            Ranks::Run(ranks) => ranks.len(),
            Ranks::Picked(picks) => picks.len(),
        }
    }

    /// About the most heap memory that it takes, apart from what it shares with the store.
    pub fn memory_bytes(&self) -> usize {
        if let Ranks::Picked(picks) = &self.ranks { picks.memory_bytes() } else { 0 }
    }

    /// Visits the next few kilobytes of fields, and says whether there were any.
    pub fn visit_some(&mut self, mut visit: impl FnMut(&[u8], &[u8])) -> bool {
        let (Some(map), mut bytes) = (&self.hash.0, 0) else {
            return false;
        };
        let mut fills_visit = |(name, value): Field| {
            visit(name, value);
            bytes += ELEMENT_BYTES + name.len() + value.len();
            bytes >= VISIT_BYTES
        };
        match &mut self.ranks {
            Ranks::Run(ranks) => {
                let last = map.range(ranks.clone()).position(&mut fills_visit);
                ranks.start = last.map_or(ranks.end, |last| ranks.start + last + 1);
            }
            Ranks::Picked(picks) => _ = picks.filter_map(|rank| map.nth(rank)).any(fills_visit),
        }
        bytes > 0
    }
}
