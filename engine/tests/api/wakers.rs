use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use thalweg::{Fsync, ReadFrom, Start, Store};

use crate::tiny;

/// A waker that uses the store, as one that runs its task on the spot would.
struct Reentrant(Store, mpsc::Sender<()>);

impl Wake for Reentrant {
    fn wake(self: Arc<Self>) {
        self.0.stats();
        self.1.send(()).unwrap();
    }
}

/// Has `future` wait, and expects `cause` to wake it without a deadlock.
fn expect_wake(store: &Store, future: impl Future, cause: fn(&Store)) {
    let (sender, woken) = mpsc::channel();
    let waker = Waker::from(Arc::new(Reentrant(store.clone(), sender)));
    let mut future = pin!(future);
    assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    let store = store.clone();
    let cause = thread::spawn(move || cause(&store));
    woken.recv_timeout(Duration::from_secs(60)).expect("a waker ran under the state lock");
    cause.join().unwrap();
}

#[test]
fn wakers_run_after_the_state_lock_is_released() {
    let causes: [fn(&Store); 2] =
        [|store| _ = store.stream("s").append([("k", "v")]), |store| store.close().unwrap()];
    for (cause, waiter) in causes.into_iter().flat_map(|it| [(it, 0), (it, 1), (it, 2)]) {
        let dir = tempfile::tempdir().unwrap();
        let store = tiny().open(&dir).unwrap();
        let group = store.stream("s").create_group("g", Start::End).unwrap();
        group.consumer("c").create().unwrap();
        match waiter {
            0 => expect_wake(&store, store.stream("s").read_async(ReadFrom::End, 1), cause),
            1 => expect_wake(&store, group.consumer("c").read_async(1), cause),
            _ => expect_wake(&store, store.subscribe(8).next(), cause),
        }
    }
}

#[test]
fn a_change_of_fsync_policy_wakes_commits_outside_the_state_lock() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().without_threads().open(&dir).unwrap();
    let session = store.session();
    session.stream("s").append([("k", "v")]).unwrap();
    session.commit().wait().unwrap();
    store.configure(|it| it.fsync = Fsync::Always).unwrap();
    expect_wake(&store, session.commit(), |it| it.configure(|it| it.fsync = Fsync::No).unwrap());
}
