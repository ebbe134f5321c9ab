//! The records that wait to be written to the log, and the messages that wait for them.

use std::mem;
use std::ops::Range;
use std::time::Duration;

use raft::eraftpb::{HardState, Message};

use super::Node;
use crate::replication::member::format::Record;
use crate::replication::member::limits::{BYTES_PER_TICK, HUNG_DISK, Ticks};
use crate::replication::member::log_index::Stored;
use crate::types::Timing;

/// The records of one write and one sync.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    bytes: u64,
    changes_vote: bool,
    /// Whether to write the state although nothing depends on it.
    is_marker: bool,
    /// The last of raft-rs's `Ready`s that it covers.
    ready: u64,
    messages: Vec<Message>,
    /// Once it is synced, the log before this position can be released.
    pub(super) releases: Option<u64>,
}

impl Batch {
    fn needs_write(&self) -> bool {
        !self.records.is_empty() || self.changes_vote || self.is_marker
    }
}

/// The write that is under way.
#[derive(Clone, Copy)]
struct Running {
    since: Ticks,
    bytes: u64,
    changes_vote: bool,
}

#[derive(Default)]
pub(super) struct Writing {
    pub next: Batch,
    running: Option<Running>,
    /// The state that raft-rs last reported.
    state: HardState,
    /// Whether the last batch held a promise, or the commit index has moved since.
    wants_marker: bool,
    written_at: Ticks,
    pub syncs: Timing,
    /// The position at which the written records end.
    pub end: u64,
    /// The position at which the log's files are full, and their size.
    pub limit: u64,
    pub capacity: u64,
    /// The size of the largest batch that has been turned away for want of room.
    pub wanted_room: u64,
    /// The disk's free space when the log last had to grow.
    pub free_bytes: u64,
    /// Whether the disk has no space for another file.
    pub is_cramped: bool,
    /// The position before which the log is no longer needed.
    pub releasable: u64,
}

impl Writing {
    pub fn new(state: HardState, end: u64) -> Self {
        Self { state, end, free_bytes: u64::MAX, ..Self::default() }
    }

    pub fn push(&mut self, record: Record) {
        self.next.bytes += match &record {
            Record::Entry(entry) => (entry.data.len() + entry.context.len()) as u64 + 32,
            _ => 0,
        };
        self.next.records.push(record);
    }

    pub fn note_ready(&mut self, number: u64, state: Option<&HardState>) {
        self.next.ready = number;
        if let Some(state) = state {
            self.next.changes_vote |=
                (state.term, state.vote) != (self.state.term, self.state.vote);
            self.wants_marker = true;
            self.state = state.clone();
        }
    }

    pub fn hold(&mut self, message: Message) {
        self.next.messages.push(message);
    }

    pub fn is_vote_unsynced(&self) -> bool {
        self.next.changes_vote || self.running.is_some_and(|it| it.changes_vote)
    }

    pub fn has_work(&self) -> bool {
        self.running.is_none() && self.next.needs_write()
    }

    pub fn unwritten_bytes(&self) -> u64 {
        self.next.bytes + self.running.map_or(0, |it| it.bytes)
    }

    pub fn running_since(&self) -> Option<Ticks> {
        self.running.map(|it| it.since)
    }
}

impl Node {
    /// Takes what waits to be written. The caller must pass it to [`Self::finish_batch`].
    pub fn take_batch(&mut self) -> Option<Batch> {
        let writing = &mut self.writing;
        if !writing.has_work() {
            return None;
        }
        let mut batch = mem::take(&mut writing.next);
        let Batch { bytes, changes_vote, .. } = batch;
        writing.running = Some(Running { since: self.now, bytes, changes_vote });
        writing.wants_marker = !batch.records.is_empty() || changes_vote;
        // The commit index goes with every batch. A member that has logged a change of membership
        // thus knows that the one before is committed, and after a restart is never two behind.
        batch.records.push(Record::State(writing.state.clone()));
        Some(batch)
    }

    /// Takes note that `batch` has been written at `positions`, and synced.
    pub fn finish_batch(&mut self, batch: Batch, positions: Range<u64>, took: Duration) {
        let writing = &mut self.writing;
        (writing.running, writing.end, writing.written_at) = (None, positions.end, self.now);
        writing.syncs.record(took);
        let position = positions.start;
        let mut releases = batch.releases;
        for record in &batch.records {
            match record {
                Record::Entry(entry) => {
                    let stored = Stored { index: entry.index, term: entry.term, position };
                    self.raw.mut_store().set_position(stored);
                }
                Record::Reset(_) => releases = Some(position),
                Record::State(_) | Record::Base(_) => {}
            }
        }
        if let Some(position) = releases {
            self.writing.releasable = position;
        }
        self.chores.wake_log_keeper |= releases.is_some() || self.log_should_grow();
        self.acknowledge(batch);
    }

    /// Lets messages go that only waited for earlier batches. Says whether it did anything.
    pub(super) fn finish_batch_without_records(&mut self) -> bool {
        let Writing { next, running, .. } = &mut self.writing;
        let is_due = running.is_none() && !next.needs_write() && next.ready > 0;
        if is_due {
            let batch = mem::take(next);
            self.acknowledge(batch);
        }
        is_due
    }

    fn acknowledge(&mut self, batch: Batch) {
        self.raw.on_persist_ready(batch.ready);
        // raft-rs hands over no entries for a snapshot, so it must be told of that progress.
        let (log, base) = (&self.raw.raft.raft_log, self.index().base_index());
        if log.applied < base && base <= log.persisted {
            self.raw.advance_apply_to(base);
        }
        batch.messages.into_iter().for_each(|message| self.send_raft(message));
    }

    /// Follows the last batch with one more, once the log has gone quiet.
    ///
    /// Recovery can tell damage from a torn write only where a later frame says that the place
    /// was synced. Without a marker, a bit that flipped in the last batch would make the member
    /// forget it in silence.
    pub(super) fn mark_if_idle(&mut self) {
        let writing = &mut self.writing;
        let is_idle = writing.running.is_none() && writing.written_at + 1 < self.now;
        writing.next.is_marker |= writing.wants_marker && is_idle;
    }

    pub(super) fn is_disk_hung(&self) -> bool {
        let is_late = |it: Running| self.now - it.since > HUNG_DISK + it.bytes / BYTES_PER_TICK;
        self.writing.running.is_some_and(is_late)
    }
}
