//! Releases: giving pending entries back to their group.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::dead_letters::DeadLetters;
use super::pending::MAX_DELIVERIES;
use crate::format::Notice;
use crate::ops::exec::{Change, EFFECT_BYTES, GroupKey, Op, Step};
use crate::ops::results::Released;
use crate::types::{Id, Release, ReleaseOptions};

impl Op<'_> {
    pub fn release(
        &mut self,
        key: GroupKey,
        ids: &[Id],
        options: &ReleaseOptions,
    ) -> Step<Released> {
        let spent_at = self.spent_at(key);
        let is_spent = |deliveries| {
            (options.reason == Release::Fatal && spent_at != u64::MAX)
                || deliveries_after(options, deliveries) >= spent_at
        };
        let known = |op: &Self, id: &Id| op.group(key).rows.get(id).map(|row| row.deliveries);
        // Look up only the entries that will be forced into the pending list or sent as dead
        // letters. The others can be released whether or not they still exist.
        let needed =
            ids.iter().map(|id| known(self, id).map_or(options.force, is_spent).then_some(*id));
        let ordinals = self.locate_pending(key, Vec::from_iter(needed).into_iter())?;
        let live = ids.iter().zip(ordinals).filter_map(|(id, ordinal)| Some((*id, ordinal?)));
        let (mut releasable, mut spent) = (ids.to_vec(), Vec::from_iter(live));
        let forced: BTreeSet<Id> = spent.iter().map(|(id, _)| *id).collect();
        releasable.retain(|id| known(self, id).is_some() || forced.contains(id));
        spent.retain(|(id, _)| is_spent(known(self, id).unwrap_or(0)));
        let letters = self.plan_dead_letters(key, &spent)?;
        self.release_rows(key, releasable, letters, options)
    }

    /// Sends `letters`, and releases the rest of `ids`, making them pending if need be.
    pub(in crate::ops) fn release_rows(
        &mut self,
        key: GroupKey,
        mut ids: Vec<Id>,
        mut letters: DeadLetters,
        options: &ReleaseOptions,
    ) -> Step<Released> {
        // The group is named by the first row and by the notice.
        let bytes = ids.len() * (EFFECT_BYTES / 2) + ids.len().min(2) * key.name.len();
        self.admit(Change::Small, bytes + letters.bytes)?;

        let dead_lettered = self.send_dead_letters(key, &mut letters)?;
        let gone = BTreeSet::from_iter(&dead_lettered);
        ids.retain(|id| !gone.contains(id));
        let (retries, spent_at) = (self.retries(key), self.spent_at(key).min(MAX_DELIVERIES));
        for &id in &ids {
            let before = self.group(key).rows.get(&id).map_or(0, |row| row.deliveries);
            let deliveries = deliveries_after(options, before);
            // Only an entry that was tried, and will be tried again, has something to wait for.
            let waits = options.reason == Release::Fail && deliveries < spent_at;
            let until = if waits { retries.backoff_end(id, deliveries, self.now) } else { 0 };
            self.put_pending(key, None, until, deliveries, id)?;
        }
        if !ids.is_empty() {
            let notice = Notice::Released { group: key.name, ids: Cow::Borrowed(&ids) };
            self.emit_notice(key.stream, notice)?;
            self.count_changes(ids.len());
        }
        Ok(Released { ids, dead_lettered, held: Vec::from_iter(letters.ids) })
    }
}

fn deliveries_after(options: &ReleaseOptions, before: u64) -> u64 {
    let by_reason = match options.reason {
        Release::Silent => before.saturating_sub(1),
        Release::Fail => before,
        Release::Fatal => MAX_DELIVERIES,
    };
    options.deliveries.unwrap_or(by_reason).min(MAX_DELIVERIES)
}
