//! Changes which policies apply to a stream: its own, and the rules that match its key.

use std::sync::Arc;

use super::keyspace::{DbKey, SYSTEM_DATABASE};
use super::policies::Policies;
use super::store::State;
use super::stream::Stream;
use crate::glob;
use crate::types::time::Millis;
use crate::types::{GroupPolicy, Name, PolicyRule, StreamPolicy};

impl Stream {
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
        let rules = rules.iter().filter(|rule| applies_to(rule, &self.key()));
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

fn applies_to(rule: &PolicyRule, key: &DbKey) -> bool {
    key.database != SYSTEM_DATABASE && glob::matches(&rule.keys, &key.name)
}

impl State {
    /// The quota that the rules would give a stream that was created with this key.
    pub fn quota_of_new_stream(&self, key: &DbKey) -> Option<u64> {
        let mut rules = self.rules.iter().filter(|rule| applies_to(rule, key));
        rules.find_map(|rule| rule.stream.quota).filter(|quota| *quota > 0)
    }

    /// Puts `rules` in force at once, and has housekeeping look at every stream that has a policy.
    pub fn set_rules(&mut self, rules: &[PolicyRule], now: Millis) {
        self.may_have_policies = false;
        self.replace_rules(rules);
        self.match_streams(0, usize::MAX, now);
    }

    /// Puts `rules` in force for new keys. The others keep their rules until
    /// [`match_streams`](Self::match_streams) gets to them.
    pub fn replace_rules(&mut self, rules: &[PolicyRule]) {
        self.rules = rules.iter().cloned().map(Arc::new).collect();
        self.may_have_policies |= !rules.is_empty();
    }

    /// Finds the rules of up to `count` streams, from the stream number `from` on. Returns where to
    /// go on, unless no stream is left.
    pub fn match_streams(&mut self, from: u64, count: usize, now: Millis) -> Option<u64> {
        let numbers = Vec::from_iter(self.streams_from(from).take(count).map(Stream::number));
        for &number in &numbers {
            let stream = self.objects.stream_mut(number)?;
            stream.match_rules(&self.rules);
            self.may_have_policies |= stream.policies.is_some();
            self.schedule_policies(number, now);
        }
        numbers.last().filter(|_| numbers.len() == count).map(|last| last + 1)
    }
}
