//! Which watches each effect invalidates ("trips"), and which waiting readers it wakes.

use super::op::Op;
use super::waiters::Wake;
use crate::format::{Effect, Notice, PendingRemoval, ValueChange};
use crate::state::{DbKey, Stream};
use crate::types::Name;
use crate::types::time::millis;

impl Op<'_> {
    /// Call this before the effect is applied, while a key that it removes or renames can still
    /// be found.
    pub(super) fn notify_watches_and_waiters(&mut self, effect: &Effect) {
        let (trips, wakes) = match *effect {
            Effect::Value { database, key, ref change, .. } => {
                return self.touch_value(&DbKey::new(database, key), change);
            }
            Effect::ClearDatabase { database } => return self.touch_database(database, database),
            Effect::SwapDatabases { one, other } => {
                self.touch_database(one, other);
                return self.touch_database(other, one);
            }
            Effect::CreateStream { .. }
            | Effect::RemoveKey { .. }
            | Effect::Rename { .. }
            | Effect::Append { .. } => (true, true),
            Effect::SetExpiry { .. } => (true, false),
            _ if removes_entries(effect) => (true, false),
            Effect::RemoveGroup { .. }
            | Effect::SetGroupPolicy { .. }
            | Effect::Notice { notice: Notice::Released { .. }, .. } => (false, true),
            _ => return,
        };
        let old_key = effect.object().and_then(|it| self.state.stream(it));
        let old_key = old_key.map(|stream| stream.key());
        let new_key = match *effect {
            Effect::CreateStream { database, key, .. } | Effect::Rename { database, key, .. } => {
                Some(DbKey { database, name: Name::new(key) })
            }
            _ => None,
        };
        for key in old_key.iter().chain(&new_key) {
            if trips {
                self.volatile.watches.trip(key);
            }
            if wakes {
                self.wake(key, Wake::All);
            }
        }
    }

    fn touch_value(&mut self, key: &DbKey, change: &ValueChange) {
        if !matches!(change, ValueChange::Copy { .. }) {
            self.volatile.watches.trip(key);
        }
        if let Some((database, name)) = change.target() {
            let target = DbKey::new(database, name);
            self.volatile.watches.trip(&target);
            self.wake(&target, Wake::All);
        } else if matches!(change, ValueChange::Insert { .. } | ValueChange::PutScores(_)) {
            self.wake(key, Wake::All);
        }
    }

    /// Handles a clear or a swap of `database`. Trips the watches on its keys that exist either
    /// there or in `other`, and wakes all its waiting readers.
    fn touch_database(&mut self, database: u8, other: u8) {
        let exists = |key: &DbKey| {
            let has_key = |database| self.found(&DbKey { database, ..key.clone() }).is_some();
            has_key(database) || has_key(other)
        };
        let watched =
            self.volatile.watches.keys().filter(|key| key.database == database && exists(key));
        for key in watched.cloned().collect::<Vec<_>>() {
            self.volatile.watches.trip(&key);
        }
        // No reader can start to wait before this commit, which has locked every key.
        let open = self.volatile.transaction.as_mut().filter(|_| self.in_transaction);
        if open.is_none_or(|open| open.woken_databases.insert(database)) {
            for key in self.volatile.waiters.keys_in(database) {
                self.wake(&key, Wake::All);
            }
        }
    }

    /// Wakes the readers of a group that has dropped below its limit of pending entries, and
    /// sets the timer for readers that wait to claim. Call this after the effect is applied.
    pub(super) fn alert_group_readers(&mut self, effect: &Effect) {
        if matches!(effect, Effect::Append { .. } | Effect::AddTombstones { .. }) {
            return;
        }
        let stream = effect.object().and_then(|number| self.state.stream(number));
        let Some(stream) = stream.filter(|it| self.volatile.waiters.is_awaited(&it.key())) else {
            return;
        };
        let due = match *effect {
            // As in Redis, backdating a row past a reader's idle time does not wake it.
            Effect::PutPending { group, owner: Some(_), time, .. } => {
                let key = stream.key();
                let min_idles = self.volatile.waiters.min_idles(&key, group);
                let due = min_idles.map(|min_idle| time.saturating_add(millis(min_idle)));
                due.filter(|due| *due >= self.now).min()
            }
            // One operation sends a limited number of dead letters. Wake the claiming readers
            // soon, so that they send the rest.
            // The effect does not say whether any are left, so the readers may wake for nothing.
            Effect::RemovePending { cause: PendingRemoval::DeadLettered { .. }, .. } => {
                Some(self.next_second())
            }
            _ => None,
        };
        let number = stream.number();
        // Pending rows stop counting towards a limit when their entries are gone. A redriven row
        // outlives its entry, so a delete can drop that row and remove no entry.
        let frees_rows = removes_entries(effect) || matches!(effect, Effect::DropFromGroups { .. });
        if stream.policies.is_some() && (frees_rows || reopens(stream, effect)) {
            let wake = if frees_rows { Wake::Limited } else { Wake::All };
            self.wake(&stream.key(), wake);
        }
        if let Some(due) = due {
            self.state.schedule(number, due);
        }
    }

    /// Has a key's waiting readers try again once this commit is made.
    #[inline]
    pub(in crate::ops) fn wake(&mut self, key: &DbKey, wake: Wake) {
        if self.volatile.waiters.is_awaited(key) {
            let ready = &mut self.open_commit().ready;
            if ready.last().is_none_or(|last| (&last.0, last.1) != (key, wake)) {
                ready.push((key.clone(), wake));
            }
        }
    }
}

/// Whether an effect may have taken a group from its limit of pending entries to below it.
fn reopens(stream: &Stream, effect: &Effect) -> bool {
    let (group, removed) = match *effect {
        Effect::RemovePending { group, ref ids, .. } => (group, ids.len() as u64),
        Effect::RemoveConsumer { group, .. } => (group, u64::MAX),
        _ => return false,
    };
    let limit = stream.group_limit(group, |it| it.max_pending);
    limit.zip(stream.groups.get(group)).is_some_and(|(limit, group)| {
        (1..=removed).contains(&limit.saturating_sub(group.deliverable_rows()))
    })
}

/// Whether the effect stands for a trim or a delete. One of those may add any number of tombstones,
/// but ends with one notice, so its key is looked up once.
fn removes_entries(effect: &Effect) -> bool {
    matches!(
        effect,
        Effect::MoveHead { .. }
            | Effect::AdvanceHead { is_trim: true, .. }
            | Effect::Notice { notice: Notice::Trimmed { .. } | Notice::Deleted { .. }, .. }
    )
}
