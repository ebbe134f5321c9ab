//! Pending rows as the table and the dialogs show them.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use thalweg::{Group, GroupLimits, Id, Name, PendingEntry, PendingQuery, Release};

use super::format::span;
use super::text::label;

/// Rows are fetched this many at a time, so that a long search never holds the store for long.
pub(super) const ROWS_PER_FETCH: usize = 1000;
/// One search of a pending list examines at most this many rows.
pub(super) const MAX_EXAMINED: usize = 50_000;
/// The store describes all of a stream's groups, or all of a group's consumers, in one step that
/// holds up every client. A request does not ask where there are more than this.
pub(super) const MAX_DESCRIBED: u64 = 5000;
/// From this many deliveries on, an entry is likely to be what makes its consumers fail.
pub(super) const SUSPECT_DELIVERIES: u64 = 5;
/// `XNACK FATAL` leaves a count of `i64::MAX`, which `SILENT` can then lower. No count of real
/// deliveries comes anywhere near.
const FATAL_DELIVERIES: u64 = 1 << 62;

/// A group's dead-letter policy.
pub(super) struct DeadLetterPolicy {
    pub target: Name,
    pub deliveries: u64,
}

impl DeadLetterPolicy {
    pub fn of(group: &Group) -> thalweg::Result<Option<Self>> {
        let limits = group.limits()?;
        let policy = limits.dead_letter.zip(limits.max_deliveries);
        Ok(policy.map(|(target, most)| Self { target: target.value, deliveries: most.value }))
    }

    /// Whether a claim would move this row's entry to the target.
    pub fn takes(&self, row: &PendingEntry) -> bool {
        row.deliveries >= self.deliveries
    }

    /// Whether returning this row to its group would move its entry to the target.
    pub fn takes_returned(&self, row: &PendingEntry, mode: Release) -> bool {
        match mode {
            Release::Fatal => true,
            Release::Silent => row.deliveries.saturating_sub(1) >= self.deliveries,
            _ => self.takes(row),
        }
    }
}

#[derive(Serialize)]
pub(super) struct ShownRow {
    id: String,
    owner: Option<String>,
    idle: String,
    deliveries: u64,
    is_fatal: bool,
    is_suspect: bool,
    /// It is out of deliveries, so a claim moves it to the dead-letter stream.
    pub is_spent: bool,
    /// Its entry has been trimmed or deleted.
    pub is_gone: bool,
}

impl ShownRow {
    pub fn new(group: &Group, row: &PendingEntry, policy: Option<&DeadLetterPolicy>) -> Self {
        let is_gone = is_gone(group, row.id);
        Self {
            id: row.id.to_string(),
            owner: row.consumer.as_ref().map(|name| label(name)),
            idle: span(row.idle),
            deliveries: row.deliveries,
            is_fatal: row.deliveries >= FATAL_DELIVERIES,
            is_suspect: row.deliveries >= SUSPECT_DELIVERIES,
            is_spent: !is_gone && policy.is_some_and(|policy| policy.takes(row)),
            is_gone,
        }
    }
}

/// An entry that cannot be read, because of damage, is not gone. Nor is a redriven one, of which
/// the group has its own copy.
pub(super) fn is_gone(group: &Group, id: Id) -> bool {
    matches!(group.stream().count(id..=id), Ok(0)) && matches!(group.is_redriven(id), Ok(false))
}

/// Whether returned entries go to ordinary reads, and need no claim.
pub(super) fn redelivers(limits: &GroupLimits) -> bool {
    limits.ack_wait.as_ref().is_some_and(|it| !it.value.is_zero())
        || limits.backoff.as_ref().is_some_and(|it| !it.value.first.is_zero())
}

/// How long it is until the row is due, if that time is still to come.
pub(super) fn due_in(row: &PendingEntry) -> Option<Duration> {
    row.due_at?.duration_since(SystemTime::now()).ok()
}

/// The row with this ID, if it is pending.
pub(super) fn find(group: &Group, id: Id) -> thalweg::Result<Option<PendingEntry>> {
    Ok(group.pending(&PendingQuery::new(1).range(id..=id))?.pop())
}
