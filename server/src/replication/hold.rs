//! Holding new commands back while the leadership is handed over.
//!
//! A command that ran during a handover would be rolled back, and a reply that was not yet sent
//! would be lost. Either way its client could not tell what had happened.
//!
//! CLIENT PAUSE has a hold of its own, which waits in the same way for the writes under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::Notify;

#[derive(Default)]
pub struct Hold {
    holders: AtomicUsize,
    /// Connections that have run commands, and not yet begun to send the replies.
    debtors: AtomicUsize,
    changed: Notify,
}

/// No command starts while one of these exists.
pub struct Holding(Arc<Hold>);

/// Says that a connection owes replies.
pub struct Debt(Arc<Hold>);

impl Hold {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.holders.load(SeqCst) > 0
    }

    pub fn begin(self: &Arc<Self>) -> Holding {
        self.holders.fetch_add(1, SeqCst);
        Holding(self.clone())
    }

    /// Call before looking at [`is_on`](Self::is_on), so that no command is missed.
    pub fn owe(self: &Arc<Self>) -> Debt {
        self.debtors.fetch_add(1, SeqCst);
        Debt(self.clone())
    }

    pub fn has_debtors(&self) -> bool {
        self.debtors.load(SeqCst) > 0
    }

    pub async fn ended(&self) {
        self.reaches_zero(&self.holders).await;
    }

    /// Waits until no connection owes a reply. The hold must be on.
    pub async fn replies_sent(&self) {
        self.reaches_zero(&self.debtors).await;
    }

    async fn reaches_zero(&self, count: &AtomicUsize) {
        loop {
            let changed = self.changed.notified();
            if count.load(SeqCst) == 0 {
                return;
            }
            changed.await;
        }
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.0.holders.fetch_sub(1, SeqCst);
        self.0.changed.notify_waiters();
    }
}

impl Drop for Debt {
    fn drop(&mut self) {
        if self.0.debtors.fetch_sub(1, SeqCst) == 1 && self.0.is_on() {
            self.0.changed.notify_waiters();
        }
    }
}
