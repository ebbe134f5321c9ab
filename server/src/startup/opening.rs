//! Opening the store, at the start and when it is replaced.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use thalweg::{Options, Store};
use tokio::sync::oneshot;

use super::error::StartError;
use super::folder;
use crate::config::Config;

const REPORT_INTERVAL: Duration = Duration::from_secs(5);

/// Opens the store on a thread of its own, and logs now and then if recovery takes long.
pub(super) async fn open_store(
    config: &Config,
    config_file: Option<&Path>,
) -> Result<Store, StartError> {
    let names = folder::own_names(config, config_file);
    let options = names.into_iter().fold(config.engine_options(), Options::beside);
    let dir = config.dir.clone();
    let (sender, mut opened) = oneshot::channel();
    let thread = std::thread::Builder::new().name("recovery".into());
    thread.spawn(move || drop(sender.send(options.open(dir))))?;
    let started = Instant::now();
    loop {
        match tokio::time::timeout(REPORT_INTERVAL, &mut opened).await {
            Ok(store) => return Ok(store.map_err(io::Error::other)??),
            Err(_) => tracing::info!(seconds = started.elapsed().as_secs(), "still recovering"),
        }
    }
}
