//! What each leader has done, and how much of that anyone has been shown.
//!
//! A leader's store runs its operations in one order, and the model checks their answers in that
//! order. The set is then linearizable if each leader starts from a state of the last that holds
//! all that was shown, and none answers an operation that began after it had a successor.

use std::collections::{BTreeMap, BTreeSet};

use super::clients::Clients;
use super::tally::{Case, Tally};
use crate::history::History;
use crate::model::Model;
use crate::op::{Millis, Op};

/// The time in which one store takes writes.
pub struct Reign {
    pub server: usize,
    /// The last commit that it started from.
    pub start: u64,
    /// Its newest commit that a client or a follower has shown.
    shown: u64,
    /// The newest that a reply has shown.
    pub answered: u64,
    /// The commits at which the model is exact: those with which a client's step ended.
    pub exact: BTreeSet<u64>,
    /// Its last acknowledgement of an entry, its last transaction, and its last idempotent append.
    pub last_ack: u64,
    pub last_transaction: u64,
    pub last_idempotent: Option<Op>,
    /// Until the reign ends, they have its history.
    pub clients: Option<Clients>,
    history: History,
}

impl Reign {
    pub fn new(server: usize, start: u64, model: Model) -> Self {
        Self {
            server,
            start,
            shown: start,
            answered: start,
            exact: BTreeSet::from([start]),
            last_ack: 0,
            last_transaction: 0,
            last_idempotent: None,
            clients: None,
            history: History::new(start, model),
        }
    }

    pub fn history(&self) -> &History {
        self.clients.as_ref().map_or(&self.history, |it| &it.process.world.history)
    }

    pub fn end(&mut self) {
        if let Some(clients) = self.clients.take() {
            self.history = clients.process.end().history;
        }
    }
}

pub struct Ledger {
    /// By term. The store that the set was founded on has term 0.
    pub reigns: BTreeMap<u64, Reign>,
    /// The model drops a key when its time is up, and the store some commits later. By a clock
    /// that is before this time, the two could rightly differ.
    pub expired_by: Millis,
}

impl Ledger {
    pub fn new() -> Self {
        Self { reigns: BTreeMap::from([(0, Reign::new(0, 0, Model::default()))]), expired_by: 0 }
    }

    pub fn newest(&self) -> (u64, &Reign) {
        self.reigns.last_key_value().map(|(term, reign)| (*term, reign)).unwrap()
    }

    pub fn reign(&mut self, term: u64) -> &mut Reign {
        self.reigns.get_mut(&term).unwrap()
    }

    pub fn shown(&self) -> u64 {
        self.newest().1.shown
    }

    /// Checks where the leader of `term` starts. Returns the state there, and the append that
    /// its predecessor's client would retry.
    pub fn succeed(
        &mut self,
        term: u64,
        server: usize,
        start: u64,
        tally: &mut Tally,
    ) -> (Model, Option<Op>) {
        assert!(!self.reigns.contains_key(&term), "term {term} has two leaders");
        let (&before, last) = self.reigns.range(..term).next_back().unwrap();
        let (shown, end) = (last.shown, last.history().last());
        assert!(start >= shown, "commit {shown} was shown, but term {term} starts from {start}");
        assert!(start <= end, "term {term} starts from commit {start}, but the last was {end}");

        let is_unanswered = |commit| (last.answered + 1..=start).contains(&commit);
        tally.count_if(Case::Failover, before > 0);
        tally.count_if(Case::Rollback, start < end);
        tally.count_if(Case::RollbackByTheSameMember, start < end && server == last.server);
        tally.count_if(Case::AckRolledBack, start < last.last_ack);
        tally.count_if(Case::TransactionRolledBack, start < last.last_transaction);
        tally.count_if(Case::UnansweredCommitKept, is_unanswered(start));
        tally.count_if(Case::UnansweredTransactionKept, is_unanswered(last.last_transaction));
        let (model, retried) = (last.history().at(start), last.last_idempotent.clone());
        self.reigns.insert(term, Reign::new(server, start, model.clone()));
        (model, retried)
    }

    /// Takes note that commit `sequence` of `term` has been shown, and so may never be undone.
    pub fn show(&mut self, term: u64, sequence: u64) {
        if let Some((next, Reign { start, .. })) = self.reigns.range(term + 1..).next() {
            assert!(sequence <= *start, "commit {sequence} is shown, but term {next} undid it");
        }
        let reign = self.reign(term);
        reign.shown = reign.shown.max(sequence);
    }

    /// Takes note that a follower's store holds commit `sequence`, and returns the term that
    /// made it.
    pub fn follow(&mut self, sequence: u64) -> u64 {
        let maker = self.reigns.iter().rfind(|(term, it)| it.start < sequence || **term == 0);
        let (&term, reign) = maker.unwrap();
        assert!(sequence <= reign.history().last(), "a follower has undone commit {sequence}");
        self.show(term, sequence);
        term
    }
}
