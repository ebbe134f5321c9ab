//! The member's own store, as the node sees it, and the work that follows for its keeper.
//!
//! The store holds only committed data, unless this member leads. So it may be ahead of the log,
//! as after a copy has been installed, and the entries that it already holds are skipped. It must
//! never be behind the log's base.

use std::sync::Arc;

use raft::eraftpb::Entry;

use super::copies_sent::CopyTally;
use super::leading::Leadership;
use super::{Letter, Node};
use crate::api::Store;
use crate::format::StoreId;
use crate::log::CommitLog;
use crate::replication::CopyProgress;
use crate::replication::member::format::{Offer, Seat};
use crate::replication::member::log_index::Stored;

/// The most entries that are read from the log's files for one task.
const READ_ENTRIES: usize = 1024;

#[derive(Default)]
pub(super) struct LocalStore {
    /// What the host may use. It is `None` while the store is being opened again.
    pub handle: Option<Store>,
    pub generation: u64,
    /// `None` if the store cannot be used, and an empty one stands in for it.
    pub facts: Option<StoreFacts>,
    pub copy: Option<CopyProgress>,
    pub copies_installed: u64,
    pub tally: CopyTally,
}

#[derive(Debug, Clone, Copy)]
pub struct StoreFacts {
    pub id: StoreId,
    /// The set from which this run has copied it, or 0.
    pub copied_from: u64,
    pub holds_data: bool,
    /// The last commit that it has applied. It is not kept up while the member leads.
    pub sequence: u64,
    /// The last commit that it holds on disk.
    pub checkpointed: u64,
    /// Whether some of its entries are damaged.
    pub is_blemished: bool,
    /// Present if it opened with files missing, until it has applied this commit. A full disk
    /// makes a store unlink files that its checkpoint refers to, once the log has the trims that
    /// emptied them. Until those are applied again it cannot be read, and yet is not damaged.
    pub lacks_files_until: Option<u64>,
    /// Whether its disk is full, or its checkpoints fail.
    pub is_strained: bool,
}

pub enum StoreTask {
    Reopen,
    /// Apply these entries to the store.
    Apply(Entries),
    /// Let the store take writes in `term`, after commit `sequence`.
    Promote {
        term: u64,
        sequence: u64,
    },
    /// Read these entries for a member that is behind.
    Fetch(Vec<Stored>),
    Read(Letter),
}

pub enum Entries {
    Cached(Vec<Entry>),
    Stored(Vec<Stored>),
}

/// A member that cannot go on from the log alone.
pub struct CopyNeed {
    pub peer: u64,
    /// The copy must hold this commit, or the log will not reach back to it.
    pub least_sequence: u64,
}

impl Node {
    /// The set whose data the store holds, or 0.
    pub(super) fn store_set(&self) -> u64 {
        let Some(facts) = self.local.facts else { return 0 };
        let index = self.index();
        match index.membership() {
            Some(it) if it.store == facts.id && facts.checkpointed >= index.base_sequence() => {
                it.set
            }
            Some(_) => 0,
            // A backup of the set has the right ID too, but may have been written to since.
            None => facts.copied_from,
        }
    }

    /// The store's facts, if the log's entries can be applied to it.
    pub(super) fn sound_store(&self) -> Option<StoreFacts> {
        self.local.facts.filter(|_| self.set() != 0 && self.store_set() == self.set())
    }

    pub(super) fn is_readable(&self) -> bool {
        self.sound_store().is_some_and(|it| it.lacks_files_until.is_none())
    }

    /// The last commit in the log, whether or not the set has committed it.
    pub fn last_logged_commit(&self) -> u64 {
        self.index().sequence(self.index().last())
    }

    /// Whether this member would make a good leader.
    pub(super) fn is_fit(&self) -> bool {
        self.sound_store().is_some_and(|it| !it.is_blemished && !it.is_strained)
            && !self.is_disk_hung()
            && self.unapplied_bytes() <= self.limits.unwritten
    }

    pub(super) fn applied_index(&self) -> u64 {
        match self.sound_store() {
            Some(_) if self.leadership.is_some() => self.index().settled,
            Some(facts) => self.index().last_within(facts.sequence),
            None => self.index().base_index(),
        }
    }

    /// The size of the entries that are committed, and not in the store.
    pub(super) fn unapplied_bytes(&self) -> u64 {
        let position = |index| self.index().stored(index).map(|it| it.position);
        let span = position(self.applied_index() + 1).zip(position(self.index().settled));
        span.map_or(0, |(first, last)| last.saturating_sub(first))
    }

    pub fn store(&self) -> (u64, Option<Store>) {
        (self.local.generation, self.local.handle.clone())
    }

    /// Takes the store from the host, so that its keeper opens it again.
    pub fn withdraw_store(&mut self) {
        // The keeper has a handle too, so dropping this one does not close the store here.
        self.local.handle = None;
        self.local.generation += 1;
    }

    pub fn set_store(&mut self, store: Store, facts: Option<StoreFacts>) {
        (self.local.handle, self.local.facts) = (Some(store), facts);
        self.local.generation += 1;
        self.greet_all();
    }

    pub fn set_store_facts(&mut self, facts: StoreFacts) {
        self.local.facts = Some(facts);
    }

    /// Takes note of the copy that is on its way, and of its last commit.
    pub fn set_copy(&mut self, copy: Option<(CopyProgress, u64)>) {
        self.local.copy = copy.map(|(progress, _)| progress);
        if let Some((_, sequence)) = copy {
            // A store that is damaged but usable goes on, and would let the log move past the copy.
            self.hold_log(self.id(), sequence, true);
        }
    }

