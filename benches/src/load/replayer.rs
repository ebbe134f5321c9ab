//! A reader that pages through a stream once, from its start.

use anyhow::{Result, ensure};
use thalweg_benches::request;

use super::Shape;
use super::actor::{Actor, Expectation, Turn};
use crate::wire::Reply;

pub struct Replayer {
    shape: Shape,
    page: u64,
    from: String,
    left: u64,
}

impl Replayer {
    /// Replays a stream that must hold `length` entries.
    pub fn new(shape: Shape, length: u64, page: u64) -> Self {
        Self { shape, page, from: "-".to_owned(), left: length }
    }
}

impl Actor for Replayer {
    fn idle(&mut self, turn: &mut Turn) {
        if self.left > 0 {
            let line = format!("XRANGE {} {} + COUNT {}", self.shape.name, self.from, self.page);
            request::line(turn.request(Expectation::Prompt), &line);
        }
    }

    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()> {
        let expected = self.page.min(self.left);
        ensure!(reply.entries == expected, "XRANGE gave {} entries, not {expected}", reply.entries);
        ensure!(
            reply.strings == expected * (1 + 2 * self.shape.fields() as u64),
            "XRANGE gave entries with the wrong number of fields"
        );
        self.from = format!("({}", reply.each_id().next_back().unwrap_or_default());
        self.left -= expected;
        turn.stage.tally.read += expected;
        Ok(())
    }
}
