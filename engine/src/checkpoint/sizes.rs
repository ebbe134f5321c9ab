//! The sizes that shape a store's files, and those that follow from them.

use crate::error::{Error, Result};
use crate::format::{Block, MAX_ENTRY_BYTES};
use crate::state::limited_segment_bytes;

/// All sizes are in bytes. `Options` documents each of them.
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

    /// The size at which a segment is sealed: a quarter of its stream's size, within bounds. A
    /// trim frees only whole segments, so about that share of the stream can stay on disk as
    /// dead entries. A stream with a `limit` on its size gets smaller segments.
    pub fn segment_target(&self, stream_bytes: u64, limit: Option<u64>) -> u64 {
        let limited = limit.map_or(u64::MAX, |it| limited_segment_bytes(it, self.stream_slack()));
        (stream_bytes / 4).max(1 << 20).min(self.segment_max).min(limited)
    }

    /// Tail blocks with fewer bytes of fields than this are merged as more arrive.
    pub fn small_block(&self) -> u64 {
        (self.block as u64 / 8).max(48)
    }

    /// Whether two blocks may be merged, given that no live entry lies between them.
    pub fn fit_in_a_block(&self, first: &Block, second: &Block) -> bool {
        let (span, next) = (first.span(), second.span());
        span.may_precede(&next)
            && next.end - span.first < u32::MAX.into()
            && first.raw_bytes() + second.raw_bytes() <= self.block
    }

    /// Dead bytes that a stream may keep in its segments, and again in its tail blocks.
    pub fn stream_slack(&self) -> u64 {
        self.segment_run
    }

    pub(super) fn tail_file(&self) -> u64 {
        4 * self.log_file
    }

    /// Dead bytes that a journal may hold without being compacted.
    pub(super) fn journal_slack(&self) -> u64 {
        self.log_file / 4
    }

    /// The size of the frames that a compaction writes to the value journal.
    pub(super) fn value_frame(&self) -> usize {
        (self.log_file / 8) as usize
    }

    /// The work that a checkpoint may do in one hold of the state lock, in `Budget` units. By
    /// default it takes a millisecond or two. It scales with the size of a log file, so that
    /// the tiny stores in tests need many turns too.
    pub fn turn_budget(&self) -> u64 {
        (self.log_file / 64).min(1 << 16)
    }

    /// The least number of turns that each checkpoint gives to a journal's compaction.
    pub(super) fn compaction_turns(&self) -> u64 {
        (self.log_file >> 12).clamp(2, 16)
    }

    /// The most bytes that one checkpoint copies out of tail files, whether to segments or to
    /// newer tail files.
    pub fn copied_tail_bytes(&self) -> u64 {
        2 * self.tail_file()
    }

    /// A checkpoint starts when the log holds this many bytes. The rest of the log takes the
    /// writes that arrive while it runs. A checkpoint costs more when many streams have
    /// changed, so the threshold then rises, to spread that cost over more commits.
    pub fn checkpoint_trigger(&self, changed_streams: usize) -> u64 {
        let eighth = self.log_max / 8;
        3 * eighth + (changed_streams as u64 * 2048).min(2 * eighth)
    }
}
