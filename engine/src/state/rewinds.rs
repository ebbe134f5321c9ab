//! The points at which a stream's last ID was lowered, as `XSETID` can do.

use std::collections::VecDeque;
use std::ops::Range;

use crate::types::Id;

/// Each `(end, id)` says that no live entry before ordinal `end` has an ID above `id`. Dead
/// entries may, so stored IDs are in rising order only between two such points. The ordinals rise
/// along the list, and the IDs never fall.
#[derive(Debug, Default)]
#[expect(clippy::box_collection, reason = "few streams have any, and the rest pay only a pointer")]
pub(crate) struct Rewinds(Option<Box<VecDeque<(u64, Id)>>>);

impl Rewinds {
    fn points(&self) -> &VecDeque<(u64, Id)> {
        static NONE: VecDeque<(u64, Id)> = VecDeque::new();
        self.0.as_deref().unwrap_or(&NONE)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u64, Id)> {
        self.points().iter().copied()
    }

    pub(super) fn push(&mut self, end: u64, id: Id) {
        let points = self.0.get_or_insert_default();
        points.truncate(points.partition_point(|(earlier, _)| *earlier < end));
        // Every entry after the first point that is this high is dead, so no search needs the
        // points among them.
        let first = points.partition_point(|(_, ceiling)| *ceiling < id);
        points.truncate(first + 1);
        if let Some((_, ceiling)) = points.get_mut(first) {
            *ceiling = id;
        }
        points.push_back((end, id));
    }

    #[inline]
    pub(super) fn move_head(&mut self, head: u64) {
        let Some(points) = &mut self.0 else { return };
        while points.pop_front_if(|(end, _)| *end <= head).is_some() {}
    }

    /// The part of `ordinals` to search for `id`. It lies between two rewinds, so its stored IDs
    /// are in rising order, and `id` belongs in it or right after it.
    pub fn region_of(&self, id: Id, ordinals: Range<u64>) -> Range<u64> {
        let points = self.points();
        let at = points.partition_point(|(_, ceiling)| *ceiling < id);
        let start = at.checked_sub(1).map_or(ordinals.start, |before| points[before].0);
        start..points.get(at).map_or(ordinals.end, |(end, _)| *end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lower_rewind_takes_the_place_of_those_among_dead_entries() {
        let (mut rewinds, id) = (Rewinds::default(), |ms| Id::new(ms, 0));
        for (end, ms) in [(10, 5), (20, 15), (30, 25), (40, 35), (50, 12)] {
            rewinds.push(end, id(ms));
        }
        assert!(rewinds.iter().eq([(10, id(5)), (20, id(12)), (50, id(12))]));
        let regions = [5, 12, 13].map(|ms| rewinds.region_of(id(ms), 0..60));
        assert_eq!(regions, [0..10, 10..20, 50..60]);
        rewinds.move_head(10);
        assert_eq!(rewinds.iter().len(), 2);
    }
}
