//! Settings, from flags, `THALWEG_*` variables and a TOML file, in that order of precedence.
//! `THALWEG_DEFAULT_*` variables yield to all three.
//!
//! [`SETTINGS`] is the one list of them: flags, `--help`, variables, file keys and `CONFIG` all
//! read it. To add a setting, add a field to [`Config`] and a row to that table.

mod command_line;
mod console;
mod engine;
mod error;
mod file;
mod keyspace_events;
mod live;
mod model;
mod policy;
mod replica_set;
mod sentinel;
mod sources;
mod table;
mod units;
mod user;
mod values;

#[cfg(test)]
mod tests;

pub use console::{ConsoleConfig, ConsoleRights, Globs, Mask};
pub use error::{ConfigError, Origin, closest};
pub use keyspace_events::KeyspaceEvents;
pub use live::LiveConfig;
pub use model::{Config, Limits};
pub use replica_set::{Address, ReplicaSetConfig, is_web_url};
pub use sources::Sources;
pub use table::{Change, SETTINGS, Setting};
pub use units::duration;
pub use user::UserConfig;
pub use values::{ClientCertificates, LogFormat, LogLevel, Secret};
