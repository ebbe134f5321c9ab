//! What a member's handle and its threads share.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use super::limits::Limits;
use super::node::{Node, Parcel};
use crate::error::Error;
use crate::log::{Proposer, RecordLog};
use crate::replication::Host;
use crate::runtime::{MemberLog, Notifier};
use crate::sync::Mutex;

/// The node's lock is taken before the lock of the store's log, and never under the state lock.
pub struct Shared {
    pub node: Mutex<Node>,
    pub log: Arc<RecordLog>,
    pub limits: Limits,
    host: Arc<dyn Host>,
    pub ticker: Notifier,
    pub sender: Notifier,
    pub writer: Notifier,
    pub log_keeper: Notifier,
    pub store_keeper: Notifier,
    pub purger: Notifier,
}

impl Shared {
    pub fn new(node: Node, log: RecordLog, limits: Limits, host: Arc<dyn Host>) -> Self {
        let [ticker, sender, writer, log_keeper, store_keeper, purger] = Default::default();
        Self {
            node: Mutex::new(node),
            log: Arc::new(log),
            limits,
            host,
            ticker,
            sender,
            writer,
            log_keeper,
            store_keeper,
            purger,
        }
    }

    /// Changes the node, and does all that follows. Returns `None` if the member has stopped.
    pub fn with<T>(&self, change: impl FnOnce(&mut Node) -> T) -> Option<T> {
        let mut node = self.node.lock();
        if node.is_stopped() {
            return None;
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let outcome = change(&mut node);
            node.advance();
            outcome
        }));
        // raft-rs panics when it finds an invariant broken. Nothing that it says after that can
        // be trusted, so the member stops as it does after a failed sync.
        if outcome.is_err() {
            node.stop(Error::Internal("the member's consensus broke off"));
        }
        let (chores, has_stopped) = (node.take_chores(), node.is_stopped());
        drop(node);

        for (notifier, is_wanted) in [
            (&self.sender, chores.wake_sender),
            (&self.writer, chores.wake_writer),
            (&self.log_keeper, chores.wake_log_keeper),
            (&self.store_keeper, chores.wake_store_keeper),
            (&self.purger, chores.wake_purger),
            (&self.ticker, false),
        ] {
            if is_wanted || has_stopped {
                notifier.notify();
            }
        }
        if let Some((log, round)) = chores.confirm {
            log.confirm(round);
        }
        if let Some(log) = chores.close {
            log.close();
        }
        if chores.has_changed {
            self.host.changed();
        }
        outcome.ok()
    }

    /// Encodes and sends a message that the node has left for later. Says whether there was one.
    pub fn send_parcel(&self) -> bool {
        let Some(Parcel { address, envelope }) = self.node.lock().take_parcel() else {
            return false;
        };
        self.host.send(&address, envelope.body.lane(), envelope.encode());
        true
    }

    pub fn stop(&self, reason: Error) {
        self.with(|node| node.stop(reason));
    }

    pub fn is_running(&self) -> bool {
        !self.node.lock().is_stopped()
    }
}

impl Proposer for Weak<Shared> {
    fn hurry(&self) {
        // Any change ends with a look at the open round.
        self.upgrade().inspect(|shared| _ = shared.with(|_| ()));
    }
}

impl MemberLog for Weak<Shared> {
    fn get(&self) -> Option<Arc<RecordLog>> {
        self.upgrade().map(|shared| shared.log.clone())
    }

    fn shed(&self, position: u64) {
        self.upgrade().inspect(|shared| _ = shared.with(|node| node.shed_log(position)));
    }
}
