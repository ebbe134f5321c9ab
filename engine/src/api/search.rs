//! Finding a stream's entries by their fields.

use std::ops::RangeBounds;

use super::Stream;
use crate::error::{Error, Result};
use crate::storage::{Search, SearchPage};
use crate::types::{Id, IdRange, SearchOptions};

/// Search.
impl Stream {
    /// Finds the entries in `range` whose fields have the values in `options`.
    ///
    /// There is no index, so this scans, and one call does a bounded amount of it: at most 250,000
    /// entries or about 16 MiB, for about 1 MiB of matches. Go on from [`SearchPage::next`] until
    /// there is none. An entry that is in the range throughout is found exactly once.
    ///
    /// ```
    /// use thalweg::{Id, SearchOptions};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let orders = thalweg::Store::open(&folder)?.stream("orders");
    /// let tea = orders.append([("customer", "ana"), ("item", "tea")])?;
    /// orders.append([("customer", "bo"), ("item", "rice")])?;
    ///
    /// let of_ana = SearchOptions::new().field("customer", "ana");
    /// let (mut found, mut next) = (Vec::new(), Some(Id::MIN));
    /// while let Some(from) = next {
    ///     let page = orders.search(from.., &of_ana)?;
    ///     found.extend(page.entries.iter().map(|order| order.id()));
    ///     next = page.next;
    /// }
    /// assert_eq!(found, [tea]);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// The scan holds no lock, but blocks the caller, and a long one uses a second thread. So on a
    /// [non-blocking](crate::Session::set_nonblocking) session it always fails with
    /// [`Error::WouldBlock`]. A damaged block fails the call with [`Error::Damaged`], which has the
    /// IDs to search around.
    pub fn search(
        &self,
        range: impl RangeBounds<Id>,
        options: &SearchOptions,
    ) -> Result<SearchPage> {
        if self.session.is_nonblocking() {
            return Err(Error::WouldBlock);
        }
        let (range, search) = (IdRange::new(range), Search::new(options)?);
        let (view, has_more) =
            self.session.run(|op| op.entries_to_search(&self.key, range, search.reverse))?;
        search.page(&view, has_more)
    }
}
