//! What a member keeps in memory of its log, which raft-rs reads as its `Storage`.
//!
//! Every entry has a small slot here, but only recent ones keep their data. raft-rs is called
//! under the member's lock, so nothing here reads a file.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use raft::eraftpb::{Entry, EntryType, HardState, Snapshot};
use raft::{GetEntriesContext, RaftState, Storage, StorageError};

use super::format::{Membership, Payload, Point};
use crate::format::{Decoded, Malformed};

/// The memory that a cached entry takes besides its data.
const ENTRY_BYTES: u64 = 192;
const UNWRITTEN: u64 = u64::MAX;

#[derive(Clone, Copy, Default)]
struct Slot {
    term: u64,
    /// The last commit in this entry or an earlier one.
    sequence: u64,
    /// The position of the batch that holds it.
    position: u64,
}

/// Where to read an entry.
#[derive(Debug, Clone, Copy)]
pub struct Stored {
    pub index: u64,
    pub term: u64,
    pub position: u64,
}

#[derive(Default)]
pub struct LogIndex {
    /// The last entry that has been dropped. It is 0 while the member is in no set.
    base_index: u64,
    base: Slot,
    slots: VecDeque<Slot>,
    /// The membership at the base, and each later one, by the entry from which it holds.
    memberships: Vec<(u64, Membership)>,
    /// The newest entries.
    cache: VecDeque<Entry>,
    cached_bytes: u64,
    /// The newest entry that is both committed and on this member's disk.
    pub settled: u64,
    pub initial_state: HardState,
    /// The last commit of each member's checkpoint, where its store is known to be the set's.
    pub checkpoints: BTreeMap<u64, u64>,
    /// Entries that have just been read from the files, for raft-rs to send.
    pub fetched: Vec<Entry>,
    /// The entries from which raft-rs wanted to send, and that were not in memory.
    pub wanted: RefCell<BTreeSet<u64>>,
}

impl LogIndex {
    pub fn base_index(&self) -> u64 {
        self.base_index
    }

    /// The last commit that the log no longer has.
    pub fn base_sequence(&self) -> u64 {
        self.base.sequence
    }

    pub fn last(&self) -> u64 {
        self.base_index + self.slots.len() as u64
    }

    fn slot(&self, index: u64) -> Option<&Slot> {
        match index.checked_sub(self.base_index)? {
            0 => Some(&self.base),
            after => self.slots.get(after as usize - 1),
        }
    }

    /// The last commit up to `index`, which must be the base or an entry.
    pub fn sequence(&self, index: u64) -> u64 {
        self.slot(index).unwrap_or(&self.base).sequence
    }

    pub fn stored(&self, index: u64) -> Option<Stored> {
        let slot =
            self.slot(index).filter(|it| index > self.base_index && it.position != UNWRITTEN);
        slot.map(|slot| Stored { index, term: slot.term, position: slot.position })
    }

    /// The last settled entry that a store holds in full if it holds commit `sequence`.
    pub fn last_within(&self, sequence: u64) -> u64 {
        let within = self.slots.partition_point(|it| it.sequence <= sequence);
        self.settled.min(self.base_index + within as u64)
    }

    /// The last entry that was written before `position`, or the base.
    pub fn last_before(&self, position: u64) -> u64 {
        self.base_index + self.slots.partition_point(|it| it.position < position) as u64
    }

    /// The membership that holds at `index`, and the entry from which it does.
    pub fn membership_at(&self, index: u64) -> Option<&(u64, Membership)> {
        self.memberships.iter().rfind(|(since, _)| *since <= index)
    }

    /// The membership in force. A change takes force when it is settled.
    pub fn membership(&self) -> Option<&Membership> {
        self.membership_at(self.settled).map(|(_, membership)| membership)
    }

    /// Where member `id` last had a seat, or is about to get one.
    pub fn address_of(&self, id: u64) -> Option<&str> {
        self.memberships.iter().rev().find_map(|(_, it)| Some(&*it.seat(id)?.address))
    }

    /// The first point of the log from which member `id` has had its seat without a break.
    pub fn seated_since(&self, id: u64) -> u64 {
        let settled = self.memberships.iter().rev().filter(|(since, _)| *since <= self.settled);
        let seated = settled.take_while(|(_, it)| it.seat(id).is_some());
        seated.last().map_or(self.settled, |(since, _)| self.base_index.max(*since))
    }

    pub fn point(&self, index: u64) -> Option<Point> {
        let (Slot { term, sequence, .. }, (_, membership)) =
            (*self.slot(index)?, self.membership_at(index)?);
        Some(Point { index, term, sequence, membership: membership.clone() })
    }

    /// The newest point from which member `id` could go on with the store that it has.
    pub fn point_for(&self, id: u64) -> Option<Point> {
        let checkpointed = *self.checkpoints.get(&id)?;
        let point = self.point(self.last_within(checkpointed))?;
        (point.sequence <= checkpointed && point.membership.seat(id).is_some()).then_some(point)
    }

    /// Drops every entry, and starts from `point`.
    pub fn reset(&mut self, point: &Point) {
        self.truncate(0);
        self.settled = point.index;
        self.set_base(point);
    }

    /// Drops the entries up to `point`, which must be settled.
    pub fn set_base(&mut self, point: &Point) {
        self.evict(point.index, u64::MAX);
        let dropped = point.index.saturating_sub(self.base_index);
        self.slots.drain(..self.slots.len().min(dropped as usize));
        self.base_index = point.index;
        self.base = Slot { term: point.term, sequence: point.sequence, position: 0 };
        self.memberships.retain(|(since, _)| *since > point.index);
        self.memberships.insert(0, (point.index, point.membership.clone()));
    }

