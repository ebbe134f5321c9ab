//! Holding back the durability watermark.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use thalweg::{Commit, Error, Fsync, Options, ReadFrom, Store, Wait};

use crate::wait_until;

#[derive(Default)]
struct Task {
    wake_ups: AtomicUsize,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.wake_ups.fetch_add(1, SeqCst);
    }
}

impl Task {
    fn poll<F: Future>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }
}

fn append(store: &Store) -> Commit {
    let session = store.session();
    session.stream("s").append([("k", "v")]).unwrap();
    session.commit()
}

#[test]
fn replies_readers_and_subscribers_wait_for_the_limit_to_rise() {
    for policy in [Fsync::Always, Fsync::EverySecond, Fsync::No] {
        let dir = tempfile::tempdir().unwrap();
        let store = Options::new().fsync(policy).open(&dir).unwrap();
        let mut events = store.subscribe(8);
        let mut read = pin!(store.stream("s").read_async(ReadFrom::End, 1));
        store.limit_watermark(0);
        let (first, second) = (append(&store), append(&store));
        let (task, mut reply) = (Arc::new(Task::default()), pin!(first.clone()));
        assert!(task.poll(reply.as_mut()).is_pending());

        store.sync().unwrap();
        assert!(!first.is_done());
        assert_eq!(task.wake_ups.load(SeqCst), 0);
        assert!(task.poll(read.as_mut()).is_pending());
        assert!(events.receive(Wait::No).unwrap().is_none());

        store.limit_watermark(first.sequence());
        assert!(task.wake_ups.load(SeqCst) > 0);
        assert!(matches!(task.poll(reply), Poll::Ready(Ok(()))));
        assert!(matches!(task.poll(read), Poll::Ready(Ok(entries)) if entries.len() == 1));
        assert!(events.receive(Wait::No).unwrap().is_some());
        assert!(!second.is_done());

        store.limit_watermark(0);
        assert!(first.is_done(), "what has been shown cannot be taken back");
        store.limit_watermark(u64::MAX);
        assert!(second.is_done());
    }
}

#[test]
fn each_held_commit_is_synced_once() {
    let dir = tempfile::tempdir().unwrap();
    let store = Options::new().fsync(Fsync::Always).open(&dir).unwrap();
    store.limit_watermark(0);
    let (before, task) = (store.stats(), Arc::new(Task::default()));
    let mut threads = Vec::new();
    for count in 1..=20 {
        // The writer thread leads for a task, and a blocked thread leads for itself.
        let commit = append(&store);
        if count % 2 == 0 {
            assert!(task.poll(pin!(commit)).is_pending());
        } else {
            threads.push(thread::spawn(|| commit.wait()));
        }
        wait_until(|| store.stats().batches == before.batches + count);
    }
    assert_eq!(store.stats().syncs.count, before.syncs.count + 20);
    assert!(!threads.iter().any(|thread| thread.is_finished()));

    store.limit_watermark(u64::MAX);
    threads.into_iter().for_each(|thread| thread.join().unwrap().unwrap());
    assert_eq!(task.wake_ups.load(SeqCst), 10);
    assert_eq!(store.stats().syncs.count, before.syncs.count + 20);
}

#[test]
fn closing_does_not_complete_a_held_commit() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(&dir).unwrap();
    store.limit_watermark(0);
    let (commit, task) = (append(&store), Arc::new(Task::default()));
    assert!(task.poll(pin!(commit.clone())).is_pending());
    store.close().unwrap();
    assert_eq!(task.wake_ups.load(SeqCst), 1);
    store.limit_watermark(u64::MAX);
    assert!(matches!(commit.wait(), Err(Error::Closed)));
}
