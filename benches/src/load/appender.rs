//! Producers.

use std::time::Instant;

use anyhow::{Result, ensure};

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
