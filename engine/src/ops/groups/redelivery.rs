//! Which pending rows a group read delivers again: the consumer's own, or idle ones that it claims.

use std::cell::Cell;
use std::ops::Bound::{Excluded, Unbounded};

use super::dead_letters::MAX_LETTERS;
use super::multi_key_reads::Part;
use crate::ops::exec::{GroupKey, GroupRead, Op, Step, unless_cold};
use crate::state::{Least, PendingRow};
use crate::types::{GroupReadFrom, Id, Name};

/// While the dead-letter target refuses entries, a read looks at no more spent rows than this.
const FEW_SPENT_ROWS: usize = 32;

/// Rows, each with its entry's ordinal unless that is gone.
type Rows = Vec<(PendingRow, Option<u64>)>;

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
    ) -> Step<Rows> {
        if part.from == GroupReadFrom::New && part.claim_idle_ms.is_none() {
            return Ok(Vec::new());
        }
        let (key, left) = (part.group, Cell::new(reads * FEW_SPENT_ROWS));
        let spent = SpentRows { deliveries: self.spent_at(key), left };
        let collect = |op: &mut Self| match (part.from, part.claim_idle_ms) {
            (GroupReadFrom::PendingAfter(after), _) => {
                op.own_rows(key, &request.consumer, after, count, &spent)
            }
            (_, min_idle) => op.claimable_rows(key, min_idle.unwrap_or(0), count, &spent),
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
    ) -> Step<Rows> {
        let stream = &self.state[key.stream];
        let group = &stream.groups[key.name];
        let Some(consumer) = group.consumer(consumer) else {
            return Ok(Vec::new());
        };
        let mut rows = Vec::new();
        for row in group.rows_of(consumer, (Excluded(after), Unbounded), |it| spent.allows(it)) {
            if count == 0 {
                break;
            }
            let is_spent = spent.take(row);
            let ordinal = unless_cold(self.reader.locate(stream, row.id))?;
            count -= usize::from(ordinal == Some(None) || !is_spent);
            rows.push((*row, ordinal.flatten()));
        }
        self.reader.check_all_fetched().map(|()| rows)
    }

    fn claimable_rows(
        &mut self,
        key: GroupKey,
        min_idle: u64,
        mut count: usize,
        spent: &SpentRows,
    ) -> Step<Rows> {
        let stream = &self.state[key.stream];
        let (mut rows, mut dangling) = (Vec::new(), Vec::new());
        for row in stream.groups[key.name].claimable(|it| spent.allows(it)) {
            if count == 0 || self.now.saturating_sub(row.time) < min_idle {
                break;
            }
            let is_spent = spent.take(row);
            // A row whose entry is gone is passed over, and stays pending.
            match unless_cold(self.reader.locate(stream, row.id))? {
                Some(None) => dangling.push(row.id),
                ordinal => {
                    count -= usize::from(!is_spent);
                    rows.push((*row, ordinal.flatten()));
                }
            }
        }
        if !dangling.is_empty() {
            self.state.mark_unclaimable(key.stream, key.name, &dangling);
        }
        self.reader.check_all_fetched().map(|()| rows)
    }
}
