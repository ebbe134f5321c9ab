//! The commands on strings, hashes, lists, sets and sorted sets.

pub mod sets;
pub mod sorted_sets;

mod members;
