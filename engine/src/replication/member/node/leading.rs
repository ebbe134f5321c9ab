//! Leading: turning the store's rounds into entries, confirming them, and giving way.

use std::collections::VecDeque;
use std::sync::Arc;

use raft::ProgressState;

use super::Node;
use crate::log::{CommitLog, Round};
use crate::replication::Refusal;
use crate::replication::member::format::{Seat, commits_context};
use crate::replication::member::limits::{
    BYTES_PER_TICK, ELECTION, MAX_ROUND_BYTES, STALLED_SET, Ticks,
};

const ROUNDS_IN_FLIGHT: usize = 4;
/// A smaller round waits for those in flight. It would cost each member a sync of its own,
/// which could as well be shared with the commits that arrive meanwhile.
const OVERLAPPING_ROUND_BYTES: u64 = 32 << 10;

/// The time in which this member's store takes writes: at most one term.
pub(super) struct Leadership {
    term: u64,
    log: Arc<CommitLog>,
    rounds: VecDeque<Pending>,
    /// How many rounds have been without commits. It names them, and a name is never reused.
    empty_rounds: u64,
    answered_empty_rounds: u64,
    /// When a round was last confirmed, or nothing was waiting.
    progress_at: Ticks,
}

/// A round that waits to be confirmed.
struct Pending {
    round: Round,
    bytes: u64,
    proof: Proof,
}

/// What will show that a majority still followed this member after the round closed.
enum Proof {
    /// The commitment of this entry.
    Entry(u64),
    /// The answers to the heartbeats that carry this number.
    Heartbeats(u64),
}

pub(super) struct Handover {
    pub to: u64,
    since: Ticks,
    has_asked: bool,
}

impl Leadership {
    pub fn new(term: u64, log: Arc<CommitLog>, now: Ticks) -> Self {
        let rounds = VecDeque::new();
        Self { term, log, rounds, empty_rounds: 0, answered_empty_rounds: 0, progress_at: now }
    }
}

/// When a round that no one waits for is closed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Urgency {
    /// Not yet, since more commits are likely to join it.
    IfAwaited,
    /// As soon as it may.
    Soon,
    /// Now, however many are in flight.
    Now,
}

impl Node {
    pub(super) fn lead(&mut self) {
        // This comes first. An entry that is committed in another term may be another leader's.
        if !self.is_elected() || self.leadership.as_ref().is_some_and(|it| it.term != self.term()) {
            self.end_leadership();
            self.handover = None;
            return;
        }
        self.confirm_rounds();
        let is_drained = self.leadership.as_ref().is_none_or(|it| it.rounds.is_empty());
        match &mut self.handover {
            None => self.propose(Urgency::IfAwaited),
            Some(handover) if is_drained && !handover.has_asked => {
                handover.has_asked = true;
                self.raw.transfer_leader(handover.to);
            }
            Some(_) => {}
        }
    }

    pub(super) fn term(&self) -> u64 {
        self.raw.raft.term
    }

    /// The store may hold commits that the set will never have, and nothing in memory can be
    /// undone. So it is closed, which ends every wait with an unknown outcome, and opened again
    /// from its checkpoint.
    pub(super) fn end_leadership(&mut self) {
        if let Some(ended) = self.leadership.take() {
            self.chores.close = Some(ended.log);
            self.withdraw_store();
        }
    }

    fn propose(&mut self, urgency: Urgency) {
        let Some(leadership) = &self.leadership else { return };
        let (open, in_flight) = (leadership.log.open_round(), leadership.rounds.len());
        let is_large = open.bytes >= OVERLAPPING_ROUND_BYTES;
        let is_wanted =
            open.is_awaited || is_large || (open.bytes > 0 && urgency != Urgency::IfAwaited);
        let is_its_turn =
            in_flight == 0 || (is_large && in_flight < ROUNDS_IN_FLIGHT) || urgency == Urgency::Now;
        if !(is_wanted && is_its_turn && self.admits(open.bytes)) {
            return;
        }
        let Some(leadership) = &mut self.leadership else { return };
        let Some((round, commits)) = leadership.log.close_round() else { return };
        let bytes = commits.len() as u64;
        let proof = if commits.is_empty() {
            leadership.empty_rounds += 1;
            self.raw.read_index(leadership.empty_rounds.to_le_bytes().to_vec());
            Proof::Heartbeats(leadership.empty_rounds)
        } else if bytes <= MAX_ROUND_BYTES
            && self.raw.propose(commits_context(round.end.sequence), commits).is_ok()
        {
            Proof::Entry(self.raw.raft.raft_log.last_index())
        } else {
            // Every later commit builds on these, so none of them may be proposed either.
            tracing::error!("giving up the leadership: the set cannot take {bytes} bytes at once");
            return self.step_down();
        };
        leadership.rounds.push_back(Pending { round, bytes, proof });
    }

