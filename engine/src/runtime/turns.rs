//! Gives a checkpoint its turns: short holds of the state lock, with pauses for clients.

use std::mem;
use std::time::{Duration, Instant};

use super::core::Core;
use super::shared::Shared;
use crate::checkpoint::{Turn, Turns};
use crate::error::{Error, Result};
use crate::state::Budget;
use crate::sync::MutexGuard;

pub(super) struct CheckpointTurns<'a> {
    core: &'a Core,
    is_closing: bool,
    excludes_transactions: bool,
    /// How long the last turn took, if it used its whole budget.
    last_turn: Option<Duration>,
}

impl<'a> CheckpointTurns<'a> {
    pub fn new(core: &'a Core, is_closing: bool) -> Self {
        Self { core, is_closing, excludes_transactions: false, last_turn: None }
    }

    /// As [`Turns::take`], but also on a store that has stopped.
    ///
    /// A durable checkpoint must be published in full. Otherwise the state could still refer to
    /// files that are about to be unlinked.
    pub fn take_even_if_stopped<T>(&mut self, work: impl FnOnce(Turn<'_>) -> T) -> T {
        let shared = self.lock();
        self.run(shared, work)
    }

    fn lock(&mut self) -> MutexGuard<'a, Shared> {
        // The lock is not fair. Without a pause, this thread would take it again before a
        // waiting client had woken, and its turns would add up to one long hold.
        if let Some(turn) = self.last_turn.take().filter(|_| !self.is_closing) {
            self.core.config.clock.sleep(turn / 3);
        }
        let mut shared = self.core.shared.lock();
        if self.excludes_transactions {
            shared.volatile.checkpoint_waits = true;
            while shared.volatile.transaction.is_some() {
                shared = self.core.wait_for_unlock(shared);
            }
        }
        shared
    }

    fn run<T>(
        &mut self,
        mut shared: MutexGuard<'a, Shared>,
        work: impl FnOnce(Turn<'_>) -> T,
    ) -> T {
        let (started, sequence) = (Instant::now(), shared.volatile.sequence);
        let mut budget = Budget::new(self.core.config.sizes.turn_budget());
        let outcome = work(Turn { state: &mut shared.state, budget: &mut budget, sequence });
        self.last_turn = budget.is_spent().then(|| started.elapsed());
        outcome
    }
}

impl Turns for CheckpointTurns<'_> {
    fn take<T>(&mut self, work: impl FnOnce(Turn<'_>) -> T) -> Result<T> {
        let shared = self.lock();
        match &shared.volatile.stopped {
            Some(Error::Closed) if self.is_closing => {}
            Some(reason) => return Err(reason.clone()),
            None => {}
        }
        shared.check_not_poisoned()?;
        Ok(self.run(shared, work))
    }

    fn exclude_transactions(&mut self) {
        self.excludes_transactions = true;
    }

    fn allow_transactions(&mut self) {
        if mem::take(&mut self.excludes_transactions) {
            self.core.shared.lock().volatile.checkpoint_waits = false;
            self.core.unlocked.notify_all();
        }
    }
}
