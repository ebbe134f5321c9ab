//! The commands: their table, their dispatch, and a module of handlers for each area.

// Top down: dispatch, the areas, and what their handlers work with.
mod disabling;
mod dispatch;
mod misses;
mod source;

mod registry;

mod acl;
mod auth;
mod backup;
mod clients;
mod config;
mod connection;
mod copy;
mod databases;
mod dump;
mod expiry;
mod idleness;
mod info;
mod introspection;
mod keys;
mod object;
mod passes;
mod pubsub;
mod purge;
mod replica_set;
mod replicaof;
mod roles;
mod saves;
mod scripting;
mod server;
mod slowlog;
mod streams;
mod transactions;
mod values;
mod waits;

mod admission;
mod client_line;
mod command;
mod context;
mod cursors;
mod gaps;
pub mod handshake;
mod mirror_rules;
mod pass_kinds;
mod patterns;
mod pausing;
mod read_only;
mod refusals;
mod routing;
mod searches;
mod table;

pub use client_line::printable_name;
pub use disabling::DisabledCommands;
pub use dispatch::{Behind, Executor, Progress};
pub use registry::Registry;
pub use replicaof::PARTLY_LOADED;
pub use source::Applier;
