//! The work that time brings: expiry, forgetting idempotency keys, policies, and claims that fall due.

use std::time::Duration;

use super::op::Op;
use super::step::Step;
use super::waiters::Wake;
use crate::env::Clock;
use crate::types::time::{Millis, millis};

impl Op<'_> {
    /// Does the work of one stream whose time has come, and says whether there was one.
    pub fn tend_next(&mut self, clock: &dyn Clock) -> Step<bool> {
        self.read_clock(clock);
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

    /// The time that housekeeping acts on must be the very reading that was checked for a step.
    fn read_clock(&mut self, clock: &dyn Clock) {
        let step;
        (self.now, step) = self.live.clock_watch.observe(clock);
        let Some(step) = step else { return };
        self.live.deferred.warn(step.to_string());
        // Timers and idle times that the other clock gave mean nothing on this one.
        self.state.expire_timers(self.now);
        self.state.idle_since = self.believed_now();
    }

    /// The time by which things are removed for their age. See [`ClockWatch`](super::ClockWatch).
    pub(super) fn believed_now(&self) -> Millis {
        self.now.saturating_sub(self.live.clock_watch.lead_ms())
    }

    /// What the wall clock will say when the believed time is `believed`.
    pub(super) fn wall_time_of(&self, believed: Millis) -> Millis {
        believed.saturating_add(self.live.clock_watch.lead_ms())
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
