//! What has changed since the journals were last brought up to date.
//!
//! A checkpoint *drains* these changes: it turns them into journal records, a bounded number at
//! a time, while clients go on making more. An object that changes again is drained again. Its
//! records set absolute values, so the last one wins. Once nothing is left to drain, the
//! records describe the state exactly as of the latest commit.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;

use super::budget::Budget;
use super::group_writer::GroupWriter;
use super::object::Header;
use super::store::State;
use super::stream::Stream;

/// The list of dirty objects keeps room for this many once it is empty.
const KEPT_DIRTY: usize = 16 << 10;

#[derive(Debug, Default)]
pub(crate) struct Changes {
    /// The records that wait to be written to the journals, in the order they were made.
    pub records: Records,
    /// The objects with changes that are not yet records, in the order they first changed.
    pub dirty: VecDeque<u64>,
    /// The objects that have been removed.
    pub removed: Vec<u64>,
    /// The size of their stored blocks.
    pub removed_bytes: u64,
    /// The total cost of draining every change made so far, in [`Budget`] units. It only grows,
    /// so a checkpoint can tell how much work clients added between two of its turns.
    pub total_cost: u64,
    /// The size of the entries appended since the last cut, with their names and IDs. The log may
    /// hold them in far less, so its size does not tell what they cost to keep, replay or store.
    pub entry_bytes: u64,
    /// The same for those before the cut, until a checkpoint has stored them.
    pub cut_entry_bytes: u64,
    /// Whether retention by size waits for those entries to be compressed.
    pub is_urgent: bool,
    pub garbage: Garbage,
}

/// What has been removed and has yet to be dropped. Freeing a huge stream or value is slow, so a
/// checkpoint does it outside the state lock.
pub(crate) type Garbage = Vec<Box<dyn Send + Any>>;

/// Encoded effects, for each journal.
#[derive(Debug, Default)]
pub(crate) struct Records {
    pub catalog: Vec<u8>,
    pub pel: Vec<u8>,
    pub values: Vec<u8>,
}

impl Changes {
    #[inline]
    pub fn unstored_entry_bytes(&self) -> u64 {
        self.entry_bytes + self.cut_entry_bytes
    }

    pub fn record_bytes(&self) -> u64 {
        let Records { catalog, pel, values } = &self.records;
        (catalog.len() + pel.len() + values.len()) as u64
    }

    #[inline]
    pub(super) fn mark_dirty(&mut self, header: &mut Header) {
        if !mem::replace(&mut header.is_dirty, true) {
            self.dirty.push_back(header.number);
            self.total_cost += Budget::OBJECT;
        }
    }
}

impl State {
    pub fn has_changes(&self) -> bool {
        self.changes.record_bytes() > 0
            || !(self.changes.dirty.is_empty() && self.files.dead_segments.is_empty())
    }

    /// Discards everything that waits for a checkpoint, except the list of dirty objects. Use
    /// it on a state that was just read from the journals, or that no checkpoint will write.
    pub fn forget_records(&mut self) {
        let dirty = mem::take(&mut self.changes.dirty);
        self.changes = Changes { dirty, ..Changes::default() };
        self.files.dead_segments.clear();
    }

    /// Turns changes into journal records within `budget`, and returns whether none is left.
    ///
    /// `drained` is called with each stream that has become clean. The records do not say where
    /// the stream's new entries are stored: the checkpoint adds that once it has written them.
    pub fn drain_changes(&mut self, budget: &mut Budget, mut drained: impl FnMut(&Stream)) -> bool {
        if !self.discard_cleared(budget) {
            return false;
        }
        let Changes { records, dirty, .. } = &mut self.changes;
        while let Some(&number) = dirty.front() {
            if budget.is_spent() {
                return false;
            }
            if let Some(stream) = self.objects.stream_mut(number) {
                let start = records.catalog.len();
                let is_clean = stream.drain_changes(records, budget);
                if let Some(copy) = &mut self.catalog_copy {
                    copy.follow_records(number, &records.catalog[start..]);
                }
                if !is_clean {
                    return false;
                }
                stream.recount(&mut self.totals);
                drained(stream);
            }
            budget.spend(Budget::OBJECT);
            dirty.pop_front();
        }
        dirty.shrink_to(KEPT_DIRTY);
        true
    }
}

impl Stream {
    pub fn is_dirty(&self) -> bool {
        self.header.is_dirty
    }

    fn drain_changes(&mut self, records: &mut Records, budget: &mut Budget) -> bool {
        let stream = self.number();
        self.encode_counters(&mut records.catalog);
        if let Some(changes) = &mut self.changes {
            let count = budget.spend_on(changes.tombstoned.len(), Budget::RECORD);
            let mut tombstoned = changes.tombstoned.split_off(changes.tombstoned.len() - count);
            tombstoned.sort_unstable();
            self.deleted.tombstones().encode_runs_at(stream, &tombstoned, &mut records.catalog);

            while let Some(name) = changes.groups.last().filter(|_| !budget.is_spent()) {
                if let Some(group) = self.groups.get_mut(name) {
                    let drained = group.drain_changes(budget);
                    GroupWriter::new(stream, name, group, &mut records.pel).changes(&drained);
                    let bytes = 32 * (1 + group.consumer_count())
                        + 4 * group.rows.len() as u64
                        + group.redriven_bytes();
                    self.group_bytes += bytes;
                    self.group_bytes -= mem::replace(&mut group.counted_bytes, bytes);
                    if group.is_dirty {
                        return false;
                    }
                }
                budget.spend(Budget::RECORD);
                changes.groups.pop();
            }
            if !(changes.tombstoned.is_empty() && changes.groups.is_empty()) {
                return false;
            }
        }
        // The checkpoint is about to write the last block, so later appends must start a new
        // one.
        self.extents.close();
        (self.changes, self.header.is_dirty) = (None, false);
        true
    }
}
