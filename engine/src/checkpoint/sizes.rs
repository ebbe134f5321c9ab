//! The sizes that shape a store's files, and those that follow from them.

use crate::error::{Error, Result};
use crate::format::MAX_ENTRY_BYTES;

/// In bytes. `Options` describes each.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sizes {
    pub block: usize,
    pub segment_max: u64,
    pub segment_run: u64,
    pub log_file: u64,
    pub log_max: u64,
    pub cache: usize,
    pub max_entry: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            block: 32 << 10,
            segment_max: 128 << 20,
            segment_run: 256 << 10,
            log_file: 4 << 20,
            log_max: 56 << 20,
            cache: 32 << 20,
            max_entry: 128 << 20,
        }
    }
}

impl Sizes {
    pub fn check(&self) -> Result<()> {
        const LARGEST: u64 = 1 << 40;
        let rules = [
            ((64..=16 << 20).contains(&self.block), "a block is from 64 bytes to 16 MiB"),
            ((256..=LARGEST).contains(&self.segment_max), "a segment is from 256 bytes to 1 TiB"),
            ((64..=LARGEST).contains(&self.segment_run), "a segment run is from 64 bytes to 1 TiB"),
            ((1 << 10..=1 << 30).contains(&self.log_file), "a log file is from 1 KiB to 1 GiB"),
            (self.log_max / 2 >= self.log_file, "the log must have room for at least two files"),
            (self.log_max / 256 <= self.log_file, "the log can have at most 256 files"),
            (
                (1..=MAX_ENTRY_BYTES).contains(&self.max_entry),
                "the largest entry is at most 512 MiB",
            ),
        ];
        rules.into_iter().try_for_each(|(holds, rule)| {
            if holds { Ok(()) } else { Err(Error::InvalidArgument(rule)) }
        })
    }

    /// A segment is sealed at a quarter of its stream's size, so that a trim can
    /// give back all but about that share.
    pub(super) fn segment_target(&self, stream_bytes: u64) -> u64 {
        (stream_bytes / 4).max(1 << 20).min(self.segment_max)
    }

    /// Tail blocks with fewer bytes of fields than this are merged as more arrive.
    pub(super) fn small_block(&self) -> u64 {
        (self.block as u64 / 8).max(48)
    }

    pub(super) fn tail_file(&self) -> u64 {
        4 * self.log_file
    }

    /// Dead bytes that a journal may hold without being compacted.
    pub(super) fn journal_slack(&self) -> u64 {
        self.log_file / 4
    }

    /// What a checkpoint may do in one turn at the state lock: a millisecond or two by
    /// default. It follows the log's files, so that tiny stores in tests take many turns.
    pub fn turn_budget(&self) -> u64 {
        (self.log_file / 64).min(1 << 16)
    }

    /// The turns that each checkpoint gives to a journal's compaction, at least.
    pub(super) fn compaction_turns(&self) -> u64 {
        (self.log_file >> 12).clamp(2, 16)
    }

    /// The most that one checkpoint copies out of tail files, to segments and to newer ones.
    pub fn copied_tail_bytes(&self) -> u64 {
        2 * self.tail_file()
    }

    /// A checkpoint starts when the log holds this much, and has the rest to finish in.
    /// Its cost follows the streams that changed too, so with many it waits for more.
    pub fn checkpoint_trigger(&self, changed_streams: usize) -> u64 {
        let eighth = self.log_max / 8;
        3 * eighth + (changed_streams as u64 * 2048).min(2 * eighth)
    }
}
