//! Trims: which of the oldest entries go.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use super::nodes::Nodes;
use crate::error::Error;
use crate::format::{Effect, Notice, PendingRemoval};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Reader, Step, Stop, unless_cold};
use crate::state::{AckedProgress, DbKey, Stream};
use crate::types::{Id, Name, References, Threshold, Trim};

/// An attempt requests the blocks of at most this many freed IDs. A trim may need only the first.
const MAX_COLD_IDS: usize = 256;

#[derive(Default)]
struct Plan {
    /// The new head, if it moves. In a finished plan it is a live entry or the end.
    head: u64,
    /// The number of live entries before it.
    passed: u64,
    /// Further ranges to remove, which may lie beyond entries that a group still needs. In a
    /// finished plan they are runs of live entries.
    holes: Vec<Range<u64>>,
    /// The pending rows to remove with those entries.
    rows: Vec<Id>,
    /// The rows to remove from some groups only, because others have those entries redriven.
    rows_by_group: BTreeMap<Name, Vec<Id>>,
    scan: Option<AckedProgress>,
    /// Whether it has met as many pending IDs as it may, so that more entries may have to go.
    is_cut_short: bool,
}

impl Plan {
    fn effect_bytes(&self) -> usize {
        let by_group = self.rows_by_group.iter();
        let by_group =
            by_group.map(|(name, ids)| EFFECT_BYTES + name.len() + size_of_val(&ids[..]));
        size_of_val(&self.holes[..]) * 2 + size_of_val(&self.rows[..]) + by_group.sum::<usize>()
    }

    /// Moves the head past the holes that it meets, and takes the dead ordinals out of the others.
    fn finish_holes(&mut self, reader: &mut Reader, stream: &Stream) -> Step<()> {
        let (mut holes, mut ranks) = (mem::take(&mut self.holes), reader.ranks(stream));
        holes.sort_unstable_by_key(|it| it.start);
        self.head = stream.counters.head;
        for Range { start, end } in holes {
            let start = start.max(self.holes.last().map_or(self.head, |last| last.end));
            if start == self.head {
                self.passed += ranks.count(start..end)?;
                self.head = ranks.skip(end.max(start), 0)?;
            } else {
                self.holes.append(&mut ranks.first_runs(start..end, usize::MAX)?);
            }
        }
        Ok(())
    }

    /// A redriven entry does not need its original. Its letter is gone too, so a trim that took
    /// its row would lose the last copy.
    fn spare_redriven_rows(&mut self, stream: &Stream) {
        self.rows.retain(|&id| {
            let is_redriven = |name: &&Name| stream.groups[*name].redriven_entry(id).is_some();
            if !stream.holders(id..=id).any(|name| is_redriven(&name)) {
                return true;
            }
            for name in stream.holders(id..=id).filter(|name| !is_redriven(name)) {
                self.rows_by_group.entry(name.clone()).or_default().push(id);
            }
            false
        });
    }
}

