//! Passes the blocks of a view through a filter, in order.

use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;
use std::{iter, thread};

use super::entries::{Entries, Located};
use crate::error::{Error, Result};
use crate::format::{Block, Filter, Selection};

/// Decompression is most of a scan's work, so one that gets this far gives every other block to a
/// second thread. A shorter one would not repay starting it.
const UNAIDED_BYTES: usize = 512 << 10;
/// How many blocks that thread may be ahead.
const BLOCKS_AHEAD: usize = 16;

static HAS_SECOND_CORE: LazyLock<bool> =
    LazyLock::new(|| thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

/// One block of a scan.
pub(super) struct Scanned {
    pub ordinals: Range<u64>,
    /// Its matches, including any that are not in the view.
    pub selection: Selection,
    /// Its size before compression.
    pub bytes: usize,
}

pub(crate) fn select_resident(block: &Block, filter: &Filter) -> Result<Selection> {
    filter.select(block).map_err(|_| Error::Internal("a block in memory is malformed"))
}

/// The part of `rest` that a scan has yet to reach once it has gone through `passed`.
pub(super) fn beyond(rest: &Range<u64>, passed: Range<u64>, reverse: bool) -> Range<u64> {
    if reverse { rest.start..passed.start } else { passed.end..rest.end }
}

/// For a view whose runs are in order.
impl Entries {
    /// Gives each block to `visit`, until that breaks.
    pub(super) fn scan(
        &self,
        filter: &Filter,
        reverse: bool,
        mut visit: impl FnMut(Scanned) -> ControlFlow<()>,
    ) -> Result<()> {
        let (mut blocks, mut bytes) = (self.blocks(reverse), 0);
        while bytes < UNAIDED_BYTES {
            let Some(block) = blocks.next() else { return Ok(()) };
            let scanned = block?.select(filter)?;
            bytes += scanned.bytes;
            if visit(scanned).is_break() {
                return Ok(());
            }
        }
        thread::scope(|scope| {
            let (sender, receiver) = crossbeam_channel::bounded(BLOCKS_AHEAD);
            let mut theirs = blocks.clone().skip(1).step_by(2);
            // The helper ends when the receiver is dropped. If there is no helper, the sender is
            // dropped, and this thread takes its blocks too.
            let help =
                move || theirs.all(|it| sender.send(it.and_then(|it| it.select(filter))).is_ok());
            let helper = thread::Builder::new().name("thalweg-search".into());
            drop(HAS_SECOND_CORE.then(|| helper.spawn_scoped(scope, help)));
            for (index, block) in blocks.enumerate() {
                let received = if index % 2 == 1 { receiver.recv().ok() } else { None };
                if visit(received.unwrap_or_else(|| block?.select(filter))?).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    fn blocks(&self, reverse: bool) -> impl Iterator<Item = Result<Located<'_>>> + Clone {
        let mut rest = 0..u64::MAX;
        iter::from_fn(move || {
            let block = self.locate(self.first_within(&rest, reverse)?);
            rest = block.as_ref().map_or(0..0, |it| beyond(&rest, it.ordinals(), reverse));
            Some(block)
        })
    }

    /// The view's lowest ordinal among `ordinals`, or with `from_end` its highest.
    pub(super) fn first_within(&self, ordinals: &Range<u64>, from_end: bool) -> Option<u64> {
        let runs = self.runs();
        let found = if from_end {
            let after = runs.partition_point(|run| run.start < ordinals.end);
            runs.get(after.checked_sub(1)?)?.end.min(ordinals.end) - 1
        } else {
            let at = runs.partition_point(|run| run.end <= ordinals.start);
            runs.get(at)?.start.max(ordinals.start)
        };
        ordinals.contains(&found).then_some(found)
    }

    pub(super) fn count_within(&self, ordinals: &Range<u64>) -> u64 {
        let shared = |run: &Range<u64>| {
            run.end.min(ordinals.end).saturating_sub(run.start.max(ordinals.start))
        };
        self.runs().iter().map(shared).sum()
    }
}

impl Located<'_> {
    fn ordinals(&self) -> Range<u64> {
        match self {
            Self::Memory(block) => block.ordinals(),
            Self::Stored(block, _) => block.row.span.ordinals(),
        }
    }

    fn select(&self, filter: &Filter) -> Result<Scanned> {
        let (selection, bytes) = match self {
            Self::Memory(block) => (select_resident(block, filter)?, block.raw_bytes()),
            Self::Stored(block, store) => store.select(block, filter)?,
        };
        Ok(Scanned { ordinals: self.ordinals(), selection, bytes })
    }
}
