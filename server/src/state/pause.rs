//! CLIENT PAUSE: which commands are held back, and until when.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use thalweg::Store;
use tokio::sync::{Notify, OwnedMutexGuard};
use tokio::time::sleep_until;

use crate::replication::{Debt, Hold, Holding};

/// The commands that a pause holds back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PauseScope {
    Writes,
    All,
}

#[derive(Default)]
pub struct ClientPause {
    /// Counts the writes that could still be running after a pause has begun.
    hold: Arc<Hold>,
    current: Mutex<Option<Current>>,
    begun: Notify,
    /// The connections that are held. This lock is fair, so they go on in the order they came.
    queue: Arc<tokio::sync::Mutex<()>>,
}

struct Current {
    scope: PauseScope,
    until: Instant,
    store: Store,
    _holding: Holding,
}

impl Drop for Current {
    fn drop(&mut self) {
        self.store.suspend_upkeep(false);
    }
}

impl ClientPause {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.hold.is_on()
    }

    pub fn scope(&self) -> Option<PauseScope> {
        self.current.lock().as_ref().map(|pause| pause.scope)
    }

    /// As in Redis, a second pause can only widen and lengthen the first.
    pub fn begin(&self, scope: PauseScope, until: Instant, store: &Store) {
        let mut current = self.current.lock();
        let pause = current.get_or_insert_with(|| {
            store.suspend_upkeep(true);
            Current { scope, until, store: store.clone(), _holding: self.hold.begin() }
        });
        (pause.scope, pause.until) = (pause.scope.max(scope), pause.until.max(until));
        self.begun.notify_one();
    }

    pub fn end(&self) {
        *self.current.lock() = None;
    }

    /// Has [`writes_finished`](Self::writes_finished) wait for a write. Call it before looking
    /// whether there is a pause, so that no write is missed.
    pub fn count_write(&self) -> Debt {
        self.hold.owe()
    }

    pub fn has_running_writes(&self) -> bool {
        self.hold.has_debtors()
    }

    /// Waits until the writes that began before the pause are over, or the pause itself is.
    pub async fn writes_finished(&self) {
        tokio::select! {
            () = self.hold.replies_sent() => {}
            () = self.hold.ended() => {}
        }
    }

    /// Waits until the pause is over and those who were held earlier have gone on. The next in the
    /// queue waits until the result is dropped, so keep it until the held command has run.
    pub async fn turn(&self) -> OwnedMutexGuard<()> {
        let first = self.queue.clone().lock_owned().await;
        self.hold.ended().await;
        first
    }

    /// Ends each pause when its time is up. Never ends.
    pub async fn keep_time(&self) {
        loop {
            let until = {
                let mut current = self.current.lock();
                drop(current.take_if(|pause| pause.until <= Instant::now()));
                current.as_ref().map(|pause| pause.until)
            };
            match until {
                Some(until) => tokio::select! {
                    () = sleep_until(until.into()) => {}
                    () = self.begun.notified() => {}
                },
                None => self.begun.notified().await,
            }
        }
    }
}
