//! Producers.

use std::time::Instant;

use anyhow::{Result, ensure};
use thalweg_benches::request;

use super::Feed;
use super::actor::{Actor, Expectation, Turn};
use crate::wire::Reply;

/// Sends a pipeline of appends and waits for all its replies, as client libraries do.
pub struct Appender {
    pub feed: Feed,
    pub pipeline: u64,
}

impl Actor for Appender {
    fn idle(&mut self, turn: &mut Turn) {
        for _ in 0..self.feed.take(self.pipeline) {
            self.feed.write(turn.request(Expectation::Prompt));
        }
    }

    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        count_append(reply, turn)
    }
}

/// Sends each pipeline between MULTI and EXEC, as redis-py does by default. Only EXEC is timed.
pub struct TransactionAppender {
    feed: Feed,
    pipeline: u64,
    replies_due: u64,
}

impl TransactionAppender {
    pub fn new(feed: Feed, pipeline: u64) -> Self {
        Self { feed, pipeline, replies_due: 0 }
    }
}

impl Actor for TransactionAppender {
    fn idle(&mut self, turn: &mut Turn) {
        request::line(turn.request(Expectation::Provisional), "MULTI");
        for _ in 0..self.pipeline {
            self.feed.write(turn.request(Expectation::Provisional));
        }
        request::line(turn.request(Expectation::Prompt), "EXEC");
        self.replies_due = self.pipeline + 2;
    }

    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        self.replies_due -= 1;
        if self.replies_due == 0 {
            ensure!(reply.strings == self.pipeline, "EXEC gave {} IDs", reply.strings);
            turn.stage.tally.appended += self.pipeline;
        }
        Ok(())
    }
}

/// Ends each pipeline by waiting until it is on the server's disk and on one replica's. Only that
/// wait is timed, since Redis answers the appends before they are safe.
pub struct ReplicatedAppender {
    feed: Feed,
    pipeline: u64,
    /// Whether `WAIT 1 0` comes before the WAITAOF.
    waits_twice: bool,
    replies_due: u64,
}

impl ReplicatedAppender {
    pub fn new(feed: Feed, pipeline: u64, waits_twice: bool) -> Self {
        Self { feed, pipeline, waits_twice, replies_due: 0 }
    }
}

impl Actor for ReplicatedAppender {
    fn idle(&mut self, turn: &mut Turn) {
        for _ in 0..self.pipeline {
            self.feed.write(turn.request(Expectation::Provisional));
        }
        if self.waits_twice {
            request::line(turn.request(Expectation::Provisional), "WAIT 1 0");
        }
        request::line(turn.request(Expectation::Prompt), "WAITAOF 1 1 0");
        self.replies_due = self.pipeline + u64::from(self.waits_twice) + 1;
    }

    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        self.replies_due -= 1;
        let (local, replicas) = (reply.sum - reply.last_integer, reply.last_integer);
        match self.replies_due {
            0 => ensure!(local == 1 && replicas >= 1, "WAITAOF answered {local} and {replicas}"),
            1 if self.waits_twice => ensure!(replicas >= 1, "WAIT answered {replicas}"),
            _ => count_append(reply, turn)?,
        }
        Ok(())
    }
}

/// Appends on every beat without waiting for replies, so that a stall delays many requests and
/// shows in the percentiles at its true weight.
pub struct PacedAppender {
    pub feed: Feed,
    /// Whether blocked readers will receive the entries.
    pub followed: bool,
}

impl Actor for PacedAppender {
    fn beat(&mut self, turn: &mut Turn) {
        self.feed.write(turn.request(Expectation::Prompt));
        if self.followed {
            turn.stage.undelivered.push_back(Instant::now());
        }
    }

    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        count_append(reply, turn)
    }
}

fn count_append(reply: &Reply, turn: &mut Turn) -> Result<()> {
    ensure!(reply.strings == 1, "XADD gave no ID");
    turn.stage.tally.appended += 1;
    Ok(())
}
