//! The timed work of groups that retry: releasing the entries that were not acknowledged in time,
//! and making dead letters of spent ones that no reader will be given.

use super::idle_consumers::WORK_PER_TURN;
use crate::ops::exec::{GroupKey, Op, Step};
use crate::state::{DbKey, Least};
use crate::types::Id;
use crate::types::time::Millis;

impl Op<'_> {
    /// Sets the timers of a stream's groups, for a policy or a clock that may have changed.
    pub(super) fn set_group_timers(&mut self, key: &DbKey, stream: u64) {
        let names = self.state[stream].groups.keys();
        let retrying = names.filter(|name| self.state[stream].retries(name).are_on());
        for name in &Vec::from_iter(retrying.cloned()) {
            let group = GroupKey { key, stream, name };
            self.recall_dangling_rows(group);
            self.set_group_timer(group, self.next_second());
        }
    }

    /// Does one turn of work for a group whose timer has gone off, if there is one.
    pub(in crate::ops) fn run_next_group_timer(&mut self, key: &DbKey, stream: u64) -> Step<()> {
        let timer = self.state[stream].next_group_timer();
        let Some((_, name)) = timer.filter(|(due, _)| *due <= self.now).cloned() else {
            return Ok(());
        };
        let group = GroupKey { key, stream, name: &name };
        if !(self.state[stream].groups.contains_key(&name) && self.retries(group).are_on()) {
            self.state.clear_group_timer(stream, &name);
            return Ok(());
        }
        self.commit();
        self.recall_dangling_rows(group);
        let overdue = self.retries(group).overdue(self.group(group), self.now);
        let overdue = Vec::from_iter(overdue.take(WORK_PER_TURN).map(|row| row.id));
        let has_progressed = if overdue.is_empty() {
            self.remove_spent_rows(group)?
        } else {
            self.release_as_failed(group, &overdue)?;
            true
        };
        self.commit();
        // Clear the timer only now, so that an attempt that stops above is made again.
        self.state.clear_group_timer(stream, &name);
        self.set_group_timer(group, if has_progressed { self.now } else { self.next_second() });
        Ok(())
    }

    /// `retry_at` is when to try the dead-letter target again, if spent rows are waiting for it.
    fn set_group_timer(&mut self, key: GroupKey, retry_at: Millis) {
        let (group, retries) = (self.group(key), self.retries(key));
        let timeout = group.rows.first_delivery_from(0).zip(retries.ack_wait);
        let dues = [
            retries.overdue(group, self.now).next().map(|_| self.now),
            timeout.map(|(delivered, wait)| delivered.saturating_add(wait)),
            self.spent_ids(key, None).next().map(|_| retry_at),
        ];
        if let Some(due) = dues.into_iter().flatten().min() {
            self.state.schedule_group(key.stream, key.name, due);
        }
    }

    /// The released rows that are spent: their target has refused them, or the limit has fallen.
    fn spent_ids(&self, key: GroupKey, first: Option<Id>) -> impl Iterator<Item = Id> + use<'_> {
        let (group, spent_at) = (self.group(key), self.spent_at(key));
        let is_spent = move |least: Least| least.most_deliveries >= spent_at;
        group.rows.released_from(first, is_spent).map(|row| row.id)
    }

    /// Says whether another turn may find more to do.
    fn remove_spent_rows(&mut self, group: GroupKey) -> Step<bool> {
        let first = self.group(group).spent_scan;
        let spent = Vec::from_iter(self.spent_ids(group, first).take(WORK_PER_TURN));
        let retired = self.retire_spent_rows(group, &spent)?;
        // The next turn starts after the rows in damaged blocks, which could otherwise fill it.
        let goes_on = retired.count > 0 || retired.unreadable == WORK_PER_TURN;
        let next = spent[..retired.unreadable].last().copied().or(first).filter(|_| goes_on);
        self.state.resume_spent_rows_at(group.stream, group.name, next);
        Ok(goes_on)
    }
}
