//! `rename-command`, as far as it disables commands.

use std::sync::atomic::Ordering;

use super::registry::Registry;
use crate::acl::is_redis_command;
use crate::config::{Config, ConfigError};

/// The IDs of the commands that a configuration hides from every client and script.
pub struct DisabledCommands(Vec<usize>);

impl DisabledCommands {
    /// A command that is not served is out of reach under any name, so its line is harmless.
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let mut ids = Vec::new();
        for rename in &config.redis.renames {
            let name = &rename.command;
            let problem = match Registry::get().table.find(name.as_bytes()) {
                Some(row) if rename.disables => {
                    ids.push(row.id);
                    continue;
                }
                Some(_) => {
                    "a command cannot get another name; disable it with \"\", or leave it \
                            out of users' rules"
                }
                None if is_redis_command(name) && !name.contains('|') => continue,
                None => "there is no such command",
            };
            return Err(rename.origin.error(format!("rename-command {name:?}: {problem}")));
        }
        Ok(Self(ids))
    }

    pub fn put_in_force(&self) {
        for row in Registry::get().table.all() {
            row.is_disabled.store(self.0.contains(&row.id), Ordering::Relaxed);
        }
    }
}
