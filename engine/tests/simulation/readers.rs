//! Readers that outlast an operation: those who wait for entries or elements, and those who hold
//! a view.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use thalweg::{Attempt, Entries, Id, ReadFrom, Session, Waiting};

use crate::execute::{
    Failure, Handles, Outcome, entries, group_read_reply, read_options, read_reply,
};
use crate::model::type_for;
use crate::op::{Key, Name, Op};
use crate::process::Process;
use crate::reply::{Refusal, Reply, list};
use crate::values::{ValueOp, pop_of, popped};

#[derive(Default)]
pub struct Readers {
    /// In order of arrival.
    waiters: Vec<Waiter>,
    /// Each with what it held when it was made.
    views: Vec<(Entries, Reply)>,
}

struct Waiter {
    read: Op,
    poll: Poller,
    session: Session,
}

type Poller = Box<dyn FnMut() -> Option<Outcome> + Send>;

fn poller<T: Send + 'static>(mut waiting: Waiting<T>, reply: fn(T) -> Outcome) -> Poller {
    Box::new(move || match Pin::new(&mut waiting).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(served) => Some(served.map_err(Failure::from).and_then(reply)),
        Poll::Pending => None,
    })
}

/// To the model, a read that has to wait is one that found nothing.
fn start<T: Send + 'static>(
    attempt: thalweg::Result<Attempt<T>>,
    reply: fn(T) -> Outcome,
) -> (Outcome, Option<Poller>) {
    match attempt {
        Ok(Attempt::Ready(found)) => (reply(found), None),
        Ok(Attempt::Waiting(waiting)) => (Ok(list![]), Some(poller(waiting, reply))),
        Err(error) => (Err(error.into()), None),
    }
}

impl Readers {
    pub fn is_anyone_waiting(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub fn first_pop(&self) -> Option<(Key, ValueOp)> {
        self.waiters.iter().find_map(|waiter| match &waiter.read {
            Op::Value(key, pop) => Some((*key, pop.clone())),
            _ => None,
        })
    }

    pub fn dismiss_all(&mut self) {
        self.waiters.clear();
    }

    pub fn dismiss_first(&mut self) {
        if self.is_anyone_waiting() {
            self.waiters.remove(0);
        }
    }

    /// Each with its stream and group.
    pub fn waiting_consumers(&self) -> Vec<(Key, Name, String)> {
        let mut consumers = Vec::new();
        for waiter in &self.waiters {
            if let Op::ReadGroup(read) = &waiter.read {
                let keys = read.streams.iter().map(|(name, _)| Key(read.database, name));
                consumers.extend(keys.map(|key| (key, read.group, read.consumer.to_owned())));
            }
        }
        consumers
    }

    pub fn dismiss_group_readers(&mut self) {
        self.waiters.retain(|waiter| !matches!(waiter.read, Op::ReadGroup(_)));
    }
}

impl Process {
    pub fn read_or_wait(&mut self, mut read: Op) {
        // A read can be served by its own dead letters. Then its commit must be the first.
        if self.owes_expiry && self.world.mix.has_policies {
            self.check_everything();
            if self.owes_expiry {
                return;
            }
        }
        let before = self.sequence();
        let session = self.store.session();
        let handles = Handles::Deferred(&session);
        let (outcome, poll) = match &read {
            Op::Read { database, streams, count } => {
                start(handles.database(*database).read_or_wait(streams, *count), read_reply)
            }
            Op::ReadGroup(it) => {
                let database = handles.database(it.database);
                start(
                    database.read_group_or_wait(
                        it.group,
                        it.consumer,
                        &it.streams,
                        &read_options(it),
                    ),
                    group_read_reply,
                )
            }
            Op::Value(key, op) => {
                start(handles.database(key.0).pop_or_wait([key.1.as_bytes()], pop_of(op)), popped)
            }
            _ => unreachable!("only reads and pops wait"),
        };

        self.compare(&read, &outcome, false);
        if let Op::Read { database, streams, .. } = &mut read {
            for (name, from) in streams.iter_mut().filter(|(_, from)| *from == ReadFrom::End) {
                *from = ReadFrom::After(
                    self.model.streams.get(&Key(*database, name)).map_or(Id::MIN, |it| it.last_id),
                );
            }
        }
        self.readers.waiters.extend(poll.map(|poll| Waiter { read, poll, session }));
        self.committed(before);
    }

    /// Repeats on the model the reads that the store has served, in the order of their commits.
    pub fn collect_served(&mut self) {
        let mut served = Vec::new();
        self.readers.waiters.retain_mut(|waiter| {
            let outcome = (waiter.poll)();
            outcome
                .map(|it| {
                    served.push((waiter.session.commit().sequence(), waiter.read.clone(), it))
                })
                .is_none()
        });
        served.sort_by_key(|(sequence, ..)| *sequence);
        for (sequence, read, outcome) in served {
            self.follow_policies(sequence);
            self.world.tally.readers_served += 1;
            self.world.tally.pops_served += u64::from(matches!(read, Op::Value(..)));
            assert!(
                !matches!(&outcome, Ok(reply) if reply.items().is_empty()),
                "{read:?} was woken for nothing"
            );
            if self.compare(&read, &outcome, false)
                && matches!(
                    (&read, &outcome),
                    (Op::ReadGroup(_) | Op::Value(..), Ok(_) | Err(Failure::Unread(_)))
                )
            {
                self.world.history.record(sequence, &self.model);
            }
        }
        self.follow_policies(u64::MAX);
    }

    pub fn check_no_reader_is_overlooked(&self) {
        for Waiter { read, .. } in &self.readers.waiters {
            // A key of another type leaves a pop waiting.
            if let Op::Value(key, op) = read {
                let held = self.model.values.get(key).map(|it| it.key_type());
                assert_ne!(held, Some(type_for(op)), "{read:?} still waits");
                continue;
            }
            let mut model = self.model.clone();
            if self.may_hold_letters() {
                // It may be waiting for the room in its group that a dead letter would make.
                model.hold_all_letters();
            }
            let answer = Self::predict(&mut model, &self.settings, read, &Ok(Reply::Nil));
            // A value at its key leaves a plain reader waiting too.
            if !matches!((read, &answer), (Op::Read { .. }, Err(Refusal::WrongType))) {
                assert_eq!(answer, Ok(list![]), "{read:?} still waits");
            }
        }
    }

    /// Takes a view of a whole stream, to be read after later trims and checkpoints.
    pub fn hold_view(&mut self, key: Key) {
        let session = self.store.session();
        let stream = &self.model.streams[&key];
        let expected = stream.entries.keys().map(|id| stream.entry(*id)).collect();
        match Handles::Deferred(&session).stream(key).range(..) {
            Ok(view) => self.readers.views.push((view, expected)),
            Err(error) => self.excuse(&error),
        }
    }

    pub fn read_held_view(&mut self) {
        let Some((view, expected)) = self.readers.views.pop() else {
            return;
        };
        match view.verify().map_err(Failure::Unread).and_then(|()| entries(view)) {
            Err(Failure::Unread(error)) => self.excuse(&error),
            found => assert_eq!(found.unwrap(), expected, "a view has changed"),
        }
    }
}
