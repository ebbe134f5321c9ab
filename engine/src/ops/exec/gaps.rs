//! Gives operations the ranks of live entries, which inside a compacted segment need its gap map.

use std::sync::Arc;

use super::reader::Reader;
use super::step::{Step, Stop};
use crate::format::{GapMap, Tally};
use crate::state::{Ranks, Stream};
use crate::storage::SegmentRef;
use crate::types::Id;

impl<'r> Reader<'r> {
    /// A question that was answered before the operation's first effect can be asked again after
    /// it, because the operation holds every map that it has used.
    #[inline]
    pub fn ranks<'a>(
        &'a mut self,
        stream: &'a Stream,
    ) -> Ranks<'a, impl FnMut(&SegmentRef) -> Step<Arc<GapMap>> + use<'a, 'r>> {
        stream.ranks(|segment: &SegmentRef| self.gaps(segment))
    }

    pub fn gaps(&mut self, segment: &SegmentRef) -> Step<Arc<GapMap>> {
        if let Some(gaps) = self.fetched.gaps(segment) {
            return Ok(gaps?);
        }
        let Some(gaps) = self.blocks.gaps(segment) else {
            self.fetched.want_gaps(segment);
            return Err(Stop::Cold);
        };
        self.fetched.keep_gaps(segment, gaps.clone());
        Ok(gaps)
    }

    pub fn has_entry_above(&mut self, stream: &Stream, id: Id) -> Step<bool> {
        let above = self.seek_after(stream, id)?..stream.counters.end;
        Ok(self.ranks(stream).count(above)? > 0)
    }

    /// The number of live entries from a group's position on. If that lies in a segment that cannot
    /// be read, its gaps count as entries, so that the group can still be moved past it.
    #[inline]
    pub fn unread_from(&mut self, stream: &Stream, position: u64) -> Step<u64> {
        let unread = position..stream.counters.end;
        let counted = self.ranks(stream).count(unread.clone());
        match counted {
            Err(Stop::Refused(_)) => Ok(stream.count_at_most(unread)),
            counted => counted,
        }
    }

    /// As [`Stream::moved_tally`].
    #[inline]
    pub fn moved_tally(
        &mut self,
        stream: &Stream,
        group: &[u8],
        cursor: Id,
        position: Option<u64>,
    ) -> Step<Tally> {
        stream.moved_tally(group, cursor, position, |it| self.unread_from(stream, it))
    }

    /// As [`Stream::describe_as`].
    pub fn describe_as(&mut self, source: &Stream, stream: u64, head: u64) -> Step<Vec<u8>> {
        source.describe_as(stream, head, |it| self.unread_from(source, it))
    }
}
