//! What reads of sets and sorted sets return.
//!
//! A result shares its collection, so it is made in constant time and read without the state lock.
//! Later changes to the key do not show in it.

use std::ops::Range;
use std::sync::Arc;

use super::sample::{Picks, Sample};
use crate::error::Result;
use crate::state::{Map, SortedSet};

/// A visit ends once it has passed this many bytes, counting [`ELEMENT_BYTES`] more for each member
/// or field.
pub(super) const VISIT_BYTES: usize = 16 << 10;
pub(super) const ELEMENT_BYTES: usize = 32;
/// The score that a member of a plain set counts as having.
pub(super) const PLAIN_SCORE: f64 = 1.0;

/// A member and its score.
pub(super) type Scored<'a> = (&'a [u8], f64);

/// An order of the members of a sorted set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// The lowest score first, and equal scores in the byte order of their members.
    Ascending,
    /// The reverse.
    Descending,
}

/// A set or a sorted set as it was at one moment.
#[derive(Debug, Clone, Default)]
pub(super) enum Snapshot {
    #[default]
    Missing,
    Set(Arc<Map>),
    Sorted(Arc<SortedSet>),
}

impl Snapshot {
    pub fn len(&self) -> usize {
        match self {
            Self::Missing => 0,
            Self::Set(set) => set.len(),
            Self::Sorted(set) => set.len(),
        }
    }

    pub fn score(&self, member: &[u8]) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Set(set) => set.contains(member).then_some(PLAIN_SCORE),
            Self::Sorted(set) => set.score(member),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Scored<'_>> {
        self.range(0..self.len())
    }

    fn range(&self, ranks: Range<usize>) -> Box<dyn DoubleEndedIterator<Item = Scored<'_>> + '_> {
        match self {
            Self::Missing => Box::new(std::iter::empty()),
            Self::Set(set) => Box::new(set.range(ranks).map(plain)),
            Self::Sorted(set) => Box::new(set.range(ranks)),
        }
    }

    fn nth(&self, rank: usize) -> Option<Scored<'_>> {
        match self {
            Self::Missing => None,
            Self::Set(set) => set.nth(rank).map(plain),
            Self::Sorted(set) => set.nth(rank),
        }
    }
}

fn plain<'a>((member, _): (&'a [u8], &[u8])) -> Scored<'a> {
    (member, PLAIN_SCORE)
}

/// Members and their scores, to be visited in order. Those of a plain set have the score 1.
#[derive(Debug)]
pub struct Members(Source);

#[derive(Debug)]
enum Source {
    Run(Snapshot, Range<usize>, Direction),
    Picked(Snapshot, Picks),
    /// Members that no collection has: their bytes, and the length and score of each that is left.
    Copied {
        bytes: Vec<u8>,
        start: usize,
        rest: std::vec::IntoIter<(usize, f64)>,
    },
}

impl Members {
    pub(super) fn run(snapshot: Snapshot, ranks: Range<usize>, direction: Direction) -> Self {
        Self(Source::Run(snapshot, ranks, direction))
    }

    pub(super) fn all(snapshot: Snapshot, direction: Direction) -> Self {
        let ranks = 0..snapshot.len();
        Self::run(snapshot, ranks, direction)
    }

    /// A sample that takes every member has them in `direction`.
    pub(super) fn sample(snapshot: Snapshot, sample: Sample, direction: Direction) -> Result<Self> {
        if matches!(sample, Sample::Distinct(count) if count >= snapshot.len()) {
            return Ok(Self::all(snapshot, direction));
        }
        let picks = sample.picks(snapshot.len())?;
        Ok(Self(Source::Picked(snapshot, picks)))
    }

    pub(super) fn copied<'a>(members: impl IntoIterator<Item = Scored<'a>>) -> Self {
        let mut bytes = Vec::new();
        let copy = |(member, score): Scored| {
            bytes.extend_from_slice(member);
            (member.len(), score)
        };
        let rest = Vec::from_iter(members.into_iter().map(copy)).into_iter();
        Self(Source::Copied { bytes, start: 0, rest })
    }

    /// How many are left to visit.
    pub fn len(&self) -> usize {
        match &self.0 {
            Source::Run(_, ranks, _) => ranks.len(),
            Source::Picked(_, picks) => picks.len(),
            Source::Copied { rest, .. } => rest.len(),
        }
    }

    /// Whether none is left to visit.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The heap memory that it holds, apart from what it shares with the store.
    pub fn memory_bytes(&self) -> usize {
        match &self.0 {
            Source::Run(..) => 0,
            Source::Picked(_, picks) => picks.memory_bytes(),
            Source::Copied { bytes, rest, .. } => bytes.capacity() + size_of_val(rest.as_slice()),
        }
    }

    /// Visits the next few kilobytes of members. Returns false if none was left.
    pub fn visit_some(&mut self, visit: impl FnMut(&[u8], f64)) -> bool {
        if self.is_empty() {
            return false;
        }
        match &mut self.0 {
            Source::Run(snapshot, ranks, Direction::Ascending) => {
                ranks.start += visit_first(snapshot.range(ranks.clone()), visit);
            }
            Source::Run(snapshot, ranks, Direction::Descending) => {
                ranks.end -= visit_first(snapshot.range(ranks.clone()).rev(), visit);
            }
            Source::Picked(snapshot, picks) => {
                visit_first(picks.filter_map(|rank| snapshot.nth(rank)), visit);
            }
            Source::Copied { bytes, start, rest } => {
                let members = rest.map(|(len, score)| {
                    *start += len;
                    (&bytes[*start - len..*start], score)
                });
                visit_first(members, visit);
            }
        }
        true
    }
}

/// Returns how many it visited.
fn visit_first<'a>(
    members: impl Iterator<Item = Scored<'a>>,
    mut visit: impl FnMut(&[u8], f64),
) -> usize {
    let (mut count, mut bytes) = (0, 0);
    for (member, score) in members {
        visit(member, score);
        (count, bytes) = (count + 1, bytes + ELEMENT_BYTES + member.len());
        if bytes >= VISIT_BYTES {
            break;
        }
    }
    count
}

/// A set or a sorted set as it was at one moment, to take one page of a scan from.
#[derive(Debug)]
pub struct Scanner(pub(super) Snapshot);

impl Scanner {
    /// How many members there are in all.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the key is missing.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it is a sorted set.
    pub fn has_scores(&self) -> bool {
        matches!(self.0, Snapshot::Sorted(_))
    }

    /// The next cursor, and about `count` members from `cursor` on. A scan starts and ends at
    /// cursor 0, and returns every member that exists throughout it exactly once.
    pub fn page(&self, cursor: u64, count: usize) -> (u64, Vec<(&[u8], f64)>) {
        match &self.0 {
            Snapshot::Missing => (0, Vec::new()),
            Snapshot::Set(set) => {
                let (next, page) = set.scan(cursor, count);
                (next, page.into_iter().map(plain).collect())
            }
            Snapshot::Sorted(set) => set.scan(cursor, count),
        }
    }
}
