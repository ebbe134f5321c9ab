//! The entries that were sent back to a group from a dead-letter stream.
//!
//! The stream may no longer have such an entry, and IDs cannot be inserted into it. So the group
//! keeps the fields itself, in memory and in the PEL journal, for as long as the entry is pending.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::group::Group;
use super::pending_row::PendingRow;
use crate::format::{Block, Decoded, Malformed, PackedFields};
use crate::types::Id;

/// The most memory that a store's redriven entries may take, by [`redriven_size`].
pub(crate) const MAX_REDRIVEN_BYTES: u64 = 256 << 20;
/// The memory that one takes besides its fields.
const OVERHEAD_BYTES: u64 = 400;

/// Each redriven entry is a block of its own, with an ordinal from here on. No stream's ordinals
/// get this far, so one view can hold entries of both kinds.
pub(crate) const FIRST_REDRIVEN_ORDINAL: u64 = 1 << 62;

pub(crate) fn redriven_size(fields: PackedFields) -> u64 {
    fields.bytes() as u64 + OVERHEAD_BYTES
}

#[derive(Debug, Default)]
pub(super) struct Redriven {
    entries: BTreeMap<Id, Arc<Block>>,
    /// The order numbers and IDs of those that are released and have had no delivery. Any reader
    /// is given these, whatever the group's policy.
    untried: BTreeSet<(u64, Id)>,
    bytes: u64,
    ordinals_used: u64,
}

impl Redriven {
    pub fn add_row(&mut self, row: &PendingRow) {
        if row.marks.is_redriven && row.is_released() && row.deliveries == 0 {
            self.untried.insert((row.order, row.id));
        }
    }

    /// The size of a redriven entry's fields, or 0 for any other.
    pub fn field_bytes(&self, id: Id) -> u64 {
        self.entries.get(&id).map_or(0, |block| block.fields(0).bytes() as u64)
    }

    pub fn remove_row(&mut self, row: &PendingRow) {
        self.untried.remove(&(row.order, row.id));
    }
}

impl Group {
    /// The block that holds the pending entry with this ID, if that was redriven.
    #[inline]
    pub fn redriven_entry(&self, id: Id) -> Option<&Arc<Block>> {
        self.redriven.as_ref()?.entries.get(&id)
    }

    /// The redriven rows that have had no delivery, in the order they came back.
    pub fn untried_rows(&self) -> impl Iterator<Item = PendingRow> {
        let untried = self.redriven.iter().flat_map(|it| &it.untried);
        untried.filter_map(|(_, id)| self.rows.get(id))
    }

    #[inline]
    pub fn redriven_bytes(&self) -> u64 {
        self.redriven.as_ref().map_or(0, |it| it.bytes)
    }

    pub(super) fn redriven_field_bytes(&self, id: Id) -> u64 {
        self.redriven.as_ref().map_or(0, |it| it.field_bytes(id))
    }

    /// The row must have just been put, so that the next checkpoint writes both together.
    pub(super) fn keep_entry(&mut self, id: Id, fields: PackedFields) -> Decoded<()> {
        self.rows.marks_mut(id).into_iter().for_each(|marks| marks.is_redriven = true);
        let row = self.rows.get(&id).ok_or(Malformed("a redriven entry is not pending"))?;
        self.drop_redriven(id);
        let redriven = self.redriven.get_or_insert_default();
        let mut block =
            Block::with_room(FIRST_REDRIVEN_ORDINAL + redriven.ordinals_used, 0, fields, 0);
        block.push(id, 0, fields);
        redriven.entries.insert(id, Arc::new(block));
        redriven.add_row(&row);
        redriven.bytes += redriven_size(fields);
        redriven.ordinals_used += 1;
        Ok(())
    }

    #[inline]
    pub(super) fn drop_redriven(&mut self, id: Id) {
        if let Some(redriven) = &mut self.redriven
            && let Some(block) = redriven.entries.remove(&id)
        {
            redriven.bytes -= redriven_size(block.fields(0));
            self.redriven.take_if(|it| it.entries.is_empty());
        }
    }
}
