//! The policies that apply to a stream: its own, its groups', and the rules that match its key.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::group_timers::GroupTimers;
use super::size_limits::Surveyed;
use crate::glob;
use crate::types::time::Millis;
use crate::types::{GroupPolicy, Name, PolicyRule, StreamPolicy};

/// In a rule's dead-letter target, this stands for the stream's key.
const KEY_PLACEHOLDER: &[u8] = b"{key}";

/// For each limit, the stream's or group's own value takes precedence. Otherwise the first
/// matching rule that sets the limit applies.
#[derive(Debug, Default)]
pub(crate) struct Policies {
    pub own: StreamPolicy,
    /// The groups' own policies. They are kept here and in the catalog rather than with each
    /// group, so that a group without one uses no space for it.
    pub own_by_group: BTreeMap<Name, GroupPolicy>,
    pub(super) rules: Vec<Arc<PolicyRule>>,
    /// When housekeeping must next apply them. This is not stored.
    pub due: Option<Millis>,
    /// When it must next retry each group's entries. This is not stored.
    pub(super) group_timers: GroupTimers,
    /// The future-dated entries that retention last found. This is not stored.
    pub future_dated: Option<FutureDated>,
    pub(super) surveyed: Surveyed,
}

/// A run of entries at the end of a stream whose append times lie in the future, so that their
/// true age is unknown.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FutureDated {
    /// The ordinal after the last of these entries.
    pub end: u64,
    /// When retention first found them. They were appended before this, so their age is counted
    /// from here.
    pub since: Millis,
}

impl Policies {
    pub(super) fn for_stream<T>(
        &self,
        pick: impl Fn(&StreamPolicy) -> Option<T>,
    ) -> Option<(T, Option<&Name>)> {
        let from_rules = || {
            let mut rules = self.rules.iter();
            rules.find_map(|rule| Some((pick(&rule.stream)?, Some(&rule.keys))))
        };
        pick(&self.own).map(|own| (own, None)).or_else(from_rules)
    }

    /// The policies that apply to a group, in order of precedence. One that comes from a rule
    /// is paired with that rule's key pattern.
    fn for_group(&self, group: &[u8]) -> impl Iterator<Item = (&GroupPolicy, Option<&Name>)> {
        let from_rules = self.rules.iter().flat_map(move |rule| {
            (rule.groups.iter())
                .filter(move |(pattern, _)| glob::matches(pattern, group))
                .map(|(_, policy)| (policy, Some(&rule.keys)))
        });
        let own = self.own_by_group.get(group).map(|own| (own, None));
        own.into_iter().chain(from_rules)
    }

    pub(super) fn group_setting<T>(
        &self,
        group: &[u8],
        pick: impl Fn(&GroupPolicy) -> Option<T>,
    ) -> Option<(T, Option<&Name>)> {
        self.for_group(group).find_map(|(policy, pattern)| Some((pick(policy)?, pattern)))
    }

    pub(super) fn dead_letter(
        &self,
        key: &Name,
        group: &[u8],
    ) -> Option<((u64, Name), Option<&Name>)> {
        self.for_group(group).find_map(|(policy, pattern)| {
            let (most, target) = policy.dead_letter.as_ref()?;
            if pattern.is_none() || *most == 0 {
                return Some(((*most, target.clone()), pattern));
            }
            let target = fill_in(target, key);
            (target != *key).then_some(((*most, target), pattern))
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rules.is_empty() && self.own_by_group.is_empty() && self.own == StreamPolicy::new()
    }
}

fn fill_in(mut template: &[u8], key: &[u8]) -> Name {
    let mut filled = Vec::new();
    while let [byte, rest @ ..] = template {
        template = match template.strip_prefix(KEY_PLACEHOLDER) {
            Some(rest) => {
                filled.extend_from_slice(key);
                rest
            }
            None => {
                filled.push(*byte);
                rest
            }
        };
    }
    Name::new(filled)
}
