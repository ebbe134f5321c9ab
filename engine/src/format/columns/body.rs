//! Reads a block's body: all of it, some of its entries, or only its IDs.

use std::cell::OnceCell;
use std::ops::Range;

use super::column::Column;
use super::numbers::Numbers;
use super::rows::{Run, TablePart, assemble, most_bytes};
use super::values::SLOT_BYTES;
use super::{MAX_BYTES, MAX_VALUES};
use crate::format::block::{Block, DISAGREES};
use crate::format::block_header::BlockHeader;
use crate::format::codec::{Decoded, Decoder, Malformed, bounded};
use crate::format::compression::{decompress, may_expand};
use crate::format::fields::strings;
use crate::format::gaps::Gaps;
use crate::types::Id;

const BAD_TABLES: Malformed = Malformed("a block's tables disagree with its header");

/// A body whose parts have been found, but not decoded.
pub(in crate::format) struct Body<'a> {
    header: &'a BlockHeader,
    ms: Numbers<'a>,
    seq: Numbers<'a>,
    ages: Numbers<'a>,
    /// Each entry's ordinal, less the first, if the block has gaps.
    offsets: Option<Numbers<'a>>,
    /// Each entry's table, if there are several.
    table_of: Option<Numbers<'a>>,
    /// With none, the text is the entries' rows.
    tables: Vec<Table<'a>>,
    stored_text: &'a [u8],
    text_len: u32,
    /// The text and some padding, once it has been needed.
    text: OnceCell<Decoded<Vec<u8>>>,
}

/// The entries that have one list of names.
struct Table<'a> {
    rows: usize,
    names: &'a [u8],
    columns: Vec<Column<'a>>,
}

impl<'a> Body<'a> {
    pub fn parse(header: &'a BlockHeader, bytes: &'a [u8]) -> Decoded<Self> {
        let (mut input, count) = (Decoder::new(bytes), header.entries());
        let mut numbers = || Numbers::decode(&mut input, count);
        let (ms, seq, ages) = (numbers()?, numbers()?, numbers()?);
        let offsets = (header.absent > 0).then(numbers).transpose()?;
        let table_count: usize = input.narrow()?;
        let table_of = (table_count > 1).then(|| Numbers::decode(&mut input, count)).transpose()?;

        let (mut tables, mut rows_left, mut values_left) = (Vec::new(), count, MAX_VALUES);
        let mut columns_text_len = 0;
        for _ in 0..table_count {
            let (rows, fields): (usize, usize) = (input.narrow()?, input.narrow()?);
            let values = rows.checked_mul(fields).filter(|it| *it > 0).ok_or(BAD_TABLES)?;
            rows_left = rows_left.checked_sub(rows).ok_or(BAD_TABLES)?;
            values_left = values_left.checked_sub(values).ok_or(BAD_TABLES)?;
            let (names, mut columns) = (strings(&mut input, fields)?, Vec::with_capacity(fields));
            for _ in 0..fields {
                columns.push(Column::decode(&mut input, rows, &mut columns_text_len)?);
            }
            tables.push(Table { rows, names, columns });
        }

        let (text_len, stored_text) = (input.narrow::<u32>()?, input.rest());
        // A row takes at least two bytes, and only a block's last entry can take it past its size.
        let is_sound = if tables.is_empty() {
            text_len == header.raw_len && count <= MAX_BYTES.min(text_len as usize) / 2
        } else {
            let has_room = text_len <= header.raw_len && header.raw_len as usize <= MAX_BYTES;
            has_room && rows_left == 0 && text_len == columns_text_len
        };
        if !is_sound || !may_expand(stored_text, text_len) {
            return Err(BAD_TABLES);
        }
        let text = OnceCell::new();
        Ok(Self { header, ms, seq, ages, offsets, table_of, tables, stored_text, text_len, text })
    }

    pub fn has_columns(&self) -> bool {
        !self.tables.is_empty()
    }

    pub fn is_compressed(&self) -> bool {
        self.stored_text.len() != self.text_len as usize
    }

    /// The IDs of the entries at `indexes`, which must be within the block.
    pub fn ids(&self, indexes: Range<usize>) -> Decoded<Vec<Id>> {
        let (span, count) = (&self.header.span, self.header.entries());
        let (ms, seq) = (self.ms.values(indexes.clone())?, self.seq.values(indexes.clone())?);
        let id = |(ms, seq)| Id::new(span.first_id.ms.wrapping_add(ms), seq);
        let ids = Vec::from_iter(ms.into_iter().zip(seq).map(id));
        let agrees = |id: Option<&Id>, bound: Id, is_at_bound: bool| {
            id.is_none_or(|id| if is_at_bound { *id == bound } else { span.ids().contains(id) })
        };
        let is_sound = agrees(ids.first(), span.first_id, indexes.start == 0)
            && agrees(ids.last(), span.last_id, indexes.end == count)
            && ids.is_sorted_by(|one, next| one < next);
        if is_sound { Ok(ids) } else { Err(DISAGREES) }
    }

    pub fn gaps(&self) -> Decoded<Gaps> {
        let (mut gaps, span) = (Gaps::default(), &self.header.span);
        if let Some(offsets) = self.offsets.map(|it| it.all()).transpose()? {
            let ends = (offsets.first(), offsets.last());
            if ends != (Some(&0), Some(&(span.end - span.first - 1)))
                || !offsets.is_sorted_by(|one, next| one < next)
            {
                return Err(DISAGREES);
            }
            offsets.into_iter().enumerate().for_each(|(index, offset)| gaps.resume(index, offset));
        }
        Ok(gaps)
    }