impl Op<'_> {
    pub fn trim(&mut self, key: &DbKey, trim: Trim) -> Step<u64> {
        let removed =
            self.find_stream(key)?.map_or(Ok(0), |stream| self.trim_stream(stream, trim))?;
        self.count_changes(removed as usize);
        Ok(removed)
    }

    /// Requests the blocks that a trim will need after `incoming` more appends, because after
    /// those appends the operation can no longer stop to fetch. Returns the size of the trim's
    /// effects.
    pub(in crate::ops) fn prefetch_for_trim(
        &mut self,
        stream: u64,
        trim: Trim,
        incoming: u64,
    ) -> Step<usize> {
        let has_folds = self.state[stream].deleted.has_folds();
        if !(matches!(trim.threshold, Threshold::MaxLen(_)) && trim.references == References::Keep)
        {
            self.reader.keep_blocks();
        } else if !has_folds {
            return Ok(0);
        }
        if has_folds && trim.approximate && incoming > 0 {
            // A trim that would empty the stream now may by then stop at the start of the last node.
            let stream = &self.state[stream];
            let nodes = Nodes { stream, entries: self.volatile.settings.node_entries };
            self.reader.ranks(stream).skip(nodes.start_of_entry(stream.counters.end), 0)?;
        }
        Ok(self.plan_trim(stream, trim, incoming, usize::MAX)?.effect_bytes())
    }

    /// A quick check that returns false if the trim certainly removes nothing, as after most
    /// appends to a capped stream.
    #[inline]
    pub(super) fn may_trim(&self, stream: u64, trim: Trim) -> bool {
        let (Threshold::MaxLen(len), References::Keep) = (trim.threshold, trim.references) else {
            return true;
        };
        let stream = &self.state[stream];
        let (head, excess) = (stream.counters.head, stream.len().saturating_sub(len));
        let nodes = Nodes { stream, entries: self.volatile.settings.node_entries };
        // An answer that needs a gap map is left to the plan.
        let first_kept = || stream.ranks(|_| Err(())).skip(head, excess).ok();
        excess > 0 && (!trim.approximate || first_kept().is_none_or(|it| nodes.start_of(it) > head))
    }

    /// The most entries that the trim may remove.
    #[inline]
    pub(super) fn limit_of(&self, stream: u64, trim: Trim) -> u64 {
        let (stream, entries) = (&self.state[stream], self.volatile.settings.node_entries);
        let limit = trim.limit.unwrap_or(Nodes { stream, entries }.default_limit());
        if trim.approximate { limit } else { u64::MAX }
    }

    /// Returns how many entries were removed. The caller adds them to the count of changes.
    pub(in crate::ops) fn trim_stream(&mut self, stream: u64, trim: Trim) -> Step<u64> {
        self.trim_in_part(stream, trim, usize::MAX).map(|(removed, _)| removed)
    }

    /// The same, but it stops once it has met `steps` pending IDs, and also says whether it did.
    pub(in crate::ops) fn trim_in_part(
        &mut self,
        stream: u64,
        trim: Trim,
        steps: usize,
    ) -> Step<(u64, bool)> {
        let plan = self.plan_trim(stream, trim, 0, steps)?;
        let (len, old_head) = (self.state[stream].len(), self.state[stream].counters.head);
        if plan.head > old_head || !plan.holes.is_empty() {
            self.admit(Change::Freeing, plan.effect_bytes())?;
            // A trim of the head raises the `Trimmed` event by itself. Tombstones do not, so a
            // trim that may leave holes has one notice for all that it removes.
            let has_notice = plan.scan.is_some();
            if plan.head > old_head {
                self.move_head(stream, plan.head, plan.passed, !has_notice)?;
            }
            for ordinals in plan.holes {
                self.emit(Effect::AddTombstones { stream, ordinals })?;
            }
            if has_notice {
                let removed = len - self.state[stream].len();
                self.emit_notice(stream, Notice::Trimmed { removed })?;
            }
            self.drop_from_groups(stream, &plan.rows)?;
            for (group, ids) in &plan.rows_by_group {
                let (ids, cause) = (ids.into(), PendingRemoval::Dropped);
                self.emit(Effect::RemovePending { stream, group, ids, cause })?;
            }
        }
        plan.scan.into_iter().for_each(|scan| self.state.advance_acked_scan(stream, scan));
        Ok((len - self.state[stream].len(), plan.is_cut_short))
    }

    fn plan_trim(&mut self, number: u64, trim: Trim, incoming: u64, steps: usize) -> Step<Plan> {
        let limit = self.limit_of(number, trim);
        let (stream, reader) = (&self.state[number], &mut self.reader);
        let Range { start: head, end } = stream.ordinals();
        let nodes = Nodes { stream, entries: self.volatile.settings.node_entries };
        // At most `excess` entries go, all of them before `bound`.
        let (excess, bound) = match trim.threshold {
            Threshold::MaxLen(len) => ((stream.len() + incoming).saturating_sub(len), end),
            Threshold::MinId(id) => (u64::MAX, reader.seek(stream, id)?),
            Threshold::Before(ordinal) => (u64::MAX, ordinal),
        };
        if excess == 0 || bound <= head {
            return Ok(Plan::default());
        }
        // A limit counts whole nodes, even where only a part of one would go.
        let within_limit = match limit {
            u64::MAX => end,
            _ if incoming > 0 && limit == stream.len() => nodes.start_of_entry(end),
            _ => match reader.ranks(stream).skip(head, limit) {
                // The default limit only spreads the work. If it falls in a segment that cannot be
                // read, it would stop every such trim for good, and the stream would grow.
                Err(Stop::Refused(Error::Damaged(_))) if trim.limit.is_none() => end,
                at_limit => nodes.start_of(at_limit?),
            },
        };
        if within_limit <= head {
            return Ok(Plan::default());
        }
        if trim.references == References::Acked && !stream.groups.is_empty() {
            return plan_acked(reader, stream, excess.min(limit), bound, steps);
        }
        let mut new_head = bound.min(reader.ranks(stream).skip(head, excess)?).min(within_limit);
        if trim.approximate && trim.references == References::Keep {
            new_head = nodes.start_of(new_head);
        }
        let drops_rows = trim.references == References::Delete && new_head > head;
        let mut plan = Plan { head: new_head, ..Plan::default() };
        if drops_rows {
            plan_dropped_rows(reader, stream, &mut plan, steps)?;
        }
        if stream.redriven_bytes > 0 {
            plan.spare_redriven_rows(stream);
        }
        plan.passed = reader.ranks(stream).count(head..plan.head)?;
        plan.head = reader.ranks(stream).skip(plan.head, 0)?;
        Ok(plan)
    }
}

