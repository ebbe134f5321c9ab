//! Everything that a store is opened with.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "collections")]
use super::member_log::MemberLog;
use crate::checkpoint::Sizes;
use crate::env::{Clock, FileSystem, OsFileSystem, SystemClock};
use crate::error::{Error, Result};
use crate::log::Proposer;
use crate::ops::window_of;
use crate::types::{Fsync, Settings};

#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub settings: Settings,
    pub sizes: Sizes,
    pub checkpoint_interval: Duration,
    /// File names that may already be in the folder when a new store is created there.
    pub expected_names: Vec<OsString>,
    pub file_system: Arc<dyn FileSystem>,
    pub clock: Arc<dyn Clock>,
    pub threads: bool,
    pub housekeeping: bool,
    pub is_read_only: bool,
    /// Set for the store of a member of a replica set.
    pub proposer: Option<Arc<dyn Proposer>>,
    /// Set along with `proposer`, so that scrubbing covers that log too.
    #[cfg(feature = "collections")]
    pub member_log: Option<Arc<dyn MemberLog>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            sizes: Sizes::default(),
            checkpoint_interval: Duration::from_secs(10),
            expected_names: Vec::new(),
            file_system: Arc::new(OsFileSystem),
            clock: Arc::new(SystemClock),
            threads: true,
            housekeeping: true,
            is_read_only: false,
            proposer: None,
            #[cfg(feature = "collections")]
            member_log: None,
        }
    }
}

impl Config {
    pub fn check(&self) -> Result<()> {
        if self.checkpoint_interval < Duration::from_millis(1) {
            return Err(Error::InvalidArgument("checkpoints are at least a millisecond apart"));
        }
        if self.is_read_only && self.proposer.is_some() {
            return Err(Error::InvalidArgument("a member of a replica set cannot run read-only"));
        }
        self.sizes.check()?;
        self.check_settings(&self.settings)
    }

    pub(super) fn check_settings(&self, settings: &Settings) -> Result<()> {
        if self.proposer.is_some() && settings.fsync != Fsync::Always {
            return Err(Error::InvalidArgument("a member of a replica set always syncs"));
        }
        window_of(settings.idempotency_duration, settings.idempotency_keys).map(drop)
    }
}
