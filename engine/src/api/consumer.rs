//! Operations of one consumer.

use super::reading::{delivered_entries, deliveries_of};
use super::{Attempt, Group, GroupReading, Reading};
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

    /// The consumer's group, which acknowledges and releases what it has read.
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// Reads up to `count` entries that the group has not yet delivered, waiting
    /// for the first if there is none. The result is empty if the wait runs out.
    ///
    /// [Redriven](crate::Stream::redrive) entries come first, and so do released ones that are
    /// due, if the group has an [`ack_wait`](crate::GroupPolicy::ack_wait) or a
    /// [`backoff`](crate::GroupPolicy::backoff).
    pub fn read(&self, count: usize, wait: Wait) -> Result<Vec<Entry>> {
        let options = GroupReadOptions::new().count(count);
        delivered_entries(self.read_with(GroupReadFrom::New, &options, wait)?)
    }

    /// As [`read`](Self::read) with [`Wait::Forever`], for async code.
    pub fn read_async(&self, count: usize) -> Reading {
        let options = GroupReadOptions::new().count(count);
        Reading::group(self.read_async_with(GroupReadFrom::New, &options))
    }

    /// Reads new, claimable or already pending entries.
    ///
    /// After a restart, a consumer finds what it had read and not acknowledged:
    ///
    /// ```
    /// use thalweg::{GroupReadFrom, GroupReadOptions, Id, Start, Wait};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let jobs = thalweg::Store::open(&folder)?.stream("jobs");
    /// let worker = jobs.ensure_group("workers", Start::Beginning)?.consumer("worker-1");
    /// let unfinished = GroupReadFrom::PendingAfter(Id::MIN);
    /// for job in worker.read_with(unfinished, &GroupReadOptions::new(), Wait::No)? {
    ///     worker.group().ack([job?.id])?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn read_with(
        &self,
        from: GroupReadFrom,
        options: &GroupReadOptions,
        wait: Wait,
    ) -> Result<Deliveries> {
        let stream = &self.group.stream;
        let request = self.request(from, options.clone());
        let streams = match wait {
            Wait::No => stream.session.run(|op| op.read_group(&request))?,
            _ => {
                Attempt::run(&stream.session, |op| op.read_group_or_wait(&request))?.finish(wait)?
            }
        };
        Ok(deliveries_of(streams))
    }

    /// As [`read_with`](Self::read_with) with [`Wait::Forever`], for async code.
    ///
    /// This worker also takes over the jobs that others have left for a minute:
    ///
    /// ```
    /// use std::time::Duration;
    /// use thalweg::{GroupReadFrom, GroupReadOptions};
    ///
    /// # async fn example(worker: thalweg::Consumer) -> thalweg::Result<()> {
    /// let options = GroupReadOptions::new().count(100).claim(Duration::from_secs(60));
    /// for job in worker.read_async_with(GroupReadFrom::New, &options).await? {
    ///     let job = job?;
    ///     println!("{} was tried {} times before", job.id, job.earlier_deliveries);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn read_async_with(&self, from: GroupReadFrom, options: &GroupReadOptions) -> GroupReading {
        GroupReading::new(&self.group.stream.session, &self.request(from, options.clone()))
    }

    fn request(&self, from: GroupReadFrom, options: GroupReadOptions) -> GroupRead {
        GroupRead {
            group: self.group.name().clone(),
            consumer: self.name.clone(),
            streams: vec![(self.group.stream.key.clone(), from)],
            options,
        }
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
    ///
    /// ```
    /// use std::time::Duration;
    /// use thalweg::{AutoClaimOptions, Start};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let jobs = thalweg::Store::open(&folder)?.stream("jobs");
    /// # let rescuer = jobs.ensure_group("workers", Start::Beginning)?.consumer("worker-2");
    /// let mut options = AutoClaimOptions::new(Duration::from_secs(60));
    /// loop {
    ///     let pass = rescuer.auto_claim(&options)?;
    ///     for job in pass.claimed.entries {
    ///         rescuer.group().ack([job?.id()])?;
    ///     }
    ///     let Some(next) = pass.next else { break };
    ///     options = options.start(next);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn auto_claim(&self, options: &AutoClaimOptions) -> Result<AutoClaimed> {
        self.group.run(|op, group| op.auto_claim(group, &self.name, options))
    }

    /// Creates the consumer, and says whether it is new.
    pub fn create(&self) -> Result<bool> {
        self.group.run(|op, group| op.create_consumer(group, &self.name))
    }

    /// Removes the consumer, and returns how many pending entries it had. They stop being
    /// pending.
    pub fn remove(&self) -> Result<u64> {
        self.group.run(|op, group| op.remove_consumer(group, &self.name))
    }
}
