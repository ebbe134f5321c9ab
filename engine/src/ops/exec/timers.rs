//! The timers that each effect sets for a stream's policies, so that no stream is ever polled.

use super::op::Op;
use crate::format::Effect;
use crate::state::{SYSTEM_DATABASE, Stream};
use crate::types::References;
use crate::types::time::Millis;

impl Op<'_> {
    /// Schedules the policy work that the effect may cause. Call this after the effect is
    /// applied.
    pub(super) fn set_policy_timers(&mut self, effect: &Effect) {
        if let Effect::SwapDatabases { one, other } = *effect
            && one.max(other) == SYSTEM_DATABASE
        {
            // Rules do not apply to the system database, so a swap with it changes which
            // streams they match.
            return self.state.set_rules(&self.volatile.settings.policies, self.now);
        }
        let stream = effect.object().and_then(|number| self.state.stream(number));
        let Some(stream) = stream.filter(|stream| stream.policies.is_some()) else {
            return;
        };
        let due = match *effect {
            Effect::PutPending { group, owner, time, deliveries, .. } => {
                let retries = stream.retries(group);
                let is_spent = || deliveries >= stream.spent_at(group);
                let due = match owner {
                    Some(_) => retries.ack_wait.map(|wait| time.min(self.now).saturating_add(wait)),
                    // Its target has refused it, or its entry is gone.
                    None => (retries.are_on() && is_spent()).then(|| self.next_second()),
                };
                if let Some(due) = due {
                    self.state.schedule_group(stream.number(), group, due);
                }
                return;
            }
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
        if let Some(due) = due {
            self.state.schedule_policies(stream.number(), due);
        }
    }

    /// When retention must next run because of an entry that was just appended in `second`, if
    /// ever.
    fn retention_due_after_append(&self, stream: &Stream, second: u64) -> Option<Millis> {
        if stream.limit(|it| it.max_len).is_some_and(|len| stream.len() > len)
            || stream.size_limit().is_some_and(|limit| stream.extents.bytes().stored() >= limit)
        {
            return Some(self.next_second());
        }
        let age = stream.limit(|it| it.max_age_ms)?;
        Some(aged_at(second, age).max(self.next_second()))
    }
}

/// The time by which an entry with the append time `second` is certainly `age` milliseconds
/// old. Append times are rounded up, so this is never early.
pub(in crate::ops) fn aged_at(second: u64, age: u64) -> Millis {
    second.saturating_mul(1000).saturating_add(age)
}
