//! Applies a commit that another store has made.

use super::admission::Change;
use super::op::Op;
use super::step::{Step, Stop};
use crate::format::CommitDecoder;

impl Op<'_> {
    /// Applies `commit`, which holds encoded effects. This store's state must be the one that
    /// the other store had just before it made the commit.
    pub fn apply_commit(&mut self, commit: &[u8]) -> Step<()> {
        if self.volatile.transaction.is_some() {
            return Err(Stop::KeyLocked);
        }
        self.admit(Change::Freeing, commit.len())?;
        for effect in CommitDecoder::new(commit) {
            self.emit(effect.map_err(|problem| Stop::Poisoned(problem.0))?)?;
        }
        Ok(())
    }
}
