//! The daemon's background tasks, and the order in which it stops.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::state::{ClientHandle, Server};

/// How long clients get to read the replies under way.
const DRAIN_TIME: Duration = Duration::from_secs(10);

/// SIGTERM and SIGINT. Listen before announcing that the daemon is ready:
/// until then they kill it outright.
pub struct StopSignals {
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

/// Runs until a signal, SHUTDOWN or a failure of the store; then finishes the
/// replies under way and closes the store. A second signal cuts the wait for
/// clients short. An error means that the store failed.
pub async fn run_until_shutdown(
    server: Arc<Server>,
    mut signals: StopSignals,
) -> thalweg::Result<()> {
    let failure = Arc::new(OnceLock::new());
    let (noted, to_stop) = (failure.clone(), Arc::downgrade(&server));
    server.store.on_failure(move |error| {
        noted.get_or_init(|| error.clone());
        if let Some(server) = to_stop.upgrade() {
            server.shutdown.request();
        }
    });
    spawn_background_tasks(&server);

    tokio::select! {
        () = signals.next() => server.shutdown.request(),
        () = server.shutdown.requested() => {}
    }
    tracing::info!("shutting down");
    server.clients.for_each(ClientHandle::stop);
    tokio::select! {
        _ = timeout(DRAIN_TIME, server.clients.all_closed()) => {}
        () = signals.next() => {}
    }
    server.clients.for_each(ClientHandle::kill);
    let closed = server.store.close();
    failure.get().cloned().map_or(closed, Err)
}

fn spawn_background_tasks(server: &Arc<Server>) {
    let (committer, notifier) = (server.clone(), server.clone());
    tokio::spawn(async move { committer.committer.run().await });
    tokio::spawn(async move { notifier.notifications.forward(&notifier.pubsub).await });
    tokio::spawn(sample_command_rate(server.clone()));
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
