//! Pending rows: adding, acknowledging and listing them.

use std::ops::Range;

use crate::format::{Effect, PendingRemoval};
use crate::ops::exec::{Change, GroupKey, Op, Step};
use crate::state::{Group, Least, PendingRow, Retries};
use crate::types::time::{Millis, elapsed, from_millis, millis};
use crate::types::{Id, Name, PendingEntry, PendingQuery, PendingSummary};

/// The highest delivery count, which marks an entry that can never succeed.
pub(in crate::ops) const MAX_DELIVERIES: u64 = i64::MAX as u64;

/// A delivery count after one more delivery.
pub(super) fn counted(deliveries: u64) -> u64 {
    deliveries.saturating_add(1).min(MAX_DELIVERIES)
}

/// Merges consecutive ordinals into ranges, keeping their order.
pub(super) fn runs_of(ordinals: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
    let mut runs: Vec<Range<u64>> = Vec::new();
    for ordinal in ordinals {
        match runs.last_mut() {
            Some(run) if run.end == ordinal => run.end += 1,
            _ => runs.push(ordinal..ordinal + 1),
        }
    }
    runs
}

/// Whether a row has been left alone long enough to be claimed.
pub(super) fn is_idle(row: &PendingRow, min_idle: u64, now: Millis) -> bool {
    row.least().is_idle(min_idle, now)
}

pub(crate) fn describe_pending(
    group: &Group,
    row: &PendingRow,
    due: Option<Millis>,
    now: Millis,
) -> PendingEntry {
    PendingEntry {
        id: row.id,
        consumer: group.owner(row).map(|consumer| consumer.name.clone()),
        delivered_at: from_millis(row.delivered_at()),
        idle: elapsed(row.delivered_at(), now),
        deliveries: row.deliveries,
        due_at: due.map(from_millis),
    }
}

impl Op<'_> {
    #[inline]
    pub(in crate::ops) fn retries(&self, key: GroupKey) -> Retries {
        if self.is_applier() {
            Retries::default()
        } else {
            self.state[key.stream].retries(key.name)
        }
    }

    /// Removes rows, if there are any, and counts them as changes.
    pub(super) fn remove_pending(
        &mut self,
        key: GroupKey,
        ids: &[Id],
        cause: PendingRemoval,
    ) -> Step<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.emit(Effect::RemovePending {
            stream: key.stream,
            group: key.name,
            ids: ids.into(),
            cause,
        })?;
        self.count_changes(ids.len());
        Ok(())
    }

    /// Makes one ID pending under `owner`. Without an owner, the row is marked as released, and
    /// `time` is the end of its back-off.
    pub(super) fn put_pending(
        &mut self,
        key: GroupKey,
        owner: Option<&Name>,
        time: Millis,
        deliveries: u64,
        id: Id,
    ) -> Step<()> {
        self.emit(Effect::PutPending {
            stream: key.stream,
            group: key.name,
            owner: owner.map(|name| &**name),
            time,
            deliveries,
            order: self.group(key).next_order,
            ids: [id].as_slice().into(),
            is_delivery: false,
        })
    }

    pub fn ack(&mut self, key: GroupKey, ids: &[Id]) -> Step<u64> {
        let mut ids = self.group(key).rows.among(ids);
        ids.sort_unstable();
        ids.dedup();
        let count = ids.len();
        if count > 0 {
            self.admit(Change::Small, key.name.len() + size_of_val(&ids[..]))?;
            self.remove_pending(key, &ids, PendingRemoval::Acked)?;
        }
        Ok(count as u64)
    }

    pub fn pending_summary(&self, key: GroupKey) -> PendingSummary {
        let group = self.group(key);
        let mut consumers =
            Vec::from_iter(group.owners().map(|it| (it.name.clone(), group.row_count_of(it))));
        consumers.sort_unstable();
        PendingSummary {
            count: group.rows.len() as u64,
            first: group.rows.first().map(|row| row.id),
            last: group.rows.last().map(|row| row.id),
            consumers,
        }
    }

    pub fn pending(&self, key: GroupKey, query: &PendingQuery) -> Vec<PendingEntry> {
        let (group, min_idle) = (self.group(key), millis(query.min_idle));
        let wanted = |least: Least| least.is_idle(min_idle, self.now);
        // Most polls for idle rows find none, which the row that has been idle longest shows.
        if !group.rows.first_delivered().is_some_and(|row| wanted(row.least())) {
            return Vec::new();
        }
        let ids = query.range.first..=query.range.last;
        let retries = self.retries(key);
        let describe = |row| describe_pending(group, &row, retries.due(&row), self.now);
        match query.consumer.as_ref().map(|name| group.consumer(name)) {
            None => group.rows.select(ids, wanted).take(query.count).map(describe).collect(),
            Some(Some(consumer)) => {
                group.rows_of(consumer, ids, wanted).take(query.count).map(describe).collect()
            }
            Some(None) => Vec::new(),
        }
    }
}
