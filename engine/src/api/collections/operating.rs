//! What the daemon needs to pause its clients, and to show one of them what the others do.

use crate::api::{Session, Store};
use crate::error::Result;

impl Store {
    /// Sets whether the store holds back the changes that it makes of its own accord. Meanwhile no
    /// policy is applied, no waiting reader claims anything, and reads hide the keys that have
    /// expired instead of removing them. Writes work as always, and checkpoints go on.
    pub fn suspend_upkeep(&self, is_suspended: bool) {
        self.core().suspend_upkeep(is_suspended);
    }
}

impl Session {
    /// Makes the next [`commit`](Self::commit) also wait for every commit that others have made.
    pub fn observe_all(&self) -> Result<()> {
        self.session.run(|_| Ok(()))
    }
}
