//! The daemon as a replica of Redis, and the cutover.
//!
//! The tests that are not ignored play the master themselves.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod clients;
mod comparison;
mod cutover;
mod folders;
mod link;
mod master;
mod omissions;
mod real_servers;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod replica_set;
mod restarts;
mod stream;
mod support;
mod workload;

/// The differential test's generator of commands.
#[path = "../compat/differential"]
#[allow(dead_code, reason = "the differential test uses the rest")]
mod differential {
    pub mod arguments;
    pub mod commands;
    pub mod families;
    pub mod generator;
    pub mod grammar;
    pub mod malformed;
    pub mod oracle;
    pub mod order;
    pub mod random;
    pub mod scripts;
}
#[path = "../compat/script.rs"]
#[allow(dead_code, reason = "the differential test uses the rest")]
mod script;
