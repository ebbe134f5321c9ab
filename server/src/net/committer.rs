//! Group commit for the connections of one network thread: all that wait share one sync.
//!
//! Without pipelining, hand-offs between threads cost more than the sync. So the network thread
//! lets every ready connection run, then writes and syncs a small batch itself. A large batch, or
//! any on a slow disk, goes to the engine's writer thread, and the network thread goes on meanwhile.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use thalweg::Commit;
use tokio::sync::{Notify, oneshot};

/// The largest batch that the network thread writes itself.
const INLINE_BYTES: usize = 16 << 10;
/// After a commit this slow, the next is left to the writer thread.
const INLINE_TIME: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Committer {
    gathering: Mutex<Gathering>,
    wanted: Notify,
    to_lead: Mutex<Option<Lead>>,
    handed_over: Notify,
}

/// The waits that the next sync will end.
#[derive(Default)]
struct Gathering {
    number: u64,
    newest: Option<Commit>,
    connections: Vec<Waker>,
}

/// A commit for the network thread to write and sync, outside its event loop.
pub struct Lead {
    pub commit: Commit,
    /// The committer goes on once this is dropped, and waits for the commit if it is not done.
    _over: oneshot::Sender<()>,
}

impl Committer {
    /// Waits until `commit` is as durable as the fsync policy promises.
    pub async fn wait(&self, commit: Commit) -> thalweg::Result<()> {
        let mut joined = None;
        poll_fn(|context| {
            if commit.is_done() {
                return Poll::Ready(());
            }
            let mut gathering = self.gathering.lock();
            if *joined.get_or_insert(gathering.number) < gathering.number {
                return Poll::Ready(());
            }
            match gathering.newest.as_ref().map(Commit::sequence) {
                Some(newest) if newest >= commit.sequence() => {}
                Some(_) => gathering.newest = Some(commit.clone()),
                None => {
                    gathering.newest = Some(commit.clone());
                    self.wanted.notify_one();
                }
            }
            gathering.connections.push(context.waker().clone());
            Poll::Pending
        })
        .await;
        // This is done by now, unless the store has failed or closed. Each connection learns that
        // from its own commit, so nothing of one store is left here for the next.
        commit.await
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
                let mut gathering = self.gathering.lock();
                gathering.number += 1;
                std::mem::swap(&mut connections, &mut gathering.connections);
                gathering.newest.take()
            };
            let Some(commit) = newest else { continue };
            let started = Instant::now();
            if disk_is_fast && !commit.is_done() && commit.backlog_bytes() <= INLINE_BYTES {
                let (_over, over) = oneshot::channel();
                *self.to_lead.lock() = Some(Lead { commit: commit.clone(), _over });
                self.handed_over.notify_one();
                let _dropped = over.await;
            }
            let _told_to_each = commit.await;
            disk_is_fast = started.elapsed() < INLINE_TIME;
            connections.drain(..).for_each(Waker::wake);
        }
    }

    /// Waits until there is a commit that the network thread should lead.
    pub async fn next_lead(&self) -> Lead {
        loop {
            self.handed_over.notified().await;
            if let Some(lead) = self.to_lead.lock().take() {
                return lead;
            }
        }
    }
}
