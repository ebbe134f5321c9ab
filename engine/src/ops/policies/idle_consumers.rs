//! Removes the consumers that have been idle for too long.

use crate::ops::exec::{GroupKey, Op, Step, Stop};
use crate::ops::groups::DeadLetters;
use crate::ops::streams::is_future;
use crate::state::DbKey;
use crate::types::time::Millis;
use crate::types::{Id, Name, Release, ReleaseOptions};

/// One turn at the state lock releases and removes about this many rows and consumers.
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
            let owned = self.group(group).consumer(consumer).into_iter();
            let ids: Vec<Id> =
                owned.flat_map(|it| it.pending.iter()).take(work_left).copied().collect();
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
        let options = ReleaseOptions::new(Release::Fail);
        match self.release(group, ids, &options) {
            // A spent entry could not be read, so it cannot be sent as a dead letter. Release
            // the rows without sending any. A later claim will report the error.
            Err(Stop::Refused(_)) => {
                self.release_rows(group, ids.to_vec(), DeadLetters::default(), &options).map(drop)
            }
            step => step.map(drop),
        }
    }
}
