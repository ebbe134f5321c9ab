//! Opening the store or the member, at the start and when it is replaced.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use thalweg::replication::open_read_only;
use thalweg::{Options, Store};
use tokio::sync::oneshot;

use super::error::StartError;
use super::folder;
use crate::config::Config;
use crate::replication::{Credentials, Peers, ReplicaSet, find_own_address};

const REPORT_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn open_store(
    config: &Config,
    config_file: Option<&Path>,
) -> Result<Store, StartError> {
    let (options, dir) = (store_options(config, config_file), config.dir.clone());
    if config.read_only {
        tracing::info!("read-only: writes are refused, nothing expires and no policy acts");
        return recover(move || open_read_only(dir, &options)).await;
    }
    recover(move || options.open(dir)).await
}

pub(super) async fn open_member(
    config: &Config,
    config_file: Option<&Path>,
    credentials: Credentials,
) -> Result<Arc<ReplicaSet>, StartError> {
    let address = find_own_address(config).await?;
    let peers = Peers::start(&address, credentials)?;
    let (options, config) = (store_options(config, config_file), config.clone());
    recover(move || ReplicaSet::open(&config, options, address, peers)).await
}

pub(super) fn store_options(config: &Config, config_file: Option<&Path>) -> Options {
    let names = folder::own_names(config, config_file);
    names.into_iter().fold(config.engine_options(), Options::beside)
}

/// Runs `open` on a thread of its own, and logs now and then if recovery takes long.
pub(super) async fn recover<T: Send + 'static>(
    open: impl FnOnce() -> thalweg::Result<T> + Send + 'static,
) -> Result<T, StartError> {
    let (sender, mut opened) = oneshot::channel();
    let thread = std::thread::Builder::new().name("recovery".into());
    thread.spawn(move || drop(sender.send(open())))?;
    let started = Instant::now();
    loop {
        match tokio::time::timeout(REPORT_INTERVAL, &mut opened).await {
            Ok(opened) => return Ok(opened.map_err(io::Error::other)??),
            Err(_) => tracing::info!(seconds = started.elapsed().as_secs(), "still recovering"),
        }
    }
}
