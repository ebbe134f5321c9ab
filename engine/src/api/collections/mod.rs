//! What only the daemon needs: Redis's strings and collections, its console, and its upkeep. Any
//! release may change it.

mod browse;
mod hashes;
mod keys;
mod lists;
mod needed;
mod operating;
mod previews;
mod runs;
mod safekeeping;
mod sets;
mod sorted_sets;
mod strings;
mod transactions;

pub use browse::{Clipped, Contents, Element, Excerpt, ValueListing, Window};
pub use hashes::Hashes;
pub use keys::{KeySummary, Upcoming};
pub use lists::List;
pub use previews::RetentionForecast;
pub use sets::Set;
pub use sorted_sets::SortedSet;
pub use strings::Strings;

pub use crate::format::MAX_GAP_BYTES;
pub use crate::ops::values::{
    Aggregate, Bytes, Direction, HashFields, HashView, Interval, LexBound, Lookup, Members,
    Operands, Operator, RangeQuery, Sample, Scanner, ScoreCondition, ScoreCounts, Weighting,
};
pub use crate::ops::values::{Inserted, ListRange, ListSearch, Sort, SortPattern, Sorted};
pub use crate::ops::{Run, Written};
pub use crate::runtime::ScrubReport;
pub use crate::types::pop::{End, Pop, Popped};
pub use crate::types::strings::digest;
pub use crate::types::subsequence::{CommonRun, common_runs};
pub use crate::types::{BoundedIncrement, Comparison, LongDouble, NewExpiry, Number, StringWrite};
