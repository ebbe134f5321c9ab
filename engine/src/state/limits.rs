//! The limits that policies put on streams and groups, and when they are next applied.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::group::Census;
use super::keyspace::{Key, SYSTEM_DATABASE};
use super::policies::{Policies, Undated};
use super::store::State;
use super::stream::Stream;
use crate::format::Effect;
use crate::glob;
use crate::types::time::Millis;
use crate::types::{
    GroupLimits, GroupPolicy, Id, Limit, Name, PolicyRule, References, StreamLimits, StreamPolicy,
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
        let (value, _) = self.policies.as_ref()?.group_number(group, pick)?;
        (value > 0).then_some(value)
    }

    /// How often a group may deliver an entry, and where it then goes.
    #[inline]
    pub fn dead_letter(&self, group: &[u8]) -> Option<(u64, Name)> {
        let (found, _) = self.policies.as_ref()?.dead_letter(&self.key.name, group)?;
        (found.0 > 0).then_some(found)
    }

    /// What retention means for groups.
    pub fn retention_references(&self) -> References {
        let found = (self.policies.as_ref()).and_then(|it| it.for_stream(|it| it.references));
        found.map(|(references, _)| references).unwrap_or_default()
    }

    pub fn limits(&self) -> StreamLimits {
        let none = Policies::default();
        let policies = self.policies.as_deref().unwrap_or(&none);
        let groups = self.groups.keys();
        StreamLimits {
            max_age: policies.for_stream(|it| it.max_age_ms).map(time_limit),
            max_bytes: policies.for_stream(|it| it.max_bytes).map(limit),
            max_len: policies.for_stream(|it| it.max_len).map(limit),
            references: policies.for_stream(|it| it.references).map(limit),
            quota: policies.for_stream(|it| it.quota).map(limit),
            groups: groups.map(|name| (name.clone(), self.group_limits(name))).collect(),
        }
    }

    pub fn group_limits(&self, group: &[u8]) -> GroupLimits {
        let Some(policies) = &self.policies else {
            return GroupLimits::default();
        };
        let dead_letter = policies.dead_letter(&self.key.name, group);
        GroupLimits {
            max_deliveries: (dead_letter.as_ref()).map(|((most, _), from)| limit((*most, *from))),
            dead_letter: dead_letter
                .and_then(|((most, target), from)| (most > 0).then(|| limit((target, from)))),
            consumer_idle: (policies.group_number(group, |it| it.consumer_idle_ms)).map(time_limit),
            max_pending: policies.group_number(group, |it| it.max_pending).map(limit),
        }
    }

    /// The effects that give the stream and its groups their own policies.
    pub fn own_policies(&self) -> impl Iterator<Item = Effect<'_>> {
        let stream = self.number;
        self.policies.iter().flat_map(move |policies| {
            let own = (policies.own != StreamPolicy::new())
                .then(|| Effect::SetPolicy { stream, policy: policies.own.clone() });
            let groups = policies.own_by_group.iter();
            own.into_iter().chain(groups.map(move |(group, policy)| Effect::SetGroupPolicy {
                stream,
                group,
                policy: policy.clone(),
            }))
        })
    }

    pub(super) fn set_policy(&mut self, policy: &StreamPolicy) {
        self.change_policies(|policies| policies.own = policy.clone());
    }

    pub(super) fn set_group_policy(&mut self, group: &[u8], policy: &GroupPolicy) {
        self.change_policies(|policies| {
            if *policy == GroupPolicy::new() {
                policies.own_by_group.remove(group);
            } else {
                policies.own_by_group.insert(Name::new(group), policy.clone());
            }
        });
    }

    /// Finds the rules for the stream's key.
    pub(super) fn match_rules(&mut self, rules: &[Arc<PolicyRule>]) {
        let rules = rules.iter().filter(|rule| applies_to(rule, &self.key));
        let rules: Vec<_> = rules.cloned().collect();
        if self.policies.is_some() || !rules.is_empty() {
            self.change_policies(|policies| policies.rules = rules);
        }
    }

    fn change_policies(&mut self, change: impl FnOnce(&mut Policies)) {
        change(self.policies.get_or_insert_default());
        self.policies.take_if(|policies| policies.is_empty());
    }
}

