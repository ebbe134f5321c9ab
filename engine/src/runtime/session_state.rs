//! The state that a set of handles shares. The store's own handles wait for each commit to be
//! durable. A session's handles return at once, and the session waits when it commits.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::thread::ThreadId;

use super::core::Core;
use super::open_store::OpenStore;
use super::shared::Requester;
use crate::error::{Error, Result};
use crate::ops::{Op, Step};

pub(crate) struct SessionState {
    store: Arc<OpenStore>,
    /// 0 for the store's own handles.
    session: u64,
    /// Whether the wait for durability is left to `commit`.
    defers: AtomicBool,
    nonblocking: AtomicBool,
    in_transaction: AtomicBool,
    /// Whether the thread was already unwinding when the transaction began.
    began_in_panic: AtomicBool,
    /// The newest commit that a deferred operation has made or seen.
    observed: AtomicU64,
}

impl SessionState {
    pub fn durable(store: Arc<OpenStore>) -> Arc<Self> {
        Self::new(store, 0)
    }

    pub fn new_session(&self) -> Arc<Self> {
        Self::new(self.store.clone(), self.store.new_session_number())
    }

    fn new(store: Arc<OpenStore>, session: u64) -> Arc<Self> {
        Arc::new(Self {
            store,
            session,
            defers: AtomicBool::new(session != 0),
            nonblocking: AtomicBool::new(false),
            in_transaction: AtomicBool::new(false),
            began_in_panic: AtomicBool::new(false),
            observed: AtomicU64::new(0),
        })
    }

    #[inline]
    pub fn core(&self) -> &Arc<Core> {
        &self.store.core
    }

    fn requester(&self) -> Requester {
        let (nonblocking, in_transaction) = (self.is_nonblocking(), self.is_in_transaction());
        Requester { session: self.session, nonblocking, in_transaction }
    }

    #[inline]
    pub fn run<T>(&self, work: impl FnMut(&mut Op) -> Step<T>) -> Result<T> {
        let (outcome, sequence) = self.core().execute(self.requester(), work);
        // An error can reveal state that is not yet durable, such as that a key exists, so it
        // waits like any other result.
        self.observe(sequence).and(outcome)
    }

    /// Like [`Self::run`], but does not wait for durability. The caller must pass the returned
    /// sequence number to [`Self::observe`] before it reveals the outcome.
    pub fn run_unobserved<T>(&self, work: impl FnMut(&mut Op) -> Step<T>) -> (Result<T>, u64) {
        let (outcome, sequence) = self.core().execute(self.requester(), work);
        // The session may commit before the caller observes the number, and that commit must
        // cover this operation.
        self.defer(self.core().log().ticket(sequence));
        (outcome, sequence)
    }

    /// Waits until the watermark reaches `sequence`, so that no result is shown that a crash
    /// could undo. A session only records the number, and waits for it when it commits.
    #[inline]
    pub fn observe(&self, sequence: u64) -> Result<()> {
        let ticket = self.core().log().ticket(sequence);
        if self.defer(ticket) { Ok(()) } else { self.core().log().wait(ticket) }
    }

    /// As [`observe`](Self::observe), for a task. The first call turns `sequence` into the
    /// ticket that later calls go on waiting for.
    pub fn poll_observe(&self, sequence: &mut u64, waker: &Waker) -> Poll<Result<()>> {
        *sequence = self.core().log().ticket(*sequence);
        if self.defer(*sequence) {
            Poll::Ready(Ok(()))
        } else {
            self.core().log().poll(*sequence, waker)
        }
    }

    #[inline]
    fn defer(&self, sequence: u64) -> bool {
        let defers = self.defers.load(Relaxed);
        // A transaction's operations all see the same commit. Checking with a load first saves all
        // but one of them the costlier `fetch_max`.
        if defers && sequence > self.observed.load(Relaxed) {
            self.observed.fetch_max(sequence, Relaxed);
        }
        defers
    }

    pub fn is_in_transaction(&self) -> bool {
        self.in_transaction.load(Relaxed)
    }

    pub fn is_nonblocking(&self) -> bool {
        self.nonblocking.load(Relaxed)
    }

    pub fn set_nonblocking(&self, nonblocking: bool) {
        self.nonblocking.store(nonblocking, Relaxed);
    }

    pub fn unwatch(&self) {
        self.core().shared.lock().volatile.watches.end(self.session);
    }

    /// With `appended_bytes`, the transaction does not begin unless there is room for them.
    pub fn begin(&self, thread: Option<ThreadId>, appended_bytes: Option<usize>) -> Result<()> {
        self.begin_with(appended_bytes, |op, shortage| op.begin(thread, shortage))
    }

    pub fn begin_with(
        &self,
        appended_bytes: Option<usize>,
        begin: impl Fn(&mut Op, Option<&Error>) -> Step<()>,
    ) -> Result<()> {
        let begun = self.run(|op| {
            op.admit_transaction(appended_bytes)?;
            begin(op, None)?;
            if appended_bytes.is_some() {
                op.promise_room();
            }
            Ok(())
        });
        match begun {
            // A transaction without room may still begin. It can read, and it can use the log's
            // remaining margin for writes that free space, such as trims.
            Err(shortage @ (Error::DiskFull | Error::Io { .. } | Error::Damaged(_)))
                if appended_bytes.is_none() =>
            {
                self.run(|op| begin(op, Some(&shortage)))
            }
            begun => begun,
        }?;
        self.began_in_panic.store(std::thread::panicking(), Relaxed);
        self.in_transaction.store(true, Relaxed);
        Ok(())
    }

    pub fn abandon(&self) {
        self.end_transaction(|op| op.abandon_transaction());
    }

    /// Ends any transaction, and returns the commit to wait for.
    pub fn commit(&self) -> u64 {
        self.end_transaction(|op| {
            op.end_transaction();
            Ok(())
        });
        self.observed.load(Relaxed)
    }

    #[inline]
    fn end_transaction(&self, end: fn(&mut Op) -> Step<()>) {
        if !(self.in_transaction.load(Relaxed) && self.in_transaction.swap(false, Relaxed)) {
            return;
        }
        // If the thread began to panic during the transaction, only part of it may have run, so
        // it must not be committed, not even by a destructor. A transaction that a destructor
        // begins and ends during unwinding is whole, and commits as usual.
        let is_cut_short = std::thread::panicking() && !self.began_in_panic.load(Relaxed);
        let ended = self.run(|op| if is_cut_short { op.abandon_transaction() } else { end(op) });
        if ended.is_err() {
            // The store has stopped. No commit will ever have this number, so the caller's wait
            // for it fails with the reason for the stop.
            self.observed.store(u64::MAX, Relaxed);
        }
    }

    pub fn end_session(&self) {
        self.commit();
        self.unwatch();
        self.set_nonblocking(false);
        self.defers.store(false, Relaxed);
    }

    pub fn close_store(&self) -> Result<()> {
        self.store.close()
    }
}

impl fmt::Debug for SessionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionState")
            .field("store", &self.core().path())
            .field("session", &self.session)
            .finish()
    }
}
