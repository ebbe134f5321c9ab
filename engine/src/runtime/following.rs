//! What a replica set does to a member's store: it applies the leader's commits, and may make
//! it the leader's.

use super::core::Core;
use super::shared::Requester;
use crate::error::{Error, Result};
use crate::format::Decoder;

impl Core {
    /// Applies encoded commits that the set has committed. Those that the store already holds
    /// are skipped, so after an error the same call can be made again.
    pub fn apply_commits(&self, commits: &[u8]) -> Result<()> {
        let mut rest = Decoder::new(commits);
        while !rest.is_empty() {
            let (applied, _) = self.execute(Requester::default(), |op| op.apply_commits(&mut rest));
            // The set has committed them already, so they may be shown at once.
            if let Some((round, _)) = self.log().close_round() {
                self.log().confirm(round);
            }
            applied?;
            self.wait_for_entries_to_be_stored();
        }
        Ok(())
    }

    /// Lets the store make commits of its own, after commit `sequence`.
    pub fn promote(&self, sequence: u64) -> Result<()> {
        let mut shared = self.shared.lock();
        if shared.volatile.sequence != sequence {
            return Err(Error::Internal("a new leader's store and log end with different commits"));
        }
        // This comes first, so that the result of the first write already waits for a round.
        self.log().start_rounds();
        shared.volatile.start_leading();
        // Empty polls are not replicated, so no consumer is known to have been idle until now.
        shared.state.idle_since = self.config.clock.now_ms();
        self.notifiers.housekeeper.notify();
        Ok(())
    }

    /// Forgets the damage that has been met so far. What is real is met again.
    pub fn forget_damage(&self) {
        self.services.blocks.set_has_met_damage(false);
        self.scrub.hold(false);
    }

    /// Whether a file was missing as the store opened, or a read has come upon a damaged block.
    pub fn has_met_damage(&self) -> bool {
        self.services.blocks.has_met_damage()
    }
}
