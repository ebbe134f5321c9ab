//! Gathers a stream's entries, so that one commit can append them to another stream.
//!
//! Every client waits meanwhile, so their number and size have limits. The copies of a transaction
//! share a commit, and so they share those.

use std::ops::Range;
use std::sync::Arc;

use crate::error::Error;
use crate::format::Block;
use crate::ops::exec::{Op, Step};

/// An upper bound on an append's effect, without its fields.
const APPEND_BYTES: usize = 56;

/// Records are entries, pending entries, consumers and idempotency keys.
pub(in crate::ops) struct CopyLimits {
    pub records: u64,
    pub bytes: u64,
    pub refusal: Error,
}

impl CopyLimits {
    pub const fn usual(refusal: &'static str) -> Self {
        Self { records: 1_000_000, bytes: 128 << 20, refusal: Error::InvalidArgument(refusal) }
    }
}

pub(in crate::ops) struct Gathered {
    parts: Vec<(Arc<Block>, Range<u64>)>,
    pub len: u64,
    /// An upper bound on the effects that append them.
    pub effect_bytes: usize,
    /// The records and bytes that the transaction has copied, once it has copied these.
    copied: (u64, u64),
}

impl Gathered {
    /// Each entry's block, and its index there.
    pub fn entries(&self) -> impl Iterator<Item = (&Block, usize)> {
        self.parts.iter().flat_map(|(block, ordinals)| {
            (block.index_of(ordinals.start)..block.index_of(ordinals.end)).map(|it| (&**block, it))
        })
    }
}

impl Op<'_> {
    /// The live entries from the ordinal `first` on. The stream's other records count towards the
    /// limits too, since they are copied with them.
    pub(in crate::ops) fn gather(
        &mut self,
        stream: u64,
        first: u64,
        limits: &CopyLimits,
    ) -> Step<Gathered> {
        let (earlier_count, earlier_bytes) = self.own_transaction().map_or((0, 0), |it| it.copied);
        let (stream, too_large) = (&self.state[stream], || limits.refusal.clone());
        let ordinals = first..stream.counters.end;
        let len = self.reader.ranks(stream).count(ordinals.clone())?;
        let count = earlier_count + len + stream.record_count(limits.records.saturating_add(1));
        if count > limits.records {
            return Err(too_large().into());
        }
        let state_bytes = earlier_bytes.saturating_add(stream.record_bytes());
        let room = limits.bytes.checked_sub(state_bytes).ok_or_else(too_large)?;
        let runs = self.reader.ranks(stream).first_runs(ordinals, len as usize)?;
        let parts = self.reader.blocks(stream, &runs, room)?.ok_or_else(too_large)?;
        let gathered = Gathered { parts, len, effect_bytes: 0, copied: (0, 0) };
        // Blocks store the names that entries share only once, and effects may repeat them.
        let field_bytes: usize = gathered.entries().map(|(it, at)| it.fields(at).bytes()).sum();
        if field_bytes as u64 > room {
            return Err(too_large().into());
        }
        let effect_bytes = field_bytes + len as usize * APPEND_BYTES;
        Ok(Gathered { effect_bytes, copied: (count, state_bytes + field_bytes as u64), ..gathered })
    }

    /// Counts them against the transaction's limits. Call this after the first effect, since an
    /// attempt that stops before that is run again.
    pub(in crate::ops) fn count_copied(&mut self, gathered: &Gathered) {
        if let Some(open) = self.own_transaction() {
            open.copied = gathered.copied;
        }
    }
}
