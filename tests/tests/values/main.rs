//! Strings, hashes, lists, sets and sorted sets, through the daemon.
//!
//! The expected replies and events are Redis 8.8's. With `redis-server` on `PATH`,
//! `THALWEG_VALUES_ON_REDIS=1` checks them against Redis instead of Thalweg.

#[allow(dead_code, reason = "its tests are on their way")]
mod support;
