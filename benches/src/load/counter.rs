//! A consumer that keeps its state with its acknowledgements.

use anyhow::Result;
use thalweg_benches::request;

use super::actor::{Actor, Expectation, Turn};
use super::worker::{BATCH, GROUP};
use crate::wire::Reply;

/// The hash and the field that count the entries.
pub const TOTAL: &str = "totals ticks";
const REQUESTS_PER_ENTRY: u64 = 4;

/// Reads a batch, then sends `MULTI; HINCRBY; XACK; EXEC` for each of its entries in one pipeline.
pub struct Counter {
    read: Vec<u8>,
    /// Each request of a transaction. XACK lacks its ID.
    transaction: [Vec<u8>; 4],
    replies_due: u64,
    drained: bool,
}

impl Counter {
    pub fn new(key: &str, number: usize) -> Self {
        let encode = |line: &str, more| {
            let mut out = Vec::new();
            request::line_with_more(&mut out, line, more);
            out
        };
        let read =
            format!("XREADGROUP GROUP {GROUP} worker-{number} COUNT {BATCH} STREAMS {key} >");
        let transaction = [
            encode("MULTI", 0),
            encode(&format!("HINCRBY {TOTAL} 1"), 0),
            encode(&format!("XACK {key} {GROUP}"), 1),
            encode("EXEC", 0),
        ];
        Self { read: encode(&read, 0), transaction, replies_due: 0, drained: false }
    }
}

impl Actor for Counter {
    fn idle(&mut self, turn: &mut Turn) {
        if !self.drained {
            turn.request(Expectation::Prompt).extend_from_slice(&self.read);
        }
    }

    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        if self.replies_due > 0 {
            self.replies_due -= 1;
            let is_exec = self.replies_due.is_multiple_of(REQUESTS_PER_ENTRY);
            turn.stage.tally.acknowledged += u64::from(is_exec);
            return Ok(());
        }
        self.drained = reply.entries == 0;
        self.replies_due = reply.entries * REQUESTS_PER_ENTRY;
        turn.stage.tally.read += reply.entries;
        let [multi, count, acknowledge, exec] = &self.transaction;
        for id in reply.each_id() {
            turn.request(Expectation::Prompt).extend_from_slice(multi);
            turn.request(Expectation::Prompt).extend_from_slice(count);
            turn.request(Expectation::Prompt).extend_from_slice(acknowledge);
            request::argument(turn.out, id);
            turn.request(Expectation::Prompt).extend_from_slice(exec);
        }
        Ok(())
    }
}
