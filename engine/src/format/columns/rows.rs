//! Puts columns of values back together as a block's rows.

use std::ops::Range;

use super::values::{SLOT_BYTES, Slot, Values};
use crate::format::block::{Block, EntrySlot, Names};

const MAX_VARINT_BYTES: usize = 5;

/// Some rows of a table, decoded.
pub(super) struct TablePart<'a> {
    pub names: &'a [u8],
    pub columns: Vec<Values<'a>>,
}

/// Entries that follow each other both in their block and in one table.
pub(super) struct Run {
    pub table: usize,
    pub rows: Range<usize>,
}

/// At least the size of `runs` as rows.
pub(super) fn most_bytes(tables: &[TablePart], runs: &[Run]) -> u64 {
    let heads =
        runs.iter().map(|run| MAX_VARINT_BYTES + tables[run.table].names.len() + run.rows.len());
    let values = tables.iter().flat_map(|it| &it.columns).map(Values::most_bytes);
    heads.map(|it| it as u64).chain(values).sum()
}

/// Gives `block`, which has no fields yet, those of `runs`, unless they take over `max_bytes`.
pub(super) fn assemble(
    block: &mut Block,
    tables: &[TablePart],
    runs: &[Run],
    max_bytes: usize,
) -> Option<()> {
    let mut data = vec![0; max_bytes + SLOT_BYTES];
    let (mut room, mut entries) = (&mut data[..], Vec::with_capacity(block.ids.len()));
    let offset = |room: &[u8]| (max_bytes + SLOT_BYTES - room.len()) as u32;
    for Run { table, rows } in runs {
        let TablePart { names, columns } = &tables[*table];
        let count = columns.len() as u32;
        room = put_prefixed(room, count, names)?;
        block.names.push(Names {
            count,
            start: offset(room) - names.len() as u32,
            end: offset(room),
        });

        let names = block.names.len() as u32 - 1;
        for row in rows.clone() {
            if row > rows.start {
                *room.split_off_first_mut()? = 0;
            }
            let start = offset(room);
            room = put_row(room, columns, row)?;
            entries.push(EntrySlot { names, start, end: offset(room) });
        }
    }
    let len = offset(room) as usize;
    data.truncate(len);
    (block.data, block.slots) = (data, entries);
    (len <= max_bytes).then_some(())
}

/// Writes a row's values at the start of `room`, and gives the rest of it.
#[inline(always)]
fn put_row<'a>(mut room: &'a mut [u8], columns: &[Values], row: usize) -> Option<&'a mut [u8]> {
    for column in columns {
        let slot = column.slots.get(row)?;
        let len = usize::from(slot.0[0]);
        room = if len < SLOT_BYTES {
            // What this writes beyond the value is overwritten by the next.
            *room.first_chunk_mut()? = slot.0;
            &mut room[1 + len..]
        } else {
            put_long(room, slot, column)?
        };
    }
    Some(room)
}

#[cold]
fn put_long<'a>(room: &'a mut [u8], slot: &Slot, column: &Values) -> Option<&'a mut [u8]> {
    let cell = slot.long()?;
    put_prefixed(room, cell.len, cell.of(&column.bytes))
}

/// Writes a varint and `bytes`.
fn put_prefixed<'a>(mut room: &'a mut [u8], mut prefix: u32, bytes: &[u8]) -> Option<&'a mut [u8]> {
    while prefix >= 0x80 {
        *room.split_off_first_mut()? = prefix as u8 | 0x80;
        prefix >>= 7;
    }
    *room.split_off_first_mut()? = prefix as u8;
    room.split_off_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(room)
}
