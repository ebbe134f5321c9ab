//! Deleting entries by ID.

use std::collections::HashSet;

use crate::format::{Counters, Effect, Notice, PendingRemoval};
use crate::ops::exec::{Change, EFFECT_BYTES, GroupKey, Op, Step};
use crate::state::DbKey;
use crate::types::{Deletion, Id, Name, References};

impl Op<'_> {
    pub fn delete(
        &mut self,
        key: &DbKey,
        ids: &[Id],
        references: References,
    ) -> Step<Vec<Deletion>> {
        let Some(number) = self.find_stream(key)? else {
            return Ok(vec![Deletion::NotFound; ids.len()]);
        };
        let ordinals =
            self.reader.locate_all(&self.state[number], ids.iter().copied().map(Some))?;
        self.prefetch_new_head(number, ordinals.iter().flatten().copied())?;
        self.admit(Change::Freeing, self.size_deletes(number, ids, references, None))?;
        let mut outcomes = Vec::with_capacity(ids.len());
        for (&id, ordinal) in ids.iter().zip(ordinals) {
            outcomes.push(self.delete_one(number, (id, ordinal), references, None)?);
        }
        if references == References::Delete {
            self.drop_from_groups(number, ids)?;
        }
        let deleted =
            ids.iter().zip(&outcomes).filter(|(_, outcome)| **outcome == Deletion::Deleted);
        let deleted: Vec<Id> = deleted.map(|(id, _)| *id).collect();
        self.count_changes(deleted.len());
        self.finish_deletes(number, deleted)?;
        Ok(outcomes)
    }

    pub fn ack_and_delete(
        &mut self,
        group: GroupKey,
        ids: &[Id],
        references: References,
    ) -> Step<Vec<Deletion>> {
        let GroupKey { stream, name, .. } = group;
        let rows = &self.state[stream].groups[name].rows;
        let pending = ids.iter().map(|id| rows.get(id).map(|row| row.id));
        let ordinals = self.reader.locate_all(&self.state[stream], pending)?;
        self.prefetch_new_head(stream, ordinals.iter().flatten().copied())?;
        self.admit(Change::Freeing, self.size_deletes(stream, ids, references, Some(name)))?;
        let (mut outcomes, mut acked, mut deleted) =
            (Vec::with_capacity(ids.len()), Vec::new(), Vec::new());
        let mut seen = HashSet::new();
        for (&id, ordinal) in ids.iter().zip(ordinals) {
            if self.group(group).rows.get(&id).is_none() || !seen.insert(id) {
                outcomes.push(Deletion::NotFound);
                continue;
            }
            acked.push(id);
            let outcome = self.delete_one(stream, (id, ordinal), references, Some(name))?;
            deleted.extend((outcome == Deletion::Deleted).then_some(id));
            outcomes.push(if outcome == Deletion::Referenced {
                outcome
            } else {
                Deletion::Deleted
            });
        }
        if !acked.is_empty() {
            self.count_changes(acked.len());
            let (ids, cause) = (acked.as_slice().into(), PendingRemoval::Acked);
            self.emit(Effect::RemovePending { stream, group: name, ids, cause })?;
        }
        if references == References::Delete {
            self.drop_from_groups(stream, &acked)?;
        }
        self.finish_deletes(stream, deleted)?;
        Ok(outcomes)
    }

    /// Deletes live entries whose IDs and ordinals are known, and leaves any rows that refer to them.
    /// [`prefetch_new_head`](Self::prefetch_new_head) must have been called for them.
    pub(in crate::ops) fn delete_located(
        &mut self,
        stream: u64,
        entries: &[(Id, u64)],
    ) -> Step<()> {
        for &(id, ordinal) in entries {
            self.delete_one(stream, (id, Some(ordinal)), References::Keep, None)?;
        }
        self.count_changes(entries.len());
        self.finish_deletes(stream, entries.iter().map(|(id, _)| *id).collect())
    }

    /// Prepares a delete in a batch: fetches and holds its blocks, and returns the size of its
    /// effects. After this the delete cannot stop, whatever the batch's earlier steps remove.
    pub(in crate::ops) fn prefetch_for_deletes(
        &mut self,
        stream: u64,
        ids: &[Id],
        references: References,
        acker: Option<&Name>,
    ) -> Step<usize> {
        let rows = acker.map(|name| &self.state[stream].groups[name].rows);
        let sought = ids.iter().filter(|id| rows.is_none_or(|rows| rows.get(id).is_some()));
        self.reader.keep_blocks_to_search();
        let ordinals = self.reader.locate_all(&self.state[stream], sought.copied().map(Some))?;
        self.prefetch_new_head(stream, ordinals.into_iter().flatten())?;
        Ok(self.size_deletes(stream, ids, references, acker))
    }

    /// `acker` is the group that acknowledges the IDs, if one does.
    fn size_deletes(
        &self,
        stream: u64,
        ids: &[Id],
        references: References,
        acker: Option<&Name>,
    ) -> usize {
        let stream = &self.state[stream];
        let mut bytes = ids.len() * (EFFECT_BYTES / 4);
        if references == References::Delete {
            bytes += size_of_val(ids);
        }
        if let Some(name) = acker {
            let rows = &stream.groups[name].rows;
            let acked = ids.iter().filter(|id| rows.get(id).is_some()).count().min(rows.len());
            bytes += name.len() + EFFECT_BYTES / 3 + acked * size_of::<Id>();
        }
        bytes
    }

    /// Deletes one entry. `ordinal` is `None` if the ID had no live entry when it was looked
    /// up.
    fn delete_one(
        &mut self,
        stream: u64,
        (id, ordinal): (Id, Option<u64>),
        references: References,
        acker: Option<&Name>,
    ) -> Step<Deletion> {
        if references == References::Acked && self.state[stream].is_needed(id, acker) {
            return Ok(Deletion::Referenced);
        }
        // Check again that the entry is live: if the ID was given twice, it has been deleted
        // since it was looked up.
        let Some(ordinal) = ordinal.filter(|it| self.state[stream].is_still_live(*it)) else {
            return Ok(Deletion::NotFound);
        };
        if ordinal == self.state[stream].counters.head {
            let head = self.reader.ranks(&self.state[stream]).skip(ordinal, 1)?;
            self.move_head(stream, head, 1, false)?;
        } else {
            self.emit(Effect::AddTombstones { stream, ordinals: ordinal..ordinal + 1 })?;
        }
        Ok(Deletion::Deleted)
    }

    /// Removes every group's rows for these IDs, because their entries are gone.
    pub(super) fn drop_from_groups(&mut self, stream: u64, ids: &[Id]) -> Step<()> {
        let is_pending = |id: &Id| self.state[stream].is_pending(*id);
        let ids = Vec::from_iter(ids.iter().copied().filter(is_pending));
        if ids.is_empty() {
            return Ok(());
        }
        self.emit(Effect::DropFromGroups { stream, ids: ids.into() })
    }

    fn finish_deletes(&mut self, stream: u64, ids: Vec<Id>) -> Step<()> {
        let Some(&max_deleted) = ids.iter().max() else {
            return Ok(());
        };
        let old = self.state[stream].counters;
        if max_deleted > old.max_deleted {
            self.emit(Effect::SetCounters { stream, counters: Counters { max_deleted, ..old } })?;
        }
        self.emit_notice(stream, Notice::Deleted { ids: ids.into() })
    }
}
