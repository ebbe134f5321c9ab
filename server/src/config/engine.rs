//! The settings that belong to the engine, in the engine's types.

use thalweg::{Options, Settings};

use super::model::Config;

impl Config {
    /// The engine's settings that can change while it is open.
    pub fn engine_settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.fsync = self.appendfsync;
        settings.node_entries = self.stream_node_max_entries;
        settings.idempotency_duration = self.stream_idmp_duration;
        settings.idempotency_keys = self.stream_idmp_maxsize;
        settings.policies = self.policies.iter().map(|it| it.rule.clone()).collect();
        settings.max_value_bytes = (self.maxmemory > 0).then_some(self.maxmemory);
        settings
    }

    /// How to open the store.
    pub fn engine_options(&self) -> Options {
        let storage = &self.storage;
        Options::new()
            .configure(|settings| *settings = self.engine_settings())
            .max_entry_bytes(self.limits.max_entry_bytes)
            .block_bytes(storage.block_bytes)
            .segment_max_bytes(storage.segment_max_bytes)
            .segment_run_bytes(storage.segment_run_bytes)
            .log_file_bytes(storage.log_file_bytes)
            .log_max_bytes(storage.log_max_bytes)
            .cache_bytes(storage.cache_bytes)
            .checkpoint_interval(storage.checkpoint_interval)
    }
}
