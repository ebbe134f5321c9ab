//! What the console needs to show the effect of a policy or of a cursor's move, before it is made.

use crate::api::{Group, Stream};
use crate::error::Result;
use crate::types::{GroupLimits, GroupPolicy, Id, References, StreamLimits, StreamPolicy};

/// What retention would do to a stream as it is now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RetentionForecast {
    /// The entries that it would remove.
    pub removed: u64,
    /// Those among them that a group has yet to read or to acknowledge.
    pub needed: u64,
    /// The entries that would stay.
    pub left: u64,
    /// Whether the stream, before any of them is removed, is at the quota.
    pub is_at_quota: bool,
}

impl Stream {
    /// As [`limits`](Self::limits), at a cost that does not follow the number of groups.
    pub fn limits_without_groups(&self) -> Result<StreamLimits> {
        self.session.run(|op| op.limits_if(&self.key, None))
    }

    /// The stream's limits, without its groups', if `own` were the whole of its own policy.
    pub fn limits_if(&self, own: &StreamPolicy) -> Result<StreamLimits> {
        self.session.run(|op| op.limits_if(&self.key, Some(own)))
    }

    /// Makes `own` the whole of the stream's own policy. A reset and an update would leave the
    /// stream with neither policy if the second were refused.
    pub fn replace_policy(&self, own: &StreamPolicy) -> Result<()> {
        self.session.run(|op| op.edit_policy(&self.key, |_| own.clone()))
    }

    /// What retention would do if `own` were the whole of the stream's own policy. It is counted
    /// in parts, as in [`count_needed`](Self::count_needed).
    pub fn forecast_retention(&self, own: &StreamPolicy) -> Result<RetentionForecast> {
        let edges = self.session.run(|op| op.retention_edges(&self.key, own))?;
        let (removed, needed) = if edges.references == References::Acked {
            // Each limit takes the oldest of the entries that no group needs, so the strictest wins.
            let unneeded = |last: Id| -> Result<u64> {
                Ok(self.count(..=last)?.saturating_sub(self.count_needed(..=last)?))
            };
            let for_length =
                if edges.excess > 0 { edges.excess.min(unneeded(Id::MAX)?) } else { 0 };
            (for_length.max(unneeded(edges.by_age_or_size)?), 0)
        } else {
            (self.count(..=edges.by_any_limit)?, self.count_needed(..=edges.by_any_limit)?)
        };
        let left = edges.len.saturating_sub(removed);
        Ok(RetentionForecast { removed, needed, left, is_at_quota: edges.is_at_quota })
    }
}

impl Group {
    /// The group's limits, if `own` were the whole of its own policy.
    pub fn limits_if(&self, own: &GroupPolicy) -> Result<GroupLimits> {
        self.run(|op, group| op.group_limits_if(group, own))
    }

    /// Makes `own` the whole of the group's own policy.
    pub fn replace_policy(&self, own: &GroupPolicy) -> Result<()> {
        self.run(|op, group| op.replace_group_policy(group, own))
    }

    /// The cursor, and the stream's last ID. It reads no entry, so damage does not stop it.
    pub fn cursor_and_last_id(&self) -> Result<(Id, Id)> {
        self.run(|op, group| Ok(op.cursor_and_last_id(group)))
    }

    /// Whether `id` is pending with a redriven copy, and so needs no entry in the stream.
    pub fn is_redriven(&self, id: Id) -> Result<bool> {
        self.run(|op, group| Ok(op.is_redriven(group, id)))
    }
}
