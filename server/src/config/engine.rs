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
        settings
    }

    /// How to open the store.
    pub fn engine_options(&self) -> Options {
        fn given<T>(options: Options, value: Option<T>, set: fn(Options, T) -> Options) -> Options {
            value.into_iter().fold(options, set)
        }
        let storage = &self.storage;
        let mut options = Options::new()
            .configure(|settings| *settings = self.engine_settings())
            .max_entry_bytes(self.limits.max_entry_bytes);
        options = given(options, storage.block_bytes, Options::block_bytes);
        options = given(options, storage.segment_max_bytes, Options::segment_max_bytes);
        options = given(options, storage.segment_run_bytes, Options::segment_run_bytes);
        options = given(options, storage.log_file_bytes, Options::log_file_bytes);
        options = given(options, storage.log_max_bytes, Options::log_max_bytes);
        options = given(options, storage.cache_bytes, Options::cache_bytes);
        given(options, storage.checkpoint_interval, Options::checkpoint_interval)
    }
}
