//! Group commit for connections: all that wait for the disk share one sync.
//!
//! Without pipelining, hand-offs between threads cost more than the sync. So
//! the network thread lets every ready connection run, then writes and syncs a
//! small batch itself. A large batch, or any on a slow disk, goes to the
//! engine's writer thread, and the network thread goes on meanwhile.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use thalweg::{Commit, Error};
use tokio::sync::Notify;

/// The largest batch that the network thread writes itself.
const INLINE_BYTES: usize = 16 << 10;
/// After a commit this slow, the next is left to the writer thread.
const INLINE_TIME: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Committer {
    waiters: Mutex<Waiters>,
    wanted: Notify,
}

/// The waits that the next sync will end.
#[derive(Default)]
struct Waiters {
    newest: Option<Commit>,
    connections: Vec<Waker>,
    failure: Option<Error>,
}

impl Committer {
    /// Waits until `commit` is as durable as the fsync policy promises.
    pub async fn wait(&self, commit: Commit) -> thalweg::Result<()> {
        poll_fn(|context| {
            if commit.is_done() {
                return Poll::Ready(Ok(()));
            }
            let mut waiters = self.waiters.lock();
            if let Some(failure) = &waiters.failure {
                return Poll::Ready(Err(failure.clone()));
            }
            match waiters.newest.as_ref().map(Commit::sequence) {
                Some(newest) if newest >= commit.sequence() => {}
                Some(_) => waiters.newest = Some(commit.clone()),
                None => {
                    waiters.newest = Some(commit.clone());
                    self.wanted.notify_one();
                }
            }
            waiters.connections.push(context.waker().clone());
            Poll::Pending
        })
        .await
    }

    /// Forgets the commits and the failure of a store that has been closed. Nothing may be
    /// waiting, and [`run`](Self::run) must have been cancelled.
    pub fn reset(&self) {
        *self.waiters.lock() = Waiters::default();
    }

    /// Serves [`wait`](Self::wait). Never ends.
    pub async fn run(&self) {
        let mut connections = Vec::new();
        let mut disk_is_fast = true;
        loop {
            self.wanted.notified().await;
            // Yielding polls the sockets and lets every ready connection run first, so that their
            // commits join this batch.
            tokio::task::yield_now().await;
            let newest = {
                let mut waiters = self.waiters.lock();
                std::mem::swap(&mut connections, &mut waiters.connections);
                waiters.newest.take()
            };
            let Some(commit) = newest else { continue };
            let started = Instant::now();
            let outcome = if disk_is_fast && commit.backlog_bytes() <= INLINE_BYTES {
                commit.wait()
            } else {
                commit.await
            };
            disk_is_fast = started.elapsed() < INLINE_TIME;
            if let Err(failure) = outcome {
                self.waiters.lock().failure = Some(failure);
            }
            connections.drain(..).for_each(Waker::wake);
        }
    }
}
