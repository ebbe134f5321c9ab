//! Which pending rows a group read delivers again: the consumer's own, idle ones that it claims,
//! or released ones that its group retries.

use std::cell::Cell;
use std::mem;
use std::ops::RangeInclusive;

use super::dead_letters::MAX_LETTERS;
use super::multi_key_reads::Part;
use super::pending::MAX_DELIVERIES;
use super::pending_entries::locate;
use crate::ops::exec::{GroupKey, GroupRead, Op, Step, unless_cold};
use crate::state::{Least, PendingRow, Stream};
use crate::types::time::{Millis, millis};
use crate::types::{GroupReadFrom, Id, Name};

/// While the dead-letter target refuses entries, a read looks at no more spent rows than this.
const FEW_SPENT_ROWS: usize = 32;

/// A read retries at most this many entries of a stream whatever its count, and drops as many
/// rows, so that its time under the lock does not follow the number that fall due together.
const MAX_RETRIES: usize = 10_000;

/// The pending rows that a read has met.
#[derive(Default)]
pub(super) struct Redeliveries {
    /// Each with its entry's ordinal, unless that is gone.
    pub rows: Vec<(PendingRow, Option<u64>)>,
    /// The rows to drop, because their entries are gone.
    pub gone: Vec<Id>,
    /// Whether more are due than one read may take. New entries must not overtake those.
    pub is_cut_short: bool,
}

impl Redeliveries {
    /// The rows that have an entry, each with its ordinal.
    pub fn live(&self) -> impl Iterator<Item = (&PendingRow, u64)> + Clone {
        self.rows.iter().filter_map(|(row, ordinal)| Some((row, (*ordinal)?)))
    }
}

/// Bounds how many spent rows a read collects, since they do not count towards its `count`.
struct SpentRows {
    deliveries: u64,
    left: Cell<usize>,
}

impl SpentRows {
    fn allows(&self, least: Least) -> bool {
        least.deliveries < self.deliveries || self.left.get() > 0
    }

    /// Counts the row if it is spent, and says whether it is.
    fn take(&self, row: &PendingRow) -> bool {
        let is_spent = row.deliveries >= self.deliveries;
        self.left.update(|left| left.saturating_sub(is_spent.into()));
        is_spent
    }
}

