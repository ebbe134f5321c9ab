//! Timed work: expiring keys, forgetting idempotency keys, applying policies, and waking
//! readers whose claims or retries fall due.

use std::time::Duration;

use crate::env::Clock;
use crate::error::Error;
use crate::ops::exec::{EXPIRIES_AT_ONCE, Op, Step, Wake};
use crate::state::DATABASES;
use crate::types::time::{Millis, millis};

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

    /// As [`run_next_timer`](Self::run_next_timer), until nothing that was due `by` some time is
    /// left. Unless it `runs_timers`, it only removes expired keys.
    pub fn run_overdue(&mut self, by: Millis, clock: &dyn Clock, runs_timers: bool) -> Step<bool> {
        if self.volatile.is_passive() {
            return Ok(false);
        }
        // If the clock has been put back, what was due may no longer be.
        let by = by.min(self.now);
        let stream = self.state.next_expiry.filter(|(at, _)| *at < by).map(|it| it.1);
        let has_value = self.state.values.next_expiry().is_some_and(|at| at < by);
        let has_timer = self.volatile.has_stale_timers()
            || self.state.timers.first().is_some_and(|(due, _)| *due <= by);
        match stream {
            None if !(has_value || (has_timer && runs_timers)) => Ok(false),
            _ if self.volatile.is_upkeep_suspended => {
                Err(Error::InvalidArgument("nothing expires while clients are paused").into())
            }
            Some(number) => self.reach_key(&self.state.header(number).key()).map(|()| true),
            None if has_value => self.expire_values().map(|()| true),
            None => self.run_next_timer(clock),
        }
    }

    /// Whether the store is a mirror, with a key that had expired `by` some time.
    pub fn awaits_source_to_expire(&self, by: Millis) -> bool {
        let has_expired = |database| {
            self.state.values.table(database).expired(by) > 0
                || self.state.keyspace(database).expired(by) > 0
        };
        self.volatile.is_mirror && (0..DATABASES as u8).any(has_expired)
    }

    /// Removes some of the values that have expired, as one commit.
    fn expire_values(&mut self) -> Step<()> {
        self.prepare_to_write();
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
        // A hidden stream's timer would otherwise stay first, and be postponed without end.
        self.state.timers.pop_first();
        self.state.clear_timer(number);
        self.state.schedule(number, self.now.saturating_add(millis(delay)));
        // The timer may also stand for a reader's claim, which does not depend on that work.
        if let Some(key) = self.state.stream(number).map(|it| it.key()) {
            self.wake(&key, Wake::Claimers);
        }
        Ok(true)
    }
}
