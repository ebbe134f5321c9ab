//! Reads and writes the catalog, the PEL journal and the value journal. Each is a sequence of
//! checksummed frames that hold effects.

use super::directory::Directory;
use super::writer::FileWriter;
use crate::env::Access;
use crate::error::Result;
use crate::format::{
    CommitDecoder, Decoded, Effect, FILE_HEADER_BYTES, FileId, JOURNAL_FRAME_BYTES, JournalFrame,
    Malformed,
};

/// Adds a frame of encoded effects.
pub(crate) fn append_to_journal(
    directory: &Directory,
    id: FileId,
    writer: &mut FileWriter,
    effects: &[u8],
) -> Result<()> {
    writer.append(&JournalFrame::encode(&directory.header(id), writer.len(), effects))?;
    writer.append(effects)
}

/// Passes every effect in the journal's first `len` bytes to `apply`. Those bytes were synced
/// before the manifest listed them, so a bad frame is damage and never a torn write.
pub(crate) fn read_journal(
    directory: &Directory,
    id: FileId,
    len: u64,
    mut apply: impl FnMut(&Effect) -> Decoded<()>,
) -> Result<()> {
    let file = directory.open(id, len, Access::Read)?;
    let mut bytes = Vec::new();
    let mut offset = FILE_HEADER_BYTES;
    while offset < len {
        let damaged = |problem| directory.damaged(id, offset, problem);
        file.read(offset, JOURNAL_FRAME_BYTES, &mut bytes)?;
        let frame = JournalFrame::decode(&bytes).map_err(damaged)?;
        let start = offset + JOURNAL_FRAME_BYTES;
        if start.saturating_add(frame.payload_len) > len {
            return Err(damaged(Malformed("a record runs past the end of the journal")));
        }
        file.read(start, frame.payload_len, &mut bytes)?;
        frame.check(&directory.header(id), offset, &bytes).map_err(damaged)?;
        for effect in CommitDecoder::new(&bytes) {
            effect.and_then(|effect| apply(&effect)).map_err(damaged)?;
        }
        offset = start + frame.payload_len;
    }
    Ok(())
}
