//! Strings, hashes, lists, sets and sorted sets.

mod counters;
mod hashes;
#[cfg(feature = "collections")]
mod pops;
#[cfg(feature = "collections")]
mod sets;
#[cfg(feature = "collections")]
mod sort;
#[cfg(feature = "collections")]
mod sorted_sets;
#[cfg(feature = "collections")]
mod stores;
mod strings;
#[cfg(feature = "collections")]
mod substrings;

#[cfg(feature = "collections")]
mod algebra;
#[cfg(feature = "collections")]
mod lists;
#[cfg(feature = "collections")]
mod ranges;
#[cfg(feature = "collections")]
mod sort_patterns;

mod bytes;
#[cfg(feature = "collections")]
mod hash_fields;
mod hash_view;
#[cfg(feature = "collections")]
mod members;
#[cfg(feature = "collections")]
pub(super) mod sample;

#[cfg(feature = "collections")]
pub use self::{
    algebra::{Aggregate, Operands, Operator, Weighting},
    bytes::{Bytes, Lookup},
    hash_fields::HashFields,
    lists::{Inserted, ListRange, ListSearch},
    members::{Direction, Members, Scanner},
    ranges::{Interval, LexBound, RangeQuery},
    sample::Sample,
    sort::{Sort, Sorted},
    sort_patterns::SortPattern,
    sorted_sets::{ScoreCondition, ScoreCounts},
};
pub(crate) use counters::count_in;
pub(super) use counters::incremented;
pub use hash_view::HashView;
#[cfg(feature = "collections")]
pub(crate) use stores::Destination;
pub(super) use strings::{check_length, set_bytes};
