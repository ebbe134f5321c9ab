//! Moves work from the network thread to a thread that may wait for the disk.

use std::io;

use tokio::sync::Semaphore;

/// Fewer than the runtime's blocking threads, so that one is always free for
/// [`run_at_once`].
static THREADS: Semaphore = Semaphore::const_new(64);

/// Runs `work` on a blocking thread, once one is free.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let _turn = THREADS.acquire().await.map_err(io::Error::other)?;
    run_at_once(work).await
}

/// For the rest of an open transaction, which must not queue behind the
/// threads that are waiting for it to end.
pub async fn run_at_once<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}
