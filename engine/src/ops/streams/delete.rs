//! Deleting entries by ID.

use super::holders::Holders;
use crate::format::{Counters, Effect};
use crate::ops::exec::{Change, EFFECT_BYTES, GroupKey, Op, Step};
use crate::state::DbKey;
use crate::types::{Deletion, EventKind, Id, Name, References};

impl Op<'_> {
    pub fn delete(
        &mut self,
        key: &DbKey,
        ids: &[Id],
        references: References,
    ) -> Step<Vec<Deletion>> {
        let Some(number) = self.find(key)? else {
            return Ok(vec![Deletion::NotFound; ids.len()]);
        };
        let ordinals =
            self.reader.locate_all(&self.state[number], ids.iter().copied().map(Some))?;
        let mut holders = self.admit_deletes(number, ids, references, None)?;
        let mut outcomes = Vec::with_capacity(ids.len());
        for (&id, ordinal) in ids.iter().zip(ordinals) {
            outcomes.push(self.delete_one(key, number, (id, ordinal), references, &mut holders)?);
        }
        let deleted =
            ids.iter().zip(&outcomes).filter(|(_, outcome)| **outcome == Deletion::Deleted);
        let deleted: Vec<Id> = deleted.map(|(id, _)| *id).collect();
        self.finish_deletes(key, number, deleted.len(), deleted)?;
        Ok(outcomes)
    }

    pub fn ack_and_delete(
        &mut self,
        group: GroupKey,
        ids: &[Id],
        references: References,
    ) -> Step<Vec<Deletion>> {
        let GroupKey { key, stream, name } = group;
        let rows = &self.state[stream].groups[name].rows;
        let pending = ids.iter().map(|id| rows.get(id).map(|row| row.id));
        let ordinals = self.reader.locate_all(&self.state[stream], pending)?;
        let mut holders = self.admit_deletes(stream, ids, references, Some(name))?;
        let (mut outcomes, mut acked, mut deleted) =
            (Vec::with_capacity(ids.len()), Vec::new(), Vec::new());
        for (&id, ordinal) in ids.iter().zip(ordinals) {
            if self.group(group).rows.get(&id).is_none() {
                outcomes.push(Deletion::NotFound);
                continue;
            }
            self.emit(Effect::RemovePending { stream, group: name, ids: [id].as_slice().into() })?;
            acked.push(id);
            let outcome = self.delete_one(key, stream, (id, ordinal), references, &mut holders)?;
            deleted.extend((outcome == Deletion::Deleted).then_some(id));
            outcomes.push(if outcome == Deletion::Referenced {
                outcome
            } else {
                Deletion::Deleted
            });
        }
        if !acked.is_empty() {
            self.state.note_acks(stream, name, acked.len());
            self.announce(key, acked.len(), || EventKind::Acked {
                group: name.clone(),
                ids: acked,
            });
        }
        self.finish_deletes(key, stream, 0, deleted)?;
        Ok(outcomes)
    }

    /// `acker` is the group that acknowledges the IDs, if one does.
    fn admit_deletes(
        &mut self,
        stream: u64,
        ids: &[Id],
        references: References,
        acker: Option<&Name>,
    ) -> Step<Holders> {
        let (holders, bytes) = self.size_deletes(stream, ids, references, acker)?;
        self.admit(Change::Freeing, bytes).map(|()| holders)
    }

    /// For a batch: checks a delete, has its blocks fetched and kept, and returns the size of
    /// its effects. The lone operation cannot stop after this, whatever is removed meanwhile.
    pub(in crate::ops) fn prefetch_for_deletes(
        &mut self,
        stream: u64,
        ids: &[Id],
        references: References,
        acker: Option<&Name>,
    ) -> Step<usize> {
        let rows = acker.map(|name| &self.state[stream].groups[name].rows);
        let sought = ids.iter().filter(|id| rows.is_none_or(|rows| rows.get(id).is_some()));
        self.reader.keep_blocks();
        self.reader.locate_all(&self.state[stream], sought.copied().map(Some))?;
        Ok(self.size_deletes(stream, ids, references, acker)?.1)
    }

    fn size_deletes(
        &self,
        stream: u64,
        ids: &[Id],
        references: References,
        acker: Option<&Name>,
    ) -> Step<(Holders, usize)> {
        let stream = &self.state[stream];
        let holders = Holders::find(stream, ids, references, acker);
        let row_bytes = |group: &Name| group.len() + EFFECT_BYTES / 3;
        let mut bytes = ids.len() * (EFFECT_BYTES / 4);
        if references == References::Delete {
            bytes += holders.rows().map(row_bytes).sum::<usize>();
        }
        if let Some(name) = acker {
            let rows = &stream.groups[name].rows;
            let acked = ids.iter().filter(|id| rows.get(id).is_some()).count().min(rows.len());
            self.check_row_changes(acked, name.len())?;
            bytes += acked * row_bytes(name);
        }
        Ok((holders, bytes))
    }

    /// The ID comes with its entry's ordinal, unless that is gone.
    fn delete_one(
        &mut self,
        key: &DbKey,
        stream: u64,
        (id, ordinal): (Id, Option<u64>),
        references: References,
        holders: &mut Holders,
    ) -> Step<Deletion> {
        match references {
            References::Acked if holders.need(id) => return Ok(Deletion::Referenced),
            References::Delete => {
                for group in holders.take(id) {
                    self.drop_rows(key, stream, &group, &[id])?;
                }
            }
            _ => {}
        }
        // An ID that is given twice was live when it was located.
        let Some(ordinal) = ordinal.filter(|it| self.state[stream].is_live(*it)) else {
            return Ok(Deletion::NotFound);
        };
        self.emit(Effect::AddTombstones { stream, ordinals: ordinal..ordinal + 1 })?;
        Ok(Deletion::Deleted)
    }

    fn finish_deletes(
        &mut self,
        key: &DbKey,
        stream: u64,
        changes: usize,
        ids: Vec<Id>,
    ) -> Step<()> {
        let Some(&max_deleted) = ids.iter().max() else {
            return Ok(());
        };
        let old = self.state[stream].counters;
        if max_deleted > old.max_deleted {
            self.emit(Effect::SetCounters { stream, counters: Counters { max_deleted, ..old } })?;
        }
        self.state.note_deletes(stream, &ids);
        self.volatile.watches.trip(key);
        self.announce(key, changes, || EventKind::Deleted { ids });
        Ok(())
    }

    /// Removes pending rows because their entries are gone.
    pub(in crate::ops) fn drop_rows(
        &mut self,
        key: &DbKey,
        stream: u64,
        group: &Name,
        ids: &[Id],
    ) -> Step<()> {
        self.emit(Effect::RemovePending { stream, group, ids: ids.into() })?;
        self.announce(key, 0, || EventKind::PendingDropped {
            group: group.clone(),
            ids: ids.to_vec(),
        });
        Ok(())
    }
}
