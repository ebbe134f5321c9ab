//! How a checkpoint reaches the state: in short turns, between which clients get the lock.

use crate::error::Result;
use crate::state::{Budget, State};

pub(crate) trait Turns {
    /// Runs `work` under the state lock. It fails if the store has stopped.
    fn take<T>(&mut self, work: impl FnOnce(Turn<'_>) -> T) -> Result<T>;

    /// Has every later turn wait until no transaction is open. An open one has changed
    /// the state but is not yet in the log, so no cut may be taken then.
    fn exclude_transactions(&mut self);

    fn allow_transactions(&mut self);
}

pub(crate) struct Turn<'a> {
    pub state: &'a mut State,
    pub budget: &'a mut Budget,
    /// The last commit.
    pub sequence: u64,
}
