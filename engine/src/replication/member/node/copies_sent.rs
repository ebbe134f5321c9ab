//! Counting the copies that a leader sends. No message ends a copy: its receiver just stops
//! needing one.

use std::collections::BTreeSet;

use super::Node;
use crate::replication::CopiesSent;

#[derive(Default)]
pub(super) struct CopyTally {
    pub sent: CopiesSent,
    /// The members that have been sent a part, and are not known to have the whole.
    receivers: BTreeSet<u64>,
}

impl Node {
    pub fn count_part_sent(&mut self, peer: u64, bytes: u64) {
        let CopyTally { sent, receivers } = &mut self.local.tally;
        sent.under_way += u64::from(receivers.insert(peer));
        sent.bytes += bytes;
    }

    pub fn count_finished_copies(&mut self) {
        let CopyTally { mut sent, receivers } = std::mem::take(&mut self.local.tally);
        let seats = self.other_seats().filter(|it| self.is_elected() && receivers.contains(&it.id));
        let mut unfinished = BTreeSet::new();
        sent.under_way = 0;
        for seat in seats {
            let needs_copy = self.needs_copy(seat);
            if needs_copy || self.greeting_of(seat).is_none() {
                sent.under_way += u64::from(needs_copy);
                unfinished.insert(seat.id);
            } else {
                sent.finished += 1;
            }
        }
        self.local.tally = CopyTally { sent, receivers: unfinished };
    }
}
