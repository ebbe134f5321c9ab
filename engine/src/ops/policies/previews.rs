//! What a policy would do, if it were set, and setting one as a whole.

use super::own_policies::check_group_policy;
use crate::ops::exec::{GroupKey, Op, Step};
use crate::state::DbKey;
use crate::types::time::millis;
use crate::types::{GroupLimits, GroupPolicy, Id, References, StreamLimits, StreamPolicy};

/// How far retention would reach into a stream whose groups needed nothing.
pub(crate) struct RetentionEdges {
    /// The highest ID that the limits on age and size would remove.
    pub by_age_or_size: Id,
    /// The same, with the limit on length.
    pub by_any_limit: Id,
    pub len: u64,
    /// The entries over the limit on length.
    pub excess: u64,
    pub references: References,
    pub is_at_quota: bool,
}

impl Op<'_> {
    /// The stream's limits with `own` as its own policy, or else with the one that it has.
    pub fn limits_if(&mut self, key: &DbKey, own: Option<&StreamPolicy>) -> Step<StreamLimits> {
        let stream = self.require_stream(key)?;
        Ok(self.state[stream].limits_if(own))
    }

    pub fn group_limits_if(&self, group: GroupKey, own: &GroupPolicy) -> Step<GroupLimits> {
        check_group_policy(group, own)?;
        Ok(self.state[group.stream].group_limits_if(group.name, own))
    }

    pub fn replace_group_policy(&mut self, group: GroupKey, own: &GroupPolicy) -> Step<()> {
        check_group_policy(group, own)?;
        self.edit_group_policy(group, |_| own.clone())
    }

    pub fn retention_edges(&mut self, key: &DbKey, own: &StreamPolicy) -> Step<RetentionEdges> {
        let number = self.require_stream(key)?;
        let StreamLimits { max_age, max_bytes, max_len, references, quota, .. } =
            self.state[number].limits_if(Some(own));
        let [max_bytes, max_len, quota] =
            [max_bytes, max_len, quota].map(|limit| limit.map(|it| it.value).filter(|it| *it > 0));
        let aged = match max_age.map(|it| millis(it.value)) {
            Some(age @ 1..) => self.find_aged(number, age)?.0,
            _ => 0,
        };
        let stream = &self.state[number];
        let (head, len) = (stream.counters.head, stream.len());
        let is_at_quota = quota.is_some_and(|quota| self.charge(stream, quota).bytes >= quota);
        let fits = |most| self.first_that_fits(number, most, true);
        let fitting = max_bytes.map_or(Ok(head), fits)?.max(aged);
        let stream = &self.state[number];
        let excess = max_len.map_or(0, |most| len.saturating_sub(most));
        let unfit = self.reader.ranks(stream).count(head..fitting)?;
        let mut last_of = |count: u64| -> Step<Id> {
            let Some(before) = count.checked_sub(1) else { return Ok(Id::MIN) };
            let ordinal = self.reader.ranks(stream).skip(head, before)?;
            self.reader.id_at(stream, ordinal)
        };
        Ok(RetentionEdges {
            by_age_or_size: last_of(unfit)?,
            by_any_limit: last_of(unfit.max(excess))?,
            len,
            excess,
            references: references.map(|it| it.value).unwrap_or_default(),
            is_at_quota,
        })
    }

    pub fn cursor_and_last_id(&self, group: GroupKey) -> (Id, Id) {
        (self.group(group).cursor, self.state[group.stream].counters.last_id)
    }

    pub fn is_redriven(&self, group: GroupKey, id: Id) -> bool {
        self.group(group).rows.get(&id).is_some_and(|row| row.marks.is_redriven)
    }
}
