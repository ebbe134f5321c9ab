//! Setting policies, and noticing the changes that give them work.

use crate::error::Error;
use crate::format::Effect;
use crate::ops::exec::{Change, GroupKey, Op, Step, Wake};
use crate::ops::groups::has_limited_rows;
use crate::state::{DbKey, Stream};
use crate::types::{EventKind, GroupLimits, GroupPolicy, References, StreamLimits, StreamPolicy};

impl Op<'_> {
    pub fn limits(&mut self, key: &DbKey) -> Step<StreamLimits> {
        let stream = self.require(key)?;
        Ok(self.state[stream].limits())
    }

    pub fn group_limits(&self, group: GroupKey) -> GroupLimits {
        self.state[group.stream].group_limits(group.name)
    }

    /// Changes what `change` names; without one, forgets the stream's own policy.
    pub fn set_policy(&mut self, key: &DbKey, change: Option<&StreamPolicy>) -> Step<()> {
        let stream = self.require(key)?;
        let policies = self.state[stream].policies.as_ref();
        let old = policies.map(|it| it.own.clone()).unwrap_or_default();
        let policy = change.map(|it| it.over(&old)).unwrap_or_default();
        if policy != old {
            self.admit(Change::Small, 0)?;
            self.emit(Effect::SetPolicy { stream, policy })?;
            self.announce(key, 1, || EventKind::PolicySet { group: None });
        }
        Ok(())
    }

    /// Changes what `change` names; without one, forgets the group's own policy.
    pub fn set_group_policy(&mut self, group: GroupKey, change: Option<&GroupPolicy>) -> Step<()> {
        if let Some((1.., target)) = change.and_then(|it| it.dead_letter.as_ref())
            && *target == group.key.name
        {
            return Err(
                Error::InvalidArgument("a stream cannot be its own dead-letter target").into()
            );
        }
        let policies = self.state[group.stream].policies.as_ref();
        let old = policies.and_then(|it| it.own_by_group.get(group.name));
        let old = old.cloned().unwrap_or_default();
        let policy = change.map(|it| it.over(&old)).unwrap_or_default();
        if policy != old {
            let target_bytes = policy.dead_letter.as_ref().map_or(0, |(_, key)| key.len());
            self.admit(Change::Small, group.name.len() + target_bytes)?;
            self.emit(Effect::SetGroupPolicy { stream: group.stream, group: group.name, policy })?;
            self.wake(group.key, Wake::All);
            self.announce(group.key, 1, || EventKind::PolicySet {
                group: Some(group.name.clone()),
            });
        }
        Ok(())
    }

    /// A group's policy is in the catalog, which is not told when the group goes.
    pub(in crate::ops) fn drop_group_policy(&mut self, group: GroupKey) -> Step<()> {
        let policies = self.state[group.stream].policies.as_ref();
        if !policies.is_some_and(|it| it.own_by_group.contains_key(group.name)) {
            return Ok(());
        }
        self.emit(Effect::SetGroupPolicy {
            stream: group.stream,
            group: group.name,
            policy: GroupPolicy::new(),
        })
    }

    /// Sets timers and wakes readers for an effect that has just been applied.
    /// Every effect comes by here, so no stream has to be polled.
    pub(in crate::ops) fn heed_policies(&mut self, effect: &Effect) {
        let stream = effect.stream().and_then(|number| self.state.get(number));
        let Some(stream) = stream.filter(|stream| stream.policies.is_some()) else {
            return;
        };
        let due = match *effect {
            Effect::Append { second, .. } => self.retention_due_after_append(stream, second),
            Effect::Rename { .. } | Effect::SetPolicy { .. } | Effect::SetGroupPolicy { .. } => {
                Some(self.now)
            }
            Effect::PutConsumer { group, .. } => stream
                .group_limit(group, |it| it.consumer_idle_ms)
                .map(|idle| self.now.saturating_add(idle)),
            Effect::PutGroup { .. }
            | Effect::RemoveGroup { .. }
            | Effect::RemoveConsumer { .. }
            | Effect::RemovePending { .. } => {
                (stream.retention_references() == References::Acked).then(|| self.next_second())
            }
            _ => None,
        };
        let is_reopened = self.volatile.waiters.is_awaited(&stream.key) && reopens(stream, effect);
        let (number, reopened) = (stream.number, is_reopened.then(|| stream.key.clone()));
        if let Some(due) = due {
            self.state.schedule_policies(number, due);
        }
        if let Some(key) = reopened {
            self.wake(&key, Wake::All);
        }
    }

    /// Applies a stream's policies, if they are due. Each part commits by itself,
    /// so the next may still stop, and finds nothing to do if it is run again.
    pub(in crate::ops) fn apply_policies(&mut self, key: &DbKey, stream: u64) -> Step<()> {
        if self.policies_due(stream).is_some_and(|due| due <= self.now) {
            self.commit();
            let consumers_due = self.remove_idle_consumers(key, stream)?;
            let retention_due = self.apply_retention(key, stream)?;
            let due = consumers_due.into_iter().chain(retention_due).min();
            self.state.reschedule_policies(stream, due);
        }
        Ok(())
    }

    pub(in crate::ops) fn policies_due(&self, stream: u64) -> Option<u64> {
        self.state[stream].policies.as_ref()?.due
    }
}

/// Whether an effect may have taken a group from its limit of pending entries to below it.
fn reopens(stream: &Stream, effect: &Effect) -> bool {
    let (group, removed) = match *effect {
        Effect::RemovePending { group, ref ids, .. } => (group, ids.len() as u64),
        Effect::RemoveConsumer { group, .. } => (group, u64::MAX),
        Effect::MoveHead { .. } | Effect::AddTombstones { .. } => return has_limited_rows(stream),
        _ => return false,
    };
    let limit = stream.group_limit(group, |it| it.max_pending);
    limit.zip(stream.groups.get(group)).is_some_and(|(limit, group)| {
        (1..=removed).contains(&limit.saturating_sub(group.deliverable_rows()))
    })
}
