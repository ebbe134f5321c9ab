//! What the daemon needs to serve Redis's strings and collections. Any release may change it.

mod keys;
mod sets;
mod sorted_sets;

pub use keys::KeySummary;
pub use sets::Set;
pub use sorted_sets::SortedSet;

pub use crate::ops::values::{
    Aggregate, Direction, Interval, LexBound, Members, Operands, Operator, RangeQuery, Sample,
    Scanner, ScoreCondition, ScoreCounts, Weighting,
};