    /// Drops the entries from `index` on.
    fn truncate(&mut self, index: u64) {
        self.slots.truncate(index.saturating_sub(self.base_index + 1) as usize);
        self.memberships.retain(|(since, _)| *since < index);
        while let Some(entry) = self.cache.pop_back_if(|it| it.index >= index) {
            self.cached_bytes -= weight(&entry);
        }
    }

    /// Adds an entry that is not yet written, in place of any from its index on.
    pub fn append(&mut self, entry: Entry) -> Decoded<()> {
        let unwritten = Stored { index: entry.index, term: entry.term, position: UNWRITTEN };
        self.append_slot(unwritten, Payload::of(&entry)?)?;
        self.cached_bytes += weight(&entry);
        self.cache.push_back(entry);
        Ok(())
    }

    pub fn append_slot(&mut self, stored: Stored, payload: Payload) -> Decoded<()> {
        let Stored { index, term, position } = stored;
        if !(self.base_index + 1..=self.last() + 1).contains(&index) || self.base_index == 0 {
            return Err(Malformed("the log's entries have a gap"));
        }
        self.truncate(index);
        let mut sequence = self.sequence(index - 1);
        match payload {
            Payload::Empty => {}
            Payload::Commits { last_sequence } => sequence = sequence.max(last_sequence),
            Payload::Membership(membership) => self.memberships.push((index, membership)),
        }
        self.slots.push_back(Slot { term, sequence, position });
        Ok(())
    }

    /// Records where an entry was written, unless another has replaced it since.
    pub fn set_position(&mut self, stored: Stored) {
        let at = stored.index.checked_sub(self.base_index + 1);
        if let Some(slot) = at.and_then(|at| self.slots.get_mut(at as usize))
            && slot.term == stored.term
        {
            slot.position = stored.position;
        }
    }

    /// Forgets the data of written entries: those up to `through`, and more while the cache
    /// holds over `max_bytes`.
    pub fn evict(&mut self, through: u64, max_bytes: u64) {
        while let Some(first) = self.cache.front()
            && (first.index <= through || self.cached_bytes > max_bytes)
            && self.stored(first.index).is_some()
        {
            self.cached_bytes -= weight(first);
            self.cache.pop_front();
        }
    }

    /// The entries from `low` and below `high`, if the first is in memory: that one, and more
    /// while they fit in `max_bytes`.
    pub fn cached(&self, low: u64, high: u64, max_bytes: u64) -> Option<Vec<Entry>> {
        let skipped = low.checked_sub(self.cache.front()?.index)? as usize;
        let entries = self.cache.range(skipped.min(self.cache.len())..);
        Some(take_within(entries, high, max_bytes))
    }

    /// The entry without its data. That is all raft-rs needs, unless it is sending it.
    fn outline(&self, index: u64) -> Entry {
        let changes = self.memberships.iter().any(|(since, _)| *since == index);
        Entry {
            index,
            term: self.slot(index).map_or(0, |it| it.term),
            entry_type: if changes { EntryType::EntryConfChange } else { EntryType::EntryNormal },
            ..Entry::default()
        }
    }
}

fn weight(entry: &Entry) -> u64 {
    entry.data.len() as u64 + ENTRY_BYTES
}

fn take_within<'a>(entries: impl Iterator<Item = &'a Entry>, high: u64, bytes: u64) -> Vec<Entry> {
    let mut total = 0;
    let fits = |entry: &&Entry| {
        let is_first = total == 0;
        total += weight(entry);
        entry.index < high && (is_first || total <= bytes)
    };
    entries.take_while(fits).cloned().collect()
}

impl Storage for LogIndex {
    fn initial_state(&self) -> raft::Result<RaftState> {
        let conf_state = self.membership().map(Membership::conf_state).unwrap_or_default();
        Ok(RaftState::new(self.initial_state.clone(), conf_state))
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        max_size: impl Into<Option<u64>>,
        context: GetEntriesContext,
    ) -> raft::Result<Vec<Entry>> {
        if low <= self.base_index {
            return Err(StorageError::Compacted.into());
        }
        // raft-rs can wait for entries only when it wants to send them.
        if !context.can_async() {
            return Ok((low..high).map(|index| self.outline(index)).collect());
        }
        let max_bytes = max_size.into().unwrap_or(u64::MAX);
        if self.fetched.first().is_some_and(|it| it.index == low) {
            return Ok(take_within(self.fetched.iter(), high, max_bytes));
        }
        self.cached(low, high, max_bytes).ok_or_else(|| {
            self.wanted.borrow_mut().insert(low);
            StorageError::LogTemporarilyUnavailable.into()
        })
    }

    fn term(&self, index: u64) -> raft::Result<u64> {
        match self.slot(index) {
            Some(slot) => Ok(slot.term),
            None if index < self.base_index => Err(StorageError::Compacted.into()),
            None => Err(StorageError::Unavailable.into()),
        }
    }

    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.base_index + 1)
    }

    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last())
    }

    /// There is no snapshot for a member until it has fetched a store that is new enough.
    fn snapshot(&self, _request_index: u64, to: u64) -> raft::Result<Snapshot> {
        let point = self.point_for(to).ok_or(StorageError::SnapshotTemporarilyUnavailable)?;
        Ok(point.to_snapshot())
    }
}
