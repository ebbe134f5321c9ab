//! The daemon's open store, which can be replaced while it runs.

use thalweg::{Error, Store};
use tokio::sync::watch;

/// Holds the open store, and has none while one is being replaced.
///
/// A connection or an HTTP request takes the store once and keeps to it, so that its work
/// never spans two stores. Nothing that lives longer than that may keep one.
#[derive(Default)]
pub struct StoreSlot(watch::Sender<Option<Held>>);

#[derive(Clone)]
struct Held {
    store: Store,
    is_open: bool,
}

impl StoreSlot {
    /// The open store, or [`Error::Closed`] while it is being replaced.
    pub fn get(&self) -> thalweg::Result<Store> {
        self.0.borrow().clone().filter(|it| it.is_open).map(|it| it.store).ok_or(Error::Closed)
    }

    /// As [`get`](Self::get), but a member that is between stores gives its last one. That one is
    /// good only for its statistics, and to stand in where no data will be used.
    pub fn latest(&self) -> thalweg::Result<Store> {
        self.0.borrow().clone().map(|it| it.store).ok_or(Error::Closed)
    }

    pub fn is_open(&self) -> bool {
        self.0.borrow().as_ref().is_some_and(|it| it.is_open)
    }

    /// Waits until [`latest`](Self::latest) has a store to give.
    pub async fn filled(&self) {
        // The sender is in `self`, so the channel cannot close meanwhile.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    pub(super) fn replace(&self, store: Option<Store>) {
        self.0.send_replace(store.map(|store| Held { store, is_open: true }));
    }

    /// Keeps the store only as the [`latest`](Self::latest). This costs no memory, because the
    /// engine's member also keeps a closed store until the next is open.
    pub(super) fn retire(&self) {
        self.0.send_modify(|held| held.iter_mut().for_each(|it| it.is_open = false));
    }
}
