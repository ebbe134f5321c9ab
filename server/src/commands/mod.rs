//! The commands: their table, their dispatch, and a module of handlers for each area.

// Top down: dispatch, the areas, and what their handlers work with.
mod dispatch;
mod misses;
mod registry;

mod acl;
mod auth;
mod backup;
mod clients;
mod config;
mod connection;
mod copy;
mod databases;
mod expiry;
mod info;
mod introspection;
mod keys;
mod pubsub;
mod replica_set;
mod scripting;
mod server;
mod slowlog;
mod streams;
mod transactions;
mod values;

mod admission;
mod command;
mod context;
mod cursors;
mod gaps;
mod passes;
mod patterns;
mod searches;
mod table;

pub use dispatch::{Executor, Progress};
pub use registry::Registry;
