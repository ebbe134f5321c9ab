//! A compacted segment's gap map: read from its frame, or rebuilt from its blocks.

use super::blocks::{BlockRef, BlockStore};
use super::directory::Directory;
use super::segment_index::{SegmentIndex, SegmentRef};
use super::store_file::read_error;
use crate::error::{Error, Result};
use crate::format::{GapMap, JOURNAL_FRAME_BYTES, JournalFrame, Malformed};

pub(super) fn load_gaps(
    directory: &Directory,
    blocks: &BlockStore,
    segment: &SegmentRef,
) -> Result<GapMap> {
    let index = blocks.index(segment)?;
    match read_stored_gaps(directory, blocks, segment, &index) {
        Err(damage @ Error::Damaged(_)) => {
            let gaps = rebuild(blocks, segment, &index)?;
            tracing::warn!("{damage}; the gap map has been rebuilt from the blocks");
            Ok(gaps)
        }
        read => read,
    }
}

/// Reads the frame that follows the last block.
pub(crate) fn read_stored_gaps(
    directory: &Directory,
    blocks: &BlockStore,
    segment: &SegmentRef,
    index: &SegmentIndex,
) -> Result<GapMap> {
    let (file, offset) = (segment.file(), index.rows.last().map_or(0, |it| it.offset + it.len));
    let damaged = |problem| directory.damaged(file, offset, problem);
    let map = blocks.map(file, segment.len)?;
    let read = |len: u64| {
        let end = offset.checked_add(len).filter(|end| *end <= segment.len);
        let end = end.ok_or_else(|| damaged(Malformed("a segment's gap map runs past its end")))?;
        map.read(offset..end).map_err(|it| read_error("read", &directory.path(file), offset, it))
    };
    let frame = JournalFrame::decode(&read(JOURNAL_FRAME_BYTES)?).map_err(damaged)?;
    let bytes = read(frame.payload_len.saturating_add(JOURNAL_FRAME_BYTES))?;
    let gaps = GapMap::decode(&directory.header(file), offset, &bytes).map_err(damaged)?;
    if !gaps.fits(segment.span.ordinals(), segment.absent) {
        return Err(damaged(Malformed("a segment's gap map does not agree with the catalog")));
    }
    Ok(gaps)
}

fn rebuild(blocks: &BlockStore, segment: &SegmentRef, index: &SegmentIndex) -> Result<GapMap> {
    // What has destroyed the map, such as a cut, may have reached the block before it. A failure is
    // not cached, so each operation would otherwise read the whole segment to find that out.
    index.rows.last().map_or(Ok(()), |row| blocks.check(&BlockRef::in_segment(segment, row)))?;
    let (mut gaps, mut next) = (GapMap::default(), segment.span.first);
    for row in &index.rows {
        gaps.push(next..row.span.first);
        gaps.push_gaps_in(&blocks.block_without_fields(&BlockRef::in_segment(segment, row))?);
        next = row.span.end;
    }
    let fits = gaps.fits(segment.span.ordinals(), segment.absent);
    if fits { Ok(gaps) } else { Err(blocks.missing_from(segment)) }
}
