//! The Thalweg daemon: Redis Streams on disk, served to Redis clients.
//!
//! This library exists for the daemon's binary, its fuzzers and its
//! benchmarks. It is not an API: any release may change it. To embed
//! Thalweg, use the [`thalweg`] crate.

// Each module uses only those in the groups below its own.
#[doc(hidden)]
pub mod fuzzing;
mod startup;

mod following;
mod http;
mod net;

mod console;
mod sentinel;

mod commands;

mod client;

mod state;

mod replication;

mod acl;
mod scripts;
mod tls;

mod process;
mod protocol;

mod config;

#[doc(hidden)]
pub mod resp;

#[doc(hidden)]
pub use startup::main;

/// The Redis release whose replies the daemon gives.
const REDIS_VERSION: &str = "8.8.0";
