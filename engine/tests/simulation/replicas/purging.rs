//! Purges of the set. They drop and erase the log under every other fault, and must lose nothing.

use thalweg::replication::Unpurged;

use super::network::Ticks;
use super::set::Set;
use super::tally::Case;
use crate::Chance;

impl Set {
    /// Often the purge is left running, for the next faults to meet.
    pub fn purge(&mut self) {
        let ticks = self.random.pick(&[0, 10, 150]);
        // A purge is over so soon that chance alone seldom takes a member away from it.
        let absent = [self.leader(), Some(0), None, None][self.random.pick(&[0, 1, 2, 3])];
        if let Some(absent) = absent {
            self.network.lock().cut(|from, to| from == absent || to == absent);
        }
        self.purge_within(ticks);
    }

    /// The members that the purge has not covered, if it ends in time.
    pub fn purge_within(&mut self, ticks: Ticks) -> Option<Vec<Unpurged>> {
        let leader = self.leader()?;
        self.servers[leader].member.as_ref()?.begin_purge(self.ledger.shown());
        for _ in 0..ticks {
            self.tick();
            if let Some(outcome) = self.servers[leader].member.as_ref()?.purge_outcome() {
                self.tally.count(match &outcome {
                    Ok(unpurged) if unpurged.is_empty() => Case::Purged,
                    Ok(_) => Case::PurgeIncomplete,
                    Err(_) => Case::PurgeLostLeader,
                });
                return outcome.ok();
            }
        }
        None
    }
}
