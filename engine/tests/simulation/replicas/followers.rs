//! A follower's store: it is the model at a commit that is never undone, and changes by itself
//! in no way.

use thalweg::{Error, Store};

use super::clients::every_read;
use super::set::Set;
use super::tally::Case;
use crate::execute::{Failure, Handles, Outcome};
use crate::generate::every_key;
use crate::model::Model;
use crate::op::{Op, StreamOp};
use crate::process::Process;
use crate::values::ValueOp;

impl Set {
    /// Reads all of a follower's store, and tries to change it. Says whether it was compared in
    /// full, which needs a commit at which the model is exact, and files that can be read.
    pub fn compare_follower(&mut self, number: usize) -> bool {
        let server = &self.servers[number];
        let Some(store) = server.store().filter(|_| self.is_following(number)) else {
            return false;
        };
        let (sequence, now) = (store.last_commit(), server.clock.now());
        let term = self.ledger.follow(sequence);
        let reign = &self.ledger.reigns[&term];
        if !reign.exact.contains(&sequence) || now < self.ledger.expired_by {
            return false;
        }
        let mut model = reign.history().at(sequence);
        let has_expired_key = model.set_time(now);
        let is_whole = self.compare_store(number, &store, &model);
        if is_whole {
            self.tally.count(Case::FollowerCompared);
            self.tally.count_if(Case::FollowerHidExpiredKey, has_expired_key);
            self.servers[number].is_suspect = false;
            for _ in 0..4 {
                let op = self.mix.operation(&mut self.random, &model);
                self.compare_answer(number, &store, &model, &op);
            }
        }
        store.keep_house().unwrap_or_else(|error| self.servers[number].excuse(&error));
        assert_eq!(store.last_commit(), sequence, "a follower has made a commit");
        is_whole
    }

    /// Says whether every key could be read.
    pub fn compare_store(&mut self, number: usize, store: &Store, model: &Model) -> bool {
        let mut reads = every_read(model, self.mix.has_values());
        let free = every_key().filter(|key| key.0 == 0 && !model.streams.contains_key(key));
        reads.extend(free.flat_map(|key| {
            [Op::Stream(key, StreamOp::Describe), Op::Value(key, ValueOp::Describe)]
        }));
        reads.iter().filter(|op| !self.compare_answer(number, store, model, op)).count() == 0
    }

    /// Says whether the store answered.
    fn compare_answer(&mut self, number: usize, store: &Store, model: &Model, op: &Op) -> bool {
        let (server, session) = (&self.servers[number], store.session());
        let outcome: Outcome =
            server.disk.without_faults(|| Handles::Deferred(&session).execute(op));
        let found = match &outcome {
            Ok(reply) => Ok(reply),
            Err(Failure::Refused(refusal)) => Err(refusal),
            Err(Failure::Fault(Error::ReadOnly)) => {
                self.tally.count(Case::FollowerRefusedWrite);
                return false;
            }
            Err(Failure::Fault(error) | Failure::Unread(error)) => {
                server.excuse(error);
                return false;
            }
        };
        let expected = Process::predict(&mut model.clone(), &self.settings, op, &outcome);
        match (op, found, expected.as_ref()) {
            // The counts that follow the names include hidden keys, as on a Redis replica.
            (Op::Keys(_), Ok(found), Ok(expected)) => {
                assert_eq!(found.items()[..2], expected.items()[..2], "on {}", server.address());
            }
            (_, found, expected) => assert_eq!(found, expected, "{op:?} on {}", server.address()),
        }
        true
    }
}