    pub(super) fn note_heartbeats_answered(&mut self, context: &[u8]) {
        if let (Some(leadership), Ok(number)) = (&mut self.leadership, context.try_into()) {
            leadership.answered_empty_rounds = u64::from_le_bytes(number);
        }
    }

    fn confirm_rounds(&mut self) {
        let Some(leadership) = &mut self.leadership else { return };
        let (committed, answered) =
            (self.raw.raft.raft_log.committed, leadership.answered_empty_rounds);
        let is_proven = |it: &mut Pending| match it.proof {
            Proof::Entry(index) => index <= committed,
            Proof::Heartbeats(number) => number <= answered,
        };
        while let Some(proven) = leadership.rounds.pop_front_if(is_proven) {
            leadership.progress_at = self.now;
            self.chores.confirm = Some((leadership.log.clone(), proven.round));
        }
    }

    pub(super) fn tick_as_leader(&mut self) {
        if self.sound_store().is_none() {
            return self.resign();
        }
        if self.is_stalled() {
            tracing::warn!("giving up the leadership: no majority is writing the log");
            return self.step_down();
        }
        match &self.handover {
            Some(handover) if self.now - handover.since > ELECTION => {
                // Nothing was proposed meanwhile, so the open round still follows the log's end.
                self.raw.raft.abort_leader_transfer();
                self.handover = None;
            }
            Some(_) => {}
            None if !self.is_fit()
                && self.now >= self.next_handover
                && self.successor(None).is_some() =>
            {
                tracing::warn!(
                    "handing over the leadership: this member's disk or store is unwell"
                );
                let _ = self.transfer(None);
            }
            None => {
                self.propose(Urgency::Soon);
                self.reconcile_seats();
            }
        }
    }

    fn is_stalled(&mut self) -> bool {
        let Some(leadership) = &mut self.leadership else { return false };
        let open = leadership.log.open_round();
        if leadership.rounds.is_empty() && open.bytes == 0 && !open.is_awaited {
            leadership.progress_at = self.now;
        }
        let bytes = open.bytes + leadership.rounds.iter().map(|it| it.bytes).sum::<u64>();
        self.now - leadership.progress_at > STALLED_SET + bytes / BYTES_PER_TICK
    }

    /// Begins to hand the leadership to the member at `address`, or to the best there is.
    pub fn transfer(&mut self, address: Option<&str>) -> Result<(), Refusal> {
        if !self.is_elected() {
            return Err(Refusal::NotLeader);
        }
        if self.handover.is_some() {
            return Err(Refusal::Busy);
        }
        match address {
            Some(address) if address == self.address => return Ok(()),
            Some(address) if self.other_seats().all(|it| it.address != address) => {
                return Err(Refusal::NoSuchMember(address.to_owned()));
            }
            _ => {}
        }
        let to = self.successor(address).ok_or(Refusal::NoSuccessor)?;
        // raft-rs drops proposals during a transfer, so what has been done so far goes first.
        self.propose(Urgency::Now);
        self.handover = Some(Handover { to, since: self.now, has_asked: false });
        self.next_handover = self.now + STALLED_SET;
        Ok(())
    }

    /// The voter that could take over soonest.
    fn successor(&self, address: Option<&str>) -> Option<u64> {
        let is_eligible = |seat: &&Seat| {
            seat.votes()
                && address.is_none_or(|it| it == seat.address)
                && self.greeting_of(seat).is_some_and(|it| it.is_fit)
        };
        let rank = |seat: &Seat| {
            let progress = self.raw.raft.prs().get(seat.id)?;
            let heard_at = self.peers.get(&seat.address)?.heard_at;
            (progress.state == ProgressState::Replicate && progress.matched >= self.recent_commit)
                .then_some((progress.matched, heard_at, seat.id))
        };
        self.other_seats().filter(is_eligible).filter_map(rank).max().map(|(_, _, id)| id)
    }

    /// Steps down at once, and asks a successor not to wait for its election timeout.
    pub(super) fn resign(&mut self) {
        self.confirm_rounds();
        if let Some(successor) = self.successor(None) {
            self.raw.raft.send_timeout_now(successor);
        }
        self.step_down();
    }

    fn step_down(&mut self) {
        let term = self.term();
        self.raw.raft.become_follower(term, raft::INVALID_ID);
        self.end_leadership();
    }
}
