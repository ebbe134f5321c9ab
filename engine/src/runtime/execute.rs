//! Runs operations under the state lock. When one has to wait for a block, a transaction or
//! space, the waiting is done without the lock, and the operation is then retried.

use super::backpressure::Remedy;
use super::core::Core;
use super::failure::FailOnPanic;
use super::shared::{Requester, Shared, unlock};
use crate::error::{Error, Result};
use crate::ops::{FetchedBlocks, Op, Step, Stop};
use crate::sync::MutexGuard;

impl Core {
    /// Runs an operation, retrying it until it succeeds or fails. Also returns the sequence
    /// number of the newest commit that it can have seen.
    #[inline]
    pub(super) fn execute<T>(
        &self,
        requester: Requester,
        work: impl FnMut(&mut Op) -> Step<T>,
    ) -> (Result<T>, u64) {
        let guard = FailOnPanic(self.log());
        let mut sequence = 0;
        let outcome = self.attempt_until_done(requester, work, &mut sequence);
        guard.disarm();
        (outcome, sequence)
    }

    #[inline]
    fn attempt_until_done<T>(
        &self,
        requester: Requester,
        mut work: impl FnMut(&mut Op) -> Step<T>,
        sequence: &mut u64,
    ) -> Result<T> {
        let mut fetched = FetchedBlocks::default();
        let read_clock = || self.config.clock.now_ms();
        let mut now = (!requester.in_transaction).then(read_clock);
        let mut is_write = false;
        let mut shared = self.shared.lock();
        loop {
            shared.check_usable(requester)?;
            let Shared { state, volatile, is_poisoned, .. } = &mut *shared;
            *is_poisoned = true;
            let time = || now.unwrap_or_else(read_clock);
            let mut op =
                Op::new(state, volatile, &self.services, &mut fetched, requester.session, time);
            if is_write {
                op.prepare_to_write();
            }
            let step = work(&mut op);
            let step = op.finish(step);
            *is_poisoned = matches!(step, Err(Stop::Poisoned(_)));
            *sequence = volatile.sequence;
            self.notify_workers(&shared);
            shared = match step {
                Ok(value) => {
                    unlock(shared);
                    return Ok(value);
                }
                Err(stop) => {
                    is_write |= matches!(stop, Stop::DeferredExpiry);
                    self.resolve_stop(stop, requester, shared, &mut fetched)?
                }
            };
            now = None;
        }
    }

    /// Lets go of the state lock while it deals with what stopped an attempt.
    #[cold]
    fn resolve_stop<'a>(
        &'a self,
        stop: Stop,
        requester: Requester,
        shared: MutexGuard<'a, Shared>,
        fetched: &mut FetchedBlocks,
    ) -> Result<MutexGuard<'a, Shared>> {
        match stop {
            Stop::Refused(error) => {
                unlock(shared);
                return Err(error);
            }
            Stop::Poisoned(problem) => {
                unlock(shared);
                return Err(self.log().fail(Error::Internal(problem)));
            }
            Stop::DeferredExpiry => return Ok(shared),
            _ if requester.nonblocking => {
                unlock(shared);
                return Err(Error::WouldBlock);
            }
            Stop::KeyLocked if shared.volatile.deferred.is_empty() => {
                return Ok(self.wait_for_unlock(shared));
            }
            // This attempt has deferred work, such as waking readers that it served. That is
            // done now, and the operation is retried, so that those readers do not wait for the
            // transaction too.
            Stop::KeyLocked => unlock(shared),
            Stop::Cold => {
                let _pins = self.services.blocks.pin(fetched.wanted_files());
                unlock(shared);
                fetched.fetch(&self.services.blocks);
            }
            Stop::NoSpace(shortage) => {
                let own = shared
                    .volatile
                    .transaction
                    .as_ref()
                    .filter(|it| it.session == requester.session);
                let remedy = own.map_or(Remedy::Checkpoint, |it| {
                    it.shortage.clone().map_or(Remedy::PassLimit, Remedy::Refuse)
                });
                unlock(shared);
                self.make_room(shortage, remedy)?;
            }
        }
        Ok(self.shared.lock())
    }

    pub(super) fn wait_for_unlock<'a>(
        &self,
        mut shared: MutexGuard<'a, Shared>,
    ) -> MutexGuard<'a, Shared> {
        shared.unlock_waiters += 1;
        shared = self.unlocked.wait(shared);
        shared.unlock_waiters -= 1;
        shared
    }

    /// Wakes the threads that have work to do because of the operation that just ran.
    #[inline]
    fn notify_workers(&self, shared: &Shared) {
        let Shared { state, volatile, .. } = shared;
        if shared.unlock_waiters > 0 && volatile.transaction.is_none() {
            self.unlocked.notify_all();
        }
        if !volatile.waiters.stalled.is_empty()
            || state.next_due().is_some_and(|due| due < shared.housekeeper_due)
        {
            self.notifiers.housekeeper.notify();
        }
        if self.wants_checkpoint(state) && !shared.checkpoints.is_failing {
            self.notifiers.checkpointer.notify();
        }
        if self.log_should_grow() {
            self.notifiers.log_keeper.notify();
        }
    }
}
