//! The running daemon: its background tasks, replacing its store, and the order in which it stops.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use thalweg::Store;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::error::StartError;
use super::opening::open_store;
use super::purge_schedule::purge_on_schedule;
use super::replacement::Replacement;
use super::{backup_schedule, memory_release};
use crate::state::{ClientHandle, Server};

/// How long clients get to read the replies under way.
const DRAIN_TIME: Duration = Duration::from_secs(10);

/// SIGTERM and SIGINT. Listen before announcing that the daemon is ready:
/// until then they kill it outright.
pub(super) struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

/// A daemon that has opened its store and is listening.
pub(super) struct Lifecycle {
    pub server: Arc<Server>,
    pub signals: StopSignals,
    pub replacements: mpsc::Receiver<Replacement>,
    pub config_file: Option<PathBuf>,
}

impl Lifecycle {
    /// Serves, and replaces the store on request, until a signal, SHUTDOWN or a failure of
    /// the store. An error means that the store failed, or could not be opened again.
    pub async fn run(mut self) -> Result<(), StartError> {
        let server = self.server.clone();
        spawn_background_tasks(&server);
        loop {
            let serving = Serving::start(&server)?;
            let replacement = tokio::select! {
                biased;
                () = stop_requested(&server, &mut self.signals) => {
                    return Ok(self.shut_down(serving).await?);
                }
                Some(replacement) = self.replacements.recv() => replacement,
            };
            tracing::info!("closing the store to replace it");
            serving.close_for_replacement(&server).await?;
            tracing::info!("the store is closed");
            tokio::select! {
                biased;
                () = stop_requested(&server, &mut self.signals) => {
                    tracing::info!("stopped while the store was being replaced");
                    return Ok(());
                }
                reopened = reopen(&server, replacement, self.config_file.as_deref()) => reopened?,
            }
            tracing::info!("the store is open again");
        }
    }

    /// Finishes the replies under way, and closes the store.
    async fn shut_down(mut self, serving: Serving) -> thalweg::Result<()> {
        tracing::info!("shutting down");
        drain_clients(&self.server, &mut self.signals).await;
        let closed = serving.store.close();
        serving.failure.get().cloned().map_or(closed, Err)
    }
}

/// Closes every client once it has its replies. A second signal cuts the wait short.
pub(super) async fn drain_clients(server: &Server, signals: &mut StopSignals) {
    server.clients.for_each(ClientHandle::stop);
    tokio::select! {
        _ = timeout(DRAIN_TIME, server.clients.all_closed()) => {}
        () = signals.next() => {}
    }
    server.clients.for_each(ClientHandle::kill);
}

pub(super) async fn stop_requested(server: &Server, signals: &mut StopSignals) {
    tokio::select! {
        () = signals.next() => server.shutdown.request(),
        () = server.shutdown.requested() => {}
    }
}

/// What runs for as long as one store is open.
struct Serving {
    store: Store,
    /// Why the store failed, if it has.
    failure: Arc<OnceLock<thalweg::Error>>,
}

impl Serving {
    fn start(server: &Arc<Server>) -> thalweg::Result<Self> {
        let (store, failure) = (server.store.get()?, Arc::new(OnceLock::new()));
        let (noted, to_stop) = (failure.clone(), Arc::downgrade(server));
        store.on_failure(move |error| {
            noted.get_or_init(|| error.clone());
            if let Some(server) = to_stop.upgrade() {
                server.shutdown.request();
            }
        });
        Ok(Self { store, failure })
    }

    /// Closes every client and the store. A client whose command was under way gets no
    /// reply, since that command may or may not be in the next store.
    async fn close_for_replacement(self, server: &Server) -> Result<(), StartError> {
        let Self { store, failure } = self;
        // Connections are admitted on this thread, and only while there is a store. With no
        // await between these two steps, none can be missed.
        server.detach_store();
        server.clients.for_each(ClientHandle::kill);
        // The store closes before the wait for clients, because that is what ends their
        // waits for a commit that will never be done.
        let closed = spawn_blocking(move || store.close()).await.map_err(io::Error::other)?;
        failure.get().cloned().map_or(closed, Err)?;
        server.clients.all_closed().await;
        Ok(())
    }
}

async fn reopen(
    server: &Arc<Server>,
    replacement: Replacement,
    config_file: Option<&Path>,
) -> Result<(), StartError> {
    replacement.while_closed.await?;
    let store = open_store(&server.config.get(), config_file).await?;
    let server = server.clone();
    Ok(spawn_blocking(move || server.attach_store(store)).await.map_err(io::Error::other)??)
}

pub(super) fn spawn_background_tasks(server: &Arc<Server>) {
    let notifier = server.clone();
    tokio::spawn(async move { notifier.notifications.forward(&notifier.pubsub).await });
    let (pauser, saver) = (server.clone(), server.clone());
    tokio::spawn(async move { pauser.pause.keep_time().await });
    tokio::spawn(async move { saver.saves.run(&saver.store).await });
    tokio::spawn(purge_on_schedule(server.clone()));
    tokio::spawn(sample_command_rate(server.clone()));
    tokio::spawn(backup_schedule::run(server.clone()));
    tokio::spawn(memory_release::run(server.clone()));
}

async fn sample_command_rate(server: Arc<Server>) {
    let mut seconds = interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut earlier = 0;
    loop {
        seconds.tick().await;
        let total = server.stats.total_commands();
        (server.stats.commands_last_second).set(total.saturating_sub(earlier));
        earlier = total;
    }
}
