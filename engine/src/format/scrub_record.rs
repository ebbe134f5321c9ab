//! What scrubbing remembers across restarts. Losing it costs only the repeat of a pass.

use super::codec::{Decoded, Decoder, Malformed, Put, checksum};
use super::file::StoreId;

/// An entry, by what stays the same when it moves to another file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct EntryPlace {
    pub stream: u64,
    pub ordinal: u64,
}

/// A way through the stored entries, in order of streams and ordinals. Its ends are fixed, so it
/// finishes however fast the store grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Walk {
    pub next: EntryPlace,
    /// Where the current stream ended when the walk came to it, or 0 before that.
    pub end_ordinal: u64,
    pub end_stream: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ScrubRecord {
    /// When the last pass began and when one last ended, in Unix milliseconds, or 0.
    pub started_ms: u64,
    pub completed_ms: u64,
    /// How many damaged files have ever been found.
    pub found: u64,
    /// What is left of the pass under way.
    pub pass: Option<Walk>,
    /// An entry in each damaged file of blocks.
    pub damaged: Vec<EntryPlace>,
}

impl ScrubRecord {
    pub const FILE: &str = "SCRUB";
    pub const DRAFT: &str = "SCRUB.new";
    pub const MAX_DAMAGED: usize = 100;
    pub const MAX_BYTES: u64 = 4096;

    pub fn encode(&self, store: StoreId) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_varints([self.started_ms, self.completed_ms, self.found]);
        out.put_varint(self.pass.is_some().into());
        if let Some(Walk { next, end_ordinal, end_stream }) = self.pass {
            out.put_varints([next.stream, next.ordinal, end_ordinal, end_stream]);
        }
        self.damaged.iter().for_each(|it| out.put_varints([it.stream, it.ordinal]));
        out.put_u32(checksum(&[&store.0, &out]));
        out
    }

    pub fn decode(store: StoreId, bytes: &[u8]) -> Decoded<Self> {
        let is_sound = |(body, stored): &(&[u8], &[u8; 4])| {
            checksum(&[&store.0, body]) == u32::from_le_bytes(**stored)
        };
        let (body, _) = (bytes.split_last_chunk().filter(is_sound))
            .ok_or(Malformed("the record of scrubbing fails its checksum"))?;
        let input = &mut Decoder::new(body);
        let (started_ms, completed_ms) = (input.quantity()?, input.quantity()?);
        let mut record =
            Self { started_ms, completed_ms, found: input.quantity()?, ..Self::default() };
        if input.flag()? {
            let (next, end_ordinal) = (decode_place(input)?, input.quantity()?);
            record.pass = Some(Walk { next, end_ordinal, end_stream: input.quantity()? });
        }
        while !input.is_empty() {
            record.damaged.push(decode_place(input)?);
        }
        Ok(record)
    }
}

fn decode_place(input: &mut Decoder) -> Decoded<EntryPlace> {
    Ok(EntryPlace { stream: input.quantity()?, ordinal: input.quantity()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_reads_back_only_whole_and_in_its_own_store() {
        let (store, next) = (StoreId([7; 16]), EntryPlace { stream: 3, ordinal: 1 << 59 });
        let record = ScrubRecord {
            started_ms: 1 << 41,
            completed_ms: 5,
            found: 2,
            pass: Some(Walk { next, end_ordinal: 9, end_stream: 4 }),
            damaged: vec![next; ScrubRecord::MAX_DAMAGED],
        };
        let bytes = record.encode(store);
        assert_eq!(ScrubRecord::decode(store, &bytes), Ok(record));
        assert!(ScrubRecord::decode(StoreId([8; 16]), &bytes).is_err());
        assert!((0..bytes.len()).all(|len| ScrubRecord::decode(store, &bytes[..len]).is_err()));
    }
}
