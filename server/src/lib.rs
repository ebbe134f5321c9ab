//! The Thalweg daemon: Redis Streams on disk, served to Redis clients.

pub mod config;
pub mod logging;
