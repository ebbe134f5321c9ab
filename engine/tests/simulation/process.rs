//! An open store beside its model: each operation runs on both, and they must agree.

use thalweg::{Error, Fsync, Session, Settings, Store};

use crate::disk::Phase;
use crate::execute::{Failure, Handles, Outcome};
use crate::generate::{KEYS, every_key};
use crate::model::{Context, Model};
use crate::op::{DATABASES, Key, Millis, Op, StreamOp};
use crate::policies::Feed;
use crate::readers::Readers;
use crate::reply::{Answer, Reply};
use crate::values::ValueOp;
use crate::world::{World, trace};

/// Housekeeping works in whole seconds, so a key may be remembered this much too long.
const FORGETTING_SLACK: Millis = 2000;

pub struct Process {
    pub world: World,
    pub store: Store,
    pub settings: Settings,
    /// The state as of the last commit.
    pub model: Model,
    /// The session of the open transaction, and the state as that sees it.
    pub transaction: Option<(Session, Model)>,
    pub sessions: [Session; 3],
    pub readers: Readers,
    pub feed: Feed,
    /// Whether the store may yet spend a commit on removing an expired key.
    pub owes_expiry: bool,
    /// Whether the values took too much memory before the last operation.
    pub was_over_memory_limit: bool,
    /// Set once the store has said that it has stopped.
    has_failed: bool,
    /// Set once a panic has stopped the store.
    pub has_panicked: bool,
}

impl Process {
    /// Checks a store that has just been opened against the history.
    pub fn recover(world: World, store: Store) -> Self {
        let mut process = Self::take_over(world, store);
        process.check_everything();
        process
    }

    /// Goes on from the state that the history has for the store's last commit.
    pub fn take_over(world: World, store: Store) -> Self {
        let (sessions, opened_at) = (std::array::from_fn(|_| store.session()), store.last_commit());
        trace!(world, "recovered up to commit {opened_at}");
        let mut process = Self {
            model: world.history.recovered(opened_at),
            settings: store.settings(),
            transaction: None,
            readers: Readers::default(),
            feed: Feed::default(),
            owes_expiry: false,
            was_over_memory_limit: false,
            has_failed: false,
            has_panicked: false,
            world,
            store,
            sessions,
        };
        process.follow_forgetting(false);
        process.model.clock_lead = 0;
        process.model.set_time(process.world.clock.now());
        if process.world.mix.has_policies {
            process.feed.subscription = Some(process.store.subscribe(usize::MAX));
            process.forget_held_letters();
        }
        process.model.restart_idle_times();
        // What has been recovered can be read, so from now on no power cut may lose it.
        process.world.history.restart(opened_at, process.model.clone());
        process
    }

    /// Drops the store, and all that refers to it.
    pub fn end(self) -> World {
        self.world
    }

    /// The last commit.
    pub fn sequence(&self) -> u64 {
        self.store.last_commit()
    }

    pub fn is_over(&self) -> bool {
        self.has_failed || self.has_panicked || self.world.disk.machine().is_dead
    }

    pub fn has_met_trouble(&self) -> bool {
        let machine = self.world.disk.machine();
        machine.is_dead || machine.errors > 0 || self.world.is_short_of_space
    }

    pub fn record(&mut self) {
        let sequence = self.sequence();
        self.world.history.record(sequence, &self.model);
    }

    pub fn check_everything(&mut self) {
        let (session, disk) = (self.store.session(), self.world.disk.clone());
        let streams = self.model.streams.keys().map(|key| Op::Stream(*key, StreamOp::Describe));
        // Free keys are looked at too, since only that removes a value that has expired.
        let values = every_key().filter(|_| self.world.mix.has_values());
        let values = values.map(|key| Op::Value(key, ValueOp::Describe));
        for op in Vec::from_iter(DATABASES.map(Op::Keys).into_iter().chain(streams).chain(values)) {
            let found = disk.without_faults(|| Handles::Deferred(&session).execute(&op));
            // A failure of the log may have stopped the store without reaching any caller yet.
            if let Err(Failure::Fault(stopped @ Error::Failed(_))) = &found {
                return self.excuse(stopped);
            }
            let expected =
                self.model.apply(&op, &Context { settings: &self.settings, trimmed: None });
            assert_eq!(
                Ok(found.unwrap_or_else(|error| panic!("{op:?}: {error:?}"))),
                expected,
                "{op:?}"
            );
        }
        // While the log has no room, a read only hides such a value.
        self.owes_expiry = self.store.stats().values > self.model.values.len() as u64;
        self.record();
    }

