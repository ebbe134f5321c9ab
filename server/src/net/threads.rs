//! The network threads. Each runs an event loop of its own, and a connection keeps to one loop.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use super::committer::Committer;
use super::standby::Standby;
use crate::scripts;

/// A thread that is in one sync for between this and twice this loses its loop to the spare.
const PATIENCE: Duration = Duration::from_millis(10);

pub struct NetworkThreads {
    loops: Box<[EventLoop]>,
    standby: Standby,
}

struct EventLoop {
    runtime: Runtime,
    committer: Committer,
    connections: AtomicUsize,
}

/// A connection's place on an event loop.
pub struct Seat(&'static EventLoop);

impl NetworkThreads {
    /// Starts `count` loops, which last as long as the process.
    pub fn start(count: usize) -> io::Result<&'static Self> {
        let new_loop = |_| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            Ok(EventLoop { runtime, committer: Committer::default(), connections: 0.into() })
        };
        let loops = (0..count.max(1)).map(new_loop).collect::<io::Result<_>>()?;
        let threads: &Self = Box::leak(Box::new(Self { loops, standby: Standby::default() }));
        for event_loop in &threads.loops {
            event_loop.runtime.spawn(event_loop.committer.run());
        }
        for first in (0..threads.loops.len()).map(Some).chain([None]) {
            let thread = std::thread::Builder::new().name("thalweg-net".into());
            thread.spawn(move || threads.work(first))?;
        }
        Ok(threads)
    }

    /// A place on the loop with the fewest connections.
    pub(super) fn seat(&'static self) -> Seat {
        let emptiest = self.loops.iter().min_by_key(|it| it.connections.load(Relaxed));
        let emptiest = emptiest.unwrap_or(&self.loops[0]);
        emptiest.connections.fetch_add(1, Relaxed);
        Seat(emptiest)
    }

    /// Waits until every loop has ended the batch of commands that it is running.
    pub(super) async fn finish_batches(&self) {
        for turn in Vec::from_iter(self.loops.iter().map(|it| it.runtime.spawn(async {}))) {
            let _never_fails = turn.await;
        }
    }

    fn work(&self, mut first: Option<usize>) {
        loop {
            let spare = || self.standby.stand_by(|| std::thread::sleep(PATIENCE));
            self.drive(first.take().unwrap_or_else(spare));
        }
    }

    /// Runs a loop until the spare has taken it over.
    fn drive(&self, index: usize) {
        let EventLoop { runtime, committer, .. } = &self.loops[index];
        let mut last = None;
        loop {
            let lead = runtime.block_on(async {
                // Inside the runtime, waking the committer takes no system call.
                drop(last.take());
                committer.next_lead().await
            });
            // The sync is outside `block_on`, so another thread can enter it meanwhile. But a
            // script that is suspended on this thread could not go on there.
            let sync = || drop(lead.commit.clone().wait());
            if !scripts::is_suspended_here() && !self.standby.step_away(index, sync) {
                return;
            }
            last = Some(lead);
        }
    }
}

impl Seat {
    pub fn committer(&self) -> &'static Committer {
        &self.0.committer
    }

    /// Runs `register`, whose sockets this seat's loop then watches.
    pub fn enter<T>(&self, register: impl FnOnce() -> T) -> T {
        let _entered = self.0.runtime.enter();
        register()
    }

    /// Runs a connection's task, and frees the seat when that ends.
    pub fn spawn(self, task: impl Future<Output = ()> + Send + 'static) {
        // Boxed, since a future that another awaits would otherwise be stored twice.
        let (runtime, task) = (&self.0.runtime, Box::pin(task));
        runtime.spawn(async move {
            task.await;
            drop(self);
        });
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.connections.fetch_sub(1, Relaxed);
    }
}
