//! Dropping the start of the log ahead of time, when it is damaged or is to be purged.

use super::Node;
use crate::replication::member::format::Record;

impl Node {
    /// Lets go of the log up to and including `position`. It does nothing unless the store's
    /// checkpoint holds every entry so far, and says whether it did.
    ///
    /// The term and the vote go with every batch, so the member forgets nothing that it has
    /// promised. Another member that still needs those entries gets a copy instead.
    pub fn shed_log(&mut self, position: u64) -> bool {
        let Some(facts) = self.sound_store() else { return false };
        let index = self.index();
        let base = index.last_before(position + 1);
        let is_checkpointed = base <= index.last_within(facts.checkpointed);
        let Some(point) = index.point(base).filter(|_| is_checkpointed) else { return false };
        if base == index.last() {
            // No entry is left for recovery to start from, so it starts from this record.
            self.raw.mut_store().set_base(&point);
            self.writing.push(Record::Reset(point));
        } else if let Some(next) = index.stored(base + 1).filter(|it| it.index <= index.settled) {
            self.raw.mut_store().set_base(&point);
            self.writing.push(Record::Base(point));
            self.writing.next.releases = Some(next.position);
        } else {
            return false;
        }
        true
    }
}
