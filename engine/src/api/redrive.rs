//! Sending a dead-letter stream's entries back to their groups.

use super::Stream;
use crate::error::{Error, Result};
use crate::ops::Permits;
use crate::types::{Id, Redrive};

/// A call that finds nothing to send back gives up after this many turns, of 10,000 letters each.
const MAX_TURNS: usize = 10;

/// Redrives. The stream that they are called on is the dead-letter stream.
impl Stream {
    /// Sends each of these [dead letters](crate::GroupPolicy::dead_letter) back to the group that
    /// gave up on it, and deletes it here, all in one commit. Says what became of each ID, of
    /// which there may be 10,000.
    ///
    /// The entry is pending in that group alone, under its original ID and fields and with no
    /// deliveries, even if its stream no longer has it. The group's next read gets it.
    ///
    /// ```
    /// use thalweg::{GroupPolicy, Redrive, Release, Start, Trim, Wait};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = thalweg::Store::open(&folder)?;
    /// let (orders, failed) = (store.stream("orders"), store.stream("failed"));
    /// let billing = orders.create_group("billing", Start::End)?;
    /// billing.update_policy(&GroupPolicy::new().dead_letter(3, "failed"))?;
    /// let (worker, id) = (billing.consumer("worker-1"), orders.append([("item", "tea")])?);
    /// worker.read(1, Wait::No)?;
    /// billing.release([id], Release::Fatal)?;
    /// orders.trim(Trim::max_len(0))?;
    ///
    /// let letter = failed.info()?.last_id;
    /// assert_eq!(failed.redrive([letter])?, [Redrive::Returned]);
    /// let order = &worker.read(1, Wait::No)?[0];
    /// assert_eq!((order.id(), order.text("item")?), (id, "tea"));
    /// # Ok(())
    /// # }
    /// ```
    pub fn redrive(&self, ids: impl IntoIterator<Item = Id>) -> Result<Vec<Redrive>> {
        let ids = Vec::from_iter(ids);
        self.session.run(|op| op.redrive(&self.key, &ids, &|_| true))
    }

    /// [Redrives](Self::redrive) up to `count` of the oldest letters, passing over those that
    /// cannot go back, and returns how many went. One call sends at most 10,000, or about 64 MiB.
    ///
    /// It fails if none went and some had [no room](Redrive::NoRoom).
    pub fn redrive_oldest(&self, count: usize) -> Result<u64> {
        let outcomes = self.redrive_first(count, &|_| true)?;
        match outcomes.iter().filter(|it| **it == Redrive::Returned).count() {
            0 if outcomes.contains(&Redrive::NoRoom) => Err(Error::TOO_MUCH_REDRIVEN),
            returned => Ok(returned as u64),
        }
    }

    /// Each turn is an operation of its own, and only the last can change anything.
    fn redrive_first(&self, count: usize, permits: Permits) -> Result<Vec<Redrive>> {
        let mut outcomes = Vec::new();
        for _ in 0..MAX_TURNS {
            let (turn, len) =
                self.session.run(|op| op.redrive_oldest(&self.key, count, permits))?;
            let is_done = turn.is_empty() || turn.contains(&Redrive::Returned);
            outcomes.extend(turn);
            if is_done || outcomes.len() as u64 >= len {
                break;
            }
        }
        Ok(outcomes)
    }
}

/// Redrives on behalf of a user with limited rights. `permits` says whether the user may write to
/// a letter's source. It runs under the store's lock, so it must be quick and not use the store.
#[cfg(feature = "collections")]
impl Stream {
    /// As [`redrive`](Self::redrive).
    pub fn redrive_if(
        &self,
        ids: &[Id],
        permits: &dyn Fn(&crate::DeadLetterSource) -> bool,
    ) -> Result<Vec<Redrive>> {
        self.session.run(|op| op.redrive(&self.key, ids, permits))
    }

    /// As [`redrive_oldest`](Self::redrive_oldest), but says what became of each letter that it
    /// looked at.
    pub fn redrive_oldest_if(
        &self,
        count: usize,
        permits: &dyn Fn(&crate::DeadLetterSource) -> bool,
    ) -> Result<Vec<Redrive>> {
        self.redrive_first(count, permits)
    }
}
