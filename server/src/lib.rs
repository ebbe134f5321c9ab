//! The Thalweg daemon: Redis Streams on disk, served to Redis clients.

pub mod config;
pub mod glob;
pub mod logging;
#[doc(hidden)]
pub mod resp;
pub mod spec;
