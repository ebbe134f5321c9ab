//! Strings, hashes, lists, sets and sorted sets.

mod sets;
mod sorted_sets;
mod stores;

mod algebra;
mod ranges;

mod members;
pub(super) mod sample;

#[cfg(feature = "collections")]
pub use self::{
    algebra::{Aggregate, Operands, Operator, Weighting},
    members::{Direction, Members, Scanner},
    ranges::{Interval, LexBound, RangeQuery},
    sample::Sample,
    sorted_sets::{ScoreCondition, ScoreCounts},
};
#[cfg(feature = "collections")]
pub(crate) use stores::Destination;
