//! A stream's and its groups' own policies: reading and setting them, and applying them when due.

use crate::error::Error;
use crate::format::Effect;
use crate::ops::exec::{Change, GroupKey, Op, Step};
use crate::state::DbKey;
use crate::types::{GroupLimits, GroupPolicy, StreamLimits, StreamPolicy};

impl Op<'_> {
    pub fn limits(&mut self, key: &DbKey) -> Step<StreamLimits> {
        let stream = self.require_stream(key)?;
        Ok(self.state[stream].limits())
    }

    pub fn group_limits(&self, group: GroupKey) -> GroupLimits {
        self.state[group.stream].group_limits(group.name)
    }

    /// Sets the limits that `change` names and keeps the others. `None` clears the stream's own
    /// policy.
    pub fn set_policy(&mut self, key: &DbKey, change: Option<&StreamPolicy>) -> Step<()> {
        self.edit_policy(key, |old| change.map(|it| it.over(old)).unwrap_or_default())
    }

    /// Replaces the stream's own policy with what `edit` makes of it.
    pub fn edit_policy(
        &mut self,
        key: &DbKey,
        edit: impl FnOnce(&StreamPolicy) -> StreamPolicy,
    ) -> Step<()> {
        let stream = self.require_stream(key)?;
        let policies = self.state[stream].policies.as_ref();
        let old = policies.map(|it| it.own.clone()).unwrap_or_default();
        let policy = edit(&old);
        if policy != old {
            self.admit(Change::Small, 0)?;
            self.emit(Effect::SetPolicy { stream, policy })?;
            self.count_changes(1);
        }
        Ok(())
    }

    /// Sets the limits that `change` names and keeps the others. `None` clears the group's own
    /// policy.
    pub fn set_group_policy(&mut self, group: GroupKey, change: Option<&GroupPolicy>) -> Step<()> {
        change.map_or(Ok(()), |it| check_group_policy(group, it))?;
        self.edit_group_policy(group, |old| change.map(|it| it.over(old)).unwrap_or_default())
    }

    /// Replaces the group's own policy with what `edit` makes of it, which must be valid.
    pub(super) fn edit_group_policy(
        &mut self,
        group: GroupKey,
        edit: impl FnOnce(&GroupPolicy) -> GroupPolicy,
    ) -> Step<()> {
        let policies = self.state[group.stream].policies.as_ref();
        let old = policies.and_then(|it| it.own_by_group.get(group.name));
        let old = old.cloned().unwrap_or_default();
        let policy = edit(&old);
        if policy != old {
            let target_bytes = policy.dead_letter.as_ref().map_or(0, |(_, key)| key.len());
            self.admit(Change::Small, group.name.len() + target_bytes)?;
            self.emit(Effect::SetGroupPolicy { stream: group.stream, group: group.name, policy })?;
            self.count_changes(1);
        }
        Ok(())
    }

    /// Applies a stream's policies, if they are due.
    ///
    /// Each part commits separately, so a later part may still stop the attempt. When the
    /// attempt is retried, the parts that were committed find nothing left to do.
    pub(in crate::ops) fn apply_policies(&mut self, key: &DbKey, stream: u64) -> Step<()> {
        if self.policies_due(stream).is_some_and(|due| due <= self.now) {
            self.commit();
            let consumers_due = self.remove_idle_consumers(key, stream)?;
            let retention_due = self.apply_retention(key, stream)?;
            let due = consumers_due.into_iter().chain(retention_due).min();
            self.state.reschedule_policies(stream, due);
            self.set_group_timers(key, stream);
        }
        Ok(())
    }

    pub(in crate::ops) fn policies_due(&self, stream: u64) -> Option<u64> {
        self.state[stream].policies.as_ref()?.due
    }
}

pub(super) fn check_group_policy(group: GroupKey, policy: &GroupPolicy) -> Step<()> {
    if let Some((1.., target)) = &policy.dead_letter
        && *target == group.key.name
    {
        return Err(Error::InvalidArgument("a stream cannot be its own dead-letter target").into());
    }
    if let Some((first, longest)) = policy.backoff_ms
        && (first > longest || (first == 0 && longest > 0))
    {
        return Err(Error::InvalidArgument(
                "the first wait of a back-off must be from 1 ms to the longest; 0 for both turns it off",
            )
            .into());
    }
    Ok(())
}