    /// Passes an error only if a fault explains it. A lone store is never damaged here.
    pub fn excuse(&mut self, error: &Error) {
        trace!(self.world, "  error: {error}");
        match error {
            Error::WouldBlock => {}
            Error::Damaged(_) if self.world.disk.machine().is_damaged => {}
            Error::Internal(_) if self.has_panicked => {}
            Error::Io { .. } | Error::DiskFull if self.has_met_trouble() => {}
            Error::Failed(cause) => {
                self.has_failed = true;
                self.excuse(cause);
            }
            _ => panic!("no fault explains this error: {error}"),
        }
    }

    pub fn succeeded(&mut self, outcome: thalweg::Result<()>) -> bool {
        outcome.inspect_err(|error| self.excuse(error)).is_ok()
    }

    /// What `op` should answer on `model`, which it changes.
    pub fn predict(model: &mut Model, settings: &Settings, op: &Op, outcome: &Outcome) -> Answer {
        let trimmed = match outcome.as_ref().ok().filter(|_| op.trim().is_some()) {
            Some(Reply::List(appended)) => appended.last(),
            reply => reply,
        };
        let trimmed =
            trimmed.and_then(|it| if let Reply::Number(count) = it { Some(*count) } else { None });
        model.apply(op, &Context { settings, trimmed })
    }

    /// Runs `op` on the model unless it met a fault, compares, and says whether it ran.
    pub fn compare(&mut self, op: &Op, outcome: &Outcome, in_transaction: bool) -> bool {
        trace!(self.world, "{op:?}\n  -> {outcome:?}");
        self.world.tally.operations += 1;
        self.learn_held_letters();
        if let Op::Batch(_) = op {
            self.world.tally.batches += u64::from(outcome.is_ok());
            self.world.tally.batches_refused += u64::from(outcome.is_err());
        }
        if let (Op::Redrive(..), Ok(reply)) = (op, outcome) {
            self.world.tally.redrives += u64::from(matches!(reply, Reply::Number(1..)));
        }
        if self.check_memory_limit(op, outcome, in_transaction) {
            return false;
        }
        if let Err(Failure::Fault(error) | Failure::Unread(error)) = outcome {
            self.excuse(error);
        }
        let found = match outcome {
            Ok(reply) => Some(Ok(reply)),
            Err(Failure::Refused(refusal)) => Some(Err(refusal)),
            Err(Failure::Unread(_)) => None,
            Err(Failure::Fault(_)) => return false,
        };
        let model = match &mut self.transaction {
            Some((_, model)) if in_transaction => model,
            _ => &mut self.model,
        };
        let expected = Self::predict(model, &self.settings, op, outcome);
        self.world.history.note_values(model);
        // A dead process answers no one.
        if let Some(found) = found
            && !self.world.disk.machine().is_dead
        {
            assert_eq!(found, expected.as_ref(), "{op:?}");
        }
        true
    }

    fn prepare(&mut self, op: &Op, in_transaction: bool) {
        if op.unsettles_group_readers(in_transaction) {
            self.readers.dismiss_group_readers();
        }
        if self.world.mix.has_values() && op.may_replace(&KEYS) {
            self.readers.dismiss_all();
        }
        self.was_over_memory_limit = self.is_over_memory_limit();
        self.world.disk.machine().faults.spares_reads =
            op.steps_over_damage() || self.readers.is_anyone_waiting();
    }

    /// Notes the commit that may have followed `before`, and those of the readers that it served.
    pub fn committed(&mut self, before: u64) {
        let is_anyone_waiting = self.readers.is_anyone_waiting();
        let own = self.sequence().min(if is_anyone_waiting { before + 1 } else { u64::MAX });
        while self.feed.next_commit(own).is_some() {}
        if is_anyone_waiting {
            self.world.history.record(own, &self.model);
            self.collect_served();
        }
        self.forget_held_letters();
        self.record();
    }

    /// Runs an operation in a session, and leaves the wait for later.
    pub fn run_deferred(&mut self, session: usize, op: &Op, may_block: bool) {
        self.prepare(op, false);
        let before = self.sequence();
        self.sessions[session].set_nonblocking(!may_block);
        let outcome = Handles::Deferred(&self.sessions[session]).execute(op);
        assert!(!(may_block && matches!(outcome, Err(Failure::Fault(Error::WouldBlock)))));
        // If it ran beside a transaction it used other keys, so the order of the two is immaterial.
        if self.compare(op, &outcome, false)
            && let Some((_, model)) = &mut self.transaction
        {
            let _ = Self::predict(model, &self.settings, op, &outcome);
        }
        self.committed(before);
    }

    /// Runs an operation on the store's own handles, whose every answer is an acknowledgement.
    pub fn run_durable(&mut self, op: &Op) {
        self.prepare(op, false);
        let before = self.sequence();
        let outcome = Handles::Durable(&self.store).execute(op);
        let has_committed = self.sequence() > before;
        if self.compare(op, &outcome, false) {
            self.acknowledge(self.sequence());
        } else if has_committed {
            // Only the wait failed, so the commit may be on disk.
            assert!(self.has_failed, "{op:?} failed, yet made a commit");
            let _ = Self::predict(&mut self.model, &self.settings, op, &outcome);
        }
        self.committed(before);
    }

