//! The thread that follows: it carries out orders, and keeps trying while there is a source.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use thalweg::mirror::Phase;
use thalweg::{Error, Store, rdb};

use super::attempt;
use super::error::{LinkError, SetupError};
use super::input::Watch;
use crate::commands::PARTLY_LOADED;
use crate::config::Address;
use crate::state::{Answer, LinkState, Order, Server};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// After a snapshot that failed. Each costs the source a fork.
const LONGEST_SNAPSHOT_PAUSE: Duration = Duration::from_secs(60);

/// Call this before any client can connect, so that none can write to a standalone daemon that is
/// about to follow.
pub fn start(server: &Arc<Server>) -> Result<(), SetupError> {
    let mut supervisor = Supervisor {
        server: server.clone(),
        known_store: None,
        may_replace: false,
        pause: Duration::ZERO,
        next_try: Instant::now(),
    };
    if let Some(store) = supervisor.writable_store() {
        supervisor.take_up(&store, server.following.store_changes())?;
    }
    let thread = thread::Builder::new().name("thalweg-follow".into());
    let thread = thread.spawn(move || supervisor.run())?;
    server.following.set_thread(thread.thread().clone());
    if let Some(mut changes) = server.replica_set.as_ref().map(|set| set.watch()) {
        let server = server.clone();
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                server.following.wake();
            }
        });
    }
    Ok(())
}

struct Supervisor {
    server: Arc<Server>,
    /// The count of store changes at which the configuration was last heeded.
    known_store: Option<u64>,
    /// Whether someone has named the source since it was last followed.
    may_replace: bool,
    pause: Duration,
    next_try: Instant,
}

impl Supervisor {
    fn run(mut self) {
        while !self.server.shutdown.is_requested() {
            // No store is held here, because it may be replaced meanwhile.
            match self.work() {
                Some(time) => thread::park_timeout(time.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
        }
    }

    /// Does what there is to do, and says when there will be more.
    fn work(&mut self) -> Option<Instant> {
        let server = self.server.clone();
        let watch =
            Watch { store_changes: server.following.store_changes(), server: server.clone() };
        let store = self.writable_store();
        if let Some(store) = &store
            && let Err(error) = self.take_up(store, watch.store_changes)
        {
            tracing::error!("{error}");
        }
        while let Some((order, answer)) = server.following.next_order() {
            self.obey(store.as_ref(), &order, answer);
        }
        let (store, source) = store.zip(server.source())?;
        if server.following.link().state == LinkState::Halted {
            return None;
        }
        if Instant::now() >= self.next_try {
            self.try_to_follow(&watch, store, &source);
            return Some(Instant::now());
        }
        Some(self.next_try)
    }

    fn writable_store(&self) -> Option<Store> {
        let leads = self.server.replica_set.as_ref().is_none_or(|set| set.leads());
        self.server.store.get().ok().filter(|_| leads)
    }

    /// Heeds the `replicaof` setting, once for each store.
    fn take_up(&mut self, store: &Store, store_changes: u64) -> Result<(), SetupError> {
        if self.known_store.replace(store_changes) == Some(store_changes) {
            return Ok(());
        }
        self.start_afresh(false);
        let Some(configured) = self.server.config.get().source.address.clone() else {
            return Ok(());
        };
        match store.session().mirror_status(0)?.map(|it| it.record) {
            Some(record) if record.phase == Phase::Promoted => tracing::warn!(
                "replicaof is ignored, because this store has been promoted; remove the setting"
            ),
            // A later REPLICAOF stands until the setting itself changes.
            Some(record) if record.configured == configured.to_string() => {}
            record => {
                self.follow(store, &configured)?;
                self.may_replace = record.is_some_and(|it| it.source != configured.to_string());
            }
        }
        Ok(())
    }

    fn obey(&mut self, store: Option<&Store>, order: &Order, answer: Answer) {
        let line = match store.map(|store| self.carry_out(store, order)) {
            Some(Ok(())) => None,
            None => Some("MASTERDOWN this member does not lead the set".to_owned()),
            Some(Err(SetupError::PartlyLoaded)) => Some(PARTLY_LOADED.to_owned()),
            // The change may or may not outlive this store, so no answer would be true.
            Some(Err(SetupError::Store(Error::Closed | Error::Failed(_)))) => return,
            Some(Err(error)) => Some(format!("ERR {error}")),
        };
        // The client may have gone.
        let _ = answer.send(line.map_or(Ok(()), Err));
    }

    fn carry_out(&mut self, store: &Store, order: &Order) -> Result<(), SetupError> {
        let session = store.session();
        if matches!(order, Order::GiveUpLoad) {
            // A crash may have left part of a large key, which only the next load would remove.
            rdb::remove_draft(&session)?;
        }
        match order {
            Order::Follow(source) => return self.follow(store, source),
            Order::Promote if !session.promote()? => return Err(SetupError::PartlyLoaded),
            Order::GiveUpLoad if !session.give_up_load()? => return Err(SetupError::Loaded),
            Order::Promote | Order::GiveUpLoad => {}
        }
        session.commit().wait()?;
        store.sync()?;
        self.start_afresh(false);
        if let Some(status) = session.mirror_status(0)? {
            let (offset, omitted) = (status.record.position.offset, status.omitted);
            tracing::info!(
                offset,
                omitted,
                "promoted: the daemon follows no more, and takes writes"
            );
        }
        Ok(())
    }

    fn follow(&mut self, store: &Store, source: &Address) -> Result<(), SetupError> {
        let configured = self.server.config.get().source.address.as_ref().map(Address::to_string);
        let session = store.session();
        let is_following = session.follow(&source.to_string(), &configured.unwrap_or_default())?;
        session.commit().wait()?;
        if !is_following {
            return Err(SetupError::HasKeys(source.clone()));
        }
        store.sync()?;
        self.start_afresh(true);
        tracing::info!(%source, "now a read-only replica");
        Ok(())
    }

    fn start_afresh(&mut self, may_replace: bool) {
        (self.may_replace, self.pause, self.next_try) =
            (may_replace, Duration::ZERO, Instant::now());
        self.server.following.link().note_end(LinkState::Down, None);
    }

    fn try_to_follow(&mut self, watch: &Watch, store: Store, source: &Address) {
        let started = Instant::now();
        let Err(error) = attempt::follow(watch, store, source, &mut self.may_replace);
        let mut link = self.server.following.link();
        if watch.is_interrupted() || matches!(error, LinkError::Interrupted) {
            return link.note_end(LinkState::Down, None);
        }
        let (problem, was) = (error.to_string(), link.state);
        let is_news = link.problem.as_ref() != Some(&problem);
        link.note_end(
            if error.is_final() { LinkState::Halted } else { LinkState::Down },
            Some(problem),
        );
        drop(link);
        self.pause = match was {
            LinkState::Up if started.elapsed() > LONGEST_PAUSE => FIRST_PAUSE,
            LinkState::Syncing => (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_SNAPSHOT_PAUSE),
            _ => (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE),
        };
        self.next_try = Instant::now() + self.pause;
        if error.is_final() {
            tracing::error!("stopped following {source}: {error}");
        } else if is_news {
            tracing::warn!("cannot follow {source}, and will keep trying: {error}");
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // Without this thread the daemon would look like a replica, and be none.
        if thread::panicking() {
            self.server.shutdown.request();
        }
    }
}
