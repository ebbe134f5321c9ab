//! The commands on strings, hashes, lists, sets and sorted sets.

pub mod hashes;
pub mod lists;
pub mod pops;
pub mod sets;
pub mod sort;
pub mod sorted_sets;
pub mod strings;

mod members;
