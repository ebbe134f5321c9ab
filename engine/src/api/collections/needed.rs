//! What the console needs to name the entries that a trim or a delete would take or spare.

use std::ops::{RangeBounds, RangeInclusive};

use crate::api::{Group, Stream};
use crate::error::Result;
use crate::types::{Id, IdRange};

impl Stream {
    /// The number of entries in `range` that some group has yet to read or to
    /// acknowledge, which a trim with [`Acked`](crate::References::Acked) would spare.
    ///
    /// Long pending lists are counted in parts, and other calls can run between the parts. For
    /// a count as of one moment, call this in a transaction.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let orders = thalweg::Store::open(&folder)?.stream("orders");
    /// orders.append([("item", "tea")])?;
    /// orders.create_group("billing", thalweg::Start::End)?;
    /// orders.append([("item", "rice")])?;
    /// assert_eq!(orders.count_needed(..)?, 1);
    /// # Ok(())
    /// # }
    /// ```
    pub fn count_needed(&self, range: impl RangeBounds<Id>) -> Result<u64> {
        let (mut range, mut total) = (IdRange::new(range), 0);
        loop {
            let (count, next) = self.session.run(|op| op.count_needed(&self.key, range))?;
            total += count;
            match next {
                Some(next) => range.first = next,
                None => return Ok(total),
            }
        }
    }

    /// The IDs in `range` that some group has yet to read or to acknowledge, whether or not they
    /// have entries. They come in order: each pending ID alone, then the unread IDs as one run.
    ///
    /// They are found in parts, as in [`count_needed`](Self::count_needed).
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let orders = thalweg::Store::open(&folder)?.stream("orders");
    /// let tea = orders.append([("item", "tea")])?;
    /// let billing = orders.create_group("billing", thalweg::Start::Beginning)?;
    /// billing.consumer("worker").read(1, thalweg::Wait::No)?;
    /// assert_eq!(orders.needed_ids(..=tea).next().transpose()?, Some(tea..=tea));
    /// # Ok(())
    /// # }
    /// ```
    pub fn needed_ids(
        &self,
        range: impl RangeBounds<Id>,
    ) -> impl Iterator<Item = Result<RangeInclusive<Id>>> {
        let mut rest = Some(IdRange::new(range));
        let parts = std::iter::from_fn(move || {
            let range = rest.take()?;
            Some(match self.session.run(|op| op.needed_ids(&self.key, range)) {
                Ok((runs, next)) => {
                    rest = next.map(|first| IdRange { first, ..range });
                    runs.into_iter().map(Ok).collect()
                }
                Err(error) => vec![Err(error)],
            })
        });
        parts.flatten()
    }

    /// The ID of the entry that has `newer` entries after it, without reading those.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let ticks = thalweg::Store::open(&folder)?.stream("ticks");
    /// let opening = ticks.append([("price", "9530")])?;
    /// ticks.append([("price", "9535")])?;
    /// assert_eq!(ticks.id_from_end(1)?, Some(opening));
    /// assert_eq!(ticks.id_from_end(2)?, None);
    /// # Ok(())
    /// # }
    /// ```
    pub fn id_from_end(&self, newer: u64) -> Result<Option<Id>> {
        self.session.run(|op| op.id_from_end(&self.key, newer))
    }

    /// The ID of the oldest entry that was appended after
    /// [`StreamStats::appends`](crate::StreamStats::appends) had this value.
    ///
    /// Every entry with a lower ID was there at that time. Comparing IDs alone cannot tell that,
    /// because [`set_last_id`](Self::set_last_id) lets new entries take the IDs of trimmed ones.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let ticks = thalweg::Store::open(&folder)?.stream("ticks");
    /// ticks.append([("price", "9530")])?;
    /// let mark = ticks.stats()?.appends;
    /// assert_eq!(ticks.first_id_since(mark)?, None);
    /// let later = ticks.append([("price", "9535")])?;
    /// assert_eq!(ticks.first_id_since(mark)?, Some(later));
    /// # Ok(())
    /// # }
    /// ```
    pub fn first_id_since(&self, appends: u64) -> Result<Option<Id>> {
        self.session.run(|op| op.first_id_since(&self.key, appends))
    }
}

impl Group {
    /// Those of `ids` that some group would still have to read or to acknowledge
    /// after this one acknowledged them: what [`ack_and_delete`](Self::ack_and_delete)
    /// with [`Acked`](crate::References::Acked) would spare. Their entries may be gone.
    pub fn needed_after_ack(&self, ids: impl IntoIterator<Item = Id>) -> Result<Vec<Id>> {
        let ids = Vec::from_iter(ids);
        self.run(|op, group| Ok(op.needed_after_ack(group, &ids)))
    }
}
