//! Removes the consumers that have been idle for too long.

use crate::ops::exec::{GroupKey, Op, Step};
use crate::ops::streams::is_future;
use crate::state::DbKey;
use crate::types::time::Millis;
use crate::types::{Id, Name, Release, ReleaseOptions};

/// One turn at the state lock deals with about this many rows and consumers.
pub(super) const WORK_PER_TURN: usize = 1000;

impl Op<'_> {
    /// Removes the stream's idle consumers, and returns when this must next run.
    pub(super) fn remove_idle_consumers(
        &mut self,
        key: &DbKey,
        stream: u64,
    ) -> Step<Option<Millis>> {
        let (idle, due) = self.find_idle_consumers(key, stream);
        let mut work_left = WORK_PER_TURN;
        for (name, consumer) in &idle {
            let group = GroupKey { key, stream, name };
            let known = self.group(group);
            let rows = known.consumer(consumer).into_iter().flat_map(|it| known.all_rows_of(it));
            let ids = Vec::from_iter(rows.take(work_left).map(|row| row.id));
            self.release_as_failed(group, &ids)?;
            if ids.len() == work_left {
                self.commit();
                return Ok(Some(self.now));
            }
            self.remove_consumer(group, consumer)?;
            self.commit();
            work_left -= ids.len() + 1;
        }
        Ok(due)
    }

    /// Returns each idle consumer as a `(group, consumer)` pair, and the earliest time at which
    /// another could become idle.
    fn find_idle_consumers(&self, key: &DbKey, number: u64) -> (Vec<(Name, Name)>, Option<Millis>) {
        let stream = &self.state[number];
        let (mut idle, mut next_due) = (Vec::new(), None);
        for (name, group) in &stream.groups {
            let Some(limit) = stream.group_limit(name, |it| it.consumer_idle_ms) else {
                continue;
            };
            let waiting = self.volatile.waiters.consumers_of(key, name);
            for consumer in group.consumers() {
                let since = if waiting.contains(&consumer.name) {
                    self.now
                } else {
                    let times = [consumer.seen, consumer.waited_until].into_iter();
                    times
                        .filter(|it| !is_future(*it, self.now))
                        .fold(self.state.idle_since, u64::max)
                };
                let due = self.wall_time_of(since.saturating_add(limit));
                if due <= self.now {
                    idle.push((name.clone(), consumer.name.clone()));
                } else {
                    next_due = Some(due.min(next_due.unwrap_or(due)));
                }
            }
        }
        (idle, next_due.map(|due| due.max(self.next_second())))
    }

    /// Releases rows on no client's behalf, so a spent entry that cannot be read is no error.
    pub(super) fn release_as_failed(&mut self, group: GroupKey, ids: &[Id]) -> Step<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let (rows, spent_at) = (&self.group(group).rows, self.spent_at(group));
        let is_spent = |id: &Id| rows.get(id).is_some_and(|row| row.deliveries >= spent_at);
        let spent = Vec::from_iter(ids.iter().copied().filter(is_spent));
        let (letters, _) = self.plan_spent_rows(group, &spent)?;
        let options = ReleaseOptions::new(Release::Fail);
        self.release_rows(group, ids.to_vec(), letters, &options).map(drop)
    }
}
