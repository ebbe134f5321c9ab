//! Operations of one consumer.

use super::{Attempt, Group};
use crate::error::Result;
use crate::ops::{AutoClaimed, Claimed, Deliveries, GroupRead};
use crate::storage::Entry;
use crate::types::{
    AutoClaimOptions, ClaimOptions, GroupReadFrom, GroupReadOptions, Id, Name, Wait,
};

/// A named reader in a [`Group`]. Each entry that it reads or claims is pending
/// under its name until someone acknowledges, releases or claims it.
#[derive(Debug, Clone)]
pub struct Consumer {
    group: Group,
    name: Name,
}

impl Consumer {
    pub(super) fn new(group: Group, name: Name) -> Self {
        Self { group, name }
    }

    /// The consumer's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Reads up to `count` entries that the group has not yet delivered, waiting
    /// for the first if there is none. The result is empty if the wait runs out.
    pub fn read(&self, count: usize, wait: Wait) -> Result<Vec<Entry>> {
        let options = GroupReadOptions::new().count(count);
        let deliveries = self.read_with(GroupReadFrom::New, &options, wait)?;
        deliveries.filter_map(|delivery| delivery.map(|it| it.entry).transpose()).collect()
    }

    /// Reads new, claimable or already pending entries.
    pub fn read_with(
        &self,
        from: GroupReadFrom,
        options: &GroupReadOptions,
        wait: Wait,
    ) -> Result<Deliveries> {
        let stream = &self.group.stream;
        let request = GroupRead {
            group: self.group.name().clone(),
            consumer: self.name.clone(),
            streams: vec![(stream.key.clone(), from)],
            options: options.clone(),
        };
        let mut streams = match wait {
            Wait::No => stream.caller.run(|op| op.read_group(&request))?,
            _ => {
                Attempt::run(&stream.caller, |op| op.read_group_or_wait(&request))?.finish(wait)?
            }
        };
        Ok(streams.pop().map(|(_, deliveries)| deliveries).unwrap_or_default())
    }

    /// Takes over these pending entries. IDs whose entries are gone stop being pending.
    pub fn claim(
        &self,
        ids: impl IntoIterator<Item = Id>,
        options: &ClaimOptions,
    ) -> Result<Claimed> {
        let ids = Vec::from_iter(ids);
        self.group.run(|op, group| op.claim(group, &self.name, &ids, options))
    }

    /// Makes one bounded pass over the group's pending entries, by ID, and takes
    /// over those that have been idle long enough.
    pub fn auto_claim(&self, options: &AutoClaimOptions) -> Result<AutoClaimed> {
        self.group.run(|op, group| op.auto_claim(group, &self.name, options))
    }

    /// Creates the consumer, and says whether it is new.
    pub fn create(&self) -> Result<bool> {
        self.group.run(|op, group| op.create_consumer(group, &self.name))
    }

    /// Removes the consumer, and counts its pending entries, which stop being pending.
    pub fn remove(&self) -> Result<u64> {
        self.group.run(|op, group| op.remove_consumer(group, &self.name))
    }
}
