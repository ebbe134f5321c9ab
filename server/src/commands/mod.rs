//! The commands: their table, their dispatch, and a module of handlers for each area.

mod admission;
mod command;
mod context;
mod dispatch;
pub mod table;

mod acl;
mod backup;
mod clients;
mod config;
mod connection;
mod databases;
mod expiry;
mod info;
mod introspection;
mod keys;
mod pubsub;
mod server;
mod slowlog;
mod streams;
mod transactions;

pub use dispatch::{Executor, Progress};
