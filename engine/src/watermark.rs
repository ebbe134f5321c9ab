//! The durability watermark: the newest commit whose results may be shown.
//!
//! Replies, waiting readers and subscribers all wait for the watermark. It is the lower
//! of two numbers: what the log has reported as durable on this machine, and a limit
//! that something else can set to hold it back. The log decides what to write from its
//! own progress alone, so a watermark that is held back gives it no work.
//!
//! This type does no I/O and has no lock. Its owner keeps it under a mutex that every
//! commit takes anyway, so that the watermark costs a commit no lock of its own.

use std::task::Waker;

pub(crate) struct Watermark {
    /// The newest commit that is durable on this machine.
    local: u64,
    /// The watermark does not pass this commit.
    limit: u64,
    /// The tasks that wait, each with the commit that it waits for.
    tasks: Vec<(u64, Waker)>,
}

impl Watermark {
    /// A watermark at `sequence` that nothing holds back.
    pub fn new(sequence: u64) -> Self {
        Self { local: sequence, limit: u64::MAX, tasks: Vec::new() }
    }

    /// Every commit up to this one is done.
    pub fn get(&self) -> u64 {
        self.local.min(self.limit)
    }

    /// Records that every commit up to `sequence` is durable on this machine.
    pub fn report_local(&mut self, sequence: u64) {
        self.local = sequence;
    }

    /// Keeps the watermark from passing `limit`. It stays where it is if it is already
    /// further on, because the results of those commits may have been shown.
    #[cfg(feature = "unstable")]
    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit.max(self.get());
    }

    /// Registers a task to be woken when the watermark reaches `sequence`.
    pub fn register(&mut self, sequence: u64, waker: &Waker) {
        let is_repeat = |(at, known): &(u64, Waker)| *at == sequence && known.will_wake(waker);
        if !self.tasks.last().is_some_and(is_repeat) {
            self.tasks.push((sequence, waker.clone()));
        }
    }

    /// Whether a task waits for a commit that is not yet durable on this machine.
    /// A task that waits only for the limit to rise does not count.
    pub fn awaits_local(&self) -> bool {
        self.tasks.iter().rev().any(|(sequence, _)| *sequence > self.local)
    }

    /// Removes the tasks whose commits are done. The caller must wake them.
    pub fn take_ready(&mut self) -> Vec<Waker> {
        let reached = self.get();
        let ready = self.tasks.extract_if(.., |(sequence, _)| *sequence <= reached);
        ready.map(|(_, waker)| waker).collect()
    }

    /// Removes every task, for when the watermark will never move again.
    pub fn take_all(&mut self) -> Vec<Waker> {
        self.tasks.drain(..).map(|(_, waker)| waker).collect()
    }
}
