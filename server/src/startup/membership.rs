//! A member's life: serving each store that the engine gives it, and leaving in good order.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use thalweg::Error;
use thalweg::replication::Status;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::error::StartError;
use super::lifecycle::{StopSignals, drain_clients, spawn_background_tasks, stop_requested};
use super::opening::{recover, store_options};
use super::replacement::Replacement;
use crate::replication::ReplicaSet;
use crate::state::{ClientHandle, Server};

/// How long the clients of a store that is gone get to read the replies that were on their way.
/// They keep its memory meanwhile.
const PARTING_TIME: Duration = Duration::from_secs(2);
/// Changes of users and settings are announced together, at most this often.
const ANNOUNCEMENT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Membership {
    pub server: Arc<Server>,
    pub set: Arc<ReplicaSet>,
    pub config_file: Option<PathBuf>,
}

impl Membership {
    /// Serves until a signal, SHUTDOWN or a failure of the member.
    pub async fn run(
        self,
        mut signals: StopSignals,
        delays: mpsc::Receiver<Replacement>,
    ) -> Result<(), StartError> {
        let Self { server, set, .. } = &self;
        spawn_background_tasks(server);
        tokio::spawn(announce_changes(server.clone(), set.clone()));
        let mut following = std::pin::pin!(self.follow_stores(delays));
        let mut failure = tokio::select! {
            biased;
            failure = &mut following => Some(failure),
            () = stop_requested(server, &mut signals) => None,
        };
        server.shutdown.request();
        tracing::info!("shutting down");
        // The hold lasts to the end, so that nothing runs between a handover and the close.
        let _holding = set.hold.begin();
        if failure.is_none() && set.leads() {
            tokio::select! {
                handed = set.transfer(None) => match handed {
                    Ok(()) => tracing::info!("handed the leadership over"),
                    Err(error) => tracing::warn!("stopping without a handover: {error}"),
                },
                failed = &mut following => failure = Some(failed),
                () = signals.next() => {}
            }
        }
        drain_clients(server, &mut signals).await;
        let closed = set.member().close();
        failure.map_or(closed.map_err(Into::into), Err)
    }

    /// Serves one store after another. It ends only when the member has failed.
    async fn follow_stores(&self, mut delays: mpsc::Receiver<Replacement>) -> StartError {
        loop {
            if let Ok(delay) = delays.try_recv()
                && let Err(failure) = delay.while_closed.await
            {
                return failure.into();
            }
            if let Err(failure) = self.serve_next_store().await {
                return failure;
            }
        }
    }

    async fn serve_next_store(&self) -> Result<(), StartError> {
        let Self { server, set, .. } = self;
        let mut changes = set.watch();
        let (generation, store) = set.member().store();
        if let Some(store) = store {
            let taker = server.clone();
            let attached = spawn_blocking(move || taker.attach_store(store));
            match attached.await.map_err(io::Error::other)? {
                Ok(()) => {
                    set.serve(Some(generation));
                    // Those who connected meanwhile take this store when they wake.
                    server.clients.for_each(ClientHandle::recheck_access);
                }
                // The member has already moved on, or stopped. Its status will say which.
                Err(Error::Closed | Error::Failed(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let is_over = |it: &Arc<Status>| it.generation > generation || it.stopped.is_some();
        let status = changes.wait_for(is_over).await.map_err(io::Error::other)?.clone();
        if set.has_store() {
            self.withdraw_store();
        }
        match status.stopped.clone() {
            None => Ok(()),
            Some(damage @ Error::Damaged(_)) => {
                tracing::error!("{damage}; opening this member again");
                let (config, reopened) = (server.config.get(), set.clone());
                let options = store_options(&config, self.config_file.as_deref());
                recover(move || reopened.reopen(&config.dir, options)).await?;
                server.reconfigured.notify_one();
                Ok(())
            }
            Some(failure) => Err(failure.into()),
        }
    }

    /// Closes every connection, since each keeps to its store. They are admitted on this thread,
    /// before they take a store, so none that has this one can be missed.
    fn withdraw_store(&self) {
        self.server.detach_store();
        self.set.serve(None);
        let mut parting = Vec::new();
        self.server.clients.for_each(|client| {
            client.stop();
            parting.push(client.id);
        });
        let server = self.server.clone();
        tokio::spawn(async move {
            sleep(PARTING_TIME).await;
            let clients = parting.into_iter().filter_map(|id| server.clients.get(id));
            clients.for_each(|client| ClientHandle::kill(&client));
        });
    }
}

async fn announce_changes(server: Arc<Server>, set: Arc<ReplicaSet>) {
    loop {
        server.reconfigured.notified().await;
        let (server, set) = (server.clone(), set.clone());
        // The notice comes from inside an update, which must end before its result can be read.
        let announce = move || set.announce(&server.config.get_after_update(), &server.users);
        if spawn_blocking(announce).await.is_err() {
            return;
        }
        sleep(ANNOUNCEMENT_PAUSE).await;
    }
}
