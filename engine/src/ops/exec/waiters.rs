//! The readers that wait for entries or elements, queued by key.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::deferred::Deferred;
use super::waiter::{GroupRead, WaitQueue, Waiter};
use crate::error::Error;
use crate::state::DbKey;
use crate::storage::NumberMap;
use crate::types::{Name, Stats};

/// Which readers of a key a change may concern.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::ops) enum Wake {
    All,
    /// Only those that may be given pending entries: by claiming, or by their group's policy.
    Claimers,
    /// Only those whose group has a limit on its pending entries.
    Limited,
}

#[derive(Default)]
pub(crate) struct Waiters {
    arrivals: u64,
    by_arrival: NumberMap<u64, Arc<Waiter>>,
    by_key: HashMap<DbKey, BTreeMap<WaitQueue, BTreeSet<u64>>>,
    /// How many of those keys have a group reader.
    group_keys: u64,
    /// Readers that could not be served right after a commit, because their read had to wait
    /// for a block, a lock or space. Housekeeping retries them.
    pub stalled: BTreeSet<u64>,
}

impl Waiters {
    /// Returns the reader's number in the order of arrival.
    pub(in crate::ops) fn add(&mut self, waiter: Waiter) -> u64 {
        self.arrivals += 1;
        for key in waiter.keys() {
            let queues = self.by_key.entry(key).or_default();
            let had_group = has_group(queues);
            queues.entry(waiter.queue()).or_default().insert(self.arrivals);
            self.group_keys += u64::from(has_group(queues) && !had_group);
        }
        self.by_arrival.insert(self.arrivals, Arc::new(waiter));
        self.arrivals
    }

    pub(in crate::ops) fn get(&self, arrival: u64) -> Option<Arc<Waiter>> {
        self.by_arrival.get(&arrival).cloned()
    }

    pub fn remove(&mut self, arrival: u64) {
        let Some(waiter) = self.by_arrival.remove(&arrival) else {
            return;
        };
        let queue = waiter.queue();
        let held_others_up = self.stalled.remove(&arrival) && queue != WaitQueue::Plain;
        for key in waiter.keys() {
            if held_others_up {
                // The next reader in the queue was not tried while this one was stalled, and
                // there may be no further commit to wake it. Have housekeeping try it.
                self.stalled.extend(self.next_in(&key, &queue, arrival));
            }
            let Some(queues) = self.by_key.get_mut(&key) else {
                continue;
            };
            if queues.get_mut(&queue).is_some_and(|it| it.remove(&arrival) && it.is_empty()) {
                queues.remove(&queue);
                self.group_keys -= u64::from(queue.is_group() && !has_group(queues));
            }
            if queues.is_empty() {
                self.by_key.remove(&key);
            }
        }
    }

    pub fn fail(&mut self, arrival: u64, error: Error, deferred: &mut Deferred) {
        self.get(arrival).inspect(|waiter| waiter.fail(error, deferred));
        self.remove(arrival);
    }

    pub(super) fn fail_all(&mut self, reason: &Error, deferred: &mut Deferred) {
        self.by_arrival.drain().for_each(|(_, waiter)| waiter.fail(reason.clone(), deferred));
        self.by_key.clear();
        self.group_keys = 0;
        self.stalled.clear();
    }

    #[inline]
    pub(super) fn is_awaited(&self, key: &DbKey) -> bool {
        !self.by_key.is_empty() && self.by_key.contains_key(key)
    }

    #[inline]
    pub(in crate::ops) fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    /// The keys of `database` that readers wait on, in sorted order.
    pub(super) fn keys_in(&self, database: u8) -> BTreeSet<DbKey> {
        self.by_key.keys().filter(|key| key.database == database).cloned().collect()
    }

    /// The first reader of each of a key's queues.
    pub(in crate::ops) fn heads(&self, key: &DbKey) -> BTreeMap<u64, WaitQueue> {
        let queues = self.by_key.get(key).into_iter().flatten();
        queues.filter_map(|(queue, arrivals)| Some((*arrivals.first()?, queue.clone()))).collect()
    }

    /// The consumers of a group that wait on its stream.
    pub(in crate::ops) fn consumers_of(&self, key: &DbKey, group: &Name) -> BTreeSet<&Name> {
        let queues = self.by_key.get(key).into_iter().flatten();
        queues
            .filter(|(queue, _)| matches!(queue, WaitQueue::Group { name, .. } if name == group))
            .flat_map(|(_, arrivals)| arrivals)
            .filter_map(|arrival| Some(&self.group_read(*arrival)?.consumer))
            .collect()
    }

    pub fn group_read(&self, arrival: u64) -> Option<&GroupRead> {
        match &**self.by_arrival.get(&arrival)? {
            Waiter::Group(read, _) => Some(read),
            _ => None,
        }
    }

    /// Has housekeeping retry the first reader in every group's queue. Once that reader has
    /// been served, the next is tried.
    pub fn retry_groups(&mut self) {
        let queues = self.by_key.values().flatten();
        let groups = queues.filter(|(queue, _)| queue.is_group());
        self.stalled.extend(groups.filter_map(|(_, arrivals)| arrivals.first()));
    }

    /// The minimum idle times of the group's waiting readers that also claim pending entries.
    pub(super) fn min_idles(&self, key: &DbKey, group: &[u8]) -> impl Iterator<Item = Duration> {
        let queues = self.by_key.get(key).into_iter().flat_map(BTreeMap::keys);
        queues.filter_map(move |queue| match queue {
            WaitQueue::Group { name, claim } if **name == *group => *claim,
            _ => None,
        })
    }

    pub(in crate::ops) fn next_in(
        &self,
        key: &DbKey,
        queue: &WaitQueue,
        after: u64,
    ) -> Option<u64> {
        self.by_key.get(key)?.get(queue)?.range(after + 1..).next().copied()
    }

    pub(super) fn report(&self, stats: &mut Stats) {
        stats.waiting_readers = self.by_arrival.len() as u64;
        stats.awaited_keys = self.by_key.len() as u64;
        stats.group_awaited_keys = self.group_keys;
    }
}

/// Whether any of the queues is a group's. Those sort after the others, so it is
/// enough to look at the last.
fn has_group(queues: &BTreeMap<WaitQueue, BTreeSet<u64>>) -> bool {
    queues.last_key_value().is_some_and(|(queue, _)| queue.is_group())
}
