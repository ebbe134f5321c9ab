//! Settings, from flags, `THALWEG_*` variables and a file, in that order of precedence.
//! `THALWEG_DEFAULT_*` variables yield to all three. The file is TOML or a redis.conf.
//!
//! [`SETTINGS`] is the one list of them: flags, `--help`, variables, file keys and `CONFIG` all
//! read it. To add a setting, add a field to [`Config`] and a row to that table.

mod bind;
mod command_line;
mod conflicts;
mod console;
mod engine;
mod error;
mod file;
mod flags;
mod keyspace_events;
mod live;
mod model;
mod parameter;
mod policy;
mod process;
mod redis;
mod replica_set;
mod sentinel;
mod source;
mod sources;
mod table;
mod units;
mod user;
mod values;

#[cfg(test)]
mod tests;

pub use bind::{Bind, BindAddress};
pub use console::{ConsoleConfig, ConsoleRights, Globs, Mask};
pub use error::{ConfigError, Origin, closest};
pub use file::{MAX_FILE_BYTES, read_bytes};
pub use keyspace_events::KeyspaceEvents;
pub use live::LiveConfig;
pub use model::{Config, Limits};
pub use parameter::Parameter;
pub use policy::time as policy_time;
pub use process::Supervisor;
pub use redis::holds_store;
pub use replica_set::{Address, ReplicaSetConfig, is_web_url};
pub use sources::Sources;
pub use table::{SETTINGS, Setting};
pub use units::{BadValue, count, duration, size};
pub use values::{ClientCertificates, LogFormat, LogLevel, Secret, TlsVersion};
