//! Notices the files that Redis would load, so that the daemon does not start empty in their place.

use std::path::{Path, PathBuf};

use super::error::StartError;
use crate::config::{Config, Origin, Parameter, holds_store};

/// Refuses to make a new store where the configuration leads to Redis's data. Data that merely lies
/// in the working folder gets a warning.
pub(super) fn check(config: &Config) -> Result<Option<String>, StartError> {
    if holds_store(&config.dir) {
        return Ok(None);
    }
    if let Some(found) = find(config, &config.dir) {
        // Opening the store would fail so too, but `--check-config` opens none.
        return Err(thalweg::Error::RedisData(found.path).into());
    }
    // A replica gets its data from its master.
    if config.source.address.is_some() {
        return Ok(None);
    }
    let working_dir = config.redis.working_dir.as_deref();
    match find(config, working_dir.unwrap_or(".".as_ref())) {
        Some(found) if working_dir.is_some() => {
            Err(Origin::File(found.path.clone()).error(found.advice(&config.dir)).into())
        }
        found => Ok(found.map(|it| format!("{}: {}", it.path.display(), it.advice(&config.dir)))),
    }
}

struct Found {
    path: PathBuf,
    is_snapshot: bool,
}

/// Redis prefers its append-only files, which are newer than its snapshot.
fn find(config: &Config, folder: &Path) -> Option<Found> {
    ["appenddirname", "appendfilename", "dbfilename"].into_iter().find_map(|setting| {
        let name = Some(value_of(config, setting)).filter(|name| !name.is_empty())?;
        let path = Some(folder.join(name)).filter(|path| path.exists())?;
        Some(Found { path, is_snapshot: setting == "dbfilename" })
    })
}

fn value_of(config: &Config, name: &str) -> String {
    Parameter::find(name).map(|it| it.get(config)).unwrap_or_default()
}

impl Found {
    fn advice(&self, store: &Path) -> String {
        let (store, path) = (store.display(), self.path.display());
        let source = if self.is_snapshot { path.to_string() } else { "redis://HOST:PORT".into() };
        format!(
            "this is Redis's data, which the daemon does not load; copy it first with \
             `thalweg-tool import {store} --from {source}`, or move it away to start empty"
        )
    }
}
