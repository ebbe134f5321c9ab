//! The limit on a group's pending entries.
//!
//! An ID stays pending when its entry is trimmed or deleted, and its row is then *dangling*. No
//! reader can be given that entry again, so the row must not count towards the limit. Otherwise
//! it could stall the group for good.

use crate::ops::exec::{GroupKey, Op, Step, Stop, unless_cold};
use crate::state::DanglingScan;
use crate::types::Id;

impl Op<'_> {
    /// The group's limit, if it has one, and how many more entries it may make pending.
    pub(super) fn pending_room(&mut self, key: GroupKey) -> Step<Option<(u64, u64)>> {
        let Some(limit) = self.state[key.stream].group_limit(key.name, |it| it.max_pending) else {
            return Ok(None);
        };
        // A read that is planned again after an effect has already done this scan, and can no
        // longer fetch blocks.
        if !self.reader.has_effects {
            self.find_dangling_rows(key)?;
        }
        Ok(Some((limit, limit.saturating_sub(self.group(key).deliverable_rows()))))
    }

    /// Updates which of the group's rows are marked as dangling. Deletes mark rows themselves,
    /// so after the first scan this only has to catch up with trims, which move the stream's
    /// head.
    fn find_dangling_rows(&mut self, key: GroupKey) -> Step<()> {
        let stream = &self.state[key.stream];
        let (group, head) = (&stream.groups[key.name], stream.counters.head);
        let floor = match group.dangling_scan {
            Some(dangling_scan) if dangling_scan.head == head => return Ok(()),
            dangling_scan => dangling_scan.map_or(Id::MIN, |it| it.floor),
        };
        // A row can dangle between live ones although the stream has no tombstone: COPY leaves
        // deleted entries out, and appends after XSETID can pass over a row's ID.
        let looks_at_all = group.dangling_scan.is_none();
        let (mut verdicts, mut first_live) = (Vec::new(), None);
        // The first scan has marked the rows above the last ID, and appends keep those marks true.
        let last = if looks_at_all { Id::MAX } else { stream.counters.last_id };
        let rows = group.rows.iter_from(&floor).take_while(|row| row.id <= last);
        // A redriven row never dangles, and says nothing about the rows after it.
        for row in rows.filter(|row| !row.marks.is_redriven) {
            let is_dangling = match unless_cold(self.reader.locate(stream, row.id)) {
                Ok(found) => found == Some(None),
                // An entry in a damaged block is still there, for a repair to bring back.
                Err(Stop::Refused(_)) => false,
                Err(stop) => return Err(stop),
            };
            if is_dangling != row.marks.is_dangling {
                verdicts.push((row.id, is_dangling));
            }
            if !is_dangling {
                first_live.get_or_insert(row.id);
                if !looks_at_all {
                    break;
                }
            }
        }
        self.reader.check_all_fetched()?;
        let dangling_scan = DanglingScan { head, floor: first_live.unwrap_or(Id::MAX) };
        self.state.mark_dangling(key.stream, key.name, &verdicts, dangling_scan);
        Ok(())
    }
}