    /// The block, with only its IDs and append times.
    pub fn without_fields(&self) -> Decoded<Block> {
        let mut block = self.ids_and_times(0..self.header.entries(), self.header.span.first)?;
        block.gaps = self.gaps()?;
        Ok(block)
    }

    fn ids_and_times(&self, indexes: Range<usize>, first: u64) -> Decoded<Block> {
        let (mut block, span) = (Block::new(first), &self.header.span);
        block.ids = self.ids(indexes.clone())?;
        if self.ages.constant() == Some(0) {
            block.seconds.push((indexes.len() as u32, span.last_second));
            return Ok(block);
        }
        let (ages, mut end) = (self.ages.values(indexes.clone())?, 0);
        if indexes.end == self.header.entries() && ages.last() != Some(&0) {
            return Err(DISAGREES);
        }
        for run in ages.chunk_by(|one, next| one == next) {
            end += run.len() as u32;
            block.seconds.push((end, bounded(span.last_second.wrapping_sub(run[0]))?));
        }
        Ok(block)
    }

    pub fn decode_all(&self) -> Decoded<Block> {
        let (mut block, count) = (self.without_fields()?, self.header.entries());
        if self.has_columns() {
            return self.with_fields(block, 0..count);
        }
        block.data = self.expand_text(0)?;
        if block.find_rows(count)? == block.data.len() { Ok(block) } else { Err(DISAGREES) }
    }

    /// The entries at `indexes`, which are one or more, of a body that has columns. They get
    /// consecutive ordinals from `first`.
    pub fn decode_part(&self, indexes: Range<usize>, first: u64) -> Decoded<Block> {
        self.with_fields(self.ids_and_times(indexes.clone(), first)?, indexes)
    }

    fn with_fields(&self, mut block: Block, indexes: Range<usize>) -> Decoded<Block> {
        let is_whole = indexes.len() == self.header.entries();
        let (runs, rows) = self.runs(indexes)?;
        let (text, mut parts) = (self.text()?, Vec::with_capacity(rows.len()));
        for (table, rows) in self.tables.iter().zip(rows) {
            let mut columns = Vec::with_capacity(table.columns.len());
            for column in table.columns.iter().filter(|_| !rows.is_empty()) {
                columns.push(column.values(rows.clone(), text)?);
            }
            parts.push(TablePart { names: table.names, columns });
        }
        let most_bytes = if is_whole { u64::MAX } else { most_bytes(&parts, &runs) };
        assemble(&mut block, &parts, &runs, most_bytes.min(self.header.raw_len.into()) as usize)
            .ok_or(Malformed("a block has the wrong length"))?;
        Ok(block)
    }

    /// The entries at `indexes` as runs, and the rows that they are of each table. A run counts its
    /// rows from the first of those.
    fn runs(&self, indexes: Range<usize>) -> Decoded<(Vec<Run>, Vec<Range<usize>>)> {
        let Some(table_of) = &self.table_of else {
            return Ok((vec![Run { table: 0, rows: 0..indexes.len() }], vec![indexes]));
        };
        let table_of = table_of.values(0..indexes.end)?;
        let (mut runs, mut rows) = (Vec::new(), vec![0..0; self.tables.len()]);
        for &table in &table_of[..indexes.start] {
            let rows = &mut rows[self.table_index(table)?];
            *rows = rows.end + 1..rows.end + 1;
        }
        for run in table_of[indexes.start..].chunk_by(|one, next| one == next) {
            let table = self.table_index(run[0])?;
            let start = rows[table].len();
            runs.push(Run { table, rows: start..start + run.len() });
            rows[table].end += run.len();
        }
        let fit = rows.iter().zip(&self.tables).all(|(rows, table)| rows.end <= table.rows);
        if fit { Ok((runs, rows)) } else { Err(BAD_TABLES) }
    }

    fn table_index(&self, stored: u64) -> Decoded<usize> {
        usize::try_from(stored).ok().filter(|it| *it < self.tables.len()).ok_or(BAD_TABLES)
    }

    /// The indexes of the entries that have this field, in order, in a body that has columns.
    pub fn find(&self, name: &[u8], value: &[u8]) -> Decoded<Vec<usize>> {
        let mut found = vec![Vec::new(); self.tables.len()];
        for (table, found) in self.tables.iter().zip(&mut found) {
            let mut names = Decoder::new(table.names);
            for column in &table.columns {
                if names.bytes()? == name {
                    column.find(value, || self.text(), found)?;
                }
            }
            // A name may repeat.
            found.sort_unstable();
            found.dedup();
        }
        if self.table_of.is_none() || found.iter().all(Vec::is_empty) {
            return Ok(found.concat());
        }
        let (runs, _) = self.runs(0..self.header.entries())?;
        let rows = runs.into_iter().flat_map(|Run { table, rows }| rows.map(move |it| (table, it)));
        let matches = rows.enumerate().filter(|(_, it)| found[it.0].binary_search(&it.1).is_ok());
        Ok(matches.map(|(index, _)| index).collect())
    }

    fn text(&self) -> Decoded<&[u8]> {
        self.text
            .get_or_init(|| self.expand_text(SLOT_BYTES))
            .as_deref()
            .map_err(|problem| *problem)
    }

    /// The text, followed by `padding` zeros.
    pub fn expand_text(&self, padding: usize) -> Decoded<Vec<u8>> {
        let len = self.text_len as usize;
        let mut text = Vec::with_capacity(len + padding);
        if self.is_compressed() {
            decompress(self.stored_text, len, &mut text)?;
        } else {
            text.extend_from_slice(self.stored_text);
        }
        text.resize(len + padding, 0);
        Ok(text)
    }
}
