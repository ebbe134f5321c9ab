//! Strings, hashes, lists, sets and sorted sets, through the daemon.
//!
//! The expected replies and events are Redis 8.8's. With `redis-server` on `PATH`,
//! `THALWEG_VALUES_ON_REDIS=1` checks them against Redis instead of Thalweg.

mod counters;
mod hashes;
mod keys;
mod large_sets;
mod lists;
mod maxmemory;
mod pops;
mod sets;
mod sort;
mod sorted_set_algebra;
mod sorted_set_ranges;
mod sorted_sets;
mod strings;
mod waiting_pops;

mod support;
