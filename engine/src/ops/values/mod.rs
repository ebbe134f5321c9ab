//! Strings, hashes, lists, sets and sorted sets.

mod counters;
mod hashes;
mod pops;
mod sets;
mod sort;
mod sorted_sets;
mod stores;
mod strings;
mod substrings;

mod algebra;
mod lists;
mod ranges;
mod sort_patterns;

mod bytes;
mod hash_view;
mod members;
pub(super) mod sample;

#[cfg(feature = "collections")]
pub use self::{
    algebra::{Aggregate, Operands, Operator, Weighting},
    bytes::{Bytes, Lookup},
    hash_view::HashFields,
    lists::{Inserted, ListRange, ListSearch},
    members::{Direction, Members, Scanner},
    ranges::{Interval, LexBound, RangeQuery},
    sample::Sample,
    sort::{Sort, Sorted},
    sort_patterns::SortPattern,
    sorted_sets::{ScoreCondition, ScoreCounts},
};
pub use hash_view::HashView;
#[cfg(feature = "collections")]
pub(crate) use stores::Destination;
pub(super) use strings::{check_length, set_bytes};
