//! Nodes: the runs of entries that an approximate trim removes whole. They imitate the nodes of
//! Redis's radix tree, and are computed from ordinals rather than stored.

use crate::ops::exec::{Reader, Step, Stop};
use crate::state::Stream;

/// An approximate trim removes at most this many nodes, unless it is given a limit.
const DEFAULT_LIMIT_NODES: u64 = 100;
const DEFAULT_LIMIT_WITHOUT_NODES: u64 = 10_000;

/// A stream as approximate trims see it.
pub(super) struct Nodes<'a> {
    pub stream: &'a Stream,
    /// The number of entries in a node. If it is 0, each segment is a node.
    pub entries: u64,
}

impl Nodes<'_> {
    pub fn default_limit(&self) -> u64 {
        if self.entries == 0 {
            DEFAULT_LIMIT_WITHOUT_NODES
        } else {
            self.entries.saturating_mul(DEFAULT_LIMIT_NODES)
        }
    }

    /// The first ordinal of the node that holds `ordinal`. The end of the stream also counts as
    /// the start of a node, so that a trim can remove everything.
    pub fn start_of(&self, ordinal: u64) -> u64 {
        if ordinal == self.stream.counters.end { ordinal } else { self.start_of_entry(ordinal) }
    }

    /// The first ordinal of the node that holds the entry at `ordinal`, or will once it is
    /// appended.
    pub fn start_of_entry(&self, ordinal: u64) -> u64 {
        let counters = &self.stream.counters;
        if self.entries > 0 {
            return ordinal - (ordinal - counters.node_base) % self.entries;
        }
        let passed = self.stream.extents.list().iter().take_while(|it| it.span.end <= ordinal);
        passed.filter(|it| it.is_segment()).last().map_or(counters.head, |it| it.span.end)
    }

    /// How many nodes hold a live entry. `newest` is the ordinal of the last.
    pub fn count(&self, reader: &mut Reader, newest: Option<u64>) -> Step<u64> {
        let (stream, Some(newest)) = (self.stream, newest) else {
            return Ok(0);
        };
        if self.entries == 0 {
            let inner = |end| stream.counters.head < end && end <= newest;
            let extents = stream.extents.list().iter();
            let segments = extents.filter(|it| it.is_segment() && inner(it.span.end));
            return Ok(1 + segments.count() as u64);
        }
        stream.node_count(self.entries, |segment| match reader.gaps(segment) {
            // A segment that cannot be read must not keep its stream from being described.
            Err(Stop::Refused(_)) => Ok(None),
            gaps => gaps.map(Some),
        })
    }
}
