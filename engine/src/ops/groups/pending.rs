//! Pending rows: adding, acknowledging and listing them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::format::{Effect, PendingRemoval};
use crate::ops::exec::{Change, GroupKey, Op, Step};
use crate::state::{Group, PendingRow};
use crate::types::time::{Millis, elapsed, from_millis, millis};
use crate::types::{Id, Name, PendingEntry, PendingQuery, PendingSummary};

/// The highest delivery count, which marks an entry that can never succeed.
pub(super) const MAX_DELIVERIES: u64 = i64::MAX as u64;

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
    row.is_released() || now.saturating_sub(row.time) >= min_idle
}

pub(crate) fn describe_pending(group: &Group, row: &PendingRow, now: Millis) -> PendingEntry {
    PendingEntry {
        id: row.id,
        consumer: group.owner(row).map(|consumer| consumer.name.clone()),
        delivered_at: from_millis(row.time),
        idle: elapsed(row.time, now),
        deliveries: row.deliveries,
    }
}

impl Op<'_> {
    /// Makes one ID pending under `owner`. Without an owner, the row is marked as released.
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
        let rows = &self.group(key).rows;
        let mut ids: Vec<Id> = ids.iter().copied().filter(|id| rows.get(id).is_some()).collect();
        ids.sort_unstable();
        ids.dedup();
        let count = ids.len();
        if count > 0 {
            self.admit(Change::Small, key.name.len() + size_of_val(&ids[..]))?;
            let (ids, cause) = (ids.into(), PendingRemoval::Acked);
            self.emit(Effect::RemovePending { stream: key.stream, group: key.name, ids, cause })?;
            self.count_changes(count);
        }
        Ok(count as u64)
    }

    pub fn pending_summary(&self, key: GroupKey) -> PendingSummary {
        let group = self.group(key);
        let owners = group.consumers().filter(|consumer| consumer.pending.len() > 0);
        PendingSummary {
            count: group.rows.len() as u64,
            first: group.rows.first().map(|row| row.id),
            last: group.rows.last().map(|row| row.id),
            consumers: owners.map(|it| (it.name.clone(), it.pending.len() as u64)).collect(),
        }
    }

    pub fn pending(&self, key: GroupKey, query: &PendingQuery) -> Vec<PendingEntry> {
        let group = self.group(key);
        let rows = match &query.consumer {
            None => self.select(group, query, group.rows.iter_from(&query.range.first)),
            Some(name) => {
                let ids = group
                    .consumer(name)
                    .into_iter()
                    .flat_map(|it| it.pending.iter_from(&query.range.first));
                self.select(group, query, ids.filter_map(|id| group.rows.get(id)))
            }
        };
        rows.into_iter().map(|row| describe_pending(group, row, self.now)).collect()
    }

    /// Selects the rows that match `query`, in ID order.
    ///
    /// It walks `by_id`, and each time it meets a row that is not idle enough, it also takes
    /// one step through the rows in delivery order. That second walk yields the idle rows
    /// first, so when it meets a row that is not idle enough, it has seen every match. A query
    /// that few rows match is therefore cheap, however many are pending.
    fn select<'g>(
        &self,
        group: &'g Group,
        query: &PendingQuery,
        by_id: impl Iterator<Item = &'g PendingRow>,
    ) -> Vec<&'g PendingRow> {
        let passes = |row: &PendingRow| is_idle(row, millis(query.min_idle), self.now);
        let is_asked_for = |row: &PendingRow| {
            (query.range.first..=query.range.last).contains(&row.id)
                && query
                    .consumer
                    .as_ref()
                    .is_none_or(|name| group.owner(row).is_some_and(|it| it.name == *name))
        };
        let (mut found, mut idle, mut in_delivery_order) =
            (Vec::new(), BTreeMap::new(), group.in_delivery_order());
        for row in by_id.take_while(|row| row.id <= query.range.last) {
            if found.len() == query.count {
                break;
            }
            if passes(row) {
                found.push(row);
            } else if let Some(row) = in_delivery_order.next().filter(|row| passes(row)) {
                idle.extend(is_asked_for(row).then_some((row.id, row)));
                if idle.len() > query.count {
                    idle.pop_last();
                }
            } else {
                return idle.into_values().collect();
            }
        }
        found
    }
}
