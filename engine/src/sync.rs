//! The locks, atomics and threads that threads use to hand work to each other. Under `--cfg
//! loom` they are loom's, so that model checks run the real code.

use std::sync::PoisonError;
use std::task::Waker;
use std::time::{Duration, Instant};

#[cfg(loom)]
use loom::sync as base;
#[cfg(not(loom))]
use std::sync as base;

pub(crate) use base::MutexGuard;
pub(crate) use base::atomic::AtomicU64;
#[cfg(loom)]
pub(crate) use loom::thread;
#[cfg(not(loom))]
pub(crate) use std::thread;

use crate::types::Wait;

/// A mutex without poisoning: a panic in the engine stops the whole store instead.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(base::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(base::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Condvar(base::Condvar);

impl Condvar {
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for<'a, T>(&self, guard: MutexGuard<'a, T>, time: Duration) -> MutexGuard<'a, T> {
        self.0.wait_timeout(guard, time).unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// A value that one consumer waits on. The consumer may be a blocked thread or an async task.
#[derive(Default)]
pub(crate) struct Signal<T> {
    inner: Mutex<Watched<T>>,
    changed: Condvar,
}

#[derive(Default)]
struct Watched<T> {
    value: T,
    waker: Option<Waker>,
    thread_waits: bool,
}

/// Wakes a consumer so that it checks its value again.
pub(crate) trait Notify: Send + Sync {
    /// This runs the consumer's waker, which may call the store or panic. The
    /// caller must therefore hold none of the store's locks.
    fn notify(&self);
}

impl<T: Send> Notify for Signal<T> {
    fn notify(&self) {
        let mut inner = self.inner.lock();
        let waker = inner.waker.take();
        let thread_waits = std::mem::take(&mut inner.thread_waits);
        drop(inner);
        if thread_waits {
            self.changed.notify_all();
        }
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<T> Signal<T> {
    /// Changes the value without waking the consumer. Call [`notify`](Notify::notify) for that,
    /// once the store's locks are released.
    pub fn update(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.inner.lock().value);
    }

    /// Calls `look` on the value now and after each notification, until it returns `Some` or
    /// the wait runs out.
    pub fn wait<R>(&self, wait: Wait, mut look: impl FnMut(&mut T) -> Option<R>) -> Option<R> {
        let deadline = match wait {
            Wait::For(time) => Instant::now().checked_add(time),
            _ => None,
        };
        let mut inner = self.inner.lock();
        loop {
            let found = look(&mut inner.value);
            if found.is_some() || wait == Wait::No {
                return found;
            }
            inner.thread_waits = true;
            inner = match deadline {
                Some(at) => {
                    self.changed.wait_for(inner, at.checked_duration_since(Instant::now())?)
                }
                None => self.changed.wait(inner),
            };
        }
    }

    /// Looks at the value; if `look` finds nothing, the next notification wakes `waker`.
    pub fn poll<R>(
        &self,
        waker: &Waker,
        look: impl FnOnce(&mut T) -> Option<R>,
    ) -> std::task::Poll<R> {
        let mut inner = self.inner.lock();
        if let Some(found) = look(&mut inner.value) {
            return std::task::Poll::Ready(found);
        }
        inner.waker = Some(waker.clone());
        std::task::Poll::Pending
    }
}
