//! Timed work: expiring keys, forgetting idempotency keys, applying policies, and waking
//! readers whose claims or retries fall due.

use std::time::Duration;

use crate::env::Clock;
use crate::ops::exec::{EXPIRIES_AT_ONCE, Op, Step, Wake};
use crate::types::time::millis;

impl Op<'_> {
    /// Does one short piece of the work whose time has come, and says whether there was any.
    pub fn run_next_timer(&mut self, clock: &dyn Clock) -> Step<bool> {
        self.read_clock(clock);
        if self.volatile.is_passive() {
            return Ok(false);
        }
        if self.volatile.is_upkeep_suspended {
            return Ok(false);
        }
        if self.reset_stale_timers() {
            return Ok(true);
        }
        if let Some((_, number)) = self.state.next_expiry.filter(|(at, _)| *at < self.now) {
            return self.reach_key(&self.state.header(number).key()).map(|()| true);
        }
        // A steady stream of expiring values must not keep the streams' timers waiting.
        let timer = self.state.timers.first().map_or(self.now, |(due, _)| self.now.min(*due));
        if self.state.values.next_expiry().is_some_and(|at| at < timer) {
            return self.expire_values().map(|()| true);
        }
        let Some(&(_, number)) = self.state.timers.first().filter(|(due, _)| *due <= self.now)
        else {
            return Ok(false);
        };
        let Some(key) = self.state.stream(number).map(|it| it.key()) else {
            // Its database has been cleared.
            self.state.timers.pop_first();
            return Ok(true);
        };
        self.lock_key(&key)?;
        self.forget_old_keys(number)?;
        self.apply_policies(&key, number)?;
        self.run_next_group_timer(&key, number)?;

        // Clear the timer only now. If the attempt stops above, its retry must find the timer
        // still set.
        self.state.clear_timer(number);
        self.schedule_forgetting(number);
        let group_due = self.state[number].next_group_timer().map(|(due, _)| *due);
        if let Some(due) = self.policies_due(number).into_iter().chain(group_due).min() {
            self.state.schedule(number, due);
        }
        self.wake(&key, Wake::Claimers);
        Ok(true)
    }

    /// Removes some of the values that have expired, as one commit.
    fn expire_values(&mut self) -> Step<()> {
        for _ in 0..EXPIRIES_AT_ONCE {
            let is_due = self.state.values.next_expiry().is_some_and(|at| at < self.now);
            match self.state.values.first_to_expire().filter(|_| is_due) {
                Some(key) => self.reach_key(&key)?,
                None => break,
            }
        }
        Ok(())
    }

    /// Postpones the stream whose timed work has just failed, so that it does not block the
    /// others. Says whether there was one.
    pub fn postpone_next_timer(&mut self, delay: Duration) -> Step<bool> {
        let Some(&(_, number)) = self.state.timers.first().filter(|(due, _)| *due <= self.now)
        else {
            return Ok(false);
        };
        self.state.clear_timer(number);
        self.state.schedule(number, self.now.saturating_add(millis(delay)));
        Ok(true)
    }
}
