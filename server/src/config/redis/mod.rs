//! Configuration that was written for Redis: its command lines, and redis.conf.
//!
//! Both are read into [`Directive`]s, and those into values of settings. A name that is not in
//! [`SETTINGS`](super::SETTINGS) is looked up among the [`RedisSetting`]s, which say whether its
//! value can be accepted.

pub(super) mod accepted;
mod conf_file;
mod directive;
mod folder;
mod moot;
mod output_buffers;
mod setting;
mod translate;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(super) use conf_file::{Reader, is_redis_conf};
pub(super) use directive::{Directive, takes_several_words};
pub use folder::holds_store;
pub use setting::RedisSetting;
pub(super) use setting::canonical_name;
pub(super) use translate::translate;

use super::error::Origin;
use super::model::Config;
use super::values::{ClientCertificates, Secret};

/// What a configuration says in Redis's terms that no setting of the daemon holds.
#[derive(Clone, Debug, Default)]
pub struct RedisConfig {
    /// The settings that were accepted but have no effect, with their values.
    pub moot: BTreeMap<&'static str, String>,
    pub users: Vec<UserLine>,
    pub renames: Vec<Rename>,
    /// The first of the lines that load Redis 8's bundled modules.
    pub bundled_modules: Option<Origin>,
    /// Where Redis would keep its files. Present if there is a redis.conf.
    pub working_dir: Option<PathBuf>,
}

/// A `user` line or flag. Access control compiles it.
#[derive(Clone, Debug)]
pub struct UserLine {
    pub origin: Origin,
    /// The name, then the rules. They are secret because `>password` is one.
    pub words: Vec<Secret>,
}

/// A `rename-command` line or flag. A new name is a secret, and is not kept.
#[derive(Clone, Debug)]
pub struct Rename {
    pub origin: Origin,
    /// In lower case.
    pub command: String,
    /// Whether the new name is empty.
    pub disables: bool,
}

impl Config {
    /// Gives settings the meaning that they have in Redis, if there is a redis.conf. Call it once
    /// every source has been applied.
    pub(super) fn finish_redis_conf(&mut self, default_dir: &Path) {
        let Some(working_dir) = &self.redis.working_dir else { return };
        if self.dir == *working_dir {
            self.dir = folder::store_in(working_dir, default_dir);
        }
        if self.tls.port.is_some() {
            self.tls.auth_clients.get_or_insert(ClientCertificates::Required);
        }
        self.bind.keep_ipv6_apart();
    }

    /// Whether `rename-command` disables the command of this name, in lower case.
    pub fn disables(&self, command: &str) -> bool {
        self.redis.renames.iter().any(|it| it.disables && it.command == command)
    }

    /// The Redis settings that were accepted but have no effect.
    pub fn moot_names(&self) -> Vec<&'static str> {
        self.redis.moot.keys().copied().collect()
    }

    /// Whether a value that CONFIG SET has just given `name` has no effect.
    pub fn is_moot(&self, name: &str) -> bool {
        // Only a file's `appendfsync` can be moot.
        self.redis.moot.contains_key(name) && name != "appendfsync"
    }
}
