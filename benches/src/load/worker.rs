//! Group consumers of ticks.

use anyhow::{Context, Result, ensure};
use thalweg_benches::data::Tick;
use thalweg_benches::request;

use super::Appender;
use super::actor::{Actor, Expectation, Turn};
use crate::wire::Reply;

pub const GROUP: &str = "workers";
pub const BATCH: u64 = 100;

/// What a worker does with the entries that it has read.
#[derive(Clone, Copy)]
pub enum Finish {
    Acknowledge,
    Delete,
}

/// Reads a batch, acknowledges it, and waits for that reply before it reads again.
pub struct Worker {
    key: String,
    read: Vec<u8>,
    expectation: Expectation,
    finish: Finish,
    /// Entries whose acknowledgement is in flight.
    held: u64,
    drained: bool,
}

impl Worker {
    /// A worker that retires when the group has nothing new.
    pub fn new(key: &str, number: usize, finish: Finish) -> Self {
        Self::build(key, number, finish, Expectation::Prompt)
    }

    /// A worker that blocks for the entries of a followed `PacedAppender`.
    pub fn blocking(key: &str, number: usize) -> Self {
        Self::build(key, number, Finish::Acknowledge, Expectation::Blocks)
    }

    fn build(key: &str, number: usize, finish: Finish, expectation: Expectation) -> Self {
        let block = if expectation == Expectation::Blocks { " BLOCK 0" } else { "" };
        let line = format!(
            "XREADGROUP GROUP {GROUP} worker-{number} COUNT {BATCH}{block} STREAMS {key} >"
        );
        let mut read = Vec::new();
        request::line(&mut read, &line);
        Self { key: key.to_owned(), read, expectation, finish, held: 0, drained: false }
    }

    fn received(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        if reply.entries == 0 {
            ensure!(
                self.expectation == Expectation::Prompt,
                "a blocked reader was woken for nothing"
            );
            self.drained = true;
            return Ok(());
        }
        ensure!(
            reply.strings == 1 + reply.entries * (1 + 2 * Tick::FIELDS as u64),
            "XREADGROUP gave entries with the wrong number of fields"
        );
        if self.expectation == Expectation::Blocks {
            let stage = &mut *turn.stage;
            for _ in 0..reply.entries {
                let sent = stage.undelivered.pop_front().context("an entry was delivered twice")?;
                stage.tally.deliveries.record(stage.now - sent);
            }
        }
        turn.stage.tally.read += reply.entries;
        self.held = reply.entries;
        let line = match self.finish {
            Finish::Acknowledge => format!("XACK {} {GROUP}", self.key),
            Finish::Delete => format!("XACKDEL {} {GROUP} IDS {}", self.key, self.held),
        };
        let out = turn.request(Expectation::Prompt);
        request::line_with_more(out, &line, self.held as usize);
        out.extend_from_slice(&reply.ids);
        Ok(())
    }
}

impl Actor for Worker {
    fn idle(&mut self, turn: &mut Turn) {
        if !self.drained {
            turn.request(self.expectation).extend_from_slice(&self.read);
        }
    }

    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        if self.held == 0 {
            return self.received(reply, turn);
        }
        ensure!(
            reply.sum == self.held as i64,
            "acknowledging {} entries gave {}",
            self.held,
            reply.sum
        );
        turn.stage.tally.acknowledged += std::mem::take(&mut self.held);
        if self.expectation == Expectation::Blocks {
            // Even when the run is stopping: entries on their way still need a reader.
            self.idle(turn);
        }
        Ok(())
    }
}

/// Appends a batch, then reads and deletes one, so that the queue's length stays level.
pub struct QueueClient {
    appender: Appender,
    worker: Worker,
    appends_in_flight: u64,
}

impl QueueClient {
    pub fn new(feed: super::Feed, worker: Worker) -> Self {
        Self { appender: Appender { feed, pipeline: BATCH }, worker, appends_in_flight: 0 }
    }
}

impl Actor for QueueClient {
    fn idle(&mut self, turn: &mut Turn) {
        self.appender.idle(turn);
        self.appends_in_flight = BATCH;
    }

    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        if self.appends_in_flight == 0 {
            return self.worker.reply(reply, turn);
        }
        self.appends_in_flight -= 1;
        if self.appends_in_flight == 0 {
            self.worker.idle(turn);
        }
        self.appender.reply(reply, turn)
    }
}
