//! A leader's clients. Their answers are checked as the store gives them, and count as shown
//! only once their commits are done.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use rand::Rng;
use rand::seq::IteratorRandom;
use thalweg::{Attempt, Commit, Error, NewId, ReadFrom, Session, Subscription, Wait};

use super::ledger::Ledger;
use super::tally::{Case, Tally};
use crate::Chance;
use crate::execute::{Failure, Handles, Outcome, read_reply};
use crate::generate::every_key;
use crate::model::Model;
use crate::op::{Append, DATABASES, Fields, GroupOp, Key, Millis, Op, StreamOp};
use crate::process::Process;
use crate::reply::Reply;
use crate::values::ValueOp;

pub struct Clients {
    pub process: Process,
    /// What to do before anything random.
    pub retried: Option<Op>,
    /// Until every key has been read, the store may have damage that a trim would step over,
    /// with a result that no model can foresee.
    pub is_suspect: bool,
    /// A trim may search a block without live entries, where reading every key finds no damage.
    pub has_damaged_block: bool,
    replies: VecDeque<Unsent>,
    /// The same events twice: as a client gets them, and at once, with their commits.
    events: Subscription,
    raised: Subscription,
    raised_in: VecDeque<u64>,
}

/// A reply that waits for its commit.
struct Unsent {
    commit: Commit,
    /// The last commit that it can show.
    sequence: u64,
    /// Whether the leader had a successor when the operation began.
    is_stale: bool,
}

/// The reads that show all of `model`'s state, and that the free keys hold nothing.
pub fn every_read(model: &Model, has_values: bool) -> Vec<Op> {
    let streams = model.streams.keys().map(|key| Op::Stream(*key, StreamOp::Describe));
    let values = every_key().filter(|_| has_values).map(|key| Op::Value(key, ValueOp::Describe));
    DATABASES.map(Op::Keys).into_iter().chain(streams).chain(values).collect()
}

fn poll<T>(future: &mut (impl Future<Output = T> + Unpin)) -> Poll<T> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

pub fn expiry_times(model: &Model) -> Vec<Millis> {
    let streams = model.streams.values().map(|it| it.expires_at);
    streams.chain(model.values.values().map(|it| it.expires_at)).flatten().collect()
}

impl Clients {
    pub fn new(process: Process, retried: Option<Op>, is_suspect: bool) -> Self {
        let [events, raised] = [(); 2].map(|()| process.store.subscribe(usize::MAX));
        let (replies, raised_in) = Default::default();
        Self {
            process,
            retried,
            is_suspect,
            has_damaged_block: false,
            replies,
            events,
            raised,
            raised_in,
        }
    }

    fn next_operation(&mut self) -> Op {
        loop {
            let op = self.process.next_operation();
            if !(self.has_damaged_block && op.steps_over_damage()) {
                return op;
            }
        }
    }
}

/// One step of the clients of the leader of `term`.
pub struct Step<'a> {
    ledger: &'a mut Ledger,
    tally: &'a mut Tally,
    term: u64,
    clients: Clients,
}

impl<'a> Step<'a> {
    /// Runs `work`, unless the reign has ended.
    pub fn take(ledger: &'a mut Ledger, tally: &'a mut Tally, term: u64, work: fn(&mut Self)) {
        let Some(clients) = ledger.reign(term).clients.take() else { return };
        let mut step = Self { ledger, tally, term, clients };
        work(&mut step);
        step.ledger.reign(term).clients = Some(step.clients);
    }

    pub fn act(&mut self) {
        self.in_time(|step| match step.clients.process.world.random.random_range(0..100) {
            _ if step.clients.is_suspect => step.read_everything(),
            _ if let Some(op) = step.clients.retried.take() => {
                let is_duplicate = |reply: Reply| reply.items()[1] == true.into();
                let is_duplicate = step.run(&op).is_ok_and(is_duplicate);
                step.tally.count_if(Case::RetryFoundDuplicate, is_duplicate);
            }
            0..8 => step.transact(),
            8..12 => step.read_blocking(),
            12..20 => step.clients.process.keep_house(),
            20 => step.clients.process.step_clock(),
            _ => {
                let op = step.clients.next_operation();
                let _ = step.run(&op);
            }
        });
    }

    /// A new leader must have the whole state from its first moment.
    pub fn check(&mut self) {
        self.in_time(Self::read_everything);
    }

    /// Brings the model to the leader's time, and does `work`.
    fn in_time(&mut self, work: impl FnOnce(&mut Self)) {
        let expiries = expiry_times(&self.clients.process.model);
        self.clients.process.follow_clock();
        let before = self.clients.process.model.now;
        work(self);
        let process = &self.clients.process;
        let past = expiries.into_iter().filter(|at| *at < process.model.now.max(before));
        self.ledger.expired_by = past.map(|at| at + 1).fold(self.ledger.expired_by, u64::max);
        self.ledger.reign(self.term).exact.insert(process.sequence());
    }

    fn is_stale(&self) -> bool {
        self.ledger.newest().0 > self.term
    }

    fn await_reply(&mut self, session: &Session) {
        let (commit, sequence) = (session.commit(), self.clients.process.sequence());
        self.clients.replies.push_back(Unsent { commit, sequence, is_stale: self.is_stale() });
    }

