//! A checkpoint's access to the state. It works in turns: short holds of the state lock,
//! between which clients get the lock.

use crate::error::Result;
use crate::state::{Budget, State};

pub(crate) trait Turns {
    /// Runs `work` under the state lock. It fails if the store has stopped.
    fn take<T>(&mut self, work: impl FnOnce(Turn<'_>) -> T) -> Result<T>;

    /// Makes every later turn wait until no transaction is open, and keeps new ones from
    /// beginning. An open transaction has changed the state but is not yet in the log. A cut
    /// taken then would store part of a transaction, and a crash would break its atomicity.
    fn exclude_transactions(&mut self);

    fn allow_transactions(&mut self);
}

pub(crate) struct Turn<'a> {
    pub state: &'a mut State,
    pub budget: &'a mut Budget,
    /// The sequence number of the last commit.
    pub sequence: u64,
}
