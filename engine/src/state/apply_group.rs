//! Applies the effects that change a group, and keeps what its stream knows of all groups up to
//! date.

use std::mem;

use super::group::Group;
use super::group_index::GroupIndex;
use super::stream::Stream;
use crate::format::{Decoded, Effect, Malformed};
use crate::types::{Id, Name};

/// The index that a group is in, and its number there.
type Indexed<'a> = Option<(&'a mut GroupIndex, u64)>;

impl Stream {
    pub(super) fn change_group(&mut self, effect: &Effect) -> Decoded<()> {
        match *effect {
            Effect::PutGroup { group, cursor, entries_read, .. } => {
                if !self.groups.contains_key(group) {
                    self.add_group(Name::new(group));
                }
                let (group, indexed) = self.dirty_group(group)?;
                if let Some((index, number)) = indexed {
                    index.move_cursor(number, group.cursor, cursor);
                }
                (group.cursor, group.entries_read) = (cursor, entries_read);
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
                    let owned = Vec::from_iter(owned.flat_map(|it| it.pending.iter()).copied());
                    self.remove_rows(name, &owned)?;
                    self.dirty_group(name)?.0.remove_consumer(consumer);
                }
            }
            Effect::PutPending { group, owner, time, deliveries, order, ref ids, .. } => {
                let (group, indexed) = self.dirty_group(group)?;
                group.put_pending(owner, time, deliveries, order, ids)?;
                if let Some((index, number)) = indexed {
                    index.add_rows(number, ids);
                }
            }
            Effect::RemovePending { group, ref ids, .. } => self.remove_rows(group, ids)?,
            _ => return Err(Malformed("a record is not about a group")),
        }
        Ok(())
    }

    pub(super) fn remove_group(&mut self, name: &[u8]) -> Option<Box<Group>> {
        let group = self.take_group(name)?;
        self.group_bytes -= group.counted_bytes;
        if let Some(scan) = &mut self.acked_scan {
            let floor = scan.floor;
            scan.note_freed(group.rows.iter().map(|row| row.id).take_while(|id| *id < floor));
        }
        Some(group)
    }

    pub(super) fn remove_rows(&mut self, group: &[u8], ids: &[Id]) -> Decoded<()> {
        let (group, indexed) = self.dirty_group(group)?;
        ids.iter().for_each(|id| group.remove_pending(*id));
        if let Some((index, number)) = indexed {
            index.remove_rows(number, ids.iter().copied());
        }
        if let Some(scan) = &mut self.acked_scan {
            scan.note_freed(ids.iter().copied());
        }
        Ok(())
    }

    fn dirty_group(&mut self, name: &[u8]) -> Decoded<(&mut Group, Indexed<'_>)> {
        let group =
            self.groups.get_mut(name).ok_or(Malformed("a record names an unknown group"))?;
        if !mem::replace(&mut group.is_dirty, true) {
            self.changes.get_or_insert_default().groups.push(Name::new(name));
        }
        let indexed = self.group_index.as_deref_mut().zip(group.index_number);
        Ok((group, indexed))
    }
}
