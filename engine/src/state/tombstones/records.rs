//! Writes tombstones to the catalog, as runs or as bitmaps, whichever is smaller.

use super::Tombstones;
use super::bitmap::Bitmap;
use super::tree::{MAP_RECORD_BYTES, RUN_RECORD_BYTES, node_from, record_bytes};
use crate::format::Effect;

/// From this many runs on, their bitmap is the smaller record.
const RUNS_PER_MAP: u64 = MAP_RECORD_BYTES / RUN_RECORD_BYTES;

impl Tombstones {
    /// About the size of the records of them all.
    pub fn record_bytes(&self) -> u64 {
        record_bytes(&self.0)
    }

    /// Encodes the next few runs that reach past `from`. Returns where they end, if there are any.
    pub fn encode_next(&self, stream: u64, from: u64, out: &mut Vec<u8>) -> Option<u64> {
        let node = node_from(&self.0, from)?;
        match node.bitmap.as_ref().filter(|it| it.runs >= RUNS_PER_MAP) {
            Some(bitmap) => encode_map(stream, bitmap, out),
            None => {
                node.runs()
                    .for_each(|ordinals| Effect::AddTombstones { stream, ordinals }.encode(out));
            }
        }
        Some(node.range.end)
    }

    /// Encodes the runs that hold these ordinals, which are in order.
    pub fn encode_runs_at(&self, stream: u64, mut ordinals: &[u64], out: &mut Vec<u8>) {
        while let Some(&ordinal) = ordinals.first() {
            let Some(node) = node_from(&self.0, ordinal) else { return };
            let has_many =
                ordinals.get(RUNS_PER_MAP as usize).is_some_and(|it| *it < node.range.end);
            let written = match (&node.bitmap, self.run_from(ordinal)) {
                // The head has passed it since.
                _ if ordinal < node.range.start => node.range.start,
                (Some(bitmap), _) if has_many => {
                    encode_map(stream, bitmap, out);
                    node.range.end
                }
                (_, Some(run)) => {
                    Effect::AddTombstones { stream, ordinals: run.clone() }.encode(out);
                    run.end
                }
                (_, None) => return,
            };
            ordinals = &ordinals[ordinals.partition_point(|it| *it < written)..];
        }
    }
}

fn encode_map(stream: u64, bitmap: &Bitmap, out: &mut Vec<u8>) {
    Effect::AddTombstoneMap { stream, first: bitmap.base, bits: &bitmap.bytes() }.encode(out);
}
