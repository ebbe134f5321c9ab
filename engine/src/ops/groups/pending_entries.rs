//! Finds and reads the entries of pending rows. Most are in the stream, but the group keeps a
//! redriven one itself, under an ordinal that the stream does not have.

use std::ops::Range;

use super::pending::runs_of;
use crate::ops::exec::{GroupKey, Op, Reader, Step, unless_cold};
use crate::state::{FIRST_REDRIVEN_ORDINAL, Group, Stream};
use crate::storage::{Entries, Entry};
use crate::types::Id;

/// The ordinal of the entry that the group knows by this ID, unless that is gone.
#[inline]
pub(super) fn locate(
    reader: &mut Reader,
    stream: &Stream,
    group: &Group,
    id: Id,
) -> Step<Option<u64>> {
    match group.redriven_entry(id) {
        Some(block) => Ok(Some(block.ordinals().start)),
        None => reader.locate(stream, id),
    }
}

impl Op<'_> {
    /// As [`locate`], for each ID that is given. It asks for all their cold blocks at once.
    pub(super) fn locate_pending(
        &mut self,
        key: GroupKey,
        ids: impl Iterator<Item = Option<Id>>,
    ) -> Step<Vec<Option<u64>>> {
        let stream = &self.state[key.stream];
        let group = &stream.groups[key.name];
        let ordinals = ids.map(|id| match id {
            Some(id) => Ok(unless_cold(locate(&mut self.reader, stream, group, id))?.flatten()),
            None => Ok(None),
        });
        let ordinals = ordinals.collect::<Step<_>>()?;
        self.reader.check_all_fetched().map(|()| ordinals)
    }

    /// Checks that the entries can be read, before their delivery is committed.
    pub(super) fn check_pending(
        &mut self,
        key: GroupKey,
        ordinals: impl Iterator<Item = u64>,
    ) -> Step<()> {
        let runs = runs_of(ordinals.filter(|ordinal| *ordinal < FIRST_REDRIVEN_ORDINAL));
        self.reader.check(&self.state[key.stream], &runs)
    }

    pub(super) fn pending_entry(&mut self, key: GroupKey, id: Id, ordinal: u64) -> Step<Entry> {
        match self.group(key).redriven_entry(id) {
            Some(block) => Ok(Entry::new(block.clone(), ordinal)),
            None => self.reader.entry(&self.state[key.stream], ordinal),
        }
    }

    /// A view of the entries of rows that are pending now, followed by the stream's at `then`.
    pub(super) fn view_pending(
        &mut self,
        key: GroupKey,
        located: impl Iterator<Item = (Id, u64)> + Clone,
        then: Vec<Range<u64>>,
    ) -> Entries {
        let redriven = located.clone().filter(|(_, ordinal)| *ordinal >= FIRST_REDRIVEN_ORDINAL);
        let blocks = redriven.filter_map(|(id, _)| self.group(key).redriven_entry(id).cloned());
        let blocks = blocks.collect();
        let mut runs = runs_of(located.map(|(_, ordinal)| ordinal));
        runs.extend(then);
        let mut entries = self.view(key.stream, runs);
        entries.extend_with(blocks);
        entries
    }
}
