//! The daemon's open store, which can be replaced while it runs.

use thalweg::{Error, Store};
use tokio::sync::watch;

/// Holds the open store, and is empty while one is being replaced.
///
/// A connection or an HTTP request takes the store once and keeps to it, so that its work
/// never spans two stores. Nothing that lives longer than that may keep one.
#[derive(Default)]
pub struct StoreSlot(watch::Sender<Option<Store>>);

impl StoreSlot {
    /// The open store, or [`Error::Closed`] while it is being replaced.
    pub fn get(&self) -> thalweg::Result<Store> {
        self.0.borrow().clone().ok_or(Error::Closed)
    }

    pub fn is_open(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// Waits until there is an open store.
    pub async fn opened(&self) {
        // The sender is in `self`, so the channel cannot close meanwhile.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    pub(super) fn replace(&self, store: Option<Store>) -> Option<Store> {
        self.0.send_replace(store)
    }
}
