//! Serves waiting readers in order of arrival, right after the commit that they waited for.
//! Their deliveries can then be made durable by the same sync as that commit.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use crate::ops::exec::{Op, Slot, Step, Stop, WaitQueue, Waiter, Wake};
use crate::state::DbKey;

impl Op<'_> {
    /// Ends the attempt. Outside a transaction, this commits its effects and serves the readers
    /// that were waiting for them.
    #[inline]
    pub fn finish<T>(mut self, step: Step<T>) -> Step<T> {
        let step = self.all_or_nothing(step);
        if self.in_transaction || matches!(step, Err(Stop::Poisoned(_))) {
            return step;
        }
        self.commit();
        if self.volatile.open_commit.ready.is_empty() {
            return step;
        }
        self.serve_after_commit().and(step)
    }

    /// As [`finish`](Self::finish), after one of several writes that this attempt makes. Says
    /// whether it has looked for readers to serve.
    #[cfg(feature = "collections")]
    #[inline]
    pub(in crate::ops) fn finish_part(&mut self) -> Step<bool> {
        let has_effects = mem::take(&mut self.reader.has_effects);
        if self.in_transaction {
            return Ok(false);
        }
        let open = &mut self.volatile.open_commit;
        open.writes += u64::from(has_effects);
        if open.ready.is_empty() && open.events.is_empty() {
            // No one needs a commit's number yet, so the next write can share this commit.
            return Ok(false);
        }
        self.commit();
        if self.volatile.open_commit.ready.is_empty() {
            return Ok(false);
        }
        self.serve_after_commit().map(|()| true)
    }

    fn serve_after_commit(&mut self) -> Step<()> {
        // The readers must not inherit this session's right to change a mirror.
        let session = mem::take(&mut self.session);
        // Set this attempt's fetch requests aside. Otherwise the readers' attempts would see
        // them and stop as if their own blocks were cold.
        let own = mem::take(self.reader.fetched);
        let served = self.serve_ready();
        *self.reader.fetched = own;
        self.session = session;
        served
    }

    pub(super) fn serve_ready(&mut self) -> Step<()> {
        // Serving the readers is part of the write that woke them.
        self.prepare_to_write();
        // A delivery can make its key ready again, for readers that claim, and a move makes its
        // destination ready.
        while !self.volatile.open_commit.ready.is_empty() {
            let ready = mem::take(&mut self.volatile.open_commit.ready);
            // A transaction may have made the same keys ready over and over.
            let mut tried = BTreeSet::new();
            for (key, wake) in &ready {
                if ready.len() == 1
                    || (!tried.contains(&(key, Wake::All)) && tried.insert((key, *wake)))
                {
                    self.serve_key(key, *wake)?;
                }
            }
        }
        Ok(())
    }

    fn serve_key(&mut self, key: &DbKey, wake: Wake) -> Step<()> {
        let mut heads = self.volatile.waiters.heads(key);
        heads.retain(|_, queue| self.concerns(key, queue, wake));
        while let Some((arrival, queue)) = heads.pop_first() {
            let tried = self.try_serve(arrival, key);
            let was_served = match tried {
                Err(broken @ Stop::Poisoned(_)) => return Err(broken),
                Err(_) => {
                    self.commit();
                    self.reader.fetched.forget_wants();
                    self.volatile.waiters.stalled.insert(arrival);
                    false
                }
                Ok(was_served) => was_served,
            };
            if was_served || queue == WaitQueue::Plain {
                heads.extend(
                    self.volatile.waiters.next_in(key, &queue, arrival).map(|next| (next, queue)),
                );
            }
        }
        // Looking at the key may have removed it, if it had expired.
        self.commit();
        Ok(())
    }

    /// Says whether the change to `key` has ended the reader's wait.
    fn try_serve(&mut self, arrival: u64, key: &DbKey) -> Step<bool> {
        let Some(waiter) = self.volatile.waiters.get(arrival) else {
            return Ok(true);
        };
        Ok(self.holds_awaited_type(key, &waiter)?
            && self.may_serve(&waiter, key)?
            && self.serve(arrival, &waiter)?)
    }

    /// As in Redis, a key of another type leaves a reader waiting. It is an error only if the
    /// reader meets it when another key has woken it.
    fn holds_awaited_type(&mut self, key: &DbKey, waiter: &Waiter) -> Step<bool> {
        match waiter.awaited_type() {
            None => Ok(true),
            awaited => Ok(self.key_type(key)? == awaited),
        }
    }

    fn concerns(&self, key: &DbKey, queue: &WaitQueue, wake: Wake) -> bool {
        let stream = || self.state.find(key).map(|number| &self.state[number]);
        match (wake, queue) {
            (Wake::All, _) => true,
            (Wake::Claimers, WaitQueue::Group { name, claim }) => {
                claim.is_some() || stream().is_some_and(|it| it.retries(name).are_on())
            }
            (Wake::Limited, WaitQueue::Group { name, .. }) => {
                stream().is_some_and(|it| it.group_limit(name, |it| it.max_pending).is_some())
            }
            _ => false,
        }
    }

    /// Retries a stalled reader. If it finds nothing, it wakes no other reader. A reader that
    /// it woke, or this reader itself, could stall on the same cold block again, and that could
    /// repeat for ever.
    pub fn serve_stalled(&mut self, arrival: u64) -> Step<()> {
        if let Some(waiter) = self.volatile.waiters.get(arrival) {
            for key in waiter.keys() {
                if self.holds_awaited_type(&key, &waiter)? {
                    self.serve(arrival, &waiter)?;
                    break;
                }
            }
        }
        self.volatile.waiters.stalled.remove(&arrival);
        Ok(())
    }

    /// Runs a waiting reader's read again, and says whether its wait is over.
    fn serve(&mut self, arrival: u64, waiter: &Waiter) -> Step<bool> {
        match waiter {
            Waiter::Plain(request, _, slot) => {
                let step = self.read(request);
                self.answer(arrival, slot, step, Vec::is_empty)
            }
            Waiter::Group(request, slot) => {
                let step = self.read_group(request);
                self.schedule_redelivery(request);
                self.answer(arrival, slot, step, Vec::is_empty)
            }
            #[cfg(feature = "collections")]
            Waiter::Pop(request, slot) => {
                let step = self.pop(request);
                self.answer(arrival, slot, step, Option::is_none)
            }
        }
    }

    fn answer<T: Send + 'static>(
        &mut self,
        arrival: u64,
        slot: &Arc<Slot<T>>,
        step: Step<T>,
        is_nothing: fn(&T) -> bool,
    ) -> Step<bool> {
        let outcome = match self.all_or_nothing(step) {
            Ok(found) => Ok(found),
            Err(Stop::Refused(error)) => Err(error),
            Err(stop) => return Err(stop),
        };
        self.commit();
        self.reader.fetched.forget_wants();
        if outcome.as_ref().is_ok_and(is_nothing) {
            return Ok(false);
        }
        self.volatile.waiters.remove(arrival);
        slot.fill(outcome, self.volatile.sequence, &mut self.volatile.deferred);
        Ok(true)
    }
}
