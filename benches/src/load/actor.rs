//! The part that a connection plays.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::Result;

use super::Tally;
use crate::wire::Reply;

pub trait Actor {
    /// Called when no request is in flight, until the run stops. Sending nothing retires the actor
    /// for this run.
    fn idle(&mut self, _turn: &mut Turn) {}

    /// Called at the driver's pace, whether or not requests are in flight.
    fn beat(&mut self, _turn: &mut Turn) {}

    /// Checks and counts the reply to the oldest request in flight.
    fn reply(&mut self, reply: &Reply, turn: &mut Turn) -> Result<()>;
}

/// What all the actors of a run share.
pub struct Stage {
    pub tally: Tally,
    /// When each paced append that no blocked reader has received yet was sent.
    pub undelivered: VecDeque<Instant>,
    /// When the bytes being handled were read.
    pub now: Instant,
    /// Requests in flight that the end of a run waits for.
    pub awaited: usize,
    pub stopping: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Expectation {
    Prompt,
    /// The reply is awaited, but only a later one says that the work is done.
    Provisional,
    /// The reply may never come, and its delay is no latency.
    Blocks,
}

/// An actor's access to its connection and the run.
pub struct Turn<'a> {
    pub stage: &'a mut Stage,
    pub out: &'a mut Vec<u8>,
    pub unsent: &'a mut Vec<Expectation>,
}

impl Turn<'_> {
    /// The buffer to write exactly one request into.
    #[inline]
    pub fn request(&mut self, expectation: Expectation) -> &mut Vec<u8> {
        self.stage.awaited += usize::from(expectation != Expectation::Blocks);
        self.unsent.push(expectation);
        self.out
    }
}
