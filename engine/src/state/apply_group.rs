//! Applies the effects that change a group, and keeps what its stream knows of all groups up to
//! date.

use std::mem;

use super::budget::Budget;
use super::changes::Changes;
use super::group::Group;
use super::group_index::GroupIndex;
use super::stream::Stream;
use crate::format::{Decoded, Effect, Malformed};
use crate::types::{Id, Name};

/// The index that a group is in, and its number there.
type Indexed<'a> = Option<(&'a mut GroupIndex, u64)>;

impl Stream {
    pub(super) fn change_groups(&mut self, effect: &Effect, changes: &mut Changes) -> Decoded<()> {
        match *effect {
            Effect::RemoveGroup { group, .. } => {
                if let Some(group) = self.remove_group(group) {
                    changes.garbage.push(group);
                }
            }
            Effect::DropFromGroups { ref ids, .. } => {
                for (group, ids) in self.rows_by_group(ids) {
                    self.remove_rows(&group, &ids)?;
                    changes.total_cost += 2 * Budget::RECORD + ids.len() as u64;
                }
            }
            _ => {
                self.change_group(effect)?;
                changes.total_cost += 2 * Budget::RECORD + effect.row_count() as u64;
                changes.total_cost += Budget::of_bytes(self.redriven_bytes_dirtied_by(effect));
            }
        }
        Ok(())
    }

    /// A checkpoint writes a redriven entry's fields again whenever its row has changed.
    fn redriven_bytes_dirtied_by(&self, effect: &Effect) -> u64 {
        match *effect {
            Effect::KeepEntry { fields, .. } => fields.bytes() as u64,
            Effect::PutPending { group, ref ids, .. } if self.redriven_bytes > 0 => {
                ids.iter().map(|id| self.groups[group].redriven_field_bytes(*id)).sum()
            }
            _ => 0,
        }
    }

    fn change_group(&mut self, effect: &Effect) -> Decoded<()> {
        match *effect {
            Effect::PutGroup { group, cursor, entries_read, tally, .. } => {
                // Only format 1 has no tally, and it has no folds either.
                let unplaced = || self.moved_tally_at_end(group, cursor, None, u64::MAX);
                let tally = tally.unwrap_or_else(unplaced);
                self.has_cursors_ahead |= cursor > self.counters.last_id;
                if !self.groups.contains_key(group) {
                    self.add_group(Name::new(group));
                }
                let (group, indexed) = self.dirty_group(group)?;
                if let Some((index, number)) = indexed {
                    index.move_cursor(number, group.cursor, cursor);
                }
                (group.cursor, group.entries_read, group.tally) = (cursor, entries_read, tally);
            }
            Effect::PutConsumer { group, consumer, seen, active, .. } => {
                self.dirty_group(group)?.0.put_consumer(consumer, seen, active);
            }
            Effect::RemoveConsumer { group: name, consumer, .. } => {
                // A consumer's removal is copied to the PEL journal at once, but its group is
                // written only when changes are drained. So a replay may meet the removal
                // before the group.
                if let Some(group) = self.groups.get(name) {
                    let owned = group.consumer(consumer).into_iter();
                    let owned = Vec::from_iter(
                        owned.flat_map(|it| group.all_rows_of(it)).map(|row| row.id),
                    );
                    self.remove_rows(name, &owned)?;
                    self.dirty_group(name)?.0.remove_consumer(consumer);
                }
            }
            Effect::PutPending {
                group,
                owner,
                time,
                deliveries,
                order,
                ref ids,
                is_delivery,
                ..
            } => {
                if is_delivery && self.redriven_bytes > 0 {
                    self.remove_redriven_rows(group, ids)?;
                }
                let (group, indexed) = self.dirty_group(group)?;
                group.put_pending(owner, time, deliveries, order, ids)?;
                if let Some((index, number)) = indexed {
                    index.add_rows(number, ids);
                }
            }
            Effect::RemovePending { group, ref ids, .. } => self.remove_rows(group, ids)?,
            Effect::KeepEntry { group, id, fields, .. } => {
                let group = self.dirty_group(group)?.0;
                let before = group.redriven_bytes();
                group.keep_entry(id, fields)?;
                let after = group.redriven_bytes();
                self.redriven_bytes = self.redriven_bytes - before + after;
            }
            _ => return Err(Malformed("a record is not about a group")),
        }
        Ok(())
    }

    /// The stream's own entry takes the place of a redriven one with its ID. The row is removed
    /// and not just replaced, because only a removal makes the PEL journal forget its fields.
    fn remove_redriven_rows(&mut self, name: &[u8], ids: &[Id]) -> Decoded<()> {
        let group = self.dirty_group(name)?.0;
        let redriven = ids.iter().copied().filter(|id| group.redriven_entry(*id).is_some());
        let redriven = Vec::from_iter(redriven);
        self.remove_rows(name, &redriven)
    }

    fn remove_group(&mut self, name: &[u8]) -> Option<Box<Group>> {
        let group = self.take_group(name)?;
        self.group_bytes -= group.counted_bytes;
        self.redriven_bytes -= group.redriven_bytes();
        if let Some(scan) = &mut self.acked_scan {
            let floor = scan.floor;
            scan.note_freed(group.rows.iter().map(|row| row.id).take_while(|id| *id < floor));
        }
        Some(group)
    }

    fn remove_rows(&mut self, group: &[u8], ids: &[Id]) -> Decoded<()> {
        let (group, indexed) = self.dirty_group(group)?;
        let redriven_before = group.redriven_bytes();
        group.remove_pending(ids);
        let freed = redriven_before - group.redriven_bytes();
        if let Some((index, number)) = indexed {
            index.remove_rows(number, ids.iter().copied());
        }
        self.redriven_bytes -= freed;
        if let Some(scan) = &mut self.acked_scan {
            scan.note_freed(ids.iter().copied());
        }
        Ok(())
    }

    pub(super) fn dirty_group(&mut self, name: &[u8]) -> Decoded<(&mut Group, Indexed<'_>)> {
        let group =
            self.groups.get_mut(name).ok_or(Malformed("a record names an unknown group"))?;
        if !mem::replace(&mut group.is_dirty, true) {
            self.changes.get_or_insert_default().groups.push(Name::new(name));
        }
        let indexed = self.group_index.as_deref_mut().zip(group.index_number);
        Ok((group, indexed))
    }
}
