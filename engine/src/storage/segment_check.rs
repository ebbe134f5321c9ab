//! Checks the parts of a segment that reads can do without: its header, label, gap map, index and
//! footer.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::BlockStore;
use super::directory::Directory;
use super::segment_gaps::read_stored_gaps;
use super::segment_index::{SegmentIndex, SegmentRef};
use super::store_file::read_error;
use crate::env::Access;
use crate::error::Result;
use crate::format::{
    FILE_HEADER_BYTES, FOOTER_BYTES, Footer, IndexRow, JOURNAL_FRAME_BYTES, JournalFrame,
};

/// Returns the segment's index, by which the caller can check the blocks.
pub(crate) fn check_structure(
    directory: &Directory,
    blocks: &BlockStore,
    segment: &SegmentRef,
) -> Result<Arc<SegmentIndex>> {
    let (file, header) = (segment.file(), directory.header(segment.file()));
    directory.open(file, segment.len, Access::Read)?;
    let map = blocks.map(file, segment.len)?;
    let read = |range: Range<u64>| {
        let offset = range.start;
        map.read(range).map_err(|cause| read_error("read", &directory.path(file), offset, cause))
    };
    let at = |offset| move |problem| directory.damaged(file, offset, problem);

    let index = if segment.sealed {
        let footer_at = segment.len.saturating_sub(FOOTER_BYTES);
        let footer = Footer::decode(&header, &read(footer_at..segment.len)?);
        let index_at = footer.map_err(at(footer_at))?.index_offset;
        let rows = IndexRow::decode_all(&header, index_at, &read(index_at..footer_at)?);
        Arc::new(SegmentIndex { rows: rows.map_err(at(index_at))?, guessed: Vec::new() })
    } else {
        blocks.index(segment)?
    };
    if segment.has_gap_map() {
        read_stored_gaps(directory, blocks, segment, &index)?;
    }
    // The label is read last, because the blocks follow it.
    let (label_at, key_at) = (FILE_HEADER_BYTES, FILE_HEADER_BYTES + JOURNAL_FRAME_BYTES);
    let label = JournalFrame::decode(&read(label_at..key_at)?).map_err(at(label_at))?;
    let payload = read(key_at..key_at.saturating_add(label.payload_len))?;
    label.check(&header, label_at, &payload).map_err(at(label_at))?;
    if index.covers(segment) { Ok(index) } else { Err(blocks.missing_from(segment)) }
}