    pub fn begin(&mut self, may_block: bool) {
        let session = self.store.session();
        session.set_nonblocking(!may_block);
        if self.succeeded(session.begin()) {
            trace!(self.world, "begin");
            self.transaction = Some((session, self.model.clone()));
        }
    }

    pub fn run_in_transaction(&mut self, op: &Op, may_block: bool) {
        self.prepare(op, true);
        let (session, _) = self.transaction.as_ref().unwrap();
        session.set_nonblocking(!may_block);
        let outcome = Handles::Deferred(session).execute(op);
        self.compare(op, &outcome, true);
        self.forget_held_letters();
    }

    pub fn end_transaction(&mut self, waits: bool) {
        trace!(self.world, "end of the transaction");
        let (before, (session, model)) = (self.sequence(), self.transaction.take().unwrap());
        let commit = session.commit();
        if self.sequence() > before {
            self.model = model;
        }
        self.committed(before);
        if waits {
            self.wait(commit);
        }
    }

    pub fn wait(&mut self, commit: thalweg::Commit) {
        let sequence = commit.sequence();
        trace!(self.world, "wait for commit {sequence}");
        if self.succeeded(self.world.disk.during(Phase::Commit, || commit.wait())) {
            self.acknowledge(sequence);
        }
    }

    fn acknowledge(&mut self, sequence: u64) {
        self.world.history.acknowledge(sequence, self.settings.fsync == Fsync::Always);
    }

    /// Runs a call that promises, if it succeeds, that every commit so far is on disk.
    pub fn make_durable(&mut self, phase: Phase, call: fn(&Store) -> thalweg::Result<()>) -> bool {
        trace!(self.world, "{phase:?}");
        let sequence = self.sequence();
        let has_succeeded = self.succeeded(self.world.disk.during(phase, || call(&self.store)));
        if has_succeeded {
            self.world.history.acknowledge(sequence, true);
        }
        has_succeeded
    }

    /// Does the work of the thread that keeps the log, on which `everysec` rests.
    pub fn keep_log(&mut self) {
        trace!(self.world, "the log's turn");
        let (sequence, policy) = (self.sequence(), self.settings.fsync);
        let phase = if policy == Fsync::EverySecond { Phase::Second } else { Phase::Commit };
        if self.succeeded(self.world.disk.during(phase, || self.store.keep_log())) {
            self.world.history.acknowledge(sequence, policy != Fsync::No);
        }
    }

    pub fn pass(&mut self, time: Millis) {
        self.world.clock.pass(time);
        self.follow_clock();
    }

    pub fn follow_clock(&mut self) {
        let now = self.world.clock.now();
        trace!(self.world, "the time is {now}");
        self.owes_expiry |= self.model.set_time(now);
        self.record();
    }

    /// Does the work of the housekeeping thread.
    pub fn keep_house(&mut self) {
        trace!(self.world, "housekeeping");
        // Retention and the removal of consumers go on past a block that they cannot read.
        self.world.disk.machine().faults.spares_reads = self.world.mix.has_policies;
        if self.succeeded(self.store.keep_house()) {
            self.owes_expiry = false;
        }
        self.collect_served();
        self.forget_held_letters();
        if !self.is_over() {
            self.follow_forgetting(!self.has_met_trouble() && !self.world.clock_stepped_back);
            self.check_no_reader_is_overlooked();
            if !self.has_met_trouble() && !self.world.clock_stepped_back {
                self.check_no_row_is_overdue();
            }
        }
        self.record();
    }

    /// The engine chooses the moment to forget old idempotency keys, within limits.
    fn follow_forgetting(&mut self, is_punctual: bool) {
        let (now, session) = (self.model.believed_now(), self.store.session());
        let due =
            self.model.streams.iter().filter_map(|(key, it)| Some((*key, it.forgetting_due()?)));
        for (key, due) in Vec::<(Key, Millis)>::from_iter(due.filter(|(_, due)| *due <= now)) {
            let info =
                self.world.disk.without_faults(|| Handles::Deferred(&session).stream(key).info());
            let stream = self.model.stream_mut(key).unwrap();
            match info {
                Ok(info) if info.idempotency.keys != stream.remembered_keys() => stream.forget(now),
                Ok(_) => {
                    assert!(!is_punctual || now < due + FORGETTING_SLACK, "{key:?} keeps old keys")
                }
                // It has expired since, or the store has stopped.
                Err(_) => {}
            }
        }
    }
}
