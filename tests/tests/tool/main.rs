//! `thalweg-tool`, on stores that the daemon has made.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod inspect;
mod live;
mod load;
mod reading;
mod repair;
mod support;
