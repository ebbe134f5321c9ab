//! Applies commits that another store has made.

use super::admission::Change;
use super::op::Op;
use super::step::{Step, Stop};
use crate::format::{CommitDecoder, Decoder};

/// One hold of the state lock applies commits until it has passed this many bytes.
const BYTES_AT_ONCE: usize = 64 << 10;

impl Op<'_> {
    /// Applies `commit`, which holds encoded effects. This store's state must be the one that
    /// the other store had just before it made the commit.
    pub fn apply_commit(&mut self, commit: &[u8]) -> Step<()> {
        if self.volatile.transaction.is_some() {
            return Err(Stop::KeyLocked);
        }
        self.admit(Change::Freeing, commit.len())?;
        for effect in CommitDecoder::new(commit) {
            self.reader.has_effects = true;
            self.record(&effect.map_err(|problem| Stop::Poisoned(problem.0))?)?;
        }
        Ok(())
    }

    /// Applies some of the numbered commits in `batch`, and moves it past them.
    pub fn apply_commits(&mut self, batch: &mut Decoder) -> Step<()> {
        let mut bytes = 0;
        while !batch.is_empty() && bytes < BYTES_AT_ONCE {
            let mut rest = batch.clone();
            let (sequence, effects) = rest.commit().map_err(|it| Stop::Poisoned(it.0))?;
            if sequence > self.volatile.sequence + 1 {
                return Err(Stop::Poisoned("a commit is out of sequence"));
            }
            if sequence > self.volatile.sequence {
                match self.apply_commit(effects) {
                    // A wait for room may wait for a checkpoint, and that waits until the caller
                    // has confirmed the commits so far.
                    Err(Stop::NoSpace(_)) if bytes > 0 => break,
                    applied => applied?,
                }
                self.commit();
                bytes += effects.len();
            }
            *batch = rest;
        }
        Ok(())
    }
}
