//! The work that time brings: expiry, forgetting idempotency keys, policies, and claims that fall due.

use std::time::Duration;

use super::op::Op;
use super::step::Step;
use super::waiters::Wake;
use crate::types::time::millis;

impl Op<'_> {
    /// Does the work of one stream whose time has come, and says whether there was one.
    pub fn tend_next(&mut self) -> Step<bool> {
        if let Some(&(_, number)) = self.state.expiries.first().filter(|(at, _)| *at < self.now) {
            return self.find(&self.state[number].key.clone()).map(|_| true);
        }
        let Some(&(_, number)) = self.state.timers.first().filter(|(due, _)| *due <= self.now)
        else {
            return Ok(false);
        };
        let key = self.state[number].key.clone();
        self.reserve(&key)?;
        self.forget_old_keys(number)?;
        self.apply_policies(&key, number)?;

        // Only now: an attempt that stops above must find the timer again.
        self.state.clear_timer(number);
        self.schedule_forgetting(number);
        if let Some(due) = self.policies_due(number) {
            self.state.schedule(number, due);
        }
        self.wake(&key, Wake::Claimers);
        Ok(true)
    }

    /// Puts off the stream whose work has just failed, so that others get their turn.
    pub fn postpone_next(&mut self, delay: Duration) -> Step<()> {
        if let Some(&(_, number)) = self.state.timers.first().filter(|(due, _)| *due <= self.now) {
            self.state.clear_timer(number);
            self.state.schedule(number, self.now.saturating_add(millis(delay)));
        }
        Ok(())
    }
}
