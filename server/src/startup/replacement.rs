//! Asking the daemon to replace its open store. `lifecycle.rs` carries a request out.

use std::io;
use std::pin::Pin;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

/// With this variable set, tests can replace the store by signals. A release build ignores it.
const TEST_VARIABLE: &str = "TEST_THALWEG_REPLACE_STORE";

/// A request to close every client and the store, and then to open the store again.
pub(super) struct Replacement {
    /// Runs once the old store has released its folder, and may swap the files there. It must
    /// rename or unlink them rather than overwrite them, because a read that was under way may
    /// still have one mapped. An error stops the daemon.
    pub while_closed: Pin<Box<dyn Future<Output = io::Result<()>> + Send>>,
}

/// If [`TEST_VARIABLE`] is set, SIGUSR1 closes the store and SIGUSR2 opens it again. A member
/// closes its store only when the set requires it, and then serves no other until SIGUSR2.
pub(super) fn listen_for_tests(requests: mpsc::Sender<Replacement>) -> io::Result<()> {
    if !cfg!(debug_assertions) || std::env::var_os(TEST_VARIABLE).is_none() {
        return Ok(());
    }
    let mut close = signal(SignalKind::user_defined1())?;
    let mut reopen = signal(SignalKind::user_defined2())?;
    tokio::spawn(async move {
        while close.recv().await.is_some() {
            let (resume, resumed) = oneshot::channel();
            let while_closed = Box::pin(async { resumed.await.map_err(io::Error::other) });
            // Either send fails only when the daemon is already stopping.
            let _ = requests.send(Replacement { while_closed }).await;
            tracing::info!("a test has asked for the store to stay closed");
            reopen.recv().await;
            let _ = resume.send(());
        }
    });
    Ok(())
}
