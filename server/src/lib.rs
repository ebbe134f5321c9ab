//! The Thalweg daemon: Redis Streams on disk, served to Redis clients.
//!
//! This library exists for the daemon's binary, its fuzzers and its
//! benchmarks. It is not an API: any release may change it.

// Each module uses only those listed after it.
pub mod startup;

mod http;
pub mod net;

mod console;

pub mod commands;

mod client;

pub mod state;

pub mod acl;
pub mod slowlog;
mod tls;

pub mod error;
pub mod reply;
pub mod spec;

pub mod config;
pub mod logging;

#[doc(hidden)]
pub mod resp;

use thalweg::glob;

/// The Redis release whose replies the daemon gives.
const REDIS_VERSION: &str = "8.8.0";
