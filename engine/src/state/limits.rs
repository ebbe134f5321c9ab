//! The limits that policies put on a stream and its groups.

use std::time::Duration;

use super::policies::Policies;
use super::retries::Retries;
use super::stream::Stream;
use crate::types::{
    Backoff, GroupLimits, GroupPolicy, Limit, Name, References, StreamLimits, StreamPolicy,
};

fn limit<T>((value, pattern): (T, Option<&Name>)) -> Limit<T> {
    let pattern = pattern.cloned();
    Limit { value, pattern }
}

fn time_limit((millis, pattern): (u64, Option<&Name>)) -> Limit<Duration> {
    limit((Duration::from_millis(millis), pattern))
}

impl Stream {
    /// One of the stream's limits, unless it is off.
    #[inline]
    pub fn limit(&self, pick: impl Fn(&StreamPolicy) -> Option<u64>) -> Option<u64> {
        let (value, _) = self.policies.as_ref()?.for_stream(pick)?;
        (value > 0).then_some(value)
    }

    /// One of a group's limits, unless it is off.
    #[inline]
    pub fn group_limit(
        &self,
        group: &[u8],
        pick: impl Fn(&GroupPolicy) -> Option<u64>,
    ) -> Option<u64> {
        let (value, _) = self.policies.as_ref()?.group_setting(group, pick)?;
        (value > 0).then_some(value)
    }

    /// How often a group may deliver an entry, and where it then goes.
    #[inline]
    pub fn dead_letter(&self, group: &[u8]) -> Option<(u64, Name)> {
        let (found, _) = self.policies.as_ref()?.dead_letter(&self.header.name, group)?;
        (found.0 > 0).then_some(found)
    }

    /// The delivery count at which a group's row is spent. Without a dead-letter policy this is
    /// `u64::MAX`, which no row can reach.
    #[inline]
    pub fn spent_at(&self, group: &[u8]) -> u64 {
        // A fatal release sets the count to `i64::MAX`. Cap the limit so that such a row is
        // always spent.
        self.dead_letter(group).map_or(u64::MAX, |(most, _)| most.min(i64::MAX as u64))
    }

    #[inline]
    pub fn retries(&self, group: &[u8]) -> Retries {
        let Some(policies) = &self.policies else {
            return Retries::default();
        };
        let backoff = policies.group_setting(group, |it| it.backoff_ms).map(|(waits, _)| waits);
        Retries {
            ack_wait: self.group_limit(group, |it| it.ack_wait_ms),
            backoff: backoff.filter(|(first, _)| *first > 0),
        }
    }

    /// How retention treats entries that groups still need.
    pub fn retention_references(&self) -> References {
        let found = (self.policies.as_ref()).and_then(|it| it.for_stream(|it| it.references));
        found.map(|(references, _)| references).unwrap_or_default()
    }

    pub fn limits(&self) -> StreamLimits {
        let groups = self.groups.keys().map(|name| (name.clone(), self.group_limits(name)));
        StreamLimits { groups: groups.collect(), ..self.limits_if(None) }
    }

    /// The limits without the groups'. If `own` is given, it stands for the stream's own policy.
    pub fn limits_if(&self, own: Option<&StreamPolicy>) -> StreamLimits {
        let own = own.or(self.policies.as_ref().map(|it| &it.own));
        let policies = Policies { own: own.cloned().unwrap_or_default(), ..self.rules_alone() };
        StreamLimits {
            max_age: policies.for_stream(|it| it.max_age_ms).map(time_limit),
            max_bytes: policies.for_stream(|it| it.max_bytes).map(limit),
            max_len: policies.for_stream(|it| it.max_len).map(limit),
            references: policies.for_stream(|it| it.references).map(limit),
            quota: policies.for_stream(|it| it.quota).map(limit),
            groups: Vec::new(),
        }
    }

    pub fn group_limits(&self, group: &[u8]) -> GroupLimits {
        let policies = self.policies.as_ref();
        policies.map(|it| self.group_limits_under(it, group)).unwrap_or_default()
    }

    /// The group's limits if `own` were its own policy.
    #[cfg(feature = "collections")]
    pub fn group_limits_if(&self, group: &[u8], own: &GroupPolicy) -> GroupLimits {
        let own_by_group = [(Name::new(group), own.clone())].into();
        self.group_limits_under(&Policies { own_by_group, ..self.rules_alone() }, group)
    }

    fn rules_alone(&self) -> Policies {
        let rules = self.policies.as_ref().map(|it| it.rules.clone());
        Policies { rules: rules.unwrap_or_default(), ..Policies::default() }
    }

    fn group_limits_under(&self, policies: &Policies, group: &[u8]) -> GroupLimits {
        let dead_letter = policies.dead_letter(&self.header.name, group);
        GroupLimits {
            max_deliveries: (dead_letter.as_ref()).map(|((most, _), from)| limit((*most, *from))),
            dead_letter: dead_letter
                .and_then(|((most, target), from)| (most > 0).then(|| limit((target, from)))),
            consumer_idle: (policies.group_setting(group, |it| it.consumer_idle_ms))
                .map(time_limit),
            max_pending: policies.group_setting(group, |it| it.max_pending).map(limit),
            ack_wait: policies.group_setting(group, |it| it.ack_wait_ms).map(time_limit),
            backoff: policies.group_setting(group, |it| it.backoff_ms).map(|(waits, from)| {
                let [first, longest] = [waits.0, waits.1].map(Duration::from_millis);
                limit((Backoff { first, longest }, from))
            }),
        }
    }
}
