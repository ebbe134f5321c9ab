//! Which entries the groups still need: what a delete or a trim with `ACKED` would spare.

use std::ops::RangeInclusive;

use crate::ops::exec::{GroupKey, Op, Step};
use crate::state::{DbKey, Stream};
use crate::types::{Id, IdRange};

/// One operation looks at this many pending IDs, so that counting a large range never holds the
/// state lock for long.
const IDS_PER_OPERATION: usize = 256;

/// What groups need of `range`: the pending IDs among those that all have read, in order, and then
/// the IDs that some group has yet to read. Returns `None` if the stream has no groups.
fn needed_in(stream: &Stream, range: IdRange) -> Option<(impl Iterator<Item = Id>, IdRange)> {
    let read_by_all = stream.read_by_all()?;
    let last = range.last.min(read_by_all);
    let pending = stream.pending_from(range.first).take_while(move |id| *id <= last);
    let unread = IdRange::after(read_by_all);
    let unread =
        IdRange { first: unread.first.max(range.first), last: unread.last.min(range.last) };
    Some((pending, unread))
}

impl Op<'_> {
    /// Counts the entries that groups still need, from the start of `range`. If it stops before
    /// the end of the range, it also returns the ID to continue from.
    pub fn count_needed(&mut self, key: &DbKey, range: IdRange) -> Step<(u64, Option<Id>)> {
        let Some(number) = self.find_stream(key)? else {
            return Ok((0, None));
        };
        let stream = &self.state[number];
        let Some((mut pending, unread)) = needed_in(stream, range) else {
            return Ok((0, None));
        };
        let part = pending.by_ref().take(IDS_PER_OPERATION);
        // A pending ID whose entry is gone is not counted.
        let ordinals = self.reader.locate_all(stream, part.map(Some))?;
        let live = ordinals.into_iter().flatten().count() as u64;
        if let Some(next) = pending.next() {
            return Ok((live, Some(next)));
        }
        let unread = self.reader.ordinals(stream, unread)?;
        Ok((live + self.reader.ranks(stream).count(unread)?, None))
    }

    /// The first few runs of IDs in `range` that groups still need, and the ID to continue from.
    pub fn needed_ids(
        &mut self,
        key: &DbKey,
        range: IdRange,
    ) -> Step<(Vec<RangeInclusive<Id>>, Option<Id>)> {
        let Some(number) = self.find_stream(key)? else {
            return Ok((Vec::new(), None));
        };
        let stream = &self.state[number];
        let Some((mut pending, unread)) = needed_in(stream, range) else {
            return Ok((Vec::new(), None));
        };
        let part = pending.by_ref().take(IDS_PER_OPERATION);
        let mut runs = Vec::from_iter(part.map(|id| id..=id));
        let next = pending.next();
        if next.is_none() && unread.first <= unread.last {
            runs.push(unread.first..=unread.last);
        }
        Ok((runs, next))
    }

    pub fn needed_after_ack(&self, key: GroupKey, ids: &[Id]) -> Vec<Id> {
        let stream = &self.state[key.stream];
        ids.iter().copied().filter(|id| stream.is_needed(*id, Some(key.name))).collect()
    }
}
