//! The web console: what the server enforces, whatever a page offers, and the browser tests.

mod audit;
mod browser;
mod cost;
mod cursor;
mod dead_letters;
mod named;
mod pages;
mod policies;
mod purge;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod replica_set;
mod requests;
mod rights;
mod search;
mod support;
mod value_cost;
mod value_rights;
mod values;