    pub(super) fn has_store_task(&self) -> bool {
        self.local.handle.is_none()
            || !self.letters.is_empty()
            || !self.index().wanted.borrow().is_empty()
            || self.next_to_apply().is_some()
            || self.is_due_for_promotion()
    }

    /// `may_apply` is false while the store's disk is full.
    pub fn take_store_task(&mut self, may_apply: bool) -> Option<StoreTask> {
        if self.local.handle.is_none() {
            return Some(StoreTask::Reopen);
        }
        if self.is_due_for_promotion() {
            let sequence = self.last_logged_commit();
            return Some(StoreTask::Promote { term: self.term(), sequence });
        }
        if let Some(letter) = self.letters.pop_front() {
            return Some(StoreTask::Read(letter));
        }
        let index = self.index();
        let places = |low, last| {
            Vec::from_iter((low..=last).map_while(|it| index.stored(it)).take(READ_ENTRIES))
        };
        let is_needed = |low: &u64| {
            let mut members = self.raw.raft.prs().iter();
            members.any(|(id, it)| it.next_idx == *low && !self.is_in_transit(*id, *low))
        };
        if let Some(low) =
            std::iter::from_fn(|| index.wanted.borrow_mut().pop_first()).find(is_needed)
        {
            return Some(StoreTask::Fetch(places(low, index.last())));
        }
        let low = self.next_to_apply().filter(|_| may_apply)?;
        let cached = index.cached(low, index.settled + 1, self.limits.message);
        let stored = || Entries::Stored(places(low, index.settled));
        Some(StoreTask::Apply(cached.map_or_else(stored, Entries::Cached)))
    }

    fn next_to_apply(&self) -> Option<u64> {
        let next = self.sound_store().map(|_| self.applied_index() + 1);
        next.filter(|next| *next <= self.index().settled)
    }

    /// A new leader's log may end with entries of earlier terms. They are committed along with
    /// its own first entry, and until they are applied its store is not the newest state.
    fn is_due_for_promotion(&self) -> bool {
        self.is_elected()
            && self.leadership.is_none()
            && self.raw.raft.apply_to_current_term()
            && self.sound_store().is_some()
            && self.next_to_apply().is_none()
    }

    /// Takes note that the store, whose log this is, has been promoted for `term`.
    pub fn begin_leadership(&mut self, term: u64, log: Arc<CommitLog>) {
        // If the term has ended meanwhile, `lead` ends this before anything is proposed.
        self.leadership = Some(Leadership::new(term, log, self.now));
    }

    /// Sends entries that have been read from the files to the members that wait for them.
    pub fn send_fetched(&mut self, entries: Vec<Entry>) {
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return };
        if !self.is_elected() || !self.raw.raft.raft_log.match_term(last.index, last.term) {
            return;
        }
        let waiting = self.raw.raft.prs().iter().filter(|(_, it)| it.next_idx == first.index);
        let waiting = Vec::from_iter(waiting.map(|(id, _)| *id).filter(|id| *id != self.id()));
        self.raw.mut_store().fetched = entries;
        waiting.into_iter().for_each(|id| self.raw.raft.send_append(id));
        self.raw.mut_store().fetched = Vec::new();
    }

    /// Whether the log still has this entry at this place.
    pub fn still_stores(&self, place: Stored) -> bool {
        self.index().stored(place.index).is_some_and(|it| it.position == place.position)
    }

    /// The term and the set, and the members that need a copy from this one.
    pub fn copy_needs(&self) -> (u64, u64, Vec<CopyNeed>) {
        let index = self.index();
        let offers = self.is_elected() && !self.is_purging_store();
        let needy = self.other_seats().filter(|it| offers && self.needs_copy(it));
        let need = |seat: &Seat| CopyNeed {
            peer: seat.id,
            least_sequence: index.sequence(index.seated_since(seat.id)),
        };
        (self.term(), self.set(), needy.map(need).collect())
    }

    pub(super) fn needs_copy(&self, seat: &Seat) -> bool {
        let Some(greeting) = self.greeting_of(seat) else { return false };
        let progress = self.raw.raft.prs().get(seat.id).filter(|_| self.is_elected());
        let is_too_far_behind = progress.is_some_and(|it| it.next_idx <= self.index().base_index())
            && self.index().point_for(seat.id).is_none();
        greeting.store_set != self.set() || greeting.is_blemished || is_too_far_behind
    }

    /// Whether this member has use for the copy that `peer` offers.
    pub fn wants_copy(&self, peer: u64, offer: &Offer) -> bool {
        let is_lacking = self.store_set() != offer.set
            || self
                .local
                .facts
                .is_none_or(|it| it.is_blemished || it.checkpointed < offer.least_sequence);
        is_lacking && (peer, offer.term) == (self.raw.raft.leader_id, self.term())
    }

    /// Whether the log reaches back to a store that holds commit `sequence`.
    pub fn reaches_back_to(&self, sequence: u64) -> bool {
        self.index().base_sequence() <= sequence
    }

    /// Withdraws the store for a copy that holds commit `sequence`, unless this member is
    /// elected or its log has moved on. Returns whether the old files must be kept.
    pub fn begin_install(&mut self, set: u64, sequence: u64) -> Option<bool> {
        if self.is_elected() || !self.reaches_back_to(sequence) {
            return None;
        }
        let is_foreign = self.store_set() != set;
        let is_precious = |it: StoreFacts| it.is_blemished || (is_foreign && it.holds_data);
        let keeps_old = self.local.facts.take().is_none_or(is_precious);
        self.local.copies_installed += 1;
        self.withdraw_store();
        Some(keeps_old)
    }
}
