//! `thalweg-tool`, on stores that the daemon has made.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod backup;
mod formats;
mod inspect;
mod live;
mod load;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod member;
mod migration;
mod purge;
mod read_only;
mod reading;
mod repair;
mod restore;
mod support;
mod values;
