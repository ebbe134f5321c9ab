//! Writes a block's body.

use super::cell::Cell;
use super::column_encoder::ColumnEncoder;
use super::dictionary::Dictionary;
use super::{MAX_BYTES, MAX_VALUES};
use crate::format::block::Block;
use crate::format::codec::{Decoder, Put};
use crate::format::compression::Compressor;

/// Each column has a head of several bytes, and takes a while to set up. So tables must have this
/// many entries on average to do better than rows, or than rows that go through zstd.
const MIN_TABLE_ENTRIES: usize = 3;
const MIN_TABLE_ENTRIES_OVER_ZSTD: usize = 24;
/// zstd gains little on less text than this, and without it a single entry is quick to read.
const MIN_COMPRESSED_BYTES: usize = 512;

/// Encodes bodies, reusing its buffers and its compressor.
#[derive(Default)]
pub(in crate::format) struct BodyEncoder {
    columns: ColumnEncoder,
    compressor: Compressor,
    /// Of the block's lists of names. Each word has a table.
    tables: Dictionary,
    /// The entries' indexes, by table.
    order: Vec<u32>,
    cells: Vec<Cell>,
}

impl BodyEncoder {
    pub fn encode(&mut self, block: &Block, compress: bool, out: &mut Vec<u8>) {
        let (span, numbers) = (block.span(), &mut self.columns.numbers);
        numbers.encode(block.ids.iter().map(|id| id.ms.wrapping_sub(span.first_id.ms)), out);
        numbers.encode(block.ids.iter().map(|id| id.seq), out);
        let ages = block.seconds().map(|second| span.last_second.wrapping_sub(second));
        numbers.encode(ages, out);
        if !block.gaps.is_empty() {
            numbers.encode((0..block.ids.len()).map(|index| block.gaps.offset_of(index)), out);
        }

        let compresses = |text: &[u8]| compress && text.len() >= MIN_COMPRESSED_BYTES;
        let least =
            if compresses(&block.data) { MIN_TABLE_ENTRIES_OVER_ZSTD } else { MIN_TABLE_ENTRIES };
        let text = if self.find_tables(block, least) {
            self.put_tables(block, out);
            &self.columns.text
        } else {
            out.push(0);
            &block.data
        };
        out.put_varint(text.len() as u64);
        if !(compresses(text) && self.compressor.shrink(text, out)) {
            out.extend_from_slice(text);
        }
    }

    /// Sorts the entries into tables by their names. Returns false if rows suit them better.
    fn find_tables(&mut self, block: &Block, least_entries: usize) -> bool {
        let entries = block.slots.len();
        let values = block.slots.iter().map(|it| block.names[it.names as usize].count as usize);
        if entries < least_entries
            || block.data.len() > MAX_BYTES
            || values.sum::<usize>() > MAX_VALUES
        {
            return false;
        }
        self.cells.clear();
        self.cells
            .extend(block.names.iter().map(|it| Cell { start: it.start, len: it.end - it.start }));
        self.tables.build(&block.data, &self.cells, entries / least_entries)
    }

    fn put_tables(&mut self, block: &Block, out: &mut Vec<u8>) {
        let Self { columns, tables, order, cells, .. } = self;
        let table_of = |index: u32| tables.codes[block.slots[index as usize].names as usize];
        order.clear();
        order.extend(0..block.slots.len() as u32);
        out.put_varint(tables.words.len() as u64);
        if tables.words.len() > 1 {
            columns.numbers.encode(order.iter().map(|it| table_of(*it).into()), out);
            order.sort_by_key(|it| table_of(*it));
        }
        columns.text.clear();
        for entries in order.chunk_by(|one, other| table_of(*one) == table_of(*other)) {
            let fields = block.fields(entries[0] as usize);
            out.put_varints([entries.len() as u64, fields.count as u64]);
            out.extend_from_slice(fields.names);
            transpose(block, entries, fields.count, cells);
            for column in cells.chunks(entries.len()) {
                columns.encode(&block.data, column, out);
            }
        }
    }
}

/// Finds the values of `entries`, which have `fields` each: all the first, then all the second, and
/// so on.
fn transpose(block: &Block, entries: &[u32], fields: usize, cells: &mut Vec<Cell>) {
    cells.resize(entries.len() * fields, Cell::default());
    let (data, cells) = (&block.data[..], &mut cells[..]);
    for (row, &index) in entries.iter().enumerate() {
        let mut values = Decoder::new(&data[block.slots[index as usize].start as usize..]);
        for field in 0..fields {
            let len = values.bytes().map_or(0, <[u8]>::len);
            let start = data.len() - values.rest().len() - len;
            cells[field * entries.len() + row] = Cell { start: start as u32, len: len as u32 };
        }
    }
}
