//! The configuration in force, which CONFIG SET and SIGHUP replace.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::model::Config;
use super::table::{Change, SETTINGS};

pub struct LiveConfig {
    current: RwLock<Arc<Config>>,
    /// Serializes updates. It is separate from `current`, so that readers do not wait while an
    /// update is applied.
    turn: Mutex<()>,
}

impl LiveConfig {
    pub fn new(config: Config) -> Self {
        Self { current: RwLock::new(config.into()), turn: Mutex::new(()) }
    }

    pub fn get(&self) -> Arc<Config> {
        self.current.read().clone()
    }

    /// The configuration once any update that is under way has ended. This may wait for the disk.
    pub fn get_after_update(&self) -> Arc<Config> {
        let _turn = self.turn.lock();
        self.get()
    }

    /// Runs `work` while no update is under way, and none can begin.
    pub fn between_updates<T>(&self, work: impl FnOnce(&Config) -> T) -> T {
        let _turn = self.turn.lock();
        work(&self.get())
    }

    /// Puts in force what `change` makes of the current configuration, unless it fails.
    pub fn update<E>(&self, change: impl FnOnce(&Config) -> Result<Config, E>) -> Result<(), E> {
        let _turn = self.turn.lock();
        let next = change(&self.get())?;
        *self.current.write() = next.into();
        Ok(())
    }
}

impl Config {
    /// This running configuration, after its sources changed from `previous` to `next`.
    ///
    /// A setting that did not change there keeps what CONFIG SET gave it. Also returns the
    /// settings that changed but need a restart.
    pub fn reloaded(&self, previous: &Self, next: &Self) -> (Self, Vec<&'static str>) {
        let mut merged = next.clone();
        let mut need_restart = Vec::new();
        for setting in SETTINGS {
            let changed = setting.get(previous) != setting.get(next);
            if setting.change == Change::Restart && changed {
                need_restart.push(setting.name);
            }
            if setting.change == Change::Restart || !changed {
                setting.copy(self, &mut merged);
            }
        }
        for (name, value) in &self.redis.moot {
            if previous.redis.moot.get(name) == next.redis.moot.get(name) {
                merged.redis.moot.insert(name, value.clone());
            }
        }
        if previous.requirepass == next.requirepass {
            merged.requirepass.clone_from(&self.requirepass);
            if self.requirepass != next.requirepass {
                merged.requirepass_file = None;
            }
        }
        if previous.source.password == next.source.password {
            merged.source.password.clone_from(&self.source.password);
        }
        (merged, need_restart)
    }
}