impl Op<'_> {
    /// Up to `count` rows, and the spent rows among them, for `reads` reads of the stream.
    pub(super) fn rows_to_redeliver(
        &mut self,
        request: &GroupRead,
        part: Part,
        count: usize,
        reads: usize,
    ) -> Step<Redeliveries> {
        self.recall_dangling_rows(part.group);
        // No row can have been idle since before the epoch.
        let min_idle = part.claim_idle_ms.filter(|min_idle| *min_idle <= self.now);
        if part.from == GroupReadFrom::New && min_idle.is_none() {
            return self.rows_to_retry(part.group, count, reads);
        }
        let (key, left) = (part.group, Cell::new(reads * FEW_SPENT_ROWS));
        let spent = SpentRows { deliveries: self.spent_at(key), left };
        let collect = |op: &mut Self| match (part.from, min_idle) {
            (GroupReadFrom::PendingAfter(after), _) => {
                op.own_rows(key, &request.consumer, after, count, &spent)
            }
            (_, min_idle) => op.claimable_rows(key, min_idle.unwrap_or(0), count, &spent, reads),
        };
        let rows = collect(self)?;
        if spent.left.get() > 0 || self.open_target(key)?.is_none() {
            return Ok(rows);
        }
        // One more row than a read can send shows that some are left.
        spent.left.set(reads * (MAX_LETTERS + 1));
        collect(self)
    }

    /// The consumer's own pending rows after the ID `after`. Spent rows do not count towards
    /// `count`, so a read that returns fewer entries than it asked for means that no more are
    /// left.
    fn own_rows(
        &mut self,
        key: GroupKey,
        consumer: &Name,
        after: Id,
        mut count: usize,
        spent: &SpentRows,
    ) -> Step<Redeliveries> {
        let stream = &self.state[key.stream];
        let group = &stream.groups[key.name];
        let Some((consumer, first)) = group.consumer(consumer).zip(after.next()) else {
            return Ok(Redeliveries::default());
        };
        let mut rows = Vec::new();
        for row in group.rows_of(consumer, first..=Id::MAX, |it| spent.allows(it)) {
            if count == 0 {
                break;
            }
            let is_spent = spent.take(&row);
            let ordinal = unless_cold(locate(&mut self.reader, stream, group, row.id))?;
            count -= usize::from(ordinal == Some(None) || !is_spent);
            rows.push((row, ordinal.flatten()));
        }
        self.reader.check_all_fetched().map(|()| Redeliveries { rows, ..Redeliveries::default() })
    }

    /// The rows that a read with `CLAIM` takes: released ones that are due, and then idle ones.
    fn claimable_rows(
        &mut self,
        key: GroupKey,
        min_idle: u64,
        mut count: usize,
        spent: &SpentRows,
        reads: usize,
    ) -> Step<Redeliveries> {
        let (stream, now) = (&self.state[key.stream], self.now);
        let (group, retries) = (&stream.groups[key.name], self.retries(key));
        let allows = |least| spent.allows(least);
        let released = group.rows.released(0..=retries.free_until(now), allows);
        let last_idle = if min_idle == 0 { Millis::MAX } else { now - min_idle };
        let most_gone = if retries.are_on() { reads * MAX_RETRIES } else { usize::MAX };
        let mut found = Redeliveries::default();
        for row in released.chain(group.rows.delivered(0..=last_idle, allows)) {
            if count == 0 || found.gone.len() == most_gone {
                break;
            }
            let is_spent = spent.take(&row);
            match unless_cold(locate(&mut self.reader, stream, group, row.id))? {
                Some(None) => found.gone.push(row.id),
                ordinal => {
                    count -= usize::from(!is_spent);
                    found.rows.push((row, ordinal.flatten()));
                }
            }
        }
        // As in Redis, a row whose entry is gone is passed over, and stays pending.
        if !retries.are_on() && !found.gone.is_empty() {
            self.state.mark_unclaimable(key.stream, key.name, &mem::take(&mut found.gone));
        }
        self.reader.check_all_fetched().map(|()| found)
    }

    /// The released rows that an ordinary read of new entries is given first.
    fn rows_to_retry(&mut self, key: GroupKey, count: usize, reads: usize) -> Step<Redeliveries> {
        let (stream, most) = (&self.state[key.stream], reads * MAX_RETRIES);
        let (group, retries) = (&stream.groups[key.name], self.retries(key));
        let mut found = Redeliveries::default();
        if group.released == 0 {
            return Ok(found);
        }
        let due = retries
            .are_on()
            .then(|| retriable_rows(stream, key.name, 0..=retries.free_until(self.now)));
        let untried = due.is_none().then(|| group.untried_rows());
        for row in due.into_iter().flatten().chain(untried.into_iter().flatten()) {
            found.is_cut_short = found.rows.len() == most;
            if found.is_cut_short || found.rows.len() == count || found.gone.len() == most {
                break;
            }
            match unless_cold(locate(&mut self.reader, stream, group, row.id))? {
                Some(None) => found.gone.push(row.id),
                ordinal => found.rows.push((row, ordinal.flatten())),
            }
        }
        self.reader.check_all_fetched().map(|()| found)
    }

    /// A group that retries drops the rows whose entries are gone, so it must not pass over those
    /// that a claim marked before it had that policy.
    pub(in crate::ops) fn recall_dangling_rows(&mut self, key: GroupKey) {
        if self.group(key).rows.has_unclaimable() && self.retries(key).are_on() {
            self.state.forget_unclaimable(key.stream, key.name);
        }
    }

    /// Sets a timer that wakes a waiting reader when the next pending row falls due for it.
    pub(in crate::ops) fn schedule_redelivery(&mut self, request: &GroupRead) {
        let (min_idle, now) = (request.options.claim.map(millis), self.now);
        if min_idle.is_none() && !self.state.may_have_policies {
            return;
        }
        for (key, _) in &request.streams {
            let stream = self.state.find(key).map(|number| &self.state[number]);
            let Some((stream, group)) =
                stream.and_then(|it| Some((it, it.groups.get(&request.group)?)))
            else {
                continue;
            };
            let claim_due = min_idle.and_then(|min_idle| {
                let too_recent = now.checked_sub(min_idle).map_or(0, |claimable| claimable + 1);
                Some(group.rows.first_delivery_from(too_recent)?.saturating_add(min_idle))
            });
            // One read drops only so many rows whose entries are gone, so some may be due already.
            let retries = stream.retries(&request.group);
            let next = retries
                .are_on()
                .then(|| retriable_rows(stream, &request.group, 0..=Millis::MAX).next());
            let retry_due = next.flatten().map(|row| retries.due(&row).unwrap_or(now).max(now));
            if let Some(due) = claim_due.into_iter().chain(retry_due).min() {
                self.state.schedule(stream.number(), due);
            }
        }
    }
}

/// The released rows whose back-off ends within `times`, without those that must not be tried
/// again: spent ones, and those that were released as fatal.
fn retriable_rows<'s>(
    stream: &'s Stream,
    group: &Name,
    times: RangeInclusive<Millis>,
) -> impl Iterator<Item = PendingRow> + use<'s> {
    let spent_at = stream.spent_at(group).min(MAX_DELIVERIES);
    stream.groups[group].rows.released(times, move |least| least.deliveries < spent_at)
}
