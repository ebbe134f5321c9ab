//! When housekeeping must next look at each of a stream's groups. A stream may have thousands,
//! and their entries time out at any millisecond, so a visit must not go through them all.

use std::collections::{BTreeMap, BTreeSet};

use super::store::State;
use super::stream::Stream;
use crate::types::Name;
use crate::types::time::Millis;

#[derive(Debug, Default)]
pub(super) struct GroupTimers {
    by_name: BTreeMap<Name, Millis>,
    by_time: BTreeSet<(Millis, Name)>,
}

impl GroupTimers {
    fn clear(&mut self, group: &[u8]) {
        if let Some((name, due)) = self.by_name.remove_entry(group) {
            self.by_time.remove(&(due, name));
        }
    }
}

impl Stream {
    /// The group whose timer is the next to go off, and when.
    pub fn next_group_timer(&self) -> Option<&(Millis, Name)> {
        self.policies.as_ref()?.group_timers.by_time.first()
    }
}

impl State {
    /// Has housekeeping look at the group no later than `due`.
    pub fn schedule_group(&mut self, number: u64, group: &[u8], due: Millis) {
        if let Some(timers) = self.policies_mut(number).map(|it| &mut it.group_timers)
            && timers.by_name.get(group).is_none_or(|set| due < *set)
        {
            timers.clear(group);
            timers.by_name.insert(Name::new(group), due);
            timers.by_time.insert((due, Name::new(group)));
            self.schedule(number, due);
        }
    }

    pub fn clear_group_timer(&mut self, number: u64, group: &[u8]) {
        if let Some(policies) = self.policies_mut(number) {
            policies.group_timers.clear(group);
        }
    }
}