    fn run(&mut self, op: &Op) -> Outcome {
        let process = &mut self.clients.process;
        let (before, session) = (process.sequence(), process.store.session());
        process.world.disk.machine().faults.spares_reads = op.steps_over_damage();
        let outcome = Handles::Deferred(&session).execute(op);
        process.compare(op, &outcome, false);
        process.committed(before);

        let (after, is_stale) = (process.sequence(), self.is_stale());
        let reign = self.ledger.reign(self.term);
        match op {
            Op::Group(_, _, GroupOp::Ack(_)) if after > before => reign.last_ack = after,
            Op::Stream(_, StreamOp::Append(Append { idempotency: Some(_), .. })) => {
                reign.last_idempotent = Some(op.clone());
            }
            _ => {}
        }
        let is_full = matches!(outcome, Err(Failure::Fault(Error::DiskFull)));
        self.tally.count_if(Case::WriteRefusedByFullDisk, is_full);
        self.tally
            .count_if(if after > before { Case::StaleWrite } else { Case::StaleRead }, is_stale);
        if !matches!(outcome, Err(Failure::Fault(_))) {
            self.await_reply(&session);
        }
        outcome
    }

    fn read_everything(&mut self) {
        let process = &self.clients.process;
        let reads = every_read(&process.model, process.world.mix.has_values());
        let (mut is_whole, mut is_damaged) = (true, false);
        for read in reads {
            if let Err(Failure::Fault(error) | Failure::Unread(error)) = self.run(&read) {
                (is_whole, is_damaged) = (false, is_damaged || matches!(error, Error::Damaged(_)));
            }
        }
        self.tally.count_if(Case::LeaderMetDamage, is_damaged);
        self.clients.is_suspect &= !is_whole;
    }

    fn transact(&mut self) {
        let process = &mut self.clients.process;
        let before = process.sequence();
        process.begin(true);
        if process.transaction.is_none() {
            return;
        }
        for _ in 0..process.world.random.random_range(1..6) {
            let op = self.clients.next_operation();
            self.clients.process.run_in_transaction(&op, true);
        }
        let process = &mut self.clients.process;
        let commit = process.transaction.as_ref().unwrap().0.commit();
        let (_, model) = process.transaction.take().unwrap();
        let sequence = process.sequence();
        if sequence > before {
            process.model = model;
            self.ledger.reign(self.term).last_transaction = sequence;
        }
        process.committed(before);
        self.clients.replies.push_back(Unsent { commit, sequence, is_stale: self.is_stale() });
    }

    /// A reader waits on a stream, and another client appends to it.
    fn read_blocking(&mut self) {
        let Process { model, world, store, .. } = &mut self.clients.process;
        let Some((&key, stream)) = model.streams.iter().choose(&mut world.random) else { return };
        let Key(database, name) = key;
        let (streams, session) = (vec![(name, ReadFrom::After(stream.last_id))], store.session());
        let attempt = Handles::Deferred(&session).database(database).read_or_wait(&streams, 1);
        let mut waiting = match attempt {
            Ok(Attempt::Waiting(waiting)) => waiting,
            Ok(Attempt::Ready(_)) => panic!("{key:?} has entries past its end"),
            Err(error) => return self.clients.process.excuse(&error),
        };
        let append = Append {
            fields: Fields { seed: world.random.random(), bytes: 20 },
            id: NewId::Auto,
            existing_only: true,
            trim: None,
            idempotency: world.random.one_in(2).then_some(("p", Some("6"))),
            appended_at: None,
        };
        let _ = self.run(&Op::Stream(key, StreamOp::Append(append)));
        if let Poll::Ready(served) = poll(&mut waiting) {
            let outcome = served.map_err(Failure::from).and_then(read_reply);
            if self.clients.process.compare(
                &Op::Read { database, streams, count: 1 },
                &outcome,
                false,
            ) {
                self.tally.count(Case::BlockedReadServed);
                self.await_reply(&session);
            }
        }
    }

    /// Sends the replies and the events whose commits are done.
    pub fn send(&mut self) {
        let Clients { replies, events, raised, raised_in, .. } = &mut self.clients;
        // Polling has the round proposed. Only the first and the last ask, so that some replies
        // are done without ever having asked.
        replies.back_mut().map(|it| poll(&mut it.commit));
        while let Some(Poll::Ready(outcome)) = replies.front_mut().map(|it| poll(&mut it.commit)) {
            let reply = replies.pop_front().unwrap();
            self.tally.count(if outcome.is_ok() { Case::Reply } else { Case::UnknownOutcome });
            if outcome.is_ok() {
                assert!(!reply.is_stale, "the leader of term {} answers after its end", self.term);
                self.ledger.show(self.term, reply.sequence);
                self.ledger.reign(self.term).answered = reply.sequence;
            }
        }
        assert!(!replies.iter().any(|it| it.commit.is_done()), "a reply has overtaken another");

        raised_in.extend(raised.take_uncommitted().into_iter().map(|(sequence, _)| sequence));
        while let Some(&sequence) = raised_in.front()
            && let Ok(Some(_)) = events.receive(Wait::No)
        {
            raised_in.pop_front();
            self.tally.count(Case::EventShown);
            self.ledger.show(self.term, sequence);
        }
    }

    /// A deposed leader leaves no client waiting.
    pub fn dismiss(&mut self) {
        self.send();
        assert!(self.clients.replies.is_empty(), "a deposed leader keeps a client waiting");
    }
}