fn applies_to(rule: &PolicyRule, key: &Key) -> bool {
    key.database != SYSTEM_DATABASE && glob::matches(&rule.keys, &key.name)
}

impl State {
    /// Puts `rules` in force, and has housekeeping look at every stream that has a policy.
    pub fn set_rules(&mut self, rules: &[PolicyRule], now: Millis) {
        self.rules = rules.iter().cloned().map(Arc::new).collect();
        let mut limited = Vec::new();
        for stream in self.streams.values_mut() {
            stream.match_rules(&self.rules);
            limited.extend(stream.policies.is_some().then_some(stream.number));
        }
        self.may_have_policies = !(rules.is_empty() && limited.is_empty());
        for number in limited {
            self.schedule_policies(number, now);
        }
    }

    /// Has housekeeping apply the stream's policies no later than `due`.
    pub fn schedule_policies(&mut self, number: u64, due: Millis) {
        if let Some(policies) = self.policies_mut(number) {
            let due = policies.due.map_or(due, |set| set.min(due));
            policies.due = Some(due);
            self.schedule(number, due);
        }
    }

    /// Notes that the policies have been applied, and when they next need to be.
    pub fn reschedule_policies(&mut self, number: u64, due: Option<Millis>) {
        if let Some(policies) = self.policies_mut(number) {
            policies.due = due;
        }
    }

    pub fn set_undated(&mut self, number: u64, undated: Undated) {
        if let Some(policies) = self.policies_mut(number) {
            policies.undated = Some(undated);
        }
    }

    pub(super) fn policies_mut(&mut self, number: u64) -> Option<&mut Policies> {
        self.streams.get_mut(&number)?.policies.as_deref_mut()
    }

    /// Notes which of a group's rows have no entry, and what that finding covers.
    pub fn mark_dangling(
        &mut self,
        number: u64,
        group: &[u8],
        verdicts: &[(Id, bool)],
        census: Option<Census>,
    ) {
        if let Some(group) = self.streams.get_mut(&number).and_then(|it| it.groups.get_mut(group)) {
            verdicts.iter().for_each(|&(id, is_dangling)| group.mark_dangling(id, is_dangling));
            group.census = census;
        }
    }

    /// Has claims skip rows whose entries are gone, unless an append could still use their IDs.
    pub fn sideline(&mut self, number: u64, group: &[u8], ids: &[Id]) {
        if let Some(stream) = self.streams.get_mut(&number)
            && let Some(group) = stream.groups.get_mut(group)
        {
            let last_id = stream.counters.last_id;
            ids.iter().filter(|id| **id <= last_id).for_each(|id| group.sideline(*id));
        }
    }

    /// Marks the rows of entries that were just deleted, in the groups that keep such marks.
    pub fn note_deletes(&mut self, number: u64, ids: &[Id]) {
        let groups =
            self.streams.get_mut(&number).into_iter().flat_map(|it| it.groups.values_mut());
        let mut deleted: Option<BTreeSet<Id>> = None;
        for group in groups.filter(|group| group.census.is_some()) {
            let deleted = deleted.get_or_insert_with(|| ids.iter().copied().collect());
            group.pending_among(deleted).into_iter().for_each(|id| group.mark_dangling(id, true));
        }
    }

    /// Notes that a consumer was waiting in a read until `now`.
    pub fn note_wait(&mut self, key: &Key, group: &[u8], consumer: &[u8], now: Millis) {
        let stream = self.find(key).and_then(|number| self.streams.get_mut(&number));
        if let Some(group) = stream.and_then(|stream| stream.groups.get_mut(group)) {
            group.note_wait(consumer, now);
        }
    }
}