/// Lists the pending IDs of the live entries before the plan's head. If there are more than `steps`
/// to look at, it moves that head back.
fn plan_dropped_rows(
    reader: &mut Reader,
    stream: &Stream,
    plan: &mut Plan,
    steps: usize,
) -> Step<()> {
    let oldest = stream.extents.list().front().map_or(Id::MIN, |it| it.span.first_id);
    if stream.pending_from(oldest).next().is_none() {
        return Ok(());
    }
    let first_kept = reader.ranks(stream).skip(plan.head, 0)?;
    let first_kept = if first_kept < stream.counters.end {
        Some(reader.id_at(stream, first_kept)?)
    } else {
        None
    };
    // Starting at the first live entry passes over the rows that earlier trims have left behind.
    let first = match reader.id_at(stream, stream.counters.head) {
        Err(Stop::Refused(_)) => oldest,
        found => found?,
    };
    let mut ids = Vec::new();
    for id in stream.pending_from(first).take_while(|id| first_kept.is_none_or(|kept| *id < kept)) {
        match (ids.len() >= steps).then(|| reader.seek(stream, id)) {
            Some(Ok(head)) if head > stream.counters.head => {
                (plan.head, plan.is_cut_short) = (head, true);
                break;
            }
            Some(Err(Stop::Cold)) => return Err(Stop::Cold),
            // In a damaged block it cannot tell where to stop, and goes on to the next.
            _ => ids.push(id),
        }
    }
    // A row whose block is damaged is removed too, so that a trim can get past damage.
    let goes = |id: &Id| matches!(reader.locate(stream, *id), Ok(Some(_)) | Err(Stop::Refused(_)));
    plan.rows = ids.into_iter().filter(goes).collect();
    reader.check_all_fetched()
}

/// Plans the removal of up to `budget` entries before `bound` that no group needs. It steps
/// from one pending ID to the next, so it reads only the blocks that hold those IDs.
fn plan_acked(
    reader: &mut Reader,
    stream: &Stream,
    mut budget: u64,
    bound: u64,
    mut steps: usize,
) -> Step<Plan> {
    let read_by_all = stream.read_by_all().unwrap_or(Id::MAX);
    let bound = bound.min(reader.seek_after(stream, read_by_all)?);
    let earlier = stream.acked_scan.as_deref();
    let mut scan = AckedProgress { floor: earlier.map_or(Id::MIN, |it| it.floor), settled: 0 };
    let (mut holes, mut cold) = (Vec::new(), 0);

    for &id in earlier.into_iter().flat_map(|it| &it.freed) {
        if budget == 0 || steps == 0 || cold == MAX_COLD_IDS {
            break;
        }
        steps -= 1;
        // An ID that another group has pending is listed again when that group is done with it.
        if !stream.is_pending(id) {
            match unless_cold(reader.locate(stream, id))? {
                Some(Some(ordinal)) if ordinal >= bound => break,
                Some(Some(ordinal)) => {
                    holes.push(ordinal..ordinal + 1);
                    budget -= 1;
                }
                Some(None) => {}
                None => cold += 1,
            }
        }
        scan.settled += 1;
    }

    // The floor must not pass the last ID, because new entries would then be below it.
    let last = read_by_all.min(stream.counters.last_id);
    let mut pending_ids = stream.pending_from(scan.floor).take_while(|id| *id <= last);
    while budget > 0 && steps > 0 {
        steps -= 1;
        let pending = pending_ids.next();
        let start = unless_cold(reader.seek(stream, scan.floor))?;
        let stop = pending.map_or(Ok(Some(bound)), |id| unless_cold(reader.seek(stream, id)))?;
        if let (Some(start), Some(stop)) = (start, stop) {
            let (mut ranks, mut end) = (reader.ranks(stream), stop.min(bound));
            let live = ranks.count(start..end)?;
            let mut taken = live.min(budget);
            if taken > 0 {
                let start = ranks.skip(start, 0)?;
                // Past the head, each run of live entries takes an effect, and so a step.
                let dead = if start == stream.counters.head { 0 } else { end - start - live };
                if dead > steps as u64 {
                    taken = taken.min(steps as u64 + 1);
                }
                if taken < live {
                    end = ranks.skip(start, taken)?;
                }
                steps -= dead.min(taken - 1) as usize;
                budget -= taken;
                holes.push(start..end);
            }
            if end < stop {
                break;
            }
        }
        let Some(after) = pending.and_then(Id::next) else {
            break;
        };
        scan.floor = after;
    }
    reader.check_all_fetched()?;
    let mut plan = Plan { holes, scan: Some(scan), is_cut_short: steps == 0, ..Plan::default() };
    plan.finish_holes(reader, stream).map(|()| plan)
}
