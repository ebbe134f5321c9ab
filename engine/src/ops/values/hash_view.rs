//! What reads of hashes return.

use std::ops::Range;
use std::sync::Arc;

use super::sample::{Picks, Sample};
use crate::error::Result;
use crate::state::Map;

/// A visit ends once it has passed this many bytes, counting [`FIELD_BYTES`] more for each field.
const VISIT_BYTES: usize = 16 << 10;
const FIELD_BYTES: usize = 32;

/// A field's name and value.
type Field<'a> = (&'a [u8], &'a [u8]);

/// A hash as it was at one moment. It shares the hash's nodes, so it is made in constant time.
/// A missing key gives an empty one.
#[derive(Debug, Clone)]
pub struct HashView(pub(super) Option<Arc<Map>>);

impl HashView {
    /// The number of fields.
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |map| map.len())
    }

    /// Whether the key held nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// A field's value.
    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.0.as_ref()?.get(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Field<'_>> {
        self.0.iter().flat_map(|map| map.iter())
    }

    /// The next cursor, and about `count` fields from `cursor` on. A small hash comes whole.
    pub fn scan(&self, cursor: u64, count: usize) -> (u64, Vec<Field<'_>>) {
        self.0.as_ref().map(|map| map.scan(cursor, count)).unwrap_or_default()
    }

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
            bytes += FIELD_BYTES + name.len() + value.len();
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
