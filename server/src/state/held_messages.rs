//! The messages that transactions and scripts have published, until their commits are done.
//!
//! Connections on different threads learn of one sync in any order. If each published its own
//! messages then, a script that numbers them would have subscribers see 2 before 1.

use std::collections::VecDeque;

use parking_lot::Mutex;
use thalweg::Commit;

use super::message::Message;
use super::pubsub::PubSub;

#[derive(Default)]
pub struct HeldMessages(Mutex<Held>);

#[derive(Default)]
struct Held {
    /// In commit order, each under its place.
    transactions: VecDeque<(u64, Commit, Vec<Message>)>,
    last_place: u64,
}

impl HeldMessages {
    /// Holds the messages of the transaction that `commit` ends, and returns their place. It ends
    /// under this lock, so the next one cannot get an earlier place.
    pub fn hold(&self, messages: Vec<Message>, commit: impl FnOnce() -> Commit) -> u64 {
        let held = &mut *self.0.lock();
        held.last_place += 1;
        held.transactions.push_back((held.last_place, commit(), messages));
        held.last_place
    }

    /// Publishes the messages up to `place`, whose commit is done. An earlier commit that is not
    /// done was made on a store that has since been replaced, and never will be.
    pub fn release(&self, place: u64, pubsub: &PubSub) {
        let transactions = &mut self.0.lock().transactions;
        while let Some((_, commit, messages)) = transactions.pop_front_if(|it| it.0 <= place) {
            if commit.is_done() {
                pubsub.publish_all(messages);
            }
        }
    }

    pub(super) fn forget_store(&self) {
        self.0.lock().transactions.clear();
    }
}
