//! Finds the sound parts of one file, however much around them is damaged.

use std::borrow::Cow;
use std::iter;
use std::ops::Range;

use crate::env::Mapping;
use crate::format::{
    BlockHeader, CommitDecoder, Decoded, Decoder, Effect, FILE_HEADER_BYTES, FOOTER_BYTES,
    FileHeader, Footer, GapMap, IndexRow, JOURNAL_FRAME_BYTES, JournalFrame, LogFrame, Malformed,
    SegmentLabel,
};
use crate::state::DbKey;
use crate::storage::{Directory, find_block};
use crate::types::Name;

/// Some bytes of a file, and what they hold or why they cannot be read.
pub(super) type Stretch<T> = (Range<u64>, Decoded<T>);

pub(super) fn read(map: &dyn Mapping, bytes: Range<u64>) -> Decoded<Cow<'_, [u8]>> {
    map.read(bytes).map_err(|_| Malformed("the file is cut short or unreadable"))
}

/// The checked payload of the frame that starts `bytes`, and where that frame ends.
fn frame<'a>(
    file: &FileHeader,
    map: &'a dyn Mapping,
    bytes: Range<u64>,
) -> Decoded<(Cow<'a, [u8]>, u64)> {
    let start = bytes.start + JOURNAL_FRAME_BYTES;
    let frame = JournalFrame::decode(&read(map, bytes.start..start)?)?;
    let end = start.saturating_add(frame.payload_len);
    if end > bytes.end {
        return Err(Malformed("a record runs past the end of the file"));
    }
    let payload = read(map, start..end)?;
    frame.check(file, bytes.start, &payload)?;
    Ok((payload, end))
}

/// The payloads of a journal's frames, up to the end of the map.
pub(super) fn journal(
    file: FileHeader,
    map: &dyn Mapping,
) -> impl Iterator<Item = Stretch<Cow<'_, [u8]>>> {
    let (mut offset, len) = (FILE_HEADER_BYTES, map.size());
    iter::from_fn(move || {
        let start = Some(offset).filter(|it| *it < len)?;
        let found = frame(&file, map, start..len);
        offset =
            found.as_ref().map_or_else(|_| next_frame(&file, map, start).unwrap_or(len), |it| it.1);
        Some((start..offset, found.map(|it| it.0)))
    })
}

/// Finds the next valid frame after damage, by trying every offset. Frames have no magic
/// number, but their checksum covers their offset, so a false match is very unlikely.
fn next_frame(file: &FileHeader, map: &dyn Mapping, after: u64) -> Option<u64> {
    let rest = read(map, after..map.size()).ok()?;
    let is_frame = |skipped: u64| -> Decoded<()> {
        let mut input = Decoder::new(&rest[skipped as usize..]);
        let frame = JournalFrame::decode(input.take(JOURNAL_FRAME_BYTES)?)?;
        let payload = input.take(frame.payload_len)?;
        // Decoding one effect is far cheaper than the checksum, and rejects nearly every
        // offset.
        Effect::decode(&mut Decoder::new(payload))?;
        frame.check(file, after + skipped, payload)
    };
    let skipped = (1..rest.len() as u64).find(|it| is_frame(*it).is_ok())?;
    Some(after + skipped)
}

/// The effects in a checked payload, each with its size. An error is the last item.
pub(super) fn effects(payload: &[u8]) -> impl Iterator<Item = (u64, Decoded<Effect<'_>>)> {
    let mut effects = CommitDecoder::new(payload);
    iter::from_fn(move || {
        let before = effects.bytes_left();
        let effect = effects.next()?;
        Some(((before - effects.bytes_left()) as u64, effect))
    })
}

/// The valid frames in a whole log file, with their offsets. Log files are reused, so the
/// newest frames may be followed by older ones from the file's previous use.
pub(super) fn log(file: FileHeader, bytes: &[u8]) -> impl Iterator<Item = (u64, LogFrame<'_>)> {
    let mut offset = FILE_HEADER_BYTES;
    iter::from_fn(move || {
        loop {
            let (start, rest) = (offset, bytes.get(offset as usize..)?);
            let frame = LogFrame::recognize(&file, rest);
            offset += frame.map_or(LogFrame::ALIGNMENT, |it| it.stored_len());
            if let Some(frame) = frame {
                return Some((start, frame));
            }
        }
    })
}

/// The blocks within `bytes` whose headers are sound. Bodies are left to [`check_body`].
pub(super) fn blocks<'a>(
    directory: &'a Directory,
    map: &'a dyn Mapping,
    mut bytes: Range<u64>,
) -> impl Iterator<Item = Stretch<BlockHeader>> + 'a {
    const NO_BLOCK: Malformed = Malformed("a block's header fails its checksum");
    iter::from_fn(move || {
        let start = Some(bytes.start).filter(|it| *it < bytes.end)?;
        let (end, header) = match find_block(directory, map, bytes.clone(), |_| true) {
            Ok(Some((offset, header))) if offset == start => {
                (start + header.stored_len(), Ok(header))
            }
            Ok(Some((offset, _))) => (offset, Err(NO_BLOCK)),
            _ => (bytes.end, Err(NO_BLOCK)),
        };
        bytes.start = end;
        Some((start..end, header))
    })
}

pub(super) fn check_body(
    directory: &Directory,
    map: &dyn Mapping,
    bytes: Range<u64>,
) -> Decoded<()> {
    BlockHeader::check(directory.store, &read(map, bytes)?).map(drop)
}

/// The key in a segment's label, and where its blocks start.
pub(super) fn label(file: &FileHeader, map: &dyn Mapping) -> Decoded<(DbKey, u64)> {
    let (payload, end) = frame(file, map, FILE_HEADER_BYTES..map.size())?;
    let label = SegmentLabel::decode(&payload)?;
    Ok((DbKey { database: label.database, name: Name::new(label.key) }, end))
}

/// The gap map whose frame fills `bytes`.
pub(super) fn gap_map(file: &FileHeader, map: &dyn Mapping, bytes: Range<u64>) -> Decoded<GapMap> {
    GapMap::decode(file, bytes.start, &read(map, bytes)?)
}

/// The index of a sealed segment of `len` bytes. The outer error means that the footer is
/// unreadable, and the inner one that the index itself is.
pub(super) fn index(
    file: &FileHeader,
    map: &dyn Mapping,
    len: u64,
) -> Decoded<Stretch<Vec<IndexRow>>> {
    let end = len.saturating_sub(FOOTER_BYTES);
    let start = Footer::decode(file, &read(map, end..len)?)?.index_offset;
    let rows = read(map, start..end).and_then(|bytes| IndexRow::decode_all(file, start, &bytes));
    let rows = rows.map_err(|_| Malformed("the segment's index fails its checksum"));
    Ok((start.min(end)..end, rows))
}
