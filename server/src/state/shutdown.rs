//! The decision to stop, which anything can make and anything can await.

use tokio::sync::watch;

#[derive(Default)]
pub struct Shutdown {
    requested: watch::Sender<bool>,
}

impl Shutdown {
    pub fn request(&self) {
        self.requested.send_replace(true);
    }

    pub fn is_requested(&self) -> bool {
        *self.requested.borrow()
    }

    pub async fn requested(&self) {
        // The sender is in `self`, so the channel cannot close meanwhile.
        let _ = self.requested.subscribe().wait_for(|&stop| stop).await;
    }
}
