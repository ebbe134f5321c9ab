//! Deliveries and claims that a mirror's source has made.

use super::membership::delivery_bytes;
use super::pending::MAX_DELIVERIES;
use super::progress::{NewEntries, entries_read_after};
use crate::format::{Effect, Notice, PendingRemoval};
use crate::ops::exec::{GroupKey, Op, Step};
use crate::types::mirror::Claim;

impl Op<'_> {
    pub fn replay_claim(&mut self, key: GroupKey, claim: &Claim) -> Step<()> {
        let Claim { id, ref consumer, time, deliveries, cursor, .. } = *claim;
        let (stream, group) = (key.stream, &**key.name);
        let ordinal = self.reader.locate(&self.state[stream], id)?;
        self.admit_delivery(key, consumer, 2, delivery_bytes(key, consumer, 2))?;

        if cursor > self.group(key).cursor {
            let is_read = claim.counts_read && cursor == id && deliveries == 1;
            let entries_read = match ordinal.filter(|_| is_read) {
                Some(first_ordinal) => {
                    let new = NewEntries { count: 1, first_ordinal, first_id: id, last_id: id };
                    entries_read_after(&self.state[stream], self.group(key), new)
                }
                None => self.group(key).entries_read,
            };
            let mut tally = self.tally_at(stream, group, cursor)?;
            tally.delivered += u64::from(cursor == id && deliveries == 1);
            self.put_group(stream, group, cursor, entries_read, tally)?;
        }
        self.count_changes(1);
        let ids = [id];
        let ids = ids.as_slice().into();
        if ordinal.is_some() || claim.keeps_dangling {
            self.touch_consumer(key, consumer, true)?;
            self.put_pending(key, Some(consumer), time, deliveries.min(MAX_DELIVERIES), id)?;
            self.emit_notice(stream, Notice::Claimed { group, consumer, ids })
        } else if self.group(key).rows.get(&id).is_some() {
            self.emit(Effect::RemovePending { stream, group, ids, cause: PendingRemoval::Dropped })
        } else {
            Ok(())
        }
    }
}
